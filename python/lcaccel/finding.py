"""Find the files that paths, folders and globs stand for, and open compressed ones."""

import bz2
import glob
import gzip
import io
import lzma
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import IO, Any

from lcaccel.errors import InputError
from lcaccel.paths import StrPath


def _open_zstandard(path: str) -> IO[bytes]:
    import pyarrow as pa

    return io.BufferedReader(pa.input_stream(open(path, "rb"), compression="zstd"))


_OPENERS: dict[str, Callable[[str], Any]] = {
    "gz": gzip.open,
    "bz2": bz2.open,
    "xz": lzma.open,
    "zst": _open_zstandard,
}
_NOT_DATA = re.compile(r"[._]|readme|licen[cs]e|lost\+found", re.IGNORECASE)


def split_name(path: str) -> tuple[str, str, bool]:
    """Return a file's stem, its format's suffix in lower case, and whether it is compressed."""
    stem, dot, suffix = path.rpartition(os.sep)[2].rpartition(".")
    compressed = bool(dot) and suffix.lower() in _OPENERS
    if compressed:
        stem, dot, suffix = stem.rpartition(".")
    return (stem, f".{suffix.lower()}", compressed) if stem else (dot + suffix, "", compressed)


def open_bytes(path: str) -> IO[bytes]:
    """Open a file for reading, decompressing it if its name says so."""
    opener = _OPENERS.get(path.rpartition(".")[2].lower())
    return opener(path) if opener else open(path, "rb")


def find_files(
    paths: StrPath | Iterable[StrPath],
    suffixes: Collection[str],
    passed_over: list[str] | None = None,
) -> list[str]:
    """Return the files that paths, folders and globs stand for, each once and in a fixed order.

    A folder gives the files below it that have one of the `suffixes`, compressed or not, and adds
    the others to `passed_over`. Of a HATS catalogue, only the partitions count.
    """
    found: dict[str, str] = {}
    endings = tuple(suffixes)
    for given in [paths] if isinstance(paths, str | os.PathLike) else paths:
        if not isinstance(given, str | os.PathLike):
            raise InputError(f"expected paths, but got a {type(given).__name__}")
        path = os.path.expanduser(given)
        matches = [path] if os.path.exists(path) else sorted(glob.glob(path, recursive=True))
        if not matches:
            remote = "; only local files are read" if "://" in path else ""
            raise InputError(f"{path}: no such file or folder{remote}")
        for match in matches:
            if not os.path.isdir(match):
                found.setdefault(os.path.abspath(match), match)
                continue
            for file, whole in _walk(match, os.path.abspath(match), set()):
                # A compressed file beside its own contents would count each point twice.
                if file.endswith(endings) or (
                    split_name(file)[1] in suffixes
                    and not (split_name(file)[2] and os.path.isfile(file.rpartition(".")[0]))
                ):
                    found.setdefault(whole, file)
                elif passed_over is not None:
                    passed_over.append(file)
    if not found:
        raise InputError(f"no files that end in {', '.join(sorted(suffixes))} were found")
    return list(found.values())


def _walk(folder: str, whole: str, above: set[str]) -> Iterator[tuple[str, str]]:
    """Yield each file's path as given, and its absolute path."""
    if (real := os.path.realpath(folder)) in above:
        return
    with os.scandir(folder) as listing:
        entries = {entry.name: entry for entry in listing}
    names = sorted(name for name in entries if not _NOT_DATA.match(name))
    properties = entries.get("hats.properties") or entries.get("properties")
    if properties and "dataset" in entries:
        with open(properties, "rb") as file:
            copy = re.search(rb"dataproduct_type\s*=\s*(margin|index|association)", file.read())
        # A margin repeats its catalogue's objects, so it is read only when asked for by name.
        names = [] if copy and above else ["dataset"]
    elif any(name.startswith("Norder=") for name in names):
        names = [name for name in names if name.startswith("Norder=")]
    for name in names:
        if entries[name].is_dir():
            yield from _walk(entries[name].path, f"{whole}/{name}", above | {real})
        else:
            yield entries[name].path, f"{whole}/{name}"


def stamp(path: StrPath) -> tuple[int, ...]:
    """Return a file's size, and what else changes with it. Its ctime cannot be set back."""
    try:
        status = os.stat(path)
    except OSError:
        return (0,)  # Reading it will say why.
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
