"""What a fit assumes before it sees the data."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass

from lcaccel.checks import one_of, positive
from lcaccel.errors import InputError
from lcaccel.native import core

MODELS = ("point_lens", "finite_source", "parallax")
_NOISES = ("correlated", "white")

Blending = float | tuple[float, float] | None


@dataclass(frozen=True, kw_only=True)
class LensPrior:
    """The priors of `fit`. docs/fitting.md gives their formulas.

    Attributes
    ----------
    t_E, t_E_dex : float
        The centre, in days, and the scale of a Student's t distribution in log10(t_E). The defaults
        suit the Galactic bulge. ``t_E=None`` removes it.
    geometric : bool
        Whether t0 and u0 are uniform, as they are on the sky, and rho and pi_E have weak priors.
    source_below_baseline : bool
        Whether a source brighter than the whole baseline is disfavoured. Difference fluxes, which
        have no baseline, are exempt.

    Examples
    --------
    >>> LensPrior(t_E=60).t_E_dex
    0.5
    """

    t_E: float | None = 22.0
    t_E_dex: float = 0.5
    geometric: bool = True
    source_below_baseline: bool = True

    def __post_init__(self) -> None:
        if self.t_E is not None:
            positive(self.t_E, "the prior's t_E")
        positive(self.t_E_dex, "t_E_dex")


DEFAULT_PRIOR = LensPrior()
_NO_PRIOR = LensPrior(t_E=None, geometric=False, source_below_baseline=False)


def native_options(
    model: str = "point_lens",
    prior: LensPrior | None = DEFAULT_PRIOR,
    blending: Blending = None,
    noise: str = "correlated",
) -> "core.FitOptions":
    """Check a fit's options, and return them as the native core takes them."""
    prior = _NO_PRIOR if prior is None else prior
    if not isinstance(prior, LensPrior):
        raise InputError(f"prior must be a LensPrior or None, not {prior!r}")
    return core.FitOptions(
        getattr(core.LensModel, one_of(model, "model", MODELS)),
        prior.t_E or 0.0,
        prior.t_E_dex,
        prior.geometric,
        prior.source_below_baseline,
        None if blending is None else source_shares(blending),
        one_of(noise, "noise", _NOISES) == "correlated",
    )


def source_shares(blending: Blending) -> tuple[float, float]:
    """Return the least and the most of the baseline that the source may give."""
    ends: Sequence[object] = blending if isinstance(blending, tuple | list) else [blending] * 2
    known = [float(end) for end in ends if isinstance(end, numbers.Real)]
    if len(ends) != 2 or len(known) != 2 or not -math.inf < known[0] <= known[1] <= 1:
        raise InputError(
            "blending must be the blend's share of the baseline, at most 1, or its least and its "
            f"most, not {blending!r}"
        )
    if known[0] == 1:
        raise InputError("blending=1 leaves no source; an unblended star has blending=0")
    return 1 - known[1], 1 - known[0]
