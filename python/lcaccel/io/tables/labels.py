"""Columns of ids, bands and flags: where they change, and a code for each entry.

The native code compares labels as bytes. Equal bytes are equal labels, but the converse may fail,
so the few labels that it picks out are compared again here.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcaccel import arrays
from lcaccel.curves import MAX_BANDS
from lcaccel.errors import InputError
from lcaccel.io.conventions import Flag
from lcaccel.io.tables.columns import arrow, concatenate, is_arrow, plain
from lcaccel.native import core

_FALSE = "|0|f|false|n|no|nan|none|null|--"
_PROBE = 1000
_FEW_ENOUGH_TO_SORT = 1 << 18


def _as_bytes(column: Any) -> Iterator[tuple[int, Any, Any, Callable[[Any], Any]]]:
    """Yield each chunk's length, its bytes and their edges, and a function that takes its rows."""
    if is_arrow(column):
        yield from map(arrow().label_bytes, arrow().chunks_of(column))
    elif len(column):
        column = np.ascontiguousarray(column)
        # The bytes of objects are their addresses, and a few objects serve most columns of bands.
        own = arrays.factorize(column)[0] if column.dtype.kind == "T" else column
        data = np.frombuffer(own.tobytes(), np.uint8) if own.dtype == object else own.view(np.uint8)
        yield len(own), data.reshape(len(own), -1), None, column.take


def run_starts(column: Any) -> tuple[NDArray[np.int64], Any]:
    """Return rows between which a column does not change, and its entries at those rows."""
    middle = len(column) // 2
    if middle > _PROBE and 2 * len(run_starts(column[middle : middle + _PROBE])[0]) > _PROBE:
        return np.arange(len(column)), column  # In order of time, each row is its own run.
    starts, heads, row = [np.empty(0, np.int64)], [], 0
    for size, data, edges, take in _as_bytes(column):
        own = core.label_runs(data, edges)
        starts.append(own + row)
        heads.append(take(own))
        row += size
    return np.concatenate(starts), concatenate(heads or [column])


def factorize(column: Any) -> tuple[NDArray[np.int64], NDArray[Any]]:
    """Return a code for each entry, in order of first appearance, and the labels they stand for."""
    if is_arrow(column) and "int" not in str(column.type)[:4]:
        codes, names = arrow().factorize(column)
        return codes.astype(np.int64), names
    column = plain(column)
    if (
        column.dtype.kind in "iu"
        and len(column) < _FEW_ENOUGH_TO_SORT
        and np.diff(np.sort(column)).all()
    ):
        return np.arange(len(column)), column  # A grouped table's ids, which is quicker to see so.
    return arrays.factorize(column)


def words(
    column: Any, name: str, rename: Callable[[list[str]], list[str]] = list
) -> tuple[NDArray[np.uint16], list[str]]:
    """Return a column as codes into its sorted, different words. A null is the empty word."""
    column = column if is_arrow(column) else plain(column).reshape(-1)
    codes = np.empty(len(column), np.uint16)
    parts, row = [], 0
    found: list[str] = []
    for size, data, edges, take in _as_bytes(column):
        own = codes[row : row + size]
        rows = core.label_codes(data, edges, own)
        which, labels = factorize(take(rows))
        parts.append((own, rows, len(found) + which))
        found += map(arrays.word, labels.tolist())
        row += size
    found = rename(found)
    place = {word: code for code, word in enumerate(sorted(set(found)))}
    if len(place) > MAX_BANDS:
        raise InputError(f"{name} has {len(place)} different values, and the limit is {MAX_BANDS}")
    table = np.array([place[word] for word in found], np.uint16)
    for own, rows, which in parts:
        core.recode(own, rows, table[which])
    return codes, list(place)


def rejects(flag: Flag, column: Any, name: str) -> NDArray[np.bool_]:
    """Return where a flag rejects the point."""
    if flag.good is None and not (is_arrow(column) and arrow().is_text(column.type)):
        column = plain(column).reshape(-1)
        if column.dtype.kind in "biuf":
            if flag.bits != -1:
                column = np.nan_to_num(column).astype(np.int64) & flag.bits
            return np.asarray((column != 0) & (column == column))

    def is_raised(word: str) -> bool:
        if flag.good is None and word.isdecimal():
            return bool(int(word) & flag.bits)
        return not re.fullmatch(flag.good or _FALSE, word.lower().removesuffix(".0"))

    codes, texts = words(column, name)
    return np.array(list(map(is_raised, texts)), dtype=bool).take(codes)


def ids(column: Any, name: str) -> Any:
    """Return ids as a NumPy or Arrow array, with 7.0 as 7, after checking that none is missing."""
    if is_arrow(column) and str(column.type) not in ("float", "double"):
        missing = column.null_count
    else:
        column = plain(column)
        kind = column.dtype.kind
        missing = np.count_nonzero(column != column) if kind in "fO" else 0
        missing += np.count_nonzero(np.equal(column, None)) if kind == "O" else 0  # type: ignore[call-overload]
        if kind == "O" and len(column) and all(type(cell) is int for cell in column):
            column = plain(column.tolist())
        if kind == "f" and (np.abs(column) >= 2.0 ** (np.finfo(column.dtype).nmant + 1)).any():
            raise InputError(
                f"the ids in {name!r} are floating-point numbers too large to have kept every "
                "digit; load them as integers or text"
            )
        if kind == "f" and (column == np.round(column)).all():
            column = column.astype(np.int64)
    if missing:
        raise InputError(f"the id {name!r} is missing in {missing:,} of {len(column):,} rows")
    return column
