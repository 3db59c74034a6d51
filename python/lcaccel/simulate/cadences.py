"""When a survey looks, and the parts of a curve that another survey would have seen."""

from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from lcaccel.draws import log_uniform
from lcaccel.simulate.star import Array, Star

YEAR = 365.25


def random_cadence(rng: Generator) -> tuple[Array, NDArray[Any]]:
    """Return times and bands: 20 to 20,000 points, in seasons, in visits or at random."""
    points = int(
        log_uniform(rng, 20, 1500) if rng.random() < 0.98 else log_uniform(rng, 1500, 20000)
    )
    bands, style = int(rng.choice([1, 1, 1, 2, 2, 3, 6])), rng.random()
    band = rng.choice(bands, points, p=rng.dirichlet(np.full(bands, 2.0)))
    if style < 0.2:  # from space, or a made-up test
        span = log_uniform(rng, 15, 3000)
        time = rng.uniform(0, span, points) if rng.random() < 0.7 else np.linspace(0, span, points)
    elif style < 0.32:  # a scanning satellite: a few transits a visit, in all bands at once
        visits = rng.uniform(0, log_uniform(rng, 900, 3500), rng.integers(12, 70))
        time = np.repeat(visits, rng.integers(1, 4, visits.size))
        time += rng.integers(0, 8, time.size) * 0.074
        band = np.tile(np.arange(min(bands, 3)), time.size)
        time = np.repeat(time, min(bands, 3))
    else:
        seasons = int(log_uniform(rng, 1, 13))
        years = np.cumsum(np.where(rng.random(seasons) < 0.08, rng.integers(2, 5, seasons), 1))
        year = rng.choice(years, points, p=rng.dirichlet(np.full(seasons, 3.0)))
        night = np.floor(YEAR * year + rng.uniform(120, 280) * rng.beta(1.4, 1.4, points))
        sites = band / bands if rng.random() < 0.3 else 0
        time = night + sites + rng.uniform(0, 0.35, points)
    order = np.argsort(time, kind="stable")
    return 58000 + rng.uniform(0, YEAR) + time[order], band[order]


def dense_cadence(rng: Generator) -> tuple[Array, NDArray[Any]]:
    """Return 500 to 40,000 times minutes apart, and bands: from space, or from 1 or 3 sites."""
    points, step = int(log_uniform(rng, 500, 40_000)), log_uniform(rng, 4, 45) / 1440
    sites = rng.choice([0, 0, 1, 3])
    time = step * np.arange(points)
    band = np.zeros(points, int)
    if sites:
        hours = rng.uniform(0.2, 0.33) * sites  # the share of each day that is covered
        band = (time % hours / hours * sites).astype(int)
        night = time // hours
        clear = rng.random((int(night[-1]) + 1, sites)) < rng.uniform(0.6, 1)
        clear[0] = True
        seen = clear[night.astype(int), band]
        time, band = (night + time % hours)[seen], band[seen]
    else:  # a rarer second filter
        band[:: int(log_uniform(rng, 2, 60))] = rng.random() < 0.5
    season = rng.uniform(25, 80) if not sites else rng.uniform(150, 260)
    if sites or rng.random() < 0.75:
        count = (time // season).astype(int)
        skipped = np.cumsum(rng.choice([1, 1, 1, 1, 5], count[-1] + 1))
        time = time % season + skipped[count] * (YEAR if sites else YEAR / 2)
    return 58000 + rng.uniform(0, YEAR) + time, band


def is_dense(time: Array) -> bool:
    """Say whether a cadence can show an event of hours: many points, mostly an hour apart."""
    return bool(time.size > 300 and np.median(np.diff(time[:300])) < 0.05)


def random_window(rng: Generator, star: Star, *, least: int = 15) -> Star:
    """Return a stretch of the curve, perhaps thinned or in one band, of `least` points or all."""
    size = star.time.size
    if size > least and rng.random() < 0.7:
        length = max(least, int(size * log_uniform(rng, 0.08, 1)))
        first = rng.integers(0, size - length + 1)
        star = star.take(slice(first, first + length))
    return thinned(rng, star, least=least)


def thinned(rng: Generator, star: Star, *, least: int = 15) -> Star:
    """Return the curve as it is, or with fewer points or one band."""
    keep = np.ones(star.time.size, bool)
    if rng.random() < 0.4:
        keep &= rng.random(keep.size) < log_uniform(rng, 0.1, 1)
    if rng.random() < 0.25:
        keep &= star.band == star.band[rng.integers(keep.size)]
    return star.take(keep) if keep.sum() >= least else star
