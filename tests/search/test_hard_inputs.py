"""Inputs that break light-curve tools, through every public function."""

import multiprocessing
import subprocess
import sys
import warnings

import lcaccel
import numpy as np
import pyarrow as pa
import pytest
from astropy.utils.masked import Masked
from lcaccel import InputError, LightCurves

from tests.samples import EPOCH, PERIOD, as_mags, event, noisy, paczynski, pulsator, ragged

FREQUENCY = np.linspace(0.002, 3, 4000)


def numbers(table):
    return np.hstack([table[name] for name in table.columns if table[name].dtype.kind == "f"])


def fitted(curves):
    fits = lcaccel.fit(curves)
    return np.hstack([fits["chi2"] / 300, fits["t_E"] / (fits["t_E"] + fits["t_E_err"])])


PERIOD_COLUMNS = ["period", "power", "false_alarm", "amplitude"]
# Each gives numbers of order one that do not depend on the time's origin or the order of the rows.
FUNCTIONS = {
    "default": lambda c: lcaccel.classify(c)["probability"],
    "belokurov03": lambda c: lcaccel.classify(c, "belokurov03")["probability"],
    "periodogram": lambda c: lcaccel.periodogram(c, FREQUENCY).power[0],
    "best_periods": lambda c: numbers(lcaccel.best_periods(c, FREQUENCY)[PERIOD_COLUMNS]),
    "autocorrelation": lambda c: lcaccel.autocorrelation(c)[0],
    "reversal_correlation": lambda c: lcaccel.reversal_correlation(c)[0],
    "sigma_clip": lambda c: np.sort(lcaccel.sigma_clip(c).curves.value),
    "clip_isolated": lambda c: np.sort(lcaccel.clip_isolated(c).curves.value),
    "features": lambda c: numbers(lcaccel.features(c)[["x1", "x2", "x3", "x4", "x5", "skew"]]),
    "fit": fitted,
}

every_function = pytest.mark.parametrize("run", FUNCTIONS.values(), ids=FUNCTIONS)
both_stars = pytest.mark.parametrize("star", [pulsator, event])


def strided(column):
    return np.repeat(column, 2)[::2]


def frozen(column):
    return np.frombuffer(column.tobytes())


def unaligned(column):
    return np.frombuffer(b"x" + column.tobytes(), offset=1)


@every_function
@both_stars
@pytest.mark.parametrize("form", [lambda c: c.astype(">f8"), strided, frozen, unaligned, list])
def test_layouts_give_the_same_bits(run, star, form):
    assert np.array_equal(run(as_mags(*map(form, star()))), run(as_mags(*star())))


@every_function
@both_stars
def test_float32_values(run, star):
    time, mag, error = star()
    single = as_mags(time, mag.astype("f4"), error.astype("f4"))
    np.testing.assert_allclose(run(single), run(as_mags(time, mag, error)), atol=5e-3)


@every_function
@both_stars
def test_shuffled_rows_with_a_repeated_time(run, star):
    time, mag, error = star()
    time[40] = time[41]
    order = np.random.default_rng(0).permutation(300)
    shuffled = as_mags(time[order], mag[order], error[order])
    np.testing.assert_allclose(run(shuffled), run(as_mags(time, mag, error)), atol=1e-5)


def test_the_period_and_the_verdicts():
    curves = ragged([pulsator(), event()], "mag")
    assert lcaccel.best_periods(curves, FREQUENCY)["period"][0] == pytest.approx(PERIOD, rel=1e-3)
    for model in lcaccel.models.SHIPPED:
        assert lcaccel.classify(curves, model)["verdict"].tolist() == ["other", "microlensing"]


@every_function
@both_stars
@pytest.mark.parametrize("shift", [-EPOCH, -EPOCH - 1000])
def test_shifted_times(run, star, shift):
    time, mag, error = star()
    moved = run(as_mags(time + shift, mag, error))
    np.testing.assert_allclose(moved, run(as_mags(time, mag, error)), atol=1e-4)


@pytest.mark.parametrize("search", [lcaccel.classify, lcaccel.fit])
def test_t0_moves_with_the_times(search):
    time, mag, error = event()
    t0 = search(ragged([(time, mag, error), (time - EPOCH - 1000, mag, error)], "mag"))["t0"]
    assert t0[0] == pytest.approx(EPOCH + 200, abs=0.1)
    assert t0[0] - t0[1] == pytest.approx(EPOCH + 1000, abs=1e-5)


HOLE = np.arange(300) == 123
SPOILERS = {
    "np.ma": (1, lambda c: np.ma.array(np.where(HOLE, 1.0, c), mask=HOLE)),
    "astropy Masked": (1, lambda c: Masked(np.where(HOLE, 1.0, c), mask=HOLE)),
    "Arrow null": (1, lambda c: pa.array(c, mask=HOLE)),
    **{f"time {x}": (0, lambda c, x=x: np.where(HOLE, x, c)) for x in (np.nan, np.inf, 3.4e38)},
    **{f"mag {x}": (1, lambda c, x=x: np.where(HOLE, x, c)) for x in (np.nan, -np.inf, 99.99, -99)},
    **{
        f"error {x}": (2, lambda c, x=x: np.where(HOLE, x, c))
        for x in (np.nan, np.inf, 0, -1, 99.99, 9.999)
    },
}


@both_stars
@pytest.mark.parametrize("name", SPOILERS)
def test_a_bad_point_is_dropped_and_counted(star, name):
    columns, (which, spoil) = list(star()), SPOILERS[name]
    without = as_mags(*(column[~HOLE] for column in columns))
    columns[which] = spoil(columns[which])
    for run in FUNCTIONS.values():
        assert np.array_equal(run(as_mags(*columns)), run(without))
    for table in (f(as_mags(*columns)) for f in (lcaccel.classify, lcaccel.features, lcaccel.fit)):
        assert (table["n_points"][0], table["n_dropped"][0]) == (299, 1)


@every_function
def test_float32_julian_dates_are_refused_and_mjds_are_not(run):
    time, mag, error = event()
    with pytest.raises(InputError, match="float32"):
        run({"time": time.astype("f4"), "mag": mag, "error": error})
    mjd = (time - 2400000.5).astype("f4")
    assert np.array_equal(run(as_mags(mjd, mag, error)), run(as_mags(mjd.astype("f8"), mag, error)))


@pytest.mark.parametrize("columns", [{"mag": 17.3, "error": 0.02}, {"flux": 0.0}, {"flux": 0.1}])
def test_equal_values(columns):
    curve = LightCurves(np.arange(180.0), **{k: np.full(180, v) for k, v in columns.items()})
    with warnings.catch_warnings(action="error"):
        assert not lcaccel.periodogram(curve).power[0].any()
        assert np.isfinite(numbers(lcaccel.features(curve))).all()
        for model in lcaccel.models.SHIPPED:
            result = lcaccel.classify(curve, model)
            assert (result["verdict"][0], result["probability"][0]) == ("other", 0)


def test_negative_fluxes_are_kept():
    result = lcaccel.classify(LightCurves(range(5), flux=[-5, 3, 120, 4, -2], error=4))
    assert (result["n_points"][0], result["status"][0]) == (5, "ok")


def test_the_weighted_mean():
    table = lcaccel.features(LightCurves([0, 1], flux=[1, 3], error=[1, 2]))
    assert table["weighted_mean"][0] == pytest.approx(1.4)


@pytest.mark.parametrize(
    "run",
    [
        lcaccel.classify,
        lambda c: lcaccel.classify(c, "belokurov03"),
        lcaccel.features,
        lcaccel.best_periods,
        lambda c: lcaccel.fit(c).table,
        lambda c: lcaccel.fit(c).bands,
    ],
)
def test_zero_objects_give_every_column_and_type(run):
    none, one = run(LightCurves([], mag=[], offsets=[0])), run(as_mags(*event()))
    assert len(none) == 0
    assert [(n, none[n].dtype) for n in none.columns] == [(n, one[n].dtype) for n in one.columns]


def test_zero_objects_through_the_other_kernels():
    none = LightCurves([], mag=[], offsets=[0])
    for run in (
        lcaccel.periodogram,
        lcaccel.autocorrelation,
        lcaccel.sigma_clip,
        lcaccel.clip_isolated,
    ):
        assert len(run(none)) == 0


@pytest.mark.parametrize("chunks", [[3], [1, 0, 2], [1, 1, 1]])
def test_arrow_lists_with_nulls(chunks):
    lists = pa.array([[1.0, None, 3.0], None, []])
    column = pa.chunked_array(
        [lists[end - size : end] for size, end in zip(chunks, np.cumsum(chunks), strict=True)]
    )
    result = lcaccel.classify(pa.table({"time": column, "flux": column}))
    assert result["n_points"].tolist() == [2, 0, 0]
    assert set(result["verdict"]) == {"unusable"}


def test_bad_curves_get_a_status_and_leave_their_neighbours_alone():
    good, nan = event(), np.full(9, np.nan)
    bad = [(nan, nan, nan), tuple(c[:4] for c in good), (np.full(300, 5.0), *good[1:])]
    for model in lcaccel.models.SHIPPED:
        result = lcaccel.classify(ragged([bad[0], good, bad[1], good, bad[2]], "mag"), model)
        assert result["status"].tolist() == ["empty", "ok", "too_few_points", "ok", "no_time_span"]
        assert set(result["verdict"][::2]) == {"unusable"}
        assert set(result["probability"][1::2]) == set(
            lcaccel.classify(as_mags(*good), model)["probability"]
        )


def test_scratch_memory_carries_nothing_between_curves():
    time, flux, error = noisy(20_000)
    long, short = (time, flux + 9 * paczynski(time, 200, 20, 0.1), error), noisy(37)
    batch = ragged([long, long, short])
    for run in (
        lcaccel.features,
        lambda c, threads: lcaccel.best_periods(c, FREQUENCY, threads=threads),
    ):
        table = run(batch, threads=1)
        assert np.array_equal(numbers(table[:1]), numbers(table[1:2]), equal_nan=True)
        alone = run(ragged([short]), threads=1)
        assert np.array_equal(numbers(table[2:]), numbers(alone), equal_nan=True)


@pytest.mark.parametrize("model", lcaccel.models.SHIPPED)
def test_thirty_days_of_a_miras_rise(model):
    rng = np.random.default_rng(0)
    time = np.sort(rng.uniform(0, 30, (300, 40)))
    phase = rng.uniform(0.1, 0.35, (300, 1)) + time / rng.uniform(200, 450, (300, 1))
    mag = (
        13
        + rng.uniform(1, 3, (300, 1)) * np.cos(2 * np.pi * phase)
        + rng.normal(0, 0.02, time.shape)
    )
    assert (
        "microlensing"
        not in lcaccel.classify(LightCurves(time, mag=mag, error=0.02), model)["verdict"]
    )


def threaded_call():
    curves = ragged([event(seed) for seed in range(10)] * 60, "mag")
    return lcaccel.classify(curves, threads=2)["probability"].tolist()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_children_after_a_threaded_call(method):
    expected = threaded_call()
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply_async(threaded_call).get(timeout=120) == expected


@pytest.mark.parametrize("order", ["torch, lcaccel", "lcaccel, torch"])
def test_beside_torch(order):
    program = (
        f"import {order}; torch.ones(500, 500) @ torch.ones(500, 500)\n"
        "from tests.samples import event, ragged\n"
        "curves = ragged([event(seed) for seed in range(10)] * 60, 'mag')\n"
        "print(lcaccel.classify(curves, threads=2)['probability'].tolist())"
    )
    output = subprocess.check_output([sys.executable, "-c", program], text=True, timeout=300)
    assert output.strip() == str(threaded_call())
