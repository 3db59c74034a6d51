"""Priors, the share of variables, counting events, and nights that many stars share."""

import functools

import lcaccel
import numpy as np
import pytest
from lcaccel import InputError, LightCurves, Results, simulate
from lcaccel.cli import main

TIME = np.arange(0, 900, 6.0)
QUIET = {"constant": 0.96, "pulsator": 0.005, "eclipsing": 0.005, "point_lens": 0.03}
MIMICS = {"supernova": 3, "quasar": 3, "bumper": 1, "dwarf_nova": 1, "mira": 1, "point_lens": 1}


@functools.cache
def doubtful():
    return simulate.field(300, {"point_lens": 1, "supernova": 1}, cadence=TIME[::2], seed=3).curves


def log_odds(results):
    p = results["probability"].astype(float).clip(1e-30, 1 - 1e-7)
    return np.log(p / (1 - p))


@pytest.mark.parametrize("model", lcaccel.models.SHIPPED)
def test_each_object_can_have_its_own_prior(model):
    rare = np.arange(300) % 2 == 0
    prior = np.where(rare, 1e-4, 0.1)
    mixed = lcaccel.classify(doubtful(), model, prior=prior)
    for rows, share in ((rare, 1e-4), (~rare, 0.1)):
        alone = lcaccel.classify(doubtful()[rows], model, prior=share)
        assert np.array_equal(mixed["probability"][rows], alone["probability"])
    named = lcaccel.classify(doubtful().with_properties({"odds": prior}), model, prior="odds")
    assert np.array_equal(named["probability"], mixed["probability"])
    assert np.array_equal(mixed["prior"], prior)


def test_a_table_can_hold_the_prior():
    curves = doubtful()[:2]
    each = np.diff(curves.offsets)
    table = {"id": np.repeat([7, 8], each), "time": curves.time, "flux": curves.value}
    table["expected"] = np.repeat([0.5, 1e-3], each)
    assert lcaccel.classify(table, prior="expected")["prior"].tolist() == [0.5, 1e-3]


def test_fewer_variables_raise_the_odds_by_bayes_rule():
    usual, quiet = (lcaccel.classify(doubtful(), variable_share=v) for v in (None, 0.01))
    own, q = float(usual.meta["variable_share"]), usual["variable"].astype(float)
    expected = -np.log(q * 0.01 / own + (1 - q) * 0.99 / (1 - own))
    middling = (usual["probability"] > 0.01) & (quiet["probability"] < 0.999)
    assert middling.sum() > 10
    gain = log_odds(quiet) - log_odds(usual)
    np.testing.assert_allclose(gain[middling], expected[middling], atol=0.02)


def test_the_refitted_count_whatever_was_assumed(tmp_path):
    count = 9000
    curves, truth = simulate.field(count, QUIET, cadence=TIME, seed=4)
    uneven = np.full(count, 1e-4) * np.random.default_rng(0).uniform(0.9, 1.1, count)
    for options in ({}, {"prior": 1e-5, "variable_share": 0.01}, {"prior": uneven}):
        lcaccel.classify(curves, **options).write(tmp_path / "results.parquet")
        found = lcaccel.expected_events(Results.read(tmp_path / "results.parquet"), fit_prior=True)
        assert found == pytest.approx(truth["visible"].sum(), rel=0.07)


def test_refitting_lessens_the_overcount_among_mimics():
    curves, truth = simulate.field(2500, MIMICS, cadence=TIME, seed=4)
    results = lcaccel.classify(curves, prior=truth["visible"].mean(), variable_share=0.99)
    plain, refitted = (
        lcaccel.expected_events(results, fit_prior=fit) - truth["visible"].sum()
        for fit in (False, True)
    )
    assert abs(refitted) < 0.7 * plain


def test_the_plain_sum_at_the_right_shares():
    curves, truth = simulate.field(9000, QUIET, cadence=TIME, seed=4)
    results = lcaccel.classify(curves, prior=0.03, variable_share=0.01)
    assert lcaccel.expected_events(results) == pytest.approx(truth["visible"].sum(), rel=0.1)


def test_results_that_record_only_a_prior_are_refitted_too():
    ratio = np.r_[np.full(900, 1e-6), np.full(100, 1e6)]
    odds = ratio * 1e-3 / (1 - 1e-3)
    results = Results({"probability": odds / (1 + odds)}, {"prior": "0.001"})
    assert lcaccel.expected_events(results, fit_prior=True) == pytest.approx(100, rel=1e-3)


@pytest.fixture(scope="module")
def two_fields():
    """The first has a bright night. In each, star 0 has an event that peaks then."""
    rng, time = np.random.default_rng(0), np.arange(0, 600, 4.0)
    flux = 100 + rng.normal(size=(2, 1500, time.size))
    flux[0, 1::12, 75] += 8
    flux[:, 0] += 60 * (lcaccel.magnification(time, 300, 20, 0.2) - 1)
    curves = LightCurves(time, flux=flux.reshape(3000, -1), error=1)
    return lcaccel.classify(curves.with_properties({"chip": np.repeat(["a", "b"], 1500)}))


def test_a_shared_night_flags_the_candidates_of_its_own_field(two_fields):
    flagged = lcaccel.flag_shared_peaks(two_fields, "chip")
    assert flagged["verdict"][[0, 1500]].tolist() == ["microlensing"] * 2
    assert np.flatnonzero(flagged["shared_peak"]).tolist() == [0]
    assert flagged["peak_stars"][0] >= 120 > 5 > flagged["peak_stars"][1500]
    assert np.array_equal(flagged["probability"], two_fields["probability"])
    assert lcaccel.flag_shared_peaks(two_fields)["shared_peak"].sum() == 2
    assert len(lcaccel.flag_shared_peaks(two_fields[:0])) == 0
    with pytest.raises(InputError, match="keep"):
        lcaccel.flag_shared_peaks(two_fields, "field")


def test_the_flag_command(two_fields, tmp_path):
    two_fields.write(tmp_path / "results.csv")
    out = str(tmp_path / "flagged.parquet")
    assert main(["flag", str(tmp_path / "results.csv"), "--field", "chip", "-o", out]) == 0
    assert np.flatnonzero(Results.read(out)["shared_peak"]).tolist() == [0]
