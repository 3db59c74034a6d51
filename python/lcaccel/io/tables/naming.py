"""Find columns by their names, however those are spelled."""

import functools
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

from lcaccel import units
from lcaccel.errors import InputError
from lcaccel.io import conventions
from lcaccel.io.conventions import Channel

_NOT_NAME = re.compile(r"^[a-z]:|[\W_]+")
_NAMES_SHOWN = 40


@functools.lru_cache(maxsize=4096)
def simplify(name: str) -> str:
    """Return a column's name in the form that `conventions` matches."""
    return _NOT_NAME.sub("", units.split(unicodedata.normalize("NFKC", name).strip())[0].lower())


def option(role: str) -> str:
    """Return how a role is given, in Python and to a command."""
    return f"{role}= (--{role.replace('_', '-')})"


def listed(names: Sequence[str]) -> str:
    """Return names for a message."""
    shown = ", ".join(f"{name!r:.40}" for name in names[:_NAMES_SHOWN]) or "none"
    return f"{shown}, ..." if len(names) > _NAMES_SHOWN else shown


def matching(names: Sequence[str], pattern: str) -> list[str]:
    """Return the columns that fit a pattern."""
    match = re.compile(pattern).fullmatch
    return [name for name in names if simplify(name) and match(simplify(name))]


def _only(found: list[str], role: str, unit: str = "") -> str | None:
    found = [name for name in found if units.split(name)[1] == unit] or found
    if len(found) > 1:
        raise InputError(
            f"the columns {found[0]!r} and {found[1]!r} could each be the {role}; "
            f"choose one with {option(role)}"
        )
    return found[0] if found else None


def find(names: Sequence[str], role: str, patterns: Iterable[str]) -> str | None:
    """Return the column that fits the first pattern that any does."""
    return _only(next(filter(None, (matching(names, p) for p in patterns)), []), role)


def lookup(names: Sequence[str], role: str, given: str) -> str | None:
    """Return the column that a user means by a name, by nest.name or by its number."""
    exact = [name for name in (given, given.partition(".")[2]) if name and name in names]
    numbered = names[int(given) - 1 : int(given)] if given.isdecimal() else ()
    found: list[Any] = exact or [find(names, role, [re.escape(simplify(given))]), *numbered]
    return next(filter(None, found), None)


def named(names: Sequence[str], role: str, given: str) -> str:
    """Return the column that a user names, which must exist."""
    if found := lookup(names, role, given):
        return found
    raise InputError(f"no column {given!r} for the {role}; the columns are {listed(names)}")


def choose(names: Sequence[str], role: str, given: Any, patterns: Iterable[str]) -> str | None:
    """Return the column that a user names, none for False, and else the one that is found."""
    if given is None:
        return find(names, role, patterns)
    return named(names, role, given) if given else None


def own_errors(names: Sequence[str], value: str) -> list[str]:
    """Return the columns whose names are the value's with a word for an error."""
    stem = simplify(value)
    band = re.sub("magnitude|mag|flux", "", stem)
    words = conventions.ERROR_WORDS.split("|")
    bare = {n: {re.sub(word, "", simplify(n), count=1) for word in words} for n in names}
    stems = (stem, band, f"{band}mag", f"mag{band}") if band else (stem,)
    found = ([n for n in names if s in bare[n] and simplify(n) not in stems] for s in stems)
    return next(filter(None, found), [])


def error_column(names: Sequence[str], channel: Channel) -> str | None:
    """Return the errors of some values: their own, else those of their kind, else any."""
    if channel.error:
        return find(names, "error", [channel.error])
    kinds = ("mag", "magnitude", "m") if channel.is_mag else ("flux", "f")
    for stem in (channel.value, *(() if channel.band else kinds)):
        if found := [name for name in own_errors(names, stem) if name != channel.value]:
            return _only(found, "error", units.split(channel.value)[1])
    error = None if channel.band else find(names, "error", conventions.ANY_ERROR)
    other = matching(names, "flux" if channel.is_mag else "mag|magnitude")
    if error and other and other[0] != channel.value and not own_errors(names, other[0]):
        raise InputError(
            f"the errors in {error!r} could be those of {channel.value!r} or of {other[0]!r}; give "
            f"{option('error')} with {option('mag')} or {option('flux')}"
        )
    return error
