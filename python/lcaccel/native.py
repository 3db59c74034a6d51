"""The C++ core, in the best build that this CPU runs."""

import importlib
import importlib.util
import os
from typing import TYPE_CHECKING

__all__ = ["ISA", "ISAS", "core"]


def _runnable() -> tuple[str, ...]:
    baseline = importlib.import_module("lcaccel._core_baseline")
    offered = zip(
        ("baseline", "avx2", "avx512"), (True, *baseline.cpu_runs_avx2_avx512()), strict=True
    )
    return tuple(
        name for name, runs in offered if runs and importlib.util.find_spec(f"lcaccel._core_{name}")
    )


ISAS = _runnable()
ISA = os.environ.get("LCACCEL_ISA") or ISAS[-1]
if ISA not in ISAS:
    raise ImportError(f"LCACCEL_ISA is {ISA!r}, but this machine runs only {', '.join(ISAS)}")

if TYPE_CHECKING:
    from lcaccel import _core as core
else:
    core = importlib.import_module(f"lcaccel._core_{ISA}")
