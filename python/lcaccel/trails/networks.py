"""The paper's two stages: a U-Net that predicts the excess flux, and a classifier on its output.

Both presets take strips in units of the sky's noise, with trails along the rows and NaN where
nothing is known, and return the excess at half resolution and the log-odds of a burst.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from lcaccel.errors import InputError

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

    def forward(self, strips: Tensor, fwhm: Tensor) -> tuple[Tensor, Tensor]:
        patch = functional.avg_pool2d(strips.nan_to_num()[:, None], 2).clamp(min=0).log1p()
        excess = self.core(patch)
        classes = self.classifier(excess).flatten(1)
        return excess[:, 0].float(), (classes[:, 1] - classes[:, 0]).float()


class Slim(nn.Module):
    """Small networks that judge the middle of a narrow strip.

    Every pixel reaches the core, folded 4x4 into channels, because sharpness is what tells a
    cosmic ray from a burst. Beside the excess the core draws a map of its confidence.
    """

    def __init__(self) -> None:
        super().__init__()
        self.rows, self.columns = 32, 320
        self.core = UNet(
            inputs=32,
            down=(32, 48, 64, 64),
            up=(48, 32, 16),
            outputs=8,
            pools=[(2, 2), (2, 2), (2, 4)],
            dropout=0.0,
        )
        self.classifier = nn.Sequential(
            nn.Conv2d(2, 16, 4, stride=2),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(16 * 3 * 7, 32),
            nn.ReLU(),
            nn.Linear(32, 1),
        )

    def forward(self, strips: Tensor, fwhm: Tensor) -> tuple[Tensor, Tensor]:
        maps = functional.pixel_shuffle(self.core(_features(strips, fwhm)), 2)
        odds = self.classifier(maps[:, :, 4:12, 72:88])
        return maps[:, 0].float(), odds[:, 0].float()


def build(preset: str) -> Slim | Thomas18:
    """Return untrained networks."""
    if preset not in PRESETS:
        raise InputError(f"preset must be one of {', '.join(PRESETS)}, not {preset!r}")
    return Slim() if preset == "slim" else Thomas18()


def _block(inputs: int, outputs: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for width in (inputs, outputs):
        layers += [nn.Conv2d(width, outputs, 3, padding=1), nn.ReLU(True), nn.BatchNorm2d(outputs)]
    return nn.Sequential(*layers)


def _compress(x: Tensor) -> Tensor:
    return torch.copysign((x.abs() + 1).log(), x)


def _fold(x: Tensor, rows: int, columns: int) -> Tensor:
    """Move blocks of (strip, row, column) into channels."""
    blocks = x.reshape(x.shape[0], x.shape[1] // rows, rows, x.shape[2] // columns, columns)
    return blocks.permute(0, 2, 4, 1, 3).flatten(1, 2)


def _halve(x: Tensor) -> Tensor:
    pairs = x[:, 0::2] + x[:, 1::2]
    return (pairs[:, :, 0::2] + pairs[:, :, 1::2]) / 4


def _blur(size: int, sigma: float, like: Tensor) -> Tensor:
    """Return the matrix of a Gaussian filter that keeps unit noise."""
    place = torch.arange(size, device=like.device)
    # The floor keeps the far weights from becoming denormal numbers, which are slow.
    weights = (-0.5 * ((place[:, None] - place) / sigma) ** 2).clamp(min=-30).exp()
    return weights / weights.square().sum(0).sqrt()


def _features(strips: Tensor, fwhm: Tensor) -> Tensor:
    """Return the strip, its departure from each row's median, and matched filters of that."""
    count, rows, columns = strips.shape
    steady = strips.reshape(count, rows, -1, 16).mean(3).nanmedian(2, keepdim=True)[0].nan_to_num()
    nearby = functional.max_pool1d(steady.transpose(1, 2), 5, 1, 2).transpose(1, 2)
    # The atmosphere modulates a bright trail by more than its photon noise.
    residual = ((strips - steady) / (1 + (0.05 * nearby) ** 2).sqrt()).nan_to_num()
    sharp = _compress(residual * 0.5)
    half = _halve(sharp) * 6
    across = _blur(rows // 2, 0.9, strips).T @ half
    short = across @ _blur(columns // 2, 1.0, strips)
    medium = across @ _blur(columns // 2, 4.0, strips)[:, 1::2]
    long = across @ _blur(columns // 2, 12.0, strips)[:, 1::2]
    raw = _halve(strips)
    known = raw[:, None, ::2, ::2].isfinite().float()
    along = torch.linspace(-2, 2, columns // 4, device=strips.device).abs()
    off_axis = torch.linspace(-1, 1, rows // 4, device=strips.device).abs()
    channels = [
        _fold(sharp, 4, 4),
        _fold(_compress(raw.nan_to_num()), 2, 2),
        _fold(_compress(short * 0.3), 2, 2),
        _fold(_compress(medium * 0.3), 2, 1),
        _fold(_compress(long * 0.3), 2, 1),
        known,
        (2 * (fwhm / 4).log()).reshape(-1, 1, 1, 1).expand_as(known),
        along.expand_as(known),
        off_axis[:, None].expand_as(known),
    ]
    return torch.cat(channels, 1).contiguous(memory_format=torch.channels_last)
