"""What the kernels share: their limit, their statuses, and an array for each curve."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from lcaccel.curves import LightCurves
from lcaccel.errors import InputError
from lcaccel.io.tables.convert import as_curves
from lcaccel.native import core
from lcaccel.results import Column

STATUSES = np.array(sorted(core.STATUSES, key=core.STATUSES.__getitem__))


class PerCurve:
    """A sequence of arrays, one for each curve. NumPy takes it as 2-D if they have one length.

    `array` gives the array of a curve, and must be picklable for the sequence to be.
    """

    def __init__(self, count: int, array: Callable[[int], NDArray[Any]]) -> None:
        self._count, self._array = count, array

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, i: int) -> NDArray[Any]:
        return self._array(range(self._count)[i])

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return map(self._array, range(self._count))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        rows = list(self)
        if len({len(row) for row in rows}) > 1:
            raise ValueError("the curves' arrays differ in length: take them one at a time, as [i]")
        return np.array(rows, dtype)

    def __repr__(self) -> str:
        return f"<an array for each of {self._count} curves>"


def named(columns: tuple[list[str], NDArray[np.float64]]) -> dict[str, NDArray[Any]]:
    """Return the core's names and matrix as columns."""
    return dict(zip(*columns, strict=True))


def within_limit(batch: Any, column_overrides: dict[str, Any]) -> LightCurves:
    """Return the curves, for a kernel that has no status to give an overlong one."""
    curves = as_curves(batch, **column_overrides)
    if curves.columns.value.size > core.MAX_POINTS:
        lengths = np.diff(curves.offsets)
        if lengths.max() > core.MAX_POINTS:
            raise InputError(
                f"curve {curves.ids[lengths.argmax()]} has {lengths.max():,} points, "
                f"and the limit is {core.MAX_POINTS:,}"
            )
    return curves


def bookkeeping(
    curves: LightCurves, status: NDArray[Any], n_points: NDArray[Any], taken: Collection[str] = ()
) -> dict[str, Column]:
    """Return the columns that say what became of each curve and its points, and its properties.

    A property that has the name of one of these, or one that is `taken`, gets ``_input`` after it.
    None of the columns refers to the points, so results do not keep their input alive.
    """
    offsets, before = curves.columns.offsets, curves.n_dropped if curves.has_dropped else 0
    columns: dict[str, Column] = {
        "status": lambda: STATUSES[status],
        "n_points": lambda: n_points.astype(np.int64),
        "n_dropped": lambda: np.diff(offsets) - n_points + before,
    }
    for name, values in curves.properties.items():
        columns[f"{name}_input" if name in columns or name in taken else name] = values.copy()
    return columns
