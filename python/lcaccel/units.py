"""Units of time and of brightness, from astropy or from a column's name."""

import contextlib
import re
from typing import Any

from lcaccel.errors import InputError

_DAYS_IN = {
    r"s|secs?|seconds?": 1 / 86400,
    r"ms|millisec(ond)?s?": 1 / 86400e3,
    r"mins?|minutes?": 1 / 1440,
    r"h|hrs?|hours?": 1 / 24,
    r"wks?|weeks?": 7.0,
    r"y|yrs?|years?": 365.25,
    # Days, and what is no unit but a time scale or an origin.
    r"(d|days?|\w{0,2}jd|utc?|tai|tt|tdb|tcb|mid\w*|\w+centric|julian|iso\w*)([\W_\d].*)?": 1.0,
    r"[-+\d. ]*": 1.0,
}
_MAGS = {"mag": 1.0, "mags": 1.0, "cmag": 1e-2, "mmag": 1e-3, "millimag": 1e-3, "umag": 1e-6}
_JANSKYS = {"jy": 1.0, "mjy": 1e-3, "ujy": 1e-6, "\N{GREEK SMALL LETTER MU}jy": 1e-6, "njy": 1e-9}
_NO_UNIT = re.compile(r"[-+/± ]*|\w|ab|vega|.*sigma|mag.*")
_IN_NAME = re.compile(
    r"[(\[{]([^(\[{]*?)[)\]}]|_((?i:[mun]?jy|mmag|secs?|seconds|min|minutes|hrs?|hours|days))$"
    r"|(?<=time)_([sdh])$"
)


def split(name: str) -> tuple[str, str]:
    """Return a column's name without its unit, and the unit: ``time [s]`` or ``flux_uJy``."""
    return _IN_NAME.sub("", name), "".join(["", *map("".join, _IN_NAME.findall(name))][-1])


def of(values: Any, otherwise: Any = "") -> Any:
    """Return the astropy unit of a column or quantity, if it has one."""
    unit = getattr(values, "unit", None)
    return unit if hasattr(unit, "is_equivalent") else otherwise


def days_in(unit: Any, name: str) -> float:
    """Return the length of a unit of time."""
    if not isinstance(unit, str) and unit.is_equivalent("day"):
        return float(unit.to("day"))
    for pattern, days in _DAYS_IN.items():
        if re.fullmatch(pattern, str(unit).strip().lower()):
            return days
    raise InputError(f"{name} has the unit '{unit}', which is no known unit of time; give days")


def scales(value_unit: Any, error_unit: Any, is_mag: bool, name: str) -> tuple[float, float, bool]:
    """Return factors that put values and errors in one unit, and whether that is magnitudes."""
    value, error = (str(unit).strip().casefold() for unit in (value_unit, error_unit))
    if is_mag and value in _JANSKYS:
        raise InputError(f"{name} has the unit '{value_unit}'; name it with flux= (--flux)")
    is_mag = is_mag or value.partition("(")[0] in _MAGS
    scale = _MAGS.get(value, 1.0)
    if is_mag and error in _MAGS:
        return scale, _MAGS[error], True
    if str(value_unit) == str(error_unit):
        return scale, scale, is_mag
    if not isinstance(value_unit, str) and not isinstance(error_unit, str):
        with contextlib.suppress(ValueError):  # astropy does not know one, or they do not fit.
            return scale, scale * error_unit.to(value_unit), is_mag
    if value in _JANSKYS and error in _JANSKYS:
        return 1.0, _JANSKYS[error] / _JANSKYS[value], False
    unstated = not (value or is_mag or error in (*_MAGS, "%", "percent", "ppm", "ppt"))
    if error == value or unstated or (error not in _MAGS and _NO_UNIT.fullmatch(error)):
        return scale, scale, is_mag
    raise InputError(f"the errors of {name} have the unit '{error_unit}'; convert them to its unit")
