"""The search of one frame: propose, judge, measure, find the host, confirm by consensus."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage, special

from lcaccel.errors import InputError
from lcaccel.trails import hosts
from lcaccel.trails.evidence import MOST_SUPPORT, SAME_LEVEL, most_support, weigh
from lcaccel.trails.features import LONG
from lcaccel.trails.frame import Floats, Frame, Image
from lcaccel.trails.measure import Event, Guess, fit_event, predicted, reach_of_fit
from lcaccel.trails.model import Model
from lcaccel.trails.proposals import NESTED, Proposals, distinct, propose
from lcaccel.trails.stars import Star, locate
from lcaccel.trails.strips import arcs, centred, cut
from lcaccel.trails.track import USUAL_FLICKER, Track

# The other views of a candidate: a dither in pixels along the trail, and its mirrored axes.
_VIEWS = ((1.0, (2,)), (-1.0, (1,)), (0.0, (1, 2)))
_DOUBT = 1.0  # Other views seldom move the mean log-odds by this much.
MIN_SCORE = 5.0  # of a proposal; about one event in 500 that would be accepted scores less
_MIN_DIP_SCORE = 6.0  # Weak dips are as many as weak bursts, and the networks trust them less.
MIN_SIGNIFICANCE = 5.5  # The pixels must bear the networks out.
_LENIENCE = 0.6  # of the flicker that the scan takes for noise
# One hot pixel fills 0.7 of a PSF 4 pixels wide, and a streak that crosses it 1.3.
_LEAST_FILL = 0.78
_FILL_ERROR = 2.0  # twice the fill's error at a significance of 1
_LONGEST = 0.7  # of a trail; a longer top hat is a whole star
_FAINT_END = 4.0  # flux, below which two flanks may differ twofold by noise
_BLIND = 1.5  # FWHM beyond an event that say nothing of its host
_SHARED_MARGIN = 1.5  # times the transparency's range that an event of unknown phase must exceed
_DEPTH_SLACK = 0.7  # of a dip's depth, below which no star can have made it
_WINGS = 2.5  # FWHM around an event that its excess image covers


@dataclass(frozen=True)
class Finding:
    """One burst or dip, its host, and the light that the core network predicts for it.

    `host_flux` is NaN without a host, and `star` None unless an end of the host's trail shows.
    `stamp` is a strip, binned 2x2, whose middle lies at `centre`.
    """

    event: Event
    odds: float
    host_flux: float
    star: Star | None
    stamp: Image
    centre: complex


def check_threshold(threshold: float) -> None:
    """Refuse what is not a probability."""
    if not 0 < threshold < 1:
        raise InputError(f"threshold must lie between 0 and 1, not {threshold}")


def search(
    frame: Frame, track: Track, model: Model, threshold: float, threads: int = 1
) -> tuple[list[Finding], int]:
    """Return the events above `threshold`, the most probable first, and the proposals unjudged."""
    # A box dilutes a short burst, so a rough atmosphere is let through more easily than the sky.
    lenient = tuple(min(f, max(_LENIENCE * f, USUAL_FLICKER[0])) for f in track.flicker)
    # On a short or bent trail, a long box scores by its shape alone, and must hide nothing.
    nested = 1 if track.spread or track.length < LONG else NESTED
    proposals, unjudged = propose(
        frame, replace(track, flicker=lenient), MIN_SCORE, threads, nested
    )
    proposals = proposals.take((proposals.score > 0) | (proposals.score < -_MIN_DIP_SCORE))
    needed = float(special.logit(threshold))
    lowest = needed - MOST_SUPPORT
    stamps, odds = _look(frame, track, model, proposals, 0.0, (), threads, lowest)
    proposals, odds = proposals.take(odds > lowest), odds[odds > lowest]

    rows, findings = [], []
    for i, stamp in enumerate(stamps):
        place, angle, length, score, _ = (column[i].item() for column in proposals)
        guess = predicted(stamp, Guess(place, angle, length, math.copysign(1, score)))
        if found := examine(frame, track, guess, needed - _DOUBT - odds[i]):
            event, flux, star = found
            rows.append(i)
            added = weigh(frame, track, event, flux, star)
            findings.append(Finding(event, added, flux, star, stamp, place))
    wanted = needed - np.array([finding.odds for finding in findings])
    odds = _consensus(frame, track, model, proposals.take(rows), odds[rows], wanted, threads)
    findings = [
        replace(finding, odds=finding.odds + mean)
        for finding, mean in zip(findings, odds.tolist(), strict=True)
        if finding.odds + mean > needed
    ]
    findings.sort(key=lambda finding: -finding.odds)
    return _once(findings, track.fwhm), unjudged


def _once(findings: list[Finding], fwhm: float) -> list[Finding]:
    """Drop the findings that are a more probable one again, or only the trail next to one."""
    guesses = np.array([finding.event.guess for finding in findings], complex).reshape(-1, 4)
    place, (angle, length, sign) = guesses[:, 0], guesses[:, 1:].real.T
    keep = distinct(place, angle, length, sign, _BLIND * fwhm)
    # What is left of a trail between a dip and its end looks like a burst, and what lies
    # between two bursts like a dip. The first is no brighter than the dip's host. Otherwise the
    # more significant is the event.
    edges = place + np.array([[-0.5], [0.5]]) * length * np.exp(1j * angle)
    events = [finding.event for finding in findings]
    significance = np.array([event.significance for event in events])
    top = np.array([min(event.before, event.after) + event.height for event in events])
    for i in np.flatnonzero(keep & (sign < 0)):
        touching = np.abs(edges - edges[::-1, i, None]).min(axis=0) < _BLIND * fwhm
        others = np.flatnonzero(touching & keep & (sign > 0))
        remnant = top[others] < (1 + SAME_LEVEL) * findings[i].host_flux
        keep[np.where(remnant | (significance[others] < significance[i]), others, i)] = False
    return [finding for finding, kept in zip(findings, keep, strict=True) if kept]


def examine(
    frame: Frame, track: Track, guess: Guess, wanting: float = 0.0
) -> tuple[Event, float, Star | None] | None:
    """Return an event with its host's flux and star, or None if it is something else.

    An event whose support cannot make up what is `wanting` is not worth finding a host for.
    """
    event = fit_event(frame, track, guess)
    if (
        event is None
        or event.length > _LONGEST * track.length
        or most_support(track, event) < wanting
    ):
        return None
    if event.fill < _LEAST_FILL - _FILL_ERROR / event.significance:
        return None
    if event.significance < MIN_SIGNIFICANCE - 1 or hosts.is_meeting_of_ends(frame, track, event):
        return None
    flux, ridge, aligned = hosts.find_host(frame, track, event)
    # No star loses more light than it has.
    skip, least = event.length / 2 + _BLIND * track.fwhm, -_DEPTH_SLACK * event.height
    star = locate(frame, track, ridge, flux, skip, least)
    # The ridge of a blend lies beside its brighter star, but a dip that takes half is that star's.
    if star is not None and not aligned and event.height > -flux / 2:
        star = star._replace(doubt=math.inf)
    level = max(event.before, event.after)
    at_end = min(event.before, event.after) < level / 2 and level > _FAINT_END * track.grain
    if star is not None and at_end and not _near_end(track, event, star):
        star = star._replace(doubt=math.inf)  # The end beside the event is another star's.
    sure = star is not None and star.doubt < track.fwhm
    if not track.is_plain and (at_end or not sure):
        # Its phase is in doubt, or it lies at an end, so it must exceed all that the stars share.
        shared = event.sign * (track.transparency - 1)
        if abs(event.height) < _SHARED_MARGIN * shared.max() * level:
            return None
    if star and sure and (not track.is_plain or _near_end(track, event, star)):
        again = fit_event(frame, track, event.guess, star)
        if again is None:
            return None
        moved = ((again.place - event.place) * np.exp(-1j * track.angle_at(star.middle))).real
        event, star = again, star._replace(phase=star.phase + moved / track.length_at(star.middle))
    # Only a star can dip.
    if event.significance < MIN_SIGNIFICANCE or (event.sign < 0 and math.isnan(flux)):
        return None
    return event, flux, star


def _near_end(track: Track, event: Event, star: Star) -> bool:
    """Whether an end of the host lies within an event's fit."""
    to_end = min(star.phase, 1 - star.phase) * track.length
    return to_end < event.length / 2 + reach_of_fit(track, event.length)


def excess_image(
    frame: Frame, track: Track, findings: list[Finding], shape: tuple[int, ...]
) -> Image:
    """Return the shape that the core predicts for each event, scaled to its measured flux."""
    image = np.zeros(shape, np.float32)
    wings = _WINGS * track.fwhm
    for finding in findings:
        event = finding.event
        middle, turn = frame.to_image(event.place), np.exp(-1j * event.angle)
        reach = (event.length / 2 + 1.5 * wings) * frame.scale
        rows, columns = (
            slice(max(math.floor(place - reach), 0), min(math.ceil(place + reach), size))
            for place, size in zip((middle.imag, middle.real), shape, strict=True)
        )
        y, x = np.ogrid[rows, columns]
        places = frame.from_image(x + 1j * y)
        cells = (places - finding.centre) * turn / 2
        middle_row, middle_column = ((n - 1) / 2 for n in finding.stamp.shape)
        where = [cells.imag + middle_row, cells.real + middle_column]
        values = ndimage.map_coordinates(finding.stamp, where, order=1)
        offset = (places - event.place) * turn
        values *= (np.abs(offset.real) < event.length / 2 + wings) & (np.abs(offset.imag) < wings)
        image[rows, columns] += values * (event.flux * frame.noise / max(values.sum(), 1e-9))
    return image


def _look(
    frame: Frame,
    track: Track,
    model: Model,
    proposals: Proposals,
    dither: float,
    mirrored: tuple[int, ...],
    threads: int,
    lowest: float = math.inf,
) -> tuple[list[Image], Floats]:
    """Return the predicted excess where the log-odds are over `lowest`, and all the log-odds."""
    rows, columns = model.shape

    def judge(first: int) -> tuple[Image, Floats]:
        batch = proposals.take(slice(first, first + model.batch))
        courses = arcs(batch.place, batch.angle, track.curvature, centred(columns) + dither)
        strips = cut(frame.pixels, courses, batch.angle, rows) / np.float32(track.grain)
        excess, odds = model(np.flip(strips, mirrored).copy(), track, batch.score)
        return excess[odds > lowest], odds

    parts = model.each(judge, range(0, len(proposals.place), model.batch), threads)
    stamps = [stamp for excess, _ in parts for stamp in excess]
    return stamps, np.concatenate([np.empty(0), *(odds for _, odds in parts)])


def _consensus(
    frame: Frame,
    track: Track,
    model: Model,
    proposals: Proposals,
    odds: Floats,
    needed: Floats,
    threads: int,
) -> Floats:
    """Return the mean log-odds over mirrored and dithered views, while they leave doubt."""
    total, views = odds.copy(), np.ones_like(odds)
    doubtful = np.flatnonzero(np.abs(odds - needed) < _DOUBT)
    for dither, mirrored in _VIEWS:
        again = proposals.take(doubtful)
        total[doubtful] += _look(frame, track, model, again, dither, mirrored, threads)[1]
        views[doubtful] += 1
        doubtful = doubtful[np.abs(total / views - needed)[doubtful] < _DOUBT]
    return total / views
