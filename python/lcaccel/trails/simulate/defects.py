"""What the detector and passing satellites add to an image, in electrons."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from lcaccel.draws import log_uniform
from lcaccel.trails.simulate.scene import Scene

Image = NDArray[np.float32]
PATCH_AREA = 512 * 512
AMPLIFIERS = (2, 8)


def add_satellites(light: Image, scene: Scene, rng: np.random.Generator) -> None:
    """Add straight streaks, in focus or up to three times as wide as a star."""
    rows, columns = light.shape
    for _ in range(rng.poisson(scene.defects.satellites * math.sqrt(light.size / PATCH_AREA))):
        angle = rng.uniform(0, np.pi)
        sigma = scene.fwhm / 2.355 * max(1.0, rng.uniform(0, 3))
        x = (np.arange(columns) - rng.uniform(0, columns)) * math.sin(angle) / sigma
        y = (np.arange(rows) - rng.uniform(0, rows)) * math.cos(angle) / sigma
        spread = 1 + np.subtract.outer(y.astype(np.float32), x.astype(np.float32)) ** 2 / 8
        light += scene.noise * log_uniform(rng, 0.5, 200) / (spread * spread) ** 2


def add_charge(charge: Image, scene: Scene, rng: np.random.Generator) -> None:
    """Add cosmic rays and hot pixels."""
    patches = charge.size / PATCH_AREA
    for _ in range(rng.poisson(scene.defects.cosmic_rays * patches)):
        _add_cosmic_ray(charge, scene, rng)
    count = rng.poisson(scene.defects.hot_pixels * patches)
    rows, columns = rng.integers(charge.shape, size=(count, 2)).T
    brightest = log_uniform(rng, 30, 3000)
    charge[rows, columns] += scene.noise * 3 * (brightest / 3) ** rng.random(count)


def add_offsets(charge: Image, scene: Scene, rng: np.random.Generator) -> None:
    """Add a bias to each column, row and amplifier."""
    (rows, columns), sizes = charge.shape, scene.defects
    if sizes.column_offsets or sizes.row_offsets:
        charge += scene.noise * rng.normal(0, sizes.column_offsets, columns)
        charge += scene.noise * rng.normal(0, sizes.row_offsets, (rows, 1))
    if sizes.amplifier_offsets:
        biases = scene.noise * rng.normal(0, sizes.amplifier_offsets, AMPLIFIERS)
        down, across = (
            np.arange(n) * k // n for n, k in zip(charge.shape, AMPLIFIERS, strict=True)
        )
        charge += biases[np.ix_(down, across)]


def draw_columns(scene: Scene, rng: np.random.Generator) -> list[tuple[slice, slice, float, float]]:
    """Return bad columns as rows, columns, response and added charge."""
    rows, columns = scene.shape
    found = []
    for _ in range(rng.poisson(scene.defects.bad_columns * columns / 512)):
        first, cut = int(rng.integers(columns)), int(rng.integers(rows))
        extent = [slice(None), slice(cut, None), slice(cut)][rng.choice(3, p=[0.6, 0.2, 0.2])]
        width = int(rng.choice([1, 2, 3], p=[0.7, 0.2, 0.1]))
        hot = scene.noise * log_uniform(rng, 0.5, 300)
        kinds = [(0.0, 0.0), (rng.uniform(0.3, 1.4), 0.0), (1.0, hot), (1.0, hot)]
        found.append((extent, slice(first, first + width), *kinds[rng.integers(4)]))
    return found


def _add_cosmic_ray(charge: Image, scene: Scene, rng: np.random.Generator) -> None:
    """Add a spot, a straight muon track or a wandering electron track, blurred by diffusion."""
    length = log_uniform(rng, 0.7, 50)
    steps = math.ceil(length * 3)
    bend = rng.choice([0.0, 0.0, 0.25])
    heading = rng.uniform(0, 2 * np.pi) + np.cumsum(rng.normal(0, bend, steps))
    track = np.cumsum(np.exp(1j * heading)) / 3 + complex(*rng.random(2))
    x, y = (np.rint(part - part.min().round()).astype(int) + 3 for part in (track.real, track.imag))
    stamp = np.zeros((y.max() + 4, x.max() + 4))
    deposit = scene.noise * log_uniform(rng, 3, 500) / 3
    np.add.at(stamp, (y, x), deposit * rng.lognormal(0, rng.uniform(0, 0.8), steps))
    # Diffusion stays well below the PSF's width: a wider hit could not be told from a flash.
    stamp = ndimage.gaussian_filter(stamp, rng.uniform(0.1, min(1.0, 0.22 * scene.fwhm)))
    row, column = rng.integers(charge.shape)
    target = charge[row : row + stamp.shape[0], column : column + stamp.shape[1]]
    target += stamp[: target.shape[0], : target.shape[1]]
