"""What the far ends of the trails through a bump reveal. `trail` is a whole trail's length."""

import cmath
import math

import numpy as np

from lcaccel.trails.frame import Floats, Frame, cut_strips
from lcaccel.trails.geometry import Geometry
from lcaccel.trails.measure import APERTURE, Bump, profile

_STEP = 48  # pixels averaged at each side of an end
_SLACK = 3  # pixels across the trail by which an end may miss its forecast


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


def _steps(level: Floats) -> Floats:
    """Return the mean after each place, less the mean before it."""
    mean = np.convolve(level, np.full(_STEP, 1 / _STEP), "valid")
    return np.pad(mean[_STEP:] - mean[:-_STEP], (_STEP, _STEP - 1))
