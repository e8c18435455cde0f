"""Products with a matrix B that has the same few entries in every row.

Entry e of row i is `shares[i, e]`, in column `places[i, e]`.
"""

import numpy as np

from hetmix._utils import FloatMatrix, FloatVector, IntMatrix, bare_kernel

# The rows of a tile, which must stay in the CPU cache with the sums that it adds to.
_TILE_ROWS = 1024
# The entries per row of a tile.
_TILE_ENTRIES = 32


@bare_kernel
def gather(out: FloatMatrix, places: IntMatrix, shares: FloatMatrix, table: FloatMatrix) -> None:
    """out += B table"""
    n_rows, n_entries = places.shape
    if out.shape[1] == 1:
        for i in range(n_rows):
            total = 0.0
            for e in range(n_entries):
                total += shares[i, e] * table[places[i, e], 0]
            out[i, 0] += total
        return
    for i in range(n_rows):
        for e in range(n_entries):
            place = places[i, e]
            share = shares[i, e]
            for k in range(out.shape[1]):
                out[i, k] += share * table[place, k]


@bare_kernel
def scatter(out: FloatMatrix, places: IntMatrix, shares: FloatMatrix, rows: FloatMatrix) -> None:
    """out += Bᵀ rows"""
    n_rows, n_entries = places.shape
    if out.shape[1] == 1:
        for i in range(n_rows):
            value = rows[i, 0]
            if value != 0:
                for e in range(n_entries):
                    out[places[i, e], 0] += shares[i, e] * value
        return
    for i in range(n_rows):
        for e in range(n_entries):
            place = places[i, e]
            share = shares[i, e]
            for k in range(rows.shape[1]):
                out[place, k] += share * rows[i, k]


@bare_kernel
def add_pairs(out: FloatMatrix, places: IntMatrix, shares: FloatMatrix, w: FloatVector) -> None:
    """out += the lower triangle of Bᵀ diag(w) B. A row's entries lie in rising columns."""
    n_rows, n_entries = places.shape
    for start in range(0, n_rows, _TILE_ROWS):
        for first in range(0, n_entries, _TILE_ENTRIES):
            # Two entries at a time share the reading of the others.
            for e in range(n_entries - 1, first - 1, -2):
                before = max(e - 1, 0)
                stop = min(first + _TILE_ENTRIES, e)
                for i in range(start, min(start + _TILE_ROWS, n_rows)):
                    if w[i] == 0:
                        continue
                    a = places[i, e]
                    b = places[i, before]
                    weight_a = w[i] * shares[i, e]
                    weight_b = w[i] * shares[i, before]
                    for other in range(np.uint64(first), np.uint64(stop)):
                        place = places[i, other]
                        share = shares[i, other]
                        out[a, place] += weight_a * share
                        out[b, place] += weight_b * share
                    if e < first + _TILE_ENTRIES:
                        out[a, a] += weight_a * shares[i, e]
