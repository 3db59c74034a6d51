"""What a picture of one event shows, whichever library draws it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcaccel.curves import LightCurves
from lcaccel.errors import InputError
from lcaccel.kernels.fitted import Array, Fits, Prediction

# Okabe and Ito's colours, which people with colour blindness can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")

_EVEN_TIMES, _PEAK_TIMES = 80, 140  # at which the fit is drawn: over each view, and about the peak
_MARGIN = 0.02


class View(NamedTuple):
    """A stretch of time."""

    first: float
    last: float

    def padded(self) -> "View":
        """Return it with a margin at each end."""
        margin = _MARGIN * (self.last - self.first) or 1.0
        return View(self.first - margin, self.last + margin)


class Series(NamedTuple):
    """One band's points, and its fit if it has one. The points of `outlier` are not fitted."""

    name: str
    colour: str
    time: Array
    value: Array
    error: Array | None
    outlier: NDArray[np.bool_]
    residual: Array
    fit_time: Array
    fit: Prediction


class Sketch(NamedTuple):
    """The bands from the fullest on; the whole curve, and the peak if there is a fit."""

    series: list[Series]
    views: list[View]
    epoch: float  # to subtract from the times
    anomaly_time: float | None

    @property
    def time_label(self) -> str:
        """The label of the time axis."""
        return f"time \N{MINUS SIGN} {self.epoch:.0f} (days)" if self.epoch else "time (days)"

    def value_range(self, view: View, *, residual: bool) -> tuple[float, float]:
        """Return the ends of a panel's axis.

        The fitted points and the forecast set them: a wild outlier or a huge error bar should not.
        """
        latest = max((series.time.max() for series in self.series), default=np.inf)
        shown = [np.zeros(0)]
        for series in self.series:
            rows = (series.time >= view.first) & (series.time <= view.last)
            shown.append((series.residual if residual else series.value)[rows & ~series.outlier])
            if not residual:
                ahead = (series.fit_time > latest) & (series.fit_time <= view.last)
                shown.append(series.fit.value[ahead])
        values = np.concatenate(shown)
        values = values[np.isfinite(values)]
        low, high = (values.min(), values.max()) if values.size else (0.0, 0.0)
        pad = 0.12 * (high - low) or 0.1 * abs(high) or 0.1
        return float(low - pad), float(high + pad)


def one_curve(curves: LightCurves, which: Any) -> LightCurves:
    """Return the usable points of the curve that has an id, or of the only curve."""
    if which is None and len(curves) != 1:
        raise InputError(f"there are {len(curves)} curves; give the id of one")
    if which is not None:
        rows = np.flatnonzero(curves.ids.astype(str) == str(which))
        if not len(rows):
            first = curves.ids[:3].tolist()
            raise InputError(f"no curve has the id {which!r}; the ids start {first}")
        curves = curves[rows[:1]]
    return curves.where(curves.usable(1), count=True)


def sketch(curve: LightCurves, fits: Fits | None) -> Sketch:
    """Describe one curve of usable points, given its own fit with draws, or None."""
    time = curve.time.astype(np.float64)
    whole = View(time.min(), time.max()) if time.size else View(0.0, 1.0)
    epoch = 10_000 * (whole.first // 10_000) if whole.first > 1e6 else 0.0
    fits = fits if fits is not None and np.isfinite(fits["t0"][0]) else None
    views, grid, anomaly_time = [whole], np.zeros(0), None
    if fits is not None:
        peak = _around_peak(fits, time)
        views = [View(whole.first, max(whole.last, peak.last)), peak]
        grid = _fit_times(fits, views)
        anomaly_time = float(fits["anomaly_time"][0]) if fits["anomalous"][0] else None
    codes = np.zeros(len(time), np.uint16) if curve.band is None else curve.band
    counts = np.bincount(codes)
    fullest_first = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    series = [
        _series(curve, fits, codes == code, grid, COLOURS[rank % len(COLOURS)])
        for rank, code in enumerate(fullest_first)
    ]
    return Sketch(series, views, epoch, anomaly_time)


def with_interval(value: float, low: float, high: float) -> tuple[str, str, str]:
    """Return a value, and its errors above and below, to two figures of the smaller error."""
    smaller = min(high - value, value - low) or high - low
    if not (np.isfinite(smaller) and smaller > 0):
        return f"{value:.6g}", "", ""
    places = int(np.clip(1 - np.floor(np.log10(max(smaller, (high - low) / 20))), 0, 6))
    above, below = f"+{high - value:.{places}f}", f"-{value - low:.{places}f}"
    return f"{value:.{places}f}", above, below


def _width(fits: Fits) -> float:
    """Return the time in which the peak turns over."""
    lens = fits.lens(0)
    return lens["t_E"] * max(float(np.hypot(lens["u0"], lens.get("rho", 0))), 1e-4)


def _around_peak(fits: Fits, time: Array) -> View:
    """Return the stretch in which the lens matters. For an event in progress it runs ahead."""
    t0, t_E, width = float(fits["t0"][0]), float(fits["t_E"][0]), _width(fits)
    first, last = float(time.min()), float(time.max())
    centre = min(max(t0, first), last)
    tenth_nearest = np.sort(np.abs(time - centre))[:10][-1]
    reach = max(min(2.5 * max(t_E, width), 30 * width + 0.1 * t_E), 1.05 * tenth_nearest)
    ahead = min(max(float(fits["t0_high"][0]), t0) + reach / 2, last + (last - first))
    view = View(max(centre - reach, first), min(centre + reach, last) if ahead < last else ahead)
    if not fits["anomalous"][0]:
        return view
    anomaly = float(fits["anomaly_time"][0])
    return View(min(view.first, anomaly - 0.1 * reach), max(view.last, anomaly + 0.1 * reach))


def _fit_times(fits: Fits, views: list[View]) -> Array:
    whole, t0, width = views[0].padded(), fits["t0"][0], _width(fits)
    ends = np.arcsinh((np.array(whole) - t0) / width)
    about_peak = t0 + width * np.sinh(np.linspace(ends[0], ends[1], _PEAK_TIMES))
    even = [np.linspace(*view.padded(), _EVEN_TIMES) for view in views]
    return np.unique(np.concatenate([about_peak, [np.clip(t0, *whole)], *even]))


def _series(
    curve: LightCurves, fits: Fits | None, rows: NDArray[np.bool_], grid: Array, colour: str
) -> Series:
    names, codes = curve.band_names, curve.band
    name = "" if names is None or codes is None else str(names[codes[rows][0]])
    time, value = curve.time[rows].astype(np.float64), curve.value[rows].astype(np.float64)
    error = None if curve.error is None else curve.error[rows].astype(np.float64)
    if fits is None:
        nothing = np.full(time.size, np.nan)
        fit = Prediction(grid, grid, grid)
        return Series(name, colour, time, value, error, nothing > 0, nothing, grid, fit)
    # A band's fluxes say nothing about times far from its points, unless it is still observed.
    margin = 2 * _MARGIN * np.ptp(grid)
    last = np.inf if time.max() + margin > curve.time.max() else time.max() + margin
    grid = grid[(grid >= time.min() - margin) & (grid <= last)]
    fit = fits.predict(0, grid, name)
    # The posterior's median curve differs little, and smoothly, from the medians' own curve.
    shift = np.interp(time, grid, fit.value - fits.model(0, grid, name))
    residual = value - fits.model(0, time, name) - shift
    return Series(name, colour, time, value, error, fits.outliers[rows], residual, grid, fit)
