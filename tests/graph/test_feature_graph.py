"""What every graph estimator gives, and the groups and tree that follow from it."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.cluster import hierarchy
from sklearn.base import clone

from hetmix import HetmixError, Schema
from hetmix._utils import checks as _checks
from hetmix.graph import FactorizedGraph, MarkovGraph, WassersteinGraph
from hetmix.graph._communities import modularity_communities
from tests.tables import in_batches, planted


@pytest.fixture(params=[MarkovGraph, WassersteinGraph, FactorizedGraph])
def model(request):
    return request.param()


def assert_same_graph(first, second):
    assert first.nodes == second.nodes
    assert_allclose(first.weights, second.weights, atol=1e-6)
    assert_allclose(first.theta.toarray(), second.theta.toarray(), atol=1e-5)
    assert (first.signs == second.signs).all()


def test_edges_are_symmetric_and_none_lies_inside_a_column(model):
    graph = model.fit(planted(missing=0.05)[0]).graph_
    theta, owners = graph.theta.toarray(), graph._space.owners
    assert theta.shape == (len(graph.nodes),) * 2
    for matrix in (theta, graph.weights, graph.signs):
        assert (matrix == matrix.T).all()
    assert not theta[graph.weights[np.ix_(owners, owners)] == 0].any()
    assert not graph.weights.diagonal().any()
    assert_allclose(graph.laplacian().toarray(), np.diag(abs(theta).sum(1)) - theta)
    assert graph.edges()["weight"].is_monotonic_decreasing


def test_groups_and_tree_follow_planted_blocks(model):
    random = np.random.default_rng(0)
    factors = random.normal(size=(3, 1500)) + 0.4 * random.normal(size=1500)
    columns = {}
    for kind in range(3):
        for name, factor in zip("abc", factors, strict=True):
            values = factor + 0.6 * random.normal(size=1500)
            columns[f"{name}{kind}"] = np.digitize(values, [-1, 1]).astype(str) if kind else values
    graph = model.fit(pd.DataFrame(columns)).graph_
    assert graph.communities() == [[f"{name}{kind}" for kind in range(3)] for name in "abc"]
    tree = graph.hierarchy()
    assert hierarchy.is_monotonic(tree) and tree[0, 2] == 0 and tree[-1, 2] <= 1
    assert hierarchy.cut_tree(tree, 3).ravel().tolist() == [0, 1, 2] * 3


def test_batches_give_what_memory_gives(model):
    table = planted(600, missing=0.05)[0]
    found = clone(model).fit(in_batches(table, [0, 1, 250])).graph_
    assert_same_graph(found, model.fit(table).graph_)


def test_frequencies_repeat_rows(model):
    table, weights = planted(missing=0.05)[0], np.arange(240) % 3
    table = table.astype({"city": object})
    table.loc[0, ["age", "city"]] = 1e6, "only in a row of no weight"
    counted = clone(model).set_params(schema={"weight_kind": "frequency"})
    weighted = counted.fit(table, sample_weight=weights).graph_
    assert_same_graph(weighted, model.fit(table.loc[table.index.repeat(weights)]).graph_)


def test_text_dates_and_vectors_are_features(model):
    random = np.random.default_rng(0)
    side = random.random(400) < 0.5
    words = np.where(side, "sharp chest pain ", "itchy skin rash ")
    table = pd.DataFrame(
        {
            "side": side,
            "note": [f"{text}{random.integers(100)}" for text in words],
            "seen": pd.Timestamp(2020, 1, 1) + pd.to_timedelta(side * 900 + np.arange(400), "D"),
            **{f"v{i}": 3 * side + random.normal(size=400) for i in range(40)},
            "noise": random.normal(size=400),
        }
    )
    table.loc[:19, "note"], table.iloc[20:40, 3:43] = None, np.nan
    graph = model.set_params(schema=Schema(text=["note"], vectors={"image": "v"})).fit(table).graph_
    assert graph.columns == ["side", "note", "seen", "image", "noise"]
    assert graph.weights[0, 1:4].min() > 3 * graph.weights[0, 4]


def test_a_column_of_very_many_levels_has_few_nodes(model):
    random = np.random.default_rng(0)
    codes = random.zipf(1.2, 5000)
    table = pd.DataFrame({"code": pd.Categorical(codes), "is_one": codes == 1})
    graph = model.fit(table.assign(key=pd.Categorical(np.arange(5000)))).graph_
    assert len(graph.nodes) <= 66
    assert graph.connected_components() == [["code", "is_one"], ["key"]]


@pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")
@given(st.lists(st.tuples(*[st.sampled_from([0.0, 1.0, 1e9, np.nan])] * 3), min_size=1, max_size=8))
def test_tiny_tables_give_finite_graphs(cells):
    table = pd.DataFrame(cells, columns=list("abc")).astype({"c": "category"})
    for model in (MarkovGraph(significance=None), WassersteinGraph(None), FactorizedGraph()):
        graph = model.fit(table).graph_
        assert np.isfinite(graph.weights).all() and np.isfinite(graph.theta.data).all()
        assert sorted(name for group in graph.communities() for name in group) == list("abc")
        assert graph.hierarchy().shape == (2, 4)
        assert graph.laplacian().shape == graph.theta.shape


def test_a_table_too_wide_for_memory_is_refused(model, monkeypatch):
    monkeypatch.setattr(_checks, "memory_limit", lambda: 200_000)
    with pytest.raises(HetmixError, match=r"100 columns.*select columns first"):
        model.fit(np.random.default_rng(0).normal(size=(20, 100)))


@pytest.mark.parametrize(
    ("model", "name", "value"),
    [
        (MarkovGraph(), "alpha", 0),
        (MarkovGraph(), "significance", 2),
        (MarkovGraph(), "n_bins", 0),
        (WassersteinGraph(), "significance", 0),
        (WassersteinGraph(), "n_bins", 1),
        (WassersteinGraph(), "n_bins", 256),
        (FactorizedGraph(), "alpha", -1),
        (FactorizedGraph(), "similarity", "cosine"),
        (FactorizedGraph(), "max_samples", 0.5),
    ],
)
def test_bad_parameters_are_named(model, name, value):
    with pytest.raises(HetmixError, match=name):
        clone(model).set_params(**{name: value}).fit(planted()[0])


def test_a_worked_example():
    weights = np.zeros((5, 5))
    weights[[0, 1, 3], [1, 2, 4]] = 4, 2, 1
    graph = replace(MarkovGraph().fit(planted()[0]).graph_, weights=weights + weights.T)
    assert repr(graph) == "<FeatureGraph of 5 columns and 3 edges>"
    assert graph.connected_components() == [["age", "city", "income"], ["size", "smoker"]]
    assert graph.hierarchy()[:, 2].tolist() == [0, 0.75, 0.75, 1]


@given(st.integers(0, 10_000), st.integers(2, 12))
def test_communities_are_those_of_the_plain_greedy_search(seed, size):
    random = np.random.default_rng(seed)
    weights = np.triu(random.random((size, size)) * (random.random((size, size)) < 0.3), 1)
    weights += weights.T
    shares = weights / (weights.sum() or 1)
    gains, groups = shares - np.outer(shares.sum(1), shares.sum(1)), [[i] for i in range(size)]
    while len(groups) > 1:
        gain, a, b = max((gains[np.ix_(a, b)].sum(), a, b) for a, b in combinations(groups, 2))
        if gain <= 1e-12:
            break
        groups = [sorted(a + b), *(group for group in groups if group not in (a, b))]
    labels = modularity_communities(sparse.csr_array(weights))
    assert sorted(np.flatnonzero(labels == label).tolist() for label in set(labels)) == sorted(
        groups
    )
