"""The sources of a scene, and where their light falls at each moment."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from lcaccel.errors import InputError
from lcaccel.trails.simulate.scene import Scene

Floats = NDArray[np.float64]

BRIGHTEST = 9.0
STAR_SLOPE, GALAXY_SLOPE = 0.28, 0.42  # of log10 counts against magnitude
MAX_SOURCES = 5_000_000
TABLE, TABLE_STEP = 1 << 15, 0.25  # the atmosphere's table: entries, and pixels of drift in each


@dataclass(frozen=True)
class Sources:
    """Sources by their place at mid-exposure. `phase` is each one's offset into the atmosphere."""

    x: Floats
    y: Floats
    angle: Floats
    rate: Floats
    phase: NDArray[np.int64]

    def __getitem__(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> "Sources":
        return Sources(*(column[rows] for column in vars(self).values()))


def field(scene: Scene, rng: np.random.Generator, density: float, slope: float) -> Sources:
    """Draw the sources of one population whose trails could touch the frame."""
    reach = math.hypot(*scene.shape) / 2 + 32 + abs(scene.sagitta)
    area = 2 * reach * (2 * reach + scene.length) * (scene.pixel_scale / 3600) ** 2
    low, high = (10 ** (slope * (m - 20)) for m in (BRIGHTEST, scene.depth))
    expected = max(density * area * (high - low), 0)
    if expected > MAX_SOURCES:
        raise InputError(f"the field holds {expected:.2g} sources; lower its depth or its density")
    count = rng.poisson(expected)
    magnitude = 20 + np.log10(rng.uniform(low, high, count)) / slope
    along = rng.uniform(-1, 1, count) * (reach + scene.length / 2)
    place = (along + 1j * rng.uniform(-reach, reach, count)) * np.exp(1j * np.radians(scene.angle))
    x, y = place.real + scene.shape[1] / 2, place.imag + scene.shape[0] / 2
    rate = scene.rate(0) * 10 ** (-0.4 * magnitude)
    return Sources(x, y, _chord_angle(scene, x, y), rate, _phases(scene, rng, count))


def burst_stars(scene: Scene, rng: np.random.Generator) -> Sources:
    """Place each burst's star so that it passes the burst's position at the burst's time."""
    x, y, time, rate = (
        np.array([(b.x, b.y, b.time, scene.rate(b.magnitude)) for b in scene.bursts])
        .reshape(-1, 4)
        .T
    )
    phase = _phases(scene, rng, len(x))
    stars = Sources(x, y, _chord_angle(scene, x, y), rate, phase)
    for _ in range(4):  # The angle depends, weakly, on the place that is being solved for.
        at_x, at_y = positions(scene, stars, np.arange(len(x)), time)
        new_x, new_y = stars.x + x - at_x, stars.y + y - at_y
        stars = Sources(new_x, new_y, _chord_angle(scene, new_x, new_y), rate, phase)
    return stars


def positions(
    scene: Scene, sources: Sources, index: NDArray[np.intp], time: Floats
) -> tuple[Floats, Floats]:
    """Return the undisturbed position of source `index[i]` at `time[i]`."""
    u = 2 * time / scene.exposure - 1
    along = u * scene.length / 2
    across = scene.sagitta * u * u + scene.twist * u * (u * u - 1)
    cos, sin = np.cos(sources.angle)[index], np.sin(sources.angle)[index]
    return (
        sources.x[index] + along * cos - across * sin,
        sources.y[index] + along * sin + across * cos,
    )


def visible_times(
    scene: Scene, sources: Sources, spacing: Floats, margin: float
) -> tuple[NDArray[np.intp], Floats, Floats]:
    """Sample each trail about `spacing` pixels apart, where it is within `margin` of the frame.

    Returns each sample's source, its time, and the seconds that it stands for.
    """
    margin += abs(scene.sagitta) + abs(scene.twist)
    first = np.full(len(sources.x), -scene.length / 2)
    last = -first
    for centre, step, side in (
        (sources.x, np.cos(sources.angle), scene.shape[1]),
        (sources.y, np.sin(sources.angle), scene.shape[0]),
    ):
        step = np.where(np.abs(step) < 1e-9, 1e-9, step)
        low, high = (-margin - centre) / step, (side + margin - centre) / step
        first = np.maximum(first, np.minimum(low, high))
        last = np.minimum(last, np.maximum(low, high))
    counts = np.ceil(np.maximum(last - first, 0) / spacing).astype(np.intp)
    index = np.repeat(np.arange(len(counts)), counts)
    rank = np.arange(len(index)) - (np.cumsum(counts) - counts)[index] + 0.5
    seconds = ((last - first) / np.maximum(counts, 1) / scene.speed)[index]
    return index, (first / scene.speed + scene.exposure / 2)[index] + rank * seconds, seconds


class Atmosphere:
    """Image motion, PSF width and scintillation: stationary Gaussian processes in time."""

    def __init__(self, scene: Scene, rng: np.random.Generator) -> None:
        self._entries_a_second = scene.speed / TABLE_STEP
        # Power falls as frequency^-2 to ^-4 past the knee, depending on the wind and aperture.
        steepness = rng.uniform(0.5, 1.0, (4, 1))
        motion = scene.image_motion / scene.pixel_scale
        rms = [motion, motion, scene.width_variation, scene.scintillation]
        self._own = self._series(rms, scene.coherence, steepness, rng)
        self._shared = None
        if scene.shake or scene.clouds:
            shake = scene.shake / scene.pixel_scale
            rms = [shake, shake, 0, scene.clouds]
            self._shared = self._series(rms, scene.shake_time, 1.0, rng.spawn(1)[0])
        self._flux_variance = scene.scintillation**2 + scene.clouds**2

    def at(self, phase: NDArray[np.int64], time: Floats) -> Floats:
        """Return rows of x shift, y shift, fractional width change and factor on the flux."""
        entry = time * self._entries_a_second
        values = self._look_up(self._own, phase + entry)
        if self._shared is not None:
            values += self._look_up(self._shared, entry)
        values[3] = np.exp(values[3] - self._flux_variance / 2)  # Scintillation is log-normal.
        return values

    def _series(
        self, rms: list[float], seconds: float, steepness: Floats | float, rng: np.random.Generator
    ) -> Floats:
        omega = 2 * np.pi * fft.rfftfreq(TABLE) * self._entries_a_second * seconds
        series = fft.irfft(fft.rfft(rng.standard_normal((4, TABLE))) * (1 + omega**2) ** -steepness)
        series -= series.mean(axis=1, keepdims=True)
        return np.asarray(series * (np.array(rms) / series.std(axis=1))[:, None])

    @staticmethod
    def _look_up(table: Floats, entry: Floats) -> Floats:
        below = entry.astype(np.intp)
        before = table.take(below, axis=1, mode="wrap")
        after = table.take(below + 1, axis=1, mode="wrap")
        return np.asarray(before + (entry - below) * (after - before))


def _phases(scene: Scene, rng: np.random.Generator, count: int) -> NDArray[np.int64]:
    return rng.integers(1 if scene.shared_atmosphere else TABLE, size=count)


def _chord_angle(scene: Scene, x: Floats, y: Floats) -> Floats:
    angle = math.radians(scene.angle)
    along = (x - scene.shape[1] / 2) * math.cos(angle) + (y - scene.shape[0] / 2) * math.sin(angle)
    curvature = 8 * scene.sagitta / scene.length**2 if scene.concentric else 0.0
    return angle + curvature * along
