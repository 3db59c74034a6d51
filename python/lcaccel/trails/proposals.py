"""Places worth showing to the networks: where a trail is brighter, or fainter, than on both sides.

cpp/trails/scan.hpp states the statistic. The tests here only save time, so they are lenient.
"""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import spatial

from lcaccel.native import core
from lcaccel.trails.frame import Floats, Frame, Places, from_binned, to_binned
from lcaccel.trails.strips import arcs, cut
from lcaccel.trails.track import BOXES, Track

NESTED = 5.0  # times longer than another that a box must be, not to hide it
MAX_IN_PATCH = 200  # for each 512 x 512 pixels, so that no image can take long
_PATCH = 512 * 512
_SEEN_OVER = 10  # times that one bump may be seen, in boxes of several lengths and directions
_LONGEST_SHARE = 0.4  # of a trail that a box may cover; a longer one would find whole stars
_FLANK_SHARE = 0.25  # of a trail that a flank may cover
_REACH = 80.0  # pixels to each side over which a scan should keep to a trail
_MOST_TILTS, _MOST_TILES = 15, 12  # the second along each side
_TILE_MARGIN = 96  # binned pixels, for the flanks of boxes at a tile's edge
_FOLLOW_SAMPLES = 41
_STEERING = 2.0  # sigma by which a trail must favour a direction


class Proposals(NamedTuple):
    """Each place, its trail's direction there, the box's length, and its score.

    The score is negative for a dip. `top` is the trail's highest level there, in binned pixels.
    """

    place: Places
    angle: Floats
    length: Floats
    score: Floats
    top: Floats

    def take(self, rows: Any) -> "Proposals":
        """Return some of the proposals."""
        return Proposals(*(column[rows] for column in self))


def propose(
    frame: Frame, track: Track, min_score: float, threads: int = 1, nested: float = NESTED
) -> tuple[Proposals, int]:
    """Return one proposal for each bump or dip, the strongest first, and how many were cut."""
    reach = float(np.fmin(track.length / 2, _REACH))
    # Half of this step takes a scan half a FWHM off its trail within the reach.
    step = track.fwhm / reach
    count = min(2 * round(track.spread / step) + 1, _MOST_TILTS)
    tilts = (np.arange(count) - (count - 1) / 2) * 2 * track.spread / count
    parts = [
        _scan(frame, track, tile, tilt, min_score, threads)
        for tile, tilt in itertools.product(_tiles(frame, track, step), tilts)
    ]
    found = Proposals(*map(np.concatenate, zip(*parts, strict=True)))
    limit = math.ceil(MAX_IN_PATCH * max(frame.pixels.size / _PATCH, 1))
    found = found.take(np.argsort(-np.abs(found.score), kind="stable")[: _SEEN_OVER * limit])
    if track.spread:
        found = follow(frame, track, found, reach)
    found = found.take(distinct(*found[:4], track.fwhm, nested))
    return found.take(slice(limit)), max(len(found.place) - limit, 0)


def distinct(
    place: Places, angle: Floats, length: Floats, sign: Floats, fwhm: float, nested: float = NESTED
) -> NDArray[np.bool_]:
    """Mark the segments that are not an earlier, marked one of the same sign seen again.

    A segment is that if it covers the earlier one's middle, or if its middle is covered by an
    earlier one that is under `nested` times as long. A short spike on a long bump is kept.
    """
    keep = np.ones(len(place), bool)
    if len(place) < 2:
        return keep
    tree = spatial.KDTree(np.stack([place.real, place.imag], axis=1))
    first, second = tree.query_pairs(length.max() / 2 + 2 * fwhm, output_type="ndarray").T
    offset = (place[second] - place[first]) * np.exp(-1j * angle[first])
    comparable = length[second] > length[first] / nested
    covered = np.where(comparable, np.maximum(length[first], length[second]), length[second])
    close = (np.abs(offset.real) < (covered + fwhm) / 2) & (np.abs(offset.imag) < fwhm)
    close &= sign[first] * sign[second] > 0
    for i, j in sorted(zip(first[close].tolist(), second[close].tolist(), strict=True)):
        keep[j] &= not keep[i]
    return keep


def follow(frame: Frame, track: Track, found: Proposals, reach: float) -> Proposals:
    """Turn each proposal onto its bent trail, and drop those that were scanned across theirs.

    A direction's light is the sum along its arc, capped at the proposal's own level so that a
    brighter neighbour cannot steer. Where no direction stands out, the chord's is taken.
    """
    turns = np.linspace(-1.2, 1.2, 2 * _MOST_TILTS - 1) * track.spread
    angles = np.concatenate(
        [track.angle_at(found.place)[:, None] + turns, found.angle[:, None]], axis=1
    )
    along = np.linspace(-reach, reach, _FOLLOW_SAMPLES)
    courses = arcs(to_binned(found.place)[:, None], angles, 2 * track.curvature, along / 2)
    values = np.nan_to_num(cut(frame.binned, courses, angles, 1)[..., 0, :]) / track.grain
    cap = np.maximum(2 * found.top / track.grain, 3)[:, None, None]
    light = np.minimum(values, cap).sum(axis=-1) / math.sqrt(_FOLLOW_SAMPLES)
    best = (light[:, :-1] - _STEERING * np.abs(turns) / track.spread).argmax(axis=1)
    rows = np.arange(len(best))
    # Half a step of tilt costs a trail up to a quarter of its light.
    along_trail = light[:, -1] > 0.75 * light[rows, best] - _STEERING
    return found._replace(angle=angles[rows, best]).take(along_trail)


def _tiles(frame: Frame, track: Track, step: float) -> list[tuple[slice, slice]]:
    """Cut the binned image into tiles over which the trails turn by no more than `step`."""
    edges = []
    for size in frame.binned.shape:
        count = min(max(math.ceil(2 * size * abs(track.turning) / step), 1), _MOST_TILES)
        cuts = np.linspace(0, size, count + 1).astype(int).tolist()
        edges.append([slice(*pair) for pair in itertools.pairwise(cuts)])
    return list(itertools.product(edges[0], edges[1]))


def _scan(
    frame: Frame,
    track: Track,
    tile: tuple[slice, slice],
    tilt: float,
    min_score: float,
    threads: int,
) -> Proposals:
    rows, columns = tile
    top, left = max(rows.start - _TILE_MARGIN, 0), max(columns.start - _TILE_MARGIN, 0)
    view = frame.binned[top : rows.stop + _TILE_MARGIN, left : columns.stop + _TILE_MARGIN]
    middle = complex(columns.start + columns.stop, rows.start + rows.stop)
    angle = float(track.angle_at(middle)) + tilt
    cos, sin = math.cos(angle), math.sin(angle)
    turned = abs(cos) > abs(sin)
    slope = sin / cos if turned else cos / sin
    stretch = math.hypot(1, slope)
    length = float(np.fmin(track.length, sum(frame.pixels.shape)))
    levels = max(sum(box * stretch <= _LONGEST_SHARE * length for box in BOXES), 1)
    # The scan takes the noise to be white, so the grain goes into the threshold.
    found = core.scan_trails(
        view.T if turned else view,
        slope,
        max(track.fwhm * stretch / 2, 1.2),  # Binning widens the thinnest trails to this.
        min_score * track.grain,
        np.array(track.flicker[:levels], np.float32) / np.float32(track.grain),
        round(_FLANK_SHARE * length / (2 * stretch)),
        threads,
    )
    row, column, score, level, highest = found.astype(np.float64).T
    place = (row + 1j * column if turned else column + 1j * row) + complex(left, top)
    own = (columns.start - 2 <= place.real) & (place.real < columns.stop + 2)
    own &= (rows.start - 2 <= place.imag) & (place.imag < rows.stop + 2)
    place = from_binned(place)
    angles = track.angle_at(place) + tilt
    box = BOXES[0] * stretch * 2**level
    return Proposals(place, angles, box, score / track.grain, highest).take(own)
