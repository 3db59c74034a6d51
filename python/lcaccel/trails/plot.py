"""Pictures of events, and the paper's efficiency maps. Needs the `plot` and `torch` extras."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from lcaccel.errors import InputError, require
from lcaccel.paths import StrPath
from lcaccel.results import Results
from lcaccel.trails import require_torch

require_torch()

from lcaccel.trails import sky  # noqa: E402
from lcaccel.trails.frame import Floats, Frame, block_mean  # noqa: E402
from lcaccel.trails.images import one_exposure  # noqa: E402
from lcaccel.trails.model import load_model  # noqa: E402
from lcaccel.trails.noise import grain  # noqa: E402
from lcaccel.trails.strips import APERTURE, arcs, centred, cut, profile  # noqa: E402
from lcaccel.trails.survey import MAX_FWHM  # noqa: E402
from lcaccel.trails.track import Track  # noqa: E402

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PICTURE_MARK = "lcaccel trails"  # the metadata of the commands' pictures
_AROUND = 256  # pixels to each side of an event that give its sky and noise


def burst_figure(
    results: Results, row: int, image: Any = None, *, model: StrPath = "default"
) -> "Figure":
    """Draw one event: the image along its trail, the predicted change, and the trail's profile.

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
    top, left = (max(round(burst[axis]) - _AROUND * scale, 0) for axis in "yx")
    around = pixels[top : top + 2 * _AROUND * scale, left : left + 2 * _AROUND * scale]
    frame = Frame.of(*sky.level(block_mean(around, scale) * scale**2), scale)
    place = frame.from_image(complex(burst["x"] - left, burst["y"] - top))
    angle, fwhm = math.radians(burst["angle"]), burst["fwhm"] / scale
    kind = burst.get("kind", "burst")  # The first release's results have only bursts.
    sign = -1.0 if kind == "dip" else 1.0
    track = Track(angle=angle, fwhm=fwhm, grain=grain(frame, angle, fwhm))
    strip = cut(
        frame.pixels, arcs(place, angle, 0.0, centred(networks.shape[1])), angle, networks.shape[0]
    )
    excess = (
        track.grain * networks(strip[None] / np.float32(track.grain), track, np.array([sign]))[0][0]
    )
    change = "predicted loss" if kind == "dip" else "predicted excess"
    rows, columns = networks.shape
    along = centred(columns) * scale
    extent = (-columns * scale / 2, columns * scale / 2, -rows * scale / 2, rows * scale / 2)

    figure = _figure(10.0, 4.4)
    seen, predicted, curve = figure.subplots(3, 1, sharex=True, height_ratios=(1, 1, 1.7))
    for axes, values, name in (
        (seen, strip, "image"),
        (predicted, excess, change.replace(" ", "\n")),
    ):
        shown = np.arcsinh(values / 2)
        limits = {"vmin": -0.5, "vmax": max(float(np.nanmax(shown)), 1.0)}
        axes.imshow(shown, extent=extent, origin="lower", cmap="magma", aspect="auto", **limits)
        axes.set(ylabel=name, yticks=[], ylim=np.array([-0.5, 0.5]) * min(rows, 32) * scale)
    near = np.abs(centred(rows)) <= APERTURE * fwhm
    counts = frame.noise / scale
    curve.plot(
        along, counts * profile(strip[near], fwhm)[0], color="#555555", lw=0.9, label="trail"
    )
    extra = counts * profile(excess.repeat(2, axis=0)[near], fwhm)[0]
    curve.plot(along.reshape(-1, 2).mean(axis=1), extra, color="#d55e00", label=change)
    curve.set(xlabel="pixels along the trail", ylabel="counts a pixel", xlim=extent[:2])
    curve.legend(frameon=False)
    shown_length = max(burst["length"], burst["fwhm"])
    seconds = burst["duration"] * shown_length / burst["length"]
    size = f"{1000 * seconds:.0f} ms" if seconds > 0 else f"{shown_length:.1f} pixels long"
    size = f"under {size}" if burst["length"] < burst["fwhm"] else size
    figure.suptitle(
        f"{kind.capitalize()} at x = {burst['x']:.1f}, y = {burst['y']:.1f}: "
        f"{burst['excess_flux']:,.0f} counts, {size}, "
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
