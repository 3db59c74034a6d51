"""`lcaccel.read`: files into one batch of light curves."""

import io
import itertools
import logging
import os
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow.parquet as pq
from numpy.typing import NDArray

from lcaccel.curves import LightCurves
from lcaccel.errors import InputError, from_library
from lcaccel.finding import open_bytes, split_name
from lcaccel.io.account import Account
from lcaccel.io.files import formats, text
from lcaccel.io.files.names import find_sources
from lcaccel.io.files.stream import read_pieces
from lcaccel.io.tables import columns, labels
from lcaccel.io.tables.convert import held_by, parts_of
from lcaccel.io.tables.joining import OnError, Part, join, refuse
from lcaccel.io.tables.plan import Overrides
from lcaccel.paths import StrPath

# All is kept anyway, and a lone piece need not be copied.
_PIECE_ROWS = 1 << 23
_ROWS_DESCRIBED = 1 << 20
_LOG = logging.getLogger("lcaccel")


def read(
    paths: StrPath | Iterable[StrPath],
    *,
    ids: Iterable[Any] | None = None,
    on_error: OnError = refuse,
    **column_overrides: Any,
) -> LightCurves:
    """Read light curves from files, as the surveys serve them: see docs/input.md.

    Points that are unusable, or that quality flags reject, are left out and counted in
    `LightCurves.n_dropped`. The ``lcaccel`` logger reports what `describe` would at level INFO.

    Parameters
    ----------
    paths : path or iterable of paths
        Files, folders and globs.
    ids : iterable, optional
        Only these objects are kept, so the files may be larger than memory.
    on_error : function of a name and an `InputError`, optional
        Is given each file or object that cannot be read. The default raises the error.
    **column_overrides
        As for `as_curves`. The columns of a file without a header are numbered from 1. With
        ``join="folder"`` or ``"prefix"``, a folder's files, or those whose names agree up to their
        last underscore, are the bands of one object.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "star.dat").write_text("2127.5 16.3 0.01")
    ...     read(folder).ids.tolist()
    ['star']
    """
    given, account, parts = Overrides.of(column_overrides), Account(), []
    wanted = None if ids is None else set(map(str, ids))
    sources = itertools.chain.from_iterable(find_sources(paths, given.join, account.passed_over))
    for part, own in read_pieces(
        sources, given, on_error, rows=_PIECE_ROWS if ids is None else _ROWS_DESCRIBED
    ):
        account.add_plan(part.plan, own)
        parts.append(part if wanted is None else _only(part, wanted))
    curves = join(parts, given, on_error)
    if _LOG.isEnabledFor(logging.INFO):
        account.add_curves(curves)
        _LOG.info("%s", account)
    return curves.where(curves.usable(), count=True)


def _only(part: Part, wanted: set[str]) -> Part:
    codes, names = labels.factorize(part.ids)
    rows = np.flatnonzero(np.array([str(name) in wanted for name in names.tolist()], bool)[codes])
    return part._replace(curves=part.curves[rows], ids=names[codes[rows]])


def describe(source: Any, **column_overrides: Any) -> Account:
    """Say how a container, or the first million rows of some files, would be read.

    The result prints the survey that was recognised, the columns used and ignored, and how many
    rows are dropped for each reason. It raises what reading would.

    Examples
    --------
    >>> print(describe({"mjd": [1, 2], "mag": [18, 99], "note": ["", "cloud"]}))
    time=mjd mag=mag error=(none); ignored 'note'
    1 row used, 1 dropped (1 sentinel or fill value)
    """
    given, account, parts = Overrides.of(column_overrides), Account(), []
    first = source[0] if isinstance(source, list | tuple) and source else source
    if isinstance(first, str | os.PathLike):
        sources = itertools.chain.from_iterable(
            find_sources(source, given.join, account.passed_over)
        )
        for part, own in read_pieces(sources, given, refuse):
            account.add_plan(part.plan, own)
            parts.append(part)
            if sum(len(part.curves.value) for part in parts) >= _ROWS_DESCRIBED:
                break
    else:
        for part in (parts := parts_of(source, given)):
            account.add_plan(part.plan, ())
    account.add_curves(join(parts, given, refuse))
    return account


def read_table(path: StrPath) -> dict[str, NDArray[Any]]:
    """Return the columns of a file of any supported format. Those of a text file are text."""
    name = os.path.expanduser(path)
    try:
        with from_library(), open_bytes(name) as stream:
            content = stream.read()
        kind = formats.format_of(content, split_name(name)[1])
        if kind == "text":
            table = text.parse_any(content)
        elif kind == "parquet":
            with from_library():
                table = pq.ParquetFile(io.BytesIO(content)).read()
        elif kind in ("json", "avro"):
            first, *rest = formats.records(kind, b"", io.BytesIO(content))
            table = sum(rest, first)
        else:
            table = next(iter(formats.astropy_tables(kind, content)), {})
    except InputError as error:
        refuse(name, error)
    return {key: columns.plain(own) for key, own in (held_by(table) or {}).items()}
