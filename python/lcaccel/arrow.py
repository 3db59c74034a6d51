"""Arrow arrays to and from NumPy.

pyarrow's own conversions import pandas when it is installed, which takes longer than most jobs,
so these go through the buffers.
"""

import contextlib
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from lcaccel.errors import InputError
from lcaccel.native import core

_TEXT_TYPES = {
    *(pa.string(), pa.large_string(), pa.string_view()),
    *(pa.binary(), pa.large_binary(), pa.binary_view()),
}
# Cells that say "no measurement": those without a digit, and limits such as ">15.2".
_NO_NUMBER = r"^(\PN*$|[<>≤≥]|#(DIV/0|N/A))"
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_MANY = 1000
_DATE = r"^\d{4}-\d\d-\d\d"


def is_text(kind: Any) -> bool:
    """Return whether an Arrow type holds strings or bytes, in any of their layouts."""
    return bool(kind in _TEXT_TYPES)


def is_list(kind: Any) -> bool:
    """Return whether an Arrow type holds lists, in any of their layouts."""
    return bool(pa.types.is_nested(kind)) and hasattr(kind, "value_field")


def chunks_of(column: Any) -> list[Any]:
    """Return the arrays of a column that may be chunked, leaving out empty ones."""
    chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
    return [chunk for chunk in chunks if len(chunk)]


def whole(column: Any) -> Any:
    """Return a column as one array, without a copy if it has one chunk."""
    chunks = chunks_of(column)
    if len(chunks) == 1:
        return chunks[0]
    return pa.concat_arrays(chunks) if chunks else pa.nulls(0, column.type)


def concatenate(columns: list[Any]) -> Any:
    """Return columns of one type as one, without a copy."""
    return pa.chunked_array([chunk for own in columns for chunk in chunks_of(own)], columns[0].type)


def take(column: Any, rows: NDArray[np.int64]) -> Any:
    """Return some rows of a column of any layout."""
    return (decode(column) if column.type == pa.string_view() else column).take(from_numpy(rows))


def columns_of(table: Any) -> list[tuple[str, Any]]:
    """Return the names and columns of anything that exports an Arrow stream or array."""
    if isinstance(table, pa.Table | pa.RecordBatch):
        return list(zip(table.schema.names, table.columns, strict=True))
    column = pa.chunked_array(table)
    if pa.types.is_struct(column.type):
        return [(name, field(column, name)) for name in column.type.names]
    return [("curves", column)]


def scalar(value: Any) -> Any:
    """Return a number, flag or string as an Arrow scalar."""
    return from_numpy(np.array([value]))[0]


def to_numpy(column: Any) -> NDArray[Any]:
    """Return an Arrow column as an array: a view if it can be, and with NaN for null numbers."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return to_numpy(decode(column))
    if pa.types.is_boolean(kind):
        values = to_numpy(column.cast(pa.uint8()))
        return values if column.null_count else values.view(bool)
    if pa.types.is_null(kind):
        return np.full(len(column), np.nan)
    if pa.types.is_fixed_size_list(kind):
        return to_numpy(pc.list_flatten(column)).reshape(len(column), kind.list_size)
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        letter = "f" if pa.types.is_floating(kind) else "iu"[pa.types.is_unsigned_integer(kind)]
        dtype = np.dtype(f"{letter}{kind.byte_width}")
        parts = [_numbers(chunk, dtype) for chunk in chunks_of(column)] or [np.empty(0, dtype)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)
    if pa.types.is_temporal(kind):
        return np.asarray(column)
    return np.fromiter(column.to_pylist(), dtype=object, count=len(column))


def _numbers(chunk: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    values = np.frombuffer(chunk.buffers()[1], dtype, len(chunk), chunk.offset * dtype.itemsize)
    return np.where(to_numpy(chunk.is_null()), np.nan, values) if chunk.null_count else values


def decode(column: Any) -> Any:
    """Return a column in a layout that pyarrow's functions all take: no dictionary, no views."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        parts = [decode(chunk.dictionary).take(chunk.indices) for chunk in chunks_of(column)]
        return pa.chunked_array(parts or [decode(pa.nulls(0, kind.value_type))])
    return column.cast(pa.large_string()) if is_text(kind) and kind != pa.string() else column


def to_numbers(column: Any, name: str) -> NDArray[Any]:
    """Return a column of measurements as numbers or dates, even if they are written as text."""
    column = decode(column)
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.float64())
    return to_numpy(_parse(column, name) if is_text(column.type) else column)


def _parse(text: Any, name: str) -> Any:
    with contextlib.suppress(pa.ArrowInvalid):
        return text.cast(pa.float64())
    text = pc.replace_substring(pc.utf8_trim_whitespace(text), "\N{MINUS SIGN}", "-")
    nothing = pa.nulls(1, text.type)[0]
    text = pc.if_else(pc.match_substring_regex(text, _NO_NUMBER), nothing, text)
    wrong = text.filter(pc.invert(pc.match_substring_regex(text, _NUMBER)))
    if not len(wrong):
        return text.cast(pa.float64())
    if pc.all(pc.match_substring_regex(text, _DATE)).as_py():
        for unit, zone in itertools.product(("us", "ns"), (None, "UTC")):
            with contextlib.suppress(pa.ArrowInvalid):
                return text.cast(pa.timestamp(unit, zone))
    raise InputError(f"column {name!r} holds {wrong[0].as_py()!r:.60}, which is not a number")


def from_numpy(values: NDArray[Any]) -> Any:
    """Return an array as an Arrow array. Anything but numbers, flags and dates becomes text."""
    if values.ndim > 1:
        return pa.FixedSizeListArray.from_arrays(from_numpy(values.ravel()), values.shape[1] or 1)
    if values.dtype.kind == "b":
        return from_numpy(values.view(np.uint8)).cast(pa.bool_())
    if values.dtype.kind in "iuf":
        values = np.ascontiguousarray(values, values.dtype.newbyteorder("="))
        kind = pa.from_numpy_dtype(values.dtype)
        return pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(values)])
    if values.dtype.kind in "mM":
        return pa.array(values)
    if values.dtype.kind == "S":
        values = np.strings.decode(values, "utf-8", "backslashreplace")
    if values.dtype.kind == "U" and len(values) > _MANY:
        # Verdicts and statuses come in long runs, and each run need be converted only once.
        as_bytes = np.ascontiguousarray(values).view(np.uint8).reshape(len(values), -1)
        starts = core.label_runs(as_bytes, None)
        if len(starts) < len(values) // 2:
            rows = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(values)))
            return from_numpy(values[starts]).take(from_numpy(rows))
    texts = values.tolist()
    try:
        data = "".join(texts).encode("ascii")
    except (TypeError, UnicodeError):
        texts = [str(text).encode(errors="backslashreplace") for text in texts]
        data = b"".join(texts)
    offsets = np.zeros(len(texts) + 1, np.int64)
    np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)), out=offsets[1:])
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_string(), len(texts), buffers).cast(pa.string())


def integers_if_exact(text: Any) -> Any:
    """Return ids read as text as integers, if that changes none of them (``007`` stays text)."""
    is_number = len(text) and text[0].as_py().removesuffix(".0").isdecimal()
    if is_number and pc.any(pc.ends_with(text, ".0")).as_py():  # As pandas writes after a merge.
        whole_numbers = integers_if_exact(pc.replace_substring_regex(text, r"(\.0)+$", ""))
        return text if is_text(whole_numbers.type) else whole_numbers
    for kind in (pa.int64(), pa.uint64()):
        try:
            text[:1].cast(kind)  # A cast that fails is slow on a long column.
            numbers = text.cast(kind)
        except pa.ArrowInvalid:
            continue
        return numbers if numbers.cast(text.type).equals(text) else text
    return text


def flatten(lists: Any) -> tuple[Any, NDArray[np.int64]]:
    """Return the items of a column of lists, and the length of each list. Null lists are empty."""
    lengths = pc.list_value_length(lists).cast(pa.int64())
    if lengths.null_count:
        lengths = lengths.fill_null(scalar(0))
    return pc.list_flatten(lists), to_numpy(lengths)


def field(structs: Any, name: str) -> Any:
    """Return one field of a column of structs, null where the struct is."""
    return pc.struct_field(structs, [structs.type.get_field_index(name)])


def factorize(column: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return a code for each entry, in order of first appearance, and the labels they stand for."""
    if pa.types.is_dictionary(column.type) and len(column) and not column.null_count:
        coded = whole(pa.chunked_array(chunks_of(column)).unify_dictionaries())
        codes, first = core.code_keys(to_numpy(coded.indices).astype(np.int64))
        again, names = factorize(take(coded.dictionary, to_numpy(coded.indices)[first]))
        return codes if len(names) == len(first) else again[codes], names
    coded = pc.dictionary_encode(decode(column), null_encoding="encode")
    chunks = chunks_of(coded)
    if not chunks:
        return np.empty(0, np.int32), to_numpy(column)
    # The chunks of an encoded column share one dictionary.
    return to_numpy(pa.chunked_array([c.indices for c in chunks])), to_numpy(chunks[-1].dictionary)


def label_bytes(chunk: Any) -> tuple[int, Any, Any, Callable[[Any], Any]]:
    """Return the number of labels, their bytes, any edges, and a function that takes rows."""
    if pa.types.is_dictionary(chunk.type):
        plain = to_numpy(chunk.indices)
    elif chunk.type == pa.string_view() and not chunk.null_count:
        # Equal views are equal strings. pyarrow cannot take rows of views, but they are plain data.
        views = np.frombuffer(chunk.buffers()[1], "V16", len(chunk), 16 * chunk.offset)

        def take_views(rows: NDArray[np.int64]) -> Any:
            buffers = [None, pa.py_buffer(views[rows].view(np.uint8)), *chunk.buffers()[2:]]
            return decode(pa.Array.from_buffers(chunk.type, len(rows), buffers))

        return len(chunk), views.view(np.uint8).reshape(-1, 16), None, take_views
    elif is_text(chunk.type):
        chunk = decode(chunk)
        chunk = chunk.fill_null(scalar("").cast(chunk.type)) if chunk.null_count else chunk
        dtype = np.dtype(np.int32 if chunk.type == pa.string() else np.int64)
        edges = np.frombuffer(
            chunk.buffers()[1], dtype, len(chunk) + 1, chunk.offset * dtype.itemsize
        )
        data = np.frombuffer(chunk.buffers()[2] or b"", np.uint8)
        return (
            len(chunk),
            data,
            np.require(edges, None, "A"),
            lambda rows: chunk.take(from_numpy(rows)),
        )
    elif pa.types.is_integer(chunk.type) or pa.types.is_floating(chunk.type):
        plain = to_numpy(chunk)
    else:
        plain = factorize(chunk)[0]
    data = plain.view(np.uint8).reshape(len(chunk), -1)
    return len(chunk), data, None, lambda rows: whole(decode(chunk.take(from_numpy(rows))))
