"""Training the model of Belokurov, Evans and Le Du (2003), as their sections 3 and 4.1 describe."""

from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from lcaccel.draws import log_uniform
from lcaccel.errors import InputError
from lcaccel.kernels.features import PAPER_FEATURES, features
from lcaccel.kernels.lens import magnification
from lcaccel.models.model import Model, Stage, logit
from lcaccel.simulate.cadences import random_window
from lcaccel.simulate.star import Star, batch_of, with_baseline
from lcaccel.simulate.visibility import points_stand_out
from lcaccel.train.networks import Members, torch
from lcaccel.train.sample import Sample, class_of
from lcaccel.train.sources import LEAST_POINTS

# The paper's 800 events, 300 variables and 400 field stars, as shares.
_EVENTS, _VARIABLES, _FIELD = 8 / 15, 3 / 15, 4 / 15
# Events are over half of the patterns. The outputs are moved to this share, at which a few in a
# hundred real non-events pass.
PRIOR = 0.2
_MEMBERS, _HIDDEN, _STEPS, _WEIGHT_NOISE = 10, 5, 600, 1e-3


def paper_patterns(
    sample: Sample, count: int, seed: int, allowed: Any = True
) -> tuple[list[Star], NDArray[np.bool_]]:
    """Return single-band curves and which are events: all simulated, on the sample's cadences.

    `allowed` masks the sample's curves.
    """
    rng = np.random.default_rng(seed)
    usable = (
        np.array([star.time.size >= 2 * LEAST_POINTS for star in sample.stars])
        & sample.table["scored"]
        & allowed
    )
    calm = np.array([label == "" or class_of(label) == 0 for label in sample.table["label"]])
    rest = usable & ~sample.is_event
    if not rest.any():
        raise InputError(
            f"training needs curves of {2 * LEAST_POINTS} or more points that are not events"
        )

    def draw(rows: NDArray[np.bool_], share: float) -> list[Star]:
        chosen = rng.choice(np.flatnonzero(rows if rows.any() else rest), int(share * count))
        return [_one_band(rng, with_baseline(sample.stars[row])) for row in chosen]

    events = [_simulated_event(rng, star) for star in draw(rest, _EVENTS)]
    others = [random_window(rng, star) for star in draw(rest & ~calm, _VARIABLES)] + draw(
        rest & calm, _FIELD
    )
    return events + others, np.arange(len(events) + len(others)) < len(events)


def _one_band(rng: Generator, star: Star) -> Star:
    return star.take(star.band == rng.choice(star.band))


def _simulated_event(rng: Generator, cadence: Star) -> Star:
    """A point lens of 7 to 365 days, with noise of 0.1% to 20% of its peak, that stands out."""
    for _ in range(30):
        t0 = rng.choice(cadence.time)
        flux = magnification(cadence.time, t0, log_uniform(rng, 7, 365), rng.uniform(0.01, 1))
        error = np.full(flux.size, log_uniform(rng, 1e-3, 0.2) * flux.max())
        host = Star(cadence.time, 1 + error * rng.standard_normal(flux.size), error, cadence.band)
        if points_stand_out(host, flux - 1):
            break
    return host._replace(flux=host.flux + flux - 1)


def fit_paper(sample: Sample, count: int, seed: int, allowed: Any = True) -> Model:
    """Train ten 5-5-1 logistic networks, each on a random half and stopped by the other half."""
    stars, is_event = paper_patterns(sample, count, seed, allowed)
    table = features(batch_of(stars))
    usable = table["status"] == "ok"
    x = np.stack([table[name][usable] for name in PAPER_FEATURES], axis=1)
    members = fit_members(x, is_event[usable], _HIDDEN, _MEMBERS, seed)
    share = float(is_event[usable].mean())
    return Model(
        "belokurov03",
        Stage(PAPER_FEATURES, members.committee(shift=logit(PRIOR) - logit(share))),
        PRIOR,
    )


def fit_members(
    x: NDArray[np.float32], is_event: NDArray[Any], hidden: int, count: int, seed: int
) -> Members:
    """Minimise the cross-entropy by resilient back-propagation, with noise on the weights."""
    generator = torch.Generator().manual_seed(seed)
    members = Members(
        x, (hidden, 1), count, activation="logistic", compress=False, generator=generator
    )
    order = torch.stack([torch.randperm(len(x), generator=generator) for _ in range(count)])
    inputs, targets = members.normalized(x)[order], torch.from_numpy(is_event).float()[order]
    half = len(x) // 2

    def errors(rows: slice) -> "torch.Tensor":
        logits = members(inputs[:, rows])[..., 0]
        return torch.nn.functional.binary_cross_entropy_with_logits(
            logits, targets[:, rows], reduction="none"
        ).mean(dim=1)

    optimizer = torch.optim.Rprop(members.parameters, step_sizes=(1e-6, 1))
    best = [parameter.detach().clone() for parameter in members.parameters]
    least = torch.full((count,), torch.inf)
    for _ in range(_STEPS):
        optimizer.zero_grad()
        errors(slice(half)).sum().backward()
        optimizer.step()
        with torch.no_grad():
            # Early stopping: each member keeps the weights at which its validation error was least.
            validation = errors(slice(half, None))
            for kept, parameter in zip(best, members.parameters, strict=True):
                kept[validation < least] = parameter[validation < least]
                parameter += _WEIGHT_NOISE * torch.randn(parameter.shape, generator=generator)
            least = torch.minimum(least, validation)
    members.parameters = best
    return members
