"""The shipped models, and users' own. Each file's header holds the command that made it."""

import functools
import os

from lcaccel.errors import InputError
from lcaccel.models.model import Model
from lcaccel.paths import StrPath

__all__ = ["SHIPPED", "Model", "load", "save"]

SHIPPED = ("default", "belokurov03")


def load(model: StrPath | Model = "default") -> Model:
    """Return a shipped model by name, or the model in a file. A `Model` is returned as it is.

    Examples
    --------
    >>> load("belokurov03").main.features
    ('x1', 'x2', 'x3', 'x4', 'x5')
    """
    if isinstance(model, Model):
        return model
    if isinstance(model, str) and model in SHIPPED:
        return _read(model, ())
    if not isinstance(model, str | os.PathLike) or not os.path.isfile(model):
        raise InputError(f"model must be {' or '.join(SHIPPED)} or a model file, not {model!r}")
    state = os.stat(model)
    return _read(os.path.abspath(model), (state.st_ino, state.st_size, state.st_mtime_ns))


def save(model: Model, path: StrPath) -> None:
    """Write a model file, whole or not at all."""
    from lcaccel.models.files import write_model

    write_model(model, path)


@functools.lru_cache(maxsize=8)
def _read(source: str, version: tuple[int, ...]) -> Model:
    from lcaccel.models.files import read_model  # zipfile is slow to import

    return read_model(source if version else f"{os.path.dirname(__file__)}/{source}.npz")
