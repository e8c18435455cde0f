"""Kernels that apply codebooks, and sum their products, without forming one-hot matrices.

A codebook's last two rows are for an unseen level and a missing value, which the codes -2 and -1
index.
"""

import numpy as np

from hetmix._utils import FloatMatrix, FloatVector, IntMatrix, IntVector, bare_kernel

# Up to this many edges a linear scan is used, and beyond it a binary search.
_MAX_COUNTED = 128


@bare_kernel
def add_rows(out: FloatMatrix, start: int, codes: IntVector, codebook: FloatMatrix) -> None:
    """out[i, start:] += codebook[codes[i]]"""
    width = codebook.shape[1]
    if width == 1:  # setting up the inner loop would cost more than its one step
        for i in range(len(codes)):
            out[i, start] += codebook[codes[i], 0]
        return
    for i in range(len(codes)):
        source = codebook[codes[i]]
        target = out[i, start : start + width]
        for k in range(width):
            target[k] += source[k]


def add_interpolated(
    out: FloatMatrix, start: int, values: FloatVector, knots: FloatVector, codebook: FloatMatrix
) -> None:
    """out[i, start:] += the rows of `codebook` at the knots around values[i], mixed linearly."""
    _interpolate(out, start, values, edges_reached(values, knots[1:-1].copy()), knots, codebook)


@bare_kernel
def _interpolate(
    out: FloatMatrix,
    start: int,
    values: FloatVector,
    lows: IntVector,
    knots: FloatVector,
    codebook: FloatMatrix,
) -> None:
    width = np.uint64(codebook.shape[1])
    first = np.uint64(start)
    if_missing = np.uint64(len(codebook) - 1)
    has_bins = len(knots) > 1
    for i in range(len(values)):
        value = values[i]
        low = np.uint64(lows[i])
        high = low
        share = 0.0
        if np.isnan(value):
            low, high = if_missing, np.uint64(0)
        elif has_bins:
            high = low + np.uint64(1)
            share = min(max((value - knots[low]) / (knots[high] - knots[low]), 0.0), 1.0)
        if width == 1:  # setting up the inner loop would cost more than its one step
            out[i, first] += codebook[low, 0] + share * (codebook[high, 0] - codebook[low, 0])
            continue
        for k in range(width):
            out[i, first + k] += codebook[low, k] + share * (codebook[high, k] - codebook[low, k])


def edges_reached(values: FloatVector, edges: FloatVector) -> IntVector:
    """For each value, the number of sorted `edges` that are <= it; 0 for NaN."""
    counts = np.zeros(len(values), np.int32)
    _count_edges(values, edges, counts)
    return counts


@bare_kernel
def _count_edges(values: FloatVector, edges: FloatVector, out: IntVector) -> None:
    for start in range(0, len(values), 1024):
        chunk = values[start : start + 1024]
        counts = out[start : start + 1024]
        if len(edges) <= _MAX_COUNTED:  # counting has no branches to mispredict
            for edge in edges:
                for i in range(len(chunk)):
                    counts[i] += chunk[i] >= edge
            continue
        for i in range(len(chunk)):
            low, high = 0, len(edges)
            while low < high:
                middle = (low + high) // 2
                low, high = (middle + 1, high) if chunk[i] >= edges[middle] else (low, middle)
            counts[i] = low


@bare_kernel
def add_level_products(
    gram: FloatMatrix, places: IntMatrix, dense: FloatMatrix, weights: FloatVector
) -> None:
    """Add the rows of XᵀWX that belong to one-hot columns, where X is [dense, one-hot].

    places[j, i] is the column of X at which row i has the 1 of its j-th level. Only entries
    left of the diagonal, and on it, are filled.
    """
    n_coded = len(places)
    n_dense = dense.shape[1]
    for j in range(n_coded):
        row_places = places[j]
        for i in range(len(weights)):
            source = dense[i]
            target = gram[row_places[i]]
            weight = weights[i]
            for k in range(n_dense):
                target[k] += weight * source[k]
        for other in range(j + 1):
            column_places = places[other]
            for i in range(len(weights)):
                gram[row_places[i], column_places[i]] += weights[i]
