"""Stream files as pieces: batches of named curves, which may continue in other pieces."""

import contextlib
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from lcaccel import arrow
from lcaccel.curves import LightCurves
from lcaccel.errors import InputError
from lcaccel.finding import open_bytes, split_name
from lcaccel.io.files import dialects, formats, text
from lcaccel.io.files.dialects import Dialect
from lcaccel.io.files.names import Source
from lcaccel.io.tables import grouping
from lcaccel.io.tables.layout import Layout, build
from lcaccel.io.tables.plan import Overrides
from lcaccel.threads import thread_count

SUFFIXES = frozenset(
    (*formats.READERS, ".csv", ".tsv", ".dat", ".txt", ".lc", ".phot", ".mjd", ".time", ".pysis")
)

_BATCH_BYTES = 1 << 23
_ROWS_A_FILE = 500
# 27,000 years. Such times count seconds.
_MAX_DAYS = 1e7

OnError = Callable[[str, InputError], None]


class Piece(NamedTuple):
    """Curves, and how they were read."""

    curves: LightCurves
    layout: Layout
    paths: tuple[str, ...]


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
        _, suffix, compressed = split_name(f"file.{ending}")
        if compressed or suffix in formats.READERS:
            yield from _read_any(alike, given, on_error)
            continue
        batch: list[Source] = []
        while batch := batch + list(itertools.islice(alike, most - len(batch))):
            for run, parsed in text.parse_plain(
                [s.path for s in batch], suffix, given, rows, threads
            ):
                piece = None
                with contextlib.suppress(InputError):
                    piece = _piece(*parsed, batch[run]) if parsed else None
                yield from [piece] if piece else _read_any(batch[run], given, on_error)
            del batch[: run.stop]


def _read_any(sources: Iterable[Source], given: Overrides, on_error: OnError) -> Iterator[Piece]:
    waiting: list[tuple[Source, bytes]] = []
    dialect, size = None, 0
    for source in sources:
        try:
            own, body = _small_text(source, given)
        except Exception as error:
            on_error(source.path, _as_input_error(error))
            continue
        if dialect and (own != dialect or size > _BATCH_BYTES):
            yield from _parse_together(waiting, dialect, on_error)
            waiting, size = [], 0
        dialect = own
        if own:
            waiting.append((source, body))
            size += len(body)
            continue
        try:
            yield from _stream(source, given)
        except Exception as error:
            on_error(source.path, _as_input_error(error))
    if dialect:
        yield from _parse_together(waiting, dialect, on_error)


def _as_input_error(error: Exception) -> InputError:
    """Each library has its own exceptions for a damaged file, some as general as TypeError."""
    if isinstance(error, InputError):
        return error
    if isinstance(error, MemoryError):
        raise error
    reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
    wrapped = InputError(f"it cannot be read: {reason:.300}")
    wrapped.__cause__ = error
    return wrapped


def _small_text(source: Source, given: Overrides) -> tuple[Dialect | None, bytes]:
    """Return the dialect and the rows of a small text file, and no dialect for any other."""
    _, suffix, compressed = split_name(source.path)
    if suffix in formats.READERS or not 0 < os.path.getsize(source.path) <= text.SMALL_FILE:
        return None, b""
    with open_bytes(source.path) if compressed else open(source.path, "rb", 0) as stream:
        content = stream.read(text.BLOCK_BYTES if compressed else -1)
    if len(content) == text.BLOCK_BYTES:
        return None, b""
    content = text.unix_lines(content)
    dialect, start = dialects.sniff(content, suffix, given)
    return dialect, content[start:]


def _parse_together(
    files: Sequence[tuple[Source, bytes]], dialect: Dialect, on_error: OnError
) -> Iterator[Piece]:
    sources = [source for source, _ in files]
    try:
        if len(files) == 1 or not text.layout_of(dialect).ids:
            yield _piece(*text.parse([body for _, body in files], dialect), sources)
            return
    except Exception as error:
        if len(files) == 1:
            on_error(sources[0].path, _as_input_error(error))
            return
    # Halving finds a bad file without giving up the speed for its neighbours.
    for half in (files[: len(files) // 2], files[len(files) // 2 :]):
        yield from _parse_together(half, dialect, on_error)


def _stream(source: Source, given: Overrides) -> Iterator[Piece]:
    suffix = split_name(source.path)[1]
    row = None
    for curves, layout in _chunks(source, suffix, given):
        if row is None and not layout.ids and source.row_groups:
            row = int(formats.parquet(source.path, given).first_rows[source.row_groups.start])
        yield _piece(curves, layout, [source], row or 0)
        row = (row or 0) + len(curves)


def _chunks(source: Source, suffix: str, given: Overrides) -> Iterator[tuple[LightCurves, Layout]]:
    if suffix in formats.READERS:
        for table, layout in formats.READERS[suffix](source, given):
            yield build(table, layout), layout
        return
    with open_bytes(source.path) as stream:
        blocks = text.blocks(stream)
        head = next(blocks, b"")
        dialect, start = dialects.sniff(head, suffix, given)
        for block in itertools.chain([head[start:]], blocks):
            yield text.parse([block], dialect)


def _piece(curves: LightCurves, layout: Layout, sources: list[Source], row: int = 0) -> Piece:
    """Give curves the names and bands that only their files' paths hold."""
    middle = np.abs(_middle_times(curves))
    # Where files were parsed together, one such curve may be a whole file.
    if 2 * np.count_nonzero(middle > _MAX_DAYS) > (len(middle) if len(sources) == 1 else 0):
        raise InputError(
            f"its times, such as {np.nanmax(middle):.0f}, are too large to be days; "
            "convert them, or name the unit in the header, as in 'time [s]'"
        )
    first = sources[0]
    bands = [source.band or "" for source in sources]
    if curves.band is None and any(bands):
        names, codes = np.unique(bands, return_inverse=True)
        edges = curves.offsets if len(sources) > 1 else curves.offsets[[0, -1]]
        curves = curves.in_bands(np.repeat(codes.astype(np.uint16), np.diff(edges)), names)
    if not layout.ids and layout.parts[0][0] is None:
        curves = curves.named(np.array([source.id for source in sources], dtype=object))
    elif not layout.ids:
        rows = range(row, row + len(curves))
        ids = rows if first.alone else [f"{first.id}:{i}" for i in rows]
        curves = curves.named(np.array(ids, dtype=np.int64 if first.alone else object))
    return Piece(curves, layout, tuple(source.path for source in sources))


def _middle_times(curves: LightCurves) -> NDArray[np.float64]:
    """Return the time in each curve's middle row, or NaN if it has none."""
    first, last = curves.offsets[:-1], curves.offsets[1:]
    middle = np.full(len(curves), np.nan)
    middle[first < last] = curves.time[((first + last) // 2)[first < last]]
    return middle


def combine(batches: Sequence[LightCurves], repeats: bool, on_error: OnError) -> LightCurves:
    """Return named curves as one batch, in which those that share an id are joined.

    An object whose parts count time from different origins goes to `on_error`, and is left empty.
    """
    curves = grouping.concatenate(batches)
    labels = grouping.concatenate_ids([batch.ids for batch in batches])
    codes, ids = arrow.factorize(arrow.from_numpy(labels))
    if len(ids) == len(curves):
        return curves.named(labels)
    middle = _middle_times(curves)
    early, late = np.full(len(ids), np.inf), np.full(len(ids), -np.inf)
    np.fmin.at(early, codes, middle)
    np.fmax.at(late, codes, middle)
    # Full Julian dates beside shortened ones, or modified ones beside those less 2450000.
    clash = (early > 0) & (((early < 1e6) & (late > 2e6)) | ((early < 15_000) & (late > 45_000)))
    curves = grouping.merge(curves, codes, len(ids)).named(ids)
    for i in np.flatnonzero(clash):
        reason = f"its parts count time from different origins: {early[i]:.1f} and {late[i]:.1f}"
        on_error(f"object {ids[i]}", InputError(reason))
    if clash.any():
        curves = curves.where(np.repeat(~clash, np.diff(curves.offsets)), count=True)
    return grouping.without_repeats(curves) if repeats else curves


def refuse(name: str, error: InputError) -> NoReturn:
    """Raise an error that `read_pieces` or `combine` met."""
    raise InputError(f"{name}: {error}") from error
