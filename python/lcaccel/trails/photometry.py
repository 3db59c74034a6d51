"""Trail photometry: one star's trail as a light curve."""

import math
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial
from scipy import ndimage

from lcaccel.curves import LightCurves
from lcaccel.errors import InputError
from lcaccel.trails.ends import trail_length
from lcaccel.trails.frame import Floats, Frame, cut_strips, sample
from lcaccel.trails.geometry import survey
from lcaccel.trails.images import Timing, one_exposure
from lcaccel.trails.measure import APERTURE, profile

_SECONDS_A_DAY = 86_400
_SECTION = 16  # pixels along the trail that are averaged to follow it
_SIDE = 96  # the furthest that a trail may stray from the common direction


def extract(
    image: Any,
    x: float,
    y: float,
    *,
    extension: int | None = None,
    exposure: float | None = None,
    drift: float | None = None,
    direction: str | None = None,
) -> LightCurves:
    """Return the light curve of the trail through a pixel, with a point for each pixel of drift.

    Parameters
    ----------
    image : array or path
    x, y : float
        A column and row on the trail, such as a burst's.
    extension : int, optional
        Needed if the file holds several images.
    exposure, drift, direction : optional
        As for `detect`. The drift must be given, be in the header, or follow from the exposure
        and a whole trail. Without a direction, time runs towards +x, which may be backwards.

    Returns
    -------
    LightCurves
        Fluxes in counts a second. Times are in days, as everywhere in lcaccel, so 1 Hz is 86,400
        cycles a day. They count from the trail's start, or from where it enters the frame. The
        errors are the sky's noise alone. The PSF blurs the curve, so its two ends are left out.
        Other trails within the aperture add to it, as do cosmic rays.

    Examples
    --------
    >>> from lcaccel.trails.simulate import Burst, Scene, simulate
    >>> star = Burst(x=256, y=256, magnitude=15, duration=0.2, time=7, shape="sinusoid")
    >>> scene = Scene(bursts=(star,))
    >>> curve = extract(simulate(scene).variable, 256, 256, drift=scene.speed)
    >>> round(float(curve.time[1] - curve.time[0]) * 86_400, 3)
    0.013
    """
    given = Timing(seconds=exposure, drift=drift, direction=direction)
    source = one_exposure(image, extension, given)
    if not (0 <= y <= source.pixels.shape[0] - 1 and 0 <= x <= source.pixels.shape[1] - 1):
        raise InputError(f"x = {x}, y = {y} lies outside the image, of shape {source.pixels.shape}")
    frame, geometry = survey(source.pixels)
    x, y, fwhm = frame.from_image(x), frame.from_image(y), geometry.fwhm
    angle = float(geometry.angle_at(x, y))
    whole = source.length / frame.scale
    whole = trail_length(frame, geometry) if math.isnan(whole) else whole
    reach = int(np.fmin(whole + 4 * fwhm, math.hypot(*frame.pixels.shape)))
    course = _follow(frame, x, y, angle, reach, fwhm)

    along = np.arange(-reach, reach + 1.0)
    half = math.ceil(APERTURE * fwhm)
    heading = np.exp(1j * angle)
    across = 1j * heading * np.arange(-half, half + 1)[:, None]
    strip = sample(
        frame.pixels, x + 1j * y + (along + 1j * course(along)) * heading, across
    ).numpy()
    level, noise = profile(strip, fwhm)
    first, last = _extent(level, noise)
    if (
        math.isnan(whole)
        and np.isfinite(level[[max(first - 3, 0), min(last + 3, 2 * reach)]]).all()
    ):
        whole = last - first if 0 < first < last < 2 * reach else math.nan
    speed = (source.drift or whole * frame.scale / (source.seconds or math.nan)) / frame.scale
    if math.isnan(speed):
        raise InputError(
            "the drift is unknown, so the trail has no time axis; give drift= in pixels a "
            "second, or exposure= with an image that holds a whole trail"
        )
    kept = np.arange(first + math.ceil(fwhm), last - math.ceil(fwhm) + 1)
    kept = kept[np.isfinite(level[kept])]
    kept, start = (kept[::-1], last) if source.sense(angle) < 0 else (kept, first)
    return LightCurves(
        np.abs(kept - start) / speed / _SECONDS_A_DAY,
        flux=strip[:, kept].sum(axis=0, dtype=np.float64) * frame.noise * speed,
        error=math.sqrt(len(strip)) * frame.noise * speed,
    )


def _follow(frame: Frame, x: float, y: float, angle: float, reach: int, fwhm: float) -> Polynomial:
    """Return the trail's offset across a straight line through (x, y), by distance along it."""
    count = 2 * (reach // _SECTION) + 1
    strip = cut_strips(frame.pixels, x, y, angle, shape=(2 * _SIDE + 1, count * _SECTION))[0]
    sections = strip.nan_to_num().reshape(-1, count, _SECTION).mean(dim=2).numpy()
    sections = ndimage.gaussian_filter1d(sections, fwhm / 3, axis=0)
    middle, near = count // 2, math.ceil(fwhm / 2)
    row = _SIDE - near + int(sections[_SIDE - near : _SIDE + near + 1, middle].argmax())
    level = np.sort(sections[row, max(middle - 2, 0) : middle + 3])[-3:].mean()

    # Among parabolas through the start, take the one that stays longest on a trail of this level.
    ends = np.arange(-_SIDE, _SIDE + 1, fwhm / 2)
    left, right = (grid.reshape(-1, 1) for grid in np.meshgrid(ends, ends))
    u = np.linspace(-1, 1, count)
    paths = np.rint(row + (right - left) / 2 * u + (right + left) / 2 * u * u).astype(np.intp)
    paths = paths.clip(0, 2 * _SIDE)
    light = sections[paths, np.arange(count)]
    gain = np.minimum(light, np.maximum(2.3 * level - light, 0.6 * level)) - 0.4 * level
    before, after = gain[:, middle::-1].cumsum(axis=1), gain[:, middle:].cumsum(axis=1)
    best = int((before.max(axis=1) + after.max(axis=1)).argmax())
    on = np.arange(middle - before[best].argmax(), middle + after[best].argmax() + 1)

    around = (paths[best, on] + np.arange(-2 * near, 2 * near + 1)[:, None]).clip(0, 2 * _SIDE)
    weight = np.maximum(sections[around, on], 1e-6) ** 3
    offsets = np.average(around, axis=0, weights=weight) - _SIDE
    return Polynomial.fit((on - middle) * _SECTION, offsets, min(2, len(on) // 3), domain=[-1, 1])


def _extent(level: Floats, noise: float) -> tuple[int, int]:
    """Return the first and last columns of the trail that passes through the middle one."""
    middle = len(level) // 2
    # The troughs of an oscillation must not end the trail, and a burst must not set its level.
    smooth = ndimage.uniform_filter1d(np.nan_to_num(level), _SECTION)
    sides = smooth[max(middle - 120, 0) : middle + 1], smooth[middle : middle + 121]
    steady = max(float(np.quantile(side, 0.3)) for side in sides)
    if steady < noise / 3:
        raise InputError("no trail is visible there; give the x and y of a pixel on a trail")
    gain = np.where(np.isnan(level), -0.05 * steady, np.minimum(level, 2 * steady) - steady / 2)
    before, after = gain[middle::-1].cumsum(), gain[middle:].cumsum()
    # Past a long stretch of sky lies another star's trail.
    for run in (before, after):
        lost = np.maximum.accumulate(run) - run > 24 * steady + 30 * noise
        run[np.logical_or.accumulate(lost)] = -np.inf
    return middle - int(before.argmax()), middle + int(after.argmax())
