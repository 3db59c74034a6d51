"""What the commands that search many files share: options, output and exit status."""

import argparse
import functools
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from lcaccel.batch import store
from lcaccel.batch.runner import Job, Task, digest_of
from lcaccel.curves import LightCurves
from lcaccel.finding import stamp
from lcaccel.paths import check_output
from lcaccel.results import Results, format_cell
from lcaccel.results import files as result_files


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
) -> int:
    """Search each file, write all the results in the files' order, and return the exit status.

    `search` must be picklable, and return the same columns for every file. It is given an absolute
    path; in a column ``file``, that path is replaced by the one in `paths`. `settings` is
    everything but the file that the results depend on.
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
            deliver(args.output, store.load(done[0]).schema, map(store.load, done))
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
    from lcaccel.cli import classify

    return classify.run_curves(args, function, settings)


def deliver(output: str | None, schema: Any, tables: Iterable[Any]) -> None:
    """Write Arrow tables to the output file, or print them."""
    if output is not None:
        result_files.write_tables(output, schema, tables)
        return
    for number, table in enumerate(result_files.gathered(schema, tables)):
        encoding = sys.stdout.encoding or "utf-8"
        text = (
            Results.from_arrow(table)
            .to_text()
            .encode(encoding, "backslashreplace")
            .decode(encoding)
        )
        print(text.partition("\n")[2] if number else text)


def finish(job: Job, written: str | None) -> int:
    """Say what was resumed and what failed, and return the exit status."""
    if job.reused:
        say(f"resumed: {job.reused:,} finished parts of an earlier run were reused")
    for name, reason in job.failures:
        say(f"failed: {name}: {reason.removeprefix(f'{name}: ')}")
    if job.failures and written:
        say(f"{written} lacks the {len(job.failures):,} that failed; mend them and run again")
    return 1 if job.failures else 0


def say(text: str) -> None:
    """Print a line on standard error, with no character that could steer the terminal."""
    print(format_cell("id", text), file=sys.stderr)
