"""A survey's curves and what is known about them."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcaccel.curves import LightCurves
from lcaccel.errors import InputError
from lcaccel.io.tables.convert import as_curves
from lcaccel.io.tables.table import columns_of
from lcaccel.kernels.fit import fit, magnification
from lcaccel.results import Results
from lcaccel.results.files import is_results
from lcaccel.simulate.star import Star, batch_of, stars_of

EVENT = "microlensing"
CLASSES = ("constant", "periodic", "long-period", "cataclysmic", "supernova", "eruptive")
_SYNONYMS = {"field": "constant", "pulsating": "periodic", "eclipsing": "periodic"}


def class_of(label: str) -> int:
    """Return the position among CLASSES that a label means, or -1."""
    name = _SYNONYMS.get(label, label.replace("_", "-"))
    return CLASSES.index(name) if name in CLASSES else -1


@dataclass(frozen=True, eq=False)
class Sample:
    """Curves, and a table with a row for each.

    Attributes
    ----------
    curves : LightCurves
    table : Results
        ``id``, ``label``, ``survey`` and ``subtype`` (text, empty if not known), ``group`` (an
        integer that copies of one object share) and ``scored``.
    """

    curves: LightCurves
    table: Results

    @classmethod
    def of(cls, curves: Any, labels: Any = None) -> "Sample":
        """Match curves with a table of labels by their ids."""
        batch = as_curves(curves)
        ids = batch.ids.astype(str)
        known = {} if labels is None else _columns(labels)
        rows = {name: row for row, name in enumerate(known.get("id", ()))}
        match = np.array([rows.get(name, -1) for name in ids], dtype=int)
        if labels is not None and (match < 0).all():
            raise InputError(
                f"no id in the labels matches a curve's id, such as {ids[:1].tolist()}"
            )

        def column(name: str) -> NDArray[Any]:
            return np.append(known[name], "")[match] if name in known else np.full(ids.size, "")

        group = np.where(column("group") == "", np.char.add("id ", ids), column("group"))
        table = {"id": ids, "label": np.char.lower(column("label"))}
        table |= {"survey": column("survey"), "subtype": column("subtype")}
        table["group"] = np.unique_inverse(group)[1]
        table["scored"] = ~np.isin(np.char.lower(column("scored")), ["false", "0", "no"])
        return cls(batch, Results(table))

    @cached_property
    def stars(self) -> list[Star]:
        """Every curve, in the simulator's form."""
        return list(stars_of(self.curves))

    @cached_property
    def is_event(self) -> NDArray[np.bool_]:
        """Which curves are labelled as microlensing."""
        return np.asarray(self.table["label"] == EVENT)

    @cached_property
    def quiet(self) -> dict[int, Star]:
        """By row, the events' own baselines: what is left without the seasons that they touch."""
        rows = np.flatnonzero(self.is_event & self.table["scored"]).tolist()
        return dict(_baselines(rows, [self.stars[row] for row in rows])) if rows else {}


def read_labels(path: str) -> Results:
    """Read a table of labels: a results file, or text with commas, semicolons or tabs."""
    if not path.lower().endswith((".csv", ".tsv", ".txt")) or is_results(path):
        return Results.read(path)
    try:
        with open(path, encoding="utf-8-sig", newline="") as file:
            delimiter = max(",;\t", key=file.read(1000).lstrip().partition("\n")[0].count)
            file.seek(0)
            rows = [row for row in csv.reader(file, delimiter=delimiter) if "".join(row).strip()]
    except (UnicodeError, csv.Error) as error:
        raise InputError(f"{path} is not a table of UTF-8 text: {error}") from error
    if uneven := [row for row in rows if len(row) != len(rows[0])]:
        raise InputError(f"{path} starts with the columns {rows[0]}, but has the row {uneven[0]}")
    return Results({name: np.array(cells, str) for name, *cells in zip(*rows, strict=True)})


def _columns(labels: Any) -> dict[str, NDArray[Any]]:
    held = dict(labels) if isinstance(labels, Results | dict) else columns_of(labels) or {}
    named = {str(name).strip().lower(): values for name, values in held.items()}
    key = next((name for name in ("id", "object_id") if name in named), None)
    if key is None or "label" not in named:
        raise InputError(f"the labels need the columns id and label, but have {list(held)}")
    named["id"] = named[key]
    wanted = named.keys() & {"id", "label", "group", "survey", "subtype", "scored"}
    text = {name: np.char.strip(_text(named[name])) for name in wanted}
    pairs = np.unique([text["id"], np.char.lower(text["label"])], axis=1)[0]
    if (twice := pairs[1:][pairs[1:] == pairs[:-1]]).size:
        raise InputError(f"the labels give id {twice[0]} more than one label")
    return text


def _text(values: Any) -> NDArray[np.str_]:
    cells = np.asarray(values).tolist()
    return np.array(
        ["" if cell is None or cell != cell else str(cell) for cell in cells], dtype=str
    )


def _baselines(rows: Sequence[int], events: Sequence[Star]) -> list[tuple[int, Star]]:
    """Cut each run of points, between gaps of 50 days, in which the fitted lens shows at all."""
    fits, found = fit(batch_of(events)), []
    for i, (row, star) in enumerate(zip(rows, events, strict=True)):
        if fits["status"][i] != "ok":
            continue
        excess = magnification(star.time, fits["t0"][i], fits["t_E"][i], fits["u0"][i]) - 1
        height = np.ptp(fits.model(i, star.time, np.bincount(star.band).argmax()))
        shows = excess / excess.max() * height > 0.5 * np.median(star.error)
        season = np.cumsum(np.diff(star.time, prepend=star.time[0]) > 50)
        rest = star.take(~np.isin(season, season[shows | (excess > 0.02 * excess.max())]))
        if rest.time.size >= 20:
            found.append((row, next(stars_of(batch_of([rest])))))
    return found
