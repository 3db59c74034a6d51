"""Light curves from whatever holds them in memory."""

import functools
import itertools
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from lcaccel.curves import LightCurves
from lcaccel.errors import InputError
from lcaccel.io import conventions
from lcaccel.io.tables import grouping, labels
from lcaccel.io.tables.layout import Layout, build, find_layout
from lcaccel.io.tables.plan import Overrides, make_plan
from lcaccel.io.tables.table import Table, columns_of, nest_of_records

_DEFAULTS = Overrides()


def as_curves(batch: Any, **column_overrides: Any) -> LightCurves:
    """Return any container of light curves as `LightCurves`, without a copy where possible.

    Rows that share an id are one object, and objects come in order of first appearance. Points
    that a survey's quality flags reject become NaN, so that every function drops and counts them.

    Parameters
    ----------
    batch : LightCurves, table, mapping, alert or sequence
        A long, wide or nested table of pandas, nested-pandas, polars, Arrow, astropy or
        lightkurve; a mapping of columns; a ZTF or Rubin alert; or a sequence, or a mapping by
        name, of any of these.
    **column_overrides : str
        ``id``, ``time``, ``mag`` or ``flux``, ``error``, ``band``, ``flags`` and ``nested`` name
        columns, where the usual names do not find the right ones. ``False`` for ``id``, ``error``,
        ``band`` or ``flags`` means that there is none.

    Examples
    --------
    >>> curves = as_curves({"oid": [7, 9, 7], "mjd": [1, 1, 2], "mag": [18.0, 15.0, 17.5]})
    >>> curves.ids.tolist(), curves[0].value.tolist()
    ([7, 9], [18.0, 17.5])
    """
    given = Overrides.of(column_overrides) if column_overrides else _DEFAULTS
    if isinstance(batch, LightCurves):
        if given != _DEFAULTS:
            raise InputError(f"LightCurves has no columns to name with {list(column_overrides)}")
        return batch
    return _convert(batch, given)[0]


def _convert(batch: Any, given: Overrides) -> tuple[LightCurves, bool]:
    """Return the curves, and whether the container names them."""
    if isinstance(batch, LightCurves):
        return batch, batch.has_ids
    if type(batch) is dict and (curves := _from_arrays(batch, given)) is not None:
        return curves, curves.has_ids
    if isinstance(batch, str | bytes | os.PathLike) or _is_lazy(batch):
        raise _not_a_table(batch)
    if packet_of(batch):
        return _from_alerts([batch], given)
    if isinstance(batch, Mapping) and batch and all(map(_is_table, batch.values())):
        return _from_named_tables(batch, given), True
    held = None if _is_series_of_objects(batch) else columns_of(batch)
    if held is not None:
        table = Table(held)
        layout = find_layout(table, given)
        ragged = isinstance(batch, Mapping) and "offsets" in batch
        return build(table, layout, table["offsets"] if ragged else None), bool(layout.ids)
    # lightkurve's collections can be indexed, and so listed, but are not Iterable.
    if not isinstance(batch, Iterable) and not hasattr(batch, "__len__"):
        raise _not_a_table(batch)
    return _from_sequence(list(batch), given)


@functools.lru_cache(maxsize=64)
def _plain_names(keys: tuple[Any, ...], given: Overrides) -> tuple[Any, ...] | None:
    """Return the keys of id, time, value, error and band, if the columns need no other work."""
    try:
        plan = make_plan(keys, None, given) if all(type(key) is str for key in keys) else None
    except InputError:
        return None
    if plan is None or plan.calibration or len(plan.series) > 1 or len(plan.bands) > 1:
        return None
    (series,) = plan.series
    if series.flags or series.time[-1] in ")]" or "offsets" in keys:
        return None
    band = plan.bands[0] if plan.bands else None
    return plan.id, series.time, series.value, series.error, band, series.is_mag


def _from_arrays(batch: dict[Any, Any], given: Overrides) -> LightCurves | None:
    """Take one curve's arrays at no cost, or a 2-D array whose rows share their times."""
    names = _plain_names(tuple(batch), given)
    if names is None:
        return None
    id_key, time_key, value_key, error_key, band_key, is_mag = names
    value, error = batch[value_key], batch.get(error_key) if error_key else None
    band, ids = batch[band_key] if band_key else None, batch[id_key] if id_key else None
    time = batch[time_key]
    if getattr(value, "ndim", 1) == 2:
        plain = getattr(time, "ndim", 1) == 1
    else:
        plain = (
            type(value) is type(time) is np.ndarray
            and value.dtype.kind == time.dtype.kind == "f"
            and (error is None or type(error) is float or type(error) is np.ndarray)
            and (band is None or type(band) is str or type(band) is np.ndarray)
            and (ids is None or isinstance(ids, str | int | np.generic))
        )
    if not plain:
        return None
    curves = LightCurves(
        time,
        mag=value if is_mag else None,
        flux=None if is_mag else value,
        error=error,
        band=band,
        ids=ids,
    )
    return grouping.merge_by_label(curves, curves.ids) if id_key and len(curves) > 1 else curves


def _is_table(value: Any) -> bool:
    if isinstance(value, Mapping | LightCurves) or hasattr(value, "colnames"):
        return True
    return hasattr(value, "columns") or bool(getattr(getattr(value, "dtype", None), "names", None))


def _is_lazy(batch: Any) -> bool:
    return hasattr(type(batch), "map_partitions") or hasattr(type(batch), "collect")


def _is_series_of_objects(batch: Any) -> bool:
    return (
        hasattr(batch, "iloc")
        and getattr(batch, "ndim", 2) == 1
        and isinstance(batch.dtype, np.dtype)
    )


def _not_a_table(batch: Any) -> InputError:
    if isinstance(batch, str | bytes | os.PathLike):
        return InputError(f"{batch!r:.80} is not a table; open files with lcaccel.read")
    if _is_lazy(batch):
        return InputError(
            f"a {type(batch).__name__} is lazy; pass its .compute() or .collect(), or give "
            "lcaccel.batch.classify_rows to its map_partitions"
        )
    return InputError(
        f"a {type(batch).__name__} does not say which values are times and which are magnitudes "
        "or fluxes; pass a table, a mapping of columns or LightCurves(time, mag=...)"
    )


def _from_named_tables(tables: Mapping[Any, Any], given: Overrides) -> LightCurves:
    batches = [_convert(table, given._replace(id=False))[0] for table in tables.values()]
    for name, batch in zip(tables, batches, strict=True):
        if len(batch) != 1:
            raise InputError(f"entry {name!r} holds {len(batch)} light curves, not one")
    return grouping.concatenate(batches).named(labels.checked(list(tables), "keys"))


def _from_sequence(items: list[Any], given: Overrides) -> tuple[LightCurves, bool]:
    if not items:
        return grouping.concatenate([]), False
    first = items[0]
    if packet_of(first):
        return _from_alerts(items, given)
    if isinstance(first, Mapping) and all(v is None or np.isscalar(v) for v in first.values()):
        # A dict for each point, as JSON services return them.
        return _convert({name: [row.get(name) for row in items] for name in first}, given)
    converted = []
    for position, item in enumerate(items):
        if not _is_table(item):
            raise _not_a_table(item)
        try:
            converted.append(_convert(item, given))
        except InputError as error:
            raise InputError(f"entry {position}: {error}") from error
    curves = grouping.concatenate([batch for batch, _ in converted])
    if not all(named for _, named in converted):
        return curves.named(None), False
    ids = grouping.concatenate_ids([batch.ids for batch, _ in converted])
    return grouping.merge_by_label(curves, ids), True


def packet_of(item: Any) -> conventions.Packet | None:
    """Return the layout of an alert, or None for anything else."""
    if isinstance(item, Mapping):
        for packet in conventions.PACKETS:
            if isinstance(item.get(packet.newest), Mapping):
                return packet
    return None


def alert_table(alerts: list[Any], given: Overrides) -> tuple[Table, Layout]:
    """Return alert packets as a table with one nest of all their points, and its layout."""
    packet = packet_of(alerts[0])
    for position, alert in enumerate(alerts):
        if packet is None or packet_of(alert) is not packet:
            raise InputError(f"entry {position} is not an alert of the same survey as the first")
    assert packet is not None
    keys = packet.ids if given.id is None else [given.id] if given.id else []

    def name_of(alert: Any) -> Any:
        found = (home.get(key) for key in keys for home in (alert, alert[packet.newest]))
        return next((name for name in found if name is not None), None)

    def points_of(alert: Any) -> list[Any]:
        history = (alert.get(name) for name in packet.history)
        earlier = itertools.chain.from_iterable(filter(lambda rows: rows is not None, history))
        return [*earlier, alert[packet.newest]]

    table = Table({keys[0]: list(map(name_of, alerts))} if keys else {})
    nest = table.nests[packet.newest] = nest_of_records(list(map(points_of, alerts)))
    plan = make_plan(nest.names, (), given._replace(id=False))
    return table, Layout(((packet.newest, plan),), ((None, keys[0]),) if keys else (), True)


def _from_alerts(alerts: list[Any], given: Overrides) -> tuple[LightCurves, bool]:
    return build(*alert_table(alerts, given)), given.id is not False
