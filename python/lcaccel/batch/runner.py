"""Run a job's tasks here or on a Dask cluster, keeping each one's work until the job is done."""

import concurrent.futures
import contextlib
import errno
import fcntl
import functools
import hashlib
import logging
import marshal
import os
import queue
import shutil
import sys
import tempfile
import threading
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from lcaccel._version import __version__
from lcaccel.errors import InputError, require
from lcaccel.paths import StrPath

_CONNECT_SECONDS = 15
_WATCH_SECONDS, _ANSWER_SECONDS = 2, 60
_SEAL = "seal"
_THREAD = threading.local()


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
        self._has_workers = True

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            if self._scheduler is not None:
                dask = require("distributed", extra="dask")
                client = dask.Client(
                    self._scheduler, timeout=_CONNECT_SECONDS, set_as_default=False
                )
                self._client = client
                stack.callback(_close_quietly, client)
            if self._output is None:
                parent = None if self._scheduler is None else os.getcwd()
                self._folder = Path(tempfile.mkdtemp(".work", ".lcaccel-", parent))
            else:
                target = Path(os.path.realpath(self._output))
                self._folder = target.with_name(f".{target.name[-200:]}.work")
                self._folder.mkdir(exist_ok=True)
                self._lock(stack.enter_context(open(self._folder / "lock", "w")))
                for unfinished in self._folder.glob("*.partial"):
                    shutil.rmtree(unfinished, ignore_errors=True)
            self._stack = stack.pop_all()
        return self

    def _lock(self, file: Any) -> None:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another run is writing {self._output}") from None
        except OSError:
            pass  # Some cluster file systems have no locks.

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
        with contextlib.closing(self._finished(waiting)) as finished:
            for i, result in _with_bar(finished, len(tasks), sum(kept), label):
                try:
                    failed[i] = result()
                except self._survivable() as error:
                    if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                        raise OSError(
                            f"cannot write in {self._folder.parent}: {error}. Make room and run "
                            "the same command, which goes on from what is finished"
                        ) from error
                    failed[i], outcomes[i] = (
                        [Failure(tasks[i].name, str(error) or repr(error))],
                        None,
                    )
        listed = [failure for i in sorted(failed) for failure in failed[i]]
        self.failures = list(dict.fromkeys([*self.failures, *listed]))
        return outcomes

    def _survivable(self) -> tuple[type[Exception], ...]:
        """Return the errors that cost one task. Any other is a bug, and ends the job."""
        killed = [require("distributed", extra="dask").KilledWorker] if self._client else []
        return InputError, OSError, MemoryError, *killed

    def _finished(self, waiting: dict[int, tuple[Task, Path]]) -> Any:
        """Yield each task's number and a function that gives its result. Closing stops the rest."""
        calls = {i: (task.work, folder, __version__) for i, (task, folder) in waiting.items()}
        if self._client is None and (self._side_by_side == 1 or len(waiting) < 2):
            # On the main thread, where Ctrl-C can reach it.
            yield from ((i, functools.partial(_execute, *call)) for i, call in calls.items())
            return
        cancelled, done, futures = threading.Event(), queue.SimpleQueue[int](), {}
        pool = concurrent.futures.ThreadPoolExecutor(
            self._side_by_side, initializer=setattr, initargs=(_THREAD, "cancelled", cancelled)
        )
        submit = functools.partial(self._client.submit, pure=False) if self._client else pool.submit
        try:
            for i, call in calls.items():
                futures[i] = submit(_execute, *call)
                futures[i].add_done_callback(functools.partial(lambda i, _: done.put(i), i))
            while futures:
                try:
                    i = done.get(timeout=_WATCH_SECONDS)
                except queue.Empty:
                    self._watch_cluster()
                    continue
                if futures[i].cancelled():
                    raise self._lost()
                # Once Dask's future is dropped, it is not done again if its worker dies.
                yield i, futures.pop(i).result
        finally:
            cancelled.set()
            pool.shutdown(cancel_futures=True)

    def _watch_cluster(self) -> None:
        """End the job if the scheduler has gone, and say once if it has no worker."""
        if self._client is None:
            return
        try:
            if self._client.status != "running":
                raise self._lost()
            workers = self._client.sync(
                self._client.scheduler.ncores, callback_timeout=_ANSWER_SECONDS
            )
        except OSError as error:
            raise self._lost() from error
        if self._has_workers and not workers:
            logging.getLogger("lcaccel").warning(
                "waiting: the scheduler at %s has no worker", self._scheduler
            )
        self._has_workers = bool(workers)

    def _lost(self) -> ConnectionError:
        return ConnectionError(
            f"the scheduler at {self._scheduler} has gone. Start another and run the same command, "
            "which goes on from what is finished"
        )


def _close_quietly(client: Any) -> None:
    """Close a client, without the traceback that Dask logs if it was trying to reconnect."""
    before = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        client.close()
    finally:
        logging.disable(before)


def stop_if_cancelled() -> None:
    """End a task whose job has been interrupted. Long tasks call this between their steps."""
    if hasattr(_THREAD, "cancelled") and _THREAD.cancelled.is_set():
        raise concurrent.futures.CancelledError


def _with_bar(steps: Iterator[Any], total: int, done: int, label: str) -> Any:
    if not sys.stderr.isatty():  # tqdm would decide the same, but is slow to import.
        return steps
    from tqdm import tqdm

    return tqdm(steps, total=total, initial=done, desc=label, unit="", leave=False)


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
