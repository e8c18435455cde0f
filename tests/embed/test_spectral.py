import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from hetmix import HetmixError, HetmixWarning, Schema
from hetmix._utils import checks as _checks
from hetmix.embed import GraphSpectralEmbedding
from hetmix.graph import FactorizedGraph, MarkovGraph, WassersteinGraph
from tests.tables import in_batches, independent, planted, six_rows

GRAPHS = [MarkovGraph(), WassersteinGraph(), FactorizedGraph()]
graphs = pytest.mark.parametrize("graph", GRAPHS, ids=repr)
methods = pytest.mark.parametrize("method", ["adjacency", "laplacian"])


def test_the_original_transform_follows_its_formula():
    table = planted()[0][["age", "income", "city", "smoker"]]
    model = GraphSpectralEmbedding(None, graph=FactorizedGraph(), method="laplacian").fit(table)
    numbers, labels = table[["age", "income"]], table[["city", "smoker"]]
    occurrences = ((numbers - numbers.min()) / np.ptp(numbers, axis=0)).join(pd.get_dummies(labels))
    x, theta = 2 * occurrences.to_numpy(float) - 1, model.graph_.theta.toarray()
    values, vectors = np.linalg.eigh(np.diag(abs(theta).sum(1)) - theta)
    found, expected = model.transform(table), (x - x.mean(0)) @ vectors
    assert_allclose(model.eigenvalues_, values, atol=1e-10)
    assert_allclose(found, expected * np.sign((vectors.T * model.components_).sum(1)), atol=1e-8)
    assert_allclose(pdist(found), pdist(x), atol=1e-8)


@graphs
def test_fewer_components_are_the_lowest_of_the_laplacian(graph):
    model = GraphSpectralEmbedding(4, graph=graph, method="laplacian").fit(planted(missing=0.05)[0])
    laplacian, vectors = model.graph_.laplacian().toarray(), model.components_.T
    assert_allclose(model.eigenvalues_, np.linalg.eigvalsh(laplacian)[:4], atol=1e-10)
    assert_allclose(laplacian @ vectors, vectors * model.eigenvalues_, atol=1e-10)
    assert_allclose(vectors.T @ vectors, np.eye(4), atol=1e-10)


@graphs
@methods
def test_a_row_alone_and_an_unseen_level(graph, method):
    table = six_rows()
    model = GraphSpectralEmbedding(graph=graph, method=method).fit(table)
    assert_allclose(model.transform(table[:1]), model.transform(table)[:1], atol=1e-12)
    unseen = model.transform(table[:1].assign(c="z"))
    assert unseen.shape == (1, model.n_components_) and np.isfinite(unseen).all()


@graphs
@methods
@pytest.mark.parametrize("table", [six_rows(), planted(missing=0.05)[0]], ids=["six", "missing"])
def test_all_components_give_the_rows_back_and_fewer_give_valid_rows(graph, method, table):
    model = GraphSpectralEmbedding(None, graph=graph, method=method)
    found = model.inverse_transform(model.fit_transform(table))
    pd.testing.assert_frame_equal(found, table, atol=1e-6)
    found = model.inverse_transform(model.set_params(n_components=1).fit_transform(table))
    for name, values in table.items():
        is_number = values.dtype == float
        assert (
            found[name].between(values.min(), values.max())
            if is_number
            else found[name].isin(values)
        ).all()


@graphs
def test_planted_groups_lie_apart(graph):
    table, group = planted(600, missing=0.02)
    points = GraphSpectralEmbedding(graph=graph).fit_transform(table)
    assert (
        adjusted_rand_score(group, KMeans(3, n_init=3, random_state=0).fit_predict(points)) > 0.95
    )


@pytest.mark.parametrize("graph", GRAPHS[:2], ids=repr)
def test_independent_columns_play_no_part(graph):
    table, noise = planted(1000)[0], independent(1000, 1)
    model = GraphSpectralEmbedding(graph=graph)
    expected = model.fit_transform(table)
    assert_allclose(model.fit_transform(table.join(noise)), expected, atol=1e-9)
    assert_allclose(model.loadings_.loc[list(noise)], 0, atol=1e-12)


def test_loadings_name_the_columns_behind_each_component():
    first, second, *errors = np.random.default_rng(0).normal(size=(7, 1000))
    columns = {f"a{i}": first + errors[i] / 2 for i in range(3)}
    table = pd.DataFrame(columns | {f"b{i}": second + errors[3 + i] > 0 for i in range(2)})
    model = GraphSpectralEmbedding().fit(table)
    loadings = model.loadings_
    assert list(loadings.index) == list(table) and list(loadings) == [
        *model.get_feature_names_out()
    ]
    assert_allclose(loadings.sum(), 1)
    share_of_b = loadings.loc[["b0", "b1"]].sum().round(9)
    assert set(share_of_b) == {0, 1} and share_of_b["z1"] == 0
    moved = model.transform(table.assign(b0=~table.b0)) - model.transform(table)
    assert ((abs(moved).max(0) > 1e-9) == (share_of_b == 1)).all()


def test_auto_keeps_the_components_with_a_twentieth_of_the_first_eigenvalue():
    table = planted()[0]
    values = GraphSpectralEmbedding(None).fit(table).eigenvalues_
    assert_allclose(
        GraphSpectralEmbedding().fit(table).eigenvalues_, values[values >= values[0] / 20]
    )


def test_without_edges_a_lone_number_keeps_its_order():
    x = np.sort(np.random.default_rng(0).lognormal(size=200))
    assert (np.diff(GraphSpectralEmbedding().fit_transform(x[:, None])[:, 0]) > 0).all()


@graphs
@methods
def test_batches_give_what_memory_gives(graph, method):
    table, model = planted(600, missing=0.05)[0], GraphSpectralEmbedding(graph=graph, method=method)
    found = clone(model).fit(in_batches(table, [0, 1, 250])).transform(table)
    assert_allclose(found, model.fit_transform(table), atol=1e-5)


@methods
@pytest.mark.parametrize("n_extra", [0, 170], ids=["full solver", "partial solver"])
def test_tied_eigenvalues_depend_on_neither_order_nor_spelling(method, n_extra):
    # Columns without edges all have the eigenvalue 0.
    extra = pd.DataFrame(np.random.default_rng(0).gamma(2, size=(300, n_extra))).add_prefix("x")
    table = pd.concat([planted(300)[0], independent(300, 0).iloc[:, :6], extra], axis=1)
    changed = table.assign(many=table.many.astype(str).map(lambda level: f"n{99 - int(level)}"))
    model = GraphSpectralEmbedding(12, method=method)
    found = model.fit_transform(changed[changed.columns[::-1]])
    assert_allclose(found, model.fit_transform(table), atol=1e-6)


def wide_table():
    """A strong pattern in 40 columns, a weaker one in 20, and 100 columns of noise."""
    random, rows = np.random.default_rng(0), np.arange(300)
    values = random.normal(size=(300, 160))
    values[:, :40] += 4 * (rows % 2)[:, None]
    values[:, 40:60] += 3 * (rows // 2 % 2)[:, None]
    return pd.DataFrame(values).add_prefix("v"), rows % 4


def test_a_table_that_is_too_wide_keeps_each_of_its_patterns():
    table, kinds = wide_table()
    model = GraphSpectralEmbedding(2, max_nodes=90)
    with pytest.warns(HetmixWarning, match="uses 30 of the 160 columns"):
        points, backwards = (model.fit_transform(t) for t in (table, table[table.columns[::-1]]))
    assert_allclose(points, backwards, atol=1e-6)
    assert len(set(model.graph_.columns) & set(table.columns[:60])) >= 28
    assert adjusted_rand_score(kinds, KMeans(4, n_init=5, random_state=0).fit_predict(points)) > 0.9
    assert_allclose(model.transform(table), points, atol=1e-6)
    assert set(model.inverse_transform(points)) == set(model.graph_.columns)


def test_screening_keeps_a_stressed_column():
    with pytest.warns(HetmixWarning, match="max_nodes"):
        model = GraphSpectralEmbedding(max_nodes=30, column_weights={"v99": 2}).fit(wide_table()[0])
    assert "v99" in model.graph_.columns


def test_a_table_that_just_fits_is_not_screened(no_warnings):
    table = planted(300)[0]
    whole = GraphSpectralEmbedding(max_nodes=None).fit(table)
    model = GraphSpectralEmbedding(max_nodes=len(whole.graph_.nodes)).fit(table)
    assert_allclose(model.components_, whole.components_)


def test_column_weights():
    table = planted(600)[0].assign(noise=independent(600, 0)["normal"])

    def fit(weight):
        return GraphSpectralEmbedding(column_weights={"age": weight}).fit(table)

    without = GraphSpectralEmbedding().fit_transform(table.drop(columns="age"))
    assert_allclose(fit(0).transform(table), without)
    assert np.diff([fit(weight).loadings_.loc["age", "z1"] for weight in (0.2, 1, 5)]).min() > 0
    stressed = GraphSpectralEmbedding(column_weights={"noise": 10}).fit(table)
    assert stressed.loadings_.loc["noise"].max() > 0.9


def test_a_vector_weighs_what_its_columns_do():
    table, schema = planted()[0], Schema(vectors={"both": ["age", "income"]})
    models = (
        GraphSpectralEmbedding(column_weights={"age": weight, "income": weight}, schema=schema)
        for weight in (1, 4)
    )
    assert np.diff([model.fit(table).loadings_.loc["both", "z1"] for model in models]) > 0.05


def test_components_beyond_the_nodes_are_zero():
    with pytest.warns(HetmixWarning, match="last 4 of the 9 components are zero"):
        assert not GraphSpectralEmbedding(9).fit_transform(six_rows())[:, 5:].any()


@pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")
@given(
    st.lists(st.tuples(*[st.sampled_from([0.0, 1.0, 1e9, np.nan])] * 3), min_size=1, max_size=8),
    st.sampled_from([*GRAPHS, MarkovGraph(significance=None), WassersteinGraph(None)]),
    st.sampled_from(["adjacency", "laplacian"]),
)
@example([(0.0, 0.0, 0.0), (0.0, np.nan, 1.0)], FactorizedGraph(), "adjacency")
def test_tiny_tables_have_finite_embeddings(cells, graph, method):
    table = pd.DataFrame(cells, columns=list("abc")).astype({"c": "category"})
    model = GraphSpectralEmbedding(graph=graph, method=method)
    points = model.fit_transform(table)
    assert np.isfinite(points).all() and model.inverse_transform(points).shape == table.shape


@pytest.mark.parametrize("n_values", [2, 50])
def test_a_wide_table_stays_within_the_memory_that_it_asks_for(n_values, monkeypatch):
    random = np.random.default_rng(0)
    shared = random.normal(size=(60, 1)) + random.normal(size=(60, 360 // min(n_values - 1, 3)))
    table = np.digitize(shared, np.linspace(0, 1, n_values - 1)) * 1.0
    model = GraphSpectralEmbedding(None)
    model.fit(table[:, :2])
    tracemalloc.start()
    model.fit(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    monkeypatch.setattr(_checks, "memory_limit", lambda: peak)
    with pytest.raises(HetmixError, match="select columns first"):
        model.fit(table)


@pytest.mark.parametrize(
    ("name", "value"), [("n_components", 0), ("method", "pca"), ("graph", "markov")]
)
def test_bad_parameters_are_named(name, value):
    with pytest.raises(HetmixError, match=name):
        GraphSpectralEmbedding(**{name: value}).fit(six_rows())


@graphs
@methods
def test_a_component_without_spread_is_zero_and_not_rounding(graph, method):
    """A scaler, or an index that ignores units, would take rounding for a signal."""
    table = planted()[0]
    found = GraphSpectralEmbedding(None, graph=graph, method=method).fit_transform(table)
    spreads = np.ptp(found, axis=0)
    assert ((spreads == 0) | (spreads > 1e-9)).all(), np.sort(spreads)[:6]
