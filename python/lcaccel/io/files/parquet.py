"""Read Parquet files in pieces of bounded size, and only the columns that are needed."""

import functools
import itertools
import os
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from lcaccel import arrow
from lcaccel.errors import from_library
from lcaccel.finding import stamp
from lcaccel.io.files.names import Source
from lcaccel.io.tables.plan import Overrides, Plan, find_plan, required
from lcaccel.io.tables.table import Table

CHUNK_POINTS = 1 << 21


class Parquet:
    """A Parquet file's plan and row groups. `content` is its bytes, if it had to be unpacked."""

    def __init__(self, source: Source, given: Overrides, content: bytes = b"") -> None:
        self._path, self._content = os.fsencode(source.path), content
        with from_library(), self._open() as raw, pq.ParquetFile(raw) as file:
            self._metadata, self._schema = file.metadata, file.schema_arrow
        self._constants = {k: v for k, v in source.partitions if k not in self._schema.names}
        header = (self._schema.metadata or {}).get(b"table_meta_yaml", b"").decode()  # astropy's
        self._units = re.findall(r"\{name: (\w+), unit: ([^,}]+)", header)
        empty = {field.name: pa.nulls(0, field.type) for field in self._schema}
        self.plan = required(find_plan(Table(self._constants | empty), given))

    def _open(self) -> Any:
        return pa.BufferReader(self._content) if self._content else pa.OSFile(self._path)

    def _leaves(self, plan: Plan) -> dict[int, str]:
        """Return the stored columns that a plan needs, by their numbers."""
        names = {
            *plan.columns(*plan.spares),
            *plan.suspects,
            *(plan.packet.ids if plan.packet else ()),
        }
        nests = {plan.nest, *(plan.packet.history if plan.packet else ())}
        paths = [self._metadata.schema.column(i).path for i in range(self._metadata.num_columns)]
        return {
            i: path
            for i, path in enumerate(paths)
            if any(f"{path}.".startswith(f"{name}.") for name in names - nests)
            or (path.partition(".")[0] in nests and not names.isdisjoint(path.split(".")[1:]))
        }

    def spans(self, row_groups: range | None = None) -> list[tuple[range, int]]:
        """Return runs of row groups of about `CHUNK_POINTS` points, with their counts of points."""
        spans: list[tuple[range, int]] = []
        leaves = self._leaves(self.plan)
        for i in range(self._metadata.num_row_groups) if row_groups is None else row_groups:
            points = max(self._metadata.row_group(i).column(leaf).num_values for leaf in leaves)
            if spans and spans[-1][1] + points <= CHUNK_POINTS:
                spans[-1] = range(spans[-1][0].start, i + 1), spans[-1][1] + points
            else:
                spans.append((range(i, i + 1), points))
        return spans or [(range(0), 0)]

    @functools.cached_property
    def first_rows(self) -> list[int]:
        """The number of each row group's first row."""
        groups = map(self._metadata.row_group, range(self._metadata.num_row_groups))
        return list(itertools.accumulate((group.num_rows for group in groups), initial=0))

    def chunks(self, row_groups: range | None) -> Iterator[tuple[Table, Plan]]:
        """Yield the rows of these row groups, or of all. Unused columns come with the first."""
        # Text comes as it is stored, in a dictionary, which is faster to read and to group.
        text = [field.name for field in self._schema if arrow.is_text(field.type)]
        options = {"buffer_size": 1 << 20, "pre_buffer": False, "page_checksum_verification": True}
        with (
            self._open() as raw,
            pq.ParquetFile(raw, metadata=self._metadata, read_dictionary=text, **options) as file,
        ):
            for span, points in self.spans(row_groups):
                plan = self.plan._replace(suspects=()) if span.start else self.plan
                for table in self._read(file, span, points, list(self._leaves(plan).values())):
                    held = self._constants | dict(arrow.columns_of(table))
                    yield Table(held, units=self._units), plan

    def _read(self, file: Any, span: range, points: int, columns: list[str]) -> Iterator[Any]:
        with from_library():
            if points <= 1.5 * CHUNK_POINTS:
                yield file.read_row_groups(span, columns)
            else:
                rows = self._metadata.row_group(span.start).num_rows * CHUNK_POINTS // points
                yield from file.iter_batches(max(rows, 1), list(span), columns)


def opened(source: Source, given: Overrides) -> Parquet:
    """Open a large file for one of its many tasks, without parsing its long footer each time."""
    whole = source._replace(path=os.path.abspath(source.path), row_groups=None)
    return _opened(whole, stamp(source.path), given)


@functools.lru_cache(maxsize=2)
def _opened(source: Source, state: tuple[int, ...], given: Overrides) -> Parquet:
    return Parquet(source, given)
