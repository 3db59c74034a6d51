"""A frame's sources, sorted into those that run along a direction and those that do not."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from lcaccel.trails.direction import Tile
from lcaccel.trails.frame import (
    FWHM_OF_SIGMA,
    Floats,
    Frame,
    Image,
    Places,
    from_binned,
    quantile,
    scatter,
)
from lcaccel.trails.readout import SHARPEST_TRAIL
from lcaccel.trails.strips import arcs, centred, cut

_QUARTERS = (1, 2, 6, 18)  # a stretch's quarter, in units of the shortest
_LEAST_SIGMAS = 5.0  # A tile has some thousands of stretches.
_STEADY = 0.4  # of a stretch's mean that its faintest quarter must have
_SIDE = 1.6  # FWHM from a ridge, where its sky is taken
_SAME_LINE, _SAME_HEADING = 1.2, 0.01  # FWHM, and radians

_POINT_SIGMAS = 6.0
_MOST_POINTS = 400  # that are examined in a tile
_RING, _RING_SAMPLES = 5, 32  # binned pixels from a peak
_GOES_ON = 0.4  # of its peak that a streak keeps on that ring
_HOSTED = 0.05  # of its peak that a burst's trail has beside it
_RESOLVED = 0.12  # of its peak that a star gives each neighbour, unless it is centred badly
_WIDTH_ROWS = 81
_ON_AXIS = 0.03  # radians


class Stretches(NamedTuple):
    """Steady pieces of trail: the middle, the mean height in binned pixels, the length, the S/N."""

    place: Places
    height: Floats
    length: Floats
    sigmas: Floats

    def take(self, rows: Any) -> "Stretches":
        """Return some of the stretches."""
        return Stretches(*(column[rows] for column in self))


NO_STRETCHES = Stretches(np.empty(0, np.complex128), np.empty(0), np.empty(0), np.empty(0))


def find_stretches(frame: Frame, tiles: list[Tile], angle: Any, fwhm: float) -> Stretches:
    """Return the steady stretches of trail in some tiles, the highest first.

    `angle` is one for all tiles, or one for each. A ridge is the image, smoothed across by the
    PSF, less the mean of its two sides. A stretch is four quarters of ridge whose mean is over
    5 sigma and higher than its neighbours', and of which none is under 0.4 of the mean. A star, a
    cosmic ray or a crossing streak lights only one or two.
    """
    angles = np.broadcast_to(angle, len(tiles))
    parts = [
        part
        for tile, heading in zip(tiles, angles.tolist(), strict=True)
        for part in _in_tile(frame.binned, tile, heading, fwhm / 2)
    ]
    found = Stretches(*map(np.concatenate, zip(NO_STRETCHES, *parts, strict=True)))
    return found.take(np.argsort(-found.height, kind="stable"))


def one_for_each_line(found: Stretches, angle: float, fwhm: float, most: int) -> Stretches:
    """Return the first stretch on each line, for up to `most` lines."""
    turned = found.place * np.exp(-1j * angle)
    left = np.arange(len(turned))
    kept: list[int] = []
    while len(left) and len(kept) < most:
        kept.append(left[0])
        offset = turned[left] - turned[left[0]]
        left = left[np.abs(offset.imag) > _SAME_LINE * fwhm + _SAME_HEADING * np.abs(offset.real)]
    return found.take(np.array(kept, np.intp))


def on_axis(angle: float) -> bool:
    """Whether a direction is that of the rows or the columns, as a detector's faults have."""
    return abs(math.sin(2 * angle)) < 2 * _ON_AXIS


def are_columns(frame: Frame, lines: Stretches, angle: float) -> NDArray[np.bool_]:
    """Mark the stretches that are hot columns or rows, or bleeds: on an axis, with sheer sides."""
    if not on_axis(angle):
        return np.zeros(len(lines.place), bool)
    axis = round(2 * angle / math.pi) * math.pi / 2
    courses = arcs(lines.place.round(), axis, 0.0, centred(15))
    sections = np.nan_to_num(quantile(cut(frame.pixels, courses, axis, 11)))
    return np.asarray(
        np.abs(np.diff(sections)).max(axis=1) > SHARPEST_TRAIL * np.ptp(sections, axis=1)
    )


def widths(frame: Frame, courses: Places, angle: float) -> Floats:
    """Return the FWHM of the trail on each course, or NaN, from its median cross-section."""
    sections = quantile(cut(frame.pixels, courses, angle, _WIDTH_ROWS))
    sections = ndimage.correlate1d(sections, [0.25, 0.5, 0.25])
    found = np.array([_half_width(section) for section in sections])
    # The smoothing and the interpolation add a variance of 2/3 square pixel.
    return np.asarray(np.sqrt(np.maximum(found**2 - FWHM_OF_SIGMA**2 * 2 / 3, 1)))


def count_points(frame: Frame, tiles: list[Tile], angle: float | None, fwhm: float) -> int:
    """Count the compact sources that lie on no trail at `angle`, and are as wide as `fwhm`.

    Hot pixels and most cosmic rays leave one of the brightest pixel's four neighbours dark.
    """
    peaks = np.concatenate([_peaks(frame.binned, tile) for tile in tiles])
    top = frame.binned[peaks.imag.astype(np.intp), peaks.real.astype(np.intp)]
    ring = peaks[:, None] + _RING * np.exp(2j * np.pi * np.arange(_RING_SAMPLES) / _RING_SAMPLES)
    beside = np.nan_to_num(cut(frame.binned, ring, 0.0, 1)[:, 0])
    # A streak in any direction crosses the ring at both sides, and a neighbouring star at one.
    alone = np.minimum(*np.split(beside, 2, axis=1)).max(axis=1) < _GOES_ON * top
    if angle is not None:
        ways = np.array([angle, angle + math.pi])
        courses = arcs(peaks[:, None], ways, 0.0, np.arange(_RING, 4.0 * _RING))
        hosts = np.nan_to_num(quantile(cut(frame.binned, courses, ways, 1)[:, :, 0]))
        alone &= hosts.max(axis=1) < np.maximum(_HOSTED * top, _POINT_SIGMAS / 3)
    peaks = peaks[alone]
    around = np.arange(-2, 4)
    rows, columns = (
        np.clip(2 * part.astype(np.intp)[:, None] + around, 1, size - 2)
        for part, size in zip((peaks.imag, peaks.real), frame.pixels.shape, strict=True)
    )
    stamps = np.nan_to_num(frame.pixels[rows[:, :, None], columns[:, None]])
    down, right = np.divmod(stamps.reshape(-1, around.size**2).argmax(axis=1), around.size)
    row, column = rows[np.arange(len(rows)), down], columns[np.arange(len(rows)), right]
    share = frame.pixels[row + np.c_[[-1, 1, 0, 0]], column + np.c_[[0, 0, -1, 1]]]
    share = share / np.maximum(frame.pixels[row, column], 1)
    expected = math.exp(-0.5 * (FWHM_OF_SIGMA / fwhm) ** 2)
    narrower = np.minimum(share[:2].mean(axis=0), share[2:].mean(axis=0))
    return int(np.count_nonzero((share.min(axis=0) > _RESOLVED) & (narrower > expected)))


def _in_tile(binned: Image, tile: Tile, angle: float, width: float) -> list[Stretches]:
    rows, columns = tile
    middle = complex(columns.start + columns.stop - 1, rows.start + rows.stop - 1) / 2
    height, breadth = rows.stop - rows.start, columns.stop - columns.start
    cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
    unit, side = max(2, round(1.2 * width)), max(2, round(_SIDE * width))
    count = max(math.ceil((breadth * cos + height * sin) / unit), 4)
    lines = math.ceil(breadth * sin + height * cos) + 2 * side
    turned = cut(binned, arcs(middle, angle, 0.0, centred(count * unit)), angle, lines)
    cells = sum(turned[:, i::unit] for i in range(unit)) / np.float32(unit)
    cells = ndimage.gaussian_filter1d(cells, width / FWHM_OF_SIGMA, axis=0, truncate=2)
    # The edge of a bright region is above the mean of its sides, but not above both.
    sides = np.stack([cells[: -2 * side], cells[2 * side :]])
    ridge = cells[side:-side] - (sides[0] + sides[1]) / 2
    above = cells[side:-side] - np.maximum(sides[0], sides[1])
    # The noise of the shortest stretch, from the differences of neighbouring ones.
    shortest = _pooled(ridge[::2], min(4, count // 2))
    noise = float(scatter(np.diff(shortest).ravel())) / math.sqrt(2)
    found = []
    for size in (size for size in _QUARTERS if 4 * size <= count):
        quarters = _pooled(ridge, size)
        four = np.stack([quarters[:, i : quarters.shape[1] - 3 + i] for i in range(4)])
        mean = four.mean(axis=0)
        sigmas = mean * math.sqrt(size) / max(noise, 1e-6)
        row, column = np.nonzero(sigmas[1:-1] > _LEAST_SIGMAS)
        row += 1
        low, top, high = (mean[row + step, column] for step in (-1, 0, 1))
        clear = _pooled(above, size)[row[:, None], column[:, None] + np.arange(4)].mean(axis=1)
        keep = (top >= low) & (top > high) & (four[:, row, column].min(axis=0) > _STEADY * top)
        keep &= clear > 0
        row, column, low, top, high = (values[keep] for values in (row, column, low, top, high))
        across = row + side - (lines - 1) / 2 + (high - low) / (4 * top - 2 * (low + high))
        along = ((column + 2) * size - count / 2) * unit
        place = from_binned(middle + (along + 1j * across) * np.exp(1j * angle))
        length = np.full(len(row), 8.0 * size * unit)
        found.append(Stretches(place, top.astype(np.float64), length, sigmas[row, column]))
    return found


def _pooled(cells: Image, size: int) -> Image:
    """Return the means of runs of columns."""
    whole = cells.shape[1] // size * size
    return np.asarray(sum(cells[:, i:whole:size] for i in range(size)) / np.float32(size))


def _half_width(section: Floats) -> float:
    """Return the width of the peak in the middle, at half its height above the darker quarter."""
    middle = len(section) // 2
    near = section[middle - 2 : middle + 3]
    if not np.isfinite(near).all():
        return math.nan
    peak = middle - 2 + int(near.argmax())
    half = (section[peak] + quantile(section, 0.25)) / 2
    reaches = []
    for side in (section[peak:], section[peak::-1]):
        step = int(np.argmax(side < half))
        if step and np.isfinite(side[step - 1]):
            reaches.append(step - (half - side[step]) / (side[step - 1] - side[step]))
    return float(sum(reaches)) if len(reaches) == 2 else math.nan


def _peaks(binned: Image, tile: Tile) -> Places:
    """Return the binned pixels that top their neighbours, and the ring four pixels out."""
    values = np.nan_to_num(binned[tile])
    noise = max(float(scatter((values[::4, 2::4] - values[::4, :-2:4]).ravel())) / math.sqrt(2), 1)
    row, column = np.nonzero(values[4:-4, 4:-4] > _POINT_SIGMAS * noise)
    row, column = row + 4, column + 4
    for down, right in ((0, 1), (1, 0), (1, 1), (1, -1)):
        top = values[row, column]
        peak = (top > values[row + down, column + right]) & (
            top >= values[row - down, column - right]
        )
        row, column = row[peak], column[peak]
    ring = values[row + np.c_[[-4, 4, 0, 0]], column + np.c_[[0, 0, -4, 4]]]
    keep = np.flatnonzero(values[row, column] - ring.mean(axis=0) > _POINT_SIGMAS * noise)
    keep = keep[:: math.ceil(len(keep) / _MOST_POINTS) or 1]
    return np.asarray(column[keep] + tile[1].start + 1j * (row[keep] + tile[0].start))
