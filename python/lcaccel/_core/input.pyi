from collections.abc import Sequence

import numpy as np
from lcaccel._core.common import Bytes, Doubles, Integers
from numpy.typing import NDArray

def label_runs(data: Bytes, edges: NDArray[np.integer] | None, /) -> Integers: ...
def label_codes(
    data: Bytes, edges: NDArray[np.integer] | None, codes: NDArray[np.uint16], /
) -> Integers: ...
def recode(codes: NDArray[np.uint16], rows: Integers, table: NDArray[np.uint16], /) -> None: ...
def read_number_files(
    paths: Sequence[bytes], rows: int, threads: int, /
) -> tuple[Doubles, Integers, Integers]: ...
