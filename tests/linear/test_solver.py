"""Every penalty and loss against cvxpy, with each objective written out from its formula."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.linear_model import ElasticNet, Lasso, Ridge

from hetmix import HetmixWarning, Schema
from hetmix._parse.frame import as_frame
from hetmix._space.basis import model_space
from hetmix._table.target import with_outcome
from hetmix._table.training_data import fit_rows
from hetmix.linear import _training
from hetmix.linear._models import OccurrenceClassifier, OccurrenceRegressor
from hetmix.linear._path import Path
from hetmix.linear._penalties import (
    FusedGraphPenalty,
    GraphPenalty,
    GroupPenalty,
    L1Penalty,
    SparseGroupPenalty,
    TreePenalty,
)
from hetmix.linear._solver import objectives as _objectives
from hetmix.linear._solver.design import Design
from hetmix.linear._solver.losses import Multinomial
from hetmix.linear._training import Training
from tests.tables import planted

pytestmark = pytest.mark.usefixtures("no_warnings")

EDGES = [(0, 1, 1.0), (1, 2, -0.5), (0, 2, 2.0), (4, 5, 1.0), (5, 6, 1.0)]


def rows_sum(W):
    return cp.sum(cp.norm(W, 2, axis=1))


def groups_sum(W, groups, weights=None):
    weights = weights or [np.sqrt(len(group)) for group in groups]
    return sum(h * cp.norm(W[group], "fro") for group, h in zip(groups, weights, strict=True))


def latent(W, scale):
    groups = [[0, 1, 2], [2, 3], [3, 4, 5], [6], [7]]
    parts = [cp.Variable((len(group), W.shape[1])) for group in groups]
    together = sum(np.eye(8)[:, group] @ part for group, part in zip(groups, parts, strict=True))
    return sum(np.sqrt(part.shape[0]) * cp.norm(part, "fro") for part in parts), [together == W]


def differences(W):
    return [(abs(a), W[i] - np.sign(a) * W[j]) for i, j, a in EDGES]


GROUPS = [[0, 1, 2], [3, 4], [5], [6], [7]]
PENALTIES = {
    "lasso": (L1Penalty(), lambda W, scale: (rows_sum(W), [])),
    "group": (
        GroupPenalty(GROUPS[:2], weights=[1.5, 0.7]),
        lambda W, scale: (groups_sum(W, GROUPS, [1.5, 0.7, 1, 1, 1]), []),
    ),
    "group elastic net": (
        GroupPenalty(GROUPS, l1_ratio=0.4),
        lambda W, scale: (0.4 * groups_sum(W, GROUPS) + 0.3 * cp.sum_squares(W) / scale, []),
    ),
    "overlapping": (GroupPenalty([[0, 1, 2], [2, 3], [3, 4, 5]]), latent),
    "sparse group": (
        SparseGroupPenalty(GROUPS, l1_ratio=0.3),
        lambda W, scale: (0.3 * rows_sum(W) + 0.7 * groups_sum(W, GROUPS), []),
    ),
    "tree": (
        TreePenalty([[[0, 5], 2, [7, 3]], [1, 6]]),
        lambda W, scale: (
            rows_sum(W) + groups_sum(W, [[0, 5, 2, 7, 3], [0, 5], [7, 3], [1, 6]]),
            [],
        ),
    ),
    "graph": (
        GraphPenalty(EDGES, l1_ratio=0.3),
        lambda W, scale: (
            0.3 * rows_sum(W) + 0.7 * sum(a * cp.sum_squares(d) for a, d in differences(W)) / scale,
            [],
        ),
    ),
    "fused": (
        FusedGraphPenalty(EDGES, l1_ratio=0.3),
        lambda W, scale: (
            0.3 * rows_sum(W) + 0.7 * sum(a * cp.norm(d) for a, d in differences(W)),
            [],
        ),
    ),
}


def problem(task, n_rows=60, n_columns=8, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, n_columns)) + random.normal(size=(n_rows, 1))
    signal = X[:, :4] @ [1, 1, -1, 0.5] + random.normal(size=n_rows)
    y = {
        "squared": 3 * signal + 10,
        "logistic": signal > 0.5,
        "multinomial": np.digitize(signal, [-1, 1]),
    }
    return X, y[task], random.integers(1, 4, n_rows) * 0.7


def path_of(X, y, penalty, weights=None, n_bins=1):
    rows = fit_rows(X, Schema(), weights)
    training, space = Training.of(*with_outcome(rows, y)), model_space(rows, n_bins)
    return Path(training, space, penalty, (), 1e-6, 200), space.transform(rows.tables.first())


def cvxpy_problem(task, Z, y, weights, formula):
    shares, k = weights / weights.sum(), 3 if task == "multinomial" else 1
    W, b, alpha = cp.Variable((Z.shape[1], k)), cp.Variable((1, k)), cp.Parameter(nonneg=True)
    eta, scale = Z @ W + np.ones((len(Z), 1)) @ b, 1.0
    if task == "squared":
        losses, scale = cp.square(y - eta[:, 0]) / 2, np.sqrt(shares @ (y - shares @ y) ** 2)
    elif task == "logistic":
        losses = cp.logistic(cp.multiply(1 - 2.0 * y, eta[:, 0]))
    else:
        losses = cp.log_sum_exp(eta, axis=1) - cp.sum(cp.multiply(np.eye(3)[y], eta), axis=1)
    penalty, constraints = formula(W, scale)
    return shares @ losses + alpha * penalty, constraints, W, b, alpha


def assert_optimal(task, X, y, weights, penalty, formula, n_bins=1, shares=(0.3, 0.02)):
    path, Z = path_of(X, y, penalty, weights, n_bins)
    objective, constraints, W, b, alpha = cvxpy_problem(task, Z, y, weights, formula)
    alphas = path.strengths(0.5)[0] * np.array(shares)
    for alpha.value, theta in zip(alphas, path.fits(alphas), strict=True):
        best = cp.Problem(cp.Minimize(objective), constraints).solve(cp.CLARABEL)
        b.value, W.value = theta[:1], theta[1:]
        if constraints:  # the latent parts are not reported, so cvxpy finds the best for our W
            fixed = [*constraints, theta[1:] == W, theta[:1] == b]
            cp.Problem(cp.Minimize(objective), fixed).solve(cp.CLARABEL)
        assert objective.value == pytest.approx(best, rel=1e-6)
    path.warn_if_unfinished(path)


@pytest.mark.parametrize("task", ["squared", "logistic", "multinomial"])
@pytest.mark.parametrize("name", PENALTIES)
def test_objective_matches_cvxpy(name, task):
    assert_optimal(task, *problem(task), *PENALTIES[name])


@pytest.mark.parametrize("task", ["squared", "multinomial"])
@pytest.mark.parametrize("name", ["group", "overlapping", "tree", "graph", "fused"])
def test_the_routes_of_wide_tables_match_cvxpy(name, task, monkeypatch):
    monkeypatch.setattr(_objectives.Objective, "fewest_new", 1)
    monkeypatch.setattr(_objectives, "MAX_COUPLED", 0)
    monkeypatch.setattr(_training, "_WIDEST_GRAM", 0)
    assert_optimal(task, *problem(task, seed=1), *PENALTIES[name], shares=[0.1])


@pytest.mark.parametrize("name", ["overlapping", "tree", "graph"])
def test_a_gram_matrix_on_demand_matches_cvxpy(name, monkeypatch):
    monkeypatch.setattr(_objectives.PartialGramObjective, "fewest_new", 1)
    monkeypatch.setattr(_training, "_NARROWEST_PARTIAL", 0)
    assert_optimal("squared", *problem("squared", seed=2), *PENALTIES[name])


@pytest.mark.parametrize("task", ["squared", "logistic", "multinomial"])
def test_occurrence_blocks_match_cvxpy(task):
    X, group = planted(90, missing=0.1)
    y = {"squared": group + np.cos(np.arange(90)), "logistic": group == 1, "multinomial": group}
    parts = model_space(fit_rows(X, Schema()), 8).slices

    def formula(W, scale):
        return sum(cp.norm(W[part], "fro") for part in parts), []

    assert_optimal(task, X, y[task], np.ones(90), GroupPenalty(), formula, n_bins=8, shares=[0.05])


@pytest.mark.parametrize("name", PENALTIES)
def test_the_path_starts_where_the_first_column_enters(name):
    X, y, _ = problem("logistic")
    path, _ = path_of(X, y, PENALTIES[name][0])
    largest, below = path.fits(path.strengths(0.99)[:2])
    assert not largest[1:].any()
    assert below[1:].any()


def test_more_columns_than_rows_match_scikit_learn():
    X, y, _ = problem("squared", n_rows=30, n_columns=700)
    Z = (X - X.mean(0)) / X.std(0)
    for penalty, peer, target in [
        (L1Penalty(), Lasso(0.1), y),
        (GroupPenalty(l1_ratio=0.5), ElasticNet(0.1, l1_ratio=0.5), y / y.std()),
    ]:
        theta = next(path_of(X, target, penalty)[0].fits([0.1]))[:, 0]
        peer.set_params(tol=1e-12, max_iter=100_000).fit(Z, target)
        assert_allclose(theta, [peer.intercept_, *peer.coef_], atol=1e-4)


def test_no_penalty_is_least_squares():
    X, y, _ = problem("squared")
    for name in ("group", "tree", "fused"):
        path, Z = path_of(X, y, PENALTIES[name][0])
        expected = np.linalg.lstsq(np.column_stack([np.ones(60), Z]), y)[0]
        assert_allclose(next(path.fits([0.0]))[:, 0], expected, atol=1e-6)


def test_stopping_short_warns():
    X, y, _ = problem("logistic")
    with pytest.warns(HetmixWarning, match="not converged in max_iter=1 "):
        OccurrenceClassifier(alpha=1e-3, max_iter=1).fit(X, y)


@given(st.integers(0, 1000), st.integers(1, 12), st.integers(1, 3))
def test_the_design_is_the_dense_matrix(seed, n_bins, k):
    random, table = np.random.default_rng(seed), planted(40, seed=seed, missing=0.1)[0]
    table["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(900, size=40), "D")
    rows = fit_rows(table[:30], Schema())
    space, typed = model_space(rows, n_bins), rows.layout.read(as_frame(table))
    design, X = Design.of(space, typed), np.column_stack([np.ones(40), space.transform(typed)])
    theta, values = random.normal(size=(X.shape[1], k)), random.normal(size=(40, k))
    assert_allclose(design.times(theta), X @ theta, atol=1e-10)
    assert_allclose(design.transposed_times(values), X.T @ values, atol=1e-10)
    for weights in (values[:, 0].clip(0), values[:, 0] ** 2):
        assert_allclose(design.gram(weights), (X.T * weights) @ X, atol=1e-10)
    blocks = np.sort(random.choice(len(space.blocks), 3, replace=False))
    some = X[:, np.append(True, np.isin(space.owners, blocks))]
    assert_allclose(design.select(blocks).gram(None), some.T @ some, atol=1e-10)


def test_the_gram_matrix_of_a_design_of_several_tiles():
    parts = (planted(1100, seed=seed, missing=0.1)[0].add_suffix(str(seed)) for seed in range(9))
    rows = fit_rows(pd.concat(parts, axis=1), Schema())
    space, table = model_space(rows, 8), rows.tables.first()
    design, X = Design.of(space, table), np.column_stack([np.ones(1100), space.transform(table)])
    assert design.places.shape[1] > 32
    assert_allclose(design.gram(None), X.T @ X, atol=1e-9)


@pytest.mark.parametrize(("n_bins", "n_classes"), [(8, 3), (2, 6)])
def test_the_multinomial_hessian_matches_finite_differences(n_bins, n_classes):
    table, y = planted(60)[0], np.arange(60) % n_classes
    table = table if n_bins > 2 else table.select_dtypes("number")  # then all columns are plain
    rows, random = fit_rows(table, Schema()), np.random.default_rng(0)
    design = Design.of(model_space(rows, n_bins), rows.tables.first())
    objective = _objectives.RowObjective(design, Multinomial(y, n_classes), random.random(60))
    theta, step = random.normal(size=(2, design.space.width + 1, n_classes - 1))
    ahead, behind = (objective.at(theta + size * step).gradient for size in (1e-5, -1e-5))
    hessian = objective.hessian(objective.at(theta), np.arange(len(theta)))
    assert_allclose(hessian @ step.ravel(), (ahead - behind).ravel() / 2e-5, atol=1e-7)


@pytest.mark.parametrize("alpha", [0.3, "auto"])
def test_a_tiny_l1_ratio_gives_the_ridge(alpha):
    random = np.random.default_rng(0)
    X = random.normal(size=(60, 4))
    y = random.normal(X @ [1.0, -1.0, 0.5, 0.0])
    model = OccurrenceRegressor(GroupPenalty(l1_ratio=1e-12), alpha=alpha, n_bins=1, interactions=0)
    predicted, scores = model.fit(X, y).predict(X), (X - X.mean(0)) / X.std(0)
    ridge = Ridge(len(y) * model.alpha_ / y.std()).fit(scores, y)
    assert model.alpha_ < 1
    assert_allclose(predicted, ridge.predict(scores), atol=1e-6)


def test_a_graph_raises_an_l1_ratio_that_it_cannot_solve_for():
    X = np.random.default_rng(0).normal(size=(60, 2))
    model = OccurrenceRegressor(GraphPenalty([(0, 1)], l1_ratio=1e-12), n_bins=1, interactions=0)
    with pytest.warns(HetmixWarning, match="0.0001 is used"):
        assert model.fit(X, X.sum(1)).score(X, X.sum(1)) > 0.99
