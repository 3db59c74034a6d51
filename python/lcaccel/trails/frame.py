"""An image made ready for the search: the sky removed, in units of its own noise."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcaccel.errors import InputError
from lcaccel.native import core

Image = NDArray[np.float32]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Places = NDArray[np.complex128]  # x + iy, in 0-based pixel centres

FWHM_OF_SIGMA = 2.3548  # for a Gaussian
SIGMA_OF_MAD = 1.4826  # a Gaussian's rms over its median absolute deviation


class NoTrailsError(InputError):
    """The image can be read, but shows no star trails that can be searched."""


@dataclass(frozen=True)
class Frame:
    """Sky-subtracted pixels with unit noise.

    Attributes
    ----------
    pixels
        NaN where they are masked.
    binned
        2x2 sums, scaled to unit noise, without spikes that are sharper than any star.
    noise
        The counts that one unit of `pixels` stands for.
    scale
        The side of a pixel in pixels of the original image.
    """

    pixels: Image
    binned: Image
    noise: float
    scale: int = 1

    @classmethod
    def of(cls, pixels: Image, noise: float, scale: int = 1, threads: int = 1) -> "Frame":
        """Return the frame of pixels that are already level and of unit noise."""
        return cls(pixels, core.bin_despiked(pixels, threads), noise, scale)

    @property
    def middle(self) -> complex:
        """The frame's centre, as x + iy."""
        return complex(self.pixels.shape[1] - 1, self.pixels.shape[0] - 1) / 2

    def to_image(self, place: Any) -> Any:
        """Return a place in the frame as one in the original image."""
        return place * self.scale + (self.scale - 1) * (0.5 + 0.5j)

    def from_image(self, place: Any) -> Any:
        """Return a place in the original image as one in the frame."""
        return (place - (self.scale - 1) * (0.5 + 0.5j)) / self.scale


def to_binned(place: Any) -> Any:
    """Return a place among a frame's pixels as one among its binned pixels."""
    return (place - (0.5 + 0.5j)) / 2


def from_binned(place: Any) -> Any:
    """Return a place among a frame's binned pixels as one among its pixels."""
    return 2 * place + (0.5 + 0.5j)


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


def quantile(values: NDArray[Any], share: float = 0.5) -> Any:
    """Return a quantile along the last axis, of the values that are not NaN; NaN if none is.

    NumPy's own is many times slower, and warns.
    """
    if not values.shape[-1]:
        return np.full(values.shape[:-1], np.nan)[()]
    ordered = np.sort(values)
    if values.ndim == 1 or not np.isnan(ordered[..., -1]).any():
        # One count serves all, as it does in most calls, and then plain indexing is far quicker.
        count = int(ordered.searchsorted(np.nan)) if values.ndim == 1 else values.shape[-1]
        at = share * max(count - 1, 0)
        low, high = ordered[..., math.floor(at)], ordered[..., math.ceil(at)]
        return (low + (high - low) * np.float64(at % 1))[()]
    place = share * np.maximum(np.count_nonzero(ordered == ordered, axis=-1, keepdims=True) - 1, 0)
    below = np.take_along_axis(ordered, np.floor(place).astype(np.intp), -1)
    above = np.take_along_axis(ordered, np.ceil(place).astype(np.intp), -1)
    return (below + (above - below) * (place % 1))[..., 0][()]


def scatter(values: NDArray[Any]) -> Any:
    """Return the rms along the last axis, from the median absolute deviation."""
    return SIGMA_OF_MAD * quantile(np.abs(values - np.asarray(quantile(values))[..., None]))
