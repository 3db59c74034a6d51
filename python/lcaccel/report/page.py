"""The report's HTML. Whatever comes from the data is escaped, and only our own scripts may run."""

import base64
import hashlib
import importlib.resources
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from lcaccel._version import __version__
from lcaccel.errors import require
from lcaccel.report.rank import GROUPS, holds_bursts, urgencies
from lcaccel.results import Results, format_cell
from lcaccel.results.files import csv_lines
from lcaccel.sketch import with_interval

MARK = '<meta name="generator" content="lcaccel">'

# The exports have them, but they would crowd out what a person decides by.
_UNSHOWN = {
    "spread",
    "ongoing",
    "anomalous",
    "anomaly_time",
    "peak_time",
    "status",
    "n_dropped",
    "variable",
}
_DECIMALS = {"ra": 5, "dec": 5, "rising": 2, "anomaly": 1}
_BOKEH = ["bokeh", "bokeh-api"]
_ENDS = ("_low", "_high")


class Cell(NamedTuple):
    """A value, the errors above and below it if it has any, and its place in its column's order."""

    text: str
    above: str
    below: str
    place: int


class Column(NamedTuple):
    """A column of the table."""

    name: str
    is_number: bool
    cells: list[Cell]


def render(rows: Results, pictures: Iterable[Any], title: str, summary: str) -> Iterator[str]:
    """Yield the page in parts, given its rows in order and a picture of each."""
    bursts = holds_bursts(rows)
    scripts = [_own_file("page.js")]
    if not bursts and len(rows):
        scripts += [*_plotting_library(), _own_file("plots.js")]
    table = rows.to_arrow()
    exports = {"plain": csv_lines(table), "sheet": csv_lines(table, ids_as_text=True)}
    member = {name: ~np.isnan(score) for name, score in urgencies(rows).items()}
    groups = [name for name in GROUPS[:-1] if name in member]
    jinja = require("jinja2", extra="plot")
    environment = jinja.Environment(
        autoescape=True, trim_blocks=True, undefined=jinja.StrictUndefined
    )
    parts: Iterator[str] = environment.from_string(_own_file("page.html")).generate(
        mark=MARK,
        title=title,
        summary=summary,
        meta={"version": __version__, **rows.meta},
        style=_own_file("page.css"),
        scripts=scripts,
        hashes=" ".join(f"'{_hash(script)}'" for script in scripts),
        key=_hash("".join(exports["plain"])),
        columns=[_column(rows, name) for name in _shown_names(rows)],
        probabilities=[str(value) for value in rows["probability"]],
        verdicts=rows["verdict"].tolist() if "verdict" in rows else [],
        groups=groups,
        groups_of=[[name for name in groups if member[name][row]] for row in range(len(rows))],
        note_column="vetting_note" if "note" in rows else "note",
        bursts=bursts,
        pictures=pictures,
        exports=exports,
    )
    return parts


def _own_file(name: str) -> str:
    return importlib.resources.files("lcaccel.report").joinpath(name).read_text("utf-8")


def _plotting_library() -> list[str]:
    resources = require("bokeh.resources", extra="plot").Resources
    return list(resources("inline", components=_BOKEH).js_raw[: len(_BOKEH)])


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def _shown_names(rows: Results) -> list[str]:
    merged = {name + end for name in rows.columns if _has_interval(rows, name) for end in _ENDS}
    hidden = merged if holds_bursts(rows) else merged | set(_UNSHOWN)
    return [name for name in rows.columns if rows[name].ndim == 1 and name not in hidden]


def _has_interval(rows: Results, name: str) -> bool:
    names = [name, *(name + end for end in _ENDS)]
    return all(own in rows and rows[own].dtype.kind == "f" for own in names)


def _column(rows: Results, name: str) -> Column:
    values = rows[name]
    if name == "other_class" and "verdict" in rows:
        # It says what the object would be if it were no event, which misleads beside one that is.
        name, values = "if no event", np.where(rows["verdict"] == "microlensing", "", values)
    if _has_interval(rows, name):
        ends = (rows[name + end].tolist() for end in _ENDS)
        texts = list(map(with_interval, values.tolist(), *ends))
    else:
        texts = [(_text(name, value), "", "") for value in values.tolist()]
    cells = [Cell(*text, place) for text, place in zip(texts, _places(values), strict=True)]
    return Column(name, values.dtype.kind in "iuf" and name != "id", cells)


def _text(name: str, value: object) -> str:
    if isinstance(value, float) and name in _DECIMALS:
        return f"{value:.{_DECIMALS[name]}f}"
    return format_cell(name, value)


def _places(values: Any) -> list[int]:
    """Return each row's place in a column's order, or -1 for NaN. JavaScript would round ids."""
    column = values.astype(str) if values.dtype.kind == "O" else values
    places = np.unique(column, return_inverse=True)[1]
    return [int(place) for place in np.where(column == column, places, -1)]
