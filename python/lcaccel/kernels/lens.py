"""The magnification by a single lens."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lcaccel.arrays import as_days
from lcaccel.errors import InputError
from lcaccel.kernels.orbit import as_direction, ephemeris, origin_of
from lcaccel.native import core

_LEAST_RHO, _MOST_RHO = 1e-5, 100.0


def magnification(
    time: ArrayLike,
    t0: float,
    t_E: float,
    u0: float,
    *,
    rho: float = 0.0,
    pi_E_N: float = 0.0,
    pi_E_E: float = 0.0,
    ra: float | None = None,
    dec: float | None = None,
    t0_par: float | None = None,
    time_origin: float | None = None,
) -> NDArray[np.float64]:
    """Return the magnification by a point lens (Paczynski 1986), in MulensModel's conventions.

    Parameters
    ----------
    time, t0, t_E : days, or astropy times and quantities
    u0 : float
        The closest approach, in Einstein radii. Its sign matters only with parallax.
    rho : float
        The radius of a uniformly bright source, in Einstein radii, up to 100 (Witt and Mao 1994).
    pi_E_N, pi_E_E : float
        The annual parallax, north and east, in the geocentric frame (Gould 2004).
    ra, dec : degrees, or astropy angles
        Parallax needs them.
    t0_par : days, optional
        When that frame is at rest. The default is `t0`.
    time_origin : float, optional
        The Julian date of time 0. Parallax needs it unless the times are JD, MJD or, from 2011 on,
        JD - 2450000.

    Examples
    --------
    >>> magnification([0.0], t0=0, t_E=20, u0=1).round(4).tolist()
    [1.3416]
    >>> magnification([0.0], t0=0, t_E=20, u0=0, rho=2).round(4).tolist()
    [1.4142]
    """
    days, peak = as_time(time, "time"), as_time(t0, "t0")
    along, across = (days - peak) / as_time(t_E, "t_E"), np.asarray(u0, np.float64)
    if (pi_E_N != 0 or pi_E_E != 0) and days.size:
        reference = float(peak if t0_par is None else as_time(t0_par, "t0_par"))
        offsets = _solar_offsets(days, reference, ra, dec, time_origin)
        shift = offsets.conj() * complex(pi_E_N, pi_E_E)
        along, across = along + shift.real, across - shift.imag
    u = np.hypot(across, along)
    if not 0 <= rho <= _MOST_RHO:
        raise InputError(f"rho must be from 0 to {_MOST_RHO:g}, not {rho!r}")
    if rho == 0:
        return core.magnification(u)
    return core.disc_magnification(np.ravel(u), max(rho, _LEAST_RHO)).reshape(np.shape(u))


def as_time(values: Any, name: str) -> NDArray[np.float64]:
    """Return days as float64, and refuse a quantity that is no time."""
    if isinstance(values, float | int):
        return np.asarray(values, np.float64)
    unit = getattr(values, "unit", None)
    if hasattr(unit, "is_equivalent") and unit is not None and not unit.is_equivalent("day"):
        raise InputError(f"{name} must be a time, not in {unit}")
    return as_days(values, name).astype(np.float64, copy=False)


def _solar_offsets(
    days: NDArray[np.float64], reference: float, ra: Any, dec: Any, time_origin: float | None
) -> NDArray[np.complex128]:
    """Return the Sun's offset in au, north + i east, from its straight path at `reference`."""
    ra, dec = as_direction(ra, dec)
    flat = np.ravel(days)
    first, last = np.fmin.reduce(flat, initial=reference), np.fmax.reduce(flat, initial=reference)
    origin = origin_of(last, time_origin)
    table = ephemeris(np.array([first, last]) + origin)
    offsets = core.solar_offsets(table, flat, reference, origin, float(ra), float(dec))
    return offsets.reshape(days.shape)
