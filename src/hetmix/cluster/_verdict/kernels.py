"""The k-means search that is run on the real rows and on each null sample."""

import numpy as np

from hetmix._utils import FloatMatrix, FloatVector, IntVector, bare_kernel, subroutine

# The most Lloyd iterations for each k. The search runs on every null sample, so must be quick.
_MAX_ITER = 10


def split_in_turn(axes: FloatMatrix, costs: FloatVector, silhouettes: FloatVector) -> None:
    """Run k-means for k = 2, 3, ..., starting each by splitting a cluster of the previous result.

    `axes` has a line for each coordinate. Entry k of `costs` becomes the sum of squares, and that
    of `silhouettes` the mean of 1 - a / b for the distances a and b to the two nearest centres.
    """
    (width, n_rows) = axes.shape
    most = len(costs)
    centres = np.zeros((most, width))
    labels = np.zeros(n_rows, np.int64)
    scratch = np.empty((3, n_rows)), np.empty((most, width + 1)), np.empty((3, width))
    _search(axes, costs, silhouettes, centres, labels, *scratch, np.empty((most, width, width)))


@bare_kernel
def _search(
    axes: FloatMatrix,
    costs: FloatVector,
    silhouettes: FloatVector,
    centres: FloatMatrix,
    labels: IntVector,
    by_row: FloatMatrix,
    sums: FloatMatrix,
    by_axis: FloatMatrix,
    scatters: np.ndarray,
) -> None:
    (width, n_rows) = axes.shape
    least = by_row[0]
    second = by_row[1]
    squares = by_row[2]
    _move(axes, labels, centres, sums, 1)
    for k in range(2, len(costs)):
        _split(axes, labels, centres, sums, by_axis, scatters, k - 1)
        before = np.inf
        for _ in range(_MAX_ITER):
            for i in range(n_rows):
                least[i] = second[i] = np.inf
            for c in range(k):
                for i in range(n_rows):
                    squares[i] = 0
                for j in range(width):
                    axis = axes[j]
                    centre = centres[c, j]
                    for i in range(n_rows):
                        squares[i] += (axis[i] - centre) ** 2
                for i in range(n_rows):
                    second[i] = min(second[i], max(squares[i], least[i]))
                    labels[i] = c if squares[i] < least[i] else labels[i]
                    least[i] = min(squares[i], least[i])
            _move(axes, labels, centres, sums, k)
            cost = 0.0
            for i in range(n_rows):
                cost += least[i]
            costs[k] = cost
            if cost >= before * (1 - 2e-3):
                break
            before = cost
        total = 0.0
        for i in range(n_rows):
            total += 1 - np.sqrt((least[i] + 1e-20) / (second[i] + 1e-20))
        silhouettes[k] = total / n_rows


@subroutine
def _move(
    axes: FloatMatrix, labels: IntVector, centres: FloatMatrix, sums: FloatMatrix, k: int
) -> None:
    """Put each of the first k centres at the mean of its rows. `sums` ends in their count."""
    for c in range(k):
        for j in range(len(axes) + 1):
            sums[c, j] = 0
    for i in range(len(labels)):
        cluster_sums = sums[labels[i]]
        for j in range(len(axes)):
            cluster_sums[j] += axes[j, i]
        cluster_sums[-1] += 1
    for c in range(k):
        for j in range(len(axes) if sums[c, -1] else 0):
            centres[c, j] = sums[c, j] / sums[c, -1]


@subroutine
def _split(
    axes: FloatMatrix,
    labels: IntVector,
    centres: FloatMatrix,
    sums: FloatMatrix,
    scratch: FloatMatrix,
    scatters: np.ndarray,
    k: int,
) -> None:
    """Make centre k by halving the cluster whose scatter has the highest eigenvalue."""
    width = len(axes)
    offsets = scratch[0]
    axis = scratch[1]
    image = scratch[2]
    for c in range(k):
        for a in range(width):
            for b in range(width):
                scatters[c, a, b] = 0
    for i in range(len(labels)):
        c = labels[i]
        for a in range(width):
            offsets[a] = axes[a, i] - centres[c, a]
        for a in range(width):
            for b in range(width):
                scatters[c, a, b] += offsets[a] * offsets[b]
    best = 0
    highest = -1.0
    for c in range(k):
        value = 0.0
        for a in range(width):
            axis[a] = 1 / (1 + a)
        for _ in range(20):  # the power method
            value = 0.0
            for a in range(width):
                image[a] = 0
                for b in range(width):
                    image[a] += scatters[c, a, b] * axis[b]
                value += image[a] ** 2
            value = np.sqrt(value) + 1e-100
            for a in range(width):
                axis[a] = image[a] / value
        if value > highest:
            best = c
            highest = value
            for a in range(width):
                offsets[a] = 0.8 * axis[a] * np.sqrt(value / max(sums[c, -1], 1.0))
    for a in range(width):
        centres[k, a] = centres[best, a] + offsets[a]
        centres[best, a] -= offsets[a]
