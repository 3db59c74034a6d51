"""What the commands that search many files share: options, output and exit status."""

import argparse
import contextlib
import functools
import logging
import operator
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from lcaccel.batch import Outcome, map_files, store
from lcaccel.batch.runner import Job, Task, digest_of
from lcaccel.cli import _columns
from lcaccel.curves import LightCurves
from lcaccel.finding import stamp
from lcaccel.io.account import counted
from lcaccel.io.files.reading import describe
from lcaccel.paths import check_output
from lcaccel.results import Results, format_cell
from lcaccel.results import files as result_files
from lcaccel.threads import thread_count


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add ``-o``, ``--threads`` and ``--scheduler``."""
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        help=f"results file: {', '.join(result_files.SUFFIXES)} (default: print a table)",
    )
    parser.add_argument("--threads", type=int, metavar="N", help="default: every usable CPU")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    add_overwrite(parser)


def add_overwrite(parser: argparse.ArgumentParser) -> None:
    """Add ``--overwrite``, for `paths.check_output`."""
    parser.add_argument(
        "--overwrite", action="store_true", help="replace a file that this command did not write"
    )


def run_files(
    args: argparse.Namespace,
    search: Callable[[str], Results],
    paths: Sequence[str],
    *,
    settings: str,
    combine: Callable[[list[dict[str, str]]], Mapping[str, str]] = operator.itemgetter(0),
) -> int:
    """Search each file, write all the results in the files' order, and return the exit status.

    `search` must be picklable, and return the same columns for every file. It is given an absolute
    path; in a column ``file``, that path is replaced by the one in `paths`. `settings` is
    everything but the file that the results depend on. `combine` makes the output's meta from
    that of each file's results.
    """
    check_destination(args.output, paths, getattr(args, "overwrite", False))
    tasks = [
        Task(
            path,
            functools.partial(_search, search, os.path.abspath(path), path),
            digest_of(path, stamp(path)),
        )
        for path in paths
    ]
    with Job(args.output, settings, scheduler=args.scheduler) as job:
        done = [folder / "results" for folder in job.run(tasks) if folder]
        if done:
            meta = combine([result_files.meta_of(store.load(path).schema) for path in done])
            schema = result_files.with_meta(store.load(done[0]).schema, meta)
            deliver(args.output, schema, map(store.load, done))
        return finish(job, args.output if done else None)


def _search(search: Callable[[str], Results], path: str, as_given: str, folder: Path) -> None:
    results = search(path)
    columns = {name: results[name] for name in results.columns}
    if "file" in columns:
        columns["file"] = columns["file"].astype(object)
        columns["file"][columns["file"] == path] = as_given
    store.save(folder / "results", Results(columns, results.meta).to_arrow())


def check_destination(output: str | None, inputs: Sequence[str], overwrite: bool = False) -> None:
    """Refuse a results file that cannot be written, before any work is done."""
    if output is not None:
        result_files.check_suffix(output)
        check_output(output, inputs, mark=result_files.MARK, overwrite=overwrite)


def run_curves(
    args: argparse.Namespace, function: Callable[[LightCurves], Results], *, settings: str
) -> int:
    """Apply a function to the curves in `args.paths`, and return the exit status."""
    return run_search(args, functools.partial(map_files, function, settings=settings))


def run_search(args: argparse.Namespace, search: Callable[..., Outcome]) -> int:
    """Call `map_files`, or one like it, with a command's options, and say what it did."""
    if getattr(args, "describe", False):
        for line in str(describe(args.paths, **_columns.keywords(args))).splitlines():
            print(format_cell("id", line))
        return 0
    if args.threads is not None:
        pa.set_cpu_count(thread_count(args.threads))
    options = {name: getattr(args, name) for name in ("threads", "scheduler", "overwrite")}
    with _warnings_said():
        outcome = search(
            args.paths, args.output or _Printer(), **options, **_columns.keywords(args)
        )
    if outcome.account.plans:
        for line in str(outcome.account).splitlines():
            say(line)
        counts = ", ".join(f"{count:,} {word}" for word, count in sorted(outcome.counts.items()))
        say(counted(outcome.counts.total(), "object") + (f": {counts}" if counts else ""))
    return _status(outcome, args.output if outcome.account.plans else None)


@contextlib.contextmanager
def _warnings_said() -> Iterator[None]:
    handler = logging.Handler(logging.WARNING)
    handler.emit = lambda record: say(record.getMessage())  # type: ignore[method-assign]
    logging.getLogger("lcaccel").addHandler(handler)
    try:
        yield
    finally:
        logging.getLogger("lcaccel").removeHandler(handler)


class _Printer:
    """Prints results that come in pieces, under one header."""

    has_begun = False

    def __call__(self, results: Results) -> None:
        encoding = sys.stdout.encoding or "utf-8"
        text = results.to_text().encode(encoding, "backslashreplace").decode(encoding)
        print(text.partition("\n")[2] if self.has_begun else text)
        self.has_begun = True


def deliver(output: str | None, schema: Any, tables: Iterable[Any]) -> None:
    """Write Arrow tables to the output file, or print them."""
    if output is not None:
        result_files.write_tables(output, schema, tables)
        return
    printer = _Printer()
    for table in result_files.gathered(schema, tables):
        printer(Results.from_arrow(table))


def finish(job: Job, written: str | None) -> int:
    """Say what failed and what was resumed, and return the exit status."""
    for name, reason in job.failures:
        say(f"failed: {name}: {reason.removeprefix(f'{name}: ')}")
    return _status(job, written)


def _status(run: Job | Outcome, written: str | None) -> int:
    if run.reused:
        say(f"resumed: {run.reused:,} finished parts of an earlier run were reused")
    if run.failures and written:
        say(f"{written} lacks the {len(run.failures):,} that failed; mend them and run again")
    return 1 if run.failures else 0


def say(text: str) -> None:
    """Print a line on standard error, with no character that could steer the terminal."""
    print(format_cell("id", text), file=sys.stderr)
