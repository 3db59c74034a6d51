"""Arrow tables on disk, as tasks leave them for their job."""

import collections
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa


def save(path: Path, table: Any) -> None:
    """Write a table with its metadata."""
    with pa.OSFile(bytes(path), "wb") as file, pa.ipc.new_file(file, table.schema) as writer:
        writer.write_table(table)


def load(path: Path) -> Any:
    """Return a table that `save` wrote. Only the rows that are then used are read."""
    with pa.memory_map(bytes(path)) as file:
        return pa.ipc.open_file(file).read_all()


def common_schema(schemas: Iterable[Any]) -> Any:
    """Return every column of some tables, in a type that holds all its values. Ids stay exact."""
    types = collections.defaultdict[str, set[Any]](set)
    for schema in schemas:
        for field in schema:
            types[field.name].add(field.type)
    return pa.schema([(name, _common_type(name, own)) for name, own in types.items()])


def _common_type(name: str, types: set[Any]) -> Any:
    if len(types) == 1:
        return types.pop()
    if all(pa.types.is_integer(kind) and kind != pa.uint64() for kind in types):
        return pa.int64()
    is_number = all(pa.types.is_integer(kind) or pa.types.is_floating(kind) for kind in types)
    return pa.float64() if is_number and name != "id" else pa.string()


def conformed(table: Any, schema: Any) -> Any:
    """Return a table with this schema, and with nulls in the columns that it lacks."""
    held = dict(zip(table.column_names, table.columns, strict=True))
    own = [
        held.get(field.name, pa.nulls(len(table))).cast(field.type, safe=False) for field in schema
    ]
    return pa.Table.from_arrays(own, schema=schema)


def concatenate(tables: Sequence[Any]) -> Any:
    """Return tables as one, whatever their columns."""
    schema = common_schema(table.schema for table in tables)
    return pa.concat_tables([conformed(table, schema) for table in tables])
