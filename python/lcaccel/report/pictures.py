"""Each row's picture: the numbers that the page plots for a candidate, or a PNG of a burst."""

import base64
import io
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcaccel.curves import LightCurves
from lcaccel.errors import require
from lcaccel.kernels.fit import fit
from lcaccel.results import Results
from lcaccel.sketch import Series, one_curve, sketch

_DPI = 100
# A longer curve keeps this many points about its peak and its anomaly, and as many of the others.
_KEPT_POINTS = 5000


def plot_data(curve: LightCurves) -> dict[str, Any]:
    """Return what plots.js draws. Arrays are float32, with times from the `origin`."""
    curve = one_curve(curve, None)
    picture = sketch(curve, fit(curve, draws=True, threads=1))
    origin = float(np.mean(picture.views[-1]))
    centres = [origin, picture.anomaly_time or origin]
    series = [_series_data(own, _kept(own, curve.time, centres), origin) for own in picture.series]
    views = [
        {
            "time": [float(end - picture.epoch) for end in view.padded()],
            "value": picture.value_range(view, residual=False),
            "residual": picture.value_range(view, residual=True),
        }
        for view in picture.views
    ]
    return {
        "origin": origin - picture.epoch,
        "views": views,
        "series": series,
        "isMag": curve.is_mag,
        "timeLabel": picture.time_label,
        "anomaly": picture.anomaly_time and picture.anomaly_time - picture.epoch,
        "omitted": curve.time.size - sum(own["points"] for own in series),
    }


def _distance(time: NDArray[Any], centres: list[float]) -> NDArray[Any]:
    nearest: NDArray[Any] = np.abs(time[:, None] - centres).min(axis=1)
    return nearest


def _kept(series: Series, all_times: NDArray[Any], centres: list[float]) -> NDArray[np.bool_]:
    if all_times.size <= 2 * _KEPT_POINTS:
        return np.ones(series.time.size, bool)
    reach = np.partition(_distance(all_times, centres), _KEPT_POINTS)[_KEPT_POINTS]
    kept: NDArray[np.bool_] = (_distance(series.time, centres) < reach) | series.outlier
    kept[:: all_times.size // _KEPT_POINTS] = True
    return kept


def _series_data(series: Series, rows: NDArray[np.bool_], origin: float) -> dict[str, Any]:
    error = np.zeros(len(rows)) if series.error is None else series.error
    # Differences from the median keep their digits in float32, whatever a flux's offset.
    level = float(np.median(series.value))
    return {
        "name": series.name,
        "colour": series.colour,
        "points": int(rows.sum()),
        "level": level,
        "time": _packed(series.time[rows] - origin),
        "value": _packed(series.value[rows] - level),
        "error": _packed(error[rows]),
        "residual": _packed(series.residual[rows]),
        "outliers": np.flatnonzero(series.outlier[rows]).tolist(),
        "fitTime": _packed(series.fit_time - origin),
        "fit": [_packed(curve - level) for curve in series.fit],
    }


def _packed(values: NDArray[Any]) -> str:
    with np.errstate(over="ignore"):
        return base64.b64encode(values.astype("<f4").tobytes()).decode()


def burst_pictures(bursts: Results, images: Any) -> Iterator[str]:
    """Yield a PNG for each row, in base 64."""
    from lcaccel.trails.plot import burst_figure

    canvas = require("matplotlib.backends.backend_agg", extra="plot").FigureCanvasAgg
    pillow = require("PIL.Image", extra="plot")
    for row in range(len(bursts)):
        image = images.get(bursts["file"][row]) if isinstance(images, Mapping) else images
        figure = burst_figure(bursts, row, image)
        figure.set_dpi(_DPI)
        pixels, size = canvas(figure).print_to_buffer()
        # A palette makes the page a third of the size.
        picture = pillow.frombytes("RGBA", size, pixels).convert("RGB")
        file = io.BytesIO()
        picture.quantize(256, pillow.Quantize.MAXCOVERAGE).save(file, "png")
        yield base64.b64encode(file.getvalue()).decode()
