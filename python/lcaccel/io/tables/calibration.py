"""Turn what a survey publishes into photometry on one scale, on which more is brighter."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lcaccel.arrays import Floats, is_sentinel
from lcaccel.errors import InputError
from lcaccel.io.conventions import SAME_STAR, ZERO_POINT
from lcaccel.io.tables import labels
from lcaccel.io.tables.columns import floats

Calibrated = tuple[Floats, Floats | None, bool]
"""Values, errors, and whether they are magnitudes."""

_PER_MAG = 0.4 * float(np.log(10))
_NO_ERROR = 99
_SIGNS = {"t": 1, "1": 1, "true": 1, "f": -1, "0": -1, "-1": -1, "false": -1}


def mag_to_flux(mag: Floats, error: Floats | None) -> tuple[Floats, Floats | None]:
    """Return microjanskys, with NaN in place of sentinels such as 99.99."""
    flux = np.subtract(ZERO_POINT, mag, dtype=np.float64)
    flux[is_sentinel(mag, error)] = np.nan
    np.exp(np.multiply(flux, _PER_MAG, out=flux), out=flux)
    return flux, None if error is None else flux * (error * np.float64(_PER_MAG))


def negate(flux: Floats, error: Floats | None, _: Any) -> Calibrated:
    """Flip a difference flux that is the reference minus the image."""
    return -flux, error, False


def common_zero_point(flux: Floats, error: Floats | None, _: Any, zero_point: Any) -> Calibrated:
    """Scale counts whose zero point changes with each epoch to microjanskys."""
    if zero_point is None:
        raise InputError("forced photometry needs its column zpdiff, the zero point of each epoch")
    scale, _ = mag_to_flux(zero_point, None)
    return flux * scale, None if error is None else error * scale, False


def add_reference(
    mag: Floats,
    error: Floats | None,
    series: Callable[[], Any],
    sign: Any,
    reference: Any,
    distance: Any,
) -> Calibrated:
    """Add the signed difference to the reference star, and return total magnitudes.

    A point without a reference star is taken as it is. If the table has no reference stars, or
    if for some object and band (`series`) the nearest is another star, the result is fluxes.
    """
    # A difference near zero rightly has an error of many magnitudes.
    flux, _ = mag_to_flux(mag, None)
    flux_error = (
        None if error is None else flux * np.where(error < _NO_ERROR, error * _PER_MAG, np.nan)
    )
    flux *= sign
    if reference is None:
        return flux, flux_error, False
    star = np.fmax(mag_to_flux(reference, None)[0], 0)
    if distance is not None and (distance > SAME_STAR).any():
        # The distance is measured anew each time, so its object's points vote.
        own = series()
        is_far = np.bincount(own, np.nan_to_num(np.sign(distance - SAME_STAR)))[own] > 0
        if is_far.any():
            return flux + np.where(is_far, 0, star), flux_error, False
    flux += star
    flux[flux <= 0] = np.nan
    total_error = None if flux_error is None else flux_error / flux / _PER_MAG
    return ZERO_POINT - np.log(flux, out=flux) / _PER_MAG, total_error, True


def _signs(column: Any, name: str) -> Floats:
    """Return 1 or -1, and NaN for a limit, which has no sign."""
    codes, words = labels.words(column, name)
    signs = [_SIGNS.get(word.lower().removesuffix(".0"), np.nan) for word in words]
    return np.array(signs, np.float32).take(codes)


# Each function, and how to convert the columns that it takes.
BY_NAME: dict[str, tuple[Callable[..., Calibrated], tuple[Callable[[Any, str], Any], ...]]] = {
    "negate": (negate, ()),
    "common_zero_point": (common_zero_point, (floats,)),
    "add_reference": (add_reference, (_signs, floats, floats)),
}
