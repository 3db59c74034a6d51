"""The cascade's training set: the sample's curves, altered copies of them, and simulations."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from tqdm import tqdm

from lcaccel.errors import InputError
from lcaccel.kernels.features import feature_names, features
from lcaccel.kernels.fit import fit
from lcaccel.simulate.cadences import random_cadence, random_window, thinned
from lcaccel.simulate.lensing import LENSES, add_event, stands_out
from lcaccel.simulate.star import Star, batch_of, brighten, constant_star, log_uniform
from lcaccel.simulate.systematics import misreport, spoil
from lcaccel.simulate.variables import VARIABLES
from lcaccel.train.sample import Sample, class_of

LEAST_POINTS = 12
_LENS_SHARES = (0.52, 0.30, 0.03, 0.15)
_VARIABLE_SHARES = {
    "constant": 6,
    "pulsator": 1,
    "eclipsing": 0.5,
    "mira": 3,
    "dwarf_nova": 2,
    "nova": 1,
}
_VARIABLE_SHARES |= {
    "supernova": 2,
    "flare": 1,
    "bumper": 2,
    "random_walk": 2.5,
    "trend": 1.2,
    "chromatic": 2,
}
# How often a curve is copied, by its class: the mimics of microlensing most.
_COPIES = {"long-period": 3, "cataclysmic": 5, "supernova": 2, "eruptive": 12, "agn": 6}


class Example(NamedTuple):
    """A curve to learn from. `row` is the sample's curve that it owes anything to, or -1."""

    star: Star
    row: int
    label: str
    ideal: Star | None = None  # an event without noise, if it may depart from a point lens


class Examples(NamedTuple):
    """The features of examples, and for each its targets, its source and its group (or -1)."""

    x: NDArray[np.float32]
    is_event: NDArray[np.bool_]
    anomalous: NDArray[np.float32]  # NaN where not known
    other_class: NDArray[Any]  # -1 where not known
    source: NDArray[Any]
    row: NDArray[Any]
    group: NDArray[Any]

    def take(self, rows: NDArray[Any]) -> "Examples":
        """Return some of the examples."""
        return Examples(*(column[rows] for column in self))


class Sources:
    """The ways to make an example from a sample."""

    def __init__(self, sample: Sample, rng: Generator) -> None:
        self.sample, self.rng = sample, rng
        self.labels: list[str] = sample.table["label"].tolist()
        usable = (
            np.array([star.time.size >= LEAST_POINTS for star in sample.stars])
            & sample.table["scored"]
        )
        self.others = np.flatnonzero(usable & ~sample.is_event)
        if not self.others.size:
            raise InputError(
                f"training needs curves of {LEAST_POINTS} or more points that are not events"
            )
        self.events = np.flatnonzero(usable & sample.is_event)
        self.usable, self.quiet = np.flatnonzero(usable), np.array(list(sample.quiet), dtype=int)
        calm = [
            row for row in self.others if self.labels[row] == "" or class_of(self.labels[row]) == 0
        ]
        # Each survey is drawn by the root of its size, so that no cadence stands for a label.
        self._calm, self._any = self._drawer(calm or self.others), self._drawer(self.others)
        copies = [_COPIES.get(self.labels[row].replace("_", "-"), 1) for row in self.others]
        self._to_copy = self._drawer(self.others, np.array(copies, float))

    def _drawer(self, rows: Any, weight: NDArray[Any] | None = None) -> Callable[[], int]:
        if weight is None:
            _, survey, size = np.unique(
                self.sample.table["survey"][rows], return_inverse=True, return_counts=True
            )
            weight = size[survey] ** -0.5
        edges = np.cumsum(weight)
        return lambda: int(rows[np.searchsorted(edges, self.rng.random() * edges[-1])])

    def whole(self) -> Iterator[Example]:
        """Yield each curve as it is."""
        return (
            Example(self.sample.stars[row], row, self.labels[row]) for row in map(int, self.usable)
        )

    def altered(self) -> Example:
        """Return part of a real curve that is no event, with new faults."""
        row = self._to_copy()
        star = spoil(self.rng, random_window(self.rng, self.sample.stars[row]), odds=0.3)
        star = star._replace(time=star.time * log_uniform(self.rng, 0.7, 1.4))
        return Example(misreport(self.rng, star), row, self.labels[row])

    def altered_event(self) -> Example:
        """Return a real event, perhaps mirrored, with less of its baseline or fewer points."""
        rng, row = self.rng, int(self.rng.choice(self.events))
        whole = star = self.sample.stars[row]
        light = (
            np.maximum(np.median([np.roll(whole.flux, k) for k in (-1, 0, 1)], axis=0) - 1, 0) ** 2
        )
        for _ in range(5):
            part = random_window(rng, whole)
            within = (part.time[0] <= whole.time) & (whole.time <= part.time[-1])
            if (
                light[within].sum() > 0.8 * light.sum()
                and (part.flux > 1 + np.sqrt(light.max()) / 3).sum() >= 6
            ):
                star = part
                break
        if rng.random() < 0.5:
            star = star.take(slice(None, None, -1))._replace(time=-star.time[::-1])
        star = star._replace(time=star.time * log_uniform(rng, 0.5, 1.5))
        return Example(misreport(rng, spoil(rng, star, odds=0.4)), row, self.labels[row])

    def host(self) -> tuple[Star, int]:
        """Return a star that does little or nothing, real or made up, and its row."""
        rng, luck = self.rng, self.rng.random()
        if luck < 0.15 and self.quiet.size:
            row = int(rng.choice(self.quiet))
            return spoil(rng, thinned(rng, self.sample.quiet[row]), odds=0.3), row
        if luck < 0.45:
            row = self._calm()
            return spoil(rng, random_window(rng, self.sample.stars[row], least=20), odds=0.3), row
        if luck < 0.72:
            row = int(rng.choice(self.events)) if self.events.size and luck < 0.6 else self._any()
            real = random_window(rng, self.sample.stars[row], least=25)
            return spoil(rng, constant_star(rng, real.time, real.band)), row
        return spoil(rng, constant_star(rng, *random_cadence(rng))), -1

    def simulated(self) -> Example:
        """Return a simulated variable or transient, or a host as it is."""
        rng, (host, row) = self.rng, self.host()
        shares = np.array(list(_VARIABLE_SHARES.values()))
        vary, label = VARIABLES[
            list(_VARIABLE_SHARES)[rng.choice(shares.size, p=shares / shares.sum())]
        ]
        excess = vary(rng, host)
        star = self._observed(host, brighten(rng, host, excess), excess)[0]
        return Example(star, row, label if excess.any() else "constant")

    def injected(self) -> Example:
        """Return a visible simulated event, now and then on a real variable star."""
        rng = self.rng
        while True:
            if rng.random() < 0.08:
                row = self._any()
                host = random_window(rng, self.sample.stars[row], least=20)
            else:
                host, row = self.host()
            kind = LENSES[rng.choice(len(LENSES), p=_LENS_SHARES)]
            for _ in range(3):
                event = add_event(rng, host, kind)
                if event.excess.max() < 3 * (np.quantile(host.flux, 0.97) - 1) or not stands_out(
                    host, event.excess
                ):
                    continue
                star, rows = self._observed(host, event.star, event.excess)
                if rows == slice(None) or stands_out(host.take(rows), event.excess[rows]):
                    ideal = event.star._replace(flux=event.excess).take(rows)
                    return Example(star, row, "microlensing", None if kind == LENSES[0] else ideal)

    def _observed(self, host: Star, star: Star, excess: NDArray[Any]) -> tuple[Star, slice]:
        """Start or stop the curve near its brightest point, as alerts and follow-up do."""
        rng, rows = self.rng, slice(None)
        luck, bright = rng.random(), np.flatnonzero(excess > 0.1 * excess.max())
        if luck < 0.2 and bright.size > 4:
            first = (
                max(0, bright[0] + int(bright.size * rng.uniform(-0.5, 0.35))) if luck < 0.1 else 0
            )
            last = (
                bright[-1] + int(bright.size * rng.uniform(-0.6, 0.5))
                if luck > 0.03
                else excess.size
            )
            rows = slice(first, last) if min(last, excess.size) - first >= LEAST_POINTS else rows
        if rng.random() < 0.02:  # as users first try it: a formula with no noise
            star = star._replace(flux=1 + excess, error=np.full(excess.size, host.error[0]))
        elif rng.random() < 0.3:
            star = spoil(rng, star, odds=0.3)
        return misreport(rng, star.take(rows)), rows


def make_examples(sample: Sample, count: int, seed: int) -> Examples:
    """Return the features of the sample's curves, and of about `count` examples made from them."""
    sources = Sources(sample, np.random.default_rng(seed))
    plan = {"injected": 0.38, "simulated": 0.3, "altered": 0.3}
    counts = {name: int(share * count) for name, share in plan.items()}
    counts["altered_event"] = min(int(0.02 * count), 40 * sources.events.size)
    parts = []
    with tqdm(
        total=sum(counts.values()) + sources.usable.size, desc="examples", disable=None
    ) as bar:
        for name in ("whole", *counts):
            make = getattr(sources, name)
            stream = make() if name == "whole" else (make() for _ in range(counts[name]))
            while block := list(itertools.islice(stream, 2000)):
                parts.append(_measure(block, name, sample))
                bar.update(len(block))
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))


def _measure(block: list[Example], source: str, sample: Sample) -> Examples:
    table = features(batch_of([example.star for example in block]))
    anomalous = np.full(len(block), 0 if source == "injected" else np.nan, np.float32)
    if ideals := {i: example.ideal for i, example in enumerate(block) if example.ideal is not None}:
        fits = fit(batch_of(list(ideals.values())))
        anomalous[list(ideals)] = fits["chi2"] + 25 * fits["n_outliers"] > 50
    row = np.array([example.row for example in block])
    examples = Examples(
        np.stack([table[name] for name in feature_names()], axis=1),
        np.array([example.label == "microlensing" for example in block]),
        anomalous,
        np.array([class_of(example.label) for example in block]),
        np.full(len(block), source, "U13"),
        row,
        np.where(row < 0, -1, sample.table["group"][row]),
    )
    return examples.take(table["status"] == "ok")
