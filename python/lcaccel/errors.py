"""The package's one error class, and the import of optional dependencies."""

import contextlib
import importlib
from collections.abc import Iterator
from types import ModuleType


class InputError(ValueError):
    """An argument, table or file cannot be used. The message names the cause."""


@contextlib.contextmanager
def from_library() -> Iterator[None]:
    """Report what a library raises on a damaged file, which may be as general as TypeError.

    Only the library's own calls belong inside, so that our own bugs stay what they are.
    """
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise InputError(f"it cannot be read: {reason:.300}") from error


def require(module: str, *, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra of lcaccel installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"this needs {module}, which cannot be imported ({error}). "
            f"Install it with lcaccel's '{extra}' extra: pip install '.[{extra}]' in the checkout"
        ) from error
