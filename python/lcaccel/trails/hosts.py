"""Whose event it is: a star's, nobody's, or a place where two stars' trails meet."""

import math
from typing import NamedTuple

import numpy as np

from lcaccel.trails.frame import Frame, quantile
from lcaccel.trails.measure import Event
from lcaccel.trails.stars import end_window
from lcaccel.trails.strips import (
    CORE,
    arcs,
    box_means,
    centred,
    centroids,
    core_noise,
    cut,
    flux_along,
    rows_within,
)
from lcaccel.trails.track import USUAL_FLICKER, Track

_REACH = 200.0  # pixels to each side of an event in which its host is sought, or 0.4 of a trail
_SECTION = 2.0  # FWHM to each side of the ridge
_HOST_SIGMAS = 3.8
_ERROR = 1.6  # of a median above a measured sky, over that of a plain mean
_CENTROID = 0.6  # a centroid's error in FWHM, at a S/N of 1
# The rms, in FWHM, of an event's distance from its trail: always, and for each unit of flicker.
_OFF_RIDGE, _WANDER = 0.04, 2.0
_MOST_MISS = 3.2  # sigma
_ALIGNED = 0.2  # FWHM, within which 19 in 20 long bursts lie of their own trail on Rubin
_FURTHEST = 0.45  # FWHM; `centroids` measures no further
_USUAL_BRIGHTENING = 10.0  # Greater ones are taken to be rarer, by the square.
_BRIGHT = 30.0  # sigma

_SLACK = (-0.5, 0.0, 0.5)  # FWHM across the trail by which an end may miss its forecast
_LEAST_STEP, _MOST_STEP = 0.35, 3.0  # of the step that is forecast
_STEP_SIGMAS = 2.5
# No overlap tops its flanks by the first, unless they are the sky, which it tops by the second.
_OUTSHINES, _LIT_FLANK = 2.5, 12.0
_SAME_STEP, _SURE_SIGMAS = 0.2, 7.0


class Host(NamedTuple):
    """A steady trail's flux, or NaN for none, and its ridge beside an event.

    Unless the two are `aligned`, the event may belong to a fainter star that this trail hides.
    """

    flux: float
    ridge: complex
    aligned: bool


def find_host(frame: Frame, track: Track, event: Event) -> Host:
    """Return the steady trail that an event lies on.

    The trail is the median cross-section, above its darker side, before the event, after it, or
    both, whichever is strongest. In a crowded frame some trail is always near, so the ridge must
    pass through an event that outshines it. With a miss of z sigma, a brightening b over 10, and
    a trail s times as strong as the faintest, and so s times as rare, that takes

        z^2 + 4 ln(b / 10) - 2 ln(s) < 3.2^2.
    """
    fwhm = track.fwhm
    gap = event.length / 2 + 1.5 * fwhm
    reach = max(float(np.fmin(_REACH, 0.4 * track.length)), gap + 2 * fwhm)
    along = np.arange(gap, reach) * np.array([[-1], [1]])
    course = arcs(event.place, event.angle, track.curvature, along.ravel())
    strip = cut(frame.pixels, course, event.angle, rows_within(_SECTION, fwhm))
    side = (len(strip) - rows_within(CORE + 0.2, fwhm)) // 2 or 1
    known = np.isfinite(strip[side:-side]).all(axis=0)
    # A short event is moved by the atmosphere of one moment, which a long one averages out.
    rough = max(track.flicker[0] / USUAL_FLICKER[0], 1) * (1 + fwhm / max(event.length, fwhm))
    aligned = _ALIGNED * fwhm * math.sqrt(rough)
    best, found = _HOST_SIGMAS, Host(math.nan, event.place, False)
    for part in (known, known & (along.ravel() < 0), known & (along.ravel() > 0)):
        section = np.nan_to_num(quantile(strip[:, part])).astype(np.float64)
        sky = min(section[:side].mean(), section[-side:].mean())
        flux, miss = map(float, centroids(section[side:-side] - sky, fwhm))
        sigmas = flux * math.sqrt(part.sum()) / (_ERROR * core_noise(fwhm) * track.grain)
        if not sigmas > best:
            continue
        centring = _CENTROID / sigmas, _CENTROID / event.significance
        # The trail wanders with the event, which moves the change further the lower it is.
        wander = _WANDER * track.flicker[0] * (1 + flux / abs(event.height))
        z = miss / fwhm / math.hypot(_OFF_RIDGE, wander, *centring)
        rarity = 4 * math.log(max(event.height / flux / _USUAL_BRIGHTENING, 1))
        likely = z**2 + rarity - 2 * math.log(sigmas / _HOST_SIGMAS) < _MOST_MISS**2
        # A bright trail may lie beside a glint, but hardly by chance, and its wobble is no noise.
        beside = sigmas > _BRIGHT and not rarity
        near = abs(miss) < _FURTHEST * fwhm
        if event.height < flux or (near and (likely or beside)):
            ridge = event.place + 1j * miss * np.exp(1j * event.angle)
            best, found = sigmas, Host(flux, complex(ridge), near and abs(miss) < aligned)
    return found


def is_meeting_of_ends(frame: Frame, track: Track, event: Event) -> bool:
    """Whether an event's edges are one trail's end and another's start.

    An overlap is a true top hat, and a gap a true dip. But then each edge has a partner a whole
    chord away, where the same star steps the other way. No event would know of those. Every
    partner that is in the frame must show a step, or one must show just the right step.
    """
    if not track.length < sum(frame.pixels.shape):
        return False
    low, high = sorted((event.before, event.after))
    if _OUTSHINES * high < event.height < _LIT_FLANK * low:
        return False
    top = high + event.height
    shown = []
    for side, flank in ((-1, event.before), (1, event.after)):
        # A step up along the track is a start, and its partner an end.
        phase, forecast = float(side * event.sign > 0), abs(top - flank)
        step, noise = _step_at_other_end(frame, track, event.edge(side), phase, forecast)
        if step > _SURE_SIGMAS * noise and abs(step - forecast) < _SAME_STEP * forecast:
            return True
        if not math.isnan(step):
            least = max(_LEAST_STEP * forecast, _STEP_SIGMAS * noise)
            shown.append(least < step < _MOST_STEP * forecast + _STEP_SIGMAS * noise)
    return bool(shown) and all(shown)


def _step_at_other_end(
    frame: Frame, track: Track, edge: complex, phase: float, flux: float
) -> tuple[float, float]:
    """Return the step into the trail at the far end of a star that has a phase at `edge`."""
    middle = track.middle_of(edge, phase)
    angle = float(track.angle_at(middle))
    noise = core_noise(track.fwhm)
    window = end_window(track, flux, noise * track.grain)
    inwards = centred(2 * window) / track.length_at(middle) * (1 if phase else -1)
    across = 1j * np.exp(1j * angle) * track.fwhm * np.array(_SLACK)[:, None]
    courses = track.path(middle, 1 - phase + inwards) + across
    fluxes, _ = flux_along(frame.pixels, courses, angle, track.fwhm)
    outside, inside = box_means(fluxes, window, least=0.4)[:, [0, -1]].T
    return float(np.fmax.reduce(inside - outside)), noise * track.grain * math.sqrt(2 / window)
