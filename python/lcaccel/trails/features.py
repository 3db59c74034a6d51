"""What the networks see. Changing anything here needs new weights.

Strips are (strip, row, column), in units of the sky's noise, with trails along the rows and NaN
where nothing is known. Conditions are (strip, 5): the trails' FWHM in pixels; 1 to judge a burst
or -1 a dip; the flicker over 6 and over 24 pixels; and the trails' length, capped at `LONG`.

TorchScript cannot read a module's constants, so the numbers that functions use stand in them.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from lcaccel.trails.frame import Floats
from lcaccel.trails.track import BOXES, Track

LONG = 400.0  # pixels; no strip shows both ends of a longer trail


def conditions_of(track: Track, signs: Floats) -> Tensor:
    """Return the conditions of strips from one frame."""
    flicker = track.flicker_at(BOXES[0]), track.flicker_at(BOXES[2])
    rows = np.tile([track.fwhm, 1.0, *flicker, np.fmin(track.length, LONG)], (len(signs), 1))
    rows[:, 1] = np.sign(signs)
    return torch.from_numpy(rows).float()


def steady_trail(strips: Tensor, conditions: Tensor) -> Tensor:
    """Return each row's median, of 16 blocks, within 0.4 of a trail's length of the middle."""
    count, rows, columns = strips.shape
    blocks = strips.reshape(count, rows, 16, columns // 16).mean(3)
    distance = (torch.arange(16, device=strips.device) - 7.5).abs() * (columns // 16)
    far = distance > (0.4 * conditions[:, 4, None, None]).clamp(min=1.6 * (columns // 16))
    return blocks.masked_fill(far, torch.nan).nanmedian(2, keepdim=True)[0].nan_to_num()


def as_bursts(strips: Tensor, conditions: Tensor) -> Tensor:
    """Return the strips with dips mirrored about the steady trail, for networks without a sign."""
    mirrored = 2 * steady_trail(strips, conditions) - strips
    return torch.where(conditions[:, 1, None, None] < 0, mirrored, strips)


class StripMaps(nn.Module):
    """The core's input, with a cell for 4 x 4 pixels.

    The channels are each pixel's departure from the steady trail, over the noise and flicker
    together; the strip itself; three matched filters of the departure; and the conditions.
    """

    CHANNELS = 32
    across: Tensor
    along: Tensor

    def __init__(self, rows: int, columns: int) -> None:
        super().__init__()
        short, medium, long = (_blur(columns // 2, sigma) for sigma in (1.0, 4.0, 12.0))
        along = torch.cat([short, medium[:, 1::2], long[:, 1::2]], 1)
        self.register_buffer("across", _blur(rows // 2, 0.9).T.contiguous())
        self.register_buffer("along", along)

    def forward(self, strips: Tensor, conditions: Tensor) -> Tensor:
        columns = strips.shape[2]
        given = conditions[:, :, None, None]
        steady = steady_trail(strips, conditions)
        ridge = functional.max_pool1d(steady.transpose(1, 2), 5, 1, 2).transpose(1, 2)
        weight = 0.5 * given[:, 1] * (1 + (1.5 * given[:, 2] * ridge) ** 2).rsqrt()
        sharp = _compress(((strips - steady) * weight).nan_to_num())
        filtered = _compress(self.across @ (1.8 * _halve(sharp)) @ self.along)
        raw = _halve(strips)
        known = raw[:, None, ::2, ::2].isfinite().float()
        distance = torch.linspace(-1, 1, columns // 4, device=strips.device).abs()
        # Positive beyond where a trail through the middle could reach.
        beyond = (distance * (columns / 2) / given[:, 4:5] - 0.5).clamp(max=1)
        channels = [
            _fold(sharp, 4, 4),
            _fold(_compress(raw.nan_to_num()), 2, 2),
            _fold(filtered[:, :, : columns // 2], 2, 2),
            _fold(filtered[:, :, columns // 2 : 3 * columns // 4], 2, 1),
            _fold(filtered[:, :, 3 * columns // 4 :], 2, 1),
            known,
            (2 * (given[:, 0:1] / 4).log()).expand_as(known),
            given[:, 1:2].expand_as(known),
            (2 * beyond).expand_as(known),
        ]
        return torch.cat(channels, 1).contiguous(memory_format=torch.channels_last)


class BoxScores(nn.Module):
    """Matched filters for top hats of ten lengths in the middle of a strip, and the conditions.

    Of the PSF-weighted flux along the strip, let b be the mean in a top hat, and f1 and f2 those
    in its flanks. For each length the outputs are b - (f1 + f2) / 2 over the sky's noise, and
    over that and the flicker; the same for the less favourable flank; and the flanks' own S/N.
    """

    LENGTHS = (2, 4, 7, 11, 17, 26, 40, 60, 88, 128)
    OUTPUTS = 4 * len(LENGTHS) + 5
    windows: Tensor
    slow: Tensor

    def __init__(self, rows: int, columns: int) -> None:
        super().__init__()
        place = torch.arange(columns) - (columns - 1) / 2
        half = torch.tensor(self.LENGTHS) / 2
        # The hats' edges are as soft as a typical PSF's, and the flanks begin 5 pixels past them.
        hats = torch.sigmoid(half - place[:, None].abs())
        hats = hats * (hats > 1e-3)
        flanks = [
            (side * place[:, None] > half + 5) & (side * place[:, None] < 4 * half + 25)
            for side in (-1, 1)
        ]
        self.register_buffer("windows", torch.cat([hats, *(flank.float() for flank in flanks)], 1))
        self.register_buffer("slow", ((2 * half - BOXES[0]) / (BOXES[2] - BOXES[0])).clamp(0, 1))

    def forward(self, strips: Tensor, conditions: Tensor) -> Tensor:
        fwhm, sign, fast, slow, length = conditions[:, :, None].unbind(1)
        across = torch.arange(strips.shape[1], device=strips.device) - (strips.shape[1] - 1) / 2
        shape = (1 + (across / fwhm) ** 2) ** -3 * (across.abs() < 1.2 * fwhm)
        shape = shape / shape.square().sum(1, keepdim=True).sqrt()
        known = (shape[:, None].square() @ strips.isfinite().float())[:, 0]
        flux = (shape[:, None] @ strips.nan_to_num())[:, 0]
        weight = (known @ self.windows).clamp(min=0.1)
        box, before, after = ((flux @ self.windows) / weight).chunk(3, 1)
        variances = ((known @ self.windows.square()).clamp(min=0.1) / weight.square()).chunk(3, 1)
        flank_variance = (variances[1] + variances[2]) / 4
        sky = variances[0] + flank_variance
        host, step = (before + after) / 2, (before - after).abs() / 2
        change = sign * (box - host)
        total = sky + ((fast + self.slow * (slow - fast)) * host) ** 2
        scores = [
            change * sky.rsqrt(),
            change * total.rsqrt(),
            (change - step) * total.rsqrt(),
            host * flank_variance.rsqrt(),
        ]
        given = [2 * (fwhm / 4).log(), sign, (fast / 0.04).log(), (slow / 0.04).log()]
        given.append((length / 200).log())
        # Linear where the verdict is open, at a few sigma, and logarithmic far beyond.
        return torch.cat([2 * (torch.cat(scores, 1) / 6).asinh(), torch.cat(given, 1)], 1)


def _compress(x: Tensor) -> Tensor:
    return torch.copysign((x.abs() + 1).log(), x)


def _fold(x: Tensor, rows: int, columns: int) -> Tensor:
    """Move blocks of (strip, row, column) into channels."""
    blocks = x.reshape(x.shape[0], x.shape[1] // rows, rows, x.shape[2] // columns, columns)
    return blocks.permute(0, 2, 4, 1, 3).flatten(1, 2)


def _halve(x: Tensor) -> Tensor:
    pairs = x[:, 0::2] + x[:, 1::2]
    return (pairs[:, :, 0::2] + pairs[:, :, 1::2]) / 4


def _blur(size: int, sigma: float) -> Tensor:
    """Return the matrix of a Gaussian filter that keeps unit noise."""
    place = torch.arange(size)
    weights = (-0.5 * ((place[:, None] - place) / sigma) ** 2).exp()
    weights[weights < 1e-6] = 0  # Denormal numbers are slow.
    return weights / weights.square().sum(0).sqrt()
