"""Stream files as pieces: batches of named curves, which may continue in other pieces."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any, NamedTuple

import numpy as np

from lcaccel.errors import InputError, from_library
from lcaccel.finding import open_bytes, split_name, stamp
from lcaccel.io.files import fits, formats, parquet, text
from lcaccel.io.files.dialect import Dialect
from lcaccel.io.files.names import SUFFIXES as SUFFIXES
from lcaccel.io.files.names import Source, head_of
from lcaccel.io.tables import columns
from lcaccel.io.tables.build import build
from lcaccel.io.tables.convert import held_by
from lcaccel.io.tables.joining import OnError, Part, checked
from lcaccel.io.tables.plan import Overrides, Plan, find_plan, required
from lcaccel.io.tables.table import Table, columns_of
from lcaccel.native import core
from lcaccel.threads import thread_count

SMALL_FILE = 1 << 20

_BATCH_BYTES = 1 << 23
_ROWS_A_FILE = 500
_FEW = 5


class Piece(NamedTuple):
    """Named curves, and the files that they came from."""

    part: Part
    sources: Sequence[Source]


class _Small(NamedTuple):
    """A small file's rows. Those of one `kind`, a dialect or a type of row, are built together."""

    source: Source
    kind: Any
    rows: Any
    line: int = 1


def read_pieces(
    sources: Iterable[Source],
    given: Overrides,
    on_error: OnError,
    threads: int | None = None,
    rows: int = 1 << 20,
) -> Iterator[Piece]:
    """Yield the curves of some files, in order, and pass unreadable ones to `on_error`.

    Small files of plain numbers are gathered into pieces of up to about `rows` points.
    """
    threads, most = thread_count(threads), max(100, rows // _ROWS_A_FILE)
    for ending, alike in itertools.groupby(sources, lambda s: s.path.rpartition(".")[2]):
        batch: list[Source] = []
        while batch := batch + list(itertools.islice(alike, most - len(batch))):
            paths, suffix = [source.path for source in batch], f".{ending.lower()}"
            # The first file shows whether the others are worth trying as plain numbers.
            runs: list[tuple[slice, Any]] = [(slice(0, most // 4), None)]
            if next(text.parse_plain(paths[:1], suffix, given, 0, 1))[1]:
                runs = list(text.parse_plain(paths, suffix, given, rows, threads))
            for run, parsed in runs:
                piece = None
                with contextlib.suppress(InputError):  # The general reader will name the file.
                    piece = parsed and _piece(parsed[0], parsed[1], batch[run])
                yield from [piece] if piece else _read_any(batch[run], given, on_error)
            del batch[: run.stop]


def _read_any(sources: Iterable[Source], given: Overrides, on_error: OnError) -> Iterator[Piece]:
    def each() -> Iterator[Piece | _Small]:
        for source in sources:
            try:
                yield from _read(source, given)
            except InputError as error:
                on_error(source.path, error)

    waiting: list[_Small] = []
    size = 0
    for found in each():
        if waiting and (
            isinstance(found, Piece) or found.kind != waiting[0].kind or size > _BATCH_BYTES
        ):
            yield from _together(waiting, given, on_error)
            waiting, size = [], 0
        if isinstance(found, Piece):
            yield found
        else:
            waiting.append(found)
            size += memoryview(found.rows).nbytes
    if waiting:
        yield from _together(waiting, given, on_error)


def _together(files: Sequence[_Small], given: Overrides, on_error: OnError) -> list[Piece]:
    """Build small files as one table. If that fails, halving finds which of them is the cause."""
    kind, rows = files[0].kind, [file.rows for file in files]
    try:
        if isinstance(kind, Dialect):
            table, plan = text.parse(rows, kind, files[0].line)
        else:
            whole = np.frombuffer(b"".join(map(np.ndarray.tobytes, rows)), kind[0])
            table = Table(columns_of(whole) or {}, np.cumsum([0, *map(len, rows)]), kind[1])
            plan = required(find_plan(table, given))
        if table.cuts is not None and (piece := _piece(table, plan, [f.source for f in files])):
            return [piece]
    except InputError as error:
        if len(files) == 1:
            on_error(files[0].source.path, error)
            return []
    half = len(files) // 2
    return _together(files[:half], given, on_error) + _together(files[half:], given, on_error)


def _read(source: Source, given: Overrides) -> Iterator[Piece | _Small]:
    suffix = split_name(source.path)[1]
    with from_library():
        stream = open_bytes(source.path)
    with stream:
        with from_library():
            head = stream.read(4 if source.row_groups else SMALL_FILE)
        kind = formats.format_of(head, suffix)
        if len(head) < SMALL_FILE and kind == "text":
            yield _Small(source, *next(text.bodies([head], suffix, given)))
        elif len(head) < SMALL_FILE and kind == "fits" and (plain := fits.plain_table(head)):
            yield _Small(source, *plain)
        else:
            before, row = stamp(source.path), 0
            if source.row_groups:
                row = parquet.opened(source, given).first_rows[source.row_groups.start]
            for table, plan in _tables(source, kind, head, stream, given):
                piece = _piece(table, plan, [source], row)
                assert piece is not None
                row += len(piece.part.curves)
                yield piece
            if stamp(source.path) != before and stream.seekable():
                raise InputError("it changed while it was being read; read it again")


def _tables(
    source: Source, kind: str, head: bytes, stream: IO[bytes], given: Overrides
) -> Iterator[tuple[Table, Plan]]:
    _, suffix, compressed = split_name(source.path)
    if kind == "text":
        for dialect, body, line in text.bodies(text.blocks(head, stream), suffix, given):
            yield text.parse([body], dialect, line)
    elif kind in ("json", "avro"):
        for batch in formats.records(kind, head, stream):
            held = held_by(batch) or {}  # pandas writes each column as a dict by row.
            table = Table({k: list(v.values()) if type(v) is dict else v for k, v in held.items()})
            yield table, required(find_plan(table, given))
    elif kind == "parquet" and not compressed:
        yield from parquet.opened(source, given).chunks(source.row_groups)
    elif kind == "fits" and not compressed:
        yield from fits.chunks(fits.tables(source.path), given)
    else:
        with from_library():
            content = head + stream.read()
        if kind == "parquet":
            yield from parquet.Parquet(source, given, content).chunks(None)
        else:
            yield from fits.chunks(formats.astropy_tables(kind, content), given)


def _raise(_: str, error: InputError) -> None:
    raise error


def _piece(table: Table, plan: Plan, sources: list[Source], row: int = 0) -> Piece | None:
    """Build curves, with the names and bands that only paths hold. None: these files go singly."""
    part = build(table, plan, [source.band or "" for source in sources], scatter=True)
    count, first, some = len(part.curves), sources[0], part.curves[:_FEW]
    if not plan.given.join and len(core.wrong_times(some.columns, _ROWS_A_FILE)) == len(some):
        checked(some, _raise)  # It is the file that is wrong, not just one of its objects.
    if part.ids is not None:
        return Piece(part, sources)
    if plan.nest is None and count == len(sources):
        ids = np.array([source.id for source in sources], object)
    elif len(sources) > 1:
        return None
    else:
        ids = np.arange(row, row + count)
        ids = ids if first.alone else np.array([f"{first.id}:{i}" for i in ids], object)
        if plan.survey.separator is not None and (head := head_of(first.path)):
            names = columns.plain(fits.tables(head)[0].columns.get("SNID", [])).astype(str)
            ids = np.strings.strip(names).astype(object) if len(names) == count else ids
    has_bands = any(source.band for source in sources)
    return Piece(part._replace(ids=ids, is_whole=not has_bands), sources)
