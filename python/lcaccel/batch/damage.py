"""Which objects may lack points, because a file that held some of them could not be read."""

import contextlib
import os
import re
from collections.abc import Collection, Sequence

from lcaccel.errors import InputError, from_library
from lcaccel.finding import open_bytes, split_name
from lcaccel.io.files.names import Source
from lcaccel.io.files.stream import read_pieces
from lcaccel.io.tables import labels
from lcaccel.io.tables.plan import Overrides

_NEIGHBOURS = 4
_MOST_FAILURES = 100
_MOST_TEXT = 1 << 24


def touched(
    objects: Sequence[list[Source]], failed: Collection[str], given: Overrides
) -> set[str] | None:
    """Return the ids, as text, that the failed files may have held, or None if they could be any.

    A file without a column of ids holds the object that its path names. Otherwise a whole text
    still shows its ids. Of any other file we know only whether files like it share objects.
    """
    sources = [source for group in objects for source in group]
    places = [i for i, source in enumerate(sources) if source.path in failed]
    found = {sources[i].id for i in places}
    for i in places[:_MOST_FAILURES]:
        suffix = split_name(sources[i].path)[1]
        like = [
            j
            for j, s in enumerate(sources)
            if s.path not in failed and split_name(s.path)[1] == suffix
        ]
        near = sorted(like, key=lambda j: abs(j - i))[:_NEIGHBOURS]
        own, *others = (_ids_in(sources[j], given) for j in (i, *near))
        others = [ids for ids in others if ids]
        known = own.union(*others)
        words = _words(sources[i].path) if known else set()
        found |= words
        is_shared = len(others) == 1 or sum(map(len, others)) > len(set().union(*others))
        if words.isdisjoint(known) and (own or is_shared or (others and sources[i].band)):
            return None
    return found


def _ids_in(source: Source, given: Overrides) -> set[str]:
    """Return the ids at the start of a file, if it has a column of them and that can be read."""
    piece = next(read_pieces([source], given, lambda name, error: None), None)
    if piece is None or piece.part.plan is None or not piece.part.plan.id:
        return set()
    return set(map(str, labels.factorize(piece.part.ids)[1].tolist()))


def _words(path: str) -> set[str]:
    """Return the cells of a text that ends as a whole one does."""
    with contextlib.suppress(InputError), from_library(), open_bytes(os.fspath(path)) as stream:
        content = stream.read(_MOST_TEXT)
        if content.endswith(b"\n") and len(content) < _MOST_TEXT and b"\0" not in content:
            cells = set(map(str.strip, re.split(r'[,;|\t\n"]', content.decode(errors="replace"))))
            return cells.union(*map(str.split, cells))
    return set()
