"""`extract`: the trails of an image as light curves."""

import itertools
import math
from typing import Any

import numpy as np

from lcaccel.curves import LightCurves
from lcaccel.errors import InputError
from lcaccel.trails import direction as tiling
from lcaccel.trails import headers
from lcaccel.trails.catalogue import Trail, find_trails, trail_through
from lcaccel.trails.frame import Frame, to_binned
from lcaccel.trails.images import Exposure, Given, one_exposure
from lcaccel.trails.photometry import light_curves
from lcaccel.trails.survey import survey
from lcaccel.trails.tables import is_timed
from lcaccel.trails.track import Track

_SECONDS_A_DAY = 86_400
_FEWEST_POINTS = 5
_POINTED_AT = 4.0  # the S/N that a trail needs if the user names it


def extract(
    image: Any,
    x: float | None = None,
    y: float | None = None,
    *,
    extension: int | None = None,
    exposure: float | None = None,
    drift: float | None = None,
    direction: str | None = None,
    angle: float | None = None,
    length: float | None = None,
    fwhm: float | None = None,
) -> LightCurves:
    """Return the light curve of every trail, or of one, with a point for each pixel of drift.

    Parameters
    ----------
    image : array or path
    x, y : float, optional
        A column and row on one trail, such as a burst's. Without them, every trail of S/N 7 or
        more is returned, the brightest first.
    extension : int, optional
        Needed if the file holds several images.
    exposure, drift, direction, angle, length, fwhm : optional
        As for `detect`. The drift must be given, be in the header, or follow from the exposure
        and the trails' length. Without a direction, time runs towards +x, which may be backwards.

    Returns
    -------
    LightCurves
        Fluxes in counts a second, less the sky and the steady light of neighbours. Times are in
        days, as everywhere in lcaccel, so 1 Hz is 86,400 cycles a day. The errors hold the sky's
        noise, and the photon noise and scintillation that the frame's stars show at that flux.
        The ``properties`` are ``x``, ``y``, ``ra`` and ``dec`` at mid-exposure, and
        ``time_error`` in seconds. Times count from the start of the exposure unless that is NaN.
        Then no end of the trail is surely known: times count from its first visible pixel, and the
        position is the middle of what is visible.

    Examples
    --------
    >>> from lcaccel.trails.simulate import Burst, Scene, simulate
    >>> star = Burst(x=256, y=256, magnitude=15, duration=0.2, time=7, shape="sinusoid")
    >>> scene = Scene(bursts=(star,))
    >>> curve = extract(simulate(scene).variable, 256, 256, drift=scene.speed)
    >>> round(float(curve.time[1] - curve.time[0]) * 86_400, 3)
    0.013
    """
    given = Given(
        seconds=exposure, drift=drift, direction=direction, angle=angle, length=length, fwhm=fwhm
    )
    source = one_exposure(image, extension, given)
    if x is None and y is None:
        return every_curve(*survey(source.pixels, source.known), source)
    rows, columns = source.pixels.shape
    if x is None or y is None or not (0 <= y <= rows - 1 and 0 <= x <= columns - 1):
        raise InputError(f"x = {x}, y = {y} lies outside the image, of shape {source.pixels.shape}")
    frame, track = survey(source.pixels, source.known)
    own = trail_through(frame, track, frame.from_image(complex(x, y)), _POINTED_AT)
    if own is None:
        raise InputError("no trail is visible there; give the x and y of a pixel on a trail")
    return _as_curves(frame, track, source, [own, *_others(frame, track, own)], wanted=1)


def every_curve(frame: Frame, track: Track, source: Exposure) -> LightCurves:
    """Return the light curves of all the trails of a frame."""
    trails = find_trails(frame, track, list(itertools.chain(*tiling.all_tiles(frame.binned))))
    return _as_curves(frame, track, source, trails, wanted=len(trails))


def _others(frame: Frame, track: Track, own: Trail) -> list[Trail]:
    """Return the other trails of the tiles that one crosses, for its blends and errors."""
    cells = to_binned(own.course)
    tiles = [
        (rows, columns)
        for rows, columns in itertools.chain(*tiling.all_tiles(frame.binned))
        if np.any(
            (rows.start <= cells.imag)
            & (cells.imag < rows.stop)
            & (columns.start <= cells.real)
            & (cells.real < columns.stop)
        )
    ]

    def is_own(trail: Trail) -> bool:
        middle = trail.course[len(trail.course) // 2]
        return bool(np.abs(own.course - middle).min() < track.fwhm and trail.flux > own.flux / 2)

    return [trail for trail in find_trails(frame, track, tiles) if not is_own(trail)]


def _as_curves(
    frame: Frame, track: Track, source: Exposure, trails: list[Trail], wanted: int
) -> LightCurves:
    if math.isnan(source.speed(track.length)):
        raise InputError(
            "the drift is unknown, so the trails have no time axis; give the drift in pixels a "
            "second, or the exposure with an image that holds whole trails"
        )
    sense = source.sense(track.angle)
    if source.direction is not None and math.isnan(sense):
        raise InputError(source.across(track.angle))
    backwards = sense < 0 or (math.isnan(sense) and math.cos(track.angle) < 0)
    points, dropped, places, errors = [], [], [], []
    for trail, curve in zip(trails[:wanted], light_curves(frame, track, trails), strict=False):
        # A ripple in a bright neighbour's wings has no light left once that is taken out.
        if len(curve.along) < _FEWEST_POINTS or (len(trails) == wanted and curve.flux.mean() <= 0):
            continue
        star, middle = trail.star, trail.course[len(trail.course) // 2]
        chord = float(track.length_at(middle))
        speed = source.speed(chord * frame.scale) / frame.scale
        along = (chord if star else len(trail.along)) - curve.along if backwards else curve.along
        counts = frame.noise * speed
        rows = np.stack([along / speed / _SECONDS_A_DAY, curve.flux * counts, curve.error * counts])
        timed = star is not None and is_timed(star.doubt, track, speed)
        if not timed:
            rows[0] -= rows[0].min()
            middle = np.interp(curve.along.mean(), trail.along, trail.course)
        points.append(rows[:, ::-1] if backwards else rows)
        dropped.append(curve.dropped)
        places.append(frame.to_image(middle))
        errors.append(star.error / speed if star and timed else math.nan)
    time, flux, error = np.concatenate([np.empty((3, 0)), *points], axis=1)
    where = np.array(places, np.complex128)
    # Only a star's place at mid-exposure is its place on the sky.
    ra, dec = headers.sky_positions(source.headers, where + 0 * np.array(errors))
    return LightCurves(
        time,
        flux=flux,
        error=error,
        offsets=np.cumsum([0, *(rows.shape[1] for rows in points)]),
        n_dropped=np.array(dropped, np.int64),
        properties={"x": where.real, "y": where.imag, "ra": ra, "dec": dec, "time_error": errors},
    )
