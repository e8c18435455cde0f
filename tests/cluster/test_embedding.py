import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import cdist
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.metrics import adjusted_rand_score, silhouette_score

from hetmix import HetmixError, HetmixWarning
from hetmix._stream.stream import Batches, Whole
from hetmix.cluster import EmbeddingClustering
from hetmix.cluster._embedding.algorithms import Anchors, ward_joins
from hetmix.cluster._embedding.kmeans import WeightedPoints, lloyd, nearest, squared_distances
from hetmix.cluster._embedding.kmeans_kernels import spread_starts
from hetmix.cluster._starts import spread_rows, start_draws
from hetmix.embed import GraphSpectralEmbedding
from tests.tables import independent, planted

ALGORITHMS = ["kmeans", "kmedoids", "agglomerative"]


def cloud(seed, n_rows=80, width=3):
    random = np.random.default_rng(seed)
    return WeightedPoints(random.normal(size=(n_rows, width)), random.integers(1, 4, n_rows) * 1.0)


def one_blob(n_rows, seed):
    """Mixed columns that all follow one normal quantity."""
    random = np.random.default_rng(seed)
    noisy = random.normal(size=n_rows) + random.normal(0, 0.7, (5, n_rows))
    grade = pd.cut(noisy[3], [-np.inf, -1, 0, 1, np.inf])
    return pd.DataFrame({"a": noisy[0], "b": noisy[1], "c": np.exp(noisy[2] / 2), "d": grade})


@given(st.integers(0, 999), st.integers(1, 9))
def test_the_assignment_kernel_follows_the_formula(seed, k):
    points, centres = cloud(seed), cloud(seed + 1, k).coordinates
    labels, squares, sums = nearest(points, centres)
    plain = cdist(points.coordinates, centres, "sqeuclidean")
    assert_array_equal(labels, plain.argmin(1))
    assert_allclose(squares, plain.min(1))
    members = np.eye(k)[labels].T * points.weights
    assert_allclose(sums, members @ np.c_[points.coordinates, np.ones(80)], atol=1e-12)


@given(st.integers(0, 999))
def test_the_kernel_for_starts_equals_the_general_form(seed):
    points, draws, chosen = cloud(seed), start_draws(1, 5, seed)[0], np.zeros(5, np.int64)
    spread_starts(points.coordinates, points.weights, draws, chosen)
    squares = cdist(points.coordinates, points.coordinates, "sqeuclidean")
    assert_array_equal(chosen, spread_rows(lambda rows: squares[rows], points.weights, draws))


def test_lloyd_matches_scikit_learn_whole_and_in_batches():
    points = cloud(0, 500)
    start = points.coordinates[:4]
    peer = KMeans(4, init=start, n_init=1, tol=0).fit(points.coordinates, None, points.weights)
    batches = Batches(range(0, 500, 99), lambda first: [points.take(slice(first, first + 99))])
    for stream in (Whole(points), batches):
        result = lloyd(stream, start, 300, 0)
        assert_allclose(result.centres, peer.cluster_centers_)
        assert result.inertia == pytest.approx(peer.inertia_)


def test_lloyd_refills_empty_clusters():
    assert lloyd(Whole(cloud(0)), np.full((4, 3), 50.0), 100, 0).sizes.all()


@given(st.integers(0, 999), st.integers(2, 60), st.integers(1, 5))
def test_wards_joins_match_scipy_on_repeated_rows(seed, n_rows, width):
    points = cloud(seed, n_rows, width)
    heights = linkage(np.repeat(points.coordinates, points.weights.astype(int), 0), "ward")[:, 2]
    costs = ward_joins(points.coordinates, points.weights)[1]
    assert_allclose(costs, heights[-len(costs) :] ** 2 / 2)


def test_wards_joins_survive_ties():
    grid = np.random.default_rng(0).integers(3, size=(400, 3)) / 10
    costs = ward_joins(grid, np.ones(400))[1]
    assert costs.sum() == pytest.approx(((grid - grid.mean(0)) ** 2).sum())


def test_distances_to_anchors_follow_the_formula():
    anchors, points = cloud(0, 1300).coordinates, cloud(1).coordinates
    owners = np.minimum(np.arange(1300) % 7, 2)
    plain = cdist(points, anchors, "sqeuclidean")
    expected = np.column_stack([plain[:, owners == c].min(1) for c in range(3)])
    assert_allclose(Anchors(anchors, owners, anchors[:3]).squares(points), expected)


def test_agglomerative_labels_are_the_cut_of_wards_tree():
    table = planted(300)[0]
    model = EmbeddingClustering(7, algorithm="agglomerative", random_state=0).fit(table)
    expected = AgglomerativeClustering(7).fit_predict(model.embedding_.transform(table))
    assert adjusted_rand_score(model.labels_, expected) == 1


def test_medoids_are_rows_and_the_inertia_sums_distances():
    table = planted()[0]
    model = EmbeddingClustering(3, algorithm="kmedoids", random_state=0).fit(table)
    assert_allclose(model.transform(table).min(0), 0, atol=1e-12)
    assert model.inertia_ == pytest.approx(model.transform(table).min(1).sum())


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_planted_groups_are_real_stable_and_predicted(algorithm, no_warnings):
    table, _ = planted(missing=0.03)
    model = EmbeddingClustering(3, algorithm=algorithm, random_state=0).fit(table)
    assert model.has_clusters_
    assert model.cluster_stability_.min() > 0.95
    assert model.confidence_.mean() > 0.95
    expected = silhouette_score(model.embedding_.transform(table), model.labels_)
    assert model.scores_ == {3: pytest.approx(expected)}
    new, groups = planted(seed=1)
    assert adjusted_rand_score(model.predict(new), groups) > 0.9


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_clusters_that_split_a_group_are_less_stable(algorithm):
    random = np.random.default_rng(0)
    table = random.normal(size=(300, 6)) + 9 * (np.arange(300) < 60)[:, None]
    model = EmbeddingClustering(6, algorithm=algorithm, random_state=0).fit(table)
    assert model.cluster_stability_.min() < 0.8


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_confidence_is_low_between_clusters(algorithm):
    random = np.random.default_rng(0)
    table = random.normal(size=(400, 3)) + 3 * (np.arange(400) % 2)[:, None]
    model = EmbeddingClustering(2, algorithm=algorithm, random_state=0).fit(table)
    memberships = model.predict_proba(table)
    assert_allclose(memberships.sum(1), 1)
    assert_allclose(memberships[np.arange(400), model.labels_], model.confidence_)
    along = model.predict_proba(np.linspace([0, 0, 0], [3, 3, 3], 201)).max(1)
    assert along.min() < 0.7 < 0.95 < along[[0, -1]].min()


@pytest.mark.parametrize("algorithm", ["kmedoids", "agglomerative"])
def test_a_large_table_is_sampled_with_a_warning(algorithm, monkeypatch):
    from hetmix.cluster._embedding.algorithms import SEARCHES

    monkeypatch.setattr(SEARCHES[algorithm], "sample_rows", 200)
    table, groups = planted(900)
    with pytest.warns(HetmixWarning, match="sample of 200 of the 900 rows"):
        model = EmbeddingClustering(3, algorithm=algorithm, random_state=0).fit(table)
    assert adjusted_rand_score(model.labels_, groups) > 0.9


@pytest.mark.parametrize("make", [independent, one_blob])
@pytest.mark.parametrize(("n_rows", "seed"), [(60, 0), (300, 1), (300, 2), (3000, 3)])
def test_tables_without_clusters_say_so(make, n_rows, seed):
    model = EmbeddingClustering(max_clusters=4, n_init=2, random_state=0)
    with pytest.warns(HetmixWarning, match="no real clusters"):
        assert not model.fit(make(n_rows, seed)).has_clusters_


def test_one_column_with_two_peaks_has_clusters(no_warnings):
    values = np.random.default_rng(0).normal([0, 6], size=(100, 2)).reshape(-1, 1)
    assert EmbeddingClustering(random_state=0).fit(values).has_clusters_


def test_a_given_embedding_is_used_and_left_unfitted():
    embedding = GraphSpectralEmbedding(2)
    model = EmbeddingClustering(3, embedding=embedding, random_state=0).fit(planted()[0])
    assert model.embedding_.n_components_ == 2
    assert not hasattr(embedding, "n_components_")
    with pytest.raises(HetmixError, match="one of hetmix's embeddings"):
        EmbeddingClustering(embedding=KMeans()).fit(planted()[0])


@pytest.mark.parametrize("shape", [(0, 3), (1, 1), (1300, 5)])
def test_squared_distances_are_the_formula(shape):
    random = np.random.default_rng(0)
    points = random.normal(size=shape)
    centres = random.normal(size=(4, shape[1]))
    expected = ((points[:, None] - centres) ** 2).sum(2)
    np.testing.assert_allclose(squared_distances(points, centres), expected)
