"""What a file's path says about its object and band, for files that have no column for them."""

import collections
import os
import re
import urllib.parse
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from lcaccel.finding import find_files, split_name
from lcaccel.io import conventions
from lcaccel.paths import StrPath, without

# Folders also hold these for other purposes, so they are read only where they are the rule.
_OCCASIONAL = (".json", ".jsonl", ".xml", ".xls")
SUFFIXES = frozenset(
    (".parquet", ".parq", ".pq", ".fits", ".fit", ".fts", ".ecsv", ".tbl", ".ipac", ".vot", ".mrt",
     ".avro", ".csv", ".tsv", ".dat", ".txt", ".lc", ".phot", ".mjd", ".time", ".pysis")
)  # fmt: skip


class Source(NamedTuple):
    """A file of light curves, or some row groups of a Parquet file."""

    path: str
    id: str
    band: str | None = None
    alone: bool = True
    """Whether it is the only file, so that row numbers are enough to name its unnamed objects."""
    row_groups: range | None = None
    partitions: tuple[tuple[str, str | int], ...] = ()
    """The columns for which folders such as band=g stand, below the paths that were given."""


def find_sources(
    paths: StrPath | Iterable[StrPath],
    join: str | None,
    passed_over: list[str],
    output: StrPath | None = None,
) -> list[list[Source]]:
    """Return the files of each object, less a file of results that lies among them."""
    given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    files = find_files(given, {*SUFFIXES, *_OCCASIONAL}, passed_over)
    listing = "\n".join(files).lower()  # Searching this spares a pass for each rule.
    left_out = {head_of(path) for path in files} if "phot.fits" in listing else set()
    if any(suffix in listing for suffix in _OCCASIONAL):
        rare = {path for path in files if split_name(path)[1] in _OCCASIONAL}
        left_out |= rare - set(map(str, given)) if 2 * len(rare) <= len(files) else set()
    if left_out:
        passed_over += [path for path in files if path in left_out]
        files = [path for path in files if path not in left_out]
    groups = name_files(without(files, output) if output else files, join)
    if "=" in listing:
        tops = (
            os.path.abspath(os.path.expanduser(re.split(r"[*?]", os.fspath(path))[0]))
            for path in given
        )
        root = os.path.commonpath(
            [top if os.path.isdir(top) else os.path.dirname(top) for top in tops]
        )
        for group in groups:
            group[:] = [
                s._replace(partitions=_partitions(os.path.relpath(s.path, root))) for s in group
            ]
    return groups


def head_of(path: str) -> str:
    """Return the file in which SNANA names the objects of a file of photometry, if there is one."""
    head = re.sub(
        r"(PHOT|phot)(?=\.(FITS|fits)[.\w]*$)",
        lambda own: "HEAD" if own[0].isupper() else "head",
        path,
    )
    return head if head != path and os.path.exists(head) else ""


def _partitions(path: str) -> tuple[tuple[str, str | int], ...]:
    pairs = [
        (key, urllib.parse.unquote(text)) for key, text in re.findall(r"([^/=]+)=([^/]*)/", path)
    ]
    return tuple((k, int(v) if re.fullmatch(r"0|[1-9][0-9]{0,17}", v) else v) for k, v in pairs)


def name_files(paths: Sequence[str], join: str | None = None) -> list[list[Source]]:
    """Return the files of each object. Only `join`, or a known pattern of bands, joins two files.

    Objects that would have the same name are told apart by their paths.
    """
    alone = len(paths) == 1
    folders = collections.defaultdict(list)
    for i, path in enumerate(paths):
        folders[path[: path.rfind(os.sep) + 1]].append(i)
    named: list[Any] = [None] * len(paths)
    for folder, rows in folders.items():
        names = _name_in(os.path.abspath(folder), [paths[i] for i in rows], join)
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


def _name_in(
    folder: str, files: list[str], join: str | None
) -> Iterator[tuple[str, str, str | None]]:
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
    if len(names) > 1 and all(re.fullmatch(conventions.BAND_WORD, stem) for stem, _, _ in names):
        join = "folder"
    for stem, suffix, _ in names:
        hit = None
        for match, fixed in rules:  # noqa: B007
            if hit := match(stem + suffix):
                break
        if join == "folder":
            yield folder, own, stem
        elif join == "prefix" and "_" in stem:
            yield folder, *stem.rpartition("_")[::2]
        elif hit:
            parts = fixed | hit.groupdict()
            yield above if "band" in fixed else folder, parts["id"], parts.get("band")
        elif stars and stem[:-2] in stars and stem[-2] in "_.-" and stem[-1] in bands:
            yield folder, stem[:-2], stem[-1]
        else:  # An ending such as that of 111.23746.772 is part of the name.
            yield folder, stem + suffix if suffix[1:].isdigit() else stem, None
