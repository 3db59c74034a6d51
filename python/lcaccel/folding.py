"""One light curve folded on its period, in Matplotlib."""

from typing import TYPE_CHECKING, Any

import numpy as np

from lcaccel.checks import positive
from lcaccel.errors import InputError, require
from lcaccel.io.tables.convert import as_curves
from lcaccel.kernels.periods import best_periods
from lcaccel.plotting import add_legend, draw_points, name_axes
from lcaccel.sketch import one_curve, sketch

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SIZE = (7.0, 4.0)
_BRIGHTEST_SHARE = 0.1  # of the fullest band's points, whose mean phase becomes 0


def plot_folded(
    curves: Any,
    which: Any = None,
    period: float | None = None,
    *,
    figure: "Figure | None" = None,
    **column_overrides: Any,
) -> "Figure":
    """Draw two cycles of a light curve folded on a period, with maximum light near phase 0.

    Parameters
    ----------
    curves, which, figure, **column_overrides
        As for `lcaccel.plot`.
    period : float, optional
        In days. The default is that of `best_periods`.

    Examples
    --------
    >>> t = np.random.default_rng(0).uniform(0, 500, 80)
    >>> figure = plot_folded({"time": t, "mag": np.sin(2 * np.pi * t / 0.37)}, period=0.37)
    >>> figure.axes[0].get_title("right")
    'P = 0.37 d'
    """
    curve = one_curve(as_curves(curves, **column_overrides), which)
    remarks = []
    if period is None:
        row = best_periods(curve, threads=1)[0]
        if not np.isfinite(period := float(row["period"])):
            cause = "it does not vary" if row["status"] == "ok" else row["status"]
            raise InputError(f"the curve has no period ({cause}); give one")
        chance = row["false_alarm"]
        remarks.append("false alarm " + ("< 1e-10" if chance < 1e-10 else f"{chance:.2g}"))
        remarks += ["minima differ"] if row["doubled"] else []
        remarks += ["near a daily or yearly alias"] if row["alias"] else []
    period = positive(period, "period")
    picture = sketch(curve, None)
    if figure is None:
        figure = require("matplotlib.pyplot", extra="plot").figure(figsize=_SIZE)

    right = 0.97 if curve.band is None else 0.85
    ax = figure.subplots(gridspec_kw={"left": 0.11, "right": right, "top": 0.92, "bottom": 0.12})
    marks, origin = {}, 0.0
    for rank, series in enumerate(picture.series):
        cycles = (series.time - picture.views[0].first) / period
        if rank == 0:
            brightest = np.argsort(series.value if curve.is_mag else -series.value)
            top = cycles[brightest[: 1 + int(_BRIGHTEST_SHARE * cycles.size)]]
            origin = float(np.angle(np.exp(2j * np.pi * top).sum())) / (2 * np.pi)
        phase = (cycles - origin) % 1
        for cycle in (0, 1):
            marks[series.name] = draw_points(ax, picture, rank, phase + cycle, series.value)
    low, high = picture.value_range(picture.views[0], residual=False)
    ax.set(xlim=(0, 2), ylim=(high, low) if curve.is_mag else (low, high), xlabel="phase")
    ax.ticklabel_format(useOffset=False)
    ax.set_title(", ".join([f"P = {period:.7g} d", *remarks]), loc="right", fontsize=9)
    name_axes(ax, curve)
    add_legend(ax, marks)
    return figure
