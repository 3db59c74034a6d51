"""Candidates that peak on a night when many of their neighbours do: a fault of that night."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lcaccel.errors import InputError
from lcaccel.results import Results

_NIGHT = 0.5  # days on either side of a peak
_LEAST_STARS = 5
# A night must have this many times the peaks of a typical one, since some have more exposures; and
# be this many Poisson deviations above it.
_LEAST_RATIO, _LEAST_SIGMA = 3, 4


def flag_shared_peaks(results: Results, field: str | ArrayLike | None = None) -> Results:
    """Flag the candidates whose brightest point falls on a night that is bright in many stars.

    Moonlight, cloud or a bad flat field brightens many stars of one field at once, and in a sparse
    curve that can pass for a lens. Probabilities and verdicts stay as they are.

    Parameters
    ----------
    results : Results
        From `classify`, with the stars that are not candidates still in it.
    field : str or array, optional
        Each object's field or detector, or the name of the column that holds it. By default all
        the objects are of one field.

    Returns
    -------
    Results
        With two more columns: ``peak_stars``, how many other stars of the field have their
        ``peak_time`` within half a day; and ``shared_peak``, true for a "microlensing" or "review"
        if those are five or more, and far more than on the field's typical night.

    Examples
    --------
    >>> nights = np.r_[np.arange(20.0), np.full(9, 50.0)]
    >>> table = Results({"peak_time": nights, "verdict": np.full(29, "review")})
    >>> int(flag_shared_peaks(table)["shared_peak"].sum())
    9
    """
    if "peak_time" not in results:
        raise InputError("these results have no peak_time; classify again with the default model")
    if isinstance(field, str) and field not in results:
        raise InputError(f"the results have no column {field!r}; carry it from the input with keep")
    names = results[field] if isinstance(field, str) else field
    names = np.zeros(len(results)) if names is None else np.asarray(names)
    if names.shape != (len(results),):
        raise InputError(f"field has shape {names.shape}, but there are {len(results):,} objects")

    peaked = np.flatnonzero(np.isfinite(results["peak_time"]))
    codes = np.unique_inverse(names[peaked].astype(str))[1]
    order = np.lexsort([results["peak_time"][peaked], codes])
    others, shared = np.zeros(len(results), np.int64), np.zeros(len(results), bool)
    for rows in np.split(peaked[order], np.flatnonzero(np.diff(codes[order])) + 1):
        if rows.size:
            others[rows], shared[rows] = _crowding(results["peak_time"][rows])
    shared &= np.isin(results["verdict"], ["microlensing", "review"])
    return Results(dict(results) | {"peak_stars": others, "shared_peak": shared}, results.meta)


def _crowding(times: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """For one field's sorted peaks, return how many others share each, and whether too many do."""
    stars = times.searchsorted(times + _NIGHT, "right") - times.searchsorted(times - _NIGHT)
    # A night with n peaks appears n times here, so each counts as 1 / n of a night.
    typical = np.quantile(stars, 0.5, weights=1 / stars, method="inverted_cdf")
    if (1 / stars).sum() < 3:  # so few nights have a peak that the typical one has none
        typical = 1
    usual = max(_LEAST_STARS, _LEAST_RATIO * typical, typical + _LEAST_SIGMA * np.sqrt(typical))
    return stars - 1, stars - 1 >= usual
