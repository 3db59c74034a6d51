"""A report on a file of results, which like its light curves may be larger than memory."""

import collections
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from lcaccel.curves import LightCurves
from lcaccel.errors import InputError
from lcaccel.finding import find_files
from lcaccel.io.files.reading import read
from lcaccel.io.tables.joining import OnError, refuse
from lcaccel.paths import StrPath, check_output, has_mark
from lcaccel.report.page import MARK
from lcaccel.report.rank import TOP, Choice, holds_bursts
from lcaccel.report.writing import curves_named, write_page
from lcaccel.results import Results
from lcaccel.results import files as result_files

_IMAGE_SUFFIXES = (".fits", ".fit", ".fts", ".fz")


def report_on_file(
    results: StrPath,
    path: StrPath,
    inputs: Sequence[StrPath] = (),
    *,
    top: int = TOP,
    min_probability: float | None = None,
    show: str = "mixed",
    overwrite: bool = False,
    **read_options: Any,
) -> tuple[int, int]:
    """Do what ``lcaccel report`` does, and return how many rows are shown, and of how many.

    Parameters
    ----------
    results : path
        A file that ``lcaccel classify`` or ``lcaccel trails`` wrote.
    path : path
        The page. A file that is not one of these pages is replaced only with `overwrite`.
    inputs : sequence of paths
        The light curves or images. The default is those that the results record.
    top, min_probability, show
        As for `write_report`.
    **read_options
        Keywords of `lcaccel.read`. The default columns are those that the results record.
    """
    check_output(path, [results, *inputs], mark=MARK, overwrite=overwrite)
    choice = Choice(top, min_probability, show)
    shortlists, passing, total = [], 0, 0
    for table in result_files.read_tables(results):
        own = choice.passing(Results.from_arrow(table))
        shortlists.append(choice.shortlist(own).to_arrow())
        passing, total = passing + len(own), total + len(table)
    shortlist = pa.concat_tables(shortlists, promote_options="permissive")
    chosen = choice.chosen(Results.from_arrow(shortlist))
    if holds_bursts(chosen):
        data: Any = _images(chosen, results, inputs)
    else:
        data = _curves(chosen, results, inputs, read_options)
    write_page(chosen, path, data, passing=passing, total=total)
    return len(chosen), passing


def _images(chosen: Results, results: StrPath, inputs: Sequence[StrPath]) -> dict[str, str]:
    """Return where each image is now: among the paths given, where it was, or by the results."""
    given = collections.defaultdict(list)
    for path in find_files(inputs, _IMAGE_SUFFIXES) if inputs else ():
        given[os.path.basename(path)].append(path)
    places = {}
    for name in set(chosen["file"].tolist()):
        moved = given[os.path.basename(name)]
        guesses = moved if len(moved) == 1 else [name, os.path.join(os.path.dirname(results), name)]
        places[name] = next(filter(os.path.isfile, guesses), "")
        if not places[name]:
            raise InputError(f"the image {name} is not there; give its folder after the results")
    return places


def _curves(
    chosen: Results, results: StrPath, inputs: Sequence[StrPath], options: dict[str, Any]
) -> LightCurves:
    if not len(chosen):
        return LightCurves([], flux=[], offsets=[0])
    recorded, columns = result_files.recorded_inputs(results, chosen.meta)
    if not (inputs or recorded):
        raise InputError(
            f"{os.fspath(results)} does not record its light curves; name them after it: "
            "lcaccel report RESULTS PATH..."
        )
    return read_candidates(inputs or recorded, chosen["id"], **columns | options)


def read_candidates(
    paths: Sequence[StrPath], ids: Any, on_error: OnError = refuse, **column_overrides: Any
) -> LightCurves:
    """Return some objects' curves, in that order, from folders that may hold results too."""

    def unless_results(name: str, error: InputError) -> None:
        if not (os.path.isfile(name) and has_mark(name, result_files.MARK)):
            on_error(name, error)

    names = np.asarray(ids).astype(str)
    curves = read(paths, ids=names.tolist(), on_error=unless_results, **column_overrides)
    return curves_named(curves, names)
