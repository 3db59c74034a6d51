"""Read Parquet, FITS, ECSV, IPAC and Avro files as tables of bounded size."""

import functools
import io
import itertools
import os
import re
import urllib.parse
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from lcaccel import arrow
from lcaccel.errors import InputError
from lcaccel.finding import open_bytes, split_name, stamp
from lcaccel.io.files.names import Source
from lcaccel.io.tables.convert import alert_table, packet_of
from lcaccel.io.tables.layout import Layout, find_layout
from lcaccel.io.tables.plan import NoSuchColumn, Overrides
from lcaccel.io.tables.table import Table, columns_of

CHUNK_POINTS = 1 << 21
PARQUET = (".parquet", ".parq", ".pq")

_ALERTS_AT_ONCE = 500
Chunks = Iterator[tuple[Table, Layout]]


def _table(held: Any, given: Overrides) -> tuple[Table, Layout]:
    table = Table(columns_of(held) or {})
    return table, find_layout(table, given)


def _seekable(path: str) -> Any:
    if not split_name(path)[2]:
        return path
    with open_bytes(path) as stream:
        return io.BytesIO(stream.read())


class Parquet:
    """A Parquet file, of which only the columns that hold light curves are read."""

    def __init__(self, path: str, given: Overrides) -> None:
        self._source = _seekable(path)
        with pq.ParquetFile(self._source) as file:
            self.metadata, self._schema = file.metadata, file.schema_arrow
        # In a partitioned data set, a folder such as band=g stands for a column.
        folders = re.findall(r"([^/=]+)=([^/]*)/", os.path.abspath(path))
        self._constants = {k: _hive_value(v) for k, v in folders if k not in self._schema.names}
        empty = {field.name: pa.nulls(0, field.type) for field in self._schema}
        self.layout = _table({**self._constants, **empty}, given)[1]

        wanted = {(nest, name) for nest, plan in self.layout.parts for name in plan.columns} | set(
            self.layout.ids
        )
        outer = {name for _, name in wanted}
        paths = [self.metadata.schema.column(i).path for i in range(self.metadata.num_columns)]
        nests = {nest for nest, _ in wanted if nest}
        self._leaves = {
            i: path
            for i, path in enumerate(paths)
            if any(_is_below(path, name) for name in outer - nests)
            or any(nest and _is_below(path, nest, name) for nest, name in wanted)
        }

    def spans(self, row_groups: range | None = None) -> list[tuple[range, int]]:
        """Return runs of row groups of about `CHUNK_POINTS` points, with their counts of points."""
        spans: list[tuple[range, int]] = []
        for i in range(self.metadata.num_row_groups) if row_groups is None else row_groups:
            group = self.metadata.row_group(i)
            points = max(group.column(leaf).num_values for leaf in self._leaves)
            if spans and spans[-1][1] + points <= CHUNK_POINTS:
                spans[-1] = range(spans[-1][0].start, i + 1), spans[-1][1] + points
            else:
                spans.append((range(i, i + 1), points))
        return spans or [(range(0), 0)]

    @functools.cached_property
    def first_rows(self) -> list[int]:
        """The number of each row group's first row."""
        groups = map(self.metadata.row_group, range(self.metadata.num_row_groups))
        return list(itertools.accumulate((group.num_rows for group in groups), initial=0))

    def chunks(self, row_groups: range | None) -> Chunks:
        """Yield the rows of these row groups, or of all."""
        columns = list(self._leaves.values())
        # Text comes as it is stored, in a dictionary, which is faster to read and to group.
        text = [f.name for f in self._schema if f.name in columns and arrow.is_text(f.type)]
        with pq.ParquetFile(
            self._source,
            metadata=self.metadata,
            read_dictionary=text,
            buffer_size=1 << 20,
            pre_buffer=False,
            page_checksum_verification=True,
        ) as file:
            for span, points in self.spans(row_groups):
                if points <= 1.5 * CHUNK_POINTS:
                    tables = [file.read_row_groups(span, columns)]
                else:
                    rows = self.metadata.row_group(span.start).num_rows * CHUNK_POINTS // points
                    tables = file.iter_batches(max(rows, 1), list(span), columns)
                for table in tables:
                    yield Table({**self._constants, **(columns_of(table) or {})}), self.layout


def parquet(path: str, given: Overrides) -> Parquet:
    """Open a large file for one of its many tasks, without parsing its long footer each time."""
    return _opened(os.path.abspath(path), stamp(path), given)


@functools.lru_cache(maxsize=2)
def _opened(path: str, state: tuple[int, ...], given: Overrides) -> Parquet:
    return Parquet(path, given)


def _is_below(path: str, top: str, field: str | None = None) -> bool:
    """Return whether a leaf of a Parquet schema belongs to a column, or to one of its fields."""
    if path != top and not path.startswith(top + "."):
        return False
    return field is None or f".{field}." in path[len(top) :] + "."


def _hive_value(text: str) -> str | int:
    text = urllib.parse.unquote(text)
    return int(text) if re.fullmatch(r"0|[1-9][0-9]{0,17}", text) else text


def _read_parquet(source: Source, given: Overrides) -> Chunks:
    return (parquet if source.row_groups else Parquet)(source.path, given).chunks(source.row_groups)


def _read_fits(source: Source, given: Overrides) -> Chunks:
    from astropy.io import fits
    from astropy.table import Table as AstropyTable

    with fits.open(_seekable(source.path), character_as_bytes=True) as file:
        found, refusal = [], NoSuchColumn("it holds no table; is it an image?")
        for hdu in file:
            if isinstance(hdu, fits.BinTableHDU | fits.TableHDU):
                dated = any(column.coord_type for column in hdu.columns)
                table = AstropyTable.read(hdu, unit_parse_strict="silent", astropy_native=dated)
                try:
                    found.append((table, _table(table, given)[1]))
                except NoSuchColumn as error:
                    refusal = error
        if len(found) > 1:
            raise InputError(
                f"{len(found)} of its extensions hold light curves, which may be objects or bands; "
                "read them with astropy and pass the tables"
            )
        if not found:
            raise refusal
        ((table, layout),) = found
        for start in range(0, max(len(table), 1), CHUNK_POINTS):
            yield Table(columns_of(table[start : start + CHUNK_POINTS]) or {}), layout


def _read_with_astropy(text: bytes, kind: str, given: Overrides) -> Chunks:
    from astropy.io import ascii

    lines = text.decode("utf-8-sig", "replace").splitlines()
    with warnings.catch_warnings(action="ignore"):  # About units and metadata, which go unused.
        table = ascii.read(lines, format=kind, guess=False)
    yield _table(table, given)


def _read_ecsv(source: Source, given: Overrides) -> Chunks:
    with open_bytes(source.path) as stream:
        # Gaia writes arrays of flags as ["False", ...], and astropy takes any such word for true.
        text = stream.read().replace(b'""False""', b"false").replace(b'""True""', b"true")
    return _read_with_astropy(text, "ecsv", given)


def _read_ipac(source: Source, given: Overrides) -> Chunks:
    with open_bytes(source.path) as stream:
        return _read_with_astropy(stream.read(), "ipac", given)


def _read_avro(source: Source, given: Overrides) -> Chunks:
    import fastavro

    with open_bytes(source.path) as stream:
        records: Iterator[Any] = iter(fastavro.reader(stream))
        while batch := list(itertools.islice(records, _ALERTS_AT_ONCE)):
            if packet_of(batch[0]):
                yield alert_table(batch, given)
            else:
                yield _table({name: [row[name] for row in batch] for name in batch[0]}, given)


READERS: dict[str, Callable[[Source, Overrides], Chunks]] = {
    **dict.fromkeys(PARQUET, _read_parquet),
    **dict.fromkeys((".fits", ".fit", ".fts"), _read_fits),
    **dict.fromkeys((".tbl", ".ipac"), _read_ipac),
    ".ecsv": _read_ecsv,
    ".avro": _read_avro,
}
