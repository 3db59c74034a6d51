"""Find where a table keeps its points, and build light curves from them."""

import functools
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcaccel.arrays import Floats, offsets_of
from lcaccel.curves import LightCurves
from lcaccel.errors import InputError
from lcaccel.io import conventions
from lcaccel.io.tables import calibration, columns, grouping, labels
from lcaccel.io.tables.plan import NoSuchColumn, Overrides, Photometry, Plan, make_plan, simplify
from lcaccel.io.tables.table import Nest, Table


class Layout(NamedTuple):
    """Where a table keeps its points."""

    parts: tuple[tuple[str | None, Plan], ...]
    """The nests that hold points, each with its plan. A long table has one part, named None."""
    ids: tuple[tuple[str | None, str], ...]
    """The (nest, column) that names the objects, then any that stand in where it is null."""
    repeats: bool

    def describe(self) -> str:
        """Return the choice of columns, in words."""
        nests = "+".join(nest for nest, _ in self.parts if nest)
        plan = self.parts[-1][1]._replace(id=self.ids[0][1] if self.ids else None)
        return f"nested={nests} {plan.describe()}" if nests else plan.describe()


def find_layout(table: Table, given: Overrides) -> Layout:
    """Return the layout of a table of alerts, a nested table or a long table."""
    outer = (*table.flat, *table.single)
    names = (given.time, given.mag, given.flux)
    chosen = given.nested or next(
        (nest for nest in table.nests for n in names if nest and (n or "").startswith(f"{nest}.")),
        None,
    )
    if chosen is not None and chosen not in table.nests:
        raise InputError(
            f"no nested column {chosen!r}; there are {list(filter(None, table.nests))}"
        )
    for packet in conventions.PACKETS:
        if chosen is None and packet.newest in table.nests and _is_packet(table, packet):
            return _alert_layout(table, packet, given)

    plans: dict[str | None, Plan] = {}
    refusals = []
    for nest in table.nests if chosen is None else [chosen]:
        points = table.nests[nest].names
        try:
            plans[nest] = make_plan(points, outer, given)
        except NoSuchColumn as refusal:
            refusals.append((len(points), refusal))
    if len(plans) > 1:
        raise InputError(
            f"the columns {list(plans)} each hold light curves; choose one with nested= (--nested)"
        )
    if not plans:
        try:
            plans[None] = make_plan(outer, None, given)
        except NoSuchColumn as refusal:
            # A nest of several columns is the likelier home of the points.
            raise max([(1, refusal), *refusals], key=lambda pair: pair[0])[1] from None
    ((nest_name, plan),) = plans.items()
    return Layout(((nest_name, plan),), ((None, plan.id),) if plan.id else (), plan.survey.repeats)


def _is_packet(table: Table, packet: conventions.Packet) -> bool:
    """Tell alerts from Rubin's object tables, whose nested column is also called diaSource."""
    fields = (*table.nests[packet.newest].names, *table.flat)
    if not any(name in fields for name in packet.ids):
        return False
    history = any(name in table.nests or name in table.flat for name in packet.history)
    return history or len(table.nests) == 1


def _alert_layout(table: Table, packet: conventions.Packet, given: Overrides) -> Layout:
    nameless = given._replace(id=False)
    parts = tuple(
        (nest, make_plan(table.nests[nest].names, (), nameless))
        for nest in (*packet.history, packet.newest)
        if nest in table.nests
    )
    wanted = packet.ids if given.id is None else [given.id] if given.id else []
    inner = table.nests[packet.newest].names
    ids = tuple(
        (None if name in table.flat else packet.newest, name)
        for name in wanted
        if name in table.flat or name in inner
    )
    if wanted and not ids:
        raise NoSuchColumn(f"the alerts have no field {wanted[0]!r} for the id")
    return Layout(parts, ids, repeats=True)


def build(table: Table, layout: Layout, offsets: NDArray[np.int64] | None = None) -> LightCurves:
    """Return a table's objects. `offsets` cut a long table that has no ids."""
    ids = _ids(table, layout)
    nest, plan = layout.parts[0]
    if nest is None:
        value = plan.series[0].value
        rows = 1 if value in table.single else len(table[value])
        if offsets is None:
            starts = np.zeros(1, np.int64)
            if plan.id in table.flat:
                if len(ids) != rows:
                    raise InputError(f"column {plan.id!r} has {len(ids)} rows, not {rows}")
                starts, ids = labels.run_starts(ids)
            offsets = np.concatenate([starts, [rows]])
        offsets = np.asarray(offsets)
        if offsets.ndim != 1 or not offsets.size or offsets[-1] != rows:
            raise InputError(f"offsets must end at the number of points, {rows}")
        pieces = [_series(_LongRows(table, offsets), plan, series) for series in plan.series]
    else:
        pieces = [
            _series(_NestedRows(table, table.nests[nest or ""], series.value), plan, series)
            for nest, plan in layout.parts
            for series in plan.series
        ]
    count = len(pieces[0])
    curves = grouping.concatenate(pieces)
    if len(pieces) > 1:
        curves = grouping.merge(curves, np.tile(np.arange(count), len(pieces)), count)
    if ids is not None:
        if len(ids) != count:
            raise InputError(f"there are {len(ids)} ids for {count} rows of light curves")
        curves = grouping.merge_by_label(curves, ids)
    return grouping.without_repeats(curves) if layout.repeats else curves


def _ids(table: Table, layout: Layout) -> Any:
    if not layout.ids:
        return None
    found = [table[n] if nest is None else table.nests[nest].get(n)[0] for nest, n in layout.ids]
    if columns.is_arrow(found[0]):
        import pyarrow.compute as pc

        column = pc.coalesce(*found) if found[0].null_count else found[0]
    elif len(found) > 1:
        column = [
            first if first is not None else other for first, other in zip(*found, strict=True)
        ]
    else:
        column = [found[0]] if layout.ids[0][1] in table.single else found[0]
    return labels.checked(column, layout.ids[0][1])


Convert = Callable[[Any, str], NDArray[Any]]


class _LongRows:
    """The points of a long table, where a single number or string stands for a whole column."""

    def __init__(self, table: Table, offsets: NDArray[np.int64]) -> None:
        self.table, self.offsets = table, offsets

    def raw(self, name: str) -> Any:
        column = self.table[name]
        return np.reshape(column, 1) if name in self.table.single else column

    def spread(self, name: str, values: NDArray[Any]) -> NDArray[Any]:
        rows = self.offsets[-1]
        if name in self.table.single:
            return np.repeat(values, rows)
        if len(values) != rows:
            raise InputError(f"column {name!r} has {len(values)} rows, but the values have {rows}")
        return values


class _NestedRows:
    """The points of a nest, where a column outside it has one entry for each list."""

    def __init__(self, table: Table, nest: Nest, value: str) -> None:
        self.table, self.nest, self.value = table, nest, value
        self.lists = {value: nest.get(value)}
        self.lengths = self.lists[value][1]
        self.offsets = offsets_of(self.lengths)

    def raw(self, name: str) -> Any:
        if name not in self.nest.names:
            return (
                np.atleast_1d(self.table[name]) if name in self.table.single else self.table[name]
            )
        if name not in self.lists:
            self.lists[name] = self.nest.get(name)
        return self.lists[name][0]

    def spread(self, name: str, values: NDArray[Any]) -> NDArray[Any]:
        if name in self.table.single and name not in self.nest.names:
            return np.repeat(values, self.offsets[-1])
        own = self.lists[name][1] if name in self.nest.names else values
        if len(own) != len(self.lengths):
            raise InputError(f"column {name!r} has {len(own)} rows, not {len(self.lengths)}")
        if name not in self.nest.names:
            return np.repeat(values, self.lengths)
        if own is self.lengths or np.array_equal(own, self.lengths):
            return values
        agree = own == self.lengths
        if (wrong := ~agree & (own > 0) & (self.lengths > 0)).any():
            row = int(wrong.argmax())
            raise InputError(
                f"row {row} has {own[row]} entries in {name!r} but {self.lengths[row]} in "
                f"{self.value!r}"
            )
        # A null or empty list beside a full one is a list of missing entries.
        filled = np.full(self.offsets[-1], np.nan if values.dtype.kind == "f" else 0, values.dtype)
        filled[np.repeat(agree, self.lengths)] = values[np.repeat(agree, own)]
        return filled


def _series(rows: _LongRows | _NestedRows, plan: Plan, series: Photometry) -> LightCurves:
    def get(name: str, convert: Convert = columns.floats) -> Any:
        return rows.spread(name, convert(rows.raw(name), name))

    value, is_mag = get(series.value), series.is_mag
    error = None if series.error is None else get(series.error)
    unit = getattr(rows.raw(series.value), "unit", None)
    if unit is not None:
        is_mag = is_mag or str(unit).startswith("mag")
        if series.error is not None and error is not None:
            error = _in_unit(error, getattr(rows.raw(series.error), "unit", None), unit)
    if plan.calibration:
        function, converters = calibration.BY_NAME[plan.calibration]
        named = zip(plan.calibration_columns, converters, strict=True)
        arguments = [None if name is None else get(name, convert) for name, convert in named]
        value, error, is_mag = function(value, error, *arguments)
    if series.flags:
        rejected = np.logical_or.reduce([get(name, labels.is_set) for name in series.flags])
        value = np.where(rejected, np.nan, value) if rejected.any() else value

    band, band_names = _bands(rows, plan)
    if band is None and series.band:
        band, band_names = np.zeros(len(value), np.uint16), [series.band]
    return LightCurves(
        get(series.time, columns.days),
        mag=value if is_mag else None,
        flux=None if is_mag else value,
        error=error,
        band=band,
        band_names=band_names,
        offsets=rows.offsets,
    )


def _in_unit(error: Floats, own: Any, unit: Any) -> Floats:
    return error * own.to(unit) if own not in (None, unit) and own.is_equivalent(unit) else error


def _bands(rows: _LongRows | _NestedRows, plan: Plan) -> tuple[Any, Any]:
    """Return each point's band as an index into sorted names."""
    band: Any = None
    names = [""]
    for column in plan.bands:
        codes, ordered = labels.words(
            rows.raw(column), column, functools.partial(_lettered, column)
        )
        codes = rows.spread(column, codes)
        if band is None:
            band, names = codes, ordered
        else:
            pairs, band = np.unique(band.astype(int) * len(ordered) + codes, return_inverse=True)
            names = [f"{names[p // len(ordered)]} {ordered[p % len(ordered)]}" for p in pairs]
    return band, None if band is None else names


def _lettered(column: str, bands: list[str]) -> list[str]:
    """Return the names of bands that a survey gives as numbers."""
    for pattern, meaning in conventions.BAND_NUMBERS.items():
        if set(bands) <= {"", *meaning} and re.fullmatch(pattern, simplify(column)):
            return [meaning.get(band, band) for band in bands]
    return bands
