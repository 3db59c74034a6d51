"""The native kernels against their definitions, and on odd shapes, NaN and nothing at all."""

import contextlib

import numpy as np
import pytest
from lcaccel.native import core
from scipy import ndimage, special

ODD = [np.nan, np.inf, -np.inf, 0, 1e30, -1e30, 1e-40]
SEEDS = range(40)
HAT = {"reach": 3, "sigma": 1.7, "most": np.inf, "noise": 1, "flicker": 0, "base": 0, "sign": 1}


def spoiled(rng, *shape, dtype=np.float32):
    values = rng.normal(0, 10 ** rng.uniform(0, 3), shape)
    odd = rng.random(shape) < rng.choice([0, 0.02, 0.5, 1])
    return np.where(odd, rng.choice(ODD, shape), values).astype(dtype)


def side(rng):
    return int(rng.choice([0, 1, 2, 3, 7, 16, 17, 33, 130]))


def refusal_unless(fit):
    return contextlib.nullcontext() if fit else pytest.raises(ValueError, match=r"must|need")


@pytest.mark.parametrize("seed", SEEDS)
def test_any_image_is_levelled_binned_and_scanned_or_refused(seed):
    rng = np.random.default_rng(seed)
    image = spoiled(rng, side(rng), side(rng))
    rows, columns = image.shape
    with refusal_unless(min(image.shape) > 1):
        assert core.bin_despiked(image, 2).shape == (rows // 2, columns // 2)
    for view in (image, image.T, image[::-1]):
        slope, width = rng.uniform(-2, 2), rng.choice([1, 2.3, 99])
        flicker = spoiled(rng, rng.integers(7))
        with refusal_unless(min(image.shape) > 1):
            found = core.scan_trails(view, slope, width, rng.uniform(-1, 5), flicker, side(rng), 2)
            assert found.shape[1] == 5
    with refusal_unless(min(image.shape) > 1):
        core.subtract_sky(image, spoiled(rng, 3, columns), 2 * rng.random(rows), 0.5, 2)
        assert not np.isinf(image).any()


@pytest.mark.parametrize("seed", SEEDS)
def test_strips_on_any_course_are_bilinear_or_unknown(seed):
    rng = np.random.default_rng(seed)
    image = rng.normal(size=rng.integers(2, 150, 2)).astype(np.float32)
    count, rows, columns = rng.integers(4), rng.integers(1, 12), side(rng)
    headings = np.exp(2j * np.pi * rng.random((count, 1)))
    courses = complex(*image.shape[::-1]) / 2 + headings * (np.arange(columns) - columns / 2)
    normals = 1j * headings[:, 0]
    places = courses[:, None] + normals[:, None, None] * (np.c_[:rows] - (rows - 1) / 2)
    expected = ndimage.map_coordinates(image, [places.imag, places.real], order=1, cval=np.nan)
    strips = core.cut_strips(image, courses, normals, rows)
    assert strips == pytest.approx(expected, abs=1e-4, nan_ok=True)

    wild = rng.random(courses.shape) < 0.05
    courses.real[wild] = rng.choice(ODD[:3] + ODD[4:6], wild.sum())
    normals.imag[:1] = rng.choice(ODD)
    strips = core.cut_strips(spoiled(rng, *image.shape), courses, normals, rows)
    assert np.isnan(strips.swapaxes(1, 2)[1:][wild[1:]]).all()


def test_a_strip_bridges_a_masked_column_and_not_a_masked_band():
    image = np.tile(np.arange(80, dtype=np.float32), (20, 1))
    image[:, 20], image[:, 40:43] = np.nan, np.nan
    course = np.arange(5.5, 70) + 10j
    strip = core.cut_strips(image, course[None], np.array([1j]), 3)[0, 1]
    expected = np.where((course.real > 39) & (course.real < 43), np.nan, course.real)
    assert strip == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize("seed", SEEDS)
def test_box_means_leave_out_what_is_unknown(seed):
    rng = np.random.default_rng(seed)
    values, width = rng.normal(size=(rng.integers(3), side(rng))), side(rng)
    values[rng.random(values.shape) < 0.3] = rng.choice(ODD[:3])
    with refusal_unless(width):
        means = core.box_means(values, width, 2)
        assert means.shape == (len(values), max(values.shape[1] - width + 1, 0))
        for (row, first), mean in np.ndenumerate(means):
            box = values[row, first : first + width]
            box = box[np.isfinite(box)]
            assert mean == pytest.approx(box.mean() if len(box) > 1 else np.nan, nan_ok=True)


@pytest.mark.parametrize("length", [2, 9, 40])
def test_the_hat_is_the_best_of_all_on_its_grid(length):
    def hat(start, end):
        return special.ndtr((along - start) / 1.7) - special.ndtr((along - end) / 1.7)

    along, grid = np.arange(100.0), np.linspace(-3, 3, 21)
    change = 8 * hat(30.4, 30.4 + length) + np.random.default_rng(0).normal(size=100)
    trials = [(a, b) for a in 30 + grid for b in 30 + length + grid if b - a > 0.31]
    gains = np.array([(hat(*t) @ change) ** 2 / (hat(*t) @ hat(*t)) / 2 for t in trials])
    best = trials[gains.argmax()]
    start, end, height, norm, errors = core.fit_hat(change, start=30, end=30 + length, **HAT)
    assert (start, end) == pytest.approx(best)
    assert norm == pytest.approx(hat(*best) @ hat(*best), rel=1e-3)
    assert height == pytest.approx(hat(*best) @ change / norm, rel=1e-3)
    spread = np.average((np.array(trials) - best) ** 2, axis=0, weights=np.exp(gains - gains.max()))
    assert errors[:2] == pytest.approx(np.sqrt(spread), rel=0.05)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_hat_of_any_numbers_keeps_to_its_grid(seed):
    rng = np.random.default_rng(seed)
    options = HAT | {rng.choice(list(HAT)[1:]): rng.choice(ODD)}
    change = spoiled(rng, side(rng), dtype=np.float64)
    start, end, *_ = core.fit_hat(change, start=5, end=12, **options)
    assert abs(start - 5) < 3.001
    assert abs(end - 12) < 3.001
