"""The directions in which a frame's light runs, from its autocorrelation.

Every star draws the same track, so the autocorrelation is a ridge along it, however faint each
trail is. A satellite or a bleed makes a ridge too, so this only nominates: `ridges` then counts
the trails that each direction has.
"""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from lcaccel.trails.frame import Floats, Image, scatter
from lcaccel.trails.strips import arcs, centred, cut

Tile = tuple[slice, slice]

# Lengths are in binned pixels.
TILE = 288  # the longest side of a tile
_TRANSFORM = 384  # leaves room for the longest lag
_SAMPLED = (2, 2)  # tiles that stand for a large frame
_CLIP = 2.0  # sigma; lets many faint trails outvote one bright streak
_PSF, _SKY = 0.7, 6.0  # the Gaussians' sigma, of a filter that passes what lies between them
_FIRST_LAG, _LAST_LAGS = 4, (12, 32, 96)  # for short, middling and long trails
_ANGLES = 720
_APART = 4  # degrees between two nominees
_LEAST_SIGMAS = 4.0
_NOMINEES = 3
_ACROSS = 49  # lags across the ridge, for its width


class Ridge(NamedTuple):
    """A direction in radians, and a first guess at the trails' FWHM in binned pixels."""

    angle: float
    width: float


def all_tiles(binned: Image) -> list[list[Tile]]:
    """Return rows of equal tiles that cover an image."""
    edges = (np.linspace(0, n, math.ceil(n / TILE) + 1).astype(int).tolist() for n in binned.shape)
    rows, columns = ([slice(*pair) for pair in itertools.pairwise(cuts)] for cuts in edges)
    return [[(row, column) for column in columns] for row in rows]


def richest_tiles(binned: Image) -> list[Tile]:
    """Return the tile with the most lit pixels from each quarter of an image."""
    tiles = all_tiles(binned)
    lit = np.array([[np.count_nonzero(binned[t][::3, ::3] > 3.5) for t in row] for row in tiles])
    parts = (
        np.array_split(np.arange(n), min(n, most))
        for n, most in zip(lit.shape, _SAMPLED, strict=True)
    )
    best = (
        max(itertools.product(rows, columns), key=lit.__getitem__)
        for rows, columns in itertools.product(*parts)
    )
    return [tiles[row][column] for row, column in best]


def autocorrelation(binned: Image, tiles: list[Tile]) -> Image:
    """Return the autocorrelation of the clipped, band-passed tiles, with lag 0 in the middle."""
    power = np.zeros((_TRANSFORM, _TRANSFORM // 2 + 1), np.float32)
    for tile in tiles:
        values = binned[tile]
        limit = _CLIP * np.fmax(scatter(values[::4, ::4].ravel()), 1)
        clipped = np.clip(values, -limit, limit)
        known = np.isfinite(clipped)
        if known.any():
            clipped = np.where(known, clipped - clipped.mean(where=known), 0)
            spectrum = fft.rfft2(clipped, (_TRANSFORM, _TRANSFORM))
            power += spectrum.real**2 + spectrum.imag**2
    return np.ascontiguousarray(fft.fftshift(fft.irfft2(power * _band())))


def nominees(correlation: Image) -> list[Ridge]:
    """Return the directions of the strongest ridges, the strongest first.

    A direction's score is the autocorrelation summed from lag 4 to 12, 32 or 96, whichever
    stands highest above the noise of such a sum.
    """
    angles = (np.arange(_ANGLES) / _ANGLES - 0.5) * np.pi
    lags = np.arange(_FIRST_LAG, _LAST_LAGS[-1], dtype=np.float64)
    rays = cut(correlation, arcs(_origin(), angles, 0.0, lags), angles, 1)[:, 0]
    rays -= np.median(rays, axis=0)
    noise = max(float(scatter(rays[::4, _LAST_LAGS[0] :].ravel())), 1e-9)
    counts = np.array(_LAST_LAGS) - _FIRST_LAG
    # The filter makes about three neighbouring lags alike.
    scores = rays.cumsum(axis=1)[:, counts - 1] / (noise * np.sqrt(3 * counts))
    best = scores.max(axis=1)
    window = 2 * _APART * _ANGLES // 180 + 1
    peaks = np.flatnonzero(best == ndimage.maximum_filter1d(best, window, mode="wrap"))
    peaks = peaks[np.argsort(-best[peaks], kind="stable")][:_NOMINEES]
    peaks = peaks[best[peaks] > _LEAST_SIGMAS]
    found = [_middle(scores[:, scores[peak].argmax()], peak) for peak in peaks]
    return [ridge_along(correlation, (place / _ANGLES - 0.5) * np.pi) for place in found]


def ridge_along(correlation: Image, angle: float) -> Ridge:
    """Return the ridge in a direction. It is sqrt(2) times as wide as a trail."""
    lags = np.arange(_FIRST_LAG, _LAST_LAGS[0], dtype=np.float64)
    section = cut(correlation, arcs(_origin(), angle, 0.0, lags), angle, _ACROSS).mean(axis=1)
    below = np.abs(centred(_ACROSS))[section < section[_ACROSS // 2] / 2]
    return Ridge(angle, max((2 * below.min(initial=_ACROSS / 2) - 1) / math.sqrt(2), 1.0))


def _middle(scores: Floats, peak: int) -> float:
    """Return the centroid of the part of a peak that is above half its height."""
    around = np.arange(-_ANGLES // 8, _ANGLES // 8 + 1)
    height = scores.take(peak + around, mode="wrap") - scores[peak] / 2
    runs, _ = ndimage.label(height > 0)
    return peak + float(np.average(around, weights=height * (runs == runs[len(around) // 2])))


def _origin() -> complex:
    return complex(_TRANSFORM // 2, _TRANSFORM // 2)


@functools.cache
def _band() -> NDArray[np.float32]:
    squared = np.add.outer(fft.fftfreq(_TRANSFORM) ** 2, fft.rfftfreq(_TRANSFORM) ** 2)
    passed = [np.exp(-2 * (np.pi * sigma) ** 2 * squared) for sigma in (_PSF, _SKY)]
    return np.asarray((passed[0] - passed[1]) ** 2, np.float32)
