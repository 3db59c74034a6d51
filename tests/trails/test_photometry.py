from dataclasses import replace

import lcaccel
import numpy as np
import pytest
from lcaccel.trails import extract
from lcaccel.trails.photometry import noise_law
from lcaccel.trails.simulate import Burst, Scene, simulate

DAY = 86_400


@pytest.mark.parametrize(("magnitude", "delta_mag"), [(15, -0.3), (15, -2.5), (18.5, -1)])
def test_an_oscillation_of_5_hz_comes_back(magnitude, delta_mag):
    star = Burst(
        x=256,
        y=256,
        magnitude=magnitude,
        delta_mag=delta_mag,
        duration=0.2,
        time=7,
        shape="sinusoid",
    )
    scene = Scene(bursts=(star,))
    curve = extract(simulate(scene, seed=1).variable, 256, 256, drift=scene.speed)
    hertz = np.arange(0.5, 20, 0.01)
    power = lcaccel.periodogram(curve, hertz * DAY).power[0]
    assert hertz[power.argmax()] == pytest.approx(5, abs=0.03)


@pytest.mark.parametrize(("angle", "sagitta", "direction"), [(20, 0, "+x"), (250, 9, "-y")])
def test_a_whole_trail_gives_the_flux_and_the_bursts_time(angle, sagitta, direction):
    star = Burst(x=256, y=256, magnitude=15, duration=0.4, time=5)
    scene = Scene(drift=4.0, angle=angle, sagitta=sagitta, concentric=False, bursts=(star,))
    curve = extract(simulate(scene, seed=2).variable, 256, 256, exposure=15, direction=direction)
    seconds, flux = curve.time * DAY, curve.value
    assert np.median(flux) == pytest.approx(scene.rate(15), rel=0.1)
    assert seconds[-1] == pytest.approx(15, abs=0.5)
    assert seconds[flux > 5 * np.median(flux)].mean() == pytest.approx(5, abs=0.15)


def nearest(curves, place):
    distance = np.abs(curves.properties["x"] + 1j * curves.properties["y"] - place)
    assert np.count_nonzero(distance < 2) == 1
    return curves[int(distance.argmin())]


def test_every_trail_comes_once_and_a_dip_does_not_end_one(small, small_images):
    curves = extract(small_images.variable, exposure=10, direction="-x")
    assert len(curves) > 30
    places = [small_images.host_path(star, np.array([5.0]))[0] for star in range(3)]
    dipped, steady = nearest(curves, places[1]), nearest(curves, places[2])
    seconds = dipped.time * DAY
    assert seconds[[0, -1]] == pytest.approx([0.3, 9.7], abs=0.15)
    dark = seconds[dipped.value < small.rate(12) / 2]
    assert dark[[0, -1]] == pytest.approx([5.25, 6.75], abs=0.15)
    assert np.mean(steady.value) == pytest.approx(small.rate(11.5), rel=0.08)
    one = extract(small_images.variable, 370, 130, exposure=10, direction="-x")
    assert one.value == pytest.approx(dipped.value, abs=0.1 * small.rate(12))


@pytest.mark.parametrize("change", [{}, {"scintillation": 0.2}, {"clouds": 0.2}], ids=str)
def test_the_errors_are_the_scatter_of_bright_and_faint_stars(small, change):
    curves = extract(simulate(replace(small, **change), seed=2).non_variable, exposure=10)
    ratios = [np.std(curve.value) / np.median(curve.error) for curve in curves]
    assert (np.median(ratios[:8]), np.median(ratios[-20:])) == pytest.approx((1, 1), abs=0.25)


def test_the_noise_law_is_not_set_by_a_variable_star():
    levels = np.geomspace(1, 3000, 30)
    variances = 12 + 0.2 * levels + (0.03 * levels) ** 2
    variances[-2] *= 100
    assert noise_law(levels, variances, 12) == pytest.approx((0.2, 0.03), rel=0.15)


def test_a_neighbours_light_and_a_cosmic_ray_are_taken_out(small):
    star = replace(small.bursts[2], magnitude=14)
    beside = replace(star, y=star.y + 9, time=9, magnitude=12.5)
    pixels = simulate(replace(small, bursts=(star, beside)), seed=2).variable
    pixels[420, 330] += 1e4
    curve = extract(pixels, 335, 422, exposure=10)
    for part in (curve.value[:30], curve.value[-30:]):
        assert part.mean() == pytest.approx(small.rate(14), rel=0.15)
    assert 1 <= curve.n_dropped[0] <= 3


def test_what_cannot_be_measured_is_refused(scene, image):
    with pytest.raises(lcaccel.InputError, match="drift is unknown"):
        extract(image, 200, 301)
    with pytest.raises(lcaccel.InputError, match="outside"):
        extract(image, 600, 301, drift=75)
    lone = simulate(replace(scene, star_density=0, galaxy_density=0)).variable
    with pytest.raises(lcaccel.InputError, match="no trail is visible"):
        extract(lone, 400, 100, drift=75)
