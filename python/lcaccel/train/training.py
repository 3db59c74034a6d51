"""Training a model, and scoring labelled curves with models that never saw them."""

import dataclasses
import re
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcaccel import models
from lcaccel._version import __version__
from lcaccel.checks import counting, one_of
from lcaccel.classification import classify
from lcaccel.errors import InputError
from lcaccel.kernels.features import features
from lcaccel.models.model import Model
from lcaccel.paths import StrPath
from lcaccel.results import Results
from lcaccel.simulate.star import batch_of
from lcaccel.threads import torch_threads
from lcaccel.train.examples import make_examples
from lcaccel.train.sample import Sample

# Each kind of model, and the number of examples that it gets by default.
KINDS = {"default": 150_000, "belokurov03": 6000}
FOLDS_BY = ("group", "survey")
_MOST_EXAMPLES = 10_000_000

Trainer = Callable[[NDArray[np.bool_]], Model]


def train(
    curves: Any,
    labels: Any = None,
    *,
    kind: str = "default",
    examples: int | None = None,
    seed: int = 0,
    name: str = "custom",
    threads: int | None = None,
) -> Model:
    """Train a model on a survey's own curves, by injecting events and variables into them.

    Parameters
    ----------
    curves : LightCurves or any container that `classify` takes
        A few thousand, drawn at random from the survey, are enough.
    labels : table or list of tables, optional
        Columns ``id`` and ``label``, and optionally ``group``, ``survey`` and ``scored``
        (docs/training.md). A curve is taken to be no event unless its label is "microlensing".
    kind : {"default", "belokurov03"}
    examples : int, optional
        How many examples to make. The default is 150,000, or 6,000 for "belokurov03".
    seed : int
    name : str
        What results record as their model.
    threads : int, optional

    Returns
    -------
    Model
        For `classify` and `lcaccel.models.save`.
    """
    sample = Sample.of(curves, labels)
    count = _count(kind, examples)
    model = make_trainer(sample, kind, count, seed, threads)(np.ones(len(sample.table), bool))
    made = {"version": __version__, "kind": kind, "examples": count, "seed": seed}
    made |= {"curves": len(sample.table), "events": int(sample.is_event.sum())}
    return dataclasses.replace(model, name=name, training=made)


def score(curves: Any, labels: Any, model: StrPath | Model = "default") -> Results:
    """Score labelled curves for `accuracy`. It is a fair test only if the model never saw them.

    Returns
    -------
    Results
        The labels of the scored objects, with ``probability``; ``unscreened``, the probability
        without the screen; and ``quiet``, for an event, that of its own baseline alone.
    """
    sample = Sample.of(curves, labels)
    return scores_by(sample, [(models.load(model), np.ones(len(sample.table), bool))])


def cross_validate(
    curves: Any,
    labels: Any,
    *,
    kind: str = "default",
    folds: int = 5,
    by: str = "group",
    examples: int | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Results:
    """Score each group of objects with a model trained without it, or anything made from it.

    With ``by="survey"`` each fold is of whole surveys, which shows how a model fares on one that it
    has never seen. Names that agree up to a hyphen or a space, as "OGLE-II" and "OGLE-IV" do, are
    one survey. The other arguments are those of `train`, and the result is that of `score`.
    """
    sample = Sample.of(curves, labels)
    by_survey = one_of(by, "by", FOLDS_BY) == "survey"
    tests = surveys_held_out(sample, folds) if by_survey else held_out(sample, folds, seed)
    trainer = make_trainer(sample, kind, _count(kind, examples), seed, threads)
    return scores_by(sample, fold_models(sample, tests, trainer))


def fold_models(
    sample: Sample, tests: list[NDArray[np.bool_]], trainer: Trainer
) -> list[tuple[Model, NDArray[np.bool_]]]:
    """For each mask of test curves, train without any group that has a curve among them."""
    group = sample.table["group"]
    return [(trainer(~np.isin(group, group[test])), test) for test in tests]


def surveys_held_out(sample: Sample, folds: int) -> list[NDArray[np.bool_]]:
    """Deal the surveys into folds, the largest first, each to the fold that has fewest curves."""
    names = [re.split("[- ]", name)[0] for name in sample.table["survey"].tolist()]
    _, survey, sizes = np.unique(names, return_inverse=True, return_counts=True)
    if not 2 <= counting(folds, "folds", 100) <= sizes.size:
        raise InputError(
            f"the labels name {sizes.size} survey(s), so there cannot be {folds} folds"
        )
    tests = [np.zeros(survey.size, bool) for _ in range(folds)]
    for number in np.argsort(-sizes, kind="stable"):
        min(tests, key=np.sum)[survey == number] = True
    return tests


def held_out(sample: Sample, folds: int, seed: int) -> list[NDArray[np.bool_]]:
    """Deal the groups into folds at random, the events' groups evenly."""
    if counting(folds, "folds", 100) < 2:
        raise InputError("cross-validation needs at least 2 folds")
    group = sample.table["group"]
    has_event = np.bincount(group, sample.is_event) > 0
    order = np.argsort(np.random.default_rng(seed).random(has_event.size) + has_event)
    fold = np.argsort(order)[group] % folds
    return [fold == number for number in range(folds)]


def scores_by(sample: Sample, judges: list[tuple[Model, NDArray[np.bool_]]]) -> Results:
    """Score each masked part of a sample with its own model."""
    size = len(sample.table)
    columns = {name: np.full(size, np.nan) for name in ("probability", "unscreened", "quiet")}
    for model, mask in judges:
        own = sample.curves[mask]
        columns["probability"][mask] = classify(own, model)["probability"]
        if model.screen is not None:
            unscreened = dataclasses.replace(model, threshold=-np.inf)
            columns["unscreened"][mask] = classify(own, unscreened)["probability"]
        if rows := [row for row in sample.quiet if mask[row]]:
            baselines = batch_of([sample.quiet[row] for row in rows])
            columns["quiet"][rows] = classify(baselines, model)["probability"]
    return Results(dict(sample.table) | columns)[sample.table["scored"]]


def _count(kind: str, examples: int | None) -> int:
    default = KINDS[one_of(kind, "kind", KINDS)]
    count = default if examples is None else counting(examples, "examples", _MOST_EXAMPLES)
    if count < 500:
        raise InputError(f"examples must be at least 500, not {count}")
    return count


def make_trainer(sample: Sample, kind: str, count: int, seed: int, threads: int | None) -> Trainer:
    """Return a function that trains on the curves in a mask."""
    # These import torch, which scoring does not need.
    from lcaccel.train.cascade import fit_cascade
    from lcaccel.train.paper import fit_paper

    if not (features(sample.curves, threads=threads)["status"] == "ok").any():
        raise InputError("training needs curves of five or more points at different times")
    made = make_examples(sample, count, seed, threads) if kind == "default" else None

    def train_on(allowed: NDArray[np.bool_]) -> Model:
        with torch_threads(threads):
            if made is None:
                return fit_paper(sample, count, seed, allowed)
            return fit_cascade(made.take((made.row < 0) | allowed[made.row]), seed)

    return train_on
