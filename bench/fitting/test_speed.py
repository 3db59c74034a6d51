"""The three fits, with their intervals, against MulensModel and SciPy started at the truth."""

import lcaccel
import MulensModel
import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from scipy.optimize import least_squares

BULGE = {"ra": 269.0, "dec": -29.0}
THEIRS = {"t0": "t_0", "u0": "u_0"}
COUNT, PEER_COUNT = 100, 4


def draw_lens(rng, case):
    lens = {"t0": 2459000 + rng.uniform(300, 700), "t_E": rng.uniform(20, 80)}
    lens["u0"] = rng.uniform(0.05, 0.6)
    if case == "parallax":
        return lens | {"pi_E_N": rng.normal(0, 0.2), "pi_E_E": rng.normal(0, 0.2)}
    if case == "small_source":
        return lens | {"u0": rng.uniform(0.01, 0.08), "rho": rng.uniform(0.06, 0.1)}
    return lens | {"rho": rng.uniform(0.7, 2)} if case == "large_source" else lens


def peer_fit(time, flux, lens, case):
    """Return the least chi-square, and the errors that the curvature there gives."""
    start = {THEIRS.get(name, name): value for name, value in lens.items()}
    # A fixed frame lets MulensModel compute the Earth's positions once.
    fixed = {"t_0_par": lens["t0"]} if case == "parallax" else {}
    model = MulensModel.Model(
        start | fixed, coords=SkyCoord(**BULGE, unit="deg") if fixed else None
    )
    if "rho" in lens:
        # Its quickest method that holds for the source's size, and only where it is needed.
        method = "Gould94" if case == "small_source" else "WittMao94"
        reach = 5 * lens["rho"] * lens["t_E"]
        ends = lens["t0"] - reach, lens["t0"] + reach
        model.set_magnification_methods([ends[0], f"finite_source_uniform_{method}", ends[1]])
    data = MulensModel.MulensData([time, flux, np.ones(time.size)], phot_fmt="flux")
    event = MulensModel.Event(data, model)
    origin = np.array([lens["t0"] - 1 if name == "t_0" else 0 for name in start])

    def residuals(x):
        for name, value in zip(start, x + origin, strict=True):
            setattr(model.parameters, name, abs(value) if name in ("t_E", "rho") else value)
        event.fit_fluxes()
        return flux - event.fits[0].get_model_fluxes()

    first = np.array(list(start.values())) - origin
    found = least_squares(residuals, first, method="lm", diff_step=1e-5, ftol=1e-5)
    return 2 * found.cost, np.sqrt(np.diag(np.linalg.pinv(found.jac.T @ found.jac)))


@pytest.mark.parametrize("points", [100, 1000, 10_000])
@pytest.mark.parametrize("case", ["point_lens", "small_source", "large_source", "parallax"])
def test_measuring(race, case, points):
    if case == "large_source" and points > 100:
        pytest.skip("the peer takes seconds a curve")
    rng = np.random.default_rng(points)
    time = 2459000 + np.sort(rng.uniform(0, 1000, (COUNT, points)))
    lenses = [draw_lens(rng, case) for _ in range(COUNT)]
    gain = [lcaccel.magnification(t, **lens, **BULGE) for t, lens in zip(time, lenses, strict=True)]
    flux = 100 * np.array(gain) + 50 + rng.normal(size=time.shape)
    model = "finite_source" if case.endswith("source") else case

    def ours():
        curves = lcaccel.LightCurves(time, flux=flux, error=1.0)
        return lcaccel.fit(curves, model, **BULGE, threads=1)

    def peer():
        return [peer_fit(time[i], flux[i], lenses[i], case)[0] for i in range(PEER_COUNT)]

    assert np.median(ours()["chi2"][:PEER_COUNT] - peer()) < 3
    race(ours, peer, target=20, per=COUNT, peer_per=PEER_COUNT, rounds=3)
