"""A curve's correlation with itself, and with its reversal in time."""

import functools
from typing import Any

from numpy.typing import NDArray

from lcaccel.kernels.common import PerCurve, within_limit
from lcaccel.native import core
from lcaccel.threads import thread_count


def autocorrelation(
    curves: Any, *, threads: int | None = None, **column_overrides: Any
) -> PerCurve:
    """Return ``sum(x[j] * x[j + lag]) / sum(x**2)`` for each curve, at lags 0 to n - 1.

    `x` is the n usable values in order of time, each less its band's mean. As in Belokurov et
    al. (2003) they are taken as evenly spaced, so a lag counts points. A constant curve gives
    zeros, and a curve with no usable point an empty array.

    Parameters
    ----------
    curves : LightCurves or any container that `classify` takes
    threads : int, optional

    Returns
    -------
    sequence of float32 arrays, one for each curve

    Examples
    --------
    >>> result = autocorrelation({"time": [0, 1, 2, 3], "flux": [1, -1, 1, -1]})
    >>> result[0].round(4).tolist()
    [1.0, -0.75, 0.5, -0.25]
    """
    return _correlate(curves, False, threads, column_overrides)


def reversal_correlation(
    curves: Any, *, threads: int | None = None, **column_overrides: Any
) -> PerCurve:
    """Return ``sum(x[j] * x[k - j]) / sum(x**2)`` for each curve, for k from 0 to 2 n - 2.

    It reaches 1 at k if the curve is symmetric about point k / 2. The arguments, and `x`, are
    those of `autocorrelation`.

    Examples
    --------
    >>> result = reversal_correlation({"time": [0, 1, 2, 3, 4], "flux": [0, 1, 5, 1, 0]})
    >>> int(result[0].argmax()), round(float(result[0].max()), 4)
    (4, 1.0)
    """
    return _correlate(curves, True, threads, column_overrides)


def _correlate(batch: Any, reversal: bool, threads: int | None, names: dict[str, Any]) -> PerCurve:
    curves = within_limit(batch, names)
    values, counts = core.correlate(curves.columns, reversal, thread_count(threads))
    starts = (1 + reversal) * curves.offsets
    return PerCurve(len(curves), functools.partial(_lags, values, starts, counts))


def _lags(values: NDArray[Any], starts: NDArray[Any], counts: NDArray[Any], i: int) -> NDArray[Any]:
    return values[starts[i] : starts[i] + counts[i]]
