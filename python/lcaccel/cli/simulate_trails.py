"""`lcaccel simulate trails`"""

import argparse
from dataclasses import replace

import numpy as np

from lcaccel.cli import _batch
from lcaccel.errors import InputError
from lcaccel.paths import check_output
from lcaccel.trails.simulate import MODES, Defects, Scene, random_burst, write_image

_MARK = "SIMMODE ="  # a card of every simulated image
_SCENE = {
    "exposure": "seconds",
    "pixel_scale": "arcseconds",
    "seeing": "FWHM in arcseconds",
    "sky": "magnitudes in a square arcsecond",
    "drift": "arcseconds a second",
    "angle": "degrees from +x towards +y",
    "sagitta": "pixels by which the trails bow",
    "star_density": "stars brighter than magnitude 20 in a square degree",
    "scintillation": "the relative rms of each star's flux",
    "image_motion": "arcseconds rms, of each star",
    "shake": "arcseconds rms, common to all stars",
    "gain": "electrons a count",
}
_BURST = {
    "magnitude": "of the bursts' stars (default: 14 to 20)",
    "delta_mag": "at the peak; positive for a dip, inf for an occultation (default: -2.5 to -0.75)",
    "duration": "seconds: width, e-folding time or period (default: 0.01 to 1)",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", required=True, help="a FITS file; BURSTS holds the truth")
    _batch.add_overwrite(parser)
    parser.add_argument("--mode", choices=MODES, default="variable")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--size", type=int, nargs=2, default=(4000, 4072), metavar=("ROWS", "COLUMNS")
    )
    parser.add_argument("--bursts", type=int, default=10, metavar="N", help="default: 10")
    parser.add_argument("--shape", choices=("tophat", "exponential", "sinusoid"), default="tophat")
    parser.add_argument(
        "--no-defects", action="store_true", help="a perfect detector and no satellites"
    )
    for name, text in _BURST.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=float, metavar="X", help=text)
    for name, text in _SCENE.items():
        parser.add_argument(
            f"--{name.replace('_', '-')}",
            type=float,
            default=getattr(Scene(), name),
            metavar="X",
            help=f"{text} (default: %(default)s)",
        )


def run(args: argparse.Namespace) -> int:
    if args.seed < 0 or not 0 <= args.bursts <= 10_000:
        raise InputError(
            f"--seed must not be negative and --bursts must be 0 to 10000, "
            f"not {args.seed} and {args.bursts}"
        )
    check_output(args.output, mark=_MARK, overwrite=args.overwrite)
    scene = Scene(shape=tuple(args.size), **{name: getattr(args, name) for name in _SCENE})
    if args.no_defects:
        none = Defects(cosmic_rays=0, hot_pixels=0, bad_columns=0, satellites=0)
        scene = replace(scene, defects=none)
    rng, given = np.random.default_rng(args.seed), {name: getattr(args, name) for name in _BURST}
    bursts = (
        replace(random_burst(scene, rng, **given), shape=args.shape) for _ in range(args.bursts)
    )
    write_image(args.output, replace(scene, bursts=tuple(bursts)), mode=args.mode, seed=args.seed)
    return 0
