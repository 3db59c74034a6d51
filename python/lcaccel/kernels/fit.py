"""The point-lens fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lcaccel.curves import LightCurves
from lcaccel.errors import InputError
from lcaccel.io.tables.convert import as_curves
from lcaccel.kernels.common import bookkeeping
from lcaccel.kernels.lens import magnification as magnification
from lcaccel.native import core
from lcaccel.results import Column, Results
from lcaccel.threads import thread_count

# FitRecord and BandRecord in the C++.
_FITTED = ("t0", "t_E", "u0", "t0_err", "t_E_err", "u0_err", "chi2")
_CURVE = np.dtype(
    [(name, "f8") for name in _FITTED]
    + [("n_outliers", "i8"), ("n_points", "u4"), ("n_fitted", "u4"), ("status", "i8")]
)
_BAND = np.dtype([("curve", "i8"), ("band", "i8"), ("source_flux", "f8"), ("blend_flux", "f8")])


@dataclass(frozen=True, eq=False)
class Fits:
    """Point-lens fits. ``fits[name]`` is ``fits.table[name]``.

    Attributes
    ----------
    table : Results
        A row for each curve: ``id``; ``t0`` and ``t_E`` in days and ``u0``, with their one-sigma
        ``t0_err``, ``t_E_err`` and ``u0_err``; ``chi2`` against the stated errors over the
        ``n_fitted`` points; ``n_outliers``, ``status``, ``n_points`` and ``n_dropped``.
    bands : Results
        A row for each fitted band: ``curve`` (its row in `table`), ``band``, ``source_flux`` and
        ``blend_flux``. Magnitudes become fluxes that are 1 at magnitude 22, as in MulensModel.
    is_mag : bool
        Whether the curves were magnitudes.
    """

    table: Results
    bands: Results
    is_mag: bool

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.table[name]

    def model(self, i: int, time: ArrayLike, band: Any = None) -> NDArray[np.float64]:
        """Return curve `i`'s fit at some times, in the input's units; NaN if it has no such fit."""
        i = range(len(self))[i]
        own = self.bands[slice(*np.searchsorted(self.bands["curve"], [i, i + 1]))]
        if band is None and len(own) > 1:
            raise InputError(f"name one of this curve's bands: {own['band'].tolist()}")
        if band is not None:
            own = own[own["band"].astype(str) == str(band)]
        if not len(own):
            return np.full(np.shape(time), np.nan)
        gain = magnification(time, self["t0"][i], self["t_E"][i], self["u0"][i])
        flux: NDArray[np.float64] = own["source_flux"][0] * gain + own["blend_flux"][0]
        if self.is_mag:
            return core.ZERO_POINT - 2.5 * np.log10(np.where(flux > 0, flux, np.nan))
        return flux


def fit(curves: Any, *, threads: int | None = None, **column_overrides: Any) -> Fits:
    """Fit ``flux = source_flux * A(t; t0, t_E, u0) + blend_flux`` to each curve, with no guess.

    The bands share the lens, and each has its own two fluxes. Lone points 5 sigma from the fit are
    rejected. A band's errors are rescaled if its residuals rule them out, or if it has none, and
    the uncertainties follow. Bands of fewer than 3 points are left out, and a curve with fewer than
    5 points gets NaN and a status. Any curve gets a fit: `classify` says whether it is an event.

    Parameters
    ----------
    curves : LightCurves or any container that `classify` takes
    threads : int, optional

    Examples
    --------
    >>> t = np.linspace(0, 200, 300)
    >>> fits = fit(LightCurves(t, flux=70 * magnification(t, 90, 20, 0.1) + 30, error=1))
    >>> [round(float(fits[name][0]), 1) for name in ("t0", "t_E", "u0")]
    [90.0, 20.0, 0.1]
    """
    batch: LightCurves = as_curves(curves, **column_overrides)
    raw_curves, raw_bands = core.fit(batch.columns, thread_count(threads))
    records, bands = raw_curves.view(_CURVE), raw_bands.view(_BAND)
    bands = bands[np.lexsort([bands["band"], bands["curve"]])]
    table: dict[str, Column] = {"id": batch.ids, **{name: records[name] for name in _FITTED}}
    table["n_fitted"] = lambda: records["n_fitted"].astype(np.int64)
    table["n_outliers"] = records["n_outliers"]
    table |= bookkeeping(batch, records["status"], records["n_points"])
    names = np.array([""]) if batch.band_names is None else batch.band_names
    fluxes = {name: bands[name] for name in ("curve", "band", "source_flux", "blend_flux")}
    return Fits(Results(table), Results(fluxes | {"band": names[bands["band"]]}), batch.is_mag)
