import multiprocessing
import os
from dataclasses import replace

import numpy as np
import pytest
from astropy.io import fits
from lcaccel import InputError
from lcaccel.trails import detect, evaluate
from lcaccel.trails.model import load_model
from lcaccel.trails.seeds import TEST
from lcaccel.trails.simulate import Burst, Defects, Scene, simulate


def near(results, burst, reach=3):
    return results[np.hypot(results["x"] - burst.x, results["y"] - burst.y) < reach]


def test_a_burst_is_found_and_measured(scene, image):
    (row,) = results = detect(image, drift=scene.speed)
    burst = scene.bursts[0]
    assert (row["x"], row["y"]) == pytest.approx((burst.x, burst.y), abs=1)
    assert row["excess_flux"] == pytest.approx(scene.excess_flux(burst), rel=0.1)
    assert row["duration"] == pytest.approx(0.3, rel=0.1)
    assert row["brightening"] == pytest.approx(9, rel=0.25)
    assert row["angle"] == pytest.approx(30, abs=0.5)
    assert row["has_host"]
    assert np.isnan(row["time"])
    assert results.meta["model_digest"] == load_model().digest


@pytest.mark.parametrize(
    ("convert", "gain"),
    [
        (lambda a: a.astype(">f4"), 1),
        (lambda a: np.asfortranarray(a * np.float64(1e-18)), 1e-18),
        (lambda a: a.astype(np.float64) + 1e10, 1),
        (lambda a: (a / 3 + 1000).astype(np.uint16), 1 / 3),
        (lambda a: (a / 4 - 9000).astype(np.int16), 1 / 4),
        (lambda a: a[None], 1),
        (lambda a: a.tolist(), 1),
    ],
)
def test_type_gain_and_sky_change_nothing(image, convert, gain):
    (usual,), (row,) = detect(image), detect(convert(image))
    assert (row["x"], row["y"]) == pytest.approx((usual["x"], usual["y"]), abs=0.3)
    assert row["excess_flux"] == pytest.approx(usual["excess_flux"] * gain, rel=0.02)


@pytest.mark.parametrize("fill", [0, np.nan])
def test_padding_changes_nothing(image, fill):
    (usual,), (row,) = detect(image), detect(np.pad(image, 300, constant_values=fill))
    assert (row["x"] - 300, row["y"] - 300) == pytest.approx((usual["x"], usual["y"]), abs=0.5)


def test_masked_pixels_are_ignored(scene, image):
    mask = np.random.default_rng(0).random(image.shape) < 0.01
    mask[:, 203] = mask[50:150, 300:420] = mask[:20] = True
    for fill in (np.nan, np.inf):
        (row,) = detect(np.where(mask, fill, image))
        assert row["excess_flux"] == pytest.approx(scene.excess_flux(scene.bursts[0]), rel=0.1)
    assert detect(np.ma.array(np.where(mask, 1e5, image), mask=mask))[0] == pytest.approx(
        row, nan_ok=True
    )
    mask[280:320, 170:230] = True
    assert not len(detect(np.ma.array(image, mask=mask)))


@pytest.mark.parametrize(
    "change",
    [
        {"angle": 0},
        {"angle": 90},
        {"angle": 135},
        {"seeing": 0.4},
        {"seeing": 2.4},
        {"drift": 3.0, "sagitta": 8, "concentric": False, "seeing": 0.5},
        {"shape": (330, 230)},
    ],
    ids=str,
)
def test_other_angles_and_telescopes(scene, change):
    other = replace(scene, **change)
    (row,) = near(detect(simulate(other, seed=1).variable), scene.bursts[0])
    assert row["excess_flux"] == pytest.approx(other.excess_flux(other.bursts[0]), rel=0.2)


@pytest.fixture(scope="module")
def wide():
    """Three bursts, and two equal trails whose ends overlap."""
    bursts = (
        Burst(x=900, y=900, magnitude=16, duration=0.1, time=4),
        Burst(x=899, y=400, magnitude=17, duration=1.0, time=9),
        Burst(x=1300, y=901, magnitude=15, duration=0.03, time=12),
    )
    ending = Burst(x=700, y=1300, magnitude=16, duration=0.6, time=14.7, delta_mag=0)
    overlap = (ending, replace(ending, time=0.3))
    scene = Scene(shape=(1800, 1800), drift=8.0, angle=200, depth=24, bursts=bursts + overlap)
    return scene, simulate(scene, seed=3).variable


def test_each_burst_is_reported_once_with_its_time(wide):
    scene, pixels = wide
    results = detect(pixels, exposure=15, direction="-x")
    assert len(results) == 3
    for burst in scene.bursts[:3]:
        (row,) = near(results, burst)
        assert row["time"] == pytest.approx(burst.time, abs=0.15)
    assert near(results, scene.bursts[1])["duration"] == pytest.approx(1.0, rel=0.05)
    backwards = detect(pixels, exposure=15, direction="+x")
    assert backwards["time"] == pytest.approx(15 - results["time"])


def test_a_dip_has_its_edges_and_its_host(small, small_images):
    results = detect(small_images.variable, exposure=10, direction="-x")
    assert sorted(results["kind"]) == ["burst", "dip"]
    (dip,) = results[results["kind"] == "dip"]
    assert (dip["ingress"], dip["egress"]) == pytest.approx((5.25, 6.75), abs=1 / small.speed)
    assert 0 < dip["ingress_error"] < 1 / small.speed
    assert dip["brightening"] == pytest.approx(-1, abs=0.1)
    assert dip["excess_flux"] == pytest.approx(-1.5 * small.rate(12), rel=0.1)
    assert dip["host_flux"] == pytest.approx(small.rate(12), rel=0.15)
    host = small_images.host_path(1, np.array([5.0]))[0]
    assert complex(dip["host_x"], dip["host_y"]) == pytest.approx(host, abs=1)


@pytest.mark.parametrize(
    "change",
    [
        {"drift": 5.5},
        {"scintillation": 0.1, "image_motion": 0.6},
        {"shake": 0.5, "clouds": 0.15},
        {"defects": Defects(column_offsets=0.5, amplifier_offsets=3)},
    ],
    ids=str,
)
def test_a_small_telescopes_frames_give_only_their_burst(small, change):
    burst = replace(small.bursts[0], delta_mag=-2.5)
    results = detect(simulate(replace(small, bursts=(burst,), **change), seed=2).variable)
    assert len(results) == len(near(results, burst)) == 1


@pytest.mark.parametrize(("magnitude", "duration"), [(14, 0.9), (17, 0.5)])
def test_an_occultation_is_found_on_a_trail_that_shows_no_end(scene, magnitude, duration):
    dip = replace(scene.bursts[0], magnitude=magnitude, duration=duration, delta_mag=np.inf)
    (row,) = detect(simulate(replace(scene, bursts=(dip,)), seed=1).variable, drift=scene.speed)
    assert row["kind"] == "dip"
    assert row["length"] == pytest.approx(duration * scene.speed, abs=1.5)


def count_rows(pixels):
    return len(detect(pixels, threads=2))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_does_not_hang(wide):
    rows, context = count_rows(wide[1]), multiprocessing.get_context("fork")
    child = context.Process(target=lambda: os._exit(count_rows(wide[1])), daemon=True)
    child.start()
    child.join(120)
    child.kill()
    assert child.exitcode == rows


def test_threads_change_nothing(wide):
    one, two = (detect(wide[1], threads=count) for count in (1, 2))
    for name in ("x", "y", "probability", "excess_flux"):
        assert one[name] == pytest.approx(two[name], rel=1e-4)


def test_a_flash_without_a_trail_is_flagged(scene):
    glint = replace(scene.bursts[0], host=False, duration=0.03)
    (row,) = detect(simulate(replace(scene, bursts=(glint,)), seed=1).variable)
    assert not row["has_host"]
    assert np.isnan(row["brightening"])


@pytest.mark.parametrize(
    ("shape", "duration"), [("exponential", 0.3), ("sinusoid", 0.2), ("sinusoid", 1.0)]
)
def test_variability_that_was_never_trained_on(scene, shape, duration):
    star = replace(scene.bursts[0], shape=shape, duration=duration)
    results = detect(simulate(replace(scene, bursts=(star,)), seed=1).variable)
    offset = (results["x"] - star.x + 1j * (results["y"] - star.y)) * np.exp(-1j * np.radians(30))
    assert len(results) >= 1
    assert np.abs(offset.imag).max() < 3


def test_defects_raise_no_alarm():
    defects = Defects(cosmic_rays=10, hot_pixels=200, bad_columns=2, satellites=1)
    images = [simulate(Scene(defects=defects, angle=17 * i), seed=i).variable for i in range(20)]
    assert len(detect(images)) == 0


def test_the_shipped_model_keeps_its_efficiency():
    find = evaluate.finder(load_model())
    for case in (evaluate.Case(14, 0.01, -2.5), evaluate.Case(20, 0.2, -2.5)):
        assert sum(row is not None for _, row in evaluate.outcomes(find, case, 25, seed=9)) >= 20
    assert np.count_nonzero(evaluate.alarms(find, 60, (TEST, 9))) <= 1


def test_the_excess_image_holds_the_burst_alone(scene, image, tmp_path):
    (row,) = detect(image, excess=tmp_path / "excess.fits")
    excess, truth = fits.getdata(tmp_path / "excess.fits"), simulate(scene, seed=1).expected_excess
    assert excess.sum() == pytest.approx(row["excess_flux"], rel=1e-4)
    assert np.corrcoef(excess.ravel(), truth.ravel())[0, 1] > 0.9


@pytest.mark.parametrize(
    ("pixels", "message"),
    [
        (np.zeros(100), "2-D"),
        (np.zeros((3, 100, 100)), "2-D"),
        (np.zeros((10, 100)), "64 pixels"),
        (np.zeros((100, 100), complex), "real numbers"),
        (np.broadcast_to(np.float32(0), (20_000, 20_000)), "limits"),
        (None, "array, a path"),
    ],
)
def test_what_is_not_an_image_is_refused(pixels, message):
    with pytest.raises(InputError, match=message):
        detect(pixels)


@pytest.mark.parametrize(
    "option",
    [
        {"threshold": 1},
        {"drift": -75},
        {"direction": "up"},
        {"device": "cuda:99"},
        {"threads": 0},
        {"angle": np.nan},
        {"fwhm": 0},
        {"length": "long"},
    ],
    ids=str,
)
def test_a_wrong_option_is_named(image, option):
    with pytest.raises(InputError, match=next(iter(option))):
        detect(image, **option)
