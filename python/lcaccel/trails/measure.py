"""An event's edges, flux and significance, from a top hat fitted to the flux along its trail."""

import math
from typing import NamedTuple

import numpy as np

from lcaccel.native import core
from lcaccel.trails.frame import (
    FWHM_OF_SIGMA,
    Floats,
    Frame,
    Image,
    Mask,
    Places,
    quantile,
    scatter,
)
from lcaccel.trails.stars import Star
from lcaccel.trails.strips import (
    APERTURE,
    arcs,
    centred,
    centroids,
    cross_section,
    cut,
    profile,
    rows_within,
)
from lcaccel.trails.track import BOXES, Track

_LEAST_EXCESS = 0.05  # of a pixel's noise, in the networks' prediction
_HALF_HEIGHT = 0.4  # of the predicted peak, where its edges are taken to be
_CLEAR = 1.3  # FWHM past an edge, where the trail is steady again
_FLANK = 14.0  # FWHM; a flank is this or 1.5 events long, but at most a third of a trail
_FEWEST = 4  # pixels in a flank
_WANDER = 2.0  # FWHM by which the atmosphere moves an edge, for each unit of flicker


class Guess(NamedTuple):
    """Where an event roughly is. `sign` is 1 for a burst and -1 for a dip."""

    place: complex
    angle: float
    length: float
    sign: float


class Event(NamedTuple):
    """A fitted top hat, in the frame's pixels and noise.

    `flux` is the light gained, negative in a dip. `height` is the greatest change, and `before` and
    `after` the trail's levels at the two sides, as fluxes in a pixel's length. `errors` are those
    of the first edge, the last, the middle and the length. `fill` is the light within a FWHM of the
    ridge, over what the fitted PSF puts there.
    """

    place: complex
    angle: float
    length: float
    sign: float
    flux: float
    height: float
    before: float
    after: float
    significance: float
    fill: float
    errors: tuple[float, float, float, float]

    @property
    def guess(self) -> Guess:
        """This fit as the start of another."""
        return Guess(self.place, self.angle, self.length, self.sign)

    def edge(self, side: int) -> complex:
        """Return the first edge for -1, and the last for 1."""
        return complex(self.place + side * self.length / 2 * np.exp(1j * self.angle))


def predicted(excess: Image, proposed: Guess) -> Guess:
    """Return the run of predicted excess in the middle of a strip, or else what was proposed."""
    row, column = (n // 2 for n in excess.shape)
    along = excess[row - 2 : row + 2].sum(axis=0).tolist()
    peak = max(range(column - 2, column + 2), key=along.__getitem__)
    if not along[peak] >= _LEAST_EXCESS:
        return proposed
    for _ in range(2):  # The middle may lie on a slope, far below the top.
        first, stop, least = peak, peak + 1, _HALF_HEIGHT * along[peak]
        while first > 0 and along[first - 1] > least:
            first -= 1
        while stop < len(along) and along[stop] > least:
            stop += 1
        peak = max(range(first, stop), key=along.__getitem__)
    section = excess[row - 3 : row + 3, first:stop].sum(axis=1) ** 2
    offset = 2 * complex((first + stop) / 2 - column, centred(6) @ section / section.sum())
    place = proposed.place + offset * np.exp(1j * proposed.angle)
    return proposed._replace(place=complex(place), length=2.0 * (stop - first))


def reach_of_fit(track: Track, length: float) -> float:
    """Return how far beyond an event's edges its flanks end."""
    flank = np.fmin(max(_FLANK * track.fwhm, 1.5 * length), track.length / 3)
    return float(max(flank, _FEWEST + 1) + _CLEAR * track.fwhm)


def fit_event(frame: Frame, track: Track, guess: Guess, host: Star | None = None) -> Event | None:
    """Fit a top hat, blurred by the PSF, near a guess. Return None if it is masked.

    The steady level is that of the flanks. With the `host` known, the strip keeps to its path, and
    its ends and the transparency are taken out first. The significance is the top hat's height a,
    over the error that the sky's noise s and the flicker m on a trail of flux f give it:

        var(a) = s^2 (1 / n + (l / n)^2 / flank pixels) + (m f sqrt(l^2 + 6^2) / l)^2

    for a length l and a blurred hat whose squares sum to n.
    """
    fwhm, sign = track.fwhm, guess.sign
    flank = reach_of_fit(track, guess.length) - _CLEAR * fwhm
    along = centred(2 * math.ceil(guess.length + (_CLEAR + 1) * fwhm + flank) + 1)
    course, shape = _course(track, guess, host, along)
    normal, rows = 1j * np.exp(1j * guess.angle), rows_within(APERTURE, fwhm)
    beyond = np.abs(along) - guess.length / 2
    shift = _shift(cut(frame.pixels, course, guess.angle, rows), beyond, sign, fwhm)
    strip = cut(frame.pixels, course + shift * normal, guess.angle, rows)
    if abs(shift) > fwhm / 4:  # A centroid that far off falls short.
        shift += _shift(strip, beyond, sign, fwhm)
        strip = cut(frame.pixels, course + shift * normal, guess.angle, rows)
    fluxes, sky = profile(strip, fwhm)
    known = np.isfinite(fluxes)
    expected = np.zeros_like(along)
    if host is not None:  # What is not steady about it would be there without the event.
        lit = (shape > 0.5) & (beyond > 0)
        expected = np.nan_to_num(quantile(fluxes[lit] / shape[lit])) * (shape - 1)
    fluxes = fluxes - expected

    start, end = -guess.length / 2, guess.length / 2
    # A dip must not be stretched over a short end of its trail, into the sky beyond.
    share = 0.5 if sign > 0 else 0.2
    for reach in (max(share * guess.length, 1.2 * fwhm), max(0.06 * guess.length, 0.5 * fwhm)):
        beyond = np.maximum(start - along, along - end) - _CLEAR * fwhm
        flanks = _flanks(fluxes, along, beyond, flank, sign, sky * track.grain)
        if flanks is None:
            return None
        chosen, base, before, after = flanks
        noise = max(sky * track.grain, _white_noise(fluxes[chosen]))
        change = np.where(known, sign * (fluxes - base), 0)
        hat = _best_hat(change, along, (start, end), reach, track, noise, base, sign)
        start, end = hat.start, hat.end
    inside = np.maximum(start - along, along - end) <= APERTURE * fwhm
    if hat.height <= 0 or known[inside].mean() < 0.5:
        return None

    # Beside a bright ridge the flicker is that ridge's, whatever the level under the event.
    ridge = strip[np.abs(centred(rows)) <= fwhm][:, chosen].mean(axis=1).max()
    length, host_flux = end - start, max(base, ridge / cross_section(0.0, fwhm) - 3 * noise, 0)
    variance = noise**2 * (1 / hat.norm + (length / hat.norm) ** 2 / chosen.sum())
    variance += (track.flicker_at(length) * host_flux * math.hypot(length, BOXES[0]) / length) ** 2
    summed = np.interp(along, along[known], (strip.sum(axis=0) - expected)[known])
    flux = float(np.sum(summed[inside] - _level(summed[chosen])))
    within = np.maximum(start - along, along - end) <= fwhm / 3
    middle = complex(np.interp((start + end) / 2, along, course)) + shift * normal
    peak = hat.height * math.erf(length * FWHM_OF_SIGMA / fwhm / math.sqrt(8))
    # The atmosphere moves the two edges alike if they are unresolved, and else each by itself.
    wander, apart = _WANDER * track.flicker[0] * fwhm, min(length / fwhm, 1)
    shares = 1, 1, math.sqrt(1 - apart / 2), math.sqrt(2 * apart)
    first, last, centre, whole = np.hypot(hat.errors, wander * np.array(shares)).tolist()
    return Event(
        place=complex(middle),
        angle=guess.angle,
        length=length,
        sign=sign,
        # Noise or a neighbour's wander can outweigh a weak event in the wide aperture.
        flux=flux if sign * flux > hat.height * length / 2 else sign * hat.height * length,
        height=sign * peak,
        before=before,
        after=after,
        significance=hat.height / math.sqrt(variance),
        fill=_fill(strip[np.abs(centred(rows)) <= fwhm], within & known, chosen, fwhm),
        errors=(first, last, centre, whole),
    )


class _Hat(NamedTuple):
    start: float
    end: float
    height: float
    norm: float
    errors: tuple[float, float, float, float]


def _course(track: Track, guess: Guess, host: Star | None, along: Floats) -> tuple[Places, Floats]:
    """Return the strip's course, and the share of its steady flux that the host has along it."""
    if host is None:
        return arcs(guess.place, guess.angle, track.curvature, along), np.ones_like(along)
    length = track.length_at(host.middle)
    phase = host.phase + along / length
    course = track.path(host.middle, phase) + (guess.place - track.path(host.middle, host.phase))
    return course, track.light_at(phase)


def _shift(strip: Image, beyond: Floats, sign: float, fwhm: float) -> float:
    """Return how far across a strip the changed light lies from its middle."""
    inside, flanks = strip[:, beyond < fwhm / 3], strip[:, beyond > _CLEAR * fwhm]
    inside = inside[:, np.isfinite(inside).all(axis=0)]
    if not inside.size:
        return 0.0
    change = inside.mean(axis=1) - np.nan_to_num(quantile(flanks))
    return float(centroids(sign * change, fwhm)[1])


def _fill(rows: Image, within: Mask, flanks: Mask, fwhm: float) -> float:
    """Return the changed light in some rows, over what a PSF that is fitted to it puts there."""
    change = rows[:, within].sum(axis=1) - rows[:, flanks].mean(axis=1) * within.sum()
    fitted = profile(change[:, None], fwhm)[0][0] * cross_section(centred(len(rows)), fwhm).sum()
    return float(change.sum() / fitted) if fitted else 0.0


def _level(values: Floats) -> float:
    """Return the mean, with what is over three times the median deviation drawn in to that."""
    middle = quantile(values)
    limit = 3 * quantile(np.abs(values - middle))
    return float(np.minimum(np.maximum(values, middle - limit), middle + limit).sum() / len(values))


def _flanks(
    fluxes: Floats, along: Floats, beyond: Floats, length: float, sign: float, noise: float
) -> tuple[Mask, float, float, float] | None:
    """Return the pixels that give the steady level, that level, and the level at each side."""
    known = np.isfinite(fluxes)
    both = known & (beyond > 0) & (beyond < length)
    sides = [side for side in (both & (along < 0), both & (along > 0)) if side.sum() >= 2]
    if both.sum() < _FEWEST or not sides:
        return None
    before, after = _level(fluxes[sides[0]]), _level(fluxes[sides[-1]])
    high = max(before, after)
    if abs(before - after) < 0.2 * high + 6 * noise / math.sqrt(both.sum()):
        share = sides[0].sum() / (sides[0].sum() + sides[-1].sum())
        return both, share * before + (1 - share) * after, before, after
    # A trail ends in one flank. The event lies on the brighter, unless a burst is fainter than it.
    lower, higher = sides[::-1] if before > after else sides
    if sign > 0 and not fluxes[known & (beyond <= 0)].max(initial=-np.inf) > high + noise:
        return lower, min(before, after), before, after
    return higher, high, before, after


def _white_noise(fluxes: Floats) -> float:
    """Return a flank's noise from its second differences, which a smooth variation leaves alone."""
    return float(scatter(fluxes[2:] + fluxes[:-2] - 2 * fluxes[1:-1])) / math.sqrt(6)


def _best_hat(
    change: Floats,
    along: Floats,
    edges: tuple[float, float],
    reach: float,
    track: Track,
    noise: float,
    base: float,
    sign: float,
) -> _Hat:
    """Return the likeliest top hat with edges within `reach` of some: see cpp/trails/hat.hpp."""
    origin = float(along[0])
    start, end, height, norm, errors = core.fit_hat(
        change,
        start=edges[0] - origin,
        end=edges[1] - origin,
        reach=reach,
        sigma=track.fwhm / FWHM_OF_SIGMA,
        # A dip can take no more than the whole trail, give or take the flicker.
        most=(1 + track.flicker[0]) * base + noise / 4 if sign < 0 else math.inf,
        noise=noise,
        # The flicker of a 6-pixel box is that of white noise of twice the size in each pixel.
        flicker=2 * track.flicker[0],
        base=base,
        sign=sign,
    )
    return _Hat(start + origin, end + origin, height, norm, errors)
