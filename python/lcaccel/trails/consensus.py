"""The track on which a frame's traced trails agree."""

import math
from dataclasses import replace

import numpy as np
from numpy.polynomial import polynomial
from scipy import ndimage

from lcaccel.trails.frame import Floats, Frame, Places, quantile
from lcaccel.trails.shared import common_part
from lcaccel.trails.strips import CORE, centroids, cut, rows_within
from lcaccel.trails.tracing import Trace, step_length
from lcaccel.trails.track import Track

_FEWEST_TO_TURN = 6  # trails, for a plane of three parameters
_SIGMAS = 4.0
_WANDER = 0.06  # FWHM by which the atmosphere moves a trail, averaged over a follower's step
_ROUGH_ANGLE = 0.005  # radians; the error of the autocorrelation's direction
_ASKEW = 0.025  # radians
_FAINT = 0.5  # S/N in a pixel, below which a trail's ends are guesses
_SAME_LENGTH = 0.012  # the share by which two trails' lengths may differ, besides their errors
_LONGER = 1.2  # times a length, at which a trail contradicts it
_JUDGED = 128.0  # pixels to each side of an event that the networks see
_NEGLIGIBLE = 0.12  # FWHM by which a trail may stray within those
_ENDS = 1.2  # FWHM at each end of a trail, in which its light still rises


def without_streak(traces: list[Trace], angle: float, lines: int) -> list[Trace]:
    """Drop a trace that runs askew if it is the only one of several `lines`: it is a satellite."""
    askew = [abs(parabola(t.course, angle)[1]) > _ASKEW for t in traces]
    if sum(askew) != 1 or lines < 3:
        return traces
    return [t for t, odd in zip(traces, askew, strict=True) if not odd]


def agree_on_direction(track: Track, traces: list[Trace]) -> Track:
    """Return the track with the traces' direction, its change over the frame, and their bend.

    Whole trails give their chords. If there are too few, each piece gives its own direction.
    A parabola through n places of error e over a length l has errors of e sqrt(12 / n) / l in its
    direction, and e sqrt(720 / n) / l^2 in its curvature. The fits are weighted medians.
    """
    longest = max(len(t.course) for t in traces)
    whole = _whole(traces)
    whole = [t for t in whole if len(t.course) > longest / 2 or 2 * len(whole) > len(traces)]
    chosen = whole if len(whole) >= min(3, len(traces)) else traces
    places, *fits = np.array([parabola(t.course, track.angle) for t in chosen]).T
    tilts, bends = np.real(fits)
    lengths, signals = np.array([(len(t.course), t.signal) for t in chosen]).T
    step = step_length(track.fwhm)
    errors = (
        track.fwhm * np.hypot(_WANDER, 1 / (signals * math.sqrt(step))) * np.sqrt(step / lengths)
    )
    tilt_errors, bend_errors = (
        errors * math.sqrt(12) / lengths,
        errors * math.sqrt(720) / lengths**2,
    )
    tilt, turning, residuals = _plane(places - track.centre, tilts, tilt_errors)
    curvature = _typical(bends, bend_errors)
    doubt = max(1, _typical(np.abs(bends - curvature) / bend_errors, bend_errors))
    if abs(curvature) * math.sqrt(np.sum(bend_errors**-2)) < _SIGMAS * doubt:
        curvature = 0.0
    # What the field's turning does not account for is each trail's own, and depends on its phase.
    half = _typical(lengths, tilt_errors) / 2
    of_field = (turning * np.exp(1j * track.angle)).imag
    unexplained = _typical(np.maximum(np.abs(residuals) - 2 * tilt_errors, 0), tilt_errors)
    spread = max(abs(curvature - of_field) * half if curvature else 0, 3 * unexplained)
    if spread * min(half, _JUDGED) < _NEGLIGIBLE * track.fwhm:
        spread, curvature = 0.0, curvature or of_field
    # The autocorrelation's direction stands, unless the traces know better.
    tilt /= 1 + 1 / np.sum((_ROUGH_ANGLE / tilt_errors) ** 2)
    return replace(
        track, angle=track.angle + tilt, turning=turning, curvature=curvature, spread=spread
    )


def agree_on_length(track: Track, traces: list[Trace]) -> tuple[Track, int]:
    """Return the track with the length that most whole trails have, and how many have it.

    They must outnumber the trails that are clearly longer. One alone is believed only if it is the
    brightest, and has sky beyond both ends. Where the trails turn, they may also grow away from
    the pole, and whichever law has more votes is taken.
    """
    whole = _whole(traces)
    if not whole:
        return track, 0
    chords, middles = np.array([(t.chord, t.ends[0] + t.chord / 2) for t in whole]).T
    # An end's place has an error of about 1 / signal^2 pixels.
    errors = np.array([track.fwhm / 3 + 4 / t.signal**2 for t in whole])
    laws = []
    for growth in {0j: None, track.turning: None}:
        lengths = np.abs(chords) / replace(track, length=1.0, growth=growth).length_at(middles)
        tolerance = np.hypot(errors[:, None], errors) + _SAME_LENGTH * lengths
        agree = np.abs(lengths[:, None] - lengths) < tolerance
        voters = agree[np.lexsort((lengths, agree @ (1 / errors)))[-1]]
        laws.append((voters, _typical(lengths[voters], errors[voters]), growth))
    voters, length, growth = max(laws, key=lambda law: law[0].sum())
    votes = int(voters.sum())
    first = whole[int(voters.argmax())]
    faint = min(_FAINT, first.signal / 2)
    longer = sum(len(t.course) > _LONGER * length and t.signal > faint for t in traces)
    lone = first.dark_ends == 2 and first.signal == max(t.signal for t in traces) > 2 * _FAINT
    if (votes > longer or votes >= 3 + longer / 2) and (
        votes > 1 + (first.signal < _FAINT) or lone
    ):
        return replace(track, length=length, growth=growth), votes
    return track, 0


def _whole(traces: list[Trace]) -> list[Trace]:
    return [t for t in traces if t.dark_ends and np.isfinite(t.chord)]


def agree_on_shape(frame: Frame, track: Track, traces: list[Trace]) -> Track:
    """Return the track with the bend, wobble and transparency that its stars share.

    A trail that shows an end has a known phase at each pixel. The bend is a cubic through the
    stars' median offset from their chords. The wobble is the `common_part` of what is left, and the
    transparency that of their relative fluxes.
    """
    phase = np.linspace(0, 1, max(round(track.length), 4) + 1)
    bow = track.bow_at(phase)
    track = replace(track, offsets=bow)
    placed = [(t, middle) for t in traces if np.isfinite(middle := _middle(track, t))]
    if not placed:
        return track
    middles = np.array([middle for _, middle in placed])[:, None]
    headings = np.exp(1j * track.angle_at(middles))
    along = track.length_at(middles) * (phase - 0.5)
    guide = np.empty_like(along)
    for row, (found, middle) in enumerate(placed):
        local = (found.course - middle) / headings[row]
        guide[row] = np.interp(along[row], local.real, local.imag, np.nan, np.nan)
    courses = middles + (along + 1j * guide) * headings
    strips = cut(
        frame.pixels, courses, np.angle(headings[:, 0]), rows_within(CORE + 0.3, track.fwhm)
    )
    strips = ndimage.uniform_filter1d(np.nan_to_num(strips), 3, axis=2) + 0 * strips
    fluxes, misses = centroids(strips.swapaxes(1, 2).astype(np.float64), track.fwhm)
    inside = np.abs(phase - 0.5) < 0.5 - _ENDS * track.fwhm / track.length
    shares = np.where(inside, fluxes / np.array([[t.flux] for t, _ in placed]), np.nan)
    offsets = np.where(shares > 0.5, guide + misses, np.nan)
    known = np.isfinite(offsets).any(axis=0)
    if known.sum() < len(phase) / 2:
        return track
    median = quantile(offsets.T)[known]
    bend = polynomial.polyval(phase, polynomial.polyfit(phase[known], median, 3))
    if np.abs(bend - bow).max() < _NEGLIGIBLE * track.fwhm:
        bend = bow
    left = offsets - bend
    if quantile(np.abs(left).ravel(), 0.75) > track.fwhm:
        return track  # The stars do not share a shape.
    wobble = common_part((left - quantile(left)[:, None]).T)
    transparency = np.maximum(1 + common_part(shares.T - 1), 0)
    return replace(track, offsets=bend + wobble, transparency=transparency)


def _middle(track: Track, found: Trace) -> complex:
    """Return the middle of a traced star's chord, or NaN if its ends do not tell."""
    if not found.dark_ends or len(found.course) > _LONGER * track.length:
        return complex(math.nan)
    if np.isfinite(found.chord):
        middle = found.ends[0] + found.chord / 2
        wrong = abs(abs(found.chord) - track.length_at(middle))
        return middle if wrong < track.fwhm + _SAME_LENGTH * track.length else complex(math.nan)
    side = int(np.isfinite(found.ends[1]))
    return complex(track.middle_of(found.ends[side], float(side)))


def parabola(course: Places, angle: float) -> tuple[complex, float, float]:
    """Return the middle, the tilt from `angle` and the curvature of the parabola along a course."""
    middle, half = course.mean(), len(course) / 2
    local = (course[:: math.ceil(len(course) / 128)] - middle) * np.exp(-1j * angle)
    offset, slope, bow = polynomial.polyfit(local.real / half, local.imag, 2)
    return middle + 1j * offset * np.exp(1j * angle), math.atan(slope / half), 2 * bow / half**2


def _plane(places: Places, tilts: Floats, errors: Floats) -> tuple[float, complex, Floats]:
    """Fit tilt = constant + Im(turning place) by least absolute deviations. Return the residuals.

    The turning is 0 unless it halves the deviations, and is well beyond their errors.
    """
    constant, weights = _typical(tilts, errors), _weights(errors)
    residuals = before = tilts - constant
    if len(tilts) < _FEWEST_TO_TURN or weights.sum() < _FEWEST_TO_TURN * 2 / 3:
        return constant, 0j, before
    design = np.stack([np.ones(len(tilts)), places.imag, places.real], axis=1)
    for _ in range(8):
        root = weights / np.sqrt(np.maximum(np.abs(residuals) * weights, errors * weights))
        plane = np.linalg.lstsq(design * root[:, None], tilts * root)[0]
        residuals = tilts - design @ plane
    better = _typical(np.abs(residuals), errors) < _typical(np.abs(before), errors) / 2
    if better and np.sum(((design @ plane - constant) / errors) ** 2) > _SIGMAS**2:
        return float(plane[0]), complex(*plane[1:]), residuals
    return constant, 0j, before


def _weights(errors: Floats) -> Floats:
    """Return 1 / error, scaled to at most 1, such that no two trails outvote all the others."""
    return np.asarray(np.minimum(np.sort(errors)[:3][-1] / errors, 1))


def _typical(values: Floats, errors: Floats) -> float:
    """Return the weighted median."""
    order = np.argsort(values)
    weights = _weights(errors)[order] * errors[order] ** -0.5
    return float(np.interp(weights.sum() / 2, np.cumsum(weights) - weights / 2, values[order]))
