"""Training the default kind of model: a committee, its calibration, and a screen in front of it."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import trange

from lcaccel.classification import MICROLENSING_ABOVE, REVIEW_FROM
from lcaccel.kernels.features import feature_names
from lcaccel.models.model import Background, Model, Stage, logit, memberships
from lcaccel.native import core
from lcaccel.train.examples import Examples
from lcaccel.train.networks import Members, torch
from lcaccel.train.sample import CLASSES

PRIOR = 0.03
_MEMBERS, _HIDDEN, _SCREEN_HIDDEN = 5, (96, 48), (48, 16)
# The shares of the committee's events that the screen, and the cut on `bump` before it, may reject.
_SCREEN_LOSS, _QUIET_LOSS = 0.002, 0.0003
_MOST_QUIET_BUMP = 4.5  # sigma, which noise seldom reaches
_BATCH, _EPOCHS, _LEAST_STEPS = 512, 16, 1600
# Each source's share of the events, or of the rest.
_EVENT_SHARES = {"injected": 0.52, "twin": 0.3, "altered_event": 0.16, "whole": 0.02}
_OTHER_SHARES = {"simulated": 0.33, "altered": 0.52, "whole": 0.15}
_JITTER = 0.1
_MOST_WEIGHT = 8  # times the mean, so that a small sample is not learnt by heart
_ANOMALY_WEIGHT, _CLASS_WEIGHT = 0.05, 0.05  # in the loss, beside that of microlensing

# These count the points or the baseline around an event, and so tell surveys apart, not stars.
_COUNTS = re.compile(r"points|span|(points|days|widths)_(before|after)|width_share")
# These do so less plainly, or cost much and add nothing. The committee has the binned event.
_SUPERSEDED = re.compile(
    r"bands|bands_at_peak|error_scale|rms|skew|von_neumann|spikiness|fine_.*|high_days|level_.*"
    r"|(second_)?bump_width|bump_share|coarse_travel|unexplained|baseline_misfit|.*_elsewhere"
    r"|.*_(points|offset)|(before|after|early_.*|late_.*)_days|outburst_.*|x[1-5]"
)


def inputs_of(*, screen: bool) -> tuple[str, ...]:
    """Return the features that a new model's screen, or its committee, is given."""
    names = [name for name in feature_names(screen=screen) if not _COUNTS.fullmatch(name)]
    return tuple(name for name in names if screen or not _SUPERSEDED.fullmatch(name))


def fit_cascade(examples: Examples, seed: int) -> Model:
    """Train on examples. Each member leaves out a fifth of the groups, which calibrate it."""
    rng = np.random.default_rng(seed)
    weight, population = _weights(examples), _population(examples)
    left_out = np.where(
        examples.group < 0,
        rng.integers(_MEMBERS, size=weight.size),
        rng.integers(_MEMBERS, size=examples.group.max() + 1)[examples.group],
    )
    seen = [np.flatnonzero(left_out != member) for member in range(_MEMBERS)]
    x = _columns(examples, inputs_of(screen=False))
    main = _train(x, examples, weight, seen, _HIDDEN, seed)
    unseen = main.committee().logits(x)[np.arange(weight.size), left_out]
    slope, shift = _calibrate(unseen[:, 0], examples.is_event, population)

    logits = slope * unseen[:, 0] + shift
    screen, threshold, least_bump = _fit_screen(examples, logits, seed)
    screened = screen.committee.logits(_columns(examples, screen.features))[:, 0, 0]
    logits = np.where(screened < threshold, screened, logits)
    return Model(
        name="cascade",
        main=Stage(inputs_of(screen=False), main.committee(slope=slope, shift=shift)),
        prior=PRIOR,
        screen=screen,
        threshold=threshold,
        least_bump=least_bump,
        classes=CLASSES,
        background=_background(logits, unseen[:, 2:], population * ~examples.is_event),
    )


def _fit_screen(examples: Examples, logits: NDArray[Any], seed: int) -> tuple[Stage, float, float]:
    """Return a screen that passes the events which the committee takes, and its two thresholds."""
    found = examples.is_event & (logits > logit(REVIEW_FROM))
    sure = examples.is_event & (logits > logit(MICROLENSING_ABOVE))
    names = ("points", "error_scale", "bump", "dip_share", "highest_point")
    points, error_scale, bump, dip_share, top = _columns(examples, names).T
    swing = np.max([bump, dip_share * bump, top], axis=0)
    # Passing a non-event costs a fit, in proportion to its points; and it is real ones that come.
    realism = np.select([examples.source == "whole", examples.source == "altered"], [3, 1], 0.4)
    cost = realism * (points.clip(max=3000) + 300) / 700
    weight = _weights(examples) * np.where(found, 10, np.where(examples.is_event, 0.3, cost))
    x = _columns(examples, inputs_of(screen=True))
    screen = _train(x, examples, weight, [np.arange(weight.size)], _SCREEN_HIDDEN, seed)
    own = screen.committee().logits(x)[:, 0, 0]
    slope, shift = _calibrate(own, examples.is_event, _population(examples))
    swing[(error_scale == 0) | (error_scale >= core.QUIET_ERROR_SCALE)] = _MOST_QUIET_BUMP
    threshold = slope * np.quantile(own[sure], _SCREEN_LOSS) + shift if sure.any() else -np.inf
    return (
        Stage(inputs_of(screen=True), screen.committee(slope=slope, shift=shift)),
        float(np.clip(threshold, -30, logit(0.01))),
        min(float(np.quantile(swing[sure], _QUIET_LOSS)), _MOST_QUIET_BUMP) if sure.any() else 0.0,
    )


def _columns(examples: Examples, names: tuple[str, ...]) -> NDArray[np.float32]:
    return examples.x.take([feature_names().index(name) for name in names], axis=1)


def _population(examples: Examples) -> NDArray[np.float64]:
    """Return each example's weight in the batch for which the probabilities are to hold.

    The events stand against the sample's own unaltered curves, which are what users will score.
    The made-up ones count a little, so that a small sample still bounds the answer.
    """
    event, whole, weight = examples.is_event, examples.source == "whole", _weights(examples)
    share = np.where(event, weight / weight[event].sum() * PRIOR, 0.0)
    real = (~event & whole).sum()
    trust = real / (real + 1000)
    share[~event & whole] = (1 - PRIOR) * trust / max(real, 1)
    share[~event & ~whole] = (1 - PRIOR) * (1 - trust) / (~event & ~whole).sum()
    return share


def _background(
    logits: NDArray[Any], class_logits: NDArray[Any], weight: NDArray[Any]
) -> Background:
    """Describe the non-events, from their logits, those of their classes, and their weights."""
    likelihood = np.exp(class_logits - class_logits.max(axis=1, keepdims=True))
    varies = 1 - likelihood[:, 0] / likelihood.sum(axis=1)
    kinds = memberships(np.exp(logits.clip(-60, 60) - logit(PRIOR)), varies)
    return Background(*np.average(kinds, axis=1, weights=weight).clip(1e-6, 1 - 1e-6).tolist())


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
        [np.ones(root.size), _ANOMALY_WEIGHT * ~np.isnan(examples.anomalous)], axis=1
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
                + _CLASS_WEIGHT
                * functional.cross_entropy(
                    logits[..., 2:].mT, classes[rows], ignore_index=-1
                ).nan_to_num()
            )
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
    return members


def _calibrate(logits: NDArray[Any], event: NDArray[Any], w: NDArray[Any]) -> tuple[float, float]:
    """Return the slope and shift that make logits the log odds under weights (Platt scaling)."""
    design = np.stack([logits.clip(-30, 30), np.ones(logits.size)], axis=1)
    line = np.array([0.0, logit(PRIOR)])
    for _ in range(60):
        p = 1 / (1 + np.exp(-(design @ line).clip(-60, 60)))
        curvature = (design.T * (w * p * (1 - p))) @ design + 1e-7 * np.eye(2)
        step = np.linalg.solve(curvature, design.T @ (w * (event - p)))
        line += step / max(1, 5 * abs(step[0]), abs(step[1]))
    return float(line[0]), float(line[1])
