"""A burst's place, length and flux, from a top hat fitted to the pixels, and its host trail."""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage, special

from lcaccel.trails.frame import Floats, Frame, Image, cut_strips

APERTURE = 1.6  # half the width of the photometric aperture, in FWHM
_STRIP = 385
_MIN_STRENGTH = 5.0  # in units of the sky's noise


class Bump(NamedTuple):
    """In the frame's pixels and noise. `host`, `before` and `after` are fluxes in a pixel's length.

    `before` and `after` are the levels at the two sides, and `height` the top hat's above the
    higher one, all as `profile` measures them. `strength` is the S/N against the sky alone, and
    `significance` that against the trail's own scatter.
    """

    x: float
    y: float
    angle: float
    length: float
    flux: float
    significance: float
    host: float
    has_host: bool
    height: float
    before: float
    after: float
    strength: float


def locate(excess: Image, x: float, y: float, angle: float) -> tuple[float, float, float] | None:
    """Return x, y and length of the predicted excess in the middle of a strip, if there is any."""
    row, column = (n // 2 for n in excess.shape)
    along = excess[row - 2 : row + 2].sum(axis=0)
    peak = column - 2 + int(along[column - 2 : column + 2].argmax())
    if along[peak] < 0.05:
        return None
    for _ in range(2):  # The middle may lie on a slope, far below the top.
        runs, _count = ndimage.label(along > 0.4 * along[peak])
        run = np.flatnonzero(runs == runs[peak])
        peak = run[along[run].argmax()]
    section = excess[row - 3 : row + 3, run].sum(axis=1) ** 2
    offset = 2 * complex(run.mean() - column + 0.5, np.average(np.arange(6) - 2.5, weights=section))
    offset *= complex(math.cos(angle), math.sin(angle))
    return x + offset.real, y + offset.imag, 2.0 * len(run)


def profile(strip: Image, fwhm: float) -> tuple[Floats, float]:
    """Return the flux in each column of a strip centred on a trail, and its sky noise."""
    shape = _cross_section(len(strip), fwhm)
    return shape @ strip / (shape @ shape), float(1 / math.sqrt(shape @ shape))


def fit_bump(
    frame: Frame, fwhm: float, angle: float, bend: float, x: float, y: float, length: float
) -> Bump | None:
    """Fit a top hat, blurred by the PSF, near a first guess.

    Return None if masks leave too little, or if the pixels do not bear out the networks.
    """
    bump = _fit(frame, fwhm, angle, bend, x, y, length)
    if (bump is None or bump.strength < 12) and 2 * fwhm < length < 60:
        # The guess may be one piece of a long, faint burst.
        longer = _fit(frame, fwhm, angle, bend, x, y, 3 * length)
        level = longer and abs(longer.before - longer.after) < 0.5 * longer.height
        if longer and level and longer.strength > (bump.strength if bump else 0):
            return longer
    return bump


def _fit(
    frame: Frame, fwhm: float, angle: float, bend: float, x: float, y: float, length: float
) -> Bump | None:
    reach = math.ceil(2.2 * fwhm)
    strip = cut_strips(frame.pixels, x, y, angle, bend, shape=(2 * reach + 1, _STRIP))[0].numpy()
    core = strip[np.abs(np.arange(-reach, reach + 1)) <= APERTURE * fwhm]
    level, noise = profile(core, fwhm)
    place = np.arange(_STRIP) - _STRIP // 2
    known = np.isfinite(level)
    start, end = -length / 2, length / 2
    for spread in (max(0.3 * length, 1.2 * fwhm), max(0.06 * length, 0.25 * fwhm)):
        beyond = np.maximum(start - place, place - end) - APERTURE * fwhm
        flank = known & (beyond > 0) & (beyond < max(end - start, 10 * fwhm))
        fitted = known & (beyond < spread)
        if flank.sum() < 4 or fitted.sum() < 4:
            return None
        sides = [side for side in (flank & (place < 0), flank & (place > 0)) if side.any()]
        before, after = _median(level[sides[0]]), _median(level[sides[-1]])
        # Where a trail ends in one flank, the burst lies on the brighter one, if it tops that.
        if abs(before - after) > 0.2 * max(before, after) + 8 * noise / math.sqrt(flank.sum()):
            top = _median(level[known & (beyond <= max(-fwhm, beyond[known].min()))])
            lower, higher = sides[::-1] if before > after else sides
            flank = higher if top > max(before, after) + noise else lower
        rise = level - _median(level[flank])
        start, end, hat = _best_edges(place[fitted], rise[fitted], start, end, spread, fwhm)

    strength = float(hat @ rise[fitted] / math.sqrt(hat @ hat))
    # The flanks' own scatter holds the host's photon noise and the atmosphere's modulation.
    scatter = max(noise, 1.48 * _median(np.abs(rise[flank])))
    summed = np.interp(place, place[known], core.sum(axis=0)[known])
    inside = np.maximum(start - place, place - end) <= APERTURE * fwhm
    flux = float(np.sum(summed[inside] - _median(summed[flank])))
    if strength < _MIN_STRENGTH * noise or flux <= 0:
        return None
    host, host_noise = _host(strip[:, known & (beyond > 0) & (beyond < 120)], fwhm)
    middle = (start + end) / 2
    return Bump(
        x=x + middle * math.cos(angle),
        y=y + middle * math.sin(angle),
        angle=angle,
        length=end - start,
        flux=flux,
        significance=strength / scatter,
        host=host,
        has_host=host > 3 * host_noise,
        height=strength / math.sqrt(hat @ hat) * float(hat.max()),
        before=before,
        after=after,
        strength=strength / noise,
    )


def _median(values: Floats) -> float:
    ordered = np.sort(values)  # Several times quicker than np.median on so few.
    return float(ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2


def _cross_section(rows: int, fwhm: float) -> Floats:
    """Return a trail's cross-section, with a sum of 1 and the wings of ordinary seeing."""
    shape = (1 + (np.arange(rows) - (rows - 1) / 2) ** 2 * (1.04 / fwhm**2)) ** -3
    return np.asarray(shape / (1.155 * fwhm))


def _best_edges(
    place: Floats, rise: Floats, start: float, end: float, spread: float, fwhm: float
) -> tuple[float, float, Floats]:
    shifts = np.linspace(-spread, spread, 11)
    starts, ends = start + shifts, end + shifts + 0.05
    up, down = (special.ndtr((place - e[:, None]) * (2.355 / fwhm)) for e in (starts, ends))
    hats = up[:, None] - down
    match = hats @ rise / np.sqrt(np.sum(hats**2, axis=2) + 1e-12)
    match[starts[:, None] >= ends] = -np.inf
    first, last = np.unravel_index(match.argmax(), match.shape)
    return float(starts[first]), float(ends[last]), hats[first, last] + 1e-9


def _host(flanks: Image, fwhm: float) -> tuple[float, float]:
    """Return the steady trail's flux in a pixel's length above its darker side, and the error."""
    section = np.nan_to_num(flanks).mean(axis=1)
    edge = math.ceil(0.8 * fwhm)
    sky = min(section[:edge].mean(), section[-edge:].mean())
    flux, noise = profile(section[:, None] - sky, fwhm)
    return float(flux[0]), 1.6 * noise / math.sqrt(flanks.shape[1])
