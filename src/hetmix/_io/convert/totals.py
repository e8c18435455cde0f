"""Detect an unlabelled totals row at the end of a table."""

import math
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetmix._schema import is_numeric


def are_sums(last: pa.Table, above: Iterable[pa.Table]) -> bool:
    """Whether a row has no labels, and its numbers are the sums of those above."""
    filled = [position for position, column in enumerate(last.columns) if not column.null_count]
    if not all(is_numeric(last.column(position)) for position in filled):
        return False
    sums = np.zeros(len(filled))
    n_terms = np.zeros(len(filled))
    for table in above:
        for index, position in enumerate(filled):
            numbers = _floats(table.column(position))
            sums[index] += pc.sum(numbers, min_count=0).as_py()
            n_terms[index] += np.count_nonzero(numbers.drop_null())
    stated = [last.column(position)[0].as_py() for position in filled]
    if not all(math.isclose(a, b, rel_tol=1e-6) for a, b in zip(sums, stated, strict=True)):
        return False
    n_sums = np.count_nonzero((n_terms >= 3) & np.not_equal(stated, 0))
    return bool(n_sums >= (2 if all(map(is_numeric, last.columns)) else 1))


def may_be_sums(last: pa.Table, sample: pa.Table) -> bool:
    """Whether the sample allows that the last row holds totals, so `are_sums` is worth a pass."""
    stands_out = False
    for cell, column in zip(last.columns, sample.columns, strict=True):
        if cell.null_count:
            continue
        if not is_numeric(cell):
            return False
        stated = cell[0].as_py()
        numbers = _floats(column)
        low, high = pc.min_max(numbers).as_py().values()
        # The sample may hold the row itself, and a sum of terms of one sign only grows.
        if low * high >= 0 and abs(pc.sum(numbers).as_py()) > 2.001 * abs(stated):
            return False
        stands_out = stands_out or not low < stated < high
    return stands_out


def note_on_sums(line: int) -> str:
    return (
        f"Line {line} is left out, as the sum of the others. If the data end there, pass "
        f"--last-line {line}."
    )


def _floats(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return column.cast(pa.float64(), safe=False)
