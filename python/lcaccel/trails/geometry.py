"""The trails' direction and width, measured from the image."""

import itertools
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage, signal

from lcaccel.trails.frame import (
    Floats,
    Frame,
    Image,
    NoTrailsError,
    block_mean,
    cut_strips,
    each,
    prepare,
    sample,
)

MAX_FWHM = 7.0  # Wider trails are binned down to the widths that the networks know.
_TILE, _OVERLAP = 512, 64  # in binned pixels
_ANGLES = 720
_SPECTRUM = 384
_USUAL_FWHM = 4.0


class Tile(NamedTuple):
    """Rows and columns of the binned image: those a tile answers for, and those it sees."""

    core: tuple[slice, slice]
    view: tuple[slice, slice]
    angle: float

    @property
    def middle(self) -> complex:
        """The core's middle as x + iy, in pixels of the frame."""
        rows, columns = self.core
        return complex(columns.start + columns.stop, rows.start + rows.stop)


@dataclass(frozen=True)
class Geometry:
    """Overlapping tiles with the trails' direction in each, and the trails' FWHM in pixels.

    Angles are radians from +x towards +y. `angle` lies in (-pi/2, pi/2], and the tiles' near it.
    `spread` is the most that a bent trail turns away from that, and 0 for straight ones.
    `turning` is the change of the angle with x, plus i times that with y.
    """

    tiles: tuple[Tile, ...]
    angle: float
    fwhm: float
    spread: float
    turning: complex

    def angle_at(self, x: Any, y: Any) -> Any:
        """Return the direction of the trails at pixels."""
        offsets = np.subtract.outer(x + 1j * y, [tile.middle for tile in self.tiles])
        angles = [tile.angle for tile in self.tiles] + (offsets * self.turning.conjugate()).real
        return np.take_along_axis(angles, np.abs(offsets).argmin(-1)[..., None], -1)[..., 0]


def survey(image: NDArray[Any], threads: int = 1) -> tuple[Frame, Geometry]:
    """Prepare an image and measure its trails, or raise `NoTrailsError`."""
    frame = prepare(image, 1, threads)
    geometry = _measure(frame, threads)
    scale = math.ceil(geometry.fwhm / MAX_FWHM)
    if scale > 1 and min(image.shape) >= 32 * scale:
        frame = prepare(image, scale, threads)
        geometry = _measure(frame, threads)
    return frame, geometry


def _measure(frame: Frame, threads: int) -> Geometry:
    cores = list(itertools.product(_split(len(frame.binned)), _split(frame.binned.shape[1])))
    views = [
        (
            slice(max(rows.start - _OVERLAP, 0), rows.stop + _OVERLAP),
            slice(max(columns.start - _OVERLAP, 0), columns.stop + _OVERLAP),
        )
        for rows, columns in cores
    ]
    angles, spreads = np.array(each(_direction, (frame.binned[c] for c in cores), threads)).T
    found = np.flatnonzero(np.isfinite(angles))
    if 4 * len(found) < len(angles):
        raise NoTrailsError(
            "found no star trails: nothing in the image runs in one common direction. "
            "The search needs an exposure taken with the tracking off, not a tracked image, "
            "a dark or a flat"
        )
    turns = _wrap(angles[found, None] - angles[found])
    common = float(_wrap(angles[found[np.abs(turns).sum(axis=1).argmin()]]))
    turn = _wrap(angles - common)
    # A tile that disagrees has taken a satellite or a bad column for the trails.
    angles = common + np.where(np.abs(turn) < math.radians(20), turn, 0)
    tiles = tuple(map(Tile, cores, views, angles.tolist()))
    tiles, turning = _smooth(tiles) if len(tiles) >= 6 else (tiles, 0j)
    widths = [_widths(frame, tiles[i]) for i in found[:: math.ceil(len(found) / 3)]]
    every = np.concatenate(widths)
    spread = float(np.median(spreads[found]))
    # Galaxies, blends, saturated stars and slanting sections are all wider than the PSF.
    fwhm = float(np.quantile(every, 0.1 if spread else 0.3)) if every.size else _USUAL_FWHM
    return Geometry(tiles, common, fwhm, spread, turning)


def _smooth(tiles: tuple[Tile, ...]) -> tuple[tuple[Tile, ...], complex]:
    """Fit a plane to the tiles' angles: circles about the pole turn steadily across a frame."""
    middles = np.array([tile.middle for tile in tiles])
    middles -= middles.mean()
    design = np.stack([np.ones(len(tiles)), middles.real, middles.imag], axis=1)
    angles, weight = np.array([tile.angle for tile in tiles]), np.ones(len(tiles))
    for _ in range(8):  # Reweighting, towards the least absolute deviations.
        plane = np.linalg.lstsq(design * weight[:, None], angles * weight)[0]
        weight = np.maximum(np.abs(design @ plane - angles), 1e-3) ** -0.5
    fitted = zip(tiles, (design @ plane).tolist(), strict=True)
    return tuple(tile._replace(angle=angle) for tile, angle in fitted), complex(*plane[1:])


def _split(size: int) -> list[slice]:
    edges = np.linspace(0, size, max(1, round(size / _TILE)) + 1).astype(int).tolist()
    return [slice(*pair) for pair in itertools.pairwise(edges)]


def _wrap(angle: Any) -> Any:
    return np.pi / 2 - (np.pi / 2 - angle) % np.pi


def _direction(binned: Image) -> tuple[float, float]:
    """Return the trails' angle and spread, or NaN. Parallel lines light one Fourier spoke."""
    side = math.ceil(max(binned.shape) / _SPECTRUM)
    # Clipping lets many faint trails outvote one bright streak.
    image = np.clip(block_mean(binned, side) * side, -2, 2)
    image -= image.mean()
    image *= np.outer(*(signal.windows.tukey(n, 0.3).astype(np.float32) for n in image.shape))
    power = fft.fftshift(np.abs(fft.rfft2(image, (_SPECTRUM, _SPECTRUM))) ** 2, axes=0)
    normal = np.exp(1j * np.pi * (np.arange(_ANGLES)[:, None] / _ANGLES - 0.5))
    radius = np.arange(0.04 * _SPECTRUM, 0.48 * _SPECTRUM, 1.5)
    polar = sample(power, np.array(0.5j * _SPECTRUM), radius * normal).numpy()
    signal_band = radius < 0.25 * _SPECTRUM
    spokes = polar[:, signal_band].mean(axis=1)
    typical = np.median(spokes)
    spokes -= typical
    # Lines light a spoke at every radius. Periodic pick-up lights one point, which the cap tames.
    band = polar[:, signal_band]
    lit = np.minimum(band / np.median(band, axis=0).clip(1e-9), 8).mean(axis=1)
    # The cap also holds back the strongest spokes of a small image, hence the second term.
    evidence = np.maximum(_in_sigma(lit), _in_sigma(spokes) / 6)
    peaks = np.flatnonzero(spokes == ndimage.maximum_filter1d(spokes, 25, mode="wrap"))
    # Read-out patterns and bad columns run along the axes, so those need more evidence.
    doubt = np.where((np.arange(_ANGLES) + 3) % (_ANGLES // 2) <= 6, 2.0, 1.0)
    peaks = peaks[(evidence[peaks] > 5.5 * doubt[peaks]) & (spokes[peaks] > 0.1 * spokes.max())]
    if not peaks.size:
        return math.nan, math.nan
    peaks = peaks[np.argsort(-spokes[peaks])[:3]]
    angles = [_spoke(spokes, peak)[0] for peak in peaks]
    # Point sources raise every spoke above the white noise that remains at the finest scales.
    points = typical - np.median(polar[:, -12:].mean(axis=1)) > max(spokes.mean(), 0.5 * typical)
    votes = np.ones(1)
    if points or len(peaks) > 1:
        votes = np.array([_line_votes(image, angle) for angle in angles]) / doubt[peaks] ** 0.2
    if points and votes.max() < 1:
        return math.nan, math.nan
    best = int(np.argmax(votes))
    # Only far from the centre is a straight trail's spoke thin enough to tell it from a bent one's.
    outer = polar[:, signal_band & (radius > 0.14 * _SPECTRUM)].mean(axis=1)
    near = np.arange(peaks[best] - 8, peaks[best] + 9) % _ANGLES
    _, spread = _spoke(outer - np.median(outer), near[outer[near].argmax()])
    return angles[best], spread if spread > 10 / min(image.shape) else 0.0


def _in_sigma(values: Image) -> Image:
    offsets = values - np.median(values)
    return np.asarray(offsets / (1.48 * np.median(np.abs(offsets)) + 1e-9))


def _spoke(spokes: Image, peak: int) -> tuple[float, float]:
    """Return the middle of a peak, and half its width, in radians."""
    around = np.arange(-60, 61)
    height = spokes.take(peak + around, mode="wrap") - 0.25 * spokes[peak]
    runs, _ = ndimage.label(height > 0)
    centre = peak + np.average(around, weights=height * (runs == runs[60]))
    return float(centre * np.pi / _ANGLES), float(np.sum(runs == runs[60]) * np.pi / _ANGLES / 2)


def _line_votes(image: Image, angle: float) -> float:
    """Score how much of the image lies in lines at this angle; no one line counts for much."""
    rows, columns = (np.arange(n, dtype=np.float32) for n in image.shape)
    across = np.subtract.outer(rows * math.cos(angle), columns * math.sin(angle))
    lines = (across - across.min()).astype(np.intp).ravel()
    sums = np.bincount(lines, image.ravel())
    sums -= ndimage.median_filter(sums, 15)
    return float(np.mean(np.log1p(sums**2 / (np.bincount(lines) + 1) / image.var())))


def _widths(frame: Frame, tile: Tile) -> Floats:
    """Return the FWHM of the trails' cross-sections in the middle of a tile."""
    x, y = tile.middle.real, tile.middle.imag
    strip = cut_strips(frame.pixels, x, y, tile.angle, shape=(600, 240), step=2)[0]
    sections = strip.reshape(600, 16, 15).median(dim=2).values.numpy().T
    sections = ndimage.correlate1d(np.nan_to_num(sections), [0.25, 0.5, 0.25])
    widths = np.empty(0)
    # Short sections follow bent trails, and long ones reach faint trails.
    for group in (1, 4, 16):
        profile = sections.reshape(-1, group, 600).mean(axis=1).ravel()
        # The ramp breaks the ties of masked regions, on which SciPy would warn.
        profile = profile + np.linspace(0, 1e-6, len(profile))
        limits = {"prominence": 1.8 / math.sqrt(group), "width": 0, "wlen": 61}
        found = signal.find_peaks(profile, **limits)[1]["widths"]
        if group * len(found) > 1.5 * len(widths):
            widths = np.repeat(found, group)
        if len(widths) >= 24:
            break
    # The smoothing and the interpolation add a variance of 2/3 square pixel.
    return np.sqrt(np.maximum(widths**2 - 3.7, 1.5**2))
