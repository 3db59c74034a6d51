import lcaccel
import numpy as np
import pytest
from lcaccel import InputError, LightCurves, Results, simulate
from lcaccel.cli import main
from lcaccel.simulate import lensing
from lcaccel.simulate.star import Star, red_noise
from lcaccel.simulate.visibility import points_stand_out, stands_out

from tests.samples import as_mags, noisy, pulsator

TIME = np.arange(0, 900, 2.0)


@pytest.mark.parametrize("kind", simulate.KINDS)
def test_every_kind_is_finite_and_seeded(kind):
    first, again, other = (simulate.field(12, kind, seed=seed) for seed in (1, 1, 2))
    assert np.isfinite(first.curves.value).all()
    assert (first.curves.error > 0).all()
    assert np.array_equal(first.curves.value, again.curves.value)
    assert not np.array_equal(first.curves.value[:20], other.curves.value[:20])
    assert np.isfinite(first.truth["t_E"]).all() == (kind in lensing.LENSES)


def test_constant_stars_scatter_by_their_errors():
    curves = simulate.field(50, "constant", cadence=TIME, systematics=False).curves
    assert np.std((curves.value - 1) / curves.error) == pytest.approx(1, abs=0.02)


def test_the_fit_recovers_the_truth():
    curves, truth = simulate.field(100, "point_lens", cadence=TIME, systematics=False)
    fits = lcaccel.fit(curves)
    for name in ("t0", "t_E"):
        assert np.median(np.abs(fits[name] - truth[name]) / fits[f"{name}_err"]) < 1.2


def test_a_free_floating_planet_is_brief_and_flat_topped():
    time = np.linspace(-30, 30, 6001)
    star = Star(time, np.ones(time.size), np.ones(time.size), np.zeros(time.size, int))
    flatness = []
    for seed in range(40):
        excess = lensing.draw_event(np.random.default_rng(seed), star, "free_floating", 1, 0).excess
        flatness.append((excess > 0.8 * excess.max()).sum() / (excess > 0.2 * excess.max()).sum())
    assert np.median(flatness) > 0.5  # a point source has 0.3 at most


def test_a_signal_that_shows_only_in_the_means_is_visible_unless_the_baseline_wanders():
    rng, time = np.random.default_rng(0), np.arange(20_000) / 100
    host = Star(time, 1 + rng.normal(size=time.size), np.ones(time.size), np.zeros(time.size, int))
    excess = 1.5 * np.exp(-(((time - 100) / 3) ** 2))
    assert stands_out(host, excess)
    assert not points_stand_out(host, excess)
    assert not stands_out(host._replace(flux=host.flux + red_noise(rng, time, 5)), excess)


def test_parallax_leaves_the_peak_and_skews_the_wings():
    time = np.array([-100, 0, 100.0])
    gains = np.array(
        [lensing._with_parallax(np.random.default_rng(s), time, 0, 100, 0.3) for s in range(50)]
    )
    np.testing.assert_allclose(gains[:, 1], lcaccel.magnification([0], 0, 100, 0.3)[0], rtol=1e-4)
    assert np.median(np.abs(gains[:, 0] - gains[:, 2])) > 0.01


def test_red_noise_has_a_damped_random_walks_correlation():
    walks = np.array(
        [red_noise(np.random.default_rng(s), np.array([0, 10.0]), 10) for s in range(4000)]
    )
    np.testing.assert_allclose(np.cov(walks.T), [[1, np.exp(-1)], [np.exp(-1), 1]], atol=0.07)


def test_injection_keeps_the_hosts_own_points():
    time, mag, error = pulsator()
    curves, truth = simulate.inject(as_mags(time, mag, error).named(["star"]), t_E=2)
    far = np.abs(time - truth["t0"][0]) > 100
    assert (curves.ids.tolist(), truth["t_E"].tolist()) == (["star"], [2])
    np.testing.assert_allclose(
        curves.value[far], 10 ** (-0.4 * (mag - np.median(mag)))[far], rtol=1e-3
    )


def test_injection_keeps_the_names_of_the_bands():
    time, flux, _ = noisy(40)
    host = LightCurves(time, flux=flux, band=["r", "g"] * 20, offsets=[0, 39, 40])
    curves = simulate.inject(host).curves
    assert curves.band_names[curves.band].tolist() == ["r", "g"] * 20


def test_wrong_arguments_are_named():
    with pytest.raises(InputError, match="point_lens"):
        simulate.field(3, "comet")
    with pytest.raises(InputError, match="no usable point"):
        simulate.inject(LightCurves([1], flux=[np.nan]))


def test_the_command_writes_curves_and_labels(tmp_path):
    out, truth = str(tmp_path / "curves.parquet"), str(tmp_path / "truth.csv")
    assert (
        main(
            [
                "simulate",
                "-o",
                out,
                "--truth",
                truth,
                "--count",
                "30",
                "--kind",
                "point_lens",
                "mira",
            ]
        )
        == 0
    )
    assert len(lcaccel.read(out)) == 30
    assert set(Results.read(truth)["label"]) == {"microlensing", "long-period"}
    assert main(["simulate", "-o", out, "--into", out]) == 1
    assert main(["simulate", "-o", str(tmp_path / "more.csv"), "--into", out]) == 0
    assert len(lcaccel.read(tmp_path / "more.csv")) == 30
