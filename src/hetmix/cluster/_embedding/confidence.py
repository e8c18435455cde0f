"""Membership probabilities, under spherical Gaussian clusters with a common variance."""

import numpy as np

from hetmix._utils import FloatMatrix, IntVector
from hetmix.cluster._embedding.kmeans import WeightedPoints

# Only pairs among this many centres are used, since their number grows quadratically.
_MAX_CENTRES = 100


def spread_between(points: WeightedPoints, labels: IntVector, centres: FloatMatrix) -> float:
    """The mean within-cluster variance along the directions between pairs of centres.

    Variance in other directions cannot confuse two clusters.
    """
    first, second = np.triu_indices(min(len(centres), _MAX_CENTRES), 1)
    lines = centres[first] - centres[second]
    lines /= np.maximum(np.linalg.norm(lines, axis=1, keepdims=True), 1e-300)
    residuals = points.coordinates - centres[labels]
    covariance = (residuals.T * points.weights) @ residuals / points.weights.sum()
    return max(float(((lines @ covariance) * lines).sum()) / max(len(lines), 1), 1e-24)


def memberships(squares: FloatMatrix, variance: float) -> FloatMatrix:
    """The probability of each cluster, from a row's squared distance to each."""
    odds = np.exp((squares.min(1, keepdims=True) - squares) / (2 * variance))
    return np.asarray(odds / odds.sum(1, keepdims=True))
