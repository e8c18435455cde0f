"""The inner loops of the prototype methods.

Rows are the columns of `numbers` (NaN for a missing value) and of `cells`, which holds each level's
slot.
"""

import numpy as np

from hetmix._utils import FloatMatrix, FloatVector, IntMatrix, IntVector, bare_kernel, kernel

# Up to here, a vectorised sweep for each cluster beats one sweep that scatters.
_FEW_CLUSTERS = 8


@bare_kernel
def fill_costs(
    numbers: FloatMatrix,
    cells: IntMatrix,
    start: int,
    means: FloatMatrix,
    factors: FloatMatrix,
    missing_costs: FloatMatrix,
    slot_costs: FloatMatrix,
    offsets: FloatVector,
    soft_share: float,
    out: FloatMatrix,
) -> None:
    """Fill `out[c, i]` with the cost of row `start + i` in cluster c. See `Prototypes`."""
    n_clusters, n_rows = out.shape
    for c in range(n_clusters):
        for i in range(n_rows):
            out[c, i] = 0
    for j in range(len(numbers)):
        values = numbers[j, start:]
        for c in range(n_clusters):
            costs = out[c]
            mean = means[c, j]
            factor = factors[c, j]
            missing_cost = missing_costs[c, j]
            for i in range(n_rows):
                difference = values[i] - mean
                cost = factor * difference * difference
                costs[i] += cost if difference == difference else missing_cost
    if soft_share > 0:
        for i in range(n_rows):
            least = np.inf
            total = 0.0
            for c in range(n_clusters):
                least = min(least, out[c, i])
            for c in range(n_clusters):
                out[c, i] = np.exp((least - out[c, i]) / 2)
                total += out[c, i]
            for c in range(n_clusters):
                out[c, i] = soft_share * (1 - out[c, i] / total)
    for c in range(n_clusters):
        costs = out[c]
        of_slot = slot_costs[c]
        for j in range(0, len(cells) - 1, 2):  # in pairs, since writing is the slow part
            first, second = cells[j, start:], cells[j + 1, start:]
            for i in range(n_rows):
                costs[i] += of_slot[first[i]] + of_slot[second[i]]
        if len(cells) % 2:
            last = cells[-1, start:]
            for i in range(n_rows):
                costs[i] += of_slot[last[i]]
        for i in range(n_rows):
            costs[i] += offsets[c]


@bare_kernel
def take_least(costs: FloatMatrix, labels: IntVector, least: FloatVector) -> None:
    """Fill each row's first cluster of least cost, and that cost."""
    for i in range(len(labels)):
        labels[i] = 0
        least[i] = np.inf
    for c in range(len(costs)):
        offered = costs[c]
        for i in range(len(labels)):
            # Arithmetic in the place of a branch, which would become a slow masked store.
            labels[i] = max(labels[i], c * (offered[i] < least[i]))
            least[i] = min(least[i], offered[i])


@kernel
def add_rows(
    numbers: FloatMatrix,
    cells: IntMatrix,
    start: int,
    weights: FloatVector,
    labels: IntVector,
    moments: np.ndarray,
    counts: FloatMatrix,
) -> None:
    """Add the rows from `start` on to their clusters' sums.

    `moments[c, j]` holds the weight that is present, the sum and the sum of squares.
    """
    # Unsigned positions spare the check for counting from the end.
    first = np.uint64(start)
    n_rows = np.uint64(len(labels))
    for i in range(n_rows):
        c = np.uint64(labels[i])
        weight = weights[i]
        for j in range(len(cells)):
            counts[c, cells[j, first + i]] += weight
    if len(moments) > _FEW_CLUSTERS:
        for i in range(n_rows):
            for j in range(len(numbers)):
                value = numbers[j, first + i]
                if value == value:
                    moments[labels[i], j, 0] += weights[i]
                    moments[labels[i], j, 1] += weights[i] * value
                    moments[labels[i], j, 2] += weights[i] * value * value
        return
    for cluster in range(len(moments)):
        cluster_weights = weights * (labels == cluster)
        for j in range(len(numbers)):
            present = 0.0
            total = 0.0
            squares = 0.0
            for i in range(n_rows):
                value = numbers[j, first + i]
                weight = cluster_weights[i]
                weight, value = (weight, value) if value == value else (0.0, 0.0)
                present += weight
                total += weight * value
                squares += weight * value * value
            moments[cluster, j, 0] += present
            moments[cluster, j, 1] += total
            moments[cluster, j, 2] += squares
