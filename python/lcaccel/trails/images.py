"""Images in: arrays and FITS files, with what their headers say of the drift."""

import contextlib
import itertools
import math
import os
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from astropy.io import fits
from numpy.typing import NDArray

from lcaccel.errors import InputError
from lcaccel.paths import StrPath

SUFFIXES = (".fits", ".fit", ".fts", ".fz")
MIN_SIDE = 64
MAX_SIDE = 32_768
MAX_PIXELS = 2**28
DIRECTIONS = {"+x": 1, "-x": -1, "+y": 1j, "-y": -1j}
# Planes that accompany a science image. A variance plane would show every burst again.
_COMPANIONS = ("VAR", "IVAR", "ERR", "SIGMA", "UNCERT", "WEIGHT", "WHT", "MASK", "DQ", "BPM")


@dataclass(frozen=True, kw_only=True)
class Timing:
    """The exposure in seconds, the drift in pixels a second, and where the stars drift to."""

    seconds: float | None = None
    drift: float | None = None
    direction: str | None = None

    def __post_init__(self) -> None:
        for name, value in (("exposure", self.seconds), ("drift", self.drift)):
            if value is not None and not _is_positive(value):
                raise InputError(
                    f"{name} must be a positive number, not {value!r}"
                    + "; the drift's sign goes in direction" * (name == "drift")
                )
        if self.direction is not None and self.direction not in DIRECTIONS:
            raise InputError(
                f"direction must be one of {', '.join(DIRECTIONS)}, not {self.direction!r}"
            )

    @property
    def length(self) -> float:
        """A whole trail's length in pixels, or NaN."""
        return (self.seconds or math.nan) * (self.drift or math.nan)

    def sense(self, angle: float) -> float:
        """Return 1 if the stars drift along `angle`, -1 if against it, and NaN if unknown."""
        if self.direction is None:
            return math.nan
        along = (complex(math.cos(angle), -math.sin(angle)) * DIRECTIONS[self.direction]).real
        if abs(along) < 0.1:
            raise InputError(
                f"the trails run at {math.degrees(angle):.0f} degrees, across the direction "
                f"{self.direction}; name the other axis"
            )
        return math.copysign(1, along)


@dataclass(frozen=True, kw_only=True)
class Exposure(Timing):
    """One image. `extension` counts the file's HDUs from 0, and `header` is None for an array."""

    pixels: NDArray[Any]
    file: str = ""
    extension: int = 0
    header: Any = None


def exposures(source: Any, given: Timing, extension: int | None = None) -> Iterator[Exposure]:
    """Yield an array, or each science image of a FITS file. What is `given` overrides headers."""
    known = {name: value for name, value in vars(given).items() if value is not None}
    if isinstance(source, str | os.PathLike):
        return (replace(exposure, **known) for exposure in _read(source, extension))
    return iter([Exposure(pixels=_as_image(source), **known)])


def one_exposure(source: Any, extension: int | None, given: Timing | None = None) -> Exposure:
    """Return an array, a file's only image, or the one in `extension`."""
    first, *others = itertools.islice(exposures(source, given or Timing(), extension), 2)
    if others:
        raise InputError(f"{first.file} holds several images; choose one with extension=")
    return first


def _as_image(image: Any) -> NDArray[Any]:
    mask = getattr(image, "mask", None) if hasattr(image, "dtype") else None
    pixels = np.asarray(image.data if isinstance(image, np.ma.MaskedArray) else image)
    if pixels.dtype.kind not in "fiu":
        raise InputError(
            f"an image must be an array of real numbers or the path of a FITS file, not "
            f"{type(image).__name__} of {pixels.dtype}"
        )
    shape = _plane(pixels.shape, "the image")
    if mask is not None and np.any(mask):
        pixels = np.where(mask, np.float32(np.nan), pixels)
    return pixels.reshape(shape)


def _plane(shape: tuple[int, ...], name: str) -> tuple[int, ...]:
    """Return the shape without axes of length 1, or refuse it."""
    plane = tuple(n for n in shape if n != 1)
    if len(plane) != 2:
        raise InputError(f"{name} has shape {shape}; give one 2-D image at a time")
    if min(plane) < MIN_SIDE:
        raise InputError(f"{name} has shape {shape}; each side needs {MIN_SIDE} pixels or more")
    if max(plane) > MAX_SIDE or math.prod(plane) > MAX_PIXELS:
        raise InputError(
            f"{name} has shape {shape}, and the limits are {MAX_SIDE:,} pixels a side and "
            f"{MAX_PIXELS:,} in all; search a mosaic one CCD at a time"
        )
    return plane


def _read(path: StrPath, extension: int | None) -> Iterator[Exposure]:
    name = os.fspath(path)
    with contextlib.ExitStack() as stack:
        # An open file, because astropy would download a name that looks like a URL.
        file = stack.enter_context(open(path, "rb"))
        with _as_input_error(name):
            hdus = stack.enter_context(fits.open(file, memmap=False, lazy_load_hdus=False))
            images = [i for i, hdu in enumerate(hdus) if hdu.is_image and len(hdu.shape) >= 2]
            science = [i for i in images if not hdus[i].name.upper().startswith(_COMPANIONS)]
        if extension is not None and extension not in images:
            raise InputError(f"{name} has no image in extension {extension}; it has {images}")
        if not images:
            raise InputError(f"{name} holds no 2-D image; give the CCD's image, not a table")
        # Small planes, such as a PSF's stamp, are an error only where the file has nothing else.
        large = [i for i in science if min(hdus[i].shape[-2:]) >= MIN_SIDE]
        for index in [extension] if extension is not None else large or science or images:
            hdu = hdus[index]
            shape = _plane(hdu.shape, f"{name}[{index}]")
            with _as_input_error(name):
                header = hdu.header.copy()
                pixels = hdu.data.reshape(shape)
                del hdu.data
                if pixels.dtype.kind == "u" and isinstance(header.get("BLANK"), int):
                    # astropy applies BLANK to signed integers only.
                    blank = header["BLANK"] + header.get("BZERO", 0)
                    pixels = np.where(pixels == blank, np.float32(np.nan), pixels)
                timing = _timing([header, hdus[0].header])
            yield Exposure(pixels=pixels, file=name, extension=index, header=header, **timing)


def _timing(headers: list[Any]) -> dict[str, Any]:
    def values(*keys: str) -> Iterator[Any]:
        return (header.get(key) for header in headers for key in keys)

    return {
        "seconds": next(filter(_is_positive, values("EXPTIME", "EXPOSURE")), None),
        "drift": next(filter(_is_positive, values("TRAILSPD")), None),
        "direction": next(filter(DIRECTIONS.__contains__, values("TRAILDIR")), None),
    }


def _is_positive(value: Any) -> bool:
    number = isinstance(value, int | float | np.integer | np.floating) and value is not True
    return bool(number and 0 < value < math.inf)


@contextlib.contextmanager
def _as_input_error(name: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", fits.verify.VerifyWarning)
            # astropy only warns of these, and then passes over the rest of the file.
            warnings.filterwarnings("error", "File may have been truncated|Error validating header")
            yield
    except Exception as error:  # astropy and the decompressors raise a dozen kinds.
        cause = str(error).split(". ")[0].splitlines()[0] if str(error) else type(error).__name__
        raise InputError(
            f"{name} is damaged, or is not a FITS file ({cause}); copy or download it again"
        ) from error
