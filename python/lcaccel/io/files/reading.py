"""`lcaccel.read`: files into one batch of light curves."""

import collections
import itertools
import logging
from collections.abc import Iterable
from typing import Any

from lcaccel.curves import LightCurves
from lcaccel.finding import find_files
from lcaccel.io.files.names import name_files
from lcaccel.io.files.stream import SUFFIXES, combine, read_pieces, refuse
from lcaccel.io.tables.plan import Overrides
from lcaccel.io.usable import without_unusable
from lcaccel.paths import StrPath

# All is kept anyway, and a lone piece need not be copied.
_PIECE_ROWS = 1 << 23
_LOG = logging.getLogger("lcaccel")


def read(
    paths: StrPath | Iterable[StrPath], *, ids: Iterable[Any] | None = None, **column_overrides: Any
) -> LightCurves:
    """Read light curves from files, as the surveys serve them.

    Rows that share an id are one object, within a file and across files. A file with no column of
    ids is one object, named after the file, and the per-band files of a star are joined. Rows
    without a usable time, value and error, and rows that quality flags reject, are left out and
    counted in `LightCurves.n_dropped`. If some files hold fluxes, the magnitudes of the others
    become fluxes too. The ``lcaccel`` logger reports the choice of columns at level INFO.

    Parameters
    ----------
    paths : path or iterable of paths
        Files, folders and globs. Parquet, FITS, ECSV, IPAC, Avro and text tables are read, also
        when compressed as ``.gz``, ``.bz2``, ``.xz`` or ``.zst``.
    ids : iterable, optional
        Only these objects are kept, so the files may be larger than memory.
    **column_overrides : str or int
        ``id``, ``time``, ``mag`` or ``flux``, ``error``, ``band``, ``flags`` and ``nested`` name
        columns, where the usual names do not find the right ones. The columns of a file without a
        header are numbered from 1. ``False`` for ``id``, ``error``, ``band`` or ``flags`` means
        that there is none.

    Raises
    ------
    InputError
        If a file cannot be read, or could be read in more than one way.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "star.dat").write_text("2127.5 16.3 0.01")
    ...     read(folder).ids.tolist()
    ['star']
    """
    given = Overrides.of(column_overrides)
    passed_over: list[str] = []
    sources = itertools.chain.from_iterable(name_files(find_files(paths, SUFFIXES, passed_over)))
    stream = read_pieces(sources, given, refuse, rows=_PIECE_ROWS if ids is None else 1 << 20)
    if ids is not None:
        wanted = set(map(str, ids))
        stream = (
            p._replace(curves=p.curves[[str(name) in wanted for name in p.curves.ids.tolist()]])
            for p in stream
        )
    pieces = list(stream)
    repeats = any(piece.layout.repeats for piece in pieces)
    curves = without_unusable(combine([piece.curves for piece in pieces], repeats, refuse))
    if _LOG.isEnabledFor(logging.INFO):
        files = collections.defaultdict[str, set[str]](set)
        for piece in pieces:
            files[piece.layout.describe()].update(piece.paths)
        for columns, names in files.items():
            _LOG.info("%d files read with %s", len(names), columns)
        _LOG.info("%d rows dropped; %d files passed over", curves.n_dropped.sum(), len(passed_over))
    return curves
