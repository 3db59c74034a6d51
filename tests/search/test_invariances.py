"""Properties that must hold for any curve, on seeded simulations of every kind."""

import functools
from concurrent.futures import ThreadPoolExecutor

import lcaccel
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lcaccel import LightCurves, simulate
from lcaccel.kernels.features import feature_names

models = pytest.mark.parametrize("model", lcaccel.models.SHIPPED)
seeds = st.integers(0, 2**32)


@functools.cache
def sample():
    kinds = dict.fromkeys(
        set(simulate.KINDS) - {"binary_lens", "finite_source", "free_floating"}, 1
    )
    curves = simulate.field(150, dict(sorted(kinds.items())) | {"point_lens": 4}, seed=5).curves
    return curves[np.diff(curves.offsets) < 1000]


def changed(**columns):
    c = sample()
    own = {"time": c.time, "flux": c.value, "error": c.error, "band": c.band, "offsets": c.offsets}
    return LightCurves(**(own | columns))


def assert_same_scores(curves, model, reference=None):
    """Now and then a float rounds the other way, and a degenerate fit magnifies that."""
    reference = sample() if reference is None else reference
    got, expected = (lcaccel.classify(c, model)["probability"] for c in (curves, reference))
    assert np.quantile(np.abs(got - expected), 0.97) < 1e-4
    assert np.abs(got - expected).max() < 0.05


@models
@given(shift=st.floats(-3e6, 3e6))
def test_the_origin_of_time(model, shift):
    assert_same_scores(changed(time=sample().time + shift), model)


@models
@given(seed=seeds)
def test_each_bands_flux_scale(model, seed):
    c = sample()
    scale = 10 ** np.random.default_rng(seed).uniform(-30, 30, 6)[c.band]
    assert_same_scores(changed(flux=c.value * scale, error=c.error * scale), model)


@models
@given(seed=seeds)
def test_the_zero_of_a_difference_flux(model, seed):
    c = sample()
    offset = np.random.default_rng(seed).uniform(1e2, 1e3, 6)[c.band]
    assert_same_scores(changed(flux=c.value - offset), model, changed(flux=c.value - 100))


def test_only_the_amplitudes_depend_on_the_zero():
    total, moved = (lcaccel.features(changed(flux=sample().value + zero)) for zero in (0, -1))
    differ = {
        name
        for name in feature_names()
        if np.isclose(total[name], moved[name], rtol=1e-2, atol=1e-3).mean() < 0.95
    }
    assert differ == {"star_before", "amplitude", "amplitude_spread", "source_share"}


@models
@given(names=st.permutations("ugrizy"))
def test_the_order_of_the_bands(model, names):
    assert_same_scores(changed(band=np.array(names)[sample().band]), model)


@models
def test_magnitudes_or_fluxes(model):
    c = sample()
    floor = np.repeat(
        np.minimum.reduceat(c.value - 5 * c.error, c.offsets[:-1]), np.diff(c.offsets)
    )
    flux = c.value - floor
    assert_same_scores(
        changed(flux=None, mag=20 - 2.5 * np.log10(flux), error=2.5 / np.log(10) * c.error / flux),
        model,
        changed(flux=flux),
    )


def everything(curves, threads=None):
    """Return a row of numbers for each curve, from every native pass."""
    tables = [
        lcaccel.features(curves, threads=threads),
        lcaccel.fit(curves, threads=threads).table,
        *(lcaccel.classify(curves, model, threads) for model in lcaccel.models.SHIPPED),
    ]
    return np.transpose(
        [t[name] for t in tables for name in t.columns if t[name].dtype.kind == "f"]
    )


@given(seed=seeds)
def test_the_order_of_the_rows(seed):
    c = sample()
    curve = np.repeat(np.arange(len(c)), np.diff(c.offsets))
    order = np.lexsort([np.random.default_rng(seed).random(curve.size), curve])
    shuffled = changed(
        time=c.time[order], flux=c.value[order], error=c.error[order], band=c.band[order]
    )
    np.testing.assert_array_equal(everything(shuffled), everything(c))


@pytest.mark.parametrize("step", [0.05, 3, 400])
def test_tied_times_in_sorted_and_in_reversed_rows(step):
    c = sample()
    columns = {"time": c.time // step * step, "flux": c.value, "error": c.error, "band": c.band}
    backwards = LightCurves(
        **{k: v[::-1] for k, v in columns.items()}, offsets=c.offsets[-1] - c.offsets[::-1]
    )
    np.testing.assert_array_equal(everything(changed(**columns)), everything(backwards)[::-1])
    masks = (lcaccel.clip_isolated(x).mask for x in (changed(**columns), backwards))
    assert np.array_equal(next(masks), next(masks)[::-1])


@given(rows=st.lists(st.integers(0, 99), min_size=1, max_size=8))
def test_a_curve_does_not_depend_on_its_batch(rows):
    np.testing.assert_array_equal(everything(sample()[rows]), everything(sample())[rows])
    for kernel in (
        lambda c: lcaccel.periodogram(c, nyquist_factor=1).power,
        lcaccel.autocorrelation,
        lcaccel.sigma_clip,
    ):
        assert np.array_equal(kernel(sample()[rows])[-1], kernel(sample()[rows[-1]])[0])


@pytest.mark.parametrize("threads", [2, 3, 16])
def test_the_number_of_threads(threads):
    curves = sample()[np.arange(1000) % len(sample())]
    np.testing.assert_array_equal(everything(curves, threads), everything(curves, 1))
    for kernel in (
        lambda c, **k: lcaccel.periodogram(c, nyquist_factor=1, **k).power,
        lcaccel.reversal_correlation,
        lcaccel.sigma_clip,
        lcaccel.clip_isolated,
    ):
        assert np.array_equal(
            *(np.concatenate(list(kernel(curves, threads=n))) for n in (threads, 1))
        )


def test_calls_from_several_python_threads():
    parts = [sample()[start : start + size] for start in range(0, 90, 3) for size in (1, 40)]
    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(everything, parts))
    for got, part in zip(together, parts, strict=True):
        np.testing.assert_array_equal(got, everything(part))


@pytest.mark.parametrize("bands", [1, 2, 6, 17, 40])
@pytest.mark.parametrize("order", ["by time", "by band", "shuffled"])
def test_the_order_of_the_rows_at_every_length(order, bands):
    """The lengths lie on both sides of each change in the way that rows are grouped and sorted."""
    rng = np.random.default_rng(bands)
    for size in [7, 16, 17, 33, 64, 65, 129, 256, 257, 1000, 4096, 4097]:
        # Some times repeat, and others are too close for their leading bits to tell apart.
        time = np.sort(rng.integers(size, size=size) + 1e-4 * rng.integers(3, size=size))
        flux = rng.normal(size=size) + 20 * np.exp(-((8 * time / size - 4) ** 2))
        flux[rng.random(size) < 0.03] = np.nan
        band = rng.integers(bands, size=size)
        key = {"by time": time, "by band": band, "shuffled": rng.random(size)}[order]
        tidy = np.lexsort([flux, time, band])
        found, expected = (
            lcaccel.features(LightCurves(time[rows], flux=flux[rows], band=band[rows]))
            for rows in (np.argsort(key, kind="stable"), tidy[np.isfinite(flux[tidy])])
        )
        for name in feature_names():
            np.testing.assert_array_equal(found[name], expected[name], f"{name}, {size} points")
