"""Events and tracks as rows, in the image's pixels and counts, in seconds and on the sky."""

import json
import math
from typing import Any

import numpy as np
from scipy import special

from lcaccel.results import Results
from lcaccel.trails import headers
from lcaccel.trails.frame import Frame
from lcaccel.trails.images import Exposure
from lcaccel.trails.search import Finding
from lcaccel.trails.track import USUAL_FLICKER, Track

_IMAGE = {"file": np.str_, "extension": np.int64}
_NUMBERS = "x y probability excess_flux significance brightening"
_MORE_NUMBERS = (
    "time_error duration_error ingress ingress_error egress egress_error "
    "host_x host_y host_flux ra dec"
)
EVENT_COLUMNS: dict[str, type] = {
    **_IMAGE,
    **dict.fromkeys(_NUMBERS.split(), np.float64),
    "has_host": np.bool_,
    **dict.fromkeys(("length", "duration", "time", "angle", "fwhm"), np.float64),
    "kind": np.str_,
    **dict.fromkeys(_MORE_NUMBERS.split(), np.float64),
    "utc": np.str_,
}
_TRACK_NUMBERS = "angle length fwhm bend wobble transparency scintillation drift"
TRACK_COLUMNS: dict[str, type] = {
    **_IMAGE,
    "searchable": np.bool_,
    **dict.fromkeys(_TRACK_NUMBERS.split(), np.float64),
    "note": np.str_,
}

# A time is given only if it is all but sure to be right within the longer of these.
_SURE_SECONDS, _SURE_FWHM = 0.1, 0.75


def table(rows: list[dict[str, Any]], columns: dict[str, type], meta: dict[str, str]) -> Results:
    """Return rows as a table. Numbers that a row lacks are NaN."""
    return Results(
        {name: np.array([row.get(name, np.nan) for row in rows], t) for name, t in columns.items()},
        meta,
    )


def as_json(rows: list[dict[str, Any]]) -> str:
    """Return rows as JSON, without the NaNs that it cannot hold."""
    return json.dumps([{k: v for k, v in row.items() if v == v} for row in rows], default=float)


def degrees(angle: float) -> float:
    """Return a trail's direction in degrees, from over -90 up to 90."""
    return 90 - (90 - math.degrees(angle)) % 180


def is_timed(doubt: float, track: Track, speed: float) -> bool:
    """Whether a phase that is sure within `doubt` pixels gives a time, at a speed in pixels."""
    return doubt < max(_SURE_SECONDS * speed, _SURE_FWHM * track.fwhm)


def track_row(frame: Frame, track: Track, exposure: Exposure) -> dict[str, Any]:
    """Return what was measured of a frame's track."""
    phase = np.linspace(0, 1, len(track.offsets))
    smooth = np.polynomial.Polynomial.fit(phase, track.offsets, min(3, len(phase) - 1))(phase)
    shaped = len(phase) > 2
    span = np.fmin(track.length, math.hypot(*frame.pixels.shape))
    return {
        "angle": degrees(track.angle),
        "length": track.length * frame.scale,
        "fwhm": track.fwhm * frame.scale,
        "bend": (np.ptp(smooth) if shaped else abs(track.curvature) * span**2 / 8) * frame.scale,
        "wobble": np.std(track.offsets - smooth) * frame.scale if shaped else math.nan,
        "transparency": np.std(track.transparency) if shaped else math.nan,
        "scintillation": math.nan if track.flicker[0] == USUAL_FLICKER[0] else track.flicker[0],
        "drift": exposure.speed(track.length * frame.scale),
    }


def describe_track(row: dict[str, Any]) -> str:
    """Return a track's row, from `as_json`, as a phrase."""
    length = f"{row['length']:.1f} pixels long" if "length" in row else "of unknown length"
    parts = [f"trails at {row['angle']:.1f} degrees", length, f"{row['fwhm']:.1f} wide"]
    if row["bend"] > row["fwhm"] / 4:
        parts.append(f"bent by {row['bend']:.1f}")
    if "scintillation" in row:
        parts.append(f"scintillation {row['scintillation']:.1%}")
    return ", ".join(parts)


def event_rows(
    frame: Frame, track: Track, exposure: Exposure, findings: list[Finding]
) -> list[dict[str, Any]]:
    """Return a row for each event."""
    rows = [_event_row(frame, track, exposure, finding) for finding in findings]
    places = np.array([complex(row["host_x"], row["host_y"]) for row in rows], np.complex128)
    moments = headers.utc(exposure.headers, np.array([row["time"] for row in rows]))
    positions = headers.sky_positions(exposure.headers, places)
    for row, moment, ra, dec in zip(rows, moments, *positions, strict=True):
        row.update(utc=moment, ra=ra, dec=dec)
    return rows


def _event_row(frame: Frame, track: Track, exposure: Exposure, finding: Finding) -> dict[str, Any]:
    event, star, scale = finding.event, finding.star, frame.scale
    chord = float(track.length_at(star.middle if star else event.place))
    speed = exposure.speed(chord * scale) / scale  # in the frame's pixels
    place, sense = frame.to_image(event.place), exposure.sense(track.angle)
    first, last, middle, length = event.errors
    ingress, egress = (last, first) if sense < 0 else (first, last)
    host, time, origin = complex(math.nan, math.nan), math.nan, math.nan
    if star is not None and math.isfinite(star.doubt):
        host = frame.to_image(complex(track.path(star.middle, 0.5)))
        if is_timed(math.hypot(star.doubt, 2 * middle), track, speed) and math.isfinite(sense):
            time, origin = chord / speed * (0.5 + sense * (star.phase - 0.5)), star.error
    duration = event.length / speed
    return {
        "x": place.real,
        "y": place.imag,
        "probability": float(special.expit(finding.odds)),
        "excess_flux": event.flux * frame.noise,
        "significance": event.significance,
        "brightening": float(np.maximum(event.height / finding.host_flux, -1)),
        "has_host": finding.host_flux > 0,
        "length": event.length * scale,
        "duration": duration,
        "time": time,
        "angle": degrees(event.angle),
        "fwhm": track.fwhm * scale,
        "kind": "burst" if event.sign > 0 else "dip",
        "time_error": math.hypot(origin, middle) / speed,
        "duration_error": length / speed,
        "ingress": time - duration / 2,
        "ingress_error": math.hypot(origin, ingress) / speed,
        "egress": time + duration / 2,
        "egress_error": math.hypot(origin, egress) / speed,
        "host_x": host.real,
        "host_y": host.imag,
        "host_flux": finding.host_flux * frame.noise * speed,
    }
