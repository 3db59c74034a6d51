"""Parse text tables with pyarrow, many small files in one call."""

import contextlib
import itertools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from lcaccel import arrow
from lcaccel.arrays import offsets_of
from lcaccel.errors import InputError, from_library
from lcaccel.io import conventions
from lcaccel.io.files.dialect import Dialect, headerless, not_ogle, plain_header, sniff
from lcaccel.io.tables import labels
from lcaccel.io.tables.columns import floats
from lcaccel.io.tables.plan import Overrides, Plan, make_plan, required
from lcaccel.io.tables.table import Table
from lcaccel.native import core

BLOCK_BYTES = 1 << 24

_HEADING_BYTES = 1 << 11
_MOST_LINES_QUOTED = 1000
_LINES_CHECKED = 100_000  # Unused columns are parsed only in blocks that start before this line.
_UNIT = "\x1f"  # One less than a space, and in no text.
_COMMENT_LINE = re.compile(rb"(?m)^[ \t]*#.*")
_COMMENT = re.compile(rb"(?m)(^|[ \t])#.*")
_TOTAL = re.compile(rb'(?i)"?(grand )?total"?[,;\t]')
_ARRAY = r"^(\[.*\]|\{.*\}|\(.*, .*\))$"  # But not (1.5), which may mean -1.5.
_PLAIN_NUMBER = r"^(-?(0|[1-9]\d*)?(\.\d*)?([eE][-+]?\d+)?|nan|NaN)$"
_ROUNDED_ID = r"^\d[.,]\d+E\+\d+$"


def blocks(head: bytes, stream: IO[bytes]) -> Iterator[bytes]:
    """Yield a text, of which `head` has been read, in blocks of whole rows."""
    with from_library():
        while block := head + stream.read(max(BLOCK_BYTES - len(head), 0)):
            head, more = b"", [block, stream.readline(BLOCK_BYTES)]
            quotes = sum(part.count(b'"') for part in more if b'"' in part)
            while quotes % 2 and len(more) < _MOST_LINES_QUOTED:
                more.append(stream.readline(BLOCK_BYTES))
                quotes += more[-1].count(b'"')
            yield b"".join(more)


def bodies(
    texts: Iterable[bytes], suffix: str, given: Overrides
) -> Iterator[tuple[Dialect, bytes, int]]:
    """Yield a text's dialect with each block of its rows, and the number of its first line."""
    unix = map(_unix_lines, texts)
    head = next(unix, b"")
    for form in conventions.BLOCKS:
        if re.search(form.heading, head[:_HEADING_BYTES]) and (
            more := re.search(form.more_names, head)
        ):
            dialect, heading = (
                Dialect(tuple((form.names + b" " + more[1]).decode().split()), " ", ".", given),
                b"",
            )
            for block in itertools.chain([head], unix):
                parts = [heading, *re.split(form.heading, block)]
                pairs = zip(parts[::2], parts[1::2], strict=True)
                yield (
                    dialect,
                    b"\n".join(
                        own + b" " + row
                        for own, rows in pairs
                        for row in re.findall(form.row, rows)
                    ),
                    1,
                )
                heading = parts[-2]
            return
    dialect, start = sniff(head, suffix, given)
    line = 1 + head.count(b"\n", 0, start)
    for block in itertools.chain([head[start:]], unix):
        yield dialect, block, line
        line += _count_lines(block) - 1


def _unix_lines(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def parse(texts: Sequence[bytes], dialect: Dialect, line: int = 1) -> tuple[Table, Plan]:
    """Return some files' rows as a table with a cut for each, or with none if that cannot be."""
    plan = required(make_plan(dialect.names, None, dialect.given))
    plan = plan if line < _LINES_CHECKED else plan._replace(suspects=())
    texts = [_rows_only(text, dialect, plan.id) for text in texts]
    measured = {name for series in (*plan.series, *plan.spares) for name in series.columns if name}
    kept = [c for name, c in plan.properties if name in plan.given.keep and c not in measured]
    words = [name for name in (plan.id, *plan.bands, *plan.sites, *kept) if name]
    wanted = [*plan.columns(*plan.spares), *plan.suspects]
    columns = _columns(b"\n".join([*texts, b""]), dialect, wanted, words, line)
    columns |= {name: _cells(columns[name], name, dialect) for name in measured}
    columns |= {
        name: _typed(columns[name], dialect) for name in kept if name not in (plan.id, *plan.bands)
    }
    value = columns[plan.series[0].value]
    cuts = offsets_of(
        np.array([_count_lines(text) for text in texts] if texts[1:] else [len(value)])
    )
    if cuts[-1] != len(value):  # Some lines were blank.
        cuts = offsets_of(np.array([len(re.findall(rb"\S.*", text)) for text in texts]))
    if arrow.is_list(value.type):
        plan = plan._replace(nest="", suspects=())
    if cuts[-1] != len(value) or (texts[1:] and plan.nest is not None):
        return Table(columns), plan
    if plan.id:
        columns, cuts = _with_ids(columns, cuts, plan)
    if dialect.assumes_ogle:
        plan = _checked_as_ogle(columns, cuts, plan)
    return Table(columns, cuts, dialect.units), plan


def parse_any(text: bytes) -> dict[str, Any]:
    """Return every column of a table of any kind, as text."""
    text = _unix_lines(text)
    dialect, start = plain_header(text)
    names = [name for name in dialect.names if name]
    rows = re.sub(rb"(?m)^[,;\t]+$", b"", _rows_only(text[start:], dialect, dialect.names[0]))
    return _columns(rows + b"\n", dialect, names, names, 1 + text.count(b"\n", 0, start))


def parse_plain(
    paths: Sequence[str], suffix: str, given: Overrides, rows: int, threads: int
) -> Iterator[tuple[slice, tuple[Table, Plan] | None]]:
    """Parse files of nothing but plain numbers natively, which is several times faster.

    Yields runs of the files with their table, or with None if they need the general reader. It
    stops short of the last file once it has about `rows` rows.
    """
    names = os.fsencode("\0".join(paths)).split(b"\0")
    columns, offsets, widths = core.read_number_files(names, rows, threads)
    starts = [*np.flatnonzero(np.diff(widths, prepend=-1)).tolist(), len(widths)]
    for first, last in itertools.pairwise(starts):
        parsed = None
        with contextlib.suppress(InputError):  # The general reader will name the file.
            dialect = headerless(int(widths[first]), " ", ".", suffix, given)
            held = dict(
                zip(dialect.names, columns[:, offsets[first] : offsets[last]], strict=False)
            )
            plan = required(make_plan(dialect.names, None, dialect.given))
            cuts = offsets[first : last + 1] - offsets[first]
            if {*plan.columns(*plan.spares), *plan.suspects} <= set(held) and not plan.id:
                parsed = (
                    Table(held, cuts),
                    _checked_as_ogle(held, cuts, plan) if dialect.assumes_ogle else plan,
                )
        yield slice(first, last), parsed


def _count_lines(body: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(body, np.uint8) == 10)) + 1 if body else 0


def _rows_only(body: bytes, dialect: Dialect, id_name: str | None) -> bytes:
    if b"#" in body:
        if dialect.names[0] == id_name:  # An id may start with the sign, but no blank follows it.
            body = re.sub(rb"(?m)^#([ #].*)?$", b"", body)
        else:
            is_bare = dialect.separator == " " and b'"' not in body
            body = (_COMMENT if is_bare else _COMMENT_LINE).sub(b"", body)
    body = body.rstrip(b"\n")
    last = body.rfind(b"\n") + 1
    return body[:last].rstrip(b"\n") if _TOTAL.match(body, last) else body  # A spreadsheet's sums.


def _columns(
    text: bytes, dialect: Dialect, wanted: list[str], words: list[str], line: int
) -> dict[str, Any]:
    """Return some columns: the `words` as text, and the others as whatever all their cells are."""
    quoted = b'"' in text
    if any(end in text for end in (b" \n", b"\t\n")):
        text = re.sub(rb"\n[ \t]+(?=\n)", b"\n", b"\n" + text)[1:]
    data, separator = (
        _mark_blanks(text, quoted) if dialect.separator == " " else (text, dialect.separator)
    )
    if quoted:
        _check_quotes(data, separator, len(dialect.names), line)
    elif dialect.separator != " " and f"{separator * 2}\n".encode() in text:
        # Some rows may end in more empty cells than there are columns.
        mark, before = re.escape(separator), len(dialect.names) - 1
        data = re.sub(
            rf"(?m)^((?:[^{mark}\n]*{mark}){{{before}}}[^{mark}\n]*){mark}+$".encode(), rb"\1", text
        )
    place = {name: str(dialect.names.index(name)) for name in wanted}
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(data)),
            pyarrow.csv.ReadOptions(column_names=[str(i) for i in range(len(dialect.names))]),
            pyarrow.csv.ParseOptions(
                delimiter=separator, quote_char=quoted and '"', newlines_in_values=quoted
            ),
            pyarrow.csv.ConvertOptions(
                column_types={place[name]: pa.string() for name in words},
                include_columns=list(place.values()),
                decimal_point=dialect.decimal,
            ),
        )
    except pa.ArrowInvalid as error:
        reason = re.sub(r"^CSV parse error: (Row #\d+: )?", "", str(error).replace(_UNIT, " "))
        raise InputError(f"a row cannot be read: {reason!s:.200}") from error
    columns = {name: table[i] for name, i in place.items()}
    return {
        n: pc.utf8_trim_whitespace(c) if c.type == pa.string() else c for n, c in columns.items()
    }


def _typed(text: Any, dialect: Dialect) -> Any:
    """Return a column to keep as numbers, unless that would change it, as it would 007."""
    if not arrow.is_text((text := arrow.integers_if_exact(text)).type):
        return text
    numbers = pc.replace_substring(text, dialect.decimal, ".")
    is_plain = pc.all(pc.match_substring_regex(numbers, _PLAIN_NUMBER)).as_py()
    return arrow.from_numpy(arrow.to_numbers(numbers, "")) if is_plain else text


def _check_quotes(text: bytes, separator: str, width: int, line: int) -> None:
    """Refuse a quoted cell that runs on over whole rows, as one does whose quote is not closed."""
    codes, mark = np.frombuffer(text, np.uint8), separator.encode()
    if (np.searchsorted(np.flatnonzero(codes == ord('"')), np.flatnonzero(codes == 10)) % 2).any():
        for cell in re.finditer(rb'(?m)(?:^|%b)"((?:[^"]|"")*+)("?)' % re.escape(mark), text):
            if not cell[2] or any(
                row.count(mark) >= width - 1 > 0 for row in cell[1].split(b"\n")[1:]
            ):
                line += text.count(b"\n", 0, cell.start(1))
                raise InputError(f"the quote that opens on line {line:,} is not closed in its row")


def _mark_blanks(text: bytes, quoted: bool) -> tuple[Any, str]:
    """Return a text in which one character separates the columns, and that character."""
    if b"\t" in text:
        text = text.replace(b"\t", b" ")
    if quoted:
        text = re.sub(rb'(?m)("[^"\n]*")|^ +| +$|( ) *', rb"\1\2", text)
        return text, " "
    if b" \n" in text:
        text = b"\n".join(line.rstrip() for line in text.split(b"\n"))
    # The first blank after a word becomes the separator. pyarrow trims the others from numbers.
    codes = np.frombuffer(text, np.uint8)
    marked = np.empty_like(codes)
    marked[:1] = codes[:1]
    for start in range(1, len(codes), 1 << 17):
        here = codes[start : start + (1 << 17)]
        ends = (here == 32) & (codes[start - 1 : start - 1 + len(here)] > 32)
        np.subtract(here, ends.view(np.uint8), out=marked[start : start + len(here)])
    return marked, _UNIT


def _cells(column: Any, name: str, dialect: Dialect) -> Any:
    """Split the cells of a column of text if they hold arrays, such as [1.5, 2.5]."""
    if column.type != pa.string():
        return column
    if len(column) and pc.any(pc.match_substring_regex(column[:100], _ARRAY)).as_py():
        bare = pc.replace_substring_regex(column, r"[][(){}\"']", "")
        return pc.split_pattern_regex(pc.utf8_trim_whitespace(bare), r"\s*,\s*|\s+")
    if dialect.decimal == ",":
        dotted = column.filter(pc.match_substring_regex(column, r"^[-+]?\d*\.[\d.,]+$"))
        if len(dotted):
            raise InputError(
                f"column {name!r} holds {dotted[0].as_py()!r}, but the file has decimal commas"
            )
        return pc.replace_substring(column, ",", ".")
    return column


def _with_ids(columns: dict[str, Any], cuts: Any, plan: Plan) -> tuple[dict[str, Any], Any]:
    """Give the ids their type, and leave out rows that have neither an id nor a time."""
    name, time = plan.id or "", plan.series[0].time
    blank = arrow.to_numpy(pc.binary_length(columns[name])) == 0
    if blank.any():
        times = columns[time].filter(arrow.from_numpy(blank))
        if count := sum(cell not in (None, "", [""]) for cell in times.to_pylist()):
            raise InputError(f"the id {name!r} is missing in {count:,} rows")
        columns = {key: column.filter(arrow.from_numpy(~blank)) for key, column in columns.items()}
        cuts = offsets_of(~blank)[cuts]
    ids = arrow.integers_if_exact(columns[name])
    if arrow.is_text(ids.type):
        heads = labels.run_starts(ids)[1]
        if len(rounded := heads.filter(pc.match_substring_regex(heads, _ROUNDED_ID))):
            raise InputError(
                f"the id {rounded[0].as_py()!r} has lost digits, as when a spreadsheet saves a "
                "long number; export the ids as text"
            )
    return {**columns, name: ids}, cuts


def _checked_as_ogle(columns: dict[str, Any], cuts: Any, plan: Plan) -> Plan:
    """Refuse files that were taken for OGLE's, if over a tenth of their points cannot be."""
    series = plan.series[0]
    mag = floats(columns[series.value], series.value)
    low, high = conventions.OGLE_MAGS
    unlike = (mag < low) | (mag > high)
    if series.error:
        unlike |= (
            error := floats(columns[series.error], series.error)
        ) > conventions.OGLE_MAX_ERROR
    if unlike.any():
        marks = np.isin(mag, conventions.MISSING_MAGS)
        unlike &= ~marks
        for i in np.flatnonzero(
            10 * np.diff(offsets_of(unlike)[cuts]) > np.diff(offsets_of(~marks)[cuts])
        ):
            row = cuts[i] + int(unlike[cuts[i] :].argmax())
            beside = f" and {error[row]:g}" if series.error else ""
            raise not_ogle(f"it has values such as {mag[row]:g}{beside}")
    if series.error and 2 * getattr(columns[series.error], "null_count", 0) > len(mag):
        return plan._replace(series=(series._replace(error=None),))  # They are only optional.
    return plan
