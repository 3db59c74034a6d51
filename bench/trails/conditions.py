"""The search and the light curves outside Rubin's patches: small telescopes, dips, times, errors.

python bench/trails/conditions.py [--frames N] [--seed N] [PART ...]
"""

import argparse
import math
import warnings
from dataclasses import replace

import numpy as np
import photons
from lcaccel.draws import log_uniform
from lcaccel.trails import detect, evaluate, extract
from lcaccel.trails.seeds import TEST
from lcaccel.trails.simulate import Defects, Scene, random_burst, rubin_scene, simulate

SHAPE = (1024, 1024)


def small_telescope(rng, length, **changes):
    """A 40 cm telescope at 1 arcsecond a pixel, with a hundred or so visible stars."""
    scene = Scene(
        shape=SHAPE,
        pixel_scale=1.0,
        exposure=10.0,
        zero_point=22.5,
        sky=rng.uniform(19, 21),
        seeing=rng.uniform(2.2, 4),
        drift=length / 10,
        angle=rng.uniform(0, 360),
        image_motion=0.3,
        scintillation=0.03,
        coherence=0.05,
        star_density=log_uniform(rng, 5000, 25_000),
        galaxy_density=100,
        depth=20,
    )
    return replace(scene, **changes)


def rubin(rng, **changes):
    return replace(rubin_scene(rng, shape=SHAPE), **changes)


CONDITIONS = {
    "trails of 55 to 115 px": lambda r: small_telescope(r, r.uniform(55, 115)),
    "the same on Rubin": lambda r: rubin(r, drift=r.uniform(55, 115) * 0.2 / 15, sagitta=0),
    "trails of 40 px": lambda r: small_telescope(r, 40),
    '10% scintillation, 0.6" motion': lambda r: small_telescope(
        r, r.uniform(150, 400), scintillation=0.1, image_motion=0.6
    ),
    '30% scintillation, 1" motion': lambda r: small_telescope(
        r, r.uniform(150, 400), scintillation=0.3, image_motion=1.0
    ),
    'a shake of 0.25" on Rubin': lambda r: rubin(r, shake=0.25),
    "column offsets of 0.5 sigma": lambda r: rubin(r, defects=Defects(column_offsets=0.5)),
    "amplifiers off by 3 sigma": lambda r: rubin(r, defects=Defects(amplifier_offsets=3)),
    "bent by up to 4%": lambda r: small_telescope(
        r, 230, sagitta=r.uniform(-9, 9), concentric=False
    ),
}


def search(scene, pixels, model):
    cos, sin = math.cos(math.radians(scene.angle)), math.sin(math.radians(scene.angle))
    towards = "-+"[cos > 0] + "x" if abs(cos) > abs(sin) else "-+"[sin > 0] + "y"
    return list(detect(pixels, exposure=scene.exposure, direction=towards, model=model, threads=1))


def clear_burst(scene, rng):
    """A burst of the paper's changes and durations, at an S/N of 15 to 300."""
    duration = log_uniform(rng, 0.01, min(1, 0.2 * scene.exposure))
    duration = max(duration, 0.75 / scene.speed)  # as 10 ms is on Rubin
    burst = random_burst(scene, rng, duration=duration)
    wanted = log_uniform(rng, 15, 300)
    for _ in range(6):
        change = 2.5 * math.log10(scene.signal_to_noise(burst) / wanted)
        burst = replace(burst, magnitude=burst.magnitude + change)
    return burst


def ideal_snr(scene, burst):
    """The S/N of the best linear filter on a lone, endless trail, given the atmosphere's spectrum.

    Scintillation multiplies the trail, and motion along it adds the derivative of the shift. Motion
    across it and changes of width are left out, since a wide aperture could remove them.
    """
    k, step = np.linspace(-1, 1, 4001, retstep=True)  # cycles a pixel
    flux = scene.rate(burst.magnitude) / scene.speed
    psf = np.exp(-2 * (np.pi * k * scene.fwhm / 2.355) ** 2)
    spectrum = (1 + (2 * np.pi * k * scene.coherence * scene.speed) ** 2) ** -1.5
    relative = (
        scene.scintillation**2 + (2 * np.pi * k * scene.image_motion / scene.pixel_scale) ** 2
    )
    air = (flux * psf) ** 2 * relative * spectrum / (spectrum.sum() * step)
    signal = scene.excess_flux(burst) * np.sinc(k * burst.duration * scene.speed) * psf
    return math.sqrt(step * np.sum(signal**2 / (1.8 * scene.fwhm * scene.noise**2 + flux + air)))


def conditions(args):
    """False rows on frames without events, and the share found of 12 bursts a frame."""
    for number, (name, draw) in enumerate(CONDITIONS.items()):
        false, found = 0, []
        for index in range(args.frames):
            rng = np.random.default_rng((TEST, args.seed, number, index))
            scene = draw(rng)
            scene = replace(scene, bursts=tuple(clear_burst(scene, rng) for _ in range(12)))
            images = simulate(scene, seed=int(rng.integers(2**62)))
            false += len(search(scene, images.non_variable, args.model))
            rows = search(scene, images.variable, args.model)
            found += [
                (bool(evaluate.match(rows, scene, b)), ideal_snr(scene, b)) for b in scene.bursts
            ]
        hit, ideal = np.array(found).T
        print(
            f"{name:32}{false:3} false rows on {args.frames} frames, {hit.mean():.0%} found. "
            f"With the atmosphere, {np.mean(ideal > 6):.0%} have S/N over 6, and "
            f"{np.sum(ideal > 15)} over 15, of which {hit[ideal > 15].mean():.0%} are found",
            flush=True,
        )


def untrailed(args):
    """Tracked frames with and without satellites, darks with cosmic rays, and flats."""
    rows = searched = 0
    for index in range(4 * args.frames):
        rng = np.random.default_rng((TEST, args.seed, 20, index))
        defects = Defects(cosmic_rays=log_uniform(rng, 1, 30), satellites=index % 2, bad_columns=1)
        scene = (rubin(rng), small_telescope(rng, 100))[rng.integers(2)]
        scene = replace(scene, shape=(512, 512), defects=defects)
        if index % 4 > 1:
            sky, defects = (30, 14)[index % 2], replace(defects, satellites=0, hot_pixels=300)
            scene = replace(scene, star_density=0, galaxy_density=0, sky=sky, defects=defects)
        results = detect(simulate(scene, seed=index, tracking=True).variable, model=args.model)
        rows += len(results)
        searched += '"searchable": true' in results.meta["tracks"]
    print(f"untrailed: {rows} rows on {4 * args.frames} frames, of which {searched} were searched")


def ccds(args):
    """Total occultations, the mix's times, and glints, on whole Rubin CCDs."""
    dips, times, glints = [], [], []
    for index in range(math.ceil(args.frames / 4)):
        rng = np.random.default_rng((TEST, args.seed, 21, index))
        scene = rubin_scene(rng, shape=evaluate.CCD)
        dark = [
            random_burst(scene, rng, magnitude=m, duration=rng.uniform(0.15, 1), delta_mag=math.inf)
            for m in rng.uniform(14, 17, 25)
        ]
        mix = [random_burst(scene, rng) for _ in range(50)]
        flash = {"magnitude": 16, "duration": 0.03, "delta_mag": -2.5}
        alone = [replace(random_burst(scene, rng, **flash), host=False) for _ in range(15)]
        scene = replace(scene, bursts=(*dark, *mix, *alone))
        rows = search(scene, simulate(scene, seed=index).variable, args.model)
        for dip in dark:
            row = evaluate.match(rows, scene, dip) or dict.fromkeys(EDGES, math.nan)
            true = np.array([dip.time - dip.duration / 2, dip.time + dip.duration / 2, 0, 0])
            dips.append([len(row) > 4, *scene.speed * (np.array([row[k] for k in EDGES]) - true)])
        times += [r["time"] - b.time for b in mix if (r := evaluate.match(rows, scene, b))]
        glints += [r["has_host"] for b in alone if (r := evaluate.match(rows, scene, b))]
    found, *edges = np.array(dips).T
    misses, errors = np.abs(edges[:2]), np.array(edges[2:])
    timed = np.isfinite(misses[0])
    print(
        f"occultations: {found.mean():.1%} of {len(found)} found, {timed.sum()} timed, "
        f"{np.mean(misses.max(axis=0) < 1):.1%} with both edges within 1 px; "
        f"median miss {np.nanmedian(misses):.2f} px, {np.mean(misses[:, timed] < 1):.1%} of edges "
        f"within 1 px, {np.mean((misses < errors)[:, timed]):.0%} within their error"
    )
    off, unknown = np.sum(np.abs(times) > 0.1), np.isnan(times).sum()
    print(f"time: of {len(times)} bursts, {off} off by over 0.1 s and {unknown} NaN")
    print(f"glints: {sum(glints)} of {len(glints)} have a host")


EDGES = ("ingress", "egress", "ingress_error", "egress_error")


def errors(args):
    """A steady star's real scatter over its stated error, on both renderers."""
    renderers = {"galsim": lambda s, r: simulate(s, seed=int(r.integers(99))).variable}
    for name, render in (renderers | {"photons": photons.render}).items():
        for magnitude in (14, 16, 18, 20):
            ratios = []
            for index in range(args.frames):
                rng = np.random.default_rng((TEST, args.seed, 22, index))
                scene = rubin_scene(rng)
                star = random_burst(scene, rng, magnitude=magnitude, duration=0.1, delta_mag=0)
                star = replace(star, x=256, y=256, time=7.5)
                try:
                    pixels = render(replace(scene, bursts=(star,)), rng)
                    curve = extract(pixels, 256, 256, drift=scene.speed)
                except ValueError:
                    continue
                ratios.append(np.std(curve.value) / np.median(curve.error))
            low, middle, high = np.percentile(ratios or [math.nan], [16, 50, 84])
            print(
                f"{name}, magnitude {magnitude}: scatter / error {middle:.2f} "
                f"({low:.2f} to {high:.2f}) on {len(ratios)} stars"
            )


PARTS = {part.__name__: part for part in (conditions, untrailed, ccds, errors)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--frames", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--model", default="default")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    for part in arguments.parts or PARTS:
        PARTS[part](arguments)
