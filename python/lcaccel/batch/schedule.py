"""Share files out among tasks, so that memory is bounded however their rows are ordered.

Tasks score their objects as they meet them, all but each segment's first and last, which are set
aside. A task that turns out to have scored an object that also occurs elsewhere is done again with
all its objects set aside. Those are then joined by the hash of their ids, and scored.
"""

import contextlib
import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from lcaccel import arrow
from lcaccel.batch import store
from lcaccel.batch.hashing import BUCKETS, hash_ids, in_range
from lcaccel.batch.runner import Job, Task, digest_of
from lcaccel.batch.segments import Search, Segment, read_notes, score_aside, score_sources
from lcaccel.errors import InputError
from lcaccel.finding import split_name, stamp
from lcaccel.io.account import Account
from lcaccel.io.files import parquet
from lcaccel.io.files.names import Source
from lcaccel.io.tables.plan import Overrides

TASK_BYTES = 1 << 24
TASK_FILES = 2000

_HASHES_AT_ONCE = 1 << 19
_MAX_HASH_PASSES = 64


class _Group(NamedTuple):
    """The files of one task, and their state before it began."""

    sources: list[Source]
    stamps: list[tuple[int, ...]]


class Scores:
    """The results of some files, held on disk for as long as their job lasts.

    Attributes
    ----------
    account : the choices of columns, and the rows that were dropped
    failed : the paths of the files that could not be read, in whole or in part
    schema : that of the `tables`, which is `empty` if there is no object
    """

    def __init__(self, job: Job, objects: list[list[Source]], search: Search, empty: Any) -> None:
        groups = list(_partition(objects, search.given))

        def run(chosen: Sequence[int], label: str, *, all_aside: bool) -> dict[int, Any]:
            folders = job.run([_task(groups[i], search, all_aside) for i in chosen], label)
            return {
                i: folder and read_notes(folder) for i, folder in zip(chosen, folders, strict=True)
            }

        notes = run(range(len(groups)), "searching", all_aside=False)
        cut = _cut_short([segment for own in notes.values() if own for segment in own[0]])
        if again := [i for i, own in notes.items() if own and not cut.isdisjoint(own[0])]:
            notes |= run(again, "sorting by object", all_aside=True)
        # A file that is read more than once must be the same each time.
        for group in (g for i, g in enumerate(groups) if i in again or g.sources[0].row_groups):
            for source, before in zip(*group, strict=True):
                if stamp(source.path) != before:
                    raise InputError(f"{source.path} changed during the run; run it again")
        self.failed = {s.path for i, own in notes.items() if not own for s in groups[i].sources}
        self.failed.update(name for name, _ in job.failures if not name.startswith("object "))
        self._segments: list[Segment] = [s for own in notes.values() if own for s in own[0]]

        joined = [folder for folder in job.run(self._joins(search), "joining") if folder]
        self._joined = [folder / "results" for folder in joined if (folder / "results").exists()]
        self.account = Account()
        for _, account in (*filter(None, notes.values()), *map(read_notes, joined)):
            self.account.plans.update(account.plans)
            self.account.dropped.update(account.dropped)
        files = [*(s.file("results") for s in self._segments if s.scored), *self._joined]
        schema = store.common_schema([store.load(file).schema for file in files] or [empty])
        self.schema = pa.schema([field for field in schema if field.name != "_order"])

    def _joins(self, search: Search) -> list[Task]:
        # Joining takes about twice the memory of reading, for as many points.
        rows = sum(segment.rows_aside for segment in self._segments)
        parts = min(1 + 2 * rows // parquet.CHUNK_POINTS, BUCKETS)
        inputs = digest_of([(str(s.stem), stamp(s.file("points"))) for s in self._segments])
        return [
            Task(
                "the objects joined from parts of the input",
                functools.partial(score_aside, self._segments, part, parts, search),
                key=f"{part}/{parts} {inputs}",
            )
            for part in range(parts)
        ]

    def tables(self) -> Iterator[Any]:
        """Yield the results as Arrow tables, with the objects in order of first appearance."""
        edges = np.arange(len(self._segments) + 1) << 32
        cuts = [
            np.searchsorted(arrow.to_numpy(t["_order"]), edges)
            for t in map(store.load, self._joined)
        ]
        for number, segment in enumerate(self._segments):
            late = [
                store.load(file)[cut[number] : cut[number + 1]]
                for file, cut in zip(self._joined, cuts, strict=True)
                if cut[number] < cut[number + 1]
            ]
            scored = [store.load(segment.file("results"))] if segment.scored else []
            if late:
                joined = store.concatenate(late).sort_by("_order")
                opens = int(joined["_order"][0].as_py() == number << 32)
                scored = [joined[:opens], *scored, joined[opens:]]
            yield from (store.conformed(table, self.schema) for table in scored)


def _partition(objects: list[list[Source]], given: Overrides) -> Iterator[_Group]:
    """Split large Parquet files by row groups, and gather small files."""
    group, size = _Group([], []), 0
    for sources in objects:
        stamps = [stamp(source.path) for source in sources]
        own = stamps[0][0] * len(stamps)
        if group.sources and (size + own > TASK_BYTES or len(group.sources) >= TASK_FILES):
            yield group
            group, size = _Group([], []), 0
        if own > TASK_BYTES and len(sources) == 1 and (spans := _spans(sources[0], given)):
            yield from (_Group([sources[0]._replace(row_groups=span)], stamps) for span in spans)
        else:
            group.sources.extend(sources)
            group.stamps.extend(stamps)
            size += own
    if group.sources:
        yield group


def _spans(source: Source, given: Overrides) -> list[range]:
    _, suffix, compressed = split_name(source.path)
    if suffix in (".parquet", ".parq", ".pq") and not compressed:
        with contextlib.suppress(InputError):  # The task will report it.
            return [span for span, _ in parquet.opened(source, given).spans()]
    return []


def _task(group: _Group, search: Search, all_aside: bool) -> Task:
    name, others = group.sources[0].path, len(group.sources) - 1
    if others:
        name += f" and {others} more files"
    if span := group.sources[0].row_groups:
        name += f", row groups {span[0]} to {span[-1]}"
    files = [source[:3] for source in group.sources]
    key = digest_of(repr(group.sources[0]), files, group.stamps, all_aside, parquet.CHUNK_POINTS)
    return Task(name, functools.partial(score_sources, group.sources, search, all_aside), key)


def _cut_short(segments: Sequence[Segment]) -> set[Segment]:
    """Return the segments that scored an object of which another segment has points too."""
    scoring = [segment for segment in segments if segment.scored]
    if len(segments) < 2 or not scoring:
        return set()
    count = sum(segment.scored + segment.aside for segment in segments)
    passes = min(_MAX_HASH_PASSES, math.ceil(count / _HASHES_AT_ONCE))
    found: set[Segment] = set()
    for part in range(passes):
        own = [in_range(np.load(s.file("npy"), mmap_mode="r"), part, passes) for s in scoring]
        aside = np.concatenate([hash_ids(s.set_aside(part, passes)["id"]) for s in segments])
        hashes = np.sort(np.concatenate([*own, np.unique(aside)]))
        if len(shared := hashes[1:][hashes[1:] == hashes[:-1]]):
            near = (shared.take(np.searchsorted(shared, mine), mode="clip") == mine for mine in own)
            found.update(itertools.compress(scoring, map(np.any, near)))
    return found
