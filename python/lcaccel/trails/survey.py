"""From an image to its frame and its track, or to the reason why it cannot be searched."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcaccel.trails import consensus, direction, noise, readout, ridges, sky
from lcaccel.trails.frame import Floats, Frame, Image, NoTrailsError, block_mean, quantile
from lcaccel.trails.strips import arcs, centred, flux_along
from lcaccel.trails.tracing import Trace, step_length, trace, trace_straight
from lcaccel.trails.track import USUAL_FLICKER, Track

# What the networks were trained on. Wider trails are binned down to it.
MIN_LENGTH, MIN_FWHM, MAX_FWHM = 40.0, 1.3, 6.5
MIN_WIDTHS = 6.0  # a trail's length over its width
MAX_SPREAD = math.radians(12)
_LENGTH_SLACK = 0.95  # so that the error of a measurement refuses no trail of the least length

_STARS = 20  # that are traced
_ENOUGH_TRACES = 8  # With fewer, faint trails are asked their length too.
_RETRACES, _SHARP_BEND = 3, 0.003  # the second in radians a FWHM
_TRACEABLE = 5.0  # a trail's S/N in one step of the follower
_SHOWS_FLICKER = (
    12.0  # a trail's S/N in a pixel, at which the sky's noise is like the usual flicker
)
_FLICKER_PIXELS = 600  # of each trail
_CLEAR_MAJORITY = 6  # lines, with which a direction needs no comparison with the others
_POINTS_A_LINE = (
    4  # more compact sources than this for each strong trail make a frame a tracked one
)
_STAR_FWHM = 1.8  # pixels; most cosmic rays are sharper
_SHORT_STRETCH, _STRONG_STRETCH = 30.0, 9.0  # pixels, and S/N
_LONE_STRETCH = 6.5  # the S/N of a long stretch that is believed by itself
_SEVERAL, _MOST_LINES = 3, 200
_ALONG_AXIS = (
    3.0  # FWHM by which a trail must leave its row for the row's offset to be the detector's
)


@dataclass(frozen=True, kw_only=True)
class Known:
    """What the user or the header says of the track, in the image's pixels, or NaN.

    `length` is taken as it is. `expected` is the drift times the exposure, and yields to a length
    that several trails show.
    """

    angle: float = math.nan
    fwhm: float = math.nan
    length: float = math.nan
    expected: float = math.nan


def survey(image: NDArray[Any], known: Known, threads: int = 1) -> tuple[Frame, Track]:
    """Level an image and measure its track, or raise `NoTrailsError`."""
    frame, track = _survey(image, known, 1, threads)
    scale = math.ceil(track.fwhm / MAX_FWHM)
    if scale > 1 and min(image.shape) >= 32 * scale:
        known = replace(known, angle=track.angle) if math.isnan(known.angle) else known
        frame, track = _survey(block_mean(image, scale) * scale**2, known, scale, threads)
    return frame, track


def check_limits(frame: Frame, track: Track) -> None:
    """Raise `NoTrailsError` if the networks cannot judge such trails."""
    length, fwhm = track.length * frame.scale, track.fwhm * frame.scale
    shortest = max(MIN_LENGTH, MIN_WIDTHS * fwhm)
    if length < _LENGTH_SLACK * shortest:
        raise NoTrailsError(
            f"the star trails are {length:.0f} pixels long, and the search needs {shortest:.0f} at "
            f"their width of {fwhm:.1f}; expose for longer"
        )
    if not MIN_FWHM <= track.fwhm <= 1.5 * MAX_FWHM:
        raise NoTrailsError(
            f"the lines in the image are {fwhm:.1f} pixels wide, and the search needs star trails "
            f"of at least {MIN_FWHM} pixels that are narrow beside the frame"
        )
    if track.spread > MAX_SPREAD:
        raise NoTrailsError(
            f"the star trails bend by {2 * math.degrees(track.spread):.0f} degrees, and the search "
            f"follows {2 * math.degrees(MAX_SPREAD):.0f}; expose for less long"
        )


def _survey(image: NDArray[Any], known: Known, scale: int, threads: int) -> tuple[Frame, Track]:
    pixels, unit = sky.level(image, threads)
    # Offsets that may be trails stay until the direction is known.
    views = (pixels, pixels.T)
    offsets = [readout.line_offsets(view) for view in views]
    removed = [offset - readout.like_trails(offset) for offset in offsets]
    for view, offset, part in zip(views, offsets, removed, strict=True):
        view[readout.broken(offset) & (part != 0)] = np.nan
    _subtract_lines(pixels, removed)
    frame = Frame.of(pixels, unit, scale, threads)
    angle, fwhm, lines = _find_trails(frame, known)
    drifts = abs(math.sin(angle)) * pixels.shape[1], abs(math.cos(angle)) * pixels.shape[0]
    rest = [
        (offset if drift > _ALONG_AXIS * fwhm else 0) - done
        for offset, done, drift in zip(offsets, removed, drifts, strict=True)
    ]
    if _subtract_lines(pixels, rest):
        frame = Frame.of(pixels, unit, scale, threads)
    return frame, _measure(frame, known, angle, fwhm, lines)


def _subtract_lines(pixels: Image, offsets: list[Floats]) -> bool:
    """Take offsets from the rows and the columns, in place. Return whether there were any."""
    for view, offset in zip((pixels, pixels.T), offsets, strict=True):
        lines = np.flatnonzero(offset)
        if len(lines) > len(view) / 16:
            view -= offset.astype(np.float32)[:, None]
        else:
            view[lines] -= offset[lines, None]
    return any(offset.any() for offset in offsets)


def _find_trails(frame: Frame, known: Known) -> tuple[float, float, ridges.Stretches]:
    """Return the direction with the most trails, their rough width, and a stretch of each."""
    tiles = direction.richest_tiles(frame.binned)
    correlation = direction.autocorrelation(frame.binned, tiles)
    given = [direction.ridge_along(correlation, known.angle)] if math.isfinite(known.angle) else []
    angle, lines = known.angle, ridges.NO_STRETCHES
    for ridge in given or direction.nominees(correlation):
        found = _lines(frame, tiles, ridge.angle, 2 * ridge.width)
        if len(found.place) > len(lines.place):
            angle, lines = ridge.angle, found
        if len(lines.place) >= _CLEAR_MAJORITY:
            break
    fwhm = known.fwhm / frame.scale
    if len(lines.place) and math.isnan(fwhm):
        fwhm = _rough_width(frame, lines.take(slice(_STARS)), angle)
    _refuse_points(frame, tiles, angle, fwhm, lines)
    if math.isnan(angle) or math.isnan(fwhm):
        raise NoTrailsError(
            "found no star trails: nothing in the image runs in one common direction, as in a dark "
            "or a flat. If it has trails that are too faint to measure, give their angle and fwhm"
        )
    return angle, fwhm, lines


def _lines(
    frame: Frame, tiles: list[direction.Tile], angle: float, fwhm: float
) -> ridges.Stretches:
    """Return a stretch of each trail in a direction, or none if they could be chance.

    Two stars side by side, a galaxy or a cosmic ray make a short stretch. So a short one counts
    only if it is strong, and only among several.
    """
    found = ridges.find_stretches(frame, tiles, angle, fwhm)
    found = found.take(~ridges.are_columns(frame, found, angle))
    long, strong = found.length > _SHORT_STRETCH, found.sigmas > _STRONG_STRETCH
    lines = ridges.one_for_each_line(found.take(long | strong), angle, fwhm, _MOST_LINES)
    # Charge that lags behind hot pixels, and warm columns, make weak lines along an axis.
    if ridges.on_axis(angle):
        convincing = bool((long & strong).any())
    else:
        convincing = len(lines.place) >= _SEVERAL or any(found.sigmas[long] > _LONE_STRETCH)
    return lines if convincing else ridges.NO_STRETCHES


def _refuse_points(
    frame: Frame, tiles: list[direction.Tile], angle: float, fwhm: float, lines: ridges.Stretches
) -> None:
    """Refuse a frame unless most of its sources share the track.

    A satellite or a bleed makes a line in a tracked frame too. So do stars that happen to line up,
    but as often across the direction as along it.
    """
    # Lines may be out of focus, so their width says only that the sharpest sources are no stars.
    count, strong = len(lines.place), int(np.sum(lines.sigmas > _STRONG_STRETCH))
    narrowest = _STAR_FWHM if strong >= _SEVERAL and fwhm > 1.5 * _STAR_FWHM else MIN_FWHM
    points = ridges.count_points(frame, tiles, angle if count else None, narrowest)
    support = count + (_POINTS_A_LINE - 1) * strong
    if count < points <= support and math.isfinite(fwhm):
        support -= _POINTS_A_LINE * len(_lines(frame, tiles, angle + math.pi / 2, fwhm).place)
    if points > max(support, _SEVERAL - 1):
        raise NoTrailsError(
            "found no star trails: most sources are points, so this is a tracked image, or a dark "
            "with cosmic rays. The search needs an exposure taken with the tracking off"
        )


def _rough_width(frame: Frame, lines: ridges.Stretches, angle: float) -> float:
    shares = np.linspace(-0.5, 0.5, 48) * lines.length[:, None]
    courses = lines.place[:, None] + shares * np.exp(1j * angle)
    return float(quantile(ridges.widths(frame, courses, angle), 0.3))


def _measure(
    frame: Frame, known: Known, angle: float, fwhm: float, lines: ridges.Stretches
) -> Track:
    lines = lines.take(slice(_STARS))
    bright = lines.sigmas * np.sqrt(step_length(fwhm) / lines.length) > _TRACEABLE
    rough = track = Track(angle=angle, fwhm=fwhm, centre=frame.middle, stars=len(lines.place))
    # A follower lags on a sharp bend, and loses it, unless it is told what the last one found.
    for _ in range(_RETRACES):
        traces = trace(frame, lines.place[bright], replace(rough, curvature=track.curvature), angle)
        traces = consensus.without_streak(traces, angle, len(traces) + int(np.sum(~bright)))
        if traces:
            width = fwhm if known.fwhm > 0 else _traced_width(frame, traces, angle, fwhm)
            track = consensus.agree_on_direction(replace(rough, fwhm=width), traces)
        if abs(track.curvature) * fwhm < _SHARP_BEND:
            break
    faint = lines.place[~bright][: max(_ENOUGH_TRACES - len(traces), 0)]
    straight = [trace_straight(frame, seed, track.angle_at(seed), track.fwhm) for seed in faint]
    track, votes = consensus.agree_on_length(track, traces + [t for t in straight if t])
    length = track.length
    expected = known.expected / frame.scale
    if math.isfinite(expected) and (votes < 3 or abs(expected - length) < track.fwhm / 2):
        length = expected
    track = replace(track, length=known.length / frame.scale if known.length > 0 else length)
    if track.length < 4 * sum(frame.pixels.shape):
        track = consensus.agree_on_shape(frame, track, traces)
    grain = noise.grain(frame, track.angle, track.fwhm)
    return replace(track, grain=grain, flicker=_flicker(frame, track, traces, grain))


def _traced_width(frame: Frame, traces: list[Trace], angle: float, rough: float) -> float:
    picks = [np.linspace(0.1, 0.9, 64) * len(t.course) for t in traces]
    courses = np.array([t.course[p.astype(int)] for t, p in zip(traces, picks, strict=True)])
    # Galaxies, blends and saturated stars are all wider than the PSF.
    width = float(quantile(ridges.widths(frame, courses, angle), 0.35))
    return width if math.isfinite(width) else rough


def _flicker(frame: Frame, track: Track, traces: list[Trace], grain: float) -> tuple[float, ...]:
    """Return the flicker along smooth courses, as the scan and the networks will meet it."""
    trim = math.ceil(1.2 * track.fwhm)
    steady = sorted((t for t in traces if t.dark_ends), key=lambda t: -t.signal)
    bright = [t for t in steady if t.signal > _SHOWS_FLICKER * grain]
    courses = [t.course[trim:-trim][:_FLICKER_PIXELS] for t in steady[: max(len(bright), _SEVERAL)]]
    courses = [course for course in courses if len(course) > 3]
    table = np.full((len(courses), max(map(len, courses), default=1)), np.nan, np.complex128)
    for row, course in zip(table, courses, strict=True):
        middle, tilt, bend = consensus.parabola(course, track.angle)
        row[: len(course)] = arcs(middle, track.angle + tilt, bend, centred(len(course)))
    fluxes, sky_noise = flux_along(frame.pixels, table, track.angle, track.fwhm)
    found = noise.flicker(fluxes, sky_noise * grain)
    # Faint stars can show that the flicker is large, but not that it is small.
    return found if len(bright) >= _SEVERAL else tuple(map(max, found, USUAL_FLICKER))
