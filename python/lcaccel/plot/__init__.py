"""Pictures of light curves. The module is itself the function: ``lcaccel.plot(curves)``."""

import sys
import types
from typing import TYPE_CHECKING, Any

from lcaccel.plot.curve import plot

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["plot"]


class _CallableModule(types.ModuleType):
    def __call__(self, *args: Any, **keywords: Any) -> "Figure":
        return plot(*args, **keywords)


sys.modules[__name__].__class__ = _CallableModule
__doc__ = plot.__doc__ or ""
__wrapped__ = plot  # For inspect.signature, and so for help in notebooks.
