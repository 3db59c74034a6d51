"""What a simulated exposure shows. The defaults are Rubin's r band."""

import math
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from lcaccel.checks import positive
from lcaccel.errors import InputError

SIDEREAL_RATE = 15.041  # arcsec/s on the celestial equator
MAX_SIDE = 10_000
MAX_LENGTH = 20_000


@dataclass(frozen=True, kw_only=True)
class Burst:
    """A brightening of one star, or a dip.

    Attributes
    ----------
    x, y
        Column and row of the middle of the burst, in 0-based pixel centres.
    magnitude, delta_mag
        The star's steady magnitude, and its change at the peak (negative is brighter).
        A change of 0 places a steady star, and one of infinity a total occultation.
    duration
        Seconds: a top hat's width, an exponential's e-folding time, or a sinusoid's period.
    time
        Seconds from the start of the exposure to the middle: for an exponential the moment
        when half the excess has arrived, and for a sinusoid one crest.
    repeats, interval
        A top hat occurs `repeats` times, `interval` seconds apart.
    levels
        A top hat is cut into equal steps, with these shares of the peak's excess.
    host
        False leaves the steady star out, as for a satellite's glint.
    """

    x: float
    y: float
    magnitude: float
    duration: float
    time: float
    delta_mag: float = -2.5
    shape: Literal["tophat", "exponential", "sinusoid"] = "tophat"
    repeats: int = 1
    interval: float = 0.0
    levels: tuple[float, ...] = (1.0,)
    host: bool = True

    def __post_init__(self) -> None:
        if self.shape not in ("tophat", "exponential", "sinusoid"):
            raise InputError(f"shape must be tophat, exponential or sinusoid, not {self.shape!r}")
        if not (self.duration > 0 and self.delta_mag > -math.inf):
            raise InputError(
                "a burst needs a positive duration and a delta_mag that is a number, "
                f"not {self.duration} and {self.delta_mag}"
            )

    def excess(
        self, exposure: float, step: float
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return times at most `step` apart, and the excess at each in seconds of steady flux."""
        first, span = {
            "tophat": (self.time - self.duration / 2, self.duration),
            "exponential": (self.time - self.duration * math.log(2), 8 * self.duration),
            "sinusoid": (0.0, exposure),
        }[self.shape]
        count = max(32, math.ceil(span / step))
        time = first + (np.arange(count) + 0.5) * span / count
        if self.shape == "exponential":
            level = np.exp((first - time) / self.duration)
        elif self.shape == "sinusoid":
            level = np.cos(np.pi * (time - self.time) / self.duration) ** 2
        else:
            time = (time + self.interval * np.arange(self.repeats)[:, None]).ravel()
            steps = np.arange(count) * len(self.levels) // count
            level = np.tile(np.take(self.levels, steps), self.repeats)
        exposed = (time >= 0) & (time <= exposure)
        return time[exposed], level[exposed] * (10 ** (-0.4 * self.delta_mag) - 1) * span / count


@dataclass(frozen=True, kw_only=True)
class Defects:
    """Mean numbers of each defect in 512 x 512 pixels, and the read-out's patterns.

    The offsets are the rms of each column's, row's and amplifier's bias, in units of an empty
    pixel's noise. There are 2 x 8 amplifiers, as on Rubin.
    """

    cosmic_rays: float = 0.5
    hot_pixels: float = 10.0
    bad_columns: float = 0.2
    satellites: float = 0.03
    column_offsets: float = 0.0
    row_offsets: float = 0.0
    amplifier_offsets: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Scene:
    """The telescope, the weather and the field.

    Attributes
    ----------
    shape
        Rows and columns.
    pixel_scale, seeing, image_motion
        Arcseconds: a pixel's side, the PSF's FWHM, and the rms wander along each axis.
    exposure, coherence
        Seconds: the exposure, and the correlation time of the atmosphere's fluctuations.
    zero_point, sky
        The magnitude that gives 1 electron/s, and the sky's magnitude in a square arcsecond.
    read_noise, saturation, gain
        Electrons, electrons, and electrons for each count of the image.
    drift, angle
        Arcseconds a second, and degrees from the +x axis towards +y.
    sagitta, twist
        Pixels by which a trail bows from its chord, and the size of an S-shaped bend on top.
    concentric
        True turns the trails across the frame, as about the pole. False gives all one shape,
        as when the telescope's own motion bends them.
    width_variation, scintillation, sky_gradient
        Fractions: the rms of the PSF's width and of the flux, and the sky's change over the frame.
    shared_atmosphere
        Whether all stars see the same fluctuations.
    shake, clouds, shake_time
        What all stars share besides: the rms of the telescope's wobble in arcseconds, that of the
        transparency as a fraction, and the correlation time of both in seconds.
    star_density, galaxy_density
        Sources brighter than magnitude 20 in a square degree. Counts run on to `depth`.
    """

    shape: tuple[int, int] = (512, 512)
    pixel_scale: float = 0.2
    exposure: float = 15.0
    zero_point: float = 28.36
    sky: float = 21.0
    sky_gradient: float = 0.02
    read_noise: float = 9.0
    saturation: float = 100_000.0
    gain: float = 1.0
    seeing: float = 0.8
    psf: Literal["kolmogorov", "moffat", "gaussian"] = "kolmogorov"
    ellipticity: float = 0.03
    drift: float = SIDEREAL_RATE
    angle: float = 30.0
    sagitta: float = 0.0
    twist: float = 0.0
    concentric: bool = True
    image_motion: float = 0.06
    coherence: float = 0.15
    width_variation: float = 0.03
    scintillation: float = 0.004
    shared_atmosphere: bool = False
    shake: float = 0.0
    clouds: float = 0.0
    shake_time: float = 0.5
    star_density: float = 6000.0
    galaxy_density: float = 900.0
    depth: float = 26.0
    defects: Defects = field(default_factory=Defects)
    bursts: tuple[Burst, ...] = ()

    def __post_init__(self) -> None:
        for name in ("pixel_scale", "exposure", "gain", "seeing", "drift", "coherence"):
            positive(getattr(self, name), name)
        for name in ("sky", "angle", "sagitta", "star_density"):
            if not math.isfinite(getattr(self, name)):
                raise InputError(f"{name} must be a number, not {getattr(self, name)}")
        if not all(0 < side <= MAX_SIDE for side in self.shape):
            raise InputError(f"each side must be 1 to {MAX_SIDE} pixels, not {self.shape}")
        if self.length > MAX_LENGTH:
            raise InputError(f"trails must be under {MAX_LENGTH} pixels, not {self.length:.0f}")
        if not 1.5 <= self.fwhm <= 30:
            raise InputError(f"seeing must span 1.5 to 30 pixels, not {self.fwhm:.3g}")

    @property
    def speed(self) -> float:
        """The drift in pixels a second."""
        return self.drift / self.pixel_scale

    @property
    def length(self) -> float:
        """A whole trail's length in pixels."""
        return self.speed * self.exposure

    @property
    def fwhm(self) -> float:
        """The PSF's width in pixels."""
        return self.seeing / self.pixel_scale

    @property
    def sky_level(self) -> float:
        """The sky's electrons in a pixel."""
        return self.rate(self.sky) * self.pixel_scale**2 * self.exposure

    @property
    def noise(self) -> float:
        """The rms of an empty pixel, in electrons."""
        return math.sqrt(self.sky_level + self.read_noise**2)

    def rate(self, magnitude: float) -> float:
        """Return the electrons a second from a source of this magnitude."""
        return float(10 ** (0.4 * (self.zero_point - magnitude)))

    def excess_flux(self, burst: Burst) -> float:
        """Return the expected electrons in a burst, above the star's steady flux."""
        seconds = burst.excess(self.exposure, 0.25 / self.speed)[1].sum()
        return self.rate(burst.magnitude) * float(seconds)

    def signal_to_noise(self, burst: Burst) -> float:
        """Estimate an ideal filter's S/N for a top hat, against the sky and its star's photons."""
        across = 1.8 * self.fwhm
        along = math.hypot(burst.duration * self.speed, across)
        variance = self.noise**2 + self.rate(burst.magnitude) / self.speed / across
        return abs(self.excess_flux(burst)) / math.sqrt(variance * across * along)
