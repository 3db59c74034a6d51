"""Sub-second bursts and dips in star-trail images, after Thomas & Kahn (2018).

`detect`, `extract` and `measure_tracks` need the `torch` extra, and are imported on first use so
that the simulator works without it.
"""

import importlib
from typing import TYPE_CHECKING, Any

from lcaccel.errors import require

if TYPE_CHECKING:
    from lcaccel.trails.detection import detect, measure_tracks
    from lcaccel.trails.extraction import extract

__all__ = ["detect", "extract", "measure_tracks"]

_MODULES = {"detect": "detection", "extract": "extraction", "measure_tracks": "detection"}


def require_torch() -> None:
    """Raise an ImportError that names the `torch` extra, unless it is installed."""
    for module in ("torch", "scipy"):
        require(module, extra="torch")


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    require_torch()
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
