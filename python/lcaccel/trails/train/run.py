"""A whole training run: fit, set the threshold, export."""

import math
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from scipy import special

from lcaccel.checks import positive
from lcaccel.errors import InputError
from lcaccel.paths import StrPath, check_output
from lcaccel.threads import torch_threads
from lcaccel.trails import evaluate
from lcaccel.trails.frame import Floats
from lcaccel.trails.model import MARK, Model, choose_device, save_model
from lcaccel.trails.seeds import CALIBRATION
from lcaccel.trails.train.loop import Schedule, fit

CALIBRATION_CCDS, FALSE_ALARMS = 60, 0.02
_PILOT, _PILOT_RATE = 8, 12  # CCDs for a first guess, and times the false alarms that it allows
_TAIL = 12  # the highest false alarms, which are fitted


def train(
    path: StrPath,
    schedule: Schedule,
    *,
    calibration: int = CALIBRATION_CCDS,
    false_alarms: float = FALSE_ALARMS,
    overwrite: bool = False,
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
        The log-odds are lowered until `false_alarms` rows are expected above a probability of 0.5
        on each of `calibration` event-free Rubin CCDs. They are never raised.
    overwrite
        Whether `path` may replace a file that is not a model.
    device, threads
        As for `detect`.
    report
        Receives a line of progress after each round.

    Examples
    --------
    >>> train("model.pt", Schedule())  # doctest: +SKIP
    """
    if calibration < 0:
        raise InputError(f"calibration must not be negative, but is {calibration}")
    positive(false_alarms, "false_alarms")
    check_output(path, mark=MARK, overwrite=overwrite)
    where = choose_device(device)
    with torch_threads(threads) as count:
        network = fit(schedule, Path(f"{path}.checkpoint"), where, report)
    raw = Model("", "", (network.rows, network.columns), 0.0, network, where)
    # Doubtful events are judged again only near the threshold, so it must be about right already.
    offset = 0.0
    for ccds, times in ((min(_PILOT, calibration), _PILOT_RATE), (calibration, 1)):
        start = offset
        find = evaluate.finder(replace(raw, offset=start), 0.5, count)
        alarms = evaluate.ccd_alarms(find, ccds, (CALIBRATION, schedule.seed))
        odds = special.logit(np.minimum(alarms, 1 - 1e-15))
        offset = math.ceil(100 * (start + edge(odds, times * false_alarms * ccds))) / 100
    highest = ", ".join(f"{value:.1f}" for value in start + np.sort(odds)[::-1][:_TAIL]) or "none"
    report(f"log-odds lowered by {offset} after {calibration} CCDs, whose highest were {highest}")
    recipe = {**asdict(schedule), "calibration": calibration, "false_alarms": false_alarms}
    save_model(path, network, offset=offset, recipe=recipe)


def edge(odds: Floats, allowed: float) -> float:
    """Return the log-odds that a number `allowed` of false alarms are expected to exceed.

    That may be fewer than one, so the highest are taken to fall off exponentially: if k of them lie
    above u by a mean of s, then k exp(-(x - u) / s) lie above x.
    """
    ordered = np.sort(np.r_[odds, 0.0])[::-1]
    if len(odds) <= allowed:
        return 0.0
    if allowed >= _TAIL:
        return float(ordered[int(allowed)])
    *above, base = ordered[: _TAIL + 1]
    return float(base + np.mean(above - base) * math.log(len(above) / allowed))
