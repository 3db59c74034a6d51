"""Each kernel on one thread, beside its fastest peer. Every benchmark checks its answer first."""

import lcaccel
import light_curve
import nifty_ls
import numpy as np
import pytest
import scipy.fft
import torch
from astropy import stats
from astropy.timeseries import LombScargle
from lcaccel import LightCurves

from bench.peers import noise, yardstick
from tests.kernels.test_committee import random_layers

SHIPPED = (len(lcaccel.models.load().main.features), 96, 48, 9)
POINTS = 1_000_000  # in each batch


def check_power(time, value, error, frequency, power, fit_mean=True):
    probe = slice(None, None, 1 + frequency.size * time.size // 10**7)
    oracle = LombScargle(time, value, error, fit_mean=fit_mean)
    exact = oracle.power(frequency[probe], method="cython")
    assert np.abs(power[probe] - exact).max() < 1e-4 * power.max()


@pytest.mark.parametrize("fit_mean", [False, True], ids=["fixed mean", "floating mean"])
@pytest.mark.parametrize(("points", "target"), [(10, None), (100, 7), (1000, 5), (10_000, 4)])
def test_periodogram(race, points, target, fit_mean):
    time, value = noise(POINTS // max(points, 50), points)
    frequency = np.arange(1, 2 * points + 1) / 4000

    def ours():
        return lcaccel.periodogram(LightCurves(time, flux=value), frequency, fit_mean, threads=1)

    check_power(time[0], value[0], None, frequency, ours().power[0], fit_mean)
    race(
        ours,
        yardstick(LightCurves(time, flux=value)),
        target=target if not fit_mean else None,
        per=len(time),
    )


def rough_search(points, count):
    """Return light-curve's search. It has no weights and no floating mean, so it does less work."""
    return light_curve.Periodogram(
        peaks=1, resolution=4, max_freq_factor=count / (2 * points), nyquist="average", fast=True
    )


@pytest.mark.parametrize("own_grid", [True, False], ids=["given grid", "ranked"])
@pytest.mark.parametrize(("curves", "points"), [(1, 500), (100, 500), (100, 50), (20, 5000)])
def test_best_periods(race, curves, points, own_grid):
    (time, value), count = noise(curves, points), 100_000
    error = np.random.default_rng(0).uniform(0.5, 2, time.shape)
    batch, frequency = LightCurves(time, flux=value * error, error=error), np.arange(1, count + 1)
    frequency = frequency / 4000
    rough = rough_search(points, count)
    singles = [(t, y, None) for t, y in zip(time.astype("f4"), value.astype("f4"), strict=True)]

    def ours():
        return lcaccel.best_periods(batch, frequency if own_grid else None, threads=1)

    if own_grid:
        powers = lcaccel.periodogram(batch, frequency).power
        assert np.array_equal(ours()["frequency"], frequency[np.argmax(powers, axis=1)])
    race(
        ours,
        lambda: rough.many(singles, n_jobs=1, sorted=True, check=False),
        target=10 if own_grid and points == 500 else 2,
        per=curves,
        rounds=5 if curves > 1 else 30,
    )


@pytest.mark.parametrize("peer", ["nifty-ls", "light-curve"])
@pytest.mark.parametrize(("points", "count"), [(500, 100_000), (1_000_000, 2_000_000)])
def test_long_periodogram(race, points, count, peer):
    (time,), (value,) = noise(1, points)
    error = np.random.default_rng(0).uniform(0.5, 2, points)
    frequency = np.arange(1, count + 1) / 4000

    def ours():
        return lcaccel.periodogram(LightCurves(time, flux=value, error=error), frequency, threads=1)

    def nifty():
        nifty_ls.lombscargle(
            time, value, error, fmin=frequency[0], fmax=frequency[-1], Nf=count, nthreads=1
        )

    rough = rough_search(points, count)
    singles = time.astype("f4"), value.astype("f4")
    check_power(time, value, error, frequency, ours().power[0])
    race(
        ours,
        nifty if peer == "nifty-ls" else lambda: rough(*singles, sorted=True, check=False),
        target=2,
        rounds=3,
    )


@pytest.mark.parametrize("reversal", [False, True], ids=["auto", "reversal"])
@pytest.mark.parametrize("points", [100, 1000, 10_000])
def test_correlation(race, points, reversal):
    value = noise(POINTS // points, points)[1].astype("f4")
    time, size = np.arange(points, dtype=float), scipy.fft.next_fast_len(2 * points - 1, real=True)
    kernel = lcaccel.reversal_correlation if reversal else lcaccel.autocorrelation

    def ours():
        return kernel(LightCurves(time, flux=value), threads=1)

    def peer():
        x = scipy.fft.rfft(value - value.mean(axis=1, keepdims=True), size)
        return scipy.fft.irfft(x * (x if reversal else x.conj()), size)

    expected = peer()[0, :points] / (points * value[0].var())
    np.testing.assert_allclose(ours()[0][:points], expected, atol=1e-5)
    race(ours, peer, target=2, per=len(value))


@pytest.mark.parametrize("points", [100, 1000, 10_000])
def test_sigma_clip(race, points):
    value = np.random.default_rng(0).standard_t(8, (POINTS // points, points))
    time = np.arange(points, dtype=float)

    def ours():
        return lcaccel.sigma_clip(LightCurves(time, flux=value), threads=1).mask

    def peer():
        return stats.sigma_clip(value, axis=1).mask

    assert np.array_equal(ours(), peer().ravel())
    race(ours, peer, target=4, per=len(value))


@pytest.mark.parametrize(
    ("members", "sizes"), [(10, (5, 5, 1)), (5, SHIPPED)], ids=["5-5-1", "the default model"]
)
def test_committee(race, members, sizes):
    torch.set_num_threads(1)
    committee = lcaccel.Committee(random_layers(members, sizes))
    layers = [(torch.tensor(w).mT, torch.tensor(b)[:, None]) for w, b in committee.layers]
    x = np.random.default_rng(0).normal(size=(20_000, sizes[0])).astype("f4")

    def peer():
        y = torch.from_numpy(x).expand(members, -1, -1)
        for depth, (weight, bias) in enumerate(layers):
            y = torch.baddbmm(bias, y.sigmoid_() if depth else y, weight)
        return y

    np.testing.assert_allclose(committee.logits(x), peer().permute(1, 0, 2), atol=1e-4)
    race(lambda: committee.logits(x, threads=1), peer, target=2, per=len(x))


@pytest.mark.parametrize("points", [100, 1000])
def test_clip_isolated_against_numpy(race, points):
    time, value = noise(POINTS // points, points)
    value[:, 50] += 30

    def ours():
        return lcaccel.clip_isolated(LightCurves(time, flux=value), threads=1).mask

    def peer():  # the bare rule, which spares no peak
        steps = np.diff(value)
        limit = 3 * 1.05 * np.median(np.abs(steps), axis=1, keepdims=True)
        return (np.minimum(steps[:, :-1], -steps[:, 1:]) > limit) | (
            np.minimum(-steps[:, :-1], steps[:, 1:]) > limit
        )

    assert (ours().reshape(value.shape)[:, 1:-1] == peer()).mean() > 0.99
    race(ours, peer, target=2, per=len(value))


def test_logarithmic_grid_against_astropy(race):
    (time,), (value,) = noise(1, 500)
    frequency = np.geomspace(1e-3, 25, 20_000)

    def ours():
        return lcaccel.periodogram(LightCurves(time, flux=value), frequency, threads=1)

    check_power(time, value, None, frequency, ours().power[0])
    race(ours, lambda: LombScargle(time, value).power(frequency), target=2, rounds=2)


@pytest.mark.parametrize("points", [100, 1000])
def test_all_features(race, points):
    time, value = noise(200_000 // points, points)
    curves = LightCurves(time, flux=value)
    assert np.isfinite(lcaccel.features(curves)["x4"]).all()
    race(lambda: lcaccel.features(curves, threads=1), yardstick(curves), per=len(curves))
