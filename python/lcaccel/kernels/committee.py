"""A committee of small multi-layer perceptrons."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lcaccel.arrays import as_floats
from lcaccel.checks import one_of
from lcaccel.errors import InputError
from lcaccel.native import core
from lcaccel.threads import thread_count

MAX_WEIGHTS = 4_000_000
_MOST_UNITS = 65_536  # in one layer, over all members


class Committee:
    """Networks of one shape, with an activation after every layer but the last.

    Parameters
    ----------
    layers : sequence of (weight, bias)
        Of shapes (members, outputs, inputs) and (members, outputs).
    activation : {"logistic", "relu"}
    mean, deviation : arrays, shape (inputs,), optional
        The inputs become ``(x - mean) / deviation``.
    softness : array, shape (inputs,), optional
        If given, `x` is first replaced by ``sign(x) * log1p(abs(x) / softness)``, and the
        normalised inputs are limited to 6 deviations.

    Examples
    --------
    >>> committee = Committee([([[[1.0, 1.0]], [[1.0, -1.0]]], [[0.0], [0.0]])])
    >>> committee.logits([[2.0, 1.0]]).ravel().tolist()
    [3.0, 1.0]
    """

    def __init__(
        self,
        layers: Sequence[tuple[ArrayLike, ArrayLike]],
        *,
        activation: str = "logistic",
        mean: ArrayLike | None = None,
        deviation: ArrayLike | None = None,
        softness: ArrayLike | None = None,
    ) -> None:
        self.layers = tuple((_finite(w, "a weight"), _finite(b, "a bias")) for w, b in layers)
        if not 1 <= len(self.layers) <= 64 or any(w.ndim != 3 for w, _ in self.layers):
            raise InputError(
                "give 1 to 64 layers, with weights of shape (members, outputs, inputs)"
            )
        members, _, inputs = self.layers[0][0].shape
        units = members * max(16, *(max(w.shape[1:]) for w, _ in self.layers))
        if sum(w.size for w, _ in self.layers) > MAX_WEIGHTS or units > _MOST_UNITS:
            raise InputError(
                f"a committee may have {MAX_WEIGHTS:,} weights, and {_MOST_UNITS:,} units a layer"
            )
        self.activation = one_of(activation, "activation", ("logistic", "relu"))
        self.mean = _finite(np.zeros(inputs) if mean is None else mean, "mean")
        self.deviation = _scale(np.ones(inputs) if deviation is None else deviation, "deviation")
        self.softness = None if softness is None else _scale(softness, "softness")
        try:
            self.native = core.Committee(
                self.mean, self.deviation, self.softness, self.layers, activation == "relu"
            )
        except ValueError as error:
            raise InputError(str(error)) from error

    def logits(self, x: ArrayLike, *, threads: int | None = None) -> NDArray[np.float32]:
        """Return the last layer for rows of inputs, with shape (rows, members, outputs)."""
        rows = as_floats(x, "x")
        if rows.shape[1:] != self.mean.shape:
            raise InputError(f"x must have shape (rows, {self.mean.size}), not {rows.shape}")
        return self.native.forward(rows, thread_count(threads))

    def __call__(self, x: ArrayLike, *, threads: int | None = None) -> NDArray[np.float32]:
        """Return the members' mean logistic output, with shape (rows, outputs)."""
        logits = np.maximum(self.logits(x, threads=threads), -80)
        mean: NDArray[np.float32] = (1 / (1 + np.exp(-logits))).mean(axis=1)
        return mean

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Return the committee as named arrays, for `from_arrays`."""
        named = {"activation": np.array(self.activation), "mean": self.mean}
        named["deviation"] = self.deviation
        if self.softness is not None:
            named["softness"] = self.softness
        for depth, (weight, bias) in enumerate(self.layers):
            named |= {f"weight{depth}": weight, f"bias{depth}": bias}
        return named

    @classmethod
    def from_arrays(cls, named: dict[str, NDArray[Any]]) -> "Committee":
        """Return the committee that gave these `arrays`."""
        depth = sum(name.startswith("weight") for name in named)
        return cls(
            [(named[f"weight{i}"], named[f"bias{i}"]) for i in range(depth)],
            activation=str(named["activation"]),
            mean=named["mean"],
            deviation=named["deviation"],
            softness=named.get("softness"),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Committee.from_arrays, (self.arrays(),)


def _finite(values: ArrayLike, name: str) -> NDArray[np.float32]:
    array = as_floats(values, name)
    if not (np.abs(array) < 1e15).all():
        raise InputError(f"{name} is NaN or too large")
    frozen = np.array(array, np.float32, ndmin=1)
    frozen.setflags(write=False)
    return frozen


def _scale(values: ArrayLike, name: str) -> NDArray[np.float32]:
    array = _finite(values, name)
    if not (array > 1e-15).all():
        raise InputError(f"{name} must be positive")
    return array
