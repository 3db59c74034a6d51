"""What was done with some input, for its user to see."""

import collections
import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from lcaccel.arrays import is_sentinel
from lcaccel.curves import LightCurves
from lcaccel.io.tables.plan import Plan

_LEAST_FILL = 1e19


@dataclasses.dataclass
class Account:
    """How input was read. `str` gives it in words.

    Attributes
    ----------
    plans : for each choice of columns, in words, the number of files that were read with it
    used : how many rows are usable
    dropped : how many are not, by reason
    passed_over : the files in folders that were not taken for light curves
    """

    plans: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    used: int = 0
    dropped: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    passed_over: list[str] = dataclasses.field(default_factory=list)
    _last: Any = dataclasses.field(default=None, repr=False)

    def add_plan(self, plan: Plan | None, sources: Sequence[Any]) -> None:
        """Count the files of a piece, unless it continues a file."""
        if plan is not None:
            is_new = (
                sources and sources[0] is not self._last and not (sources[0].row_groups or [0])[0]
            )
            self.plans[plan.describe()] += len(sources) if is_new else 0
            self._last = sources[0] if sources else None

    def add_curves(self, curves: LightCurves) -> None:
        """Count the usable points of some curves, and the others by their reasons."""
        lost = curves.where(~curves.usable(1))
        time, value, error = lost.time, lost.value, lost.error
        reasons = {
            "flagged": np.isinf(value),
            "without a time or value": ~np.isfinite(time) | np.isnan(value),
            "sentinel or fill value": is_sentinel(value, error)
            if lost.is_mag
            else np.abs(value) > _LEAST_FILL,
            "without a positive error": False
            if error is None
            else ~((error > 0) & (error < np.inf)),
            "exact copy": np.ones(len(value), bool),
        }
        counts = np.bincount(np.select(list(reasons.values()), range(len(reasons))))
        self.dropped += collections.Counter(dict(zip(reasons, counts.tolist(), strict=False)))
        self.dropped += collections.Counter({"of a refused object": int(curves.n_dropped.sum())})
        self.used += len(curves.value) - len(value)

    def __str__(self) -> str:
        lines = [f"{counted(n, 'file')}: {plan}" if n else plan for plan, n in self.plans.items()]
        if over := self.passed_over:
            lines.append(f"passed over {counted(len(over), 'file')}, such as {over[0]}")
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.dropped.most_common())
        lines.append(f"{counted(self.used, 'row')} used, {self.dropped.total():,} dropped")
        return "\n".join(lines) + (f" ({reasons})" if reasons else "")


def counted(number: int, noun: str) -> str:
    """Return "1 row" or "1,200 rows"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"
