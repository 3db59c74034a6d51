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
    parser.add_argument(
        "--prior",
        type=_number_or_name,
        metavar="NUMBER_OR_COLUMN",
        help="the share of objects expected to be events, or a column with each object's",
    )
    parser.add_argument(
        "--variable-share",
        type=float,
        metavar="SHARE",
        help="the share of the other objects expected to be variable",
    )
    parser.add_argument(
        "--describe",
        action="store_true",
        help="only say how the first million rows would be read, and what would be dropped",
    )
    _columns.add_arguments(parser)


def _number_or_name(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def run(args: argparse.Namespace) -> int:
    """Classify the files, and return 1 if any could not be."""
    shares = {"prior": args.prior, "variable_share": args.variable_share}
    given = {name: share for name, share in shares.items() if share is not None}
    return _batch.run_search(args, functools.partial(classify_files, model=args.model, **given))
