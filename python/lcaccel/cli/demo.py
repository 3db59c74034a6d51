"""`lcaccel demo`: both searches, on data simulated on the spot."""

import argparse
import time
from pathlib import Path

import numpy as np

from lcaccel import simulate, trails
from lcaccel.classification import REVIEW_FROM, classify
from lcaccel.cli import _sample
from lcaccel.counting import expected_events
from lcaccel.errors import require
from lcaccel.results import Results
from lcaccel.simulate.survey import FIELD
from lcaccel.sketch import with_interval

_STARS, _EPOCHS, _PRINTED = 10_000, 300, 15


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's options."""
    parser.add_argument("-o", "--output", type=Path, default="demo", metavar="FOLDER")
    parser.add_argument("--seed", type=_sample.seed, default=0)


def run(args: argparse.Namespace) -> int:
    """Run each part whose extras are installed."""
    args.output.mkdir(parents=True, exist_ok=True)
    for part in (_find_bursts, _find_events):
        try:
            part(args.output, args.seed)
        except ImportError as error:
            print(f"Stopped here, because {error}\n")
    return 0


def _find_bursts(folder: Path, seed: int) -> None:
    print("Searching a simulated star-trail exposure for bursts")
    require("galsim", extra="simulate")
    from lcaccel.trails.demo import BURSTS, write_demo_image

    image = folder / "simulated-trails.fits"
    write_demo_image(image, seed=seed)
    bursts = trails.detect(image)
    print(f"{len(BURSTS)} were put in, and {len(bursts)} found:")
    shown = ("x", "y", "probability", "significance", "excess_flux", "duration")
    print(Results({name: bursts[name] for name in shown}).to_text())
    _report(bursts, folder / "simulated-bursts.html", None)


def _find_events(folder: Path, seed: int) -> None:
    print(f"Searching a simulated survey field of {_STARS:,} stars for microlensing")
    rng = np.random.default_rng(seed)
    epochs = 60700 + 365.25 * rng.integers(3, size=_EPOCHS) + rng.uniform(0, 250, _EPOCHS)
    curves, truth = simulate.field(_STARS, cadence=epochs, seed=seed)
    classify(curves[:1])  # loads the model
    start = time.perf_counter()
    results = classify(curves, prior=FIELD["point_lens"], variable_share=1 - FIELD["constant"])
    took = time.perf_counter() - start
    print(f"{curves.value.size:,} points took {1e3 * took:.0f} ms.")
    print(f"Candidates, if {FIELD['point_lens']:.1%} of the stars are lensed:")
    rows = np.flatnonzero(results["probability"] >= REVIEW_FROM)
    rows = rows[np.argsort(-results["probability"][rows])]
    print(_beside_the_truth(results[rows[:_PRINTED]], truth[rows[:_PRINTED]]).to_text())
    if len(rows) > _PRINTED:
        print(f"and {len(rows) - _PRINTED} more")
    expected = expected_events(results, fit_prior=True)
    print(f"{truth['visible'].sum()} events were put in; the probabilities imply {expected:.1f}.")
    _report(results, folder / "simulated-candidates.html", curves)


def _beside_the_truth(found: Results, truth: Results) -> Results:
    columns = {name: found[name] for name in ("id", "probability", "verdict")}
    for name in ("t0", "t_E", "u0"):
        ends = (found[name + end].tolist() for end in ("", "_low", "_high"))
        columns[name] = np.array([" ".join(parts) for parts in map(with_interval, *ends)], str)
    columns |= {"rising": found["rising"].round(2), "anomalous": found["anomalous"]}
    return Results(columns | {"simulated as": truth["kind"], "true t_E": truth["t_E"]})


def _report(results: Results, page: Path, data: object) -> None:
    require("matplotlib", extra="plot")
    from lcaccel.report import write_report

    write_report(results, page, data)
    print(f"To vet them, open {page}\n")
