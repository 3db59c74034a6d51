"""Events and mimics on other cadences than OGLE's, and the features that judge them."""

import lcaccel
import numpy as np
import pytest
from lcaccel import LightCurves

from bench import trials
from tests.samples import paczynski, ragged

TIME = np.arange(0, 1000, 2.0)


def called(curves):
    return (lcaccel.classify(ragged(curves))["verdict"] == "microlensing").mean()


def features_of(flux, time=TIME, band=None):
    noise = np.random.default_rng(0).normal(size=time.size)
    return lcaccel.features(LightCurves(time, flux=flux + noise, error=1, band=band))[0]


@pytest.mark.parametrize("t_E", [0.06, 0.25, 1, 3])
def test_short_lenses_on_a_dense_cadence(t_E):
    assert called(trials.short_lenses(np.random.default_rng(1), 30, t_E)) >= 0.9


def test_free_floating_planets_are_found_and_flares_are_not():
    rng = np.random.default_rng(2)
    assert called(trials.free_floating_planets(rng, 40)) >= 0.85
    assert called(trials.flares(rng, 50)) <= 0.02


def test_two_hundred_follow_up_sites():
    assert called(trials.followed_up(np.random.default_rng(3), 30)) >= 0.95


@pytest.mark.parametrize("days", [10, 100, 3000])
@pytest.mark.parametrize("baseline", [0, 30])
def test_the_amount_of_baseline_and_its_zero_do_not_matter(days, baseline):
    time = np.arange(-days, days, 0.01)
    flux = baseline + 4 * (paczynski(time, 0, 1, 0.5) - 1)
    flux += np.random.default_rng(days).normal(size=time.size)
    assert lcaccel.classify(LightCurves(time, flux=flux, error=1))["verdict"] == ["microlensing"]


def test_the_binned_features_do_not_count_points():
    sparse, dense = (np.linspace(0, 1000, size) for size in (1000, 64_000))
    few = features_of(80 * paczynski(sparse, 500, 40, 0.3), sparse)
    many = features_of(10 * paczynski(dense, 500, 40, 0.3), dense)
    for name in ("event_bins", "baseline_bins", "binned_significance", "fall3_depth"):
        assert many[name] == pytest.approx(few[name], rel=0.2)


def test_the_amplitudes():
    gain, band = paczynski(TIME, 500, 40, 0.3), np.arange(TIME.size) % 2
    blended = features_of(200 * gain + 600)
    assert blended["star_before"] == 1
    assert blended["amplitude"] == pytest.approx((gain.max() - 1) / 4, rel=0.02)
    assert blended["source_share"] == pytest.approx(0.25, rel=0.1)
    coloured = features_of(200 * gain + np.where(band, 0, 200 * (np.e - 1)), band=band)
    assert coloured["amplitude_spread"] == pytest.approx(0.5, abs=0.05)
    difference = features_of(200 * (gain - 1))
    assert (difference["star_before"], difference["amplitude"]) == (0, 0)


def test_each_rival_wins_on_its_own_shape_alone():
    age = np.maximum(1 + 0.5 * (TIME - 500) / 30, 1e-9)
    dates = 59000 + TIME
    orbit = {"pi_E_N": 0.2, "pi_E_E": 0.1, "ra": 270, "dec": 30}
    shapes = {
        "disc": 2000 * lcaccel.magnification(TIME, 500, 8, 1.5, rho=3),
        "fireball": 200 * np.exp(-2 * np.log(age) ** 2),
        "burst": 300 / (np.exp((500 - TIME).clip(max=90) / 3) + np.exp((TIME - 500) / 30)),
        "parallax": 200 * lcaccel.magnification(dates, 59500, 120, 0.5, **orbit),
    }
    lens = features_of(100 * paczynski(TIME, 500, 40, 0.3))
    for name, flux in shapes.items():
        own = features_of(flux)
        assert own[f"{name}_evidence"] > 30 > 10 > lens[f"{name}_evidence"]
        assert own[f"{name}_cure"] > 0.5
    assert features_of(shapes["disc"])["disc_rho"] == pytest.approx(3, rel=0.25)
    assert features_of(shapes["fireball"])["fireball_skew"] == pytest.approx(0.5, rel=0.1)


def test_a_change_of_colour_shows_and_a_colour_does_not():
    band = np.arange(TIME.size) % 2
    coloured = features_of((50 + 100 * band) * paczynski(TIME, 500, 40, 0.3), band=band)
    changing = features_of(100 * paczynski(TIME, 500 + 3 * band, 40, 0.3), band=band)
    assert changing["colour_evidence"] > 50 > 0 > coloured["colour_evidence"]


def test_a_wandering_baseline_is_measured_against_the_height():
    event = 100 * (paczynski(TIME, 500, 20, 0.5) - 1)
    wave = 0.1 * event.max() * np.sqrt(2) * np.sin(TIME / 25)
    steady, wandering = features_of(event), features_of(event + wave)
    assert steady["baseline_wander"] < 0.01
    assert wandering["baseline_wander"] == pytest.approx(0.1, rel=0.3)
    assert wandering["residual_walk_size"] > 0.05 > 0.02 > steady["residual_walk_size"]
    assert steady["lens_over_walk"] > wandering["lens_over_walk"]
