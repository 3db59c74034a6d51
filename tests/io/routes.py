"""One table by every route: in memory, through `read`, and through the command."""

import contextlib
import io
from pathlib import Path

import lcaccel
import numpy as np
import pandas as pd
from lcaccel import InputError, Results
from lcaccel.cli import main

from tests.samples import paczynski

ROUTES = ("memory", "read csv", "read parquet", "command")


def star(lensed=True, points=120, seed=0, base=18.0):
    """Return a star in magnitudes, with an event of t_E 25 days if it is lensed."""
    rng = np.random.default_rng(seed)
    time = np.sort(rng.uniform(59000, 59500, points)).round(5)
    gain = paczynski(time, 59250, 25, 0.2) if lensed else 1
    mag = (base - 2.5 * np.log10(gain) + rng.normal(0, 0.02, points)).round(4)
    return pd.DataFrame({"mjd": time, "mag": mag, "mag_err": 0.02})


def as_flux(table, value="flux", error="flux_err", less=0.0):
    """Return a star in microjanskys, less a reference flux."""
    flux = 10 ** (-0.4 * (table["mag"] - 23.9))
    columns = {value: flux - less, error: flux * table["mag_err"] * 0.921}
    return table.drop(columns=["mag", "mag_err"]).assign(**columns)


def field(name="object_id", ids=(101, 102, 103), bases=(18, 18, 18)):
    """Return three stars, of which the first is lensed."""
    stars = [star(i == 0, seed=i, base=bases[i]).assign(**{name: ids[i]}) for i in range(3)]
    return pd.concat(stars, ignore_index=True)


def options_of(keywords):
    words = []
    for role, names in keywords.items():
        option = role.replace("_", "-")
        for name in names if isinstance(names, list) else [names]:
            words += [f"--no-{option}"] if name is False else [f"--{option}", str(name)]
    return words


def command(*paths, status=0, **keywords):
    """Return what `lcaccel classify` writes, or raise what it says if it fails unexpectedly."""
    Path("out.parquet").unlink(missing_ok=True)
    with contextlib.redirect_stderr(io.StringIO()) as said:
        found = main(["classify", *paths, "-o", "out.parquet", *options_of(keywords)])
    if found != status:
        raise InputError(said.getvalue())
    return Results.read("out.parquet")


def from_files(route, *paths, **keywords):
    if route == "command":
        return command(*paths, **keywords)
    return lcaccel.classify(lcaccel.read(paths, **keywords))


def classified(route, table, **keywords):
    """Return the results for a data frame. Files go in the working folder."""
    if route == "memory":
        return lcaccel.classify(table, **keywords)
    if route == "read parquet":
        table.to_parquet("table.parquet")
        return from_files(route, "table.parquet", **keywords)
    table.to_csv("table.csv", index=table.index.name is not None)
    return from_files(route, "table.csv", **keywords)


def assert_event(results, points=120, objects=1):
    """Assert that the first object, and no other, is the event, with all its points."""
    assert results["verdict"].tolist() == ["microlensing", *["other"] * (objects - 1)]
    assert (results["status"][0], results["n_points"][0]) == ("ok", points)
    assert 20 < results["t_E"][0] < 31
