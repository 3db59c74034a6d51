import lcaccel
import numpy as np
import pytest
from astropy.timeseries import LombScargle
from lcaccel import InputError, LightCurves, Results
from lcaccel.cli import main

from tests.samples import PERIOD, as_mags, catalogued_periods, noisy, pulsator, ragged


def nightly(size, seed=0, hours=3.0):
    """Return times from the ground: some hours of each night, in four seasons."""
    rng = np.random.default_rng([seed, size])
    days = rng.integers(0, 200, size) + 365 * rng.integers(0, 4, size)
    return np.sort(59000 + days * 0.99726957 + rng.uniform(0, hours / 24, size))


def sawtooth(phase):
    """Return magnitudes from 0 to 1 that brighten in a seventh of the cycle."""
    return np.interp(phase % 1, [0, 6 / 7, 1], [0, 1, 0])


def eclipses(phase, second):
    return sum(
        depth * np.exp(-0.5 * (((phase - at + 0.5) % 1 - 0.5) / 0.06) ** 2)
        for at, depth in ((0, 0.6), (0.5, second))
    )


def observed(time, mag, seed=0, **more):
    noise = np.random.default_rng(seed).normal(0, 0.02, time.size)
    return LightCurves(time, mag=17 + mag + noise, error=0.02, **more)


GRIDS = {
    "even": np.arange(1, 60_001) / 6000,
    "fine and narrow": np.linspace(2.9, 3.2, 30_000),
    "from an octave up": np.linspace(0.9, 9, 50_000),
    "listed": np.geomspace(0.5, 6, 80_000),
    "short": np.linspace(0.01, 4, 800),
}


@pytest.mark.parametrize("options", [{}, {"fit_mean": False}, {"normalization": "psd"}], ids=str)
@pytest.mark.parametrize("grid", GRIDS)
def test_a_callers_grid_gives_its_own_highest_peaks(grid, options):
    curves = [noisy(size, seed, 1400) for size in (30, 120, 400) for seed in range(3)]
    for seed, hours in enumerate([0.1, 1, 6]):
        time, (_, noise, error) = nightly(300, seed, hours), noisy(300, seed)
        curves += [(time, noise, error), (time, noise + time / 300, error)]
        curves.append((time, noise + 9 * sawtooth(time / 0.3321), error))
    time, noise, error = noisy(200)
    curves.append((np.r_[time[:100], 1.4e5 + time[100:]] / 100, noise, error))
    batch, frequency = ragged(curves), GRIDS[grid]
    best = lcaccel.best_periods(batch, frequency, peaks=3, **options)
    for i, power in enumerate(lcaccel.periodogram(batch, frequency, **options).power):
        padded = np.r_[0, power, 0]
        tops = np.sort(power[(power > padded[:-2]) & (power >= padded[2:])])[::-1]
        places = np.searchsorted(frequency, best["frequency"][i])
        assert np.array_equal(frequency[places], best["frequency"][i])
        np.testing.assert_allclose(power[places], tops[:3], atol=1e-4 * tops[0])
        np.testing.assert_allclose(best["power"][i], tops[:3], atol=1e-4 * tops[0])


def test_sparse_sawteeth_are_told_from_their_daily_aliases():
    periods = np.random.default_rng(0).uniform(0.4, 0.8, 60)
    ranked = highest = 0
    for seed, period in enumerate(periods):
        time = nightly(50, seed, hours=1.5)
        curve = observed(time, sawtooth(time / period), seed)
        ranked += lcaccel.best_periods(curve)["period"][0] == pytest.approx(period, rel=1e-4)
        on_grid = lcaccel.best_periods(curve, np.arange(1, 40_000) / 7000)
        highest += on_grid["period"][0] == pytest.approx(period, rel=1e-4)
    assert ranked >= 50
    assert ranked > highest + 5


@pytest.mark.parametrize(("cadence", "period"), [(1, 7.3), (0.0204, 0.21), (1e-7, 3.3e-6)])
def test_even_sampling_gives_the_lowest_of_its_aliases(cadence, period):
    time = np.delete(np.arange(900), np.s_[300:420]) * cadence
    best = lcaccel.best_periods(observed(time, sawtooth(time / period)))
    assert best["period"][0] == pytest.approx(period, rel=1e-3)


def test_the_range_can_be_set_and_further_periods_are_distinct():
    curve = as_mags(*pulsator())
    assert lcaccel.best_periods(curve, maximum_frequency=2)["frequency"][0] <= 2
    assert lcaccel.best_periods(curve, minimum_frequency=3)["frequency"][0] >= 3
    best = lcaccel.best_periods(curve, peaks=12)
    assert best["period"][0, 0] == pytest.approx(PERIOD, rel=1e-5)
    assert np.diff(np.sort(best["frequency"][0])).min() > 0.3 / 400
    assert best["false_alarm"].shape == best["alias"].shape == (1, 12)


@pytest.mark.parametrize("size", [6, 40, 1000])
@pytest.mark.parametrize("normalization", ["standard", "psd"])
def test_the_false_alarm_is_astropys(size, normalization):
    curves, frequency = [noisy(size, seed) for seed in range(20)], np.arange(1, 601) / 2000
    curves += [(t, y + 8 / size**0.5 * np.sin(t), e) for t, y, e in curves]
    best = lcaccel.best_periods(ragged(curves), frequency, normalization=normalization)
    for curve, row in zip(curves, best, strict=True):
        oracle = LombScargle(*curve)
        power = oracle.power(row["frequency"], method="cython")
        expected = oracle.false_alarm_probability(
            power, minimum_frequency=0, maximum_frequency=0.3, samples_per_peak=1000
        )
        assert row["false_alarm"] == pytest.approx(expected, rel=3e-3, abs=0)


@pytest.mark.parametrize(
    ("period", "flagged"),
    [(1, True), (0.99727, True), (0.5, True), (365.25, True), (0.97, False), (250, False)],
)
def test_the_day_and_the_year_are_flagged(period, flagged):
    time = nightly(400, hours=9)
    best = lcaccel.best_periods(observed(time, 0.3 * np.sin(2 * np.pi * time / period)))
    assert best["alias"].tolist() == [flagged]


def test_each_band_has_its_amplitude():
    time, band = nightly(301), np.array(["g", "r", "r"] * 100 + ["z"])
    half = np.where(band == "g", 0.4, 0.25)
    curve = observed(time, half * np.sin(2 * np.pi * time / 0.61) + (band == "g"), band=band)
    row = lcaccel.best_periods(curve)[0]
    assert (row["amplitude_g"], row["amplitude_r"]) == pytest.approx((0.8, 0.5), abs=0.02)
    assert (row["band"], row["amplitude"]) == ("r", row["amplitude_r"])
    assert np.isnan(row["amplitude_z"])
    named = lcaccel.best_periods(curve, bands=["g", "u"])
    assert "amplitude_r" not in named
    assert np.isnan(named["amplitude_u"]).all()


@pytest.mark.parametrize("as_flux", [False, True])
@pytest.mark.parametrize(
    ("shape", "period", "doubled", "orbital"),
    [
        (lambda phase: eclipses(phase, 0.4), 1.7, True, 1.7),
        (lambda phase: eclipses(phase, 0.6), 0.85, False, 1.7),
        (sawtooth, 1.7, False, np.nan),
        (lambda phase: 0.3 * np.sin(2 * np.pi * phase), 1.7, False, np.nan),
    ],
    ids=["unequal minima", "equal minima", "sawtooth", "sine"],
)
def test_binaries_get_their_doubled_period(shape, period, doubled, orbital, as_flux):
    time = nightly(400)
    curve = observed(time, shape(time / 1.7))
    if as_flux:
        curve = LightCurves(time, flux=10 ** (-0.4 * curve.value))
    row = lcaccel.best_periods(curve)[0]
    assert (row["period"], row["doubled"]) == (pytest.approx(period, rel=1e-4), doubled)
    assert row["orbital_period"] == pytest.approx(orbital, rel=1e-4, nan_ok=True)


def test_noise_is_no_binary():
    best = lcaccel.best_periods(ragged([noisy(60, seed, span=40) for seed in range(100)]))
    assert np.isnan(best["orbital_period"]).all()
    assert not best["doubled"].any()


def test_curves_without_a_period_say_why():
    time = [np.nan, 1, 2.3, 3.1, *[5] * 6, *range(6)]
    curves = LightCurves(time, flux=[*range(10), *[3] * 6], offsets=[0, 1, 4, 10, 16])
    best = lcaccel.best_periods(curves)
    assert best["status"].tolist() == ["empty", "too_few_points", "no_time_span", "ok"]
    assert np.isnan([best["period"], best["false_alarm"], best["amplitude"]]).all()
    with pytest.raises(InputError, match="too_few_points"):
        lcaccel.plot_folded(curves, 1)


def test_the_command_gives_the_functions_table(tmp_path):
    for seed in range(2):
        rows = np.transpose(pulsator(seed))
        np.savetxt(tmp_path / f"{seed}.csv", rows, delimiter=",", header="time,mag,mag_err")
    output = tmp_path / "periods.ecsv"
    assert main(["periods", str(tmp_path / "*.csv"), "-o", str(output)]) == 0
    written, direct = Results.read(output), lcaccel.best_periods(lcaccel.read(tmp_path / "*.csv"))
    np.testing.assert_allclose(written["period"], PERIOD, rtol=1e-5)
    for name in ("false_alarm", "amplitude", "alias", "status"):
        assert written[name].tolist() == direct[name].tolist()


def test_the_folded_plot_puts_maximum_light_at_phase_0():
    (ax,) = lcaccel.plot_folded(as_mags(*pulsator())).axes
    phase, mag = ax.lines[1].get_data()
    assert np.abs(mag - 18 + 0.3 * np.cos(2 * np.pi * phase)).max() < 0.1
    assert ax.yaxis_inverted()


def test_real_pulsators(data_dir):
    objects, curves = catalogued_periods(data_dir / "labelled")
    right = np.abs(lcaccel.best_periods(curves)["period"] / objects["period"] - 1) < 0.01
    assert right[objects["label"] == "pulsating"].mean() > 0.9
    assert right[objects["survey"] == "SDSS-S82"].mean() > 0.9
