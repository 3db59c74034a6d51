"""Light curves from whatever holds them in memory."""

import functools
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from lcaccel import units
from lcaccel.arrays import offsets_of
from lcaccel.curves import LightCurves
from lcaccel.errors import InputError
from lcaccel.io.conventions import GENERIC, PACKETS
from lcaccel.io.tables import columns, joining, labels
from lcaccel.io.tables.build import build
from lcaccel.io.tables.joining import Part
from lcaccel.io.tables.plan import Overrides, Plan, find_plan, make_plan, required
from lcaccel.io.tables.table import Table, columns_of, fields_of, is_list_cell

_DEFAULTS = Overrides()


def as_curves(batch: Any, **column_overrides: Any) -> LightCurves:
    """Return any container of light curves as `LightCurves`, without a copy where possible.

    Rows that share an id are one object, and objects come in order of first appearance. Points
    that a quality flag rejects become infinite, so that every function drops and counts them.

    Parameters
    ----------
    batch : LightCurves, table, mapping, alert or sequence
    **column_overrides : str, list of str or False
        ``id``, ``time``, ``mag`` or ``flux``, ``error``, ``band``, ``flags``, ``zero_point``,
        ``nested``, ``keep`` and ``ignore`` name columns. docs/input.md lists both.

    Examples
    --------
    >>> curves = as_curves({"oid": [7, 9, 7], "mjd": [1, 1, 2], "mag": [18.0, 15.0, 17.5]})
    >>> curves.ids.tolist(), curves[0].value.tolist()
    ([7, 9], [18.0, 17.5])
    """
    given = Overrides.of(column_overrides) if column_overrides else _DEFAULTS
    if isinstance(batch, LightCurves):
        if column_overrides and given != Overrides(
            keep=tuple(n for n in given.keep if n in batch.properties)
        ):
            raise InputError(f"LightCurves has no columns to name with {list(column_overrides)}")
        return joining.checked(batch)
    if type(batch) is dict and (curves := _from_arrays(batch, given)) is not None:
        return joining.checked(curves)
    return joining.join(parts_of(batch, given), given)


@functools.lru_cache(maxsize=64)
def _bare_roles(keys: tuple[Any, ...], given: Overrides) -> dict[str, str] | None:
    """Return the key of each argument of `LightCurves`, if the columns are those and no more."""
    plan = make_plan(keys, None, given) if all(type(key) is str for key in keys) else None
    if (
        not isinstance(plan, Plan)
        or plan.survey is not GENERIC
        or any(units.split(k)[1] for k in keys)
    ):
        return None
    time, value, is_mag, error, *_ = plan.series[0]
    roles = {
        "time": time,
        "mag" if is_mag else "flux": value,
        "error": error,
        "band": "band" if plan.bands else None,
        "ids": plan.id,
    }
    found = {role: key for role, key in roles.items() if key}
    return found if sorted(found.values()) == sorted(keys) else None


def _from_arrays(batch: dict[Any, Any], given: Overrides) -> LightCurves | None:
    """Take one curve's arrays at no cost, or a 2-D array whose rows share their times."""
    roles = _bare_roles(tuple(batch), given)
    if roles is None:
        return None
    arguments = {role: batch[key] for role, key in roles.items()}
    time, value = arguments["time"], arguments.get("mag", arguments.get("flux"))
    if getattr(value, "ndim", 1) == 2 and getattr(time, "ndim", 1) == 1:
        curves = LightCurves(**arguments)
        return joining.join([Part(curves, curves.ids)], given) if curves.has_ids else curves
    for role, own in arguments.items():
        is_array = type(own) is np.ndarray and own.ndim == 1 and role != "ids"
        if not (
            (own.dtype.kind == "f" or role == "band")
            if is_array
            else role != "time" and np.isscalar(own)
        ):
            return None
    return LightCurves(**arguments) if type(value) is np.ndarray else None


def parts_of(batch: Any, given: Overrides) -> list[Part]:
    """Return a container's curves in one part or more."""
    if isinstance(batch, LightCurves):
        return [Part(batch, batch.ids if batch.has_ids else None)]
    kind = type(batch)
    if isinstance(batch, str | bytes | os.PathLike):
        raise InputError(f"{batch!r:.80} is not a table; open files with lcaccel.read")
    if hasattr(kind, "map_partitions") or hasattr(kind, "collect"):
        raise InputError(
            f"a {kind.__name__} is lazy; pass its .compute() or .collect(), or give "
            "lcaccel.batch.classify_rows to its map_partitions"
        )
    if (
        isinstance(batch, Mapping)
        and batch
        and not is_record(batch)
        and all(map(_is_table, batch.values()))
    ):
        curves = joining.concatenate(
            [part.curves for part in _stacked(list(batch.values()), given._replace(id=False))]
        )
        if len(curves) != len(batch):
            raise InputError(
                f"the {len(batch)} entries hold {len(curves)} light curves, not one each"
            )
        return [Part(curves, labels.ids(list(batch), "keys"))]
    is_series = hasattr(kind, "isna") and batch.ndim == 1 and isinstance(batch.dtype, np.dtype)
    held = None if is_series else held_by(batch)
    # lightkurve's collections can be indexed, and so listed, but are not Iterable.
    if held is None and (isinstance(batch, Iterable) or hasattr(batch, "__len__")):
        items = list(batch)
        held = held_by(items)
        if held is None and all(map(_is_table, items)):
            return list(_stacked(items, given))
    if held is None:
        raise InputError(
            f"a {kind.__name__} does not say which values are times and which are magnitudes "
            "or fluxes; pass a table, a mapping of columns or LightCurves(time, mag=...)"
        )
    offsets = held.get("offsets") if isinstance(batch, Mapping) else None
    if offsets is None:
        return [_built(Table(held), given)]
    points = {name: column for name, column in held.items() if name not in ("offsets", "ids", "id")}
    ids = held.get("ids", held.get("id"))
    part = _built(Table(points, offsets), given)
    return [
        part
        if ids is None
        else Part(part.curves.named(ids), labels.ids(ids, "ids"), plan=part.plan)
    ]


def held_by(batch: Any) -> Mapping[str, Any] | None:
    """Return the columns of a table, or of one record or a list of them, as JSON services give."""
    records = [batch] if is_record(batch) else batch
    if type(records) is list and records and is_record(records[0]):
        if not all(isinstance(record, Mapping) for record in records):
            raise InputError("some entries are records or alerts, and others are not")
        names = [name for name in fields_of(records) if not str(name).startswith("cutout")]
        return {str(name): [record.get(name) for record in records] for name in names}
    return columns_of(batch)


def is_record(item: Any) -> bool:
    """Return whether a mapping is one point, alert or object, as opposed to a table's columns."""
    if not isinstance(item, Mapping) or not item:
        return False
    newest = [item.get(packet.newest) for packet in PACKETS]
    if any(own is not None for own in newest):
        return any(isinstance(own, Mapping) for own in newest)
    lists = [
        own for own in item.values() if type(own) is list and own and isinstance(own[0], Mapping)
    ]
    has_points = any(not any(map(is_list_cell, own[0].values())) for own in lists)
    return has_points or all(
        own is None or np.isscalar(own) or hasattr(own, "year") for own in item.values()
    )


def _built(table: Table, given: Overrides) -> Part:
    return build(table, required(find_plan(table, given)))


def _is_table(value: Any) -> bool:
    if (
        isinstance(value, Mapping | LightCurves)
        or hasattr(type(value), "columns")
        or hasattr(value, "colnames")
    ):
        return True
    return bool(getattr(getattr(value, "dtype", None), "names", None))


def _stacked(items: list[Any], given: Overrides) -> Iterator[Part]:
    """Yield the curves of many tables, building those that are alike as one."""
    position = 0
    for kinds, alike in itertools.groupby(map(_plain_columns, items), lambda pair: pair[0]):
        tables = [held for _, held in alike]
        try:
            if kinds and len(tables) > 1:
                held = {
                    name: columns.concatenate(list(own))
                    for (name, _), own in zip(kinds, zip(*tables, strict=True), strict=True)
                }
                yield _built(
                    Table(held, offsets_of(np.array([len(own[0]) for own in tables]))), given
                )
                position += len(tables)
                continue
            for item in items[position : position + len(tables)]:
                yield from parts_of(item, given)
                position += 1
        except InputError as error:
            raise InputError(f"entry {position}: {error}") from error


def _plain_columns(item: Any) -> tuple[list[Any], list[Any]]:
    """Return a table's names and types, and its columns, if they are bare arrays of one length."""
    held = {} if isinstance(item, LightCurves) else columns_of(item) or {}
    own = list(map(columns.unwrap, held.values()))
    kinds = [
        c.dtype
        if type(c) is np.ndarray and c.ndim == 1
        else c.type
        if columns.is_arrow(c)
        else None
        for c in own
    ]
    if any(kind is None for kind in kinds) or len(set(map(len, own))) != 1:
        return [], []
    return list(zip(held, kinds, strict=True)), own
