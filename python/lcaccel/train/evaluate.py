"""A model's accuracy on labelled curves."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcaccel.classification import MICROLENSING_ABOVE, REVIEW_FROM
from lcaccel.errors import InputError
from lcaccel.results import Results
from lcaccel.train.labels import EVENT

FALSE_POSITIVE_RATES = (0.001, 0.01)
_ANOMALIES = ("parallax", "finite_source", "binary")


def interval(passed: Any, total: Any) -> tuple[Any, Any]:
    """Return the 95% interval on a share (Wilson 1927)."""
    z2 = 1.96**2
    middle = (passed + z2 / 2) / (total + z2)
    half = np.sqrt(z2 * (passed * (total - passed) / np.maximum(total, 1) + z2 / 4)) / (total + z2)
    return np.maximum(middle - half, 0), np.minimum(middle + half, 1)


def accuracy(scores: Results) -> Results:
    """Tabulate the share of objects that pass each cut, overall and by survey and class.

    For events that share is the recall, and for the rest the false-positive rate.

    Parameters
    ----------
    scores : Results
        From `score` or `cross_validate`.

    Returns
    -------
    Results
        ``objects``, ``cut``, ``passed``, ``total``, ``share`` and its 95% interval from ``low`` to
        ``high``. The cuts are the probabilities that pass 0.1% and 1% of all the non-events, and
        0.7, 0.5 and 0.2. The intervals take those first two thresholds as known.

    Examples
    --------
    >>> p, label = np.array([0.9, 0.3, 0.1]), np.array(["microlensing"] * 2 + ["field"])
    >>> table = accuracy(Results({"probability": p, "label": label}))
    >>> table[(table["objects"] == "events") & (table["cut"] == "p > 0.7")]["share"].tolist()
    [0.5]
    """
    others = np.sort(np.nan_to_num(scores["probability"][scores["label"] != EVENT]))[::-1]
    if not others.size:
        raise InputError("accuracy needs some curves that are not events")
    cuts = {f"{rate:.1%} passed": others[int(rate * others.size)] for rate in FALSE_POSITIVE_RATES}
    cuts |= {f"p > {p}": p for p in (MICROLENSING_ABOVE, 0.5, REVIEW_FROM)}
    rows = [
        (name, cut, int((p > threshold).sum()), p.size)
        for name, p in _subsets(scores)
        if p.size
        for cut, threshold in cuts.items()
    ]
    objects, cut, passed, total = map(np.array, zip(*rows, strict=True))
    return Results({"objects": objects, "cut": cut, **shares(passed, total)})


def _subsets(scores: Results) -> Iterator[tuple[str, NDArray[Any]]]:
    p, event = scores["probability"], scores["label"] == EVENT
    yield "events", p[event]
    yield "non-events", p[~event]
    if "quiet" in scores:
        yield "events' baselines", scores["quiet"][~np.isnan(scores["quiet"])]
    if "unscreened" in scores and not np.isnan(scores["unscreened"]).all():
        yield "events, without the screen", scores["unscreened"][event]
    if "subtype" in scores:
        yield "events, not point lenses", p[event & np.isin(scores["subtype"], _ANOMALIES)]
    for name, own, column in (
        ("events", event, "survey"),
        ("non-events", ~event, "label"),
        ("non-events", ~event, "survey"),
    ):
        for value in np.unique(scores[column][own]) if column in scores else ():
            yield f"{name}, {value}", p[own & (scores[column] == value) & (value != "")]


def shares(passed: NDArray[Any], total: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """Return the columns that give a share with its interval."""
    low, high = interval(passed, total)
    share = passed / np.where(total > 0, total, np.nan)
    return {"passed": passed, "total": total, "share": share, "low": low, "high": high}
