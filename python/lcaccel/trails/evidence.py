"""What an event's fit and its host add to the networks' log-odds.

Training crowds its patches with cosmic rays, satellites and trails that meet, at ten to thirty
times their usual number, but it cannot crowd them with noise. So the threshold, which noise sets,
is too strict for an event that is too significant to be noise, by about the logarithm of that.
"""

import math

from lcaccel.trails.features import LONG
from lcaccel.trails.frame import Frame
from lcaccel.trails.measure import Event
from lcaccel.trails.sharpness import sharpness
from lcaccel.trails.stars import Star
from lcaccel.trails.track import Track

MOST_SUPPORT = 2.7  # log-odds
_OPEN_SUPPORT = 0.6  # the same, where two trails may still be meeting
# Noise has far fewer chances to make a burst on a clear star's trail than on the whole sky.
_HOSTED_SUPPORT, _CLEAR_FLUX = 1.2, 4.0
_NOISE, _NO_NOISE = 6.0, 8.0  # significances; noise reaches the first about once a Rubin CCD
_NO_KNOT = 14.0  # in place of the second: bent trails cross, and faint ones make knots of 8 to 11
# By how much a star's `fill` may differ from 1: always, and at a significance of 1.
_STAR_FILL, _FILL_ERROR = 0.13, 0.4
_SMOOTH = 1.5  # the `sharpness` that 19 in 20 weak bursts keep under
SAME_LEVEL = 0.15  # the share by which the two sides of one trail may differ
_OVERLAP = 1.6  # the most that an overlap adds to a trail, with room for the noise
_ON_TRAIL = 12.0  # the most that an event is believed to top a flank of a bent trail by
_CROSSING = 5.0  # FWHM over which a streak at a shallow angle lies on a trail
_COMMON_FLUX = 12.0  # Trails fainter than this are so many that two of one flux often meet.


def most_support(track: Track, event: Event) -> float:
    """Return a bound on `weigh` that needs no host."""
    return max(_earned(track, event), _HOSTED_SUPPORT * (event.sign > 0))


def _earned(track: Track, event: Event) -> float:
    """Return what an event could earn, by its significance and by having the PSF's width."""
    if abs(event.fill - 1) > _STAR_FILL + _FILL_ERROR / event.significance:
        return 0.0
    sure = _NO_KNOT if track.spread * track.length / 2 > track.fwhm else _NO_NOISE
    return MOST_SUPPORT * min(max((event.significance - _NOISE) / (sure - _NOISE), 0), 1)


def support(track: Track, event: Event, star: Star | None) -> float:
    """Return what an event earns: all that it could, unless two trails may meet there."""
    share = 1 if _is_on_one_trail(track, event, star) else _OPEN_SUPPORT / MOST_SUPPORT
    return share * _earned(track, event)


def weigh(frame: Frame, track: Track, event: Event, flux: float, star: Star | None) -> float:
    """Return all that is added for an event whose host has this flux and star.

    That is its `support`, less one for each sigma by which a burst is too sharp.
    """
    added = support(track, event, star)
    if event.sign < 0:
        return added
    if star is not None and flux > _CLEAR_FLUX * track.grain:
        added = max(added, _HOSTED_SUPPORT)
    return added - max(sharpness(frame, track.fwhm, event) - _SMOOTH, 0)


def _is_on_one_trail(track: Track, event: Event, star: Star | None) -> bool:
    """Whether an overlap, a gap and a crossing streak are all ruled out.

    They are if the event outshines the trail at its side, which an overlap cannot, or lies within
    one star's trail. Long trails seldom meet as exactly as an unresolved burst would need, and the
    two sides of a gap are seldom equally bright.
    """
    short, (low, high) = track.length < LONG, sorted((event.before, event.after))
    # Short trails are often crowded, so there it is enough that some star covers the event.
    within = star is not None and (math.isfinite(star.doubt) or short)
    if event.sign < 0:
        return within or low > max((1 - SAME_LEVEL) * high, _COMMON_FLUX * track.grain)
    if event.height > _OVERLAP * high:
        # A strip that leaves its bent trail sees sky in both flanks.
        return within or not track.spread or low > event.height / _ON_TRAIL
    if short:
        return within
    return event.length < (_CROSSING if within else 1) * track.fwhm
