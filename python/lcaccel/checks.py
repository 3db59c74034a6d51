"""Checks on arguments, for both searches."""

import math
import numbers
from collections.abc import Collection
from typing import Any

from lcaccel.errors import InputError


def positive(value: Any, name: str) -> float:
    """Return an argument that must be a finite number above zero."""
    if not isinstance(value, numbers.Real) or not 0 < float(value) < math.inf:
        raise InputError(f"{name} must be a positive number, not {value!r}")
    return float(value)


def counting(value: Any, name: str, most: int) -> int:
    """Return an argument that must be an integer from 1 to `most`."""
    if not isinstance(value, numbers.Integral) or not 1 <= int(value) <= most:
        raise InputError(f"{name} must be an integer from 1 to {most:,}, not {value!r}")
    return int(value)


def one_of(value: Any, name: str, choices: Collection[str]) -> str:
    """Return an argument that must be one of some words."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value
