"""The package's one error class, and the import of optional dependencies."""

import importlib
from types import ModuleType


class InputError(ValueError):
    """An argument, table or file cannot be used. The message names the cause."""


def require(module: str, *, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra of lcaccel installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"this needs {module}, which cannot be imported ({error}). "
            f"Install it with lcaccel's '{extra}' extra: pip install '.[{extra}]' in the checkout"
        ) from error
