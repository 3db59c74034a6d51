"""`lcaccel report`: a results file in, a page to vet out."""

import argparse

from lcaccel.cli import _batch, _columns
from lcaccel.errors import InputError
from lcaccel.report import report_on_file
from lcaccel.report.rank import SHOWS, TOP


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's options."""
    parser.add_argument("results", help="a file that lcaccel classify or lcaccel trails wrote")
    parser.add_argument(
        "paths",
        nargs="*",
        metavar="PATH",
        help="the light curves or images that were searched (default: as the results record them)",
    )
    parser.add_argument("-o", "--output", metavar="PAGE", default="report.html")
    _batch.add_overwrite(parser)
    parser.add_argument(
        "--top", type=int, default=TOP, metavar="N", help="most rows (default: %(default)s)"
    )
    parser.add_argument(
        "--min-probability", type=float, metavar="P", help="default: 0.2, and 0 for bursts"
    )
    parser.add_argument(
        "--show", choices=SHOWS, default="mixed", help="which rows (default: some of each group)"
    )
    _columns.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """Write the page."""
    if not args.output.lower().endswith((".html", ".htm")):
        raise InputError(f"the page's name must end in .html, but is {args.output}")
    shown, passing = report_on_file(
        args.results,
        args.output,
        args.paths,
        top=args.top,
        min_probability=args.min_probability,
        show=args.show,
        overwrite=args.overwrite,
        on_error=lambda name, error: _batch.say(f"passed over {name}: {error}"),
        **_columns.keywords(args),
    )
    _batch.say(f"{args.output} shows {shown:,} of {passing:,} rows")
    return 0
