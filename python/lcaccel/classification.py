"""Finding microlensing events."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcaccel import models
from lcaccel._version import __version__
from lcaccel.errors import InputError
from lcaccel.io.tables.convert import as_curves
from lcaccel.kernels.common import bookkeeping
from lcaccel.models.model import Model, as_prior
from lcaccel.paths import StrPath
from lcaccel.results import Column, Results
from lcaccel.threads import thread_count

REVIEW_FROM, MICROLENSING_ABOVE = 0.2, 0.7
_VERDICTS = np.array(["other", "review", "microlensing", "unusable"])
_EDGES = np.array([np.nextafter(REVIEW_FROM, 0), MICROLENSING_ABOVE, np.inf])  # NaN sorts last


def classify(
    batch: Any,
    model: StrPath | Model = "default",
    threads: int | None = None,
    *,
    prior: float | None = None,
    **column_overrides: Any,
) -> Results:
    """Give each light curve its probability of being a microlensing event.

    Parameters
    ----------
    batch : LightCurves, table, mapping of columns, alert, or a sequence of these
        docs/input.md lists the containers and the column names that are recognised.
    model : {"default", "belokurov03"}, path or Model
    threads : int, optional
        The default is LCACCEL_NUM_THREADS, else OMP_NUM_THREADS, else the usable CPUs.
    prior : float, optional
        The share of these curves that you expect to be events. The default is the model's own.
    **column_overrides : str
        ``id``, ``time``, ``mag`` or ``flux``, ``error``, ``band``, ``flags`` and ``nested`` name a
        table's columns.

    Returns
    -------
    Results
        A row for each object, in order of first appearance; docs/api.md describes the columns.
        ``verdict`` is "microlensing" above 0.7, "review" from 0.2, and else "other". A curve that
        cannot be scored is "unusable", with probability NaN and the cause in ``status``.

    Examples
    --------
    >>> from lcaccel import magnification
    >>> t = np.linspace(0, 600, 300)
    >>> flux = 50 * magnification(t, 280, 20, 0.2) + np.random.default_rng(0).normal(size=300)
    >>> classify({"time": t, "flux": flux})["verdict"].tolist()
    ['microlensing']
    """
    chosen = models.load(model)
    prior = chosen.prior if prior is None else as_prior(prior)
    curves = as_curves(batch, **column_overrides)
    # Counting the CPUs would be a sixth of the time of a call on one alert.
    workers = 1 if threads is None and len(curves) == 1 else thread_count(threads)
    scores = chosen.score(curves.columns, prior, workers)

    def field(name: str) -> Column:
        return lambda: scores[name].copy()

    columns: dict[str, Column] = {
        "id": curves.ids,
        "probability": field("probability"),
        "verdict": lambda: verdicts(scores["probability"]),
        "spread": field("spread"),
    }
    if chosen.screen is not None:
        columns |= {name: field(name) for name in ("t0", "t_E", "u0", "ongoing", "anomalous")}
        columns["other_class"] = lambda: np.array(["", *chosen.classes])[scores["other_class"]]
    columns |= bookkeeping(curves, scores["status"], scores["n_points"])
    meta = {"version": __version__, "model": chosen.name, "model_digest": chosen.digest}
    return Results(columns, meta | {"prior": repr(prior)})


def verdicts(probability: NDArray[Any]) -> NDArray[np.str_]:
    """Return the verdict for each probability."""
    return _VERDICTS[_EDGES.searchsorted(probability)]


def expected_events(results: Results, *, fit_prior: bool = False) -> float:
    """Return the expected number of events among classified curves: the sum of the probabilities.

    Each curve counts by its chance of being an event, so no cut is made and no efficiency is
    needed. It counts the events that leave a signal in the data (docs/models.md).

    Parameters
    ----------
    results : Results
        From `classify`, with no rows removed.
    fit_prior : bool
        The sum is right if the prior was. With this, the prior is replaced by the share of events
        that makes these curves likeliest.

    Examples
    --------
    >>> expected_events(Results({"probability": np.array([0.5, 0.25, np.nan])}))
    0.75
    """
    p = results["probability"].astype(np.float64)
    p = p[~np.isnan(p)]
    if not fit_prior or not p.size:
        return float(p.sum())
    if "prior" not in results.meta:
        raise InputError("these results do not record their prior, so it cannot be refitted")
    prior = float(results.meta["prior"])
    p = p.clip(max=1 - 1e-7)
    ratio = p / (1 - p) * (1 - prior) / prior
    # The likelihood is concave in the share, so bisect on its slope.
    low, high = 0.0, 1.0
    for _ in range(40):
        share = (low + high) / 2
        rises = ((ratio - 1) / (1 + share * (ratio - 1))).sum() > 0
        low, high = (share, high) if rises else (low, share)
    return low * p.size
