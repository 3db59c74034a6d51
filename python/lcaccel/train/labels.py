"""Tables of labels, and matching them with curves."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcaccel.errors import InputError
from lcaccel.io.tables.table import columns_of
from lcaccel.results import Results

EVENT = "microlensing"
COLUMNS = ("id", "label", "group", "survey", "subtype", "scored")
# Labels that probably mean an event, or that could mean anything.
_UNCLEAR = re.compile(r".*lens.*|ml|pspl|events?|true|yes|[-+.\d]+")

Labels = dict[str, NDArray[np.str_]]


def as_labels(tables: Sequence[Any]) -> Labels:
    """Return one or more tables as the text of `COLUMNS`, empty where a table lacks one."""
    parts = [_columns(table) for table in tables]
    labels = {name: np.concatenate([part[name] for part in parts]) for name in COLUMNS}
    labels["label"] = np.char.lower(labels["label"])
    ids = np.unique([labels["id"], labels["label"]], axis=1)[0]
    if (twice := ids[1:][ids[1:] == ids[:-1]]).size:
        raise InputError(f"the labels give id {twice[0]} more than one label")
    names = np.unique(labels["label"]).tolist()
    if EVENT not in names and (unclear := [name for name in names if _UNCLEAR.fullmatch(name)]):
        raise InputError(
            f"no label is {EVENT!r}, so those that are {unclear[-1]!r} would count as non-events; "
            f"label the events {EVENT!r}, and the rest with any other word"
        )
    return labels


def match(labels: Labels, ids: NDArray[np.str_]) -> tuple[NDArray[Any], NDArray[np.str_]]:
    """Return each curve's row in the labels (or -1), and the labels' ids that no curve has."""
    rows = {name: row for row, name in enumerate(labels["id"].tolist())}
    found = np.array([rows.get(name, -1) for name in ids.tolist()], dtype=int)
    if (found < 0).all():
        raise InputError(f"no id in the labels matches a curve's id, such as {ids[:1].tolist()}")
    unmatched = np.setdiff1d(labels["id"], ids)
    unlabelled = {_bare(name): name for name in ids[found < 0].tolist()} if unmatched.size else {}
    for name in unmatched.tolist():
        if _bare(name) in unlabelled:
            raise InputError(
                f"the labels' id {name!r} matches no curve, but {unlabelled[_bare(name)]!r} has no "
                "label; spell them alike"
            )
    return found, unmatched


def _bare(name: str) -> str:
    return re.sub(r"^0+|\.0*$|[\s_]", "", name.lower())


def _columns(table: Any) -> Labels:
    held = dict(table) if isinstance(table, Results | dict) else columns_of(table) or {}
    named = {str(name).strip().lower(): values for name, values in held.items()}
    key = next((name for name in ("id", "object_id") if name in named), None)
    if key is None or "label" not in named:
        raise InputError(f"the labels need the columns id and label, but have {list(held)}")
    named["id"] = named[key]
    blank = np.full(len(named["id"]), "")
    return {name: _text(named[name]) if name in named else blank for name in COLUMNS}


def _text(values: Any) -> NDArray[np.str_]:
    cells = np.asarray(values).tolist()
    return np.array(
        ["" if cell is None or cell != cell else str(cell).strip() for cell in cells], dtype=str
    )
