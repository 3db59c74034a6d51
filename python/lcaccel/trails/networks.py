"""The paper's two stages: a U-Net that predicts the excess flux, and a classifier on its output.

Both presets take strips and their conditions, as `features` describes them. They return
ln(1 + the light gained by a burst, or lost in a dip) at half resolution, and the log-odds.
`inputs` has no weights, and `judge` is the rest, which training may run in half precision.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from lcaccel.checks import one_of
from lcaccel.trails.features import BoxScores, StripMaps, as_bursts

PRESETS = ("slim", "thomas18")


class UNet(nn.Module):
    """Blocks of 2 x (3x3 convolution, ReLU, batch norm), max pooling and bilinear upsampling."""

    def __init__(
        self,
        *,
        inputs: int,
        down: Sequence[int],
        up: Sequence[int],
        outputs: int,
        pools: Sequence[tuple[int, int]],
        dropout: float,
    ) -> None:
        super().__init__()
        self.first = _block(inputs, down[0])
        self.down = nn.ModuleList(
            nn.Sequential(nn.MaxPool2d(pool), _block(before, after), nn.Dropout(dropout))
            for pool, before, after in zip(pools, down, down[1:], strict=False)
        )
        below = [down[-1], *up]
        self.up = nn.ModuleList(
            _block(deep + skip, width)
            for deep, skip, width in zip(below, down[-2::-1], up, strict=False)
        )
        self.last = nn.Conv2d(up[-1], outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        x = self.first(x)
        skips: list[Tensor] = []
        for block in self.down:
            skips.append(x)
            x = block(x)
        for block in self.up:
            skip = skips.pop()
            x = functional.interpolate(x, [skip.shape[2], skip.shape[3]], mode="bilinear")
            x = block(torch.cat([skip, x], 1))
        return torch.as_tensor(self.last(x))


class Thomas18(nn.Module):
    """The networks of Thomas & Kahn (2018), on ln(1 + x) of a patch binned 2x2."""

    def __init__(self) -> None:
        super().__init__()
        self.rows, self.columns = 512, 512
        self.core = UNet(
            inputs=1,
            down=(64, 128, 256, 256),
            up=(128, 64, 32),
            outputs=1,
            pools=[(2, 2)] * 3,
            dropout=0.1,
        )
        self.classifier = nn.Sequential(
            nn.AvgPool2d(16, stride=8),
            nn.Conv2d(1, 16, 7, stride=4, padding=2),
            nn.ReLU(),
            nn.MaxPool2d(8),
            nn.Conv2d(16, 2, 1),
        )

    def forward(self, strips: Tensor, conditions: Tensor) -> tuple[Tensor, Tensor]:
        return self.judge(self.inputs(strips, conditions))

    def inputs(self, strips: Tensor, conditions: Tensor) -> list[Tensor]:
        patch = as_bursts(strips, conditions).nan_to_num()
        return [functional.avg_pool2d(patch[:, None], 2).clamp(min=0).log1p()]

    def judge(self, inputs: list[Tensor]) -> tuple[Tensor, Tensor]:
        excess = self.core(inputs[0])
        classes = self.classifier(excess).flatten(1)
        return excess[:, 0].float(), (classes[:, 1] - classes[:, 0]).float()


class Slim(nn.Module):
    """Small networks that judge the middle of a narrow strip.

    Every pixel reaches the core, folded 4x4 into channels, because sharpness is what tells a
    cosmic ray from a burst. Beside the excess the core draws a map of its confidence. The
    classifier sees the middle of both, and the matched filters of `BoxScores`.
    """

    def __init__(self) -> None:
        super().__init__()
        self.rows, self.columns = 24, 256
        self.maps = StripMaps(self.rows, self.columns)
        self.boxes = BoxScores(self.rows, self.columns)
        self.core = UNet(
            inputs=StripMaps.CHANNELS,
            down=(16, 32, 48, 48),
            up=(32, 32, 16),
            outputs=8,
            pools=[(2, 2), (3, 2), (1, 4)],
            dropout=0.0,
        )
        self.reader = nn.Sequential(nn.Conv2d(2, 16, 4, stride=2), nn.ReLU(), nn.Flatten())
        self.classifier = nn.Sequential(
            nn.Linear(16 * 3 * 7 + BoxScores.OUTPUTS, 96),
            nn.ReLU(),
            nn.Linear(96, 48),
            nn.ReLU(),
            nn.Linear(48, 1),
        )

    def forward(self, strips: Tensor, conditions: Tensor) -> tuple[Tensor, Tensor]:
        return self.judge(self.inputs(strips, conditions))

    def inputs(self, strips: Tensor, conditions: Tensor) -> list[Tensor]:
        return [self.maps(strips, conditions), self.boxes(strips, conditions)]

    def judge(self, inputs: list[Tensor]) -> tuple[Tensor, Tensor]:
        maps, boxes = inputs
        drawn = functional.pixel_shuffle(self.core(maps), 2)
        middle = self.reader(drawn[:, :, 2:10, 56:72]).float()
        odds = self.classifier(torch.cat([middle, boxes], 1))
        return drawn[:, 0].float(), odds[:, 0].float()


def build(preset: str) -> Slim | Thomas18:
    """Return untrained networks."""
    return Slim() if one_of(preset, "preset", PRESETS) == "slim" else Thomas18()


def _block(inputs: int, outputs: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for width in (inputs, outputs):
        layers += [nn.Conv2d(width, outputs, 3, padding=1), nn.ReLU(True), nn.BatchNorm2d(outputs)]
    return nn.Sequential(*layers)
