"""Find a text table's header, separator and decimal mark."""

import csv
import functools
import itertools
import re
from typing import NamedTuple

from lcaccel.errors import InputError
from lcaccel.io import conventions
from lcaccel.io.tables.plan import NoSuchColumn, Overrides, make_plan, simplify

_HEAD_BYTES = 1 << 18
_SEPARATORS = "\t;|, "
_COMMENT = "#%!\\"
_LINES_SAMPLED = 30
_NUMBER = re.compile(r"[-+−]?(\d++[.,]?\d*+|[.,]\d+)([eE][-+]?\d+)?|[-+]?(?i:nan|inf)")  # noqa: RUF001
_PLAIN_ROW = re.compile(rb"[ ]*(?:-?\d[\d.]*[ ]+)+-?\d[\d.]*[ \r]*\n")
_SOME_NUMBER = re.compile(r'(^|[\s,;|"\[(])[-+−<>]?\.?\d[-+\d.eE]*($|[\s,;|"\])T])')  # noqa: RUF001
_WORD = re.compile(r'"([^"]*)"|(\S+(?:\s+[(\[][^()\[\]]*[)\]]|\s+-\s+\d+)*)')
_PROSE = {"=", "and", "are", "for", "from", "in", "is", "of", "the", "to", "vs", "with"}
_TIME = re.compile("|".join(conventions.TIME))


class Dialect(NamedTuple):
    """How a text table is written. A separator of " " stands for any run of blanks."""

    names: tuple[str, ...]
    separator: str
    decimal: str
    given: Overrides
    assumes_ogle: bool = False


def sniff(head: bytes, suffix: str, given: Overrides) -> tuple[Dialect, int]:
    """Return the dialect of a text that starts with `head`, and the byte where its rows start."""
    if row := _PLAIN_ROW.match(head):
        width = len(row[0].split())
        if width > 2:
            return headerless(width, " ", ".", suffix, given), 0
    if b"\0" in head[:1000]:
        raise InputError(
            "it is not UTF-8 text. Save text as UTF-8, unpack archives, and give Parquet, FITS "
            "and Avro files their usual suffix"
        )
    head = head[:_HEAD_BYTES]
    lines = head.decode("utf-8-sig", "replace").split("\n")
    header, rows = _find_header(lines, given)
    if header is not None:
        dialect = _with_header(lines[header], [lines[i] for i in rows], given)
        # Rows of units or dashes may lie between the header and the numbers.
        digits = (i for i in range(header + 1, len(lines)) if re.search(r"\d", lines[i]))
        first = next(digits, len(lines))
    elif rows:
        dialect, first = _without_header(lines, rows, suffix, given)
    else:
        raise InputError("it holds no rows of numbers")
    mark = 3 if first == 0 and head.startswith("\N{BOM}".encode()) else 0
    return dialect, mark + sum(map(len, head.split(b"\n", first)[:first])) + first


def _find_header(lines: list[str], given: Overrides) -> tuple[int | None, list[int]]:
    """Return the nearest line above the rows that names enough columns, and some of the rows."""
    header, examined = None, 0
    rows: list[int] = []
    for i, line in enumerate(lines):
        if line.lstrip()[:1] in _COMMENT or not _SOME_NUMBER.search(line):
            continue
        if header is None:
            above = reversed(range(examined, i))
            header = next((j for j in above if _header_names(lines[j], given)), None)
            rows, examined = [] if header is not None else rows, i
        rows.append(i)
        if len(rows) == _LINES_SAMPLED:
            break
    if not rows or (header is None and len(rows) == 1):
        header = next((j for j, line in enumerate(lines) if _header_names(line, given)), header)
        rows = [i for i in rows if header is None or i > header]
    return header, rows


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        return [quoted or bare for quoted, bare in _WORD.findall(line)]
    if '"' not in line:
        return [cell.strip() for cell in line.split(separator)]
    cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator), [])
    return [cell.strip().strip('"') for cell in cells]


def _names(line: str, separator: str) -> tuple[str, ...]:
    """Return a line's words, or none if it reads as a sentence or holds numbers."""
    names = _split(line.lstrip(" ").lstrip(_COMMENT), separator)
    prose = separator == " " and any(n in _PROSE or n.endswith(":") for n in names)
    return () if prose or any(_NUMBER.fullmatch(name) for name in names) else tuple(names)


@functools.lru_cache(maxsize=256)
def _header_names(line: str, given: Overrides) -> tuple[tuple[str, ...], str] | None:
    for separator in _SEPARATORS:
        names = _names(line, separator) if separator in line else ()
        if len(names) > 1:
            try:
                make_plan(names, None, given)
            except NoSuchColumn:
                continue
            except InputError:
                # The names are ambiguous, which reading them will report. Or they are units.
                if not given.time and not any(_TIME.fullmatch(simplify(n)) for n in names):
                    continue
            return names, separator
    return None


def _with_header(line: str, rows: list[str], given: Overrides) -> Dialect:
    names, own = _header_names(line, given) or ((), "")
    named = max(i for i, name in enumerate(names) if name) + 1
    if not rows:
        return Dialect(names, own, ".", given)
    for row, separator in itertools.product(rows, own + _SEPARATORS):
        cells = _split(_uncommented(row, separator), separator)
        if len(cells) >= named and not any(cells[len(names) :]):
            padded = (*names, *[""] * len(cells))[: len(cells)]
            return Dialect(padded, separator, _decimal(rows, separator), given)
    raise InputError(
        f"the header names {named} columns ({line.strip()!r:.80}), but the first row has "
        f"{len(_split(rows[0], own))} ({rows[0].strip()!r:.80})"
    )


def _uncommented(row: str, separator: str) -> str:
    return row.partition(" #")[0] if separator == " " else row


def _decimal(rows: list[str], separator: str) -> str:
    if ('"' if separator == "," else ",") not in "".join(rows):
        return "."
    numbers = [cell for row in rows for cell in _split(row, separator) if _NUMBER.fullmatch(cell)]
    text = "".join(numbers)
    return "," if "," in text and "." not in text else "."


def _without_header(
    lines: list[str], rows: list[int], suffix: str, given: Overrides
) -> tuple[Dialect, int]:
    def numbers(i: int, separator: str) -> int:
        return sum(bool(_NUMBER.fullmatch(cell)) for cell in _split(lines[i], separator))

    typical = rows[len(rows) // 2]
    separator = max("\t;| ,", key=lambda separator: numbers(typical, separator))
    if separator == "\t" and "" in _split(lines[typical], "\t"):
        separator = " "  # Tabs that align the columns, as opposed to separating them.
    cells = _split(_uncommented(lines[typical], separator), separator)
    # What has fewer than two numbers, or starts with a word where rows do not, is a title.
    numbered = bool(_NUMBER.fullmatch(cells[0]))
    starts = (i for i in rows if not numbered or _NUMBER.fullmatch(_split(lines[i], separator)[0]))
    first = next((i for i in starts if numbers(i, separator) > 1 or numbered), typical)
    decimal = _decimal([lines[i] for i in rows if i >= first], separator)

    # A header whose names are unknown must not be passed over: it may say "counts".
    by_number = (given.mag or given.flux or "").isdecimal()
    for line in [line for line in lines[:first] if line.strip(_COMMENT + " \t\r")][-2:]:
        for names in (_names(line, separator), _names(line, ","), _names(line, " ")):
            timed = any(_TIME.fullmatch(simplify(name)) for name in names)
            meant = timed or line.lstrip()[0] not in _COMMENT
            if len(names) == len(cells) and meant and not by_number:
                return Dialect(names, separator, decimal, given), first
    width = len(cells) - (cells[-1] == "")
    dialect = headerless(width, separator, decimal, suffix, given)
    return dialect._replace(names=(*dialect.names, "")[: len(cells)]), first


@functools.lru_cache(maxsize=64)
def headerless(width: int, separator: str, decimal: str, suffix: str, given: Overrides) -> Dialect:
    """Return the dialect of a file that has `width` columns and no names for them."""
    if (suffix, width) in conventions.HEADERLESS and given == Overrides():
        return Dialect(conventions.HEADERLESS[suffix, width], separator, decimal, given)
    assumed = not (given.mag or given.flux)
    if assumed and width not in conventions.OGLE_WIDTHS:
        raise not_ogle(f"it has {width} column{'s' * (width != 1)}")
    given = given._replace(time=given.time or "1", mag="2" if assumed else given.mag)
    if given.error is None and (given.mag or given.flux) == "2" and width > 2 and "3" not in given:
        given = given._replace(error="3")
    return Dialect(tuple(str(i + 1) for i in range(width)), separator, decimal, given, assumed)


def not_ogle(reason: str) -> InputError:
    """Return the error for a file that has no header, and does not have OGLE's layout."""
    return InputError(
        f"it has no header and is not in OGLE's layout (time, magnitude, error): {reason}. Give "
        "the columns by number: flux=2 (--flux 2) if the second holds fluxes, or mag=2 (--mag 2); "
        "likewise time, error, band and id"
    )
