"""How well events are measured, on injections into real stars and on real events.

python -m bench.fitting.accuracy [--tuning] [--count N] [PART ...]
"""

import argparse
import itertools

import lcaccel
import numpy as np

from bench.fitting.hosts import (
    BULGE,
    Injected,
    accepted,
    as_batch,
    draw_host,
    lensed,
    objects,
    point_lens,
    real_curves,
    unlike_the_prior,
)

HOSTS = ("OGLE", "MACHO", "ZTF", "simulated bulge")


def holds(fits, truth, name):
    return np.mean((fits[f"{name}_low"] <= truth[name]) & (truth[name] <= fits[f"{name}_high"]))


def whole_events(name, count, tuning, draw=point_lens):
    rng = np.random.default_rng([1, tuning])
    return accepted([draw(rng, draw_host(rng, name, tuning)) for _ in range(count)])


def cut_events(name, count, tuning):
    """Return events cut between t0 - t_E and t0 + t_E / 2, and whether each is still rising."""
    rng, events = np.random.default_rng([2, tuning]), []
    while len(events) < count:
        star, lens = point_lens(rng, draw_host(rng, name, tuning))
        cut = lens["t0"] + lens["t_E"] * rng.uniform(-1, 0.5)
        star = star.take(star.time < cut)
        if star.time.size >= 50 and star.time[-1] > lens["t0"] - lens["t_E"]:
            events.append(Injected(star, lens | {"rising": star.time[-1] < lens["t0"]}))
    return accepted(events)


def time_scales(count, tuning):
    for draw, name in itertools.product((point_lens, unlike_the_prior), HOSTS):
        curves, truth = whole_events(name, count, tuning, draw)
        fits = lcaccel.fit(curves)
        off = np.abs(np.log10(fits["t_E"] / truth["t_E"]))
        print(
            f"{draw.__name__}, {name}, {len(curves)} events: "
            f"t_E within 2x {np.mean(off < np.log10(2)):.1%}, "
            f"off tenfold {np.mean(off > 1):.2%}, "
            f"summed {fits['t_E'].sum() / truth['t_E'].sum():.3f}; intervals hold "
            + ", ".join(f"{key} {holds(fits, truth, key):.0%}" for key in ("t_E", "t0", "u0"))
            + f"; anomalous {fits['anomalous'].mean():.2%}"
        )


def forecasts(count, tuning):
    for name in HOSTS:
        curves, truth = cut_events(name, count, tuning)
        fits = lcaccel.fit(curves)
        print(
            f"{name}, {len(curves)} cut events: "
            f"rising right {np.mean((fits['rising'] > 0.5) == truth['rising']):.1%}, "
            f"t0's interval holds {holds(fits, truth, 't0'):.1%}, "
            f"false u0 < 0.01 {np.mean((fits['u0'] < 0.01) & (truth['u0'] > 0.01)):.2%}, "
            f"anomalous {fits['anomalous'].mean():.2%}"
        )


def first_nights(count, tuning):
    """Brighten the last night of cut events by half a magnitude, as a caustic's entry would."""
    for name in ("OGLE", "simulated bulge"):
        curves, _ = cut_events(name, count // 4, tuning)
        last = np.repeat(curves.time[curves.offsets[1:] - 1], np.diff(curves.offsets))
        jump = 0.5 * (curves.time > last - 0.4)
        columns = {"error": curves.error, "band": curves.band, "offsets": curves.offsets}
        fits = lcaccel.fit(lcaccel.LightCurves(curves.time, mag=curves.value - jump, **columns))
        size = np.add.reduceat(np.nan_to_num(jump / curves.error) ** 2, curves.offsets[:-1]) ** 0.5
        shares = (
            f"{fits['anomalous'][(size > low) & (size <= high)].mean():.0%} at {low}-{high} sigma"
            for low, high in ((8, 15), (15, 30), (30, np.inf))
        )
        print(f"{name}: flagged that night,", ", ".join(shares))


def planets(count, tuning):
    truth = objects("supplement").query("set == 'roman'")
    fits = lcaccel.fit(real_curves("supplement", truth.index, "flux"))
    truth = truth.loc[fits["id"]]
    near = np.abs(np.log10(fits["t_E"] / truth["tE"])) < np.log10(2)
    print(
        f"Roman, {len(fits)} planets: {fits['anomalous'].sum()} flagged, t_E within 2x for "
        f"{near.sum()}; the least significant {np.sort(fits['anomaly'])[:5].round(1)}"
    )


def real_events(count, tuning):
    published = objects("labelled").query("label == 'microlensing' and scored and tE > 0")
    fits = lcaccel.fit(real_curves("labelled", published.index))
    off = np.abs(np.log10(fits["t_E"] / published.loc[fits["id"], "tE"]))
    ogle = published.loc[fits["id"], "survey"].str.startswith("OGLE")
    for name, own in (("OGLE", off[ogle]), ("other surveys", off[~ogle])):
        print(f"{name}, {len(own)} published t_E: within 2x {np.mean(own < np.log10(2)):.0%}")
    for folder, survey in (("labelled", "OGLE-II"), ("supplement", "OGLE-IV")):
        events = objects(folder).query(f"label == 'microlensing' and survey == '{survey}'")
        fits = lcaccel.fit(real_curves(folder, events.index))
        print(
            f"{survey}, {len(fits)} events: median t_E {np.median(fits['t_E']):.0f} d, "
            f"{np.sum(fits['t_E'] > 300)} over 300 d, {fits['anomalous'].sum()} anomalous"
        )


def finite_source(rng, star):
    """Half are stars that cross a source at high magnification, and half free-floating planets."""
    rho = 10 ** (rng.uniform(-2.3, -0.7) if rng.random() < 0.5 else rng.uniform(-0.7, 0.7))
    t_E = 10 ** rng.uniform(0.3, 1.2) * np.median(np.diff(star.time)) / rho
    t0 = rng.choice(star.time) + rng.uniform(-0.5, 0.5) * rho * t_E
    lens = {"t0": t0, "t_E": min(t_E, 150), "u0": rho * rng.uniform(0, 1.3), "rho": rho}
    return lensed(rng, star, lens, rng.uniform(0.3, 1))


def parallax(rng, star):
    vector = 10 ** rng.uniform(-1.3, 0) * np.exp(2j * np.pi * rng.random())
    lens = {"t0": rng.choice(star.time), "t_E": 10 ** rng.uniform(1.5, 2.4)}
    lens |= {"u0": rng.uniform(-0.8, 0.8), "pi_E_N": vector.real, "pi_E_E": vector.imag}
    return lensed(rng, star, lens | BULGE, rng.uniform(0.3, 1))


def chi2_at(curve, lens):
    """Return the chi-square of a lens against the stated errors, with the best fluxes."""
    flux = 10 ** (-0.4 * (curve.value - 22))
    error, total = flux * curve.error * 0.4 * np.log(10), 0
    gain = lcaccel.magnification(curve.time, **lens)
    for own in curve.band == np.unique(curve.band)[:, None]:
        design, y = np.transpose([gain[own], np.ones(own.sum())] / error[own]), (flux / error)[own]
        total += np.sum((y - design @ np.linalg.lstsq(design, y)[0]) ** 2)
    return total


def further_events(draw, name, count, tuning, white=False):
    rng, events = np.random.default_rng([3, tuning]), []
    for _ in range(count):
        star = draw_host(rng, name, tuning)
        if white:
            star = star._replace(flux=1 + star.error * rng.normal(size=star.time.size))
        events.append(draw(rng, star))
    return as_batch(event.star for event in events), [event.lens for event in events]


def chi2_excess(curves, truths, fits):
    kept = curves.where(curves.usable() & ~fits.outliers)
    return fits["chi2"] - [chi2_at(*pair) for pair in zip(kept, truths, strict=True)]


def further_models(count, tuning):
    for draw, key in ((finite_source, "rho"), (parallax, "pi_E_E")):
        for name, white in (("OGLE", True), ("OGLE", False), ("simulated bulge", False)):
            curves, truths = further_events(draw, name, count // 10, tuning, white)
            fits = lcaccel.fit(curves, model=draw.__name__, **BULGE)
            excess = chi2_excess(curves, truths, fits)
            clear = fits["delta_chi2"] > 25
            truth = {key: np.array([lens[key] for lens in truths])[clear]}
            print(
                f"{draw.__name__}, {name}{' epochs with white noise' if white else ''}, "
                f"{len(curves)} events: chi2 at most the truth's {np.mean(excess <= 0):.1%}, "
                f"within 2 of it {np.mean(excess < 2):.1%}, within 10 {np.mean(excess < 10):.1%}; "
                f"{key}'s interval holds {holds(fits.table[clear], truth, key):.0%} of the "
                f"{clear.sum()} that gain over 25"
            )


def main():
    parts = {
        part.__name__: part
        for part in (time_scales, forecasts, first_nights, planets, real_events, further_models)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--tuning", action="store_true", help="use the stars that were tuned on")
    parser.add_argument("--count", type=int, default=4000, help="injections into each kind of star")
    args = parser.parse_args()
    for name in args.parts or parts:
        parts[name](args.count, args.tuning)


if __name__ == "__main__":
    main()
