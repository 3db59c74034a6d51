"""The result of `fit`, and the curves that it predicts."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lcaccel.errors import InputError
from lcaccel.kernels.lens import as_time, magnification
from lcaccel.native import core
from lcaccel.results import Results

Array = NDArray[np.float64]

PARAMETERS = ("t0", "t_E", "u0", "rho", "pi_E_N", "pi_E_E")
_FURTHER = {
    "point_lens": (),
    "finite_source": ("rho",),
    "parallax": ("pi_E_N", "pi_E_E", "ra", "dec", "time_origin"),
}
_INTERVAL = (0.158655, 0.5, 0.841345)
_TIMES_AT_ONCE = 4096


class Draws(NamedTuple):
    """Draws of equal weight from each posterior. A curve without a fit has NaN.

    Attributes
    ----------
    lens : array, shape (curves, draws, 6)
        t0, t_E, u0, rho, pi_E_N and pi_E_E; those that the model lacks are 0.
    fluxes : array, shape (bands, 2, draws)
        The source's and the blend's, for each row of `Fits.bands`.
    """

    lens: Array
    fluxes: Array


class Prediction(NamedTuple):
    """The posterior's median curve, and the lesser and greater ends of its central 68%."""

    value: Array
    low: Array
    high: Array


@dataclass(frozen=True, eq=False)
class Fits:
    """Fitted lenses. ``fits[name]`` is ``fits.table[name]``; docs/fitting.md lists the columns.

    Attributes
    ----------
    table : Results
        A row for each curve.
    bands : Results
        A row for each fitted band; ``curve`` is its row in `table`. Magnitudes become fluxes that
        are 1 at magnitude 22, as in MulensModel.
    is_mag : bool
        Whether the curves were magnitudes.
    outliers : bool array
        For each point of the input, whether ``chi2`` leaves it out as an outlier.
    draws : Draws or None
        If they were asked for.
    """

    table: Results
    bands: Results
    is_mag: bool
    outliers: NDArray[np.bool_]
    draws: Draws | None = None

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.table[name]

    def model(self, i: int, time: ArrayLike, band: Any = None) -> Array:
        """Return curve `i`'s fit at some times, in the input's units; NaN if it has no such fit."""
        row = self._band_row(i, band)
        if row is None:
            return np.full(np.shape(time), np.nan)
        gain = magnification(time, **self.lens(i))
        return self._as_input(self.bands["source_flux"][row] * gain + self.bands["blend_flux"][row])

    def predict(self, i: int, time: ArrayLike, band: Any = None) -> Prediction:
        """Return the posterior of curve `i`'s lensed flux at any times, in the input's units.

        It leaves out the noise of a future measurement. It needs ``fit(..., draws=True)``.
        """
        if self.draws is None:
            raise InputError("a prediction needs the posterior's draws: fit with draws=True")
        row = self._band_row(i, band)
        days = np.ravel(as_time(time, "time"))
        found = np.full((len(_INTERVAL), days.size), np.nan)
        for first in range(0, 0 if row is None else days.size, _TIMES_AT_ONCE):
            part = slice(first, first + _TIMES_AT_ONCE)
            source, blend = self.draws.fluxes[row]
            flux = np.sort(source * self._gains(i, self.draws.lens[i], days[part]) + blend)
            found[:, part] = flux.T[[int(share * len(source)) for share in _INTERVAL]]
        faint, value, bright = self._as_input(found).reshape(-1, *np.shape(time))
        return Prediction(value, bright, faint) if self.is_mag else Prediction(value, faint, bright)

    def lens(self, i: int) -> dict[str, float]:
        """Return curve `i`'s lens as the keywords of `magnification`."""
        own = ("t0", "t_E", "u0", *_FURTHER[self.table.meta["model"]])
        return {name: float(self[name][i]) for name in own}

    def _gains(self, i: int, draws: Array, days: Array) -> Array:
        """Return the magnification for each time and draw."""
        lens = self.lens(i)
        if self.table.meta["model"] == "point_lens":
            return magnification(days[:, None], *draws.T[:3])
        each = (lens | dict(zip(PARAMETERS, draw, strict=True)) for draw in draws.tolist())
        return np.transpose([magnification(days, **keywords) for keywords in each])

    def _band_row(self, i: int, band: Any) -> int | None:
        i = range(len(self))[i]
        first, end = np.searchsorted(self.bands["curve"], [i, i + 1])
        names = self.bands["band"][first:end]
        if band is None and len(names) > 1:
            raise InputError(f"name one of this curve's bands: {names.tolist()}")
        rows = range(len(names)) if band is None else np.flatnonzero(names.astype(str) == str(band))
        return int(first + rows[0]) if len(rows) else None

    def _as_input(self, flux: Array) -> Array:
        return as_magnitude(flux, core.ZERO_POINT) if self.is_mag else flux


def as_magnitude(flux: Array, zero_point: float) -> Array:
    """Return magnitudes, or NaN where the flux is not positive."""
    return zero_point - 2.5 * np.log10(np.where(flux > 0, flux, np.nan))
