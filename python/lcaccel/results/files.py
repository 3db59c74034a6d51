"""Tables of results as Arrow and astropy tables, and as Parquet, CSV, ECSV and FITS files."""

import contextlib
import io
import os
import urllib.parse
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from numpy.typing import NDArray

from lcaccel.arrow import from_numpy, integers_if_exact, is_text, scalar, to_numpy
from lcaccel.errors import InputError
from lcaccel.paths import StrPath, atomic_path

FORMAT_VERSION = 1
SUFFIXES = (".parquet", ".csv", ".ecsv", ".fits")

# What a search's results have, in every format, and a table that is merely written does not.
MARK = "lcaccel_model"

_PREFIX = "lcaccel_"
_NAMES = ("id", "file")
_CSV_META = ("version", "model", "model_digest", "prior", "format")
_HEADER_BYTES = 1 << 16
_ROW_GROUP = 1 << 16
# A spreadsheet runs a cell that starts with one of these. The quote itself is in the set so that
# reading can undo the escape.
_FORMULA = r"\s*[=+\-@]|['\t\r]"
_FITS_SAFE = "".join(chr(code) for code in range(32, 127) if chr(code) != "%")


def to_arrow(columns: Mapping[str, NDArray[Any]], meta: Mapping[str, str]) -> Any:
    """Return columns and their provenance as an Arrow table."""
    arrays = [from_numpy(column) for column in columns.values()]
    schema = pa.schema([(name, array.type) for name, array in zip(columns, arrays, strict=True)])
    return pa.Table.from_arrays(arrays, schema=with_meta(schema, meta))


def from_arrow(*tables: Any) -> tuple[dict[str, NDArray[Any]], dict[str, str]]:
    """Undo `to_arrow`, for the rows of one or more tables."""
    table = pa.concat_tables(tables)
    columns = {name: to_numpy(table[name]) for name in table.column_names}
    return columns, {key: text for key, text in meta_of(table.schema).items() if key != "format"}


def with_meta(schema: Any, meta: Mapping[str, str]) -> Any:
    """Return the schema with this provenance and the version of the file format."""
    stamped = {**meta, "format": FORMAT_VERSION}
    return schema.with_metadata({_PREFIX + key: str(value) for key, value in stamped.items()})


def meta_of(schema: Any) -> dict[str, str]:
    """Return the provenance that a schema carries."""
    return {
        key.decode().removeprefix(_PREFIX): value.decode()
        for key, value in (schema.metadata or {}).items()
        if key.startswith(_PREFIX.encode())
    }


def to_astropy(columns: Mapping[str, NDArray[Any]], meta: Mapping[str, str]) -> Any:
    """Return columns as an astropy table, with text in the fixed-width form that it can write."""
    from astropy.table import Table

    plain = {
        name: np.array(column.tolist(), dtype=str) if column.dtype.kind in "OT" else column
        for name, column in columns.items()
    }
    return Table(plain, meta=dict(meta))


def check_suffix(path: StrPath) -> str:
    """Return the suffix of a results file, or refuse one that names no known format."""
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"{os.fspath(path)}: a results file must end in {', '.join(SUFFIXES)}")
    return suffix


def write_tables(path: StrPath, schema: Any, tables: Iterable[Any]) -> None:
    """Write Arrow tables as one file. Parquet and CSV hold only a few rows in memory at a time."""
    suffix = check_suffix(path)
    with atomic_path(path) as temporary:
        if suffix == ".parquet":
            _write_parquet(temporary, schema, tables)
        elif suffix == ".csv":
            _write_csv(temporary, schema, tables)
        else:
            columns, _ = from_arrow(_empty(schema), *tables)
            write = _write_fits if suffix == ".fits" else _write_ecsv
            write(temporary, columns, {_PREFIX + k: v for k, v in meta_of(schema).items()})


def gathered(schema: Any, tables: Iterable[Any]) -> Iterator[Any]:
    """Yield the rows of many small tables in fewer large ones, and always at least one table."""
    waiting, rows, first = [], 0, True
    for table in tables:
        waiting.append(table)
        rows += len(table)
        if rows >= _ROW_GROUP:
            yield pa.concat_tables(waiting)
            waiting, rows, first = [], 0, False
    if rows or first:
        yield pa.concat_tables(waiting) if rows else _empty(schema)


def _empty(schema: Any) -> Any:
    return pa.Table.from_arrays([pa.nulls(0, field.type) for field in schema], schema=schema)


def is_results(path: StrPath) -> bool:
    """Return whether lcaccel wrote a file: its header, or Parquet's footer, holds the format."""
    if Path(path).suffix.lower() not in SUFFIXES:
        return False
    with open(path, "rb") as file:
        head = file.read(_HEADER_BYTES)
    if head.startswith(b"PAR1"):
        with contextlib.suppress(pa.ArrowException, OSError):
            return "format" in meta_of(pq.read_schema(path))
    return f"{_PREFIX}format".encode() in head.lower()


def without(paths: list[str], results: StrPath) -> list[str]:
    """Return input files less a file of results that lies in a folder among them."""
    name = os.path.basename(results)
    return [p for p in paths if not (p.endswith(name) and os.path.samefile(p, results))] or paths


def read_tables(path: StrPath) -> Iterator[Any]:
    """Yield a results file as one or more Arrow tables that carry its provenance."""
    suffix = check_suffix(path)
    try:
        if suffix == ".parquet":
            with pq.ParquetFile(path) as file:
                schema = _checked(path, file.schema_arrow)
                yield from gathered(schema, map(file.read_row_group, range(file.num_row_groups)))
        else:
            table = _read_csv(path) if suffix == ".csv" else _read_astropy(path, suffix)
            _checked(path, table.schema)
            yield table
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{os.fspath(path)} is not a table of results: {error}") from error


def _checked(path: StrPath, schema: Any) -> Any:
    written = meta_of(schema).get("format", "1")
    if not written.isdecimal() or int(written) > FORMAT_VERSION:
        raise InputError(
            f"{os.fspath(path)} has results format {written}, and this lcaccel reads up to "
            f"{FORMAT_VERSION}; upgrade lcaccel"
        )
    return schema


def _write_parquet(path: Path, schema: Any, tables: Iterable[Any]) -> None:
    repetitive = [f.name for f in schema if pa.types.is_string(f.type) and f.name != "id"]
    with pq.ParquetWriter(path, schema, use_dictionary=repetitive) as writer:
        for table in gathered(schema, tables):
            writer.write_table(table)


def _write_csv(path: Path, schema: Any, tables: Iterable[Any]) -> None:
    meta = meta_of(schema)
    with pyarrow.csv.CSVWriter(path, _for_csv(_empty(schema), meta).schema) as writer:
        for table in tables:
            writer.write_table(_for_csv(table, meta))


def csv_lines(table: Any, *, ids_as_text: bool = False) -> list[str]:
    """Return a table's CSV header and each of its rows, as a results file has them.

    With `ids_as_text`, every id gets the apostrophe that keeps a spreadsheet from rounding it.
    """
    written = _for_csv(table, meta_of(table.schema), ids_as_text)

    def text(rows: Any, header: bool) -> str:
        sink = io.BytesIO()
        pyarrow.csv.write_csv(rows, sink, pyarrow.csv.WriteOptions(include_header=header))
        return sink.getvalue().decode()

    return [text(written[:0], True), *(text(written[i : i + 1], False) for i in range(len(table)))]


def _for_csv(table: Any, meta: Mapping[str, str], ids_as_text: bool = False) -> Any:
    columns = dict(zip(table.column_names, table.columns, strict=True))
    # Comment lines would break most CSV readers, so the provenance goes in constant columns.
    columns |= {_PREFIX + k: pa.repeat(scalar(meta[k]), len(table)) for k in _CSV_META if k in meta}
    for name, column in columns.items():
        if pa.types.is_nested(column.type):
            raise InputError(f"CSV cannot hold the arrays in column {name!r}; use .parquet")
        if ids_as_text and name in _NAMES:
            columns[name] = pc.utf8_replace_slice(column.cast(pa.string()), 0, 0, "'")
        elif is_text(column.type):
            columns[name] = pc.replace_substring_regex(
                column, f"^({_FORMULA})", r"'\1", max_replacements=1
            )
    return pa.table(columns)


def _read_csv(path: StrPath) -> Any:
    text = dict.fromkeys([*_NAMES, *(_PREFIX + key for key in _CSV_META)], pa.string())
    table = pyarrow.csv.read_csv(
        path,
        parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True),
        convert_options=pyarrow.csv.ConvertOptions(
            column_types=text, null_values=[""], quoted_strings_can_be_null=False
        ),
    )
    columns, meta = {}, {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_string(column.type):
            column = pc.replace_substring_regex(column, "^'", "", max_replacements=1)
        if not name.startswith(_PREFIX):
            columns[name] = integers_if_exact(column) if name == "id" else column
        elif len(column):
            meta[name] = column[0].as_py()
    return pa.table(columns, metadata=meta)


def _write_ecsv(path: Path, columns: dict[str, NDArray[Any]], meta: dict[str, str]) -> None:
    to_astropy(columns, meta).write(path, format="ascii.ecsv")


def _write_fits(path: Path, columns: dict[str, NDArray[Any]], meta: dict[str, str]) -> None:
    # FITS text is ASCII with no trailing blank, so anything else is percent-encoded.
    def encode(text: str) -> str:
        quoted = urllib.parse.quote(text, safe=_FITS_SAFE)
        return quoted[:-1] + "%20" if quoted.endswith(" ") else quoted

    for name, column in columns.items():
        if column.dtype.kind == "O":
            columns[name] = np.array([encode(text) for text in column.tolist()], dtype=str)
    cards = {f"HIERARCH {key.upper()}": encode(value) for key, value in meta.items()}
    to_astropy(columns, cards).write(path, format="fits")


def _read_astropy(path: StrPath, suffix: str) -> Any:
    from astropy.table import Table

    if suffix == ".fits":
        table = Table.read(path, format="fits", mask_invalid=False, character_as_bytes=False)
    else:
        table = Table.read(path, format="ascii.ecsv")
    decode = urllib.parse.unquote if suffix == ".fits" else str
    columns = {}
    for name in table.colnames:
        column = np.asarray(table[name])
        if column.dtype.kind == "U":
            texts = np.ma.filled(table[name], "").tolist()
            column = np.array([decode(text) for text in texts], dtype=object)
        columns[name] = from_numpy(column)
    meta = {key.lower(): decode(str(value)) for key, value in table.meta.items()}
    return pa.table(columns, metadata=meta)
