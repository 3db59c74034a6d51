"""`lcaccel fit`: files of light curves in, a table of measured events out."""

import argparse
import functools
from typing import Any

from lcaccel.classification import REVIEW_FROM
from lcaccel.cli import _batch, _columns
from lcaccel.errors import InputError
from lcaccel.kernels.fit import fit_table
from lcaccel.kernels.priors import DEFAULT_PRIOR, MODELS, LensPrior
from lcaccel.report.files import read_candidates
from lcaccel.results import Results
from lcaccel.results import files as result_files


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's options."""
    parser.add_argument("paths", nargs="+", metavar="PATH", help="files, folders or globs")
    _batch.add_arguments(parser)
    add = parser.add_argument
    add("--model", choices=MODELS, default="point_lens", help="default: %(default)s")
    add(
        "--candidates",
        metavar="FILE",
        help="fit only the objects in these results of classify, or in a report's export",
    )
    add(
        "--min-probability",
        type=float,
        default=REVIEW_FROM,
        metavar="P",
        help="of those candidates (default: %(default)s)",
    )
    add("--bands", nargs="+", default=[], metavar="BAND", help="add columns for each of these")
    add("--unit-flux-mag", type=float, metavar="MAG", help="the magnitude of a flux of 1")

    add = parser.add_argument_group("assumptions").add_argument
    add(
        "--blending",
        type=float,
        nargs="+",
        metavar="SHARE",
        help="the blend's share of the baseline (0 for none), or its least and its most",
    )
    add(
        "--t-E-prior",
        type=float,
        nargs=2,
        default=(DEFAULT_PRIOR.t_E, DEFAULT_PRIOR.t_E_dex),
        metavar=("DAYS", "DEX"),
        help="its centre and its scale (default: %(default)s)",
    )
    add("--no-prior", action="store_true", help="turn every prior off")
    add("--white-noise", action="store_true", help="take the baseline to be constant")

    add = parser.add_argument_group("parallax").add_argument
    add("--ra", type=float, metavar="DEGREES", help="default: each object's own, in the input")
    add("--dec", type=float, metavar="DEGREES")
    add("--time-origin", type=float, metavar="JD", help="of time 0, if the times do not show it")
    _columns.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """Fit the files, and return 1 if any could not be read."""
    options = _options(args)
    function = functools.partial(fit_table, threads=args.threads, **options)
    if args.candidates is None:
        return _batch.run_curves(args, function, settings=repr(options))

    _batch.check_destination(args.output, [args.candidates, *args.paths], args.overwrite)
    ids = _candidates(args.candidates, args.min_probability)
    table = function(read_candidates(args.paths, ids, **_columns.keywords(args)))
    written = table.to_arrow()
    _batch.deliver(args.output, written.schema, [written])
    _batch.say(f"{len(table):,} candidates fitted")
    return 0


def _options(args: argparse.Namespace) -> dict[str, Any]:
    t_E, t_E_dex = args.t_E_prior
    blending = args.blending
    if blending is not None:
        blending = blending[0] if len(blending) == 1 else tuple(blending)
    passed_on = ("model", "bands", "unit_flux_mag", "ra", "dec", "time_origin")
    return {name: getattr(args, name) for name in passed_on} | {
        "prior": None if args.no_prior else LensPrior(t_E=t_E, t_E_dex=t_E_dex),
        "blending": blending,
        "noise": "white" if args.white_noise else "correlated",
    }


def _candidates(path: str, least: float) -> list[str]:
    ids: list[str] = []
    for table in map(Results.from_arrow, result_files.read_tables(path)):
        if "id" not in table:
            raise InputError(f"{path} has no column id; its columns are {', '.join(table.columns)}")
        rows = table[table["probability"] >= least] if "probability" in table else table
        ids += rows["id"].astype(str).tolist()
    return ids
