"""An image made ready for the search: the sky removed, in units of its own noise."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage
from torch.nn import functional

from lcaccel.errors import InputError

Image = NDArray[np.float32]
Floats = NDArray[np.float64]

_In = TypeVar("_In")
_Out = TypeVar("_Out")

_SKY_BLOCK = 256
_BAND = 2**18  # pixels handled at once, so that they stay in the cache
_BRIGHTEST = 1e8  # in units of the noise; squares and sums of this still fit float32


class NoTrailsError(InputError):
    """The image can be read, but shows no star trails."""


@dataclass(frozen=True)
class Frame:
    """Sky-subtracted pixels with unit noise.

    Attributes
    ----------
    pixels
        NaN where a masked region is too wide to fill from its surroundings.
    binned
        2x2 means, scaled to unit noise, without NaN or spikes sharper than any star.
    noise
        The counts that one unit of `pixels` stands for.
    scale
        The side of a pixel in pixels of the original image.
    """

    pixels: Image
    binned: Image
    noise: float
    scale: int = 1

    def to_image(self, coordinate: Any) -> Any:
        """Return a column or row of the frame as one of the original image."""
        return (coordinate + 0.5) * self.scale - 0.5

    def from_image(self, coordinate: Any) -> Any:
        """Return a column or row of the original image as one of the frame."""
        return (coordinate + 0.5) / self.scale - 0.5


def each(work: Callable[[_In], _Out], items: Iterable[_In], threads: int) -> list[_Out]:
    """Do the work on every item, in threads if that is asked for and there are several."""
    items = list(items)
    if min(threads, len(items)) <= 1:
        return list(map(work, items))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))


def prepare(image: NDArray[Any], scale: int = 1, threads: int = 1) -> Frame:
    """Return the frame of a 2-D array, summed over blocks of `scale` x `scale` pixels."""
    if scale > 1:
        image = block_mean(image, scale) * scale**2
    noise = _noise(image)
    level, sky, blank = _sky(image, noise)
    rows, columns = image.shape
    sky_rows = _stretch(sky.T / noise, columns).T.astype(np.float32, order="C")
    place = _block_position(rows, len(sky))
    pixels = np.empty((rows, columns), np.float32)
    binned = np.empty((rows // 2, columns // 2), np.float32)
    sky_slopes = np.diff(sky_rows, axis=0)
    height = 2 * max(_BAND // columns // 2, 8)

    def fill(first: int) -> None:
        top, last = max(first - 2, 0), min(first + height, rows)
        wide = slice(top, min(last + 2, rows))
        with np.errstate(over="ignore", invalid="ignore"):
            band = ((image[wide] - level) * (1 / noise)).astype(np.float32, order="C", copy=False)
        if blank is not None:
            band[image[wide] == blank] = np.nan
        below = place[wide].astype(np.intp)
        band -= sky_rows[below]
        band -= sky_slopes[below] * (place[wide] - below)[:, None].astype(np.float32)
        own = slice(first - top, last - top)
        masked = not (band.min() > -_BRIGHTEST and band.max() < _BRIGHTEST)
        if masked:
            _fill_gaps(band)
        pixels[first:last] = band[own]
        if masked:
            np.nan_to_num(band, copy=False)
        _remove_spikes(band)
        binned[first // 2 : last // 2] = 2 * block_mean(band[own], 2)

    each(fill, range(0, rows, height), threads)
    return Frame(pixels, binned, noise, scale)


def block_mean(image: NDArray[Any], side: int) -> NDArray[Any]:
    """Return the means of square blocks, dropping the rows and columns that fill none."""
    rows, columns = (n - n % side for n in image.shape)
    total = image[:rows:side, :columns].astype(np.result_type(image.dtype, np.float32))
    for row in range(1, side):
        total += image[row:rows:side, :columns]
    mean = total[:, ::side].copy()
    for column in range(1, side):
        mean += total[:, column::side]
    mean *= 1 / side**2
    return mean


def cut_strips(
    pixels: Image,
    x: ArrayLike,
    y: ArrayLike,
    angle: ArrayLike,
    bend: ArrayLike = 0.0,
    *,
    shape: tuple[int, int],
    step: float = 1.0,
) -> torch.Tensor:
    """Return strips of `shape`, centred on (x, y), whose rows run along `angle` (radians).

    They curve by `bend` radians a pixel, and their columns are `step` pixels apart. Samples
    outside the image are NaN.
    """
    x, y, angle, bend = (np.reshape(values, (-1, 1, 1)) for values in (x, y, angle, bend))
    across = (np.arange(shape[0]) - (shape[0] - 1) / 2)[:, None]
    along = (np.arange(shape[1]) - (shape[1] - 1) / 2) * step
    heading = np.exp(1j * angle)
    course = x + 1j * y + (along + 0.5j * bend * along**2) * heading
    return sample(pixels, course, 1j * across * heading)


def sample(pixels: Image, place: NDArray[Any], offset: NDArray[Any]) -> torch.Tensor:
    """Interpolate bilinearly at each `place + offset`, as x + iy, giving NaN outside the image."""
    scale_x, scale_y = (2 / (n - 1) for n in pixels.shape[::-1])
    start, shift = (
        (z.real * scale_x + 1j * scale_y * z.imag).astype(np.complex64) for z in (place, offset)
    )
    grid = torch.view_as_real(torch.from_numpy(start - np.complex64(1 + 1j) + shift))
    image = torch.from_numpy(pixels)[None, None]
    values = functional.grid_sample(image, grid.reshape(1, 1, -1, 2), align_corners=True)
    values = values.reshape(grid.shape[:-1])
    if grid.abs_().max() > 1:
        values.masked_fill_((grid[..., 0] > 1) | (grid[..., 1] > 1), torch.nan)
    return values


def _noise(image: NDArray[Any]) -> float:
    """Return a pixel's rms from checkerboard differences, which cancel trails and gradients."""
    step = max(1, int((image.size / 30_000) ** 0.5))
    near, far = slice(None, -2, step), slice(2, None, step)
    a, b, c, d = (image[i, j].astype(np.float64) for i in (near, far) for j in (near, far))
    with np.errstate(over="ignore", invalid="ignore"):
        # Regions of one value are padding or saturation, and say nothing of the noise.
        size = np.abs(a - b - c + d)[(a != b) | (a != c) | (a != d)] / 2
    size = size[np.isfinite(size)]
    if size.size < 100 or not size.any():
        raise NoTrailsError(
            "the image is constant, noiseless or almost wholly masked, so it shows no star "
            "trails on a sky; give the exposure itself, not a mask or a model"
        )
    # The rms of the core, because a median of whole counts moves in coarse steps.
    typical = np.median(size[size > 0])
    core = size[size <= 4.45 * typical] / typical
    return float(typical * np.sqrt(np.mean(core**2)) / 0.987)


def _sky(image: NDArray[Any], noise: float) -> tuple[Any, Floats, float | None]:
    """Return the level, the sky above it in at least 2 x 2 blocks, and the padding's value."""
    counts = [max(1, round(n / _SKY_BLOCK)) for n in image.shape]
    rows, columns = (
        ((np.arange(32 * count) + 0.5) * n / (32 * count)).astype(np.intp)
        for n, count in zip(image.shape, counts, strict=True)
    )
    values = image[np.ix_(rows, columns)].astype(np.float64)
    padding = ndimage.maximum_filter(values, 3) == ndimage.minimum_filter(values, 3)
    blank = values[padding].min(initial=np.inf)
    values[ndimage.binary_dilation(padding, np.ones((3, 3)))] = np.nan
    blocks = values.reshape(counts[0], 32, counts[1], 32).swapaxes(1, 2).reshape(*counts, -1)
    blocks = np.sort(np.where(np.isfinite(blocks), blocks, np.nan))
    usable = np.isfinite(blocks).sum(axis=-1, keepdims=True)
    # Trails disturb the lower quartile far less than the median.
    sky = np.take_along_axis(blocks, usable // 4, axis=-1)[..., 0] + 0.674 * noise
    level = np.median(sky[usable[..., 0] > 0]) if usable.any() else 0.0
    level = np.result_type(image.dtype, np.float32).type(level)
    sky = np.broadcast_to(np.nan_to_num(sky - level), np.maximum(counts, 2))
    # Padding near the sky's level does no harm, and real pixels may share its value.
    return level, sky, blank if blank < level - 4 * noise else None


def _block_position(size: int, blocks: int) -> Floats:
    """Return each pixel's place between the blocks' centres."""
    return np.clip((np.arange(size) + 0.5) * blocks / size - 0.5, 0, blocks - 1 - 1e-9)


def _stretch(values: Floats, size: int) -> Floats:
    place = _block_position(size, len(values))
    below = place.astype(np.intp)
    return values[below] + np.diff(values, axis=0)[below] * (place - below)[:, None]


def _neighbour_means(band: Image, cells: NDArray[np.intp]) -> tuple[Image, Image]:
    """Return the means of the two neighbours in the row, and of the two in the column."""
    flat = band.reshape(-1)
    in_row, in_column = (
        (flat.take(cells - step, mode="clip") + flat.take(cells + step, mode="clip")) / 2
        for step in (1, band.shape[1])
    )
    return in_row, in_column


def _fill_gaps(band: Image) -> None:
    """Fill masked pixels and lines that are one pixel wide, and leave wider gaps as NaN."""
    cells = np.flatnonzero(~(np.abs(band) < _BRIGHTEST))
    band.reshape(-1)[cells] = np.nan
    in_row, in_column = _neighbour_means(band, cells)
    band.reshape(-1)[cells] = (np.fmin(in_row, in_column) + np.fmax(in_row, in_column)) / 2


def _remove_spikes(band: Image) -> None:
    """Replace hot and dead pixels, thin cosmic rays and thin columns by their neighbours."""
    flat = band.reshape(-1)
    cells = np.flatnonzero((flat > 8) | (flat < -5))
    in_row, in_column = _neighbour_means(band, cells)
    value, low = flat[cells], np.minimum(in_row, in_column)
    # At a FWHM of 1.5 pixels a star's neighbours still hold a third of its peak.
    kept = np.where(low < 0.2 * value, np.maximum(low, 0), value)
    flat[cells] = np.where(value < 0, np.maximum(np.maximum(in_row, in_column), 0), kept)
