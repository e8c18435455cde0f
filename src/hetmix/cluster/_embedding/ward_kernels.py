"""The inner loops of Ward's clustering. Their points are columns, so that the loops vectorise."""

import numpy as np

from hetmix._utils import FloatMatrix, FloatVector, IntMatrix, IntVector, kernel, subroutine

# This many columns stay in the cache while every point is compared with them.
_TILE = 512


@kernel
def join_pairs(
    means: FloatMatrix, weights: FloatVector, pairs: IntMatrix, costs: FloatVector
) -> None:
    """Ward's tree by the nearest-neighbour chain (Murtagh 1983), in linear memory.

    Join m unites the clusters of the two points `pairs[m]`, and adds `costs[m]` to the sum of
    squares. The joins are not in order of cost. `means` and `weights` are overwritten.
    """
    n_open = len(weights)
    members = np.arange(n_open)
    increases = np.empty(n_open)
    chain = np.zeros(n_open + 1, np.int64)
    length = 0
    for join in range(len(pairs)):
        if length == 0:
            chain[0] = 0
            length = 1
        while True:
            a = chain[length - 1]
            _squares(means[:, a].copy(), means, 0, increases[:n_open])
            weight = weights[a]
            for other in range(n_open):
                increases[other] *= weight * weights[other] / (weight + weights[other])
            increases[chain[: length - 1][:-1]] = (
                np.inf
            )  # or rounding could close the chain to a loop
            increases[a] = np.inf
            b = _least(increases[:n_open])
            if length > 1 and increases[chain[length - 2]] <= increases[b]:
                b = chain[length - 2]
                length = length - 2
                break
            chain[length] = b
            length = length + 1
        pairs[join, 0] = members[a]
        pairs[join, 1] = members[b]
        costs[join] = increases[b]
        a, b = min(a, b), max(a, b)
        n_open -= 1
        share = weights[b] / (weights[a] + weights[b])
        for axis in range(len(means)):
            means[axis, a] += share * (means[axis, b] - means[axis, a])
            means[axis, b] = means[axis, n_open]  # the last open cluster fills the hole
        weights[a] += weights[b]
        weights[b] = weights[n_open]
        members[b] = members[n_open]
        for link in range(length):
            if chain[link] == n_open:
                chain[link] = b


@kernel
def least_squares(
    points: FloatMatrix, anchors: FloatMatrix, bounds: IntVector, out: FloatMatrix
) -> None:
    """Fill `out[i, c]` with the least squared distance from row i of `points` to cluster c.

    Cluster c owns the columns of `anchors` from `bounds[c]` to `bounds[c + 1]`.
    """
    buffer = np.empty(_TILE)
    out[:] = np.inf
    for c in range(len(bounds) - 1):
        for start in range(bounds[c], bounds[c + 1], _TILE):
            squares = buffer[: min(_TILE, bounds[c + 1] - start)]
            for i in range(len(points)):
                _squares(points[i], anchors, start, squares)
                out[i, c] = min(out[i, c], squares[_least(squares)])


@kernel
def _squares(point: FloatVector, columns: FloatMatrix, start: int, out: FloatVector) -> None:
    out[:] = 0
    for axis in range(len(point)):
        value = point[axis]
        others = columns[axis, start:]
        for j in range(len(out)):
            out[j] += (others[j] - value) ** 2


@subroutine
def _least(values: FloatVector) -> int:
    """The index of the minimum: `argmin` without its slow handling of NaN."""
    index = 0
    least = np.inf
    for j in range(len(values)):
        if values[j] < least:
            index = j
            least = values[j]
    return index
