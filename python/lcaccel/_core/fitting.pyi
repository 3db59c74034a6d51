import enum

import numpy as np
from lcaccel._core.common import Doubles, Integers, NamedColumns
from lcaccel.curves import Columns
from lcaccel.kernels.orbit import Ephemeris
from numpy.typing import ArrayLike, NDArray

ZERO_POINT: float
ANOMALY_THRESHOLD: float

class LensModel(enum.Enum):
    point_lens = 0
    finite_source = 1
    parallax = 2

class FitOptions:
    def __init__(
        self,
        model: LensModel,
        t_E: float,
        t_E_dex: float,
        geometric: bool,
        source_below_baseline: bool,
        source_shares: tuple[float, float] | None,
        correlated: bool,
        /,
    ) -> None: ...

def magnification(u: ArrayLike, /) -> Doubles: ...
def disc_magnification(u: Doubles, rho: float, /) -> Doubles: ...
def solar_offsets(
    ephemeris: Ephemeris, time: Doubles, reference: float, origin: float, ra: float, dec: float, /
) -> NDArray[np.complex128]: ...

class QuickFits: ...

def measure_rows(
    columns: Columns, rows: Integers, options: FitOptions, threads: int, known: QuickFits | None, /
) -> NamedColumns: ...
def fit(
    columns: Columns,
    threads: int,
    options: FitOptions = ...,
    sky: tuple[Ephemeris, Doubles] | None = None,
    with_draws: bool = False,
    /,
) -> tuple[NamedColumns, NamedColumns, NDArray[np.bool_], tuple[Doubles, Doubles] | None]: ...
