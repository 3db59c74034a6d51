from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lcaccel.curves import Columns

_Bytes: TypeAlias = NDArray[np.uint8]
_Singles: TypeAlias = NDArray[np.float32]
_Doubles: TypeAlias = NDArray[np.float64]
_Integers: TypeAlias = NDArray[np.int64]
_Grids: TypeAlias = tuple[_Doubles, _Doubles, _Integers, _Doubles | None]

MAX_POINTS: int
MAX_FREQUENCIES: int
MOST_DEVIATIONS: float
ZERO_POINT: float

class Committee:
    def __init__(
        self,
        mean: _Singles,
        deviation: _Singles,
        softness: _Singles | None,
        layers: Sequence[tuple[_Singles, _Singles]],
        relu: bool,
        /,
    ) -> None: ...
    def forward(self, x: ArrayLike, threads: int, /) -> _Singles: ...

def cpu_runs_avx2_avx512() -> tuple[bool, bool]: ...
def sigma_clip(
    columns: Columns, lower: float, upper: float, iterations: int, median: bool, threads: int, /
) -> NDArray[np.bool_]: ...
def clip_isolated(columns: Columns, sigma: float, threads: int, /) -> NDArray[np.bool_]: ...
def correlate(columns: Columns, reversal: bool, threads: int, /) -> tuple[_Singles, _Integers]: ...
def extents(columns: Columns, threads: int, /) -> tuple[_Integers, _Doubles]: ...
def even_step(frequency: _Doubles, /) -> float: ...
def periodogram(
    columns: Columns, grids: _Grids, fit_mean: bool, normalization: int, threads: int, /
) -> _Singles: ...
def best_peaks(
    columns: Columns, grids: _Grids, fit_mean: bool, normalization: int, count: int, threads: int, /
) -> tuple[_Doubles, _Singles]: ...
def feature_names() -> tuple[list[str], int]: ...
def magnification(u: ArrayLike, /) -> _Doubles: ...
def features(
    columns: Columns, threads: int, /
) -> tuple[_Singles, _Bytes, NDArray[np.uint32], _Doubles]: ...
def fit(columns: Columns, threads: int, /) -> tuple[_Bytes, _Bytes]: ...
def classify_paper(
    columns: Columns, committee: Committee, shift: float, threads: int, /
) -> _Bytes: ...
def classify_cascade(
    columns: Columns,
    screen: Committee,
    committee: Committee,
    threshold: float,
    shift: float,
    threads: int,
    /,
) -> _Bytes: ...
def label_runs(data: _Bytes, edges: NDArray[np.integer] | None, /) -> _Integers: ...
def label_codes(
    data: _Bytes, edges: NDArray[np.integer] | None, codes: NDArray[np.uint16], /
) -> _Integers: ...
def recode(codes: NDArray[np.uint16], rows: _Integers, table: NDArray[np.uint16], /) -> None: ...
def read_number_files(
    paths: Sequence[bytes], rows: int, threads: int, /
) -> tuple[_Doubles, _Integers, _Integers]: ...
