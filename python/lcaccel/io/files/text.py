"""Parse text tables with pyarrow, many small files in one call."""

import contextlib
import itertools
import os
import re
from collections.abc import Iterator, Sequence
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from lcaccel import arrow
from lcaccel.arrays import offsets_of
from lcaccel.curves import LightCurves
from lcaccel.errors import InputError
from lcaccel.io import conventions
from lcaccel.io.files.dialects import Dialect, headerless, not_ogle
from lcaccel.io.tables import labels
from lcaccel.io.tables.layout import Layout, build
from lcaccel.io.tables.plan import Overrides, Plan, make_plan
from lcaccel.io.tables.table import Table
from lcaccel.native import core

BLOCK_BYTES = 1 << 24
SMALL_FILE = 1 << 20

_UNIT = "\x1f"  # One less than a space, and in no text.
_COMMENT_LINE = re.compile(rb"(?m)^[ \t]*#.*")
_COMMENT = re.compile(rb"(?m)(^|[ \t])#.*")
_TOTAL = re.compile(rb'(?i)"?(grand )?total"?[,;\t]')
_ARRAY = r"^(\[.*\]|\{.*\}|\(.*, .*\))$"  # But not (1.5), which may mean -1.5.
_ROUNDED_ID = r"^\d[.,]\d+E\+\d+$"


def blocks(stream: IO[bytes]) -> Iterator[bytes]:
    """Yield a text in blocks of whole rows, with Unix line ends."""
    while block := stream.read(BLOCK_BYTES):
        block += stream.readline(BLOCK_BYTES)
        if len(block) >= BLOCK_BYTES and b'"' in block:
            # A quoted cell may hold line ends.
            more, quotes = [block], block.count(b'"')
            while quotes % 2 and len(more) < 1000:
                more.append(stream.readline(BLOCK_BYTES))
                quotes += more[-1].count(b'"')
            block = b"".join(more)
        yield unix_lines(block)


def unix_lines(text: bytes) -> bytes:
    """Return a text whose lines end in a line feed alone."""
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def layout_of(dialect: Dialect) -> Layout:
    """Return the layout of a table in this dialect."""
    plan = make_plan(dialect.names, None, dialect.given)
    return Layout(((None, plan),), ((None, plan.id),) if plan.id else (), plan.survey.repeats)


def parse(bodies: Sequence[bytes], dialect: Dialect) -> tuple[LightCurves, Layout]:
    """Return the curves in the rows of some files: one for each, if there is no column of ids."""
    layout = layout_of(dialect)
    plan = layout.parts[0][1]
    bodies = [_rows_only(body, dialect, plan) for body in bodies]
    columns = _columns(b"\n".join([*bodies, b""]), dialect, plan)
    rows = len(columns[plan.series[0].value])
    offsets = None
    if arrow.is_list(columns[plan.series[0].value].type):
        if len(bodies) > 1:
            raise InputError("files with arrays in their cells are read one at a time")
        layout = layout._replace(parts=(("", plan),))
    elif len(bodies) > 1:
        offsets = offsets_of(np.array([_count_lines(body) for body in bodies]))
        if offsets[-1] != rows:  # Some lines were blank.
            offsets = offsets_of(np.array([len(re.findall(rb"\S.*", body)) for body in bodies]))
        if offsets[-1] != rows:
            raise InputError("files with line ends in their cells are read one at a time")
    if plan.id:
        columns = _with_ids(columns, plan)
    return _checked(build(Table(columns), layout, offsets), dialect), layout


def parse_plain(
    paths: Sequence[str], suffix: str, given: Overrides, rows: int, threads: int
) -> Iterator[tuple[slice, tuple[LightCurves, Layout] | None]]:
    """Parse files of nothing but plain numbers natively, which is several times faster.

    Yields runs of the files with their curves, or with None if they need the general reader. It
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
            layout = layout_of(dialect)
            plan = layout.parts[0][1]
            if widths[first] and set(plan.columns) <= set(held) and not (plan.id or plan.bands):
                curves = build(Table(held), layout, offsets[first : last + 1] - offsets[first])
                parsed = _checked(curves, dialect), layout
        yield slice(first, last), parsed


def _count_lines(body: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(body, np.uint8) == 10)) + 1 if body else 0


def _rows_only(body: bytes, dialect: Dialect, plan: Plan) -> bytes:
    if b"#" in body:
        if dialect.separator == " " and b'"' not in body:
            body = _COMMENT.sub(b"", body)
        elif dialect.names[0] != plan.id:
            body = _COMMENT_LINE.sub(b"", body)
        else:  # An id may start with the sign, but then no blank follows it.
            body = re.sub(rb"(?m)^#( .*)?$", b"", body)
    body = body.rstrip(b"\n")
    last = body.rfind(b"\n") + 1
    return body[:last].rstrip(b"\n") if _TOTAL.match(body, last) else body  # A spreadsheet's sums.


def _columns(text: bytes, dialect: Dialect, plan: Plan) -> dict[str, Any]:
    """Return the columns that the plan uses: numbers as numbers if all are, and otherwise text."""
    quoted = b'"' in text
    separator = dialect.separator
    data: Any = text
    if separator == " ":
        data, separator = _mark_blanks(text, quoted)
    place = {name: str(dialect.names.index(name)) for name in plan.columns}
    numeric = {name for s in plan.series for name in (s.time, s.value, s.error)} - {plan.id}

    def read(source: Any, numbers: Any) -> Any:
        return pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(source)),
            pyarrow.csv.ReadOptions(column_names=[str(i) for i in range(len(dialect.names))]),
            pyarrow.csv.ParseOptions(
                delimiter=separator, quote_char=quoted and '"', newlines_in_values=quoted
            ),
            pyarrow.csv.ConvertOptions(
                column_types={
                    i: numbers if n in numeric else pa.string() for n, i in place.items()
                },
                include_columns=list(place.values()),
                decimal_point=dialect.decimal,
            ),
        )

    try:
        table = read(data if len(data) else b"\n", pa.float64())
    except pa.ArrowInvalid:
        try:
            table = read(re.sub(rb"(?m)^[ \t]+$", b"", bytes(data)), pa.string())
        except pa.ArrowInvalid as error:
            reason = re.sub(r"^CSV parse error: (Row #\d+: )?", "", str(error).replace(_UNIT, " "))
            raise InputError(f"a row cannot be read: {reason!s:.200}") from error
    columns = {name: table[i] for name, i in place.items()}
    return {
        name: _cells(column, name, dialect) if arrow.is_text(column.type) else column
        for name, column in columns.items()
    }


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
    """Trim a column of text, and split its cells if they hold arrays such as [1.5, 2.5]."""
    column = pc.utf8_trim_whitespace(column)
    plan = layout_of(dialect).parts[0][1]
    if name == plan.id or name in plan.bands:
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


def _with_ids(columns: dict[str, Any], plan: Plan) -> dict[str, Any]:
    """Give the ids their type, and leave out rows that have neither an id nor a time."""
    name, time = plan.id or "", plan.series[0].time
    blank = arrow.to_numpy(pc.binary_length(columns[name])) == 0
    if blank.any():
        with contextlib.suppress(TypeError):
            times = arrow.to_numbers(columns[time].filter(arrow.from_numpy(blank)), time)
            if count := np.count_nonzero(~np.isnan(times)):
                raise InputError(f"the id {name!r} is missing in {count:,} rows")
        columns = {key: column.filter(arrow.from_numpy(~blank)) for key, column in columns.items()}
    ids = arrow.integers_if_exact(columns[name])
    if arrow.is_text(ids.type):
        heads = labels.run_starts(ids)[1]
        if len(rounded := heads.filter(pc.match_substring_regex(heads, _ROUNDED_ID))):
            raise InputError(
                f"the id {rounded[0].as_py()!r} has lost digits, as when a spreadsheet saves a "
                "long number; export the ids as text"
            )
    return {**columns, name: ids}


def _checked(curves: LightCurves, dialect: Dialect) -> LightCurves:
    """Refuse curves that were taken for OGLE's, if over a tenth of their points cannot be."""
    if not dialect.assumes_ogle:
        return curves
    mag, error = curves.value, curves.error
    low, high = conventions.OGLE_MAGS
    unlike = (mag < low) | (mag > high)
    if error is not None:
        unlike |= error > conventions.OGLE_MAX_ERROR
    if not unlike.any():
        return curves
    marks = np.isin(mag, conventions.MISSING_MAGS)
    unlike &= ~marks
    for i in np.unique(np.searchsorted(curves.offsets, np.flatnonzero(unlike), "right") - 1):
        rows = slice(*curves.offsets[i : i + 2])
        if 10 * unlike[rows].sum() > (~marks[rows]).sum():
            row = rows.start + int(unlike[rows].argmax())
            beside = "" if error is None else f" and {error[row]:g}"
            raise not_ogle(f"it has values such as {mag[row]:g}{beside}")
    return curves
