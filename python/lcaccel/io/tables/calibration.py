"""Turn what a survey publishes into photometry on one scale, on which more is brighter."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcaccel.arrays import Floats, is_sentinel
from lcaccel.errors import InputError
from lcaccel.io.conventions import ZERO_POINT
from lcaccel.io.tables import columns, labels

Calibrated = tuple[Floats, Floats | None, bool]
"""Values, errors, and whether they are magnitudes."""

_PER_MAG = 0.4 * float(np.log(10))


def mag_to_flux(mag: Floats, error: Floats | None) -> tuple[Floats, Floats | None]:
    """Return microjanskys, with NaN in place of sentinels such as 99.99."""
    measured = np.where(is_sentinel(mag, error), np.nan, mag.astype(np.float64))
    flux = np.exp(_PER_MAG * (ZERO_POINT - measured))
    return flux, None if error is None else flux * error * _PER_MAG


def negate(flux: Floats, error: Floats | None) -> Calibrated:
    """Flip a difference flux that is the reference minus the image."""
    return -flux, error, False


def common_zero_point(flux: Floats, error: Floats | None, zero_point: Any) -> Calibrated:
    """Scale counts whose zero point changes with each epoch to microjanskys."""
    if zero_point is None:
        raise InputError("forced photometry needs its column zpdiff, the zero point of each epoch")
    scale, _ = mag_to_flux(zero_point, None)
    return flux * scale, None if error is None else error * scale, False


def add_reference(mag: Floats, error: Floats | None, positive: Any, reference: Any) -> Calibrated:
    """Add the signed difference to the reference star, and return total magnitudes.

    A point without a reference star is taken as it is. If the table has no column of reference
    stars at all, the result is the signed difference flux.
    """
    flux, flux_error = mag_to_flux(mag, error)
    flux = np.where(positive, flux, -flux)
    if reference is None:
        return flux, flux_error, False
    star, _ = mag_to_flux(reference, None)
    total = flux + np.where(np.isnan(star), 0, star)
    total = np.where(total > 0, total, np.nan)
    total_error = None if flux_error is None else flux_error / (total * _PER_MAG)
    return ZERO_POINT - np.log(total) / _PER_MAG, total_error, True


def _is_positive(signs: Any, name: str) -> NDArray[np.bool_]:
    codes, words = labels.words(signs, name)
    return np.array([word.lower() in ("t", "1", "true") for word in words], dtype=bool).take(codes)


# Each function, and how to convert the columns that it takes after the values and errors.
BY_NAME: dict[str, tuple[Callable[..., Calibrated], tuple[Callable[[Any, str], Any], ...]]] = {
    "negate": (negate, ()),
    "common_zero_point": (common_zero_point, (columns.floats,)),
    "add_reference": (add_reference, (_is_positive, columns.floats)),
}
