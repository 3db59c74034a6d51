"""The report's HTML. Whatever comes from the data is escaped, and only our own script may run."""

import base64
import hashlib
import html
import importlib.resources
import json
from collections.abc import Iterable, Iterator

import numpy as np

from lcaccel._version import __version__
from lcaccel.results import Results, format_cell
from lcaccel.results.files import csv_lines

_DECISIONS = ("undecided", "accepted", "rejected")


def render(rows: Results, pictures: Iterable[bytes], title: str, summary: str) -> Iterator[str]:
    """Yield the page in parts, given its rows in order of rank and a PNG for each."""
    files = importlib.resources.files("lcaccel.report")
    script, style = (files.joinpath(name).read_text("utf-8") for name in ("page.js", "page.css"))
    policy = (
        f"default-src 'none'; img-src data:; script-src '{_hash(script)}'; "
        f"style-src '{_hash(style)}'"
    )
    table = rows.to_arrow()
    exports = {"plain": csv_lines(table), "sheet": csv_lines(table, ids_as_text=True)}
    made_by = f"lcaccel {rows.meta.get('version', __version__)}"
    made_by += f", model {rows.meta['model']}" if "model" in rows.meta else ""
    verdicts = sorted(set(rows["verdict"].tolist())) if "verdict" in rows else []
    names = [name for name in rows.columns if rows[name].ndim == 1]
    headings = "".join(
        f'<th scope="col"{_align(rows, name)}><button>{html.escape(name)}</button></th>'
        for name in names
    )
    yield f"""<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="generator" content="lcaccel">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<title>{html.escape(title)}</title>
<style>{style}</style>
<body data-key="{_hash("".join(exports["plain"]))}">
<header>
<h1>{html.escape(title)}</h1>
<p>{html.escape(summary)}. Made by {html.escape(made_by)}.
Keys: <kbd>j</kbd> next, <kbd>k</kbd> previous, <kbd>a</kbd> accept, <kbd>r</kbd> reject.</p>
</header>
<nav>
<label>Search <input id="search" type="search"></label>
<label>Probability from <input id="least" type="number" min="0" max="1" step="0.05"></label>
<label{" hidden" * (not verdicts)}>Verdict {_select("verdict", verdicts)}</label>
<label>Decision {_select("decision", _DECISIONS)}</label>
<output id="counts"></output>
<button id="plain">Export accepted</button>
<button id="sheet" title="Puts an apostrophe before each id, so that none is rounded"
>For a spreadsheet</button>
</nav>
<table>
<thead><tr><th scope="col" class="number" aria-sort="ascending"><button>rank</button></th>
{headings}</tr></thead>
"""
    places = {name: _places(rows, name) for name in names}
    for row, picture in enumerate(pictures):
        cells = "".join(
            f'<td data-place="{places[name][row]}"{_align(rows, name)}>'
            f"{html.escape(format_cell(name, rows[name][row : row + 1].tolist()[0]))}</td>"
            for name in names
        )
        verdict = html.escape(rows["verdict"][row]) if verdicts else ""
        yield f"""<tbody data-row="{row}" data-probability="{rows["probability"][row]!s}"
data-verdict="{verdict}">
<tr><td data-place="{row}" class="number">{row + 1}</td>{cells}</tr>
<tr><td colspan="{len(names) + 1}"><div class="picture">
<img alt="Plot of row {row + 1}" src="data:image/png;base64,{base64.b64encode(picture).decode()}">
<div><button value="accepted">Accept</button><button value="rejected">Reject</button></div>
</div></td></tr>
</tbody>
"""
    data = json.dumps(exports).replace("<", "\\u003c")
    yield f"""</table>
<script id="exports" type="application/json">{data}</script>
<script>{script}</script>
</html>
"""


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def _align(rows: Results, name: str) -> str:
    return ' class="number"' * (rows[name].dtype.kind in "iuf" and name != "id")


def _select(name: str, choices: Iterable[str]) -> str:
    options = "".join(f"<option>{html.escape(choice)}</option>" for choice in choices)
    return f'<select id="{name}"><option value="">any</option>{options}</select>'


def _places(rows: Results, name: str) -> list[int]:
    """Return each row's place in a column's order, or -1 for NaN. JavaScript would round ids."""
    column = rows[name].astype(str) if rows[name].dtype.kind == "O" else rows[name]
    places = np.unique(column, return_inverse=True)[1]
    return [int(place) for place in np.where(column == column, places, -1)]
