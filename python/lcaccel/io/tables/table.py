"""See any table as flat columns, and as groups of columns that hold a list in each row."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcaccel.errors import InputError
from lcaccel.io.tables.columns import arrow, is_arrow, unwrap

Lists = tuple[Any, NDArray[np.int64]]
"""A column of lists: all their items as one flat column, and the length of each list."""

_FIRST_FEW = 100


class Nest(NamedTuple):
    """Columns that hold a list in each row of their table."""

    names: tuple[str, ...]
    get: Callable[[str], Lists]


class Table:
    """A table's columns, sorted by shape. None is converted until it is asked for.

    Attributes
    ----------
    flat : names of the columns that have a number or a string in each row
    single : names of the entries of a mapping that are one number or string for all rows
    nests : columns of records by their names, and under "" the columns of plain lists
    cuts : if the rows are those of several tables or files, the edges of each
    units : what a file's header says of its columns
    """

    def __init__(self, held: Mapping[str, Any], cuts: Any = None, units: Any = ()) -> None:
        self._held, self.cuts, self.units = held, cuts, dict(units)
        shapes = {name: _shape(column) for name, column in held.items()}
        self.flat, self.single, lists, records = (
            tuple(name for name in held if shapes[name] == shape)
            for shape in ("flat", "single", "lists", "records")
        )
        self.nests = {name: _nest(self[name]) for name in records}
        if lists:
            self.nests[""] = Nest(lists, lambda name: flatten(unwrap(held[name]), name))

    def __getitem__(self, name: str) -> Any:
        return unwrap(self._held[name])


def columns_of(table: Any) -> Mapping[str, Any] | None:
    """Return the columns of a table of any library by name, or None if it is not a table."""
    pairs: Any
    if isinstance(table, Mapping):
        pairs = table.items()
    elif hasattr(type(table), "isna") and table.ndim == 2:
        # Making a series of each column would take ten times as long as classifying it.
        each = getattr(table, "_iter_column_arrays", lambda: (c for _, c in table.items()))
        pairs = list(zip(table.columns.tolist(), each(), strict=True))
        levels = [name for name in table.index.names if name is not None and name not in table]
        pairs += [(name, table.index.get_level_values(name)) for name in levels]
    elif hasattr(table, "colnames"):
        pairs = [(name, table[name]) for name in table.colnames]
    elif isinstance(table, np.ndarray) and table.dtype.names:
        pairs = [(name, table[name]) for name in table.dtype.names]
    elif hasattr(table, "__arrow_c_stream__") or hasattr(table, "__arrow_c_array__"):
        pairs = arrow().columns_of(table)
    else:
        return None
    found: dict[str, Any] = {}
    for name, column in pairs:
        # Names that differ only in a space let the choice of columns see, and report, the clash.
        found[f"{name} " if str(name) in found else str(name)] = column
    return found


def fields_of(records: Sequence[Mapping[str, Any]]) -> tuple[str, ...]:
    """Return the keys that some dicts have among them, from the first few and one of each size."""
    fields: dict[str, Any] = {}
    for record in (
        *records[:_FIRST_FEW],
        *dict(zip(map(len, records), records, strict=True)).values(),
    ):
        fields.update(record)
    return tuple(fields)


def _shape(column: Any) -> str:
    dtype = getattr(column, "dtype", None)
    if dtype is not None and not isinstance(dtype, np.dtype):
        if hasattr(column, "isna") and not hasattr(dtype, "pyarrow_dtype"):
            return "flat"
        column = unwrap(column)
    if is_arrow(column):
        is_list = arrow().is_list(column.type)
        item = column.type.value_type if is_list else column.type
        return "records" if str(item).startswith("struct") else "lists" if is_list else "flat"
    ndim = getattr(column, "ndim", int(isinstance(column, range | list | tuple)))
    if ndim != 1 or getattr(dtype, "kind", "O") != "O":
        return ("single", "flat", "lists")[min(ndim, 2)]
    shape = "flat"
    for cell in column:
        if isinstance(cell, Mapping):
            return "records"
        if is_list_cell(cell):
            if len(cell):
                return "records" if isinstance(cell[0], Mapping) else "lists"
            shape = "lists"
        elif cell is not None and not (isinstance(cell, float) and cell != cell):
            break
    return shape


def is_list_cell(cell: Any) -> bool:
    """Return whether a cell holds many values."""
    return isinstance(cell, list | tuple) or getattr(cell, "ndim", 0) > 0


def flatten(lists: Any, name: str) -> Lists:
    """Return the items and the lengths of a column of lists, or of the rows of a 2-D array."""
    if is_arrow(lists):
        is_list = arrow().is_list(lists.type)
        return arrow().flatten(lists) if is_list else (lists, np.ones(len(lists), np.int64))
    if getattr(lists, "ndim", 1) == 2:
        return lists.reshape(-1), np.full(len(lists), lists.shape[1])
    cells = [cell if is_list_cell(cell) else () for cell in lists]
    lengths = np.fromiter(map(len, cells), np.int64, len(cells))
    cells = list(itertools.compress(cells, lengths.tolist()))
    masked = any(isinstance(cell, np.ma.MaskedArray) for cell in cells)
    try:
        return (np.ma if masked else np).concatenate(cells or [[]]), lengths
    except (TypeError, ValueError) as error:
        raise InputError(f"the lists in column {name!r} cannot be joined: {error}") from error


def _nest(column: Any) -> Nest:
    if is_arrow(column) and arrow().is_list(column.type):
        items, sizes = arrow().flatten(column)
        return Nest(tuple(items.type.names), lambda name: (arrow().field(items, name), sizes))
    if is_arrow(column):
        return Nest(tuple(column.type.names), lambda n: flatten(arrow().field(column, n), n))
    first = next((cell for cell in column if isinstance(cell, Mapping)), {})
    if first and all(map(is_list_cell, first.values())):  # A struct of lists, as pandas holds it.
        cells = [cell if isinstance(cell, Mapping) else {} for cell in column]
        return Nest(tuple(first), lambda name: flatten([c.get(name) for c in cells], name))
    rows = [[c] if isinstance(c, Mapping) else c if is_list_cell(c) else () for c in column]
    records = list(itertools.chain.from_iterable(rows))
    lengths = np.fromiter(map(len, rows), np.int64, len(rows))
    return Nest(fields_of(records), lambda name: ([r.get(name) for r in records], lengths))
