"""Decide, from their names alone, which columns of a table hold what."""

import functools
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

from lcaccel.errors import InputError
from lcaccel.io import conventions
from lcaccel.io.conventions import Channel, Survey

OPTIONAL_ROLES = ("id", "error", "band", "flags")

_BRACKETS = re.compile(r"[(\[{][^(\[{]*?[)\]}]")
_PUNCTUATION = re.compile(r"[\W_]+")
_NAMES_SHOWN = 40
_GENERIC = Survey("", marks=())


class Overrides(NamedTuple):
    """The columns that a user names. False means that there is none."""

    id: str | Literal[False] | None = None
    time: str | None = None
    mag: str | None = None
    flux: str | None = None
    error: str | Literal[False] | None = None
    band: str | Literal[False] | None = None
    flags: str | Literal[False] | None = None
    nested: str | None = None

    @classmethod
    def of(cls, keywords: dict[str, Any]) -> "Overrides":
        """Check the keywords that a public function was given."""
        names: dict[str, Any] = {}
        for role, name in keywords.items():
            if role not in cls._fields:
                raise InputError(f"unknown keyword {role!r}; columns are named by {cls._fields}")
            if type(name) in (str, int):
                names[role] = str(name)
            elif name is False and role in OPTIONAL_ROLES:
                names[role] = name
            elif name is not None:
                raise InputError(f"{role}= takes the name of a column, not {name!r:.60}")
        if "mag" in names and "flux" in names:
            raise InputError("name a column for either mag or flux, not for both")
        return cls(**names)


class Photometry(NamedTuple):
    """The actual columns of one series of measurements."""

    time: str
    value: str
    is_mag: bool
    error: str | None
    flags: tuple[str, ...]
    band: str | None


class Plan(NamedTuple):
    """How to read a table."""

    survey: Survey
    id: str | None
    bands: tuple[str, ...]
    series: tuple[Photometry, ...]
    calibration: str | None
    calibration_columns: tuple[str | None, ...]

    @property
    def columns(self) -> list[str]:
        """Every column that is used."""
        names = [self.id, *self.bands, *self.calibration_columns]
        for series in self.series:
            names += [series.time, series.value, series.error, *series.flags]
        return [name for name in dict.fromkeys(names) if name is not None]

    def describe(self) -> str:
        """Return the choice of columns, in words."""
        roles = {
            "id": [self.id],
            "time": [series.time for series in self.series],
            "mag" if self.series[0].is_mag else "flux": [series.value for series in self.series],
            "error": [series.error or "(none)" for series in self.series],
            "band": self.bands,
            "flags": [flag for series in self.series for flag in series.flags],
            (self.calibration or "").replace("_", " "): self.calibration_columns or ["yes"],
        }
        words = {role: "+".join(filter(None, dict.fromkeys(n))) for role, n in roles.items()}
        text = " ".join(f"{role}={names}" for role, names in words.items() if role and names)
        return f"{text} ({self.survey.name})" if self.survey.name else text


class NoSuchColumn(InputError):
    """A table lacks a column that is needed, or that the user named."""


def simplify(name: str) -> str:
    """Return a column's name in the form that `conventions` matches."""
    return _PUNCTUATION.sub("", _BRACKETS.sub("", unicodedata.normalize("NFKC", name)).lower())


class _Names:
    """The names of a table's columns."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._simple = [simplify(name) for name in names]

    def matching(self, pattern: str) -> list[str]:
        match = re.compile(pattern).fullmatch
        return [
            name for name, simple in zip(self.names, self._simple, strict=True) if match(simple)
        ]

    def find(self, role: str, patterns: Iterable[str]) -> str | None:
        for pattern in patterns:
            found = self.matching(pattern)
            if len(found) > 1:
                raise InputError(
                    f"the columns {found[0]!r} and {found[1]!r} could each be the {role}; "
                    f"choose one with {_option(role)}"
                )
            if found:
                return found[0]
        return None

    def choose(self, role: str, given: str | bool | None, patterns: Iterable[str]) -> str | None:
        if not isinstance(given, str):
            return None if given is False else self.find(role, patterns)
        for spelling in (given, given.partition(".")[2]):
            if spelling and spelling in self.names:
                return spelling
        if found := self.find(role, [re.escape(simplify(given))]):
            return found
        raise NoSuchColumn(f"no column {given!r} for the {role}; {self}")

    def __str__(self) -> str:
        shown = ", ".join(f"{name!r:.40}" for name in self.names[:_NAMES_SHOWN])
        more = ", ..." * (len(self.names) > _NAMES_SHOWN)
        return f"the columns are {shown}{more}" if self.names else "there are no columns"


@functools.lru_cache(maxsize=256)
def make_plan(points: tuple[str, ...], objects: tuple[str, ...] | None, given: Overrides) -> Plan:
    """Choose among columns that have a value for each point, and those with one for each object.

    In a long table, `objects` is None, and the id is among the `points`.
    """
    names = _Names(points)
    everything = _Names([*points, *(name for name in objects or () if name not in points)])
    marked = (s for s in conventions.SURVEYS if all(names.matching(mark) for mark in s.marks))
    survey = next(marked, _GENERIC)
    own = [(channel, names.find("values", [channel.value])) for channel in survey.channels]
    channels = [channel._replace(value=column) for channel, column in own if column]
    if given.mag or given.flux:
        kind = "mag" if given.mag else "flux"
        column = names.choose(kind, given.mag or given.flux, ()) or ""
        channels = [c for c in channels if c.value == column and c.is_mag == bool(given.mag)]
        channels = channels or [Channel(column, bool(given.mag))]
    else:
        channels = channels or _usual_channels(names)
    series = tuple(_photometry(names, channel, survey, given) for channel in channels)

    band = everything.choose("band", given.band, conventions.BAND if len(series) == 1 else ())
    split = everything.matching(survey.split_bands) if survey.split_bands else []
    needs, function, *arguments = survey.calibration or ("", "")
    calibrated = bool(function) and series[0].value in names.matching(needs)
    return Plan(
        survey,
        _id_column(names if objects is None else _Names(objects), survey, given),
        (band, *split) if band else (),
        series,
        function if calibrated else None,
        tuple(everything.find("calibration", [pattern]) for pattern in arguments if calibrated),
    )


def _usual_channels(names: _Names) -> list[Channel]:
    """Prefer values that have errors to those that have none, and then magnitudes to fluxes."""
    found = [
        Channel(column, is_mag)
        for is_mag, patterns in ((True, conventions.MAG), (False, conventions.FLUX))
        if (column := names.find("mag" if is_mag else "flux", patterns))
    ]
    if found:
        return [next((channel for channel in found if _error_column(names, channel)), found[0])]
    for kind in ("mag", "flux", ""):
        wide = []
        band = f"({conventions.WIDE_BAND})"
        for column in names.matching(f"{kind}{band}|{band}{kind}"):
            letters = simplify(column).replace(kind, "")
            spelled = re.search(letters, re.sub(f"(?i){kind}", "", column), re.IGNORECASE)
            wide.append(Channel(column, kind != "flux", band=spelled[0] if spelled else letters))
        # A bare "I" is a magnitude only beside its own error, such as "I_err".
        if wide := [channel for channel in wide if kind or _error_column(names, channel, ())]:
            return wide if len(wide) > 1 else [wide[0]._replace(band=None)]
    raise NoSuchColumn(
        f"no column of magnitudes or fluxes; name it with {_option('mag')} or "
        f"{_option('flux')}; {names}"
    )


def _error_column(
    names: _Names, channel: Channel, anonymous: Sequence[str] = conventions.ANY_ERROR
) -> str | None:
    kind = "(mag|magnitude)" if channel.is_mag else "flux"
    stems = [re.escape(simplify(channel.value))]
    if channel.band:
        band = channel.band.lower()
        stems += [f"{band}{kind}?", f"{kind}{band}"]
        patterns = [form.format(stem) for stem in stems for form in conventions.ERROR]
        patterns += [f"{form.format(kind)}{band}" for form in conventions.ERROR]
    else:
        patterns = [form.format(stem) for stem in (*stems, kind) for form in conventions.ERROR]
        patterns += [*anonymous, "merr" if channel.is_mag else "ferr"] if anonymous else []
    return names.find("error", [channel.error] if channel.error else patterns)


def _photometry(names: _Names, channel: Channel, survey: Survey, given: Overrides) -> Photometry:
    time = names.choose("time", given.time, [channel.time] if channel.time else conventions.TIME)
    if time is None:
        hint = "join the visits' times to the table" if names.matching("visit") else ""
        raise NoSuchColumn(
            f"no column of times; {hint or 'name it with ' + _option('time')}; {names}"
        )
    if given.error is None:
        error = _error_column(names, channel)
    else:
        error = names.choose("error", given.error, ())
    if given.flags is None:
        pattern = channel.flags or survey.flags
        flags = (
            names.matching(pattern.format(re.escape(simplify(channel.value)))) if pattern else []
        )
    else:
        flags = list(filter(None, [names.choose("flags", given.flags, ())]))
    return Photometry(time, channel.value, channel.is_mag, error, tuple(flags), channel.band)


def _id_column(names: _Names, survey: Survey, given: Overrides) -> str | None:
    found = names.choose("id", given.id, conventions.ID)
    if found or given.id is False or survey is not _GENERIC:
        return found
    # Without its id, a table of many objects would be read as one.
    for name in names.names:
        ends_in_id = re.search(r"(?i:[\W_](id|objid|oid|name))$|[a-z](Id|ID|Name)$", name)
        if ends_in_id and not re.match(conventions.NOT_OBJECTS, simplify(name)):
            raise InputError(
                f"the column {name!r} may name the objects; say so with id={name!r} "
                f"(--id {name}), or ignore it with id=False (--no-id)"
            )
    return None


def _option(role: str) -> str:
    return f"{role}= (--{role})"
