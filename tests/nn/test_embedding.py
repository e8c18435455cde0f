import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from hetmix import HetmixError
from hetmix.encode import OccurrenceEncoder
from hetmix.nn import OccurrenceEmbedding
from tests.tables import planted

X, GROUP = planted(missing=0.05)


def embedded(module, table):
    return module(module.prepare(table)).detach().numpy()


@pytest.mark.parametrize("power", [0, 0.5, 1])
def test_piecewise_linear_inputs_are_the_occurrence_encoders(power):
    expected = OccurrenceEncoder("inverse_probability", power=power).fit_transform(X)
    assert_allclose(embedded(OccurrenceEmbedding(X, power=power), X), expected, rtol=1e-6)


def test_linear_inputs_are_normal_scores():
    table = pd.DataFrame({"x": np.random.default_rng(0).lognormal(size=100)})
    expected = stats.zscore(stats.norm.ppf((stats.rankdata(table["x"]) - 0.5) / 100))
    coordinates = embedded(OccurrenceEmbedding(table, numeric="linear"), table)
    assert_allclose(coordinates[:, 0], expected, atol=1e-5)


def test_fourier_features_follow_the_formula_in_the_tables_order():
    table = X[["age", "smoker"]].dropna()
    module = OccurrenceEmbedding(table, numeric="fourier", n_frequencies=3)
    z = embedded(OccurrenceEmbedding(table[["age"]], numeric="linear"), table)
    angles = 2 * np.pi * z * next(module.parameters()).detach().numpy()
    levels = pd.get_dummies(table["smoker"])
    expected = np.hstack([(1 + np.sin(angles)) / 2, (1 + np.cos(angles)) / 2, levels])
    assert_allclose(embedded(module, table), expected, atol=1e-5)
    assert (module.columns, module.widths, module.d_out) == (["age", "smoker"], [6, 2], 8)


def test_weighting_keeps_every_mean_at_one_as_the_frequencies_move():
    table = X.dropna()
    module = OccurrenceEmbedding(table, numeric="fourier", power=1)
    for frequencies in (0.05, 0.3):
        torch.nn.init.constant_(next(module.parameters()), frequencies)
        assert_allclose(embedded(module, table).mean(0), 1, atol=0.03)
    assert_allclose(embedded(module, table[:1]), embedded(module, table)[:1], rtol=1e-5)


@settings(max_examples=10)
@given(st.integers(0, 99), st.sampled_from([0, 1]))
def test_projecting_distinct_values_equals_the_plain_product(seed, power):
    torch.manual_seed(seed)
    fourier = OccurrenceEmbedding(X, numeric="fourier", n_frequencies=3, power=power).fourier
    numbers, matrices = torch.randn(30, 2).round(), torch.randn(2, 12, 5, requires_grad=True)
    both = []
    for product in (fourier.project(numbers, matrices), fourier(numbers) @ matrices):
        gradients = torch.autograd.grad(product.square().mean(), [matrices, fourier.frequencies])
        both.append([product, *gradients])
    torch.testing.assert_close(*both, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("numeric", ["piecewise_linear", "fourier", "linear"])
def test_a_token_depends_on_its_own_column_alone(numeric):
    module = OccurrenceEmbedding(X, numeric=numeric, d_token=4)
    before = embedded(module, X)
    assert before.shape == (len(X), 5, 4)
    for position, name in enumerate(module.columns):
        changed = embedded(module, X.assign(**{name: X[name].array[::-1]})) != before
        assert np.flatnonzero(changed.any((0, 2))).tolist() == [position]


def test_it_trains_in_front_of_a_users_network():
    torch.manual_seed(0)
    embedding = OccurrenceEmbedding(X, numeric="fourier")
    network = torch.nn.Sequential(embedding, torch.nn.Linear(embedding.d_out, 3))
    inputs, start = embedding.prepare(X), embedding.fourier.frequencies.detach().clone()
    optimiser = torch.optim.Adam(network.parameters(), 0.03)
    for _ in range(30):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(network(inputs), torch.tensor(GROUP)).backward()
        optimiser.step()
    assert (network(inputs).argmax(1).numpy() == GROUP).mean() > 0.95
    assert (embedding.fourier.frequencies != start).all()


def test_a_table_in_place_of_a_tensor_is_explained():
    with pytest.raises(HetmixError, match="prepare"):
        OccurrenceEmbedding(X)(X)
