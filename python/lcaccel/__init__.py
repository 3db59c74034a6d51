"""Find microlensing events in light curves and sub-second bursts in star trails."""

import importlib
from typing import TYPE_CHECKING, Any

from lcaccel import native as native
from lcaccel._version import __version__ as __version__

if TYPE_CHECKING:
    from lcaccel import batch as batch
    from lcaccel import models as models
    from lcaccel import report as report
    from lcaccel import simulate as simulate
    from lcaccel import trails as trails
    from lcaccel import train as train
    from lcaccel.classification import classify as classify
    from lcaccel.counting import expected_events as expected_events
    from lcaccel.curves import LightCurves as LightCurves
    from lcaccel.errors import InputError as InputError
    from lcaccel.export import export_event as export_event
    from lcaccel.folding import plot_folded as plot_folded
    from lcaccel.io.files.reading import describe as describe
    from lcaccel.io.files.reading import read as read
    from lcaccel.io.tables.convert import as_curves as as_curves
    from lcaccel.kernels.clip import clip_isolated as clip_isolated
    from lcaccel.kernels.clip import sigma_clip as sigma_clip
    from lcaccel.kernels.committee import Committee as Committee
    from lcaccel.kernels.correlate import autocorrelation as autocorrelation
    from lcaccel.kernels.correlate import reversal_correlation as reversal_correlation
    from lcaccel.kernels.features import features as features
    from lcaccel.kernels.fit import fit as fit
    from lcaccel.kernels.lens import magnification as magnification
    from lcaccel.kernels.periodogram import periodogram as periodogram
    from lcaccel.kernels.periods import best_periods as best_periods
    from lcaccel.kernels.priors import LensPrior as LensPrior
    from lcaccel.plotting import plot as plot
    from lcaccel.rates import optical_depth as optical_depth
    from lcaccel.results import Results as Results
    from lcaccel.shared_peaks import flag_shared_peaks as flag_shared_peaks

# Each name is imported on first use, so that nobody waits for a part that they do not call.
_SUBPACKAGES = ("batch", "models", "report", "simulate", "trails", "train")
_MODULES = {
    "classification": ("classify",),
    "counting": ("expected_events",),
    "curves": ("LightCurves",),
    "errors": ("InputError",),
    "export": ("export_event",),
    "folding": ("plot_folded",),
    "io.files.reading": ("describe", "read"),
    "io.tables.convert": ("as_curves",),
    "kernels.clip": ("clip_isolated", "sigma_clip"),
    "kernels.committee": ("Committee",),
    "kernels.correlate": ("autocorrelation", "reversal_correlation"),
    "kernels.features": ("features",),
    "kernels.fit": ("fit",),
    "kernels.lens": ("magnification",),
    "kernels.periodogram": ("periodogram",),
    "kernels.periods": ("best_periods",),
    "kernels.priors": ("LensPrior",),
    "plotting": ("plot",),
    "rates": ("optical_depth",),
    "results": ("Results",),
    "shared_peaks": ("flag_shared_peaks",),
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return importlib.import_module(f"lcaccel.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"lcaccel.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted(["__version__", *_HOMES, *_SUBPACKAGES])
