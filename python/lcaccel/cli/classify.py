"""`lcaccel classify`: files of light curves in, a table of results out."""

import argparse
import collections
import json
import os
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from lcaccel import arrow, models
from lcaccel.batch.classify_files import Survey
from lcaccel.batch.runner import Job
from lcaccel.batch.segments import AsArrow, Scorer
from lcaccel.cli import _batch, _columns
from lcaccel.curves import LightCurves
from lcaccel.finding import find_files
from lcaccel.io.files.stream import SUFFIXES
from lcaccel.io.tables.plan import Overrides
from lcaccel.paths import has_mark
from lcaccel.results import Results
from lcaccel.results import files as result_files
from lcaccel.threads import thread_count

# Each holds a segment in memory.
_MAX_SIDE_BY_SIDE = 3
_PATHS_RECORDED = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's options."""
    parser.add_argument("paths", nargs="+", metavar="PATH", help="files, folders or globs")
    _batch.add_arguments(parser)
    parser.add_argument("--model", default="default", help="default, belokurov03 or a model file")
    parser.add_argument("--prior", type=float, help="the share of objects expected to be events")
    _columns.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """Classify the files, and return 1 if any could not be."""
    model = os.path.abspath(args.model) if os.path.isfile(args.model) else args.model
    scorer = Scorer(model, models.load(model).digest, args.prior, args.threads)
    return run_curves(args, scorer.__call__, repr((scorer.digest, args.prior)))


def run_curves(
    args: argparse.Namespace, function: Callable[[LightCurves], Results], settings: str
) -> int:
    """Apply a function to the curves in `args.paths`, and return the exit status."""
    given = Overrides.of(_columns.keywords(args))
    passed_over: list[str] = []
    paths = _inputs(args, given, passed_over)
    threads = thread_count(args.threads)
    side_by_side = min(threads, _MAX_SIDE_BY_SIDE)
    if args.threads is not None:
        pa.set_cpu_count(threads)
    scorer = AsArrow(function, args.threads)
    if args.scheduler:  # The workers have their own working folders.
        paths = [os.path.abspath(path) for path in paths]
    scorer(LightCurves([], flux=[], offsets=[0]))  # Refuses a wrong prior before any work.

    settings = repr((settings, given))
    with Job(args.output, settings, scheduler=args.scheduler, side_by_side=side_by_side) as job:
        survey = Survey(job, paths, given, scorer)
        if not survey.columns and job.failures:
            return _batch.finish(job, None)
        tally = collections.Counter[str]()
        schema = result_files.with_meta(survey.schema, _provenance(args, survey, job))
        _batch.deliver(args.output, schema, _tallied(survey, tally))

        for columns, count in survey.columns.items():
            _batch.say(f"{_count(count, 'file')}: {columns}")
        if passed_over:
            _batch.say(f"passed over {_count(len(passed_over), 'file')}, such as {passed_over[0]}")
        used = tally.pop("points", 0)
        _batch.say(f"{_count(used, 'row')} used, {survey.rows - used:,} dropped")
        verdicts = ", ".join(f"{count:,} {verdict}" for verdict, count in sorted(tally.items()))
        _batch.say(_count(tally.total(), "object") + f": {verdicts}" * bool(tally))
        return _batch.finish(job, args.output)


def _inputs(args: argparse.Namespace, given: Overrides, passed_over: list[str]) -> list[str]:
    """Return the input files, once sure that the output will replace no light curves."""
    paths = find_files(args.paths, SUFFIXES, passed_over)
    output, named = args.output, paths
    if output is not None and os.path.isfile(output) and has_mark(output, result_files.MARK):
        paths = result_files.without(paths, output)
        named = paths[:1]
    _batch.check_destination(output, named, args.overwrite)
    return paths


def _provenance(args: argparse.Namespace, survey: Survey, job: Job) -> dict[str, str]:
    meta = result_files.meta_of(survey.schema)
    if args.output and len(args.paths) <= _PATHS_RECORDED:
        # Relative, so that the file shows no home folder and can move with its inputs.
        folder = os.path.dirname(os.path.realpath(args.output))
        paths = [
            os.path.relpath(os.path.realpath(os.path.expanduser(p)), folder) for p in args.paths
        ]
        meta["inputs"] = json.dumps(paths)
    if columns := _columns.keywords(args):
        meta["columns"] = json.dumps(columns)
    if job.failures:
        meta["failures"] = str(len(job.failures))
    return meta


def _tallied(survey: Survey, tally: collections.Counter[str]) -> Iterator[Any]:
    for table in result_files.gathered(survey.schema, survey.tables()):
        tally["points"] += int(arrow.to_numpy(table["n_points"]).sum())
        for entry in pc.value_counts(
            table["verdict" if "verdict" in table.column_names else "status"]
        ).to_pylist():
            tally[entry["values"]] += entry["counts"]
        yield table


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
