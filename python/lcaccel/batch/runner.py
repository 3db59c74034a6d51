"""Run a job's tasks here or on a Dask cluster, keeping each one's work until the job is done."""

import concurrent.futures
import contextlib
import errno
import fcntl
import functools
import hashlib
import marshal
import os
import shutil
import tempfile
import time
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from lcaccel._version import __version__
from lcaccel.batch.progress import progress
from lcaccel.errors import InputError, require
from lcaccel.paths import StrPath

_CONNECT_SECONDS = 15
_SEAL = "seal"


class Failure(NamedTuple):
    """Something that a job had to leave out."""

    name: str
    reason: str


class Task(NamedTuple):
    """A part of a job."""

    name: str
    work: Callable[[Path], Sequence[Failure] | None]
    """Writes files into the empty folder it is given, and returns what it had to leave out.
    It must be picklable, as a `functools.partial` of a module's function is."""
    key: str
    """Tells it from the job's other tasks, and changes with its inputs: see `digest_of`."""


class Job:
    """A context in which tasks run, and whose finished work survives a crash.

    The work is kept in a hidden folder beside the output. It is removed when the context ends
    with nothing failed, and otherwise serves the next job that has the same output.

    Parameters
    ----------
    output : path or None
        The file that the job is for. Without one, nothing is kept.
    settings : str
        Everything but the input files that the results depend on, such as a model's digest.
    scheduler : str, optional
        The address of a Dask scheduler. Its workers need this version of lcaccel, and must see the
        inputs and the output's folder under the same absolute paths.
    side_by_side : int
        How many tasks run at once, in threads, when there is no scheduler.
    """

    def __init__(
        self,
        output: StrPath | None,
        settings: str,
        *,
        scheduler: str | None = None,
        side_by_side: int = 1,
    ) -> None:
        self.failures: list[Failure] = []
        self.reused = 0
        self._output, self._settings = output, settings
        self._scheduler, self._side_by_side = scheduler, side_by_side
        self._client: Any = None

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            if self._scheduler is not None:
                dask = require("distributed", extra="dask")
                client = dask.Client(
                    self._scheduler, timeout=_CONNECT_SECONDS, set_as_default=False
                )
                self._client = stack.enter_context(contextlib.closing(client))
            if self._output is None:
                parent = None if self._scheduler is None else os.getcwd()
                self._folder = Path(tempfile.mkdtemp(".work", ".lcaccel-", parent))
            else:
                target = Path(os.path.realpath(self._output))
                self._folder = target.with_name(f".{target.name[-200:]}.work")
                self._folder.mkdir(exist_ok=True)
                self._lock(stack.enter_context(open(self._folder / "lock", "w")))
                self._discard_unfinished()
            self._stack = stack.pop_all()
        return self

    def _lock(self, file: Any) -> None:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another run is writing {self._output}") from None
        except OSError:
            pass  # Some cluster file systems have no locks.

    def _discard_unfinished(self) -> None:
        """A running task loses its whole folder at once, and so stops at its next write."""
        for folder in list(self._folder.glob("*.partial")):
            with contextlib.suppress(OSError):
                shutil.rmtree(folder.rename(folder.with_name(f"_{folder.name}")))

    def __exit__(self, error_type: object, *_: object) -> None:
        with self._stack:
            finished = any(e.is_dir() and not e.suffix for e in self._folder.iterdir())
            if self._output is None or not finished or not (error_type or self.failures):
                shutil.rmtree(self._folder, ignore_errors=True)

    def run(self, tasks: Sequence[Task], label: str = "") -> list[Path | None]:
        """Return the folder of each task's work, or None if it failed. See also `failures`."""
        folders = [self._folder / digest_of(self._settings, task.key) for task in tasks]
        kept = [_is_sealed(folder) for folder in folders]
        self.reused += sum(kept)
        waiting = {i: (tasks[i], folders[i]) for i, done in enumerate(kept) if not done}
        failed: dict[int, Sequence[Failure]] = {}
        outcomes: list[Path | None] = list(folders)
        with (
            progress(len(tasks), label, sum(kept)) as advance,
            contextlib.closing(self._start(waiting)) as finished,
        ):
            for i, future in finished:
                try:
                    failed[i] = future.result()
                except (Exception, concurrent.futures.CancelledError) as error:
                    if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                        raise OSError(
                            f"cannot write in {self._folder.parent}: {error}. Make room and run "
                            "the same command, which goes on from what is finished"
                        ) from error
                    known = isinstance(error, InputError | OSError)
                    failed[i] = [Failure(tasks[i].name, str(error) if known else repr(error))]
                    outcomes[i] = None
                advance()
        listed = [failure for i in sorted(failed) for failure in failed[i]]
        self.failures = list(dict.fromkeys([*self.failures, *listed]))
        return outcomes

    def _start(self, waiting: dict[int, tuple[Task, Path]]) -> Any:
        """Yield each task's number and future as it ends, and cancel the rest when closed."""
        if self._client is not None:
            futures = {
                self._client.submit(_execute, task.work, folder, __version__, pure=False): i
                for i, (task, folder) in waiting.items()
            }
            for future in require("distributed", extra="dask").as_completed(
                futures, loop=self._client.loop
            ):
                yield futures[future], future
                future.release()  # Or Dask does it again if its worker dies.
            return
        if self._side_by_side == 1 or len(waiting) == 1:
            # On the main thread, where Ctrl-C can reach it.
            for i, (task, folder) in waiting.items():
                yield i, _Deferred(functools.partial(_execute, task.work, folder, __version__))
            return
        pool = concurrent.futures.ThreadPoolExecutor(self._side_by_side)
        futures = {}
        try:
            for i, (task, folder) in waiting.items():
                futures[pool.submit(_execute, task.work, folder, __version__)] = i
            yield from ((futures[f], f) for f in concurrent.futures.as_completed(futures))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            # Again and again, because a task that has just begun may not have its folder yet.
            while not all(future.done() for future in futures):
                self._discard_unfinished()
                time.sleep(0.05)


class _Deferred(NamedTuple):
    result: Callable[[], Sequence[Failure]]


def digest_of(*parts: Any) -> str:
    """Return a name for plain Python values, which also changes with the version of lcaccel."""
    # This version of the format does not depend on which objects are shared.
    return hashlib.sha256(marshal.dumps((__version__, *parts), 2)).hexdigest()[:32]


def _checksum(folder: Path) -> bytes:
    """Return what tells a task's work from what a power cut leaves. It is cheaper than a sync."""
    total = 0
    for name in sorted(set(os.listdir(folder)) - {_SEAL}):
        with open(folder / name, "rb", 0) as file:
            total = zlib.crc32(os.fsencode(name), total)
            while block := file.read(1 << 16):
                total = zlib.crc32(block, total)
    return b"%08x" % total


def _is_sealed(folder: Path) -> bool:
    return (folder / _SEAL).is_file() and (folder / _SEAL).read_bytes() == _checksum(folder)


def _execute(
    work: Callable[[Path], Sequence[Failure] | None], folder: Path, version: str
) -> Sequence[Failure]:
    """Do a task, so that its folder appears whole or not at all."""
    if version != __version__:
        raise InputError(f"a worker has lcaccel {__version__}, but the job needs {version}")
    if not folder.parent.is_dir():
        raise InputError(f"a worker cannot see {folder.parent}; write to a shared file system")
    partial = folder.with_suffix(f".{os.urandom(6).hex()}.partial")
    partial.mkdir()
    try:
        failures = work(partial) or ()
        if not failures:  # Their cause may pass, so the next run tries again.
            (partial / _SEAL).write_bytes(_checksum(partial))
        shutil.rmtree(folder, ignore_errors=True)
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    return failures
