"""Real frames as they are, and with bursts injected at three times their trail's level.

LCACCEL_DATA=FOLDER python bench/trails/real_frames.py [MODEL]

A burst is drawn as a Gaussian line, on the ridge of one of the frame's brighter trails.
"""

import os
import sys
import warnings
from pathlib import Path

import numpy as np
from lcaccel.trails import detect, direction, measure_tracks
from lcaccel.trails.catalogue import find_trails
from lcaccel.trails.images import one_exposure
from lcaccel.trails.survey import Known, survey

TRAILED = ("neossat_trails.fits", "ago70_short_trails.fits.fz", "westphalia_drift_scan.fits.fz")
LEAST_SIGNAL = 2.0  # a trail's flux in a pixel's length, over a pixel's noise


def injected(pixels, rng, count=4):
    """Yield copies of a frame with a few bursts each, and their places and lengths."""
    frame, track = survey(pixels, Known())
    trails = find_trails(
        frame, track, [t for row in direction.all_tiles(frame.binned) for t in row]
    )
    least = LEAST_SIGNAL * track.grain * track.fwhm**0.5
    trails = [t for t in trails if t.flux > least and t.star and t.star.doubt < track.fwhm]
    y, x = np.indices(pixels.shape)
    sigma, margin = track.fwhm * frame.scale / 2.355, 5 * track.fwhm * frame.scale
    for length in (4, 8, 16):
        for first in range(0, min(len(trails), 16), count):
            image, truth = pixels.astype(np.float64), []
            for trail in trails[first : first + count]:
                course = frame.to_image(trail.course)
                inside = (np.minimum(course.real, course.imag) > margin) & (
                    np.minimum(x.max() - course.real, y.max() - course.imag) > margin
                )
                inside &= np.abs(trail.along / track.length - 0.5) < 0.35
                if not inside.any():
                    continue
                middle, half = rng.choice(np.flatnonzero(inside)), length // frame.scale // 2
                near = np.abs(x + 1j * y - course[middle]) < length + 5 * sigma
                light = 3 * trail.flux * frame.noise / (2 * np.pi * sigma**2)
                for place in course[middle - half : middle + half]:
                    distance = np.abs(x[near] + 1j * y[near] - place)
                    image[near] += light * np.exp(-0.5 * (distance / sigma) ** 2)
                truth.append((course[middle], length))
            yield image, truth


if __name__ == "__main__":
    folder, model = Path(os.environ["LCACCEL_DATA"], "images"), (*sys.argv[1:], "default")[0]
    warnings.simplefilter("ignore", UserWarning)
    files = sorted(folder.iterdir())
    for track in measure_tracks(files):
        numbers = " ".join(f"{k} {track[k]:.1f}" for k in ("angle", "length", "fwhm", "bend"))
        print(f"{Path(track['file']).name}[{track['extension']}]: {numbers} {track['note'][:60]}")
    print(detect(files, model=model)[["file", "kind", "x", "y", "probability", "has_host"]])
    for name in TRAILED:
        found = []
        for image, truth in injected(
            one_exposure(folder / name, None).pixels, np.random.default_rng(0)
        ):
            rows = detect(image, model=model)
            places = (rows["x"] + 1j * rows["y"])[rows["kind"] == "burst"]
            found += [np.any(np.abs(places - place) < 5 + length / 2) for place, length in truth]
        print(f"{name}: {sum(found)} of {len(found)} injected bursts found")
