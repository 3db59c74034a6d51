"""Choose the rows of a report, and draw a picture of each."""

import io
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from lcaccel.batch.progress import progress
from lcaccel.classification import REVIEW_FROM
from lcaccel.curves import LightCurves
from lcaccel.errors import InputError, require
from lcaccel.io.tables.convert import as_curves
from lcaccel.paths import StrPath, atomic_path
from lcaccel.plotting import SIZE, plot
from lcaccel.report.page import render
from lcaccel.results import Results

TOP = 200

_DPI = 100


def write_report(
    results: Results,
    path: StrPath,
    data: Any = None,
    *,
    top: int = TOP,
    min_probability: float | None = None,
    title: str | None = None,
) -> int:
    """Write one HTML page of ranked candidates or bursts, with a plot of each.

    The page needs no network. Its rows can be sorted, filtered, accepted and rejected, and the
    accepted ones exported as CSV.

    Parameters
    ----------
    results : Results
        From `lcaccel.classify` or `lcaccel.trails.detect`.
    path : path
        The page to write, whole or not at all.
    data : optional
        For candidates, the light curves that were classified, in any container. For bursts, the
        image, or a mapping of images by the ``file`` column; by default those files are read.
    top : int
        The most rows to show.
    min_probability : float, optional
        The default is 0.2 for candidates, where "review" begins, and 0 for bursts.
    title : str, optional

    Returns
    -------
    int
        The number of rows on the page.

    Examples
    --------
    >>> import lcaccel, tempfile
    >>> t = np.linspace(0, 600, 300)
    >>> noise = np.random.default_rng(0).normal(size=300)
    >>> curve = {"time": t, "flux": 50 * lcaccel.magnification(t, 280, 20, 0.2) + noise}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_report(lcaccel.classify(curve), f"{folder}/report.html", curve)
    1
    """
    chosen, passing = rank(results, top, min_probability)
    if not holds_bursts(results):
        if data is None:
            raise InputError("a report of candidates needs the light curves that were classified")
        curves = as_curves(data)
        ids = curves.ids.astype(str)
        rows = np.flatnonzero(np.isin(ids, chosen["id"].astype(str)))
        data = {str(ids[row]): curves[row] for row in rows}
    write_page(chosen, path, data, passing=passing, total=len(results), title=title)
    return len(chosen)


def holds_bursts(results: Results) -> bool:
    """Return whether these are results of the search for bursts, or refuse them if of neither."""
    bursts = all(name in results for name in ("file", "x", "y"))
    if "probability" not in results or not (bursts or "id" in results):
        raise InputError(
            "a report is made from the results of classify or trails, but the columns are "
            + ", ".join(results.columns)
        )
    return bursts


def rank(results: Results, top: int, min_probability: float | None) -> tuple[Results, int]:
    """Return the likeliest rows, best first, and how many reach the least probability."""
    bursts = holds_bursts(results)
    least = (0.0 if bursts else REVIEW_FROM) if min_probability is None else min_probability
    if top < 1 or not 0 <= least <= 1:
        raise InputError(
            f"top must be positive and min_probability from 0 to 1, not {top}, {least}"
        )
    rows = np.flatnonzero(results["probability"] >= least)
    order = np.argsort(-results["probability"][rows], kind="stable")
    return results[rows[order[:top]]], len(rows)


def write_page(
    chosen: Results, path: StrPath, data: Any, *, passing: int, total: int, title: str | None = None
) -> None:
    """Write a page of rows that are already ranked. Candidates' `data` maps ids to curves."""
    bursts = holds_bursts(chosen)
    draw = _burst_drawer(chosen, data) if bursts else _curve_drawer(chosen, data)
    noun = "bursts" if bursts else "candidates"
    summary = f"{passing:,} {noun}" + f" among {total:,} objects" * (not bursts)
    summary += f"; the likeliest {len(chosen):,} are shown" * (len(chosen) < passing)
    title = title or ("Bursts in star trails" if bursts else "Microlensing candidates")
    with atomic_path(path) as temporary, open(temporary, "wb") as file:
        for part in render(chosen, _pictures(draw, len(chosen)), title, summary):
            file.write(part.encode(errors="backslashreplace"))


def _curve_drawer(chosen: Results, curves: Mapping[str, LightCurves]) -> Callable[[int], Any]:
    names = [str(name) for name in chosen["id"].tolist()]
    if missing := [name for name in names if name not in curves]:
        raise InputError(
            f"{len(missing)} of the candidates, such as {missing[0]!r}, are not among the light "
            "curves; give the same inputs and columns as were classified"
        )
    figure = require("matplotlib.figure", extra="plot").Figure
    # The id is beside the picture, in a font that has every alphabet.
    return lambda row: plot(curves[names[row]].named(None), figure=figure(SIZE))


def _burst_drawer(chosen: Results, images: Any) -> Callable[[int], Any]:
    from lcaccel.trails.plot import burst_figure

    if isinstance(images, Mapping):
        return lambda row: burst_figure(chosen, row, images.get(chosen["file"][row]))
    return lambda row: burst_figure(chosen, row, images)


def _pictures(draw: Callable[[int], Any], count: int) -> Iterator[bytes]:
    """Yield a PNG for each row."""
    canvas = require("matplotlib.backends.backend_agg", extra="plot").FigureCanvasAgg
    image = require("PIL.Image", extra="plot")
    with progress(count, "drawing") as advance:
        for row in range(count):
            figure = draw(row)
            figure.set_dpi(_DPI)
            pixels, size = canvas(figure).print_to_buffer()
            # A palette makes the page a third of the size.
            picture = image.frombytes("RGBA", size, pixels).convert("RGB")
            file = io.BytesIO()
            picture.quantize(256, image.Quantize.MAXCOVERAGE).save(file, "png")
            advance()
            yield file.getvalue()
