"""Containers and files in, results out."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lcaccel.io.reading import read

__all__ = ["read"]


def __getattr__(name: str) -> Any:
    # The file readers load pyarrow, which callers with arrays should not wait for.
    if name == "read":
        from lcaccel.io.reading import read

        return read
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
