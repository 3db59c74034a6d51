"""One light curve with its bands, its fit and the residuals, in Matplotlib."""

from typing import TYPE_CHECKING, Any

import numpy as np

from lcaccel.curves import LightCurves
from lcaccel.errors import require
from lcaccel.io.tables.convert import as_curves
from lcaccel.kernels.fit import fit as fit_lens
from lcaccel.kernels.fitted import Array, Fits
from lcaccel.sketch import COLOURS, Series, Sketch, View, one_curve, sketch, with_interval

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SIZE = (10.0, 3.8)

_MARKERS = "os^vD"
_BANDS_IN_LEGEND = 14
_POINTS_WITH_BARS = 20_000
_SYMBOLS = {
    "t0": "t_0",
    "t_E": r"t_\mathrm{E}",
    "u0": "u_0",
    "rho": r"\rho",
    "pi_E_N": r"\pi_\mathrm{E,N}",
    "pi_E_E": r"\pi_\mathrm{E,E}",
}


def plot(
    curves: Any,
    which: Any = None,
    *,
    fit: bool | dict[str, Any] = True,
    figure: "Figure | None" = None,
    **column_overrides: Any,
) -> "Figure":
    """Draw a light curve with its bands, its fit and the residuals.

    The left panels show the whole curve, and the right ones the time around the peak, with the
    forecast for an event in progress. The line is the posterior's median and the shading its
    central 68%. Crosses mark outliers, and a dashed line an anomaly. Values are in the input's
    units, with brighter upwards. Unusable points are left out.

    Parameters
    ----------
    curves : LightCurves or any container that `classify` takes
    which : id, optional
        The curve's id, as in the ``id`` column of results. Needed if there are several curves.
    fit : bool or dict
        False draws the points alone, as does a curve that is too short to fit. A dict holds
        keywords of `lcaccel.fit`, such as ``{"model": "parallax"}``.
    figure : matplotlib.figure.Figure, optional
        An empty figure to draw on. The default is a new one of pyplot's.
    **column_overrides : str
        As for `lcaccel.classify`.

    Examples
    --------
    >>> import lcaccel, numpy as np
    >>> t = np.linspace(0, 200, 300)
    >>> figure = plot({"time": t, "flux": lcaccel.magnification(t, 90, 20, 0.1)})
    >>> len(figure.axes)
    4
    """
    curve = one_curve(as_curves(curves, **column_overrides), which)
    options = fit if isinstance(fit, dict) else {}
    fits = None if fit is False else fit_lens(curve, **options, draws=True, threads=1)
    picture = sketch(curve, fits)
    if figure is None:
        figure = require("matplotlib.pyplot", extra="plot").figure(figsize=SIZE)

    panels = len(picture.views)
    right = 0.985 if curve.band is None else 0.885
    grid = figure.subplots(
        panels,
        panels,
        sharex="col",
        squeeze=False,
        height_ratios=[3, 1][:panels],
        gridspec_kw={"left": 0.08, "right": right, "top": 0.85, "bottom": 0.13, "hspace": 0.06},
    )
    for column, view in zip(grid.T, picture.views, strict=True):
        marks = _draw(column, picture, view, curve.is_mag)
        column[-1].set_xlabel(picture.time_label)
    name_axes(grid[0, 0], curve)
    if fits is not None and panels > 1:
        grid[1, 0].set_ylabel("residual")
        grid[0, 1].set_title(_summary(fits), loc="right", fontsize=9)
    add_legend(grid[0, -1], marks)
    return figure


def _summary(fits: Fits) -> str:
    row, parts = fits.table[0], []
    for name in filter(row.__contains__, _SYMBOLS):
        value, above, below = with_interval(row[name], row[f"{name}_low"], row[f"{name}_high"])
        unit = " d" if name == "t_E" else ""
        errors = f"^{{{above}}}_{{{below}}}" if above else ""
        parts.append(f"${_SYMBOLS[name]} = {value}{errors}${unit}")
    if "delta_chi2" in row:
        parts.append(rf"$\Delta\chi^2$ = {row['delta_chi2']:.0f}")
    if row["rising"] > 0.01:
        parts.append(f"rising {row['rising']:.0%}")
    if row["anomalous"]:
        parts.append(rf"anomaly {row['anomaly']:.0f}$\sigma$")
    return "\n".join(filter(None, ("    ".join(parts[:3]), "    ".join(parts[3:]))))


def name_axes(ax: Any, curve: LightCurves) -> None:
    """Label the values, and put the curve's id above them."""
    ax.set_ylabel("magnitude" if curve.is_mag else "flux")
    if curve.has_ids:
        ax.set_title(f"{curve.ids[0]!s:.50}", loc="left", fontsize=10, parse_math=False)


def add_legend(axes: Any, marks: dict[str, Any]) -> None:
    """Name each band's mark, to the right of the axes."""
    names = [name for name in marks if name][:_BANDS_IN_LEGEND]
    if not names:
        return
    place = {"loc": "upper left", "bbox_to_anchor": (1, 1), "handletextpad": 0.1}
    handles = [marks[name] for name in names]
    legend = axes.legend(handles, ["band"] * len(names), fontsize=8, frameon=False, **place)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name[:12], parse_math=False)


def _draw(axes: Any, picture: Sketch, view: View, is_mag: bool) -> dict[str, Any]:
    """Draw one stretch of time on a column of axes, and return each band's mark."""
    marks = {}
    ranges = [picture.value_range(view, residual=residual) for residual in (False, True)]
    for rank, series in enumerate(picture.series):
        rows = (series.time >= view.first) & (series.time <= view.last)
        time = series.time[rows] - picture.epoch
        for ax, values, limits in zip(axes, (series.value, series.residual), ranges, strict=False):
            y, outlier = values[rows], series.outlier[rows]
            marks[series.name] = draw_points(ax, picture, rank, time, y, rows)
            if outlier.any():  # One beyond the axis is marked at its edge.
                where = time[outlier], y[outlier].clip(*limits)
                ax.scatter(*where, 30, "black", marker="x", lw=0.8, zorder=4, clip_on=False)
        if len(axes) > 1:
            _draw_fit(axes[0], series, picture)

    for ax, residual, (low, high) in zip(axes, (False, True), ranges, strict=False):
        ax.set_ylim((high, low) if is_mag else (low, high))
        ax.set_xlim(*(end - picture.epoch for end in view.padded()))
        ax.ticklabel_format(useOffset=False)
        ax.locator_params(nbins=3 if residual else 5, axis="y")
        ax.locator_params(nbins=6, axis="x")
        ax.tick_params(labelsize=9)
        if residual:
            ax.axhline(0, color="black", lw=0.8)
        if picture.anomaly_time is not None:
            ax.axvline(picture.anomaly_time - picture.epoch, color="crimson", lw=0.7, ls="--")
    return marks


def draw_points(
    ax: Any, picture: Sketch, rank: int, x: Array, y: Array, rows: Any = slice(None)
) -> Any:
    """Draw some `rows` of a band at `x` and `y`, with their error bars, and return their mark."""
    series = picture.series[rank]
    is_sparse = sum(len(other.time) for other in picture.series) <= _POINTS_WITH_BARS
    if series.error is not None and is_sparse:
        # One broken line draws much faster than a collection of bars.
        error = series.error[rows]
        bars = np.column_stack([y - error, y + error, np.full(len(y), np.nan)])
        ax.plot(np.repeat(x, 3), bars.ravel(), color=series.colour, lw=0.6, alpha=0.4)
    marker = _MARKERS[rank // len(COLOURS) % len(_MARKERS)]
    return ax.plot(x, y, marker, color=series.colour, ms=3, mew=0)[0]


def _draw_fit(ax: Any, series: Series, picture: Sketch) -> None:
    time = series.fit_time - picture.epoch
    colour = "black" if len(picture.series) == 1 else series.colour
    ax.fill_between(time, series.fit.low, series.fit.high, color=colour, alpha=0.15, lw=0)
    ax.plot(time, series.fit.value, color=colour, lw=1, zorder=3)
