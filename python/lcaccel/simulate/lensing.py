"""Microlensing events: point lenses, with parallax or a finite source, and binary lenses."""

import functools
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lcaccel.errors import require
from lcaccel.kernels.fit import magnification
from lcaccel.simulate.cadences import YEAR
from lcaccel.simulate.star import Array, Star, brighten, log_uniform

LENSES = ("point_lens", "parallax", "finite_source", "binary_lens")

# Finite sources and binary lenses are slow to compute, so each event takes one of a fixed set of
# tracks, tabulated against time in Einstein times and finest about the peak.
_TRACKS = 600
_TAU = 0.05 * np.sinh(np.linspace(-1, 1, 601) * np.arcsinh(8 / 0.05))


class Event(NamedTuple):
    """An event added to a star. `excess` is its noise-free flux at each point."""

    star: Star
    excess: Array
    t0: float
    t_E: float
    u0: float


def draw_t_E(rng: Generator) -> float:
    """Draw an Einstein time in days: mostly tens of days, with tails from 0.5 to 1,000."""
    if rng.random() < 0.15:
        return log_uniform(rng, 0.5, 1000)
    return float(np.clip(45 * 10 ** rng.normal(0, 0.45), 0.5, 1000))


def add_event(rng: Generator, star: Star, kind: str, t_E: float | None = None) -> Event:
    """Magnify part of a star's light. The peak is near a random point, or beyond either end."""
    t_E = draw_t_E(rng) if t_E is None else t_E
    time = star.time
    u0 = rng.uniform(0.01, 1.3) if rng.random() < 0.65 else log_uniform(rng, 0.003, 1)
    anchor = rng.choice(time) if rng.random() < 0.7 else rng.uniform(time[0], time[-1])
    t0 = float(anchor + rng.normal(0, 0.3) * t_E * min(1.0, 3 * u0))
    if kind == "point_lens":
        gain = magnification(time, t0, t_E, u0)
    elif kind == "parallax":
        gain = _with_parallax(rng, time, t0, t_E, u0)
    else:
        u0, track = _track(kind, int(rng.integers(_TRACKS)))
        tau = (time - t0) / t_E * rng.choice([-1, 1])
        gain = 1 + np.interp(tau, _TAU, track) * (8 / np.maximum(np.abs(tau), 8)) ** 4
    blending = 1 if rng.random() < 0.25 else log_uniform(rng, 0.03, 1.2)
    source = blending * star.each_band(np.exp(rng.normal(0, 0.25, 6)))
    excess = source * (gain - 1)
    return Event(brighten(rng, star, excess), excess, t0, t_E, u0)


def stands_out(host: Star, excess: Array) -> bool:
    """Say whether a signal shows over the host's scatter, on enough points and nights to be seen.

    Four points on three nights, or eight points, must lie 3 sigma over the curve's faintest fifth,
    and the signal's chi-square must reach 100. A steady rise or fall could be anything, so the
    curve must also show a peak, or level off.
    """
    rank = excess.size // 5
    scatter = np.abs(host.flux - 1) / host.error
    noise = host.error * 1.48 * np.partition(scatter, scatter.size // 2)[scatter.size // 2]
    signal = np.maximum(excess - np.partition(excess, rank)[rank], 0) / (
        noise + 0.02 * excess + 1e-9
    )
    high = host.time[signal > 3]
    enough = high.size >= 8 or (high.size >= 4 and (np.diff(high) > 0.4).sum() >= 2)
    if not enough or signal @ signal < 100:
        return False
    level = (excess - excess.min()) / np.ptp(excess)
    low = host.time[level < 0.1]
    return bool(max(level[0], level[-1]) < 0.85 or np.ptp(low) > 0.4 * np.ptp(host.time))


def _with_parallax(rng: Generator, time: Array, t0: float, t_E: float, u0: float) -> Array:
    """Add the Earth's circular orbit, less its position and velocity at t0, to the trajectory."""
    phase, latitude = rng.uniform(0, 2 * np.pi), rng.choice([0.1, 0.1, rng.uniform(0, 1)])
    angle = 2 * np.pi * (time - t0) / YEAR
    orbit = np.exp(1j * phase) * (np.exp(1j * angle) - 1 - 1j * angle)
    parallax = log_uniform(rng, 0.03, 0.7) * np.exp(2j * np.pi * rng.random())
    position = (time - t0) / t_E + 1j * u0 + parallax * (orbit.real + 1j * latitude * orbit.imag)
    return magnification(np.maximum(np.abs(position), 1e-3), 0, 1, 0)


@functools.cache
def _track(kind: str, number: int) -> tuple[float, Array]:
    """Return u0, and the magnification less one at each of `_TAU`."""
    solver = require("VBMicrolensing", extra="simulate").VBMicrolensing()
    solver.Tol, solver.RelTol = 1e-2, 3e-3
    rng = np.random.default_rng([LENSES.index(kind), number])
    if kind == "finite_source":
        rho = log_uniform(rng, 0.005, 0.5)
        u0 = rho * rng.uniform(0.05, 1.5)
        gain = [solver.ESPLMag2(u, rho) for u in np.hypot(u0, _TAU)]
    else:
        mass_ratio = (
            log_uniform(rng, 0.05, 1) if rng.random() < 0.6 else log_uniform(rng, 1e-4, 0.05)
        )
        u0 = log_uniform(rng, 0.01, 0.7)
        separation, rho = log_uniform(rng, 0.4, 2.5), log_uniform(rng, 1e-3, 0.02)
        logs = np.log([separation, mass_ratio, rho])
        parameters = [logs[0], logs[1], u0, rng.uniform(0, 2 * np.pi), logs[2], 0, 0]
        gain = solver.BinaryLightCurve(parameters, _TAU)[0]
    return u0, np.maximum(np.nan_to_num(np.array(gain) - 1), 0)
