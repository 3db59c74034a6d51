"""Curves that test the classifier, made without the package's simulator.

Each function returns a list of (time, flux, error, band).
"""

import numpy as np
import VBMicrolensing

from tests.samples import paczynski

MINUTE = 1 / 1440


def log_uniform(rng, low, high):
    return np.exp(rng.uniform(np.log(low), np.log(high)))


def scaled(excess, error, signal_to_noise):
    return excess * signal_to_noise / (np.linalg.norm(excess / error) + 1e-30)


def on_a_dense_cadence(rng, count, signal):
    """23,000 points 13 minutes apart in three seasons, with a signal-to-noise ratio of 60."""
    time = (59000 + 182.6 * np.arange(3)[:, None] + 13 * MINUTE * np.arange(7667)).ravel()
    curves = []
    for _ in range(count):
        peak = 59000 + 182.6 * rng.integers(3) + rng.uniform(10, 60)
        excess = signal(time - peak)
        error = np.full(time.size, np.linalg.norm(excess) / 60)
        flux = 1 + excess + error * rng.normal(size=time.size)
        curves.append((time, flux, error, np.zeros(time.size, int)))
    return curves


def short_lenses(rng, count, t_E):
    def signal(since):
        return rng.uniform(0.1, 1) * (paczynski(since, 0, t_E, rng.uniform(0.05, 1)) - 1)

    return on_a_dense_cadence(rng, count, signal)


def free_floating_planets(rng, count):
    """Uniform sources with rho from 1 to 5, and t_E from 0.03 to 1 day."""
    solver = VBMicrolensing.VBMicrolensing()

    def signal(since):
        rho, t_E = rng.uniform(1, 5), log_uniform(rng, 0.03, 1)
        u = np.hypot(rho * rng.uniform(0, 0.9), since / t_E)
        grid = rho * np.geomspace(1e-3, 30, 400)
        return np.interp(u, grid, [solver.ESPLMag2(x, rho) - 1 for x in grid], right=0)

    return on_a_dense_cadence(rng, count, signal)


def flares(rng, count):
    """The template of Davenport et al. (2014), with full widths of 0.02 to 1 day."""

    def signal(since):
        x = since / log_uniform(rng, 0.02, 1)
        rise = np.polyval([-1.125, -2.246, -0.175, 1.941, 1], x.clip(-1, 0)).clip(0) * (x > -1)
        fall = 0.689 * np.exp(-1.6 * x.clip(0)) + 0.303 * np.exp(-0.2783 * x.clip(0))
        return log_uniform(rng, 0.05, 3) * np.where(x < 0, rise, fall)

    return on_a_dense_cadence(rng, count, signal)


def followed_up(rng, count, sites=200):
    """A survey's bright event, and sites that each add one night about its peak."""
    curves = []
    for _ in range(count):
        t_E, u0 = log_uniform(rng, 15, 80), log_uniform(rng, 0.02, 0.4)
        site = np.r_[np.zeros(500, int), np.repeat(np.arange(sites) + 1, 8)]
        night = np.r_[rng.uniform(-400, 400, 500), np.repeat(rng.normal(0, t_E / 3, sites), 8)]
        time = 59000 + night + rng.uniform(0, 0.15, site.size)
        scale, blend = rng.uniform(0.3, 3, (2, sites + 1))[:, site]
        flux = scale * paczynski(time, 59000, t_E, u0) + blend
        curves.append((time, flux * rng.normal(1, 0.02, site.size), 0.02 * flux, site))
    return curves


def lens_in_place_of(rng, star):
    """A lens in difference flux, with a transient's epochs, errors, peak and significance."""
    time, flux, error, band = star
    medians = {code: np.median(flux[band == code]) for code in set(band)}
    signal = (flux - [medians[code] for code in band]) / error
    peak = time[np.minimum(signal[1:], signal[:-1]).argmax()]
    t_E = np.clip(30 * 10 ** rng.normal(0, 0.3), 8, 200)
    gain = paczynski(time, peak + rng.normal(0, 3), t_E, rng.uniform(0.05, 1)) - 1
    depth = {
        code: np.median(error[band == code]) ** 0.5 * rng.lognormal(0, 0.3) for code in medians
    }
    strength = np.sqrt(max(signal @ signal - signal.size, 1))
    excess = scaled(gain * [depth[code] for code in band], error, strength)
    return time, excess + error * rng.normal(size=time.size), error, band


def is_covered(curve):
    """Say whether a difference flux has two points of 4 sigma on either side of its best one."""
    time, flux, error, _ = curve
    since = time[flux > 4 * error] - time[(flux / error).argmax()]
    return min((since < -1).sum(), (since > 1).sum()) >= 2


def with_forced_photometry(rng, star, *, rising):
    """A real supernova's detections after 300 days of empty sky, whole or up to its peak."""
    time, flux, error, band = star
    peak = time[flux.argmax()]
    before = min(time[0] - 2, peak - 22) - rng.uniform(0, 300, 120)
    like = rng.integers(time.size, size=before.size)
    empty = (before, 0.8 * error[like] * rng.normal(size=like.size), 0.8 * error[like], band[like])
    kept = time <= (peak if rising else np.inf)
    return tuple(np.r_[first, column[kept]] for first, column in zip(empty, star, strict=True))


def blended_lens_in(rng, baseline):
    """A lens on a tenth to all of a real star's light, with a chi-square over 300; or None."""
    time, flux, error, band = baseline
    for _ in range(50):
        t_E = np.clip(22 * 10 ** rng.normal(0, 0.4), 2, 200)
        gain = paczynski(time, rng.choice(time) + rng.normal(0, 3), t_E, rng.uniform(0.01, 1))
        excess = log_uniform(rng, 0.1, 1) * (gain - 1)
        total = np.hypot(error, 0.004 * excess)
        if np.sum(((excess - np.median(excess)) / total) ** 2) > 300:
            return time, flux + excess + 0.004 * excess * rng.normal(size=time.size), total, band
    return None
