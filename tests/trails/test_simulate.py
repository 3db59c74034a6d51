from dataclasses import replace

import numpy as np
import pytest
from astropy.io import fits
from lcaccel import InputError
from lcaccel.cli import main
from lcaccel.trails.simulate import MODES, Burst, Defects, Scene, simulate

CLEAN = Defects(cosmic_rays=0, hot_pixels=0, bad_columns=0, satellites=0)
EMPTY = Scene(shape=(200, 240), star_density=0, galaxy_density=0, sky_gradient=0, defects=CLEAN)
STILL = replace(EMPTY, image_motion=0, width_variation=0, scintillation=0)


def test_the_modes_differ_by_the_bursts_photons_alone(tmp_path):
    images = {}
    for mode in MODES:
        path = tmp_path / f"{mode}.fits"
        options = ["--size", "256", "300", "--bursts", "2", "--magnitude", "15", "--mode", mode]
        assert main(["simulate", "trails", "-o", str(path), *options]) == 0
        images[mode] = fits.getdata(path)
    assert np.array_equal(images["variable"] - images["non-variable"], images["burst-only"])
    assert images["burst-only"].min() == 0 < images["burst-only"].max()
    assert len(fits.getdata(path, "BURSTS")) == 2


def test_tracking_gathers_a_trail_into_one_spot():
    star = Burst(x=100, y=80, magnitude=19, duration=1, time=7.5, delta_mag=0)
    pixels = simulate(replace(EMPTY, bursts=(star,)), tracking=True).variable - EMPTY.sky_level
    assert pixels[65:96, 85:116].sum() == pytest.approx(15 * EMPTY.rate(19), rel=0.05)


def test_a_bright_trail_saturates():
    star = Burst(x=100, y=80, magnitude=8, duration=1, time=7.5)
    images = simulate(replace(EMPTY, bursts=(star,)))
    assert images.non_variable[80, 100] == images.variable.max() == EMPTY.saturation


@pytest.mark.parametrize("angle", [0, 37, 90, 200])
def test_a_burst_has_its_place_flux_and_length(angle):
    burst = Burst(x=110.3, y=90.6, magnitude=16, duration=0.5, time=3)
    scene = replace(STILL, angle=angle, psf="gaussian", bursts=(burst,))
    excess = simulate(scene).expected_excess
    y, x = np.indices(excess.shape)
    place = (x - burst.x + 1j * (y - burst.y)) * np.exp(-1j * np.radians(angle))
    assert excess.sum() == pytest.approx(9 * 0.5 * 10 ** (0.4 * (28.36 - 16)), rel=0.01)
    assert abs(np.average(place, weights=excess)) < 0.05
    extra = np.average(place.real**2 - place.imag**2, weights=excess)
    assert np.sqrt(12 * extra) == pytest.approx(0.5 * 15.041 / 0.2, rel=0.02)


def test_an_occultation_takes_its_stars_light_and_leaves_the_sky():
    dip = Burst(x=110, y=90, magnitude=14, duration=1, time=3, delta_mag=np.inf)
    images = simulate(replace(EMPTY, angle=0, bursts=(dip,)))
    assert images.burst_only.sum() == pytest.approx(-EMPTY.rate(14), rel=0.02)
    assert images.variable[88:93, 100:120].mean() == pytest.approx(EMPTY.sky_level, rel=0.03)


def test_the_sky_has_poisson_and_read_noise():
    pixels = simulate(replace(EMPTY, gain=2)).variable * 2
    level = 10 ** (0.4 * (28.36 - 21)) * 0.2**2 * 15
    assert pixels.mean() == pytest.approx(level, rel=0.002)
    assert pixels.var() == pytest.approx(level + 81, rel=0.03)


def test_the_atmosphere_modulates_a_trail_by_a_few_percent():
    star = Burst(x=500, y=32, magnitude=12, duration=1, time=7.5, delta_mag=0)
    scene = replace(EMPTY, shape=(64, 1000), angle=0, bursts=(star,))
    ridge = simulate(scene).variable[32]
    assert 0.025 < ridge.std() / ridge.mean() < 0.06


@pytest.mark.parametrize("kind", ["cosmic_rays", "hot_pixels", "bad_columns", "satellites"])
def test_each_defect_shows(kind):
    def outliers(defects):
        pixels = simulate(replace(EMPTY, defects=defects)).variable
        return np.count_nonzero(np.abs(pixels - EMPTY.sky_level) > 6 * EMPTY.noise)

    assert outliers(CLEAN) == 0
    assert outliers(replace(CLEAN, **{kind: 50})) > 3


@pytest.mark.parametrize(
    "wrong", [{"seeing": 0}, {"shape": (10**6, 10)}, {"exposure": 1e6}, {"sky": np.nan}]
)
def test_impossible_scenes_are_refused(wrong):
    with pytest.raises(InputError):
        Scene(**wrong)
