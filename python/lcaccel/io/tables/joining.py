"""Bring together the points that belong to one object, and check its times."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from lcaccel.arrays import offsets_of
from lcaccel.curves import LightCurves
from lcaccel.errors import InputError
from lcaccel.io.tables import columns, labels, suspects
from lcaccel.io.tables.calibration import mag_to_flux
from lcaccel.io.tables.plan import Overrides, Plan
from lcaccel.native import core

OnError = Callable[[str, InputError], None]

_SHORTENED_BY, _YEAR = 2_450_000, 365
# How many times to read. It is all of a small batch, and a few percent of the work on a large one.
_LOOKS_IN_MEMORY, _LOOKS_IN_FILES = 1 << 11, 1 << 17


class Part(NamedTuple):
    """Curves that may continue in other parts, and any ids, as NumPy or Arrow holds them."""

    curves: LightCurves
    ids: Any
    repeats: bool = False
    """Whether an epoch may be listed more than once, as in successive alerts."""
    is_whole: bool = False
    """Whether no two of its curves have one id."""
    plan: Plan | None = None


def refuse(name: str, error: InputError) -> NoReturn:
    """Raise an error that belongs to a file or an object."""
    raise InputError(f"{name}: {error}") from error


def join(
    parts: Sequence[Part], given: Overrides, on_error: OnError | None = None, names: Any = None
) -> LightCurves:
    """Return parts as one batch, in which curves that share an id are one object.

    An object whose times cannot be right goes to `on_error`, if there is one, and is left empty.
    If there are `names`, the ids are indices into them.
    """
    repeats = any(part.repeats for part in parts)
    batches = [part.curves for part in parts]
    codes = ids = None
    if len(parts) == 1 and parts[0].is_whole:
        ids = parts[0].ids
    elif parts and all(part.ids is not None for part in parts):
        codes, ids = labels.factorize(columns.concatenate([part.ids for part in parts]))
        codes = codes if len(ids) < len(codes) else None
    curves = concatenate(batches, apart=codes is not None and not repeats)
    if codes is not None:
        if len(parts) > 1 and given.band is not False:
            edges = np.cumsum([len(batch.value) for batch in batches])
            suspects.check_parts(curves, codes, lambda rows: np.searchsorted(edges, rows, "right"))
        curves = merge(curves, codes)
    if ids is not None:
        curves = curves.named(columns.plain(ids) if names is None else names[ids])
    elif curves.has_ids:
        curves = curves.named(None)
    if repeats:
        curves = curves.where(core.first_epochs(curves.columns))
    return checked(curves, on_error, align=bool(given.join))


def checked(
    curves: LightCurves, on_error: OnError | None = None, *, align: bool = False
) -> LightCurves:
    """Refuse objects whose times cannot be days, or have two origins.

    With `align`, Julian dates less 2450000 are first made whole if they then lie among the others.
    """
    wrong = core.wrong_times(curves.columns, _LOOKS_IN_FILES if on_error else _LOOKS_IN_MEMORY)
    if not wrong:
        return curves
    time, keep = curves.time.astype(np.float64), np.ones(len(curves), bool)
    for i, too_large in wrong:
        own = time[curves.offsets[i] : curves.offsets[i + 1]]
        early, late = np.nanmin(own), np.nanmax(own)
        reason = f"its times count from different origins, such as {early:.1f} and {late:.1f}"
        if too_large:
            reason = (
                f"its times, such as {np.nanmedian(own):.0f}, are too large to be days; convert "
                "them, or give their unit, as in the name 'time [s]'"
            )
        elif align and (full := own[own > _SHORTENED_BY]).size:
            is_short = own < _SHORTENED_BY
            whole = own[is_short] + _SHORTENED_BY
            if np.abs(whole - full.mean()).max() < np.ptp(whole) + np.ptp(full) + _YEAR:
                own[is_short] = whole
                continue
        (on_error or refuse)(f"object {curves.ids[i]}", InputError(reason))
        keep[i] = False
    return curves.with_time(time).where(np.repeat(keep, np.diff(curves.offsets)), count=True)


def merge(curves: LightCurves, codes: NDArray[np.int64]) -> LightCurves:
    """Return curves of which number `i` joins all those whose code is `i`.

    The codes must be numbered in order of first appearance.
    """
    if not len(codes) or codes[-1] == len(codes) - 1:
        return curves
    order, edges = core.code_order(codes, int(codes.max()) + 1)
    return curves.joined(edges, order if (codes[1:] < codes[:-1]).any() else None)


def concatenate(batches: Sequence[LightCurves], *, apart: bool = False) -> LightCurves:
    """Return several batches as one, without their ids.

    Beside fluxes, magnitudes become fluxes. With `apart`, they do not share a band with them.
    """
    if len(batches) < 2:
        return batches[0] if batches else LightCurves([], flux=[], offsets=[0])
    is_mag = all(batch.is_mag for batch in batches)
    photometry = [
        mag_to_flux(b.value, b.error) if b.is_mag != is_mag else (b.value, b.error) for b in batches
    ]
    values: dict[str, Any] = {
        "mag" if is_mag else "flux": np.concatenate([v for v, _ in photometry])
    }
    if any(errors is not None for _, errors in photometry):
        values["error"] = np.concatenate(
            [np.full_like(v, np.nan) if e is None else e for v, e in photometry]
        )
    own = [[""] if b.band_names is None else list(map(str, b.band_names.tolist())) for b in batches]
    taken = {
        name
        for b, names in zip(batches, own, strict=True)
        if apart and not b.is_mag
        for name in names
    }
    own = [
        [f"{n} mag".strip() if b.is_mag and n in taken else n for n in names]
        for b, names in zip(batches, own, strict=True)
    ]
    if (names := sorted({name for listed in own for name in listed})) != [""]:
        code = {name: i for i, name in enumerate(names)}
        tables = [
            np.array([code[name] for name in listed], np.min_scalar_type(len(names)))
            for listed in own
        ]
        bands = [
            np.repeat(t, len(b.value)) if b.band is None else t.take(b.band)
            for b, t in zip(batches, tables, strict=True)
        ]
        values |= {"band": np.concatenate(bands), "band_names": names}
    if any(batch.has_dropped for batch in batches):
        values["n_dropped"] = np.concatenate([batch.n_dropped for batch in batches])
    properties = {
        name: columns.concatenate(
            [b.properties.get(name, np.full(len(b), np.nan)) for b in batches]
        )
        for name in dict.fromkeys(name for batch in batches for name in batch.properties)
    }
    offsets = offsets_of(np.concatenate([b.offsets[1:] - b.offsets[:-1] for b in batches]))
    time = np.concatenate([batch.time for batch in batches])
    return LightCurves(time, **values, offsets=offsets, properties=properties)
