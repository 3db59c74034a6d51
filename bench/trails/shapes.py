"""Shapes that training never shows: stars of magnitude 14 to 18, changing by -1 to -2.5.

python bench/trails/shapes.py
"""

from dataclasses import replace

import numpy as np
from lcaccel.trails import detect
from lcaccel.trails.seeds import TEST
from lcaccel.trails.simulate import random_burst, rubin_scene, simulate

SHAPES = {"exponential": (0.05, 0.3, 1.0), "sinusoid": (0.2, 0.5, 1.0)}
TRIALS = 50


def is_found(shape, duration, trial):
    """Whether a detection lies on the star's trail, and for a decay, within one e-folding."""
    rng = np.random.default_rng((TEST, trial))
    scene = rubin_scene(rng)
    star = {"magnitude": rng.uniform(14, 18), "delta_mag": rng.uniform(-2.5, -1)}
    burst = replace(random_burst(scene, rng, duration=duration, **star), shape=shape)
    found = detect(simulate(replace(scene, bursts=(burst,)), seed=trial).variable, threads=1)
    offset = found["x"] - burst.x + 1j * (found["y"] - burst.y)
    offset = offset * np.exp(-1j * np.radians(scene.angle))
    reach = np.inf if shape == "sinusoid" else 5 + duration * scene.speed
    return np.any((np.abs(offset.imag) < 5) & (np.abs(offset.real) < reach))


if __name__ == "__main__":
    for shape, durations in SHAPES.items():
        for duration in durations:
            count = sum(is_found(shape, duration, trial) for trial in range(TRIALS))
            print(f"{shape}, {duration} s: {count} of {TRIALS} found")
