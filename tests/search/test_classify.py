import lcaccel
import numpy as np
import pytest
from lcaccel import InputError, LightCurves, simulate
from lcaccel.classification import verdicts

from tests.samples import EPOCH, as_mags, event, paczynski, pulsator, ragged

TIME = np.arange(0, 900, 2.0)


def test_an_event_comes_with_its_fit_and_provenance():
    result = lcaccel.classify(as_mags(*event()))
    row = result[0]
    assert (row["verdict"], row["ongoing"], row["anomalous"]) == ("microlensing", False, False)
    assert (row["t0"] - EPOCH, row["t_E"], row["u0"]) == pytest.approx((200, 20, 0.1), rel=0.05)
    assert row["spread"] < 0.05
    assert result.meta["model"] == "default"
    assert result.meta["version"] == lcaccel.__version__


def test_a_candidate_gets_the_posterior_and_another_star_none():
    curves = ragged([pulsator(), event()], "mag")
    results, fits = lcaccel.classify(curves), lcaccel.fit(curves)
    for name in ("t0", "t_E", "t_E_low", "t_E_high", "u0", "rising", "anomaly"):
        assert np.isnan(results[name][0])
        assert results[name][1] == fits[name][1]


def test_the_verdicts_edges():
    p = np.array([np.nan, 0, 0.1999, 0.2, 0.7, 0.7001, 1])
    expected = ["unusable", "other", "other", "review", "review", "microlensing", "microlensing"]
    assert verdicts(p).tolist() == expected


def test_an_unfinished_event_is_ongoing():
    time, mag, error = event()
    row = lcaccel.classify(as_mags(time, mag, error).where(time < EPOCH + 203))[0]
    assert (row["verdict"], row["ongoing"]) == ("microlensing", True)


def test_a_formula_without_noise_is_an_event():
    for error in (None, 0.01):
        curve = LightCurves(TIME, flux=paczynski(TIME, 400, 30, 0.2), error=error)
        assert lcaccel.classify(curve)["verdict"][0] == "microlensing"


def test_binary_lenses_are_found_and_more_often_anomalous():
    points, binaries = (
        lcaccel.classify(simulate.field(100, kind, cadence=TIME, seed=11).curves)
        for kind in ("point_lens", "binary_lens")
    )
    assert (points["verdict"] == "microlensing").mean() > 0.8
    assert (binaries["verdict"] != "other").mean() > 0.8
    assert points["anomalous"].mean() < 0.1 < 0.4 < binaries["anomalous"].mean()


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("constant", "constant"),
        ("mira", "long-period"),
        ("dwarf_nova", "cataclysmic"),
        ("supernova", "supernova"),
        ("bumper", "eruptive"),
        ("quasar", "quasar"),
    ],
)
def test_mimics_are_rejected_and_named(kind, expected):
    cadence = None if kind == "quasar" else TIME  # Only its colours tell it from a Be star.
    result = lcaccel.classify(simulate.field(200, kind, cadence=cadence, seed=12).curves)
    names, counts = np.unique(result["other_class"], return_counts=True)
    assert names[counts.argmax()] == expected
    assert (result["verdict"] == "microlensing").mean() < 0.06


def test_a_pulsator_is_periodic():
    assert lcaccel.classify(as_mags(*pulsator()))["other_class"][0] == "periodic"


def test_a_second_band_that_disagrees_counts_against_an_event():
    noise = np.random.default_rng(0).normal(size=(50, TIME.size))
    band, signal = np.arange(TIME.size) % 2, 8 * paczynski(TIME, 400, 30, 0.4)
    shifted = np.where(band, 8 * paczynski(TIME, 425, 60, 0.4), signal)
    agree, differ = (
        lcaccel.classify(LightCurves(TIME, flux=flux + noise, error=1, band=band))["probability"]
        for flux in (signal, shifted)
    )
    assert np.median(agree) > 0.9
    assert np.median(differ) < 0.5


@pytest.mark.parametrize("model", lcaccel.models.SHIPPED)
def test_the_prior_moves_the_odds(model):
    curves = simulate.field(60, {"point_lens": 1, "supernova": 1}, cadence=TIME[::6], seed=3).curves
    low, high = (
        lcaccel.classify(curves, model, prior=p)["probability"].astype(float) for p in (1e-3, 1e-2)
    )
    middling = (low > 1e-2) & (high < 0.99)
    gain = (high / (1 - high + 1e-12) / (low / (1 - low + 1e-12)))[middling]
    assert middling.sum() > 3
    assert np.median(gain) == pytest.approx(10.09, rel=0.1)


def test_the_papers_model_is_the_mean_of_its_members_over_the_bands():
    model = lcaccel.models.load("belokurov03")
    assert [w.shape for w, _ in model.main.committee.layers] == [(10, 5, 5), (10, 1, 5)]
    bands = [event(), tuple(column[::3] for column in pulsator())]
    table = lcaccel.features(ragged(bands, "mag"))
    each = model.main.committee(np.transpose([table[name] for name in model.main.features]))[:, 0]
    time, mag, error = map(np.concatenate, zip(*bands, strict=True))
    both = LightCurves(time, mag=mag, error=error, band=np.arange(400) >= 300)
    assert lcaccel.classify(both, model)["probability"][0] == pytest.approx(
        each @ [0.75, 0.25], abs=1e-5
    )


@pytest.mark.parametrize("star", [event, pulsator])
def test_the_papers_inputs_are_their_definitions(star):
    time, mag, error = star()
    curve = LightCurves(time, flux=10 ** (-0.4 * mag), error=error * 10 ** (-0.4 * mag))
    keep, n = ~lcaccel.clip_isolated(curve).mask, lcaccel.clip_isolated(curve).curves.value.size
    time, y = time[keep], (curve.value - np.sort(curve.value)[149])[keep]
    acf, lag = np.correlate(y, y, "full")[n:] / (y @ y), np.arange(1, n)
    k = np.arange(1, n + 1)
    power = lcaccel.periodogram(LightCurves(time, flux=y), k / (2 * np.ptp(time)), False).power[0]
    mass = np.maximum(acf, 0) ** 2
    expected = {
        "x1": acf.max(),
        "x2": 1 / (1 + np.exp(y[y > 0].mean() / y[y < 0].mean())),
        "x3": np.convolve(y, y).max() / (y @ y),
        "x4": 1 / (1 + np.exp(-4 * np.average(k / n, weights=power))),
        "x5": np.sqrt(mass @ lag**2 / (mass.sum() + 0.5)) / n,
    }
    assert lcaccel.features(curve)[list(expected)][0] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "other"}, "default or belokurov03"),
        ({"model": 3}, "model"),
        ({"prior": 1}, "prior"),
        ({"prior": [0.1, 0.2]}, "shape"),
        ({"prior": [np.nan]}, "between 0 and 1"),
        ({"prior": "odds"}, "odds"),
        ({"variable_share": 0}, "variable_share"),
        ({"threads": 1.5}, "threads"),
    ],
)
def test_wrong_arguments_are_named(options, message):
    with pytest.raises(InputError, match=message):
        lcaccel.classify(as_mags(*event()), **options)


def test_the_labelled_survey_data(data_dir):
    """A guard against regressions. It is no measure of accuracy: the models trained on these."""
    curves = lcaccel.read(data_dir / "labelled" / "mag.parquet")
    labels = lcaccel.Results.read(data_dir / "labelled" / "objects.parquet")
    assert len(curves) == 12_220
    for model, cut, recall, passed in (
        ("default", 0.7, 0.88, 0.0015),
        ("belokurov03", 0.5, 0.75, 0.05),
    ):
        scores = lcaccel.train.score(curves, labels, model)
        called, is_event = scores["probability"] > cut, scores["label"] == "microlensing"
        assert called[is_event].mean() >= recall
        assert called[~is_event].mean() <= passed
        assert (called == (scores["unscreened"] > cut)).all() or model == "belokurov03"
