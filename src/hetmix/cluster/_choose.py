"""Choose the number of clusters."""

from collections.abc import Callable, Sequence

import numpy as np

from hetmix._utils import FloatMatrix, FloatVector, IntVector, in_threads, track
from hetmix.metrics import silhouettes

# The silhouette needs all distances, so it is scored on at most this many rows: 32 MB.
SCORED_ROWS = 2000


def mean_silhouettes(
    distances: FloatMatrix, labelings: Sequence[IntVector], weights: FloatVector
) -> list[float]:
    """Each labelling's weighted mean silhouette (Rousseeuw 1987), from one pass over `distances`.

    A cluster of one row scores 0, as does a single cluster.
    """
    codings = [np.unique(labels, return_inverse=True)[1] for labels in labelings]
    members = [(codes == np.arange(codes.max() + 1)[:, None]) * weights for codes in codings]
    bounds = np.cumsum([len(part) for part in members])
    totals = np.split(np.vstack(members) @ distances.T, bounds[:-1])
    means = []
    for codes, part, sums in zip(codings, members, totals, strict=True):
        scores = silhouettes(sums.T, codes, part.sum(1), weights.min()) if len(part) > 1 else 0
        means.append(float((scores * weights).sum() / weights.sum()))
    return means


def score_counts(
    counts: Sequence[int],
    label: Callable[[int], IntVector],
    distances: FloatMatrix,
    weights: FloatVector,
) -> dict[int, float]:
    """The mean silhouette for each k in `counts`, where `label(k)` clusters the scored rows."""
    labelings = in_threads(label, counts, worth=len(weights) > 1000)
    tracked = list(track(labelings, "Choosing the number of clusters", len(counts)))
    return dict(zip(counts, mean_silhouettes(distances, tracked, weights), strict=True))


def best_count(scores: dict[int, float]) -> int:
    """The k with the highest score; among equals, the smallest."""
    return max(sorted(scores), key=lambda k: round(scores[k], 9))
