"""A model's efficiency, from events injected into real curves."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from lcaccel.checks import counting, positive
from lcaccel.classification import MICROLENSING_ABOVE, classify
from lcaccel.curves import LightCurves
from lcaccel.errors import InputError
from lcaccel.io.tables.convert import as_curves
from lcaccel.kernels.fit import measure_rows
from lcaccel.kernels.lens import magnification
from lcaccel.kernels.priors import Blending, source_shares
from lcaccel.models.model import Model
from lcaccel.paths import StrPath
from lcaccel.rates import counted
from lcaccel.results import Results
from lcaccel.simulate.star import Star, batch_of, brighten, stars_of
from lcaccel.simulate.visibility import stands_out
from lcaccel.threads import thread_count
from lcaccel.train.evaluate import shares

_AT_ONCE = 1000  # injections, which bounds the memory
_LEAST_U0, _WIDEST_U0 = 1e-4, 2.0


class _Hosts(NamedTuple):
    """The star of each injection, the source's share of its light, and its first and last time."""

    stars: list[Star]
    sources: NDArray[np.float64]
    first: NDArray[np.float64]
    last: NDArray[np.float64]


class _Outcomes(NamedTuple):
    """What became of each injection. `stretch` is its measured t_E over its true one."""

    passed: NDArray[np.bool_]
    visible: NDArray[np.bool_]
    counted: NDArray[np.bool_]
    stretch: NDArray[np.float64]


class _Experiment(NamedTuple):
    rng: Generator
    hosts: _Hosts
    window: tuple[float, float]
    model: StrPath | Model
    prior: float | None
    threads: int

    def measure(self, t_E: float) -> tuple[float, ...]:
        """Return how many passed, were visible, and both; the exposure, its error, and R."""
        _, _, first, last = self.hosts
        size = len(first)
        t0, u0 = self.rng.uniform(first, last), self.rng.uniform(_LEAST_U0, 1, size)
        within = self._inject(np.arange(size), t0, t_E, u0)
        exposure = within.counted * (last - first)
        stretched = exposure @ within.stretch

        # The sky also has events outside those ranges, and some are measured to lie inside.
        early = np.minimum(first, self.window[0]) - t_E / 2
        late = np.maximum(last, self.window[1]) + t_E / 2
        t0, u0 = self.rng.uniform(early, late), self.rng.uniform(_LEAST_U0, _WIDEST_U0, size)
        rows = np.flatnonzero((u0 > 1) | (t0 < first) | (t0 > last))
        beyond = self._inject(rows, t0, t_E, u0)
        scattered = beyond.counted * (late - early) * _WIDEST_U0
        exposure, stretched = exposure + scattered, stretched + scattered @ beyond.stretch

        counts = np.sum([within.passed, within.visible, within.passed & within.visible], axis=1)
        ratio = stretched / exposure.sum() if exposure.any() else 1.0
        return *counts, exposure.mean(), exposure.std() / np.sqrt(size), ratio

    def _inject(
        self, rows: NDArray[Any], t0: NDArray[Any], t_E: float, u0: NDArray[Any]
    ) -> _Outcomes:
        passed, visible, is_counted = np.zeros((3, len(t0)), bool)
        stretch = np.zeros(len(t0))
        for first in range(0, len(rows), _AT_ONCE):
            part, lensed = rows[first : first + _AT_ONCE], []
            for row in part:
                star = self.hosts.stars[row]
                gain = magnification(star.time, t0[row], t_E, u0[row])
                excess = self.hosts.sources[row] * (gain - 1)
                lensed.append(brighten(self.rng, star, excess))
                visible[row] = star.time.size > 0 and stands_out(star, excess)
            curves = batch_of(lensed)
            scores = classify(curves, self.model, self.threads, prior=self.prior)
            found = np.flatnonzero(scores["probability"] > MICROLENSING_ABOVE)
            lenses = measure_rows(curves, found, self.threads)
            passed[part[found]] = True
            is_counted[part[found]] = counted(lenses, self.window)
            stretch[part[found]] = np.nan_to_num(lenses["t_E"] / t_E)
        return _Outcomes(passed, visible, is_counted, stretch)


def efficiency(
    curves: Any,
    model: StrPath | Model = "default",
    *,
    t_E: Sequence[float] = (1, 3, 10, 30, 100, 300, 1000),
    count: int = 1000,
    blending: Blending | NDArray[Any] = 0.0,
    prior: float | None = None,
    seed: int = 0,
    threads: int | None = None,
    **column_overrides: Any,
) -> Results:
    """Inject point-lens events into real curves, and count those called "microlensing".

    As on the sky, t0 is uniform between a curve's first and last points, seasonal gaps included,
    and u0 is uniform up to 1. A difference flux is given a star of ten times its error.

    Parameters
    ----------
    curves : LightCurves or any container that `classify` takes
    model, prior
        As for `classify`.
    t_E : sequence of float
        Einstein times, in days.
    count : int
        Injections at each, into curves drawn at random.
    blending : float, (float, float) or array
        The share of a star's light that is not the source's: a value, the ends of a uniform
        distribution, or a NumPy array to draw from.
    seed : int
    threads : int, optional

    Returns
    -------
    Results
        For each ``t_E``: ``passed``, ``total``, ``share``, ``low`` and ``high`` as in `accuracy`;
        how many events were ``visible``, with the share of those that passed. For
        `lcaccel.optical_depth` there are ``exposure``, ``exposure_err`` and ``t_E_ratio``, which
        docs/fitting.md defines.
    """
    batch, rng = as_curves(curves, **column_overrides), np.random.default_rng(seed)
    days = [positive(value, "t_E") for value in np.ravel(t_E).tolist()]
    if not len(batch) or not days:
        raise InputError("the efficiency needs some curves, and at least one t_E")
    hosts = _draw_hosts(rng, batch, counting(count, "count", 10**6), blending)
    watched = hosts.last > hosts.first
    if not watched.any():
        raise InputError("the curves that were drawn have no usable points")
    window = float(np.median(hosts.first[watched])), float(np.median(hosts.last[watched]))
    meta = dict(classify(batch[:0], model, prior=prior).meta) | {"window": json.dumps(window)}

    experiment = _Experiment(rng, hosts, window, model, prior, thread_count(threads))
    *counts, exposure, exposure_err, ratio = np.transpose([experiment.measure(own) for own in days])
    passed, visible, both = np.array(counts, np.int64)
    columns = {"t_E": np.array(days), **shares(passed, np.full(len(days), count))}
    columns |= {"visible": visible, "share_of_visible": shares(both, visible)["share"]}
    columns |= {"exposure": exposure, "exposure_err": exposure_err, "t_E_ratio": ratio}
    return Results(columns, meta)


def _draw_hosts(rng: Generator, batch: LightCurves, count: int, blending: Any) -> _Hosts:
    """Draw stars at random. One that cannot be used was watched to no effect, so it stays."""
    if not isinstance(blending, np.ndarray):
        sources = rng.uniform(*source_shares(blending), count)
    elif blending.size and np.all(np.isfinite(blending) & (blending < 1)):
        sources = 1 - rng.choice(blending.ravel(), count)
    else:
        raise InputError("an array for blending must hold shares of the light, all below 1")
    rows, which = np.unique(rng.integers(len(batch), size=count), return_inverse=True)
    stars = list(stars_of(batch[rows]))
    ends = np.array([star.time[[0, -1]] if star.time.size else (0.0, 0.0) for star in stars])
    return _Hosts([stars[i] for i in which], sources, ends[which, 0], ends[which, 1])
