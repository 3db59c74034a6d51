"""The posterior, its priors and noise, forecasts, anomalies, and the two further models."""

import lcaccel
import MulensModel
import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from lcaccel import InputError, LensPrior, LightCurves, magnification
from lcaccel.kernels.fit import measure_rows

BULGE = {"ra": 269.0, "dec": -29.0}
NIGHTS = np.flatnonzero(np.arange(4 * 365) % 365 < 250)


def holds(fits, name, truth):
    return np.mean((fits[f"{name}_low"] <= truth) & (truth <= fits[f"{name}_high"]))


def wandering(rng, count, error=0.03):
    """Return two points a night on stars that step by night and by season, and drift."""
    night = np.repeat(NIGHTS, 2)
    time = 59000 + night + np.resize([0, 0.1], night.size)
    noise = rng.normal(size=(count, time.size)) + 0.6 * rng.normal(size=(count, 1460))[:, night]
    noise += 0.5 * rng.normal(size=(count, 4))[:, night // 365]
    noise += 0.3 * rng.normal(size=(count, 1)) * (night / 365 - 2)
    return time, 1 + error * noise


def events(rng, count):
    t0 = 59000 + 365 * rng.integers(2, 4, count) + rng.uniform(60, 190, count)
    return t0, 22 * 10 ** rng.normal(0, 0.25, count), rng.uniform(0, 0.8, count)


def lensed(time, flux, lens, source):
    return flux + source * (magnification(time, *(own[:, None] for own in lens)) - 1)


@pytest.mark.parametrize("last", [260, 97])
def test_the_posterior_is_that_of_a_sum_over_a_grid(last):
    time = np.arange(0.0, last)
    flux = 9 * (magnification(time, 100, 20, 0.3) - 1) + np.random.default_rng(0).normal(size=last)
    fits = lcaccel.fit(LightCurves(time, flux=flux, error=1), noise="white")

    axes = {"t0": np.linspace(98, 102, 41) if last > 200 else np.linspace(93, 190, 195)}
    axes |= {"t_E": np.geomspace(3, 300, 90), "u0": np.geomspace(0.01, 2.5, 90)}
    t_E, u0 = axes["t_E"][:, None], axes["u0"]
    chi2 = []
    for t0 in axes["t0"]:
        gain = magnification(time, t0, t_E[..., None], u0[:, None])
        gain -= gain.mean(axis=-1, keepdims=True)
        chi2.append(-((gain @ flux) ** 2) / (gain**2).sum(axis=-1))
    chi2 = np.array(chi2) / fits.bands["error_scale"][0] ** 2
    prior = u0 / (1 + (u0 / 1.3) ** 6) * (5 + (np.log10(t_E / 22) / 0.5) ** 2) ** -3
    density = np.exp((chi2.min() - chi2) / 2) * prior
    for axis, (name, values) in enumerate(axes.items()):
        mass = np.moveaxis(density, axis, 0).sum(axis=(1, 2))
        ours = [fits[name + end][0] for end in ("_low", "", "_high")]
        shares = np.interp(ours, values, (mass.cumsum() - mass / 2) / mass.sum())
        np.testing.assert_allclose(shares, [0.159, 0.5, 0.841], atol=0.13)


def test_intervals_hold_the_truth_on_a_baseline_that_wanders():
    rng = np.random.default_rng(0)
    lens, source = events(rng, 400), 10 ** rng.uniform(-0.7, 0, (400, 1))
    time, flux = wandering(rng, 400)
    curves = LightCurves(time, flux=lensed(time, flux, lens, source), error=0.03)
    fits = lcaccel.fit(curves, unit_flux_mag=18)
    for name, truth in zip(("t0", "t_E", "u0"), lens, strict=True):
        assert 0.6 < holds(fits, name, truth) < 0.78
    seen = lcaccel.classify(curves)["verdict"] == "microlensing"
    assert fits["t_E"][seen].sum() == pytest.approx(lens[1][seen].sum(), rel=0.1)
    assert fits["anomalous"].mean() < 0.015
    pulls = (fits["source_mag"] - 18 + 2.5 * np.log10(source[:, 0])) / fits["source_mag_err"]
    assert 0.55 < np.mean(np.abs(pulls) < 1) < 0.8
    assert holds(lcaccel.fit(curves, noise="white"), "t_E", lens[1]) < 0.55
    rows = np.array([7, 3])
    for name, values in measure_rows(curves, rows, 1).items():
        np.testing.assert_array_equal(values, fits[name][rows])


def test_forecasts_hold_the_peak_and_the_curve_to_come():
    rng = np.random.default_rng(1)
    _, t_E, u0 = events(rng, 300)
    time, flux = wandering(rng, 300, error=0.01)
    t0 = time[-1] + t_E * rng.uniform(-0.5, 0.8, 300)
    curves = LightCurves(time, flux=lensed(time, flux, (t0, t_E, u0), 0.7), error=0.01)
    fits = lcaccel.fit(curves, draws=True)
    assert np.mean((fits["rising"] > 0.5) == (t0 > time[-1])) > 0.9
    assert 0.57 < holds(fits, "t0", t0) < 0.8
    assert 0.57 < holds(fits, "peak_flux", 0.3 + 0.7 * magnification(0, 0, 1, u0)) < 0.82
    assert np.mean((fits["u0"] < 0.01) & (u0 > 0.01)) == 0
    _, low, high = np.transpose([fits.predict(i, time[-1] + 10) for i in range(300)])
    truth = 0.3 + 0.7 * magnification(time[-1] + 10, t0, t_E, u0)
    assert 0.5 < np.mean((low < truth) & (truth < high)) < 0.8


def faint_event(blend=0.0):
    time = np.linspace(0, 400, 200)
    flux = (1 - blend) * magnification(time, 200, 20, 0.4) + blend
    return LightCurves(time, flux=flux + np.random.default_rng(0).normal(0, 0.1, 200), error=0.1)


def test_blending_can_be_fixed_or_bounded():
    free, fixed = lcaccel.fit(faint_event(0.5)), lcaccel.fit(faint_event(0.5), blending=0.5)
    assert (fixed["blend_fraction"][0], fixed["blend_fraction_err"][0]) == pytest.approx((0.5, 0))
    assert fixed["u0_err"][0] < free["u0_err"][0] / 4
    assert fixed["u0"][0] == pytest.approx(0.4, abs=3 * fixed["u0_err"][0])
    bounded = lcaccel.fit(faint_event(), blending=(0.8, 0.9))
    assert 0.8 - 1e-9 <= bounded["blend_fraction"][0] <= 0.9


def test_the_priors_can_be_changed_and_turned_off():
    def t_E(prior):
        fits = lcaccel.fit(faint_event(0.7), prior=prior)
        return fits["t_E"][0], fits["t_E_high"][0]

    assert t_E(LensPrior(t_E=80, t_E_dex=0.02))[0] == pytest.approx(80, rel=0.1)
    assert t_E(None)[1] > 3 * t_E(LensPrior())[1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"model": "binary"}, "model must be one of"),
        ({"blending": 1}, "no source"),
        ({"blending": (0.5, 0.2)}, "blending must be"),
        ({"prior": 0.01}, "LensPrior"),
        ({"model": "parallax"}, "give ra and dec"),
        ({"model": "parallax", **BULGE}, "time_origin"),
        ({"ra": [1, 2], "dec": [1, 2]}, "one for each of the 1 curves"),
    ],
)
def test_a_wrong_option_is_named(options, cause):
    with pytest.raises(InputError, match=cause):
        lcaccel.fit(faint_event(), **options)


def test_an_event_of_hours_is_not_drawn_to_the_prior():
    rng = np.random.default_rng(2)
    time = (np.arange(40)[:, None] + np.arange(0, 0.4, 0.009)).ravel()
    flux = magnification(time, 20.2, 0.06, 0.3) + rng.normal(0, 0.02, (50, time.size))
    fits = lcaccel.fit(LightCurves(time, flux=flux, error=0.02))
    np.testing.assert_allclose(fits["t_E"], 0.06, rtol=0.3)
    assert not fits["anomalous"].any()


@pytest.mark.parametrize("points", [1, 2, 6])
def test_a_caustic_is_flagged_and_never_an_outlier(points):
    time, flux = wandering(np.random.default_rng(3), 1)
    flux = flux[0] + magnification(time, 59850, 25, 0.3) - 1
    caustic = np.searchsorted(time, 59860) + np.arange(points)
    flux[caustic] += 1
    flux[100] += 0.2
    fits = lcaccel.fit(LightCurves(time, flux=flux, error=0.03))
    assert fits["anomalous"][0]
    assert fits["anomaly_time"][0] == pytest.approx(time[caustic].mean(), abs=1.1)
    assert np.flatnonzero(fits.outliers).tolist() == [100]
    assert fits["t_E"][0] == pytest.approx(25, rel=0.2)


@pytest.mark.parametrize("night", [59840, 59850, 59865])
def test_an_anomaly_is_flagged_on_its_first_night(night):
    time, flux = wandering(np.random.default_rng(4), 20, error=0.01)
    flux += magnification(time, 59850, 25, 0.3) - 1 + 0.3 * (time >= night)
    for last, expected in ((night, 0), (night + 1, 1)):
        curves = LightCurves(time[time < last], flux=flux[:, time < last], error=0.01)
        assert lcaccel.fit(curves)["anomalous"].mean() == expected


def mulens_chi2(time, flux, error, lens):
    names = {"t0": "t_0", "u0": "u_0", "t_E": "t_E", "rho": "rho", "pi_E_N": "pi_E_N"}
    names["pi_E_E"] = "pi_E_E"
    parameters = {theirs: lens[ours] for ours, theirs in names.items() if ours in lens}
    model = MulensModel.Model(parameters, coords=SkyCoord(**BULGE, unit="deg"))
    if "rho" in lens:
        model.set_magnification_methods([0, "finite_source_uniform_WittMao94", 3e6])
    data = MulensModel.MulensData([time, flux, np.full(time.size, error)], phot_fmt="flux")
    return MulensModel.Event(data, model).get_chi2()


def draw_finite_source(rng):
    rho = 10 ** rng.uniform(-1.7, 0.6)
    return {"t0": 2459300.0, "t_E": min(8 / rho, 90), "u0": rho * rng.random(), "rho": rho}


def draw_parallax(rng):
    lens = {"t0": 2459300 + rng.uniform(-90, 90), "t_E": rng.uniform(50, 150)}
    lens |= {"u0": rng.uniform(-0.6, 0.6), **BULGE}
    return lens | {"pi_E_N": rng.normal(0, 0.3), "pi_E_E": rng.normal(0, 0.3)}


@pytest.mark.parametrize(
    ("model", "draw", "name"),
    [("finite_source", draw_finite_source, "rho"), ("parallax", draw_parallax, "pi_E_E")],
)
def test_the_further_models_reach_the_truth_with_no_guess(model, draw, name):
    rng, time = np.random.default_rng(5), np.linspace(2459000, 2459600, 400)
    lenses = [draw(rng) for _ in range(100)]
    noise = rng.normal(0, 0.005, (100, 400))
    flux = 0.8 * np.array([magnification(time, **lens) for lens in lenses]) + 0.2 + noise
    fits = lcaccel.fit(LightCurves(time, flux=flux, error=0.005), model, **BULGE, draws=True)
    assert np.mean(fits["chi2"] < (noise**2).sum(axis=1) / 0.005**2) >= 0.95
    assert np.median(fits["delta_chi2"]) > 50
    assert 0.55 < holds(fits, name, [lens[name] for lens in lenses]) < 0.85
    assert fits["chi2"][0] == pytest.approx(
        mulens_chi2(time, flux[0], 0.005, fits.lens(0)), rel=0.01
    )
    np.testing.assert_allclose(fits.predict(0, time).value, flux[0] - noise[0], atol=0.02)

    plain = LightCurves(time, flux=magnification(time, 2459300, 40, 0.2) + noise, error=0.005)
    assert lcaccel.fit(plain, model, **BULGE)["delta_chi2"].max() < 16


def test_parallax_gives_the_mirror_and_takes_each_curves_own_coordinates():
    time = np.linspace(59000, 59600, 400)
    gain = magnification(time, 59300, 90, 0.2, pi_E_N=0.3, pi_E_E=0.1, **BULGE)
    flux = gain + np.random.default_rng(0).normal(0, 0.01, (2, 400))
    where = {"ra": [269.0, np.nan], "dec": [-29.0, np.nan]}
    fits = lcaccel.fit(LightCurves(time, flux=flux, error=0.01, properties=where), "parallax")
    assert fits["status"].tolist() == ["ok", "no_coordinates"]
    assert fits["u0"][0] * fits["mirror_u0"][0] < 0
    assert abs(fits["mirror_delta_chi2"][0]) < fits["delta_chi2"][0] / 10
    assert np.isnan(fits["t_E"][1])
