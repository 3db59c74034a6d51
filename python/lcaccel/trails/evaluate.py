"""Efficiency and false alarms, measured on simulated Rubin patches with defects."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from lcaccel.trails.frame import Floats, Image, NoTrailsError
from lcaccel.trails.images import Exposure
from lcaccel.trails.model import Model
from lcaccel.trails.search import check_threshold, search
from lcaccel.trails.seeds import TEST
from lcaccel.trails.simulate import Burst, Scene, random_burst, rubin_scene, simulate
from lcaccel.trails.survey import Known, check_limits, survey
from lcaccel.trails.tables import event_rows

CCD = (4000, 4072)

Row = dict[str, Any]
Renderer = Callable[[Scene, np.random.Generator], Image]
Finder = Callable[[Image, Scene], list[Row]]


class Case(NamedTuple):
    """A kind of burst. None draws that property from the paper's range."""

    magnitude: float | None
    duration: float | None
    delta_mag: float | None

    def __str__(self) -> str:
        if self.magnitude is None or self.duration is None:
            return "mix"
        return f"mag {self.magnitude:g}, {1000 * self.duration:g} ms, {self.delta_mag:g}"


CASES = (
    Case(14, 0.025, -2.5),
    Case(14, 0.010, -2.5),
    Case(14, 0.005, -2.5),
    Case(17, 0.050, -2.5),
    Case(18, 0.1, -1),
    Case(20, 0.2, -2.5),
    Case(20, 1, -2.5),
    Case(21, 1, -2.5),
    Case(None, None, None),
)


def finder(model: Model, threshold: float = 0.5, threads: int = 1) -> Finder:
    """Return the search as a function. It is given the pixels, and nothing of the scene."""
    check_threshold(threshold)

    def find(pixels: Image, scene: Scene) -> list[Row]:
        try:
            frame, track = survey(pixels, Known(), threads)
            check_limits(frame, track)
        except NoTrailsError:
            return []
        findings, _ = search(frame, track, model, threshold, threads)
        return event_rows(frame, track, Exposure(pixels=pixels), findings)

    return find


def _render(scene: Scene, rng: np.random.Generator) -> Image:
    return simulate(scene, seed=int(rng.integers(2**62))).variable


def patches(
    case: Case | None,
    count: int,
    seed: tuple[int, ...],
    render: Renderer = _render,
) -> Iterator[tuple[Image, Scene]]:
    """Yield 512x512 patches, each with a field of its own and one burst, or none for None."""
    kind = [0] if case is None else [1, *(round(1e4 * abs(value or 0)) for value in case)]
    for index in tqdm(range(count), desc=str(case or "no burst"), disable=None, leave=False):
        rng = np.random.default_rng((*seed, index, *kind))
        scene = rubin_scene(rng)
        if case is not None:
            scene = replace(scene, bursts=(random_burst(scene, rng, **case._asdict()),))
        yield render(scene, rng), scene


def match(rows: list[Row], scene: Scene, burst: Burst) -> Row | None:
    """Return the first detection of its kind within 5 pixels plus half the burst's length."""
    reach = 5 + burst.duration * scene.speed / 2
    rows = [row for row in rows if row["kind"] == ("dip" if burst.delta_mag > 0 else "burst")]
    return next((r for r in rows if math.hypot(r["x"] - burst.x, r["y"] - burst.y) <= reach), None)


def outcomes(
    find: Finder, case: Case, count: int, seed: int, render: Renderer = _render
) -> list[tuple[Scene, Row | None]]:
    """Return each test scene with the detection of its burst, or None."""
    trials = patches(case, count, (TEST, seed), render)
    return [(scene, match(find(pixels, scene), scene, scene.bursts[0])) for pixels, scene in trials]


def efficiency_map(
    find: Finder, magnitudes: Floats, durations: Floats, change: float, count: int, seed: int
) -> Floats:
    """Return the share of bursts found, by magnitude and duration."""
    cases = (
        Case(magnitude, duration, change) for magnitude in magnitudes for duration in durations
    )
    found = [[row is not None for _, row in outcomes(find, case, count, seed)] for case in cases]
    return np.reshape(np.mean(found, axis=1), (len(magnitudes), len(durations)))


def alarms(find: Finder, count: int, seed: tuple[int, ...], render: Renderer = _render) -> Floats:
    """Return the highest probability in each of `count` burst-free patches, or 0."""
    trials = patches(None, count, seed, render)
    return np.array([max((r["probability"] for r in find(*t)), default=0.0) for t in trials])


def ccd_alarms(find: Finder, count: int, seed: tuple[int, ...]) -> Floats:
    """Return the probability of every row on `count` event-free Rubin CCDs."""
    found = []
    for index in tqdm(range(count), desc="CCDs", disable=None, leave=False):
        rng = np.random.default_rng((*seed, index, *CCD))
        scene = rubin_scene(rng, shape=CCD)
        found += [row["probability"] for row in find(_render(scene, rng), scene)]
    return np.array(found)


def summary(
    find: Finder, trials: int, empty: int, seed: int, render: Renderer = _render
) -> Iterator[str]:
    """Yield lines on the efficiency for each of `CASES`, the measurements and the false alarms."""
    flux, duration = [], []
    for case in CASES if trials else ():
        found = [(scene, row) for scene, row in outcomes(find, case, trials, seed, render) if row]
        yield f"{case!s:24}{len(found):5} of {trials} found ({len(found) / trials:.1%})"
        for scene, row in found:
            burst = scene.bursts[0]
            if scene.signal_to_noise(burst) > 20:
                flux.append(row["excess_flux"] * scene.gain / scene.excess_flux(burst) - 1)
                if burst.duration >= 0.2:
                    duration.append(row["length"] / scene.speed / burst.duration - 1)
    for name, errors in (("excess flux", flux), ("duration from 200 ms", duration)):
        if errors:
            error = np.median(np.abs(errors))
            yield f"{name}: median error {error:.1%} on {len(errors)} bursts with S/N over 20"
    if empty:
        count = np.count_nonzero(alarms(find, empty, (TEST, seed), render))
        yield f"false alarms: {count} of {empty} burst-free patches ({count / empty:.2%})"
