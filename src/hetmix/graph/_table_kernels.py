"""Kernels that fill contingency tables and read them.

The tables of a list of column pairs lie end to end: pair k's starts at `offsets[k]`, with a row
for each cell of column `first[k]`. Column j's cells are those from `starts[j]` on.
"""

import numpy as np

from hetmix._utils import FloatMatrix, FloatVector, IntMatrix, IntVector, bare_kernel, kernel

# The most counts in a three-way table, so that it fits in a core's L1 cache.
_MAX_TRIPLES = 5000


@bare_kernel
def add_by_cell(
    sums: FloatMatrix, codes: IntVector, values: FloatMatrix, weights: FloatVector
) -> None:
    """sums[codes[i]] += weights[i] * values[i]"""
    for i in range(len(codes)):
        target = sums[codes[i]]
        source = values[i]
        for k in range(len(source)):
            target[k] += weights[i] * source[k]


def count_pairs(
    counts: FloatVector,
    offsets: IntVector,
    first: IntVector,
    second: IntVector,
    starts: IntVector,
    codes: IntMatrix,
    weights: FloatVector | None,
) -> None:
    """Add each row's weight, or 1, to its place in each pair's table."""
    _count_pairs(counts, offsets, first, second, starts, codes, weights, np.empty(_MAX_TRIPLES))


@bare_kernel
def _count_pairs(
    counts: FloatVector,
    offsets: IntVector,
    first: IntVector,
    second: IntVector,
    starts: IntVector,
    codes: IntMatrix,
    weights: FloatVector | None,
    triples: FloatVector,
) -> None:
    n_rows = codes.shape[1]
    k = 0
    while k < len(first):
        first_codes = codes[first[k]]
        second_codes = codes[second[k]]
        table = counts[offsets[k] :]
        after = min(k + 1, len(first) - 1)
        height = starts[first[k] + 1] - starts[first[k]]
        width = np.uint64(starts[second[k] + 1] - starts[second[k]])
        depth = np.uint64(starts[second[after] + 1] - starts[second[after]])
        size = height * np.int64(width * depth)
        if after == k or first[after] != first[k] or size > min(_MAX_TRIPLES, n_rows // 4):
            for i in range(n_rows):
                place = np.uint64(first_codes[i]) * width + np.uint64(second_codes[i])
                table[place] += 1.0 if weights is None else weights[i]
            k += 1
            continue
        # One table of three columns gives two pairs for one pass over the rows.
        third_codes = codes[second[after]]
        other = counts[offsets[after] :]
        for index in range(size):
            triples[index] = 0
        for i in range(n_rows):
            pair = np.uint64(first_codes[i]) * width + np.uint64(second_codes[i])
            place = pair * depth + np.uint64(third_codes[i])
            triples[place] += 1.0 if weights is None else weights[i]
        for a in range(np.uint64(height)):
            for b in range(width):
                for c in range(depth):
                    table[a * width + b] += triples[(a * width + b) * depth + c]
                    other[a * depth + c] += triples[(a * width + b) * depth + c]
        k += 2


@kernel
def pearson_scores(
    joint: FloatVector,
    offsets: IntVector,
    first: IntVector,
    second: IntVector,
    starts: IntVector,
    inverse_shares: FloatVector,
    n_rows: float,
) -> FloatVector:
    """Each table's χ² statistic, as the normal score √(2χ²) - √(2 df)."""
    scores = np.empty(len(first))
    for k in range(len(first)):
        top = starts[first[k]]
        left = starts[second[k]]
        height = starts[first[k] + 1] - top
        width = starts[second[k] + 1] - left
        total = 0.0
        place = offsets[k]
        for a in range(height):
            row = 0.0
            for b in range(width):
                row += joint[np.uint64(place + b)] ** 2 * inverse_shares[np.uint64(left + b)]
            total += row * inverse_shares[top + a]
            place += width
        freedom = (height - 1) * (width - 1)
        score = np.sqrt(2 * n_rows * max(total - 1, 0)) - np.sqrt(2 * freedom)
        scores[k] = score if freedom else -np.inf
    return scores


def cross_moments(
    joint: FloatVector,
    offsets: IntVector,
    first: IntVector,
    second: IntVector,
    starts: IntVector,
    values: FloatMatrix,
    widths: IntVector,
) -> FloatVector:
    """For each pair (s, t), E[v_s v_tᵀ] row by row, where v_j is `values[cell, :widths[j]]`."""
    out = np.zeros(widths[first] @ widths[second])
    given = np.empty(values.shape[1])
    _cross_moments(joint, offsets, first, second, starts, values, widths, out, given)
    return out


@bare_kernel
def _cross_moments(
    joint: FloatVector,
    offsets: IntVector,
    first: IntVector,
    second: IntVector,
    starts: IntVector,
    values: FloatMatrix,
    widths: IntVector,
    out: FloatVector,
    given: FloatVector,
) -> None:
    place = 0
    for k in range(len(first)):
        s = first[k]
        t = second[k]
        read = offsets[k]
        for a in range(starts[s], starts[s + 1]):
            for v in range(widths[t]):
                given[v] = 0
            for b in range(starts[t], starts[t + 1]):
                for v in range(widths[t]):
                    given[v] += joint[read] * values[b, v]
                read += 1
            for u in range(widths[s]):
                for v in range(widths[t]):
                    out[place + u * widths[t] + v] += values[a, u] * given[v]
        place += widths[s] * widths[t]
