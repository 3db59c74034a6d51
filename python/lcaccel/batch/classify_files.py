"""Classify any number of files in bounded memory, however their rows are ordered.

Tasks score their objects as they meet them, all but each segment's first and last, which are set
aside. A task that turns out to have scored an object that also occurs elsewhere is done again with
all its objects set aside. Those are then joined by the hash of their ids, and scored.
"""

import collections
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
from lcaccel.batch.runner import Job, Task, digest_of
from lcaccel.batch.segments import (
    AsArrow,
    Segment,
    hash_range,
    read_notes,
    score_aside,
    score_sources,
)
from lcaccel.curves import LightCurves
from lcaccel.finding import split_name, stamp
from lcaccel.io.files import formats
from lcaccel.io.files.names import Source, name_files
from lcaccel.io.tables.plan import Overrides

TASK_BYTES = 1 << 24
TASK_FILES = 2000

_HASHES_AT_ONCE = 1 << 19
_MAX_HASH_PASSES = 64


class _Group(NamedTuple):
    """The files of one task, and their state before it began."""

    sources: list[Source]
    stamps: list[tuple[int, ...]]


class Survey:
    """The results of some files, held on disk for as long as their job lasts.

    Attributes
    ----------
    columns : how many files were read with each choice of columns
    rows : how many points were read
    schema : that of the `tables`
    """

    def __init__(self, job: Job, paths: Sequence[str], given: Overrides, scorer: AsArrow) -> None:
        groups = list(_partition(name_files(paths), given))

        def run(chosen: Sequence[int], label: str, *, all_aside: bool) -> dict[int, Any]:
            tasks = [_task(groups[i], given, scorer, all_aside) for i in chosen]
            folders = zip(chosen, job.run(tasks, label), strict=True)
            return {i: read_notes(folder) if folder else ([], {}) for i, folder in folders}

        notes = run(range(len(groups)), "classifying", all_aside=False)
        cut = _cut_short([segment for segments, _ in notes.values() for segment in segments])
        if again := [i for i, (segments, _) in notes.items() if not cut.isdisjoint(segments)]:
            notes |= run(again, "sorting by object", all_aside=True)
        self._segments: list[Segment] = [s for segments, _ in notes.values() for s in segments]
        self.rows = sum(segment.rows for segment in self._segments)
        self.columns = collections.Counter[str]()
        for _, columns in notes.values():
            self.columns.update(columns)

        # Joining takes about twice the memory of reading, for as many points.
        parts = 1 + 2 * sum(s.rows_aside for s in self._segments) // formats.CHUNK_POINTS
        inputs = digest_of([(str(s.stem), stamp(s.file("points"))) for s in self._segments])
        tasks = [
            Task(
                "objects that span several parts of the input",
                functools.partial(score_aside, self._segments, part, parts, scorer),
                key=f"{part}/{parts} {inputs}",
            )
            for part in range(parts)
        ]
        files = [folder / "results" for folder in job.run(tasks, "joining") if folder]
        self._joined = [file for file in files if file.exists()]
        empty = scorer(LightCurves([], flux=[], offsets=[0])).schema
        self.schema = empty.set(0, pa.field("id", _id_type(self._segments)))

    def tables(self) -> Iterator[Any]:
        """Yield the results as Arrow tables, with the objects in order of first appearance."""
        edges = np.arange(len(self._segments) + 1) << 32
        cuts = [
            np.searchsorted(arrow.to_numpy(t["_order"]), edges)
            for t in map(store.load, self._joined)
        ]
        for number, segment in enumerate(self._segments):
            late = [
                self._typed(store.load(file)[cut[number] : cut[number + 1]])
                for file, cut in zip(self._joined, cuts, strict=True)
                if cut[number] < cut[number + 1]
            ]
            scored = [self._typed(store.load(segment.file("results")))] if segment.scored else []
            if late:
                joined = pa.concat_tables(late).sort_by("_order")
                opens = int(joined["_order"][0].as_py() == number << 32)
                joined = joined.drop_columns("_order")
                scored = [joined[:opens], *scored, joined[opens:]]
            yield from (table.replace_schema_metadata(self.schema.metadata) for table in scored)

    def _typed(self, table: Any) -> Any:
        return table.set_column(0, "id", table["id"].cast(self.schema.field("id").type))


def _partition(objects: list[list[Source]], given: Overrides) -> Iterator[_Group]:
    """Split large Parquet files by row groups, and gather small files."""
    group, size = _Group([], []), 0
    for sources in objects:
        stamps = [stamp(source.path) for source in sources]
        own = stamps[0][0] * len(stamps)
        if group.sources and (size + own > TASK_BYTES or len(group.sources) >= TASK_FILES):
            yield group
            group, size = _Group([], []), 0
        if own > TASK_BYTES and len(sources) == 1 and (spans := _spans(sources[0].path, given)):
            yield from (_Group([sources[0]._replace(row_groups=span)], stamps) for span in spans)
        else:
            group.sources.extend(sources)
            group.stamps.extend(stamps)
            size += own
    if group.sources:
        yield group


def _spans(path: str, given: Overrides) -> list[range]:
    _, suffix, compressed = split_name(path)
    if suffix in formats.PARQUET and not compressed:
        with contextlib.suppress(Exception):  # The task will report it.
            return [span for span, _ in formats.parquet(path, given).spans()]
    return []


def _task(group: _Group, given: Overrides, scorer: AsArrow, all_aside: bool) -> Task:
    first = group.sources[0]
    name = first.path + f" and {len(group.sources) - 1} more files" * (len(group.sources) > 1)
    if first.row_groups:
        name += f", row groups {first.row_groups[0]} to {first.row_groups[-1]}"
    files = [source[:3] for source in group.sources]
    key = digest_of(repr(first), files, group.stamps, all_aside, formats.CHUNK_POINTS)
    return Task(
        name, functools.partial(score_sources, group.sources, given, scorer, all_aside), key
    )


def _cut_short(segments: Sequence[Segment]) -> set[Segment]:
    """Return the segments that scored an object of which another segment has points too."""
    if len(segments) < 2 or not any(segment.scored for segment in segments):
        return set()
    segments = [segment for segment in segments if segment.objects]
    count = sum(segment.objects for segment in segments)
    passes = min(_MAX_HASH_PASSES, math.ceil(count / _HASHES_AT_ONCE))
    found: set[Segment] = set()
    for part in range(passes):
        own = []
        for segment in segments:
            hashes = np.load(segment.file("npy"), mmap_mode="r")
            own.append(np.array(hashes[hash_range(hashes, part, passes)]))
        hashes = np.concatenate(own)
        hashes.sort()
        # Of equal hashes, those of scored objects, whose lowest bit is 0, come first.
        shared = hashes[:-1][(hashes[:-1] ^ hashes[1:] < 2) & (hashes[:-1] % 2 == 0)]
        if len(shared):
            near = (shared.take(np.searchsorted(shared, mine), mode="clip") == mine for mine in own)
            found.update(itertools.compress(segments, map(np.any, near)))
    return found


def _id_type(segments: Sequence[Segment]) -> Any:
    """Return a type that holds every segment's ids exactly."""
    types = {segment.id_type for segment in segments if segment.objects} or {"int64"}
    if len(types) > 1:
        integers = all("int" in name for name in types) and "uint64" not in types
        types = {"int64" if integers else "string"}
    return pa.type_for_alias(types.pop())
