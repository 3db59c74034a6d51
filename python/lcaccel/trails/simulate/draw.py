"""Random scenes: Rubin's conditions for measuring, and much wider ones for training."""

import math
from dataclasses import replace

import numpy as np

from lcaccel.errors import InputError
from lcaccel.trails.simulate.defects import log_uniform
from lcaccel.trails.simulate.scene import SIDEREAL_RATE, Burst, Defects, Scene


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


def training_scene(rng: np.random.Generator, *, stepped: bool = False) -> Scene:
    """Draw a patch that is crowded with bursts and with everything that resembles one.

    `stepped` turns some of the brighter top hats into staircases of several.
    """
    unusual = rng.random() < 0.3
    fwhm = log_uniform(rng, 1.8, 7.0) if unusual else rng.uniform(2.9, 6.0)
    length = log_uniform(rng, 160, 1200) if unusual else rng.uniform(400, 1200)
    bent = rng.random() < (0.6 if unusual else 0.25)
    sagitta = rng.uniform(-1, 1) * (min(0.05 * length, 16) if unusual else 8) if bent else 0.0
    coherence = log_uniform(rng, 0.5, 40)  # in pixels of drift
    # Fast image motion modulates a trail most, so its size is drawn through that modulation.
    modulation = log_uniform(rng, 0.015, 0.12 if unusual else 0.085)
    motion = min(modulation * math.sqrt(fwhm * (coherence + fwhm)), 0.2 * fwhm)
    aligned = rng.random() < 0.1
    scene = Scene(
        sky=rng.uniform(18.5, 24) if unusual else rng.uniform(20, 21.6),
        sky_gradient=rng.uniform(0, 0.3) * rng.random(),
        saturation=log_uniform(rng, 3e4, 2e5),
        seeing=0.2 * fwhm,
        psf=("kolmogorov", "moffat", "moffat", "gaussian")[rng.integers(4)],
        ellipticity=rng.uniform(0, 0.3 if unusual else 0.1),
        drift=0.2 * length / 15,
        angle=90 * rng.integers(4) + rng.normal(0, 1.5) if aligned else rng.uniform(0, 360),
        sagitta=sagitta,
        twist=sagitta * rng.normal(0, 0.25),
        concentric=length > 700 and rng.random() < 0.5,
        image_motion=0.2 * motion,
        coherence=coherence * 15 / length,
        width_variation=log_uniform(rng, 0.01, 0.09),
        scintillation=log_uniform(rng, 0.003, 0.1 if unusual else 0.03),
        shared_atmosphere=rng.random() < 0.3,
        star_density=log_uniform(rng, 1000, 100000 if unusual else 20000),
        galaxy_density=log_uniform(rng, 500, 3000),
        depth=23.5,
        defects=Defects(
            cosmic_rays=log_uniform(rng, 2, 40),
            hot_pixels=log_uniform(rng, 3, 3000 if unusual else 300),
            bad_columns=log_uniform(rng, 0.1, 2),
            satellites=0.25,
        ),
    )
    bursts = [_training_burst(scene, rng) for _ in range(rng.integers(4, 22))]
    if stepped:
        bursts = [_staircase(scene, burst, rng) for burst in bursts]
    for _ in range(rng.integers(3)):
        bursts += overlapping_ends(scene, rng)
    return replace(scene, bursts=tuple(bursts))


def overlapping_ends(scene: Scene, rng: np.random.Generator) -> tuple[Burst, Burst]:
    """Draw two steady stars, of which one ends its trail on or beside the other's start."""
    overlap = log_uniform(rng, 2, min(130, scene.length / 3)) / scene.speed
    magnitude = rng.uniform(13, 18.5)
    one = random_burst(scene, rng, magnitude=magnitude, duration=overlap, delta_mag=0)
    dx, dy = rng.normal(0, 0.7 * scene.fwhm, 2)
    other = replace(one, x=one.x + dx, y=one.y + dy, magnitude=magnitude + rng.normal(0, 1))
    return replace(one, time=scene.exposure - overlap / 2), replace(other, time=overlap / 2)


def _staircase(scene: Scene, burst: Burst, rng: np.random.Generator) -> Burst:
    plain = burst.repeats > 1 or burst.delta_mag > -1 or scene.signal_to_noise(burst) < 22
    if plain or rng.random() < 0.5:
        return burst
    levels = 15 ** -rng.random(rng.integers(2, 9))
    if rng.random() < 0.7:
        levels.sort()
    pixels = log_uniform(rng, 3 * scene.fwhm, min(240, scene.length / 3))
    return replace(burst, duration=pixels / scene.speed, levels=tuple(levels / levels.max()))


def _training_burst(scene: Scene, rng: np.random.Generator) -> Burst:
    """Draw by size and signal-to-noise ratio, so that most bursts lie near the limit."""
    while True:
        pixels = log_uniform(rng, 0.15 if rng.random() < 0.7 else 10, min(130, scene.length / 4))
        brightening = log_uniform(rng, 0.9, 14 if rng.random() < 0.9 else 100)
        footprint = math.hypot(pixels, 1.6 * scene.fwhm)
        # Anything weaker than this hides in the atmosphere's modulation of its trail.
        if brightening * pixels / math.hypot(pixels, 1.2 * scene.fwhm) > 0.2:
            break
    ratio = log_uniform(rng, 7.5, 25) if rng.random() < 0.5 else log_uniform(rng, 25, 1000)
    electrons = ratio * scene.noise * math.sqrt(1.6 * scene.fwhm * footprint)
    duration = pixels / scene.speed
    magnitude = scene.zero_point - 2.5 * math.log10(electrons / (brightening * duration))
    burst = random_burst(
        scene,
        rng,
        magnitude=magnitude,
        duration=duration,
        delta_mag=-2.5 * math.log10(1 + brightening),
    )
    kind = rng.random()
    if kind < 0.05:
        period = max(pixels, scene.fwhm) * log_uniform(rng, 1.5, 6)
        repeats = math.ceil(log_uniform(rng, 1, 30))
        return replace(burst, repeats=repeats, interval=period / scene.speed)
    return replace(burst, host=kind > 0.07 or ratio < 12)
