"""Render a scene: lay each source's light along its path, then blur it by GalSim's profiles."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import galsim
import numpy as np
from astropy.io import fits
from numpy.typing import NDArray
from scipy import fft

from lcaccel.errors import InputError
from lcaccel.paths import StrPath, atomic_path
from lcaccel.trails.simulate import defects, sources
from lcaccel.trails.simulate.defects import Image
from lcaccel.trails.simulate.scene import Scene
from lcaccel.trails.simulate.sources import Floats, Sources

Mode = Literal["static", "non-variable", "variable", "burst-only"]
MODES: tuple[Mode, ...] = ("static", "non-variable", "variable", "burst-only")


@dataclass(frozen=True)
class Simulation:
    """One exposure in three of the paper's modes, in counts.

    `variable - non_variable` is `burst_only`, photon for photon, also where pixels saturate.
    `expected_excess` is the mean of the bursts' light, without its photon noise. Both are
    negative in a dip. `hosts` are the bursts' stars.
    """

    scene: Scene
    non_variable: Image
    variable: Image
    expected_excess: Image
    hosts: Sources

    def host_path(self, burst: int, time: Floats) -> NDArray[np.complex128]:
        """Return where a burst's star is at some times, as x + iy, without the atmosphere."""
        x, y = sources.positions(self.scene, self.hosts, np.full(len(time), burst), time)
        return np.asarray(x + 1j * y)

    @property
    def burst_only(self) -> Image:
        """The counts that the bursts added."""
        return self.variable - self.non_variable


def simulate(scene: Scene, *, seed: int = 0, tracking: bool = False) -> Simulation:
    """Simulate an exposure.

    Parameters
    ----------
    scene
        The telescope, weather, field and bursts.
    seed
        The same seed gives the same field, defects and noise, whatever the bursts' light curves.
    tracking
        True gives the paper's static mode: each source stays where it is at mid-exposure.

    Examples
    --------
    >>> from lcaccel.trails.simulate import Burst
    >>> burst = Burst(x=100, y=80, magnitude=17, duration=0.2, time=7)
    >>> images = simulate(Scene(shape=(160, 200), bursts=(burst,)), seed=1)
    >>> round(float(images.burst_only.sum()), -3)
    63000.0
    """
    field_rng, host_rng, defect_rng, noise_rng, burst_rng = np.random.default_rng(seed).spawn(5)
    canvas = _Canvas(scene, field_rng, tracking=tracking)
    stars = sources.field(scene, field_rng, scene.star_density, sources.STAR_SLOPE)
    galaxies = sources.field(scene, field_rng, scene.galaxy_density, sources.GALAXY_SLOPE)
    hosts = sources.burst_stars(scene, host_rng)
    light = canvas.steady([stars, hosts[np.array([b.host for b in scene.bursts], bool)]], galaxies)
    light += _sky(scene, field_rng)
    defects.add_satellites(light, scene, defect_rng)
    excess = canvas.bursts(hosts)
    for rows, columns, response, dark in defects.draw_columns(scene, defect_rng):
        light[rows, columns] = light[rows, columns] * response + dark
        excess[rows, columns] *= response

    photons = noise_rng.poisson(light)
    charge = photons.astype(np.float32)
    defects.add_charge(charge, scene, defect_rng)
    defects.add_offsets(charge, scene, defect_rng)
    charge += scene.read_noise * noise_rng.standard_normal(scene.shape, dtype=np.float32)
    charge = np.rint(charge)  # Whole electrons keep the difference of the modes exact.
    with_bursts = charge.copy()
    lit = excess > 1e-3
    with_bursts[lit] += burst_rng.poisson(excess[lit])
    dimmed = excess < -1e-3
    lost = np.minimum(-excess[dimmed] / np.maximum(light[dimmed], 1e-3), 1)
    with_bursts[dimmed] -= burst_rng.binomial(photons[dimmed], lost)
    steady, variable = (
        np.asarray(np.minimum(c, scene.saturation) / scene.gain, np.float32)
        for c in (charge, with_bursts)
    )
    return Simulation(scene, steady, variable, excess / scene.gain, hosts)


def write_image(path: StrPath, scene: Scene, *, mode: Mode = "variable", seed: int = 0) -> None:
    """Write one of the paper's four modes as FITS, with the bursts' truth in a table."""
    if mode not in MODES:
        raise InputError(f"mode must be one of {', '.join(MODES)}, not {mode!r}")
    images = simulate(scene, seed=seed, tracking=mode == "static")
    pixels = {"variable": images.variable, "burst-only": images.burst_only}
    image = fits.PrimaryHDU(pixels.get(mode, images.non_variable))
    image.header.update(
        EXPTIME=(scene.exposure, "[s]"),
        PIXSCALE=(scene.pixel_scale, "[arcsec/pixel]"),
        GAIN=(scene.gain, "[electron/adu]"),
        RDNOISE=(scene.read_noise, "[electron]"),
        BUNIT="adu",
        SIMMODE=mode,
        SIMSEED=seed,
    )
    if mode != "static":
        cos, sin = math.cos(math.radians(scene.angle)), math.sin(math.radians(scene.angle))
        towards = "-+"[cos > 0] + "x" if abs(cos) > abs(sin) else "-+"[sin > 0] + "y"
        image.header.update(TRAILSPD=(scene.speed, "[pixel/s]"), TRAILDIR=towards)
    names = ("x", "y", "magnitude", "delta_mag", "duration", "time")
    truth = [fits.Column(n, "D", array=[getattr(b, n) for b in scene.bursts]) for n in names]
    with atomic_path(path) as temporary:
        fits.HDUList([image, fits.BinTableHDU.from_columns(truth, name="BURSTS")]).writeto(
            temporary, overwrite=True
        )


class _Canvas:
    """The frame with a margin that holds the PSF's wings, and the profiles' Fourier transforms."""

    def __init__(self, scene: Scene, rng: np.random.Generator, *, tracking: bool) -> None:
        self.scene, self.tracking = scene, tracking
        self.margin = max(24, math.ceil(7 * scene.fwhm))
        rows, columns = (fft.next_fast_len(n + 2 * self.margin, real=True) for n in scene.shape)
        self.shape = (rows, columns)
        self.atmosphere = sources.Atmosphere(scene, rng)
        psf = _psf(scene, rng)
        # The deposit spreads light over three pixel widths where a detector spreads it over one.
        pixel = np.outer(np.sinc(fft.fftfreq(rows)), np.sinc(fft.rfftfreq(columns))) ** 2
        pixel = pixel.astype(np.float32)
        self.star = self._transform(self._stamp(psf)) / pixel
        change = (self._stamp(psf.dilate(1.05)) - self._stamp(psf.dilate(0.95))) / 0.1
        self.widening = self._transform(change) / pixel
        radius = max(rng.uniform(0.3, 1.2) / scene.pixel_scale, 0.7)
        disc = self._stamp(galsim.Exponential(half_light_radius=radius))
        self.galaxy = self.star * self._transform(disc)

    def steady(self, stars: list[Sources], galaxies: Sources) -> Image:
        """Return the electrons from sources of constant brightness."""
        layers = np.zeros((3, *self.shape), np.float32)
        for group in stars:
            self._lay_trails(layers[0], layers[1], group)
        self._lay_trails(layers[2], None, galaxies)
        return np.maximum(self._blur(layers), np.float32(0))

    def bursts(self, hosts: Sources) -> Image:
        """Return the bursts' excess electrons."""
        scene = self.scene
        if not scene.bursts:
            return np.zeros(scene.shape, np.float32)
        curves = [burst.excess(scene.exposure, 0.25 / scene.speed) for burst in scene.bursts]
        index = np.repeat(np.arange(len(curves)), [len(time) for time, _ in curves])
        time, seconds = np.concatenate(curves, axis=1)
        layers = np.zeros((2, *self.shape), np.float32)
        self._lay(layers[0], layers[1], hosts, index, time, seconds)
        return self._blur(layers)

    def _lay_trails(self, flux: Image, widening: Image | None, group: Sources) -> None:
        scene = self.scene
        # A sample of a faint trail holds less than the noise, so it needs no fine placing.
        spacing = np.clip(0.4 * scene.noise * scene.speed / group.rate, 0.4, 16)
        margin = scene.length if self.tracking else self.margin
        if self.tracking:
            spacing[:] = scene.length / 32
        bright = (spacing < 1.5) | self.tracking
        samples = sources.visible_times(scene, group[bright], spacing[bright], margin)
        self._lay(flux, widening, group[bright], *samples)
        faint = group[~bright]
        index, time, seconds = sources.visible_times(scene, faint, spacing[~bright], margin)
        cell, inside, _, _ = self._cells(*sources.positions(scene, faint, index, time))
        np.add.at(flux.ravel(), cell, (faint.rate[index] * seconds)[inside].astype(np.float32))

    def _lay(
        self,
        flux: Image,
        widening: Image | None,
        group: Sources,
        index: NDArray[np.intp],
        time: Floats,
        seconds: Floats,
    ) -> None:
        """Deposit samples with a quadratic spline, whose blur does not depend on pixel phase."""
        dx, dy, wider, brighter = self.atmosphere.at(group.phase[index], time)
        if self.tracking:
            x, y = group.x[index], group.y[index]
        else:
            x, y = sources.positions(self.scene, group, index, time)
        cell, inside, fx, fy = self._cells(x + dx, y + dy)
        electrons = (group.rate[index] * seconds * brighter)[inside]
        wx, wy = (
            np.array([(0.5 - f) ** 2 / 2, 0.75 - f * f, (0.5 + f) ** 2 / 2], np.float32)
            for f in (fx, fy)
        )
        weights = (wy * electrons.astype(np.float32))[:, None] * wx
        around = np.add.outer(np.arange(-1, 2) * self.shape[1], np.arange(-1, 2))
        cells = np.add.outer(around, cell).ravel()
        np.add.at(flux.ravel(), cells, weights.ravel())
        if widening is not None:
            np.add.at(widening.ravel(), cells, (weights * wider[inside].astype(np.float32)).ravel())

    def _cells(
        self, x: Floats, y: Floats
    ) -> tuple[NDArray[np.intp], NDArray[np.bool_], Floats, Floats]:
        rows, columns = self.scene.shape
        reach = self.margin - 2
        inside = (x > -reach) & (x < columns + reach) & (y > -reach) & (y < rows + reach)
        x, y = x[inside] + self.margin, y[inside] + self.margin
        column, row = np.rint(x), np.rint(y)
        return (row * self.shape[1] + column).astype(np.intp), inside, x - column, y - row

    def _stamp(self, profile: Any) -> Image:
        side = 2 * self.margin + 1
        stamp = profile.drawImage(nx=side, ny=side, scale=1, method="no_pixel").array
        return np.asarray(stamp / stamp.sum(), np.float32)

    def _transform(self, stamp: Image) -> NDArray[np.complex64]:
        return np.asarray(fft.rfft2(stamp, self.shape))

    def _blur(self, layers: Image) -> Image:
        profiles = (self.star, self.widening, self.galaxy)
        total = sum(fft.rfft2(layer) * k for layer, k in zip(layers, profiles, strict=False))
        # The margin and the stamps' off-centre origin each shift the frame by one margin.
        rows, columns = (slice(2 * self.margin, 2 * self.margin + n) for n in self.scene.shape)
        return np.array(fft.irfft2(total, self.shape)[rows, columns])


def _psf(scene: Scene, rng: np.random.Generator) -> Any:
    beta, orientation = rng.uniform(2.5, 4.8), rng.uniform(0, np.pi)
    if scene.psf == "kolmogorov":
        profile = galsim.Kolmogorov(fwhm=scene.fwhm)
    elif scene.psf == "moffat":
        profile = galsim.Moffat(beta=beta, fwhm=scene.fwhm)
    elif scene.psf == "gaussian":
        profile = galsim.Gaussian(fwhm=scene.fwhm)
    else:
        raise InputError(f"psf must be kolmogorov, moffat or gaussian, not {scene.psf!r}")
    return profile.shear(e=scene.ellipticity, beta=orientation * galsim.radians)


def _sky(scene: Scene, rng: np.random.Generator) -> Image:
    direction = rng.uniform(0, 2 * np.pi)
    y, x = (np.linspace(-0.5, 0.5, n, dtype=np.float32) for n in scene.shape)
    tilt = np.add.outer(y * math.sin(direction), x * math.cos(direction))
    return np.asarray(scene.sky_level * np.maximum(1 + scene.sky_gradient * tilt, 0))
