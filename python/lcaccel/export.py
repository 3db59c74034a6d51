"""One event as a folder that MulensModel and RTModel can both start from."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from lcaccel.curves import LightCurves
from lcaccel.errors import InputError
from lcaccel.io.tables.convert import as_curves
from lcaccel.kernels.fit import fit
from lcaccel.kernels.fitted import Array, Fits, as_magnitude
from lcaccel.kernels.orbit import origin_of
from lcaccel.native import core
from lcaccel.paths import StrPath, atomic_path, has_mark
from lcaccel.sketch import one_curve

_DESCRIPTION = "event.json"
_MARK = '"exported_by": "lcaccel"'
_EPOCH = 2_450_000.0  # RTModel's
_SMALL_SOURCE = 1e-3  # RTModel always fits a radius
_MULENSMODEL_NAMES = {"t0": "t_0", "u0": "u_0", "t_E": "t_E", "rho": "rho"}
_MULENSMODEL_NAMES |= {"pi_E_N": "pi_E_N", "pi_E_E": "pi_E_E"}


def export_event(
    curves: Any, folder: StrPath, which: Any = None, *, overwrite: bool = False, **fit_options: Any
) -> Path:
    """Write an event's points, coordinates and starting values, and return its description's path.

    The folder gets RTModel's layout: ``Data/`` has a file of magnitude, error and JD - 2450000 for
    each band, and ``event.coordinates``. ``event.json`` holds the keywords of MulensModel's
    `MulensData` and `Model`, and the start for RTModel's `LevMar`. Outliers are kept, since a
    binary lens may explain them. docs/fitting.md shows how to load both.

    Parameters
    ----------
    curves : LightCurves or any container that `classify` takes
    folder : path
        It must be new, empty, or an earlier export of the same object, unless with `overwrite`.
    which : id, optional
        Needed if there are several curves.
    **fit_options
        As for `fit`: ``model`` chooses the starting values; ``ra`` and ``dec`` are needed if the
        input has none, and ``time_origin`` if its times do not show their own.
    """
    curve = one_curve(as_curves(curves), which)
    fits = fit(curve, **fit_options)
    if fits["status"][0] != "ok":
        raise InputError(f"the curve cannot be fitted: its status is {fits['status'][0]}")
    shift = origin_of(float(curve.time.max()), fit_options.get("time_origin")) - _EPOCH
    files = {"Data/event.coordinates": _coordinates(fits)}
    datasets = []
    for number, band in enumerate(fits.bands, 1):
        # RTModel takes a name that ends in a digit for a satellite's.
        label = re.sub(r"[^A-Za-z0-9]+", "_", str(band["band"]))[:40]
        name = f"Data/{number}-{label or 'all'}-band.dat"
        files[name] = _photometry(curve, fits, band, shift)
        datasets.append({"file_name": name})
    description = _description(fits, datasets, files["Data/event.coordinates"].strip(), shift)
    return _write(Path(folder), files, description, overwrite)


def _coordinates(fits: Fits) -> str:
    from astropy.coordinates import SkyCoord

    row = fits.table[0]
    if not np.isfinite([row.get("ra", np.nan), row.get("dec", np.nan)]).all():
        raise InputError("both programs need the event's coordinates: give ra and dec, in degrees")
    place = SkyCoord(row["ra"], row["dec"], unit="deg")
    return f"{place.to_string('hmsdms', sep=':', precision=3)}\n"


def _photometry(curve: LightCurves, fits: Fits, band: dict[str, Any], shift: float) -> str:
    rows = np.arange(curve.time.size)
    if curve.band is not None and curve.band_names is not None:
        rows = rows[curve.band_names[curve.band] == band["band"]]
    rows = rows[np.argsort(curve.time[rows], kind="stable")]
    time, value = curve.time[rows].astype(float), curve.value[rows].astype(float)
    if curve.error is None or np.isnan(curve.error[rows]).any():
        error = np.full(rows.size, np.std(value - fits.model(0, time, band["band"])))
    else:
        error = curve.error[rows].astype(float)
    if not curve.is_mag:
        value, error = _as_magnitudes(value, error)
    points = zip(value, error, time + shift, strict=True)
    return "# Mag err HJD-2450000\n" + "".join(f"{m:.7f} {e:.6g} {t:.6f}\n" for m, e, t in points)


def _as_magnitudes(flux: Array, error: Array) -> tuple[Array, Array]:
    """Both programs turn these back into fluxes, so a constant that is added joins the blend."""
    if flux.min() <= 0:
        flux = flux - flux.min() + np.median(error)
    return as_magnitude(flux, core.ZERO_POINT), 2.5 / np.log(10) * error / flux


def _description(
    fits: Fits, datasets: list[dict[str, Any]], coordinates: str, shift: float
) -> dict[str, Any]:
    lens = fits.lens(0)
    lens["t0"] += shift
    parameters = {theirs: lens[ours] for ours, theirs in _MULENSMODEL_NAMES.items() if ours in lens}
    parameters["t_0"] += _EPOCH
    start = [lens["u0"], lens["t_E"], lens["t0"], lens.get("rho", _SMALL_SOURCE)]
    if "pi_E_N" in lens:
        start += [lens["pi_E_N"], lens["pi_E_E"]]
    reading = {"phot_fmt": "mag", "usecols": [2, 0, 1], "add_2450000": True}
    anomaly = float(fits["anomaly_time"][0]) + shift + _EPOCH if fits["anomalous"][0] else None
    return {
        "exported_by": "lcaccel",
        "id": str(fits["id"][0]),
        "anomaly_time": anomaly,
        "MulensModel": {
            "datasets": [dataset | reading for dataset in datasets],
            "model": {"parameters": parameters, "coords": coordinates},
        },
        "RTModel": {"strmodel": "PX" if "pi_E_N" in lens else "PS", "parameters": start},
    }


def _write(
    folder: Path, files: dict[str, str], description: dict[str, Any], overwrite: bool
) -> Path:
    path = folder / _DESCRIPTION
    earlier = json.loads(path.read_text()) if path.is_file() and has_mark(path, _MARK) else None
    stale = [own["file_name"] for own in earlier["MulensModel"]["datasets"]] if earlier else []
    is_new = not folder.exists() or not any(folder.iterdir())
    if not (is_new or overwrite or (earlier and earlier["id"] == description["id"])):
        raise InputError(
            f"{folder} holds other files than an export of this event; choose another folder, or "
            "pass overwrite=True"
        )
    (folder / "Data").mkdir(parents=True, exist_ok=True)
    for name, text in (files | {_DESCRIPTION: json.dumps(description, indent=2) + "\n"}).items():
        with atomic_path(folder / name) as temporary:
            temporary.write_text(text)
    # RTModel reads every file in the folder, so a band that has been renumbered must not stay.
    for name in set(stale) - set(files):
        (folder / "Data" / Path(name).name).unlink(missing_ok=True)
    return path
