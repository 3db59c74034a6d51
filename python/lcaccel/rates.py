"""The event rate and the optical depth of a survey (Paczynski 1986; Alcock et al. 2000).

With N stars, and the exposure X(t_E) and the ratio R(t_E) that `train.efficiency` measures:

    rate = sum(1 / X) / N        optical depth = pi / 2 * sum(t_E / (R X)) / N
"""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcaccel.checks import positive
from lcaccel.errors import InputError
from lcaccel.results import Results

_YEAR = 365.25
# Passages outside the Einstein ring are about 5% of the events measured below this, and a quarter
# of those below 1. Their share depends on the blending, which is seldom well known.
_MOST_U0 = 0.6


class OpticalDepth(NamedTuple):
    """A survey's totals, for passages within one Einstein radius.

    The one-sigma errors are those of counting: the events, and the injections.

    Attributes
    ----------
    optical_depth, optical_depth_err : float
    rate, rate_err : float
        Events for each star and year.
    mean_t_E : float
        In days, corrected for the efficiency.
    n_events : int
        The events that were counted.
    n_beyond : int
        Those that passed the cuts, but whose t_E lies where the efficiency is unknown or zero.
    """

    optical_depth: float
    optical_depth_err: float
    rate: float
    rate_err: float
    mean_t_E: float
    n_events: int
    n_beyond: int


def counted(lenses: Results | Mapping[str, Any], window: tuple[float, float]) -> NDArray[np.bool_]:
    """Return which measured events count: those with u0 under 0.6 that peak in the window."""
    t0: NDArray[np.float64] = lenses["t0"]
    close: NDArray[np.bool_] = np.abs(lenses["u0"]) < _MOST_U0
    return close & (t0 >= window[0]) & (t0 <= window[1])


def optical_depth(results: Results, efficiency: Results, n_stars: float) -> OpticalDepth:
    """Return the optical depth and the event rate that a survey's events imply.

    Parameters
    ----------
    results : Results
        From `classify`. Rows whose verdict is "microlensing" count, so remove any that vetting
        showed to be false. A table with no verdicts, as from `fit`, counts whole.
    efficiency : Results
        From `train.efficiency`, on a fair sample of the same stars, with the same model and prior.
    n_stars : float
        The number of sources that were watched. With blending, that is more than the curves.

    Examples
    --------
    >>> events = Results({"t0": np.array([50.0]), "t_E": np.array([20.0]), "u0": np.array([0.3])})
    >>> columns = {"t_E": [10.0, 40.0], "exposure": [80.0, 120.0], "exposure_err": [1.0, 1.0]}
    >>> columns["t_E_ratio"] = [1.0, 1.0]
    >>> table = Results({k: np.array(v) for k, v in columns.items()}, {"window": "[0, 200]"})
    >>> round(1e6 * optical_depth(events, table, n_stars=1e5).optical_depth, 2)
    3.14
    """
    stars = positive(n_stars, "n_stars")
    _check(results, efficiency)
    if "verdict" in results:
        results = results[results["verdict"] == "microlensing"]
    t_E = results["t_E"][counted(results, json.loads(efficiency.meta["window"]))].astype(float)

    # The exposure is linear in log(t_E) between the measured ones: `mix` says how.
    nodes = efficiency[np.argsort(efficiency["t_E"])]
    places = np.log(t_E), np.log(nodes["t_E"])
    mix = np.array([np.interp(*places, own, left=0, right=0) for own in np.eye(len(nodes))])
    exposure = nodes["exposure"] @ mix
    known = exposure > 0
    t_E, exposure, mix = t_E[known], exposure[known], mix[:, known]

    def total(weights: NDArray[Any]) -> tuple[float, float]:
        terms = weights / exposure / stars
        from_injections = nodes["exposure_err"] * (mix @ (terms / exposure))
        return float(terms.sum()), float(np.sqrt(terms @ terms + np.sum(from_injections**2)))

    depth = total(np.pi / 2 * t_E / (nodes["t_E_ratio"] @ mix))
    rate = total(np.full(t_E.size, _YEAR))
    mean_t_E = depth[0] / rate[0] * _YEAR * 2 / np.pi if t_E.size else np.nan
    return OpticalDepth(*depth, *rate, mean_t_E, int(known.sum()), int((~known).sum()))


def _check(results: Results, efficiency: Results) -> None:
    if "exposure" not in efficiency or "window" not in efficiency.meta:
        raise InputError(
            "efficiency must be a table from lcaccel.train.efficiency, with its meta, which a CSV "
            "file does not keep"
        )
    if missing := [name for name in ("t0", "t_E", "u0") if name not in results]:
        raise InputError(f"the results have no {missing[0]}: measure the events with lcaccel.fit")
    if "ongoing" in results and "t_E_low" not in results:
        raise InputError(
            "these results are from a release whose t_E could be far too long: classify again"
        )
    for key in ("model_digest", "prior"):
        if len({table.meta[key] for table in (results, efficiency) if key in table.meta}) > 1:
            raise InputError(
                f"the results and the efficiency differ in their {key.removesuffix('_digest')}, so "
                "they count different events"
            )
