"""`classify` on one thread, beside the yardstick's periodogram alone on the same curves."""

import functools
import subprocess
import sys

import lcaccel
import numpy as np
import pytest
from lcaccel import LightCurves, simulate

from bench.peers import noise, repeat, yardstick
from tests.samples import paczynski


@functools.cache
def survey_field(count, points, *, systematics=False):
    """Return time, flux and error of a field of 99% constant stars, each with its own times."""
    time = 58000 + noise(count, points, seed=7)[0]
    cadence = LightCurves(time, flux=np.ones_like(time))
    curves, truth = simulate.field(count, cadence=cadence, systematics=systematics, seed=7)
    return (time, curves.value.reshape(time.shape), curves.error.reshape(time.shape)), truth


def check_field(results, truth):
    called = results["verdict"] == "microlensing"
    assert called[truth["kind"] == "constant"].mean() < 0.005
    assert called[truth["visible"]].any() or truth["visible"].sum() < 3


@pytest.mark.parametrize(
    ("model", "points", "count", "target"),
    [
        ("default", 10, 30_000, None),
        ("default", 100, 30_000, 8),
        ("default", 1000, 4000, 8),
        ("default", 10_000, 400, 8),
        ("default", 40_000, 100, 8),
        ("belokurov03", 100, 30_000, 3),
        ("belokurov03", 1000, 4000, 2),
    ],
)
def test_survey_field(race, model, points, count, target):
    (time, flux, error), truth = survey_field(count, points)

    def ours():
        results = lcaccel.classify(LightCurves(time, flux=flux, error=error), model, threads=1)
        return results, results["probability"], results["verdict"]

    if points >= 100:
        check_field(ours()[0], truth)
    race(ours, yardstick(LightCurves(time, flux=flux)), target=target, per=count)


def as_magnitudes(columns):
    rest = {name: column for name, column in columns.items() if name != "flux"}
    flux = np.maximum(columns["flux"], 1e-3)
    error = np.minimum(1.086 * columns["error"] / flux, 5)
    return rest | {"mag": 18 - 2.5 * np.log10(flux), "error": error}


def as_float32(columns):
    return {name: c.astype("f4") if c.dtype.kind == "f" else c for name, c in columns.items()}


def reordered(columns, key):
    order = key.argsort(axis=1, kind="stable")
    return {name: np.take_along_axis(column, order, 1) for name, column in columns.items()}


def race_field(race, columns, *, target, systematics=False, band_names=None):
    """Race some form of `survey_field`. The yardstick gets it clean, sorted and in one band."""
    count, points = columns["error"].shape
    (time, flux, _), truth = survey_field(count, points, systematics=systematics)

    def ours():
        return lcaccel.classify(LightCurves(**columns, band_names=band_names), threads=1)

    check_field(ours(), truth)
    race(ours, yardstick(LightCurves(time, flux=flux)), target=target, per=count)


@pytest.mark.parametrize(
    ("variant", "target"),
    [
        ("magnitudes", None),
        ("float32", None),
        ("shared times", None),
        ("unsorted", 8),
        ("1% NaN", 8),
        ("systematics", None),
    ],
)
@pytest.mark.parametrize(("points", "count"), [(100, 30_000), (1000, 4000)])
def test_other_forms_of_the_field(race, points, count, variant, target):
    systematics = variant == "systematics"
    (time, flux, error), _ = survey_field(count, points, systematics=systematics)
    rng, columns = np.random.default_rng(0), {"time": time, "flux": flux, "error": error}
    if variant == "magnitudes":
        columns = as_magnitudes(columns)
    elif variant == "float32":
        columns = as_float32(columns)
    elif variant == "shared times":
        columns["time"] = time[0]
    elif variant == "unsorted":
        columns = reordered(columns, rng.random(time.shape))
    elif variant == "1% NaN":
        columns["flux"] = np.where(rng.random(flux.shape) < 0.01, np.nan, flux)
    race_field(race, columns, target=target, systematics=systematics)


# Roughly each band's share of the visits.
BANDS = {
    "Rubin": {"u": 0.07, "g": 0.1, "r": 0.22, "i": 0.22, "z": 0.2, "y": 0.19},
    "Roman": {"F087": 0.03, "F146": 0.94, "F213": 0.03},
}


@pytest.mark.parametrize("form", ["flux", "mag", "flux32", "mag32"])
@pytest.mark.parametrize("order", ["by time", "by band"])
@pytest.mark.parametrize(
    ("survey", "points", "count"),
    [("Rubin", 100, 30_000), ("Rubin", 1000, 4000), ("Roman", 40_000, 100)],
)
def test_bands(race, survey, points, count, order, form):
    (time, flux, error), _ = survey_field(count, points, systematics=False)
    names, shares = zip(*BANDS[survey].items(), strict=True)
    band = np.random.default_rng(0).choice(len(names), time.shape, p=shares).astype("u2")
    colour = np.linspace(0.5, 1.5, len(names))[band]
    columns = {"time": time, "flux": colour * flux, "error": colour * error, "band": band}
    if order == "by band":
        columns = reordered(columns, band)
    if form.startswith("mag"):
        columns = as_magnitudes(columns)
    if form.endswith("32"):
        columns = as_float32(columns)
    race_field(race, columns, target=8, band_names=names)


def test_labelled_set(race, data_dir):
    curves = lcaccel.read(data_dir / "labelled" / "mag.parquet")
    assert (lcaccel.classify(curves)["verdict"] == "microlensing").sum() > 150
    race(
        lambda: lcaccel.classify(curves, threads=1), yardstick(curves), target=2.5, per=len(curves)
    )


@pytest.mark.parametrize("lengths", ["mixed", "one of a million points", "a million curves"])
def test_extreme_shapes(race, lengths):
    rng = np.random.default_rng(0)
    sizes = {
        "mixed": (10 ** rng.uniform(1, 4.7, 400)).astype(int),
        "one of a million points": [10**6],
        "a million curves": np.full(10**6, 20),
    }[lengths]
    time, offsets = np.cumsum(rng.exponential(1, np.sum(sizes))), np.r_[0, np.cumsum(sizes)]
    time -= np.repeat(time[offsets[:-1]], sizes)
    curves = LightCurves(time, flux=rng.normal(size=time.size), offsets=offsets)
    part = curves[:20_000]
    assert (lcaccel.classify(part)["verdict"] == "microlensing").mean() < 0.002
    race(
        lambda: lcaccel.classify(curves, threads=1),
        yardstick(part),
        per=len(curves),
        peer_per=len(part),
        rounds=3,
    )


@pytest.mark.parametrize("height", [0, 30], ids=["constant", "event"])
def test_one_alert(race, height):
    (time,), (scatter,) = noise(1, 100)
    alert = {
        "time": time,
        "flux": scatter + height * paczynski(time, 500, 60, 0.2),
        "error": np.ones(100),
    }

    def ours():
        return lcaccel.classify(alert)["verdict"][0]

    assert ours() == ("microlensing" if height else "other")
    peer = yardstick(LightCurves(time, flux=alert["flux"]))
    race(repeat(ours, 500), repeat(peer, 500), target=1 / 3, per=500)


@pytest.mark.parametrize("kernel", ["classify", "periodogram", "fit"])
def test_two_threads_against_one(race, kernel):
    (time, flux, error), _ = survey_field(30_000, 100)
    curves = LightCurves(time, flux=flux, error=error)
    run = {
        "classify": lambda threads: lcaccel.classify(curves, threads=threads)["probability"],
        "periodogram": lambda threads: lcaccel.best_periods(curves, threads=threads)["power"],
        "fit": lambda threads: lcaccel.fit(curves, threads=threads)["chi2"],
    }[kernel]
    assert np.array_equal(run(1), run(2))
    race(lambda: run(2), lambda: run(1), target=1.7, per=len(curves))


@pytest.mark.parametrize(
    ("program", "target"),
    [("import numpy, lcaccel", 1 / 1.5), ("from lcaccel import classify", None)],
)
def test_import_against_numpy(race, program, target):
    def running(code):
        return lambda: subprocess.run([sys.executable, "-c", code], check=True)

    race(running(program), running("import numpy"), target=target, rounds=15)
