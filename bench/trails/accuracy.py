"""The networks and a matched filter on the same test patches.

python bench/trails/accuracy.py [--renderer photons] [--trials N] [--empty N]
"""

import argparse
import functools

import matched_filter
import numpy as np
import photons
from lcaccel.trails import evaluate
from lcaccel.trails.model import load_model


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--renderer", choices=("galsim", "photons"), default="galsim")
    parser.add_argument("--trials", type=int, default=50, help="patches for each kind of burst")
    parser.add_argument("--empty", type=int, default=400, help="burst-free patches")
    parser.add_argument("--model", default="default")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    model = load_model(args.model)
    networks, baseline = evaluate.finder(model), []
    summary, gain = evaluate.summary, 1.0
    if args.renderer == "photons":
        summary, gain = functools.partial(summary, render=photons.render), photons.GAIN

    def both(pixels, scene):
        baseline.append(matched_filter.best_score(pixels, scene))
        return [
            {**row, "excess_flux": gain * row["excess_flux"]} for row in networks(pixels, scene)
        ]

    print(f"networks {model.digest}, rendered by {args.renderer}")
    for line in summary(both, args.trials, args.empty, args.seed):
        print(line, flush=True)
    bursts, empty = np.split(baseline, [len(evaluate.CASES) * args.trials])
    rates = (0.005, 0.05, 0.2)
    print("matched filter, at false alarms of", ", ".join(f"{rate:.1%}" for rate in rates))
    thresholds = np.quantile(empty, 1 - np.array(rates))
    for case, scores in zip(evaluate.CASES, bursts.reshape(-1, args.trials), strict=True):
        print(f"{case!s:24}", *(f"{np.mean(scores > edge):7.1%}" for edge in thresholds))


if __name__ == "__main__":
    main()
