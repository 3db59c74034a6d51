"""Writing a file whole or not at all, and never over an input."""

import contextlib
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from lcaccel.errors import InputError

StrPath = str | os.PathLike[str]


def check_output(path: StrPath, inputs: Iterable[StrPath] = ()) -> None:
    """Refuse an output that cannot be written, or that is one of the inputs under any name."""
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise InputError(f"cannot write {os.fspath(path)}: no folder {target.parent}")
    if not target.exists():
        return
    if not target.is_file():
        raise InputError(f"cannot write {os.fspath(path)}: it is a folder or a device, not a file")
    status = target.stat()
    for source in inputs:
        if os.path.exists(source) and os.path.samestat(status, os.stat(source)):
            raise InputError(f"the output {os.fspath(path)} is also an input; choose another name")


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
    check_output(path)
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
