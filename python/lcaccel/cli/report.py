"""`lcaccel report`: a results file in, a page to vet out."""

import argparse
import collections
import itertools
import json
import os
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from lcaccel import arrow
from lcaccel.cli import _batch, _columns
from lcaccel.curves import LightCurves
from lcaccel.errors import InputError
from lcaccel.finding import find_files
from lcaccel.io.files.names import name_files
from lcaccel.io.files.stream import SUFFIXES, Piece, combine, read_pieces
from lcaccel.io.tables.plan import Overrides
from lcaccel.paths import check_output
from lcaccel.report import ranking
from lcaccel.results import Results
from lcaccel.results import files as result_files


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
    parser.add_argument(
        "--top", type=int, default=ranking.TOP, metavar="N", help="most rows (default: %(default)s)"
    )
    parser.add_argument(
        "--min-probability", type=float, metavar="P", help="default: 0.2, and 0 for bursts"
    )
    _columns.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """Write the page."""
    if not args.output.lower().endswith((".html", ".htm")):
        raise InputError(f"the page's name must end in .html, but is {args.output}")
    check_output(args.output, [args.results, *args.paths])
    best, passing, total = [], 0, 0
    for table in result_files.read_tables(args.results):
        chosen, count = ranking.rank(Results.from_arrow(table), args.top, args.min_probability)
        best.append(chosen.to_arrow().cast(table.schema))
        passing, total = passing + count, total + len(table)
    chosen, _ = ranking.rank(Results.from_arrow(pa.concat_tables(best)), args.top, 0)
    data = _images(args, chosen) if ranking.holds_bursts(chosen) else _curves(args, chosen)
    ranking.write_page(chosen, args.output, data, passing=passing, total=total)
    _batch.say(f"{args.output} shows {len(chosen):,} of {passing:,} rows")
    return 0


def _images(args: argparse.Namespace, chosen: Results) -> dict[str, str]:
    """Return where each image is now: among the paths given, where it was, or by the results."""
    given = collections.defaultdict(list)
    for path in find_files(args.paths, (".fits", ".fit", ".fts", ".fz")) if args.paths else ():
        given[os.path.basename(path)].append(path)
    places = {}
    for name in set(chosen["file"].tolist()):
        moved = given[os.path.basename(name)]
        guesses = [
            *moved * (len(moved) == 1),
            name,
            os.path.join(os.path.dirname(args.results), name),
        ]
        places[name] = next(filter(os.path.isfile, guesses), "")
        if not places[name]:
            raise InputError(f"the image {name} is not there; give its folder after the results")
    return places


def _curves(args: argparse.Namespace, chosen: Results) -> dict[str, LightCurves]:
    """Return the chosen objects' curves by id, from one pass over the files."""
    if not len(chosen):
        return {}
    folder = os.path.dirname(os.path.realpath(args.results))
    recorded = [os.path.join(folder, path) for path in json.loads(chosen.meta.get("inputs", "[]"))]
    if not (args.paths or recorded):
        raise InputError(
            f"{args.results} does not record its light curves; name them after it: "
            "lcaccel report RESULTS PATH..."
        )
    keywords: dict[str, Any] = _columns.keywords(args) or json.loads(
        chosen.meta.get("columns", "{}")
    )
    paths = result_files.without(find_files(args.paths or recorded, SUFFIXES), args.results)
    wanted = arrow.from_numpy(chosen["id"]).cast(pa.string())
    parts = collections.defaultdict[str, list[Piece]](list)
    sources = itertools.chain.from_iterable(name_files(paths))

    def warn(path: str, error: InputError) -> None:
        _batch.say(f"passed over {path}: {error}")

    for piece in read_pieces(sources, Overrides.of(keywords), warn):
        ids = arrow.from_numpy(piece.curves.ids).cast(pa.string())
        for row in arrow.to_numpy(pc.indices_nonzero(pc.is_in(ids, wanted))).tolist():
            curve = piece.curves[row]
            parts[str(curve.ids[0])].append(piece._replace(curves=curve))
    return {
        name: combine([p.curves for p in pieces], any(p.layout.repeats for p in pieces), warn)
        for name, pieces in parts.items()
    }
