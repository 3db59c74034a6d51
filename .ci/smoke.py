"""Run an installed lcaccel's shipped models on inputs with known answers. It needs only NumPy.

With an image as its argument, it also searches that for bursts.
"""

import platform
import sys

import lcaccel
import numpy as np
from lcaccel.native import ISA

rng = np.random.default_rng(0)
time = np.sort(rng.uniform(0, 400, 300))
signals = [60 * lcaccel.magnification(time, 200, 20, 0.1), 9 * np.sin(2 * np.pi * time / 1.7)]
curves = lcaccel.LightCurves(time, flux=signals * 20 + rng.normal(size=(40, 300)), error=1)
for model in lcaccel.models.SHIPPED:
    assert lcaccel.classify(curves, model, 2)["verdict"].tolist() == ["microlensing", "other"] * 20
np.testing.assert_allclose(lcaccel.fit(curves)["t_E"][::2], 20, rtol=0.1)
np.testing.assert_allclose(lcaccel.best_periods(curves)["period"][1::2], 1.7, rtol=1e-3)
x = curves[0].value - curves[0].value.mean()
expected = np.correlate(x, x, "full")[299:] / (x @ x)
np.testing.assert_allclose(lcaccel.autocorrelation(curves)[0], expected, atol=1e-5)
assert lcaccel.sigma_clip(curves)[0][x.argmax()]
if len(sys.argv) > 1:
    assert len(lcaccel.trails.detect(sys.argv[1])) >= 3
print(f"passed on {platform.machine()}, {ISA}, from {lcaccel.__file__}")
