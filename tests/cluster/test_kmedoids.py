from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

from hetmix import HetmixWarning
from hetmix.cluster._embedding.clusterer import EmbeddingClustering
from hetmix.cluster._medoids import kmedoids as _kmedoids
from hetmix.cluster._medoids.kmedoids import KMedoids
from hetmix.cluster._medoids.pam import best_medoids
from hetmix.metrics import pairwise_distances
from tests.tables import in_batches, planted


@given(st.integers(0, 999), st.integers(1, 6), st.booleans())
def test_no_swap_lowers_the_cost(seed, k, has_ties):
    random = np.random.default_rng(seed)
    points, weights = random.normal(size=(30, 2)), random.uniform(0.1, 3, 30)
    distances = cdist(*[points.round() if has_ties else points] * 2)
    medoids = best_medoids(distances, weights, k, 1, seed)
    assert medoids.converged
    assert medoids.cost == pytest.approx(distances[medoids.rows].min(0) @ weights)
    for slot in range(k):
        others = distances[np.delete(medoids.rows, slot)].min(0, initial=np.inf)
        assert (np.minimum(distances, others) @ weights).min() >= medoids.cost - 1e-9


@pytest.mark.parametrize("metric", ["gower", "heom"])
def test_the_medoids_of_a_small_table_are_the_best_of_all(metric):
    table, options = planted(25)[0], {"metric": metric, "column_weights": {"age": 3}}
    distances = pairwise_distances(table, **options)
    model = KMedoids(3, random_state=0, **options).fit(table)
    least = min(distances[list(rows)].min(0).sum() for rows in combinations(range(25), 3))
    assert model.inertia_ == pytest.approx(least)
    assert_allclose(model.transform(table), distances[:, model.medoid_indices_], atol=1e-11)


def test_a_large_table_is_sampled_with_a_warning_and_its_medoids_are_its_rows(monkeypatch):
    monkeypatch.setattr(_kmedoids, "MEDOID_ROWS", 200)
    table, groups = planted(900)
    with pytest.warns(HetmixWarning, match="sample of 200 of the 900 rows"):
        model = KMedoids(3, random_state=0).fit(in_batches(table, [0, 50]))
    assert adjusted_rand_score(model.predict(table), groups) > 0.9
    medoids = table.iloc[model.medoid_indices_].reset_index(drop=True)
    pd.testing.assert_frame_equal(model.cluster_centers_, medoids)


def test_a_row_of_mostly_missing_values_is_no_medoid():
    table, groups = planted()
    table.loc[len(table)] = [np.nan, None, np.nan, None, "no"]
    model = KMedoids(3, random_state=0).fit(table)
    assert model.cluster_centers_.notna().all(axis=None)
    assert adjusted_rand_score(model.labels_[:-1], groups) > 0.9


@pytest.mark.parametrize("seed", range(5))
def test_rows_that_match_several_others_hide_no_cluster(seed):
    table = pd.DataFrame({"x": [0, 0, 1, 0, 0, np.nan], "c": ["a", "b", "a", None, None, "a"]})
    model = KMedoids(3, n_init=3, random_state=seed).fit(table)
    assert sorted(model.medoid_indices_) == [0, 1, 2]


def test_unseen_levels_and_far_numbers_differ_in_full():
    model = KMedoids(3, random_state=0).fit(planted()[0])
    row = {"age": [1e9], "city": ["?"], "income": [-1e9], "size": ["huge"], "smoker": ["ex"]}
    assert_allclose(model.transform(row), 1)


@pytest.mark.parametrize("new", [KMedoids, partial(EmbeddingClustering, algorithm="kmedoids")])
def test_no_limit_on_the_sample_takes_all_rows(new):
    table = planted(200)[0]
    models = [new(3, max_samples=size, random_state=0).fit(table) for size in (None, 200)]
    assert models[0].inertia_ == models[1].inertia_
