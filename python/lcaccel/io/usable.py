"""The points that the kernels would use, for those who want to see or count them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcaccel.arrays import is_sentinel
from lcaccel.curves import LightCurves


def without_unusable(curves: LightCurves) -> LightCurves:
    """Leave out, and count, the points that the kernels would drop."""
    time, value, error = curves.time, curves.value, curves.error
    if not len(value):
        return curves
    # The extremes, to which NaN spreads, clear most batches without an array of flags.
    extremes = [None if c is None else np.array([c.min(), c.max()]) for c in (time, value, error)]
    if _usable(curves.is_mag, *extremes).all():
        return curves
    if error is not None and (missing := np.isnan(error)).any():
        # A band of a curve that has no errors at all is taken without them.
        series = np.repeat(np.arange(len(curves)) << 16, np.diff(curves.offsets))
        series = series if curves.band is None else series | curves.band
        error = np.where(np.isin(series, series[~missing & ~np.isnan(value)]), error, 1)
    return curves.where(_usable(curves.is_mag, time, value, error), count=True)


def _usable(is_mag: bool, *columns: Any) -> NDArray[np.bool_]:
    time, value, error = columns
    keep: NDArray[np.bool_] = np.isfinite(time) & np.isfinite(value)
    if is_mag:
        keep &= ~is_sentinel(value, error)
    return keep if error is None else keep & (error > 0) & (error < np.inf)
