"""`lcaccel evaluate`: accuracy on labelled curves, and efficiency by injection."""

import argparse

import numpy as np

from lcaccel import models
from lcaccel.cli import _batch, _sample
from lcaccel.errors import InputError
from lcaccel.results import Results
from lcaccel.train import accuracy, cross_validate, efficiency, score
from lcaccel.train.sample import Sample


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
    parser.add_argument("--injections", type=int, default=1000, metavar="N", help="at each t_E")
    parser.add_argument("-o", "--output", metavar="FILE", help="save each object's score")


def run(args: argparse.Namespace) -> int:
    """Print the tables."""
    if args.labels is None and (args.folds is not None or args.output is not None):
        raise InputError("--folds and --output need --labels")
    paths, inputs = _sample.files(args)
    _batch.check_destination(args.output, inputs)
    model = models.load(args.model)
    curves, labels = _sample.load(args, paths)
    if labels is not None:
        if args.folds is None:
            _batch.say(
                "these figures are fair only if the model never saw these objects; see --folds"
            )
            scores = score(curves, labels, model)
        else:
            kind = "belokurov03" if model.screen is None else "default"
            scores = cross_validate(
                curves, labels, kind=kind, folds=args.folds, examples=args.examples, seed=args.seed
            )
        if args.output is not None:
            scores.write(args.output)
        print(
            "Share that passes each cut, with its 95% interval", as_text(accuracy(scores)), sep="\n"
        )
    if args.folds is None:
        hosts = curves[~Sample.of(curves, labels).is_event]
        table = efficiency(hosts, model, count=args.injections, seed=args.seed)
        print('Injected point lenses called "microlensing"', table.to_text(), sep="\n")
    return 0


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
