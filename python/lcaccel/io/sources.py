"""What a file's path says about its object and band, for files that have no column for them."""

import collections
import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from lcaccel.io import conventions
from lcaccel.io.files import split_name

_FILE_NAMES = [re.compile(pattern).fullmatch for pattern in conventions.FILE_NAMES]


class Source(NamedTuple):
    """A file of light curves, or some row groups of a Parquet file."""

    path: str
    id: str
    band: str | None = None
    alone: bool = True
    """Whether it is the only file, so that row numbers are enough to name its unnamed objects."""
    row_groups: range | None = None


def name_files(paths: Sequence[str]) -> list[list[Source]]:
    """Return the files of each object. Only a known pattern of band names joins two files.

    Objects that would have the same name are told apart by their paths.
    """
    here = os.getcwd()
    wholes = [os.path.normpath(os.path.join(here, path)) for path in paths]
    named = [_name(whole) for whole in wholes]
    endings = collections.defaultdict(list)
    for home, name, band, sure in named:
        if not sure:
            endings[home, name[:-2]].append(band)
    objects: dict[tuple[str, str], list[tuple[int, str | None]]] = {}
    for i, (home, name, band, sure) in enumerate(named):
        if not sure:
            letters = endings[home, name[:-2]]
            if len(letters) > 1 and all(e and e in conventions.FILE_BANDS for e in letters):
                name = name[:-2]
            else:
                home, band = wholes[i], None
        objects.setdefault((home, name), []).append((i, band))

    uses = collections.Counter(name for _, name in objects)
    clashes = [wholes[files[0][0]] for (_, name), files in objects.items() if uses[name] > 1]
    root = os.path.commonpath(clashes) if clashes else ""
    alone = len(paths) == 1
    groups = []
    for (_, name), files in objects.items():
        unique = name if uses[name] == 1 else os.path.relpath(wholes[files[0][0]], root)
        groups.append([Source(paths[i], unique, band, alone) for i, band in files])
    return groups


def _name(whole: str) -> tuple[str, str, str | None, bool]:
    """Return an object's home and name, the band, and whether no sibling is needed to be sure."""
    stem, suffix, _ = split_name(whole)
    folder = whole.rpartition(os.sep)[0]
    if suffix[1:].isdigit():  # Part of the name, as in 111.23746.772.
        stem, suffix = stem + suffix, ""
    for match in _FILE_NAMES:
        if found := match(f"{folder}/{stem}{suffix}"):
            return found["home"], found["id"], found.groupdict().get("band"), True
    if len(stem) > 2 and stem[-2] in "_.-" and stem[-1].isalpha():
        return folder, stem, stem[-1], False
    return whole, stem, None, True
