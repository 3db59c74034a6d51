"""A trained classifier."""

import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcaccel.curves import Columns
from lcaccel.errors import InputError
from lcaccel.kernels.committee import Committee
from lcaccel.kernels.features import PAPER_FEATURES, feature_names
from lcaccel.native import core


def logit(probability: float) -> float:
    """Return the logarithm of the odds."""
    return math.log(probability / (1 - probability))


def memberships(ratio: NDArray[Any], varies: NDArray[Any]) -> NDArray[np.float64]:
    """Return how far curves belong to four kinds of non-event, as (kinds, curves).

    The kinds are variable stars, constant stars, and the mimics among each: those stars weighted by
    how often, at even odds, they are taken for events. `ratio` is a curve's likelihood as an event
    over that as a non-event, and `varies` its probability of varying if it is no event.
    """
    taken = ratio / (1 + ratio)
    return np.array([varies, 1 - varies, varies * taken, (1 - varies) * taken], np.float64)


def as_share(share: Any, name: str) -> float:
    """Return an argument that must be a share of curves."""
    if not isinstance(share, numbers.Real) or not 0 < float(share) < 1:
        raise InputError(f"{name} must be a number between 0 and 1, not {share!r}")
    return float(share)


class Background(NamedTuple):
    """The mean `memberships` of the non-events that a model was calibrated against."""

    variable: float
    constant: float
    variable_mimic: float
    constant_mimic: float

    def changes(self, variable_share: float) -> tuple[float, float]:
        """Return the factors by which another share changes the constant and the variable stars."""
        return (1 - variable_share) / self.constant, variable_share / self.variable


@dataclass(frozen=True, eq=False)
class Stage:
    """A committee, and the names of its inputs."""

    features: tuple[str, ...]
    committee: Committee

    def among(self, native: tuple[str, ...]) -> "core.Stage":
        """Return the committee, with the places of its inputs among some native features."""
        if unknown := [name for name in self.features if name not in native]:
            raise InputError(f"the model needs features that this version lacks: {unknown[:5]}")
        if not len(set(self.features)) == len(self.features) == self.committee.mean.size:
            raise InputError("the model does not name each of its inputs once")
        return core.Stage(self.committee.native, [native.index(name) for name in self.features])


@dataclass(frozen=True, eq=False)
class Model:
    """The paper's committee, or with a `screen`, a cascade.

    Attributes
    ----------
    name : str
    main : Stage
        Its first output is the logit of microlensing at `prior`. In a cascade the second serves
        only in training, and the rest score the `classes`.
    prior : float
        The share of curves that are events, for which the probabilities hold.
    screen : Stage, optional
        It has the same outputs, and passes the curves whose first reaches `threshold`.
    threshold : float
    least_bump : float
        A curve that scatters by its errors, with no bump, dip or high point this significant, is
        constant without the screen.
    classes : tuple of str
        What else a curve may be. The first is "constant".
    background : Background, optional
        The non-events for which the probabilities hold, if the model recorded them.
    training : mapping
        How the model was made.
    """

    name: str
    main: Stage
    prior: float
    screen: Stage | None = None
    threshold: float = 0.0
    least_bump: float = 0.0
    classes: tuple[str, ...] = ()
    background: Background | None = None
    training: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        as_share(self.prior, "prior")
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
        for share in self.background or ():
            as_share(share, "each share of the background")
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
        if self.background or self.least_bump:  # a model without them keeps the digest that it had
            settings += [*(self.background or ()), float(self.least_bump)]
        summary = hashlib.sha256(repr(settings).encode())
        for stage in self.stages.values():
            summary.update(" ".join(stage.features).encode())
            for array in stage.committee.arrays().values():
                summary.update(array.tobytes())
        return summary.hexdigest()[:16]

    def score(
        self, columns: Columns, prior: Any, variable_share: float | None, threads: int
    ) -> dict[str, Any]:
        """Return the columns of one native pass, and the ``quick_fits`` of any candidates.

        `prior` is a number, or one for each curve.
        """
        shift = np.log(prior / (1 - prior)) - logit(self.prior)
        if self.screen is None:
            return core.classify_paper(columns, self._native[0], shift, threads)
        constant = variable = 1.0
        if variable_share is not None and self.background is not None:
            constant, variable = self.background.changes(variable_share)
        main, screen = self._native
        cuts = self.least_bump, self.threshold
        return core.classify_cascade(
            columns, screen, main, *cuts, shift, constant, variable, threads
        )

    @cached_property
    def _native(self) -> tuple["core.Stage", ...]:
        if self.screen is None:
            return (self.main.among(PAPER_FEATURES),)
        return self.main.among(feature_names()), self.screen.among(feature_names(screen=True))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_native"}
