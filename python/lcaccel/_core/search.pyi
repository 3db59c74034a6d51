from collections.abc import Sequence
from typing import Any

import numpy as np
from lcaccel._core.common import Bytes, Doubles, Singles
from lcaccel.curves import Columns
from numpy.typing import ArrayLike, NDArray

QUIET_ERROR_SCALE: float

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

class Stage:
    def __init__(self, committee: Committee, positions: Sequence[int], /) -> None: ...

def feature_names() -> tuple[list[str], int]: ...
def features(
    columns: Columns, threads: int, /
) -> tuple[Singles, Bytes, NDArray[np.uint32], Doubles]: ...
def classify_paper(
    columns: Columns, stage: Stage, shift: ArrayLike, threads: int, /
) -> dict[str, NDArray[Any]]: ...
def classify_cascade(
    columns: Columns,
    screen: Stage,
    main: Stage,
    least_bump: float,
    threshold: float,
    shift: ArrayLike,
    constant: float,
    variable: float,
    threads: int,
    /,
) -> dict[str, Any]: ...
