"""`lcaccel flag`: results in, and out with the candidates of bad nights flagged."""

import argparse

from lcaccel.cli import _batch
from lcaccel.results import Results
from lcaccel.shared_peaks import flag_shared_peaks


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's options."""
    parser.add_argument("results", metavar="RESULTS", help="a file from lcaccel classify")
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="the flagged results")
    parser.add_argument(
        "--field",
        metavar="COLUMN",
        help="each object's field, carried by classify --keep; by default all are of one field",
    )
    _batch.add_overwrite(parser)


def run(args: argparse.Namespace) -> int:
    """Add the columns, and write the table."""
    _batch.check_destination(args.output, [args.results], args.overwrite)
    flagged = flag_shared_peaks(Results.read(args.results), args.field)
    flagged.write(args.output)
    count = flagged["shared_peak"].sum()
    _batch.say(f"{count:,} candidates peak on a night shared by many stars; wrote {args.output}")
    return 0
