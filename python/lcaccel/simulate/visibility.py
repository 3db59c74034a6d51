"""Whether a signal added to a star can be seen."""

import numpy as np

from lcaccel.simulate.star import Array, Star

_LEAST_BINS = 40


def stands_out(host: Star, excess: Array) -> bool:
    """Say whether a signal shows in the points, or in means of 4, 16, 64, ... of them.

    The noise of the means is measured from the host, so a wandering baseline hides a faint signal.
    """
    while not points_stand_out(host, excess):
        size = excess.size // 4 * 4
        if size < 4 * _LEAST_BINS:
            return False
        weight = host.error[:size].reshape(-1, 4) ** -2
        total = weight.sum(axis=1)
        time, flux, excess = (
            (column[:size].reshape(-1, 4) * weight).sum(axis=1) / total
            for column in (host.time, host.flux, excess)
        )
        host = Star(time, flux, total**-0.5, host.band[:size:4])
    return True


def points_stand_out(host: Star, excess: Array) -> bool:
    """Say whether a signal shows over the host's scatter, on enough points and nights to be seen.

    Four points on three nights, or eight points, must lie 3 sigma over the curve's faintest fifth,
    and the signal's chi-square must reach 100. A steady rise or fall could be anything, so the
    curve must also show a peak, or level off.
    """
    rank = excess.size // 5
    scatter = np.abs(host.flux - 1) / host.error
    noise = host.error * 1.48 * np.partition(scatter, scatter.size // 2)[scatter.size // 2]
    signal = np.maximum(excess - np.partition(excess, rank)[rank], 0) / (
        noise + 0.02 * excess + 1e-9
    )
    high = host.time[signal > 3]
    enough = high.size >= 8 or (high.size >= 4 and (np.diff(high) > 0.4).sum() >= 2)
    if not enough or signal @ signal < 100:
        return False
    level = (excess - excess.min()) / np.ptp(excess)
    low = host.time[level < 0.1]
    return bool(max(level[0], level[-1]) < 0.85 or np.ptp(low) > 0.4 * np.ptp(host.time))
