"""How often `best_periods`, with no options, finds the catalogued period.

    python -m bench.periods FOLDER   # holding labelled/

The thresholds were chosen on the first half, which is every other object.
"""

import sys
from pathlib import Path

import lcaccel
import numpy as np
from lcaccel import Results

from tests.samples import catalogued_periods

TOLERANCE = 0.01


def subsets(objects):
    label, survey = objects["label"], objects["survey"]
    for name in np.unique(label):
        yield name, label == name
    for kind in ("pulsating", "eclipsing"):
        for name in np.unique(survey[label == kind]):
            yield f"{kind}, {name}", (label == kind) & (survey == name)


def report(objects, found):
    def agrees(period):
        return np.abs(period / objects["period"] - 1) < TOLERANCE

    drift = np.abs(found["frequency"] - 1 / objects["period"])
    outcomes = {
        "right": agrees(found["period"]),
        "right, and no year alias": agrees(found["period"]) & (drift < 0.5 / 365.25),
        "half": agrees(2 * found["period"]),
        "twice": agrees(found["period"] / 2),
        "doubled": found["doubled"],
        "has orbital_period": np.isfinite(found["orbital_period"]),
        "either is right": agrees(found["period"]) | agrees(found["orbital_period"]),
        "alias": found["alias"],
    }
    for half, title in enumerate(("first", "second")):
        own = np.arange(len(objects)) % 2 == half
        rows = {name: chosen & own for name, chosen in subsets(objects)}
        table = {"objects": list(rows), "count": [chosen.sum() for chosen in rows.values()]}
        for name, outcome in outcomes.items():
            table[name] = [100 * outcome[chosen].mean() for chosen in rows.values()]
        print(f"Percentages in the {title} half")
        print(Results({name: np.array(column) for name, column in table.items()}).to_text())


if __name__ == "__main__":
    catalogue, curves = catalogued_periods(Path(sys.argv[1]) / "labelled")
    report(catalogue, lcaccel.best_periods(curves))
