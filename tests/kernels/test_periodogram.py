import astropy.units as u
import lcaccel
import numpy as np
import pytest
from astropy.timeseries import LombScargle
from lcaccel import InputError, LightCurves

from tests.samples import PERIOD, as_mags, noisy, pulsator, ragged


def least_squares(time, value, error, frequency, fit_mean=True):
    """The definition: the share of chi-square that a sinusoid removes."""
    y = (value - np.average(value, weights=error**-2.0)) / error
    power = []
    for f in frequency:
        phase = 2 * np.pi * f * (time - time[0])
        columns = [np.sin(phase), np.cos(phase)]
        if fit_mean:
            columns = [np.sin(phase), np.sin(phase / 2) ** 2, np.ones_like(phase)]
        design = np.transpose(columns) / error[:, None]
        model = design @ np.linalg.lstsq(design, y, rcond=1e-12)[0]
        power.append(model @ model / (y @ y))
    return np.array(power)


def power_of(time, value, error, frequency, **options):
    curve = LightCurves(time, flux=value, error=error)
    return lcaccel.periodogram(curve, frequency, **options).power[0]


@pytest.mark.parametrize("fit_mean", [True, False])
@pytest.mark.parametrize("size", [4, 7, 16, 33, 100, 257, 1000, 3000])
@pytest.mark.parametrize("first", [1, 0.5, 777.3])
def test_within_1e_4_of_the_peak(size, first, fit_mean):
    curve = noisy(size)
    frequency = (first + np.arange(2 * size)) / 1600
    probe = np.unique(np.r_[0:6, 2 * size - 4 : 2 * size, 0 : 2 * size : 1 + size // 40])
    power = power_of(*curve, frequency, fit_mean=fit_mean)
    exact = least_squares(*curve, frequency[probe], fit_mean)
    assert np.abs(power[probe] - exact).max() < 1e-4 * exact.max()


@pytest.mark.parametrize("count", [1, 2, 15, 16, 17, 170, 171, 213, 341, 342, 5429, 5430, 12000])
def test_every_mesh_size(count):
    time, value, error = noisy(60)
    frequency = 0.01 + np.arange(count) / 2000
    exact = LombScargle(time, value, error).power(frequency, method="cython")
    assert np.abs(power_of(time, value, error, frequency) - exact).max() < 1e-4 * exact.max()


@pytest.mark.parametrize("fit_mean", [True, False])
@pytest.mark.parametrize("normalization", ["standard", "model", "log", "psd"])
@pytest.mark.parametrize("with_errors", [True, False])
def test_matches_astropy(normalization, fit_mean, with_errors):
    time, mag, error = pulsator()
    error = error * np.linspace(0.5, 2, 300) if with_errors else None
    frequency = np.linspace(0.001, 4, 6000)
    oracle = LombScargle(time - time[0], mag, error, fit_mean=fit_mean)
    exact = oracle.power(frequency, method="cython", normalization=normalization)
    power = lcaccel.periodogram(as_mags(time, mag, error), frequency, fit_mean, normalization).power
    assert np.abs(power[0] - exact).max() < 1e-4 * exact.max()


def test_a_strong_signal_just_outside_the_grid_does_not_leak_in():
    time, _, error = noisy(1000)
    frequency = np.arange(1, 1001) / 1600
    for outside in np.linspace(0.7, 1.7, 12):
        value = np.sin(2 * np.pi * outside * time)
        exact = LombScargle(time, value, error).power(frequency, method="cython")
        assert np.abs(power_of(time, value, error, frequency) - exact).max() < 1e-4 * exact.max()


RNG = np.random.default_rng(3)
ILL_CONDITIONED = {
    "nearly even": np.arange(200) + RNG.normal(0, 1e-4, 200),
    "even": np.arange(200.0),
    "one cluster": RNG.uniform(0, 0.01, 200),
    "a cluster and a stray": np.r_[RNG.uniform(0, 0.01, 199), 300],
    "two clusters": np.r_[RNG.uniform(0, 0.001, 100), RNG.uniform(50, 50.001, 100)],
}


@pytest.mark.parametrize("fit_mean", [True, False])
@pytest.mark.parametrize("name", ILL_CONDITIONED)
def test_ill_conditioned_sampling(name, fit_mean):
    _, value, error = noisy(200)
    time, frequency = ILL_CONDITIONED[name], np.arange(1, 801) / 400
    exact = least_squares(time, value, error, frequency, fit_mean)
    assert np.abs(power_of(time, value, error, frequency, fit_mean=fit_mean) - exact).max() < 1e-3


@pytest.mark.parametrize(
    "frequency",
    [
        np.linspace(0, 3, 700),
        np.geomspace(1e-3, 30, 900),
        np.linspace(0.01, 3, 700, dtype=np.float32),
        np.linspace(3, 0.01, 700),
        np.random.default_rng(0).uniform(0, 2, 800),
        np.array([2.0, 0, 1e4, 2.0]),
    ],
    ids=["from zero", "logarithmic", "float32", "falling", "shuffled", "few"],
)
def test_any_grid_matches_the_direct_sum(frequency):
    curve = noisy(300)
    result = lcaccel.periodogram(ragged([curve]), frequency)
    exact = least_squares(*curve, frequency.astype(float))
    assert np.array_equal(result.frequency[0], frequency)
    assert result.power[0].min() >= 0
    assert np.abs(result.power[0] - exact).max() < 1e-4 * exact.max()


def test_many_points_on_few_frequencies():
    curve, frequency = noisy(200_000), np.arange(1, 41) / 1600
    exact = LombScargle(*curve).power(frequency, method="cython")
    assert np.abs(power_of(*curve, frequency) - exact).max() < 1e-4 * exact.max()


@pytest.mark.parametrize(
    "options", [{}, {"samples_per_peak": 3, "minimum_frequency": 0.1, "maximum_frequency": 4}]
)
def test_the_default_grid_is_astropys(options):
    curves = [noisy(size) for size in (20, 150)]
    result = lcaccel.periodogram(ragged(curves), **options)
    for i, curve in enumerate(curves):
        frequency, exact = LombScargle(*curve).autopower(method="cython", **options)
        np.testing.assert_allclose(result.frequency[i], frequency)
        assert np.abs(result.power[i] - exact).max() < 1e-4 * exact.max()


@pytest.mark.parametrize("size", [20, 151, 300])
def test_the_default_grid_has_astropys_length(size):
    curves = [noisy(size, seed=seed) for seed in range(60)]
    lengths = [len(own) for own in lcaccel.periodogram(ragged(curves)).frequency]
    assert lengths == [len(LombScargle(*curve).autofrequency()) for curve in curves]


@pytest.mark.parametrize("stray", [[], [300.0]], ids=["a cluster", "and a stray"])
def test_singular_frequencies_stay_exact_however_many(stray):
    time = np.r_[np.random.default_rng(0).uniform(0, 1e-3, 50_000), stray]
    value = np.minimum(time * 2e3 - 1, 1) ** 2
    frequency = np.linspace(0.001, 0.5, 5000)
    probe = np.s_[7::499]
    exact = least_squares(time, value, np.ones_like(time), frequency[probe])
    np.testing.assert_allclose(power_of(time, value, None, frequency)[probe], exact, atol=1e-4)


def test_what_cannot_be_summed_exactly_is_refused():
    time, value, error = noisy(100_000)
    error[0] *= 1e-9
    with pytest.raises(InputError, match="curve 0 falls on one or two phases"):
        power_of(time, value, error, 100 + np.arange(100_000) / 1600)


def test_each_band_has_its_own_zero_point():
    time, mag, error = pulsator()
    band, frequency = np.arange(300) % 3, np.linspace(0.01, 4, 8000)
    curves = LightCurves(time, mag=mag + 2.0 * band, error=error, band=band)
    best = lcaccel.best_periods(curves, frequency)
    assert best["period"][0] == pytest.approx(PERIOD, rel=1e-3)
    assert best["power"][0] > 0.9


def test_frequencies_may_carry_a_unit():
    curve, frequency = noisy(50), np.linspace(0.1, 2, 40)
    in_hours = power_of(*curve, frequency / 24 / u.hour)
    np.testing.assert_allclose(in_hours, power_of(*curve, frequency), atol=1e-5)


def test_curves_without_information():
    curves = LightCurves([np.nan, 1, 5, 5, 5], flux=[1, 2, 1, 2, 3], offsets=[0, 1, 2, 5])
    power = np.asarray(lcaccel.periodogram(curves, [0.1, 0.2]).power)
    np.testing.assert_array_equal(power, [[np.nan] * 2, [0, 0], [0, 0]])
    assert [len(own) for own in lcaccel.periodogram(curves).power] == [0, 0, 0]
    assert np.isnan(lcaccel.best_periods(curves, [0.1, 0.2])["period"]).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"frequency": [1, np.nan]}, "finite"),
        ({"frequency": [-1, 1]}, "not negative"),
        ({"frequency": [[1, 2]]}, "1-D"),
        ({"frequency": [1, 2] * u.m}, "unit"),
        ({"frequency": [1, 2], "nyquist_factor": 2}, "nyquist_factor"),
        ({"normalization": "other"}, "normalization"),
        ({"samples_per_peak": 0}, "samples_per_peak"),
        ({"minimum_frequency": 2, "maximum_frequency": 1}, "below"),
        ({"maximum_frequency": 1e9}, "limit"),
        ({"threads": 0}, "threads"),
    ],
)
def test_wrong_arguments_are_named(options, message):
    with pytest.raises(InputError, match=message):
        lcaccel.periodogram(ragged([noisy(20)]), **options)
