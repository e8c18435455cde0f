"""Choose the number of clusters."""

from collections.abc import Callable, Sequence

import numpy as np

from hetmix._utils import FloatMatrix, FloatVector, IntVector, in_threads, stage
from hetmix.metrics import silhouettes

# The silhouette needs all distances, so it is scored on at most this many rows.
SCORED_ROWS = 2000


def silhouette(distances: FloatMatrix, labels: IntVector, weights: FloatVector) -> float:
    """The weighted mean silhouette (Rousseeuw 1987). A cluster of one row scores 0."""
    labels = np.unique(labels, return_inverse=True)[1]
    if labels.max() == 0:
        return 0.0
    members = (labels[:, None] == np.arange(labels.max() + 1)) * weights[:, None]
    scores = silhouettes(distances @ members, labels, members.sum(0), weights.min())
    return float(np.average(scores, weights=weights))


def score_counts(
    counts: Sequence[int],
    label: Callable[[int], IntVector],
    distances: FloatMatrix,
    weights: FloatVector,
) -> dict[int, float]:
    """The mean silhouette for each k in `counts`, where `label(k)` clusters the scored rows."""
    scores = {}
    with stage("Choosing the number of clusters", len(counts)) as advance:
        labelings = in_threads(label, counts, worth=len(weights) > 1000)
        for k, labels in zip(counts, labelings, strict=True):
            scores[k] = silhouette(distances, labels, weights)
            advance()
    return scores


def best_count(scores: dict[int, float]) -> int:
    """The k with the highest score; among equals, the smallest."""
    return max(sorted(scores), key=lambda k: round(scores[k], 9))
