"""The default kind of model on every survey, cross-validated by object and by whole surveys.

    python -m bench.surveys FOLDER   # holding labelled/ and supplement/

Trials made from a real curve are scored by the model that did not see that curve.
"""

import dataclasses
import sys
from pathlib import Path

import lcaccel
import numpy as np
from lcaccel import Results
from lcaccel.train.sample import Sample
from lcaccel.train.training import fold_models, held_out, make_trainer, surveys_held_out

from bench import trials
from tests.samples import ragged

EXAMPLES, FOLDS = 600_000, 5
SETS = ("labelled", "supplement")


def load(folder):
    """Return the sample, and which set each curve is of."""
    paths = [folder / name / f"{kind}.parquet" for name in SETS for kind in ("flux", "mag")]
    labels = [Results.read(folder / name / "objects.parquet") for name in SETS]
    sample = Sample.of(lcaccel.read(paths), labels)
    sets = dict(zip(labels[1]["object_id"].tolist(), labels[1]["set"].tolist(), strict=True))
    return sample, np.array([sets.get(name, "labelled") for name in sample.table["id"].tolist()])


def make_trials(sample, sets):
    """Return, by name, curves and the rows of the sample that they owe anything to."""
    rng, made = np.random.default_rng(2027), {}
    for t_E in (0.06, 0.25, 1, 3):
        made[f"dense cadence, t_E {t_E} d"] = trials.short_lenses(rng, 200, t_E), None
    made["free-floating planets"] = trials.free_floating_planets(rng, 300), None
    made["flares"] = trials.flares(rng, 500), None
    made["200 follow-up sites"] = trials.followed_up(rng, 200), None

    rows = np.flatnonzero(sets == "rubin")
    twins = [trials.lens_in_place_of(rng, sample.stars[row]) for row in rows]
    made["lenses on Rubin's epochs"] = twins, rows
    covered = [i for i, twin in enumerate(twins) if trials.is_covered(twin)]
    made["those seen rising and falling"] = [twins[i] for i in covered], rows[covered]

    rows = np.flatnonzero(sample.lacks_baseline)
    for name, rising in (("whole", False), ("rising", True)):
        forced = [trials.with_forced_photometry(rng, sample.stars[r], rising=rising) for r in rows]
        made[f"supernovae with a baseline, {name}"] = forced, rows

    ogle = np.char.startswith(sample.table["survey"], "OGLE")
    hosts = [row for row, star in sample.quiet.items() if ogle[row] and star.time.size > 100] * 5
    blended = {i: trials.blended_lens_in(rng, sample.quiet[row]) for i, row in enumerate(hosts)}
    kept = [i for i, curve in blended.items() if curve is not None]
    made["blended, in OGLE baselines"] = [blended[i] for i in kept], np.array(hosts)[kept]
    made["events' own baselines"] = list(sample.quiet.values()), np.array(list(sample.quiet))

    rows = np.flatnonzero(ogle & sample.is_event & sample.table["scored"])
    stars = [sample.stars[row] for row in rows]
    made["OGLE events as total fluxes"] = stars, rows
    stars = [star._replace(flux=star.flux - star.by_band(np.median, star.flux)) for star in stars]
    made["OGLE events as difference fluxes"] = stars, rows
    return {name: (ragged(curves), rows) for name, (curves, rows) in made.items()}


def judge(curves, rows, judges):
    """Return each curve's probability, from a model that never saw its row."""
    probability = np.zeros(len(curves))
    for number, (model, test) in enumerate(judges):
        own = np.arange(len(curves)) % len(judges) == number if rows is None else test[rows]
        probability[own] = np.nan_to_num(lcaccel.classify(curves[own], model)["probability"])
    return probability


def real_subsets(sample, sets):
    table, event = sample.table, sample.is_event
    yield "published events", event & (sets == "labelled")
    for name in np.unique(table["survey"][event]):
        for own in ("labelled", "events", "roman"):
            yield f"events, {own}, {name}", event & (sets == own) & (table["survey"] == name)
    yield (
        "events, OGLE-IV and alerts",
        (sets == "events") & np.char.startswith(table["survey"], "OGLE"),
    )
    for name in np.unique(sets[~event]):
        yield f"non-events, {name}", ~event & (sets == name)
    for name in np.unique(table["label"][~event]):
        yield f"non-events, labelled, {name}", (sets == "labelled") & (table["label"] == name)


def report(sample, sets, made, judges):
    real = judge(sample.curves, np.arange(len(sets)), judges)
    scored = sample.table["scored"]
    others = real[(sets == "labelled") & ~sample.is_event]
    cuts = {
        "microlensing": 0.7,
        "or review": 0.2,
        "0.1% of labelled": np.sort(others)[-1 - others.size // 1000],
        "1% of Rubin": np.quantile(real[sets == "rubin"], 0.99),
    }
    scores = {name: real[rows & scored] for name, rows in real_subsets(sample, sets)}
    scores |= {name: judge(*trial, judges) for name, trial in made.items()}
    scores = {name: p for name, p in scores.items() if p.size}
    table = {
        "objects": np.array(list(scores)),
        "count": np.array([p.size for p in scores.values()]),
    }
    for name, cut in cuts.items():
        table[name] = np.array([100 * (p > cut).mean() for p in scores.values()])
    print(Results(table).to_text(), f"cuts: {cuts}", sep="\n")
    return real


def main(folder):
    sample, sets = load(folder)
    made = make_trials(sample, sets)
    trainer = make_trainer(sample, "default", EXAMPLES, 0, threads=1)
    for title, tests in (
        ("object", held_out(sample, FOLDS, 0)),
        ("survey", surveys_held_out(sample, FOLDS)),
    ):
        judges = fold_models(sample, tests, trainer)
        print(f"Percentages that pass each cut, in folds by {title}")
        real = report(sample, sets, made, judges)
        unscreened = [
            (dataclasses.replace(m, threshold=-np.inf, least_bump=0), t) for m, t in judges
        ]
        found = sample.is_event & (judge(sample.curves, np.arange(len(sets)), unscreened) > 0.2)
        print(f"The screen loses {(real[found] <= 0.2).sum()} of {found.sum()} events", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
