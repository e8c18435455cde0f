import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression

from benchmarks.graph_recovery import edge_auc, planted_graph
from hetmix import HetmixError, HetmixWarning
from hetmix.graph import CollectiveFactorization, FactorizedGraph
from hetmix.graph._conditionals import SIMILARITIES, NumberConditional
from hetmix.graph._factorization import factorize
from hetmix.graph._factorized import conditionals
from hetmix.graph._signed_nodes import fit_signed_nodes
from tests.tables import independent, planted

similarities = pytest.mark.parametrize("similarity", SIMILARITIES)


@pytest.fixture
def table():
    return planted()[0][["age", "income", "city", "smoker"]]


def signed(table):
    """The slides' D: numbers in [-1, 1], then levels as ±1."""
    numbers = table.select_dtypes("number")
    numbers = 2 * (numbers - numbers.min()) / (numbers.max() - numbers.min()) - 1
    return numbers.join(2.0 * pd.get_dummies(table.drop(columns=list(numbers))) - 1).to_numpy()


def test_the_factorisation_is_the_best_of_its_rank(table):
    model, D = CollectiveFactorization(3).fit(table), signed(table)
    best = PCA(3).fit(D)
    rebuilt = model.transform(table) @ model.components_ + D.mean(0)
    assert_allclose(rebuilt, best.inverse_transform(best.transform(D)), atol=1e-9)
    assert_allclose(model.explained_variance_ratio_, best.explained_variance_ratio_)
    assert model.nodes_[2:] == [f"city={c}" for c in sorted(set(table.city))] + model.nodes_[-2:]


def test_new_rows_get_their_factors_by_least_squares(table):
    extremes = [*table[["age", "income"]].idxmin(), *table[["age", "income"]].idxmax()]
    known = np.union1d(np.arange(150), extremes)
    model, D = CollectiveFactorization(3).fit(table.iloc[known]), signed(table)
    expected = np.linalg.lstsq(model.components_.T, (D - D[known].mean(0)).T)[0].T
    assert_allclose(model.transform(table), expected, atol=1e-9)


@pytest.mark.parametrize("share", [0.5, 0.9, 0.99])
def test_a_share_is_met_for_numbers_and_for_levels(table, share):
    D = signed(table) - signed(table).mean(0)

    def least_share(n_components):
        model = CollectiveFactorization(n_components).fit(table)
        rest = D - model.transform(table) @ model.components_
        return min(1 - (rest[:, s] ** 2).sum() / (D[:, s] ** 2).sum() for s in np.s_[:2, 2:])

    n_components = CollectiveFactorization(share).fit(table).n_components_
    assert least_share(n_components) >= share
    assert n_components == 1 or least_share(n_components - 1) < share


def test_all_factors_give_the_rows_back_with_their_missing_values():
    table = planted(missing=0.05)[0]
    model = CollectiveFactorization(None).fit(table)
    pd.testing.assert_frame_equal(model.inverse_transform(model.transform(table)), table)


@pytest.mark.parametrize("n_components", [0, 9, 1.0, True, "all"])
def test_an_impossible_rank_is_refused(table, n_components):
    with pytest.raises(HetmixError, match="from 1 to 8"):
        CollectiveFactorization(n_components).fit(table)


@similarities
def test_the_gradient_matches_finite_differences(similarity):
    random = np.random.default_rng(0)
    rows = FactorizedGraph()._fit_rows(planted(120, missing=0.05)[0], random.random(120))
    nodes = fit_signed_nodes(rows)
    terms = list(conditionals(nodes, factorize(nodes, 3)[1], rows.tables.first(), similarity))
    assert sorted(node for own, _, _ in terms for node in own) == list(range(len(nodes.mean)))
    for own, others, term in terms:

        def loss(point, term=term, own=own):
            own_terms, theta = np.split(point, [len(term.unary)])
            return term.loss(own_terms, theta.reshape(-1, len(own)))

        point = random.normal(0, 0.5, len(term.unary) + len(others) * len(own))
        steps = 1e-5 * np.eye(len(point))
        slopes = [(loss(point + step)[0] - loss(point - step)[0]) / 2e-5 for step in steps]
        assert_allclose(np.append(*loss(point)[1:]), slopes, atol=1e-8)


@similarities
def test_a_numbers_edges_maximise_the_plain_formula(similarity):
    random, points = np.random.default_rng(0), np.array([-1, -0.6, 0.1, 0.3, 1])
    neighbours, weights = random.uniform(-1, 1, (300, 3)), random.dirichlet(np.ones(300))
    bins = np.digitize(neighbours[:, 0] + random.normal(0, 0.5, 300), [-0.5, 0, 0.3, 0.6])
    g = SIMILARITIES[similarity](points[:, None], neighbours[:, None])

    def objective(point):
        chances = special.log_softmax(point[:5] + g @ point[5:], axis=1)
        return 0.01 / 2 * point[5:] @ point[5:] - weights @ chances[np.arange(300), bins]

    term = NumberConditional(points[bins], neighbours, weights, similarity)
    theta = term.solve(np.full(3, 0.01), 100, 1e-8)[0]
    assert_allclose(
        theta[:, 0], optimize.minimize(objective, np.zeros(8), tol=1e-8).x[5:], atol=1e-4
    )


def test_between_levels_it_is_logistic_regression(table):
    labels, alpha = table[["city", "smoker"]], 0.05
    D, theta, parts = signed(labels), np.zeros((6, 6)), np.s_[:4, 4:]
    unit = np.prod([np.linalg.eigvalsh(np.cov(D[:, s].T, ddof=0))[-1] for s in parts])
    for own, others in (parts, parts[::-1]):
        for node in range(6)[own]:  # the log odds are 2 θ·u
            model = LogisticRegression(C=4 / (alpha * unit * len(D)), tol=1e-10, max_iter=1000)
            theta[node, others] = model.fit(D[:, others], D[:, node]).coef_[0] / 2
    found = FactorizedGraph(alpha).fit(labels).graph_.theta.toarray()
    assert_allclose(found, (theta + theta.T) / 2, atol=1e-5)


def test_a_neighbour_of_the_other_kind_is_rebuilt_without_the_nodes_column(table):
    rows = FactorizedGraph()._fit_rows(table)
    nodes = fit_signed_nodes(rows)
    H, D = factorize(nodes, 2)[1], signed(table)
    *_, (_, others, term) = conditionals(nodes, H, rows.tables.first(), "product")
    w = np.linalg.lstsq(H[:, others].T, (D - D.mean(0))[:, others].T)[0].T
    expected = np.column_stack([np.clip(w @ H[:, :2] + D.mean(0)[:2], -1, 1), D[:, 2:6]])
    assert_allclose(term._neighbours, expected - expected.mean(0), atol=1e-9)


@similarities
def test_it_recovers_a_planted_graph(similarity):
    table, is_joined = planted_graph(5000, 0)
    graph = FactorizedGraph(similarity=similarity).fit(table).graph_
    assert edge_auc(graph.weights, is_joined) >= 0.95


@similarities
@pytest.mark.parametrize("n_components", [2, 0.95])
def test_independent_columns_have_only_faint_edges(similarity, n_components):
    model = FactorizedGraph(similarity=similarity, n_components=n_components)
    assert model.fit(independent(3000, 0).drop(columns="many")).graph_.weights.max() < 0.12


def test_it_says_when_it_samples_or_stops_short(table):
    with pytest.warns(HetmixWarning, match="100 of the 240 rows"):
        FactorizedGraph(max_samples=100).fit(table)
    with pytest.warns(HetmixWarning, match='"age".* did not converge'):
        FactorizedGraph(max_iter=2).fit(table)


def test_too_many_nodes_are_refused():
    table = pd.DataFrame({f"c{index}": pd.Categorical(np.arange(60)) for index in range(26)})
    with pytest.raises(HetmixError, match=r"has 1,560\. Use MarkovGraph"):
        FactorizedGraph().fit(table)
