"""What parallax needs: the Earth's orbit, a direction, and the Julian date of a time."""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcaccel.arrays import as_floats
from lcaccel.errors import InputError

# astropy's built-in ephemeris covers 1900 to 2100. These are whole blocks within that.
_FIRST_DATE, _LAST_DATE = 2_415_616.0, 2_487_296.0
_STEP = 4.0  # days between rows, which interpolation follows to 1e-7 au
_BLOCK = 1024.0  # days that are computed, and cached, at once
# An origin, and the range of a curve's last time that nothing else in use shares. The mission
# dates of Gaia, Kepler and TESS stay under 5,600, where they look like JD - 2450000.
_TIME_SYSTEMS = (
    (0.0, _FIRST_DATE, _LAST_DATE),
    (2_400_000.5, 40_000.0, 87_000.0),
    (2_450_000.0, 5_600.0, 20_000.0),
)


class Ephemeris(NamedTuple):
    """The Earth's barycentric position and velocity, in au and days, at even Julian dates."""

    rows: NDArray[np.float64]
    first: float
    step: float


def origin_of(last_time: float, time_origin: float | None = None) -> float:
    """Return the Julian date of time 0: `time_origin`, or what a curve's last time implies.

    Examples
    --------
    >>> origin_of(2460000.0), origin_of(60000.0), origin_of(9500.0)
    (0.0, 2400000.5, 2450000.0)
    """
    if time_origin is not None:
        return float(time_origin)
    for origin, low, high in _TIME_SYSTEMS:
        if low <= last_time <= high:
            return origin
    raise InputError(
        f"the calendar date is needed, but times that end at {last_time:g} are not JD, MJD or, "
        "from 2011 on, JD - 2450000. Give time_origin, the Julian date of time 0: 2450000 for "
        "OGLE, MOA and KMTNet, 2455197.5 for Gaia, 2454833 for Kepler or 2457000 for TESS"
    )


def ephemeris(dates: NDArray[np.float64]) -> Ephemeris:
    """Return a table that covers some Julian dates."""
    first, last = (dates.min(), dates.max()) if dates.size else (_FIRST_DATE, _FIRST_DATE)
    if not _FIRST_DATE <= first <= last < _LAST_DATE:
        raise InputError(
            f"the Earth's orbit is known from 1902 to 2097, which Julian dates {first:.0f} to "
            f"{last:.0f} leave: check the times and time_origin"
        )
    return _blocks(int(first // _BLOCK), int(last // _BLOCK))


def as_direction(ra: Any, dec: Any) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return coordinates in degrees, from numbers in degrees or from angles. NaN is kept."""
    if ra is None or dec is None:
        raise InputError("parallax needs the event's coordinates: give ra and dec, in degrees")
    ra, dec = _degrees(ra, "ra"), _degrees(dec, "dec")
    if (np.abs(dec) > 90).any() or (np.abs(ra) > 360).any():
        raise InputError(
            "ra must lie within 360 degrees of zero, and dec within 90, but they reach "
            f"{np.nanmax(np.abs(ra)):g} and {np.nanmax(np.abs(dec)):g}"
        )
    return ra, dec


def _degrees(angle: Any, name: str) -> NDArray[np.float64]:
    if getattr(angle, "unit", None) is not None:
        if not angle.unit.is_equivalent("deg"):
            raise InputError(f"{name} must be an angle, not in {angle.unit}")
        return as_floats(angle, name).astype(np.float64) * float(angle.unit.to("deg"))
    return as_floats(angle, name).astype(np.float64)


@functools.lru_cache(maxsize=256)
def _blocks(first: int, last: int) -> Ephemeris:
    blocks = [_block(number) for number in range(first, last + 1)]
    rows = np.concatenate([*(block[:-1] for block in blocks), blocks[-1][-1:]])
    return Ephemeris(rows, first * _BLOCK, _STEP)


@functools.cache
def _block(number: int) -> NDArray[np.float64]:
    from astropy.coordinates import get_body_barycentric_posvel
    from astropy.time import Time

    dates = Time(number * _BLOCK + np.arange(0, _BLOCK + 1, _STEP), format="jd", scale="tdb")
    position, velocity = get_body_barycentric_posvel("earth", dates, ephemeris="builtin")
    return np.vstack([position.xyz.to_value("au"), velocity.xyz.to_value("au/d")]).T.copy()
