"""`lcaccel trails`"""

import argparse
import functools
import os
from collections import Counter
from pathlib import Path
from typing import Any

from lcaccel.cli import _batch
from lcaccel.errors import InputError, require
from lcaccel.finding import find_files
from lcaccel.paths import atomic_path, check_output
from lcaccel.results import Results
from lcaccel.trails import require_torch


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("images", nargs="+", metavar="IMAGE", help="FITS files, folders or globs")
    _batch.add_arguments(parser)
    parser.add_argument("--model", default="default", help="a file of `lcaccel train trails`")
    parser.add_argument(
        "--threshold",
        type=float,
        default=0.5,
        metavar="P",
        help="the least probability to report (default: %(default)s)",
    )
    parser.add_argument(
        "--exposure", type=float, metavar="SECONDS", help="default: EXPTIME or EXPOSURE"
    )
    parser.add_argument(
        "--drift",
        type=float,
        metavar="PX_PER_S",
        help="default: TRAILSPD, else the trails' measured length over the exposure",
    )
    parser.add_argument(
        "--direction",
        choices=("+x", "-x", "+y", "-y"),
        help="where the stars drift to, as in --direction=-x (default: TRAILDIR). "
        "An image cannot show this sign, and without it the column `time` is empty",
    )
    parser.add_argument("--excess", metavar="FOLDER", help="write IMAGE.excess.fits there")
    parser.add_argument(
        "--pictures", metavar="FOLDER", help="write IMAGE.N.png of each burst there"
    )
    parser.add_argument("--device", help="cpu (the default), cuda or cuda:N")


def run(args: argparse.Namespace) -> int:
    require_torch()
    from lcaccel.trails.detection import Options
    from lcaccel.trails.images import SUFFIXES, Timing
    from lcaccel.trails.model import load_model

    timing = Timing(seconds=args.exposure, drift=args.drift, direction=args.direction)
    model = args.model if args.model == "default" else os.path.abspath(args.model)
    options = Options(model, args.threshold, timing, args.device, args.threads)
    # With a cluster, only the workers need have the device.
    digest = load_model(model, None if args.scheduler else args.device).digest
    paths = find_files(args.images, SUFFIXES)
    _batch.check_destination(args.output, [*paths, model])
    if args.pictures:
        require("matplotlib", extra="plot")
    excess, pictures = (_folder(name, paths) for name in (args.excess, args.pictures))
    for path in paths if excess else ():
        check_output(_beside(excess, path, "excess.fits"), paths)
    search = functools.partial(_search, options, excess, pictures)
    settings = repr((digest, args.threshold, timing, excess, pictures))
    return _batch.run_files(args, search, paths, settings=settings)


def _folder(name: str | None, paths: list[str]) -> str:
    """Make a folder for files that are named after the images."""
    if name is None:
        return ""
    ((commonest, count),) = Counter(map(os.path.basename, paths)).most_common(1)
    if count > 1:
        raise InputError(
            f"{count} images are called {commonest}, so their files in {name} would collide; "
            "search them in separate runs"
        )
    os.makedirs(name, exist_ok=True)
    return os.path.abspath(name)


def _beside(folder: str, image: str, ending: str) -> Path:
    return Path(folder, f"{os.path.basename(image)}.{ending}")


def _search(options: Any, excess: str, pictures: str, path: str) -> Results:
    from lcaccel.trails.detection import search_all

    output = _beside(excess, path, "excess.fits") if excess else None
    results, notes, searched = search_all([path], options, output)
    if not searched:
        raise InputError(notes[0].partition("]: ")[2])
    for note in notes:
        _batch.say(note)
    if pictures:
        from lcaccel.trails.plot import burst_figure

        for row in range(len(results)):
            with atomic_path(_beside(pictures, path, f"{row + 1}.png")) as temporary:
                burst_figure(results, row, model=options.model).savefig(temporary)
    return results
