import lcaccel
import numpy as np
import pytest
from lcaccel import LightCurves
from scipy import signal

from tests.samples import noisy, ragged

SIZES = [1, 2, 3, 15, 16, 17, 64, 65, 100, 255, 256, 257, 320, 321, 385, 1000, 1025, 5000, 40000]


def test_both_match_scipy_at_every_transform_size():
    curves = [noisy(size) for size in SIZES]
    batch = ragged(curves)
    own, mirrored = lcaccel.autocorrelation(batch), lcaccel.reversal_correlation(batch)
    for i, (_, value, _) in enumerate(curves):
        x = value - value.mean()
        scale = (x @ x) or 1
        np.testing.assert_allclose(own[i], signal.correlate(x, x)[x.size - 1 :] / scale, atol=2e-6)
        np.testing.assert_allclose(mirrored[i], signal.correlate(x, x[::-1]) / scale, atol=2e-6)


def test_the_definitions():
    time, value, _ = noisy(30)
    x, curve = value - value.mean(), LightCurves(time, flux=value)
    lags = [x[: 30 - lag] @ x[lag:] / (x @ x) for lag in range(30)]
    folds = [sum(x[j] * x[k - j] for j in range(30) if 0 <= k - j < 30) for k in range(59)]
    np.testing.assert_allclose(lcaccel.autocorrelation(curve)[0], lags, atol=1e-6)
    np.testing.assert_allclose(lcaccel.reversal_correlation(curve)[0], folds / (x @ x), atol=1e-6)


def test_a_large_baseline_costs_no_precision():
    time, value, _ = noisy(200)
    plain = lcaccel.autocorrelation(LightCurves(time, flux=value))[0]
    raised = lcaccel.autocorrelation(LightCurves(time, flux=value + 1e9))[0]
    np.testing.assert_allclose(raised, plain, atol=1e-6)


def test_bands_are_centred_and_merged_in_time():
    time, value, _ = noisy(90)
    band = np.arange(90) % 2
    centred = value - np.array([value[0::2].mean(), value[1::2].mean()])[band]
    result = lcaccel.autocorrelation(LightCurves(time, flux=value + 50 * band, band=band))[0]
    expected = lcaccel.autocorrelation(LightCurves(time, flux=centred))[0]
    np.testing.assert_allclose(result, expected, atol=1e-6)


def test_dropped_points_shorten_the_result():
    curves = LightCurves(
        [1, 2, 3, 1, 1, 2], flux=[1, np.nan, 3, np.nan, 4, 4], offsets=[0, 3, 4, 6]
    )
    result = lcaccel.autocorrelation(curves)
    assert [own.round(5).tolist() for own in result] == [[1, -0.5], [], [0, 0]]
    assert [len(own) for own in lcaccel.reversal_correlation(curves)] == [3, 0, 3]
    with pytest.raises(ValueError, match="differ in length"):
        np.asarray(result)
