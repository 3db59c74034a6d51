from collections.abc import Sequence

import numpy as np
from lcaccel._core.common import Bytes, Doubles, Singles
from lcaccel.curves import Columns
from numpy.typing import ArrayLike, NDArray

class Committee:
    def __init__(
        self,
        mean: Singles,
        deviation: Singles,
        softness: Singles | None,
        layers: Sequence[tuple[Singles, Singles]],
        relu: bool,
        /,
    ) -> None: ...
    def forward(self, x: ArrayLike, threads: int, /) -> Singles: ...

def feature_names() -> tuple[list[str], int]: ...
def features(
    columns: Columns, threads: int, /
) -> tuple[Singles, Bytes, NDArray[np.uint32], Doubles]: ...
def classify_paper(
    columns: Columns, committee: Committee, shift: float, threads: int, /
) -> Bytes: ...
def classify_cascade(
    columns: Columns,
    screen: Committee,
    committee: Committee,
    threshold: float,
    shift: float,
    threads: int,
    /,
) -> Bytes: ...
