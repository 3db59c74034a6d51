"""The baseline: a PSF-matched filter with a running median along the trails.

It is given the true angle and seeing, which the networks are not. It masks what is sharper than
the PSF, and takes the higher of the medians before and after, so that trail ends do not count.
"""

import math

import numpy as np
from lcaccel.trails import sky
from lcaccel.trails.frame import Frame, block_mean
from lcaccel.trails.strips import arcs, centred, cut
from scipy import ndimage

MODULATION = 0.04
CELL = 8  # pixels that the running median takes as one


def score_map(pixels, scene):
    """Return the best score over three lengths of burst, and each cell's place as x + iy."""
    frame = Frame.of(*sky.level(pixels))
    around = ndimage.uniform_filter(frame.pixels, 3)
    star = (3 / (1 + 2 * math.exp(-2.77 / scene.fwhm**2))) ** 2 - 1  # a peak over its surroundings
    sharp = frame.pixels - around > 5 + 1.3 * star * around
    clean = np.where(ndimage.maximum_filter(block_mean(sharp, 2) > 0, 3), np.nan, frame.binned)
    side = CELL * math.ceil(math.hypot(*frame.binned.shape) / CELL)
    middle = complex(*frame.binned.shape[::-1]) / 2
    angle = math.radians(scene.angle)
    turned = cut(clean, arcs(middle, angle, 0.0, centred(side)), angle, side)
    sigma = scene.fwhm / 2.355 / 2
    smooth = ndimage.gaussian_filter(np.nan_to_num(turned), sigma)
    inside = ndimage.minimum_filter(np.isfinite(turned), 5)

    # Medians over 128 pixels to each side, of those cells that lie on the image.
    cells = np.where(inside, smooth, np.nan).reshape(side, -1, CELL // 2).mean(axis=2)
    padded = np.pad(cells, ((0, 0), (16, 16)), constant_values=np.nan)
    windows = np.sort(np.lib.stride_tricks.sliding_window_view(padded, 16, axis=1))
    known = np.isfinite(windows).sum(axis=2, keepdims=True)
    medians = np.take_along_axis(windows, known // 2, axis=2)[..., 0]
    steady = np.maximum(medians[:, :-17], medians[:, 17:]).repeat(CELL // 2, axis=1)
    residual = np.nan_to_num(smooth - steady) * inside
    nearby = ndimage.maximum_filter1d(np.nan_to_num(steady), 5, axis=0)

    scores = []
    for length in (1, 8, 32):
        variance = 1 / (2 * math.sqrt(math.pi) * sigma * math.hypot(length - 1, 3.545 * sigma))
        mean = ndimage.uniform_filter1d(residual, length, axis=1)
        scores.append(mean / np.sqrt(variance + (MODULATION * nearby) ** 2))
    across, along = np.mgrid[:side, :side] - (side - 1) / 2
    place = 2 * (middle + (along + 1j * across) * np.exp(1j * angle)) + 0.5 + 0.5j
    return np.max(scores, axis=0) * np.isfinite(steady), place


def best_score(pixels, scene):
    """Return the highest score at the scene's burst, or anywhere if it has none."""
    score, place = score_map(pixels, scene)
    for burst in scene.bursts:
        reach = 5 + burst.duration * scene.speed / 2
        score = score[np.abs(place - complex(burst.x, burst.y)) <= reach]
    return float(score.max())
