"""Arrow tables on disk, as tasks leave them for their job."""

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
