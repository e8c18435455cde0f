"""Test one numeric column for a valley between two modes, ignoring spikes and rounding.

This is a binomial test on histogram windows. It is not Hartigan's dip test.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

from hetmix._utils import FloatVector

# These were set with the other thresholds of the test for clusters: see `structure.py`.
# A valley's density must be below this share of the lower of the two peaks beside it.
_DEPTH = 0.7
# At least this share of the rows must lie on each side of a valley.
_MIN_SIDE = 0.05
# The histogram's bins. Windows are 3, 6 or 12 bins wide.
_N_CELLS = 48
# Logarithms are tested too if the middle 80% of the values span this many times the lowest 10%.
_SKEWED = 20
# With fewer distinct values, a number is in effect categorical, and gaps mean nothing.
_MIN_VALUES = 16


def valley_p_value(numbers: FloatVector) -> float:
    """The p-value of a valley in the values or, given a long upper tail, in their logarithms."""
    values, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    if len(values) < _MIN_VALUES:
        return 1.0
    low, lower, upper = values[np.array([0, 1, 9]) * len(values) // 10]
    if upper - lower < _SKEWED * (lower - low):
        return _emptiest_window(values, counts)
    # The origin lies below the least value, so that neither units nor a zero matter.
    logs = np.log1p((values - low) / (lower - low) / 2)
    return 2 * min(_emptiest_window(values, counts), _emptiest_window(logs, counts))


def _emptiest_window(values: FloatVector, counts: FloatVector) -> float:
    """A p-value for the emptiest window between two fuller ones, over a few widths of window."""
    values = (values / 2 - values[0] / 2) / (values[-1] / 2 - values[0] / 2)
    # Cap each count at the running median, which removes spikes and heaping at round values.
    capped = np.minimum(counts, np.median(sliding_window_view(np.pad(counts, 2, "reflect"), 5), 1))
    edges, rows = _spread(values, capped)
    low, high = np.interp(np.array([0.005, 0.995]) * rows[-1], rows, edges)
    bin_edges = np.linspace(low, high, _N_CELLS + 1)
    below = np.interp(bin_edges, edges, rows)
    all_below = np.interp(bin_edges, *_spread(values, counts))
    least = 1.0
    narrowest = 1.5 * _heap_step(values, counts) / (bin_edges[1] - bin_edges[0])
    for width in (width for width in (3, 6, 12) if width >= narrowest):
        # Capping can leave a valley of its own, so there must be one without it too.
        p_values = np.maximum(_p_values(below, width), _p_values(all_below, width))
        sides = np.minimum(below[width : -2 * width], below[-1] - below[2 * width : -width])
        is_inner = sides >= _MIN_SIDE * counts.sum()
        least = min(least, p_values[is_inner].min(initial=1) * (_N_CELLS / width - 2))
    return float(least)


def _p_values(below: FloatVector, width: int) -> FloatVector:
    """The p-value of each window of `width` bins, against the fullest window on either side.

    `below` holds the cumulative counts at the bin edges.
    """
    inside = below[width:] - below[:-width]
    left = np.maximum.accumulate(inside)[: -2 * width]
    right = np.maximum.accumulate(inside[::-1])[::-1][2 * width :]
    middle = inside[width:-width]
    peak = np.minimum(left, right)
    # Without a valley, the middle holds at least this share of its own and the peak's rows.
    return np.asarray(special.betainc(np.maximum(peak, 1e-9), middle + 1, 1 / (1 + _DEPTH)))


def _heap_step(values: FloatVector, counts: FloatVector) -> float:
    """The usual distance between the commonest values, which together have most of the rows."""
    ordered = np.sort(counts)[::-1]
    common = values[counts >= ordered[np.searchsorted(np.cumsum(ordered), 0.7 * counts.sum())]]
    return float(np.median(np.diff(common))) if len(common) > 3 else 0.0


def _spread(values: FloatVector, counts: FloatVector) -> tuple[FloatVector, FloatVector]:
    """Points of the distribution function, with each value spread over the steps beside it.

    A step that is far wider than the other is a gap, and stays empty.
    """
    steps = np.pad(np.diff(values), 1, "edge")
    before = steps[:-1]
    after = steps[1:]
    ends = values - np.minimum(before / 2, after), values + np.minimum(after / 2, before)
    return np.column_stack(ends).ravel(), np.append(0, np.cumsum(counts)).repeat(2)[1:-1]
