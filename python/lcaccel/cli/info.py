"""`lcaccel info`: what is installed, for a bug report."""

import argparse
import importlib.util
import json

from lcaccel import models
from lcaccel._version import __version__
from lcaccel.native import ISA, ISAS
from lcaccel.results import format_cell
from lcaccel.threads import thread_count

_EXTRAS = {"torch": "torch", "simulate": "galsim", "plot": "matplotlib", "dask": "distributed"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's options."""
    parser.add_argument("models", nargs="*", metavar="MODEL", help="default: the shipped ones")


def run(args: argparse.Namespace) -> int:
    """Print the facts."""
    extras = [extra for extra, module in _EXTRAS.items() if importlib.util.find_spec(module)]
    print(f"lcaccel {__version__}")
    print(f"instruction set: {ISA} (of {', '.join(ISAS)})")
    print(f"threads: {thread_count(None)}")
    print(f"extras: {', '.join(extras) or 'none'}")
    for model in map(models.load, args.models or models.SHIPPED):
        made = json.dumps(dict(model.training))
        print(format_cell("id", f"model {model.name}: {model.digest}, prior {model.prior}, {made}"))
    return 0
