"""See any table as flat columns, and as groups of columns that hold a list in each row."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcaccel.errors import InputError
from lcaccel.io.tables import columns

Lists = tuple[Any, NDArray[np.int64]]
"""A column of lists: all their items as one flat column, and the length of each list."""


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
    """

    def __init__(self, held: Mapping[str, Any]) -> None:
        self._held = held
        self.flat: list[str] = []
        self.single: list[str] = []
        self.nests: dict[str, Nest] = {}
        lists: list[str] = []
        for name, column in held.items():
            shape = _shape(column)
            if shape == "records":
                self.nests[name] = _nest(columns.unwrap(column))
            else:
                {"flat": self.flat, "single": self.single, "lists": lists}[shape].append(name)
        if lists:
            self.nests[""] = Nest(tuple(lists), lambda name: flatten(self[name], name))

    def __getitem__(self, name: str) -> Any:
        return columns.unwrap(self._held[name])


def columns_of(table: Any) -> Mapping[str, Any] | None:
    """Return the columns of a table of any library by name, or None if it is not a table."""
    pairs: Any
    if isinstance(table, Mapping):
        pairs = table.items()
    elif hasattr(table, "colnames"):
        pairs = [(name, table[name]) for name in table.colnames]
    elif hasattr(table, "iloc") and table.ndim == 2:
        levels = [name for name in table.index.names if name is not None and name not in table]
        pairs = [*table.items(), *((name, table.index.get_level_values(name)) for name in levels)]
    elif isinstance(table, np.ndarray) and table.dtype.names:
        pairs = [(name, table[name]) for name in table.dtype.names]
    elif hasattr(table, "__arrow_c_stream__") or hasattr(table, "__arrow_c_array__"):
        pairs = _arrow_columns(table)
    else:
        return None
    pairs = [(str(name), column) for name, column in pairs]
    found = dict(pairs)
    if len(found) < len(pairs):
        twice = {name for name, column in pairs if found[name] is not column}
        # Names that differ only in a space let the choice of columns see, and report, the clash.
        found.update({f"{name} ": found[name] for name in twice})
    return found


def _arrow_columns(table: Any) -> list[tuple[str, Any]]:
    import pyarrow as pa

    from lcaccel import arrow

    if isinstance(table, pa.Table | pa.RecordBatch):
        return list(zip(table.schema.names, table.columns, strict=True))
    column = columns.unwrap(table)
    if pa.types.is_struct(column.type):
        return [(field.name, arrow.field(column, field.name)) for field in column.type]
    return [("curves", column)]


def _shape(column: Any) -> str:
    kind = column.type if columns.is_arrow(column) else None
    dtype = getattr(column, "dtype", None)
    if kind is None and dtype is not None and not isinstance(dtype, np.dtype):
        plain = hasattr(column, "iloc") and not hasattr(dtype, "pyarrow_dtype")
        kind = None if plain else getattr(columns.unwrap(column), "type", None)
    if kind is not None:
        from lcaccel import arrow

        item = kind.value_type if arrow.is_list(kind) else kind
        if str(item).startswith("struct"):
            return "records"
        return "lists" if arrow.is_list(kind) else "flat"
    if isinstance(column, Mapping):
        return "single"
    if isinstance(column, list | tuple) or (isinstance(dtype, np.dtype) and dtype.kind == "O"):
        return _shape_of_cells(column) if getattr(column, "ndim", 1) else "single"
    ndim = getattr(column, "ndim", int(isinstance(column, range)))
    return ("single", "flat", "lists")[min(ndim, 2)]


def _shape_of_cells(cells: Any) -> str:
    shape = "flat"
    for cell in cells:
        if isinstance(cell, Mapping):
            return "records"
        if _is_list(cell):
            if len(cell):
                return "records" if isinstance(cell[0], Mapping) else "lists"
            shape = "lists"
        elif cell is not None and not (isinstance(cell, float) and cell != cell):
            break
    return shape


def _is_list(cell: Any) -> bool:
    return isinstance(cell, list | tuple) or getattr(cell, "ndim", 0) > 0


def flatten(lists: Any, name: str) -> Lists:
    """Return the items and the lengths of a column of lists, or of the rows of a 2-D array."""
    if columns.is_arrow(lists):
        from lcaccel import arrow

        if not arrow.is_list(lists.type):
            return lists, np.ones(len(lists), np.int64)
        return arrow.flatten(lists)
    if getattr(lists, "ndim", 1) == 2:
        return lists.reshape(-1), np.full(len(lists), lists.shape[1])
    cells = [cell if _is_list(cell) else () for cell in lists]
    lengths = np.fromiter(map(len, cells), np.int64, len(cells))
    cells = list(itertools.compress(cells, lengths.tolist()))
    if any(isinstance(cell, np.ma.MaskedArray) for cell in cells):
        return np.ma.concatenate(cells), lengths  # type: ignore[no-untyped-call]
    try:
        return np.concatenate(cells) if cells else np.empty(0), lengths
    except (TypeError, ValueError) as error:
        raise InputError(f"the lists in column {name!r} cannot be joined: {error}") from error


def _nest(column: Any) -> Nest:
    if not columns.is_arrow(column):
        first = next((cell for cell in column if isinstance(cell, Mapping)), {})
        if first and all(map(_is_list, first.values())):  # A struct of lists, as pandas holds it.
            cells = [cell if isinstance(cell, Mapping) else {} for cell in column]
            return Nest(tuple(first), lambda name: flatten([c.get(name) for c in cells], name))
        rows = [[c] if isinstance(c, Mapping) else c if _is_list(c) else () for c in column]
        return nest_of_records(rows)
    from lcaccel import arrow

    if not arrow.is_list(column.type):
        names = tuple(field.name for field in column.type)
        return Nest(names, lambda name: flatten(arrow.field(column, name), name))
    records, lengths = arrow.flatten(column)
    names = tuple(field.name for field in records.type)
    return Nest(names, lambda name: (arrow.field(records, name), lengths))


def nest_of_records(rows: Sequence[Sequence[Mapping[str, Any]]]) -> Nest:
    """Return lists of dicts as columns. The fields are those of the first list that has any."""
    records = list(itertools.chain.from_iterable(rows))
    lengths = np.fromiter(map(len, rows), np.int64, len(rows))
    first = next((row for row in rows if len(row)), [{}])

    def get(name: str) -> Lists:
        return [record.get(name) for record in records], lengths

    return Nest(tuple({**first[-1], **first[0]}), get)
