"""Settle dtype, byte order, strides, masks and units, once, before data cross into C++."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcaccel.errors import InputError

Floats = NDArray[np.float32] | NDArray[np.float64]

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
_MJD_ZERO = np.datetime64("1858-11-17")
# From here up float32 has steps of 1.5 hours. Modified Julian dates lie far below.
_COARSE_FLOAT32 = 2.0**19


def as_floats(values: Any, name: str) -> Floats:
    """Return contiguous native floats, with NaN where `values` is masked.

    float32 stays float32, and an array that is already in this form is not copied.
    """
    if type(values) is np.ndarray and values.dtype in _FLOATS and _is_packed(values):
        return values
    mask = None
    if isinstance(values, np.ma.MaskedArray):
        mask, values = np.ma.getmaskarray(values), values.data
    elif hasattr(values, "unmasked"):  # astropy's Masked
        mask, values = np.asarray(values.mask), values.unmasked
    try:
        array = np.asarray(values)
        if array.dtype.kind not in "fiuOUS":
            raise TypeError(f"its type is {array.dtype}")
        single = array.dtype.kind == "f" and array.dtype.itemsize <= 4
        if mask is not None:
            array = np.where(mask, "nan" if array.dtype.kind in "US" else np.nan, array)
        return np.require(array, np.float32 if single else np.float64, ["C", "A"])
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of real numbers: {error}") from error


def as_days(values: Any, name: str = "time") -> Floats:
    """Return times in days.

    Numbers are days already. Quantities and time differences are converted. An astropy `Time`
    keeps its axis if that counts days (jd, mjd, bkjd, btjd); other dates become MJD.
    """
    if type(values) is not np.ndarray:
        if hasattr(values, "jd1"):  # astropy's Time and TimeDelta
            own = values.format.endswith("jd")
            values = values.value if own else getattr(values, "mjd", values.jd)
        elif getattr(values, "unit", None) is not None and hasattr(values.unit, "is_equivalent"):
            unit = values.unit
            if unit.is_equivalent("day") and unit.to("day") != 1:
                values = as_floats(values, name).astype(np.float64) * unit.to("day")
    kind = getattr(getattr(values, "dtype", None), "kind", "")
    if kind in ("M", "m"):
        dates = np.asanyarray(values)
        values = (dates - _MJD_ZERO if kind == "M" else dates) / np.timedelta64(1, "D")
    days = as_floats(values, name)
    if days.dtype == np.float32 and days.size:
        # A sample decides, so that a stray junk value does not refuse a whole batch.
        sample = days.reshape(-1)[:: 1 + days.size // 64]
        coarse = sample[np.abs(sample) > _COARSE_FLOAT32]
        if 2 * coarse.size > np.isfinite(sample).sum():
            raise InputError(
                f"{name} holds values such as {coarse[0]:.2f} as float32, which rounds them to "
                f"{24 * np.spacing(abs(coarse[0])):g} hours. Read full Julian dates as float64, "
                "or subtract an epoch before narrowing them"
            )
    return days


def as_labels(values: Any, name: str) -> NDArray[Any]:
    """Return ids or band names as an array, without losing digits of large integers."""
    array = np.asarray(values)
    if array.dtype.kind == "f" and isinstance(values, list | tuple):
        # NumPy makes floats of integers that span both int64 and uint64.
        if any(isinstance(value, int) and abs(value) > 2**53 for value in values):
            return np.array(values, dtype=object)
    elif np.ma.is_masked(values):
        raise InputError(f"{name} has masked entries, so some points belong nowhere")
    return array


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Return a view that cannot be written, leaving the caller's array as it is."""
    view = array.view()
    view.setflags(write=False)
    return view


def _is_packed(array: NDArray[Any]) -> bool:
    flags = array.flags
    return flags.c_contiguous and flags.aligned
