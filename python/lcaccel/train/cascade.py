"""Training the default kind of model: a committee, its calibration, and a screen in front of it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import trange

from lcaccel.classification import REVIEW_FROM
from lcaccel.kernels.features import feature_names
from lcaccel.models.model import Model, Stage, logit
from lcaccel.train.examples import Examples
from lcaccel.train.networks import Members, torch
from lcaccel.train.sample import CLASSES

PRIOR = 0.03
_MEMBERS, _HIDDEN, _SCREEN_HIDDEN = 5, (96, 48), (48, 16)
_SCREEN_LOSS = 0.001  # the share of the committee's events that the screen may reject
_BATCH, _EPOCHS, _LEAST_STEPS = 512, 16, 1600
# Each source's share of the events, or of the rest.
_EVENT_SHARES = {"injected": 0.85, "altered_event": 0.13, "whole": 0.02}
_OTHER_SHARES = {"simulated": 0.3, "altered": 0.5, "whole": 0.2}
_JITTER = 0.15
_MOST_WEIGHT = 8  # times the mean, so that a small sample is not learnt by heart


def fit_cascade(examples: Examples, seed: int) -> Model:
    """Train on examples. Each member leaves out a fifth of the groups, which calibrate it."""
    rng = np.random.default_rng(seed)
    weight = _weights(examples)
    left_out = np.where(
        examples.group < 0,
        rng.integers(_MEMBERS, size=weight.size),
        rng.integers(_MEMBERS, size=examples.group.max() + 1)[examples.group],
    )
    seen = [np.flatnonzero(left_out != member) for member in range(_MEMBERS)]
    main = _train(examples.x, examples, weight, seen, _HIDDEN, seed)
    unseen = main.committee().logits(examples.x)[np.arange(weight.size), left_out, 0]
    slope, shift = _calibrate(unseen, examples, weight)

    # The screen learns to pass what the committee would take, and its threshold is set on that.
    found = examples.is_event & (slope * unseen + shift > logit(REVIEW_FROM))
    x = examples.x[:, : len(feature_names(screen=True))]
    emphasis = np.where(found, 10, np.where(examples.is_event, 0.3, 1))
    screen = _train(x, examples, weight * emphasis, [np.arange(weight.size)], _SCREEN_HIDDEN, seed)
    screen_slope, screen_shift = _calibrate(screen.committee().logits(x)[:, 0, 0], examples, weight)
    screening = screen.committee(slope=screen_slope, shift=screen_shift)
    passing = screening.logits(x[found])[:, 0, 0]
    threshold = np.quantile(passing, _SCREEN_LOSS) if passing.size else -np.inf
    return Model(
        name="cascade",
        main=Stage(feature_names(), main.committee(slope=slope, shift=shift)),
        prior=PRIOR,
        screen=Stage(feature_names(screen=True), screening),
        threshold=float(np.clip(threshold, -30, logit(0.01))),
        classes=CLASSES,
    )


def _weights(examples: Examples) -> NDArray[np.float32]:
    weight = np.zeros(len(examples.x), np.float32)
    for is_event, shares, total in ((True, _EVENT_SHARES, 0.25), (False, _OTHER_SHARES, 0.75)):
        for source, share in shares.items():
            own = (examples.source == source) & (examples.is_event == is_event)
            weight[own] = min(total * share * own.size / max(own.sum(), 1), _MOST_WEIGHT)
    return weight


def _train(
    x: NDArray[np.float32],
    examples: Examples,
    weight: NDArray[Any],
    seen: list[NDArray[Any]],
    hidden: tuple[int, ...],
    seed: int,
) -> Members:
    """Train one member on each set of rows, drawing the rows by the root of their weight."""
    generator, rng = torch.Generator().manual_seed(seed), np.random.default_rng(seed)
    sizes = (*hidden, 2 + len(CLASSES))
    members = Members(x, sizes, len(seen), activation="relu", compress=True, generator=generator)
    inputs, root = members.normalized(x), np.sqrt(weight.astype(float))
    targets = np.stack([examples.is_event, np.nan_to_num(examples.anomalous)], axis=1)
    emphasis = root[:, None] * np.stack(
        [np.ones(root.size), 0.1 * ~np.isnan(examples.anomalous)], axis=1
    )
    table = torch.from_numpy(np.hstack([targets, emphasis / root.mean()]).astype(np.float32))
    classes = torch.from_numpy(examples.other_class.astype(np.int64))
    per_epoch = max(len(x) // _BATCH, _LEAST_STEPS // _EPOCHS)
    optimizer = torch.optim.AdamW(members.parameters, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, 8e-3, total_steps=_EPOCHS * per_epoch, pct_start=0.15
    )
    functional = torch.nn.functional
    # Noise on the inputs keeps the few real mimics from being learnt by heart.
    jitter = _JITTER * torch.randn(9 * _BATCH, x.shape[1], generator=generator)
    for _ in trange(_EPOCHS, desc=f"training {len(seen)} x {hidden}", disable=None):
        draws = [
            rng.choice(rows, (per_epoch, _BATCH), p=root[rows] / root[rows].sum()) for rows in seen
        ]
        for rows in torch.from_numpy(np.stack(draws, axis=1)):
            start = int(rng.integers(_BATCH * 8))
            noisy = functional.embedding(rows, inputs).add_(jitter[start : start + _BATCH])
            logits, known = members(noisy), table[rows]
            loss = functional.binary_cross_entropy_with_logits(
                logits[..., :2], known[..., :2], known[..., 2:]
            )
            loss = (
                loss
                + 0.02
                * functional.cross_entropy(
                    logits[..., 2:].mT, classes[rows], ignore_index=-1
                ).nan_to_num()
            )
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
    return members


def _calibrate(
    logits: NDArray[Any], examples: Examples, weight: NDArray[Any]
) -> tuple[float, float]:
    """Return the slope and shift that make logits the log odds at PRIOR (Platt scaling).

    The events stand against the sample's own unaltered curves, which are what users will score.
    The made-up ones count a little, so that a small sample still bounds the answer.
    """
    event, whole = examples.is_event, examples.source == "whole"
    w = np.where(event, weight / weight[event].sum() * PRIOR, 0.0)
    real = (~event & whole).sum()
    trust = real / (real + 1000)
    w[~event & whole] = (1 - PRIOR) * trust / max(real, 1)
    w[~event & ~whole] = (1 - PRIOR) * (1 - trust) / (~event & ~whole).sum()
    design = np.stack([logits.clip(-30, 30), np.ones(logits.size)], axis=1)
    line = np.array([0.0, logit(PRIOR)])
    for _ in range(60):
        p = 1 / (1 + np.exp(-(design @ line).clip(-60, 60)))
        curvature = (design.T * (w * p * (1 - p))) @ design + 1e-7 * np.eye(2)
        step = np.linalg.solve(curvature, design.T @ (w * (event - p)))
        line += step / max(1, 5 * abs(step[0]), abs(step[1]))
    return float(line[0]), float(line[1])
