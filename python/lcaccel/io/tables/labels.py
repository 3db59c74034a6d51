"""Columns of ids and bands: where they change, and a code for each entry.

The native code compares labels as bytes. Equal bytes are equal labels, but the converse may fail,
so the few labels that it picks out are compared again here.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcaccel import arrays
from lcaccel.curves import MAX_BANDS
from lcaccel.errors import InputError
from lcaccel.io.tables.columns import is_arrow
from lcaccel.native import core

_FALSE = frozenset(("", "0", "0.0", "f", "false", "n", "no", "nan", "none", "null", "--"))


class _Bytes(NamedTuple):
    """Some rows of a column, as the native code takes them."""

    size: int
    data: NDArray[np.uint8]
    edges: NDArray[Any] | None
    take: Callable[[NDArray[np.int64]], Any]


def _as_bytes(column: Any) -> Iterator[_Bytes]:
    if is_arrow(column):
        from lcaccel import arrow

        for chunk in arrow.chunks_of(column):
            yield _Bytes(len(chunk), *arrow.label_bytes(chunk))
    elif len(column):
        column = np.ascontiguousarray(column)
        # Python's objects have no bytes to compare, so their codes stand in.
        plain = arrays.factorize(column)[0] if column.dtype.kind in "OT" else column
        yield _Bytes(len(column), plain.view(np.uint8).reshape(len(plain), -1), None, column.take)


def run_starts(column: Any) -> tuple[NDArray[np.int64], Any]:
    """Return rows between which a column does not change, and its entries at those rows."""
    starts, heads, row = [np.empty(0, np.int64)], [], 0
    for part in _as_bytes(column):
        own = core.label_runs(part.data, part.edges)
        starts.append(own + row)
        heads.append(part.take(own))
        row += part.size
    if not heads or not is_arrow(column):
        return starts[-1], heads[0] if heads else column
    import pyarrow as pa

    return np.concatenate(starts), pa.chunked_array(heads)


def factorize(column: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return a code for each entry, in order of first appearance, and the labels they stand for."""
    if is_arrow(column):
        from lcaccel import arrow

        return arrow.factorize(column)
    return arrays.factorize(column)


def words(
    column: Any, name: str, rename: Callable[[list[str]], list[str]] = list
) -> tuple[NDArray[np.uint16], list[str]]:
    """Return a column as codes into its sorted, different words. A null is the empty word."""
    if not is_arrow(column):
        if np.ma.is_masked(column):
            column = np.where(np.ma.getmaskarray(column), None, np.asarray(column))  # type: ignore[call-overload]
        column = np.asarray(column).reshape(-1)
    codes = np.empty(len(column), np.uint16)
    parts, row = [], 0
    found: list[str] = []
    for part in _as_bytes(column):
        own = codes[row : row + part.size]
        rows = core.label_codes(part.data, part.edges, own)
        which, labels = factorize(part.take(rows))
        parts.append((own, rows, len(found) + which))
        found += map(_word, labels.tolist())
        row += part.size
    found = rename(found)
    place = {word: code for code, word in enumerate(sorted(set(found)))}
    if len(place) > MAX_BANDS:
        raise InputError(f"{name} has {len(place)} different values, and the limit is {MAX_BANDS}")
    table = np.array([place[word] for word in found], np.uint16)
    for own, rows, which in parts:
        core.recode(own, rows, table[which])
    return codes, list(place)


def _word(label: object) -> str:
    if isinstance(label, float):
        return "" if label != label else f"{label:.0f}" if label.is_integer() else str(label)
    if isinstance(label, bytes):
        return label.decode(errors="backslashreplace").strip()
    return "" if label is None else str(label).strip()


def is_set(column: Any, name: str) -> NDArray[np.bool_]:
    """Return where a flag is raised: where it is anything but 0, false, empty or null."""
    if is_arrow(column):
        from lcaccel import arrow

        if not arrow.is_text(column.type):
            column = arrow.to_numpy(column)
    if type(column) is np.ndarray and column.dtype.kind in "biuf":
        return np.asarray((column != 0) & (column == column)).reshape(-1)
    codes, texts = words(column, name)
    return np.array([text.lower() not in _FALSE for text in texts], dtype=bool).take(codes)


def checked(column: Any, name: str) -> Any:
    """Return a column of ids as a NumPy or Arrow array, after checking that none is missing."""
    if is_arrow(column):
        from lcaccel import arrow

        missing = column.null_count
        if not missing and str(column.type) in ("float", "double"):
            return checked(arrow.to_numpy(column), name)
    else:
        column = arrays.as_labels(column, name)
        kind = column.dtype.kind
        missing = np.count_nonzero(column != column) if kind in "fO" else 0
        missing += np.count_nonzero(np.equal(column, None)) if kind == "O" else 0  # type: ignore[call-overload]
        if kind == "f" and (np.abs(column) >= 2.0 ** (np.finfo(column.dtype).nmant + 1)).any():
            raise InputError(
                f"the ids in {name!r} are floating-point numbers too large to have kept every "
                "digit; load them as integers or text"
            )
    if missing:
        raise InputError(f"the id {name!r} is missing in {missing:,} of {len(column):,} rows")
    return column


def ids(column: Any) -> NDArray[Any]:
    """Return ids as a NumPy array. Bytes, which is how FITS holds text, become strings."""
    if is_arrow(column):
        from lcaccel import arrow

        return arrow.to_numpy(column)
    if column.dtype.kind == "O" and set(map(type, column)) == {int}:
        return arrays.as_labels(column.tolist(), "ids")
    if column.dtype.kind == "S":
        return np.strings.decode(column, "utf-8", "backslashreplace")
    return np.asarray(
        column, column.dtype.newbyteorder("=") if column.dtype.kind in "iuf" else None
    )
