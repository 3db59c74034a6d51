import itertools
import pickle

import numpy as np
import pytest
import torch
from lcaccel import Committee, InputError


def random_layers(members, sizes, seed=0):
    rng = np.random.default_rng(seed)
    return [
        (
            rng.normal(0, inputs**-0.5, (members, outputs, inputs)),
            rng.normal(size=(members, outputs)),
        )
        for inputs, outputs in itertools.pairwise(sizes)
    ]


@pytest.mark.parametrize("activation", ["logistic", "relu"])
@pytest.mark.parametrize(
    ("members", "sizes"), [(10, (5, 5, 1)), (1, (1, 1)), (3, (17, 33, 2, 19)), (2, (130, 200, 8))]
)
def test_matches_torch(members, sizes, activation):
    layers = random_layers(members, sizes)
    x = np.random.default_rng(1).normal(size=(23, sizes[0]))
    y = torch.tensor(x).expand(members, -1, -1)
    for depth, (weight, bias) in enumerate(layers):
        y = y if depth == 0 else y.relu() if activation == "relu" else y.sigmoid()
        y = y @ torch.tensor(weight).mT + torch.tensor(bias)[:, None]
    committee = Committee(layers, activation=activation)
    np.testing.assert_allclose(committee.logits(x), y.permute(1, 0, 2), atol=1e-5)
    np.testing.assert_allclose(committee(x), y.sigmoid().mean(0), atol=1e-5)


def test_inputs_are_compressed_normalised_and_limited():
    identity = [(np.eye(2)[None], np.zeros((1, 2)))]
    committee = Committee(identity, mean=[1, 0], deviation=[2, 1], softness=[0.5, 3])
    x = np.array([[-7.0, 0.01], [1e9, -1e9], [0, 40]])
    expected = ((np.sign(x) * np.log1p(np.abs(x) / [0.5, 3]) - [1, 0]) / [2, 1]).clip(-6, 6)
    np.testing.assert_allclose(committee.logits(x)[:, 0], expected, atol=1e-6)


def test_a_row_does_not_depend_on_its_neighbours_or_on_pickling():
    committee = Committee(random_layers(2, (3, 7, 2)))
    x = np.random.default_rng(0).normal(size=(6, 3))
    alone = pickle.loads(pickle.dumps(committee)).logits(x[4:5])
    x[[3, 5]] = np.nan
    assert np.array_equal(committee.logits(x)[4:5], alone)


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ([], "1 to 64 layers"),
        (random_layers(2, (3, 4)) + random_layers(2, (5, 1)), "weights must be"),
        ([(np.ones((1, 2, 3)), np.ones((1, 3)))], "biases must be"),
        ([(np.full((1, 1, 1), np.nan), np.ones((1, 1)))], "NaN"),
        ([(np.ones((1, 2001, 2000)), np.ones((1, 2001)))], "4,000,000 weights"),
    ],
)
def test_wrong_layers_are_refused(layers, message):
    with pytest.raises(InputError, match=message):
        Committee(layers)
