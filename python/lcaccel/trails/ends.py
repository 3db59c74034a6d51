"""What the trails' ends reveal: their length (`trail`), overlaps, and a burst's moment."""

import cmath
import math

import numpy as np
from scipy import fft, ndimage

from lcaccel.trails.frame import Floats, Frame, Image, block_mean, cut_strips
from lcaccel.trails.geometry import Geometry
from lcaccel.trails.measure import APERTURE, Bump, profile

_STEP = 48  # pixels averaged at each side of an end
_SLACK = 3  # pixels across the trail by which an end may miss its forecast


def trail_length(frame: Frame, geometry: Geometry) -> float:
    """Return the distance from a trail's start to its end, or NaN if too few show both.

    Every start is a step up and every end a step down, so the two correlate at that distance.
    """
    side = math.ceil(max(frame.binned.shape) / 700)
    if min(frame.binned.shape) < 32 * side:
        return math.nan
    image = np.log1p(np.maximum(block_mean(frame.binned, side) * (side / 3), -0.5))
    heading = cmath.rect(1, geometry.angle)
    smooth = ndimage.uniform_filter(image, 3)
    near, far = (_rise(smooth, distance * heading) for distance in (3, 10))
    # An end is a lasting step. A column or a streak that crosses is not.
    step = np.clip(near, np.minimum(far, 0), np.maximum(far, 0))
    # Along a bright trail's sides, the slightest slant would pass for a step.
    slant = 0.7 * np.abs(_rise(smooth, 1.4j * heading))
    step -= np.clip(step, -slant, slant)
    step /= 1.48 * np.median(np.abs(near[::4, ::4])) + 1e-9
    # The cap gives the brightest trail one vote, like any other.
    starts, ends = (np.clip(sign * step - 1.5, 0, 2) for sign in (1, -1))
    shape = [fft.next_fast_len(3 * n // 2, real=True) for n in step.shape]
    correlation = fft.irfft2(fft.rfft2(starts, shape).conj() * fft.rfft2(ends, shape), shape)
    reach = 0.75 / max(abs(heading.imag) / step.shape[0], abs(heading.real) / step.shape[1])
    along = np.arange(60 / side, reach, 0.25)
    if not along.size:
        return math.nan
    # The chord of a bent trail is not quite its mean direction.
    lags = (along + 1j * np.arange(-6, 7)[:, None]) * heading
    votes = ndimage.map_coordinates(correlation, [lags.imag, lags.real], order=1, mode="grid-wrap")
    row, best = np.unravel_index(votes.argmax(), votes.shape)

    # One chance pair also makes a peak, so several trails must agree.
    first, second = _pairs(step, complex(lags[row, best]))
    matched, by_chance = (
        ndimage.label(ndimage.maximum_filter(np.minimum(sign * first, -sign * second) > 2.5, 5))[1]
        for sign in (1, -1)
    )
    if matched < 4 + 2 * by_chance:
        return math.nan
    weight = np.maximum(votes[row] - votes[row, best] / 2, 0) * (np.abs(along - along[best]) < 12)
    # The allowance for slant leaves the outer part of each step, 0.8 cell beyond the end.
    return float(2 * side * (np.average(along, weights=weight) - 1.6))


def is_overlap(frame: Frame, geometry: Geometry, bump: Bump, trail: float) -> bool:
    """Whether a bump is one trail's end lying on another's start.

    That is a true top hat. But then the two trails stop a whole trail's length away, one to each
    side, which no burst would know of. Every such place within the frame must show its step.
    """
    if not trail < sum(frame.pixels.shape):
        return False
    here, rows = complex(bump.x, bump.y), 2 * math.ceil(0.6 * geometry.fwhm) + 1
    top = max(bump.before, bump.after) + bump.height
    seen = False
    for sign, expected in ((-1, top - bump.after), (1, top - bump.before)):
        way = sign * (trail - bump.length / 2)
        halfway = here + cmath.rect(way / 2, bump.angle)
        angle = float(geometry.angle_at(halfway.real, halfway.imag))
        end = here + cmath.rect(way, angle)
        shape = (rows + 2 * _SLACK, 2 * _STEP)
        strip = cut_strips(frame.pixels, end.real, end.imag, angle, shape=shape)[0].numpy()
        if np.isnan(strip).any():
            continue
        change = sign * (strip[:, :_STEP].mean(axis=1) - strip[:, _STEP:].mean(axis=1))
        steps, noise = profile(
            np.lib.stride_tricks.sliding_window_view(change, rows).T, geometry.fwhm
        )
        if not max(0.45 * expected, 3 * noise * math.sqrt(2 / _STEP)) < steps.max() < 3 * expected:
            return False
        seen = True
    return seen


def place_on_host(frame: Frame, fwhm: float, bump: Bump, trail: float) -> float:
    """Return how far along its host a bump lies, from 0 to 1, or NaN if no end shows."""
    if not trail < sum(frame.pixels.shape):
        return math.nan
    length = round(trail)
    middle = length + 2 * _STEP
    shape = (2 * math.ceil(0.6 * fwhm) + 1, 2 * middle + 1)
    strip = cut_strips(frame.pixels, bump.x, bump.y, bump.angle, shape=shape)[0].numpy()
    level, noise = profile(strip, fwhm)
    own = np.abs(np.arange(shape[1]) - middle) < bump.length / 2 + APERTURE * fwhm
    level[own] = max(bump.before, bump.after)
    steps, starts = _steps(level), np.arange(middle - length, middle + 1)
    both = np.stack([steps[starts], -steps[starts + length]])
    # Another, brighter trail's end on the same line must not outvote the host's two.
    votes = np.nan_to_num(np.minimum(both, 3 * bump.host - both)).sum(axis=0)
    best = int(votes.argmax())
    shown = np.isfinite(both[:, best]).sum()
    needed = max(0.5 * bump.host * shown, 4.5 * noise * math.sqrt(2 * shown / _STEP))
    return 1 - best / length if votes[best] > needed > 0 else math.nan


def _rise(image: Image, shift: complex) -> Image:
    """Return the value at `shift` (x + iy) from each place, less that at minus `shift`."""
    down, right = round(shift.imag), round(shift.real)
    rise = np.roll(image, (-down, -right), (0, 1)) - np.roll(image, (down, right), (0, 1))
    return rise[10:-10, 10:-10]


def _pairs(values: Image, shift: complex) -> tuple[Image, Image]:
    """Return the values at every place that has a partner at `shift` (x + iy), and the partners."""
    (top, down), (left, right) = (
        (max(-round(n), 0), max(round(n), 0)) for n in (shift.imag, shift.real)
    )
    rows, columns = values.shape
    here = values[top : rows - down, left : columns - right]
    return here, values[down : rows - top, right : columns - left]


def _steps(level: Floats) -> Floats:
    """Return the mean after each place, less the mean before it."""
    mean = np.convolve(level, np.full(_STEP, 1 / _STEP), "valid")
    return np.pad(mean[_STEP:] - mean[:-_STEP], (_STEP, _STEP - 1))
