"""`lcaccel train`: a survey's curves in, a model file out."""

import argparse
from pathlib import Path

from lcaccel import models
from lcaccel.cli import _batch, _sample
from lcaccel.errors import InputError
from lcaccel.models.files import MARK
from lcaccel.paths import check_output
from lcaccel.train import KINDS, train


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's options."""
    _sample.add_arguments(parser)
    parser.add_argument("-o", "--output", required=True, metavar="FILE.npz", help="the model file")
    parser.add_argument("--model", choices=list(KINDS), default="default", help="the kind to train")


def run(args: argparse.Namespace) -> int:
    """Train a model, and write it."""
    paths, inputs = _sample.files(args)
    if not args.output.endswith(".npz"):
        raise InputError(f"a model file's name must end in .npz, unlike {args.output}")
    check_output(args.output, inputs, mark=MARK, overwrite=args.overwrite)
    model = train(
        _sample.load(args, paths),
        kind=args.model,
        examples=args.examples,
        seed=args.seed,
        name=Path(args.output).stem,
        threads=args.threads,
    )
    models.save(model, args.output)
    _batch.say(f"wrote {args.output} ({model.digest})")
    return 0
