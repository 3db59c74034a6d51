"""Which planes of a FITS file are images of the sky, and which pixels the others flag as bad."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcaccel.errors import InputError

# How the names of the planes that accompany an image begin, or a word of them does. A variance
# plane would show every burst again.
_MASKS = ("MASK", "MSK", "DQ", "BPM", "FLAG")
_WEIGHTS = ("WEIGHT", "WHT", "WGT", "IVAR", "INVVAR")
_ERRORS = ("VAR", "ERR", "SIGMA", "UNCERT", "RMS", "NOISE", "STAT")
# Rubin's header names each bit, and most describe good pixels: DETECTED covers every trail.
_BAD_BITS = ("BAD", "SAT", "INTRP", "CR", "NO_DATA", "UNMASKEDNAN")


def is_companion(hdu: Any) -> bool:
    """Whether a plane is an image's mask, weight or error."""
    return _is_named(hdu, _MASKS + _WEIGHTS + _ERRORS)


def bad_pixels(hdus: Any, index: int, images: list[int], name: str) -> NDArray[np.bool_] | None:
    """Return what an image's mask planes flag, or its weight planes give no weight."""
    bad = None
    for other in images:
        plane = hdus[other]
        flags = _is_named(plane, _MASKS)
        if not (flags or _is_named(plane, _WEIGHTS)) or _owner(hdus, other, images) != index:
            continue
        found = _flagged(plane) if flags else ~(plane.data > 0)
        del plane.data
        if found.all():  # A constant plane is a placeholder, and tells no pixel from another.
            continue
        if np.count_nonzero(found) > found.size / 2:
            raise InputError(
                f"{name}: the plane {plane.name} marks {found.mean():.0%} of the pixels as bad; "
                "if it means something else, pass a masked array, or remove the plane"
            )
        bad = found if bad is None else bad | found
    return bad


def _is_named(hdu: Any, starts: tuple[str, ...]) -> bool:
    return any(word.startswith(starts) for word in re.split("[^A-Z]+", hdu.name.upper()))


def _owner(hdus: Any, companion: int, images: list[int]) -> int | None:
    """Return the image of its shape that a plane belongs to: by EXTVER, or else the one before."""
    plane = hdus[companion]
    alike = [i for i in images if hdus[i].shape == plane.shape and not is_companion(hdus[i])]
    same = [i for i in alike if hdus[i].ver == plane.ver] or alike
    return max((i for i in same if i < companion), default=next(iter(same), None))


def _flagged(plane: Any) -> NDArray[np.bool_]:
    header = plane.header
    bits = [header[key] for bit in _BAD_BITS if (key := f"MP_{bit}") in header]
    if bits and plane.data.dtype.kind in "iu":
        return np.asarray(plane.data.astype(np.int64) & sum(1 << bit for bit in bits) != 0)
    return np.asarray(plane.data != 0)
