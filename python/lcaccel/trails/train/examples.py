"""Training examples: the strips that the search itself would cut from simulated patches."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from lcaccel.trails.frame import Image, NoTrailsError, block_mean, cut_strips
from lcaccel.trails.geometry import survey
from lcaccel.trails.proposals import propose
from lcaccel.trails.simulate import simulate
from lcaccel.trails.simulate.draw import training_scene

DITHER = 2  # pixels of margin on each side of a stored strip
_LOWEST_SCORE = 4.4
_MOST_NEGATIVES = 40


class Examples(NamedTuple):
    """Strips and their true excess in units of the noise. A label of NaN is undecided."""

    strips: Tensor
    excess: Tensor
    fwhm: Tensor
    label: Tensor


def draw_examples(seed: tuple[int, ...], shape: tuple[int, int], stepped: bool) -> Examples | None:
    """Simulate one patch, and return its examples, or None if it gives none.

    A narrow strip is labelled by its middle. A square one is labelled as in the paper, by whether
    it holds a burst anywhere, and half of those patches have none.
    """
    rng = np.random.default_rng(seed)
    scene = training_scene(rng, stepped=stepped)
    whole = shape[0] == shape[1]
    if whole and rng.random() < 0.5:
        scene = replace(scene, bursts=())
    images = simulate(scene, seed=int(rng.integers(2**62)))
    try:
        frame, geometry = survey(_spoil(images.variable, scene.noise, rng))
    except NoTrailsError:
        return None
    found = propose(frame, geometry, _LOWEST_SCORE)
    if not len(found.x):
        return None
    truth = block_mean(images.expected_excess, frame.scale) * (frame.scale**2 / frame.noise)
    label = _label(cut_strips(truth, *found, shape=(13, 17)).nan_to_num())
    order = rng.permutation(len(label))
    negative = label.numpy()[order] == 0
    chosen = order[:2] if whole else order[~negative | (np.cumsum(negative) <= _MOST_NEGATIVES)]
    x, y, angle, bend = (column[chosen] for column in found)
    angle += rng.normal(0, 0.002, len(chosen))
    stored = (shape[0] + 2 * DITHER, shape[1] + 2 * DITHER)
    strips, excess = (
        cut_strips(pixels, x, y, angle, bend, shape=stored).clamp(-6e4, 6e4)
        for pixels in (frame.pixels, truth)
    )
    excess = excess.nan_to_num()
    fwhm = geometry.fwhm * torch.tensor(rng.lognormal(0, 0.07, len(chosen))).float()
    label = (excess.amax(dim=(1, 2)) > 0.15).float() if whole else label[chosen]
    return Examples(strips.half(), excess.half(), fwhm, label)


def augment(examples: Examples, rng: np.random.Generator) -> Examples:
    """Dither and mirror a batch."""
    down, right = rng.integers(1, 2 * DITHER), rng.integers(2 * DITHER + 1)
    rows, columns = (n - 2 * DITHER for n in examples.strips.shape[1:])
    mirrored = [axis for axis in (1, 2) if rng.random() < 0.5]
    strips, excess = (
        pixels[:, down : down + rows, right : right + columns].flip(mirrored).float()
        for pixels in examples[:2]
    )
    return Examples(strips, excess, examples.fwhm, examples.label)


def _label(excess: Tensor) -> Tensor:
    """Return 1 where a burst covers the middle, 0 where none is near, and NaN in between."""
    middle = excess[:, 5:8, 7:10].amax(dim=(1, 2))
    share = middle / excess.amax(dim=(1, 2)).clamp(min=1e-6)
    label = torch.full_like(middle, torch.nan)
    label[(middle > 0.15) & (share > 0.6)] = 1
    label[(middle < 0.05) | (share < 0.15)] = 0
    return label


def _spoil(image: Image, noise: float, rng: np.random.Generator) -> Image:
    """Add what calibration leaves: flat-field errors, cold pixels, resampling and masks."""
    if rng.random() < 0.2:
        image *= 1 + rng.uniform(0, 0.015) * rng.standard_normal(image.shape, dtype=np.float32)
    if rng.random() < 0.15:
        count = int(rng.integers(300))
        cold = tuple(rng.integers(image.shape, size=(count, 2)).T)
        image[cold] -= noise * 3 * 100 ** rng.random(count) ** 2
    if rng.random() < 0.1:
        image = ndimage.gaussian_filter(image, rng.uniform(0.2, 0.75, 2))
    if rng.random() < 0.15:
        for _ in range(rng.integers(1, 8)):
            top, left = rng.integers(-50, image.shape)
            height, width = (512 ** rng.random(2)).astype(int)
            image[max(top, 0) : max(top + height, 0), max(left, 0) : max(left + width, 0)] = np.nan
    return image
