"""One light curve in the form that the simulator works on, and what a telescope adds to it."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from lcaccel.arrays import offsets_of
from lcaccel.curves import LightCurves
from lcaccel.draws import log_uniform

Array = NDArray[np.float64]


class Star(NamedTuple):
    """Points in order of time. Each band's baseline flux is about 1, and `band` holds codes."""

    time: Array
    flux: Array
    error: Array
    band: NDArray[Any]

    def take(self, rows: NDArray[Any] | slice) -> "Star":
        """Return some of the points."""
        return Star(self.time[rows], self.flux[rows], self.error[rows], self.band[rows])

    def each_band(self, values: Array) -> Array:
        """Return one of `values` for each point, by its band."""
        return values[
            np.searchsorted(np.flatnonzero(np.bincount(self.band)), self.band) % len(values)
        ]

    def by_band(self, summary: Callable[[Array], Any], values: Array) -> Array:
        """Return for each point a summary of its own band's values."""
        result = np.empty(values.size)
        for code in np.flatnonzero(np.bincount(self.band)):
            own = self.band == code
            result[own] = summary(values[own])
        return result

    def joined(self, other: "Star") -> "Star":
        """Return the points of both, in order of time."""
        both = Star(*(np.concatenate(pair) for pair in zip(self, other, strict=True)))
        return both.take(np.argsort(both.time, kind="stable"))


def stars_of(curves: LightCurves) -> Iterator[Star]:
    """Yield the usable points of each curve. A difference flux gets a baseline of 10 errors."""
    return map(with_baseline, as_measured(curves))


def with_baseline(star: Star) -> Star:
    """Return a star with each band's median moved to 1."""
    return star._replace(flux=1 + star.flux - star.by_band(np.median, star.flux))


def as_measured(curves: LightCurves) -> Iterator[Star]:
    """Yield the same, scaled alike but with zero left where it is, for it tells of the star."""
    clean = curves.where(curves.usable())
    times, values, errors, bands = clean.time, clean.value, clean.error, clean.band
    for rows in map(slice, clean.offsets[:-1], clean.offsets[1:]):
        time, flux = times[rows].astype(float), values[rows].astype(float)
        error = np.full(time.size, np.nan) if errors is None else errors[rows].astype(float)
        band = np.zeros(time.size, int) if bands is None else bands[rows].astype(int)
        order = np.argsort(time, kind="stable")
        time, flux, error, band = time[order], flux[order], error[order], band[order]
        if clean.is_mag:
            flux = 10 ** (-0.4 * flux)
            error = 0.4 * np.log(10) * flux * error
        for code in np.unique(band):
            own = band == code
            if np.isnan(error[own]).any():
                steps = np.abs(np.diff(flux[own], prepend=flux[own][-1]))
                error[own] = max(np.median(steps), 1e-4 * np.abs(flux[own]).max(), 1e-90)
            median, noise = np.median(flux[own]), np.median(error[own])
            baseline = median if median > 2 * noise else 10 * noise
            flux[own], error[own] = flux[own] / baseline, error[own] / baseline
        yield Star(time, flux, error, band)


def batch_of(stars: Sequence[Star], ids: Any = None, band_names: Any = None) -> LightCurves:
    """Return one or more stars as a batch of fluxes."""
    time, flux, error, band = (np.concatenate(column) for column in zip(*stars, strict=True))
    return LightCurves(
        time,
        flux=flux,
        error=error,
        band=band,
        band_names=np.arange(band.max(initial=0) + 1) if band_names is None else band_names,
        offsets=offsets_of(np.array([star.time.size for star in stars])),
        ids=ids,
    )


def constant_star(rng: Generator, time: Array, band: NDArray[Any]) -> Star:
    """Return a star of random brightness, with errors that vary as the weather does."""
    star = Star(time, time, time, band)
    depth = log_uniform(rng, 5, 250) * star.each_band(np.exp(rng.normal(0, 0.4, 6)))
    error = np.exp(rng.uniform(0, 0.45) * rng.standard_normal(time.size)) / depth
    return Star(time, 1 + error * rng.standard_normal(time.size), error, band)


def brighten(rng: Generator, star: Star, excess: Array) -> Star:
    """Return the star with more flux, or less, and with the noise that the extra light brings."""
    light = np.maximum(excess, 0)
    # The star's own share of the baseline's variance, and the photometry's fractional floor.
    variance = (
        star.error**2 * rng.random() ** 2 * light + (log_uniform(rng, 1e-3, 0.015) * light) ** 2
    )
    flux = star.flux + excess + np.sqrt(variance) * rng.standard_normal(light.size)
    return Star(
        star.time, flux, np.sqrt(star.error**2 + variance * log_uniform(rng, 0.3, 1.5)), star.band
    )


def red_noise(rng: Generator, time: Array, timescale: float) -> Array:
    """Return a damped random walk of unit variance, as a sum of sinusoids with its spectrum."""
    frequency = np.tan(np.pi / 2 * (np.arange(12) + rng.random(12)) / 12.2) / timescale
    phase = np.outer(time - time[0], frequency) + rng.uniform(0, 2 * np.pi, 12)
    walk: Array = np.cos(phase.astype(np.float32)) @ np.full(12, 6**-0.5)
    return walk
