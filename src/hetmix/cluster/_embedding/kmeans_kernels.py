"""The inner loops of weighted k-means."""

import numpy as np

from hetmix._utils import FloatMatrix, FloatVector, IntVector, bare_kernel

# This many points stay in the cache while every centre is compared with them.
_BAND = 512


@bare_kernel
def assign(
    points: FloatMatrix,
    weights: FloatVector,
    centres: FloatMatrix,
    labels: IntVector,
    squares: FloatVector,
    sums: FloatMatrix,
) -> None:
    """Fill each point's nearest centre and squared distance, and add it to that centre's sums.

    The last column of `sums` collects the weight.
    """
    width = points.shape[1]
    for i in range(len(points)):
        point = points[i]
        nearest = 0
        least = np.inf
        for c in range(len(centres)):
            centre = centres[c]
            square = 0.0
            for k in range(width):
                square += (point[k] - centre[k]) ** 2
            if square < least:
                nearest = c
                least = square
        labels[i] = nearest
        squares[i] = least
        target = sums[nearest]
        weight = weights[i]
        for k in range(width):
            target[k] += weight * point[k]
        target[width] += weight


@bare_kernel
def fill_squares(points: FloatMatrix, centres: FloatMatrix, out: FloatMatrix) -> None:
    """Fill `out[c, i]` with the squared distance from centre c to point i."""
    for start in range(0, len(points), _BAND):
        band = points[start : start + _BAND]
        for c in range(len(centres)):
            centre = centres[c]
            squares = out[c, start : start + _BAND]
            for i in range(len(band)):
                square = 0.0
                for k in range(len(centre)):
                    square += (band[i, k] - centre[k]) ** 2
                squares[i] = square


def spread_starts(
    points: FloatMatrix, weights: FloatVector, draws: FloatMatrix, chosen: IntVector
) -> None:
    """Greedy k-means++ (Arthur and Vassilvitskii 2007).

    Row c of `draws` holds uniform numbers, one for each candidate for centre c.
    """
    _spread(points, weights, draws, chosen, np.ones((4, len(points))))


@bare_kernel
def _spread(
    points: FloatMatrix,
    weights: FloatVector,
    draws: FloatMatrix,
    chosen: IntVector,
    scratch: FloatMatrix,
) -> None:
    n_points, width = points.shape
    squares = scratch[0]
    trial = scratch[1]
    best = scratch[2]
    cumulative = scratch[3]
    for c in range(len(draws)):
        total = 0.0
        for i in range(n_points):
            total += weights[i] * squares[i]
            cumulative[i] = total
        least = np.inf
        for candidate in range(1 if c == 0 else draws.shape[1]):
            pick = 0
            while pick < n_points - 1 and cumulative[pick] <= draws[c, candidate] * total:
                pick += 1
            cost = 0.0
            for i in range(n_points):
                square = 0.0
                for k in range(width):
                    square += (points[i, k] - points[pick, k]) ** 2
                trial[i] = square if c == 0 else min(square, squares[i])
                cost += weights[i] * trial[i]
            if cost < least * (1 - 1e-10):
                least = cost
                chosen[c] = pick
                best, trial = trial, best
        squares, best = best, squares
