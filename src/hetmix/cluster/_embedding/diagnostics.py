"""Silhouettes and bootstrap stability of clusters in an embedding, on a sample."""

import numpy as np

from hetmix._table import Table
from hetmix._utils import FloatVector, IntVector
from hetmix.cluster._choose import SCORED_ROWS, mean_silhouettes, score_counts
from hetmix.cluster._embedding.algorithms import Anchors, ClusterSearch
from hetmix.cluster._embedding.kmeans import WeightedPoints, distance_matrix
from hetmix.cluster._stability import cluster_stability


def silhouette_by_count(
    counts: list[int], search: ClusterSearch, n_init: int, seed: int
) -> dict[int, float]:
    """The mean silhouette of a clustering of the sample, for each k in `counts`."""
    points = search.points
    order = np.random.default_rng(seed).permutation(len(points))
    scored = points.take(order[:SCORED_ROWS])
    if search.trial_rows is not None:
        search = type(search)(points.take(order[: search.trial_rows]))

    def label(k: int) -> IntVector:
        return search.run(k, n_init, seed).anchors.labels(scored.coordinates)

    distances = distance_matrix(scored.coordinates)
    return score_counts(counts, label, distances, scored.weights)


def silhouette_of(points: WeightedPoints, labels: IntVector, seed: int) -> float:
    positions = np.random.default_rng(seed).permutation(len(points))[:SCORED_ROWS]
    distances = distance_matrix(points.coordinates[positions])
    return mean_silhouettes(distances, [labels[positions]], points.weights[positions])[0]


def stabilities(
    kind: type[ClusterSearch],
    sample: Table,
    points: WeightedPoints,
    anchors: Anchors,
    n_init: int,
    seed: int,
) -> FloatVector:
    """Each cluster's bootstrap stability, from refits of the algorithm `kind` on a subsample."""
    k = len(anchors.centres)
    labels = anchors.labels(points.coordinates)
    positions = np.sort(np.random.default_rng(seed).permutation(len(labels))[: kind.refit_rows])
    search = kind(points.take(positions))

    def relabel(weights: FloatVector, seed: int) -> IntVector:
        result = search.run(k, min(n_init, 4), seed, weights)
        return result.anchors.labels(search.points.coordinates)

    return cluster_stability(sample.take(positions), labels[positions], k, relabel, seed)
