"""What every clusterer must get right."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline

from hetmix import HetmixError, HetmixWarning, cluster
from tests.tables import in_batches, planted, six_rows

pytestmark = pytest.mark.filterwarnings("ignore:The table shows no real clusters")
CLUSTERERS = {name: getattr(cluster, name) for name in cluster.__all__} | {
    algorithm: partial(cluster.EmbeddingClustering, algorithm=algorithm)
    for algorithm in ("kmedoids", "agglomerative")
}


@pytest.fixture(params=CLUSTERERS)
def new(request):
    return partial(CLUSTERERS[request.param], random_state=0, n_init=3)


def test_an_outlier_leaves_no_cluster_empty(new):
    table = pd.DataFrame({"x": [*range(11), 10_000], "c": list("ab") * 6})
    for seed in range(3):
        assert set(new(8, random_state=seed).fit_predict(table)) == set(range(8))


def test_too_few_distinct_rows_give_both_counts(new):
    with pytest.raises(HetmixError, match="8 clusters from 6 distinct rows"):
        new(8).fit(pd.concat([six_rows()] * 3))


def test_rows_with_missing_values_get_labels(new):
    table = six_rows()
    table.loc[0, "x"], table.loc[4, "c"] = np.nan, None
    assert new(2).fit_predict(table).tolist() in ([0, 0, 0, 1, 1, 1], [1, 1, 1, 0, 0, 0])


def test_a_pipeline_needs_no_positions(new):
    labels = make_pipeline(new(2)).fit(six_rows()).predict(six_rows())
    assert adjusted_rand_score(labels, [0, 0, 0, 1, 1, 1]) == 1


def test_three_groups_are_found_with_a_score_for_each_k(new):
    table, groups = planted()
    model = new(max_clusters=6).fit(table)
    assert model.n_clusters_ == 3
    assert list(model.scores_) == [2, 3, 4, 5, 6]
    assert adjusted_rand_score(groups, model.labels_) > 0.9
    assert (np.diff(np.bincount(model.labels_)) <= 0).all()


def test_centres_are_in_the_users_columns(new):
    table = six_rows()[["c", "x"]]
    model = new(2).fit(table)
    centres = model.cluster_centers_.sort_values("x", ignore_index=True)
    pd.testing.assert_frame_equal(centres, table.iloc[[1, 4]].reset_index(drop=True))
    assert_array_equal(model.transform(table).argmin(1), model.predict(table))


def test_a_column_of_weight_zero_is_left_out(new):
    table = planted(missing=0.05)[0]
    weightless = new(4, column_weights={"age": 0}).fit(table)
    rest = table.drop(columns="age")
    assert_allclose(weightless.transform(rest), new(4).fit(rest).transform(rest))


@pytest.mark.parametrize("heavy", ["a", "b"])
def test_column_weights_decide_between_two_structures(new, heavy):
    random = np.random.default_rng(0)
    sides = dict(zip("ab", random.integers(2, size=(2, 200)), strict=True))
    table = pd.DataFrame(
        {f"{s}{i}": side + random.normal(0, 0.1, 200) for s, side in sides.items() for i in "12"}
    )
    labels = new(2, column_weights={f"{heavy}1": 5, f"{heavy}2": 5}).fit_predict(table)
    assert adjusted_rand_score(labels, sides[heavy]) == 1


def test_row_weights_count_rows(new):
    table, weights = planted(150)[0], np.arange(150) % 4
    weighted = new(3).set_params(schema={"weight_kind": "frequency"})
    weighted.fit(table, sample_weight=weights)
    repeated = new(3).fit(table.loc[table.index.repeat(weights)])
    assert_array_equal(weighted.labels_, repeated.predict(table))
    assert weighted.inertia_ == pytest.approx(repeated.inertia_, rel=1e-5)


def test_batches_equal_the_table_in_memory(new):
    table = planted(400, missing=0.05)[0]
    whole, batched = new(4).fit(table), new(4).fit(in_batches(table, [0, 1, 130, 399]))
    assert_array_equal(batched.predict(table), whole.labels_)
    assert_allclose(batched.transform(table), whole.transform(table), atol=1e-7)
    pd.testing.assert_frame_equal(batched.cluster_centers_, whole.cluster_centers_)


def test_rare_rows_that_a_sample_misses_still_make_clusters(new):
    table = pd.DataFrame({"x": np.zeros(40_000), "c": "a"})
    table.iloc[[7, 20_000, 39_999]] = [[1, "b"], [2, "c"], [3, "d"]]
    small = {"max_samples": 100} if "max_samples" in new().get_params() else {}
    assert np.bincount(new(4, **small).fit_predict(table)).tolist() == [39_997, 1, 1, 1]


def test_identical_rows_are_one_cluster(new):
    table = pd.DataFrame({"x": [2.5] * 4, "c": "a"})
    model = new().fit(table)
    assert model.labels_.tolist() == [0] * 4
    pd.testing.assert_frame_equal(model.cluster_centers_, table[:1])


def test_no_rows_give_no_labels(new):
    model = new(2).fit(six_rows())
    assert model.predict(six_rows()[:0]).shape == (0,)
    assert model.transform(six_rows()[:0]).shape == (0, 2)


def test_an_unfinished_fit_warns(new):
    model = new(6, max_iter=1, n_init=1)
    if model.get_params().get("algorithm") == "agglomerative":
        pytest.skip("it does not iterate")
    with pytest.warns(HetmixWarning, match="did not converge in 1 iteration"):
        model.fit(np.random.default_rng(0).normal(size=(300, 3)))


@pytest.mark.parametrize("bad", [{"n_clusters": 0}, {"n_clusters": "many"}, {"n_init": 1.5}])
def test_bad_parameters_are_named(new, bad):
    with pytest.raises(HetmixError, match=next(iter(bad))):
        new(**bad).fit(six_rows())


CELLS = st.tuples(st.sampled_from([0, 1, 1.5, 90, None]), st.sampled_from(["a", "b", "c", None]))


@settings(max_examples=25)
@given(rows=st.lists(CELLS, min_size=2, max_size=12), k=st.integers(1, 5))
@example(rows=[(0, "a"), (0, "b"), (1, "a"), (90, "a"), (None, "a")], k=4)
def test_any_small_table_gives_k_clusters_or_says_why_not(new, rows, k):
    table = pd.DataFrame(rows, columns=["x", "c"]).astype({"x": float})
    try:
        model = new(k).fit(table)
    except HetmixError as error:
        assert f"{k} clusters from" in str(error)
        assert len(table.dropna().drop_duplicates()) < k
        return
    assert set(model.labels_) == set(range(k))
    assert_array_equal(model.predict(table), model.labels_)
    assert_array_equal(model.transform(table).argmin(1), model.labels_)
