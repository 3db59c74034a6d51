"""Variable stars and transients, above all those that mimic microlensing.

Each function returns the flux over the baseline, in units of the baseline, at a star's times.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from lcaccel.kernels.fit import magnification
from lcaccel.simulate.star import Array, Star, log_uniform, red_noise


def _colour(rng: Generator, star: Star, scatter: float) -> Array:
    return star.each_band(np.exp(rng.normal(0, scatter, 6)))


def _since_start(rng: Generator, star: Star, length: float) -> Array:
    """Return the time since a start that lies up to `length` before a random point."""
    since: Array = star.time - rng.choice(star.time) + length * rng.random()
    return since


def _since_latest(
    rng: Generator, star: Star, length: float, interval: float
) -> tuple[Array, Array]:
    """Return the time since the latest of irregular starts, and a normal deviate for that start."""
    since = _since_start(rng, star, length)
    count = min(int((since[-1] - since[0]) / interval) + 3, 2000)
    gaps = interval * rng.gamma(6, 1 / 6, (2, count)).cumsum(axis=1)
    starts = np.concatenate([[-1e9], -gaps[0, ::-1], [0], gaps[1]])
    latest = np.searchsorted(starts, since, side="right") - 1
    return since - starts[latest], rng.standard_normal(starts.size)[latest]


def dwarf_nova(rng: Generator, star: Star) -> Array:
    """A rise in a day or a few, a sloping plateau and a decline, often repeated."""
    rise, plateau = log_uniform(rng, 0.3, 5), log_uniform(rng, 0.5, 25)
    decline = rise * log_uniform(rng, 1.5, 6)
    since, luck = _since_latest(
        rng, star, rise + plateau, (plateau + decline) * log_uniform(rng, 3, 400)
    )
    past = since - rise - plateau * np.exp(0.4 * luck)
    level = np.minimum(since / rise, 1 - rng.uniform(0.005, 0.04) * (since - rise))
    level = np.maximum(level - np.maximum(past, 0) / decline, 0)
    excess: Array = (
        (np.exp(rng.uniform(1, 5.5) * level) - 1)
        * log_uniform(rng, 0.05, 1)
        * _colour(rng, star, 0.3)
    )
    return excess


def nova(rng: Generator, star: Star) -> Array:
    """A sudden rise, and a power-law decline with rebrightenings."""
    decline = log_uniform(rng, 3, 150)
    since = np.maximum(_since_start(rng, star, 2 * decline), 0)
    light = (1 - np.exp(-((since / log_uniform(rng, 0.3, 5)) ** 2))) * (
        1 + since / decline
    ) ** -rng.uniform(1.2, 3)
    wobble = np.exp(rng.uniform(0, 0.4) * red_noise(rng, star.time, decline / 3))
    excess: Array = log_uniform(rng, 3, 3000) * light * wobble * _colour(rng, star, 0.3)
    return excess


def supernova(rng: Generator, star: Star) -> Array:
    """A fireball's rise, a slower fall or a plateau, and a radioactive tail; redder as it fades."""
    rise = log_uniform(rng, 8, 40)
    since = np.maximum(_since_start(rng, star, 2 * rise), 0) / (rise * _colour(rng, star, 0.08))
    fall = log_uniform(rng, 0.5, 3) * _colour(rng, star, 0.25)
    light = np.where(
        since < 1, np.sin(np.pi / 2 * since) ** 2, np.exp(0.6 - np.hypot(0.6, (since - 1) / fall))
    )
    if rng.random() < 0.25:
        light = (
            np.minimum(since * 2, 1) ** 2
            * np.exp(-since / 15)
            / (1 + np.exp(np.minimum((since * rise - 100) / 6, 50)))
        )
    tail = rng.uniform(0.02, 0.15) * np.minimum(since, 1) ** 2 * np.exp(-since * rise / 90)
    excess: Array = log_uniform(rng, 0.1, 50) * (light + tail) * _colour(rng, star, 0.3)
    return excess


def flare(rng: Generator, star: Star) -> Array:
    """Instant rises that decay in minutes to hours."""
    decay = log_uniform(rng, 0.005, 0.3)
    since, luck = _since_latest(rng, star, decay, log_uniform(rng, 3, 2000))
    light = 0.7 * np.exp(-since / decay) + 0.3 * np.exp(-since / (5 * decay))
    return log_uniform(rng, 0.1, 10) * light * np.exp(luck) * _colour(rng, star, 0.7)


def bumper(rng: Generator, star: Star) -> Array:
    """A Be star: a disc that builds for weeks and drains more slowly, on a restless baseline."""
    build = log_uniform(rng, 8, 300)
    since, luck = _since_latest(rng, star, 2 * build, build * log_uniform(rng, 4, 60))
    light = 1 - np.exp(-np.minimum(since, build) / (build * rng.uniform(0.2, 1)))
    light *= np.exp(-np.maximum(since - build, 0) / (build * log_uniform(rng, 0.7, 4)) + 0.4 * luck)
    light += log_uniform(rng, 0.02, 0.25) * red_noise(rng, star.time, log_uniform(rng, 10, 500))
    excess: Array = log_uniform(rng, 0.05, 0.6) * light * _colour(rng, star, 0.3)
    return excess


def _pulsation(rng: Generator, star: Star, period: float, wander: float) -> Array:
    phase = 2 * np.pi * (star.time / period + rng.random())
    if wander:
        phase += wander * red_noise(rng, star.time, 3 * period)
    wave: Array = np.sin(phase + rng.uniform(0, 0.7) * np.sin(phase + rng.uniform(-1, 1)))
    return wave * _colour(rng, star, 0.25)


def mira(rng: Generator, star: Star) -> Array:
    """A long-period variable, whose cycles differ."""
    period = log_uniform(rng, 60, 900)
    wave = _pulsation(rng, star, period, 0.2) + rng.uniform(0.03, 0.4) * red_noise(
        rng, star.time, period
    )
    return np.expm1(log_uniform(rng, 0.1, 2.5) * wave)


def trend(rng: Generator, star: Star) -> Array:
    """Part of a cycle that is much longer than the curve."""
    period = (np.ptp(star.time) + 1) * log_uniform(rng, 3, 25)
    wave = _pulsation(rng, star, period, 0)
    excess: Array = np.expm1(log_uniform(rng, 0.3, 4) * (wave - wave.min()))
    return excess


def chromatic(rng: Generator, star: Star) -> Array:
    """A lens-like bump whose time and width differ between the bands; nothing, in one band."""
    t_E, u0, t0 = log_uniform(rng, 5, 200), rng.uniform(0.1, 1), rng.choice(star.time)
    side = star.each_band(np.array([-1.0, 1, 0, 2, -2, 0.5]))
    later, wider = (
        rng.uniform(0.2, 1, 2) * rng.choice([-1, 1], 2) * rng.permutation([1, rng.random()])
    )
    tau = (star.time - t0 - later * side * u0 * t_E) / (t_E * np.exp(0.6 * wider * side))
    excess = log_uniform(rng, 0.1, 1) * (magnification(tau, 0, 1, u0) - 1)
    strong = np.bincount(star.band, excess > 5 * star.error + 0.2 * excess.max()) >= 4
    return excess if strong.sum() >= 2 else np.zeros_like(excess)


def pulsator(rng: Generator, star: Star) -> Array:
    """A Cepheid, an RR Lyrae star or a spotted star."""
    return np.expm1(
        log_uniform(rng, 0.03, 0.5) * _pulsation(rng, star, log_uniform(rng, 0.1, 60), 0)
    )


def eclipsing(rng: Generator, star: Star) -> Array:
    """Two eclipses an orbit."""
    phase = star.time / log_uniform(rng, 0.25, 300) + rng.random()
    depth = rng.uniform(0.1, 0.7) * np.where(np.round(2 * phase) % 2, rng.random(), 1)
    dips: Array = -depth * np.exp(-((np.sin(2 * np.pi * phase) / log_uniform(rng, 0.08, 0.8)) ** 2))
    return dips


def random_walk(rng: Generator, star: Star) -> Array:
    """A damped random walk, as quasars and young stars show."""
    walk = red_noise(rng, star.time, log_uniform(rng, 5, 1500))
    return np.expm1(log_uniform(rng, 0.03, 0.6) * walk * _colour(rng, star, 0.2))


def constant(rng: Generator, star: Star) -> Array:
    """No change."""
    return np.zeros_like(star.time)


# Each kind's function, and the class that a model should give it.
VARIABLES: dict[str, tuple[Callable[[Generator, Star], Array], str]] = {
    "constant": (constant, "constant"),
    "pulsator": (pulsator, "periodic"),
    "eclipsing": (eclipsing, "periodic"),
    "mira": (mira, "long-period"),
    "trend": (trend, "long-period"),
    "dwarf_nova": (dwarf_nova, "cataclysmic"),
    "nova": (nova, "cataclysmic"),
    "supernova": (supernova, "supernova"),
    "flare": (flare, "eruptive"),
    "bumper": (bumper, "eruptive"),
    "chromatic": (chromatic, "eruptive"),
    "random_walk": (random_walk, "eruptive"),
}
