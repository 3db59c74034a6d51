"""Choose the rows of a report."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcaccel.checks import one_of
from lcaccel.classification import REVIEW_FROM
from lcaccel.errors import InputError
from lcaccel.results import Results

TOP = 200
GROUPS = ("doubtful", "anomalous", "rising", "likeliest")
SHOWS = ("mixed", *GROUPS)

_CERTAIN = 0.99


class Choice(NamedTuple):
    """Which rows a page shows: see `write_report`."""

    top: int = TOP
    min_probability: float | None = None
    show: str = "mixed"

    def passing(self, results: Results) -> Results:
        """Return the rows that reach the least probability."""
        default = 0.0 if holds_bursts(results) else REVIEW_FROM
        least = default if self.min_probability is None else self.min_probability
        if self.top < 1 or not 0 <= least <= 1:
            raise InputError(
                f"top must be positive and min_probability from 0 to 1, not {self.top}, {least}"
            )
        return results[results["probability"] >= least]

    def shortlist(self, passing: Results) -> Results:
        """Return every row that could be chosen, were these part of a longer table."""
        return passing[np.unique(np.concatenate(self._queues(passing)))]

    def chosen(self, passing: Results) -> Results:
        """Take a row from each group in turn, and return them from the likeliest down."""
        queues = self._queues(passing)
        turns = np.concatenate([np.arange(len(queue)) for queue in queues])
        in_turn = np.concatenate(queues)[np.argsort(turns, kind="stable")]
        rows = np.sort(np.array(list(dict.fromkeys(in_turn.tolist()))[: self.top], int))
        return passing[rows[np.argsort(-passing["probability"][rows], kind="stable")]]

    def _queues(self, passing: Results) -> list[NDArray[Any]]:
        show = one_of(self.show, "show", SHOWS)
        urgency = urgencies(passing)
        if show != "mixed" and show not in urgency:
            raise InputError(f"these results do not say which rows are {show}")
        queues = []
        for score in urgency.values() if show == "mixed" else [urgency[show]]:
            rows = np.flatnonzero(~np.isnan(score))
            queues.append(rows[np.argsort(-score[rows], kind="stable")[: self.top]])
        return queues


def holds_bursts(results: Results) -> bool:
    """Return whether these are results of the search for bursts, or refuse them if of neither."""
    bursts = all(name in results for name in ("file", "x", "y"))
    if "probability" not in results or not (bursts or "id" in results):
        raise InputError(
            "a report is made from the results of classify or trails, but the columns are "
            + ", ".join(results.columns)
        )
    return bursts


def urgencies(results: Results) -> dict[str, NDArray[np.float64]]:
    """Return how well each row represents each group that the columns tell, or NaN if not in it."""
    probability = results["probability"].astype(np.float64)
    scores = {"doubtful": np.where(probability < _CERTAIN, -np.abs(probability - 0.5), np.nan)}
    if "anomalous" in results:
        size = results["anomaly" if "anomaly" in results else "probability"]
        scores["anomalous"] = np.where(results["anomalous"], size, np.nan)
    if "rising" in results:
        scores["rising"] = np.where(results["rising"] > 0.5, probability, np.nan)
    return scores | {"likeliest": probability}
