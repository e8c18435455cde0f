"""Huang's (1998) k-prototypes, which moves one row at a time.

The arrays are those of `_prototype_kernels`. `units` has each column's factor, the numbers'
first, and `levels[j]` the bounds of the slots of nominal column j's real levels.
"""

import numpy as np

from hetmix._utils import FloatMatrix, FloatVector, IntMatrix, IntVector, kernel

_TILE = 256


@kernel
def move_rows(
    numbers: FloatMatrix,
    cells: IntMatrix,
    units: FloatVector,
    levels: IntMatrix,
    weights: FloatVector,
    labels: IntVector,
    moments: np.ndarray,
    counts: FloatMatrix,
    means: FloatMatrix,
    modes: IntMatrix,
    max_iter: int,
) -> int:
    """Move each row to its nearest centre and update both centres at once, until none moves.

    The arguments from `labels` to `modes` describe the clusters, and are kept up to date. Gives
    the number of passes.
    """
    sizes = np.bincount(labels, minlength=len(means))
    costs = np.empty((len(means), _TILE))
    for n_iter in range(1, max_iter + 1):
        n_moved = 0
        for start in range(0, len(labels), _TILE):
            # Costs are far cheaper by the tile. Their roots obey the triangle inequality, so a
            # row stays if its margin exceeds the way that the centres have gone since.
            n_rows, drift = min(_TILE, len(labels) - start), 0.0
            _fill(numbers, cells, units, levels, means, modes, start, n_rows, costs)
            for i in range(start, start + n_rows):
                old, other = labels[i], np.inf
                for c in range(len(means)):
                    other = min(other, np.inf if c == old else costs[c, i - start])
                if np.sqrt(other) - np.sqrt(costs[old, i - start]) > drift or sizes[old] == 1:
                    continue
                new = _nearest(numbers, cells, units, levels, means, modes, i)
                if new == old:
                    continue
                labels[i], n_moved = new, n_moved + 1
                for c, sign in ((new, 1), (old, -1)):
                    sizes[c] += sign
                    weight = sign * weights[i]
                    way = _shift(numbers[:, i], units, weight, moments[c], means[c])
                    way += _recount(cells[:, i], units, levels, weight, counts[c], modes[c])
                    drift += np.sqrt(way)
        if n_moved == 0:
            return n_iter
    return max_iter


@kernel
def _fill(
    numbers: FloatMatrix,
    cells: IntMatrix,
    units: FloatVector,
    levels: IntMatrix,
    means: FloatMatrix,
    modes: IntMatrix,
    start: int,
    n_rows: int,
    out: FloatMatrix,
) -> None:
    first, count = np.uint64(start), np.uint64(n_rows)
    out[:] = 0
    for c in range(len(means)):
        for j in range(len(numbers)):
            mean, unit = means[c, j], units[j]
            for i in range(count):
                difference = numbers[j, first + i] - mean
                cost = unit * difference * difference
                out[c, i] += cost if difference == difference else 0.0
        for j in range(len(cells)):
            mode, if_missing, unit = modes[c, j], levels[j, 0] - 1, units[len(numbers) + j]
            for i in range(count):
                slot = np.int64(cells[j, first + i])
                out[c, i] += unit if (slot != mode) & (slot != if_missing) else 0.0


@kernel
def _nearest(
    numbers: FloatMatrix,
    cells: IntMatrix,
    units: FloatVector,
    levels: IntMatrix,
    means: FloatMatrix,
    modes: IntMatrix,
    i: int,
) -> int:
    nearest, least = 0, np.inf
    for c in range(len(means)):
        cost = 0.0
        for j in range(len(numbers)):
            difference = numbers[j, i] - means[c, j]
            cost += units[j] * difference * difference if difference == difference else 0.0
        for j in range(len(cells)):
            slot = np.int64(cells[j, i])
            cost += units[len(numbers) + j] * ((slot != modes[c, j]) & (slot != levels[j, 0] - 1))
        if cost < least:
            nearest, least = c, cost
    return nearest


@kernel
def _shift(
    row: FloatVector, units: FloatVector, weight: float, sums: FloatMatrix, means: FloatVector
) -> float:
    """Add a row's numbers to a cluster, and give the squared way that its mean goes."""
    way = 0.0
    for j in range(len(row)):
        if not np.isnan(row[j]):
            sums[j, 0] += weight
            sums[j, 1] += weight * row[j]
            if sums[j, 0] > 1e-9 * abs(weight):  # or only rounding is left of the weight
                mean = sums[j, 1] / sums[j, 0]
                way, means[j] = way + units[j] * (mean - means[j]) ** 2, mean
    return way


@kernel
def _recount(
    row: IntVector,
    units: FloatVector,
    levels: IntMatrix,
    weight: float,
    counts: FloatVector,
    modes: IntVector,
) -> float:
    """Add a row's levels to a cluster, and give the cost of the modes that change."""
    way = 0.0
    for j in range(len(row)):
        slot, mode, first, end = np.int64(row[j]), modes[j], levels[j, 0], levels[j, 1]
        counts[slot] += weight
        if slot == mode and weight < 0:
            for other in range(end - 1, first - 1, -1):
                if counts[other] >= counts[modes[j]]:
                    modes[j] = other
        elif slot >= first and counts[slot] > counts[mode]:
            modes[j] = slot
        way += units[len(units) - len(row) + j] * (modes[j] != mode)
    return way
