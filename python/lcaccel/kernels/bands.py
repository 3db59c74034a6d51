"""A table with a row for each band of each curve, and its columns with a row for each curve."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcaccel.results import Results


def band_table(found: dict[str, NDArray[Any]], band_names: NDArray[Any] | None) -> Results:
    """Return the core's columns of bands, with whole numbers as integers and codes as names."""
    names = np.array([""]) if band_names is None else band_names
    counts = {name: found[name].astype(np.int64) for name in ("curve", "band", "n_points")}
    return Results(found | counts | {"band": names[counts["band"]]})


def leading_band(
    bands: Results, curves: int, by: str, names: tuple[str, ...]
) -> dict[str, NDArray[Any]]:
    """Return ``band`` and some other columns, of each curve's band that is highest in `by`."""
    order = np.lexsort([bands[by], bands["curve"]])
    best = order[np.diff(bands["curve"][order], append=curves) > 0]
    text = bands["band"][best].astype(str)
    columns = {"band": np.zeros(curves, text.dtype)}
    columns["band"][bands["curve"][best]] = text
    return columns | _spread_over(bands, best, curves, names)


def band_columns(
    bands: Results, curves: int, wanted: Iterable[Any], names: tuple[str, ...]
) -> dict[str, NDArray[Any]]:
    """Return a column ``name_band`` for each name and wanted band."""
    text = bands["band"].astype(str)
    columns: dict[str, NDArray[Any]] = {}
    for band in wanted:
        spread = _spread_over(bands, np.flatnonzero(text == str(band)), curves, names)
        columns |= {f"{name}_{band}": values for name, values in spread.items()}
    return columns


def _spread_over(
    bands: Results, rows: NDArray[Any], curves: int, names: tuple[str, ...]
) -> dict[str, NDArray[Any]]:
    """Return some columns of at most one row a curve, with an entry for every curve."""
    columns = np.full((len(names), curves), np.nan)
    columns[:, bands["curve"][rows]] = [bands[name][rows] for name in names]
    return dict(zip(names, columns, strict=True))
