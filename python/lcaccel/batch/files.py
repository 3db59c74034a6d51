"""Search any number of light-curve files in bounded memory, and resume after a crash."""

import collections
import dataclasses
import functools
import json
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow.compute as pc

from lcaccel import arrow, models
from lcaccel.batch import damage
from lcaccel.batch.runner import Failure, Job
from lcaccel.batch.schedule import Scores
from lcaccel.batch.segments import Search
from lcaccel.classification import classify
from lcaccel.curves import LightCurves
from lcaccel.errors import InputError
from lcaccel.io.account import Account
from lcaccel.io.files.names import find_sources
from lcaccel.io.tables.plan import Overrides
from lcaccel.paths import StrPath, check_output, has_mark
from lcaccel.results import Results
from lcaccel.results import files as result_files
from lcaccel.threads import thread_count

# Each holds a segment in memory.
_MAX_SIDE_BY_SIDE = 3
_PATHS_RECORDED = 20
_LOG = logging.getLogger("lcaccel")


@dataclasses.dataclass
class Outcome:
    """What a run over files did.

    Attributes
    ----------
    account : the columns that were used and ignored, and the rows dropped
    counts : the number of objects with each verdict, or else with each status
    failures : the name of each file or object that was left out, and the reason
    reused : how many finished parts of an earlier run were not done again
    """

    account: Account
    counts: collections.Counter[str]
    failures: list[Failure]
    reused: int


def classify_files(
    paths: StrPath | Iterable[StrPath],
    output: StrPath | Callable[[Results], object],
    model: StrPath = "default",
    threads: int | None = None,
    *,
    scheduler: str | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Outcome:
    """Classify files of any size, as ``lcaccel classify`` does.

    Parameters
    ----------
    paths, output, threads, scheduler, overwrite
        As for `map_files`.
    model : {"default", "belokurov03"} or path
    **options
        The keywords of `lcaccel.read` that name columns, and those of `lcaccel.classify`, such as
        ``prior``, which may be a number or the name of a column.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "star.dat").write_text("2127.5 16.3 0.01")
    ...     dict(classify_files(folder, f"{folder}/results.parquet").counts)
    {'unusable': 1}
    """
    columns = {name: options.pop(name) for name in Overrides._fields if name in options}
    if isinstance(prior := options.get("prior"), str):
        columns["keep"] = list(dict.fromkeys([*Overrides.of(columns).keep, prior]))
    # A cluster's workers have their own working folders.
    name = os.path.abspath(model) if os.path.isfile(model) else os.fspath(model)
    digest = models.load(name).digest
    function = functools.partial(_classify, name, digest, threads, options)
    settings = repr((digest, sorted(options.items())))
    return map_files(
        function,
        paths,
        output,
        settings=settings,
        threads=threads,
        scheduler=scheduler,
        overwrite=overwrite,
        **columns,
    )


def _classify(
    name: str, digest: str, threads: int | None, options: dict[str, Any], curves: LightCurves
) -> Results:
    model = models.load(name)
    if model.digest != digest:
        raise InputError(f"the model {name} is not the one that the job began with")
    return classify(curves, model, threads, **options)


def map_files(
    function: Callable[[LightCurves], Results],
    paths: StrPath | Iterable[StrPath],
    output: StrPath | Callable[[Results], object],
    *,
    settings: str,
    threads: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    **column_overrides: Any,
) -> Outcome:
    """Apply a function to every object in some files, a million points or two at a time.

    A file that cannot be read is logged as a warning and listed in the outcome, and the objects
    that it may have held points of get the status "incomplete".

    Parameters
    ----------
    function : callable
        Such as `lcaccel.fit`. It gives a row for each curve, with ``id``, ``status``, ``n_points``
        and ``n_dropped``. For a cluster it must be picklable.
    paths : path or iterable of paths
        Files, folders and globs.
    output : path or callable
        A results file, and then a run that was killed goes on from what it finished. Or a function
        that is given the `Results` in pieces, in order, and at least once.
    settings : str
        Everything but the files that the results depend on. Work is reused only if it is the same.
    threads : int, optional
    scheduler : str, optional
        The address of a Dask scheduler.
    overwrite : bool
        Whether to replace a file that does not hold results of lcaccel's.
    **column_overrides
        As for `lcaccel.read`.
    """
    given, passed_over = Overrides.of(column_overrides), list[str]()
    paths = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    file = None if callable(output) else output
    is_rerun = file is not None and os.path.isfile(file) and has_mark(file, result_files.MARK)
    objects = find_sources(paths, given.join, passed_over, file if is_rerun else None)
    if file is not None:
        result_files.check_suffix(file)
        inputs = [
            source.path for group in (objects[:1] if is_rerun else objects) for source in group
        ]
        check_output(file, inputs, mark=result_files.MARK, overwrite=overwrite)
    if scheduler:
        objects = [[s._replace(path=os.path.abspath(s.path)) for s in group] for group in objects]
    # This refuses a wrong option before any work, and gives the columns if there is no object.
    nothing = LightCurves(
        [], flux=[], offsets=[0], properties=dict.fromkeys(given.keep, np.empty(0))
    )
    empty = function(nothing).to_arrow().schema

    side_by_side = min(thread_count(threads), _MAX_SIDE_BY_SIDE)
    with Job(file, repr((settings, given)), scheduler=scheduler, side_by_side=side_by_side) as job:
        scores = Scores(job, objects, Search(function, given, threads), empty)
        scores.account.passed_over = passed_over
        outcome = Outcome(scores.account, collections.Counter(), job.failures, job.reused)
        for name, reason in job.failures:
            _LOG.warning("failed: %s: %s", name, reason.removeprefix(f"{name}: "))
        if scores.account.plans or not job.failures:
            meta = result_files.meta_of(empty) | _provenance(paths, file, column_overrides, job)
            schema = result_files.with_meta(scores.schema, meta)
            lacking = damage.touched(objects, scores.failed, given) if scores.failed else set()
            tables = _finished(
                result_files.gathered(scores.schema, scores.tables()), lacking, outcome
            )
            if callable(output):
                for table in tables:
                    output(Results.from_arrow(table.replace_schema_metadata(schema.metadata)))
            else:
                result_files.write_tables(output, schema, tables)
        return outcome


def _provenance(
    paths: list[StrPath], output: StrPath | None, columns: Mapping[str, Any], job: Job
) -> dict[str, str]:
    meta = {"failures": str(len(job.failures))} if job.failures else {}
    if output is not None and len(paths) <= _PATHS_RECORDED:
        # Relative, so that the file shows no home folder and can move with its inputs.
        folder = os.path.dirname(os.path.realpath(output))
        whole = (os.path.realpath(os.path.expanduser(path)) for path in paths)
        meta["inputs"] = json.dumps([os.path.relpath(path, folder) for path in whole])
    return meta | ({"columns": json.dumps(dict(columns))} if columns else {})


def _finished(tables: Iterable[Any], lacking: set[str] | None, outcome: Outcome) -> Iterator[Any]:
    """Mark the objects that may lack points, which is all if `lacking` is None, and count."""
    for table in tables:
        if lacking is None or lacking:
            status = arrow.to_numpy(table["status"])
            ids = table["id"].to_pylist()
            status[[lacking is None or str(name) in lacking for name in ids]] = "incomplete"
            table = table.set_column(
                table.schema.get_field_index("status"), "status", arrow.from_numpy(status)
            )
        outcome.account.used += int(arrow.to_numpy(table["n_points"]).sum())
        counted = table["verdict" if "verdict" in table.column_names else "status"]
        outcome.counts.update(
            {e["values"]: e["counts"] for e in pc.value_counts(counted).to_pylist()}
        )
        yield table
