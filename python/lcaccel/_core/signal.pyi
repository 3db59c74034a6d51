from typing import TypeAlias

import numpy as np
from lcaccel._core.common import Doubles, Integers, NamedColumns, Singles
from lcaccel.curves import Columns
from numpy.typing import NDArray

_Grids: TypeAlias = tuple[Doubles, Doubles, Integers, Doubles | None]

MAX_FREQUENCIES: int
NORMALIZATIONS: dict[str, int]

class Singular(Exception): ...

def sigma_clip(
    columns: Columns, lower: float, upper: float, iterations: int, median: bool, threads: int, /
) -> NDArray[np.bool_]: ...
def clip_isolated(columns: Columns, sigma: float, threads: int, /) -> NDArray[np.bool_]: ...
def correlate(columns: Columns, reversal: bool, threads: int, /) -> tuple[Singles, Integers]: ...
def extents(columns: Columns, threads: int, /) -> tuple[Integers, Doubles]: ...
def cadences(columns: Columns, threads: int, /) -> Doubles: ...
def even_step(frequency: Doubles, /) -> float: ...
def periodogram(
    columns: Columns, grids: _Grids, fit_mean: bool, normalization: int, threads: int, /
) -> Singles: ...
def best_periods(
    columns: Columns,
    grids: _Grids,
    fit_mean: bool,
    normalization: int,
    count: int,
    rank: bool,
    threads: int,
    /,
) -> tuple[NamedColumns, NamedColumns, NamedColumns]: ...
