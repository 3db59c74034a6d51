"""Real stars to put events into, and the events.

A hash of their group says which stars the fit's constants were chosen on, with --tuning: half of
`labelled`, and all of `supplement`.
"""

import functools
import os
import zlib
from pathlib import Path
from typing import NamedTuple

import lcaccel
import numpy as np
import pandas as pd
from lcaccel.io.tables.convert import as_curves
from lcaccel.simulate.star import Star, batch_of, stars_of

BULGE = {"ra": 269.0, "dec": -29.0}


@functools.cache
def objects(folder):
    table = pd.read_parquet(Path(os.environ["LCACCEL_DATA"], folder, "objects.parquet"))
    table["tuning"] = [zlib.crc32(str(group).encode()) % 2 == 0 for group in table["group"]]
    return table.set_index("object_id")


def real_curves(folder, ids, kind="mag"):
    path = Path(os.environ["LCACCEL_DATA"], folder, f"{kind}.parquet")
    points = pd.read_parquet(path, filters=[("object_id", "in", list(ids))])
    return as_curves(points)


def _chosen(folder, query, tuning, most=400):
    table = objects(folder).query(query)
    return table.index[table["tuning"] == tuning][:most]


def _quiet_seasons(star):
    """Return the seasons that begin over 200 days after the event's bright part, or end before."""
    smooth = np.median(np.lib.stride_tricks.sliding_window_view(star.flux, 5), axis=1)
    floor = np.quantile(smooth, 0.25)
    bright = star.time[2:-2][smooth > floor + 0.4 * (smooth.max() - floor)]
    margin = 200 + 3 * np.ptp(bright)
    season = np.cumsum(np.diff(star.time, prepend=star.time[0]) > 50)
    touched = season[(star.time > bright[0] - margin) & (star.time < bright[-1] + margin)]
    # Only one side, so that no gap of years opens in the middle.
    return max(star.take(season < touched.min()), star.take(season > touched.max()), key=_points)


def _points(star):
    return star.time.size


@functools.cache
def hosts(name, tuning=False):
    """Return "OGLE" (what precedes or follows real events), or field stars of "MACHO" or "ZTF"."""
    if name == "OGLE":
        query = "survey in ('OGLE-IV', 'OGLE-EWS', 'OGLE-III') and label == 'microlensing'"
        events = [
            star
            for folder in ("labelled", "supplement")
            if len(ids := _chosen(folder, query, tuning))
            for star in stars_of(real_curves(folder, ids))
        ]
        quiet = [star for star in map(_quiet_seasons, events) if star.time.size >= 150]
        return list(stars_of(batch_of(quiet)))
    ids = _chosen("labelled", f"survey == '{name}' and label == 'field'", tuning)
    return [star for star in stars_of(real_curves("labelled", ids)) if star.time.size >= 150]


def dense_bulge_star(rng):
    """Simulate OGLE-IV's denser fields, with the noise measured on 1,003 of its stars."""
    per_night = np.exp(rng.uniform(np.log(0.35), np.log(2.6)))
    nights = np.flatnonzero(np.arange(5 * 365) % 365 < 260)
    nights = nights[rng.random(nights.size) < 0.8]
    night = np.repeat(nights, rng.poisson(per_night / 0.9, nights.size))
    time = 57050 + night + rng.uniform(0, 0.3, night.size)
    error = np.exp(rng.uniform(np.log(0.006), np.log(0.2)) + 0.25 * rng.normal(size=time.size))

    def size(median, high):
        return median * (high / median) ** (rng.normal() / 1.28)

    noise = size(1.3, 1.5) * rng.standard_t(10, time.size) * 0.9
    noise += size(0.37, 0.71) * rng.normal(size=5 * 365)[night]
    wander = size(0.19, 0.46) * rng.normal(size=5)[night // 365]
    wander += size(0.07, 0.24) * rng.choice([-1, 1]) * (night / 365 - 2.5)
    flux = 1 + error * noise + np.median(error) * wander
    order = np.argsort(time)
    return Star(time, flux, error, np.zeros(time.size, int)).take(order)


def draw_host(rng, name, tuning):
    if name == "simulated bulge":
        return dense_bulge_star(rng)
    stars = hosts(name, tuning)
    return stars[rng.integers(len(stars))]


class Injected(NamedTuple):
    star: Star
    lens: dict


def lensed(rng, star, lens, source):
    """Magnify a share of the light. Half of the baseline's variance grows with the flux."""
    excess = source * (lcaccel.magnification(star.time, **lens) - 1)
    added = star.error * np.sqrt(0.5 * excess) + 0.001 * excess
    flux = star.flux + excess + added * rng.normal(size=excess.size)
    return Injected(Star(star.time, flux, np.hypot(star.error, added), star.band), lens)


def point_lens(rng, star):
    """Draw t_E about as OGLE finds it, uniform t0 and u0, and a source that is 10 to 100%."""
    lens = {
        "t0": rng.uniform(star.time[0], star.time[-1]),
        "t_E": 25 * 10 ** rng.normal(0, 0.38),
        "u0": rng.uniform(0, 1),
    }
    return lensed(rng, star, lens, 10 ** rng.uniform(-1, 0) if rng.random() < 0.7 else 1.0)


def unlike_the_prior(rng, star):
    """Draw t_E from 2 to 200 days, u0 from 0.01 and the source from 3%, all uniform in the log."""
    lens = {
        "t0": rng.uniform(star.time[0], star.time[-1]),
        "t_E": 2 * 10 ** rng.uniform(0, 2),
        "u0": 10 ** rng.uniform(-2, 0),
    }
    return lensed(rng, star, lens, 10 ** rng.uniform(-1.5, 0))


def as_batch(stars):
    """Return magnitudes, as the surveys serve them."""
    curves = batch_of(list(stars))
    flux = np.where(curves.value > 0, curves.value, np.nan)
    return lcaccel.LightCurves(
        curves.time,
        mag=18 - 2.5 * np.log10(flux),
        error=1.0857 * curves.error / flux,
        band=curves.band,
        offsets=curves.offsets,
    )


def accepted(events):
    """Return the events that `classify` calls microlensing, as a batch and a table of truths."""
    curves = as_batch(event.star for event in events)
    found = lcaccel.classify(curves)["verdict"] == "microlensing"
    return curves[found], pd.DataFrame([event.lens for event in events])[found]
