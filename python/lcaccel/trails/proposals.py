"""Places worth showing to the networks: where a trail is brighter than on both sides.

Each tile is sheared so that its trails run down the columns, and then filtered with boxes of
five lengths. The tests here only save time, so they are lenient: the networks decide.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import spatial

from lcaccel.trails.frame import Floats, Frame, Image, cut_strips, each
from lcaccel.trails.geometry import Geometry, Tile

MIN_SCORE = 4.8
MAX_IN_PATCH = 200  # for each 512 x 512 pixels, so that no image can take long
# A share of the trail's light counts as noise in each length of box: the atmosphere modulates
# the short ones, and bends spoil the long ones.
_MODULATION = (0.03, 0.04, 0.05, 0.06, 0.06)
_GAP = 16  # empty columns between the sides of a tile, which the shear joins
_PAD = 8  # empty rows that the flanks reach into


class Proposals(NamedTuple):
    """The course of each bump's trail, as `cut_strips` takes it."""

    x: Floats
    y: Floats
    angle: Floats
    bend: Floats


def propose(
    frame: Frame, geometry: Geometry, min_score: float = MIN_SCORE, threads: int = 1
) -> Proposals:
    """Return one proposal for each bump, the strongest first."""
    rows: Floats = np.concatenate(
        each(lambda tile: _search_tile(frame, tile, geometry, min_score), geometry.tiles, threads)
    )
    rows = rows[np.argsort(-rows[:, 4], kind="stable")]
    x, y = rows[distinct(rows[:, :4], geometry.fwhm), :2].T
    angle = geometry.angle_at(x, y)
    if not (geometry.spread and len(x)):
        return Proposals(x, y, angle, np.zeros_like(x))
    # Every trail bends alike, so the strongest bumps settle that, and each has only its own turn.
    turns = np.linspace(-1.3, 1.3, 21) * geometry.spread
    bends = np.linspace(-1, 1, 21) * geometry.spread / 70
    fits = [_follow(frame, x[:40], y[:40], angle[:40, None] + turns, bend) for bend in bends]
    bend = bends[np.max(fits, axis=2).sum(axis=1).argmax()]
    # Where there is no trail, noise must not steer.
    fit = _follow(frame, x, y, angle[:, None] + turns, bend) - np.abs(turns) / geometry.spread
    return Proposals(x, y, angle + turns[fit.argmax(axis=1)], np.full_like(x, bend))


def distinct(segments: Floats, fwhm: float) -> NDArray[np.bool_]:
    """Mark the rows of (x, y, angle, length) whose middle no earlier, marked row covers."""
    keep = np.ones(len(segments), bool)
    if len(segments) < 2:
        return keep
    x, y, angle, length = segments.T
    reach = length.max() / 2 + 2 * fwhm
    first, second = spatial.KDTree(segments[:, :2]).query_pairs(reach, output_type="ndarray").T
    offset = (x[second] - x[first] + 1j * (y[second] - y[first])) * np.exp(-1j * angle[first])
    along = np.maximum(length[first], length[second]) / 2 + fwhm / 2
    close = (np.abs(offset.real) < along) & (np.abs(offset.imag) < fwhm)
    for i, j in sorted(zip(first[close].tolist(), second[close].tolist(), strict=True)):
        keep[j] &= not keep[i]
    return keep


def _follow(frame: Frame, x: Floats, y: Floats, angles: Floats, bend: float) -> Floats:
    """Score how well a path through each place keeps to a trail, for each of a row of angles."""
    course = np.broadcast_arrays(x[:, None] / 2 - 0.25, y[:, None] / 2 - 0.25, angles, 2 * bend)
    paths = cut_strips(frame.binned, *course, shape=(1, 41), step=2).nan_to_num().numpy()
    paths = paths.reshape(*angles.shape, -1)
    # A brighter neighbour gives no more than the bump's own trail could.
    light = np.log1p(np.clip(paths, -0.5, np.maximum(paths[:, :1, 20:21], 2)))
    return np.asarray(light @ np.hanning(49)[4:-4])


def _search_tile(frame: Frame, tile: Tile, geometry: Geometry, min_score: float) -> Floats:
    view, fwhm = frame.binned[tile.view], geometry.fwhm
    cos, sin = math.cos(tile.angle), math.sin(tile.angle)
    turned = abs(cos) > abs(sin)
    slope = sin / cos if turned else cos / sin
    stretch = math.hypot(1, slope)
    width = max(fwhm * stretch / 2, 1.5)
    cells, noise = _shear(view.T if turned else view, slope, width / 2.355)
    found = []
    for level in range(len(_MODULATION)):
        row, column, score = _bumps(cells, noise, width, slope, level, min_score)
        x, y = (row, column) if turned else (column, row)
        same = np.ones_like(score)
        x, y = x + tile.view[1].start, y + tile.view[0].start
        # A bend alone can fill a long box, which must then not hide the bumps within it.
        length = 6 * stretch * 2 ** min(level, 1 if geometry.spread else 4)
        found.append(np.stack([x, y, tile.angle * same, length * same, score], 1))
        pairs = len(cells) // 2 * 2
        cells, noise = cells[:pairs:2] + cells[1:pairs:2], noise * math.sqrt(2)
    rows = np.concatenate(found)
    # Cores overlap slightly, or two tiles could each place a bump in the other's.
    for place, core, size in zip(rows.T[1::-1], tile.core, frame.binned.shape, strict=True):
        rows[(place < max(core.start - 8, -0.5)) | (place > min(core.stop + 8, size - 0.5)), 4] = 0
    rows = rows[np.argsort(-rows[:, 4], kind="stable")[: np.count_nonzero(rows[:, 4])]]
    rows[:, :2] = 2 * rows[:, :2] + 0.5
    limit = math.ceil(MAX_IN_PATCH * max(view.size / 256**2, 1))
    rows = rows[: len(_MODULATION) * limit]
    return rows[distinct(rows[:, :4], fwhm)][:limit]


def _shear(view: Image, slope: float, sigma: float) -> tuple[Image, float]:
    """Shift each row cyclically while smoothing it by the PSF. Also return the new noise."""
    rows, columns = view.shape
    period, reach = columns + _GAP, math.ceil(2 * sigma)
    doubled = np.zeros((rows, 2 * period + 2 * reach), np.float32)
    doubled[:, :columns] = view
    doubled[:, period : period + columns] = doubled[:, :columns]
    doubled[:, 2 * period :] = doubled[:, : 2 * reach]
    shift = slope * np.arange(rows)
    whole = np.floor(shift).astype(np.intp)
    taps = np.arange(1 - reach, reach + 1)
    weights = np.exp(-0.5 * ((taps - (shift - whole)[:, None]) / sigma) ** 2).astype(np.float32)
    weights /= weights.sum(axis=1, keepdims=True)
    windows = sliding_window_view(doubled, period + len(taps) - 1, axis=1)
    shifted = windows[np.arange(rows), (whole + taps[0]) % period]
    cells = np.einsum("rtc,rt->rc", sliding_window_view(shifted, period, axis=1), weights)
    return cells, math.sqrt(np.mean(np.sum(weights**2, axis=1)))


def _bumps(
    cells: Image, noise: float, width: float, slope: float, level: int, min_score: float
) -> tuple[Floats, Floats, Floats]:
    """Return the place before the shear, and the score, of each box that tops both its flanks.

    A box is three cells, and a cell is 2**level rows of the tile.
    """
    (rows, columns), height = cells.shape, 2**level
    noise *= math.sqrt(3)

    def scatter(host: Image) -> Image:
        host = np.maximum(host, 0)
        photons = noise**2 * (1 + host / (150 * height))
        return np.asarray(np.sqrt(photons + (_MODULATION[level] * host) ** 2))

    box = np.zeros((rows + 2 * _PAD, columns), np.float32)
    centre = box[_PAD:-_PAD]
    np.add(cells[1:], cells[:-1], out=centre[1:])
    centre[:-1] += cells[1:]
    flank = box[3:] + box[:-3]
    before, after = flank[1 : rows + 1], flank[_PAD + 4 : _PAD + 4 + rows]
    excess = np.maximum(before, after)
    excess *= -0.5
    excess += centre
    row, column = np.divmod(np.flatnonzero(excess > min_score * noise), columns)
    peak = excess[row, column]
    strong = peak > min_score * scatter(centre[row, column] - peak)
    row, column = row[strong], column[strong]
    for down, right in ((0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (1, -1), (-1, 1), (-1, -1)):
        beside = excess[np.clip(row + down, 0, rows - 1), (column + right) % columns]
        top = excess[row, column] >= beside
        row, column = row[top], column[top]

    middle = (row + 0.5) * height - 0.5
    place = (column + slope * middle + _GAP / 2) % columns - _GAP / 2
    to_sides = np.array([place, columns - _GAP - 1 - place]) / (abs(slope) * height + 1e-9)
    room = np.minimum([row, rows - 1 - row], to_sides if slope > 0 else to_sides[::-1])
    # Near an edge a flank keeps to the cells that are on the image, and it needs at least one.
    steps = np.minimum(np.arange(3, 9)[:, None], np.maximum(room[:, None] - 0.4, 0)).astype(np.intp)
    steps[0] *= -1
    reach = math.ceil(1.2 * width)
    section = (column[:, None] + np.arange(-reach, reach + 1)) % columns
    flanks = 3 * cells[(row + steps)[..., None], section].mean(axis=1)
    peak = (centre[row, column] - flanks[:, :, reach].max(axis=0)) * (room.min(axis=0) > 1.4)
    score = peak / scatter(flanks.mean(axis=0)[:, reach - 1 : reach + 2].max(axis=1))
    # A trail that wanders or sharpens moves light across itself, and gains none.
    gain = (centre[row[:, None], section] - flanks.mean(axis=0)).sum(axis=1)
    keep = np.flatnonzero((score > min_score) & (gain > 0.6 * width * peak))
    row, column, peak = row[keep], column[keep], peak[keep]

    # A streak or a column that crosses the trails goes on at both sides.
    near = np.clip(row[:, None] + np.arange(-9, 10), 0, rows - 1)
    sides = [
        excess[near, (column[:, None] + sign * math.ceil(2 * width)) % columns] for sign in (1, -1)
    ]
    alone = np.minimum(sides[0], sides[1][:, ::-1]).max(axis=1) < 0.4 * peak
    left, top, right = (excess[row, (column + step) % columns] for step in (-1, 0, 1))
    place[keep] += (right - left) / np.maximum(4 * top - 2 * (left + right), 1e-6)
    keep = keep[alone]
    return middle[keep], place[keep], score[keep].astype(np.float64)
