"""Strips of an image that follow a trail, and the flux along them."""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lcaccel.native import core
from lcaccel.trails.frame import Floats, Image, Places

APERTURE = 1.6  # half the width of the photometric aperture, in FWHM
CORE = 0.9  # half the width, in FWHM, that holds nearly all of a faint trail's signal-to-noise


def centred(count: int) -> Floats:
    """Return `count` whole steps about zero."""
    return np.arange((1 - count) / 2, count / 2, dtype=np.float64)


def rows_within(fwhms: float, fwhm: float) -> int:
    """Return the odd number of rows that reach so many FWHM to each side of a trail."""
    return 2 * math.ceil(fwhms * fwhm) + 1


def arcs(place: ArrayLike, angle: ArrayLike, curvature: float, along: Floats) -> Places:
    """Return, in a last axis, the points `along` a course that leaves each place at its angle."""
    heading = np.exp(1j * np.asarray(angle))[..., None]
    return np.asarray(
        (along + 0.5j * curvature * along**2) * heading + np.asarray(place)[..., None]
    )


def cut(pixels: Image, courses: Places, angle: ArrayLike, rows: int) -> Image:
    """Return a strip for each course, with rows a pixel apart and square to `angle` (radians).

    Samples are bilinear. They are NaN off the image, and in masks over a pixel wide.
    """
    batch, columns = courses.shape[:-1], courses.shape[-1]
    normals = np.full(batch, 1j * np.exp(1j * np.asarray(angle))).reshape(-1)
    strips = core.cut_strips(pixels, courses.reshape(-1, columns), normals, rows)
    return strips.reshape(*batch, rows, columns)


def cross_section(across: Any, fwhm: float) -> Any:
    """Return the share of a trail's light in a row, at a distance from its ridge.

    The PSF is Moffat's with beta 3.5, as in ordinary seeing. Along a line that sums to
    (1 + (y / a)^2)^-3, whose half maximum sets a, and whose integral is 3 pi a / 8.
    """
    radius = fwhm / (2 * math.sqrt(2 ** (1 / 3) - 1))
    return (1 + (across / radius) ** 2) ** -3 / (3 * math.pi * radius / 8)


def profile(strips: NDArray[Any], fwhm: float) -> tuple[Floats, float]:
    """Return the least-squares flux in each column of strips on a trail, and its sky noise."""
    shape, squares = _section(strips.shape[-2], fwhm)
    return shape @ strips / squares, 1 / math.sqrt(squares)


def core_noise(fwhm: float) -> float:
    """Return the sky noise of `flux_along`, for independent pixels."""
    return 1 / math.sqrt(_section(rows_within(CORE, fwhm), fwhm)[1])


def centroids(sections: Floats, fwhm: float) -> tuple[Floats, Floats]:
    """Return the flux of the trail in each cross-section, and how far it is from the middle.

    Both are least squares on the PSF and its derivative, so the second holds to half a FWHM.
    """
    shape, squares = _section(sections.shape[-1], fwhm)
    flux = sections @ shape / squares
    shift = sections @ _slope_weights(len(shape), fwhm) / np.maximum(flux, 1e-6)
    return flux, np.minimum(np.maximum(shift, -fwhm / 2), fwhm / 2)


@functools.lru_cache(maxsize=16)
def _slope_weights(rows: int, fwhm: float) -> Floats:
    slope = -np.diff(cross_section(centred(rows + 1), fwhm))
    return np.asarray(slope / (slope @ slope))


@functools.lru_cache(maxsize=16)
def _section(rows: int, fwhm: float) -> tuple[Floats, float]:
    shape = cross_section(centred(rows), fwhm)
    return shape, shape @ shape


def flux_along(
    pixels: Image, courses: Places, angle: ArrayLike, fwhm: float
) -> tuple[Floats, float]:
    """Return `profile` of the core of the trail on each course."""
    return profile(cut(pixels, courses, angle, rows_within(CORE, fwhm)), fwhm)


def box_means(values: Floats, width: int, least: float = 0.5) -> Floats:
    """Return the mean of each run of `width` in the last axis, or NaN if under `least` is known."""
    *batch, columns = values.shape
    means = core.box_means(values.reshape(math.prod(batch), columns), width, max(least * width, 1))
    return means.reshape(*batch, means.shape[1])
