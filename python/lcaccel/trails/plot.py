"""Pictures of bursts, and the paper's efficiency maps. Needs the `plot` and `torch` extras."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from lcaccel.errors import InputError, require
from lcaccel.paths import StrPath
from lcaccel.results import Results
from lcaccel.trails import require_torch

require_torch()

from lcaccel.trails.frame import Floats, cut_strips, prepare  # noqa: E402
from lcaccel.trails.geometry import MAX_FWHM  # noqa: E402
from lcaccel.trails.images import one_exposure  # noqa: E402
from lcaccel.trails.measure import APERTURE, profile  # noqa: E402
from lcaccel.trails.model import load_model  # noqa: E402

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def burst_figure(
    results: Results, row: int, image: Any = None, *, model: StrPath = "default"
) -> "Figure":
    """Draw one burst: the image along its trail, the predicted excess, and the trail's profile.

    Parameters
    ----------
    results : Results
        From `detect`.
    row : int
    image : array or path, optional
        The default is the row's ``file`` and ``extension``.
    model : "default" or path
        The networks that predict the excess.

    Examples
    --------
    >>> burst_figure(detect("ccd.fits"), 0).savefig("burst.png")  # doctest: +SKIP
    """
    burst = results[row]
    if image is None and not burst["file"]:
        raise InputError("this burst was found in an array; pass that array as image=")
    pixels = one_exposure(burst["file"] if image is None else image, int(burst["extension"])).pixels
    if not (-1 < burst["y"] < pixels.shape[0] and -1 < burst["x"] < pixels.shape[1]):
        raise InputError(f"row {row} lies outside this image; pass the one that was searched")
    networks = load_model(model)
    scale = math.ceil(burst["fwhm"] / MAX_FWHM)
    top, left = (max(round(burst[axis]) - 256 * scale, 0) for axis in "yx")
    frame = prepare(pixels[top : top + 512 * scale, left : left + 512 * scale], scale)
    x, y = frame.from_image(burst["x"] - left), frame.from_image(burst["y"] - top)
    strips = cut_strips(frame.pixels, x, y, math.radians(burst["angle"]), shape=networks.shape)
    fwhm = burst["fwhm"] / scale
    strip, excess = strips[0].numpy(), networks(strips, fwhm)[0][0].numpy()
    rows, columns = networks.shape
    along = (np.arange(columns) - (columns - 1) / 2) * scale
    extent = (-columns * scale / 2, columns * scale / 2, -rows * scale / 2, rows * scale / 2)

    figure = _figure(10.0, 4.4)
    seen, predicted, curve = figure.subplots(3, 1, sharex=True, height_ratios=(1, 1, 1.7))
    for axes, values, name in ((seen, strip, "image"), (predicted, excess, "predicted\nexcess")):
        shown = np.arcsinh(values / 2)
        limits = {"vmin": -0.5, "vmax": max(float(np.nanmax(shown)), 1.0)}
        axes.imshow(shown, extent=extent, origin="lower", cmap="magma", aspect="auto", **limits)
        axes.set(ylabel=name, yticks=[], ylim=(-16 * scale, 16 * scale))
    near = np.abs(np.arange(rows) - (rows - 1) / 2) <= APERTURE * fwhm
    counts = frame.noise / scale
    curve.plot(
        along, counts * profile(strip[near], fwhm)[0], color="#555555", lw=0.9, label="trail"
    )
    extra = counts * profile(excess.repeat(2, axis=0)[near], fwhm)[0]
    curve.plot(along.reshape(-1, 2).mean(axis=1), extra, color="#d55e00", label="predicted excess")
    curve.set(xlabel="pixels along the trail", ylabel="counts a pixel", xlim=extent[:2])
    curve.legend(loc="upper right", frameon=False)
    shown_length = max(burst["length"], burst["fwhm"])
    seconds = burst["duration"] * shown_length / burst["length"]
    size = f"{1000 * seconds:.0f} ms" if seconds > 0 else f"{shown_length:.1f} pixels long"
    size = f"under {size}" if burst["length"] < burst["fwhm"] else size
    figure.suptitle(
        f"x = {burst['x']:.1f}, y = {burst['y']:.1f}: {burst['excess_flux']:,.0f} counts, {size}, "
        f"{burst['significance']:.0f} sigma" + ", no host trail" * (not burst["has_host"]),
        fontsize="medium",
    )
    return figure


def efficiency_figure(
    magnitudes: Floats, durations: Floats, maps: Mapping[float, Floats]
) -> "Figure":
    """Draw, for each change of magnitude, a map of efficiency[magnitude, duration]."""
    figure = _figure(5.0 * len(maps), 4.2)
    panels = figure.subplots(1, len(maps), sharey=True, squeeze=False)[0]
    for axes, (change, shares) in zip(panels, maps.items(), strict=True):
        axes.imshow(shares, vmin=0, vmax=1, aspect="auto", cmap="viridis")
        for (row, column), share in np.ndenumerate(shares):
            colour = "black" if share > 0.6 else "white"
            axes.text(column, row, f"{100 * share:.0f}", ha="center", va="center", color=colour)
        axes.set_xticks(range(len(durations)), [f"{1000 * value:.0f}" for value in durations])
        axes.set_yticks(range(len(magnitudes)), [f"{value:.3g}" for value in magnitudes])
        axes.set(xlabel="duration (ms)", title=f"Percent found, change of {change:g} mag")
    panels[0].set_ylabel("star's magnitude")
    return figure


def _figure(width: float, height: float) -> "Figure":
    figure: Figure = require("matplotlib.figure", extra="plot").Figure(
        (width, height), layout="constrained"
    )
    return figure
