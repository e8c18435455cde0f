"""Judge clusters in an embedding on a sample: how well apart they lie, and how stable they are."""

import numpy as np
from scipy.spatial.distance import cdist

from hetmix._table import Table
from hetmix._utils import FloatVector, IntVector
from hetmix.cluster._choose import SCORED_ROWS, score_counts, silhouette
from hetmix.cluster._embedding.algorithms import Anchors, Search
from hetmix.cluster._embedding.kmeans import Points
from hetmix.cluster._stability import cluster_stability


def silhouette_by_count(
    counts: list[int], search: Search, n_init: int, seed: int
) -> dict[int, float]:
    """The silhouette of a trial with each of `counts` clusters."""
    points = search.points
    order = np.random.default_rng(seed).permutation(len(points))
    scored = points.take(order[:SCORED_ROWS])
    if search.trial_rows is not None:
        search = type(search)(points.take(order[: search.trial_rows]))

    def label(k: int) -> IntVector:
        return search.run(k, n_init, seed).anchors.labels(scored.coordinates)

    distances = cdist(scored.coordinates, scored.coordinates)
    return score_counts(counts, label, distances, scored.weights)


def silhouette_of(points: Points, labels: IntVector, seed: int) -> float:
    some = np.random.default_rng(seed).permutation(len(points))[:SCORED_ROWS]
    distances = cdist(points.coordinates[some], points.coordinates[some])
    return silhouette(distances, labels[some], points.weights[some])


def stabilities(
    kind: type[Search], sample: Table, points: Points, anchors: Anchors, n_init: int, seed: int
) -> FloatVector:
    k = len(anchors.centres)
    labels = anchors.labels(points.coordinates)
    some = np.sort(np.random.default_rng(seed).permutation(len(labels))[: kind.refit_rows])
    search = kind(points.take(some))

    def relabel(weights: FloatVector, seed: int) -> IntVector:
        found = search.run(k, min(n_init, 4), seed, weights)
        return found.anchors.labels(search.points.coordinates)

    return cluster_stability(sample.take(some), labels[some], k, relabel, seed)
