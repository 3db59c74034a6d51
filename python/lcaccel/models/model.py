"""A trained classifier."""

import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcaccel.curves import Columns
from lcaccel.errors import InputError
from lcaccel.kernels.committee import Committee
from lcaccel.kernels.features import PAPER_FEATURES, feature_names
from lcaccel.native import core

# Score in the C++.
_SCORE = np.dtype(
    [("t0", "f8")]
    + [(name, "f4") for name in ("probability", "spread", "t_E", "u0")]
    + [("n_points", "u4"), ("status", "u1"), ("other_class", "u1")]
    + [("ongoing", "?"), ("anomalous", "?")]
)


def logit(probability: float) -> float:
    """Return the logarithm of the odds."""
    return math.log(probability / (1 - probability))


def as_prior(prior: Any) -> float:
    """Return an argument that must be a share of curves."""
    if not isinstance(prior, numbers.Real) or not 0 < float(prior) < 1:
        raise InputError(f"prior must be a number between 0 and 1, not {prior!r}")
    return float(prior)


@dataclass(frozen=True, eq=False)
class Stage:
    """A committee, and the names of its inputs."""

    features: tuple[str, ...]
    committee: Committee

    def taking(self, native: tuple[str, ...]) -> "core.Committee":
        """Return the committee as a function of the features that the native pass computes."""
        if unknown := [name for name in self.features if name not in native]:
            raise InputError(f"the model needs features that this version lacks: {unknown[:5]}")
        if not len(set(self.features)) == len(self.features) == self.committee.mean.size:
            raise InputError("the model does not name each of its inputs once")
        positions = [native.index(name) for name in self.features]
        return self.committee.with_inputs(positions, len(native)).native


@dataclass(frozen=True, eq=False)
class Model:
    """The paper's committee, or with a `screen`, a cascade.

    Attributes
    ----------
    name : str
    main : Stage
        Its first output is the logit of microlensing at `prior`. In a cascade the second is the
        logit of a departure from a point lens, and the rest score the `classes`.
    prior : float
        The share of curves that are events, for which the probabilities hold.
    screen : Stage, optional
        It has the same outputs, and passes the curves whose first reaches `threshold`.
    threshold : float
    classes : tuple of str
        What else a curve may be. The first is "constant".
    training : mapping
        How the model was made.
    """

    name: str
    main: Stage
    prior: float
    screen: Stage | None = None
    threshold: float = 0.0
    classes: tuple[str, ...] = ()
    training: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        as_prior(self.prior)
        outputs = 1 if self.screen is None else 2 + len(self.classes)
        if any(
            s.committee.layers[-1][1].size != outputs * len(s.committee.layers[-1][0])
            for s in self.stages.values()
        ):
            raise InputError(f"the model's networks must have {outputs} outputs")
        if self.screen is not None and not (
            0 < len(self.classes) < 250 and self.threshold < math.inf
        ):
            raise InputError("a cascade needs its classes and its threshold")
        _ = self._native

    @property
    def stages(self) -> dict[str, Stage]:
        """The model's networks, by name."""
        return {"main": self.main} | ({} if self.screen is None else {"screen": self.screen})

    @cached_property
    def digest(self) -> str:
        """A hash of everything that the scores depend on."""
        import hashlib  # slow to import

        settings = [float(self.prior), float(self.threshold), *self.classes]
        summary = hashlib.sha256(repr(settings).encode())
        for stage in self.stages.values():
            summary.update(" ".join(stage.features).encode())
            for array in stage.committee.arrays().values():
                summary.update(array.tobytes())
        return summary.hexdigest()[:16]

    def score(self, columns: Columns, prior: float, threads: int) -> NDArray[np.void]:
        """Return a record for each curve, from one native pass."""
        shift = logit(prior) - logit(self.prior)
        if self.screen is None:
            return core.classify_paper(columns, self._native[0], shift, threads).view(_SCORE)
        main, screen = self._native
        # At a higher prior, weaker candidates can reach a verdict, so the screen must pass them.
        threshold = self.threshold - max(shift, 0)
        return core.classify_cascade(columns, screen, main, threshold, shift, threads).view(_SCORE)

    @cached_property
    def _native(self) -> tuple["core.Committee", ...]:
        if self.screen is None:
            return (self.main.taking(PAPER_FEATURES),)
        return self.main.taking(feature_names()), self.screen.taking(feature_names(screen=True))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_native"}
