"""A batch of light curves: flat columns and the offsets that cut them into objects."""

from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lcaccel import units
from lcaccel.arrays import (
    Floats,
    as_days,
    as_floats,
    as_labels,
    factorize,
    offsets_of,
    one_each,
    read_only,
    scaled,
    word,
)
from lcaccel.errors import InputError
from lcaccel.native import core
from lcaccel.threads import thread_count

MAX_BANDS = 2**16
_NO_PROPERTIES: Mapping[str, NDArray[Any]] = MappingProxyType({})


class Columns(NamedTuple):
    """What crosses into C++. A column shorter than `value` is one row that all curves share."""

    time: Floats
    value: Floats
    error: Floats | None
    band: NDArray[np.uint16] | None
    offsets: NDArray[np.int64]
    is_mag: bool


class LightCurves:
    """One light curve or many, as magnitudes or as fluxes.

    Contiguous float32 and float64 arrays are held without a copy. Rows need not be sorted. Every
    function drops and counts the points whose time, value or error is NaN, infinite or masked,
    whose error is not positive, whose value is a sentinel such as 99.99 or 3.4e38, or that are
    exact copies. A band whose errors are all NaN is taken to have none.

    Parameters
    ----------
    time : array, shape (points,) or (curves, points)
        Days, from any origin. With 2-D values, a 1-D `time` serves every curve.
    flux, mag : array, shape (points,) or (curves, points)
        Give one. Fluxes may be total or difference fluxes, in any unit, and may be negative.
    error : array or float, optional
        One-sigma errors, in the unit of the values.
    band : array or str, optional
        Each point's band or site. Each has its own zero point.
    band_names : sequence, optional
        If given, `band` holds integer indices into it.
    offsets : integer array, shape (curves + 1,), optional
        For ragged 1-D columns: curve `i` is rows `offsets[i]` to `offsets[i + 1]`.
    ids : array, shape (curves,), optional
        A name for each curve, of any type. The default is 0, 1, 2, ...
    n_dropped : integer array, shape (curves,), optional
        How many points each curve has already lost, as to a survey's quality flags.
    properties : mapping of str to array, shape (curves,), optional
        What is known of each object, such as ``ra`` and ``dec`` in degrees. Results carry them.

    Examples
    --------
    >>> curves = LightCurves([1, 2, 3, 1, 2], mag=[18, 17, 18, 15, 15], offsets=[0, 3, 5])
    >>> len(curves), curves[1].value.tolist()
    (2, [15.0, 15.0])
    """

    __slots__ = ("_band_names", "_columns", "_ids", "_n_dropped", "_properties")

    def __init__(
        self,
        time: ArrayLike,
        *,
        flux: ArrayLike | None = None,
        mag: ArrayLike | None = None,
        error: ArrayLike | None = None,
        band: ArrayLike | None = None,
        band_names: ArrayLike | None = None,
        offsets: ArrayLike | None = None,
        ids: ArrayLike | None = None,
        n_dropped: ArrayLike | None = None,
        properties: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        if (flux is None) == (mag is None):
            raise InputError("give the values as either flux= or mag=, and not as both")
        name = "flux" if mag is None else "mag"
        value = as_floats(flux if mag is None else mag, name)
        if value.ndim not in (1, 2):
            raise InputError(f"{name} must be 1-D or 2-D, but has shape {value.shape}")
        errors, is_mag = None if error is None else as_floats(error, "error"), mag is not None
        if hasattr(flux if mag is None else mag, "unit") or hasattr(error, "unit"):
            own = units.of(flux if mag is None else mag), units.of(error)
            scale, error_scale, is_mag = units.scales(*own, is_mag, name)
            value, errors = scaled(value, scale), scaled(errors, error_scale)
        days = as_days(time)
        if days.ndim == 0:
            raise InputError(f"time must be an array, not the single number {days}")
        self._band_names: NDArray[Any] | None
        codes, self._band_names = (None, None) if band is None else _band_codes(band, band_names)
        self._columns = Columns(
            _beside(days, "time", value, name),
            value.reshape(-1),
            None if errors is None else _beside(errors, "error", value, name),
            None if codes is None else _beside(codes, "band", value, name),
            _offsets(offsets, value),
            is_mag,
        )
        self._ids = None if ids is None else self._per_curve(ids, "ids")
        self._n_dropped = None if n_dropped is None else self._per_curve(n_dropped, "n_dropped")
        self._properties = self._per_curve_each(properties) if properties else {}

    @property
    def columns(self) -> Columns:
        """The columns in the form that the native core takes."""
        return self._columns

    @property
    def time(self) -> Floats:
        """Every point's time, in days."""
        return self._flat(self._columns.time)

    @property
    def value(self) -> Floats:
        """Every point's magnitude or flux."""
        return read_only(self._columns.value)

    @property
    def error(self) -> Floats | None:
        """Every point's error, if errors were given."""
        return None if self._columns.error is None else self._flat(self._columns.error)

    @property
    def band(self) -> NDArray[np.uint16] | None:
        """Every point's band, as an index into `band_names`, if bands were given."""
        return None if self._columns.band is None else self._flat(self._columns.band)

    @property
    def band_names(self) -> NDArray[Any] | None:
        """The bands' names, if bands were given."""
        return None if self._band_names is None else read_only(self._band_names)

    @property
    def is_mag(self) -> bool:
        """Whether the values are magnitudes."""
        return self._columns.is_mag

    @property
    def offsets(self) -> NDArray[np.int64]:
        """Curve `i` is rows `offsets[i]` to `offsets[i + 1]` of the columns."""
        return read_only(self._columns.offsets)

    @property
    def ids(self) -> NDArray[Any]:
        """Every curve's name."""
        return np.arange(len(self)) if self._ids is None else read_only(self._ids)

    @property
    def has_ids(self) -> bool:
        """Whether the curves were given names."""
        return self._ids is not None

    @property
    def n_dropped(self) -> NDArray[np.int64]:
        """How many points of each curve were left out before it came here, as `read` does."""
        return np.zeros(len(self), int) if self._n_dropped is None else read_only(self._n_dropped)

    @property
    def has_a_point_each(self) -> bool:
        """Whether every curve is one point, as when rows in order of time are not yet grouped."""
        edges = self._columns.offsets
        return bool(edges[-1] == len(self) and (edges[1:] > edges[:-1]).all())

    @property
    def has_dropped(self) -> bool:
        """Whether any points were left out."""
        return self._n_dropped is not None

    @property
    def properties(self) -> Mapping[str, NDArray[Any]]:
        """What is known of each object, by name: ``ra`` and ``dec``, and the columns to `keep`."""
        if not self._properties:
            return _NO_PROPERTIES
        return MappingProxyType({name: read_only(own) for name, own in self._properties.items()})

    def usable(self, threads: int | None = None) -> NDArray[np.bool_]:
        """Return which points the searches use. ``where(usable(), count=True)`` keeps those."""
        return core.usable_points(self._columns, thread_count(threads))

    def __len__(self) -> int:
        return len(self._columns.offsets) - 1

    def __iter__(self) -> Iterator["LightCurves"]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, which: int | slice | ArrayLike) -> "LightCurves":
        """Select curves by position, slice, positions or mask."""
        if isinstance(which, int | np.integer):
            chosen = np.array([range(len(self))[which]])
        elif isinstance(which, slice):
            chosen = np.arange(*which.indices(len(self)))
        else:
            picks = np.asarray(which)
            chosen = np.arange(len(self))[picks if picks.size else slice(0)]
        return self.taken(chosen)

    def taken(self, chosen: NDArray[np.int64]) -> "LightCurves":
        """Return the curves at some positions, none of them negative."""
        return self._with(
            self._of_curves(chosen),
            chosen if self._ids is None else self._ids[chosen],
            None if self._n_dropped is None else self._n_dropped[chosen],
            {name: own[chosen] for name, own in self._properties.items()},
        )

    def where(self, keep: ArrayLike, *, count: bool = False) -> "LightCurves":
        """Return the same curves with only the points at which `keep` is true.

        With `count`, the other points are added to `n_dropped`.
        """
        mask = np.asarray(keep, dtype=bool).reshape(-1)
        if mask.size != self._columns.value.size:
            raise InputError(f"keep has {mask.size} entries for {self._columns.value.size} points")
        if mask.all():
            return self
        rows = np.flatnonzero(mask)
        offsets = np.searchsorted(rows, self._columns.offsets)
        lost = (
            self.n_dropped + np.diff(self._columns.offsets - offsets) if count else self._n_dropped
        )
        return self._with(self._take(rows, offsets), self._ids, lost)

    def named(self, ids: ArrayLike | None) -> "LightCurves":
        """Return the same curves under other ids."""
        names = None if ids is None else self._per_curve(ids, "ids")
        return self._with(self._columns, names, self._n_dropped)

    def with_properties(self, properties: Mapping[str, ArrayLike]) -> "LightCurves":
        """Return the same curves with these properties, in place of any that they have."""
        own = self._per_curve_each(properties)
        return self._with(self._columns, self._ids, self._n_dropped, own)

    def with_time(self, time: Floats) -> "LightCurves":
        """Return the same curves with other times."""
        columns = self._columns._replace(
            time=_beside(as_days(time), "time", self.value, "the values")
        )
        return self._with(columns, self._ids, self._n_dropped)

    def in_bands(self, band: ArrayLike, band_names: ArrayLike | None = None) -> "LightCurves":
        """Return the same curves with other bands, given as to the constructor."""
        codes, names = _band_codes(band, band_names)
        columns = self._columns._replace(band=_beside(codes, "band", self.value, "the values"))
        other = self._with(columns, self._ids, self._n_dropped)
        other._band_names = names
        return other

    def joined(
        self, edges: NDArray[np.int64], order: NDArray[np.int64] | None = None
    ) -> "LightCurves":
        """Return unnamed curves, of which `i` joins curves `edges[i]` to `edges[i + 1]` of `order`.

        Where their properties differ, it gets the least number, or the first text.
        """
        chosen = slice(None) if order is None else order
        if order is None:
            flat = Columns(self.time, self.value, self.error, self.band, self.offsets, self.is_mag)
        else:
            flat = self._of_curves(order)
        lost = (
            None if self._n_dropped is None else np.diff(offsets_of(self._n_dropped[chosen])[edges])
        )
        properties = {name: one_each(own[chosen], edges) for name, own in self._properties.items()}
        flat = flat._replace(offsets=_offsets(flat.offsets[edges], flat.value))
        return self._with(flat, None, lost, properties)

    def __repr__(self) -> str:
        kind = "magnitudes" if self.is_mag else "fluxes"
        bands = "" if self._band_names is None else f", {len(self._band_names)} bands"
        return f"<LightCurves: {len(self)} curves, {self._columns.value.size} {kind}{bands}>"

    def _flat(self, column: NDArray[Any]) -> NDArray[Any]:
        size = self._columns.value.size
        return read_only(column if column.size == size else np.tile(column, len(self)))

    def _per_curve(self, values: ArrayLike, name: str) -> NDArray[Any]:
        array = as_labels(values, name)
        if array.shape != (len(self),) and (array.ndim or len(self) != 1):
            raise InputError(
                f"{name} must have one entry for each of the {len(self)} curves, but has shape "
                f"{array.shape}. For an id on every row, pass a table or mapping of columns"
            )
        return array.reshape(-1)

    def _per_curve_each(self, properties: Mapping[str, ArrayLike]) -> dict[str, NDArray[Any]]:
        return {name: self._per_curve(values, name) for name, values in properties.items()}

    def _of_curves(self, chosen: NDArray[Any]) -> Columns:
        edges = self._columns.offsets
        if len(chosen) <= len(self) and self.has_a_point_each:
            return self._take(chosen, edges[: len(chosen) + 1])
        first = edges[chosen]
        lengths = edges[chosen + 1] - first
        offsets = offsets_of(lengths)
        rows = np.repeat(first - offsets[:-1], lengths)
        rows += np.arange(offsets[-1])
        return self._take(rows, offsets)

    def _take(self, rows: NDArray[Any], offsets: NDArray[np.int64]) -> Columns:
        time, value, error, band, _, is_mag = self._columns

        def take(column: NDArray[Any] | None) -> Any:
            if column is None:
                return None
            return column.take(rows if column.size == value.size else rows % column.size)

        return Columns(take(time), take(value), take(error), take(band), offsets, is_mag)

    def _with(
        self, columns: Columns, ids: Any, n_dropped: Any, properties: Any = None
    ) -> "LightCurves":
        other = LightCurves.__new__(LightCurves)
        other._columns, other._band_names = columns, self._band_names
        other._ids, other._n_dropped = ids, n_dropped
        other._properties = self._properties if properties is None else properties
        return other


def _beside(column: NDArray[Any], name: str, value: Floats, value_name: str) -> NDArray[Any]:
    """Flatten a column that has the values' shape, or is one row, or one number, for all."""
    if column.shape == value.shape or column.shape == value.shape[-1:]:
        return column.reshape(-1) if value.size else column.reshape(-1)[:0]
    if column.ndim == 0:
        return np.full(value.shape[-1] if value.size else 0, column)
    raise InputError(f"{name} has shape {column.shape}, but {value_name} has shape {value.shape}")


def _offsets(offsets: ArrayLike | None, value: Floats) -> NDArray[np.int64]:
    if value.ndim == 2:
        if offsets is not None:
            raise InputError(
                f"offsets go with 1-D columns, but the values have shape {value.shape}"
            )
        return np.arange(len(value) + 1, dtype=np.int64) * int(value.shape[1])
    if offsets is None:
        return np.array([0, value.size], dtype=np.int64)
    edges = np.asarray(offsets)
    if edges.dtype.kind not in "iu" or edges.ndim != 1 or not edges.size:
        raise InputError(
            f"offsets must be a 1-D array of integers, not {edges.dtype} of shape {edges.shape}"
        )
    if edges[0] != 0 or edges[-1] != value.size:
        raise InputError(
            f"offsets must run from 0 to the number of points, {value.size}, "
            f"but run from {edges[0]} to {edges[-1]}"
        )
    if (falls := edges[1:] < edges[:-1]).any():
        i = int(falls.argmax())
        raise InputError(f"offsets must not decrease, but {edges[i + 1]} follows {edges[i]}")
    return np.require(edges, np.int64, ["C", "A"])


def _band_codes(band: Any, names: Any) -> tuple[NDArray[np.uint16], NDArray[Any]]:
    labels = as_labels(band, "band")
    if names is None:
        labels, names = _factorize(labels)
    else:
        names = as_labels(names, "band_names")
        wrong = labels.dtype.kind not in "iu" or (labels.dtype.kind == "i" and (labels < 0).any())
        if labels.size and (wrong or labels.max() >= len(names)):
            raise InputError(f"band must hold indices into the {len(names)} band_names")
    if len(names) > MAX_BANDS:
        raise InputError(f"band has {len(names)} different values, and the limit is {MAX_BANDS}")
    return np.require(labels, np.uint16, ["C", "A"]), names


def _factorize(labels: NDArray[Any]) -> tuple[NDArray[np.uint16], NDArray[Any]]:
    """Code labels by their sorted names, in blocks, so that the scratch memory stays small."""
    flat = labels.reshape(-1)
    if flat.size <= _FEW:
        listed = flat.tolist() if flat.dtype.kind in "USiu" else list(map(word, flat.tolist()))
        code = {name: i for i, name in enumerate(sorted(set(listed)))}
        codes = np.fromiter(map(code.__getitem__, listed), np.uint16, len(listed))
        return codes.reshape(labels.shape), np.array(list(code))
    codes = np.empty(flat.size, np.uint16)
    code = {}
    for start in range(0, flat.size, _BLOCK):
        own, seen = factorize(flat[start : start + _BLOCK])
        listed = seen.tolist() if flat.dtype.kind in "USiu" else list(map(word, seen.tolist()))
        recode = np.array([code.setdefault(name, len(code)) for name in listed])
        if len(code) > MAX_BANDS:
            return codes, np.array(list(code))
        codes[start : start + _BLOCK] = recode[own]
    names = np.array(list(code))
    order = np.argsort(names)
    return np.argsort(order).astype(np.uint16)[codes].reshape(labels.shape), names[order]


_FEW = 1000
_BLOCK = 2**18
