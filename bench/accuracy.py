"""The default model on fresh simulations: the screen's loss, calibration, and event counts.

python -m bench.accuracy
"""

import dataclasses

import lcaccel
import numpy as np
from lcaccel import simulate
from lcaccel.simulate.survey import FIELD

LENSES = {"point_lens": 0.55, "parallax": 0.3, "finite_source": 0.03, "binary_lens": 0.12}


def main():
    model = lcaccel.models.load()
    curves, truth = simulate.field(20_000, LENSES, seed=2027)
    found = lcaccel.classify(curves, dataclasses.replace(model, threshold=-np.inf, least_bump=0))[
        "probability"
    ]
    results = lcaccel.classify(curves)
    for cut in (0.7, 0.2):
        lost = (found > cut) & (results["probability"] <= cut)
        print(f"p > {cut}: the screen loses {lost.sum()} of {(found > cut).sum()} events")
    for kind in LENSES:
        own = results[(truth["kind"] == kind) & truth["visible"]]
        for name, passed in (
            ("microlensing", own["verdict"] == "microlensing"),
            ("microlensing or review", own["verdict"] != "other"),
            ("anomalous", own["anomalous"]),
        ):
            print(f"{kind}: {passed.mean():.1%} {name}")

    mimics = {"supernova": 3, "quasar": 3, "bumper": 1, "dwarf_nova": 1, "mira": 1, "point_lens": 1}
    for name, count, kinds in (
        ("a quiet field", 40_000, FIELD | {"point_lens": 0.03}),
        ("a quiet field", 40_000, FIELD | {"point_lens": 0.003}),
        ("a batch of mimics", 5000, mimics),
    ):
        curves, truth = simulate.field(count, kinds, seed=2028)
        refitted = lcaccel.expected_events(lcaccel.classify(curves, prior=1e-4), fit_prior=True)
        print(f"{truth['visible'].sum()} events in {name}: {refitted:.0f} with fit_prior")


if __name__ == "__main__":
    main()
