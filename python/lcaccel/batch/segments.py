"""Score a stream of curves in segments, setting aside the objects that may continue elsewhere.

A segment is a million points or two. It leaves three files: the results of the objects that it
scored; the points of those that it set aside, in order of a hash of their ids; and the sorted
hashes of all its objects, whose lowest bit says which were set aside.
"""

import collections
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from lcaccel import arrow, models
from lcaccel.arrays import factorize, offsets_of
from lcaccel.batch import store
from lcaccel.batch.runner import Failure
from lcaccel.classification import classify
from lcaccel.curves import LightCurves
from lcaccel.errors import InputError
from lcaccel.io.files import formats
from lcaccel.io.files.names import Source
from lcaccel.io.files.stream import Piece, combine, read_pieces
from lcaccel.io.tables import grouping
from lcaccel.io.tables.plan import Overrides
from lcaccel.results import Results

# Objects this short in a segment are most likely scattered over many.
_FEW_POINTS = 6
_HASHED_BYTES = 128
_MULTIPLIERS = np.arange(1, _HASHED_BYTES // 4, 2, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)


class Scorer(NamedTuple):
    """A call of `classify` that can be sent to a worker."""

    model: str
    digest: str
    prior: float | None
    threads: int | None

    def __call__(self, curves: LightCurves, /) -> Results:
        model = models.load(self.model)
        if model.digest != self.digest:
            raise InputError(f"the model {self.model} is not the one that the job began with")
        return classify(curves, model, self.threads, prior=self.prior)


class AsArrow(NamedTuple):
    """A function of curves, with its results as an Arrow table."""

    function: Callable[[LightCurves], Results]
    threads: int | None

    def __call__(self, curves: LightCurves) -> Any:
        return self.function(curves).to_arrow()


class Segment(NamedTuple):
    """What a task left of one segment."""

    stem: Path
    objects: int
    scored: int
    rows: int
    rows_aside: int
    id_type: str

    def file(self, kind: str) -> Path:
        """Return the path of its "results", "points" or "npy"."""
        return self.stem.with_suffix(f".{kind}")


class _Failures(list[Failure]):
    def add(self, name: str, error: InputError) -> None:
        self.append(Failure(name, str(error)))


def score_sources(
    sources: Sequence[Source], given: Overrides, scorer: AsArrow, all_aside: bool, folder: Path
) -> list[Failure]:
    """Do one task: read some files, and leave their segments in `folder`."""
    failures = _Failures()
    pieces = read_pieces(sources, given, failures.add, scorer.threads)
    columns = collections.defaultdict[str, set[str]](set)
    segments = []
    for number, run in enumerate(_runs(pieces)):
        for piece in run:
            columns[piece.layout.describe()].update(piece.paths)
        repeats = run[0].layout.repeats
        curves = run[0].curves
        if len(run) > 1 or len(run[0].paths) > 1:
            curves = combine([piece.curves for piece in run], repeats, failures.add)
        segments.append(_leave(curves, repeats, scorer, all_aside, folder / str(number))[1:])
    # A file that is split among tasks is counted by the first.
    counted = not sources[0].row_groups or sources[0].row_groups.start == 0
    notes = {"segments": segments, "columns": {k: len(v) * counted for k, v in columns.items()}}
    (folder / "notes").write_text(json.dumps(notes))
    return list(failures)


def read_notes(folder: Path) -> tuple[list[Segment], dict[str, int]]:
    """Return a task's segments, and how many files it read with each choice of columns."""
    notes = json.loads((folder / "notes").read_text())
    return [Segment(folder / str(i), *s) for i, s in enumerate(notes["segments"])], notes["columns"]


def _runs(pieces: Iterable[Piece]) -> Iterator[list[Piece]]:
    """Gather small pieces. Only those that are alike, so that none changes a neighbour's result."""
    run: list[Piece] = []
    points, kind = 0, None
    for piece in pieces:
        own = piece.curves.is_mag, piece.layout.repeats
        if run and own != kind:
            yield run
            run, points = [], 0
        run.append(piece)
        points, kind = points + len(piece.curves.value), own
        if 4 * points >= formats.CHUNK_POINTS:
            yield run
            run, points = [], 0
    if run:
        yield run


def _leave(
    curves: LightCurves, repeats: bool, scorer: AsArrow, all_aside: bool, stem: Path
) -> Segment:
    count, rows = len(curves), len(curves.value)
    if all_aside or count < 3 or rows < _FEW_POINTS * count:
        aside, ids = np.arange(count), arrow.from_numpy(curves.ids)
    else:
        results = scorer(curves)
        aside, ids = np.array([0, count - 1]), arrow.whole(results["id"])
        store.save(stem.with_suffix(".results"), results.slice(1, count - 2))
    hashes = hash_ids(ids) & ~np.uint64(1)
    hashes[aside] |= np.uint64(1)
    np.save(stem.with_suffix(".npy"), np.sort(hashes))

    aside = aside[np.argsort(hashes[aside])]
    points = curves[aside]
    edges = arrow.from_numpy(points.offsets)
    lists = {"time": points.time, "value": points.value, "error": points.error, "band": points.band}
    table = {
        "hash": arrow.from_numpy(hashes[aside]),
        "rank": arrow.from_numpy(aside),
        "id": ids.take(arrow.from_numpy(aside)),
    } | {
        name: pa.LargeListArray.from_arrays(edges, arrow.from_numpy(values))
        for name, values in lists.items()
        if values is not None
    }
    names = None if points.band_names is None else points.band_names.tolist()
    kind = json.dumps([points.is_mag, repeats, names])
    store.save(stem.with_suffix(".points"), pa.table(table, metadata={"kind": kind}))
    return Segment(stem, count, count - len(aside), rows, len(points.value), str(ids.type))


def hash_ids(ids: Any) -> NDArray[np.uint64]:
    """Return a hash of each id's text, the same in every process and for 7 and "7"."""
    if not len(ids):
        return np.empty(0, np.uint64)
    text = pc.binary_slice(ids.cast(pa.string()).cast(pa.binary()), -_HASHED_BYTES, 1 << 30)
    width = 8 * (int(arrow.to_numpy(pc.binary_length(text)).max()) // 8 + 1)
    width = min(width, _HASHED_BYTES)
    padded = pc.ascii_rpad(text.view(pa.string()), width, "\0")
    words = np.frombuffer(padded.buffers()[2], np.uint64, len(ids) * width // 8)
    hashes = np.zeros(len(ids), np.uint64)
    # Each step maps zero to zero, so the padding's width has no effect.
    for column, multiplier in zip(words.reshape(len(ids), -1).T, _MULTIPLIERS, strict=False):
        mixed = column * multiplier
        for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
            mixed = (mixed ^ mixed >> np.uint64(31)) * np.uint64(factor)
        hashes += mixed
    return hashes


def hash_range(hashes: NDArray[np.uint64], part: int, parts: int) -> slice:
    """Return the rows of sorted hashes that fall in one of several equal ranges."""
    edges = [np.uint64((2**63 * i // parts) << 1) for i in (part, part + 1) if i < parts]
    return slice(*np.searchsorted(hashes, edges).tolist(), *[None] * (2 - len(edges)))


def score_aside(
    segments: Sequence[Segment], part: int, parts: int, scorer: AsArrow, folder: Path
) -> list[Failure]:
    """Do one task: join and score the objects set aside whose hashes fall in one range.

    The results have a column ``_order``: the number of the object's first segment, and its rank.
    """
    batches, repeats, order = [], [], []
    for number, segment in enumerate(segments):
        table = store.load(segment.file("points"))
        table = table[hash_range(arrow.to_numpy(table["hash"]), part, parts)]
        if len(table):
            is_mag, repeated, band_names = json.loads(table.schema.metadata[b"kind"])
            batches.append(_curves(table, is_mag, band_names))
            repeats.append(repeated)
            order.append(number << 32 | arrow.to_numpy(table["rank"]))
    if not batches:
        return []
    codes, ids = arrow.factorize(
        arrow.from_numpy(grouping.concatenate_ids([batch.ids for batch in batches]))
    )
    first = np.full(len(ids), np.iinfo(np.int64).max)
    np.minimum.at(first, codes, np.concatenate(order))
    # An object becomes fluxes if any of its parts is, and loses repeats if any part may have them.
    own_codes = np.split(codes, offsets_of(np.array(list(map(len, batches))))[1:-1])
    treatment = np.zeros(len(ids), np.uint8)
    for batch, repeated, own in zip(batches, repeats, own_codes, strict=True):
        treatment[own] |= np.uint8(2 * repeated + (not batch.is_mag))

    tables, failures = [], _Failures()
    for kind in factorize(treatment)[1].tolist():
        chosen = treatment == kind
        picks = [(b, chosen[own]) for b, own in zip(batches, own_codes, strict=True)]
        alike = [batch if pick.all() else batch[pick] for batch, pick in picks if pick.any()]
        results = scorer(combine(alike, bool(kind & 2), failures.add).named(ids[chosen]))
        tables.append(results.append_column("_order", arrow.from_numpy(first[chosen])))
    store.save(folder / "results", pa.concat_tables(tables).sort_by("_order").combine_chunks())
    return list(failures)


def _curves(table: Any, is_mag: bool, band_names: Any) -> LightCurves:
    names = [name for name in ("time", "value", "error", "band") if name in table.column_names]
    # Copies let go of the mapped file, which would count as memory far beyond these rows.
    flat: dict[str, Any] = {
        name: arrow.to_numpy(pc.list_flatten(table[name])).copy() for name in names
    }
    flat["mag" if is_mag else "flux"] = flat.pop("value")
    offsets = offsets_of(arrow.flatten(table["time"])[1])
    return LightCurves(
        **flat, band_names=band_names, offsets=offsets, ids=arrow.to_numpy(table["id"]).copy()
    )
