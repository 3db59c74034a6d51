"""`lcaccel train trails`"""

import argparse
import sys
from dataclasses import fields

from tqdm import tqdm

from lcaccel.cli import _batch
from lcaccel.trails.train import Schedule, train
from lcaccel.trails.train.run import CALIBRATION_CCDS, FALSE_ALARMS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    usual = Schedule()
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        help="the model file; the same command resumes from OUTPUT.checkpoint",
    )
    parser.add_argument("--preset", choices=("slim", "thomas18"), default=usual.preset)
    for name, kind, text in (
        ("seed", int, "of the weights and the simulations"),
        ("rounds", int, "of simulating and training"),
        ("patches", int, "simulated in each round"),
        ("steps", int, "of the optimiser in each round"),
        ("batch", int, "examples in each step"),
        ("learning_rate", float, "at its highest"),
    ):
        parser.add_argument(
            f"--{name.replace('_', '-')}",
            type=kind,
            default=getattr(usual, name),
            help=f"{text} (default: %(default)s)",
        )
    parser.add_argument(
        "--bfloat16", action="store_true", help="mixed precision, for hardware that has it"
    )
    parser.add_argument(
        "--calibration",
        type=int,
        default=CALIBRATION_CCDS,
        metavar="N",
        help="event-free Rubin CCDs that set the threshold (default: %(default)s)",
    )
    parser.add_argument(
        "--false-alarms",
        type=float,
        default=FALSE_ALARMS,
        metavar="RATE",
        help="to aim for, on each of those CCDs (default: %(default)s)",
    )
    _batch.add_overwrite(parser)
    parser.add_argument("--device", help="cpu (the default), cuda or cuda:N")
    parser.add_argument("--threads", type=int, help="default: every usable CPU")


def run(args: argparse.Namespace) -> int:
    train(
        args.output,
        Schedule(**{field.name: getattr(args, field.name) for field in fields(Schedule)}),
        calibration=args.calibration,
        false_alarms=args.false_alarms,
        overwrite=args.overwrite,
        device=args.device,
        threads=args.threads,
        report=lambda line: tqdm.write(line, file=sys.stderr),
    )
    return 0
