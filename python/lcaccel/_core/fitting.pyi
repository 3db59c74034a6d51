import numpy as np
from lcaccel._core.common import Bytes, Doubles
from lcaccel.curves import Columns
from lcaccel.kernels.orbit import Ephemeris
from numpy.typing import ArrayLike, NDArray

ZERO_POINT: float

def magnification(u: ArrayLike, /) -> Doubles: ...
def disc_magnification(u: Doubles, rho: float, /) -> Doubles: ...
def solar_offsets(
    ephemeris: Ephemeris, time: Doubles, reference: float, origin: float, ra: float, dec: float, /
) -> NDArray[np.complex128]: ...
def fit(columns: Columns, threads: int, /) -> tuple[Bytes, Bytes]: ...
