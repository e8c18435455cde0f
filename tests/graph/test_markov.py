import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from benchmarks.graph_recovery import KINDS, edge_auc, planted_graph
from hetmix.graph import MarkovGraph
from tests.tables import independent, planted


@pytest.mark.parametrize("alpha", [0.01, 0.3, 5])
def test_theta_is_each_block_regressed_on_the_others(alpha):
    table, weights = planted(missing=0.05)[0], np.random.default_rng(0).random(240)
    model = MarkovGraph(alpha, significance=None).fit(table, sample_weight=weights)
    space = model.graph_._space
    nodes, slopes = space.transform(model._read(table)), np.zeros((space.width, space.width))
    for index, part in enumerate(space.slices):
        rest = space.owners != index
        ridge = Ridge(alpha * weights.sum()).fit(nodes[:, rest], nodes[:, part], weights)
        slopes[part, rest] = ridge.coef_
    theta = (slopes + slopes.T) / 2
    assert_allclose(model.graph_.theta.toarray(), theta, atol=1e-9)
    norms = [[np.linalg.norm(theta[s, t]) for t in space.slices] for s in space.slices]
    assert_allclose(model.graph_.weights, norms, atol=1e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_it_recovers_a_planted_graph(kind):
    table, is_joined = planted_graph(5000, 0, kind)
    assert edge_auc(MarkovGraph().fit(table).graph_.weights, is_joined) >= 0.95


@pytest.mark.parametrize("n_rows", [30, 200, 5000])
def test_independent_columns_have_no_edges(n_rows):
    graphs = [MarkovGraph().fit(independent(n_rows, seed)).graph_ for seed in range(10)]
    assert sum(len(graph.edges()) for graph in graphs) <= 1


def test_noise_columns_change_nothing_for_the_rest():
    table = planted(1000)[0]
    alone, joined = (MarkovGraph().fit(t).graph_ for t in (table, table.join(independent(1000, 1))))
    pd.testing.assert_frame_equal(joined.edges(), alone.edges())


def test_two_causes_of_one_effect_are_joined():
    first, second, noise = np.random.default_rng(0).normal(size=(3, 2000))
    table = pd.DataFrame({"first": first, "second": second, "sum": first + second + noise / 4})
    assert len(MarkovGraph().fit(table).graph_.edges()) == 3


def test_signs_follow_trends_only():
    x, *errors = np.random.default_rng(0).normal(size=(4, 2000))
    rank = pd.cut(x + errors[0], 4)
    table = pd.DataFrame({"x": x, "rank": rank.rename_categories(str), "down": errors[1] - x})
    table = table.assign(u_shape=abs(x) + errors[2] / 4, label=np.where(x > 0, "a", "b"))
    graph = MarkovGraph().fit(table).graph_
    assert graph.weights[0, 1:].all()
    assert graph.signs[0].tolist() == [0, 1, -1, 0, 0]
