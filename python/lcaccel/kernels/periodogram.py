"""The fast Lomb periodogram."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lcaccel.checks import counting, one_of
from lcaccel.curves import LightCurves
from lcaccel.errors import InputError
from lcaccel.kernels.common import PerCurve, within_limit
from lcaccel.kernels.grids import AutoGrid, Grids, per_day, shared_grid
from lcaccel.native import core
from lcaccel.results import Results
from lcaccel.threads import thread_count

_MOST_POWERS = 2**33


@dataclass(frozen=True, eq=False)
class Periodograms:
    """``frequency[i]``, in cycles a day, and the float32 ``power[i]`` of each curve `i`."""

    frequency: PerCurve
    power: PerCurve

    def __len__(self) -> int:
        return len(self.power)


def periodogram(
    curves: Any,
    frequency: ArrayLike | None = None,
    fit_mean: bool = True,
    normalization: str = "standard",
    threads: int | None = None,
    **options: Any,
) -> Periodograms:
    """Compute each curve's Lomb periodogram, by the method of Press and Rybicki (1989).

    The arguments and the weights mean what they do in astropy's ``LombScargle``. Each band first
    loses its own weighted mean. Powers are within 1e-4 of the peak power from the direct sum. A
    constant curve has power 0, and a curve with no usable point NaN.

    Parameters
    ----------
    curves : LightCurves or any container that `classify` takes
    frequency : array, optional
        Cycles a day, for every curve, in any order and spacing. An even spacing is fastest. The
        default is astropy's ``autofrequency`` for each curve.
    fit_mean : bool
        Whether a constant is fitted along with each sinusoid.
    normalization : {"standard", "model", "log", "psd"}
    threads : int, optional
    **options
        ``samples_per_peak`` (5), ``nyquist_factor`` (5), ``minimum_frequency`` and
        ``maximum_frequency`` shape the default grid. Others name columns, as in `classify`.

    Examples
    --------
    >>> t = np.random.default_rng(0).uniform(0, 50, 80)
    >>> result = periodogram(LightCurves(t, mag=np.sin(2 * np.pi * 1.3 * t)))
    >>> round(float(result.frequency[0][result.power[0].argmax()]), 2)
    1.3
    """
    workers, kind = thread_count(threads), _normalization(normalization)
    batch, given, grids, places = _prepare(curves, frequency, options, workers)
    offsets = grids.offsets
    if offsets[-1] > _MOST_POWERS:
        raise InputError(
            f"these spectra hold {offsets[-1]:,} powers; the limit is {_MOST_POWERS:,}. "
            "Pass fewer curves at a time, or use best_periods"
        )
    powers = core.periodogram(batch.columns, grids, bool(fit_mean), kind, workers)

    count = len(batch)
    frequencies = PerCurve(count, grids.of if given is None else functools.partial(_same, given))
    return Periodograms(
        frequencies, PerCurve(count, functools.partial(_power, powers, offsets, places))
    )


def _same(frequency: NDArray[np.float64], _: int) -> NDArray[np.float64]:
    return frequency


def _power(
    powers: NDArray[np.float32], offsets: NDArray[np.int64], places: NDArray[Any] | None, i: int
) -> NDArray[np.float32]:
    own = powers[offsets[i] : offsets[i + 1]]
    return own if places is None else own[places]


def best_periods(
    curves: Any,
    frequency: ArrayLike | None = None,
    fit_mean: bool = True,
    normalization: str = "standard",
    threads: int | None = None,
    *,
    peaks: int = 1,
    **options: Any,
) -> Results:
    """Find the highest peaks of each curve's `periodogram`, without storing the spectra.

    Parameters
    ----------
    curves, frequency, fit_mean, normalization, threads, **options
        As for `periodogram`.
    peaks : int
        How many local maxima to give, up to 100.

    Returns
    -------
    Results
        ``id``, ``period`` (days), ``frequency`` and ``power``; NaN where there is no peak. With
        more than one peak the columns have shape (curves, peaks), highest first.

    Examples
    --------
    >>> t = np.random.default_rng(0).uniform(0, 50, 80)
    >>> best_periods(LightCurves(t, mag=np.sin(np.pi * t)))["period"].round(2).tolist()
    [2.0]
    """
    workers, kind = thread_count(threads), _normalization(normalization)
    peaks = counting(peaks, "peaks", 100)
    batch, _, grids, _ = _prepare(curves, frequency, options, workers)
    best, power = core.best_peaks(batch.columns, grids, bool(fit_mean), kind, peaks, workers)
    if peaks == 1:
        best, power = best[:, 0], power[:, 0]
    with np.errstate(divide="ignore"):
        return Results({"id": batch.ids, "period": 1 / best, "frequency": best, "power": power})


def _normalization(name: str) -> int:
    return core.NORMALIZATIONS[one_of(name, "normalization", core.NORMALIZATIONS)]


def _prepare(
    curves: Any, frequency: ArrayLike | None, options: dict[str, Any], threads: int
) -> tuple[LightCurves, NDArray[np.float64] | None, Grids, NDArray[Any] | None]:
    automatic = {name: options.pop(name) for name in AutoGrid._fields if name in options}
    batch = within_limit(curves, options)
    if frequency is None:
        return batch, None, AutoGrid(**automatic).for_curves(batch, threads), None
    if automatic:
        raise InputError(f"{next(iter(automatic))} shapes the default grid, so not with frequency")
    given = np.atleast_1d(per_day(frequency, "frequency"))
    return batch, given, *shared_grid(given, len(batch))
