"""The points that the kernels would use, for those who want to see or count them."""

import numpy as np

from lcaccel.arrays import is_sentinel
from lcaccel.curves import LightCurves


def without_unusable(curves: LightCurves) -> LightCurves:
    """Leave out, and count, the points that the kernels would drop."""
    value, error = curves.value, curves.error
    keep = np.isfinite(curves.time) & np.isfinite(value)
    if curves.is_mag:
        keep &= ~is_sentinel(value, error)
    if error is not None:
        usable = (error > 0) & (error < np.inf)
        if not usable.all() and (missing := np.isnan(error)).any():
            # A band of a curve that has no errors at all is taken without them.
            series = np.repeat(np.arange(len(curves)) << 16, np.diff(curves.offsets))
            series = series if curves.band is None else series | curves.band
            usable |= missing & ~np.isin(series, series[~missing & ~np.isnan(value)])
        keep &= usable
    return curves if keep.all() else curves.where(keep, count=True)
