import numpy as np
import pytest
from lcaccel.trails.simulate import Burst, Scene, simulate


@pytest.fixture(scope="session")
def scene():
    """A patch with one clear burst of 300 ms."""
    return Scene(bursts=(Burst(x=200.4, y=300.7, magnitude=17, duration=0.3, time=6),))


@pytest.fixture(scope="session")
def image(scene):
    pixels = simulate(scene, seed=1).variable
    pixels.setflags(write=False)
    return pixels


@pytest.fixture(scope="session")
def small():
    """A small telescope's frame: trails of 120 pixels, with a burst, a dip and a steady star."""
    stars = (
        Burst(x=150, y=330, magnitude=13, duration=0.5, time=3, delta_mag=-1.5),
        Burst(x=370, y=130, magnitude=12, duration=1.5, time=6, delta_mag=np.inf),
        Burst(x=330, y=420, magnitude=11.5, duration=1, time=5, delta_mag=0),
    )
    return Scene(
        pixel_scale=1.0,
        exposure=10.0,
        zero_point=22.5,
        sky=20,
        seeing=3.0,
        drift=12.0,
        angle=200,
        image_motion=0.15,
        scintillation=0.03,
        coherence=0.05,
        star_density=30_000,
        galaxy_density=0,
        depth=19,
        bursts=stars,
    )


@pytest.fixture(scope="session")
def small_images(small):
    return simulate(small, seed=2)
