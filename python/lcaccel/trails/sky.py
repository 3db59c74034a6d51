"""An image's pixels with the sky removed, amplifier by amplifier, in units of their noise."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from lcaccel.native import core
from lcaccel.trails import readout
from lcaccel.trails.frame import Floats, Image, NoTrailsError, quantile
from lcaccel.trails.noise import pixel_noise

_SMALLEST_BLOCK, _LARGEST_BLOCK, _BLOCKS = 64, 256, 4  # pixels, and blocks along a side
_SAMPLES = 32  # along a block's side
_QUARTILE = 0.674  # a Gaussian's lower quartile lies this many sigma below its mean
_PADDING_SIGMAS = (
    4.0  # Padding nearer to the sky does no harm, and real pixels may share its value.
)
_OVERSCAN_NOISE = 0.6  # of the frame's: pixels that saw no sky have only the read-out's noise
_MOST_AMPLIFIERS = 64  # along a side; more steps than that are a pattern of lines


def level(image: NDArray[Any], threads: int = 1) -> tuple[Image, float]:
    """Return the pixels above the sky over their noise, and that noise in the image's counts."""
    noise = pixel_noise(image)
    pixels = _as_floats(image, noise)
    mosaic = readout.level_mosaic(pixels, noise)
    bands, lanes = (readout.amplifiers(view, noise) for view in (pixels, pixels.T))
    if max(len(bands), len(lanes)) > _MOST_AMPLIFIERS:
        bands, lanes = [slice(0, len(pixels))], [slice(0, pixels.shape[1])]
    if len(bands) * len(lanes) > 1 and _mask_overscan(pixels, bands, lanes, noise):
        noise = pixel_noise(pixels)
    side = np.clip(min(pixels.shape) / _BLOCKS, _SMALLEST_BLOCK, _LARGEST_BLOCK)
    for band in bands:
        rows = pixels[band]
        knots = np.concatenate([_knots(rows[:, lane], side, noise) for lane in lanes], axis=1)
        place = _between_knots(len(rows), len(knots) - 2)
        core.subtract_sky(rows, knots, place, 1 / noise, threads)
    if mosaic:
        readout.flatten_mosaic(pixels)
        change = pixel_noise(pixels)
        pixels /= np.float32(change)
        noise *= change
    return pixels, noise


def _as_floats(image: NDArray[Any], noise: float) -> Image:
    """Return a float32 copy, less the median so that no digit is lost, with padding masked."""
    grid = _grid(image, *(min(n, 4 * _SAMPLES) for n in image.shape)).astype(np.float64)
    grid[~np.isfinite(grid)] = np.nan
    flat = ndimage.maximum_filter(grid, 3) == ndimage.minimum_filter(grid, 3)
    sky = np.nan_to_num(quantile(grid[~ndimage.maximum_filter(flat, 3)]))
    pixels = np.empty(image.shape, np.float32)
    with np.errstate(over="ignore", invalid="ignore"):
        np.subtract(image, np.result_type(image.dtype, np.float32).type(sky), out=pixels)
    padding = np.fmin.reduce(grid[flat], initial=np.inf)
    if padding < sky - _PADDING_SIGMAS * noise:
        pixels[image == padding] = np.nan
    if image.dtype.kind == "f" and not np.isfinite(grid).all():
        pixels[np.isinf(pixels)] = np.nan
    return pixels


def _grid(image: NDArray[Any], rows: int, columns: int) -> NDArray[Any]:
    """Return pixels spread evenly over an image."""
    down, across = (
        ((np.arange(count) + 0.5) * size / count).astype(np.intp)
        for size, count in zip(image.shape, (rows, columns), strict=True)
    )
    return np.asarray(image[np.ix_(down, across)])


def _mask_overscan(pixels: Image, bands: list[slice], lanes: list[slice], noise: float) -> bool:
    """Mask the cells that are darker and much quieter than the sky. Return whether any was."""
    cells = [pixels[cell] for cell in itertools.product(bands, lanes)]
    levels = np.array([quantile(_grid(cell, _SAMPLES, _SAMPLES).ravel()) for cell in cells])
    masked = False
    for cell, darker in zip(cells, levels < np.fmax.reduce(levels) - 2 * noise, strict=True):
        try:
            quiet = darker and pixel_noise(cell[:512, :512]) < _OVERSCAN_NOISE * noise
        except NoTrailsError:  # It is constant.
            quiet = True
        if quiet:
            cell[:] = np.nan
            masked = True
    return masked


def _knots(cell: Image, side: float, noise: float) -> Image:
    """Return the sky along the middle row of each row of blocks, and of one more at each end.

    A block's sky is its lower quartile, which trails disturb far less than the median, raised by
    what noise takes from it. The median of 3 x 3 blocks drops those that a bright star fills.
    """
    down, across = (max(1, round(n / side)) for n in cell.shape)
    values = _grid(cell, _SAMPLES * down, _SAMPLES * across)
    values[np.isinf(values)] = np.nan
    blocks = values.reshape(down, _SAMPLES, across, _SAMPLES).swapaxes(1, 2)
    sky = quantile(blocks.reshape(down, across, -1), 0.25).astype(np.float64) + _QUARTILE * noise
    sky = np.where(np.isnan(sky), np.nan_to_num(quantile(sky.ravel())), sky)
    # Beyond the outer blocks a gradient runs on.
    sky = np.pad(sky, 1, "reflect", reflect_type="odd")
    if min(down, across) >= 3:
        smooth = ndimage.median_filter(sky, 3)[1:-1, 1:-1]
        sky = np.pad(np.minimum(smooth, sky[1:-1, 1:-1] + noise), 1, "reflect", reflect_type="odd")
    place = _between_knots(cell.shape[1], across)
    return np.array([np.interp(place, np.arange(across + 2), row) for row in sky], np.float32)


def _between_knots(size: int, blocks: int) -> Floats:
    """Return each pixel's place among the blocks' centres, of which the first is number 1."""
    return (np.arange(size) + 0.5) * blocks / size + 0.5
