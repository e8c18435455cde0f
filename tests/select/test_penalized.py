import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, lasso_path

import hetmix
from hetmix import HetmixError, HetmixWarning
from hetmix.graph import MarkovGraph, WassersteinGraph
from hetmix.linear import (
    FusedGraphPenalty,
    GraphPenalty,
    GroupPenalty,
    L1Penalty,
    SparseGroupPenalty,
    TreePenalty,
)
from hetmix.select import PenalizedSelector

PENALTIES = [
    L1Penalty,
    GroupPenalty,
    SparseGroupPenalty,
    TreePenalty,
    GraphPenalty,
    FusedGraphPenalty,
]


def normal(n_rows, names, seed=0):
    values = np.random.default_rng(seed).normal(size=(n_rows, len(names)))
    return pd.DataFrame(values, columns=list(names))


def levels_and_noise(seed=0):
    random = np.random.default_rng(seed)
    signal = random.integers(4, size=300)
    X = pd.DataFrame(
        {
            "signal": pd.Categorical(signal),
            "many": pd.Categorical(random.integers(30, size=300)),
            "number": random.normal(size=300),
        }
    )
    return X, (signal % 2 == 1) ^ (random.random(300) < 0.15)


def twins(n_rows=300):
    """`a` and `b` are nearly one, `c` is nearly their opposite, and only `a` matters."""
    X = normal(n_rows, "abcde")
    X["b"], X["c"] = X["a"] + 0.3 * X["b"], 0.3 * X["c"] - X["a"]
    return X, X["a"] + 0.3 * normal(n_rows, "y", seed=1)["y"]


@pytest.mark.parametrize("penalty", PENALTIES)
def test_a_few_levels_beat_many_levels_of_noise(penalty, no_warnings, tmp_path):
    X, y = levels_and_noise()
    hetmix.save(PenalizedSelector(penalty(), cv=3).fit(X, y), tmp_path / "model.hetmix")
    loaded = hetmix.load(tmp_path / "model.hetmix")
    assert loaded.get_support().tolist() == [True, False, False]
    assert loaded.penalty == penalty()


def test_groups_of_one_are_l1_logistic_regression():
    X = np.random.default_rng(0).normal(size=(20, 60))
    y = X[:, 0] - X[:, 1] > 0
    ours = PenalizedSelector(GroupPenalty(), alpha=0.08).fit(X, y)
    peer = LogisticRegression(
        C=1 / (20 * 0.08), l1_ratio=1, solver="saga", tol=1e-10, max_iter=10**6
    )
    peer.fit((X - X.mean(0)) / X.std(0), y)
    assert_allclose(ours.coef_, peer.coef_, atol=1e-4)
    assert_allclose(ours.intercept_, peer.intercept_, atol=1e-4)
    assert (ours.get_support() == (peer.coef_[0] != 0)).all()


def test_overlapping_groups_keep_a_union():
    chosen = []
    for seed in range(8):
        X = normal(200, "abcy", seed)
        y = X["a"] + X["b"] + 0.5 * X.pop("y")
        selector = PenalizedSelector(GroupPenalty([["a", "b"], ["b", "c"]])).fit(X, y)
        chosen.append("".join(selector.get_feature_names_out()))
    # By design, noise gets in about once in twenty tables.
    assert chosen.count("ab") >= 7


def test_the_path_is_scikit_learns_and_gives_the_order():
    X = normal(100, "abcdef")
    y = X @ [0.2, 3, 0, -2, 1, 0]
    alphas, expected, _ = lasso_path(
        (X - X.mean()) / X.std(ddof=0), y - y.mean(), alphas=12, tol=1e-12
    )
    selector = PenalizedSelector(L1Penalty(), alpha=alphas[::-1], n_bins=1, cv=None).fit(X, y)
    assert_allclose(selector.alphas_, alphas)
    assert_allclose(selector.coef_path_[:, 0], expected.T, atol=1e-5)
    assert selector.order_.tolist()[:4] == list("bdea")
    two = PenalizedSelector(n_features_to_select=2).fit(X, y)
    assert (two.order_.tolist(), two.ranking_[4]) == (["b", "d"], 2)


@pytest.mark.parametrize("learner", [WassersteinGraph(), MarkovGraph()])
def test_learned_groups_bring_related_columns_together(learner):
    X, y = twins()
    assert PenalizedSelector(alpha=0.2, n_bins=1).fit(X, y).order_.tolist() == ["a"]
    for groups in (learner, clone(learner).fit(X).graph_):
        selector = PenalizedSelector(GroupPenalty(groups), alpha=0.2, n_bins=1).fit(X, y)
        assert set(selector.order_) == set("abc")


def test_a_learned_graph_fuses_with_the_right_signs():
    X, y = twins()
    selector = PenalizedSelector(FusedGraphPenalty(l1_ratio=0.2), alpha=0.5, n_bins=1).fit(X, y)
    weights = selector.coef_[0]
    assert weights[0] > 0.1
    assert_allclose(weights, weights[0] * np.array([1, 1, -1, 0, 0]), atol=1e-6)


def test_a_learned_tree_favours_the_neighbours_of_a_chosen_column():
    X, y = twins()
    chosen = PenalizedSelector(TreePenalty(), alpha=0.3, n_bins=1).fit(X, y).order_.tolist()
    assert chosen[0] == "a"
    assert {"a"} < set(chosen) <= set("abc")


def test_edges_may_name_levels():
    X, y = levels_and_noise()
    penalty = FusedGraphPenalty([("signal=1", "signal=3", 9), ("signal=0", "signal=1", -9)])
    selector = PenalizedSelector(penalty, alpha=0.02).fit(X, y)
    weights = dict(zip(selector.coordinates_, selector.coef_[0], strict=True))
    assert weights["signal=1"] > 0
    assert_allclose([weights["signal=3"], -weights["signal=0"]], weights["signal=1"], atol=1e-6)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("missing", [0, 40])
def test_a_given_edge_ties_the_curves_of_unrelated_numbers_by_its_sign(sign, missing):
    X = normal(400, "ab")
    y = 3 * X["a"] + sign * X["b"]
    X.iloc[:missing, 0] = X.iloc[400 - missing :, 1] = np.nan
    penalty = FusedGraphPenalty([("a", "b", 200 * sign)])
    first, second = PenalizedSelector(penalty, alpha=0.02).fit(X, y).coef_.reshape(2, -1)
    assert len(first) > 2
    assert first[:4].min() > 0
    assert_allclose(first, sign * second, atol=1e-5)


def test_a_sign_that_cannot_be_used_is_reported():
    X = normal(100, "ab").assign(ward=list("wxyz") * 25)
    with pytest.warns(HetmixWarning, match="takes its signs from the data"):
        PenalizedSelector(GraphPenalty([("a", "ward", -1)]), alpha=0.1).fit(X, X["a"])


def test_groups_may_be_prefixes_and_name_columns_that_play_no_part():
    X = normal(200, ["g1", "g2", "h1", "h2", "id"]).assign(g3=1.0)
    penalty = GroupPenalty({"g": "g", "h": ["h1", "h2", "id"]})
    selector = PenalizedSelector(penalty, alpha=0.2, schema={"ignore": ["id"]}).fit(X, X["g1"])
    assert selector.order_.tolist() == ["g1", "g2"]


def test_noise_alone_gives_nothing_and_says_so():
    X = normal(200, "abcy")
    with pytest.warns(HetmixWarning, match="No column was chosen"):
        assert not PenalizedSelector().fit(X[[*"abc"]], X["y"]).get_support().any()


def test_a_penalty_has_parameters_to_search_over():
    selector = PenalizedSelector(GraphPenalty(WassersteinGraph()))
    changed = clone(selector).set_params(penalty__l1_ratio=0.9, penalty__graph__n_bins=4)
    assert (changed.penalty.l1_ratio, changed.penalty.graph.n_bins) == (0.9, 4)
    assert (selector.penalty.l1_ratio, selector.penalty.graph.n_bins) == (0.5, "auto")
    with pytest.raises(HetmixError, match='Did you mean "l1_ratio"'):
        selector.set_params(penalty__l1ratio=1)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"penalty": "lasso"}, "penalty must be one of hetmix.linear's"),
        ({"penalty": GroupPenalty([["a", "bb"]])}, '"bb", which is not a column. Did you mean "b"'),
        ({"penalty": GroupPenalty([[0, 5]])}, '"5", which is not a column'),
        ({"penalty": GroupPenalty([0, 0, 1, 1, 1])}, "must be a list of columns"),
        ({"penalty": GroupPenalty(2)}, "must be lists of columns"),
        ({"penalty": GroupPenalty({"v": "zz"})}, 'No column belongs to "v"'),
        ({"penalty": GroupPenalty([["a"]], weights=[1, 2])}, "one number for each of 1 group"),
        ({"penalty": GroupPenalty([["a"]], weights=[0])}, "weight must be a number above 0"),
        ({"penalty": TreePenalty([["a", "b"], ["b", "c"]])}, "overlaps another"),
        ({"penalty": TreePenalty(["a", "zz", ["b", "c"]])}, '"zz", which is not a column'),
        ({"penalty": TreePenalty(np.array([[0, 1, 0.5, 2]]))}, "which is not a column"),
        ({"penalty": GraphPenalty(np.eye(5))}, "a list of edges"),
        ({"penalty": GraphPenalty(np.eye(3, dtype=int))}, "a list of edges"),
        ({"penalty": GraphPenalty([("a", "b", np.nan)])}, "weight of the edge"),
        ({"penalty": FusedGraphPenalty(l1_ratio=0)}, "l1_ratio must be a number above 0"),
        ({"penalty": GroupPenalty({"a": 0, "b": 1})}, "list of columns or a prefix"),
        ({"penalty": TreePenalty({"top": {"a": ["b", "c"]}})}, "list of columns or a prefix"),
        ({"penalty": GroupPenalty([[{"a": 1}]])}, "names or positions"),
        ({"penalty": GraphPenalty([("a", {"b"})])}, "names or positions"),
        ({"alpha": np.array(0.1)}, "alpha"),
        ({"alpha": -1}, "alpha"),
        ({"alpha": []}, "alpha"),
        ({"cv": None}, "Without cv"),
    ],
)
def test_bad_parameters_are_named(params, message):
    with pytest.raises(HetmixError, match=message):
        PenalizedSelector(**params).fit(*twins(40))
