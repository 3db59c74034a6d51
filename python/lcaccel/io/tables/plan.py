"""Decide, from their names alone, which columns of a table hold what."""

import functools
import re
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from lcaccel.checks import one_of
from lcaccel.errors import InputError
from lcaccel.io import conventions
from lcaccel.io.conventions import GENERIC, Channel, Flag, Packet, Survey
from lcaccel.io.tables.naming import (
    choose,
    error_column,
    find,
    listed,
    lookup,
    matching,
    named,
    option,
    own_errors,
    simplify,
)
from lcaccel.io.tables.table import Table

OPTIONAL_ROLES = ("id", "error", "band", "flags", "zero_point")
SEVERAL = ("band", "flags", "keep", "ignore")
JOINS = ("folder", "prefix")


class Overrides(NamedTuple):
    """The columns that a user names. False means that there is none."""

    id: str | Literal[False] | None = None
    time: str | None = None
    mag: str | None = None
    flux: str | None = None
    error: str | Literal[False] | None = None
    band: tuple[str, ...] | Literal[False] | None = None
    flags: tuple[str, ...] | Literal[False] | None = None
    zero_point: str | Literal[False] | None = None
    nested: str | None = None
    keep: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    join: str | None = None

    @classmethod
    def of(cls, keywords: dict[str, Any]) -> "Overrides":
        """Check the keywords that a public function was given."""
        names: dict[str, Any] = {}
        for role, name in keywords.items():
            if role not in cls._fields:
                raise InputError(f"unknown keyword {role!r}; columns are named by {cls._fields}")
            several = name if role in SEVERAL and isinstance(name, list | tuple) else [name]
            if all(isinstance(own, str) or type(own) is int for own in several):
                names[role] = tuple(map(str, several)) if role in SEVERAL else str(name)
            elif name is False and role in OPTIONAL_ROLES:
                names[role] = name
            elif name is not None:
                raise InputError(f"{role}= takes the name of a column, not {name!r:.60}")
        if "mag" in names and "flux" in names:
            raise InputError("name a column for either mag or flux, not for both")
        one_of(names.get("join", "folder"), "join", JOINS)
        return cls(**names)


class Series(NamedTuple):
    """The actual columns of one series of measurements."""

    time: str
    value: str
    is_mag: bool
    error: str | None
    flags: tuple[Flag, ...]
    band: str | None
    calibration: tuple[Any, ...]
    """If there is one, a function's name and then its other columns, or None for those missing."""

    @property
    def columns(self) -> list[Any]:
        """Those that it uses."""
        flags = (flag.column for flag in self.flags)
        return [self.time, self.value, self.error, *flags, *self.calibration[1:]]


class Plan(NamedTuple):
    """How to read a table."""

    survey: Survey
    given: Overrides
    names: tuple[str, ...]
    """Every column that has a value for each point."""
    id: str | None
    bands: tuple[str, ...]
    sites: tuple[str, ...]
    series: tuple[Series, ...]
    spares: tuple[Series, ...]
    """What stands in for a lone series if its values turn out worse: other times, or fluxes."""
    properties: tuple[tuple[str, str], ...]
    suspects: tuple[str, ...] = ()
    """The unused columns whose values must be checked."""
    nest: str | None = None
    packet: Packet | None = None

    def columns(self, *more: Series) -> list[str]:
        """Return the columns that are used."""
        own = [name for series in (*self.series, *more) for name in series.columns]
        names = [self.id, *self.bands, *self.sites, *own, *(name for _, name in self.properties)]
        return [name for name in dict.fromkeys(names) if name is not None]

    def describe(self) -> str:
        """Return the choice of columns, in words."""
        first = self.series[0]
        function, *arguments = first.calibration or ("",)
        used = self.columns()
        ignored = [name for name in self.names if name and name not in used]
        roles: dict[str, Any] = {
            "nested": [self.nest],
            "id": [self.id],
            "time": [series.time for series in self.series],
            "mag" if first.is_mag else "flux": [series.value for series in self.series],
            "error": [series.error or "(none)" for series in self.series],
            "band": self.bands + self.sites,
            "flags": [flag.column for series in self.series for flag in series.flags],
            function: arguments or ["yes"],
            "keep": [name for _, name in self.properties],
        }
        words = {role: "+".join(filter(None, dict.fromkeys(n))) for role, n in roles.items()}
        text = " ".join(f"{role}={names}" for role, names in words.items() if role and names)
        text += f" ({self.survey.name})" if self.survey.name else ""
        return f"{text}; ignored {listed(ignored)}" if ignored else text


class Missing(NamedTuple):
    """Why some columns hold no light curves, which for one nest or extension is no error."""

    reason: str


def find_plan(table: Table, given: Overrides) -> Plan | Missing:
    """Return the plan of a table of alerts, a nested table or a long table."""
    outer = table.flat + table.single
    dotted = [(name or "").partition(".")[0] for name in (given.time, given.mag, given.flux)]
    chosen = given.nested or next((nest for nest in table.nests if nest and nest in dotted), None)
    if chosen is not None and chosen not in table.nests:
        raise InputError(
            f"no nested column {chosen!r}; there are {list(filter(None, table.nests))}"
        )
    for packet in conventions.PACKETS if chosen is None else ():
        newest = table.nests[packet.newest].names if packet.newest in table.nests else ()
        known = [name for name in packet.ids if newest and name in outer + newest]
        history = [name for name in packet.history if name in table.nests or name in outer]
        # Rubin's object tables also have a nested column diaSource, but beside others.
        if known and (history or len(table.nests) == 1):
            nests = [table.nests[name] for name in (packet.newest, *history) if name in table.nests]
            points = tuple(dict.fromkeys(name for nest in nests for name in nest.names))
            own = given._replace(id=known[0]) if given.id is None else given
            plan = make_plan(points, outer + newest, own)
            return (
                plan._replace(packet=packet, nest=packet.newest) if isinstance(plan, Plan) else plan
            )
    nests_tried = table.nests if chosen is None else [chosen]
    tried = {nest: make_plan(table.nests[nest].names, outer, given) for nest in nests_tried}
    plans = [plan._replace(nest=nest) for nest, plan in tried.items() if isinstance(plan, Plan)]
    if len(plans) > 1:
        nested = [plan.nest for plan in plans]
        raise InputError(f"the columns {nested} each hold light curves; give {option('nested')}")
    found = plans[0] if plans else make_plan(outer, None, given)
    # A nest of several columns is the likelier home of the points.
    widest = max(tried, key=lambda nest: len(table.nests[nest].names), default="")
    is_likelier = isinstance(found, Missing) and tried and len(table.nests[widest].names) > 1
    return tried[widest] if is_likelier else found


def required(plan: Plan | Missing) -> Plan:
    """Return a plan that must exist."""
    if isinstance(plan, Missing):
        raise InputError(plan.reason)
    return plan


@functools.lru_cache(maxsize=256)
def make_plan(
    names: tuple[str, ...], objects: tuple[str, ...] | None, given: Overrides
) -> Plan | Missing:
    """Choose among columns that have a value for each point, and those with one for each object.

    In a long table, `objects` is None, and the id is among the `names`.
    """
    for role, name in (("time", given.time), ("mag", given.mag), ("flux", given.flux)):
        if name and not lookup(names, role, name):
            return Missing(f"no column {name!r} for the {role}; the columns are {listed(names)}")
    marked = (s for s in conventions.SURVEYS if all(matching(names, mark) for mark in s.marks))
    survey = next(marked, GENERIC)
    channels, flux = _channels(names, survey, given)
    if not channels:
        wanted = f"name it with {option('mag')} or {option('flux')}"
        return Missing(
            f"no column of magnitudes or fluxes; {wanted}; the columns are {listed(names)}"
        )
    time = choose(
        names, "time", given.time, [channels[0].time] if channels[0].time else conventions.TIME
    )
    if time is None:
        hint = f"name it with {option('time')}"
        hint = "join the visits' times to the table" if matching(names, "visit") else hint
        return Missing(f"no column of times; {hint}; the columns are {listed(names)}")
    every = tuple(dict.fromkeys((*names, *(objects or ()))))
    series = tuple(_series(names, every, c, time, survey, given) for c in channels)
    spares = [_series(names, every, channel, time, survey, given) for channel in flux]
    if len(series) == 1 and not (given.time or channels[0].time):
        others = matching(names, r"[hbm]?jd\d*")
        spares += [series[0]._replace(time=other) for other in others if other != time]

    if given.band is None:
        band = find(every, "band", survey.bands if len(series) == 1 else ())
        bands, sites = [band] if band else [], matching(every, survey.sites)
    else:
        bands = [named(every, "band", name) for name in given.band or ()]
        sites = matching(every, survey.sites) if bands and survey.calibration else []
    ignored = [named(every, "ignore", name) for name in given.ignore]
    name = _id_column([n for n in names if n not in ignored], objects, survey, given)
    ra, dec = (_first((*(objects or ()), *names), own) for own in (conventions.RA, conventions.DEC))
    properties = {"ra": ra, "dec": dec} if ra and dec else {}
    properties |= {own: named(every, "keep", own) for own in given.keep}
    sites = [site for site in sites if site not in (name, *bands, *ignored)]
    chosen = (tuple(bands), tuple(sites), series, tuple(spares), tuple(properties.items()))
    plan = Plan(survey, given, names, name, *chosen)
    return plan._replace(suspects=_suspects(plan, ignored))


def _first(names: Sequence[str], patterns: Sequence[str]) -> str | None:
    return next((name for pattern in patterns for name in matching(names, pattern)), None)


def _suspects(plan: Plan, ignored: list[str]) -> tuple[str, ...]:
    """Return the unused columns that could explain what the curves cannot."""
    if plan.id and plan.bands and plan.survey is not GENERIC:  # They are the survey's own.
        return ()
    # Without an id, even a position may be what tells the objects apart.
    used = (plan if plan.id else plan._replace(properties=())).columns()
    harmless = set(matching(plan.names, plan.survey.harmless))
    if plan.given.id is False:
        harmless.update(matching(plan.names, "|".join(conventions.ID)))
    errors = set(matching(plan.names, ".*(err|sig|unc).*"))
    harmless = harmless | errors if plan.series[0].error else harmless - errors
    return tuple(name for name in plan.names if name and name not in {*used, *ignored, *harmless})


def _channels(
    names: Sequence[str], survey: Survey, given: Overrides
) -> tuple[list[Channel], list[Channel]]:
    """Return the columns of values, and any fluxes that may be better than those magnitudes."""
    own = [(channel, find(names, "values", [channel.value])) for channel in survey.channels]
    channels = [channel._replace(value=column) for channel, column in own if column]
    if given.mag or given.flux:
        chosen = Channel(named(names, "values", given.mag or given.flux or ""), bool(given.mag))
        return [channel for channel in channels if channel[:2] == chosen[:2]] or [chosen], []
    if channels:
        return channels, []
    mag, flux = find(names, "mag", conventions.MAG), find(names, "flux", conventions.FLUX)
    found = [Channel(column, column == mag) for column in (mag, flux) if column]
    # Values that have errors are preferred to those that have none, and then magnitudes to fluxes.
    if found := [c for c in found if given.error is None and error_column(names, c)] or found:
        return found[:1], [] if given.error else found[1:]
    for kind in ("mag", "flux", ""):
        wide = []
        band = f"({conventions.WIDE_BAND})"
        for column in matching(names, f"{kind}{band}|{band}{kind}"):
            letters = simplify(column).replace(kind, "")
            spelled = re.search(letters, re.sub(f"(?i){kind}", "", column), re.IGNORECASE)
            wide.append(Channel(column, kind != "flux", band=spelled[0] if spelled else letters))
        # A bare "I" is a magnitude only beside its own error, and a lone "y" is any ordinate.
        wide = [channel for channel in wide if kind or own_errors(names, channel.value)]
        if len(wide) > 1 or (wide and simplify(wide[0].value) != "y"):
            return wide if len(wide) > 1 else [wide[0]._replace(band=None)], []
    return [], []


def _series(
    names: Sequence[str],
    every: Sequence[str],
    channel: Channel,
    time: str,
    survey: Survey,
    given: Overrides,
) -> Series:
    error = (
        error_column(names, channel)
        if given.error is None
        else choose(names, "error", given.error, ())
    )
    stem = simplify(channel.value)
    known = {
        name: flag._replace(column=name)
        for flag in (*survey.flags, *conventions.FLAGS)
        for name in matching(names, flag.column.format(re.escape(stem)))
        if re.fullmatch(flag.of, stem) and name not in (error, *given.ignore)
    }
    flags = list(known.values())
    if given.flags is not None:
        chosen = [named(names, "flags", name) for name in given.flags or ()]
        flags = [known.get(name, Flag(name))._replace(bits=-1) for name in chosen]
    needs, *calibration = survey.calibration or ("",)
    if re.fullmatch(needs, stem):
        calibration[1:] = [find(every, "calibration", [p]) or "" for p in calibration[1:]]
    else:
        calibration = []
    is_counts = stem == "flux" and "jy" not in channel.value.lower()
    patterns = [conventions.ZERO_POINT_COLUMN] if is_counts else []
    if zero_point := choose(every, "zero_point", given.zero_point, patterns):
        if channel.is_mag:
            raise InputError(f"{option('zero_point')} scales fluxes; add it to magnitudes yourself")
        calibration = ["common_zero_point", zero_point]
    if channel.time and not given.time:
        time = find(names, "time", [channel.time]) or time
    steps = tuple(name or None for name in calibration)
    return Series(time, channel.value, channel.is_mag, error, tuple(flags), channel.band, steps)


def _id_column(
    names: Sequence[str], objects: Sequence[str] | None, survey: Survey, given: Overrides
) -> str | None:
    if given.id is not None:
        return choose(list(dict.fromkeys((*names, *(objects or ())))), "id", given.id, ())
    outer = names if objects is None else objects
    found = find(outer, "id", survey.ids) or find(names, "id", conventions.SURE_ID)
    # Without its id, a table of many objects would be read as one.
    for name in outer if not found and survey is GENERIC else ():
        ends_in_id = re.search(r"(?i:[\W_](id|objid|oid|name))$|[a-z](Id|ID|Name)$", name)
        if ends_in_id and not re.match(conventions.NOT_OBJECTS, simplify(name)):
            raise InputError(
                f"the column {name!r} may name the objects; say so with id={name!r} "
                f"(--id {name}), or ignore it with id=False (--no-id)"
            )
    return found
