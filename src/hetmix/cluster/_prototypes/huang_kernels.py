"""Huang's (1998) k-prototypes, which moves one row at a time.

The arrays are those of `kernels`. `units` has each column's factor, the numbers'
first, and `levels[j]` the bounds of the slots of nominal column j's real levels.
"""

import numpy as np

from hetmix._utils import (
    FloatMatrix,
    FloatVector,
    IntMatrix,
    IntVector,
    bare_kernel,
    subroutine,
)

# Rows whose costs are computed together, so that the loops vectorise.
_TILE = 256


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
    scratch = np.bincount(labels, minlength=len(means)), np.empty((len(means), _TILE))
    safe = np.full(len(labels), -np.inf)
    clusters = labels, moments, counts, means, modes
    return _move_rows(numbers, cells, units, levels, weights, *clusters, max_iter, safe, *scratch)


@bare_kernel
def _move_rows(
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
    safe: FloatVector,
    sizes: IntVector,
    costs: FloatMatrix,
) -> int:
    # Square roots of costs obey the triangle inequality, so row i cannot change cluster until the
    # centres' total movement, `drift`, reaches `safe[i]`.
    drift = 0.0
    for n_iter in range(1, max_iter + 1):
        n_moved = 0
        for start in range(0, len(labels), _TILE):
            stop = min(start + _TILE, len(labels))
            n_unsafe = 0
            for i in range(start, stop):
                n_unsafe += safe[i] <= drift
            if n_unsafe > _TILE // 4:  # costs are far cheaper by the tile
                _fill(numbers, cells, units, levels, means, modes, start, stop - start, costs)
                for i in range(start, stop):
                    old = labels[i]
                    other = np.inf
                    for c in range(len(means)):
                        other = min(other, np.inf if c == old else costs[c, i - start])
                    safe[i] = drift + np.sqrt(other) - np.sqrt(costs[old, i - start])
            for i in range(start, stop):
                old = labels[i]
                if safe[i] > drift or sizes[old] == 1:
                    continue
                new = _nearest(numbers, cells, units, levels, means, modes, i)
                if new == old:
                    continue
                labels[i] = new
                safe[i] = -np.inf
                n_moved = n_moved + 1
                for c, sign in ((new, 1), (old, -1)):
                    sizes[c] += sign
                    weight = sign * weights[i]
                    squared_shift = _shift(numbers[:, i], units, weight, moments[c], means[c])
                    squared_shift += _recount(
                        cells[:, i], units, levels, weight, counts[c], modes[c]
                    )
                    drift += np.sqrt(squared_shift)
        if n_moved == 0:
            return n_iter
    return max_iter


@subroutine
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
    for c in range(len(means)):
        costs = out[c, :n_rows]
        for i in range(n_rows):
            costs[i] = 0
        for j in range(len(numbers)):
            values = numbers[j, start:]
            mean = means[c, j]
            unit = units[j]
            for i in range(len(costs)):
                difference = values[i] - mean
                cost = unit * difference * difference
                costs[i] += cost if difference == difference else 0.0
        for j in range(len(cells)):
            slots = cells[j, start:]
            unit = units[len(numbers) + j]
            mode = np.uint32(modes[c, j])
            if_missing = np.uint32(levels[j, 0] - 1)
            for i in range(len(costs)):
                costs[i] += unit if (slots[i] != mode) & (slots[i] != if_missing) else 0.0


@subroutine
def _nearest(
    numbers: FloatMatrix,
    cells: IntMatrix,
    units: FloatVector,
    levels: IntMatrix,
    means: FloatMatrix,
    modes: IntMatrix,
    i: int,
) -> int:
    nearest = 0
    least = np.inf
    for c in range(len(means)):
        cost = 0.0
        for j in range(len(numbers)):
            difference = numbers[j, i] - means[c, j]
            cost += units[j] * difference * difference if difference == difference else 0.0
        for j in range(len(cells)):
            slot = np.int64(cells[j, i])
            cost += units[len(numbers) + j] * ((slot != modes[c, j]) & (slot != levels[j, 0] - 1))
        if cost < least:
            nearest = c
            least = cost
    return nearest


@subroutine
def _shift(
    row: FloatVector, units: FloatVector, weight: float, sums: FloatMatrix, means: FloatVector
) -> float:
    """Add a row's numbers to a cluster, and return the squared shift of its mean."""
    squared_shift = 0.0
    for j in range(len(row)):
        if not np.isnan(row[j]):
            sums[j, 0] += weight
            sums[j, 1] += weight * row[j]
            if sums[j, 0] > 1e-9 * abs(weight):  # or only rounding is left of the weight
                mean = sums[j, 1] / sums[j, 0]
                squared_shift = squared_shift + units[j] * (mean - means[j]) ** 2
                means[j] = mean
    return squared_shift


@subroutine
def _recount(
    row: IntVector,
    units: FloatVector,
    levels: IntMatrix,
    weight: float,
    counts: FloatVector,
    modes: IntVector,
) -> float:
    """Add a row's levels to a cluster, and give the cost of the modes that change."""
    squared_shift = 0.0
    for j in range(len(row)):
        slot = np.int64(row[j])
        mode = modes[j]
        first = levels[j, 0]
        end = levels[j, 1]
        counts[slot] += weight
        if slot == mode and weight < 0:
            for other in range(end - 1, first - 1, -1):
                if counts[other] >= counts[modes[j]]:
                    modes[j] = other
        elif slot >= first and counts[slot] > counts[mode]:
            modes[j] = slot
        squared_shift += units[len(units) - len(row) + j] * (modes[j] != mode)
    return squared_shift
