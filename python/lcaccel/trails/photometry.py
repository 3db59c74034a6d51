"""Aperture photometry along trails, with errors from the scatter of the frame's own stars."""

import math
from typing import NamedTuple

import numpy as np

from lcaccel.trails.catalogue import Trail
from lcaccel.trails.frame import Floats, Frame, Mask, quantile, scatter
from lcaccel.trails.strips import (
    APERTURE,
    arcs,
    box_means,
    centred,
    cross_section,
    cut,
    profile,
    rows_within,
)
from lcaccel.trails.track import Track

_SKY = 5.0  # FWHM to each side of a trail, out to which its sky is taken
_SKY_SHARE = 0.35  # the quantile of those rows; the others may hold neighbours
_SKY_COLUMNS = 300
_BLEND = 6.0  # FWHM within which a neighbour's light is taken out
_SPIKE_SIGMAS, _SPIKE_SHARE = (
    6.0,
    0.6,
)  # of the noise, and of the trail's peak, that a spike exceeds
_SPIKE_WIDTH = 3  # pixels along the trail
_CLEAR = 0.3  # the least transparency that is divided out
_CLIP = 4.0  # sigma, within which a star's rms is taken
_LIT = 2.0  # times its steady flux, above which a point has the errors of a brighter star
_BLANK_GRID, _BLANK_LENGTH = 10, 120
# The values tried for the variance of a unit of flux, and for the relative flicker.
_PHOTONS, _FLICKERS = np.r_[0, np.geomspace(1e-3, 3, 40)], np.r_[0, np.geomspace(1e-3, 1, 60)]


class Curve(NamedTuple):
    """A trail's points, in the frame's noise for a pixel of length, and how many were dropped."""

    along: Floats
    flux: Floats
    error: Floats
    dropped: int


def light_curves(frame: Frame, track: Track, trails: list[Trail]) -> list[Curve]:
    """Return each trail's flux, less the sky and its neighbours, over the shared transparency.

    The PSF blurs a trail's ends, so a FWHM of each is left out.
    """
    blends = _Blends(track, trails)
    measured = [_measure(frame, track, trail, blends, i) for i, trail in enumerate(trails)]
    sky = _sky_variance(frame, track)
    levels = np.array([quantile(flux) for flux, _ in measured])
    variances = np.array([_variance(flux) for flux, _ in measured])
    photons, flicker = noise_law(levels, variances, sky)
    curves = []
    for trail, level, (flux, lost) in zip(trails, levels, measured, strict=True):
        width = min(rows_within(1, track.fwhm), (len(flux) - 1) | 1)
        smooth = box_means(np.pad(flux, width // 2, constant_values=np.nan), width)
        lit = np.where(smooth > _LIT * level + 3 * math.sqrt(sky), smooth, np.fmax(level, 0))
        error = np.sqrt(sky + photons * lit + (flicker * lit) ** 2)
        kept = np.isfinite(flux)
        curves.append(Curve(trail.along[kept], flux[kept], error[kept], lost))
    return curves


def noise_law(levels: Floats, variances: Floats, sky: float) -> tuple[float, float]:
    """Return p and m of the law variance = sky + p flux + (m flux)^2 that the stars follow.

    The fit is to the least absolute logarithm, so that a star that really varies does not set it.
    """
    known = (levels > 0) & (variances > 0)
    levels, variances = levels[known], variances[known]
    misfits = [
        np.abs(np.log((sky + p * levels + np.outer(_FLICKERS, levels) ** 2) / variances)).sum(
            axis=1
        )
        for p in _PHOTONS
    ]
    row, column = np.unravel_index(np.argmin(misfits), np.shape(misfits))
    return float(_PHOTONS[row]), float(_FLICKERS[column])


class _Blends:
    """The light that each trail's neighbours put into its aperture, taking them to be steady."""

    def __init__(self, track: Track, trails: list[Trail]) -> None:
        self.track, self.trails = track, trails
        self.paths = [trail.course * np.exp(-1j * track.angle) for trail in trails]
        margin = _BLEND * track.fwhm / 2
        boxes = [
            (p.real[0], p.real[-1], p.imag.min() - margin, p.imag.max() + margin)
            for p in self.paths
        ]
        self.boxes = np.reshape(boxes, (-1, 4))
        # A faint trail's flux was measured with the wings of the brighter ones in it.
        self.fluxes = np.array([trail.flux for trail in trails])
        for i in range(len(trails)):
            leak = quantile(profile(self.on(i, brighter=True), track.fwhm)[0])
            self.fluxes[i] = max(self.fluxes[i] - leak, 0)

    def on(
        self, index: int, reach: float = APERTURE, step: int = 1, brighter: bool = False
    ) -> Floats:
        """Return the neighbours' light within `reach` FWHM of a trail, in every `step`th column."""
        fwhm, path = self.track.fwhm, self.paths[index][::step]
        first, last, low, high = self.boxes[index]
        left, right, bottom, top = self.boxes.T
        near = (left < last) & (right > first) & (bottom < high) & (top > low)
        near[index] = False
        if brighter:
            near &= self.fluxes > self.fluxes[index]
        across = centred(rows_within(reach, fwhm))[:, None]
        light = np.zeros((len(across), len(path)))
        for other in np.flatnonzero(near):
            its = self.paths[other]
            inside = np.minimum(path.real - its.real[0], its.real[-1] - path.real)
            offset = np.interp(path.real, its.real, its.imag) - path.imag
            share = np.clip(inside / fwhm + 0.5, 0, 1)
            light += self.fluxes[other] * share * cross_section(across - offset, fwhm)
        return light


def _measure(
    frame: Frame, track: Track, trail: Trail, blends: _Blends, index: int
) -> tuple[Floats, int]:
    """Return the flux at each point of a trail, NaN where it is not measured, and the spikes."""
    angle, fwhm = float(track.angle_at(trail.course[len(trail.course) // 2])), track.fwhm
    strip = cut(frame.pixels, trail.course, angle, rows_within(APERTURE, fwhm)) - blends.on(index)
    step = math.ceil(len(trail.course) / _SKY_COLUMNS)
    wide = cut(frame.pixels, trail.course[::step], angle, rows_within(_SKY, fwhm))
    wide -= blends.on(index, _SKY, step)
    strip -= np.nan_to_num(
        quantile(quantile(wide[np.abs(centred(len(wide))) > 2 * fwhm]), _SKY_SHARE)
    )
    flux = strip.sum(axis=0)
    spikes = _spikes(strip, track)
    end = trail.along[-1] + 0.5
    flux[spikes | (trail.along < fwhm) | (trail.along > end - fwhm)] = np.nan
    if trail.star is not None:
        clear = track.transparency_at(trail.along / end)
        flux /= np.where(clear > _CLEAR, clear, np.nan)
    return flux, int(spikes.sum())


def _spikes(strip: Floats, track: Track) -> Mask:
    """Mark the columns with a pixel that no trail's cross-section explains: a cosmic ray's."""
    shape = cross_section(centred(len(strip)), track.fwhm)[:, None]
    flux = np.maximum(profile(strip, track.fwhm)[0], 0)
    limit = _SPIKE_SIGMAS * track.grain + _SPIKE_SHARE * shape.max() * flux
    # A trail that strays from its course leaves a residual too, but that goes on along it.
    residual = strip - flux * shape
    beside = np.pad(residual, ((0, 0), (_SPIKE_WIDTH, _SPIKE_WIDTH)), "edge")
    residual -= np.minimum(beside[:, 2 * _SPIKE_WIDTH :], beside[:, : -2 * _SPIKE_WIDTH]).clip(0)
    return np.asarray((residual > limit).any(axis=0))


def _variance(flux: Floats) -> float:
    """Return the variance of the points that are not far outliers, such as an event's."""
    offsets = flux - quantile(flux)
    kept = offsets[np.abs(offsets) <= _CLIP * scatter(flux)]
    return float(kept.var()) if len(kept) > 1 else math.nan


def _sky_variance(frame: Frame, track: Track) -> float:
    """Return an aperture's variance, from the differences of points 3 FWHM apart on many strips."""
    shares = (np.arange(_BLANK_GRID) + 0.5) / _BLANK_GRID
    places = np.add.outer(1j * frame.pixels.shape[0] * shares, frame.pixels.shape[1] * shares)
    courses = arcs(places.ravel(), track.angle, 0.0, centred(_BLANK_LENGTH))
    flux = cut(frame.pixels, courses, track.angle, rows_within(APERTURE, track.fwhm)).sum(axis=1)
    lag = math.ceil(3 * track.fwhm)
    variance = _variance((flux[:, lag:] - flux[:, :-lag]).ravel()) / 2
    return variance if variance > 0 else rows_within(APERTURE, track.fwhm)
