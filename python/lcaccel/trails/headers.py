"""What a FITS header says of the exposure: its length, drift, start and place on the sky."""

import contextlib
import math
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from lcaccel.trails.frame import Floats, Places

DIRECTIONS = {"+x": 1, "-x": -1, "+y": 1j, "-y": -1j}
_SCALES = {"UTC": "utc", "UT": "utc", "TAI": "tai", "TT": "tt", "TDB": "tdb"}


def timing(headers: Sequence[Any]) -> dict[str, Any]:
    """Return the `seconds`, `drift` and `direction` of the first header that has each, or None."""

    def is_positive(value: Any) -> bool:
        return isinstance(value, int | float) and value is not True and 0 < value < math.inf

    exposures = _values(headers, "EXPTIME", "XPOSURE", "EXPOSURE")
    return {
        "seconds": next(filter(is_positive, exposures), None),
        "drift": next(filter(is_positive, _values(headers, "TRAILSPD")), None),
        "direction": next(filter(DIRECTIONS.__contains__, _values(headers, "TRAILDIR")), None),
    }


def utc(headers: Sequence[Any], seconds: Floats) -> list[str]:
    """Return seconds from the start of the exposure as ISO times in UTC, or as empty texts."""
    known = np.isfinite(seconds)
    texts = np.full(len(seconds), "", object)
    if headers and known.any():
        from astropy.time import TimeDelta
        from astropy.utils import iers

        # astropy would fetch a newer table of leap seconds, and warn of dates beyond its own.
        with iers.conf.set_temp("auto_download", False), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if (start := _start(headers)) is not None:
                moments = (start + TimeDelta(seconds[known], format="sec")).utc
                texts[known] = np.char.add(moments.isot, "Z")
    return list(texts)


def sky_positions(headers: Sequence[Any], places: Places) -> tuple[Floats, Floats]:
    """Return the ICRS right ascension and declination of pixels in degrees, or NaN."""
    ra, dec = np.full((2, len(places)), np.nan)
    known = np.isfinite(places)
    if headers and known.any() and "CTYPE1" in headers[0]:
        from astropy.wcs import WCS

        # wcslib mends old conventions aloud, and raises a dozen kinds of error on the others.
        with warnings.catch_warnings(), contextlib.suppress(Exception):
            warnings.simplefilter("ignore")
            # Without a scale, the standard's default would be a degree to the pixel.
            if any(key in headers[0] for key in ("CD1_1", "CD1_2", "CDELT1", "PC1_1")):
                system = WCS(headers[0], naxis=2)
                found = system.pixel_to_world(places[known].real, places[known].imag).icrs
                ra[known], dec[known] = found.ra.degree, found.dec.degree
    return ra, dec


def _values(headers: Sequence[Any], *keys: str) -> Iterator[Any]:
    return (header[key] for header in headers for key in keys if key in header)


def _start(headers: Sequence[Any]) -> Any:
    """Return the start of the exposure as a `Time`, or None unless a time of day is given."""
    from astropy.time import Time

    scale = _SCALES.get(str(next(_values(headers, "TIMESYS"), "UTC")).upper())
    if scale is None:
        return None
    clock = next(_values(headers, "TIME-OBS"), None)
    for date in _values(headers, "DATE-BEG", "DATE-OBS"):
        if "T" in str(date) or clock:
            with contextlib.suppress(ValueError):
                return Time(
                    date if "T" in str(date) else f"{date}T{clock}", format="isot", scale=scale
                )
    for day in _values(headers, "MJD-BEG", "MJD-OBS"):
        if isinstance(day, float) and day % 1:
            return Time(day, format="mjd", scale=scale)
    return None
