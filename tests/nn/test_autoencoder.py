import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from sklearn.metrics import adjusted_rand_score

from hetmix.cluster import EmbeddingClustering
from hetmix.nn import AutoencoderEmbedding
from tests.tables import planted

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")
X, GROUP = planted(missing=0.03)


def test_ae_kmeans_finds_planted_groups():
    model = EmbeddingClustering(3, embedding=AutoencoderEmbedding(max_iter=20), random_state=0)
    assert adjusted_rand_score(GROUP, model.fit_predict(X)) > 0.9


def test_rows_come_back_in_their_own_units():
    table = planted(400)[0]
    model = AutoencoderEmbedding(max_iter=30, random_state=0).fit(table)
    back = model.inverse_transform(model.transform(table))
    assert list(back) == list(table)
    for name in ("city", "size", "smoker"):
        assert (back[name] == table[name]).mean() > 0.95
    for name in ("age", "income"):
        assert (back[name] - table[name]).abs().mean() < 0.25 * table[name].std()


def test_the_loss_of_each_scale_by_hand():
    table = pd.DataFrame(
        {
            "colour": ["red", "blue", "red"],
            "grade": pd.Categorical([1, 2, 3], ordered=True),
            "x": [1.0, 3.0, np.nan],
        }
    )
    model = AutoencoderEmbedding(max_iter=1, column_weights={"x": 3}).fit(table)
    network = model._trained.network()
    inputs = torch.tensor(network.space.transform(model._read(table)))
    # Outputs of 0 give each of two levels, thresholds and missing values one half. The numbers are
    # ±1.
    losses = network.loss(torch.zeros_like(inputs)[None], inputs)[0]
    assert_allclose(losses, (1 + 1 + 3) * np.log(2) + 3 * np.array([0.5, 0.5, 0]), rtol=1e-6)
    outputs = torch.zeros_like(inputs)[None]
    outputs[0, 2, -1] = 50
    assert network.loss(outputs, inputs)[0, 2] == losses[2]


def test_a_column_of_weight_zero_is_left_out():
    params = {"max_iter": 2, "random_state": 0}
    weighted = AutoencoderEmbedding(column_weights={"age": 0}, **params).fit_transform(X)
    assert_allclose(weighted, AutoencoderEmbedding(**params).fit_transform(X.drop(columns="age")))
