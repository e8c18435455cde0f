"""Sums along the rows of a fuzzy relation, which is never stored.

One row of the relation exists at a time. Its degrees run from 0 to `top`: 1 where columns combine
by the minimum, and the number of columns where mismatches are subtracted. Single precision doubles
the speed, and whole numbers are exact in it.
"""

from typing import Any, TypeAlias

import numpy as np

from hetmix._utils import FloatMatrix, FloatVector, IntMatrix, IntVector, kernel

# How to compare one row with others in a column: its own value, the column's reach and slope, and
# whether a mismatch is subtracted.
Rule: TypeAlias = tuple[Any, Any, Any, Any]

_ZERO = np.float32(0)
_ONE = np.float32(1)
_ANY = np.float32(np.inf)
# A row of the relation is packed once fewer than one in this many of its degrees are above 0.
_SPARSE = 8


@kernel
def _degree(before: Any, value: Any, rule: Rule) -> Any:
    """One degree of the relation, once a column is added."""
    row_value, reach, slope, is_additive = rule
    distance = abs(value - row_value)
    if is_additive:
        left = before - (_ONE if distance > reach else _ZERO)
        return left if left > _ZERO else _ZERO
    degree = _ONE - slope * distance if distance <= reach else _ZERO
    return degree if degree < before else before


@kernel
def _narrow(out: FloatVector, related: FloatVector, values: FloatVector, rule: Rule) -> None:
    """Fill `out` with one row of the relation, after adding a column to `related`."""
    for j in range(len(out)):
        out[j] = _degree(related[j], values[j], rule)


@kernel
def _relate(
    out: FloatVector,
    spare: FloatVector,
    values: FloatMatrix,
    shapes: FloatMatrix,
    columns: IntVector,
    row: int,
    start: int,
    top: Any,
    is_additive: bool,
) -> None:
    """The relation of `row` to the rows from `start` on, under some columns."""
    # A loop that writes where it reads is not vectorised, so two buffers take turns.
    source, target = (spare, out) if len(columns) % 2 else (out, spare)
    source[:] = top
    for c in columns:
        rule = (values[c, row], shapes[c, 0], shapes[c, 1], is_additive)
        _narrow(target, source, values[c, start : start + len(out)], rule)
        source, target = target, source


@kernel
def _sizes(
    related: FloatVector, values: FloatVector, rule: Rule, same: FloatVector, shuffled: FloatVector
) -> tuple[Any, Any, Any]:
    """A neighbourhood's size: alone, within the same label, and within the shuffled label."""
    alone = _ZERO
    first = _ZERO
    second = _ZERO
    for j in range(len(related)):
        degree = _degree(related[j], values[j], rule)
        a = same[j]
        b = shuffled[j]
        alone += degree
        first += degree if degree < a else a
        second += degree if degree < b else b
    return alone, first, second


@kernel
def _above(related: FloatVector, values: FloatVector, rule: Rule, level: Any) -> tuple[Any, Any]:
    """How many degrees are above `level`, and by how much in all."""
    number = np.int32(0)
    excess = _ZERO
    for j in range(len(related)):
        over = _degree(related[j], values[j], rule) - level
        number = np.int32(number + np.int32(over > _ZERO))
        excess += over if over > _ZERO else _ZERO
    return number, excess


@kernel
def _nearest(
    related: FloatVector,
    values: FloatVector,
    rule: Rule,
    k: float,
    low: int,
    high: int,
    step: float,
) -> tuple[float, int]:
    """The mean of the k largest degrees, and the k-th, which is from `low` to `high` steps.

    Their sum is the least of k·t + Σ max(degree - t, 0) over t, so counting replaces sorting.
    """
    probe = low
    while True:
        number, excess = _above(related, values, rule, np.float32(probe * step))
        if number == k or (number < k and probe == low) or low >= high:
            return probe * step + excess / k, probe
        if number < k:
            high = probe
        elif step == 1 and probe + 1 == high:  # with whole degrees, the next level follows
            return high + (excess - number) / k, high
        else:
            low = probe + 1
        probe = (low + high) // 2


@kernel
def _exclude_group(related: FloatVector, groups: IntVector, row: int, start: int) -> None:
    """Set to 0 the row's relation to the other rows of its group."""
    group = groups[row]
    others = groups[start : start + len(related)]
    for j in range(len(others)):
        related[j] *= _ZERO if (others[j] == group) & (j != row - start) else _ONE


@kernel
def _pack(kept: IntVector, buffers: FloatMatrix, n_buffers: int, size: int) -> int:
    """If the first buffer is mostly 0, move the rest to the front. Returns the size left."""
    related = buffers[0, :size]
    n_above = np.int32(0)
    for j in range(size):
        n_above = np.int32(n_above + np.int32(related[j] > _ZERO))
    if n_above * _SPARSE > size:
        return size
    number = 0
    for j in range(size):
        kept[np.uint64(number)] = j
        number += related[j] > _ZERO
    for b in range(n_buffers):
        for place in range(number):
            buffers[b, place] = buffers[b, kept[place]]
    return number


@kernel
def fill_rows(
    out: FloatMatrix,
    rows: IntVector,
    windows: IntMatrix,
    ks: FloatVector,
    labels: FloatMatrix,
    label_shapes: FloatMatrix,
    groups: IntVector,
    values: FloatMatrix,
    shapes: FloatMatrix,
    chosen: IntVector,
    candidates: IntMatrix,
    top: Any,
    step: float,
) -> None:
    """Sum each of `rows` over its window, under the chosen columns and each candidate's.

    The three sums are alone, with `labels[0]`, and with one of the shuffled `labels[1:]`. Given
    `ks`, there is one figure instead: the mean of the k largest degrees. A candidate is a range of
    columns, and the first is empty.
    """
    is_additive = top > 1
    label_columns = np.arange(labels.shape[1])
    level = 0
    buffers = np.zeros((6, values.shape[1]), np.float32)
    kept = np.empty(values.shape[1], np.uint32)
    for row in rows:
        start = windows[row, 0]
        stop = windows[row, 1]
        size = stop - start
        base = buffers[0, :size]
        spare = buffers[3, :size]
        _relate(base, spare, values, shapes, chosen, row, start, top, is_additive)
        if len(groups):
            _exclude_group(base, groups, row, start)
        for side in range(2 if len(label_columns) else 0):
            flags = buffers[1 + side, :size]
            version = labels[side * (1 + row % (len(labels) - 1))]
            _relate(flags, spare, version, label_shapes, label_columns, row, start, _ONE, False)
            if is_additive:
                flags *= top
        if len(chosen) and not is_additive:
            size = _pack(kept, buffers, 3 if len(label_columns) else 1, size)
        base = buffers[0, :size]
        same = buffers[1, :size]
        shuffled = buffers[2, :size]
        gathered = buffers[5, :size]

        for place in range(len(candidates)):
            first = candidates[place, 0]
            last = candidates[place, 1]
            if last == first + 1 and size == stop - start and len(ks) == 0:
                # The commonest case, without the counting of references that the rest needs.
                rule = (values[first, row], shapes[first, 0], shapes[first, 1], is_additive)
                sums = _sizes(base, values[first, start:stop], rule, same, shuffled)
                out[row, place, 0], out[row, place, 1], out[row, place, 2] = sums
                continue
            related = base
            column = gathered
            rule = (_ZERO, _ANY, _ZERO, is_additive)
            # The last column is applied inside the sums, which saves a pass over memory.
            for c in range(first, last):
                if c > first:
                    _narrow(buffers[3 + c % 2, :size], related, column, rule)
                    related = buffers[3 + c % 2, :size]
                column = values[c, start:stop]
                rule = (values[c, row], shapes[c, 0], shapes[c, 1], is_additive)
                if size < len(column):
                    for j in range(size):
                        gathered[j] = column[kept[j]]
                    column = gathered
            if len(ks) == 0:
                sums = _sizes(related, column, rule, same, shuffled)
                out[row, place, 0], out[row, place, 1], out[row, place, 2] = sums
                continue
            # A candidate can only lower the k-th degree, and by one for each mismatch.
            high = level if place else int(top / step)
            low = max(high - (last - first if place else len(chosen)), 0)
            if not is_additive or (place == 0 and len(groups) > 0) or size == 0:
                low = 0
            out[row, place, 0], kth_level = _nearest(
                related, column, rule, ks[row], low, high, step
            )
            level = level if place else kth_level
