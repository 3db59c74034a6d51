"""The `lcaccel` command. Each subcommand is a module with `add_arguments` and `run`."""

import argparse
import importlib
import os
import sys
from collections.abc import Sequence

from lcaccel._version import __version__
from lcaccel.errors import InputError

COMMANDS = {
    "classify": "find microlensing events in light-curve files",
    "fit": "measure events in light-curve files",
    "flag": "flag candidates that peak on a night shared by many stars",
    "periods": "find the periods of the stars in light-curve files",
    "trails": "find sub-second bursts in star-trail images",
    "report": "write an HTML page of candidates or bursts to vet",
    "demo": "run both searches on simulated data",
    "simulate": "write simulated light curves",
    "simulate trails": "write a simulated star-trail image",
    "train": "train a light-curve model",
    "train trails": "train the star-trail networks",
    "evaluate": "measure a light-curve model's accuracy",
    "evaluate trails": "measure the burst search's efficiency and false alarms",
    "info": "show the version, instruction set, threads and models",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one subcommand and return its exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    command = _choose(words)
    # Only the chosen command is imported, so that none pays for another's dependencies.
    try:
        module = importlib.import_module(f"lcaccel.cli.{command.replace(' ', '_')}")
        parser = argparse.ArgumentParser(prog=f"lcaccel {command}", description=COMMANDS[command])
        module.add_arguments(parser)
        return int(module.run(parser.parse_args(words[len(command.split()) :])))
    except BrokenPipeError:
        # The reader, such as `head`, has gone. Python flushes standard output again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (InputError, OSError, ImportError) as error:
        print(f"lcaccel {command}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(f"lcaccel {command}: interrupted", file=sys.stderr)
        return 130


def _choose(words: list[str]) -> str:
    if " ".join(words[:2]) in COMMANDS:
        return " ".join(words[:2])
    parser = argparse.ArgumentParser(
        prog="lcaccel",
        usage="lcaccel COMMAND [--help] ...",
        epilog="commands:\n" + "\n".join(f"  {name:17}{text}" for name, text in COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"lcaccel {__version__}")
    parser.add_argument("command", choices=list(COMMANDS), metavar="COMMAND", help="see below")
    return str(parser.parse_args(words[:1]).command)
