"""A committee in torch, trained as one batched network."""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from lcaccel.errors import require
from lcaccel.kernels.committee import Committee

if TYPE_CHECKING:
    import torch
else:
    torch = require("torch", extra="torch")

__all__ = ["Members", "torch"]


class Members:
    """The trainable weights of a committee, and the scaling of its inputs."""

    def __init__(
        self,
        x: NDArray[np.float32],
        sizes: Sequence[int],
        members: int,
        *,
        activation: str,
        compress: bool,
        generator: "torch.Generator",
    ) -> None:
        self.activation = activation
        self._scaling: dict[str, Any] = {}
        if compress:
            # A feature is about linear up to its lower quartile, and logarithmic above.
            sizes_seen = [np.abs(column[column != 0]) for column in x[:: 1 + len(x) // 50_000].T]
            softness = np.array(
                [np.quantile(s, 0.25) if s.size else 1 for s in sizes_seen], np.float32
            )
            self._scaling["softness"] = np.maximum(softness, 1e-4)
            x = np.sign(x) * np.log1p(np.abs(x) / self._scaling["softness"])
        self._scaling |= {
            "mean": x.mean(axis=0, dtype=float),
            "deviation": x.std(axis=0, dtype=float) + 1e-6,
        }
        self.parameters = []
        for inputs, outputs in itertools.pairwise((x.shape[1], *sizes)):
            weight = torch.randn(members, inputs, outputs, generator=generator) / inputs**0.5
            self.parameters += [
                weight.requires_grad_(),
                torch.zeros(members, 1, outputs, requires_grad=True),
            ]

    def normalized(self, x: NDArray[np.float32]) -> "torch.Tensor":
        """Return the inputs as the first layer sees them, by the native code that will run it."""
        width = x.shape[1]
        identity = Committee([(np.eye(width)[None], np.zeros((1, width)))], **self._scaling)
        return torch.from_numpy(identity.logits(x)[:, 0])

    def __call__(self, x: "torch.Tensor") -> "torch.Tensor":
        """Return the logits, (members, rows, outputs), for normalised (members, rows, inputs)."""
        activate = torch.relu if self.activation == "relu" else torch.sigmoid
        for depth in range(0, len(self.parameters), 2):
            weight, bias = self.parameters[depth : depth + 2]
            x = torch.baddbmm(bias, activate(x) if depth else x, weight)
        return x

    def committee(self, *, slope: float = 1, shift: float = 0) -> Committee:
        """Return the native committee, with its first output times `slope`, plus `shift`."""
        arrays = [parameter.detach().numpy().copy() for parameter in self.parameters]
        arrays[-2][..., 0] *= slope
        arrays[-1][..., 0] = arrays[-1][..., 0] * slope + shift
        layers = [
            (w.transpose(0, 2, 1), b[:, 0]) for w, b in zip(arrays[::2], arrays[1::2], strict=True)
        ]
        return Committee(layers, activation=self.activation, **self._scaling)
