"""Writing a file whole or not at all, and never over what its user would miss."""

import contextlib
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from lcaccel.errors import InputError

StrPath = str | os.PathLike[str]


# A format keeps its description at its start, or, as Parquet and zip do, at its end.
_END_BYTES = 1 << 16


def check_output(
    path: StrPath, inputs: Iterable[StrPath] = (), *, mark: str = "", overwrite: bool = False
) -> None:
    """Refuse an output that cannot be written, or whose writing would destroy something.

    This is the one rule for every command. A file is replaced only if it is empty, if lcaccel wrote
    it for the same purpose, or with `overwrite`. An input is never replaced, under any name.

    Parameters
    ----------
    mark : str
        A text that every file written for this purpose has, and no other: see `has_mark`.
    """
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise InputError(f"cannot write {os.fspath(path)}: no folder {target.parent}")
    if not os.access(target.parent, os.W_OK | os.X_OK):
        raise InputError(f"cannot write {os.fspath(path)}: no permission in {target.parent}")
    if not target.exists():
        return
    if not target.is_file():
        raise InputError(f"cannot write {os.fspath(path)}: it is a folder or a device, not a file")
    status = target.stat()
    for source in inputs:
        if os.path.exists(source) and os.path.samestat(status, os.stat(source)):
            raise InputError(f"the output {os.fspath(path)} is also an input; choose another name")
    if status.st_size and not overwrite and not has_mark(target, mark):
        raise InputError(
            f"the output {os.fspath(path)} holds other data than this command writes; "
            "choose another name, or replace it with --overwrite"
        )


def has_mark(path: StrPath, mark: str) -> bool:
    """Return whether the first or last 64 kB of a file hold a text, in any case."""
    with open(path, "rb") as file:
        head = file.read(_END_BYTES)
        file.seek(max(0, os.fstat(file.fileno()).st_size - _END_BYTES))
        return mark.lower().encode() in (head + file.read()).lower()


def without(paths: list[str], output: StrPath) -> list[str]:
    """Return input files less an earlier output that lies in a folder among them."""
    name = os.path.basename(output)
    return [p for p in paths if not (p.endswith(name) and os.path.samefile(p, output))] or paths


@contextlib.contextmanager
def atomic_path(path: StrPath) -> Iterator[Path]:
    """Give a temporary path that replaces `path` if the block succeeds, and is removed if not.

    The temporary file does not exist yet, is hidden, and ends as `path` does, so libraries that
    choose a format by the suffix can write to it.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder, atomic_path(f"{folder}/a.txt") as temporary:
    ...     _ = temporary.write_text("whole")
    """
    check_output(path, overwrite=True)
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".{os.urandom(6).hex()}.{Path(path).name[-60:]}")
    try:
        yield temporary
        with open(temporary, "rb") as file:
            os.fsync(file.fileno())  # Or a power cut after the rename could leave it empty.
        if target.exists():
            shutil.copymode(target, temporary)
        os.replace(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)
