"""Training in rounds: simulate fresh patches, then replay the examples that are still hard."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm import tqdm

from lcaccel.checks import counting, positive
from lcaccel.errors import InputError
from lcaccel.paths import atomic_path
from lcaccel.trails import networks
from lcaccel.trails.seeds import DEVELOPMENT, TRAINING
from lcaccel.trails.train.examples import Examples, augment, draw_examples

_ROUNDS_KEPT = 10
_MOST = 10**7
_EXCESS_WEIGHT = 4.0


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """What to train, and for how long. A round simulates `patches`, then takes `steps`."""

    preset: str = "slim"
    seed: int = 0
    rounds: int = 64
    patches: int = 210
    steps: int = 480
    batch: int = 64
    learning_rate: float = 3e-3
    bfloat16: bool = False

    def __post_init__(self) -> None:
        for name in ("rounds", "patches", "steps", "batch"):
            counting(getattr(self, name), name, _MOST)
        positive(self.learning_rate, "learning_rate")
        if self.seed < 0:
            raise InputError(f"seed must not be negative, but is {self.seed}")


def fit(
    schedule: Schedule, checkpoint: Path, device: torch.device, report: Callable[[str], None]
) -> networks.Slim | networks.Thomas18:
    """Train both stages together, going on from `checkpoint` if it exists."""
    with torch.random.fork_rng():
        torch.manual_seed(schedule.seed)
        network = networks.build(schedule.preset).to(device)
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.03, fused=True)
    done, priority = _resume(checkpoint, schedule, network, optimizer)
    if done == schedule.rounds:
        return network.eval()

    def draw(purpose: int, number: int, patches: int = schedule.patches) -> Examples:
        shape = network.rows, network.columns
        seeds = ((purpose, schedule.seed, number, i) for i in range(patches))
        parts = [part for seed in seeds if (part := draw_examples(seed, shape))]
        if not parts:
            raise InputError(f"{patches} patches gave no examples; ask for more patches")
        return Examples(*map(torch.cat, zip(*parts, strict=True)))

    development = draw(DEVELOPMENT, 0, math.ceil(schedule.patches / 4))
    pool = [draw(TRAINING, old) for old in range(done - len(priority), done)]
    for now in tqdm(range(done, schedule.rounds), unit="round", disable=None, leave=False):
        pool = [*pool[1 - _ROUNDS_KEPT :], draw(TRAINING, now)]
        priority = [*priority[1 - _ROUNDS_KEPT :], torch.ones(len(pool[-1].label))]
        with torch.random.fork_rng():
            torch.manual_seed(schedule.seed + now)
            loss = _train_round(network, optimizer, pool, priority, schedule, now)
        state = {
            "schedule": asdict(schedule),
            "done": now + 1,
            "priority": priority,
            "network": network.state_dict(),
            "optimizer": optimizer.state_dict(),
        }
        with atomic_path(checkpoint) as temporary:
            torch.save(state, temporary)
        held_out = _assess(network, development, schedule.batch)
        report(f"round {now + 1} of {schedule.rounds}: loss {loss:.4f}; development {held_out}")
    return network.eval()


def _resume(
    checkpoint: Path, schedule: Schedule, network: nn.Module, optimizer: torch.optim.Optimizer
) -> tuple[int, list[Tensor]]:
    if not checkpoint.exists():
        return 0, []
    try:
        state = torch.load(checkpoint, map_location="cpu", weights_only=True)
        earlier = state["schedule"]
    except Exception as error:  # The unpickler raises whatever the damage leads it to.
        raise InputError(f"{checkpoint} is not a training checkpoint; remove it") from error
    if earlier != asdict(schedule):
        raise InputError(
            f"{checkpoint} is from a run with other settings ({earlier}); "
            "repeat those, or remove it to start again"
        )
    network.load_state_dict(state["network"])
    optimizer.load_state_dict(state["optimizer"])
    return state["done"], state["priority"]


def _train_round(
    network: networks.Slim | networks.Thomas18,
    optimizer: torch.optim.Optimizer,
    pool: list[Examples],
    priority: list[Tensor],
    schedule: Schedule,
    now: int,
) -> float:
    """Take a round's steps, and set each example's priority by how wrong the networks were."""
    rng = np.random.default_rng((TRAINING, schedule.seed, now, 2**32 - 1))
    device = next(network.parameters()).device
    weights = torch.cat(priority)
    places = [(part, row) for part, rows in enumerate(priority) for row in range(len(rows))]
    count = schedule.steps * schedule.batch
    picks = torch.multinomial(weights, count, replacement=count > len(weights))
    network.train()
    total = 0.0
    for step, rows in enumerate(picks[torch.randperm(count)].split(schedule.batch)):
        progress = (now + (step + 1) / schedule.steps) / schedule.rounds
        rate = schedule.learning_rate * min(progress / 0.02, 1, 0.01 + (1 - progress) / 0.7)
        optimizer.param_groups[0]["lr"] = rate
        chosen = [places[row] for row in rows.tolist()]
        rows_of = zip(
            *([column[row] for column in pool[part]] for part, row in chosen), strict=True
        )
        batch = augment(Examples(*map(torch.stack, rows_of)), rng)
        batch = Examples(*(column.to(device) for column in batch))
        inputs = network.inputs(batch.strips, batch.conditions)
        with torch.autocast(device.type, torch.bfloat16, enabled=schedule.bfloat16):
            excess, odds = network.judge(inputs)
        target = functional.avg_pool2d(batch.excess, 2).log1p()
        wrong = _cross_entropy(odds, batch.label)
        loss = wrong.mean() + _EXCESS_WEIGHT * functional.mse_loss(excess, target)
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
        optimizer.step()
        total += loss.item()
        floor = 0.02 + 0.06 * batch.label.nan_to_num()
        for (part, row), value in zip(chosen, (wrong.detach() + floor).tolist(), strict=True):
            priority[part][row] = min(value, 0.6)
    return total / schedule.steps


def _cross_entropy(odds: Tensor, label: Tensor) -> Tensor:
    each = functional.binary_cross_entropy_with_logits(odds, label.nan_to_num(), reduction="none")
    return each * label.isfinite()


def _assess(network: nn.Module, examples: Examples, size: int) -> str:
    device = next(network.parameters()).device
    network.eval()
    scores = []
    with torch.no_grad():
        for columns in zip(*(column.split(size) for column in examples), strict=True):
            batch = augment(Examples(*columns), np.random.default_rng(0))
            scores.append(network(batch.strips.to(device), batch.conditions.to(device))[1].cpu())
    odds, label = torch.cat(scores), examples.label
    found, alarms = (int((odds[label == value] > 2).sum()) for value in (1, 0))
    return (
        f"cross-entropy {_cross_entropy(odds, label).mean():.4f}, sure of {found} of "
        f"{int((label == 1).sum())} events and {alarms} of {int((label == 0).sum())} others"
    )
