import lcaccel
import numpy as np
import pytest
from lcaccel import InputError, Results, simulate, train
from lcaccel.cli import main
from lcaccel.cli.simulate import long_table
from lcaccel.train import training
from lcaccel.train.evaluate import interval
from lcaccel.train.sample import Sample
from lcaccel.train.sources import Sources
from scipy.stats import binomtest

TIME = np.arange(0, 1800, 6.0)[np.arange(300) % 60 < 40]


@pytest.fixture(scope="module")
def survey():
    curves, truth = simulate.field(
        300, {"constant": 6, "pulsator": 2, "mira": 1, "point_lens": 1}, cadence=TIME
    )
    label = np.where(truth["kind"] == "point_lens", "microlensing", truth["kind"])
    return curves, Results({"id": truth["id"], "label": label, "group": truth["id"] // 2})


@pytest.mark.parametrize(("kind", "least"), [("default", 0.8), ("belokurov03", 0.5)])
def test_the_command_trains_on_unlabelled_curves(survey, tmp_path, kind, least):
    long_table(simulate.field(200, cadence=TIME, seed=9).curves).write(tmp_path / "survey.parquet")
    output = str(tmp_path / "mine.npz")
    assert main(["train", str(tmp_path), "--model", kind, "--examples", "3000", "-o", output]) == 0
    curves, labels = survey
    result, is_event = lcaccel.classify(curves, output), labels["label"] == "microlensing"
    assert result.meta["model"] == "mine"
    assert (result["probability"][is_event] > 0.2).mean() > least
    assert (result["probability"][labels["label"] == "constant"] > 0.7).mean() < 0.05


def test_the_seed_decides_the_model(survey):
    first, again, other = (
        train.train(*survey, kind="belokurov03", examples=500, seed=s) for s in (1, 1, 2)
    )
    assert first.digest == again.digest != other.digest


def test_no_fold_trains_on_anything_made_from_its_test_objects(survey, monkeypatch):
    seen = []

    def record(examples, seed):
        seen.append(set(examples.group) - {-1})
        return lcaccel.models.load("default")

    monkeypatch.setattr("lcaccel.train.cascade.fit_cascade", record)
    scores = train.cross_validate(*survey, folds=3, examples=600)
    tests = [set(scores["group"][mask]) for mask in training.held_out(Sample.of(*survey), 3, 0)]
    assert sum(map(len, tests)) == len(set.union(*tests)) == 150
    assert all(
        not test & groups and len(groups) == 100 for test, groups in zip(tests, seen, strict=True)
    )
    assert not np.isnan(scores["probability"]).any()


def test_an_events_baseline_holds_none_of_the_event(survey):
    sample = Sample.of(*survey)
    scores = train.score(*survey)
    assert len(sample.quiet) > 10
    assert np.nanmax(scores["quiet"]) < 0.7 < np.median(scores["probability"][list(sample.quiet)])


def test_accuracy_at_a_fixed_false_positive_rate():
    p = np.r_[np.arange(2000) / 2000, 0.9995, 0.9987, 0.99, 0.1, np.nan]
    label = np.array(["field"] * 2000 + ["microlensing"] * 5)
    table = train.accuracy(Results({"probability": p, "label": label}))
    passed = {(row["objects"], row["cut"]): row["passed"] for row in table}
    assert (passed["non-events", "0.1% passed"], passed["events", "0.1% passed"]) == (2, 2)
    assert (passed["non-events", "1.0% passed"], passed["events", "1.0% passed"]) == (20, 3)


@pytest.mark.parametrize(("passed", "total"), [(0, 176), (190, 201), (12, 12_000)])
def test_the_interval_is_wilsons(passed, total):
    expected = binomtest(passed, total).proportion_ci(method="wilson")
    np.testing.assert_allclose(interval(passed, total), expected, rtol=1e-3, atol=1e-12)


def test_efficiency_rises_with_the_einstein_time(survey):
    table = train.efficiency(survey[0][survey[1]["label"] == "constant"], t_E=[0.5, 60], count=150)
    assert table["share"][0] < 0.05 < 0.3 < table["share"][1] < table["share_of_visible"][1]


@pytest.mark.parametrize("separator", ",;\t")
def test_the_evaluate_command_with_the_labels_among_the_curves(survey, tmp_path, capsys, separator):
    long_table(survey[0]).write(tmp_path / "curves.parquet")
    rows = [f"{row['id']}{separator}{row['label'].title()} " for row in survey[1]]
    (tmp_path / "labels.csv").write_text(
        "\n".join([f"\ufeffID{separator}Label", " ", *rows]), encoding="utf-8"
    )
    assert (
        main(
            [
                "evaluate",
                str(tmp_path),
                "--labels",
                str(tmp_path / "labels.csv"),
                "--injections",
                "20",
            ]
        )
        == 0
    )
    printed = capsys.readouterr()
    assert f"{(survey[1]['label'] == 'microlensing').sum()} labelled microlensing" in printed.err
    assert "non-events, mira" in printed.out
    assert "share_of_visible" in printed.out


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({"name": [0], "label": ["field"]}, "columns id and label"),
        ({"id": ["x"], "label": ["field"]}, "no id in the labels"),
        ({"id": [0, 0], "label": ["field", "microlensing"]}, "more than one label"),
        ({"id": range(300), "label": ["microlensing"] * 300}, "not events"),
    ],
)
def test_wrong_labels_are_explained(survey, labels, message):
    with pytest.raises(InputError, match=message):
        train.train(survey[0], labels)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("id,label\nstar A,1\nstar B,0\n", "label the events 'microlensing'"),
        ("id,label\nstar A,ulens\nstar B,constant\n", "'ulens' would count as non-events"),
        ("id,label\nstarA,microlensing\nstar B,constant\n", "'starA' matches no curve"),
        ("# by eye\nid,label\nstar A,microlensing\nstar Z,constant\n", "no curve: star Z"),
        ("sep=;\nid;label\nstar A;microlensing\nstar B;constant\n", "1 labelled microlensing"),
        ("My labels,\n,\nid,label\nstar A,microlensing\n", "1 labelled microlensing"),
    ],
)
def test_labels_as_people_write_them(survey, tmp_path, capsys, labels, message):
    long_table(survey[0][:2].named(["star A", "star B"])).write(tmp_path / "curves.csv")
    (tmp_path / "labels.csv").write_text(labels)
    options = ["--labels", str(tmp_path / "labels.csv"), "--injections", "0"]
    status = main(["evaluate", str(tmp_path / "curves.csv"), *options])
    assert message in capsys.readouterr().err
    assert status == ("'" in message)


@pytest.mark.parametrize(
    "rows", ["", "a,59000,18,0.1\nb,59000,18,0.1\n", "a,59000,18.1,0.1\n" * 30]
)
def test_training_on_too_little_is_explained(tmp_path, capsys, rows):
    (tmp_path / "curves.csv").write_text("id,mjd,mag,mag_err\n" + rows)
    assert main(["train", str(tmp_path / "curves.csv"), "-o", str(tmp_path / "m.npz")]) == 1
    assert "training needs" in capsys.readouterr().err


def test_the_output_is_checked_before_training(tmp_path, capsys):
    (tmp_path / "curves.csv").write_text("id,mjd,mag,mag_err\n")
    np.savez(tmp_path / "mine.npz", time=TIME)
    for output, message in (("mine.npz", "other data"), ("nowhere/m.npz", "no folder")):
        assert main(["train", str(tmp_path / "curves.csv"), "-o", str(tmp_path / output)]) == 1
        assert message in capsys.readouterr().err


def test_a_surveys_fold_sees_none_of_its_objects_in_any_survey(survey):
    curves, labels = survey
    names = np.array(["OGLE-II", "OGLE-IV", "ZTF", "Gaia alerts", "Gaia-DR3"])[labels["id"] % 5]
    sample = Sample.of(curves, dict(labels) | {"survey": names})
    tests = training.surveys_held_out(sample, 3)
    assert sorted(len(set(names[test])) for test in tests) == [1, 2, 2]
    for allowed, test in training.fold_models(sample, tests, lambda allowed: allowed):
        assert allowed.any()
        assert not set(labels["group"][allowed]) & set(labels["group"][test])
    with pytest.raises(InputError, match="3 survey"):
        train.cross_validate(sample, None, by="survey", folds=4)


def test_a_twin_has_its_non_events_epochs(survey):
    sample = Sample.of(*survey)
    sources = Sources(sample, np.zeros(300, bool), np.random.default_rng(0))
    twins, altered = ([make() for _ in range(300)] for make in (sources.twin, sources.altered))
    assert {example.label for example in twins} == {"microlensing"}
    assert not sample.is_event[[example.row for example in twins + altered]].any()
    sizes = [np.mean([example.star.time.size for example in own]) for own in (twins, altered)]
    assert sizes[0] == pytest.approx(sizes[1], rel=0.2)
