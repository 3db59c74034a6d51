"""Random scenes: Rubin's conditions, and the paper's bursts."""

import math
from dataclasses import replace

import numpy as np

from lcaccel.draws import log_uniform
from lcaccel.errors import InputError
from lcaccel.trails.simulate.scene import SIDEREAL_RATE, Burst, Scene


def rubin_scene(rng: np.random.Generator, *, shape: tuple[int, int] = (512, 512)) -> Scene:
    """Draw a burst-free Rubin r-band exposure, with defects, between declinations -60 and 0.

    Examples
    --------
    >>> 0.65 <= rubin_scene(np.random.default_rng(0)).seeing <= 1.1
    True
    """
    declination = math.asin(rng.uniform(0, math.sin(math.radians(60))))
    scene = Scene(
        shape=shape,
        sky=rng.uniform(20.4, 21.3),
        sky_gradient=rng.uniform(0, 0.05),
        seeing=rng.uniform(0.65, 1.1),
        drift=SIDEREAL_RATE * math.cos(declination),
        angle=rng.uniform(0, 360),
        star_density=log_uniform(rng, 2000, 16000),
    )
    curvature = math.tan(declination) * math.radians(scene.pixel_scale / 3600)
    return replace(scene, sagitta=curvature * scene.length**2 / 8)


def random_burst(
    scene: Scene,
    rng: np.random.Generator,
    *,
    magnitude: float | None = None,
    duration: float | None = None,
    delta_mag: float | None = None,
) -> Burst:
    """Draw a top-hat burst that lies wholly within the frame and the exposure.

    What is not given comes from the paper's ranges: magnitude 14 to 20, a change of -2.5 to
    -0.75, and 10 ms to 1 s (log-uniform).

    Examples
    --------
    >>> random_burst(Scene(), np.random.default_rng(0), duration=0.1).duration
    0.1
    """
    duration = log_uniform(rng, 0.01, min(1, scene.exposure)) if duration is None else duration
    if not 0 < duration <= scene.exposure:
        raise InputError(f"duration must be positive and within the exposure, not {duration}")
    margin = min(duration * scene.speed / 2 + 16, min(scene.shape) / 2)
    return Burst(
        x=rng.uniform(margin, scene.shape[1] - margin),
        y=rng.uniform(margin, scene.shape[0] - margin),
        magnitude=rng.uniform(14, 20) if magnitude is None else magnitude,
        delta_mag=rng.uniform(-2.5, -0.75) if delta_mag is None else delta_mag,
        duration=duration,
        time=duration / 2 + rng.random() * (scene.exposure - duration),
    )
