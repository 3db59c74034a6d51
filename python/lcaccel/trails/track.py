"""The track along which every star of a frame is drawn."""

import functools
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import special

from lcaccel.trails.frame import FWHM_OF_SIGMA, Floats, Places

BOXES = (6, 12, 24, 48, 96)  # pixels along a trail: the scales at which it is searched
# Rubin's atmosphere at each of those scales. It is assumed where no trail is bright enough to
# show its own, and then it is below the sky's noise.
USUAL_FLICKER = (0.03, 0.03, 0.025, 0.02, 0.02)
_SLIGHT_TURN = 0.01  # radians over a trail


@dataclass(frozen=True, kw_only=True)
class Track:
    """What the stars of a frame share, in the frame's pixels and in radians from +x towards +y.

    A star whose chord has its middle at m is, at the phase u from 0 to 1, at

        m + chord(m) (u - 1/2) + i heading(m) offset(u),

    where chord(m) has the direction angle + Im(turning (m - centre)), and the length
    length (1 + Re(growth (m - centre))). In a field that turns about a pole, growth = turning.
    The phase runs along `angle`, which may be with time or against it.

    Attributes
    ----------
    angle, length
        The chord at `centre`. The length is NaN if too few trails show both their ends.
    fwhm
        A trail's width.
    curvature
        Radians a pixel by which a trail turns.
    spread
        The most that a trail departs from the direction of `heading`. It is 0 for straight trails,
        and for circles about a pole.
    offsets, transparency
        At equal steps of phase, the bend and wobble across the chord, and the share of its usual
        flux that every star has.
    flicker
        The relative scatter of bright trails, at each of `BOXES`.
    grain
        The sky's noise on the scale of the PSF, over what independent pixels would give.
    stars
        How many trails the measurement rests on.
    """

    angle: float
    fwhm: float
    length: float = math.nan
    centre: complex = 0j
    turning: complex = 0j
    growth: complex = 0j
    curvature: float = 0.0
    spread: float = 0.0
    offsets: Floats = field(default_factory=lambda: np.zeros(2))
    transparency: Floats = field(default_factory=lambda: np.ones(2))
    flicker: tuple[float, ...] = USUAL_FLICKER
    grain: float = 1.0
    stars: int = 0

    def angle_at(self, place: Any) -> Any:
        """Return the direction of the chord whose middle is at a place."""
        return self.angle + np.imag(self.turning * (place - self.centre))

    def length_at(self, place: Any) -> Any:
        """Return the length of the chord whose middle is at a place."""
        return self.length * (1 + np.real(self.growth * (place - self.centre)))

    def path(self, middle: Any, phase: Any) -> Places:
        """Return where a star is at some phases. Beyond its ends the path runs straight on."""
        inside = np.minimum(np.maximum(phase, 0), 1)
        offset = self._at(self.offsets, inside)
        offset = offset + (phase - inside) * (inside - 0.5) * self.curvature * self.length**2
        local = self.length_at(middle) * (phase - 0.5) + 1j * offset
        return np.asarray(middle + local * np.exp(1j * self.angle_at(middle)))

    def middle_of(self, place: Any, phase: Any) -> Places:
        """Return the middle of the chord of the star that is at a place at some phase."""
        middle = place - (self.path(place, phase) - place)
        if self.turning:
            # The chord depends, weakly, on the middle that is sought.
            for _ in range(1 + (abs(self.turning) * self.length > _SLIGHT_TURN)):
                middle = middle + place - self.path(middle, phase)
        return np.asarray(middle)

    def bow_at(self, phase: Any) -> Any:
        """Return the offset from the chord that the curvature alone gives at some phases."""
        return self.curvature * self.length**2 / 2 * phase * (phase - 1)

    def transparency_at(self, phase: Any) -> Any:
        """Return the share of its usual flux that every star has at some phases."""
        return self._at(self.transparency, phase)

    def light_at(self, phase: Any) -> Any:
        """Return that share as the image shows it: 0 beyond the ends, which the PSF blurs."""
        sigma = self.fwhm / FWHM_OF_SIGMA / self.length
        ends = special.ndtr(phase / sigma) - special.ndtr((phase - 1) / sigma)
        return self.transparency_at(phase) * ends

    @functools.cached_property
    def is_plain(self) -> bool:
        """Whether the stars share no wobble, cloud or bend that an arc along one would notice."""
        phase = np.linspace(0, 1, len(self.offsets))
        # Where the trails' direction spreads, an arc is only as good as its guess at the phase.
        arc = 0 if self.spread else np.nan_to_num(self.bow_at(phase))
        straight = np.ptp(self.offsets - arc) < self.flicker[0] * self.fwhm * 2
        return bool(straight and np.ptp(self.transparency) < self.flicker[0])

    def flicker_at(self, length: float) -> float:
        """Return the relative scatter of a bright trail's mean over `length` pixels."""
        return float(np.interp(length, BOXES, self.flicker))

    @staticmethod
    def _at(values: Floats, phase: Any) -> Any:
        return np.interp(phase * (len(values) - 1), np.arange(float(len(values))), values)
