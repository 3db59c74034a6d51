"""Tell a file's format from its content, and read it with that format's library."""

import io
import itertools
import json
import re
import warnings
from collections.abc import Iterator
from typing import IO, Any

from lcaccel.errors import InputError, from_library
from lcaccel.io.files import fits
from lcaccel.results.files import with_ids_quoted

_SIGNS = {
    "parquet": rb"PAR1",
    "fits": rb"SIMPLE  =",
    "avro": rb"Obj\x01",
    "ecsv": rb"\W*# %ECSV",
    "votable": rb"(?s:\W*<.*?VOTABLE)",
    "json": rb'(?:\xef\xbb\xbf)?[\s\[]*\{\s*"',
    "ipac": rb"(?:\\.*\n|\s*\n)*+(?:\|.*\n)++ *[^|\s]",
    "mrt": rb"Title:(?s:.*)Byte-by-byte",
    "zip": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "hdf5": rb"\x89HDF",
}
_SIGN = re.compile(b"|".join(b"(?P<%b>%b)" % (k.encode(), sign) for k, sign in _SIGNS.items()))
_SIGN_BYTES = 1 << 15
# A damaged file has no sign.
_BY_SUFFIX = {
    ".parquet": "parquet",
    ".fits": "fits",
    ".avro": "avro",
    ".ecsv": "ecsv",
    ".json": "json",
}
_UNREAD = {
    "zip": "it is a spreadsheet or an archive; save the sheet as CSV, or unpack the archive",
    "hdf5": "it is HDF5, which is not read; open it with pandas or astropy, and pass the table",
}
_ALERTS_AT_ONCE = 500


def format_of(head: bytes, suffix: str) -> str:
    """Return the format of a file that starts with `head`: one of `_SIGNS`, or "text"."""
    sign = _SIGN.match(head[:_SIGN_BYTES])
    kind = (sign and sign.lastgroup) or _BY_SUFFIX.get(suffix, "text")
    if kind in _UNREAD:
        raise InputError(_UNREAD[kind])
    return kind


def astropy_tables(kind: str, content: bytes) -> list[Any]:
    """Return the tables of a FITS, VOTable, ECSV, IPAC or journal's file."""
    from astropy.io import ascii, votable

    if kind == "fits":
        return fits.tables(io.BytesIO(content))
    text = content.decode("utf-8-sig", "replace")
    if kind == "ecsv":
        # Gaia writes arrays of flags as ["False", ...], and astropy takes any such word for true.
        text = with_ids_quoted(text).replace('""False""', "false").replace('""True""', "true")
    lines = [line for line in text.splitlines() if line.strip()]  # blank ones would become rows
    with from_library(), warnings.catch_warnings(action="ignore"):  # They are about metadata.
        if kind == "votable":
            found = votable.parse(io.BytesIO(content), verify="ignore").iter_tables()
            return [table.to_table(use_names_over_ids=True) for table in found]
        table = ascii.read(lines, format=kind, guess=False)
    promised = re.search(
        r"(?m)^\\(?:NUMBER_OF_POINTS|RowsRetrieved) *= *\"?(\d+)", text[:_SIGN_BYTES]
    )
    is_cut = len(table) > 1 and not text.endswith("\n") and len(lines[-1]) < len(lines[-2].rstrip())
    if kind == "ipac" and (is_cut or (promised and len(table) < int(promised[1]))):
        raise InputError(f"it is truncated: it ends at row {len(table):,}")
    return [table]


def records(kind: str, head: bytes, stream: IO[bytes]) -> Iterator[Any]:
    """Yield what a JSON or Avro file holds: a mapping, or lists of records."""
    with from_library():
        if kind == "json":
            content = head + stream.read()
            is_lines = re.match(rb"\s*\{.*\}\s*\n\s*\{", content)
            yield json.loads(
                b"[%b]" % b",".join(content.strip().splitlines()) if is_lines else content
            )
            return
        import fastavro

        stream = (
            stream
            if stream.seekable() and stream.seek(0) == 0
            else io.BytesIO(head + stream.read())
        )
        each = iter(fastavro.reader(stream))
        while batch := list(itertools.islice(each, _ALERTS_AT_ONCE)):
            yield batch
