"""The search of one image: propose, judge, confirm by consensus, measure."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage, special

from lcaccel.errors import InputError
from lcaccel.trails import ends
from lcaccel.trails.frame import Floats, Frame, Image, cut_strips
from lcaccel.trails.geometry import survey
from lcaccel.trails.images import Exposure
from lcaccel.trails.measure import Bump, fit_bump, locate
from lcaccel.trails.model import Model
from lcaccel.trails.proposals import distinct, propose

# The other views of a candidate: a turn in radians, a dither in pixels along and across the
# trail, and whether it is mirrored.
_VIEWS = ((math.pi, 1.0, 0.5, False), (0.003, -1.0, -0.5, True), (math.pi - 0.003, 2.0, 0.0, True))
_DOUBT = 2.0  # Other views seldom move the log-odds by this much.

COLUMNS = {
    "x": np.float64,
    "y": np.float64,
    "probability": np.float64,
    "excess_flux": np.float64,
    "significance": np.float64,
    "brightening": np.float64,
    "has_host": np.bool_,
    "length": np.float64,
    "duration": np.float64,
    "time": np.float64,
    "angle": np.float64,
    "fwhm": np.float64,
}


@dataclass(frozen=True)
class Finding:
    """One burst: its row of the table, and the excess that the core network predicts around it.

    `stamp` is a strip whose cells are `cell` pixels wide and whose middle
    lies at `centre`, x + iy.
    """

    row: dict[str, Any]
    stamp: Image
    centre: complex
    cell: float


def check_threshold(threshold: float) -> None:
    """Refuse what is not a probability."""
    if not 0 < threshold < 1:
        raise InputError(f"threshold must lie between 0 and 1, not {threshold}")


def search(exposure: Exposure, model: Model, threshold: float, threads: int = 1) -> list[Finding]:
    """Return the bursts more probable than `threshold`, the most probable first."""
    frame, geometry = survey(exposure.pixels, threads)
    fwhm = geometry.fwhm
    places = np.stack(propose(frame, geometry, threads=threads))
    needed = float(special.logit(threshold))
    kept, odds, stamps = _first_look(frame, model, fwhm, places, needed - _DOUBT)
    x, y, angle, bend = places[:, kept]
    odds = _consensus(frame, model, fwhm, places[:, kept], odds, needed)

    bumps: dict[int, Bump] = {}
    for i in np.argsort(-odds, kind="stable")[: np.count_nonzero(odds > needed)].tolist():
        guess = locate(stamps[i], x[i], y[i], angle[i])
        if guess and (bump := fit_bump(frame, fwhm, angle[i], bend[i], *guess)):
            bumps[i] = bump
    if not bumps:
        return []
    alone = distinct(np.array([bump[:4] for bump in bumps.values()]), 1.5 * fwhm)
    trail = exposure.length / frame.scale
    if math.isnan(trail):
        trail = ends.trail_length(frame, geometry)
    findings = []
    for (i, bump), is_alone in zip(bumps.items(), alone, strict=True):
        if not is_alone or ends.is_overlap(frame, geometry, bump, trail):
            continue
        timed = bump.has_host and exposure.direction is not None
        fraction = ends.place_on_host(frame, fwhm, bump, trail) if timed else math.nan
        row = _describe(bump, frame, fwhm, exposure, trail, fraction)
        row["probability"] = float(special.expit(odds[i]))
        centre = complex(frame.to_image(x[i]), frame.to_image(y[i]))
        findings.append(Finding(row, stamps[i], centre, 2.0 * frame.scale))
    return findings


def excess_image(findings: list[Finding], shape: tuple[int, ...]) -> Image:
    """Return the shape that the core predicts for each burst, scaled to its measured flux."""
    image = np.zeros(shape, np.float32)
    for finding in findings:
        row = finding.row
        middle, turn = complex(row["x"], row["y"]), np.exp(-1j * math.radians(row["angle"]))
        wings = 2.5 * row["fwhm"]
        reach = row["length"] / 2 + 1.5 * wings
        rows, columns = (
            slice(max(math.floor(place - reach), 0), min(math.ceil(place + reach), size))
            for place, size in zip((middle.imag, middle.real), shape, strict=True)
        )
        y, x = np.ogrid[rows, columns]
        cells = (x + 1j * y - finding.centre) * turn / finding.cell
        middle_row, middle_column = ((n - 1) / 2 for n in finding.stamp.shape)
        where = [cells.imag + middle_row, cells.real + middle_column]
        values = ndimage.map_coordinates(finding.stamp, where, order=1)
        offset = (x + 1j * y - middle) * turn
        values *= (np.abs(offset.real) < row["length"] / 2 + wings) & (np.abs(offset.imag) < wings)
        image[rows, columns] += values * (row["excess_flux"] / max(values.sum(), 1e-9))
    return image


def _first_look(
    frame: Frame, model: Model, fwhm: float, places: Floats, lowest: float
) -> tuple[NDArray[np.intp], Floats, Image]:
    """Return the proposals with log-odds above `lowest`, those log-odds, and their excess."""
    kept = [torch.empty(0, dtype=torch.int64)]
    scores = [torch.empty(0)]
    stamps = [torch.empty(0, model.shape[0] // 2, model.shape[1] // 2)]
    for first in range(0, places.shape[1], model.batch):
        strips = cut_strips(
            frame.pixels, *places[:, first : first + model.batch], shape=model.shape
        )
        excess, odds = model(strips, fwhm)
        rows = (odds > lowest).nonzero()[:, 0]
        kept.append(first + rows)
        scores.append(odds[rows])
        stamps.append(excess[rows])
    return torch.cat(kept).numpy(), torch.cat(scores).double().numpy(), torch.cat(stamps).numpy()


def _consensus(
    frame: Frame, model: Model, fwhm: float, places: Floats, odds: Floats, needed: float
) -> Floats:
    """Return the mean log-odds over rotated and dithered views. Two settle a clear case."""
    total, views = odds.copy(), np.ones_like(odds)
    doubtful = np.arange(len(odds))
    for turn, along, across, mirrored in _VIEWS:
        for first in range(0, len(doubtful), model.batch):
            batch = doubtful[first : first + model.batch]
            x, y, angle, bend = places[:, batch]
            shift = complex(along, across) * np.exp(1j * angle)
            course = x + shift.real, y + shift.imag, angle + turn, bend * math.cos(turn)
            strips = cut_strips(frame.pixels, *course, shape=model.shape)
            total[batch] += model(strips.flip(1) if mirrored else strips, fwhm)[1].numpy()
        views[doubtful] += 1
        doubtful = np.flatnonzero(np.abs(total / views - needed) < _DOUBT)
    return total / views


def _describe(
    bump: Bump, frame: Frame, fwhm: float, exposure: Exposure, trail: float, fraction: float
) -> dict[str, Any]:
    speed = exposure.drift or trail * frame.scale / (exposure.seconds or math.nan)
    seconds = trail * frame.scale / speed
    sense = exposure.sense(bump.angle)
    return {
        "x": frame.to_image(bump.x),
        "y": frame.to_image(bump.y),
        "excess_flux": bump.flux * frame.noise,
        "significance": bump.significance,
        "brightening": bump.height / bump.host if bump.has_host else math.nan,
        "has_host": bump.has_host,
        "length": bump.length * frame.scale,
        "duration": bump.length * frame.scale / speed,
        "time": seconds * (0.5 + sense * (fraction - 0.5)),
        "angle": math.degrees(bump.angle),
        "fwhm": fwhm * frame.scale,
    }
