import lcaccel
import numpy as np
import pytest
from astropy import stats
from hypothesis import given
from hypothesis import strategies as st
from lcaccel import InputError, LightCurves

from tests.samples import as_mags, event, noisy, paczynski


def mask_of(values, **options):
    values = np.asarray(values, float)
    curves = LightCurves(np.arange(values.shape[-1]), flux=values)
    return lcaccel.sigma_clip(curves, **options).mask.reshape(values.shape)


@pytest.mark.parametrize("size", [1, 2, 5, 16, 17, 100, 1001])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sigma": 2, "maxiters": None},
        {"sigma": 1.5, "maxiters": 1},
        {"sigma_lower": 1.2, "sigma_upper": 4, "cenfunc": "mean"},
    ],
)
def test_sigma_clip_matches_astropy(size, options):
    values = np.random.default_rng(size).standard_t(2, (60, size))
    values[::3] = values[::3].round(1) + 17  # ties
    expected = [stats.sigma_clip(row, **options).mask for row in values]
    assert np.array_equal(mask_of(values, **options), expected)


@given(st.lists(st.integers(-60, 60).map(lambda n: 2.0**n * (n % 3 - 1)), min_size=1, max_size=90))
def test_one_iteration_is_the_definition(values):
    values = np.array(values)
    distance, limit = np.abs(values - np.median(values)), 0.01 * values.std()
    clear = ~np.isclose(distance, limit, rtol=1e-6, atol=0)
    assert np.array_equal(mask_of(values, sigma=0.01, maxiters=1)[clear], (distance > limit)[clear])


def test_the_median_of_values_over_hundreds_of_octaves():
    values = 2.0 ** np.arange(-300, 301)
    limit = 2.0**-310 / values.std()
    assert np.flatnonzero(~mask_of(values, sigma=limit, maxiters=1)).tolist() == [300]


def test_clipping_that_rejects_every_point_ends():
    assert mask_of([0, 0, 10, 10], sigma=0.1, maxiters=None).all()


def test_the_mask_follows_the_rows_of_the_input():
    value = np.tile([10.0, 500, 11, 501], 10)
    value[[6, 9]] = 60, np.nan
    curves = LightCurves(-np.arange(40), flux=value, band=["g", "r"] * 20)
    for clip in (lcaccel.sigma_clip, lcaccel.clip_isolated):
        clipped = clip(curves)
        assert np.flatnonzero(clipped[0]).tolist() == [6, 9]
        assert clipped.curves.value.size == 38


@pytest.mark.parametrize("with_errors", [True, False])
def test_lone_spikes_and_dips_go(with_errors):
    time, value, error = noisy(400)
    value[[50, 200, 300]] += [30, -30, 1e6]
    mask = lcaccel.clip_isolated(
        LightCurves(time, flux=value, error=error if with_errors else None)
    ).mask
    assert mask[[50, 200, 300]].all()
    assert mask.sum() < 12


def test_the_isolated_rule_is_the_definition():
    value = np.random.default_rng(0).uniform(-1, 1, 500)
    value[5::25] += np.linspace(-5, 5, 20)
    limit = 3 * np.abs(np.diff(value))[np.abs(np.diff(value)) < 3.2].mean() * np.sqrt(np.pi) / 2
    left, right = value[1:-1] - value[:-2], value[1:-1] - value[2:]
    excess = np.maximum(np.minimum(left, right), -np.maximum(left, right))
    clear = np.abs(excess / limit - 1) > 0.05
    mask = lcaccel.clip_isolated(LightCurves(np.arange(500), flux=value)).mask[1:-1]
    assert np.array_equal(mask[clear], (excess > limit)[clear])
    assert mask.sum() >= 8


@pytest.mark.parametrize(("u0", "t_E"), [(0.1, 20), (0.001, 20), (0.02, 4)])
def test_a_sharp_peak_is_spared(u0, t_E):
    time = np.arange(200.0)
    flux = 100 * paczynski(time, 100, t_E, u0) + np.random.default_rng(0).normal(size=200)
    assert not lcaccel.clip_isolated(LightCurves(time, flux=flux, error=1)).mask[95:106].any()


@pytest.mark.parametrize("seed", range(10))
def test_the_peak_survives_uneven_sampling(seed):
    time, mag, error = event(seed)
    assert not lcaccel.clip_isolated(as_mags(time, mag, error)).mask[mag.argmin()]


def test_a_spike_on_an_event_goes():
    time = np.arange(200.0)
    flux = 100 * paczynski(time, 100, 20, 0.3) + np.random.default_rng(0).normal(size=200)
    flux[110] += 400
    assert lcaccel.clip_isolated(LightCurves(time, flux=flux, error=1)).mask[110]


@pytest.mark.parametrize(
    "options", [{"sigma": 0}, {"sigma": np.nan}, {"maxiters": 0}, {"cenfunc": np.mean}]
)
def test_wrong_arguments_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        mask_of([1, 2, 3], **options)
