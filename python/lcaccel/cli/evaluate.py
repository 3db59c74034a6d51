"""`lcaccel evaluate`: accuracy on labelled curves, and efficiency by injection."""

import argparse

import numpy as np

from lcaccel import models
from lcaccel.cli import _batch, _sample
from lcaccel.errors import InputError
from lcaccel.results import Results
from lcaccel.train import accuracy, cross_validate, efficiency, score
from lcaccel.train.sample import Sample
from lcaccel.train.training import FOLDS_BY

_EFFICIENCY_COLUMNS = [
    "t_E",
    "passed",
    "total",
    "share",
    "low",
    "high",
    "visible",
    "share_of_visible",
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's options."""
    _sample.add_arguments(parser)
    parser.add_argument("--model", default="default", help="default, belokurov03 or a model file")
    parser.add_argument(
        "--folds",
        type=int,
        metavar="N",
        help="cross-validate: train N models of the kind that --model names, and test those",
    )
    parser.add_argument(
        "--by", choices=FOLDS_BY, default="group", help="what each fold leaves out whole"
    )
    parser.add_argument(
        "--injections", type=int, default=1000, metavar="N", help="at each t_E; 0 for none"
    )
    parser.add_argument("-o", "--output", metavar="FILE", help="save each object's score")


def run(args: argparse.Namespace) -> int:
    """Print the tables."""
    if not args.labels and (args.folds is not None or args.output is not None):
        raise InputError("--folds and --output need --labels")
    if args.injections < 0 or not (args.injections or args.labels):
        raise InputError(f"--injections {args.injections} leaves nothing to measure")
    paths, inputs = _sample.files(args)
    _batch.check_destination(args.output, inputs, args.overwrite)
    model = models.load(args.model)
    sample = _sample.load(args, paths)
    if args.labels:
        scores = _scores(args, sample, model)
        if args.output is not None:
            Results(dict(scores), {"model": model.name}).write(args.output)
        print("Share that passes each cut, with its 95% interval")
        print(as_text(accuracy(scores)))
    if args.folds is None and args.injections:
        hosts = sample.curves[~sample.is_event]
        table = efficiency(
            hosts, model, count=args.injections, seed=args.seed, threads=args.threads
        )
        print('Injected point lenses called "microlensing"')
        print(Results({name: table[name] for name in _EFFICIENCY_COLUMNS}).to_text())
    return 0


def _scores(args: argparse.Namespace, sample: Sample, model: models.Model) -> Results:
    if args.folds is None:
        _batch.say("these figures are fair only if the model never saw these objects; see --folds")
        return score(sample, None, model)
    return cross_validate(
        sample,
        None,
        kind="belokurov03" if model.screen is None else "default",
        folds=args.folds,
        by=args.by,
        examples=args.examples,
        seed=args.seed,
        threads=args.threads,
    )


def as_text(table: Results) -> str:
    """Return an `accuracy` table with a line for each set of objects and a column for each cut."""
    cells = [
        f"{row['share']:.2%} ({100 * row['low']:.3g}-{100 * row['high']:.3g})" for row in table
    ]
    first = table[table["cut"] == table["cut"][0]]
    cuts = {
        cut: np.array(cells)[table["cut"] == cut] for cut in dict.fromkeys(table["cut"].tolist())
    }
    return Results({"objects": first["objects"], "count": first["total"], **cuts}).to_text()
