"""One column, whoever holds it: NumPy, Arrow, pandas, astropy or a plain list.

pyarrow is imported only when a column is Arrow's, or holds numbers written as text.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcaccel import arrays
from lcaccel.arrays import Floats
from lcaccel.errors import InputError
from lcaccel.io.naming import simplify

_FALSE = frozenset(("", "0", "0.0", "f", "false", "n", "no", "nan", "none", "null", "--"))
_DAYS_IN = {"s": 86400, "sec": 86400, "seconds": 86400, "min": 1440, "h": 24, "hours": 24}


def is_arrow(column: Any) -> bool:
    """Return whether a column is a pyarrow array, chunked or not."""
    return type(column).__module__ == "pyarrow.lib" and hasattr(column, "null_count")


def unwrap(column: Any) -> Any:
    """Return a pandas or polars series as the NumPy or Arrow array behind it."""
    if type(column) is np.ndarray or is_arrow(column):
        return column
    if hasattr(column, "iloc") or hasattr(column, "is_monotonic_increasing"):
        if isinstance(column.dtype, np.dtype):
            return column.to_numpy()
        import pyarrow as pa

        return pa.array(column.array)
    if hasattr(column, "__arrow_c_stream__") or hasattr(column, "__arrow_c_array__"):
        import pyarrow as pa

        return pa.chunked_array(column)
    return column


def _numbers(column: Any, name: str) -> Any:
    if not is_arrow(column):
        kind = "O" if type(column) is list else getattr(getattr(column, "dtype", None), "kind", "")
        if kind not in ("U", "S") and not (kind == "O" and str in set(map(type, column))):
            return column
    from lcaccel.io import arrow

    if not is_arrow(column):
        column = arrow.from_numpy(
            np.asarray(np.ma.filled(column, ""), None if kind != "O" else object)
        )
    return arrow.to_numbers(column, name)


def floats(column: Any, name: str) -> Floats:
    """Return measurements, with NaN for nulls, masks, limits and cells that hold no number."""
    return arrays.as_floats(_numbers(column, name), name)


def days(column: Any, name: str) -> Floats:
    """Return times in days, heeding a unit in the column or in its name, as in ``time [s]``."""
    values = arrays.as_days(_numbers(column, name), name)
    unit = simplify(name.replace("[", "(").partition("(")[2]) if name[-1:] in ")]" else ""
    return values.astype(np.float64) / _DAYS_IN[unit] if unit in _DAYS_IN else values


def factorize(column: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return a code for each entry, in order of first appearance, and the labels they stand for."""
    if is_arrow(column):
        from lcaccel.io import arrow

        return arrow.factorize(column)
    return arrays.factorize(column)


def words(column: Any) -> tuple[NDArray[Any], list[str]]:
    """Return a code for each entry, and the text that each stands for, empty for a null."""
    if not is_arrow(column):
        if np.ma.is_masked(column):
            column = np.where(np.ma.getmaskarray(column), None, np.asarray(column))  # type: ignore[call-overload]
        column = np.asarray(column).reshape(-1)
    codes, labels = factorize(column)
    return codes, [_word(label) for label in labels.tolist()]


def _word(label: object) -> str:
    if isinstance(label, float):
        return "" if label != label else f"{label:.0f}" if label.is_integer() else str(label)
    if isinstance(label, bytes):
        return label.decode(errors="backslashreplace").strip()
    return "" if label is None else str(label).strip()


def is_set(column: Any, name: str) -> NDArray[np.bool_]:
    """Return where a flag is raised: where it is anything but 0, false, empty or null."""
    if is_arrow(column):
        from lcaccel.io import arrow

        if not arrow.is_text(column.type):
            column = arrow.to_numpy(column)
    if type(column) is np.ndarray and column.dtype.kind in "biuf":
        return np.asarray((column != 0) & (column == column)).reshape(-1)
    codes, texts = words(column)
    return np.array([text.lower() not in _FALSE for text in texts], dtype=bool).take(codes)


def labels(column: Any, name: str) -> Any:
    """Return a column of ids as a NumPy or Arrow array, after checking that none is missing."""
    if is_arrow(column):
        from lcaccel.io import arrow

        missing = column.null_count
        if not missing and str(column.type) in ("float", "double"):
            return labels(arrow.to_numpy(column), name)
    else:
        column = arrays.as_labels(column, name)
        kind = column.dtype.kind
        missing = np.count_nonzero(column != column) if kind in "fO" else 0
        missing += np.count_nonzero(np.equal(column, None)) if kind == "O" else 0  # type: ignore[call-overload]
        if kind == "f" and (np.abs(column) >= 2.0 ** (np.finfo(column.dtype).nmant + 1)).any():
            raise InputError(
                f"the ids in {name!r} are floating-point numbers too large to have kept every "
                "digit; load them as integers or text"
            )
    if missing:
        raise InputError(f"the id {name!r} is missing in {missing:,} of {len(column):,} rows")
    return column


def ids(column: Any) -> NDArray[Any]:
    """Return ids as a NumPy array. Bytes, which is how FITS holds text, become strings."""
    if is_arrow(column):
        from lcaccel.io import arrow

        return arrow.to_numpy(column)
    if column.dtype.kind == "O" and set(map(type, column)) == {int}:
        return arrays.as_labels(column.tolist(), "ids")
    if column.dtype.kind == "S":
        return np.strings.decode(column, "utf-8", "backslashreplace")
    return np.asarray(
        column, column.dtype.newbyteorder("=") if column.dtype.kind in "iuf" else None
    )


def run_starts(column: Any) -> tuple[NDArray[np.int64], Any]:
    """Return the rows at which a column of labels changes, and its entries there."""
    if is_arrow(column):
        from lcaccel.io import arrow

        return arrow.run_starts(column)
    changes = np.flatnonzero(column[1:] != column[:-1]) + 1
    starts = np.concatenate([np.zeros(min(1, len(column)), np.int64), changes])
    return starts, column[starts]
