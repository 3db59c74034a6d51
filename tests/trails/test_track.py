"""Measuring the track, stage by stage, and refusing frames that have none."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
from lcaccel.trails import detect, direction, measure_tracks, ridges, tracing
from lcaccel.trails.frame import Frame
from lcaccel.trails.simulate import Burst, Defects, Scene, simulate
from lcaccel.trails.survey import Known, survey
from lcaccel.trails.track import Track


def frame_of(scene, pixels):
    return Frame.of((pixels - np.float32(scene.sky_level)) / np.float32(scene.noise), scene.noise)


def track_of(scene, seed=2, **given):
    return measure_tracks(simulate(scene, seed=seed).variable, **given)[0]


def test_the_autocorrelation_nominates_the_trails_beside_a_satellite(small, small_images):
    y, x = np.indices(small.shape)
    streak = 1e4 * np.exp(-((x + y - 500) ** 2) / 20, dtype=np.float32)
    binned = frame_of(small, small_images.variable + streak).binned
    found = direction.nominees(direction.autocorrelation(binned, direction.richest_tiles(binned)))
    assert sorted(math.degrees(ridge.angle) for ridge in found[:2]) == pytest.approx(
        [-45, 20], abs=1
    )


def test_stretches_lie_on_trails_and_points_are_counted_in_tracked_frames(small, small_images):
    angle = math.radians(20)
    trailed = frame_of(small, small_images.variable)
    tracked = frame_of(small, simulate(small, seed=2, tracking=True).variable)
    tiles = direction.richest_tiles(trailed.binned)
    places = ridges.find_stretches(trailed, tiles, angle, 3.0).place
    assert np.abs(places[:, None] - small_images.host_path(2, np.linspace(0, 10, 999))).min() < 0.3
    assert ridges.count_points(trailed, tiles, angle, 1.8) < 3
    assert ridges.count_points(tracked, tiles, angle, 1.8) > 30


def test_a_trace_crosses_a_dip_to_both_ends(small, small_images):
    seed, *ends = small_images.host_path(1, np.array([2.0, 10, 0]))
    frame = frame_of(small, small_images.variable)
    (found,) = tracing.trace(frame, np.array([seed]), Track(angle=0.3, fwhm=3.3), 0.3)
    assert found.ends == pytest.approx(ends, abs=1)
    assert found.flux * small.noise == pytest.approx(small.rate(12) / small.speed, rel=0.12)


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"drift": 4.0},
        {"angle": 90},
        {"defects": Defects(column_offsets=0.5, row_offsets=0.3, amplifier_offsets=3)},
        {"sagitta": 5, "concentric": False},
        {"seeing": 9.0, "drift": 20.0},
    ],
    ids=str,
)
def test_direction_length_width_and_bend(small, change):
    scene = replace(small, **change)
    track = track_of(scene, exposure=10)
    assert (track["angle"] - scene.angle + 90) % 180 == pytest.approx(90, abs=0.6)
    assert track["length"] == pytest.approx(scene.length, abs=0.4 * scene.fwhm)
    assert track["drift"] == pytest.approx(scene.speed, rel=0.02)
    assert track["fwhm"] == pytest.approx(1.1 * scene.fwhm, rel=0.15)
    assert track["bend"] == pytest.approx(scene.sagitta, abs=0.25 * scene.fwhm)
    assert track["searchable"]


def test_trails_about_a_pole_turn_across_the_frame(small):
    scene = replace(small, shape=(900, 900), sagitta=0.3)
    _, track = survey(simulate(scene, seed=2).variable, Known())
    turning = (track.turning * np.exp(1j * math.radians(scene.angle))).imag
    assert turning == pytest.approx(8 * scene.sagitta / scene.length**2, rel=0.15)


def test_what_the_stars_share_is_told_from_what_each_has(small):
    calm, rough = track_of(small), track_of(replace(small, scintillation=0.3))
    shared = track_of(replace(small, shake=0.5, clouds=0.2))
    assert rough["scintillation"] > 2.5 * calm["scintillation"]
    assert max(calm["transparency"], rough["transparency"], calm["wobble"]) < 0.04
    assert shared["transparency"] == pytest.approx(0.25, rel=0.5)
    assert 0.12 < shared["wobble"] < 0.5


@pytest.mark.parametrize(
    "scene",
    [
        Scene(defects=Defects(bad_columns=8, satellites=2)),
        Scene(bursts=(Burst(x=256, y=256, magnitude=14, duration=1.0, time=2),)),
    ],
)
def test_columns_bursts_and_single_ends_are_not_taken_for_the_length(scene):
    track = track_of(scene, seed=0)
    assert track["angle"] == pytest.approx(30, abs=0.3)
    assert np.isnan(track["length"])


def test_a_given_track_is_used_and_recorded_without_detections(small_images):
    results = detect(small_images.non_variable, angle=200, length=121, fwhm=3.25)
    (track,) = json.loads(results.meta["tracks"])
    assert len(results) == 0
    assert (track["angle"], track["length"], track["fwhm"]) == pytest.approx(
        (20, 121, 3.25), abs=0.3
    )


@pytest.mark.parametrize(
    ("change", "tracking", "message"),
    [
        ({}, True, "tracked"),
        ({"defects": Defects(satellites=2, bad_columns=3)}, True, "tracked"),
        ({"star_density": 0, "bursts": (), "defects": Defects(cosmic_rays=30)}, False, "dark"),
        ({"star_density": 0, "bursts": (), "sky": 15}, False, "flat"),
        ({"drift": 2.8}, False, "28 pixels long"),
        ({"sagitta": 12, "concentric": False}, False, "bend by"),
    ],
    ids=str,
)
def test_a_frame_that_cannot_be_searched_says_why_and_has_no_rows(small, change, tracking, message):
    pixels = simulate(replace(small, **change), seed=2, tracking=tracking).variable
    with pytest.warns(UserWarning, match=message):
        assert len(detect(pixels)) == 0


@pytest.mark.parametrize("fill", [1.0, np.nan])
def test_a_blank_image_has_no_trails(fill):
    with pytest.warns(UserWarning, match="no star trails"):
        assert len(detect(np.full((300, 300), fill))) == 0
