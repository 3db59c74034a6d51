"""Counting the events among classified curves."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcaccel.errors import InputError
from lcaccel.models.model import Background, Model, memberships
from lcaccel.results import Results

PER_OBJECT = "per object"  # the recorded prior, when it is a column
_MOST_ROUNDS, _SETTLED = 3000, 1e-3  # the second is a change in a number of curves
_STEP = 0.02  # in log odds: curves that agree this well are fitted as one. 14 bits hold each
_NEVER, _SURE = 1e-30, 1e-7  # how near to 0 and to 1 a float32 probability comes


def describe_population(model: Model, variable_share: float | None) -> dict[str, str]:
    """Return what results must record of the non-events that their probabilities assume."""
    if model.background is None:
        return {}
    return {
        "variable_share": repr(variable_share or model.background.variable),
        "model_background": " ".join(map(repr, model.background)),
    }


def expected_events(results: Results, *, fit_prior: bool = False) -> float:
    """Return the expected number of events among classified curves: the sum of the probabilities.

    Each curve counts by its chance of being an event, so no cut is made and no efficiency is
    needed. It counts the events that leave a signal in the data (docs/models.md).

    Parameters
    ----------
    results : Results
        From `classify`, with no rows removed.
    fit_prior : bool
        The sum is right if `prior` and `variable_share` were. With this, they are replaced by the
        shares of events, constant stars, variables and mimics that make these curves likeliest.
        Priors that differ from object to object keep their ratios.

    Examples
    --------
    >>> expected_events(Results({"probability": np.array([0.5, 0.25, np.nan])}))
    0.75
    """
    scored = ~np.isnan(results["probability"])
    p = results["probability"][scored].astype(np.float64)
    if not fit_prior or not p.size:
        return float(p.sum())
    if "prior" not in results.meta:
        raise InputError("these results do not record their prior, so it cannot be refitted")
    recorded = results.meta["prior"]
    prior = results["prior"][scored] if recorded == PER_OBJECT else np.full(p.size, float(recorded))
    ratio = _odds(p) / _odds(prior)
    if "model_background" not in results.meta:
        return _fit_mixture(ratio, np.ones((1, p.size)), _odds(prior))
    background = Background(*map(float, results.meta["model_background"].split()))
    q = results["variable"][scored].astype(np.float64)
    constant, variable = background.changes(float(results.meta["variable_share"]))
    ratio *= (1 - q) * constant + q * variable
    return _fit_mixture(ratio, memberships(ratio, q) / np.c_[list(background)], _odds(prior))


def _odds(p: NDArray[Any]) -> NDArray[np.float64]:
    kept = p.clip(_NEVER, 1 - _SURE)
    return np.asarray(kept / (1 - kept), np.float64)


def _fit_mixture(as_event: NDArray[Any], as_other: NDArray[Any], prior_odds: NDArray[Any]) -> float:
    """Return the number of events at the likeliest shares, by expectation maximisation.

    The first two are each curve's likelihoods as an event, and as each kind of non-event (kinds,
    curves), over its likelihood as one of the model's own non-events.
    """
    key = np.zeros(as_event.size, np.int64)
    for column in (as_event, prior_odds, *as_other[:2]):
        key = key << 14 | np.round((np.log(column + _NEVER) + 100) / _STEP).astype(np.int64)
    _, first, count = np.unique(key, return_index=True, return_counts=True)
    as_event, as_other, odds = as_event[first], as_other[:, first], prior_odds[first]
    # The start is generous, since a share that is too small grows slowly.
    odds = odds * 0.1 / np.average(odds, weights=count)
    shares, events = np.full(len(as_other), 1 / len(as_other)), 0.0
    for _ in range(_MOST_ROUNDS):
        each = count / (odds * as_event + shares @ as_other)
        events, others = each @ (odds * as_event), shares * (as_other @ each)
        growth = events / (count @ (odds / (1 + odds)))
        before, shares = shares, others / others.sum()
        odds = (odds * growth).clip(_NEVER, 1 / _SURE)
        if max(abs(growth - 1) * events, np.abs(shares - before).max() * count.sum()) < _SETTLED:
            break
    return float(events)
