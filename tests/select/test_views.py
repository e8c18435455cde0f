"""MultiSourceSelector and MultiViewSelector, against their formulas and on planted views."""

from itertools import combinations

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph

from hetmix import HetmixError, HetmixWarning, Schema
from hetmix._space.standardised import Coordinates
from hetmix.linear import SparseGroupPenalty
from hetmix.select import MultiSourceSelector, MultiViewSelector, PenalizedSelector
from hetmix.select._views.multi_source import sparse_pca
from hetmix.select._views.neighbour_graphs import neighbor_graph
from hetmix.select._views.pseudo_labels import Regression, minimize, normalized, spectral_labels
from tests.tables import independent, planted

SIGNAL = {"age", "city", "income", "size", "smoker"}
VIEWS = {
    "one": ["age", "city", "smoker", "flat"],
    "two": ["income", "size", "normal"],
    "noise": ["skewed", "count", "two", "many"],
}


def viewed(seed, n_rows=300, missing=0.03):
    table, group = planted(n_rows, seed=seed, missing=missing)
    return table.join(independent(n_rows, seed + 1).iloc[:, :6]), group


def dense_graph(points, k):
    links = kneighbors_graph(points, k).toarray()
    return (links + links.T) / (2 * k)


def test_the_graph_is_that_of_the_nearest_rows():
    points = np.random.default_rng(0).normal(size=(600, 4))
    assert_allclose(neighbor_graph(points, 7, [0]).toarray(), dense_graph(points, 7))


def test_ties_make_no_hubs():
    graph = neighbor_graph(np.eye(3)[np.arange(600) % 3], 10, [0])
    assert graph.sum(1).max() < 2


def test_variances_are_those_of_the_geometry_dependent_covariance():
    table = pd.DataFrame(np.random.default_rng(0).random((80, 5)), columns=[*"abcde"])
    schema = Schema(views={"first": [*"abc"], "second": [*"de"]})
    options = {"view": "first", "view_weights": {"second": 3}, "n_neighbors": 5}
    model = MultiSourceSelector(2, **options, schema=schema).fit(table)

    Z = ((table - table.mean()) / table.std(ddof=0)).to_numpy()
    S = dense_graph(Z[:, :3], 5) + 3 * dense_graph(Z[:, 3:], 5)
    X, degrees = Z[:, :3], S.sum(1)
    scale = 1 / np.sqrt(np.diag(np.cov(X.T, aweights=degrees, ddof=0)) * S.sum())
    C = scale[:, None] * (X.T @ (S - np.outer(degrees, degrees) / S.sum()) @ X) * scale
    assert_allclose(model.gains_, [*np.diag(C), np.nan, np.nan])

    model.set_params(method="sparse_pca", n_features_to_select=3, n_components=1).fit(table)
    assert_allclose(np.nansum(model.gains_), np.linalg.eigvalsh(C)[-1])


@pytest.mark.parametrize("n_components", [1, 2])
def test_sparse_pca_finds_the_best_set_of_planted_factors(n_components):
    loadings = np.zeros((9, 2))
    loadings[[1, 4, 5], 0], loadings[[2, 7], 1] = [1, 0.9, 0.8], [0.95, 0.85]
    covariance = loadings @ loadings.T + 0.1 * np.eye(9)
    wanted = 2 * n_components + 1
    blocks = [slice(i, i + 1) for i in range(9)]
    order, gains = sparse_pca(covariance, blocks, wanted, n_components)

    def held(subset):
        return np.linalg.eigvalsh(covariance[np.ix_(subset, subset)])[-n_components:].sum()

    best = max(combinations(range(9), wanted), key=held)
    assert sorted(order) == list(best)
    assert_allclose(sum(gains), held(best))


@pytest.mark.parametrize("method", ["variance", "sparse_pca"])
def test_the_other_sources_decide_what_is_chosen_from_one(method):
    table, _ = viewed(0)
    schema = Schema(
        views={"genes": ["income", "normal", "flat", "many"], "clinic": ["age", "city"]}
    )
    weights = {"genes": 0, "(other)": 0}
    model = MultiSourceSelector(view="genes", method=method, view_weights=weights, schema=schema)
    assert model.fit(table).order_.tolist() == ["income"]


@pytest.mark.parametrize("method", ["aumfs", "mvfs"])
@pytest.mark.parametrize("seed", range(8))  # MVFS takes a noise column in about 1 table of 150
def test_planted_views(method, seed):
    table, _ = viewed(seed)
    model = MultiViewSelector(3, method=method, schema=Schema(views=VIEWS)).fit(table)
    assert (np.diff(model.objectives_) <= 1e-12).all()
    assert min(model.view_weights_, key=model.view_weights_.get) == "noise"
    assert_allclose(sum(model.view_weights_.values()), 1)
    assert {*model.order_} < SIGNAL


@pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")
@pytest.mark.parametrize("method", ["aumfs", "mvfs"])
@settings(max_examples=10)
@given(seed=st.integers(0, 1000), n_rows=st.sampled_from([8, 60]), beta=st.sampled_from([0.1, 30]))
def test_the_objective_never_rises_on_noise_or_on_wide_tables(method, seed, n_rows, beta):
    schema = Schema(views={"flags": "rare", "numbers": ["normal", "flat"]})
    model = MultiViewSelector(
        method=method, regression_weight=beta, n_clusters=4, alpha=0.02, schema=schema
    )
    assert (np.diff(model.fit(independent(n_rows, seed)).objectives_) <= 1e-12).all()


@pytest.mark.parametrize("method", ["aumfs", "mvfs"])
@pytest.mark.parametrize("noise", [["many"], ["two"], ["skewed"], ["count", "two"]])
def test_a_narrow_view_of_noise_is_smooth_in_itself_and_still_weighs_least(method, noise):
    views = {"one": ["age", "city", "smoker"], "two": ["income", "size"], "noise": noise}
    table = viewed(3)[0][[*SIGNAL, *noise]]
    model = MultiViewSelector(method=method, schema=Schema(views=views)).fit(table)
    assert min(model.view_weights_, key=model.view_weights_.get) == "noise"
    assert {*model.order_} <= SIGNAL


def test_clusters_with_no_link_between_them_are_all_found():
    random = np.random.default_rng(0)
    group = random.integers(9, size=900)
    graph = neighbor_graph(random.normal(size=(900, 9)) + 30 * np.eye(9)[group], 10, [0])
    assert adjusted_rand_score(group, spectral_labels(normalized(graph), None, 0).argmax(1)) == 1


def test_the_objective_is_its_formula_and_the_constraints_hold():
    points = np.random.default_rng(0).normal(size=(50, 4))
    graphs = [normalized(neighbor_graph(part, 5, [0])) for part in (points[:, :2], points[:, 2:])]
    regression = Regression(Coordinates(points, np.arange(5)), 0.05)
    found = minimize(graphs, [regression], spectral_labels(graphs[0], 3, 0), 2.0, 100, 1e-6)
    F, weights = found.labels, found.view_weights
    assert (F >= 0).all()
    assert_allclose(F.T @ F, np.eye(3) * 50 / 3)
    traces = np.array([np.trace(F.T @ (np.eye(50) - g.toarray()) @ F) / 50 for g in graphs])
    W = np.linalg.lstsq(np.c_[points, np.ones(50)], regression.fitted)[0][:-1]
    fit = np.linalg.norm(regression.fitted - F, axis=1).mean()
    penalty = 0.05 * np.linalg.norm(W, axis=1).sum()
    assert_allclose(found.objectives[-1], 2 * weights**2 @ traces + 2 * (fit + penalty), rtol=1e-4)
    assert_allclose(weights, (1 / traces) / (1 / traces).sum())


@pytest.mark.parametrize("n_rows", [8, 60])
def test_the_regression_reaches_an_independent_solver(n_rows):
    random = np.random.default_rng(0)
    data = Coordinates(random.normal(size=(n_rows, 12)), np.array([0, 1, 4, 5, 9, 12]))
    F = data.matrix[:, :2] + random.normal(size=(n_rows, 2))
    regression = Regression(data, 0.4)
    for _ in range(500):
        regression.improve(F)
    W, b = cp.Variable((12, 2)), cp.Variable((1, 2))
    loss = cp.sum(cp.norm(data.matrix @ W + np.ones((n_rows, 1)) @ b - F, axis=1)) / n_rows
    penalty = sum(cp.norm(W[part], "fro") for part in data.slices)
    best = cp.Problem(cp.Minimize(loss + 0.4 * penalty)).solve()
    assert_allclose(regression.objective(F), best, rtol=1e-3)


@pytest.mark.parametrize("selector", [MultiSourceSelector, MultiViewSelector])
def test_order_and_units_do_not_matter(selector):
    table, _ = viewed(4)
    other = table.assign(age=table["age"] * 1e7 - 3, flat=table["flat"] * 1e9).iloc[:, ::-1]
    first, second = (selector(4, schema=Schema(views=VIEWS)).fit(t).order_ for t in (table, other))
    assert first.tolist() == second.tolist()


@pytest.mark.parametrize("is_number", [False, True])
def test_with_a_target_the_views_are_the_groups_of_a_sparse_group_lasso(is_number):
    table, group = viewed(5)
    y = group + np.cos(np.arange(len(group))) / 2 if is_number else group
    model = MultiViewSelector(l1_ratio=0.7, alpha=0.02, schema=Schema(views=VIEWS)).fit(table, y)
    lasso = PenalizedSelector(SparseGroupPenalty(VIEWS, l1_ratio=0.7), alpha=0.02).fit(table, y)
    assert model.order_.tolist() == lasso.order_.tolist()
    of_age = [name.startswith("age") for name in lasso.coordinates_]
    assert_allclose(model.scores_[0], np.linalg.norm(lasso.coef_[:, of_age]), rtol=1e-3)

    model.set_params(alpha="auto", n_features_to_select=3).fit(table, y)
    assert {*model.order_} < SIGNAL
    assert model.view_weights_["noise"] == 0
    assert_allclose(sum(model.view_weights_.values()), 1)


@pytest.mark.parametrize("selector", [MultiSourceSelector, MultiViewSelector])
def test_a_vector_and_a_text_are_one_feature_each(selector):
    table, group = viewed(6)
    noise = np.random.default_rng(0).normal(size=(len(table), 4))
    table[["v0", "v1", "v2", "v3"]] = noise + 9 * np.eye(4)[group]
    table["note"] = np.array(["sharp chest pain", "routine visit", "fell at home"])[group]
    views = {"source": ["v0", "v1", "v2", "v3", "note", "flat"], "clinic": sorted(SIGNAL)}
    schema = Schema(views=views, vectors={"scan": "v"}, text=["note"])
    ranks = dict(zip(table, selector(1, schema=schema).fit(table).ranking_, strict=True))
    assert ranks["v0"] == ranks["v3"] < ranks["flat"] > ranks["note"]


@pytest.mark.parametrize("selector", [MultiSourceSelector, MultiViewSelector])
def test_noise_does_not_vouch_for_itself_in_a_single_view(selector):
    table = planted(400)[0].join(independent(400, 1))
    assert {*selector().fit(table).order_} <= SIGNAL


def test_an_unfinished_fit_warns():
    with pytest.warns(HetmixWarning, match="not converged"):
        MultiViewSelector(max_iter=2).fit(viewed(0)[0])


def test_a_penalty_that_leaves_no_weight_warns():
    with pytest.warns(HetmixWarning, match="No feature predicts"):
        MultiViewSelector(alpha=5).fit(viewed(0)[0])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (MultiViewSelector(alpha=np.ones(2)), "alpha, unless"),
        (MultiSourceSelector(view="one"), "Give the schema views"),
        (MultiSourceSelector(view="ono", schema={"views": VIEWS}), 'Did you mean "one"'),
        (MultiSourceSelector(view_weights={"(other)": 0}), "All view_weights are 0"),
        (MultiSourceSelector(view_weights=[1, 2]), "must map views to numbers"),
        (MultiViewSelector(schema={"views": {"a": ["age"], "b": "ag"}}), "in both the views"),
        (MultiViewSelector(n_clusters=50), "there are 40 rows"),
        (MultiViewSelector(alpha=0), "alpha"),
    ],
)
def test_bad_parameters(model, message):
    with pytest.raises(HetmixError, match=message):
        model.fit(viewed(0, 40)[0])


def test_a_text_that_tells_the_target_gets_its_view_the_weight():
    random = np.random.default_rng(0)
    y = np.arange(80) % 2
    notes = [f"{('well', 'fever')[ill]} on day {day}" for day, ill in enumerate(y)]
    X = pd.DataFrame({"noise": random.normal(size=80), "note": notes})
    schema = Schema(text=["note"], views={"notes": ["note"], "lab": ["noise"]})
    selector = MultiViewSelector(1, schema=schema).fit(X, y)
    assert selector.order_.tolist() == ["note"]
    assert selector.view_weights_ == {"notes": 1, "lab": 0}
