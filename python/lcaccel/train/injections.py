"""A model's efficiency, from events injected into real curves."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lcaccel.checks import counting
from lcaccel.classification import MICROLENSING_ABOVE, classify
from lcaccel.io.tables.convert import as_curves
from lcaccel.kernels.features import features
from lcaccel.models.model import Model
from lcaccel.paths import StrPath
from lcaccel.results import Results
from lcaccel.simulate.survey import inject
from lcaccel.train.evaluate import shares


def efficiency(
    curves: Any,
    model: StrPath | Model = "default",
    *,
    t_E: Sequence[float] = (1, 3, 10, 30, 100, 300, 1000),
    count: int = 1000,
    seed: int = 0,
) -> Results:
    """Inject point-lens events into real curves, and count those called "microlensing".

    Parameters
    ----------
    curves : LightCurves or any container that `classify` takes
    model : str, path or Model
    t_E : sequence of float
        Einstein times, in days.
    count : int
        Injections at each, into curves drawn at random.
    seed : int

    Returns
    -------
    Results
        For each ``t_E``: ``passed``, ``total``, ``share``, ``low`` and ``high`` as in `accuracy`;
        and how many events were ``visible``, with the share of those that passed.
    """
    batch, rng = as_curves(curves), np.random.default_rng(seed)
    drawn = (
        batch[rng.integers(len(batch), size=counting(count, "count", 10**6))]
        if len(batch)
        else batch
    )
    hosts = drawn[features(drawn)["status"] == "ok"]
    found, visible = [], []
    for days in t_E:
        injected, truth = inject(hosts, t_E=days, seed=int(rng.integers(2**31)))
        found.append(classify(injected, model)["probability"] > MICROLENSING_ABOVE)
        visible.append(truth["visible"])
    seen = np.sum(visible, axis=1)
    table = {
        "t_E": np.array(t_E, float),
        **shares(np.sum(found, axis=1), np.full(len(t_E), len(hosts))),
    }
    of_visible = shares(np.logical_and(found, visible).sum(axis=1), seen)["share"]
    return Results(table | {"visible": seen, "share_of_visible": of_visible})
