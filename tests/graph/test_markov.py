import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import false_discovery_control
from sklearn.linear_model import Ridge

from benchmarks._planted import visits
from benchmarks._planted_clusters import chain, cloud
from benchmarks.graph_recovery import KINDS, edge_auc, planted_graph
from hetmix.graph import MarkovGraph, q_values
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


def pairs(table, **params):
    return {
        "".join(sorted(edge[:2]))
        for edge in MarkovGraph(**params).fit(table).graph_.edges().to_numpy()
    }


@pytest.mark.parametrize(("n_rows", "rho"), [(300, 0.7), (1000, 0.7), (1000, 0.9), (30_000, 0.7)])
@pytest.mark.parametrize("change", ["none", "skewed", "missing"])
def test_a_chain_has_only_its_own_edges(n_rows, rho, change):
    random = np.random.default_rng(0)
    table = chain(random, n_rows, rho)
    if change == "missing":
        table["B"] = table["B"].mask(random.random(n_rows) < 0.15)
    assert pairs(np.exp(2 * table) if change == "skewed" else table) == {"AB", "BC"}


def test_copies_cut_no_column_off():
    table = chain(np.random.default_rng(0)).eval("D = B")
    assert MarkovGraph().fit(table).graph_.connected_components() == [list("ABCD")]


def test_shared_missingness_is_kept_apart():
    random = np.random.default_rng(0)
    for share in (0.25, 0.5, 0.85):
        table = cloud(random, 1000, rho=0)
        table.loc[random.random(1000) < share, ["x0", "x1", "x4", "x5"]] = None
        model = MarkovGraph().fit(table)
        assert not model.graph_.weights.any()
        assert model.missing_together_ == [["x0", "x1", "x4", "x5"]]


def test_rows_of_one_group_are_not_independent_evidence():
    tables = [visits(np.random.default_rng(seed)).drop(columns="outcome") for seed in range(8)]
    assert sum(bool(pairs(table.drop(columns="patient_id"))) for table in tables) >= 4
    assert not any(pairs(table, schema={"group": "patient_id"}) for table in tables)
    linked = tables[0].assign(x2=lambda table: table["x0"] + table["x2"])
    assert pairs(linked, schema={"group": "patient_id"}) == {"x0x2"}


@pytest.mark.parametrize("n_tests", [1, 2, 50])
@pytest.mark.parametrize("method", ["bh", "by"])
def test_q_values_are_scipys(n_tests, method):
    p_values = np.random.default_rng(n_tests).random(n_tests).round(1) ** 4  # with ties
    adjusted = q_values(p_values, any_dependence=method == "by")
    assert_allclose(adjusted, false_discovery_control(p_values, method=method))
