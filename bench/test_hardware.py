"""How near each kernel comes to the machine's limit, on curves of 1,000 points.

The "peer" is the time that the kernel's nominal arithmetic would take at the speed of a large
float32 matrix product, or that its input would take to read from memory. So the ratio is the share
of that limit which the kernel reaches. An FFT of size m counts as 5 m log2(m) operations.
"""

import lcaccel
import numpy as np
import pytest
import torch
from lcaccel import LightCurves

from bench.peers import noise

COUNT, POINTS, SIDE = 8000, 1000, 1500


def fft(size):
    return 5 * size * np.log2(size)


@pytest.fixture(scope="module")
def stars():
    time, flux = noise(COUNT, POINTS)
    return LightCurves(time, flux=flux, error=np.ones_like(flux))


def against_arithmetic(race, ours, operations, count):
    torch.set_num_threads(1)
    matrix = torch.ones(SIDE, SIDE).to_mkldnn()  # MKL would not use AVX-512 on AMD
    race(
        ours,
        lambda: torch.nn.functional.linear(matrix, matrix),
        per=count,
        peer_per=2 * SIDE**3 / operations,
    )


def test_periodogram_against_arithmetic(race, stars):
    frequency = np.arange(1, 2 * POINTS + 1) / 4000
    # Two meshes; for each point 8 pairs of weights, 32 mesh values and a phasor; the powers.
    operations = 2 * fft(3072) + POINTS * (16 * 8 + 32 * 2 + 60) + 25 * frequency.size
    against_arithmetic(
        race, lambda: lcaccel.periodogram(stars, frequency, False, threads=1), operations, COUNT
    )


def test_correlation_against_arithmetic(race, stars):
    operations = 2 * fft(1024) + 20 * POINTS
    against_arithmetic(race, lambda: lcaccel.autocorrelation(stars, threads=1), operations, COUNT)


def test_committee_against_arithmetic(race):
    committee = lcaccel.models.load().main.committee
    x = np.ones((50_000, committee.mean.size), "f4")
    operations = 2 * sum(weight.size for weight, _ in committee.layers)
    against_arithmetic(race, lambda: committee.logits(x, threads=1), operations, len(x))


@pytest.mark.parametrize("kernel", ["classify", "sigma_clip", "clip_isolated"])
def test_against_memory(race, stars, kernel):
    columns = stars.columns[:3]
    race(
        lambda: getattr(lcaccel, kernel)(stars, threads=1),
        lambda: [column.max() for column in columns],
        per=COUNT,
    )
