"""From a proposal to a row: the scan, the fit, the host and its phase."""

import math
from dataclasses import replace

import numpy as np
import pytest
from lcaccel.trails import evidence, hosts, proposals, search, stars
from lcaccel.trails.frame import Frame
from lcaccel.trails.measure import Guess, fit_event
from lcaccel.trails.strips import cross_section
from lcaccel.trails.track import Track
from scipy import special

TRACK = Track(angle=0.5, fwhm=4.0, length=200.0)
MIDDLE, HEADING = 200 + 190j, np.exp(0.5j)


def drawn(*segments, seed=0, track=TRACK):
    """Unit noise, and straight pieces of trail as (first, last, offset across, flux)."""
    y, x = np.indices((380, 400))
    local = (x + 1j * y - MIDDLE) * np.exp(-1j * track.angle)
    pixels = np.random.default_rng(seed).normal(size=x.shape)
    for first, last, across, flux in segments:
        along = special.ndtr((local.real - first) / 1.7) - special.ndtr((local.real - last) / 1.7)
        pixels += flux * along * cross_section(local.imag - across, 4.0)
    return Frame.of(pixels.astype(np.float32), 1.0)


def at(along, length, sign=1):
    return Guess(MIDDLE + along * HEADING, 0.5, length, sign)


@pytest.mark.parametrize("angle", [0, 0.5, -1.0, math.pi / 2])
@pytest.mark.parametrize(("length", "change"), [(2, 40), (40, 10), (12, -20)])
def test_the_scan_proposes_an_event_and_not_the_trails_ends(angle, length, change):
    track = replace(TRACK, angle=angle)
    frame = drawn((-100, 100, 0, 20), (-length / 2, length / 2, 0, change), track=track)
    found, unjudged = proposals.propose(frame, track, 5.0)
    assert abs(found.place[0] - MIDDLE) < 2 + length / 3
    assert not len(proposals.propose(drawn((-100, 100, 0, 20), track=track), track, 5.0)[0].place)
    assert (np.sign(found.score[0]), unjudged) == (np.sign(change), 0)


def test_the_scan_puts_an_event_on_its_trail_when_the_wings_score_as_well():
    # The event is a little wider than its trail, as in a moment of poor seeing.
    frame = drawn((-100, 100, 0, 3000), *[(-15, 15, across, 2000) for across in (-0.7, 0.7)])
    found, _ = proposals.propose(frame, TRACK, 5.0)
    assert abs(((found.place[0] - MIDDLE) / HEADING).imag) < 1


def test_the_scan_passes_over_flicker_and_counts_what_it_cuts(monkeypatch):
    frame = drawn((-100, 100, 0, 500), *[(x, x + 6, 0, 250) for x in (-60, 0, 60)])
    assert not len(proposals.propose(frame, replace(TRACK, flicker=(0.1,) * 5), 5.0)[0].place)
    every = len(proposals.propose(frame, TRACK, 5.0)[0].place)
    monkeypatch.setattr(proposals, "MAX_IN_PATCH", 2)
    found, unjudged = proposals.propose(frame, TRACK, 5.0)
    assert (len(found.place), unjudged) == (2, every - 2)
    assert every >= 3


@pytest.mark.parametrize("change", [12, -12])
def test_a_top_hats_edges_are_unbiased_and_their_errors_honest(change):
    quiet = replace(TRACK, flicker=(0.001,) * 5)
    frames = (drawn((-100, 100, 0, 12), (-9, 11, 0, change), seed=seed) for seed in range(30))
    events = [fit_event(frame, quiet, at(0, 24, np.sign(change))) for frame in frames]
    misses = np.array([((event.edge(-1) - MIDDLE) / HEADING).real + 9 for event in events])
    assert abs(misses.mean()) < 0.3
    assert misses.std() == pytest.approx(np.mean([e.errors[0] for e in events]), rel=0.4)
    assert np.mean([event.flux for event in events]) == pytest.approx(20 * change, rel=0.08)


def test_a_sharp_hit_does_not_fill_the_psf():
    frame = drawn((-100, 100, 0, 12), (-1, 1, 0, 200))
    assert fit_event(frame, TRACK, at(0, 5)).fill == pytest.approx(1, abs=0.08)
    frame = drawn((-100, 100, 0, 12))
    frame.pixels[190, 200] += 200
    assert search.examine(frame, TRACK, at(0, 5)) is None


def test_a_faint_cosmic_ray_along_a_trail_is_sharper_than_a_burst():
    burst, hit = drawn((-100, 100, 0, 10), (-4, 4, 0, 14)), drawn((-100, 100, 0, 10))
    track = MIDDLE + np.arange(-4, 5) * HEADING
    hit.pixels[track.imag.round().astype(int), track.real.round().astype(int)] += 9
    real, false = (
        evidence.weigh(frame, TRACK, fit_event(frame, TRACK, at(0, 8)), 10, None)
        for frame in (burst, hit)
    )
    assert real > 0
    assert false < -5


def test_a_host_must_pass_through_its_event():
    for across, expected in ((0, 3), (3.5, np.nan)):
        frame = drawn((-100, 100, across, 3), (-2, 2, 0, 80))
        host = hosts.find_host(frame, TRACK, fit_event(frame, TRACK, at(0, 5)))
        assert host.flux == pytest.approx(expected, rel=0.25, nan_ok=True)


def test_a_faint_trail_under_a_far_brighter_flash_is_chance():
    frame = drawn((-100, 100, 0, 2), (-2, 2, 0, 2000))
    assert math.isnan(hosts.find_host(frame, TRACK, fit_event(frame, TRACK, at(0, 5))).flux)


def test_a_burst_beside_a_bright_trail_does_not_take_its_time():
    for across, timed in ((0, True), (2.5, False)):
        frame = drawn((-50, 150, 0, 100), (-5, 5, across, 60))
        _, flux, star = search.examine(frame, TRACK, at(0, 10))
        assert flux > 50
        assert math.isfinite(star.doubt) is timed


def test_a_star_too_faint_to_make_a_dip_does_not_contest_its_time():
    frame = drawn((-50, 150, 0, 60), (-170, 30, 0, 10), (-8, 8, 0, -60))
    _, _, star = search.examine(frame, TRACK, at(0, 16, -1))
    assert star.phase * 200 == pytest.approx(50, abs=1)
    assert star.doubt < 2


def test_support_needs_significance_a_stars_width_and_no_room_for_an_overlap():
    track = replace(TRACK, length=1000.0)
    event = fit_event(drawn((-999, 999, 0, 5), (-20, 20, 0, 20)), track, at(0, 40))
    assert evidence.support(track, event, None) == evidence.MOST_SUPPORT
    assert evidence.support(track, event._replace(significance=5.8), None) == 0
    assert evidence.support(track, event._replace(fill=0.7), None) == 0
    assert 0 < evidence.support(track, event._replace(height=5), None) < 1


@pytest.mark.parametrize("sign", [1, -1])
def test_the_far_ends_tell_two_trails_that_meet_from_an_event(sign):
    track = replace(TRACK, length=150.0)
    two = drawn((8 * sign - 150, 8 * sign, 0, 15), (-8 * sign, 150 - 8 * sign, 0, 15))
    one = drawn((-75, 75, 0, 15), (-8, 8, 0, 15 * sign))
    for frame, expected in ((two, True), (one, False)):
        event = fit_event(frame, track, at(0, 16, sign))
        assert hosts.is_meeting_of_ends(frame, track, event) is expected


def test_a_stars_phase_comes_from_its_ends_or_is_doubted():
    star = stars.locate(drawn((-50.4, 149.6, 0, 15), (-260, -120, 0, 90)), TRACK, MIDDLE, 15)
    assert star.phase * 200 == pytest.approx(50.4, abs=0.5)
    assert star.middle == pytest.approx(MIDDLE + 49.6 * HEADING, abs=0.5)
    assert star.doubt < 1
    shared = drawn((-50, 150, 0, 15), (-170, 30, 0, 5))
    assert stars.locate(shared, TRACK, MIDDLE, 20).doubt == math.inf
    assert stars.locate(drawn((-999, 999, 0, 15)), TRACK, MIDDLE, 15) is None


def test_a_cloud_that_all_stars_share_is_no_dip():
    frame = drawn((-100, 100, 0, 40), (-10, 10, 0, -32))
    phase = np.linspace(-100, 100, 201)
    cloud = 1 - 0.8 * (special.ndtr((phase + 10) / 1.7) - special.ndtr((phase - 10) / 1.7))
    assert search.examine(frame, TRACK, at(0, 20, -1)) is not None
    assert search.examine(frame, replace(TRACK, transparency=cloud), at(0, 20, -1)) is None
