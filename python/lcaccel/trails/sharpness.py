"""Whether an event's pixels are sharper than the PSF allows, as a faint cosmic ray's are."""

import math

import numpy as np

from lcaccel.trails.frame import SIGMA_OF_MAD, Frame, quantile
from lcaccel.trails.measure import Event
from lcaccel.trails.strips import arcs, centred, cross_section, rows_within

_ACROSS, _BEYOND = 0.7, 0.6  # FWHM from the ridge, and past an edge, that belong to an event
_POINT = 0.75  # FWHM to which the squares of a PSF of unit height sum, along a line
_FLANK = 40  # pixels
_WHITE = 1.25  # the variance of a pixel less its four neighbours' mean, at unit noise
_HIT = 10.0  # variances, at which the squares in the flanks are capped
_CORRELATED = 1.5  # times more that a sum of its squares scatters than one of independent values
# The share of a true event's squares that is sharp: at any width, and at a FWHM of 2 pixels.
_SHARP_SHARE, _UNDERSAMPLED = 0.15, 0.5


def sharpness(frame: Frame, fwhm: float, event: Event) -> float:
    """Return the sigmas by which a burst has more fine structure than its trail and PSF explain.

    Let h be a pixel less the mean of its four neighbours, and v the mean of h^2 in the flanks.
    Over the n pixels of an event whose fitted light m is smooth, h^2 sums to n v, give or take
    v sqrt(2 n), and to a small share of the sum of m^2 besides. The strips cannot show this, since
    interpolation blurs them.
    """
    half = event.length / 2 + _BEYOND * fwhm
    along, across = centred(2 * math.ceil(half + _FLANK)), centred(rows_within(_ACROSS, fwhm))
    places = arcs(event.place + 1j * across * np.exp(1j * event.angle), event.angle, 0.0, along)
    rows, columns = frame.pixels.shape
    row = np.minimum(np.maximum(np.rint(places.imag), 1), rows - 2).astype(np.intp)
    column = np.minimum(np.maximum(np.rint(places.real), 1), columns - 2).astype(np.intp)
    steps = np.array([0, -1, 1, -columns, columns])
    pixels = frame.pixels.ravel()[steps[:, None, None] + (row * columns + column)]
    squares = (pixels[0] - pixels[1:].sum(axis=0) / 4).astype(np.float64) ** 2
    known, within = np.isfinite(squares), np.abs(along) < half
    inside, flanks = squares[known & within], squares[known & ~within]
    if not (inside.size and flanks.size):
        return 0.0
    # A hit in a flank must not hide one on the event.
    usual = np.minimum(flanks, _HIT * max(quantile(flanks) * SIGMA_OF_MAD**2, _WHITE)).mean()
    length = max(event.length, _POINT * fwhm)
    light = event.height**2 * length * np.sum(cross_section(across, fwhm) ** 2)
    smooth = (_SHARP_SHARE + _UNDERSAMPLED * (2 / fwhm) ** 4) * light
    error = _CORRELATED * max(usual, 1e-6) * math.sqrt(2 * inside.size)
    return float((inside.sum() - usual * inside.size - smooth) / error)
