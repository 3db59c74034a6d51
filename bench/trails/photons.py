"""A second renderer, never used in training, to show how far the networks carry over.

It shares only the scene's numbers with the package's simulator. Light is shot photon by photon
through a two-Gaussian PSF, the atmosphere is a random walk in steps of 2 to 40 ms, trails bow by
up to 4 pixels, bright stars are more common, and the defects have other shapes.
"""

import numpy as np
from scipy import signal

GAIN = 2.4


def render(scene, rng):
    """Return a scene's exposure, in counts with a bias and a gain."""
    rows, columns = scene.shape
    sky = _Sky(scene, rng)
    reach = np.hypot(rows, columns) / 2 + 10
    area = 2 * reach * (2 * reach + scene.length) * (scene.pixel_scale / 3600) ** 2
    low, high = 10 ** (0.22 * (np.array([13.5, 23.0]) - 20))
    count = rng.poisson(scene.star_density * area * (high - low))
    magnitudes = 20 + np.log10(rng.uniform(low, high, count)) / 0.22
    middles = rng.uniform(-1, 1, count) * (reach + scene.length / 2)
    middles = (middles + 1j * rng.uniform(-reach, reach, count)) * sky.heading
    middles += complex(columns, rows) / 2
    for middle, magnitude in zip(middles, magnitudes, strict=True):
        size = rng.uniform(1.1, 2.5) if magnitude > 18 and rng.random() < 0.3 else 1.0
        sky.shine(middle, size, (0, scene.exposure, scene.rate(magnitude)))
    for burst in scene.bursts:
        rate = scene.rate(burst.magnitude)
        first, last = burst.time - burst.duration / 2, burst.time + burst.duration / 2
        event = (first, last, rate * 10 ** (-0.4 * burst.delta_mag))
        spells = (0, first, rate), event, (last, scene.exposure, rate)
        sky.shine(complex(burst.x, burst.y) - sky.path(burst.time), 1.0, *spells)
    y, x = np.mgrid[:rows, :columns]
    image = sky.electrons + rng.poisson(scene.sky_level * (1 + rng.normal(0, 0.02) * x / columns))
    _add_defects(image, x, y, scene, rng)
    image = np.minimum(image, 1.5e5) + rng.normal(0, scene.read_noise, image.shape)
    return np.rint(image / GAIN + 1000).astype(np.uint16)


class _Sky:
    def __init__(self, scene, rng):
        self.scene, self.rng = scene, rng
        self.heading = np.exp(1j * np.radians(scene.angle))
        self.bow = rng.uniform(-4, 4) * (rng.random() < 0.5)
        self.tick = np.exp(rng.uniform(np.log(0.002), np.log(0.04)))
        self.memory = np.exp(-self.tick / np.exp(rng.uniform(np.log(0.02), np.log(0.5))))
        self.electrons = np.zeros(scene.shape)

    def path(self, time):
        share = time / self.scene.exposure - 0.5
        return (share * self.scene.length + 4j * self.bow * share**2) * self.heading

    def shine(self, middle, size, *spells):
        """Add one source's photons, for each spell of (first, last, rate)."""
        scene, rng = self.scene, self.rng
        rows, columns = scene.shape
        probes = np.linspace(0, scene.exposure, 200)
        off = middle + self.path(probes) - complex(columns, rows) / 2
        seen = probes[(np.abs(off.real) < columns / 2 + 25) & (np.abs(off.imag) < rows / 2 + 25)]
        if not seen.size:
            return
        ticks = int((seen[-1] - seen[0]) / self.tick) + 2
        kicks = rng.standard_normal((3, ticks))
        kicks[:, 1:] *= np.sqrt(1 - self.memory**2)
        dx, dy, blur = signal.lfilter([1], [1, -self.memory], kicks)
        wander = middle + (dx + 1j * dy) * scene.image_motion / scene.pixel_scale
        width = size * scene.fwhm / 2.45 * (1 + 0.04 * blur)
        for first, last, rate in spells:
            first, last = max(first, seen[0]), min(last, seen[-1])
            photons = rng.poisson(rate * max(last - first, 0))
            for sent in range(0, photons, 20_000):  # in lots that stay in the cache
                time = first + (last - first) * rng.random(min(photons - sent, 20_000))
                tick = ((time - seen[0]) / self.tick).astype(int)
                sigma = width[tick]
                sigma[: len(time) // 5] *= 2.2
                scatter = rng.standard_normal(2 * len(time)).view(complex) * sigma
                place = self.path(time) + wander[tick] + scatter
                x, y = np.rint(place.real).astype(int), np.rint(place.imag).astype(int)
                on = (x >= 0) & (x < columns) & (y >= 0) & (y < rows)
                np.add.at(self.electrons.reshape(-1), (y * columns + x)[on], 1.0)


def _add_defects(image, x, y, scene, rng):
    rows, columns = image.shape
    for _ in range(rng.poisson(0.8)):  # cosmic rays, as clouds of single electrons
        along = rng.random(int(10 ** rng.uniform(2.7, 4.6))) * rng.exponential(7)
        place = along * np.exp(2j * np.pi * rng.random()) + complex(*rng.uniform(0, columns, 2))
        place += rng.standard_normal(2 * len(along)).view(complex) * rng.uniform(0, 0.6)
        cells = np.clip(
            np.rint([place.imag, place.real]).astype(int), 0, [[rows - 1], [columns - 1]]
        )
        np.add.at(image, tuple(cells), 1.0)
    for _ in range(rng.poisson(25)):  # hot pixels, a tenth of them in pairs or squares
        top, left = rng.integers(image.shape)
        height, width = 1 + (rng.random(2) < 0.1)
        image[top : top + height, left : left + width] += 10 ** rng.uniform(2, 4.7)
    for _ in range(rng.poisson(0.3)):
        part = np.s_[rng.integers(rows) * rng.integers(2) :, rng.integers(columns)]
        image[part] = image[part] * rng.choice([0, 0.8, 1]) + rng.choice([0, 60, 2000])
    if rng.random() < 0.05:
        tilt = rng.uniform(0, np.pi)
        off = (x - rng.uniform(0, columns)) * np.sin(tilt) - (y - rows / 2) * np.cos(tilt)
        width = scene.fwhm / 2.355 * rng.uniform(1, 2)
        image += rng.poisson(10 ** rng.uniform(1, 3.5) * np.exp(-0.5 * (off / width) ** 2))
