"""Curves that many tests use."""

import numpy as np
from lcaccel import LightCurves, Results, read

EPOCH = 2459000.0
PERIOD = 0.37


def paczynski(time, t0, t_E, u0):
    u = np.hypot(u0, (np.asarray(time) - t0) / t_E)
    return (u**2 + 2) / (u * np.sqrt(u**2 + 4))


def times(seed=0):
    return EPOCH + np.sort(np.random.default_rng(seed).uniform(0, 400, 300))


def pulsator(seed=0):
    """Return time, magnitude and error of a star with a period of 0.37 days."""
    time, noise = times(seed), np.random.default_rng([seed, 1]).normal(0, 0.02, 300)
    return time, 18 + 0.3 * np.sin(2 * np.pi * time / PERIOD) + noise, np.full(300, 0.02)


def event(seed=0):
    """Return time, magnitude and error of a point lens with u0 0.1 and t_E 20 days."""
    time, noise = times(seed), np.random.default_rng([seed, 2]).normal(0, 0.02, 300)
    mag = 18 - 2.5 * np.log10(paczynski(time, EPOCH + 200, 20, 0.1))
    return time, mag + noise, np.full(300, 0.02)


def as_mags(time, mag, error):
    return LightCurves(time, mag=mag, error=error)


def ragged(columns, kind="flux"):
    """Return one batch from a list of (time, value, error) or (time, value, error, band)."""
    time, value, error, *band = (np.concatenate(column) for column in zip(*columns, strict=True))
    offsets = np.cumsum([0] + [len(own[0]) for own in columns])
    return LightCurves(
        time, **{kind: value}, error=error, band=next(iter(band), None), offsets=offsets
    )


def noisy(size, seed=0, span=400):
    """Return time, flux and uneven errors of pure noise."""
    rng = np.random.default_rng([seed, size])
    error = rng.uniform(0.5, 2, size)
    return np.sort(rng.uniform(0, span, size)), 100 + error * rng.normal(size=size), error


def catalogued_periods(folder):
    """Return the rows of a labelled set that have a period, and their curves."""
    objects, curves = Results.read(folder / "objects.parquet"), read(folder / "mag.parquet")
    objects = objects[(objects["period"] > 0) & np.isin(objects["object_id"], curves.ids)]
    rows = {name: row for row, name in enumerate(curves.ids.tolist())}
    return objects, curves[[rows[name] for name in objects["object_id"]]]
