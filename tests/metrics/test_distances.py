import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics

from hetmix import HetmixError, HetmixWarning
from hetmix.metrics import nearest_neighbors, pairwise_distances, silhouette_score
from tests.tables import SIZES, planted, six_rows


def plain_distances(table, metric="gower", weights=None):
    terms = []
    for _, column in table.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            values = column.cat.codes.to_numpy() / (len(column.cat.categories) - 1)
            term = abs(values[:, None] - values)
        elif column.dtype.kind in "if":
            values = column.to_numpy(float)
            term = abs(values[:, None] - values) / (column.max() - column.min() or 1)
        else:
            values = pd.factorize(column)[0]
            term = values[:, None] != values
        missing = column.isna().to_numpy()
        terms.append(np.where(missing[:, None] | missing, np.nan, term))
    terms = np.stack(terms, -1) ** (2 if metric == "heom" else 1)
    w = np.array([(weights or {}).get(name, 1) for name in table])
    shared = ~np.isnan(terms) @ w
    means = np.where(shared > 0, np.nan_to_num(terms) @ w / np.maximum(shared, 1e-300), 1)
    np.fill_diagonal(means, 0)
    return np.sqrt(means * w.sum()) if metric == "heom" else means


def test_a_worked_example():
    table = pd.DataFrame(
        {
            "age": [20, 30, 60],
            "city": ["Oslo", "Lima", None],
            "size": pd.Categorical(["small", "medium", "medium"], SIZES, ordered=True),
        }
    )
    gower, heom = (pairwise_distances(table, metric=name) for name in ("gower", "heom"))
    assert_allclose(gower[[0, 0, 1], [1, 2, 2]], [1.75 / 3, 1.5 / 2, 0.75 / 2])
    assert_allclose(heom[0, 1:], np.sqrt([1 / 16 + 1 + 1 / 4, 1.25 * 3 / 2]))


@given(
    n_rows=st.sampled_from([2, 7, 255, 257, 300]),
    missing=st.sampled_from([0, 0.002, 0.1, 0.6]),
    metric=st.sampled_from(["gower", "heom"]),
    weights=st.dictionaries(st.sampled_from(["age", "city", "size"]), st.floats(0.01, 50)),
    seed=st.integers(0, 99),
)
def test_distances_follow_the_formula(n_rows, missing, metric, weights, seed):
    table = planted(n_rows, seed=seed, missing=missing)[0]
    found = pairwise_distances(table, metric=metric, column_weights=weights)
    assert_allclose(found, plain_distances(table, metric, weights), atol=1e-12)


def test_integers_equal_floats_and_strings_alone_work():
    integers = np.array([[-5, -1], [-3, -1], [-1, -9]])
    assert_allclose(pairwise_distances(integers)[0], [0, 0.25, 1])
    assert_array_equal(pairwise_distances(integers), pairwise_distances(integers * 1.0))
    assert_allclose(pairwise_distances([["a", "x"], ["a", "y"], ["b", "z"]])[0], [0, 0.5, 1])


def test_units_dates_and_libraries_do_not_matter():
    table = six_rows()
    dated = table.assign(x=pd.Timestamp("2020-01-01") + pd.to_timedelta(table.x * 10, "D"))
    for other in (dated, table.assign(x=table.x * 1e300), pl.from_pandas(table), table[["c", "x"]]):
        assert_allclose(pairwise_distances(other), pairwise_distances(table), atol=1e-9)


def test_a_column_of_weight_zero_is_left_out():
    table = planted(40, missing=0.1)[0]
    found = pairwise_distances(table, column_weights={"city": 0})
    assert_array_equal(found, pairwise_distances(table.drop(columns="city")))


def test_two_tables_give_their_part_of_the_whole():
    table = planted(60, missing=0.05)[0]
    table.loc[0, ["age", "city"]] = [200, "Atlantis"]
    whole, few, rest = pairwise_distances(table), table[:3], table[3:][table.columns[::-1]]
    assert_allclose(pairwise_distances(few, rest), whole[:3, 3:], atol=1e-12)
    assert_allclose(pairwise_distances(rest, few), whole[3:, :3], atol=1e-12)


def test_two_single_rows_agree_where_they_are_equal():
    assert pairwise_distances([["a", "x", 1, 2]], [["a", "y", 1, 2]]).tolist() == [[0.25]]


def test_a_lone_row_of_missing_values_does_not_decide_the_scales():
    row = pd.DataFrame({"x": [None], "c": [np.nan]})
    assert_array_equal(pairwise_distances(row.assign(x=0), six_rows())[0, [0, 5]], [0, 1])
    assert_array_equal(pairwise_distances(row, six_rows()), np.ones((1, 6)))


def test_a_reference_makes_a_row_independent_of_its_company():
    table, new = six_rows(), pd.DataFrame({"x": [2.6, 900], "c": ["a", "a"]})
    together = pairwise_distances(new, table, reference=table)
    assert_array_equal(together[:1], pairwise_distances(new[:1], table, reference=table))
    assert_allclose(together[:, 0], [0.25, 0.5])


def test_any_difference_counts_in_full_where_the_reference_has_no_range():
    found = pairwise_distances([[1.0], [2.0], [2.0], [3.0]], reference=[[1.0]])
    assert_array_equal(found[1], [1, 0, 0, 1])


def test_the_schema_gives_ranks_and_roles():
    table = pd.DataFrame({"size": SIZES, "who": [1, 2, 3], "w": [0, 1, 5]})
    schema = {"ordinal": {"size": SIZES}, "id": "who", "weight": "w"}
    assert_allclose(pairwise_distances(table, schema=schema)[0], [0, 0.5, 1])


def test_free_text_is_left_out_aloud():
    with pytest.warns(HetmixWarning, match='left out: "c"'):
        found = pairwise_distances(six_rows(), schema={"text": ["c"]})
    assert_array_equal(found, pairwise_distances(six_rows()[["x"]]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"metric": "cosine"}, "'gower', 'heom'"),
        ({"column_weights": {"X": 2}}, 'Did you mean "x"'),
        ({"Y": six_rows()[["x"]]}, 'lacks "c"'),
        ({"Y": pd.DataFrame({"x": ["72 kg"], "c": ["a"]})}, "72 kg"),
        ({"Y": six_rows()[:0]}, "no rows"),
        ({"Y": six_rows()[:1].assign(c="q"), "schema": {"ordinal": ["c"]}}, '"q" has no rank'),
        ({"schema": {"text": ["c"], "ignore": ["x"]}}, "only free text"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(HetmixError, match=message):
        pairwise_distances(six_rows(), **arguments)


def test_a_matrix_too_large_is_refused():
    with pytest.raises(HetmixError, match="nearest_neighbors"):
        pairwise_distances(np.zeros((2_000_000, 1)))


@pytest.mark.parametrize("n_neighbors", [1, 2, 7, 300])
@pytest.mark.parametrize("columns", [slice(None), slice(1, 2)], ids=["mixed", "all ties"])
def test_neighbours_are_the_least_distances_in_row_order(n_neighbors, columns):
    table = planted(2200, missing=0.02)[0].iloc[:, columns]
    rows = np.r_[:40, 2030:2070]
    distances, indices = nearest_neighbors(table, n_neighbors=n_neighbors)
    every = pairwise_distances(table.iloc[rows], table)
    every[np.arange(len(rows)), rows] = np.inf
    assert_array_equal(indices[rows], every.argsort(1, kind="stable")[:, :n_neighbors])
    assert_array_equal(distances[rows], np.sort(every)[:, :n_neighbors])


@pytest.mark.parametrize("metric", ["gower", "heom"])
def test_passing_over_far_rows_loses_no_neighbour(metric):
    table, new = planted(3000)[0], planted(300, seed=1, missing=0.2)[0]
    table.iloc[::1000, 0] = None
    options = {"metric": metric, "column_weights": {table.columns[0]: 5, table.columns[1]: 0.1}}
    distances, indices = nearest_neighbors(new, table, n_neighbors=9, **options)
    every = pairwise_distances(new, table, **options)
    assert_allclose(distances, np.sort(every)[:, :9], atol=1e-14)
    assert_allclose(distances, np.take_along_axis(every, indices, 1), atol=1e-14)


def test_neighbours_in_another_table():
    new = pd.DataFrame({"c": ["b", "a"], "x": [5.2, 0.09]})
    distances, indices = nearest_neighbors(new, six_rows(), n_neighbors=2)
    assert indices.tolist() == [[5, 4], [1, 0]]
    assert distances[0, 0] == 0
    with pytest.raises(HetmixError, match="6 neighbours among 5 other rows"):
        nearest_neighbors(six_rows(), n_neighbors=6)


@pytest.mark.parametrize("metric", ["gower", "heom"])
def test_silhouette_matches_scikit_learn(metric):
    table, labels = planted(2300, missing=0.2)
    labels[5] = 9  # alone in its cluster
    distances = pairwise_distances(table, metric=metric)
    expected = metrics.silhouette_score(distances, labels, metric="precomputed")
    assert silhouette_score(table, labels.astype(str), metric=metric) == pytest.approx(expected)
    sampled = silhouette_score(table, labels, metric=metric, sample_size=400, random_state=0)
    assert sampled == pytest.approx(expected, abs=0.05)


def test_silhouette_weights_count_rows():
    table, labels = planted(90)
    weights = np.arange(90) % 4
    repeated = np.repeat(np.arange(90), weights)
    expected = silhouette_score(table.iloc[repeated], labels[repeated])
    assert silhouette_score(table, labels, sample_weight=weights) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("labels", "message"),
    [([0] * 6, "one cluster"), ([0, 1], "6 rows"), ([0, 0, None, 1, 1, 1], "Row 2")],
)
def test_bad_labels_are_named(labels, message):
    with pytest.raises(HetmixError, match=message):
        silhouette_score(six_rows(), labels)


def test_threads_change_nothing(monkeypatch):
    table, labels = planted(1200, missing=0.05)
    both = []
    for n_threads in "12":
        monkeypatch.setenv("OMP_NUM_THREADS", n_threads)
        results = pairwise_distances(table), *nearest_neighbors(table)
        both.append((*results, silhouette_score(table, labels)))
    for first, second in zip(*both, strict=True):
        assert_array_equal(first, second)


def test_labels_that_are_lists_are_refused():
    with pytest.raises(HetmixError, match="one number or string"):
        silhouette_score(np.eye(2), [[0], [0, 1]])
