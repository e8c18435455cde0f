"""Compiled loops: a Gaussian's conditional means, and extremely randomised trees."""

import numpy as np

from hetmix._utils import BoolArray, FloatMatrix, FloatVector, IntMatrix, IntVector, kernel

# A block of this many rows stays in the processor's cache while it moves down a tree.
_ROWS_AT_ONCE = 64


@kernel
def condition(
    x: FloatMatrix, is_unknown: BoolArray, precision: FloatMatrix, variances: FloatMatrix
) -> None:
    """Replace the unknown entries of each row by a draw from N(0, precision⁻¹) given the others.

    They hold its standard normal noise on entry. Zeros give the conditional mean. Unless
    `variances` has no rows, it gets those entries' conditional variances.
    """
    width = x.shape[1]
    unknown = np.empty(width, np.int64)
    factor = np.empty((width, width))
    solved = np.empty(width)
    noise = np.empty(width)
    for row in range(len(x)):
        point = x[row]
        m = 0
        for j in range(width):
            if is_unknown[row, j]:
                unknown[m] = j
                noise[m] = point[j]
                point[j] = 0.0
                m += 1
        for a in range(m):  # Cholesky's factor of the unknown block, and the forward solve with it
            line = precision[unknown[a]]
            lower = factor[a]
            for b in range(a + 1):
                total = line[unknown[b]]
                upper = factor[b]
                for c in range(b):
                    total -= lower[c] * upper[c]
                lower[b] = np.sqrt(total) if a == b else total / upper[b]
            total = 0.0
            for j in range(width):
                total -= line[j] * point[j]
            for c in range(a):
                total -= lower[c] * solved[c]
            solved[a] = total / lower[a]
        for a in range(m - 1, -1, -1):
            value = (solved[a] + noise[a]) / factor[a, a]
            point[unknown[a]] = value
            for c in range(a):
                solved[c] -= factor[a, c] * value
        for a in range(m if len(variances) else 0):  # a column of the factor's inverse
            total = 0.0
            column = solved[a:]
            for b in range(m - a):
                lower = factor[a + b, a:]
                value = 1.0 * (b == 0)
                for c in range(b):
                    value -= lower[c] * column[c]
                column[b] = value / lower[b]
                total += column[b] ** 2
            variances[row, unknown[a]] = total


@kernel
def grow(
    features: FloatMatrix,
    targets: FloatMatrix,
    rows: IntVector,
    candidates: IntVector,
    n_tries: int,
    min_leaf: int,
    seed: int,
    nodes: IntMatrix,
    thresholds: FloatVector,
) -> int:
    """Grow one tree, and count its nodes. `features` has a row for each feature.

    Each split is the best of `n_tries`, by squared error: one of the `candidates` features, cut
    halfway between two of the node's rows. A node is its feature (-1 in a leaf), its first child,
    and the bounds of its part of `rows`, which are put in that order.
    """
    state = np.uint64(seed)
    d = targets.shape[1]
    total = np.empty(d)
    left = np.empty(d)
    node_targets = np.empty((d, len(rows)))
    goes_left = np.empty(len(rows))
    nodes[0, 2] = 0
    nodes[0, 3] = len(rows)
    node = 0
    n_nodes = 1
    while node < n_nodes:
        start = nodes[node, 2]
        stop = nodes[node, 3]
        part = rows[start:stop]
        size = stop - start
        best = 1e-9
        feature = -1
        threshold = 0.0
        if size >= 2 * min_leaf:
            for k in range(d):
                total[k] = 0.0
                for i in range(size):
                    node_targets[k, i] = targets[part[i], k]
                    total[k] += node_targets[k, i]
            n_tried = 0
            for _ in range(4 * n_tries):
                # Knuth's MMIX linear congruential generator. One state gives three 16-bit draws.
                state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
                choice = candidates[np.int64(state >> np.uint64(48)) % len(candidates)]
                column = features[choice]
                first = column[part[np.int64(state >> np.uint64(32)) % 65536 * size >> 16]]
                second = column[part[np.int64(state >> np.uint64(16)) % 65536 * size >> 16]]
                if abs(first - second) < 1e-6:
                    continue
                cut = 0.499 * first + 0.501 * second
                n_left = 0.0
                for i in range(size):
                    goes_left[i] = column[part[i]] < cut
                    n_left += goes_left[i]
                if min(n_left, size - n_left) < min_leaf:
                    continue
                gain = 0.0
                for k in range(d):
                    line = node_targets[k]
                    summed = 0.0
                    for i in range(size):
                        summed += line[i] * goes_left[i]
                    left[k] = summed - total[k] * n_left / size
                    gain += left[k] ** 2
                gain *= size / (n_left * (size - n_left))
                if gain > best * (1 + 1e-6):
                    best = gain
                    feature = choice
                    threshold = cut
                n_tried += 1
                if n_tried == n_tries:
                    break
        nodes[node, 0] = feature
        nodes[node, 1] = n_nodes
        thresholds[node] = threshold
        if feature >= 0:
            middle = 0
            for i in range(size):
                if features[feature, part[i]] < threshold:
                    part[i], part[middle] = part[middle], part[i]
                    middle += 1
            nodes[n_nodes, 2] = start
            nodes[n_nodes, 3] = start + middle
            nodes[n_nodes + 1, 2] = start + middle
            nodes[n_nodes + 1, 3] = stop
            n_nodes += 2
        node += 1
    return n_nodes


@kernel
def descend(
    features: FloatMatrix, nodes: IntMatrix, thresholds: FloatVector, leaves: IntVector
) -> None:
    """Fill in the leaf that each row reaches.

    A block of rows moves down one level at a time, so that their reads of memory overlap.
    """
    leaves[:] = 0
    moving = np.empty(_ROWS_AT_ONCE, np.int64)
    for start in range(0, len(leaves) * (nodes[0, 0] >= 0), _ROWS_AT_ONCE):
        n_moving = min(_ROWS_AT_ONCE, len(leaves) - start)
        for place in range(n_moving):
            moving[place] = start + place
        while n_moving:
            n_left = 0
            for place in range(n_moving):
                row = moving[place]
                node = leaves[row]
                child = nodes[node, 1] + (features[nodes[node, 0], row] >= thresholds[node])
                leaves[row] = child
                moving[n_left] = row
                n_left += nodes[child, 0] >= 0
            n_moving = n_left


@kernel
def add_leaf_means(
    out: FloatMatrix,
    leaves: IntVector,
    nodes: IntMatrix,
    rows: IntVector,
    slots: IntMatrix,
    amounts: FloatMatrix,
) -> None:
    """Add each leaf's mean of sparse vectors, which have `amounts` in their `slots`.

    A row whose leaf is -1 gets nothing.
    """
    for row in range(len(leaves)):
        if leaves[row] >= 0:
            start, stop = nodes[leaves[row], 2], nodes[leaves[row], 3]
            share = 1 / (stop - start)
            for i in range(start, stop):
                for k in range(slots.shape[1]):
                    out[row, slots[rows[i], k]] += share * amounts[rows[i], k]
