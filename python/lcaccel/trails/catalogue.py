"""Every star of a frame that is bright enough to find, with its trail's course."""

import math
from typing import NamedTuple

import numpy as np

from lcaccel.trails import direction, ridges
from lcaccel.trails.frame import Floats, Frame, Places, quantile
from lcaccel.trails.stars import Star, locate
from lcaccel.trails.strips import CORE, arcs, centred, centroids, cut, flux_along, rows_within
from lcaccel.trails.tracing import sky_beside, trace, trace_straight
from lcaccel.trails.track import Track

_LEAST_SIGMAS = 7.0  # of a whole trail
_NEAR = 150.0  # pixels to each side of a place that give its trail's flux, or 0.3 of a trail
_SAME_TRAIL = 0.9  # FWHM across, within which two trails are not told apart
_TILT_STEP = 0.08  # radians between the directions in which bent trails are sought
_MEDIAN_ERROR = 1.25  # over that of a mean


class Trail(NamedTuple):
    """A star's ridge, a pixel apart, and its steady flux in a pixel's length.

    `along` counts pixels from the end of phase 0 if `star` is known, and else from where the trail
    is first seen.
    """

    course: Places
    along: Floats
    flux: float
    star: Star | None


def find_trails(frame: Frame, track: Track, tiles: list[direction.Tile]) -> list[Trail]:
    """Return the trails that show in some tiles, the brightest first.

    Each steady stretch, from the highest down, is a new star unless a star already found runs
    through it.
    """
    middles = np.array([complex(c.start + c.stop, r.start + r.stop) for r, c in tiles])
    reach = int(track.spread / _TILT_STEP + 0.25)
    parts = [
        ridges.find_stretches(frame, tiles, track.angle_at(middles) + tilt * _TILT_STEP, track.fwhm)
        for tilt in range(-reach, reach + 1)
    ]
    seeds = ridges.Stretches(*map(np.concatenate, zip(*parts, strict=True)))
    turn = np.exp(-1j * track.angle)
    seeds = seeds.take(np.argsort((seeds.place * turn).imag))
    turned, waiting = seeds.place * turn, np.ones(len(seeds.place), bool)
    margin, trails = _SAME_TRAIL * track.fwhm, []
    for i in np.argsort(-seeds.height, kind="stable").tolist():
        if not waiting[i]:
            continue
        trail = trail_through(frame, track, complex(seeds.place[i]))
        if trail is None:
            # Its neighbours on the ridge would fare no better.
            path = turned[i] + np.array([-0.5, 0.5]) * seeds.length[i]
        else:
            trails.append(trail)
            path = trail.course * turn
        bounds = path.imag.min() - margin, path.imag.max() + margin
        band = slice(*np.searchsorted(turned.imag, bounds))
        near = turned[band]
        # A stretch may overhang its trail by a quarter of its length.
        outside = np.maximum(path.real[0] - near.real, near.real - path.real[-1])
        off_ridge = np.abs(near.imag - np.interp(near.real, path.real, path.imag))
        waiting[band] &= (off_ridge > margin) | (outside > seeds.length[band] / 4)
    return sorted(trails, key=lambda trail: -trail.flux)


def trail_through(
    frame: Frame, track: Track, place: complex, sigmas: float = _LEAST_SIGMAS
) -> Trail | None:
    """Return the trail that passes within half a FWHM of a place, or None if none is visible.

    Where the track's length is known and an end shows, the track gives the whole course, so no dip
    or burst can cut it short. Otherwise the trail is followed for as long as its light goes on.
    """
    place, angle, flux = _snap(frame, track, place)
    star = locate(frame, track, place, flux)
    if star is not None:
        length = float(track.length_at(star.middle))
        along = np.arange(0.5, math.floor(length), dtype=np.float64)
        trail = Trail(track.path(star.middle, along / length), along, flux, star)
    else:
        followed = trace(frame, np.array([place]), track, angle, flux) if track.spread else []
        found = followed[0] if followed else trace_straight(frame, place, angle, track.fwhm, flux)
        if found is None or not found.dark_ends or len(found.course) > 1.1 * track.length:
            return None
        trail = Trail(
            found.course, np.arange(0.5, len(found.course), dtype=np.float64), found.flux, None
        )
    flux, error = _above_sides(frame, track, trail.course)
    return trail._replace(flux=flux) if flux > sigmas * error else None


def _snap(frame: Frame, track: Track, place: complex) -> tuple[complex, float, float]:
    """Return the place moved onto its trail's ridge, the trail's direction there, and its flux."""
    reach = float(np.fmin(_NEAR, 0.3 * track.length))
    tilts = np.linspace(-1, 1, 2 * math.ceil(2 * track.spread * reach / track.fwhm) + 1)
    angles = track.angle_at(place) + track.spread * tilts
    along, rows = centred(2 * round(reach)), rows_within(CORE + 0.3, track.fwhm)
    strips = cut(frame.pixels, arcs(place, angles, track.curvature, along), angles, rows)
    # The trail may end in one half.
    halves = np.stack(np.split(strips, 2, axis=2), axis=1)
    fluxes, misses = centroids(np.nan_to_num(quantile(halves)).astype(np.float64), track.fwhm)
    best = int(fluxes.sum(axis=1).argmax())
    lit = fluxes[best] >= min(fluxes[best].max() / 2, fluxes[best].max())
    place += 1j * np.exp(1j * angles[best]) * misses[best][lit].mean()
    angle = float(angles[best])
    sky = sky_beside(frame, arcs(place, angle, track.curvature, along), angle, track.fwhm)
    return complex(place), angle, float(fluxes[best][lit].mean()) - min(sky, 0)


def _above_sides(frame: Frame, track: Track, course: Places) -> tuple[float, float]:
    """Return the median flux along a course above the sky beside it, and the error."""
    angle = float(track.angle_at(course[len(course) // 2]))
    fluxes, noise = flux_along(frame.pixels, course, angle, track.fwhm)
    flux = float(quantile(fluxes)) - sky_beside(frame, course, angle, track.fwhm)
    return flux, _MEDIAN_ERROR * noise * track.grain / math.sqrt(max(np.isfinite(fluxes).sum(), 1))
