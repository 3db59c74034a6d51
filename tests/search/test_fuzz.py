"""Seeded fuzzing of the bindings and the model loader. `make sanitize` runs it under ASan."""

import io
import os
from pathlib import Path

import lcaccel
import numpy as np
import pytest
from lcaccel import InputError, LightCurves
from lcaccel.io.tables import joining
from lcaccel.models.files import read_model
from lcaccel.native import core

ROUNDS = int(os.environ.get("LCACCEL_FUZZ_ROUNDS", "400"))
ODD = [
    0,
    -0.0,
    1,
    -1,
    49.9,
    -49.9,
    5e-324,
    1e-300,
    1e-99,
    1e-40,
    1e14,
    -1e14,
    1e38,
    1e99,
    -1e99,
    1e308,
    np.inf,
    np.nan,
]


def odd_column(rng, size):
    style = rng.integers(7)
    column = [
        rng.normal(size=size) * 10.0 ** rng.integers(-12, 12),
        np.sort(rng.uniform(0, 1000, size)),
        rng.choice(ODD, size),
        np.full(size, rng.choice(ODD)),
        rng.integers(0, 3, size).astype(float),
        10.0 ** rng.uniform(-99, 99, size),
        1 / (np.abs(np.arange(size) - rng.uniform(0, size + 1)) + 1e-9),
    ][style]
    return np.where(rng.random(size) < rng.choice([0, 0, 0.05]), rng.choice(ODD, size), column)


def odd_curves(rng):
    sizes = rng.choice(
        [0, 1, 2, 3, 4, 5, 7, 15, 16, 17, 31, 33, 64, 100, 257, 700], rng.integers(1, 5)
    )
    time, value, error = (np.concatenate([odd_column(rng, n) for n in sizes]) for _ in range(3))
    with np.errstate(over="ignore"):
        value = value.astype(rng.choice(["f4", "f8"]))
    band = rng.integers(0, rng.choice([1, 2, 9, 300]), time.size)
    return LightCurves(
        time,
        **{rng.choice(["flux", "flux", "mag"]): value},
        error=[None, np.abs(error), np.ones(time.size)][rng.integers(3)],
        band=[None, band, np.sort(band)[::-1]][rng.integers(3)],
        offsets=np.r_[0, sizes.cumsum()],
    )


@pytest.fixture(autouse=True)
def with_any_times(monkeypatch):
    """Let through the times that would be refused, since the kernels must survive those too."""
    monkeypatch.setattr(joining, "checked", lambda curves: curves)


def test_any_values_give_defined_results():
    for seed in range(ROUNDS):
        rng = np.random.default_rng(seed)
        curves = odd_curves(rng)
        for model in lcaccel.models.SHIPPED:
            result = lcaccel.classify(curves, model)
            p = result["probability"]
            assert np.array_equal((p >= 0) & (p <= 1), result["status"] == "ok"), seed
        assert np.array_equal(lcaccel.fit(curves)["status"], lcaccel.features(curves)["status"])
        assert lcaccel.sigma_clip(curves, 0.5).mask.size == lcaccel.clip_isolated(curves).mask.size
        for own in (*lcaccel.autocorrelation(curves), *lcaccel.reversal_correlation(curves)):
            assert (np.abs(own) < 1.001).all(), seed
        given = np.abs(odd_column(rng, rng.choice([1, 5, 300])))
        even = np.arange(rng.integers(1, 500)) * 10.0 ** rng.uniform(-15, 6)
        # So many frequencies, so finely spaced, are searched by their bounds.
        span = np.nanmax(np.abs(curves.time.astype(float)), initial=1e-9).clip(0, 1e30)
        fine = (rng.choice([0, 3e4]) + np.arange(20_000.0 if seed % 16 == 0 else 0)) / (12 * span)
        for frequency in (None, given[np.isfinite(given)], even, fine):
            for power in lcaccel.periodogram(curves, frequency, seed % 2).power:
                assert np.isnan(power).all() or ((power >= 0) & (power <= 1)).all(), seed
            short = {"nyquist_factor": 9} if frequency is None and seed % 200 else {}
            best = lcaccel.best_periods(curves, frequency, peaks=3, **short)
            assert not (np.abs(best["false_alarm"] - 0.5) > 0.5).any(), seed


def test_the_bindings_refuse_columns_that_do_not_fit():
    junk = [None, "text", np.zeros((2, 3)), np.zeros(8)[::2], np.zeros(4, "i4"), np.zeros(0)]
    calls = [core.extents, core.features, core.fit, lambda c, n: core.correlate(c, True, n)]
    refused = 0
    for seed in range(ROUNDS):
        rng = np.random.default_rng(seed)
        columns = list(odd_curves(rng).columns)
        which = rng.integers(5)
        offsets = np.r_[0, rng.choice([-1, 0, 3, columns[1].size, 2**62, -(2**63)], 2)]
        shorter = None if columns[which] is None else columns[which][1:]
        columns[which] = [junk[rng.integers(len(junk))], shorter, offsets][rng.integers(3)]
        try:
            calls[seed % len(calls)](tuple(columns), 2)
        except ValueError:
            refused += 1
    assert refused > 0.7 * ROUNDS


def test_the_bindings_refuse_grids_that_do_not_fit():
    columns, one = LightCurves(range(9), flux=range(9)).columns, np.ones(1)
    for grids in [
        (one, one, np.array([0, -1]), None),
        (one, one, np.array([0, 2**40]), None),
        (one, one, np.array([0, 5, 9]), None),
        (one, np.ones(3), np.array([0, 5]), None),
        (one * np.nan, one, np.array([0, 5]), None),
        (one, -one, np.array([0, 5]), None),
        (one, one, np.array([0, 5]), np.ones(4)),
        (one, one, np.array([0, 2]), np.array([2.0, 1.0])),
    ]:
        with pytest.raises(ValueError, match=r"frequenc|grids"):
            core.periodogram(columns, grids, True, 0, 1)


@pytest.mark.parametrize("name", ["cascade-1", "belokurov03-1"])
def test_a_damaged_model_is_refused_or_runs(name, tmp_path):
    whole = (Path(__file__).parent / "models" / f"{name}.npz").read_bytes()
    arrays, refused = dict(np.load(io.BytesIO(whole))), 0
    for seed in range(ROUNDS):
        rng = np.random.default_rng(seed)
        if seed % 3 == 0:
            damaged = np.frombuffer(whole, "u1")[
                : rng.choice([len(whole), rng.integers(1, len(whole))])
            ].copy()
            damaged[rng.integers(damaged.size, size=3)] = rng.integers(256, size=3)
            damaged.tofile(tmp_path / "model.npz")
        else:
            key = "header" if seed % 3 == 1 else rng.choice(list(arrays))
            own = np.atleast_1d(arrays[key]).copy()
            if key == "header":
                own[rng.integers(own.size)] = rng.choice(list(b'0-9.e[]{}",x'))
            else:
                own = [
                    own[1:],
                    own[..., 1:],
                    own[None],
                    own.T,
                    odd_column(rng, own.size).reshape(own.shape),
                ][rng.integers(5)]
            np.savez(tmp_path / "model.npz", **(arrays | {key: own}))
        refused += 1
        try:
            model = read_model(tmp_path / "model.npz")
        except InputError:
            continue
        refused -= 1
        lcaccel.classify(odd_curves(rng), model).to_text()
    assert refused > 0.5 * ROUNDS
