"""Find microlensing events in light curves and sub-second bursts in star trails."""

import importlib
from typing import TYPE_CHECKING, Any

from lcaccel import models
from lcaccel._version import __version__
from lcaccel.classification import classify, expected_events
from lcaccel.curves import LightCurves
from lcaccel.errors import InputError
from lcaccel.kernels.clip import clip_isolated, sigma_clip
from lcaccel.kernels.committee import Committee
from lcaccel.kernels.correlate import autocorrelation, reversal_correlation
from lcaccel.kernels.features import features
from lcaccel.kernels.fit import fit, magnification
from lcaccel.kernels.periodogram import best_periods, periodogram
from lcaccel.results import Results

if TYPE_CHECKING:
    from lcaccel import plot as plot
    from lcaccel import simulate as simulate
    from lcaccel import trails as trails
    from lcaccel import train as train
    from lcaccel.io import read as read

__all__ = [
    "Committee",
    "InputError",
    "LightCurves",
    "Results",
    "__version__",
    "autocorrelation",
    "best_periods",
    "classify",
    "clip_isolated",
    "expected_events",
    "features",
    "fit",
    "magnification",
    "models",
    "periodogram",
    "reversal_correlation",
    "sigma_clip",
]

# These load heavy or optional libraries, so they are imported on first use.
_SUBPACKAGES = ("batch", "plot", "report", "simulate", "trails", "train")


def __getattr__(name: str) -> Any:
    if name == "read":
        return importlib.import_module("lcaccel.io").read
    if name in _SUBPACKAGES:
        return importlib.import_module(f"lcaccel.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, "read", *_SUBPACKAGES])
