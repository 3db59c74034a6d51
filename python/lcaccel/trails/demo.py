"""A small simulated exposure to try the search on."""

from lcaccel.paths import StrPath
from lcaccel.trails.simulate import Burst, Defects, Scene, write_image

BURSTS = (
    Burst(x=260, y=700, magnitude=14, duration=0.02, time=5),
    Burst(x=720, y=610, magnitude=17, duration=0.1, time=9),
    Burst(x=520, y=250, magnitude=18.5, duration=0.6, time=7),
    Burst(x=800, y=880, magnitude=16, duration=0.15, time=11, shape="exponential"),
)


def write_demo_image(path: StrPath, *, seed: int = 0) -> None:
    """Write a 1024 x 1024 Rubin exposure with the four `BURSTS`, cosmic rays and hot pixels."""
    defects = Defects(cosmic_rays=2, satellites=0)
    scene = Scene(shape=(1024, 1024), drift=10.0, defects=defects, bursts=BURSTS)
    write_image(path, scene, seed=seed)
