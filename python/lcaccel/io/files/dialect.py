"""Find a text table's header, separator and decimal mark."""

import contextlib
import csv
import functools
import itertools
import re
from typing import NamedTuple

from lcaccel.errors import InputError
from lcaccel.io import conventions
from lcaccel.io.tables.naming import simplify
from lcaccel.io.tables.plan import Missing, Overrides, make_plan

_HEAD_BYTES = 1 << 18
_LONGEST_HEADER = 1 << 14
_SEPARATORS = "\t;|, "
_COMMENT = "#%!\\"
_LINES_SAMPLED = 30
_NUMBER = re.compile(r"[-+−]?(\d++[.,]?\d*+|[.,]\d+)([eE][-+]?\d+)?|[-+]?(?i:nan|inf)")  # noqa: RUF001
_PLAIN_ROW = re.compile(rb"[ ]*(?:-?\d[\d.]*[ ]+)+-?\d[\d.]*[ \r]*\n")
_SOME_NUMBER = re.compile(r'(^|[\s,;|"\[(])[-+−<>]?\.?\d[-+\d.eE]*($|[\s,;|"\])T])')  # noqa: RUF001
_WORD = re.compile(r'"([^"]*)"|(\S+(?:\s+[(\[][^()\[\]]*[)\]]|\s+-\s+\d+)*)')
# As in "mag err time [seeing sky [flux]]".
_OPTIONAL = re.compile(r"\s\[[A-Za-z_]+\s+\[?[A-Za-z_].*\]\s*$")
_PROSE = {"=", "and", "are", "for", "from", "in", "is", "of", "the", "to", "vs", "with"}
_TIME = re.compile("|".join(conventions.TIME))
_ID = re.compile("|".join(conventions.ID))


class Dialect(NamedTuple):
    """How a text table is written. A separator of " " stands for any run of blanks."""

    names: tuple[str, ...]
    separator: str
    decimal: str
    given: Overrides
    assumes_ogle: bool = False
    units: tuple[tuple[str, str], ...] = ()


def sniff(head: bytes, suffix: str, given: Overrides) -> tuple[Dialect, int]:
    """Return the dialect of a text that starts with `head`, and the byte where its rows start."""
    if row := _PLAIN_ROW.match(head):
        width = len(row[0].split())
        if width > 2:
            return headerless(width, " ", ".", suffix, given), 0
    if b"\0" in head[:1000]:
        raise InputError("it is not UTF-8 text, nor in another known format; save text as UTF-8")
    head = head[:_HEAD_BYTES]
    lines = head.decode("utf-8-sig", "replace").split("\n")
    header, rows = _find_header(lines, given)
    if header is not None:
        dialect = _with_header(lines[header], [lines[i] for i in rows], given)
        # Rows of units or dashes may lie between the header and the numbers.
        digits = (i for i in range(header + 1, len(lines)) if re.search(r"\d", lines[i]))
        first = next(digits, len(lines))
        for units in (_names(line, dialect.separator) for line in lines[header + 1 : first]):
            if (
                len(units) == len(dialect.names)
                and any(map(simplify, units))
                and units != dialect.names
            ):
                dialect = dialect._replace(
                    units=tuple(zip(dialect.names, (u.strip("()[]") for u in units), strict=True))
                )
    elif rows:
        dialect, first = _without_header(lines, rows, suffix, given)
    else:
        raise InputError("it holds no rows of numbers")
    return dialect, _start_of(head, first)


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
    names = _split(
        _OPTIONAL.sub("", line[:_LONGEST_HEADER]).lstrip(" ").lstrip(_COMMENT), separator
    )
    prose = separator == " " and any(n in _PROSE or n.endswith(":") for n in names)
    return () if prose or any(_NUMBER.fullmatch(name) for name in names) else tuple(names)


@functools.lru_cache(maxsize=256)
def _header_names(line: str, given: Overrides) -> tuple[tuple[str, ...], str] | None:
    for separator in _SEPARATORS:
        names = _names(line, separator) if separator in line else ()
        # Any line fits columns that are given by number, so a header must show a time by name.
        timed = any(_TIME.fullmatch(simplify(name)) for name in names)
        if len(names) > 1 and (timed or (given.time and not given.time.isdecimal())):
            with contextlib.suppress(InputError):  # Reading will say which names are ambiguous.
                if isinstance(make_plan(names, None, given), Missing):
                    continue
            return names, separator
    return None


def _with_header(line: str, rows: list[str], given: Overrides) -> Dialect:
    names, own = _header_names(line, given) or ((), "")
    if not rows:
        return Dialect(names, own, ".", given)
    for row, separator in itertools.product(rows, own + _SEPARATORS):
        cells = _split(_uncommented(row, separator), separator)
        # Between blanks, tabs only align the names.
        filled = tuple(filter(None, names)) if separator == " " and own == "\t" else names
        named = max(i for i, name in enumerate(filled) if name) + 1
        if len(cells) >= named and (_OPTIONAL.search(line) or not any(cells[len(filled) :])):
            padded = (*filled, *[""] * len(cells))[: len(cells)]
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
    widths = {len(_split(lines[i], " ")) for i in rows if numbers(i, separator) > 1}
    if separator == "\t" and "" in _split(lines[typical], "\t") and len(widths) == 1:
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
    # Words after the numbers, such as a site's name, are no part of the layout.
    width = max(i for i, cell in enumerate(cells) if i < 3 or _SOME_NUMBER.search(cell)) + 1
    dialect = headerless(width - (cells[width - 1 :] == [""]), separator, decimal, suffix, given)
    more = (str(i + 1) if cells[i] else "" for i in range(len(dialect.names), len(cells)))
    return dialect._replace(names=(*dialect.names, *more)), first


@functools.lru_cache(maxsize=64)
def headerless(width: int, separator: str, decimal: str, suffix: str, given: Overrides) -> Dialect:
    """Return the dialect of a file that has `width` columns and no names for them."""
    numbers = tuple(str(i + 1) for i in range(width))
    names: tuple[str, ...] = (
        conventions.HEADERLESS_FLUX.get(suffix, ()) if given.flux == "2" else ()
    )
    if names := conventions.HEADERLESS.get((suffix, width), names):
        return Dialect((*names, *numbers[len(names) :])[:width], separator, decimal, given)
    assumed = not (given.mag or given.flux)
    if assumed and width not in conventions.OGLE_WIDTHS:
        raise not_ogle(f"it has {width} column{'s' * (width != 1)}")
    given = given._replace(time=given.time or "1", mag="2" if assumed else given.mag)
    is_free = "3" not in (*given, *(given.band or ()), *(given.flags or ()), *given.keep)
    if given.error is None and (given.mag or given.flux) == "2" and width > 2 and is_free:
        given = given._replace(error="3")
    if width == 5 and assumed:  # OGLE's seeing and sky.
        given = given._replace(ignore=(*given.ignore, "4", "5"))
    return Dialect(numbers, separator, decimal, given, assumed)


def plain_header(text: bytes) -> tuple[Dialect, int]:
    """Return the dialect of any table, such as labels, and the byte where its rows start."""
    lines = text[:_HEAD_BYTES].decode("utf-8-sig", "replace").split("\n")[: 2 * _LINES_SAMPLED]
    rows = [line for line in lines if line.strip(_SEPARATORS) and line.lstrip()[0] not in _COMMENT]
    last = rows[len(rows) * 3 // 4] if rows else ""
    separator = next((own for own in _SEPARATORS if len(_split(last, own)) > 1), ",")
    found = [(i, _names(line, separator)) for i, line in enumerate(lines)]
    fitting = [
        (i, n) for i, n in found if len(n) == len(_split(last, separator)) and sum(map(bool, n)) > 1
    ]
    named = [(i, n) for i, n in fitting if any(_ID.fullmatch(simplify(name)) for name in n)]
    for i, names in named or [pair for pair in fitting if lines[pair[0]] in rows]:
        return Dialect(names, separator, _decimal(rows, separator), Overrides()), _start_of(
            text, i + 1
        )
    raise InputError("no line names its columns")


def _start_of(text: bytes, line: int) -> int:
    mark = 3 if line == 0 and text.startswith("\N{BOM}".encode()) else 0
    return mark + sum(map(len, text.split(b"\n", line)[:line])) + line


def not_ogle(reason: str) -> InputError:
    """Return the error for a file that has no header, and does not have OGLE's layout."""
    return InputError(
        f"it has no header and is not in OGLE's layout (time, magnitude, error): {reason}. Give "
        "the columns by number: flux=2 (--flux 2) if the second holds fluxes, or mag=2 (--mag 2); "
        "likewise time, error, band and id"
    )
