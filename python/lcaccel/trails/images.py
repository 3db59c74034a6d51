"""Images in: arrays, FITS files and pictures, with what is known of their exposure."""

import contextlib
import itertools
import math
import os
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from astropy.io import fits
from numpy.typing import NDArray

from lcaccel.checks import one_of, positive
from lcaccel.errors import InputError, require
from lcaccel.finding import find_files
from lcaccel.paths import StrPath
from lcaccel.trails import headers, planes
from lcaccel.trails.headers import DIRECTIONS
from lcaccel.trails.survey import Known

SUFFIXES = (".fits", ".fit", ".fts", ".fz")
PICTURES = (".png", ".tif", ".tiff")
MIN_SIDE = 64
MAX_SIDE = 32_768
MAX_PIXELS = 2**28
_ACROSS = 0.1  # the cosine below which a direction names neither end of a trail


@dataclass(frozen=True, kw_only=True)
class Given:
    """What the user knows.

    That is the exposure in seconds, the drift in pixels a second, where the stars drift to, and the
    trails' angle in degrees and their length and FWHM in pixels.
    """

    seconds: float | None = None
    drift: float | None = None
    direction: str | None = None
    angle: float | None = None
    length: float | None = None
    fwhm: float | None = None

    def __post_init__(self) -> None:
        sizes = {"exposure": self.seconds, "drift": self.drift, "length": self.length}
        for name, value in (sizes | {"fwhm": self.fwhm}).items():
            if value is not None:
                positive(value, name)
        if self.direction is not None:
            one_of(self.direction, "direction", DIRECTIONS)
        if self.angle is not None and not (isinstance(self.angle, Real) and abs(self.angle) <= 360):
            raise InputError(f"angle must be degrees from -360 to 360, not {self.angle!r}")

    @property
    def known(self) -> Known:
        """What this says of the track."""
        return Known(
            angle=math.nan if self.angle is None else math.radians(self.angle),
            fwhm=self.fwhm or math.nan,
            length=self.length or math.nan,
            expected=(self.seconds or math.nan) * (self.drift or math.nan),
        )

    def speed(self, length: float) -> float:
        """Return the drift in pixels a second along a trail of some length, or NaN."""
        return self.drift or length / (self.seconds or math.nan)

    def sense(self, angle: float) -> float:
        """Return 1 if the stars drift along `angle`, -1 if against it, and NaN if unknown."""
        if self.direction is None:
            return math.nan
        along = (complex(math.cos(angle), -math.sin(angle)) * DIRECTIONS[self.direction]).real
        return math.copysign(1, along) if abs(along) >= _ACROSS else math.nan

    def across(self, angle: float) -> str:
        """Return the complaint that the direction names neither end of trails at an angle."""
        return (
            f"the trails run at {math.degrees(angle):.0f} degrees, across the direction "
            f"{self.direction}; name the other axis"
        )


@dataclass(frozen=True, kw_only=True)
class Exposure(Given):
    """One image. `extension` counts a file's HDUs or pages from 0.

    `headers` are its own and the primary one, and none for an array or a picture.
    """

    pixels: NDArray[Any]
    file: str = ""
    extension: int = 0
    headers: tuple[Any, ...] = ()


def find_images(paths: Iterable[StrPath]) -> list[str]:
    """Return the files that paths, folders and globs stand for.

    A folder gives its FITS files. Pictures beside those are previews, so it gives pictures only if
    it has no others.
    """
    found: list[str] = []
    for path in paths:
        files = find_files(path, SUFFIXES + PICTURES)
        others = [file for file in files if not file.lower().endswith(PICTURES)]
        found += others if others and os.path.isdir(os.path.expanduser(path)) else files
    return find_files(found, SUFFIXES + PICTURES)


def exposures(source: Any, given: Given, extension: int | None = None) -> Iterator[Exposure]:
    """Yield an array, or each science image of a file. What is `given` overrides headers."""
    known = {name: value for name, value in vars(given).items() if value is not None}
    if isinstance(source, str | os.PathLike):
        read = _read_picture if os.fspath(source).lower().endswith(PICTURES) else _read
        return (replace(exposure, **known) for exposure in read(source, extension))
    return iter([Exposure(pixels=_as_image(source), **known)])


def one_exposure(source: Any, extension: int | None, given: Given | None = None) -> Exposure:
    """Return an array, a file's only image, or the one in `extension`."""
    first, *others = itertools.islice(exposures(source, given or Given(), extension), 2)
    if others:
        raise InputError(f"{first.file} holds several images; choose one with extension=")
    return first


def _as_image(image: Any) -> NDArray[Any]:
    mask = getattr(image, "mask", None) if hasattr(image, "dtype") else None
    pixels = np.asarray(image.data if isinstance(image, np.ma.MaskedArray) else image)
    if pixels.dtype.kind not in "fiu":
        raise InputError(
            f"an image must be an array of real numbers or the path of a file, not "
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
            hdus = stack.enter_context(fits.open(file, lazy_load_hdus=False))
            images = [i for i, hdu in enumerate(hdus) if hdu.is_image and len(hdu.shape) >= 2]
            science = [i for i in images if not planes.is_companion(hdus[i])]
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
                if (bad := planes.bad_pixels(hdus, index, images, name)) is not None:
                    pixels = np.where(bad.reshape(shape), np.float32(np.nan), pixels)
                both = header, hdus[0].header
                timing = headers.timing(both)
            yield Exposure(pixels=pixels, file=name, extension=index, headers=both, **timing)


def _read_picture(path: StrPath, extension: int | None) -> Iterator[Exposure]:
    """Yield each page of a PNG or TIFF file as the sum of its colours. Row 0 is the top one."""
    name, pillow = os.fspath(path), require("PIL.Image", extra="torch")
    with open(path, "rb") as file:
        with _as_input_error(name, "PNG or TIFF"):
            picture = pillow.open(file, formats=("PNG", "TIFF"))
            sizes = []
            for page in range(getattr(picture, "n_frames", 1)):
                picture.seek(page)
                sizes.append(picture.size)
        if extension is not None and extension not in range(len(sizes)):
            raise InputError(f"{name} has no page {extension}; it has {len(sizes)}")
        # Smaller pages are thumbnails.
        whole = [page for page, size in enumerate(sizes) if size == max(sizes)]
        for page in whole if extension is None else [extension]:
            _plane(sizes[page][::-1], f"{name}[{page}]")
            with _as_input_error(name, "PNG or TIFF"):
                picture.seek(page)
                grey = len(picture.getbands()) == 1 and picture.mode not in ("P", "1")
                pixels = np.asarray(picture if grey else picture.convert("RGBA"))
            if not grey:
                light = sum(pixels[..., colour].astype(np.float32) for colour in range(3))
                pixels = np.where(pixels[..., 3] > 0, light, np.float32(np.nan))
            yield Exposure(pixels=pixels, file=name, extension=page)


@contextlib.contextmanager
def _as_input_error(name: str, kind: str = "FITS") -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", fits.verify.VerifyWarning)
            warnings.filterwarnings("ignore", "Image size .* exceeds limit")  # Ours is checked.
            # astropy only warns of these, and then passes over the rest of the file.
            warnings.filterwarnings("error", "File may have been truncated|Error validating header")
            yield
    except InputError:
        raise
    except Exception as error:  # astropy, Pillow and the decompressors raise a dozen kinds.
        cause = str(error).split(". ")[0].splitlines()[0] if str(error) else type(error).__name__
        raise InputError(
            f"{name} is damaged, or is not a {kind} file ({cause}); copy or download it again"
        ) from error
