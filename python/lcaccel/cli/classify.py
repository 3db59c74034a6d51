"""`lcaccel classify`: files of light curves in, a table of results out."""

import argparse
import functools

from lcaccel.batch import classify_files
from lcaccel.cli import _batch, _columns


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's options."""
    parser.add_argument("paths", nargs="+", metavar="PATH", help="files, folders or globs")
    _batch.add_arguments(parser)
    parser.add_argument("--model", default="default", help="default, belokurov03 or a model file")
    parser.add_argument("--prior", type=float, help="the share of objects expected to be events")
    parser.add_argument(
        "--describe",
        action="store_true",
        help="only say how the first million rows would be read, and what would be dropped",
    )
    _columns.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """Classify the files, and return 1 if any could not be."""
    search = functools.partial(classify_files, model=args.model, prior=args.prior)
    return _batch.run_search(args, search)
