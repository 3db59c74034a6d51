"""The rate and the optical depth of a simulated survey, against the values that were put in.

python -m bench.fitting.survey [--tuning] [--events N]
"""

import argparse

import lcaccel
import numpy as np

from bench.fitting.hosts import as_batch, draw_host, lensed

DAYS = np.geomspace(1, 1000, 13)
WIDEST_U0, MARGIN = 2.0, 200  # the sky has events beyond the cuts, which can scatter into them


def sky(rng, stars, blending, window):
    """Lens every star once: a high rate is as good a test as a true one, and far cheaper."""
    for star in stars:
        lens = {
            "t0": rng.uniform(window[0] - MARGIN, window[1] + MARGIN),
            "t_E": 22 * 10 ** rng.normal(0, 0.35),
            "u0": rng.uniform(0, WIDEST_U0),
        }
        yield lensed(rng, star, lens, 1 - rng.uniform(*blending))


def from_zero(star):
    return star._replace(time=star.time - star.time[0] + 57000)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="use the stars that were tuned on")
    parser.add_argument("--events", type=int, default=20_000)
    args = parser.parse_args()
    rng = np.random.default_rng([4, args.tuning])
    for name, blending in (("OGLE", (0, 0)), ("OGLE", (0, 0.9)), ("simulated bulge", (0, 0.9))):
        pool = [from_zero(draw_host(rng, name, args.tuning)) for _ in range(1500)]
        window = 57000, max(star.time[-1] for star in pool)
        stars = [pool[i] for i in rng.integers(len(pool), size=args.events)]
        events = list(sky(rng, stars, blending, window))
        results = lcaccel.classify(as_batch(event.star for event in events))
        efficiency = lcaccel.train.efficiency(
            as_batch(pool), t_E=DAYS, count=2000, blending=blending
        )
        found = lcaccel.optical_depth(results, efficiency, len(stars))
        rate = 1 / (WIDEST_U0 * (np.ptp(window) + 2 * MARGIN))
        depth = np.pi / 2 * rate * np.mean([event.lens["t_E"] for event in events])
        rate *= 365.25
        print(
            f"{name}, blending {blending}, {found.n_events} events, over the truth: "
            f"rate {found.rate / rate:.3f} +- {found.rate_err / rate:.3f}, optical depth "
            f"{found.optical_depth / depth:.3f} +- {found.optical_depth_err / depth:.3f}"
        )


if __name__ == "__main__":
    main()
