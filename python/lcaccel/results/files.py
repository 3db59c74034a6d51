"""Tables of results as Arrow and astropy tables, and as Parquet, CSV, ECSV and FITS files."""

import io
import json
import os
import re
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
from lcaccel.paths import StrPath, atomic_path, has_mark
from lcaccel.paths import without as without

FORMAT_VERSION = 1
SUFFIXES = (".parquet", ".csv", ".ecsv", ".fits")

# What a search's results have, in every format, and a table that is merely written does not.
MARK = "lcaccel_model"

_PREFIX = "lcaccel_"
_NAMES = ("id", "file")
_WORDS = ("verdict", "status", "other_class", "kind", "utc")
# A CSV file repeats its provenance in every row, but for these, which may be long.
_CSV_ONCE = ("inputs", "columns", "tracks", "not_searched")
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
    """Return whether lcaccel wrote a table: its header, or Parquet's footer, holds the format."""
    return Path(path).suffix.lower() in SUFFIXES and has_mark(path, f"{_PREFIX}format")


def recorded_inputs(path: StrPath, meta: Mapping[str, str]) -> tuple[list[str], dict[str, Any]]:
    """Return the paths that a results file was made from, and the keywords to read them with."""
    folder = os.path.dirname(os.path.realpath(path))
    paths = [os.path.join(folder, own) for own in json.loads(meta.get("inputs", "[]"))]
    return paths, json.loads(meta.get("columns", "{}"))


def with_ids_quoted(ecsv: str) -> str:
    """Return ECSV in which no row starts with "#", since astropy writes those but skips them."""
    header = re.match(r"(?:#.*\n)*.*\n?", ecsv)
    start = header.end() if header else 0
    cell = r"[^,\r\n]*" if "delimiter: ','" in ecsv[:start] else r"\S*"
    return ecsv[:start] + re.sub(rf"(?m)^#[^\s#]{cell}", r'"\g<0>"', ecsv[start:])


def read_tables(path: StrPath) -> Iterator[Any]:
    """Yield a results file as one or more Arrow tables that carry its provenance."""
    suffix = check_suffix(path)
    try:
        if suffix == ".parquet":
            with pa.OSFile(os.fsencode(path)) as raw, pq.ParquetFile(raw) as file:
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
    with (
        pa.OSFile(bytes(path), "wb") as raw,
        pq.ParquetWriter(raw, schema, use_dictionary=repetitive) as writer,
    ):
        for table in gathered(schema, tables):
            writer.write_table(table)


def _write_csv(path: Path, schema: Any, tables: Iterable[Any]) -> None:
    meta = meta_of(schema)
    once = {_PREFIX + key: meta[key] for key in _CSV_ONCE if key in meta}
    with open(path, "wb") as file:
        for number, table in enumerate(gathered(schema, tables)):
            table = _for_csv(table, meta)
            for name, text in once.items():
                cells = np.full(len(table), "", object)
                cells[: int(number == 0)] = text
                table = table.append_column(name, from_numpy(cells))
            pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=number == 0))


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
    columns |= {
        _PREFIX + k: pa.repeat(scalar(meta[k]), len(table)) for k in meta if k not in _CSV_ONCE
    }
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
    with open(path, "rb") as file:
        recorded = re.findall(rf"{_PREFIX}\w+", file.readline().decode(errors="replace"))
        file.seek(0)
        table = pyarrow.csv.read_csv(
            file,
            parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True),
            convert_options=pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys([*_NAMES, *_WORDS, *recorded], pa.string()),
                null_values=[""],
                quoted_strings_can_be_null=False,
            ),
        )
    columns, meta = {}, {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_null(column.type):  # There are no rows to show its type.
            column = column.cast(pa.float64())
        if pa.types.is_string(column.type):
            column = pc.replace_substring_regex(column, "^'", "", max_replacements=1)
        if not name.startswith(_PREFIX):
            columns[name] = integers_if_exact(column) if name == "id" else column
        elif text := pc.max(column).as_py():
            meta[name] = text
    return pa.table(columns, metadata=meta)


def _write_ecsv(path: Path, columns: dict[str, NDArray[Any]], meta: dict[str, str]) -> None:
    text = io.StringIO()
    to_astropy(columns, meta).write(text, format="ascii.ecsv")
    path.write_text(with_ids_quoted(text.getvalue()), "utf-8")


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
        table = Table.read(
            with_ids_quoted(Path(path).read_text("utf-8")).split("\n"), format="ascii.ecsv"
        )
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
