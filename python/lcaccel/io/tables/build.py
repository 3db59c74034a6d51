"""Build light curves from a table and its plan. Every container and file comes through here."""

import contextlib
import functools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcaccel import arrays, units
from lcaccel.curves import LightCurves
from lcaccel.errors import InputError
from lcaccel.io import conventions
from lcaccel.io.tables import calibration, columns, joining, labels, suspects
from lcaccel.io.tables.joining import Part
from lcaccel.io.tables.naming import option, simplify
from lcaccel.io.tables.plan import Plan, Series
from lcaccel.io.tables.rows import Rows
from lcaccel.io.tables.table import Table

# A flag that rejects this many points, and spares none, has been misread.
_ALL_REJECTED = 8


def build(table: Table, plan: Plan, bands: Sequence[str] = (), *, scatter: bool = False) -> Part:
    """Return a table's objects. `bands` are those that the paths give to each of its cuts.

    With `scatter`, rows that are in order of time may be left as a curve each, to be joined later.
    """
    rows = Rows(table, plan)
    plan = _settled(plan, rows)
    offsets, ids = _runs(rows, plan)
    count = len(offsets) - 1
    is_scattered = (
        scatter
        and ids is not None
        and len(rows.lengths) == rows.copies == 1
        and 2 * count > offsets[-1]
    )
    is_whole = bool(
        not is_scattered or plan.suspects or plan.series[1:] or plan.series[0].calibration
    )
    codes = np.arange(count // rows.copies)
    if ids is not None and is_whole:
        codes, ids = labels.factorize(ids)
    codes = np.tile(codes, rows.copies) if rows.copies > 1 else codes

    band = _bands(rows, plan, bands)
    pieces = [_curves(rows, series, offsets, codes, band) for series in plan.series]
    suspects.check_table(pieces[0], codes, rows, plan)
    found = _properties(rows, plan, offsets)
    curves = joining.concatenate([piece.with_properties(found) for piece in pieces])
    if is_whole:
        curves = joining.merge(curves, np.tile(codes, len(pieces)) if len(pieces) > 1 else codes)
    if plan.survey.separator is not None:
        curves = curves.where(curves.time != plan.survey.separator)
        if curves.band_names is not None and "-" in curves.band_names:  # The separators' band.
            curves = curves.in_bands(curves.band_names[curves.band])
    return Part(curves, ids, bool(plan.packet or plan.survey.repeats), is_whole, plan)


def _settled(plan: Plan, rows: Rows) -> Plan:
    """Take the times that more rows have, and fluxes where magnitudes cannot say the same."""
    best = plan.series[0]
    for spare in plan.spares:
        with contextlib.suppress(InputError):  # A spare that cannot be read is just not taken.
            if (
                spare.value != best.value
                and spare.time == best.time
                and _says_more(rows, spare, best)
            ):
                best = spare
            elif (
                spare.value == plan.series[0].value
                and (gaps := _gaps(rows, best.time))
                and _gaps(rows, spare.time) < gaps
            ):
                best = best._replace(time=spare.time)
    return plan._replace(series=(best, *plan.series[1:])) if plan.spares else plan


def _says_more(rows: Rows, fluxes: Series, mags: Series) -> bool:
    flux = rows.get(fluxes.value)
    is_measured = ~np.isin(flux, conventions.MISSING_MAGS) & ~np.isnan(flux)
    if fluxes.error:
        is_measured &= rows.get(fluxes.error) > 0
    has_mags = (np.abs(rows.get(mags.value)) < arrays.MAG_LIMIT).any()
    return bool((is_measured & (flux < 0) if has_mags else is_measured).any())


def _gaps(rows: Rows, name: str) -> float:
    """Return how many Julian dates are missing, or stood in for by 0 or -99."""
    try:
        return float(np.count_nonzero(~(_days(rows, name) > 0)))
    except InputError:  # They are words, or too coarse.
        return np.inf


def _days(rows: Rows, name: str) -> NDArray[Any]:
    unit = rows.unit(name)
    return rows.get(
        name, lambda column, _: arrays.as_days(columns.numbers(column, name), name, unit)
    )


def _runs(rows: Rows, plan: Plan) -> tuple[NDArray[np.int64], Any]:
    """Return the edges of runs of points that belong to one object, and the id of each, if any."""
    if plan.id and rows.is_outer(plan.id):
        ids = rows.outer(plan.id)
        for other in plan.packet.ids[1:] if plan.packet and plan.id == plan.packet.ids[0] else ():
            own = ids.to_pylist() if columns.is_arrow(ids) else ids
            if not all(own) and rows.is_outer(other):
                spare = columns.plain(rows.outer(other)).tolist()
                ids = [first or second for first, second in zip(own, spare, strict=True)]
        return rows.offsets, labels.ids(ids, plan.id)
    if plan.id:
        if (ids := rows.inner(plan.id)) is None:
            ids = rows.get(plan.id, lambda items, _: columns.plain(items))
        ids = labels.ids(ids, plan.id)
        starts, heads = labels.run_starts(ids)
        if plan.given.id is None:
            suspects.check_id(ids, rows, plan)
        return np.append(starts, len(ids)), heads
    if plan.survey.separator is not None and plan.nest is None:
        ends = np.flatnonzero(rows.get(plan.series[0].time) == plan.survey.separator) + 1
        return np.union1d(rows.offsets, ends) if len(ends) else rows.offsets, None
    return rows.offsets, None


def _bands(rows: Rows, plan: Plan, of_cuts: Sequence[str]) -> tuple[Any, list[str]]:
    """Return each point's band, of filter, site and file together, as an index into some names."""
    parts = [_words(rows, column) for column in plan.bands + plan.sites]
    if any(of_cuts) and (plan.given.join or not (plan.bands or len(plan.series) > 1)):
        codes, names = labels.words(np.array(of_cuts), "the files' bands")
        sizes = rows.lengths if len(of_cuts) > 1 else rows.offsets[-1]
        parts.insert(0, (np.repeat(codes, sizes), names))
    band, names = parts[0] if parts else (None, [""])
    for codes, own in parts[1:]:
        band, pairs = arrays.factorize(band.astype(np.int64) * len(own) + codes)  # type: ignore[union-attr]
        names = [f"{names[p // len(own)]} {own[p % len(own)]}".strip() for p in pairs.tolist()]
    return band, names


def _words(rows: Rows, column: str) -> tuple[Any, list[str]]:
    """Return a column of bands as codes into its names, with letters for a survey's numbers."""
    names: dict[str, int] = {}

    def lettered(bands: list[str]) -> list[str]:
        for pattern, meaning in conventions.BAND_NUMBERS.items():
            if set(bands) <= {"", *meaning} and re.fullmatch(pattern, simplify(column)):
                return [meaning.get(band, band) for band in bands]
        return bands

    def convert(items: Any, name: str) -> NDArray[Any]:
        codes, own = labels.words(items, name, lettered)
        table = [names.setdefault(word, len(names)) for word in own]
        return codes if table == list(range(len(own))) else np.array(table, np.uint16).take(codes)

    return rows.get(column, convert), list(names) or [""]


def _curves(
    rows: Rows, series: Series, offsets: Any, codes: Any, bands: tuple[Any, list[str]]
) -> LightCurves:
    value: Any = rows.get(series.value)
    error: Any = series.error and rows.get(series.error)
    own_units = rows.unit(series.value), rows.unit(series.error)
    scale, error_scale, is_mag = units.scales(*own_units, series.is_mag, repr(series.value))
    value, error = arrays.scaled(value, scale), arrays.scaled(error, error_scale)
    band, names = bands
    if series.band:
        band = np.zeros(len(value), np.uint16) if band is None else band
        names = [f"{series.band} {name}".strip() for name in names]
    if series.calibration:

        def each_series() -> Any:
            objects = np.repeat(codes, np.diff(offsets))
            return objects if band is None else objects * len(names) + band

        function, converters = calibration.BY_NAME[series.calibration[0]]
        named = zip(series.calibration[1:], converters, strict=True)
        arguments = [name and rows.get(name, convert) for name, convert in named]
        value, error, is_mag = function(value, error, each_series, *arguments)
    for flag in series.flags:
        rejected = rows.get(flag.column, functools.partial(labels.rejects, flag))
        if rejected.any():
            measured = np.isfinite(value)
            if (
                measured.sum() >= _ALL_REJECTED
                and rejected[measured].all()
                and not rows.plan.packet
            ):
                raise InputError(
                    f"the flag {flag.column!r} rejects every point. If it should not, give "
                    f"flags=False (--no-flags), or others with {option('flags')}. astropy misreads "
                    "the flags of Gaia's ECSV files: open those with lcaccel.read"
                )
            value = np.where(rejected, np.inf, value)  # As NaN would, but it tells the cause.
    values: dict[str, Any] = {"mag" if is_mag else "flux": value}
    time = _days(rows, series.time)
    return LightCurves(time, **values, error=error, band=band, band_names=names, offsets=offsets)


def _properties(rows: Rows, plan: Plan, offsets: NDArray[np.int64]) -> dict[str, NDArray[Any]]:
    def each(column: str, convert: Any) -> NDArray[Any]:
        if rows.is_outer(column) and offsets is rows.offsets:
            return np.tile(convert(rows.outer(column), column), rows.copies)
        return arrays.one_each(rows.get(column, convert), offsets)

    found = {}
    for name, column in plan.properties:
        if name in plan.given.keep:
            found[name] = each(column, lambda items, _: columns.plain(items))
        elif str(rows.unit(column)).lower() in ("", "deg", "degree", "degrees", "j2000"):
            with contextlib.suppress(InputError):  # Sexagesimal text is no reason to refuse.
                degrees = each(column, columns.floats).astype(np.float64)
                found[name] = np.where(
                    np.abs(degrees) <= (360 if name == "ra" else 90), degrees, np.nan
                )
    return found
