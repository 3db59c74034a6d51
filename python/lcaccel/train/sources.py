"""The ways to make a training example from a sample.

No cadence, depth, set of bands or kind of zero point may stand for the label. So simulated events
and mimics share their hosts, and each real non-event has a twin: a lens that is as significant, on
the same epochs.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from lcaccel.draws import log_uniform
from lcaccel.errors import InputError
from lcaccel.simulate.cadences import (
    dense_cadence,
    is_dense,
    random_cadence,
    random_window,
    thinned,
)
from lcaccel.simulate.lensing import draw_event
from lcaccel.simulate.star import Array, Star, brighten, constant_star, with_baseline
from lcaccel.simulate.systematics import as_reported, misreport, spoil, with_follow_up
from lcaccel.simulate.variables import VARIABLES
from lcaccel.simulate.visibility import stands_out
from lcaccel.train.labels import EVENT
from lcaccel.train.sample import Sample, class_of

LEAST_POINTS = 12
_LENS_SHARES = {"point_lens": 60, "parallax": 27, "finite_source": 3, "binary_lens": 10}
_TWIN_SHARES = {"point_lens": 75, "parallax": 21, "binary_lens": 4}
_DENSE_LENS_SHARES = _LENS_SHARES | {"parallax": 8, "free_floating": 50, "binary_lens": 20}
_VARIABLE_SHARES = {"constant": 13, "pulsator": 1, "eclipsing": 0.5, "mira": 2.5, "trend": 1.2}
_VARIABLE_SHARES |= {
    "dwarf_nova": 2,
    "nova": 0.6,
    "supernova": 5,
    "tidal_disruption": 1,
    "flare": 1,
}
_VARIABLE_SHARES |= {"bumper": 2, "chromatic": 1.2, "random_walk": 1.5, "quasar": 2}
_DENSE_VARIABLE_SHARES = _VARIABLE_SHARES | {"flare": 12, "dwarf_nova": 4}
_BUMP_COPIES = 10  # how much more often a non-event is copied if it looks like one bump
_TRIES = 6  # at a visible event on one host
_TWIN_TRIES = 20  # hosts, of which a survey may have none that can show an event
# The share of stars whose flux is a total; and of supernovae, which seldom have a point source
# under them.
_TOTAL, _ON_A_STAR = 0.62, 0.12
_MOST_SOURCE = 1.2  # of a total baseline: more would be negative blending


class Example(NamedTuple):
    """A curve to learn from. `row` is the sample's curve that it owes anything to, or -1."""

    star: Star
    row: int
    label: str
    kind: str = ""  # of a simulated lens


class Sources:
    """Each public method returns one example. `looks_like_a_bump` is a mask over the sample."""

    def __init__(self, sample: Sample, looks_like_a_bump: NDArray[np.bool_], rng: Generator):
        self.sample, self.rng = sample, rng
        self.labels: list[str] = sample.table["label"].tolist()
        sizes = np.array([star.time.size for star in sample.stars])
        usable = (sizes >= LEAST_POINTS) & sample.table["scored"]
        others = np.flatnonzero(usable & ~sample.is_event)
        if not others.size:
            raise InputError(
                f"training needs curves of {LEAST_POINTS} or more points that are not events"
            )
        calm = [row for row in others if self.labels[row] == "" or class_of(self.labels[row]) == 0]
        self.events = np.flatnonzero(usable & sample.is_event & sample.shows_its_event)
        self._calm, self._other = self._drawer(calm or others), self._drawer(others)
        self._to_copy = self._drawer(others, np.where(looks_like_a_bump[others], _BUMP_COPIES, 1))
        self._event, self._quiet = self._drawer(self.events), self._drawer(list(sample.quiet))

    def _drawer(self, rows: Any, copies: Any = 1) -> Callable[[], int]:
        """Return a draw from some rows, in which a survey's class counts by its size's root."""
        table = self.sample.table
        _, kind = np.unique_inverse(np.char.add(table["survey"][rows], table["label"][rows]))
        copies = np.broadcast_to(copies, kind.shape)
        edges = np.cumsum(copies * np.bincount(kind, copies)[kind] ** -0.5)
        return lambda: int(rows[np.searchsorted(edges, self.rng.random() * edges[-1])])

    def _choose(self, shares: Mapping[str, float]) -> str:
        edges = np.cumsum(list(shares.values()))
        return list(shares)[int(np.searchsorted(edges, self.rng.random() * edges[-1]))]

    def altered(self) -> Example:
        """Return part of a real curve that is no event, with new faults."""
        row = self._to_copy()
        return Example(self._report(self._part_of(row), row), row, self.labels[row])

    def twin(self) -> Example:
        """Return a visible lens in the place of a curve that `altered` might have given."""
        rng = self.rng
        for _ in range(_TWIN_TRIES):
            row = self._to_copy()
            real = self._part_of(row)
            signal = (real.flux - real.by_band(np.median, real.flux)) / real.error
            strength = max(float(signal @ signal) - signal.size, 0) ** 0.5
            noise = real.error * log_uniform(rng, 0.9, 1.3) * rng.standard_normal(signal.size)
            host = spoil(rng, real._replace(flux=1 + noise), odds=0.35)
            pairs = np.minimum(signal[1:], signal[:-1])
            for _ in range(_TRIES):
                kind = self._choose(_TWIN_SHARES)
                near = real.time[pairs.argmax()] if rng.random() < 0.6 else None
                event = draw_event(rng, host, kind, near=near)
                scale = (
                    max(strength, 11) * log_uniform(rng, 0.8, 1.3) / _strength(host, event.excess)
                )
                if not self.sample.is_difference[row]:
                    scale = min(scale, _MOST_SOURCE / event.source)
                if scale < 1e4 and stands_out(host, excess := scale * event.excess):
                    zero = 1 if self.sample.is_difference[row] else 0
                    star = host._replace(flux=host.flux + excess - zero)
                    return Example(self._report(star, row), row, EVENT, kind)
        return self.injected()

    def altered_event(self) -> Example:
        """Return a real event, perhaps mirrored, with less of its baseline or fewer points."""
        rng, row = self.rng, self._event()
        whole = star = self.sample.stars[row]
        excess = with_baseline(whole).flux - 1
        smooth = np.maximum(np.median([np.roll(excess, k) for k in (-1, 0, 1)], axis=0), 0)
        numbered = whole._replace(flux=smooth)
        for _ in range(5):
            part = random_window(rng, numbered)
            within = (part.time[0] <= whole.time) & (whole.time <= part.time[-1])
            if (
                smooth[within] @ smooth[within] > 0.8 * smooth @ smooth
                and (part.flux > smooth.max() / 3).sum() >= 6
            ):
                star = whole.take(np.isin(whole.time, part.time))
                break
        if rng.random() < 0.5:
            star = star.take(slice(None, None, -1))._replace(time=-star.time[::-1])
        star = star._replace(time=star.time * log_uniform(rng, 0.5, 1.5))
        return Example(self._report(spoil(rng, star, odds=0.3), row), row, EVENT)

    def simulated(self) -> Example:
        """Return a simulated variable or transient, or a host as it is."""
        rng, (host, row) = self.rng, self._host()
        kind = self._choose(_DENSE_VARIABLE_SHARES if is_dense(host.time) else _VARIABLE_SHARES)
        vary, label = VARIABLES[kind]
        excess = vary(rng, host)
        if excess.max() > 0 and kind != "nova":
            excess = self._dimmed(host, excess)
        rows = self._seen(excess)
        total = _ON_A_STAR if label == "supernova" else _TOTAL
        star = self._observe(host.take(rows), excess[rows], total)
        return Example(star, row, label if excess.any() else "constant")

    def injected(self) -> Example:
        """Return a visible simulated event, now and then on a real variable star."""
        rng = self.rng
        while True:
            if varies := rng.random() < 0.05:
                row = self._other()
                host = with_baseline(random_window(rng, self.sample.stars[row], least=20))
            else:
                host, row = self._host()
            smooth = np.convolve(host.flux - 1, np.full(3, 1 / 3), "same") - 2 * host.error
            swing = smooth.max() if varies else np.quantile(smooth, 0.97)
            kind = self._choose(_DENSE_LENS_SHARES if is_dense(host.time) else _LENS_SHARES)
            for _ in range(_TRIES):
                excess = self._dimmed(host, draw_event(rng, host, kind).excess)
                rows = self._seen(excess)
                if excess[rows].max() > 4 * swing and stands_out(host.take(rows), excess[rows]):
                    return Example(self._observe(host.take(rows), excess[rows]), row, EVENT, kind)

    def _part_of(self, row: int) -> Star:
        """Return a real non-event as another season, another survey or an alert would show it."""
        rng, star = self.rng, self.sample.stars[row]
        if self.sample.lacks_baseline[row] and rng.random() < 0.8:
            star = _with_forced_baseline(rng, star)
        luck = rng.random()
        if luck < 0.2:
            excess = with_baseline(star).flux - 1
            top = np.minimum(excess[1:], excess[:-1]) / star.error[1:]
            bright = np.flatnonzero(top[: top.argmax() + 1] >= 0.2 * top.max())
            end = rng.choice(bright[-30:]) + rng.integers(2, 6) if bright.size else 0
            star = star.take(slice(end)) if end >= LEAST_POINTS else star
        elif luck < 0.65:
            star = random_window(rng, star)
        star = star._replace(time=star.time * log_uniform(rng, 0.75, 1.33))
        return spoil(rng, star, odds=0.25) if rng.random() < 0.6 else star

    def _report(self, star: Star, row: int) -> Star:
        """Give a real curve, or its twin, the errors and the zero of some pipeline."""
        if not self.sample.is_difference[row]:
            star = as_reported(self.rng, star, total=_TOTAL)
        return misreport(self.rng, star)

    def _host(self) -> tuple[Star, int]:
        """Return a star that does little or nothing, real or made up, and its row."""
        rng, luck = self.rng, self.rng.random()
        if luck < 0.2 and self.sample.quiet:
            row = self._quiet()
            quiet = self.sample.quiet[row]
            return spoil(rng, thinned(rng, _at_most(rng, quiet, 4000)), odds=0.3), row
        if luck < 0.4:
            row = self._calm()
            calm = with_baseline(random_window(rng, self.sample.stars[row], least=20))
            return spoil(rng, calm, odds=0.3), row
        if luck < 0.7:
            row = self._event() if self.events.size and luck < 0.54 else self._to_copy()
            real = thinned(rng, _at_most(rng, self.sample.stars[row], 4000), least=25)
            return spoil(rng, constant_star(rng, real.time, real.band), odds=0.8), row
        cadence = dense_cadence if luck < 0.81 else random_cadence
        return spoil(rng, constant_star(rng, *cadence(rng)), odds=0.8), -1

    def _dimmed(self, host: Star, excess: Array) -> Array:
        """Now and then make a signal fainter, since the doubtful ones have the most to teach."""
        if self.rng.random() < 0.55:
            return excess
        return excess * min(log_uniform(self.rng, 11, 150) / _strength(host, excess), 1)

    def _seen(self, excess: Array) -> slice:
        """Start or stop a curve near its brightest point, as alerts and follow-up do."""
        rng, bright = self.rng, np.flatnonzero(excess > 0.1 * excess.max())
        luck = rng.random()
        if luck > 0.22 or bright.size <= 4:
            return slice(None)
        first = max(0, bright[0] + int(bright.size * rng.uniform(-0.4, 0.55))) if luck < 0.08 else 0
        last = (
            bright[-1] + int(bright.size * rng.uniform(-0.8, 0.5)) if luck > 0.03 else excess.size
        )
        return slice(first, last) if min(last, excess.size) - first >= LEAST_POINTS else slice(None)

    def _observe(self, host: Star, excess: Array, total: float = _TOTAL) -> Star:
        rng, luck = self.rng, self.rng.random()
        if luck < 0.02:  # as users first try it: a formula with no noise
            star = host._replace(flux=1 + excess, error=np.full(excess.size, host.error[0]))
        elif luck < 0.2:  # or with the noise of the baseline alone
            star = host._replace(flux=host.flux + excess)
        else:
            star = brighten(rng, host, excess)
        if luck > 0.75:
            star = spoil(rng, star, odds=0.3)
        if rng.random() < 0.035:
            star = with_follow_up(rng, star, excess)
        return misreport(rng, as_reported(rng, star, total=total))


def _strength(host: Star, excess: Array) -> float:
    """Return a signal's signal-to-noise ratio over a constant."""
    weight = host.error**-2
    change = excess - weight @ excess / weight.sum()
    return float(np.sqrt(weight @ change**2)) + 1e-9


def _at_most(rng: Generator, star: Star, points: int) -> Star:
    """Return a stretch of a very long curve, which would take long to teach no more."""
    first = rng.integers(max(star.time.size - points, 0) + 1)
    return star.take(slice(first, first + points))


def _with_forced_baseline(rng: Generator, star: Star) -> Star:
    """Give a transient's detections the empty sky that forced photometry shows around them."""
    peak = star.time[star.flux.argmax()]
    start = min(star.time[0] - rng.uniform(1, 4), peak - rng.uniform(19, 30))
    days = log_uniform(rng, 20, 1500)
    time = start - rng.uniform(0, days, int(np.clip(days / log_uniform(rng, 1.5, 10), 8, 600)))
    if rng.random() < 0.5:
        time = np.r_[time, max(star.time[-1], peak) + 330 + rng.uniform(0, days, time.size)]
    like = rng.integers(star.time.size, size=time.size)
    error = star.error[like] * rng.uniform(0.6, 1)
    return star.joined(Star(time, error * rng.standard_normal(time.size), error, star.band[like]))
