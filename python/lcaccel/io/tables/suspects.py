"""Refuse a table in which a column that we do not use explains what the curves cannot.

The tests look at a few objects, one band at a time, so their cost does not grow with the table.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcaccel.arrays import factorize, word
from lcaccel.curves import Columns, LightCurves
from lcaccel.errors import InputError
from lcaccel.io import conventions
from lcaccel.io.tables import columns, labels
from lcaccel.io.tables.naming import option, simplify
from lcaccel.io.tables.plan import Plan
from lcaccel.io.tables.rows import Rows
from lcaccel.native import core

Array = NDArray[Any]

_OBJECTS, _BANDS, _MOST_ROWS, _LEAST_ROWS = 8, 3, 1 << 17, 8
# How many times larger than its like a step must be. Noise and variable stars give about 1.
_CLEAR = 3
_SIDE = 4  # The fewest points on each side of a lone jump.


class _Sample(NamedTuple):
    """One band of one object, in order of time."""

    rows: Array
    time: Array
    value: Array
    error: Array | None


def _samples(curves: LightCurves, codes: Array) -> Iterator[_Sample]:
    offsets = curves.offsets
    for code in set(codes[:: len(codes) // _OBJECTS + 1].tolist()):
        runs = np.flatnonzero(codes == code)[:_MOST_ROWS]
        sizes = np.minimum(offsets[runs + 1] - offsets[runs], _MOST_ROWS)
        rows = np.repeat(offsets[runs] - sizes.cumsum() + sizes, sizes) + np.arange(sizes.sum())
        rows = rows[:_MOST_ROWS]
        time, value, error, band = (c if c is None else c[rows] for c in curves.columns[:4])
        one_curve: Any = Columns(time, value, error, band, np.array([0, len(rows)]), curves.is_mag)  # type: ignore[arg-type]
        own = np.where(
            core.usable_points(one_curve, 1), 0 if band is None else band.astype(int), -1
        )
        counts = np.bincount(own[own >= 0])
        for one in np.argsort(-counts)[: min(_BANDS, np.count_nonzero(counts >= _LEAST_ROWS))]:
            at = np.flatnonzero(own == one)
            at = at[np.argsort(one_curve.time[at], kind="stable")]
            errors = None if error is None or np.isnan(error[at[0]]) else error[at]
            yield _Sample(rows[at], one_curve.time[at], one_curve.value[at].astype(float), errors)


def _starts_again(sample: _Sample, code: Array) -> bool:
    """Whether each value's rows are together, and begin before those above them have ended."""
    if np.mean((np.diff(sample.time) == 0) & (np.diff(code) != 0)) > 1 / _CLEAR:
        return True  # Or they are in order of time, and share their epochs.
    order = np.argsort(sample.rows)
    time, starts = sample.time[order], np.flatnonzero(np.diff(code[order], prepend=-1))
    if len(starts) > 2 * code.max() + 1 or (np.diff(time) <= 0).all():
        return False
    first, last = np.minimum.reduceat(time, starts), np.maximum.reduceat(time, starts)
    return bool(np.mean(first[1:] < last[:-1]) > 1 / _CLEAR)


def _level_jumps(sample: _Sample, code: Array) -> bool:
    """Whether a point is further from the one before it than from the last that has its value."""
    _, time, value, error = sample
    switches = np.flatnonzero(np.diff(code)) + 1
    order = np.argsort(code, kind="stable")
    earlier = np.full(len(code), -1)
    earlier[order[1:]] = np.where(np.diff(code[order]) == 0, order[:-1], -1)
    back = switches[earlier[switches] >= 0]
    if len(back) < _LEAST_ROWS:
        return 2 * sum(_is_step(time, value, code, i) for i in switches[:_OBJECTS]) > len(
            switches[:_OBJECTS]
        )
    # The median sees other zero points, and the upper tenth an event in one of several stars.
    shares = [0.5, 0.9] if len(back) > 5 * _LEAST_ROWS else [0.5]
    across, own = (
        np.quantile(np.abs(value[back] - value[other]), shares)
        for other in (back - 1, earlier[back])
    )
    own = np.maximum(own, value.std() / 100 if error is None else np.median(error[back]))
    # A column that is computed from the values cuts them where they have no gap.
    by_value = np.argsort(value)
    gaps = np.diff(value[by_value])[np.diff(code[by_value]) != 0]
    if len(gaps) <= code.max() and np.median(gaps) < own[0]:
        return False
    return bool((across > own * _CLEAR * (1 + _LEAST_ROWS / len(back))).any())


def _is_step(time: Array, value: Array, code: Array, i: int) -> bool:
    """Whether the curve jumps at point i, though flat on each side for as long as the gap there."""
    gap = time[i] - time[i - 1]
    first = min(i - _SIDE, int(np.searchsorted(time, time[i - 1] - gap, "right")) - 1)
    last = max(i + _SIDE, int(np.searchsorted(time, time[i] + gap)) + 1)
    if first < 0 or last > len(time) or np.count_nonzero(np.diff(code[first:last])) > 1:
        return False
    before, after = value[first:i], value[i:last]
    return bool(abs(before.mean() - after.mean()) > _CLEAR * max(np.ptp(before), np.ptp(after)) > 0)


def _scales_flux(sample: _Sample, zero_point: Array) -> bool:
    """Whether 2.5 log(flux) - zero_point is far smoother than 2.5 log(flux)."""
    clear = sample.value > (0 if sample.error is None else _CLEAR * sample.error)
    steps = np.diff(2.5 * np.log10(sample.value[clear]))
    moves = np.diff(zero_point[clear])
    if (changes := np.abs(moves) > 0).sum() < _LEAST_ROWS:
        return False
    return bool(
        np.median(np.abs(steps[changes])) > _CLEAR * np.median(np.abs(steps - moves)[changes])
    )


def _explains(sample: _Sample, name: str, cells: Array, plan: Plan, is_mag: bool) -> str | None:
    """Return the role that a column seems to have in one sample, "" for none, or None if untold."""
    given, series = plan.given, plan.series[0]
    if cells.dtype.kind == "f":
        if not is_mag and given.zero_point is None and _scales_flux(sample, cells):
            return "zero_point"
        # The median step of white noise is 0.95 of its deviation.
        step, size = np.median(np.abs(np.diff(sample.value))), np.median(cells)
        if series.error is given.error is None and size / 2 < step < 2 * size and cells.min() > 0:
            return "error"
    code, distinct = factorize(np.nan_to_num(cells) if cells.dtype.kind == "f" else cells)
    if len(distinct) == 1 or cells.dtype.kind == "b":
        return None
    if _CLEAR * len(distinct) > len(cells):
        return ""
    if (
        not plan.bands
        and given.band is None
        and all(re.fullmatch(conventions.BAND_WORD, word(cell)) for cell in distinct.tolist())
    ):
        return "band"
    may_name = given.id is None and not re.match(conventions.NOT_OBJECTS, simplify(name))
    if may_name and _starts_again(sample, code):
        return "id"
    if cells.dtype.kind in "iuf":  # It may be the value itself, rounded or in bins.
        steps = np.diff(cells[np.argsort(sample.value)].astype(float))
        is_ordered = (steps >= 0).all() or (steps <= 0).all()
        if is_ordered and (len(distinct) > _CLEAR or np.abs(cells - sample.value).max() <= 1):
            return ""
    return "level" if given.band is not False and _level_jumps(sample, code) else ""


_ADVICE = {
    "id": "time starts again when the column {0!r} changes, so it may name the objects; give "
    "id={0!r} (--id {0}), or {1} if it names sites of one object",
    "level": "the brightness jumps when the column {0!r} changes; give {1} if it tells bands or "
    "sites apart, or id={0!r} (--id {0}) if it names the objects",
    "band": "the column {0!r} seems to hold bands; give {1}",
    "zero_point": "the fluxes follow the column {0!r} as they would a zero point; give "
    "zero_point={0!r} (--zero-point {0})",
    "error": "the column {0!r} is as large as the scatter, and may hold the errors; give "
    "error={0!r} (--error {0})",
}


def check_table(curves: LightCurves, codes: Array, rows: Rows, plan: Plan) -> None:
    """Check a table's unused columns. `codes` give the object of each of the curves."""
    held: Mapping[str, Any] = {name: rows.inner(name) for name in plan.suspects}
    step = plan.series[0].calibration
    is_scaled = bool(step) and not (plan.given.zero_point or plan.survey.calibration)
    samples = list(_samples(curves, codes)) if held or is_scaled else []
    for name, column in held.items():
        roles = [
            _explains(sample, name, _cells(column, sample.rows), plan, curves.is_mag)
            for sample in (samples if column is not None else ())
        ]
        for role, advice in _ADVICE.items():
            if _CLEAR * roles.count(role) > len(roles) - roles.count(None):
                bands = [*plan.bands, *plan.sites, name]
                band = f"band={bands if bands[1:] else name!r} (--band {' --band '.join(bands)})"
                raise InputError(
                    f"{advice.format(name, band)}; or else ignore={name!r} (--ignore {name})"
                )
    if is_scaled:
        applied = -rows.get(step[1])
        if any(_scales_flux(sample, applied[sample.rows]) for sample in samples):
            raise InputError(
                f"the fluxes seem to have had their zero point {step[1]!r} applied; give "
                "zero_point=False (--no-zero-point)"
            )
    if plan.id and plan.nest is None and len(rows.lengths) > 1 and plan.given.band is not False:
        check_parts(curves, codes, lambda at: np.searchsorted(rows.offsets, at, "right"))


def _cells(column: Any, rows: Array) -> Array:
    rising = np.sort(rows)
    cells = columns.plain(column, rising)[np.searchsorted(rising, rows)]
    return np.array(list(map(word, cells)), object) if cells.dtype.kind in "OV" else cells


def check_parts(curves: LightCurves, codes: Array, part_of: Callable[[Array], Array]) -> None:
    """Refuse objects whose level jumps with the file or table that their points came from."""
    coded = [(sample, factorize(part_of(sample.rows))[0]) for sample in _samples(curves, codes)]
    jumps = [_level_jumps(sample, code) for sample, code in coded if code.any()]
    if _CLEAR * sum(jumps) > len(jumps):
        raise InputError(
            "the brightness of an object jumps from one file or table to another, as between bands "
            "or sites; give each a column of bands, or each file its own band with join='folder' "
            "(--join folder), or say that there are none with band=False (--no-band)"
        )


def check_id(ids: Any, rows: Rows, plan: Plan) -> None:
    """Refuse an id that only numbers the rows of a light curve, or looks like no name at all."""
    if simplify(name := plan.id or "") in conventions.DOUBTFUL_ID:
        cells = set(map(word, labels.factorize(ids)[1].tolist()))
        if len(cells) > 1 and (cells == {"0", "1"} or not all(re.search(r"\d", c) for c in cells)):
            raise InputError(
                f"the column {name!r} may name objects or sites; give id={name!r} (--id {name}), "
                f"or id=False (--no-id), perhaps with {option('band')}"
            )
    count = min(int(rows.lengths[:1].sum()), _MOST_ROWS // 100)
    head = columns.plain(ids[:count])
    if (
        count >= _LEAST_ROWS
        and head.dtype.kind in "iu"
        and (head[1:] > head[:-1]).all()
        and head[-1] - head[0] < 2 * count
    ):
        time = columns.plain(columns.numbers(rows.inner(plan.series[0].time)[:count], "time"))
        if (
            time.dtype.kind in "iufM"
            and max(np.mean(time[1:] > time[:-1]), np.mean(time[1:] < time[:-1])) > 0.9
        ):
            raise InputError(
                f"the column {plan.id!r} numbers the rows, so it cannot name the objects; give "
                f"id=False (--no-id), or another with {option('id')}"
            )
