"""Classify a partition of a catalogue that has a light curve in each row."""

from typing import Any

from lcaccel.classification import classify
from lcaccel.errors import InputError
from lcaccel.io.tables.layout import build, find_layout
from lcaccel.io.tables.plan import Overrides
from lcaccel.io.tables.table import Table, columns_of


def classify_rows(
    frame: Any,
    model: Any = "default",
    threads: int | None = None,
    *,
    prior: float | None = None,
    **column_overrides: Any,
) -> Any:
    """Return a data frame with each row's light curve replaced by its classification.

    This is the function to map over an LSDB catalogue or a Dask data frame:
    ``catalog.map_partitions(classify_rows)``. Every row is scored alone and keeps its place,
    whether or not its index or id is repeated.

    Parameters
    ----------
    frame : pandas.DataFrame or nested_pandas.NestedFrame
        A row for each object, with a nested column or with columns of lists.
    model, threads, prior, **column_overrides
        As for `lcaccel.classify`.

    Returns
    -------
    DataFrame
        The frame's index and flat columns, then the columns of `lcaccel.classify` but ``id``. A
        column of the frame that has a result's name gets the suffix ``_input``.

    Examples
    --------
    >>> import pandas as pd
    >>> frame = pd.DataFrame({"ra": [10.5], "mjd": [list(range(50))], "mag": [[18.0] * 50]})
    >>> classify_rows(frame)["verdict"].tolist()
    ['other']
    """
    table = Table(columns_of(frame) or {})
    layout = find_layout(table, Overrides.of({**column_overrides, "id": False}))
    if layout.parts[0][0] is None and len(frame):
        raise InputError("the frame has a point in each row, not a light curve; use classify")
    curves = build(table, layout)
    results = classify(curves if len(frame) else curves[:0], model, threads, prior=prior)
    scores = results.to_pandas().drop(columns="id")
    # An empty frame does not show which of its columns of objects would hold lists.
    used = {name for _, plan in layout.parts for name in plan.columns if name not in plan.bands}
    flat = [name for name in frame.columns if str(name) in table.flat and name not in used]
    kept = frame[flat].rename(columns={name: f"{name}_input" for name in scores.columns})
    return kept.assign(**{name: scores[name].array for name in scores.columns})
