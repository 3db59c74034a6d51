"""The features that the models see."""

import functools
from typing import Any

from lcaccel.io.tables.convert import as_curves
from lcaccel.kernels.common import bookkeeping
from lcaccel.native import core
from lcaccel.results import Results
from lcaccel.threads import thread_count

PAPER_FEATURES = ("x1", "x2", "x3", "x4", "x5")


@functools.cache
def feature_names(*, screen: bool = False) -> tuple[str, ...]:
    """Return the names of all the features in their native order, or of those the screen sees."""
    names, screened = core.feature_names()
    return tuple(names[:screened] if screen else names)


def features(curves: Any, *, threads: int | None = None, **column_overrides: Any) -> Results:
    """Compute every feature of every curve, with the code that `classify` runs.

    Parameters
    ----------
    curves : LightCurves or any container that `classify` takes
    threads : int, optional

    Returns
    -------
    Results
        ``id``, ``status``, ``n_points``, ``n_dropped``, the ``weighted_mean`` of the band with the
        most points, and a float32 column for each feature in docs/features.md, among them the
        paper's ``x1`` to ``x5``. The features of a curve whose status is not "ok" are NaN.

    Examples
    --------
    >>> table = features({"time": [0, 1], "flux": [1, 3], "error": [1, 2]})
    >>> table["weighted_mean"].tolist(), table["status"].tolist()
    ([1.4], ['too_few_points'])
    """
    batch = as_curves(curves, **column_overrides)
    table, status, n_points, mean = core.features(batch.columns, thread_count(threads))
    head = {"id": batch.ids, **bookkeeping(batch, status, n_points), "weighted_mean": mean}
    return Results(head | dict(zip(feature_names(), table.T, strict=True)))
