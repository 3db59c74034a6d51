import astropy.units as units
import MulensModel
import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.time import Time
from lcaccel import InputError, magnification
from scipy.integrate import quad

PARALLAX = {"pi_E_N": 0.3, "pi_E_E": -0.2}


def over_the_disc(u, rho):
    """Return the mean magnification over a disc, by Green's theorem."""

    def on_the_limb(angle):
        r = np.sqrt(u**2 + rho**2 + 2 * u * rho * np.cos(angle))
        return (rho + u * np.cos(angle)) * np.sqrt(r**2 + 4) / r

    return quad(on_the_limb, 0, np.pi, epsrel=1e-10, limit=200)[0] / (np.pi * rho)


@pytest.mark.parametrize("rho", [1e-4, 0.01, 0.3, 1, 3, 10, 100])
def test_a_finite_source_is_the_mean_over_its_disc(rho):
    u = rho * np.array([0, 1e-3, 0.5, 0.999, 1, 1.001, 1.5, 4, 9.99, 10.01, 50])
    expected = [over_the_disc(each, rho) for each in u]
    np.testing.assert_allclose(magnification(u, 0, 1, 0, rho=rho), expected, rtol=1e-5)


@pytest.mark.parametrize("rho", [0.01, 0.5, 5])
def test_a_finite_source_matches_mulensmodel(rho):
    time = 2459000 + np.linspace(-3, 3, 24) * rho * 17
    model = MulensModel.Model({"t_0": 2459000, "u_0": 0.4 * rho, "t_E": 17, "rho": rho})
    model.set_magnification_methods([0, "finite_source_uniform_WittMao94", 3e6])
    ours = magnification(time, 2459000, 17, 0.4 * rho, rho=rho)
    # MulensModel interpolates its elliptic integrals.
    np.testing.assert_allclose(ours, model.get_magnification(time), rtol=5e-4)


@pytest.mark.parametrize(("ra", "dec", "u0"), [(269, -29, 0.1), (269, -29, -0.1), (80, -69, 0.4)])
@pytest.mark.parametrize("origin", [0, 2400000.5, 2450000])
def test_parallax_matches_mulensmodel_in_each_time_system(ra, dec, u0, origin):
    time = np.linspace(2458000, 2460000, 301)
    parameters = {"t_0": 2459000.3, "u_0": u0, "t_E": 120, **PARALLAX}
    model = MulensModel.Model(parameters, coords=SkyCoord(ra, dec, unit="deg"))
    ours = magnification(time - origin, 2459000.3 - origin, 120, u0, **PARALLAX, ra=ra, dec=dec)
    np.testing.assert_allclose(ours, model.get_magnification(time), rtol=1e-4)


def test_times_that_could_be_of_several_systems_need_their_origin():
    time, where = np.linspace(1700, 1900, 9), {"ra": 269, "dec": -29}
    with pytest.raises(InputError, match="time_origin"):
        magnification(time, 1800, 50, 0.1, **PARALLAX, **where)
    np.testing.assert_allclose(
        magnification(time, 1800, 50, 0.1, **PARALLAX, **where, time_origin=2457000),
        magnification(time + 2457000, 2458800, 50, 0.1, **PARALLAX, **where),
    )


def test_quantities_are_converted():
    time = np.linspace(59000, 59100, 11)
    angles = {"ra": 18 * units.hourangle, "dec": -0.5 * units.rad}
    dates = Time(time, format="mjd"), Time(59050, format="mjd")
    np.testing.assert_allclose(
        magnification(*dates, 600 * units.hour, 0.1, **PARALLAX, **angles),
        magnification(time, 59050, 25, 0.1, **PARALLAX, ra=270, dec=np.degrees(-0.5)),
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"t_E": 25 * units.km}, "t_E must be a time"),
        ({"rho": -1}, "rho"),
        (PARALLAX, "ra and dec"),
        (PARALLAX | {"ra": -29, "dec": 269}, "dec within 90"),
        (PARALLAX | {"ra": 269, "dec": -29, "time_origin": 0}, "1902 to 2097"),
    ],
)
def test_a_wrong_argument_is_named(options, cause):
    with pytest.raises(InputError, match=cause):
        magnification([59000.0], **{"t0": 59000, "t_E": 25, "u0": 0.1} | options)
