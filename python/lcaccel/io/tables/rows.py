"""A table's points as flat columns, whether it is long, nested, or a table of alerts."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcaccel import units
from lcaccel.arrays import offsets_of
from lcaccel.errors import InputError
from lcaccel.io.tables import columns
from lcaccel.io.tables.plan import Plan
from lcaccel.io.tables.table import Lists, Nest, Table

Convert = Callable[[Any, str], NDArray[Any]]


def _remembering(get: Callable[[str], Lists]) -> Callable[[str], Lists]:
    held: dict[str, Lists] = {}
    return lambda name: held.get(name) or held.setdefault(name, get(name))


class Rows:
    """Lists of points, one after another. A column outside them has an entry for each list.

    A long table is one list, or one for each of its cuts. Alerts have a list in each of several
    nests: `copies` is how many, and the lists of one nest follow those of the one before.
    """

    def __init__(self, table: Table, plan: Plan) -> None:
        self.table, self.plan, self._value = table, plan, plan.series[0].value
        if plan.nest is None:
            count = 1 if self._value in table.single else len(table[self._value])
            cuts = np.asarray([0, count] if table.cuts is None else table.cuts)
            if cuts.ndim != 1 or not cuts.size or cuts[-1] != count:
                raise InputError(f"offsets must end at the number of points, {count}")
            sizes = cuts[1:] - cuts[:-1]
            nests = [Nest(table.flat, lambda name: (table[name], sizes))]
        else:
            history = plan.packet.history if plan.packet else ()
            nests = [table.nests[name] for name in (*history, plan.nest) if name in table.nests]
        self._nests = [
            nest._replace(get=_remembering(nest.get)) for nest in nests if self._value in nest.names
        ] or nests
        self.copies = len(self._nests)
        self.lengths = np.concatenate(
            [nest.get(self._value)[1] if nest.names else [1] for nest in self._nests]
        )
        self.offsets = offsets_of(self.lengths)

    def is_outer(self, name: str) -> bool:
        """Return whether a column has an entry for each list. An alert's newest point may serve."""
        is_newest = self.plan.packet is not None and name in self._nests[-1].names
        return (
            is_newest
            or name in self.table.single
            or (self.plan.nest is not None and name in self.table.flat)
        )

    def outer(self, name: str) -> Any:
        """Return a column that has an entry for each row of the table."""
        count = len(self.lengths) // self.copies
        if name in self.table.single:
            return np.repeat(self.table[name], count)
        column = self.table[name] if name in self.table.flat else self._nests[-1].get(name)[0]
        if len(column) != count:
            raise InputError(f"column {name!r} has {len(column)} rows, not {count}")
        return column

    def inner(self, name: str) -> Any:
        """Return a column as it is held, or None if it does not lie beside the values."""
        items, lengths = self._nests[-1].get(name)
        is_beside = len(items) == self.offsets[-1] and np.array_equal(lengths, self.lengths)
        return items if is_beside else None

    def unit(self, name: str | None) -> Any:
        """Return the unit that a column, or else its file or its name, gives."""
        nest = self._nests[-1]
        held = nest.get(name)[0] if name and name in nest.names else None
        return units.of(held, self.table.units.get(name) or units.split(name or "")[1])

    def get(self, name: str, convert: Convert = columns.floats) -> NDArray[Any]:
        """Return a column, converted, with an entry for each point."""
        if not any(name in nest.names for nest in self._nests):
            if name in self.table.single:
                return np.repeat(convert(np.reshape(self.table[name], 1), name), self.offsets[-1])
            return np.repeat(np.tile(convert(self.outer(name), name), self.copies), self.lengths)
        found = [nest.get(name) for nest in self._nests if name in nest.names]
        if len(found) == self.copies > 1 and all(type(items) is list for items, _ in found):
            return convert([item for items, _ in found for item in items], name)  # Alerts as dicts.
        parts = []
        for nest in self._nests:
            wanted = nest.get(self._value)[1]
            items, lengths = nest.get(name) if name in nest.names else ([], 0 * wanted)
            parts.append(self._aligned(name, (convert(items, name), lengths), wanted))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _aligned(self, name: str, lists: Lists, wanted: NDArray[np.int64]) -> NDArray[Any]:
        values, own = np.asarray(lists[0]), lists[1]
        if len(own) != len(wanted) or len(values) != own.sum():
            rows = (len(values), own.sum()) if own is wanted else (len(own), len(wanted))
            raise InputError(f"column {name!r} has {rows[0]} rows, but the values have {rows[1]}")
        if own is wanted or (agree := own == wanted).all():
            return values
        if (wrong := ~agree & (own > 0) & (wanted > 0)).any():
            row = int(wrong.argmax())
            raise InputError(
                f"row {row} has {own[row]} entries in {name!r} but {wanted[row]} in {self._value!r}"
            )
        # A null or empty list beside a full one is a list of missing entries.
        filled = np.full(wanted.sum(), np.nan if values.dtype.kind == "f" else 0, values.dtype)
        filled[np.repeat(agree, wanted)] = values[np.repeat(agree, own)]
        return filled
