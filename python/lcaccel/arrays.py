"""Settle dtype, byte order, strides, masks and units, once, before data cross into C++."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcaccel import units
from lcaccel.errors import InputError
from lcaccel.native import core

Floats = NDArray[np.float32] | NDArray[np.float64]

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
_MJD_ZERO = np.datetime64("1858-11-17")
# From here up float32 has steps of 1.5 hours. Modified Julian dates lie far below.
_COARSE_FLOAT32 = 2.0**19
_FEW = 1000

# The same limits as in cpp/curve/points.hpp, which a test checks.
MAG_LIMIT = 50.0
MAG_ERROR_LIMIT = 9.9


def as_floats(values: Any, name: str) -> Floats:
    """Return contiguous native floats, with NaN where `values` is masked.

    float32 stays float32, and an array that is already in this form is not copied.
    """
    if type(values) is np.ndarray and values.dtype in _FLOATS:
        flags = values.flags
        if flags.c_contiguous and flags.aligned:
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


def as_days(values: Any, name: str = "time", unit: Any = "") -> Floats:
    """Return times in days.

    Numbers are days, unless they have or are given another `unit`. An astropy `Time` keeps its
    axis if that counts days (jd, mjd, bkjd, btjd); other dates become MJD.
    """
    if type(values) is np.ndarray and values.dtype == np.float64 and unit == "":
        return as_floats(values, name)
    if isinstance(values, list | tuple) and values and hasattr(values[0], "jd1"):
        values = type(values[0])(values)
    if hasattr(values, "jd1"):  # astropy's Time and TimeDelta
        own = values.format.endswith("jd")
        days = as_floats(values.value if own else getattr(values, "mjd", values.jd), name)
    elif (kind := getattr(getattr(values, "dtype", None), "kind", "")) in ("M", "m"):
        dates = np.asanyarray(values)
        days = as_floats(
            (dates - _MJD_ZERO if kind == "M" else dates) / np.timedelta64(1, "D"), name
        )
    else:
        days = as_floats(values, name)
        if (length := units.days_in(units.of(values, unit), name)) != 1:
            # Dividing keeps whole hours and seconds exact.
            return days.astype(np.float64) / float(f"{1 / length:.15g}")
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


def scaled(values: Any, factor: float) -> Any:
    """Return values, if there are any, times a factor, without a copy if that is 1."""
    return values if values is None or factor == 1 else values * np.float64(factor)


def word(label: object) -> str:
    """Return a band's name or a flag as text. A null is empty, and 1.0 is "1"."""
    if isinstance(label, float):
        return "" if label != label else f"{label:.0f}" if label.is_integer() else str(label)
    if isinstance(label, bytes):
        return label.decode(errors="backslashreplace").strip()
    return "" if label is None else str(label).strip()


def as_labels(values: Any, name: str) -> NDArray[Any]:
    """Return ids or band names as an array, without losing digits of large integers."""
    if type(values) is np.ndarray:
        return values
    array = np.asarray(values)
    if array.dtype.kind == "f" and isinstance(values, list | tuple):
        # NumPy makes floats of integers that span both int64 and uint64.
        if all(isinstance(value, int | np.integer) for value in values) and values:
            exact = [int(value) for value in values]
            return np.array(exact, dtype=np.uint64 if min(exact) >= 0 else object)
    elif isinstance(values, np.ndarray) and np.any(getattr(values, "mask", False)):
        raise InputError(f"{name} has masked entries, so some points belong nowhere")
    return array


def is_sentinel(mag: Floats, error: Floats | None) -> NDArray[np.bool_]:
    """Return where a magnitude or its error stands for "no measurement", as 99.99 and 9.999 do."""
    sentinel = np.abs(mag) >= MAG_LIMIT
    return sentinel if error is None else sentinel | (error >= MAG_ERROR_LIMIT)


def offsets_of(lengths: NDArray[Any]) -> NDArray[np.int64]:
    """Return the edges of consecutive segments that have these lengths."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=offsets[1:])
    return offsets


def one_each(values: NDArray[Any], edges: NDArray[np.int64]) -> NDArray[Any]:
    """Return one value for each segment: its least number, whatever the order, or its first."""
    filled = edges[:-1] < edges[1:]
    if len(values) == len(filled) and filled.all():
        return values
    starts = edges[:-1][filled]
    found = np.fmin.reduceat(values, starts) if values.dtype.kind in "iuf" else values[starts]
    if filled.all():
        return found
    each = np.full(len(filled), np.nan if values.dtype.kind in "iuf" else None)
    each[filled] = found
    return each


def factorize(labels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return a code for each label, in order of first appearance, and the labels they stand for."""
    if labels.dtype.kind in "iu":
        codes, first = core.code_keys(labels.astype(np.int64, copy=False))
        return codes, labels[first]
    if labels.dtype.kind == "O" or len(labels) <= _FEW:
        listed = labels.tolist()
        code = {label: i for i, label in enumerate(dict.fromkeys(listed))}
        codes = np.fromiter(map(code.__getitem__, listed), np.intp, len(listed))
        return codes, np.array(list(code), labels.dtype)
    names, first, codes = np.unique(labels, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return np.argsort(order)[codes], names[order]


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Return a view that cannot be written, leaving the caller's array as it is."""
    view = array.view()
    view.setflags(write=False)
    return view
