"""Score a stream of curves in segments, setting aside the objects that may continue elsewhere.

A segment is a million points or two. It leaves the results of the objects that it scored, with the
sorted hashes of their ids; and the points of those that it set aside, in order of their buckets,
which are the top bits of those hashes.
"""

import collections
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from lcaccel import arrow
from lcaccel.batch import store
from lcaccel.batch.hashing import BUCKETS, bucket_of, bucket_range, hash_ids
from lcaccel.batch.runner import Failure, stop_if_cancelled
from lcaccel.curves import LightCurves
from lcaccel.errors import InputError
from lcaccel.io.account import Account
from lcaccel.io.files import parquet
from lcaccel.io.files.names import Source
from lcaccel.io.files.stream import read_pieces
from lcaccel.io.tables import columns, labels
from lcaccel.io.tables.joining import Part, join
from lcaccel.io.tables.plan import Overrides
from lcaccel.native import core
from lcaccel.results import Results

# Objects this short in a segment are most likely scattered over many.
_FEW_POINTS = 6
_POINTS = ("time", "value", "error", "band")


class Search(NamedTuple):
    """What a worker needs to read curves and score them."""

    function: Callable[[LightCurves], Results]
    given: Overrides
    threads: int | None

    def score(self, curves: LightCurves, account: Account, counted: slice = slice(None)) -> Any:
        """Return the results as an Arrow table, and count why points were dropped."""
        results = self.function(curves)
        lossy = np.arange(len(curves))[counted][results["n_dropped"][counted] > 0]
        if len(lossy):
            account.add_curves(curves[lossy])
        return results.to_arrow()


class Segment(NamedTuple):
    """What a task left of one segment."""

    stem: Path
    scored: int
    aside: int
    rows_aside: int

    def file(self, kind: str) -> Path:
        """Return the path of its "results", "points" or "npy"."""
        return self.stem.with_suffix(f".{kind}")

    def set_aside(self, part: int, parts: int) -> Any:
        """Return the curves that were set aside in one of several equal ranges of buckets."""
        table = store.load(self.file("points"))
        first, last = np.frombuffer(table.schema.metadata[b"edges"], np.int64)[
            bucket_range(part, parts)
        ]
        # Copies let go of the mapped file, which would count as memory far beyond these rows.
        own = [pa.concat_arrays([arrow.whole(column)[first:last]]) for column in table.columns]
        return pa.Table.from_arrays(own, schema=table.schema)


class _Failures(list[Failure]):
    def add(self, name: str, error: InputError) -> None:
        self.append(Failure(name, str(error)))


def score_sources(
    sources: Sequence[Source], search: Search, all_aside: bool, folder: Path
) -> list[Failure]:
    """Do one task: read some files, and leave their segments in `folder`."""
    failures, account = _Failures(), Account()

    def parts() -> Iterator[Part]:
        for part, own in read_pieces(sources, search.given, failures.add, search.threads):
            stop_if_cancelled()
            account.add_plan(part.plan, own)
            yield part

    segments = []
    for number, run in enumerate(_runs(parts())):
        part, stem = run[0], folder / str(number)
        if (
            len(run) > 1
            or part.is_whole
            or len(part.curves.value) >= _FEW_POINTS * len(part.curves)
        ):
            curves = join(run, search.given, failures.add)
            part = Part(curves, curves.ids, part.repeats, is_whole=not all_aside)
        segments.append(_leave(part, search, account, stem)[1:])
    _write_notes(folder, segments, account)
    return list(failures)


def _write_notes(folder: Path, segments: list[Any], account: Account) -> None:
    (folder / "notes").write_text(json.dumps([segments, account.plans, account.dropped]))


def read_notes(folder: Path) -> tuple[list[Segment], Account]:
    """Return a task's segments, and its account of the input."""
    segments, plans, dropped = json.loads((folder / "notes").read_text())
    account = Account(collections.Counter(plans), dropped=collections.Counter(dropped))
    return [Segment(folder / str(i), *segment) for i, segment in enumerate(segments)], account


def _runs(parts: Iterable[Part]) -> Iterator[list[Part]]:
    """Gather small parts. Only those that are alike, so that none changes a neighbour's result."""
    run: list[Part] = []
    points = 0
    for part in parts:
        if run and (part.curves.is_mag, part.repeats) != (run[0].curves.is_mag, run[0].repeats):
            yield run
            run, points = [], 0
        run.append(part)
        points += len(part.curves.value)
        if 4 * points >= parquet.CHUNK_POINTS:
            yield run
            run, points = [], 0
    if run:
        yield run


def _leave(part: Part, search: Search, account: Account, stem: Path) -> Segment:
    """Score all but the first and last objects, if they seem complete, and set the rest aside."""
    curves, count = part.curves, len(part.curves)
    is_scored = part.is_whole and count > 2 and len(curves.value) >= _FEW_POINTS * count
    if is_scored:
        results = search.score(curves, account, slice(1, -1))
        store.save(stem.with_suffix(".results"), results.slice(1, count - 2))
        ids, ends = results["id"], np.array([0, count - 1])
    else:
        ids = part.ids if columns.is_arrow(part.ids) else arrow.from_numpy(part.ids)
    hashes = hash_ids(ids)
    if is_scored:
        np.save(stem.with_suffix(".npy"), np.sort(hashes[1:-1]))
    order, edges = core.code_order(bucket_of(hashes[ends] if is_scored else hashes), BUCKETS)
    rank = ends[order] if is_scored else order
    points = curves.taken(rank)
    each: dict[str, Any] = {
        "rank": rank.astype(np.uint32),
        **({"n_dropped": points.n_dropped} if points.has_dropped else {}),
        **{f"_{name}": values for name, values in points.properties.items()},
    }
    table = {name: arrow.from_numpy(values) for name, values in each.items()}
    table["id"] = arrow.decode(arrow.take(ids, rank))
    for name, values in zip(_POINTS, points.columns[:4], strict=True):
        if values is not None:
            table[name] = arrow.from_numpy(values)
            if not points.has_a_point_each:
                table[name] = pa.LargeListArray.from_arrays(
                    arrow.from_numpy(points.offsets), table[name]
                )
    names = None if points.band_names is None else points.band_names.tolist()
    notes = {"kind": json.dumps([points.is_mag, part.repeats, names]), "edges": edges.tobytes()}
    store.save(stem.with_suffix(".points"), pa.table(table, metadata=notes))
    return Segment(stem, count - len(rank), len(rank), len(points.value))


def score_aside(
    segments: Sequence[Segment], part: int, parts: int, search: Search, folder: Path
) -> list[Failure]:
    """Do one task: join and score the objects set aside whose buckets fall in one range.

    The results have a column ``_order``: the number of the object's first segment, and its rank.
    """
    held = [(number, segment.set_aside(part, parts)) for number, segment in enumerate(segments)]
    held = [(number, table) for number, table in held if len(table)]
    failures, account = _Failures(), Account()
    if held:
        pieces = [_part_of(table) for _, table in held]
        codes, ids = labels.factorize(columns.concatenate([piece.ids for piece in pieces]))
        own_codes = np.split(codes, np.cumsum([len(table) for _, table in held[:-1]]))
        # An object becomes fluxes if any of its parts is, and loses repeats if any may have them.
        treatment, first = np.zeros(len(ids), np.uint8), np.zeros(len(ids), np.int64)
        # Codes rise in order of first appearance, so those from `seen` up are new.
        seen = np.maximum.accumulate([0, *(own.max() + 1 for own in own_codes)])
        for place, (number, table) in enumerate(held):
            piece, own = pieces[place], own_codes[place]
            if kind := 2 * piece.repeats + (not piece.curves.is_mag):
                treatment[own] |= np.uint8(kind)
            if (is_new := np.flatnonzero(own >= seen[place])).size:
                rank = arrow.to_numpy(table["rank"])[is_new[::-1]]
                first[own[is_new[::-1]]] = np.int64(number << 32) | rank
        tables = []
        for kind in np.unique(treatment):
            chosen = treatment == kind
            alike = [
                piece._replace(ids=own)
                if chosen.all()
                else piece._replace(curves=piece.curves[chosen[own]], ids=own[chosen[own]])
                for piece, own in zip(pieces, own_codes, strict=True)
                if chosen.all() or chosen[own].any()
            ]
            curves = join(alike, search.given, failures.add, names=ids)
            results = search.score(curves, account)
            tables.append(results.append_column("_order", arrow.from_numpy(first[chosen])))
        whole = store.concatenate(tables)
        store.save(folder / "results", whole.sort_by("_order").combine_chunks())
    _write_notes(folder, [], account)
    return list(failures)


def _part_of(table: Any) -> Part:
    is_mag, repeats, band_names = json.loads(table.schema.metadata[b"kind"])
    held = dict(zip(table.column_names, map(arrow.whole, table.columns), strict=True))
    is_flat = not arrow.is_list(held["time"].type)
    flat: dict[str, Any] = {
        name: arrow.to_numpy(held[name] if is_flat else held[name].flatten())
        for name in _POINTS
        if name in held
    }
    flat["mag" if is_mag else "flux"] = flat.pop("value")
    flat["n_dropped"] = arrow.to_numpy(held["n_dropped"]) if "n_dropped" in held else None
    flat["properties"] = {
        name[1:]: arrow.to_numpy(own) for name, own in held.items() if name[0] == "_"
    }
    offsets = np.arange(len(table) + 1) if is_flat else arrow.to_numpy(held["time"].offsets)
    return Part(
        LightCurves(**flat, band_names=band_names, offsets=offsets - offsets[0]),
        held["id"],
        repeats,
    )
