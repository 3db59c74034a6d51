"""The table that every search and kernel returns."""

import os
from collections.abc import Callable, Iterator, Mapping
from types import MappingProxyType
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from lcaccel._version import __version__
from lcaccel.errors import require

Column = NDArray[Any] | Callable[[], NDArray[Any]]

_NO_META: Mapping[str, str] = MappingProxyType({})
_ROWS_SHOWN = 10


class Results:
    """An immutable table of NumPy columns.

    ``r["name"]`` is a column, ``r[3]`` a row as a dict, and ``r[mask]``, ``r[indices]`` and
    ``r[a:b]`` are tables. ``len`` and iteration go by rows.

    Parameters
    ----------
    columns : mapping of str to array
        Arrays of one length, which the table takes over. Any but the first may be
        a function of no arguments, called on first use.
    meta : mapping of str to str, optional
        Provenance, such as ``version`` and ``model``. Exports and files carry it.

    Examples
    --------
    >>> import numpy as np
    >>> r = Results({"id": np.array([7, 8]), "probability": np.array([0.1, 0.9])})
    >>> r[r["probability"] > 0.5]["id"]
    array([8])
    """

    __slots__ = ("_columns", "_meta")

    def __init__(self, columns: Mapping[str, Column], meta: Mapping[str, str] = _NO_META) -> None:
        self._columns = dict(columns)
        self._meta = meta
        ids = self._columns.get("id")
        if isinstance(ids, np.ndarray) and ids.base is not None:
            self._columns["id"] = (
                ids.copy()
            )  # A view would change with the input, and keep it alive.

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the columns."""
        return tuple(self._columns)

    @property
    def meta(self) -> Mapping[str, str]:
        """What made the table."""
        return MappingProxyType(self._meta)

    def keys(self) -> tuple[str, ...]:
        """Return the names of the columns, so that ``dict(results)`` works."""
        return self.columns

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    def __len__(self) -> int:
        return len(self[next(iter(self._columns))]) if self._columns else 0

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (self[row] for row in range(len(self)))

    @overload
    def __getitem__(self, key: str) -> NDArray[Any]: ...
    @overload
    def __getitem__(self, key: int) -> dict[str, Any]: ...
    @overload
    def __getitem__(self, key: slice | NDArray[Any] | list[int]) -> "Results": ...
    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return self._column(key)
        if isinstance(key, list) and key and isinstance(key[0], str):
            return Results({name: self._column(name) for name in key}, self._meta)
        rows = {name: self._column(name)[key] for name in self._columns}
        return rows if isinstance(key, int | np.integer) else Results(rows, self._meta)

    def _column(self, name: str) -> NDArray[Any]:
        if name not in self._columns:
            raise KeyError(f"no column {name!r}; the columns are {', '.join(self._columns)}")
        column = self._columns[name]
        if callable(column):
            column = self._columns[name] = column()
        if column.flags.writeable:
            # A view, because the array may be the caller's own, such as the ids.
            column = self._columns[name] = column.view()
            column.flags.writeable = False
        return column

    def __reduce__(self) -> tuple[Any, ...]:
        return Results, ({name: self[name] for name in self._columns}, dict(self._meta))

    def __repr__(self) -> str:
        rows = len(self)
        lines = [f"Results: {rows:,} row{'s' * (rows != 1)}", self[:_ROWS_SHOWN].to_text()]
        return "\n".join(lines + ["..."] * (rows > _ROWS_SHOWN))

    def to_text(self) -> str:
        """Return every row, aligned under a header, for people to read."""
        columns = []
        for name in self._columns:
            cells = [name, *(format_cell(name, value) for value in self[name].tolist())]
            width = max(map(len, cells))
            align = str.rjust if self[name].dtype.kind in "iuf" else str.ljust
            columns.append([align(cell, width) for cell in cells])
        return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))

    def to_pandas(self) -> Any:
        """Return a `pandas.DataFrame`, with the provenance in its ``attrs``."""
        pandas = require("pandas", extra="all")
        columns = {name: self[name] for name in self._columns}
        frame = pandas.DataFrame({k: list(v) if v.ndim > 1 else v for k, v in columns.items()})
        frame.attrs.update(self._provenance())
        return frame

    def to_astropy(self) -> Any:
        """Return an `astropy.table.Table`, with the provenance in its ``meta``."""
        from lcaccel.results.files import to_astropy

        return to_astropy({name: self[name] for name in self._columns}, self._provenance())

    def to_arrow(self) -> Any:
        """Return a `pyarrow.Table`, with the provenance in its schema's metadata."""
        from lcaccel.results.files import to_arrow

        return to_arrow({name: self[name] for name in self._columns}, self._provenance())

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write a ``.parquet``, ``.csv``, ``.ecsv`` or ``.fits`` file, whole or not at all."""
        from lcaccel.results.files import write_tables

        table = self.to_arrow()
        write_tables(path, table.schema, [table])

    @classmethod
    def from_arrow(cls, table: Any) -> "Results":
        """Return the results that `to_arrow` exported."""
        from lcaccel.results.files import from_arrow

        return cls(*from_arrow(table))

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "Results":
        """Read a file that `write` or a command wrote."""
        from lcaccel.results.files import from_arrow, read_tables

        return cls(*from_arrow(*read_tables(path)))

    def _provenance(self) -> dict[str, str]:
        return {"version": __version__, **self._meta}


def format_cell(name: str, value: object) -> str:
    """Return a value as short printable text. Ids keep every digit, and dates their decimals."""
    if isinstance(value, float) and name != "id":
        return f"{value:.3f}" if 1e3 <= abs(value) < 1e8 else f"{value:.4g}"
    text = str(value)
    return text if text.isprintable() else repr(text)
