"""Stored models name their inputs, so a released feature must keep its value for ever.

Each file holds simulated curves of one kind each, and what the release of that format gave them.
"""

import dataclasses
from pathlib import Path

import lcaccel
import numpy as np
import pytest

HERE = Path(__file__).parent
STORED = dict(np.load(HERE / "frozen" / "features-1.npz"))
CURVES = lcaccel.LightCurves(**{k: STORED[k] for k in ("time", "flux", "error", "band", "offsets")})
EXPECTED = dict(zip(STORED["names"].tolist(), STORED["values"].T, strict=True))
ROUNDING = {"rtol": 5e-3, "atol": 1e-3}


@pytest.fixture(scope="module")
def table():
    return lcaccel.features(CURVES)


@pytest.mark.parametrize("name", EXPECTED)
def test_a_released_feature_keeps_its_value(table, name):
    np.testing.assert_allclose(table[name], EXPECTED[name], **ROUNDING)
    assert not np.allclose(1.1 * table[name], EXPECTED[name], **ROUNDING)


def test_a_stored_cascade_keeps_its_scores_with_and_without_its_screen():
    model = lcaccel.models.load(HERE / "models" / "cascade-1.npz")
    unscreened = dataclasses.replace(model, threshold=-np.inf)
    for column, own in (("screened", model), ("unscreened", unscreened)):
        scores = lcaccel.classify(CURVES, own)["probability"]
        np.testing.assert_allclose(scores, STORED[column], rtol=0.02)
