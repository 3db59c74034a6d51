"""Searches for the runner's tests. A module of their own lets Dask's workers import them."""

import os
import signal
from pathlib import Path

import numpy as np
from lcaccel import InputError
from lcaccel.results import Results


def count_words(path):
    """Log the call beside the file, and act on what the file says."""
    text = Path(path).read_text()
    with open(Path(path).with_name("calls.log"), "a") as log:
        log.write(f"{Path(path).name}\n")
    trigger = Path(path).with_suffix(".once")
    if trigger.exists():
        action = trigger.read_text()
        trigger.unlink()
        if action == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        with open("/dev/full", "w") as full:
            full.write("no room")
    if text == "corrupt":
        raise InputError("it is corrupt")
    columns = {"file": np.array([path]), "words": np.array([len(text.split())])}
    return Results(columns, {"model": "counter"})
