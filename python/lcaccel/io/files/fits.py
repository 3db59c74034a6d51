"""Read FITS tables: with astropy, or as they lie if they are small and plain."""

import functools
import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcaccel.errors import InputError, from_library
from lcaccel.io.files import parquet
from lcaccel.io.tables.plan import Overrides, Plan, find_plan, required
from lcaccel.io.tables.table import Table, columns_of

_BLOCK = 2880
_HEADER = re.compile(rb"(?s)(?:.{80})*?END {77}")
_TYPES = {"D": ">f8", "E": ">f4", "K": ">i8", "J": ">i4", "I": ">i2", "B": "u1"}
_NOT_PLAIN = (b"TSCAL", b"TZERO", b"TNULL", b"TDIM", b"TCTYP")


def plain_table(content: bytes) -> tuple[Any, NDArray[Any]] | None:
    """Return the type and units of a file's only table, and its rows, if they need no decoding.

    astropy takes thirty times as long to open a small file as this does.
    """
    at, tables = 0, []
    while header := _HEADER.match(content, at):
        cards = np.frombuffer(header[0], "S80").tolist()
        sizes = [
            card[10:].partition(b"/")[0].strip(b" -")
            for card in cards
            if card.startswith((b"BITPIX", b"NAXIS"))
        ]
        at += math.ceil(len(header[0]) / _BLOCK) * _BLOCK
        if len(sizes) < 2 or not all(map(bytes.isdigit, sizes)):
            return None
        size = int(sizes[0]) // 8 * math.prod(map(int, sizes[2:])) if sizes[2:] else 0
        if b"TABLE" in cards[0][:20]:
            tables.append(
                (_row_type(tuple(c for c in cards if c[:1] == b"T")), at, size, int(sizes[-1]))
            )
        at += math.ceil(size / _BLOCK) * _BLOCK
    if len(tables) != 1 or at != len(content):
        return None
    kind, at, size, rows = tables[0]
    is_whole = kind is not None and kind[0].itemsize * rows == size
    return (kind, np.frombuffer(content, kind[0], rows, at)) if kind and is_whole else None


@functools.lru_cache(maxsize=64)
def _row_type(cards: tuple[bytes, ...]) -> tuple[np.dtype[Any], tuple[Any, ...]] | None:
    text = b"\n".join(cards).decode("latin-1")
    names, forms, units = (
        dict(re.findall(rf"(?m)^{key}(\d+) *= '([^']*?) *'", text))
        for key in ("TTYPE", "TFORM", "TUNIT")
    )
    types = {
        names.get(i, i): f"S{form[:-1] or 1}"
        if re.fullmatch(r"\d*A", form)
        else _TYPES.get(form.removeprefix("1"))
        for i, form in sorted(forms.items(), key=lambda pair: int(pair[0]))
    }
    if not all(types.values()) or any(card.startswith(_NOT_PLAIN) for card in cards):
        return None
    return np.dtype(list(types.items())), tuple((names.get(i), unit) for i, unit in units.items())


def tables(source: Any) -> list[Any]:
    """Return each table of a file as astropy's."""
    from astropy.io import fits
    from astropy.table import Table as AstropyTable

    with from_library(), fits.open(source, character_as_bytes=True) as file:
        return [
            AstropyTable.read(
                hdu,
                unit_parse_strict="silent",
                astropy_native=any(c.coord_type for c in hdu.columns),
            )
            for hdu in file
            if isinstance(hdu, fits.BinTableHDU | fits.TableHDU)
        ]


def chunks(found: list[Any], given: Overrides) -> Iterator[tuple[Table, Plan]]:
    """Yield the rows of the one among a file's astropy tables that holds light curves."""
    if not found:
        raise InputError("it holds no table; is it an image?")
    planned = [(table, find_plan(Table(columns_of(table) or {}), given)) for table in found]
    usable = [pair for pair in planned if isinstance(pair[1], Plan)] or planned[-1:]
    if len(usable) > 1:
        raise InputError(
            f"{len(usable)} of its tables hold light curves, which may be objects or bands; "
            "read them with astropy and pass the tables"
        )
    table, plan = usable[0][0], required(usable[0][1])
    step = parquet.CHUNK_POINTS if plan.survey.separator is None else len(table) + 1
    for start in range(0, max(len(table), 1), step):
        yield Table(columns_of(table[start : start + step]) or {}), plan
