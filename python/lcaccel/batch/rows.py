"""Classify a partition of a catalogue that has a light curve in each row."""

from typing import Any

from lcaccel.classification import classify
from lcaccel.errors import InputError
from lcaccel.io.tables.build import build
from lcaccel.io.tables.joining import join
from lcaccel.io.tables.plan import Overrides, find_plan, required
from lcaccel.io.tables.table import Table, columns_of


def classify_rows(
    frame: Any,
    model: Any = "default",
    threads: int | None = None,
    **options: Any,
) -> Any:
    """Return a data frame with each row's light curve replaced by its classification.

    This is the function to map over an LSDB catalogue or a Dask data frame:
    ``catalog.map_partitions(classify_rows)``. Every row is scored alone and keeps its place,
    whether or not its index or id is repeated.

    Parameters
    ----------
    frame : pandas.DataFrame or nested_pandas.NestedFrame
        A row for each object, with a nested column or with columns of lists.
    model, threads, **options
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
    columns = {name: options.pop(name) for name in Overrides._fields if name in options}
    # The frame's own columns all stay, so only a column of priors need be kept.
    kept = [options["prior"]] if isinstance(options.get("prior"), str) else []
    given = Overrides.of(columns | {"id": False, "keep": kept})
    table = Table(columns_of(frame) or {})
    plan = required(find_plan(table, given))
    if plan.nest is None and len(frame):
        raise InputError("the frame has a point in each row, not a light curve; use classify")
    curves = join([build(table, plan)], given)
    results = classify(curves if len(frame) else curves[:0], model, threads, **options)
    carried = ["id", *curves.properties, *(f"{name}_input" for name in kept)]
    scores = results.to_pandas().drop(columns=carried, errors="ignore")
    # An empty frame does not show which of its columns of objects would hold lists.
    used = {name for series in plan.series for name in series.columns}
    flat = [name for name in frame.columns if str(name) in table.flat and name not in used]
    outer = frame[flat].rename(columns={name: f"{name}_input" for name in scores.columns})
    return outer.assign(**{name: scores[name].array for name in scores.columns})
