"""Each curve's best periods, and what to make of them."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lcaccel.checks import counting
from lcaccel.curves import LightCurves
from lcaccel.kernels.bands import band_columns, band_table, leading_band
from lcaccel.kernels.common import bookkeeping, named
from lcaccel.kernels.periodogram import normalization_code, refusing_singular, with_grids
from lcaccel.native import core
from lcaccel.results import Column, Results
from lcaccel.threads import thread_count

Array = NDArray[np.float64]

_YEAR = 365.25
_SIGNIFICANT = 1e-3  # the false alarm under which a peak's shape means something
_MOST_BAND_COLUMNS = 16  # more bands than this are observing sites, and are given only if named
# Slow changes show at these many harmonics of the day, and of the year. They lie within a peak's
# width of them; for a short span, within this share of the spacing of the harmonics.
_DAY_HARMONICS, _YEAR_HARMONICS, _NEAR = 6, 2, 0.05


def best_periods(
    curves: Any,
    frequency: ArrayLike | None = None,
    fit_mean: bool = True,
    normalization: str = "standard",
    threads: int | None = None,
    *,
    peaks: int = 1,
    bands: Sequence[Any] | None = None,
    **options: Any,
) -> Results:
    """Find each curve's period.

    The search runs to 25 cycles a day, or to five times the mean Nyquist frequency if that is
    higher, but stops at the Nyquist frequency of even sampling. The periodogram's eight highest
    peaks and their daily aliases are refined and ranked by a fit of three harmonics to each band.
    If alternate minima then differ, the period is doubled.

    Parameters
    ----------
    curves, fit_mean, normalization, threads
        As for `periodogram`.
    frequency : array, optional
        Cycles a day. The answer is then this grid's highest peak, neither ranked nor doubled.
    peaks : int
        How many periods to give, up to 100.
    bands : sequence, optional
        The bands that get a column of amplitudes. The default is all, if there are at most 16.
    **options
        ``minimum_frequency``, ``maximum_frequency``, ``nyquist_factor`` and ``samples_per_peak``
        set the range and its step, as in `periodogram`. Others name columns, as in `classify`.

    Returns
    -------
    Results
        docs/periods.md lists the columns, which are NaN where there is no peak. With more than one
        peak, ``period``, ``frequency``, ``power``, ``false_alarm`` and ``alias`` have shape
        (curves, peaks), best first.

    Examples
    --------
    >>> t = np.random.default_rng(0).uniform(0, 500, 80)
    >>> best_periods(LightCurves(t, mag=np.sin(2 * np.pi * t / 0.37)))["period"].round(4).tolist()
    [0.37]
    """
    workers, kind = thread_count(threads), normalization_code(normalization)
    peaks, rank = counting(peaks, "peaks", 100), frequency is None
    batch, given, grids, _ = with_grids(curves, frequency, options, workers, search=True)
    with refusing_singular(batch):
        found = core.best_periods(batch.columns, grids, bool(fit_mean), kind, peaks, rank, workers)
    of_peaks, curve, of_bands = map(named, found)
    best, power, standard = (
        of_peaks[name].reshape(-1, peaks) for name in ("frequency", "power", "standard_power")
    )
    if given is not None and grids.listed is None:  # the caller's own numbers, to the last bit
        place = np.rint((best - grids.first) / grids.step)
        best = np.where(place >= 0, given[np.fmax(place, 0).astype(np.int64)], np.nan)
    unequal = curve["unequal_minima"] > 0
    fundamental = best.copy()
    fundamental[unequal & rank, 0] /= 2
    with np.errstate(divide="ignore"):
        period = 1 / fundamental
        twice = np.where(unequal | (curve["dips"] > 0), 2 / best[:, 0], np.nan)

    wanted = np.s_[:, 0] if peaks == 1 else np.s_[:, :]
    false_alarm = functools.partial(_false_alarm, standard.T, grids.highest(), curve)
    table: dict[str, Column] = {
        "id": batch.ids,
        "period": period[wanted],
        "frequency": fundamental[wanted],
        "power": power.astype(np.float32)[wanted],
        "false_alarm": lambda: false_alarm().T[wanted],
        "alias": lambda: _is_alias(best.T, curve["span"]).T[wanted],
        "doubled": unequal & rank,
        "orbital_period": lambda: np.where(false_alarm()[0] < _SIGNIFICANT, twice, np.nan),
    }
    table |= _amplitudes(of_bands, batch, bands)
    status, n_points = (curve[name].astype(np.int64) for name in ("status", "n_points"))
    return Results(table | bookkeeping(batch, status, n_points, taken=table))


def _amplitudes(
    found: dict[str, Array], batch: LightCurves, wanted: Sequence[Any] | None
) -> dict[str, Column]:
    """Return the columns of the fullest band and of each wanted one, to be made on first use."""
    names, count = batch.band_names, len(batch)
    if wanted is None:
        wanted = [] if names is None or len(names) > _MOST_BAND_COLUMNS else names.tolist()
    wanted = [wanted] if isinstance(wanted, str) else list(wanted)
    made: dict[str, NDArray[Any]] = {}

    def column(name: str) -> NDArray[Any]:
        if not made:
            bands = band_table(found, names)
            own = band_columns(bands, count, wanted, ("amplitude",))
            made.update(leading_band(bands, count, "n_points", ("amplitude",)) | own)
        return made[name]

    columns = ("band", "amplitude", *(f"amplitude_{band}" for band in wanted))
    return {name: functools.partial(column, name) for name in columns}


def _false_alarm(power: Array, highest: Array, curve: dict[str, Array]) -> Array:
    """Return Baluev's (2008) bound on the chance that white noise reaches a standard power.

    With n degrees of freedom about the bands' means, it is 1 - (1 - single) exp(-crossings), where
        single = (1 - power)^((n - 2) / 2),
        crossings = Gamma(n/2) / Gamma((n-1)/2) width (1 - power)^((n - 3) / 2) sqrt(power),
    and the width is the highest frequency times sqrt(4 pi) standard deviations of the times.
    """
    n = curve["n_points"] - curve["n_bands"]
    n = np.where(n > 2, n, np.nan)
    gammas = np.sqrt(n / 2 - 0.75 + 1 / (16 * n - 24))  # their ratio, to 0.1%
    width = highest * np.where(np.isnan(power), np.nan, curve["time_spread"]) * np.sqrt(4 * np.pi)
    with np.errstate(under="ignore"):
        crossings = gammas * width * (1 - power) ** ((n - 3) / 2) * np.sqrt(power)
        chance: Array = (1 - power) ** ((n - 2) / 2) * np.exp(-crossings) - np.expm1(-crossings)
    return chance


def _is_alias(frequency: Array, span: Array) -> NDArray[np.bool_]:
    """Return where a frequency is a harmonic of the day, solar or sidereal, or of the year."""
    width = 1 / np.maximum(span, 1)
    days = np.clip(np.rint(frequency), 1, _DAY_HARMONICS)
    years = np.clip(np.rint(frequency * _YEAR), 1, _YEAR_HARMONICS)
    # The sidereal harmonic is `days` cycles a year above the solar one. Seasons add one each way.
    from_day = np.abs(frequency - days * (1 + 0.5 / _YEAR)) - (days / 2 + 1) / _YEAR
    from_year = np.abs(frequency - years / _YEAR)
    is_day = from_day < np.minimum(width, _NEAR)
    is_year = (from_year < np.minimum(width, 3 * _NEAR / _YEAR)) & (span > _YEAR)
    flag: NDArray[np.bool_] = is_day | is_year
    return flag
