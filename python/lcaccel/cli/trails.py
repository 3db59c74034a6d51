"""`lcaccel trails`"""

import argparse
import functools
import json
import os
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lcaccel.cli import _batch
from lcaccel.errors import InputError, require
from lcaccel.paths import atomic_path, check_output, has_mark
from lcaccel.results import Results
from lcaccel.trails import require_torch

_CURVES_MARK, _TRACKS_MARK = "lcaccel_trail_curves", "lcaccel_trail_tracks"
# Other names than in memory, where a reader would take "y" for a band and "time_error" for its own.
_STAR_COLUMNS = {
    "x": "star_x",
    "y": "star_y",
    "ra": "ra",
    "dec": "dec",
    "time_error": "start_sigma",
}
_MOST_NAMED = 50  # images that the results' meta names as not searched

_TRACK_OPTIONS = (
    ("exposure", "SECONDS", "default: EXPTIME, XPOSURE or EXPOSURE"),
    ("drift", "PX_PER_S", "default: TRAILSPD, else the trails' length over the exposure"),
    ("angle", "DEGREES", "the trails' direction, from +x towards +y (default: measured)"),
    ("length", "PIXELS", "a whole trail's (default: measured)"),
    ("fwhm", "PIXELS", "a trail's width (default: measured)"),
)


@dataclass(frozen=True)
class _Folders:
    """Where the files that are named after each image go, or "" for those not wanted."""

    excess: str
    pictures: str
    curves: str
    overwrite: bool


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "images", nargs="+", metavar="IMAGE", help="FITS, PNG or TIFF files, folders or globs"
    )
    _batch.add_arguments(parser)
    parser.add_argument("--model", default="default", help="a file of `lcaccel train trails`")
    parser.add_argument(
        "--threshold",
        type=float,
        default=0.5,
        metavar="P",
        help="the least probability to report (default: %(default)s)",
    )
    for name, unit, text in _TRACK_OPTIONS:
        parser.add_argument(f"--{name}", type=float, metavar=unit, help=text)
    parser.add_argument(
        "--direction",
        choices=("+x", "-x", "+y", "-y"),
        help="where the stars drift to, as in --direction=-x (default: TRAILDIR). "
        "An image cannot show this sign, and without it the times are empty",
    )
    parser.add_argument("--tracks", metavar="FILE", help="write each image's measured track there")
    for name, text in (
        ("curves", "write every trail's light curve there, as IMAGE.EXTENSION.curves.parquet"),
        ("excess", "write IMAGE.excess.fits there"),
        ("pictures", "write IMAGE.N.png of each event there"),
    ):
        parser.add_argument(f"--{name}", metavar="FOLDER", help=text)
    parser.add_argument("--device", help="cpu (the default), cuda or cuda:N")


def run(args: argparse.Namespace) -> int:
    require_torch()
    from lcaccel.trails import tables
    from lcaccel.trails.detection import EXCESS_MARK, Options
    from lcaccel.trails.images import Given, find_images
    from lcaccel.trails.model import load_model

    track = {
        name: getattr(args, name) for name in ("drift", "direction", "angle", "length", "fwhm")
    }
    given = Given(seconds=args.exposure, **track)
    model = args.model if args.model == "default" else os.path.abspath(args.model)
    options = Options(model, args.threshold, given, args.device, args.threads)
    # With a cluster, only the workers need have the device.
    digest = load_model(model, None if args.scheduler else args.device).digest
    paths = find_images(args.images)
    _batch.check_destination(args.output, [*paths, model], args.overwrite)
    if args.tracks:
        _check_tracks(args, [*paths, model])
    if args.pictures:
        require("matplotlib", extra="plot")
    excess, pictures, curves = (
        _folder(n, paths) for n in (args.excess, args.pictures, args.curves)
    )
    for path in paths if excess else ():
        output = _beside(excess, path, "excess.fits")
        check_output(output, paths, mark=EXCESS_MARK, overwrite=args.overwrite)

    folders = _Folders(excess, pictures, curves, args.overwrite)
    tracks: list[dict[str, Any]] = []
    as_given = {os.path.abspath(path): path for path in paths}

    def combine(metas: list[dict[str, str]]) -> dict[str, str]:
        for meta in metas:
            tracks.extend(
                row | {"file": as_given[row["file"]]} for row in json.loads(meta["tracks"])
            )
        return {key: text for key, text in metas[0].items() if key != "tracks"} | _report(tracks)

    search = functools.partial(_search, options, folders)
    settings = repr((digest, args.threshold, given, folders))
    status = _batch.run_files(args, search, paths, settings=settings, combine=combine)
    if args.tracks and tracks:
        tables.table(tracks, tables.TRACK_COLUMNS, {"trail_tracks": "measured"}).write(args.tracks)
    return int(status or any(not row["searchable"] or row.get("failed") for row in tracks))


def _check_tracks(args: argparse.Namespace, inputs: list[str]) -> None:
    from lcaccel.results.files import check_suffix

    check_suffix(args.tracks)
    check_output(args.tracks, inputs, mark=_TRACKS_MARK, overwrite=args.overwrite)
    if args.output and os.path.realpath(args.tracks) == os.path.realpath(args.output):
        raise InputError("--tracks and --output name the same file")


def _report(tracks: list[dict[str, Any]]) -> dict[str, str]:
    """Say what was measured of each image, and return the meta that records those not searched."""
    from lcaccel.trails.tables import describe_track

    images = Counter(row["file"] for row in tracks)
    refused = []
    for row in tracks:
        name = row["file"] + (f"[{row['extension']}]" if images[row["file"]] > 1 else "")
        if "angle" in row:
            _batch.say(f"{name}: {describe_track(row)}")
        if not row["searchable"]:
            refused.append(name)
            _batch.say(f"not searched: {name}: {row['note']}")
        elif row["note"]:
            _batch.say(f"{name}: {row['note']}")
    more = [f"and {len(refused) - _MOST_NAMED} more"] if len(refused) > _MOST_NAMED else []
    return {"not_searched": ", ".join(refused[:_MOST_NAMED] + more)} if refused else {}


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


def _search(options: Any, folders: _Folders, path: str) -> Results:
    from lcaccel.trails.detection import search_all

    excess = _beside(folders.excess, path, "excess.fits") if folders.excess else None
    visit = functools.partial(_write_curves, folders) if folders.curves else None
    results = search_all([path], options, excess, visit)
    if folders.pictures:
        _write_pictures(folders, path, results, options)
    return results


def _write_curves(folders: _Folders, found: Any) -> None:
    from lcaccel.trails.detection import add_note
    from lcaccel.trails.extraction import every_curve

    if found.measured is None:
        return
    frame, track = found.measured
    output = _beside(folders.curves, found.image.file, f"{found.image.extension}.curves.parquet")
    try:
        check_output(output, mark=_CURVES_MARK, overwrite=folders.overwrite)
        curves = every_curve(frame, track, found.image)
    except InputError as error:  # The events are still worth having.
        add_note(found.row, f"it has no light curves: {error}")
        found.row["failed"] = True
        return
    # The files of several images can be read together, so no two of them share an id.
    names = [f"{output.name.removesuffix('.curves.parquet')}.{i}" for i in range(len(curves))]
    owner = np.repeat(np.arange(len(curves)), np.diff(curves.offsets))
    columns = {"id": np.array(names, object)[owner], "time": curves.time}
    columns |= {"flux": curves.value, "flux_err": np.asarray(curves.error)}
    columns |= {_STAR_COLUMNS[name]: values[owner] for name, values in curves.properties.items()}
    Results(columns, {"trail_curves": os.path.basename(found.image.file)}).write(output)


def _write_pictures(folders: _Folders, path: str, results: Results, options: Any) -> None:
    from lcaccel.trails.plot import PICTURE_MARK, burst_figure

    own = re.compile(re.escape(os.path.basename(path)) + r"\.\d+\.png")
    for earlier in Path(folders.pictures).iterdir():
        if own.fullmatch(earlier.name) and has_mark(earlier, PICTURE_MARK):
            earlier.unlink()
    for row in range(len(results)):
        output = _beside(folders.pictures, path, f"{row + 1}.png")
        check_output(output, mark=PICTURE_MARK, overwrite=folders.overwrite)
        with atomic_path(output) as temporary:
            figure = burst_figure(results, row, model=options.model)
            figure.savefig(temporary, metadata={"Software": PICTURE_MARK})
