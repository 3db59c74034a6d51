import dataclasses
import json
import pickle
from pathlib import Path

import lcaccel
import numpy as np
import pytest
from lcaccel import InputError, models
from lcaccel.models.model import Stage

from tests.samples import event, noisy, pulsator, ragged

STORED = Path(__file__).parent / "models"
CURVES = ragged([event(), pulsator(), (noisy(50)[0], noisy(50)[1] / 10, noisy(50)[2] / 10)], "mag")


def scores(model):
    return lcaccel.classify(CURVES, model)["probability"]


def with_header(tmp_path, **changes):
    arrays = dict(np.load(STORED / "belokurov03-1.npz"))
    header = json.dumps(json.loads(arrays["header"].tobytes()) | changes).encode()
    np.savez(tmp_path / "model.npz", **(arrays | {"header": np.frombuffer(header, "u1")}))
    return tmp_path / "model.npz"


@pytest.mark.parametrize("name", ["belokurov03-1", "cascade-1"])
def test_files_of_every_released_format_give_the_scores_they_always_did(name):
    expected = json.loads((STORED / "scores.json").read_text())[name]
    np.testing.assert_allclose(scores(STORED / f"{name}.npz"), expected, rtol=0.02)


@pytest.mark.parametrize("name", models.SHIPPED)
def test_a_model_survives_saving_and_pickling(name, tmp_path):
    model = models.load(name)
    models.save(model, tmp_path / "copy.npz")
    for copy in (models.load(tmp_path / "copy.npz"), pickle.loads(pickle.dumps(model))):
        assert (copy.name, copy.digest, copy.training) == (name, model.digest, model.training)
        assert np.array_equal(scores(copy), scores(model))


def test_a_rewritten_file_is_read_again(tmp_path):
    for name in models.SHIPPED:
        models.save(models.load(name), tmp_path / "model.npz")
        assert models.load(tmp_path / "model.npz").name == name


def test_features_are_matched_by_name():
    model = models.load("belokurov03")
    arrays = model.main.committee.arrays()
    turned = {name: arrays[name][..., ::-1] for name in ("mean", "deviation", "weight0")}
    backwards = Stage(model.main.features[::-1], lcaccel.Committee.from_arrays(arrays | turned))
    np.testing.assert_allclose(
        scores(dataclasses.replace(model, main=backwards)), scores(model), rtol=1e-4
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": 2}, "newer lcaccel"),
        ({"features": {"main": ["x1", "x2", "x3", "x4", "colour"]}}, "colour"),
        ({"features": {"main": ["x1"] * 5}}, "once"),
        ({"prior": 0}, "prior"),
        ({"background": [2, 0.5, 0.1, 0.1]}, "background"),
    ],
)
def test_a_wrong_header_is_explained(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        models.load(with_header(tmp_path, **changes))


def test_a_pickle_is_never_loaded(tmp_path):
    np.savez(tmp_path / "model.npz", header=np.array([{}], dtype=object))
    with pytest.raises(InputError, match="pickle"):
        models.load(tmp_path / "model.npz")


def test_a_stored_model_keeps_its_digest_and_refuses_what_it_cannot_know():
    model = models.load(STORED / "cascade-1.npz")
    assert model.digest == "a072e949525f6368"
    with pytest.raises(InputError, match="variable_share"):
        lcaccel.classify(CURVES, model, variable_share=0.01)
