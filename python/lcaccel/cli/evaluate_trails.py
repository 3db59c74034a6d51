"""`lcaccel evaluate trails`"""

import argparse

import numpy as np

from lcaccel.cli import _batch
from lcaccel.errors import InputError, require
from lcaccel.paths import atomic_path, check_output
from lcaccel.threads import thread_count
from lcaccel.trails import require_torch

_MAP_CHANGES = (-1.0, -2.5)
_MAPS_MARK = "lcaccel efficiency maps"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", default="default", help="a file of `lcaccel train trails`")
    parser.add_argument("--threshold", type=float, default=0.5, metavar="P", help="default: 0.5")
    parser.add_argument("--seed", type=int, default=0)
    for name, usual, text in (
        ("--trials", 200, "patches for each kind of burst"),
        ("--empty", 2000, "burst-free patches"),
        ("--ccds", 0, "whole event-free CCDs, of about 4 s each"),
        ("--map-size", 8, "magnitudes, and durations, in each map"),
        ("--map-trials", 20, "patches for each cell of a map"),
    ):
        parser.add_argument(
            name, type=int, default=usual, metavar="N", help=f"{text} (default: {usual})"
        )
    parser.add_argument("--maps", metavar="FILE", help="draw the paper's efficiency maps (.png)")
    parser.add_argument("--device", help="cpu (the default), cuda or cuda:N")
    parser.add_argument("--threads", type=int, metavar="N", help="default: every usable CPU")
    _batch.add_overwrite(parser)


def run(args: argparse.Namespace) -> int:
    require_torch()
    from lcaccel.trails import evaluate
    from lcaccel.trails.model import load_model
    from lcaccel.trails.seeds import TEST

    if (
        min(args.seed, args.trials, args.empty, args.ccds, args.map_size - 2, args.map_trials - 1)
        < 0
    ):
        raise InputError(
            "--seed, --trials, --empty and --ccds must not be negative, and a map needs a "
            "--map-size of 2 or more and at least one trial"
        )
    if args.maps:
        require("matplotlib", extra="plot")
        check_output(args.maps, [args.model], mark=_MAPS_MARK, overwrite=args.overwrite)
        if not args.maps.endswith((".png", ".pdf", ".svg")):
            raise InputError(f"--maps must end in .png, .pdf or .svg, not {args.maps}")
    model = load_model(args.model, args.device)
    find = evaluate.finder(model, args.threshold, thread_count(args.threads))
    print(f"model {model.name} ({model.digest}), simulated Rubin patches, seed {args.seed}")
    for line in evaluate.summary(find, args.trials, args.empty, args.seed):
        print(line, flush=True)
    if args.ccds:
        count = len(evaluate.ccd_alarms(find, args.ccds, (TEST, args.seed)))
        print(
            f"false alarms: {count} on {args.ccds} event-free CCDs ({count / args.ccds:.3f} a CCD)"
        )
    if args.maps:
        from lcaccel.trails.plot import efficiency_figure

        magnitudes = np.linspace(14, 21, args.map_size)
        durations = np.geomspace(0.005, 1, args.map_size)
        maps = {
            change: evaluate.efficiency_map(
                find, magnitudes, durations, change, args.map_trials, args.seed
            )
            for change in _MAP_CHANGES
        }
        with atomic_path(args.maps) as temporary:
            efficiency_figure(magnitudes, durations, maps).savefig(
                temporary, metadata={"Title": _MAPS_MARK}
            )
    return 0
