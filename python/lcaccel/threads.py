"""How many threads a call uses."""

import contextlib
import math
import operator
import os
from collections.abc import Iterator

from lcaccel.errors import InputError

MAX_THREADS = 1024


def thread_count(threads: int | None) -> int:
    """Return `threads`, else LCACCEL_NUM_THREADS, else OMP_NUM_THREADS, else the usable CPUs."""
    if threads is not None:
        if not hasattr(threads, "__index__") or operator.index(threads) < 1:
            raise InputError(f"threads must be a positive integer or None, not {threads!r}")
        return min(operator.index(threads), MAX_THREADS)
    if own := os.environ.get("LCACCEL_NUM_THREADS", "").strip():
        if not own.isdecimal() or int(own) < 1:
            raise InputError(f"LCACCEL_NUM_THREADS must be a positive integer, not {own!r}")
        return min(int(own), MAX_THREADS)
    # OpenMP allows a list, one count for each level of nesting.
    outer = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if outer.isdecimal() and int(outer) > 0:
        return min(int(outer), MAX_THREADS)
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(allowed or 1, _CPU_QUOTA)


@contextlib.contextmanager
def torch_threads(threads: int | None) -> Iterator[int]:
    """Give torch, whose setting is the whole process's, this many threads for a while."""
    import torch

    before, count = torch.get_num_threads(), thread_count(threads)
    torch.set_num_threads(count)
    try:
        yield count
    finally:
        torch.set_num_threads(before)


def _cpu_quota() -> int:
    """Return the CPUs that the container's cgroup (version 2 or 1) grants."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        words: list[str] = []
        try:
            for name in names:
                with open(f"/sys/fs/cgroup/{name}") as file:
                    words += file.read().split()
        except OSError:
            continue
        if words[0].isdecimal():
            return math.ceil(int(words[0]) / int(words[1]))
    return MAX_THREADS


_CPU_QUOTA = _cpu_quota()
