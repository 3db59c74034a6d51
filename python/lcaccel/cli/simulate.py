"""`lcaccel simulate`: a long table of simulated curves, and the truth about each."""

import argparse
import os

import numpy as np

from lcaccel import simulate
from lcaccel.cli import _batch, _columns, _sample
from lcaccel.curves import LightCurves
from lcaccel.errors import InputError
from lcaccel.finding import find_files
from lcaccel.io.files.reading import read
from lcaccel.io.files.stream import SUFFIXES
from lcaccel.paths import check_output
from lcaccel.results import Results
from lcaccel.results.files import check_suffix
from lcaccel.simulate.lensing import LENSES
from lcaccel.simulate.variables import VARIABLES

# Each file records the seed under a key of its own, which also shows what it was written for.
_CURVES, _TRUTH = "curves_seed", "truth_seed"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's options."""
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="the curves")
    parser.add_argument("--truth", metavar="FILE", help="each curve's kind, label and lens")
    parser.add_argument("--count", type=int, default=1000, metavar="N")
    parser.add_argument(
        "--kind",
        nargs="+",
        choices=simulate.KINDS,
        metavar="KIND",
        help=f"in equal shares, of {', '.join(simulate.KINDS)} "
        "(default: a survey field, or with --into, point lenses)",
    )
    real = parser.add_mutually_exclusive_group()
    real.add_argument("--cadence", nargs="+", metavar="PATH", help="use these curves' times")
    real.add_argument("--into", nargs="+", metavar="PATH", help="inject into each of these curves")
    parser.add_argument("--seed", type=_sample.seed, default=0)
    _batch.add_overwrite(parser)
    _columns.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """Simulate, and write the tables."""
    given = args.into or args.cadence
    paths = find_files(given, SUFFIXES, []) if given else []
    for output, purpose in ((args.output, _CURVES), (args.truth, _TRUTH)):
        if output:
            check_suffix(output)
            check_output(output, paths, mark=f"lcaccel_{purpose}", overwrite=args.overwrite)
    if args.truth and os.path.realpath(args.truth) == os.path.realpath(args.output):
        raise InputError("--truth and --output name the same file")
    real = read(paths, **_columns.keywords(args)) if paths else None
    kinds = dict.fromkeys(args.kind, 1.0) if args.kind else None
    if args.into:
        curves, truth = simulate.inject(real, kinds or "point_lens", seed=args.seed)
    else:
        curves, truth = simulate.field(args.count, kinds, cadence=real, seed=args.seed)
    Results(dict(long_table(curves)), {_CURVES: str(args.seed)}).write(args.output)
    if args.truth:
        labels = [
            "microlensing" if kind in LENSES else VARIABLES[kind][1] for kind in truth["kind"]
        ]
        Results(dict(truth) | {"label": np.array(labels)}, {_TRUTH: str(args.seed)}).write(
            args.truth
        )
    _batch.say(f"wrote {len(curves):,} curves to {args.output}")
    return 0


def long_table(curves: LightCurves) -> Results:
    """Return simulated curves with a row for each point."""
    names = curves.band_names
    columns = {
        "id": np.repeat(curves.ids, np.diff(curves.offsets)),
        "band": None if names is None else names[curves.band],
    }
    columns |= {"time": curves.time, "flux": curves.value, "flux_err": curves.error}
    return Results({name: column for name, column in columns.items() if column is not None})
