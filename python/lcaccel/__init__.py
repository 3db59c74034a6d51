"""Find microlensing events in light curves and sub-second bursts in star trails."""

from lcaccel._version import __version__
from lcaccel.errors import InputError

__all__ = ["InputError", "__version__"]
