"""The inner loops of weighted k-medoids: FasterPAM (Schubert and Rousseeuw 2021)."""

import numpy as np

from hetmix._utils import FloatMatrix, FloatVector, IntVector, kernel, subroutine

# Each medoid has this many sums, so that no addition waits for the one before it.
_N_LANES = 8


@kernel
def swap_medoids(
    distances: FloatMatrix,
    weights: FloatVector,
    candidates: IntVector,
    medoids: IntVector,
    max_iter: int,
) -> tuple[float, int, bool]:
    """Swap `medoids` for candidates while that lowers the weighted distance to the nearest.

    Gives that sum, the number of passes over the candidates, and whether no swap was left.
    """
    n_rows = len(weights)
    nearest = np.zeros(n_rows, np.uint32)
    first = np.empty(n_rows)
    second = np.empty(n_rows)
    losses = np.empty(n_rows)
    for row in range(n_rows):
        nearest[row], first[row], second[row] = _two_nearest(distances, medoids, row)
    cost = (weights * first).sum()
    removals = np.empty(len(medoids))
    lanes = np.empty((len(medoids), _N_LANES))
    n_tried = 0
    n_failed = 0
    while n_failed < len(candidates) and n_tried < max_iter * len(candidates):
        candidate = candidates[n_tried % len(candidates)]
        n_tried = n_tried + 1
        n_failed = n_failed + 1
        # One sweep gives the gain from adding the candidate, and the loss from then removing
        # each medoid, which falls on that medoid's own rows alone.
        offered = distances[candidate]
        gain = 0.0
        for row in range(n_rows):
            kept = min(offered[row], first[row])
            gain += weights[row] * (first[row] - kept)
            losses[row] = weights[row] * (min(offered[row], second[row]) - kept)
        lanes[:] = 0
        for row in range(np.uint64(n_rows)):
            lanes[nearest[row], row % np.uint64(_N_LANES)] += losses[row]
        for medoid in range(len(medoids)):
            removals[medoid] = lanes[medoid].sum()
        slot = removals.argmin()
        if gain - removals[slot] <= 1e-10 * cost:  # rounding must decide nothing
            continue
        removed = distances[medoids[slot]]
        medoids[slot] = candidate
        n_failed = 0
        for row in range(n_rows):
            if min(removed[row], offered[row]) <= second[row]:
                nearest[row], first[row], second[row] = _two_nearest(distances, medoids, row)
        cost = (weights * first).sum()
    return cost, -(-n_tried // len(candidates)), n_failed == len(candidates)


@subroutine
def _two_nearest(distances: FloatMatrix, medoids: IntVector, row: int) -> tuple[int, float, float]:
    nearest = 0
    first = np.inf
    second = np.inf
    for slot in range(len(medoids)):
        distance = distances[medoids[slot], row]
        if distance < first:
            nearest, first, second = slot, distance, first
        elif distance < second:
            second = distance
    return nearest, first, second
