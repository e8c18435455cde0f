"""Compiled loops: a Gaussian's conditional means, and extremely randomised trees."""

import numpy as np

from hetmix._utils import BoolArray, FloatMatrix, FloatVector, IntMatrix, IntVector, kernel

# A block of this many rows stays in the processor's cache while it moves down a tree.
_ROWS_AT_ONCE = 64


@kernel
def condition(
    x: FloatMatrix,
    is_unknown: BoolArray,
    has_noise: bool,
    precision: FloatMatrix,
    variances: FloatMatrix,
) -> None:
    """Replace the unknown entries of each row by their mean under N(0, precision⁻¹), given the
    rest.

    If `x` `has_noise`, which is standard normal, in those entries, they become a draw. Unless
    `variances` has no rows, it gets their conditional variances.

    A row reuses the last one's Cholesky factor as far as their unknown entries agree, so rows that
    are sorted by their pattern are quicker.
    """
    width = x.shape[1]
    unknown = np.empty(width + 1, np.int64)
    factored = np.full(width, -1)
    factor = np.empty((width, width))
    reciprocals = np.empty(width)
    solved = np.empty(width)
    noise = np.zeros(width)
    n_factored = 0
    for row in range(len(x)):
        point = x[row]
        m = 0
        for j in range(width):
            unknown[m] = j
            m += is_unknown[row, j]
        for a in range(m):
            noise[a] = point[unknown[a]] if has_noise else 0.0
            point[unknown[a]] = 0.0
        for a in range(m):  # Cholesky's factor of the unknown block, and the forward solve with it
            line = precision[unknown[a]]
            lower = factor[a]
            if a >= n_factored or factored[a] != unknown[a]:
                factored[a] = unknown[a]
                n_factored = a + 1
                for b in range(a + 1):
                    total = line[unknown[b]]
                    for c in range(b):
                        total -= lower[c] * factor[b, c]
                    if b == a:
                        reciprocals[a] = 1 / np.sqrt(total)
                    lower[b] = total * reciprocals[b]
            total = 0.0
            for j in range(width):
                total -= line[j] * point[j]
            for c in range(a):
                total -= lower[c] * solved[c]
            solved[a] = total * reciprocals[a]
        for a in range(m - 1, -1, -1):
            value = (solved[a] + noise[a]) * reciprocals[a]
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
    max_scored: int,
    seed: int,
    nodes: IntMatrix,
    thresholds: FloatVector,
) -> int:
    """Grow one tree, and count its nodes.

    Each split is the best of `n_tries`, by the squared error in at most `max_scored` evenly spaced
    rows of the node: one of the `candidates` features, cut halfway between two of those rows. A
    node is its feature (-1 in a leaf), its first child, and the bounds of its part of `rows`, which
    are put in that order.
    """
    state = np.uint64(seed)
    d = targets.shape[1]
    totals = np.empty(d)
    node_targets = np.empty((d, len(rows)))
    goes_left = np.empty(len(rows))
    # Indices are unsigned, which spares each use a test for a negative one.
    scored = np.empty(len(rows), np.uint32)
    lefts = np.empty(len(rows), np.uint32)
    nodes[0, 2] = 0
    nodes[0, 3] = len(rows)
    node = 0
    n_nodes = 1
    while node < n_nodes:
        start = nodes[node, 2]
        stop = nodes[node, 3]
        part = rows[start:stop]
        best = 1e-9
        feature = -1
        threshold = 0.0
        if len(part) >= 2 * min_leaf and len(candidates):
            stride = (len(part) - 1) // max_scored + 1
            size = len(part) // stride
            for i in range(size):
                scored[i] = part[i * stride]
            for k in range(d):
                total = 0.0
                for i in range(size):
                    node_targets[k, i] = targets[scored[i], k]
                    total += node_targets[k, i]
                totals[k] = total
            n_tried = 0
            for _ in range(4 * n_tries):
                # Knuth's MMIX linear congruential generator. One state gives three 16-bit draws.
                state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
                turn = np.uint32(state >> np.uint64(48)) % np.uint32(len(candidates))
                choice = np.uint32(candidates[turn])
                first_row = scored[np.int64(state >> np.uint64(32)) % 65536 * size >> 16]
                second_row = scored[np.int64(state >> np.uint64(16)) % 65536 * size >> 16]
                first = features[first_row, choice]
                second = features[second_row, choice]
                if abs(first - second) < 1e-6:
                    continue
                cut = 0.499 * first + 0.501 * second
                n_left = 0.0
                for i in range(size):
                    goes_left[i] = features[scored[i], choice] < cut
                    n_left += goes_left[i]
                if min(n_left, size - n_left) * stride < min_leaf:
                    continue
                gain = 0.0
                for k in range(d):
                    summed = 0.0
                    for i in range(size):
                        summed += node_targets[k, i] * goes_left[i]
                    gain += (summed - totals[k] * n_left / size) ** 2
                gain *= size / (n_left * (size - n_left))
                if gain > best * (1 + 1e-6):
                    best = gain
                    feature = np.int64(choice)  # type: ignore[assignment]
                    threshold = cut
                n_tried += 1
                if n_tried == n_tries:
                    break
        # A leaf may have fewer than `min_leaf` rows if not all were scored, so nodes could run out.
        feature = feature if n_nodes + 2 <= len(nodes) else -1
        nodes[node, 0] = feature
        nodes[node, 1] = n_nodes
        thresholds[node] = threshold
        if feature >= 0:
            for i in range(len(part)):
                goes_left[i] = features[np.uint32(part[i]), np.uint32(feature)] < threshold
            middle = 0
            for i in range(len(part)):
                lefts[middle] = i
                middle += goes_left[i] > 0
            for i in range(middle):
                part[i], part[lefts[i]] = part[lefts[i]], part[i]
            nodes[n_nodes, 2] = start
            nodes[n_nodes, 3] = start + middle
            nodes[n_nodes + 1, 2] = start + middle
            nodes[n_nodes + 1, 3] = stop
            n_nodes += 2
        node += 1
    return n_nodes


@kernel
def descend(
    features: FloatMatrix,
    rows: IntVector,
    nodes: IntMatrix,
    thresholds: FloatVector,
    leaves: IntVector,
) -> None:
    """Fill in the leaf that each of these rows of `features` reaches.

    A block of rows moves down one level at a time, so that their reads of memory overlap.
    """
    moving = np.empty(_ROWS_AT_ONCE, np.uint64)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        n_moving = min(_ROWS_AT_ONCE, len(rows) - start)
        for place in range(n_moving):
            moving[place] = start + place
            leaves[start + place] = 0
        while n_moving and nodes[0, 0] >= 0:
            n_left = 0
            for place in range(n_moving):
                index = moving[place]
                node = np.uint64(leaves[index])
                value = features[np.uint64(rows[index]), np.uint32(nodes[node, 0])]
                child = nodes[node, 1] + (value >= thresholds[node])
                leaves[index] = child
                moving[np.uint64(n_left)] = index
                n_left += nodes[np.uint64(child), 0] >= 0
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

    A row whose leaf is -1 gets nothing. The mean of a large leaf is kept for its next row.
    """
    width = out.shape[1]
    min_kept = max(width // 4, 4)
    means = np.empty((len(rows) // min_kept, width))
    places = np.full(len(nodes), -1, np.int32)
    n_kept = 0
    for row in range(len(leaves)):
        leaf = leaves[row]
        if leaf < 0:
            continue
        if places[leaf] < 0:
            start, stop = nodes[leaf, 2], nodes[leaf, 3]
            share = 1 / (stop - start)
            if stop - start < min_kept:
                for i in range(start, stop):
                    for k in range(slots.shape[1]):
                        out[row, slots[rows[i], k]] += share * amounts[rows[i], k]
                continue
            for k in range(width):
                means[n_kept, k] = 0.0
            for i in range(start, stop):
                for k in range(slots.shape[1]):
                    means[n_kept, slots[rows[i], k]] += share * amounts[rows[i], k]
            places[leaf] = n_kept
            n_kept += 1
        place = places[leaf]
        for k in range(width):
            out[row, k] += means[place, k]
