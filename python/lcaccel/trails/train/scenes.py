"""Scenes to train on: crowded with events and their look-alikes, on many kinds of telescope.

The ranges are wide on purpose. Every scene has Rubin's pixel and exposure, since the search sees
only pixels: a small telescope is a scene with short, thin trails and a rough atmosphere.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from lcaccel.draws import log_uniform
from lcaccel.trails.simulate import Burst, Defects, Scene, random_burst

LONGEST_EVENT = 130  # pixels; half a strip


def training_scene(rng: Generator) -> Scene:
    """Draw a 512 x 512 patch. Half are near Rubin's conditions, and a quarter have short trails."""
    unusual = rng.random() < 0.5
    short = unusual and rng.random() < 0.55
    fwhm = log_uniform(rng, 1.55, 6.5) if unusual else rng.uniform(2.9, 6.0)
    length = log_uniform(rng, 160 if unusual else 450, 1200)
    if short:
        length = log_uniform(rng, max(36, 8 * fwhm), 160)
    bent = rng.random() < (0.5 if unusual else 0.2)
    sagitta = rng.uniform(-1, 1) * (min(0.045 * length, 16) if unusual else 6) if bent else 0.0
    coherence = log_uniform(rng, 0.2 if unusual else 1.5, 40)  # in pixels of drift
    # Fast image motion modulates a trail most, so its size is drawn through that modulation.
    modulation = log_uniform(rng, 0.015, 0.25 if unusual else 0.07)
    motion = modulation * math.sqrt(fwhm * (coherence + fwhm))
    aligned = rng.random() < 0.1
    scene = Scene(
        sky=rng.uniform(18.5, 25) if unusual else rng.uniform(20, 21.6),
        sky_gradient=rng.uniform(0, 0.2) * rng.random() ** 2,
        read_noise=log_uniform(rng, 2, 12) if unusual else 9.0,
        saturation=log_uniform(rng, 3e4, 2e5),
        seeing=0.2 * fwhm,
        psf=("kolmogorov", "moffat", "moffat", "gaussian")[rng.integers(4)],
        ellipticity=rng.uniform(0, 0.3 if unusual else 0.1),
        drift=0.2 * length / 15,
        angle=90 * rng.integers(4) + rng.normal(0, 1.5) if aligned else rng.uniform(0, 360),
        sagitta=sagitta,
        twist=sagitta * rng.normal(0, 0.2),
        concentric=False,
        image_motion=0.2 * min(motion, (0.4 if unusual else 0.15) * fwhm),
        coherence=coherence * 15 / length,
        width_variation=log_uniform(rng, 0.01, 0.09),
        scintillation=log_uniform(rng, *((0.01, 0.35) if unusual else (0.003, 0.02))),
        shared_atmosphere=rng.random() < 0.2,
        star_density=log_uniform(rng, 1000, 100_000 if unusual else 25_000),
        galaxy_density=log_uniform(rng, 500, 3000),
        depth=24.5 if short else 23.0,
        defects=Defects(
            cosmic_rays=log_uniform(rng, 2, 40),
            hot_pixels=log_uniform(rng, 3, 5000 if unusual else 300),
            bad_columns=log_uniform(rng, 0.1, 2),
            satellites=0.25,
            column_offsets=0.15 * rng.random() ** 3,
            row_offsets=0.15 * rng.random() ** 3,
        ),
    )
    faintest = 0.2 + 3 * math.hypot(modulation / 2, scene.scintillation / 2)
    stars = [_burst(scene, rng, faintest) for _ in range(rng.integers(4, 36 if short else 24))]
    stars += [_dip(scene, rng) for _ in range(rng.integers(10 if short else 5))]
    stars += [_steady(scene, rng) for _ in range(rng.integers(1, 12 if short else 4))]
    for _ in range(rng.integers(7 if short else 3)):
        stars += meeting_ends(scene, rng)
    return replace(scene, bursts=tuple(stars))


def meeting_ends(scene: Scene, rng: Generator) -> tuple[Burst, Burst]:
    """Draw two steady stars, of which one starts its trail just before or after the other's end."""
    seconds = log_uniform(rng, 2, min(LONGEST_EVENT, 0.6 * scene.length)) / scene.speed
    one = replace(_steady(scene, rng), time=scene.exposure)
    heading = np.exp(1j * math.radians(scene.angle))
    shift = complex(
        rng.choice([-1, -1, 1]) * seconds * scene.speed, rng.normal(0, 0.6 * scene.fwhm)
    )
    place = complex(one.x, one.y) + shift * heading
    magnitude = one.magnitude + rng.normal(0, 1)
    return one, replace(one, x=place.real, y=place.imag, magnitude=magnitude, time=0.0)


def _magnitude(scene: Scene, electrons_a_pixel: float) -> float:
    """Return the magnitude of a star that leaves so many electrons in a pixel of its length."""
    return scene.zero_point - 2.5 * math.log10(electrons_a_pixel * scene.speed)


def _steady(scene: Scene, rng: Generator) -> Burst:
    magnitude = _magnitude(scene, scene.noise * scene.fwhm * log_uniform(rng, 1, 200))
    return random_burst(scene, rng, magnitude=magnitude, duration=1e-3, delta_mag=0)


def _event(scene: Scene, rng: Generator, pixels: float, change: float, ratio: float) -> Burst:
    """Draw an event by its length, its relative change of flux, and its S/N against the sky."""
    footprint = math.hypot(pixels, 1.6 * scene.fwhm)
    electrons = ratio * scene.noise * math.sqrt(1.6 * scene.fwhm * footprint)
    return random_burst(
        scene,
        rng,
        magnitude=_magnitude(scene, electrons / (abs(change) * pixels)),
        duration=pixels / scene.speed,
        delta_mag=-2.5 * math.log10(1 + change) if change > -1 else math.inf,
    )


def _dip(scene: Scene, rng: Generator) -> Burst:
    pixels = log_uniform(rng, 0.7 * scene.fwhm, min(LONGEST_EVENT, 0.4 * scene.length))
    depth = 1.0 if rng.random() < 0.6 else rng.uniform(0.35, 1)
    return _event(scene, rng, pixels, -depth, 7 * 100 ** (rng.random() ** 1.5))


def _burst(scene: Scene, rng: Generator, faintest: float) -> Burst:
    """Draw a burst that tops its trail by `faintest`. Most lie near a limit of detection."""
    longest = min(LONGEST_EVENT, 0.4 * scene.length)
    while True:
        pixels = log_uniform(rng, 0.15 if rng.random() < 0.7 else 8, longest)
        brightening = log_uniform(rng, 0.7, 14 if rng.random() < 0.9 else 100)
        if brightening * pixels / math.hypot(pixels, 1.2 * scene.fwhm) > faintest / 2:
            break
    ratio = log_uniform(rng, 5.5, 20) if rng.random() < 0.55 else log_uniform(rng, 20, 1000)
    burst = _event(scene, rng, pixels, brightening, ratio)
    kind = rng.random()
    if kind < 0.04:
        period = max(pixels, scene.fwhm) * log_uniform(rng, 1.5, 6)
        repeats = math.ceil(log_uniform(rng, 1, 30))
        return replace(burst, repeats=repeats, interval=period / scene.speed)
    if kind < 0.08:
        return replace(burst, host=ratio < 12)
    if kind < 0.3 and ratio > 20 and brightening > 1.5:
        # A staircase of top hats stands for every other shape.
        levels = 15 ** -rng.random(rng.integers(2, 9))
        if rng.random() < 0.7:
            levels.sort()
        pixels = log_uniform(rng, 3 * scene.fwhm, min(240, 0.5 * scene.length))
        return replace(burst, duration=pixels / scene.speed, levels=tuple(levels / levels.max()))
    return burst
