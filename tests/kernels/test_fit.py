import lcaccel
import MulensModel
import numpy as np
import pytest
from lcaccel import InputError, LightCurves
from scipy.optimize import least_squares

from tests.samples import EPOCH, as_mags, event, paczynski, ragged


def random_event(rng):
    """Return (time, flux, error, band) and the true t0, t_E and u0 of a detectable event."""
    while True:
        size = int(10 ** rng.uniform(1.6, 3.2))
        time = np.sort(rng.uniform(0, 3 * 365, size * 3 // 2))
        time = time[time % 365 < 243]
        truth = rng.uniform(0, 3 * 365 - 122), 10 ** rng.uniform(0.3, 2.5), 10 ** rng.uniform(-2, 0)
        band = rng.integers(0, rng.choice([1, 1, 2, 3]), time.size)
        source = 10 ** rng.uniform(-1.3, 0, 3)[band]
        flux = source * paczynski(time, *truth) + 1 - source
        error = np.sqrt(flux) * 10 ** rng.uniform(-2.3, -1) * rng.uniform(0.7, 1.5, time.size)
        if ((flux - np.median(flux)) / error > 3).sum() >= 5:
            return (time, flux + error * rng.normal(size=time.size), error, band), truth


def residuals(parameters, time, flux, error, band):
    gain, result = paczynski(time, *parameters), np.empty_like(flux)
    for own in band == np.unique(band)[:, None]:
        design = np.transpose([gain[own] / error[own], 1 / error[own]])
        y = flux[own] / error[own]
        result[own] = y - design @ np.linalg.lstsq(design, y)[0]
    return result


def chi2_excess(count, seed):
    """Return, for random events, our chi-square less that of SciPy started at the truth."""
    rng = np.random.default_rng(seed)
    curves, truths = zip(*(random_event(rng) for _ in range(count)), strict=True)
    fits = lcaccel.fit(ragged(curves), prior=None, noise="white")
    found = np.transpose([fits["t0"], fits["t_E"], fits["u0"]])
    return np.array(
        [
            (residuals(ours, *curve) ** 2).sum()
            - 2 * least_squares(residuals, truth, args=curve, x_scale="jac").cost
            for curve, truth, ours in zip(curves, truths, found, strict=True)
        ]
    )


def test_reaches_scipy_started_at_the_truth():
    # The medians of a posterior lie near its lowest point, and not on it.
    assert (chi2_excess(200, seed=1) < 3).mean() >= 0.95


def test_magnification_matches_mulensmodel():
    time = np.linspace(2458900, 2459100, 301)
    for u0 in (1e-3, 0.1, 1.5):
        model = MulensModel.Model({"t_0": 2459000.3, "u_0": u0, "t_E": 17})
        ours = lcaccel.magnification(time, 2459000.3, 17, u0)
        np.testing.assert_allclose(ours, model.get_magnification(time), rtol=1e-9)


def test_the_reported_chi2_and_fluxes_describe_the_reported_model():
    time, mag, error = event()
    fits = lcaccel.fit(as_mags(time, mag, error))
    flux = 10 ** (-0.4 * (mag - 22))
    gain = paczynski(time, fits["t0"][0], fits["t_E"][0], fits["u0"][0])
    model = fits.bands["source_flux"] * gain + fits.bands["blend_flux"]
    chi2 = (((flux - model) / (0.4 * np.log(10) * error * flux)) ** 2).sum()
    assert fits["chi2"][0] == pytest.approx(chi2, rel=1e-4)
    assert fits.bands["source_flux"][0] == pytest.approx(10**1.6, rel=0.05)
    np.testing.assert_allclose(fits.model(0, time), 22 - 2.5 * np.log10(model), atol=1e-9)


@pytest.mark.parametrize("error_scale", [1, 0.1, 10, None])
def test_uncertainties_cover_the_truth_whatever_the_errors_scale(error_scale):
    time = np.linspace(0, 400, 300)
    flux = 60 * paczynski(time, 200, 20, 0.1) + np.random.default_rng(0).normal(size=(400, 300))
    fits = lcaccel.fit(LightCurves(time, flux=flux, error=error_scale))
    for name, truth in (("t0", 200), ("t_E", 20), ("u0", 0.1)):
        assert np.std((fits[name] - truth) / fits[f"{name}_err"]) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("seed", range(8))
def test_outliers_do_not_move_the_fit(seed):
    time, mag, error = event(seed)
    rng = np.random.default_rng(seed)
    mag[rng.choice(300, 9, replace=False)] += rng.choice([-3, -1, 1, 3], 9)
    fits = lcaccel.fit(as_mags(time, mag, error))
    assert fits["n_outliers"][0] == 9
    assert fits["t0"][0] == pytest.approx(EPOCH + 200, abs=0.15)
    assert fits["t_E"][0] == pytest.approx(20, rel=0.1)


def test_each_band_has_its_own_fluxes():
    time, band = np.linspace(0, 300, 200), np.array(["g", "r"] * 100)
    gain = paczynski(time, 140, 25, 0.2)
    flux = np.where(band == "g", 10 * gain - 400, 3e4 * gain + 9e4)
    fits = lcaccel.fit(
        LightCurves(time, flux=flux, error=np.where(band == "g", 0.01, 30), band=band)
    )
    assert fits.bands["band"].tolist() == ["g", "r"]
    np.testing.assert_allclose(fits.bands["source_flux"], [10, 3e4], rtol=1e-3)
    np.testing.assert_allclose(fits.bands["blend_flux"], [-400, 9e4], rtol=1e-3)
    np.testing.assert_allclose(fits.model(0, time[1::2], "r"), flux[1::2], rtol=1e-4)
    with pytest.raises(InputError, match="name one"):
        fits.model(0, time)


def test_a_rise_alone_predicts_the_peak():
    time = np.linspace(0, 196, 400)
    flux = 1e3 * paczynski(time, 200, 30, 0.3) + np.random.default_rng(0).normal(size=400)
    assert lcaccel.fit(LightCurves(time, flux=flux, error=1))["t0"][0] == pytest.approx(
        200, abs=0.5
    )


def test_a_short_curve_gets_a_status():
    fits = lcaccel.fit(LightCurves([1, 2, 3], flux=[1, 5, 1]))
    assert fits["status"].tolist() == ["too_few_points"]
    assert np.isnan([fits["t0"][0], *fits.model(0, [1, 2])]).all()
