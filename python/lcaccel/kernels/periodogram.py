"""The fast Lomb periodogram."""

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lcaccel.checks import one_of
from lcaccel.curves import LightCurves
from lcaccel.errors import InputError
from lcaccel.kernels.common import PerCurve, within_limit
from lcaccel.kernels.grids import AutoGrid, Grids, per_day, shared_grid
from lcaccel.native import core
from lcaccel.threads import thread_count

_MOST_POWERS = 2**33


@dataclass(frozen=True, eq=False)
class Periodograms:
    """``frequency[i]``, in cycles a day, and the float32 ``power[i]`` of each curve `i`."""

    frequency: PerCurve
    power: PerCurve

    def __len__(self) -> int:
        return len(self.power)


def periodogram(
    curves: Any,
    frequency: ArrayLike | None = None,
    fit_mean: bool = True,
    normalization: str = "standard",
    threads: int | None = None,
    **options: Any,
) -> Periodograms:
    """Compute each curve's Lomb periodogram, by the method of Press and Rybicki (1989).

    The arguments and the weights mean what they do in astropy's ``LombScargle``. Each band first
    loses its own weighted mean. Powers are within 1e-4 of the peak power from the direct sum. A
    constant curve has power 0, and a curve with no usable point NaN.

    Parameters
    ----------
    curves : LightCurves or any container that `classify` takes
    frequency : array, optional
        Cycles a day, for every curve, in any order and spacing. An even spacing is fastest. The
        default is astropy's ``autofrequency`` for each curve.
    fit_mean : bool
        Whether a constant is fitted along with each sinusoid.
    normalization : {"standard", "model", "log", "psd"}
    threads : int, optional
    **options
        ``samples_per_peak`` (5), ``nyquist_factor`` (5), ``minimum_frequency`` and
        ``maximum_frequency`` shape the default grid. Others name columns, as in `classify`.

    Examples
    --------
    >>> t = np.random.default_rng(0).uniform(0, 50, 80)
    >>> result = periodogram(LightCurves(t, mag=np.sin(2 * np.pi * 1.3 * t)))
    >>> round(float(result.frequency[0][result.power[0].argmax()]), 2)
    1.3
    """
    workers, kind = thread_count(threads), normalization_code(normalization)
    batch, given, grids, places = with_grids(curves, frequency, options, workers)
    offsets = grids.offsets
    if offsets[-1] > _MOST_POWERS:
        raise InputError(
            f"these spectra hold {offsets[-1]:,} powers; the limit is {_MOST_POWERS:,}. "
            "Pass fewer curves at a time, or use best_periods"
        )
    with refusing_singular(batch):
        powers = core.periodogram(batch.columns, grids, bool(fit_mean), kind, workers)

    count = len(batch)
    frequencies = PerCurve(count, grids.of if given is None else functools.partial(_same, given))
    return Periodograms(
        frequencies, PerCurve(count, functools.partial(_power, powers, offsets, places))
    )


def _same(frequency: NDArray[np.float64], _: int) -> NDArray[np.float64]:
    return frequency


def _power(
    powers: NDArray[np.float32], offsets: NDArray[np.int64], places: NDArray[Any] | None, i: int
) -> NDArray[np.float32]:
    own = powers[offsets[i] : offsets[i + 1]]
    return own if places is None else own[places]


def normalization_code(name: str) -> int:
    """Return the core's number for a normalization."""
    return core.NORMALIZATIONS[one_of(name, "normalization", core.NORMALIZATIONS)]


@contextlib.contextmanager
def refusing_singular(batch: LightCurves) -> Iterator[None]:
    """Turn the core's refusal of a curve that it cannot sum exactly into an `InputError`."""
    try:
        yield
    except core.Singular as error:
        raise InputError(
            f"the weight of curve {batch.ids[int(str(error))]} falls on one or two phases at too "
            "many frequencies to sum them exactly. Look for a tiny error, or ask for fewer"
        ) from None


def with_grids(
    curves: Any,
    frequency: ArrayLike | None,
    options: dict[str, Any],
    threads: int,
    *,
    search: bool = False,
) -> tuple[LightCurves, NDArray[np.float64] | None, Grids, NDArray[Any] | None]:
    """Return the curves, the frequencies given, the grids, and where sorting put each frequency."""
    automatic = {name: options.pop(name) for name in AutoGrid._fields if name in options}
    batch = within_limit(curves, options)
    if frequency is None:
        return batch, None, AutoGrid(**automatic).for_curves(batch, threads, search=search), None
    if automatic:
        raise InputError(f"{next(iter(automatic))} shapes the default grid, so not with frequency")
    given = np.atleast_1d(per_day(frequency, "frequency"))
    return batch, given, *shared_grid(given, len(batch))
