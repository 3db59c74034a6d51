"""Bring together the points that belong to one object."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcaccel.arrays import offsets_of, stable_order
from lcaccel.curves import LightCurves
from lcaccel.io.tables import columns, labels
from lcaccel.io.tables.calibration import mag_to_flux


def merge_by_label(curves: LightCurves, names: Any) -> LightCurves:
    """Join the curves that have the same name, in order of first appearance."""
    if not columns.is_arrow(names) or str(names.type) in ("int64", "uint64", "int32"):
        ids = labels.ids(names)
        if ids.dtype.kind in "iu":
            ordered = ids if (ids[1:] > ids[:-1]).all() else np.sort(ids)
            if (ordered[1:] > ordered[:-1]).all():
                return curves.named(ids)
    codes, ids = labels.factorize(names)
    merged = curves if len(ids) == len(curves) else merge(curves, codes, len(ids))
    return merged.named(labels.ids(ids))


def merge(curves: LightCurves, codes: NDArray[Any], count: int) -> LightCurves:
    """Return `count` curves, of which curve `i` joins all those whose code is `i`."""
    if (codes[1:] < codes[:-1]).any():
        order = stable_order(codes)
        curves, codes = curves[order], codes[order]
    return curves.joined(offsets_of(np.bincount(codes, minlength=count)))


def concatenate(batches: Sequence[LightCurves]) -> LightCurves:
    """Return several batches as one, without their ids. Beside fluxes, magnitudes become fluxes."""
    if len(batches) == 1:
        return batches[0]
    if not batches:
        return LightCurves([], flux=[], offsets=[0])
    is_mag = all(batch.is_mag for batch in batches)
    photometry = [
        mag_to_flux(b.value, b.error) if b.is_mag != is_mag else (b.value, b.error) for b in batches
    ]
    value = np.concatenate([values for values, _ in photometry])
    error = None
    if any(errors is not None for _, errors in photometry):
        error = np.concatenate([np.full_like(v, np.nan) if e is None else e for v, e in photometry])
    band, band_names = _concatenate_bands(batches)
    counted = any(batch.n_dropped.any() for batch in batches)
    return LightCurves(
        np.concatenate([batch.time for batch in batches]),
        mag=value if is_mag else None,
        flux=None if is_mag else value,
        error=error,
        band=band,
        band_names=band_names,
        offsets=offsets_of(np.concatenate([b.offsets[1:] - b.offsets[:-1] for b in batches])),
        n_dropped=np.concatenate([batch.n_dropped for batch in batches]) if counted else None,
    )


def _concatenate_bands(batches: Sequence[LightCurves]) -> tuple[Any, Any]:
    if all(batch.band is None for batch in batches):
        return None, None
    own = [[""] if b.band_names is None else list(map(str, b.band_names.tolist())) for b in batches]
    names = sorted({name for listed in own for name in listed})
    code = {name: i for i, name in enumerate(names)}
    parts = []
    for batch, listed in zip(batches, own, strict=True):
        recode = np.array([code[name] for name in listed], np.min_scalar_type(len(names)))
        band = batch.band
        if band is None or len(listed) == 1:
            parts.append(np.repeat(recode, len(batch.value)))
        else:
            parts.append(band if listed == names else recode[band])
    return np.concatenate(parts), names


def concatenate_ids(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """Join ids without losing a digit: those of different types all become text."""
    parts = [part for part in parts if len(part)] or list(parts[:1])
    kinds = {part.dtype.kind for part in parts}
    if kinds == {"i", "u"} and all(part.min() >= 0 for part in parts):
        return np.concatenate([part.astype(np.uint64) for part in parts])
    if len(kinds) > 1:
        parts = [np.array(list(map(str, part.tolist())), dtype=object) for part in parts]
    return np.concatenate(parts) if parts else np.empty(0, np.int64)


def without_repeats(curves: LightCurves) -> LightCurves:
    """Keep one point for each object, band and time: the first that has a value, if any has."""
    time, offsets = curves.time, curves.offsets
    curve = np.repeat(np.arange(len(curves)), offsets[1:] - offsets[:-1])
    series = curve if curves.band is None else curve << 16 | curves.band
    order = np.lexsort((np.isnan(curves.value), time, series))
    time, series = time[order], series[order]
    repeated = order[1:][(time[1:] == time[:-1]) & (series[1:] == series[:-1])]
    if not len(repeated):
        return curves
    keep = np.ones(len(order), dtype=bool)
    keep[repeated] = False
    return curves.where(keep)
