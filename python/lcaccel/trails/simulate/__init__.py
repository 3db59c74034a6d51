"""Simulated star-trail images. Needs the `simulate` extra."""

from lcaccel.errors import require

require("galsim", extra="simulate")

from lcaccel.trails.simulate.draw import random_burst, rubin_scene  # noqa: E402
from lcaccel.trails.simulate.render import MODES, Simulation, simulate, write_image  # noqa: E402
from lcaccel.trails.simulate.scene import Burst, Defects, Scene  # noqa: E402

__all__ = [
    "MODES",
    "Burst",
    "Defects",
    "Scene",
    "Simulation",
    "random_burst",
    "rubin_scene",
    "simulate",
    "write_image",
]
