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
