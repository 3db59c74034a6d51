"""The part of many noisy series that they have in common."""

import numpy as np
from numpy.typing import NDArray

from lcaccel.trails.frame import SIGMA_OF_MAD, Floats, quantile

_FEWEST = 3  # series; of two, neither can be told to be the odd one
_MEDIAN_VARIANCE = 1.57  # of a Gaussian's median, over that of its mean
_SURE = 5.0  # errors beyond which one sample of the common part is believed by itself


def common_part(samples: NDArray[np.floating]) -> Floats:
    """Return what the series, which are the columns, share in each row. NaN is unknown.

    It is their median m, shrunk by Wiener's factor s / (s + e^2). There e is the median's error,
    and s the variance that the medians have beyond their errors, or (m^2 - (5 e)^2) if that is
    more. So a pattern is kept whole, and so is one strong glitch, but noise gives nearly 0.
    """
    count = np.isfinite(samples).sum(axis=1)
    known = count >= _FEWEST
    common = np.zeros(len(samples))
    if not known.any():
        return common
    samples, count = samples[known], count[known]
    middle = quantile(samples)
    # The deviations from a median of few are smaller than those from the truth.
    spread = SIGMA_OF_MAD * quantile(np.abs(samples - middle[:, None])) * count / (count - 1)
    variance = _MEDIAN_VARIANCE * np.maximum(spread, quantile(spread)) ** 2 / count
    overall = max((SIGMA_OF_MAD * quantile(np.abs(middle))) ** 2 - quantile(variance), 0)
    if overall < quantile(variance) / 2:
        overall = 0  # Too little to tell from a wrong estimate of the errors.
    signal = np.maximum(overall, middle**2 - _SURE**2 * variance)
    common[known] = middle * signal / np.maximum(signal + variance, 1e-12)
    return common
