"""`detect`: the search of arrays and files, as a table."""

import os
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from astropy.io import fits

from lcaccel.errors import InputError
from lcaccel.finding import find_files
from lcaccel.paths import StrPath, atomic_path, check_output
from lcaccel.results import Results
from lcaccel.threads import thread_count
from lcaccel.trails.frame import NoTrailsError
from lcaccel.trails.images import SUFFIXES, Exposure, Timing, exposures
from lcaccel.trails.model import load_model, torch_threads
from lcaccel.trails.search import COLUMNS, Finding, check_threshold, excess_image, search


@dataclass(frozen=True)
class Options:
    """The arguments of `detect`, checked."""

    model: StrPath
    threshold: float
    timing: Timing
    device: str | None
    threads: int | None

    def __post_init__(self) -> None:
        check_threshold(self.threshold)
        thread_count(self.threads)


def detect(
    images: Any,
    *,
    model: StrPath = "default",
    threshold: float = 0.5,
    exposure: float | None = None,
    drift: float | None = None,
    direction: str | None = None,
    excess: StrPath | None = None,
    device: str | None = None,
    threads: int | None = None,
) -> Results:
    """Find bursts in star-trail images.

    Parameters
    ----------
    images : array, path, or a sequence of them
        2-D arrays of any real type, gain and sky level, or FITS files (compressed and
        multi-extension too), or one folder or glob. NaN, infinite and masked pixels are ignored.
    model : "default" or path
        The shipped networks, or a file of ``lcaccel train trails``.
    threshold : float
        The least probability to report.
    exposure, drift : float, optional
        Seconds, and pixels a second. They default to the header's ``EXPTIME`` or ``EXPOSURE``,
        and ``TRAILSPD``. Without a drift, the trails' length is measured if the frame shows it.
    direction : {"+x", "-x", "+y", "-y"}, optional
        Roughly where the stars drift to; the default is the header's ``TRAILDIR``. An image cannot
        show this sign, and without it ``time`` is NaN.
    excess : path, optional
        Also write the predicted excess flux as FITS, one extension an image.
    device : {"cpu", "cuda", "cuda:N"}, optional
        Where the networks run. The default is the CPU.
    threads : int, optional
        The default is every usable CPU.

    Returns
    -------
    Results
        One row a burst: ``file``, ``extension``, ``x`` and ``y`` (column and row of the middle,
        0-based), ``probability``, ``excess_flux`` (counts), ``significance`` (sigma),
        ``brightening`` (peak excess over the host trail), ``has_host``, ``length`` (pixels),
        ``duration`` and ``time`` (seconds, or NaN), and the trails' ``angle`` (degrees) and
        ``fwhm`` (pixels). For an array, ``file`` is empty and ``extension`` is its position.

    Warns
    -----
    UserWarning
        For an image without trails, and for a file among several that cannot be read.

    Examples
    --------
    >>> from lcaccel.trails.simulate import Burst, Scene, simulate
    >>> scene = Scene(bursts=(Burst(x=200, y=300, magnitude=16, duration=0.1, time=7),))
    >>> detect(simulate(scene).variable)["x"].round()
    array([200.])
    """
    timing = Timing(seconds=exposure, drift=drift, direction=direction)
    options = Options(model, threshold, timing, device, threads)
    results, notes, _ = search_all(_sources(images), options, excess)
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return results


def search_all(
    sources: list[Any], options: Options, excess: StrPath | None
) -> tuple[Results, list[str], int]:
    """Return the bursts, a note on each image that was passed over, and how many were not."""
    if excess is not None:
        check_output(excess, [s for s in sources if isinstance(s, str | os.PathLike)])
    model = load_model(options.model, options.device)
    rows: list[dict[str, Any]] = []
    planes, notes, searched = [fits.PrimaryHDU()], [], 0
    with torch_threads(options.threads) as threads:
        for position, source in enumerate(sources):
            try:
                for image in exposures(source, options.timing):
                    extension = image.extension if image.file else position
                    try:
                        findings = search(image, model, options.threshold, threads)
                    except NoTrailsError as error:
                        notes.append(f"{image.file or 'array'}[{extension}]: {error}")
                        continue
                    searched += 1
                    rows += [
                        {"file": image.file, "extension": extension, **f.row} for f in findings
                    ]
                    if excess is not None:
                        planes.append(_excess_plane(image, extension, findings))
            except (InputError, OSError) as error:
                if len(sources) == 1:
                    raise
                notes.append(f"skipped: {error}")
    if excess is not None and searched:
        with atomic_path(excess) as temporary:
            fits.HDUList(planes).writeto(temporary)
    types = {"file": np.str_, "extension": np.int64, **COLUMNS}
    columns: dict[str, Any] = {
        name: np.array([row[name] for row in rows], kind) for name, kind in types.items()
    }
    meta = {"model": model.name, "model_digest": model.digest, "threshold": str(options.threshold)}
    return Results(columns, meta), notes, searched


def _sources(images: Any) -> list[Any]:
    if isinstance(images, str | os.PathLike):
        return list(find_files(images, SUFFIXES))
    if hasattr(images, "__array__"):
        return [images]
    if not isinstance(images, Iterable):
        raise InputError(
            f"images must be an array, a path or a sequence of them, not {type(images).__name__}; "
            "of an HDU, pass its data"
        )
    items = list(images)
    # Nested lists of numbers are one image.
    return [items] if items and isinstance(items[0], list) and np.ndim(items[0]) == 1 else items


def _excess_plane(image: Exposure, extension: int, findings: list[Finding]) -> Any:
    plane = fits.CompImageHDU(
        excess_image(findings, image.pixels.shape),
        name="EXCESS",
        compression_type="GZIP_2",
        quantize_level=0,
    )
    plane.header["SOURCE"] = ascii(os.path.basename(image.file))[1:-1]
    plane.header["SRCEXT"] = extension
    if image.header is not None and "BUNIT" in image.header:
        plane.header["BUNIT"] = image.header["BUNIT"]
    return plane
