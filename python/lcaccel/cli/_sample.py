"""The options that `train` and `evaluate` share: curves, labels, and how to make examples."""

import argparse
import os

from lcaccel.cli import _batch, _columns
from lcaccel.curves import LightCurves
from lcaccel.finding import find_files
from lcaccel.io.files.reading import read
from lcaccel.io.files.stream import SUFFIXES
from lcaccel.results import Results
from lcaccel.train.sample import Sample, read_labels


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the paths, ``--labels``, ``--examples``, ``--seed`` and the column options."""
    parser.add_argument("paths", nargs="+", metavar="PATH", help="files, folders or globs")
    parser.add_argument("--labels", metavar="FILE", help="a table with the columns id and label")
    parser.add_argument("--examples", type=int, metavar="N", help="how many to make for training")
    parser.add_argument("--seed", type=seed, default=0)
    _columns.add_arguments(parser)


def seed(text: str) -> int:
    """Parse a seed."""
    if not 0 <= int(text) < 2**63:
        raise ValueError(text)
    return int(text)


def files(args: argparse.Namespace) -> tuple[list[str], list[str]]:
    """Return the files of curves, and all the input files. The labels may lie among the curves."""
    paths = find_files(args.paths, SUFFIXES, [])
    if args.labels is None:
        return paths, paths
    return [path for path in paths if not os.path.samefile(path, args.labels)], [
        *paths,
        args.labels,
    ]


def load(args: argparse.Namespace, paths: list[str]) -> tuple[LightCurves, Results | None]:
    """Read the curves and the labels, and say how the labels were understood."""
    labels = None if args.labels is None else read_labels(args.labels)
    curves = read(paths, **_columns.keywords(args))
    sample = Sample.of(curves, labels)
    events, unknown = sample.is_event.sum(), (sample.table["label"] == "").sum()
    _batch.say(
        f"{len(curves):,} curves: {events:,} labelled microlensing, "
        f"{len(curves) - events - unknown:,} labelled otherwise, {unknown:,} taken as non-events"
    )
    return curves, labels
