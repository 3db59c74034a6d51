"""One light curve with its bands, its point-lens fit and the residuals."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from lcaccel.curves import LightCurves
from lcaccel.errors import InputError, require
from lcaccel.io.tables.convert import as_curves
from lcaccel.io.usable import without_unusable
from lcaccel.kernels.fit import fit as fit_lens
from lcaccel.kernels.fitted import Fits

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SIZE = (10.0, 3.6)

# Okabe and Ito's colours, which people with colour blindness can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
_MARKERS = "os^vD"
_BANDS_IN_LEGEND = 14
_POINTS_WITH_BARS = 20_000
_MODEL_POINTS = 400


def plot(
    curves: Any,
    which: Any = None,
    *,
    fit: bool = True,
    figure: "Figure | None" = None,
    **column_overrides: Any,
) -> "Figure":
    """Draw a light curve with its bands, its point-lens fit and the residuals.

    The left panels show the whole curve, and the right ones the time around the fitted peak.
    Values are in the input's units, with brighter upwards. Unusable points are left out.

    Parameters
    ----------
    curves : LightCurves or any container that `classify` takes
    which : id, optional
        The curve's id, as in the ``id`` column of results. Needed if there are several curves.
    fit : bool
        False draws the points alone. So does a curve that is too short to fit.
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
    curve = without_unusable(_choose(as_curves(curves, **column_overrides), which))
    fits = fit_lens(curve, threads=1) if fit else None
    fits = fits if fits is not None and np.isfinite(fits["t0"][0]) else None
    if figure is None:
        figure = require("matplotlib.pyplot", extra="plot").figure(figsize=SIZE)

    time = curve.time.astype(np.float64)
    epoch = 10_000 * (time.min() // 10_000) if time.size and time.min() > 1e6 else 0.0
    whole = (time.min(), time.max()) if time.size else (0.0, 1.0)
    views = [whole] if fits is None else [whole, _around_peak(fits, time)]
    right = 0.985 if curve.band is None else 0.885
    grid = figure.subplots(
        len(views),
        len(views),
        sharex="col",
        squeeze=False,
        height_ratios=[3, 1][: len(views)],
        gridspec_kw={"left": 0.08, "right": right, "top": 0.9, "bottom": 0.135, "hspace": 0.06},
    )
    for column, view in zip(grid.T, views, strict=True):
        handles = _draw(column, curve, fits, view, epoch)
        column[-1].set_xlabel(f"time \N{MINUS SIGN} {epoch:.0f} (days)" if epoch else "time (days)")
    grid[0, 0].set_ylabel("magnitude" if curve.is_mag else "flux")
    if curve.has_ids:
        grid[0, 0].set_title(f"{curve.ids[0]!s:.50}", loc="left", fontsize=10, parse_math=False)
    if fits is not None:
        grid[1, 0].set_ylabel("residual")
        t0, t_E, u0 = (fits[name][0] for name in ("t0", "t_E", "u0"))
        summary = f"t0 = {t0:.2f}    tE = {t_E:.3g} d    u0 = {u0:.3g}"
        grid[0, 1].set_title(summary, loc="right", fontsize=10)
    if shown := [entry for entry in handles.items() if entry[0]][:_BANDS_IN_LEGEND]:
        names, marks = zip(*shown, strict=True)
        place = {"loc": "upper left", "bbox_to_anchor": (1, 1), "handletextpad": 0.1}
        legend = grid[0, -1].legend(
            marks, ["band"] * len(names), fontsize=8, frameon=False, **place
        )
        for text, name in zip(legend.get_texts(), names, strict=True):
            text.set(text=name[:12], parse_math=False)
    return figure


def _choose(curves: LightCurves, which: Any) -> LightCurves:
    if which is None:
        if len(curves) != 1:
            raise InputError(f"there are {len(curves)} curves; give the id of the one to draw")
        return curves
    rows = np.flatnonzero(curves.ids.astype(str) == str(which))
    if not len(rows):
        raise InputError(f"no curve has the id {which!r}; the ids start {curves.ids[:3].tolist()}")
    return curves[rows[:1]]


def _around_peak(fits: Fits, time: NDArray[np.float64]) -> tuple[float, float]:
    """Return the stretch in which the lens matters, widened until it holds some points."""
    t0, t_E, u0 = (float(fits[name][0]) for name in ("t0", "t_E", "u0"))
    centre = float(np.clip(t0, time.min(), time.max()))
    nearest = np.sort(np.abs(time - centre))[:10][-1]
    reach = max(t_E * min(2.5, 30 * abs(u0) + 0.1) * max(1.0, abs(u0)), 1.05 * nearest)
    return max(centre - reach, time.min()), min(centre + reach, time.max())


def _draw(
    axes: Any, curve: LightCurves, fits: Fits | None, view: tuple[float, float], epoch: float
) -> dict[str, Any]:
    """Draw one stretch of time on a column of axes, and return each band's mark."""
    time, value, error = curve.time.astype(np.float64), curve.value, curve.error
    inside = (time >= view[0]) & (time <= view[1])
    codes = np.zeros(len(time), np.uint16) if curve.band is None else curve.band
    counts = np.bincount(codes)
    margin = 0.02 * (view[1] - view[0]) or 1.0
    smooth = np.linspace(view[0] - margin, view[1] + margin, _MODEL_POINTS)
    if fits is not None:
        width = fits["t_E"][0] * max(abs(fits["u0"][0]), 1e-4)
        smooth = np.union1d(smooth, fits["t0"][0] + width * np.sinh(np.linspace(-7, 7, 201)))

    marks = {}
    shown: list[list[NDArray[Any]]] = [[] for _ in axes]
    for rank, code in enumerate(np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]):
        name = "" if curve.band_names is None else str(curve.band_names[code])
        rows = inside & (codes == code)
        colour = _COLOURS[rank % len(_COLOURS)]
        marker = _MARKERS[rank // len(_COLOURS) % len(_MARKERS)]
        series = [value[rows]]
        if fits is not None:
            series.append(value[rows] - fits.model(0, time[rows], name))
            # A band's fluxes say nothing about times far from its points.
            own = time[codes == code]
            x = smooth[(smooth >= own.min() - margin) & (smooth <= own.max() + margin)]
            line = "black" if np.count_nonzero(counts) == 1 else colour
            axes[0].plot(x - epoch, fits.model(0, x, name), color=line, lw=1, zorder=3)
        for ax, y, seen in zip(axes, series, shown, strict=True):
            x = time[rows] - epoch
            if error is not None and len(time) <= _POINTS_WITH_BARS:
                # One broken line draws much faster than a collection of bars.
                bars = np.column_stack([y - error[rows], y + error[rows], np.full(len(y), np.nan)])
                ax.plot(np.repeat(x, 3), bars.ravel(), color=colour, lw=0.6, alpha=0.4)
            (marks[name],) = ax.plot(x, y, marker, color=colour, ms=3, mew=0)
            seen.append(y[np.isfinite(y)])

    for ax, seen in zip(axes, shown, strict=True):
        # The points set the scale: neither a huge error bar nor an unobserved peak should.
        values = np.concatenate([*seen, []])
        low, high = (values.min(), values.max()) if values.size else (0.0, 0.0)
        pad = 0.08 * (high - low) or 0.1 * abs(high) or 0.1
        ax.set_ylim((high + pad, low - pad) if curve.is_mag else (low - pad, high + pad))
        ax.set_xlim(view[0] - epoch - margin, view[1] - epoch + margin)
        ax.ticklabel_format(useOffset=False)
        ax.locator_params(nbins=5 if ax is axes[0] else 3, axis="y")
        ax.locator_params(nbins=6, axis="x")
        ax.tick_params(labelsize=9)
    if fits is not None:
        axes[1].axhline(0, color="black", lw=0.8)
    return marks
