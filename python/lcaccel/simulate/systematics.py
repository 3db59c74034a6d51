"""What real photometry does to a curve, whatever the star is doing."""

import numpy as np
from numpy.random import Generator

from lcaccel.draws import log_uniform
from lcaccel.simulate.cadences import YEAR
from lcaccel.simulate.star import Array, Star, red_noise


def spoil(rng: Generator, star: Star, *, odds: float = 1.0) -> Star:
    """Add, each by chance, a drift, a wobble, offsets, a step, bad nights and outliers.

    Their sizes are set by the star's noise. `odds` scales every chance.
    """
    time, size = star.time, star.time.size
    noise = float(np.partition(star.error, size // 3)[size // 3])
    drift, wobble, cycle, seasons, step, nights, outliers, gain, nightly = rng.random(9) / odds
    flux = star.flux.copy()
    if drift < 0.2:
        flux += (
            noise
            * log_uniform(rng, 0.3, 5)
            * rng.normal()
            * (time - time.mean())
            / (time[-1] - time[0] + 1)
        )
    if wobble < 0.3:
        flux += noise * log_uniform(rng, 0.15, 1.5) * red_noise(rng, time, log_uniform(rng, 1, 500))
    if cycle < 0.1:
        period = YEAR if rng.random() < 0.3 else log_uniform(rng, 0.3, 200)
        flux *= 1 + min(noise * log_uniform(rng, 0.4, 4), 0.2) * np.sin(
            2 * np.pi * (time / period + rng.random())
        )
    if seasons < 0.2:
        season = np.cumsum(np.diff(time, prepend=time[0]) > 60)
        flux += noise * log_uniform(rng, 0.2, 1.5) * rng.standard_normal(season[-1] + 1)[season]
    if step < 0.05:
        flux[rng.integers(size) :] += noise * rng.normal(0, 2.5)
    if nights < 0.2:
        for night in rng.choice(time, rng.integers(1, 4)):
            flux += (
                (np.abs(time - night) < 0.3) * noise * log_uniform(rng, 2, 20) * rng.choice([-1, 1])
            )
    if nightly < 0.3:
        night = np.cumsum(np.diff(time, prepend=time[0]) > 0.3)
        flux += noise * log_uniform(rng, 0.15, 1) * rng.standard_normal(night[-1] + 1)[night]
    if outliers < 0.4:
        rows = rng.integers(size, size=1 + rng.binomial(size, log_uniform(rng, 0.002, 0.04)))
        flux[rows] += star.error[rows] * 3 * rng.standard_t(1.5, rows.size)
    if gain < 0.3:
        flux *= 1 + log_uniform(rng, 0.002, 0.015) * red_noise(
            rng, time, log_uniform(rng, 0.5, 100)
        )
    return Star(time, flux, star.error, star.band)


def misreport(rng: Generator, star: Star) -> Star:
    """Scale the errors wrongly, each band by its own factor, or now and then give none."""
    luck = rng.random()
    if luck < 0.08:
        return star._replace(error=np.full(star.time.size, np.nan))
    if luck < 0.6:
        factors = np.exp(rng.normal(-0.2, 0.5 if luck > 0.15 else 1.5) + rng.normal(0, 0.2, 6))
        return star._replace(error=star.error * star.each_band(factors))
    return star


def as_reported(rng: Generator, star: Star, *, total: float) -> Star:
    """Return a total flux as it is, or with the zero that some pipeline would give it.

    Whether a star was there before is evidence only if all kinds of star come in all these forms.
    `total` is the chance of the first.
    """
    if rng.random() < total:
        return star
    luck = rng.random()
    if luck < 0.14:  # in a crowd, or from an arbitrary zero
        return star._replace(flux=star.flux + log_uniform(rng, 0.3, 3000) * rng.choice([-1, 1, 1]))
    # A template is made of quiet images, or of any, the event's among them.
    share = rng.choice([0.2, 0.35, 0.5, rng.random()])
    template = star.by_band(lambda flux: np.sort(flux)[int(share * flux.size)], star.flux)
    difference = star._replace(flux=star.flux - template)
    if luck < 0.88:
        return difference
    # Magnitudes of a difference exist only above zero, and alerts only at 5 sigma.
    kept = difference.flux > rng.choice([0, 0, 5]) * star.error
    return difference.take(kept) if kept.sum() >= 15 else difference


def with_follow_up(rng: Generator, star: Star, excess: Array) -> Star:
    """Add up to 300 sites, each with one night near the peak and a zero point of its own."""
    sites, each = int(log_uniform(rng, 3, 300)), int(log_uniform(rng, 3, 25))
    own = star.band == star.band[excess.argmax()]
    bright = star.time[excess >= log_uniform(rng, 0.05, 0.7) * excess.max()]
    if bright.size < 8:
        return star
    site = np.repeat(np.arange(sites), each)
    time = rng.choice(bright, sites)[site] + rng.uniform(0, 0.1, site.size)
    light = 1 + np.interp(time, star.time[own], excess[own])
    error = np.median(star.error[own]) * np.exp(rng.normal(0.3, 0.7, sites))[site] + 0.005 * light
    flux = light + rng.random(sites)[site] + error * rng.standard_normal(site.size)
    return star.joined(Star(time, flux, error, star.band.max() + 1 + site))
