from dataclasses import replace

import lcaccel
import numpy as np
import pytest
from lcaccel.trails import extract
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


def test_what_cannot_be_measured_is_refused(scene, image):
    with pytest.raises(lcaccel.InputError, match="drift is unknown"):
        extract(image, 200, 301)
    with pytest.raises(lcaccel.InputError, match="outside"):
        extract(image, 600, 301, drift=75)
    lone = simulate(replace(scene, star_density=0, galaxy_density=0)).variable
    with pytest.raises(lcaccel.InputError, match="no trail is visible"):
        extract(lone, 400, 100, drift=75)
