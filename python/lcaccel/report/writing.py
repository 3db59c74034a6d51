"""From results and their data to a page."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from lcaccel.curves import LightCurves
from lcaccel.errors import InputError
from lcaccel.io.tables.convert import as_curves
from lcaccel.kernels.fit import measure_rows
from lcaccel.paths import StrPath, atomic_path
from lcaccel.report.page import render
from lcaccel.report.pictures import burst_pictures, plot_data
from lcaccel.report.rank import TOP, Choice, holds_bursts
from lcaccel.results import Results
from lcaccel.threads import thread_count


def write_report(
    results: Results,
    path: StrPath,
    data: Any = None,
    *,
    top: int = TOP,
    min_probability: float | None = None,
    show: str = "mixed",
    title: str | None = None,
) -> int:
    """Write one HTML page of candidates or bursts, with a plot of each.

    The page needs no network. Its rows can be sorted, filtered, annotated, accepted and rejected,
    and the accepted ones exported as CSV.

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
    show : {"mixed", "doubtful", "anomalous", "rising", "likeliest"}
        The default takes a row from each of the four groups in turn. The doubtful are under 0.99,
        from the nearest to 0.5 on.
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
    choice = Choice(top, min_probability, show)
    passing = choice.passing(results)
    chosen = choice.chosen(passing)
    if not holds_bursts(results):
        if data is None:
            raise InputError("a report of candidates needs the light curves that were classified")
        data = as_curves(data)
    write_page(chosen, path, data, passing=len(passing), total=len(results), title=title)
    return len(chosen)


def write_page(
    chosen: Results, path: StrPath, data: Any, *, passing: int, total: int, title: str | None = None
) -> None:
    """Write a page of rows that are already chosen. Candidates' `data` are `LightCurves`."""
    pictures: Iterable[Any]
    if holds_bursts(chosen):
        pictures = burst_pictures(chosen, data)
        title, summary = title or "Bursts in star trails", f"{passing:,} bursts and dips"
    else:
        curves = curves_named(data, chosen["id"].astype(str))
        chosen, pictures = _completed(chosen, curves), map(plot_data, curves)
        title = title or "Microlensing candidates"
        summary = f"{passing:,} candidates among {total:,} objects"
    if len(chosen) < passing:
        summary += f"; {len(chosen):,} are shown"
    pictures = tqdm(pictures, "drawing", len(chosen), leave=False, disable=None)
    with atomic_path(path) as temporary, open(temporary, "wb") as file:
        for part in render(chosen, pictures, title, summary):
            file.write(part.encode(errors="backslashreplace"))


def curves_named(curves: LightCurves, names: NDArray[np.str_]) -> LightCurves:
    """Return the curves whose ids, as text, are these, in this order."""
    known = curves.ids.astype(str)
    row_of = {known[row]: row for row in np.flatnonzero(np.isin(known, names))}
    if missing := [name for name in names.tolist() if name not in row_of]:
        raise InputError(
            f"{len(missing)} of the candidates, such as {missing[0]!r}, are not among the light "
            "curves; give the same inputs and columns as were classified"
        )
    return curves[[row_of[name] for name in names]]


def _completed(chosen: Results, curves: LightCurves) -> Results:
    """Add the coordinates, and the plotted fit's values where the results have no posterior."""
    columns = {name: chosen[name] for name in chosen.columns}
    if "t_E_low" not in chosen or np.isnan(chosen["t_E_low"]).any():
        columns |= measure_rows(curves, np.arange(len(curves)), thread_count(None))
    place = {name: curves.properties[name] for name in ("ra", "dec") if name in curves.properties}
    return Results(columns | {k: v for k, v in place.items() if k not in columns}, chosen.meta)
