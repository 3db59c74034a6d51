"""What a file's path says about its object and band, for files that have no column for them."""

import collections
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from lcaccel.finding import split_name
from lcaccel.io import conventions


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
    alone = len(paths) == 1
    folders = collections.defaultdict(list)
    for i, path in enumerate(paths):
        folders[path[: path.rfind(os.sep) + 1]].append(i)
    named: list[Any] = [None] * len(paths)
    for folder, rows in folders.items():
        names = _name_in(os.path.abspath(folder), [paths[i] for i in rows])
        for i, name in zip(rows, names, strict=True):
            named[i] = name
    objects = collections.defaultdict(list)
    for i, (home, name, band) in enumerate(named):
        objects[(home, name) if band else i].append(Source(paths[i], name, band, alone))

    groups = list(objects.values())
    uses = collections.Counter(group[0].id for group in groups)
    if clashes := [group for group in groups if uses[group[0].id] > 1]:
        root = os.path.commonpath([os.path.abspath(group[0].path) for group in clashes])
        for group in clashes:
            group[:] = [s._replace(id=os.path.relpath(group[0].path, root)) for s in group]
    return groups


def _name_in(folder: str, files: list[str]) -> Iterator[tuple[str, str, str | None]]:
    """Yield, for each file of a folder, where its other bands would be, its object and its band."""
    above, own = os.path.split(folder)
    rules = [
        (re.compile(file_pattern).fullmatch, found.groupdict())
        for folder_pattern, file_pattern in conventions.FILE_NAMES
        if (found := re.fullmatch(folder_pattern, own))
    ]
    names = list(map(split_name, files))
    endings = collections.defaultdict[str, str](str)
    for stem, _, _ in names:
        if stem[-2:-1] in ("_", ".", "-") and stem[-1].isalpha():
            endings[stem[:-2]] += stem[-1]
    bands = set(conventions.FILE_BANDS)
    stars = {star for star, ends in endings.items() if len(ends) > 1 and bands.issuperset(ends)}
    for stem, suffix, _ in names:
        for match, parts in rules:
            if found := match(stem + suffix):
                home = above if "band" in parts else folder
                parts = parts | found.groupdict()
                yield home, parts["id"], parts.get("band")
                break
        else:
            if stars and stem[:-2] in stars and stem[-2] in "_.-" and stem[-1] in bands:
                yield folder, stem[:-2], stem[-1]
            else:  # An ending such as that of 111.23746.772 is part of the name.
                yield folder, stem + suffix if suffix[1:].isdigit() else stem, None
