"""One column, whoever holds it: NumPy, Arrow, pandas, astropy or a plain list.

pyarrow is imported only when a column is Arrow's, or holds numbers written as text.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcaccel import arrays


def is_arrow(column: Any) -> bool:
    """Return whether a column is a pyarrow array, chunked or not."""
    return type(column).__module__ == "pyarrow.lib" and hasattr(column, "null_count")


def arrow() -> Any:
    """Return the module `lcaccel.arrow`, which is slow to import."""
    import lcaccel.arrow

    return lcaccel.arrow


def unwrap(column: Any) -> Any:
    """Return a pandas or polars series as the NumPy or Arrow array behind it."""
    if type(column) is np.ndarray or is_arrow(column):
        return column
    if hasattr(column, "isna"):
        if isinstance(column.dtype, np.dtype):
            return np.asarray(column)
        column = getattr(column, "array", column)
        return getattr(column, "__arrow_array__", lambda: arrow().pa.array(column))()
    if hasattr(column, "__arrow_c_stream__") or hasattr(column, "__arrow_c_array__"):
        return arrow().pa.chunked_array(column)
    return column


def numbers(column: Any, name: str) -> Any:
    """Return a column in which text has become numbers or dates, and NaN if it holds neither."""
    if not is_arrow(column):
        kind = "O" if type(column) is list else getattr(getattr(column, "dtype", None), "kind", "")
        if kind not in ("U", "S") and not (kind == "O" and str in set(map(type, column))):
            return column
        column = arrow().from_numpy(np.asarray(np.ma.filled(column, ""), kind))
    return arrow().to_numbers(column, name)


def floats(column: Any, name: str) -> arrays.Floats:
    """Return measurements, with NaN for nulls, masks, limits and cells that hold no number."""
    return arrays.as_floats(numbers(column, name), name)


def plain(column: Any, rows: NDArray[np.int64] | None = None) -> NDArray[Any]:
    """Return a column, or some rising rows of it, as a native array. Bytes become text."""
    if rows is not None:
        column = column[rows[0] : rows[-1] + 1] if len(rows) else column[:0]
        if len(column) > len(rows):
            inner = rows - rows[0]
            column = (
                arrow().take(column, inner) if is_arrow(column) else np.asanyarray(column)[inner]
            )
    if is_arrow(column):
        return np.asarray(arrow().to_numpy(column))
    if np.ma.is_masked(column):
        blank = np.nan if column.dtype.kind in "iuf" else None
        return np.where(np.ma.getmaskarray(column), blank, np.asarray(column))  # type: ignore[arg-type]
    array = arrays.as_labels(column, "a column")
    if array.dtype.kind == "S":
        return np.strings.decode(array, "utf-8", "backslashreplace")
    return np.asarray(array, array.dtype.newbyteorder("=") if array.dtype.kind in "iuf" else None)


def concatenate(parts: list[Any]) -> Any:
    """Join columns without losing a digit. Unless all are numbers, unlike types become text."""
    parts = [part for part in parts if len(part)] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    if all(is_arrow(part) and part.type == parts[0].type for part in parts):
        return arrow().concatenate(parts)
    if all(type(part) is np.ndarray and part.dtype == parts[0].dtype for part in parts):
        return np.concatenate(parts)
    parts = list(map(plain, parts))
    kinds = {part.dtype.kind for part in parts}
    if kinds == {"i", "u"} and all(part.min() >= 0 for part in parts):
        parts = [part.astype(np.uint64) for part in parts]
    elif len(kinds) > 1 and not kinds <= {"i", "f"}:
        parts = [np.array(list(map(str, part.tolist())), dtype=object) for part in parts]
    return np.concatenate(parts)
