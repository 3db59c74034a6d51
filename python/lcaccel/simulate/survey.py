"""Batches of simulated curves, with the truth about each."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from lcaccel.checks import counting, one_of, positive
from lcaccel.curves import LightCurves
from lcaccel.errors import InputError
from lcaccel.io.tables.convert import as_curves
from lcaccel.results import Results
from lcaccel.simulate.cadences import random_cadence
from lcaccel.simulate.lensing import LENSES, draw_event
from lcaccel.simulate.star import Star, batch_of, brighten, constant_star, stars_of
from lcaccel.simulate.systematics import spoil
from lcaccel.simulate.variables import VARIABLES
from lcaccel.simulate.visibility import stands_out

KINDS = (*LENSES, *VARIABLES)
MAX_CURVES = 10_000_000

# A survey field: 99% constant stars, and events far commoner than in life, so that some turn up.
FIELD = {"constant": 0.99, "point_lens": 0.001, "pulsator": 0.003, "eclipsing": 0.003}
FIELD |= dict.fromkeys(
    ("mira", "dwarf_nova", "supernova", "flare", "bumper", "random_walk"), 0.0005
)

_TRIES = 30


class Simulation(NamedTuple):
    """Simulated fluxes, each band's baseline near 1, and a row of truth for each curve.

    The truth has ``id``, ``kind``, the lens's ``t0``, ``t_E`` and ``u0`` (else NaN), and whether
    the event is ``visible``: 3 sigma high on several nights, with a chi-square of 100.
    """

    curves: LightCurves
    truth: Results


def field(
    count: int,
    kinds: str | Mapping[str, float] | None = None,
    *,
    cadence: Any = None,
    systematics: bool = True,
    seed: int = 0,
) -> Simulation:
    """Simulate stars from nothing. Each event is redrawn, up to 30 times, until it is visible.

    Parameters
    ----------
    count : int
    kinds : str or mapping of str to float, optional
        One of `KINDS`, or their shares. The default is a survey field of 99% constant stars.
    cadence : array or curves, optional
        Times for every star, or curves whose times and bands are used in turn. By default each
        star has its own random cadence.
    systematics : bool
        Whether to add drifts, seasonal offsets, bad nights and outliers.
    seed : int

    Examples
    --------
    >>> curves, truth = field(3, "point_lens", cadence=np.arange(200.0))
    >>> len(curves), truth["visible"].tolist()
    (3, [True, True, True])
    """
    rng = np.random.default_rng(seed)
    chosen = _draw_kinds(
        rng, FIELD if kinds is None else kinds, counting(count, "count", MAX_CURVES)
    )
    band_names = None
    if cadence is None:
        times: Iterable[Any] = (random_cadence(rng) for _ in chosen)
    else:
        if isinstance(cadence, np.ndarray | range | list):
            cadence = LightCurves(cadence, flux=np.ones(np.shape(cadence)))
        real = as_curves(cadence)
        times, band_names = (
            itertools.cycle([(s.time, s.band) for s in _hosts(real)]),
            real.band_names,
        )
    hosts = (constant_star(rng, *pair) for pair in times)
    if systematics:
        hosts = (spoil(rng, host, odds=0.5) for host in hosts)
    stars, truth = _simulate(rng, hosts, chosen, None, _TRIES)
    return Simulation(batch_of(stars, None, band_names), Results({"id": np.arange(count), **truth}))


def inject(
    curves: Any,
    kinds: str | Mapping[str, float] = "point_lens",
    *,
    t_E: float | None = None,
    seed: int = 0,
) -> Simulation:
    """Add a random signal to each real curve, which keeps its own noise and variability.

    Events are not redrawn, so many are too faint or too brief to be ``visible``.

    Parameters
    ----------
    curves : LightCurves or any container that `classify` takes
    kinds : str or mapping of str to float
        One of `KINDS`, or their shares.
    t_E : float, optional
        The Einstein time in days. By default it is drawn, from 0.5 to 1,000.
    seed : int

    Examples
    --------
    >>> inject(field(2, "constant").curves, t_E=30).truth["t_E"].tolist()
    [30.0, 30.0]
    """
    rng, batch = np.random.default_rng(seed), as_curves(curves)
    t_E = None if t_E is None else positive(t_E, "t_E")
    stars, truth = _simulate(rng, _hosts(batch), _draw_kinds(rng, kinds, len(batch)), t_E, 1)
    return Simulation(
        batch_of(stars, batch.ids, batch.band_names), Results({"id": batch.ids, **truth})
    )


def _hosts(batch: LightCurves) -> list[Star]:
    hosts = list(stars_of(batch))
    if empty := [name for name, star in zip(batch.ids, hosts, strict=True) if not star.time.size]:
        raise InputError(f"curve {empty[0]} has no usable point to simulate on")
    if not hosts:
        raise InputError("there are no curves to simulate on")
    return hosts


def _draw_kinds(rng: Generator, kinds: str | Mapping[str, float], count: int) -> list[str]:
    shares = {kinds: 1.0} if isinstance(kinds, str) else kinds
    names = [one_of(name, "a kind", KINDS) for name in shares]
    weights = np.array([positive(share, f"the share of {name}") for name, share in shares.items()])
    return [names[i] for i in rng.choice(len(names), count, p=weights / weights.sum())]


def _simulate(
    rng: Generator, hosts: Iterable[Star], kinds: list[str], t_E: float | None, tries: int
) -> tuple[list[Star], dict[str, Any]]:
    stars, lenses, visible = [], np.full((len(kinds), 3), np.nan), np.zeros(len(kinds), bool)
    for i, (kind, host) in enumerate(zip(kinds, hosts, strict=False)):
        if kind in VARIABLES:
            excess = VARIABLES[kind][0](rng, host)
            stars.append(brighten(rng, host, excess) if excess.any() else host)
            continue
        for _ in range(tries):
            event = draw_event(rng, host, kind, t_E)
            visible[i] = stands_out(host, event.excess)
            if visible[i]:
                break
        stars.append(brighten(rng, host, event.excess))
        lenses[i] = event.t0, event.t_E, event.u0
    truth = {"kind": np.array(kinds), **dict(zip(("t0", "t_E", "u0"), lenses.T, strict=True))}
    return stars, truth | {"visible": visible}
