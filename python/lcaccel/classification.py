"""Finding microlensing events."""

import functools
import numbers
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lcaccel import models
from lcaccel._version import __version__
from lcaccel.arrays import as_floats
from lcaccel.counting import PER_OBJECT, describe_population
from lcaccel.curves import LightCurves
from lcaccel.errors import InputError
from lcaccel.io.tables.convert import as_curves
from lcaccel.kernels.common import bookkeeping
from lcaccel.kernels.fit import measure_rows
from lcaccel.models.model import Model, as_share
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
    prior: ArrayLike | None = None,
    variable_share: float | None = None,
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
    prior : float, array or str, optional
        The share of these curves that you expect to be events: one number, one for each object, or
        the name of the column that holds them. The default is the model's own.
    variable_share : float, optional
        The share of the other stars that vary, as about 0.01 do in an unselected field. The
        default is the model's own, which suits curves chosen for varying.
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
    if isinstance(prior, str) and not isinstance(batch, LightCurves):
        column_overrides["keep"] = [*np.ravel(column_overrides.get("keep") or []).tolist(), prior]
    curves = as_curves(batch, **column_overrides)
    prior = float(chosen.prior) if prior is None else _as_prior(prior, curves)
    if variable_share is not None:
        variable_share = as_share(variable_share, "variable_share")
        if chosen.background is None:
            raise InputError(
                f"model {chosen.name!r} does not record how many of its stars varied, so it cannot "
                "take variable_share; the default model does, and so does one trained anew"
            )
    # Counting the CPUs would be a sixth of the time of a call on one alert.
    workers = 1 if threads is None and len(curves) == 1 else thread_count(threads)
    scores = chosen.score(curves.columns, prior, variable_share, workers)

    columns: dict[str, Column] = {
        "id": curves.ids.copy(),
        "probability": scores["probability"],
        "verdict": lambda: verdicts(scores["probability"]),
        "spread": scores["spread"],
    }
    if chosen.screen is not None:
        columns |= _measure(curves, scores, workers)
        columns["other_class"] = lambda: np.array(["", *chosen.classes])[scores["other_class"]]
        columns |= {name: scores[name] for name in ("ongoing", "variable", "peak_time")}
    meta = {"version": __version__, "model": chosen.name, "model_digest": chosen.digest}
    if isinstance(prior, float):
        meta["prior"] = repr(prior)
    else:
        columns["prior"], meta["prior"] = prior, PER_OBJECT
    columns |= bookkeeping(curves, scores["status"], scores["n_points"], taken=columns)
    return Results(columns, meta | describe_population(chosen, variable_share))


def _measure(curves: LightCurves, scores: dict[str, Any], threads: int) -> dict[str, Column]:
    """Return the posterior's columns, which are NaN or false except for candidates."""
    rows, known = scores["candidate"].nonzero()[0], scores.get("quick_fits")
    measured = measure_rows(curves, rows, threads, known) if rows.size else _nothing_measured()
    size = len(curves)
    return {name: functools.partial(_spread, own, rows, size) for name, own in measured.items()}


@functools.cache
def _nothing_measured() -> dict[str, NDArray[Any]]:
    return measure_rows(LightCurves([], flux=[]), np.zeros(0, np.int64), 1)


def _spread(values: NDArray[Any], rows: NDArray[Any], size: int) -> NDArray[Any]:
    column = np.full(size, False if values.dtype == bool else np.nan, values.dtype)
    column[rows] = values
    return column


def _as_prior(prior: Any, curves: LightCurves) -> float | NDArray[np.float64]:
    if isinstance(prior, numbers.Real):
        return as_share(prior, "prior")
    if isinstance(prior, str):
        if prior not in curves.properties:
            raise InputError(f"prior must be a number or a property of the curves, not {prior!r}")
        prior = curves.properties[prior]
    each = np.array(as_floats(prior, "prior"), np.float64)
    if each.shape != (len(curves),):
        raise InputError(f"prior has shape {each.shape}, but there are {len(curves):,} objects")
    if (wrong := np.flatnonzero(~((each > 0) & (each < 1)))).size:
        raise InputError(
            f"prior must lie between 0 and 1, but is {each[wrong[0]]} for {curves.ids[wrong[0]]}"
        )
    return each


def verdicts(probability: NDArray[Any]) -> NDArray[np.str_]:
    """Return the verdict for each probability."""
    return _VERDICTS[_EDGES.searchsorted(probability)]
