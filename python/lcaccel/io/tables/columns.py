"""One column, whoever holds it: NumPy, Arrow, pandas, astropy or a plain list.

pyarrow is imported only when a column is Arrow's, or holds numbers written as text.
"""

from typing import Any

import numpy as np

from lcaccel import arrays
from lcaccel.arrays import Floats
from lcaccel.io.tables.plan import simplify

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
    from lcaccel import arrow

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
