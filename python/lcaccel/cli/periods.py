"""`lcaccel periods`: files of light curves in, a table of periods out."""

import argparse
import functools

from lcaccel.cli import _batch, _columns
from lcaccel.kernels.periods import best_periods


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's options."""
    parser.add_argument("paths", nargs="+", metavar="PATH", help="files, folders or globs")
    _batch.add_arguments(parser)
    add = parser.add_argument
    add("--minimum-frequency", type=float, metavar="PER_DAY", help="default: 0.1 over the span")
    add("--maximum-frequency", type=float, metavar="PER_DAY", help="default: 25, or more if dense")
    add("--bands", nargs="+", default=[], metavar="BAND", help="add each one's amplitude")
    _columns.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """Search the files, and return 1 if any could not be read."""
    passed_on = ("minimum_frequency", "maximum_frequency", "bands")
    options = {name: getattr(args, name) for name in passed_on}
    function = functools.partial(best_periods, threads=args.threads, **options)
    return _batch.run_curves(args, function, settings=repr(("periods", options)))
