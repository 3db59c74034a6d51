"""The peers, called in their fastest way, and the inputs that the benchmarks share."""

import light_curve
import numpy as np
from lcaccel import LightCurves


def noise(curves, points, *, seed=0, span=1000.0):
    """Return (curves, points) arrays of sorted random times and of normal values."""
    rng = np.random.default_rng([seed, points])
    return np.sort(rng.uniform(0, span, (curves, points))), rng.normal(size=(curves, points))


def yardstick(curves: LightCurves):
    """Return a call that runs light-curve's float32 periodogram on each curve, on one thread."""
    feature = light_curve.Periodogram(
        peaks=1, resolution=4, max_freq_factor=1, nyquist="average", fast=True
    )
    inputs = []
    time, value, offsets = curves.time, curves.value, curves.offsets
    for rows in map(slice, offsets[:-1], offsets[1:]):
        usable = np.isfinite(time[rows]) & np.isfinite(value[rows])
        t, y = time[rows][usable], value[rows][usable]
        order = np.argsort(t)
        inputs.append(((t - t.min())[order].astype("f4"), y[order].astype("f4"), None))
    if len(inputs) == 1:
        return lambda: feature(*inputs[0], sorted=True, check=False)
    return lambda: feature.many(inputs, n_jobs=1, sorted=True, check=False, fill_value=0)


def repeat(call, times):
    """Return a call that makes `call` many times."""
    return lambda: [call() for _ in range(times)]
