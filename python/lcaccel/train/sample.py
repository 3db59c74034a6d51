"""A survey's curves and what is known about them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcaccel.curves import LightCurves
from lcaccel.io.tables.convert import as_curves
from lcaccel.kernels.features import features
from lcaccel.kernels.lens import magnification
from lcaccel.results import Results
from lcaccel.simulate.star import Star, as_measured, batch_of, stars_of
from lcaccel.train.labels import EVENT, as_labels, match

CLASSES = ("constant", "periodic", "long-period", "cataclysmic", "supernova", "eruptive", "quasar")
_SYNONYMS = {"field": "constant", "pulsating": "periodic", "eclipsing": "periodic", "agn": "quasar"}


def class_of(label: str) -> int:
    """Return the position among CLASSES that a label means, or -1."""
    name = _SYNONYMS.get(label, label.replace("_", "-"))
    return CLASSES.index(name) if name in CLASSES else -1


@dataclass(frozen=True, eq=False)
class Sample:
    """Curves, and a table with a row for each.

    Attributes
    ----------
    curves : LightCurves
    table : Results
        ``id``, ``label``, ``survey`` and ``subtype`` (text, empty if not known), ``group`` (an
        integer that copies of one object share) and ``scored``.
    unmatched : sequence of str
        The ids in the labels that no curve has.
    """

    curves: LightCurves
    table: Results
    unmatched: Sequence[str] = ()

    @classmethod
    def of(cls, curves: Any, labels: Any = None) -> "Sample":
        """Match curves with a table of labels, or a list of them. A sample is returned as it is."""
        if isinstance(curves, cls) and labels is None:
            return curves
        batch = as_curves(curves)
        ids = batch.ids.astype(str)
        known, rows, unmatched = {}, np.full(ids.size, -1), ids[:0]
        if labels is not None:
            known = as_labels(labels if isinstance(labels, list) else [labels])
            rows, unmatched = match(known, ids)

        def column(name: str) -> NDArray[Any]:
            return np.asarray(np.append(known.get(name, ids[:0]), "")[rows])

        group = np.where(column("group") == "", np.char.add("id ", ids), column("group"))
        table = {"id": ids} | {name: column(name) for name in ("label", "survey", "subtype")}
        table["group"] = np.unique_inverse(group)[1]
        table["scored"] = ~np.isin(np.char.lower(column("scored")), ["false", "0", "no"])
        return cls(batch, Results(table), unmatched.tolist())

    @cached_property
    def stars(self) -> list[Star]:
        """Every curve, in the simulator's form but with its own zero."""
        return list(as_measured(self.curves))

    @cached_property
    def is_event(self) -> NDArray[np.bool_]:
        """Which curves are labelled as microlensing."""
        return np.asarray(self.table["label"] == EVENT)

    @cached_property
    def lacks_baseline(self) -> NDArray[np.bool_]:
        """Which curves are supernovae with hardly anything but detections."""
        return np.asarray((self._empty_share(1) < 0.2) & (self.table["label"] == "supernova"))

    @cached_property
    def is_difference(self) -> NDArray[np.bool_]:
        """Which curves were measured against a template, and so show no star for long."""
        return (self._empty_share(2) > 0.2) | self.lacks_baseline

    def _empty_share(self, sigma: float) -> NDArray[np.float64]:
        """Return the share of each curve's points that are not `sigma` errors above zero."""
        return np.array(
            [np.mean(s.flux <= sigma * s.error) if s.flux.size else 1 for s in self.stars]
        )

    @cached_property
    def shows_its_event(self) -> NDArray[np.bool_]:
        """Which curves are of events and caught them. A survey can miss an event altogether."""
        shown = np.zeros(len(self.curves), bool)
        if self.is_event.any():
            table = features(self.curves[self.is_event])
            shown[self.is_event] = (table["binned_significance"] > 7) & (table["event_bins"] >= 2)
        return shown

    @cached_property
    def quiet(self) -> dict[int, Star]:
        """By row, the events' own baselines: what is left without the seasons that they touch."""
        rows = np.flatnonzero(self.shows_its_event & self.table["scored"]).tolist()
        return dict(_baselines(rows, [self.stars[row] for row in rows])) if rows else {}


def _baselines(rows: Sequence[int], events: Sequence[Star]) -> list[tuple[int, Star]]:
    """Cut each run of points, between gaps of 50 days, in which the fitted lens shows at all."""
    found = []
    for row, star, fit in zip(rows, events, features(batch_of(events)), strict=True):
        t0 = star.time[0] + float(fit["widths_before"] * fit["half_width"])
        excess = magnification(star.time, t0, float(fit["t_E"]), float(fit["u0"])) - 1
        # It shows from half a sigma, or from 2% of its peak.
        shows = excess > excess.max() * min(0.5 / max(fit["height"], 1), 0.02)
        season = np.cumsum(np.diff(star.time, prepend=star.time[0]) > 50)
        rest = star.take(~np.isin(season, season[shows]))
        if rest.time.size >= 20:
            found.append((row, next(stars_of(batch_of([rest])))))
    return found
