"""Kernels that place numbers between knots, and read a table over two such places."""

from typing import Any

import numpy as np

from hetmix._utils import FloatMatrix, FloatVector, IntMatrix, IntVector, bare_kernel


@bare_kernel
def locate_between_knots(
    values: FloatVector,
    lows: IntVector,
    knots: FloatVector,
    missing_row: int,
    places: IntMatrix,
    shares: FloatMatrix,
) -> None:
    """Fill in the knots around each value, and their shares. NaN is all at the `missing_row`."""
    for i in range(len(values)):
        low = lows[i]
        above = min(max((values[i] - knots[low]) / (knots[low + 1] - knots[low]), 0.0), 1.0)
        is_missing = np.isnan(values[i])
        places[0, i] = missing_row - 1 if is_missing else low
        places[1, i] = places[0, i] + 1
        shares[1, i] = 1.0 if is_missing else above
        shares[0, i] = 1 - shares[1, i]


@bare_kernel
def add_bilinear(
    out: FloatMatrix,
    start: int,
    rows: IntMatrix,
    row_shares: FloatMatrix,
    columns: IntMatrix,
    column_shares: FloatMatrix,
    grid: Any,
) -> None:
    """out[i, start] += the `grid` at each of i's rows and columns, times both their shares."""
    for i in range(len(out)):
        total = 0.0
        for a in range(len(rows)):
            for b in range(len(columns)):
                total += row_shares[a, i] * column_shares[b, i] * grid[rows[a, i], columns[b, i], 0]
        out[i, start] += total
