"""A whole training run: fit, set the threshold, export."""

import math
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import numpy as np
from scipy import special

from lcaccel.errors import InputError
from lcaccel.paths import StrPath, check_output
from lcaccel.trails import evaluate
from lcaccel.trails.model import Model, choose_device, save_model, torch_threads
from lcaccel.trails.train.loop import Schedule, fit


def train(
    path: StrPath,
    schedule: Schedule,
    *,
    calibration: int = 3000,
    false_alarms: float = 0.002,
    device: str | None = None,
    threads: int | None = None,
    report: Callable[[str], None] = print,
) -> None:
    """Train both networks on simulated images, and write a model file.

    Parameters
    ----------
    path
        The model file. A checkpoint is kept beside it, with ``.checkpoint`` added to the name,
        and the same call goes on from there.
    schedule
        The preset, the seed and the amount of training.
    calibration, false_alarms
        The log-odds are lowered until at most the share `false_alarms` of `calibration`
        burst-free Rubin patches exceed a probability of 0.5. They are never raised.
    device, threads
        As for `detect`.
    report
        Receives a line of progress after each round.

    Examples
    --------
    >>> train("model.pt", Schedule())  # doctest: +SKIP
    """
    if calibration < 0 or not 0 <= false_alarms < 1:
        raise InputError(
            "calibration must not be negative and false_alarms must be a share from 0 to 1, "
            f"not {calibration} and {false_alarms}"
        )
    check_output(path)
    where = choose_device(device)
    with torch_threads(threads):
        network = fit(schedule, Path(f"{path}.checkpoint"), where, report)
        raw = Model("", "", (network.rows, network.columns), 0.0, network, where)
        seed = (evaluate.CALIBRATION, schedule.seed)
        highest = np.sort(evaluate.alarms(evaluate.finder(raw), calibration, seed))[::-1]
    allowed = math.floor(false_alarms * calibration)
    edge = np.clip(highest[allowed] if calibration else 0, 0.5, 1 - 1e-15)
    offset = math.ceil(100 * special.logit(edge)) / 100
    report(f"log-odds lowered by {offset} after {calibration} burst-free patches")
    recipe = {**asdict(schedule), "calibration": calibration, "false_alarms": false_alarms}
    save_model(path, network, offset=offset, recipe=recipe)
