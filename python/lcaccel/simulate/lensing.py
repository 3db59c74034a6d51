"""Microlensing events: point lenses, with parallax or a finite source, and binary lenses."""

import functools
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lcaccel.draws import log_uniform
from lcaccel.errors import require
from lcaccel.kernels.lens import magnification
from lcaccel.simulate.cadences import YEAR, is_dense
from lcaccel.simulate.star import Array, Star

LENSES = ("point_lens", "parallax", "finite_source", "free_floating", "binary_lens")

# Binary lenses are slow to compute, so each event takes one of a fixed set of tracks, tabulated
# against time in Einstein times and finest about the peak.
_TRACKS = 600
_TAU = 0.05 * np.sinh(np.linspace(-1, 1, 601) * np.arcsinh(8 / 0.05))
_PEAK_DATE = 2460000.0  # a simulated peak falls in the year after this, wherever its times start
_ORBIT_YEARS = 25  # from the peak, by when any event is over
_BULGE = {"ra": 269.0, "dec": -29.0}


class Event(NamedTuple):
    """An event on a star. `excess` is its noise-free flux at each point."""

    excess: Array
    t0: float
    t_E: float
    u0: float
    source: float  # the share of the baseline that is lensed


def draw_t_E(rng: Generator, kind: str, time: Array) -> float:
    """Draw an Einstein time in days: mostly tens of days, but hours where the times show them."""
    if kind == "free_floating":
        return log_uniform(rng, 0.02, 3)
    if is_dense(time) and rng.random() < 0.6:
        return log_uniform(rng, 0.02, 20)
    if rng.random() < 0.12:
        return log_uniform(rng, 0.3, 1000)
    median = rng.choice([70, 70, 200]) if kind == "parallax" else 33
    return float(np.clip(median * 10 ** rng.normal(0, 0.4), 0.5, 1000))


def draw_event(
    rng: Generator, star: Star, kind: str, t_E: float | None = None, near: float | None = None
) -> Event:
    """Magnify part of a star's light. The peak is near a time or a random point, or anywhere."""
    time = star.time
    t_E = draw_t_E(rng, kind, time) if t_E is None else t_E
    u0 = rng.uniform(0.01, 1.3) if rng.random() < 0.65 else log_uniform(rng, 0.003, 1)
    if near is None:
        near = rng.choice(time) if rng.random() < 0.55 else rng.uniform(time[0], time[-1])
    t0 = float(near + rng.normal(0, 0.3) * t_E * min(1.0, 3 * u0))
    if kind == "point_lens":
        gain = magnification(time, t0, t_E, u0)
    elif kind == "parallax":
        gain = _with_parallax(rng, time, t0, t_E, u0)
    elif kind == "binary_lens":
        u0, track = _binary_track(int(rng.integers(_TRACKS)))
        tau = (time - t0) / t_E * rng.choice([-1, 1])
        gain = 1 + np.interp(tau, _TAU, track) * (8 / np.maximum(np.abs(tau), 8)) ** 4
    else:
        rho = log_uniform(rng, 0.005, 0.5) if kind == "finite_source" else rng.uniform(0.5, 7)
        u0 = rho * rng.uniform(0.02, 1.5 if kind == "finite_source" else 1.1)
        gain = _with_disc(rng, time, t0, t_E, u0, rho)
    # Only a giant is large enough to matter to a planet, and it outshines its neighbours.
    faintest = 0.5 if kind == "free_floating" else 0.03
    blending = 1 if rng.random() < 0.25 else log_uniform(rng, faintest, 1.2)
    colour = star.each_band(np.exp(rng.normal(0, rng.choice([0.03, 0.25, 0.5]), 6)))
    return Event(blending * colour * (gain - 1), t0, t_E, u0, blending)


def _with_parallax(rng: Generator, time: Array, t0: float, t_E: float, u0: float) -> Array:
    """Return the magnification seen from the Earth, towards the bulge or anywhere."""
    parallax = log_uniform(rng, 0.05, 0.7) * np.exp(2j * np.pi * rng.random())
    anywhere = {"ra": rng.uniform(0, 360), "dec": np.degrees(np.arcsin(rng.uniform(-1, 1)))}
    gain = magnification(
        time.clip(t0 - _ORBIT_YEARS * YEAR, t0 + _ORBIT_YEARS * YEAR),
        t0,
        t_E,
        u0,
        pi_E_N=parallax.real,
        pi_E_E=parallax.imag,
        time_origin=_PEAK_DATE + YEAR * rng.random() - t0,
        **(_BULGE if rng.random() < 0.5 else anywhere),
    )
    return np.minimum(gain, 1e3)


def _with_disc(rng: Generator, time: Array, t0: float, t_E: float, u0: float, rho: float) -> Array:
    """Return the magnification of a star whose limb is darkened: a disc with a brighter core."""
    core = rng.uniform(0, 0.3) * (rng.random() < 0.6)
    whole, inner = (magnification(time, t0, t_E, u0, rho=r) for r in (rho, 0.75 * rho))
    gain: Array = (1 - core) * whole + core * inner
    return gain


@functools.cache
def _binary_track(number: int) -> tuple[float, Array]:
    """Return u0, and the magnification less one at each of `_TAU`."""
    solver = require("VBMicrolensing", extra="simulate").VBMicrolensing()
    solver.Tol, solver.RelTol = 1e-2, 3e-3
    rng = np.random.default_rng([3, number])
    mass_ratio = log_uniform(rng, 0.05, 1) if rng.random() < 0.6 else log_uniform(rng, 1e-4, 0.05)
    u0 = log_uniform(rng, 0.01, 0.7)
    separation, rho = log_uniform(rng, 0.4, 2.5), log_uniform(rng, 1e-3, 0.02)
    logs = np.log([separation, mass_ratio, rho])
    parameters = [logs[0], logs[1], u0, rng.uniform(0, 2 * np.pi), logs[2], 0, 0]
    gain = solver.BinaryLightCurve(parameters, _TAU)[0]
    return u0, np.maximum(np.nan_to_num(np.array(gain) - 1), 0)
