"""The whole detection on a Rubin CCD, against the forward pass of the paper's core network.

python bench/trails/speed.py [--threads N] [--device cuda]
"""

import argparse
import multiprocessing
import platform
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from lcaccel.trails import detect, extract, networks
from lcaccel.trails.images import one_exposure

SHAPE, PATCHES = (4000, 4072), 64
FIELDS = {"6,000 stars, 10 bursts": (6000, 10), "16,000 stars, 100 bursts": (16000, 100)}


def write_ccd(path, density, count):
    """Write a CCD with clear bursts, and return their places and tolerances."""
    from lcaccel.trails.simulate import Scene, random_burst, write_image

    rng = np.random.default_rng(1)
    scene = Scene(shape=SHAPE, star_density=density)
    bursts = [
        random_burst(scene, rng, magnitude=rng.uniform(14, 18), delta_mag=-2.5)
        for _ in range(count)
    ]
    write_image(path, replace(scene, bursts=tuple(bursts)), seed=1)
    return [(b.x, b.y, 5 + b.duration * scene.speed / 2) for b in bursts]


def fastest(work, repeats, clock):
    """Return the least time of several runs, after one to warm up."""
    times = []
    for _ in range(1 + repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times[1:])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    # With one CPU thread, process time is the same figure on a busy machine.
    alone = args.threads == 1 and args.device == "cpu"
    clock = time.process_time if alone else time.perf_counter
    print(
        f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()}, "
        f"torch {torch.__version__}, {args.threads} thread(s), {args.device}"
    )

    options = {"threads": args.threads, "device": args.device}
    seconds = {}
    # Another process simulates, so that this one's peak memory is the search's.
    spawn = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, spawn) as pool:
        path = Path(folder, "ccd.fits")
        for name, field in FIELDS.items():
            truth = pool.submit(write_ccd, path, *field).result()
            found = detect(path, **options)
            hits = sum((np.hypot(found["x"] - x, found["y"] - y) <= r).any() for x, y, r in truth)
            assert hits >= 0.8 * len(truth), f"only {hits} of {len(truth)} bursts were found"
            print(f"{name}: {hits} found, {len(found) - hits} other detections")
            pixels = one_exposure(path, 0).pixels.astype(np.float32)
            for kind, source in (("array", pixels), ("FITS file", path)):
                seconds[f"{name}, {kind}"] = fastest(
                    lambda s=source: detect(s, **options), 4, clock
                )
            start = clock()
            curves = extract(path)
            print(f"{name}: {len(curves):,} light curves in {clock() - start:.1f} s")
    unit = 1 if platform.system() == "Darwin" else 1024
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9:.2f} GB")

    torch.set_num_threads(args.threads)
    core, patch = networks.build("thomas18").core.eval().to(args.device), torch.rand(1, 1, 256, 256)
    paper = {}
    with torch.inference_mode():
        for layout in (torch.contiguous_format, torch.channels_last):
            core.to(memory_format=layout)
            paper[layout] = PATCHES * fastest(lambda: core(patch.to(args.device)).cpu(), 5, clock)
    usual, best = paper[torch.contiguous_format], min(paper.values())
    print(
        f"thomas18, {PATCHES} patches: {usual:.1f} s, or {best:.1f} s in its faster memory layout"
    )
    for name, taken in seconds.items():
        print(f"{name:40}{taken:6.3f} s {usual / taken:4.0f}x {best / taken:4.0f}x")


if __name__ == "__main__":
    main()
