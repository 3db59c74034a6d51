"""Training examples: the strips that the search would propose in simulated patches.

The track is the scene's own, with errors like those of a measured one.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from scipy import ndimage
from torch import Tensor

from lcaccel.draws import log_uniform
from lcaccel.trails import noise
from lcaccel.trails.features import conditions_of
from lcaccel.trails.frame import FWHM_OF_SIGMA, Frame, Image
from lcaccel.trails.proposals import Proposals, propose
from lcaccel.trails.simulate import Scene, Simulation, simulate
from lcaccel.trails.strips import arcs, centred, cut, flux_along
from lcaccel.trails.track import Track
from lcaccel.trails.train.scenes import training_scene

DITHER = 1  # pixels of margin on each side of a stored strip
_LOWEST_SCORE = 3.7  # a little below the search's, so that the networks see both sides of it
_MOST_NEGATIVES = 36
_LARGEST_HALF = 6e4  # what 16-bit floats hold


class Examples(NamedTuple):
    """Strips, and the light that their events gain or lose. A label of NaN is undecided."""

    strips: Tensor
    excess: Tensor
    conditions: Tensor
    label: Tensor


def draw_examples(seed: tuple[int, ...], shape: tuple[int, int]) -> Examples | None:
    """Simulate one patch, and return its examples, or None if it gives none.

    A narrow strip is labelled by its middle. A square one is labelled as in the paper, by whether
    it holds an event anywhere, and half of those patches have none.
    """
    rng = np.random.default_rng(seed)
    scene = training_scene(rng)
    whole = shape[0] == shape[1]
    if whole and rng.random() < 0.5:
        scene = replace(scene, bursts=())
    images = simulate(scene, seed=int(rng.integers(2**62)))
    blur = rng.uniform(0.3, max(0.27 * scene.fwhm, 0.4)) if rng.random() < 0.13 else 0.0
    frame = _frame(_spoil(images.variable - np.float32(scene.sky_level), scene, blur, rng), rng)
    track = _track(frame, images, blur, rng)
    found, _ = propose(frame, track, _LOWEST_SCORE)
    if not len(found.place):
        return None
    truth = ndimage.gaussian_filter(images.expected_excess, blur) / (frame.noise * track.grain)

    def change(found: Proposals, shape: tuple[int, int]) -> Tensor:
        signed = (
            _strips(truth, found, track, shape) * torch.tensor(found.score).sign()[:, None, None]
        )
        return signed.nan_to_num().clamp(min=0).float()

    label = _label(change(found, (13, 17)))
    order = rng.permutation(len(label))
    negative = label.numpy()[order] == 0
    chosen = order[:2] if whole else order[~negative | (np.cumsum(negative) <= _MOST_NEGATIVES)]
    found, stored = found.take(chosen), (shape[0] + 2 * DITHER, shape[1] + 2 * DITHER)
    strips, excess = (
        _strips(frame.pixels, found, track, stored) / track.grain,
        change(found, stored),
    )
    label = (excess.amax(dim=(1, 2)) > 0.15).float() if whole else label[chosen]
    return Examples(strips.half(), excess.half(), conditions_of(track, found.score), label)


def augment(examples: Examples, rng: Generator) -> Examples:
    """Dither a batch along its trails, and mirror it."""
    right = rng.integers(2 * DITHER + 1)
    columns = examples.strips.shape[2] - 2 * DITHER
    mirrored = [axis for axis in (1, 2) if rng.random() < 0.5]
    strips, excess = (
        pixels[:, DITHER:-DITHER, right : right + columns].flip(mirrored).float()
        for pixels in examples[:2]
    )
    return Examples(strips, excess, examples.conditions, examples.label)


def _strips(pixels: Image, found: Proposals, track: Track, shape: tuple[int, int]) -> Tensor:
    courses = arcs(found.place, found.angle, track.curvature, centred(shape[1]))
    strips = cut(pixels, courses, found.angle, shape[0])
    return torch.from_numpy(strips).clamp(-_LARGEST_HALF, _LARGEST_HALF)


def _label(excess: Tensor) -> Tensor:
    """Return 1 where an event covers the middle, 0 where none is near, and NaN in between."""
    middle = excess[:, 5:8, 7:10].amax(dim=(1, 2))
    share = middle / excess.amax(dim=(1, 2)).clamp(min=1e-6)
    label = torch.full_like(middle, torch.nan)
    label[(middle > 0.15) & (share > 0.6)] = 1
    label[(middle < 0.05) | (share < 0.15)] = 0
    return label


def _frame(light: Image, rng: Generator) -> Frame:
    # Vignetting makes the noise in one part of a frame differ from the whole frame's.
    unit = noise.pixel_noise(light) * (rng.lognormal(0, 0.15) if rng.random() < 0.15 else 1)
    return Frame.of(light / np.float32(unit) + np.float32(rng.normal(0, 0.1)), unit)


def _track(frame: Frame, images: Simulation, blur: float, rng: Generator) -> Track:
    scene = images.scene
    blurs = FWHM_OF_SIGMA * blur, 1.6 * scene.image_motion / scene.pixel_scale
    fwhm = math.hypot(scene.fwhm, *blurs, 0.8) * rng.lognormal(0.03, 0.08)
    tilt = rng.normal(0, 0.25 * fwhm / min(scene.length, 512))
    angle = math.radians(scene.angle) + tilt
    spread = (4 * abs(scene.sagitta) + 2 * abs(scene.twist)) / scene.length
    noticed = abs(scene.sagitta) > fwhm * rng.uniform(0.1, 0.5)
    grain = noise.grain(frame, angle, fwhm)
    times = np.arange(fwhm, scene.length - fwhm) / scene.speed
    paths = [images.host_path(i, times) for i, star in enumerate(scene.bursts) if star.host]
    courses = np.reshape(np.array(paths, complex), (-1, len(times)))
    fluxes, sky = flux_along(frame.pixels, courses, angle, fwhm)
    error = rng.lognormal(0, 0.2)
    return Track(
        angle=angle,
        fwhm=fwhm,
        length=scene.length if rng.random() > scene.length / 1500 else math.nan,
        curvature=8 * scene.sagitta / scene.length**2 * rng.normal(1, 0.1) if noticed else 0.0,
        spread=spread if noticed else 0.0,
        flicker=tuple(error * value for value in noise.flicker(fluxes, sky * grain)),
        grain=grain,
    )


def _spoil(light: Image, scene: Scene, blur: float, rng: Generator) -> Image:
    """Add what cameras and calibration leave in a sky-subtracted image."""
    if rng.random() < 0.2:  # flat-field errors
        error = rng.uniform(0, 0.015) * rng.standard_normal(light.shape, dtype=np.float32)
        light += error * (light + np.float32(scene.sky_level))
    if rng.random() < 0.06:  # the colours of a mosaic
        light *= np.tile(rng.lognormal(0, 0.2, (2, 2)), [n // 2 for n in light.shape])
    if rng.random() < 0.15:  # cold pixels
        count = int(rng.integers(300))
        cold = tuple(rng.integers(light.shape, size=(count, 2)).T)
        light[cold] -= scene.noise * 3 * 100 ** rng.random(count) ** 2
    if rng.random() < 0.1:  # small clusters of hot pixels
        for top, left in rng.integers(light.shape, size=(rng.integers(40), 2)):
            cluster = light[top : top + rng.integers(1, 4), left : left + rng.integers(1, 4)]
            cluster += scene.noise * log_uniform(rng, 3, 300) * rng.random(cluster.shape) ** 2
    if blur:  # resampling or demosaicing
        light = ndimage.gaussian_filter(light, blur * rng.uniform(0.85, 1.15, 2))
    if rng.random() < 0.06:  # a black level that cuts into the sky
        light = np.maximum(light, np.float32(-light[::8, ::8].clip(max=0).std() * rng.random() * 2))
        light += np.float32(0.02 * scene.noise) * rng.standard_normal(light.shape, dtype=np.float32)
    if rng.random() < 0.08:  # few bits
        light = np.minimum(light, np.float32(scene.noise * log_uniform(rng, 15, 150)))
    if rng.random() < 0.15:  # masks
        for _ in range(rng.integers(1, 8)):
            top, left = rng.integers(-50, light.shape)
            height, width = (512 ** rng.random(2)).astype(int)
            light[max(top, 0) : max(top + height, 0), max(left, 0) : max(left + width, 0)] = np.nan
    return light
