"""What a detector's read-out leaves: amplifiers' steps, row and column offsets, colour mosaics."""

import itertools

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from lcaccel.trails.frame import Floats, Image, quantile, scatter
from lcaccel.trails.shared import common_part
from lcaccel.trails.strips import box_means

_SEGMENT = 16  # pixels of a line that are averaged into one sample of it
_MOST_SEGMENTS = 24  # They give a line's level to 0.06 of a pixel's noise.

_NEAR, _FAR = 4, 16  # lines at each side of a step
_LEAST_STEP = 0.6  # of a pixel's noise; three times what noise and column offsets give

_TRAIL_SIGMAS = 4.0
SHARPEST_TRAIL = 0.85  # of its peak by which a trail's profile can change from line to line
_TRAIL_REACH = 8  # lines to each side

_BROKEN, _BROKEN_SIGMAS = 2.0, 6.0  # in a pixel's noise, and in the scatter of the rows' offsets
_BROKEN_WIDTH = 3  # rows

_LEAST_MOSAIC = 0.2  # of a pixel's noise, between the colours' skies
_MOSAIC_SAMPLE = 1024  # pixels a side
_LIT = 4.0  # the light, over a pixel's noise, that shows a colour's response
_FEWEST_LIT = 50


def line_samples(pixels: Image) -> Image:
    """Return the means of short segments of each row, spread evenly along it."""
    length = min(_SEGMENT, max(pixels.shape[1] // 8, 1))
    count = min(pixels.shape[1] // length, _MOST_SEGMENTS)
    starts = np.linspace(0, pixels.shape[1] - length, count).astype(int)
    weights = np.full(length, 1 / length, np.float32)
    return np.stack([pixels[:, start : start + length] @ weights for start in starts], axis=1)


def amplifiers(pixels: Image, noise: float) -> list[slice]:
    """Return the runs of rows between steps in the level.

    In a segment, a step is the least of three differences across a boundary, if they agree in
    sign: of the two nearest rows, of the 4 nearest on each side, and of the 16 nearest. A trail or
    a bad row fails the last, and a gradient the first. Half of the segments must show it.
    """
    samples = line_samples(pixels).T.astype(np.float64) / noise
    rows = samples.shape[1]
    padded = np.pad(samples, ((0, 0), (_FAR, _FAR)), constant_values=np.nan)
    differences = []
    for width in (1, _NEAR, _FAR):
        means = box_means(padded, width, least=1 / _NEAR)
        differences.append(means[:, _FAR:][:, :rows] - means[:, _FAR - width :][:, :rows])
    low, high = np.min(differences, axis=0), np.max(differences, axis=0)
    size = np.nan_to_num(quantile(np.maximum(np.maximum(low, -high), 0).T))
    # The two sides of a bright trail are steps that undo each other, and an amplifier's are not.
    sharp = size > np.nan_to_num(quantile(np.abs(differences[1]).T)) / 2
    steps = (size > _LEAST_STEP) & sharp & (size == ndimage.maximum_filter1d(size, _FAR + 1))
    steps[:_NEAR] = steps[-_NEAR:] = False
    cuts = [cut for cut in np.flatnonzero(steps).tolist() if _lasts(samples, cut, size[cut])]
    return [slice(*pair) for pair in itertools.pairwise([0, *cuts, rows])]


def _lasts(samples: Floats, cut: int, size: float) -> bool:
    """Whether a step shows in the medians of the rows at its sides, as a band's edge would not."""
    before, after = samples[:, max(cut - 2 * _FAR, 0) : cut], samples[:, cut : cut + 2 * _FAR]
    return bool(quantile(np.abs(quantile(after) - quantile(before))) > size / 2)


def line_offsets(pixels: Image) -> Floats:
    """Return the offset that each row of a level image has along all of its length."""
    samples = line_samples(pixels)
    return common_part(samples - np.nan_to_num(quantile(samples[::4].ravel())))


def like_trails(offsets: Floats) -> Floats:
    """Return the offsets that could be trails along the rows, and 0 for the others.

    A trail stands far above the other rows, and the PSF softens its sides. A hot row's are sheer.
    """
    span = 2 * _TRAIL_REACH + 1
    peak = ndimage.maximum_filter1d(offsets, span)
    jump = ndimage.maximum_filter1d(np.abs(np.diff(offsets, prepend=offsets[0])), span)
    ridges = (offsets == peak) & (peak > _TRAIL_SIGMAS * scatter(offsets))
    ridges &= jump < SHARPEST_TRAIL * peak
    return np.asarray(offsets * ndimage.maximum_filter1d(ridges, span))


def broken(offsets: Floats) -> NDArray[np.bool_]:
    """Mark the rows that are far off their neighbours' level.

    Such a row is hot or dead. Levelling it would hide that it also loses the stars' light.
    """
    sheer = np.abs(offsets - ndimage.median_filter(offsets, 2 * _BROKEN_WIDTH + 1))
    return np.asarray(sheer > max(_BROKEN, _BROKEN_SIGMAS * scatter(offsets)))


def level_mosaic(pixels: Image, noise: float) -> bool:
    """Give the four colours of a Bayer mosaic one sky, in place. Return whether there were any."""
    rows, columns = (n - n % 2 for n in pixels.shape)
    step = 2 * max(1, min(rows, columns) // 256)
    colours = list(itertools.product((0, 1), repeat=2))
    samples = np.stack([pixels[i:rows:step, j:columns:step].ravel() for i, j in colours])
    with np.errstate(invalid="ignore", over="ignore"):
        levels = np.nan_to_num(quantile(samples - samples.mean(axis=0)))
    if np.ptp(levels) < _LEAST_MOSAIC * noise:
        return False
    for (i, j), level in zip(colours, levels, strict=True):
        pixels[i::2, j::2] -= np.float32(level)
    return True


def flatten_mosaic(pixels: Image) -> None:
    """Give the colours of a level mosaic one response to the stars, in place.

    The filter (1, 2, 1) along both axes mixes the colours equally at every pixel. A colour's
    response is the median of its lit pixels over that mixture.
    """
    top, left = (max(n - _MOSAIC_SAMPLE, 0) // 4 * 2 for n in pixels.shape)
    sample = pixels[top : top + _MOSAIC_SAMPLE, left : left + _MOSAIC_SAMPLE]
    mixed = ndimage.correlate(sample, np.outer([1, 2, 1], [1, 2, 1]) / 16)
    colours = [np.s_[i::2, j::2] for i, j in itertools.product((0, 1), repeat=2)]
    ratios = [sample[c][mixed[c] > _LIT] / mixed[c][mixed[c] > _LIT] for c in colours]
    if min(map(len, ratios)) < _FEWEST_LIT:
        return
    responses = np.clip([quantile(ratio) for ratio in ratios], 1 / 3, 3)
    for colour, response in zip(colours, responses / responses.mean(), strict=True):
        pixels[colour] /= np.float32(response)
