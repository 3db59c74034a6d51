"""The cascade's training set: the features of the sample's curves, and of curves made from them."""

import itertools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from lcaccel.kernels.features import feature_names, features
from lcaccel.results import Results
from lcaccel.simulate.star import batch_of
from lcaccel.train.labels import EVENT
from lcaccel.train.sample import Sample, class_of
from lcaccel.train.sources import Example, Sources

_PLAN = {"injected": 0.27, "twin": 0.13, "simulated": 0.32, "altered": 0.25, "altered_event": 0.03}
_MOST_COPIES_OF_AN_EVENT = 60
_BLOCK = 1000


class Examples(NamedTuple):
    """The features of examples, and for each its targets, its source and its group (or -1)."""

    x: NDArray[np.float32]
    is_event: NDArray[np.bool_]
    anomalous: NDArray[np.float32]  # whether a lens is more than a point; NaN where not known
    other_class: NDArray[Any]  # -1 where not known
    source: NDArray[Any]
    row: NDArray[Any]
    group: NDArray[Any]

    def take(self, rows: NDArray[Any]) -> "Examples":
        """Return some of the examples."""
        return Examples(*(column[rows] for column in self))


def make_examples(sample: Sample, count: int, seed: int, threads: int | None = None) -> Examples:
    """Return the features of the sample's curves, and of about `count` examples made from them."""
    table = features(sample.curves, threads=threads)
    is_bump = (table["bump"] > 6) & (table["bump_rival"] < 0.6)
    sources = Sources(sample, is_bump, np.random.default_rng(seed))
    counts = {name: int(share * count) for name, share in _PLAN.items()}
    counts["altered_event"] = min(
        counts["altered_event"], _MOST_COPIES_OF_AN_EVENT * sources.events.size
    )
    rows = np.flatnonzero(sample.table["scored"] & (sample.shows_its_event | ~sample.is_event))
    whole = [Example(sample.stars[row], row, sources.labels[row]) for row in rows.tolist()]
    parts = [_examples_of(whole, table[rows], "whole", sample)]
    with tqdm(total=sum(counts.values()), desc="examples", disable=None) as bar:
        for name, number in counts.items():
            stream = (getattr(sources, name)() for _ in range(number))
            while block := list(itertools.islice(stream, _BLOCK)):
                table = features(batch_of([example.star for example in block]), threads=threads)
                parts.append(_examples_of(block, table, name, sample))
                bar.update(len(block))
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))


def _examples_of(block: list[Example], table: Results, source: str, sample: Sample) -> Examples:
    row = np.array([example.row for example in block])
    kind = np.array([example.kind for example in block])
    examples = Examples(
        np.stack([table[name] for name in feature_names()], axis=1),
        np.array([example.label == EVENT for example in block]),
        np.where(kind == "", np.nan, kind != "point_lens").astype(np.float32),
        np.array([class_of(example.label) for example in block]),
        np.full(len(block), source, "U13"),
        row,
        np.where(row < 0, -1, sample.table["group"][row]),
    )
    return examples.take(table["status"] == "ok")
