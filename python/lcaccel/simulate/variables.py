"""Variable stars and transients, above all those that mimic microlensing.

Each function returns the flux over the baseline, in units of the baseline, at a star's times.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from lcaccel.draws import log_uniform
from lcaccel.kernels.lens import magnification
from lcaccel.simulate.star import Array, Star, red_noise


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
    wobble = np.exp(rng.uniform(0.06, 0.4) * red_noise(rng, star.time, decline / 3))
    excess: Array = log_uniform(rng, 3, 3000) * light * wobble * _colour(rng, star, 0.3)
    return excess


def _wavelengths(rng: Generator, star: Star, redshift: float) -> Array:
    """Return each point's rest wavelength in microns: its band is a filter, or only a site."""
    filters = rng.permutation([0.37, 0.48, 0.62, 0.75, 0.87, 0.97])
    if star.band.max() < 3 and rng.random() < 0.7:
        filters = np.array([0.48, 0.63, 0.78]) if rng.random() < 0.7 else filters[:1]
    wavelength: Array = star.each_band(filters) / (1 + redshift)
    return wavelength


def supernova(rng: Generator, star: Star) -> Array:
    """A fireball's rise, a slower fall or a plateau, and a radioactive tail; redder as it fades."""
    redshift, kind = log_uniform(rng, 0.01, 0.9), rng.random()
    redness = _wavelengths(rng, star, redshift) / 0.45
    rise = (1 + redshift) * (rng.normal(18, 2) if kind < 0.5 else log_uniform(rng, 6, 60))
    days = np.maximum(_since_start(rng, star, 2.5 * rise), 0)
    since = days / (rise * redness ** rng.uniform(0, 0.3 if kind < 0.5 else 0.8))
    fall = log_uniform(rng, 0.4, 0.8 if kind < 0.5 else 3) * redness ** rng.uniform(0.3, 1.5)
    rising = np.sin(np.pi / 2 * np.minimum(since, 1)) ** rng.uniform(1.3, 3)
    light = rising * np.exp(0.6 - np.hypot(0.6, np.maximum(since - 1, 0) / fall))
    if kind < 0.5:  # type Ia has a second maximum in the red
        light += 0.35 * np.clip(redness - 1.2, 0, 0.8) * np.exp(-(((since - 2.4) / 0.55) ** 2))
    elif kind < 0.7:  # type II, whose plateau ends abruptly
        end = np.minimum((days / (1 + redshift) - rng.uniform(70, 130)) / 6, 50)
        light = np.minimum(since * 2, 1) ** 2 * np.exp(-since / (12 * fall)) / (1 + np.exp(end))
    tail = rng.uniform(0.02, 0.15) * rising * np.exp(-days / (80 * (1 + redshift)))
    excess: Array = log_uniform(rng, 0.1, 50) * (light + tail) * _colour(rng, star, 0.4)
    return excess


def tidal_disruption(rng: Generator, star: Star) -> Array:
    """A Gaussian rise over weeks and a power-law fall, at almost constant colour."""
    rise = log_uniform(rng, 5, 50)
    since = _since_start(rng, star, 3 * rise) - rise
    fall = rise * log_uniform(rng, 2, 10) * _colour(rng, star, 0.08)
    light = np.exp(-((np.minimum(since / rise, 0) ** 2) / 2)) * (
        1 + (np.hypot(np.maximum(since, 0), rise / 2) - rise / 2) / fall
    ) ** -rng.uniform(1.2, 2.5)
    excess: Array = log_uniform(rng, 0.1, 10) * light * _colour(rng, star, 0.5)
    return excess


def quasar(rng: Generator, star: Star) -> Array:
    """A damped random walk of months to years, larger in the blue, now and then with a flare."""
    walk = red_noise(rng, star.time, log_uniform(rng, 80, 2500))
    if rng.random() < 0.3:
        length = log_uniform(rng, 40, 400)
        since = _since_start(rng, star, length) / length
        walk += log_uniform(rng, 1, 6) * np.exp(-np.abs(since) * np.where(since < 0, 2, 1))
    blueness = (_wavelengths(rng, star, 0) / 0.6) ** -rng.uniform(0.3, 1)
    return np.expm1(log_uniform(rng, 0.05, 0.35) * blueness * walk)


def flare(rng: Generator, star: Star) -> Array:
    """Quick rises that decay in two stages, over minutes to a day; sometimes two overlap."""
    decay = log_uniform(rng, 0.005, 0.3) if rng.random() < 0.7 else log_uniform(rng, 0.1, 5)
    rise, slow = log_uniform(rng, 0.02, 0.6), rng.uniform(0, 0.4)
    since, luck = _since_latest(rng, star, 4 * decay, max(log_uniform(rng, 3, 20000), 30 * decay))

    def pulse(age: Array) -> Array:
        past = np.maximum(age, 0)
        fading = (1 - slow) * np.exp(-past) + slow * np.exp(-past / 5)
        light: Array = np.exp(-(np.abs(np.minimum(age, 0) / rise) ** sharpness)) * fading
        return light

    sharpness, age = rng.uniform(1, 2), since / decay - 3
    light = pulse(age)
    if rng.random() < 0.2:
        light += rng.uniform(0.1, 0.8) * pulse(age - log_uniform(rng, 0.5, 5))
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
    """A damped random walk, as young stars show."""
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
    "tidal_disruption": (tidal_disruption, "supernova"),
    "quasar": (quasar, "quasar"),
    "flare": (flare, "eruptive"),
    "bumper": (bumper, "eruptive"),
    "chromatic": (chromatic, "eruptive"),
    "random_walk": (random_walk, "eruptive"),
}
