"""Frequency grids: the caller's, or one for each curve."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcaccel.arrays import as_floats, offsets_of
from lcaccel.checks import positive
from lcaccel.curves import LightCurves
from lcaccel.errors import InputError
from lcaccel.native import core

# The period search reaches delta Scuti stars' periods of an hour. A span of more than a century is
# not in days, and gets as many cycles as a century would.
_SHORT_PERIODS, _CENTURY = 25.0, 36_525.0


class Grids(NamedTuple):
    """Curve i has ``offsets[i + 1] - offsets[i]`` frequencies.

    They are the ascending ones `listed`, or else ``first[i] + step[i] * k``. One `first` and one
    `step` serve every curve.
    """

    first: NDArray[np.float64]
    step: NDArray[np.float64]
    offsets: NDArray[np.int64]
    listed: NDArray[np.float64] | None

    def of(self, i: int) -> NDArray[np.float64]:
        """Return the frequencies of curve `i`, where each curve has its own."""
        count = self.offsets[i + 1] - self.offsets[i]
        frequency: NDArray[np.float64] = self.first[i] + self.step[i] * np.arange(count)
        return frequency

    def highest(self) -> NDArray[np.float64]:
        """Return each curve's highest frequency."""
        counts = np.diff(self.offsets)
        if self.listed is not None:
            return np.full(counts.size, self.listed.max(initial=0))
        return np.asarray(self.first + self.step * np.maximum(counts - 1, 0), np.float64)


def per_day(frequency: Any, name: str) -> NDArray[np.float64]:
    """Return frequencies in cycles a day, from numbers or an astropy quantity."""
    if hasattr(frequency, "to_value"):
        if not frequency.unit.is_equivalent("1/d"):
            raise InputError(f"{name} must be a frequency, but its unit is '{frequency.unit}'")
        frequency = frequency.to_value("1/d")
    return as_floats(frequency, name).astype(np.float64, copy=False)


def shared_grid(frequency: NDArray[np.float64], curves: int) -> tuple[Grids, NDArray[Any] | None]:
    """Return one grid for all curves, and if it had to be sorted, where each frequency went."""
    count = frequency.size
    if frequency.ndim != 1:
        raise InputError(f"frequency must be 1-D, but has shape {frequency.shape}")
    if count > core.MAX_FREQUENCIES:
        raise InputError(f"there are {count:,} frequencies; the limit is {core.MAX_FREQUENCIES:,}")
    offsets = np.arange(curves + 1, dtype=np.int64) * count
    step = core.even_step(frequency)
    if step > 0:
        return Grids(frequency[:1], np.array([step]), offsets, None), None
    wrong = ~(np.isfinite(frequency) & (frequency >= 0))
    if wrong.any():
        raise InputError(f"frequency must be finite and not negative, not {frequency[wrong][0]}")
    unused = np.zeros(1)
    if (frequency[1:] >= frequency[:-1]).all():
        return Grids(unused, unused, offsets, frequency), None
    order = np.argsort(frequency)
    places = np.empty_like(order)
    places[order] = np.arange(count)
    return Grids(unused, unused, offsets, frequency[order]), places


class AutoGrid(NamedTuple):
    """The arguments of astropy's ``LombScargle.autofrequency``."""

    samples_per_peak: float = 5
    nyquist_factor: float | None = None
    minimum_frequency: Any = None
    maximum_frequency: Any = None

    def for_curves(self, curves: LightCurves, threads: int, *, search: bool = False) -> Grids:
        """Return each curve's grid. A curve that spans no time has no frequencies.

        For a `search` with no upper end given, the grid goes on to short periods, but not past the
        Nyquist frequency of even sampling.
        """
        points, span = core.extents(curves.columns, threads)
        usable = span > 1e-100
        span = np.where(usable, span, 1)
        # The count is rounded from a tie, so these operations are in astropy's order.
        step = 1 / span / positive(self.samples_per_peak, "samples_per_peak")
        factor = 5 if self.nyquist_factor is None else self.nyquist_factor
        first, last = step / 2, positive(factor, "nyquist_factor") * (0.5 * points / span)
        if search and self.nyquist_factor is None and self.maximum_frequency is None:
            last = np.maximum(last, _SHORT_PERIODS * np.minimum(_CENTURY / span, 1))
            with np.errstate(divide="ignore", over="ignore"):
                last = np.minimum(last, 0.5 / core.cadences(curves.columns, threads))
        if self.minimum_frequency is not None:
            first = np.full_like(step, _limit(self.minimum_frequency, "minimum_frequency"))
        if self.maximum_frequency is not None:
            last = np.full_like(step, _limit(self.maximum_frequency, "maximum_frequency"))
            if self.minimum_frequency is not None and (last < first).any():
                raise InputError("maximum_frequency is below minimum_frequency")
        counts = np.maximum(1 + np.round((last - first) / step), 0) * usable
        if (counts > core.MAX_FREQUENCIES).any():
            raise InputError(
                f"curve {curves.ids[counts.argmax()]} would need {counts.max():.3g} frequencies; "
                f"the limit is {core.MAX_FREQUENCIES:,}. Lower maximum_frequency"
            )
        return Grids(first, step, offsets_of(counts.astype(np.int64)), None)


def _limit(frequency: Any, name: str) -> float:
    value = per_day(frequency, name)
    if value.size != 1 or not 0 <= value.item() < 1e100:
        raise InputError(f"{name} must be one finite number, and not negative: {frequency!r}")
    return float(value.item())
