"""The options that `train` and `evaluate` share: curves, labels, and how to make examples."""

import argparse
import os

from lcaccel.cli import _batch, _columns
from lcaccel.finding import find_files
from lcaccel.io.files.reading import read, read_table
from lcaccel.io.files.stream import SUFFIXES
from lcaccel.train.sample import Sample

_IDS_SHOWN = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the paths, the labels, the options of training and the column options."""
    parser.add_argument("paths", nargs="+", metavar="PATH", help="files, folders or globs")
    parser.add_argument(
        "--labels",
        action="append",
        default=[],
        metavar="FILE",
        help="a table with the columns id and label; may be repeated",
    )
    parser.add_argument("--examples", type=int, metavar="N", help="how many to make for training")
    parser.add_argument("--seed", type=seed, default=0)
    parser.add_argument("--threads", type=int, metavar="N", help="the default is the usable CPUs")
    _batch.add_overwrite(parser)
    _columns.add_arguments(parser)


def seed(text: str) -> int:
    """Parse a seed."""
    if not 0 <= int(text) < 2**63:
        raise ValueError(text)
    return int(text)


def files(args: argparse.Namespace) -> tuple[list[str], list[str]]:
    """Return the files of curves, and all the input files. The labels may lie among the curves."""
    paths = find_files(args.paths, SUFFIXES, [])
    curves = [p for p in paths if not any(os.path.samefile(p, own) for own in args.labels)]
    return curves, [*paths, *args.labels]


def load(args: argparse.Namespace, paths: list[str]) -> Sample:
    """Read the curves and the labels, and say how the labels were understood."""
    labels = [read_table(path) for path in args.labels] or None
    sample = Sample.of(read(paths, **_columns.keywords(args)), labels)
    count, events = len(sample.curves), sample.is_event.sum()
    unknown = (sample.table["label"] == "").sum()
    _batch.say(
        f"{count:,} curves: {events:,} labelled microlensing, "
        f"{count - events - unknown:,} labelled otherwise, {unknown:,} taken as non-events"
    )
    if lost := sample.unmatched:
        more = ", ..." if len(lost) > _IDS_SHOWN else ""
        _batch.say(f"{len(lost):,} labels match no curve: {', '.join(lost[:_IDS_SHOWN])}{more}")
    return sample
