import numpy as np
from numpy.typing import NDArray

def subtract_sky(
    pixels: NDArray[np.float32],
    knots: NDArray[np.float32],
    place: NDArray[np.float64],
    scale: float,
    threads: int,
) -> None: ...
def bin_despiked(pixels: NDArray[np.float32], threads: int) -> NDArray[np.float32]: ...
def cut_strips(
    pixels: NDArray[np.float32],
    courses: NDArray[np.complex128],
    normals: NDArray[np.complex128],
    rows: int,
) -> NDArray[np.float32]: ...
def box_means(values: NDArray[np.float64], width: int, fewest: float) -> NDArray[np.float64]: ...
def fit_hat(
    change: NDArray[np.float64],
    *,
    start: float,
    end: float,
    reach: float,
    sigma: float,
    most: float,
    noise: float,
    flicker: float,
    base: float,
    sign: float,
) -> tuple[float, float, float, float, tuple[float, float, float, float]]: ...
def scan_trails(
    binned: NDArray[np.float32],
    slope: float,
    width: float,
    least_score: float,
    flicker: NDArray[np.float32],
    flank_rows: int,
    threads: int,
) -> NDArray[np.float32]: ...
