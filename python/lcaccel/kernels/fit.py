"""The measurement of events: posteriors for three lens models, and anomalies."""

import math
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lcaccel._version import __version__
from lcaccel.curves import LightCurves
from lcaccel.errors import InputError
from lcaccel.io.tables.convert import as_curves
from lcaccel.kernels.bands import band_columns, band_table, leading_band
from lcaccel.kernels.common import bookkeeping, named
from lcaccel.kernels.fitted import PARAMETERS, Array, Draws, Fits, as_magnitude
from lcaccel.kernels.lens import magnification as magnification
from lcaccel.kernels.orbit import Ephemeris, as_direction, ephemeris, origin_of
from lcaccel.kernels.priors import DEFAULT_PRIOR, Blending, LensPrior, native_options
from lcaccel.native import core
from lcaccel.results import Column, Results
from lcaccel.threads import thread_count

_DEFAULT_OPTIONS = native_options()
# What the table repeats from each curve's leading band.
_BAND_COLUMNS: tuple[str, ...] = (
    "source_mag",
    "source_mag_err",
    "blend_fraction",
    "blend_fraction_err",
)
_BAND_COLUMNS += ("source_flux", "source_flux_err")
_PEAK_COLUMNS = tuple(f"peak_{of}{end}" for of in ("mag", "flux") for end in ("", "_low", "_high"))


def measure_rows(
    curves: LightCurves, rows: NDArray[Any], threads: int, known: "core.QuickFits | None" = None
) -> dict[str, NDArray[Any]]:
    """Return `fit`'s default lens and anomaly columns for some curves, one entry for each row.

    `known` holds the quick fits that scoring these curves made, and only saves making them again.
    """
    columns = named(core.measure_rows(curves.columns, rows, _DEFAULT_OPTIONS, threads, known))
    del columns["n_samples"]
    columns["anomalous"] = columns["anomaly"] > core.ANOMALY_THRESHOLD
    return columns


def fit(
    curves: Any,
    model: str = "point_lens",
    *,
    prior: LensPrior | None = DEFAULT_PRIOR,
    blending: Blending = None,
    noise: str = "correlated",
    ra: ArrayLike | None = None,
    dec: ArrayLike | None = None,
    time_origin: float | None = None,
    unit_flux_mag: float | None = None,
    draws: bool = False,
    threads: int | None = None,
    **column_overrides: Any,
) -> Fits:
    """Measure ``flux = source_flux * A(t) + blend_flux`` on each curve, with no starting guess.

    The bands share the lens, and each has its own two fluxes and its own noise. Bands of fewer than
    3 points are left out, and a curve with fewer than 5 points gets NaN and a status. Any curve
    gets a fit: `classify` says whether it is an event. docs/fitting.md has the method.

    Parameters
    ----------
    curves : LightCurves or any container that `classify` takes
    model : {"point_lens", "finite_source", "parallax"}
        The first gives posterior medians, and the others a best-fitting lens.
    prior : LensPrior or None
        None turns every prior off.
    blending : float or (float, float), optional
        Fixes or bounds the blend's share of each band's baseline: 0 is an unblended star.
        Difference fluxes have no baseline, and stay free.
    noise : {"correlated", "white"}
        Whether the baseline may drift, and step from night to night and season to season.
    ra, dec : degrees or astropy angles, for all the curves or for each
        Parallax needs them. The default is the input's own.
    time_origin : float, optional
        The Julian date of time 0. Parallax needs it unless the times are JD, MJD or, from 2011 on,
        JD - 2450000.
    unit_flux_mag : float, optional
        For fluxes, the magnitude of a flux of 1. Without it their magnitudes are NaN.
    draws : bool
        Keep 256 draws from each posterior, which `Fits.predict` needs.
    threads : int, optional

    Examples
    --------
    >>> t = np.linspace(0, 200, 300)
    >>> fits = fit(LightCurves(t, flux=700 * magnification(t, 90, 20, 0.1) + 300, error=1))
    >>> [round(float(fits[name][0]), 1) for name in ("t0", "t_E", "u0")]
    [90.0, 20.0, 0.1]
    """
    options = native_options(model, prior, blending, noise)
    batch = _with_direction(as_curves(curves, **column_overrides), ra, dec)
    zero_point = _zero_point(batch, unit_flux_mag)
    workers = thread_count(threads)
    sky = _sky(batch, time_origin, workers) if model == "parallax" else None
    of_curves, of_bands, outliers, drawn = core.fit(batch.columns, workers, options, sky, draws)

    bands = _band_table(named(of_bands), batch, zero_point)
    found = named(of_curves)
    status, n_points = (found.pop(name).astype(np.int64) for name in ("status", "n_points"))
    table = {"id": batch.ids.copy(), **_curve_columns(found), **_leading(bands, len(batch))}
    if sky is not None:
        table["time_origin"] = sky[1][:, 0].copy()
    columns: dict[str, Column] = {**table, **bookkeeping(batch, status, n_points, taken=table)}
    if sky is not None:
        words = Results(columns)["status"]
        unplaced = (words == "ok") & np.isnan(table["time_origin"])
        columns["status"] = np.where(unplaced, "no_coordinates", words)
    meta = {"version": __version__, "model": model, "priors": repr(prior), "noise": noise}
    meta |= {} if blending is None else {"blending": repr(blending)}
    return Fits(Results(columns, meta), bands, batch.is_mag, outliers, drawn and Draws(*drawn))


def fit_table(curves: LightCurves, /, *, bands: Sequence[str] = (), **options: Any) -> Results:
    """Return `fit`'s table, with the source and the blend of each of some bands in more columns."""
    fits = fit(curves, **options)
    columns = {name: fits[name] for name in fits.table.columns}
    columns |= band_columns(fits.bands, len(fits), bands, _BAND_COLUMNS)
    return Results(columns, fits.table.meta)


def _zero_point(batch: LightCurves, given: float | None) -> float:
    if given is not None and not (isinstance(given, numbers.Real) and math.isfinite(given)):
        raise InputError(f"unit_flux_mag must be a magnitude, not {given!r}")
    if batch.is_mag:
        return core.ZERO_POINT
    return math.nan if given is None else given


def _with_direction(batch: LightCurves, ra: Any, dec: Any) -> LightCurves:
    if ra is None and dec is None:
        return batch
    direction = dict(zip(("ra", "dec"), as_direction(ra, dec), strict=True))
    for name, angle in direction.items():
        if angle.shape not in ((), (len(batch),)):
            raise InputError(
                f"{name} must be one angle, or one for each of the {len(batch)} curves, but has "
                f"shape {angle.shape}"
            )
        direction[name] = np.broadcast_to(angle, len(batch))
    return batch.with_properties({**batch.properties, **direction})


def _sky(batch: LightCurves, time_origin: float | None, threads: int) -> tuple[Ephemeris, Array]:
    """Return the Earth's orbit, and each curve's time origin, ra and dec; NaN for no origin."""
    known = batch.properties if len(batch) else {"ra": np.zeros(0), "dec": np.zeros(0)}
    ra, dec = as_direction(known.get("ra"), known.get("dec"))
    first, last = _time_range(batch, threads)
    placed = np.isfinite(ra + dec + last)
    origin = np.full(len(batch), np.nan)
    origin[placed] = [origin_of(time, time_origin) for time in last[placed].tolist()]
    dates = np.concatenate([first + origin, last + origin])[np.tile(placed, 2)]
    return ephemeris(dates), np.column_stack([origin, ra, dec])


def _time_range(batch: LightCurves, threads: int) -> tuple[Array, Array]:
    time = np.append(np.where(batch.usable(threads), batch.time, np.nan), np.nan).astype(float)
    starts, empty = batch.offsets[:-1], np.diff(batch.offsets) == 0
    first, last = (
        np.where(empty, np.nan, end.reduceat(time, starts)) for end in (np.fmin, np.fmax)
    )
    return first, last


def _curve_columns(found: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    columns = {}
    for name, values in found.items():
        columns[name] = np.rint(values).astype(np.int64) if name.startswith("n_") else values
        if (parameter := name.removesuffix("_high")) in PARAMETERS and parameter != name:
            columns[f"{parameter}_err"] = (values - found[f"{parameter}_low"]) / 2
        if name == "rising":
            columns["anomalous"] = found["anomaly"] > core.ANOMALY_THRESHOLD
    return columns


def _band_table(found: dict[str, NDArray[Any]], batch: LightCurves, zero_point: float) -> Results:
    source_mag = as_magnitude(found["source_flux"], zero_point)
    source = np.where(np.isnan(source_mag), np.nan, found["source_flux"])
    magnitudes = {
        "source_mag": source_mag,
        "source_mag_err": 2.5 / math.log(10) * found["source_flux_err"] / source,
        "peak_mag": as_magnitude(found["peak_flux"], zero_point),
        "peak_mag_low": as_magnitude(found["peak_flux_high"], zero_point),
        "peak_mag_high": as_magnitude(found["peak_flux_low"], zero_point),
    }
    return band_table(found | magnitudes, batch.band_names)


def _leading(bands: Results, curves: int) -> dict[str, NDArray[Any]]:
    """Return, for each curve, the summary of the band that shows the event best."""
    return leading_band(bands, curves, "significance", _BAND_COLUMNS + _PEAK_COLUMNS)
