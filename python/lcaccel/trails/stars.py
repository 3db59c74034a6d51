"""Where on the track a place lies: the star whose trail passes through it."""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from lcaccel.trails.frame import Floats, Frame
from lcaccel.trails.strips import box_means, core_noise, flux_along
from lcaccel.trails.track import Track

_STEP_SIGMAS = 8.0  # that the windows at an end are made long enough to give
_FLUX_DOUBT = 0.2  # the share by which an end's step may differ from the flux near the place
_LEAST_EVIDENCE, _MARGIN = 7.0, 4.0  # log-likelihoods: over no end at all, and over the runner-up
_DARK, _MOST_DARK = 0.35, 0.25  # of a trail's flux, and of its length
_RIVAL_SIGMAS, _RIVAL_SHARE = 3.0, 0.05  # of the flux, that both ends of a second star must show
_RIVAL_WINDOW = 96  # pixels, so that a faint one shows
_STRAY = 0.3  # FWHM by which a trial path may miss the true one
_SPIKE_REACH, _SPIKE_SIGMAS = 2.5, 5.0  # the first in FWHM; no trail is twice as short
_MOST_PATHS = 96
_SUBPIXELS = 4
_SURE = 0.98


class Star(NamedTuple):
    """A star's chord's middle, and the phase at which it passes the place that was asked about.

    `error` is the phase's in pixels, and `doubt` the pixels within which it lies with 98%
    probability. The doubt is infinite if another pair of ends fits nearly as well.
    """

    middle: complex
    phase: float
    error: float
    doubt: float


def end_window(track: Track, flux: float, noise: float) -> int:
    """Return the pixels to average at each side of an end, so that a step of `flux` shows."""
    needed = 2 * (_STEP_SIGMAS * noise / max(flux, 1e-9)) ** 2
    return round(max(min(max(needed, 4 * track.fwhm), track.length / 3), 2))


def locate(
    frame: Frame, track: Track, place: complex, flux: float, skip: float = 0, least: float = 0
) -> Star | None:
    """Return the star of about this flux that passes through a place, or None if no end shows.

    Its trail steps up by its flux f at the start, and down a whole length later. A step is the
    difference of the means in two windows, so neighbours on the same line cancel. Where the sum of
    the two steps peaks, each end in the frame gives the log-likelihood (f^2 - (step - f)^2) / 2v.
    Pixels within `skip` of the place are left out, and a star fainter than `least` is no rival.
    """
    if not (track.length < 4 * sum(frame.pixels.shape) and flux > 0):
        return None
    length = round(float(track.length_at(place)))
    noise = core_noise(track.fwhm) * track.grain
    window = end_window(track, flux, noise)
    long = max(window, round(min(_RIVAL_WINDOW, length / 3)))
    phases, fluxes, half = _trial_paths(frame, track, place, length, long, skip)
    order = np.argsort(phases, kind="stable")
    phases = phases[order]

    def steps_over(width: int) -> list[Floats]:
        trimmed = fluxes[:, long - width : fluxes.shape[1] - long + width]
        steps, levels, dark = _steps(trimmed, flux, length, width, half)
        scatter = 2 * noise**2 / width + 2 * (track.flicker_at(width) * levels) ** 2
        return [values.take(order, axis=-1) for values in (steps, scatter, dark)]

    steps, scatter, dark = steps_over(window)
    expected = flux * _ends_over_place(track, phases, window / length)
    variance = scatter + (_FLUX_DOUBT * expected) ** 2
    misfit = np.minimum((steps - expected) ** 2, np.maximum(expected, expected - steps) ** 2)
    gains = (expected**2 - misfit) / (2 * variance)
    seen = np.isfinite(gains)
    total = np.where(seen, steps, 0).sum(axis=0)
    peaks = total == ndimage.maximum_filter1d(total, window | 1)
    # One end alone may be any star's, unless the trail from it to the place is lit.
    peaks &= seen.all(axis=0) | (dark < _MOST_DARK)
    evidence = np.where(seen & peaks, gains, 0).sum(axis=0)
    best = int(evidence.argmax())
    if evidence[best] < _LEAST_EVIDENCE:
        return None
    # Another star, of any flux, that also passes through the place may be the host.
    steps, scatter, _ = steps_over(long)
    least = max(least, _RIVAL_SHARE * flux)
    shown = (steps > np.maximum(_RIVAL_SIGMAS * np.sqrt(scatter), least)).all(axis=0)
    apart = np.abs(phases - phases[best]) * length
    close_run = (evidence > evidence[best] - _MARGIN) & (apart > window / 2)
    contested = close_run.any() or (shown & (apart > long)).any()
    star = _refine(frame, track, place, float(phases[best]), length, window, skip, noise)
    if star is None or (abs(star.phase - 0.5) - 0.5) * length > star.doubt + track.fwhm:
        return None  # Those ends do not enclose the place.
    return star._replace(doubt=math.inf) if contested else star


def _fluxes(
    frame: Frame, track: Track, place: complex, phases: Floats, pixels: Floats, skip: float
) -> Floats:
    """Return the flux so many pixels from the start of the path that has each phase at a place."""
    length = round(float(track.length_at(place)))
    along = (pixels + 0.5) / length
    middles = track.middle_of(place, phases)
    courses = track.path(middles[:, None], along)
    fluxes, noise = flux_along(frame.pixels, courses, track.angle_at(middles), track.fwhm)
    fluxes[np.abs(along - phases[:, None]) * length < skip] = np.nan
    # A cosmic ray or a flash on the path would pass for an end.
    reach = math.ceil(_SPIKE_REACH * track.fwhm)
    middle = fluxes[:, reach:-reach]
    sides = np.maximum(np.maximum(fluxes[:, : -2 * reach], fluxes[:, 2 * reach :]), 0)
    middle[middle > 2 * sides + _SPIKE_SIGMAS * noise * track.grain] = np.nan
    return fluxes


def _trial_paths(
    frame: Frame, track: Track, place: complex, length: int, window: int, skip: float
) -> tuple[Floats, Floats, int]:
    """Return phases a pixel apart, the flux on the paths that serve them, and half a path's share.

    A straight path serves every phase, and a bent one those that keep near it.
    """
    bend = float(np.ptp(track.offsets)) / (_STRAY * track.fwhm)
    paths = min(math.ceil(4 * bend), _MOST_PATHS, length // 2) if bend > 1 else 1
    half = math.ceil(length / paths / 2)
    nominal = (np.arange(paths) + 0.5) / paths
    phases = (nominal[:, None] - (np.arange(2 * half) - half) / length).ravel()
    pixels = np.arange(-half - window, length + half + window, dtype=np.float64)
    return phases, _fluxes(frame, track, place, nominal, pixels, skip), half


def _steps(fluxes: Floats, flux: float, length: int, window: int, half: int) -> list[Floats]:
    """Return each trial trail's two steps inwards, the levels inside them, and its dark share."""
    means = box_means(fluxes, window)

    def at(start: int) -> Floats:
        return means[:, start : start + 2 * half].ravel()

    inside = np.stack([at(window), at(length)])
    darkness = np.where(np.isnan(means), np.nan, means < _DARK * flux)
    dark = box_means(darkness, max(length - window, 1), least=0)[:, window : window + 2 * half]
    return [inside - np.stack([at(0), at(length + window)]), inside, dark.ravel()]


def _ends_over_place(track: Track, phases: Floats, window: float) -> Floats:
    """Return the transparency inside each end, over that at each phase."""
    if track.is_plain:
        return np.ones((2, 1))
    near = np.linspace(0, window, 9)
    ends = np.array([[track.transparency_at(u).mean()] for u in (near, 1 - near)])
    around = track.transparency_at(phases[:, None] + np.linspace(-0.2, 0.2, 5))
    return np.asarray(ends / np.maximum(np.median(around, axis=1), 0.1))


def _refine(
    frame: Frame,
    track: Track,
    place: complex,
    phase: float,
    length: int,
    window: int,
    skip: float,
    noise: float,
) -> Star | None:
    """Return the star whose ends lie near those of a phase, from the posterior of their shift.

    An edge between the levels a outside and b inside gains (b - a) (y - (a + b) / 2) / v in
    log-likelihood for each pixel y that it moves outwards.
    """
    margin = 2 * window
    around = np.arange(-margin, margin, dtype=np.float64)
    ends = np.concatenate([around, length + around])
    fluxes = _fluxes(frame, track, place, np.array([phase]), ends, skip)[0]
    clear = math.ceil(min(track.fwhm, window / 2))
    shifts = np.arange(-window * _SUBPIXELS, window * _SUBPIXELS + 1) / _SUBPIXELS
    likelihood, seen = np.zeros(len(shifts)), 0
    for way in (1, -1):
        edge = fluxes[::way][: 2 * margin]
        sides = edge[margin - clear - window :][:window], edge[margin + clear :][:window]
        outside, inside = (box_means(side, len(side), least=0.25)[0] for side in sides)
        if not inside > outside:
            continue
        variance = noise**2 + (track.flicker[0] * (inside + outside)) ** 2
        values = np.interp(margin - 0.5 + shifts, np.arange(len(edge)), edge)
        # A brighter neighbour or a cosmic ray says no more than a pixel of the trail would.
        limit = inside - outside + 3 * noise
        gain = (inside - outside) * np.clip(values - (inside + outside) / 2, -limit, limit)
        gain = np.nan_to_num(gain) / variance / _SUBPIXELS
        likelihood -= (gain.cumsum() - gain / 2)[::way]
        seen += 1
    if not seen:
        return None
    weight = np.exp(likelihood - likelihood.max())
    weight /= weight.sum()
    shift = float(weight @ shifts)
    distance = np.abs(shifts - shift)
    order = np.argsort(distance)
    doubt = distance[order][np.argmax(weight[order].cumsum() >= _SURE)]
    # The atmosphere moves an end along the trail, as it does an event's edge.
    error = math.hypot(math.sqrt(weight @ distance**2), 2 * track.flicker[0] * track.fwhm)
    phase -= shift / length
    return Star(complex(track.middle_of(place, phase)), phase, error, float(doubt))
