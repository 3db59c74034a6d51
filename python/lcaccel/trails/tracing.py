"""Following bright trails from end to end, with nothing assumed but their rough direction."""

import math
from typing import NamedTuple

import numpy as np

from lcaccel.trails.frame import Floats, Frame, Places, quantile
from lcaccel.trails.strips import (
    CORE,
    arcs,
    box_means,
    centred,
    centroids,
    cut,
    flux_along,
    rows_within,
)
from lcaccel.trails.track import Track

_STEP = 4.0  # FWHM
_SAMPLES = 12  # along a step, at most
_PULL, _TURN = 0.7, 0.25  # the shares of a miss that move the follower, and that turn it
_MOST_TILT, _TILTS = 0.35, 11  # radians from the rough direction, at which a follower may set out
_LIT = 0.35  # of its trail's flux that a step needs to steer
_SIDE = 2.0  # FWHM from a ridge, where its sky is taken
_LONGEST_DIP = 140.0  # pixels of darkness that a follower crosses
_SKY_SIGMAS, _SKY_SHARE = 3.5, 0.06  # light beyond an end that is no more than this is the sky


class Trace(NamedTuple):
    """A trail's ridge at each pixel along the rough direction, its flux there, and the median.

    `ends` are where it falls to half its flux, or NaN where it leaves the frame or is masked.
    `dark_ends` counts those that are unseen, or have only the sky beyond them: a burst has none.
    `signal` is the S/N in one pixel of its length.
    """

    course: Places
    fluxes: Floats
    flux: float
    ends: tuple[complex, complex]
    dark_ends: int
    signal: float

    @property
    def chord(self) -> complex:
        """From the first end to the second; NaN unless both show."""
        return self.ends[1] - self.ends[0]


def step_length(fwhm: float) -> float:
    """Return the pixels that a follower moves at a time."""
    return max(_STEP * fwhm, 10.0)


def trace(
    frame: Frame, seeds: Places, track: Track, angle: float, flux: float = math.nan
) -> list[Trace]:
    """Return the trail through each seed, once, as far as its direction is roughly `angle`.

    Only the track's width and curvature are used. `flux` is a guess at the trails', if any.
    """
    fwhm = track.fwhm
    heading, step = np.exp(1j * angle), step_length(fwhm)
    traces: list[Trace] = []
    for seed, (back, forth) in zip(seeds, _follow(frame, seeds, track, angle), strict=True):
        if any(np.abs(earlier.course - seed).min() < fwhm for earlier in traces):
            continue
        knots = np.arange(1 - len(back), len(forth)) * step
        along = np.arange(math.ceil(knots[0]), math.floor(knots[-1]) + 1)
        course = seed + (along + 1j * np.interp(along, knots, np.r_[back[:0:-1], forth])) * heading
        found = _trace_on(frame, course, -int(along[0]), angle, fwhm, flux)
        if found is not None:
            traces.append(found)
    return traces


def trace_straight(
    frame: Frame, seed: complex, angle: float, fwhm: float, flux: float = math.nan
) -> Trace | None:
    """Return the trail through a seed that is too faint to follow, taking it to be straight."""
    reach = round(math.hypot(*frame.pixels.shape))
    return _trace_on(
        frame, arcs(seed, angle, 0.0, centred(2 * reach + 1)), reach, angle, fwhm, flux
    )


def _trace_on(
    frame: Frame, course: Places, seed: int, angle: float, fwhm: float, flux: float
) -> Trace | None:
    """Return the trail that runs along a course through its point number `seed`, if one does."""
    fluxes, noise = flux_along(frame.pixels, course, angle, fwhm)
    near = round(step_length(fwhm))
    if math.isfinite(flux):
        fluxes = fluxes - min(sky_beside(frame, course, angle, fwhm), 0)
    else:
        flux = float(quantile(fluxes[max(seed - near // 2, 0) : seed + near // 2 + 1]))
        if flux < noise:  # Too faint to show in so few pixels.
            flux = float(quantile(fluxes[max(seed - 2 * near, 0) : seed + 2 * near + 1]))
    first = last = seed
    for _ in range(2):  # The flux near the seed is only a first guess at the whole trail's.
        if not flux > 0:
            return None
        first, last = extent(fluxes, seed, flux, noise)
        flux = float(quantile(fluxes[first : last + 1]))
    if last - first < 2 * fwhm or not flux > 0:
        return None
    ends, dark = [], []
    for index, way in ((first, -1), (last, 1)):
        place = _crossing(fluxes, index, way, flux, fwhm)
        ends.append(complex(np.interp(place, np.arange(len(course)), course)))
        beyond = fluxes[index::way][math.ceil(2 * fwhm) :][: 2 * near]
        sky = _SKY_SHARE * flux + _SKY_SIGMAS * noise / math.sqrt(max(len(beyond), 1))
        dark.append(math.isnan(place) or not quantile(beyond) > sky)
    own = slice(first, last + 1)
    return Trace(course[own], fluxes[own], flux, (ends[0], ends[1]), sum(dark), flux / noise)


def sky_beside(frame: Frame, course: Places, angle: float, fwhm: float) -> float:
    """Return the flux of the sky beside a course: the darker side's, or their mean if below 0.

    A frame's sky includes its unresolved trails, so between them it is negative, by as much as a
    faint trail's flux.
    """
    across = 1j * np.exp(1j * angle) * fwhm * np.array([[-_SIDE], [_SIDE]])
    sides = np.nan_to_num(quantile(flux_along(frame.pixels, course + across, angle, fwhm)[0]))
    return float(max(sides.min(), min(sides.mean(), 0)))


def extent(fluxes: Floats, seed: int, flux: float, noise: float) -> tuple[int, int]:
    """Return the first and last pixels of the trail of some flux that passes through `seed`.

    Each pixel adds to a sum, outwards from the seed, 1/2 if it has the trail's flux and -1/2 if it
    is dark, and the trail ends where the sum is greatest. So a dip does not end a trail that goes
    on for longer than the dip lasted. A much brighter pixel is another star's or a burst's, and
    adds nothing.
    """
    width = min(max(round((2 * noise / flux) ** 2), 1) | 1, (len(fluxes) - 1) | 1)
    share = box_means(np.pad(fluxes, width // 2, constant_values=np.nan), width) / flux
    gain = np.nan_to_num(np.minimum(np.maximum(share, 0) - 0.5, np.maximum(2.5 - share, 0)))
    gain = np.minimum(gain, 0.5) - 1e-3  # Of equal sums, the shortest wins.
    return seed - int(gain[seed::-1].cumsum().argmax()), seed + int(gain[seed:].cumsum().argmax())


def _crossing(fluxes: Floats, index: int, way: int, flux: float, fwhm: float) -> float:
    """Return where the flux falls through half, near a trail's last pixel, or NaN if unseen."""
    reach = math.ceil(1.5 * fwhm)
    if not reach <= index < len(fluxes) - reach:
        return math.nan
    around, beyond = fluxes[index - reach : index + reach + 1][::way], fluxes[index::way][reach:]
    if not quantile(beyond[: 4 * reach]) < 0.6 * flux:
        return math.nan
    # The area under a step gives its place. The limits keep the flicker out of the area.
    lit = np.clip(2 * around / flux - 0.5, 0, 1).sum()
    return index + way * (float(lit) - reach - 0.5)


def _first_slopes(frame: Frame, seeds: Places, angle: float, fwhm: float) -> Floats:
    """Return the tilt in which each seed's trail is brightest, where that is clearly not 0."""
    tilts = np.linspace(-_MOST_TILT, _MOST_TILT, _TILTS)
    along = np.linspace(-1, 1, _SAMPLES) * step_length(fwhm)
    fluxes, noise = flux_along(
        frame.pixels, arcs(seeds[:, None], angle + tilts, 0.0, along), angle, fwhm
    )
    light = np.nan_to_num(fluxes).mean(axis=2)
    doubt = _SKY_SIGMAS * noise / math.sqrt(_SAMPLES) + _SKY_SHARE * light.max(
        axis=1, keepdims=True
    )
    return np.asarray(np.tan(tilts[(light - doubt * np.abs(tilts) / _MOST_TILT).argmax(axis=1)]))


def _follow(frame: Frame, seeds: Places, track: Track, angle: float) -> list[list[Floats]]:
    """Return each trail's offset across the direction at every step, backwards and forwards.

    A follower predicts a step, measures how far it missed the ridge, and corrects its place and
    its slope by shares of that. Where the trail is dark it keeps its course.
    """
    fwhm = track.fwhm
    heading, step, rows = np.exp(1j * angle), step_length(fwhm), rows_within(CORE + 0.3, fwhm)
    along = np.linspace(-step / 2, step / 2, min(round(step), _SAMPLES))
    origin, way = np.repeat(seeds, 2), np.tile([-1.0, 1.0], len(seeds))
    offset, dark, own = np.zeros((3, len(way)))
    slope = np.repeat(_first_slopes(frame, seeds, angle, fwhm), 2)
    steps = np.zeros(len(way), np.intp)
    moving = np.arange(len(way))
    offsets: list[Floats] = []
    while len(moving):
        local = len(offsets) * step * way[moving, None] + along
        local = local + 1j * (offset[moving, None] + slope[moving, None] * along)
        strips = cut(frame.pixels, origin[moving, None] + local * heading, angle, rows)
        flux, miss = centroids(strips.mean(axis=2), fwhm)
        if not offsets:
            own = np.nan_to_num(flux)
        lit = flux > np.maximum(_LIT * own[moving], 0)
        # A far brighter neighbour must not carry the follower off.
        miss = np.where(lit & (flux < 3 * own[moving]), miss, 0)
        offset[moving] += _PULL * miss
        slope[moving] += _TURN * miss * way[moving] / step * bool(offsets)
        dark[moving] = np.where(lit, 0, dark[moving] + step)
        offsets.append(offset.copy())
        steps[moving] += 1
        offset += slope * way * step + track.curvature * step**2 / 2
        slope += track.curvature * way * step
        moving = moving[dark[moving] < _LONGEST_DIP]
    table = np.array(offsets).reshape(len(offsets), len(seeds), 2)
    counts = steps.reshape(-1, 2)
    return [[table[: counts[i, j], i, j] for j in (0, 1)] for i in range(len(seeds))]
