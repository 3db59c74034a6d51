"""`detect` and `measure_tracks`: the search of arrays and files, as tables."""

import json
import math
import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from astropy.io import fits

from lcaccel.errors import InputError
from lcaccel.paths import StrPath, atomic_path, check_output
from lcaccel.results import Results
from lcaccel.threads import thread_count
from lcaccel.trails import tables
from lcaccel.trails.frame import Frame, NoTrailsError
from lcaccel.trails.images import Exposure, Given, exposures, find_images
from lcaccel.trails.model import load_model
from lcaccel.trails.search import Finding, check_threshold, excess_image, search
from lcaccel.trails.survey import check_limits, survey
from lcaccel.trails.track import Track

EXCESS_MARK = "SRCEXT  ="  # a card of every excess image


@dataclass(frozen=True)
class Options:
    """The arguments of `detect`, checked."""

    model: StrPath
    threshold: float
    given: Given
    device: str | None
    threads: int | None

    def __post_init__(self) -> None:
        check_threshold(self.threshold)
        thread_count(self.threads)


@dataclass(frozen=True)
class Surveyed:
    """An image, its row of `measure_tracks`, and its frame and track if it has trails."""

    image: Exposure
    row: dict[str, Any]
    measured: tuple[Frame, Track] | None


def detect(
    images: Any,
    *,
    model: StrPath = "default",
    threshold: float = 0.5,
    exposure: float | None = None,
    drift: float | None = None,
    direction: str | None = None,
    angle: float | None = None,
    length: float | None = None,
    fwhm: float | None = None,
    excess: StrPath | None = None,
    overwrite: bool = False,
    device: str | None = None,
    threads: int | None = None,
) -> Results:
    """Find bursts and dips in star-trail images.

    Parameters
    ----------
    images : array, path, or a sequence of them
        2-D arrays of any real type, gain and sky level; FITS files (compressed and multi-extension
        too), PNG or TIFF; or one folder or glob. NaN, infinite and masked pixels are ignored.
    model : "default" or path
        The shipped networks, or a file of ``lcaccel train trails``.
    threshold : float
        The least probability to report.
    exposure, drift : float, optional
        Seconds, and pixels a second. They default to the header's ``EXPTIME``, ``XPOSURE`` or
        ``EXPOSURE``, and ``TRAILSPD``. Without a drift, the trails' length gives it.
    direction : {"+x", "-x", "+y", "-y"}, optional
        Roughly where the stars drift to; the default is the header's ``TRAILDIR``. An image cannot
        show this sign, and without it the times are NaN.
    angle, length, fwhm : float, optional
        The track, in degrees from +x towards +y and in pixels. What is not given is measured.
    excess : path, optional
        Also write the predicted excess flux as FITS, one extension an image.
    overwrite : bool
        Whether `excess` may replace a file that is not such an image.
    device : {"cpu", "cuda", "cuda:N"}, optional
        Where the networks run. The default is the CPU.
    threads : int, optional
        The default is every usable CPU.

    Returns
    -------
    Results
        One row an event, whose ``kind`` is "burst" or "dip". docs/trails.md defines the columns.
        For an array, ``file`` is empty and ``extension`` is its position. ``meta["tracks"]`` holds
        the rows of `measure_tracks` as JSON, whether or not anything was found.

    Warns
    -----
    UserWarning
        For an image that is tracked or past the limits, and for a file among several that cannot
        be read. Neither gives rows.

    Examples
    --------
    >>> from lcaccel.trails.simulate import Burst, Scene, simulate
    >>> scene = Scene(bursts=(Burst(x=200, y=300, magnitude=16, duration=0.1, time=7),))
    >>> detect(simulate(scene).variable)["x"].round()
    array([200.])
    """
    given = Given(
        seconds=exposure, drift=drift, direction=direction, angle=angle, length=length, fwhm=fwhm
    )
    options, sources = Options(model, threshold, given, device, threads), _sources(images)
    if excess is not None:
        inputs = [source for source in sources if isinstance(source, str | os.PathLike)]
        check_output(excess, inputs, mark=EXCESS_MARK, overwrite=overwrite)
    results = search_all(sources, options, excess)
    for row in json.loads(results.meta["tracks"]):
        if row["note"]:
            warnings.warn(f"{name_of(row)}: {row['note']}", stacklevel=2)
    return results


def measure_tracks(
    images: Any,
    *,
    exposure: float | None = None,
    drift: float | None = None,
    angle: float | None = None,
    length: float | None = None,
    fwhm: float | None = None,
    threads: int | None = None,
) -> Results:
    """Measure the track that the stars of each image share. The arguments are those of `detect`.

    Returns
    -------
    Results
        One row an image: ``file``, ``extension``, ``searchable``, ``angle`` (degrees), ``length``,
        ``fwhm``, ``bend`` and ``wobble`` (pixels), ``transparency`` and ``scintillation`` (relative
        rms), ``drift`` (pixels a second), and a ``note`` on why it cannot be searched. What the
        image does not show is NaN.

    Examples
    --------
    >>> from lcaccel.trails.simulate import Scene, simulate
    >>> measure_tracks(simulate(Scene(angle=40)).variable)["angle"].round()
    array([40.])
    """
    given = Given(seconds=exposure, drift=drift, angle=angle, length=length, fwhm=fwhm)
    rows = [found.row for found in _survey_all(_sources(images), given, thread_count(threads))]
    return tables.table(rows, tables.TRACK_COLUMNS, {})


def name_of(row: dict[str, Any]) -> str:
    """Return the image that a row is about, for a message."""
    return f"{row['file'] or 'array'}[{row['extension']}]"


def search_all(
    sources: list[Any],
    options: Options,
    excess: StrPath | None,
    visit: Callable[[Surveyed], None] | None = None,
) -> Results:
    """Return the events of some images. `visit` is called on each image after its search."""
    model, threads = load_model(options.model, options.device), thread_count(options.threads)
    rows: list[dict[str, Any]] = []
    planes, tracks = [fits.PrimaryHDU()], []
    for found in _survey_all(sources, options.given, threads):
        tracks.append(found.row)
        if found.measured is not None and found.row["searchable"]:
            frame, track = found.measured
            findings, unjudged = search(frame, track, model, options.threshold, threads)
            if unjudged:
                add_note(
                    found.row,
                    f"too crowded or noisy: its faintest {unjudged:,} candidates were not judged",
                )
            if found.image.direction is not None and math.isnan(found.image.sense(track.angle)):
                add_note(found.row, f"it has no times: {found.image.across(track.angle)}")
            events = tables.event_rows(frame, track, found.image, findings)
            rows += [{key: found.row[key] for key in ("file", "extension")} | row for row in events]
            if excess is not None:
                planes.append(_excess_plane(found, frame, track, findings))
        if visit is not None:
            visit(found)
    if excess is not None and len(planes) > 1:
        with atomic_path(excess) as temporary:
            fits.HDUList(planes).writeto(temporary)
    meta = {"model": model.name, "model_digest": model.digest, "threshold": str(options.threshold)}
    return tables.table(rows, tables.EVENT_COLUMNS, meta | {"tracks": tables.as_json(tracks)})


def add_note(row: dict[str, Any], note: str) -> None:
    """Add to what a track's row says of its image."""
    row["note"] = "; ".join(filter(None, (row["note"], note)))


def _survey_all(sources: list[Any], given: Given, threads: int) -> Iterator[Surveyed]:
    for position, source in enumerate(sources):
        try:
            for image in exposures(source, given):
                yield _survey(image, image.extension if image.file else position, threads)
        except (InputError, OSError) as error:
            if len(sources) == 1:
                raise
            file = os.fspath(source) if isinstance(source, str | os.PathLike) else ""
            row = {"file": file, "extension": 0 if file else position, "searchable": False}
            yield Surveyed(Exposure(pixels=np.empty(0)), row | {"note": f"skipped: {error}"}, None)


def _survey(image: Exposure, extension: int, threads: int) -> Surveyed:
    row = {"file": image.file, "extension": extension, "searchable": True, "note": ""}
    measured = None
    try:
        measured = survey(image.pixels, image.known, threads)
        row |= tables.track_row(*measured, image)
        check_limits(*measured)
    except NoTrailsError as error:
        row |= {"searchable": False, "note": str(error)}
    return Surveyed(image, row, measured)


def _sources(images: Any) -> list[Any]:
    if isinstance(images, str | os.PathLike):
        return list(find_images([images]))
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


def _excess_plane(found: Surveyed, frame: Frame, track: Track, findings: list[Finding]) -> Any:
    plane = fits.CompImageHDU(
        excess_image(frame, track, findings, found.image.pixels.shape),
        name="EXCESS",
        compression_type="GZIP_2",
        quantize_level=0,
    )
    plane.header["SOURCE"] = ascii(os.path.basename(found.image.file))[1:-1]
    plane.header["SRCEXT"] = found.row["extension"]
    if found.image.headers and "BUNIT" in found.image.headers[0]:
        plane.header["BUNIT"] = found.image.headers[0]["BUNIT"]
    return plane
