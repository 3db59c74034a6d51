"""The options that name the columns of light-curve files."""

import argparse
from typing import Any

from lcaccel.io.tables.plan import JOINS, OPTIONAL_ROLES, SEVERAL

_HELP = {
    "id": "the column that names the objects",
    "time": "the column of times, in days",
    "mag": "the column of magnitudes",
    "flux": "the column of fluxes",
    "error": "the column of errors",
    "band": "the column of bands or sites",
    "flags": "a column in which anything but 0 rejects the point",
    "zero_point": "the column of each row's zero point, which puts fluxes on one scale",
    "keep": "a column to carry into the results, with one value for each object",
    "ignore": "a column that means nothing, whatever it seems to explain",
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
        action, more = ("append", "; may be repeated") if role in SEVERAL else ("store", "")
        group.add_argument(
            f"--{role.replace('_', '-')}", action=action, metavar="COLUMN", help=text + more
        )
    for role in OPTIONAL_ROLES:
        name = role.replace("_", "-")
        group.add_argument(f"--no-{name}", action="store_true", help=f"use no {name}")
    group.add_argument(
        "--join",
        choices=JOINS,
        help="make one object, with a band for each file, of each folder's files or of those whose "
        "names agree up to their last underscore",
    )


def keywords(args: argparse.Namespace) -> dict[str, Any]:
    """Return the options that were given, as `lcaccel.read` takes them."""
    given = {role: getattr(args, role) for role in (*_HELP, "join") if getattr(args, role)}
    return given | {role: False for role in OPTIONAL_ROLES if getattr(args, f"no_{role}")}
