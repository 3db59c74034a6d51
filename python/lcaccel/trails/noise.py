"""The noise of a pixel, and along a trail: the sky's grain and the atmosphere's flicker."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from lcaccel.trails.frame import Floats, Frame, NoTrailsError, quantile, scatter
from lcaccel.trails.strips import arcs, box_means, centred, flux_along
from lcaccel.trails.track import BOXES, USUAL_FLICKER

_NOISE_SAMPLES, _FEWEST_SAMPLES = 30_000, 100
# A Gaussian cut at 3 sigma, which is 4.45 medians of its size, keeps this share of its rms.
_CLIP, _CLIPPED_RMS = 4.45, 0.987

_GRAIN_BOX = 8  # pixels; longer than the correlations that resampling and colour mosaics leave
_GRAIN_GRID, _GRAIN_STRIP = 8, 160  # 64 strips of this length measure the grain to 3%

_LEAST_SIGNAL = 10.0  # a trail's S/N in the shortest box, below which flicker hides in the sky's
_EVENT_SIGMAS, _EVENT_WINGS = 5.0, 3  # of a trail's own scatter, and pixels to each side
_ONE_SIGMA = 0.683
_LEAST_FLICKER = 0.015  # flat fields and the sampling of a trail are no better than this
_MOST_GROWTH = 1.3  # from one box to the next; more is an event on the trail, not the atmosphere
# One or two stars may themselves vary, so they cannot vouch for more flicker than this.
_ENOUGH_STARS, _MOST_UNCONFIRMED = 3, 0.12
_ENOUGH_PIXELS = 256  # of their trails; on less, one burst would set the flicker


def pixel_noise(image: NDArray[Any]) -> float:
    """Return a pixel's rms, from (a - b - c + d) / 2 at the corners of squares of side 2.

    That cancels gradients, row and column offsets, and the colours of a Bayer mosaic.
    """
    step = max(1, int(math.sqrt(image.size / _NOISE_SAMPLES))) | 1  # Odd, to meet every colour.
    near, far = slice(None, -2, step), slice(2, None, step)
    a, b, c, d = (image[i, j].astype(np.float64) for i in (near, far) for j in (near, far))
    with np.errstate(over="ignore", invalid="ignore"):
        # Regions of one value are padding or saturation, and say nothing of the noise.
        size = np.abs(a - b - c + d)[(a != b) | (a != c) | (a != d)] / 2
    size = size[np.isfinite(size)]
    if size.size < _FEWEST_SAMPLES or not size.any():
        raise NoTrailsError(
            "the image is constant, noiseless or almost wholly masked, so it shows no star "
            "trails on a sky; give the exposure itself, not a mask or a model"
        )
    # The rms of the core, because a median of whole counts moves in coarse steps.
    typical = quantile(size[size > 0])
    core = size[size <= _CLIP * typical] / typical
    return float(typical * np.sqrt(np.mean(core**2)) / _CLIPPED_RMS)


def grain(frame: Frame, angle: float, fwhm: float) -> float:
    """Return the sky's noise on the scale of the PSF, in units of what white noise would give.

    It is the robust rms of the difference of neighbouring boxes along the trails, from which
    steady trails cancel. Resampled and demosaiced images have a grain of 1.5 to 3.
    """
    rows, columns = frame.pixels.shape
    shares = (np.arange(_GRAIN_GRID) + 0.5) / _GRAIN_GRID
    places = np.add.outer(1j * rows * shares, columns * shares).ravel()
    courses = arcs(places, angle, 0.0, centred(_GRAIN_STRIP))
    flux, noise = flux_along(frame.pixels, courses, angle, fwhm)
    boxes = box_means(flux, _GRAIN_BOX, least=1)[:, ::2]
    differences = boxes[:, _GRAIN_BOX // 2 :] - boxes[:, : -_GRAIN_BOX // 2]
    return float(np.fmax(scatter(differences.ravel()) / (noise * math.sqrt(2 / _GRAIN_BOX)), 1))


def flicker(fluxes: Floats, noise: float) -> tuple[float, ...]:
    """Return the relative scatter of steady trails at each of `BOXES`.

    `fluxes` has a row for each star and a column for each pixel along it, with NaN beyond its
    ends, and the sky's `noise`. With d a box's mean less that of the boxes on both sides, a star
    of flux f has the flicker m for which 68% of d^2 lie below (its sky noise)^2 + (m f)^2. The
    frame's is the median of its stars'. Clear events are left out, since one fills much of a
    short trail.
    """
    level = quantile(fluxes)
    bright = level > _LEAST_SIGNAL * noise / math.sqrt(BOXES[0])
    fluxes, level = fluxes[bright], level[bright]
    events = np.abs(fluxes - level[:, None]) > _EVENT_SIGMAS * scatter(fluxes)[:, None]
    fluxes = np.where(ndimage.maximum_filter1d(events, 2 * _EVENT_WINGS + 1), np.nan, fluxes)
    if len(level) < _ENOUGH_STARS and np.isfinite(fluxes).sum() < _ENOUGH_PIXELS:
        return USUAL_FLICKER
    most = math.inf if len(level) >= _ENOUGH_STARS else _MOST_UNCONFIRMED
    found: list[float] = []
    for box in BOXES:
        value = math.nan
        if 3 * box <= fluxes.shape[1]:
            means = box_means(fluxes, box, least=1)
            change = means[:, box:-box] - (means[:, : -2 * box] + means[:, 2 * box :]) / 2
            excess = quantile(change[:, :: box // 3] ** 2, _ONE_SIGMA) - 1.5 * noise**2 / box
            value = float(quantile(np.sqrt(np.maximum(excess, 0)) / level))
        if math.isnan(value):
            value = found[-1] if found else USUAL_FLICKER[0]
        found.append(min(max(value, _LEAST_FLICKER), most))
        most = _MOST_GROWTH * found[-1]
    return tuple(found)
