"""The options that name the columns of light-curve files."""

import argparse
from typing import Any

from lcaccel.io.tables.plan import OPTIONAL_ROLES

_HELP = {
    "id": "the column that names the objects",
    "time": "the column of times, in days",
    "mag": "the column of magnitudes",
    "flux": "the column of fluxes",
    "error": "the column of errors",
    "band": "the column of bands or sites",
    "flags": "a column in which anything but 0 rejects the point",
    "nested": "the nested column that holds the light curves",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add an option for each role that a column can have."""
    group = parser.add_argument_group(
        "columns",
        "Needed only where the usual names do not find the right ones. The columns of a file "
        "without a header are numbered from 1.",
    )
    for role, text in _HELP.items():
        group.add_argument(f"--{role}", metavar="COLUMN", help=text)
    for role in OPTIONAL_ROLES:
        group.add_argument(
            f"--no-{role}", dest=role, action="store_const", const=False, help=f"use no {role}"
        )


def keywords(args: argparse.Namespace) -> dict[str, Any]:
    """Return the options that were given, as `lcaccel.read` takes them."""
    return {role: getattr(args, role) for role in _HELP if getattr(args, role) is not None}
