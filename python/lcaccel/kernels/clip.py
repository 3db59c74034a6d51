"""Rejecting outliers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcaccel.checks import counting, one_of, positive
from lcaccel.curves import LightCurves
from lcaccel.kernels.common import within_limit
from lcaccel.native import core
from lcaccel.threads import thread_count

_MOST_ITERATIONS = 1000


@dataclass(frozen=True, eq=False)
class Clipped:
    """The outcome of clipping. ``clipped[i]`` is the part of `mask` for curve `i`.

    Attributes
    ----------
    mask : bool array, shape (points,)
        True where a point was rejected or was unusable, in the order of ``source.value``.
    source : LightCurves
        The curves that were clipped.
    """

    mask: NDArray[np.bool_]
    source: LightCurves

    @cached_property
    def curves(self) -> LightCurves:
        """The curves without the masked points."""
        return self.source.where(~self.mask)

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, i: int) -> NDArray[np.bool_]:
        offsets = self.source.offsets
        return self.mask[offsets[:-1][i] : offsets[1:][i]]


def sigma_clip(
    curves: Any,
    sigma: float = 3.0,
    *,
    sigma_lower: float | None = None,
    sigma_upper: float | None = None,
    maxiters: int | None = 5,
    cenfunc: str = "median",
    threads: int | None = None,
    **column_overrides: Any,
) -> Clipped:
    """Reject values far from their band's centre, iteratively, as `astropy.stats.sigma_clip` does.

    This removes a microlensing event along with the outliers, so use it to find a baseline, and
    `clip_isolated` to clean a curve.

    Parameters
    ----------
    curves : LightCurves or any container that `classify` takes
    sigma, sigma_lower, sigma_upper : float
        How many standard deviations from the centre a value may lie.
    maxiters : int or None
        The most iterations, up to 1,000, which is also what None means.
    cenfunc : {"median", "mean"}
    threads : int, optional

    Examples
    --------
    >>> curves = LightCurves(range(12), flux=[1, 2] * 5 + [40, 1])
    >>> sigma_clip(curves).mask.nonzero()[0].tolist()
    [10]
    """
    source = within_limit(curves, column_overrides)
    sigma = positive(sigma, "sigma")
    mask = core.sigma_clip(
        source.columns,
        sigma if sigma_lower is None else positive(sigma_lower, "sigma_lower"),
        sigma if sigma_upper is None else positive(sigma_upper, "sigma_upper"),
        _MOST_ITERATIONS if maxiters is None else counting(maxiters, "maxiters", _MOST_ITERATIONS),
        one_of(cenfunc, "cenfunc", ("median", "mean")) == "median",
        thread_count(threads),
    )
    return Clipped(mask, source)


def clip_isolated(
    curves: Any, sigma: float = 3.0, *, threads: int | None = None, **column_overrides: Any
) -> Clipped:
    """Reject lone points `sigma` errors above both neighbours in their band, or below both.

    The errors are first scaled to the band's point-to-point scatter, so they may be wrong by a
    factor, or absent. A sharp peak is spared, because its neighbours climb towards it. So are the
    first and last points, which have one neighbour.

    Parameters
    ----------
    curves : LightCurves or any container that `classify` takes
    sigma : float
    threads : int, optional

    Examples
    --------
    >>> spike = [0, 1] * 9 + [30, 1, 0] + [1, 0] * 9
    >>> peak = [0, 1] * 8 + [4, 12, 30, 12, 4] + [1, 0] * 9
    >>> [int(mask.sum()) for mask in clip_isolated(LightCurves(range(39), flux=[spike, peak]))]
    [1, 0]
    """
    source = within_limit(curves, column_overrides)
    mask = core.clip_isolated(source.columns, positive(sigma, "sigma"), thread_count(threads))
    return Clipped(mask, source)
