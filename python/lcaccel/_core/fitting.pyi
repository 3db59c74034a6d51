from lcaccel._core.common import Bytes, Doubles
from lcaccel.curves import Columns
from numpy.typing import ArrayLike

ZERO_POINT: float

def magnification(u: ArrayLike, /) -> Doubles: ...
def fit(columns: Columns, threads: int, /) -> tuple[Bytes, Bytes]: ...
