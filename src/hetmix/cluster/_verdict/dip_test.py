"""Whether one number has groups of its own: two peaks, apart from spikes and rounding."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

from hetmix._utils import FloatVector

# A dip counts if it has at most this share of the density at the lower of the peaks beside it,
# and this share of the rows on each side.
_DEPTH, _MIN_SIDE = 0.7, 0.05
_N_CELLS = 48
# A number is skewed if its middle 80% are this many times as wide as its lowest tenth.
_SKEWED = 20
# With fewer values it is as good as a label, and levels are apart by their nature.
_MIN_VALUES = 16


def dip_p_value(numbers: FloatVector) -> float:
    """Of the values and, if they have a long upper tail, of their logarithms too."""
    values, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    if len(values) < _MIN_VALUES:
        return 1.0
    low, lower, upper = values[0], *values[np.array([1, 9]) * len(values) // 10]
    if upper - lower < _SKEWED * (lower - low):
        return _emptiest_window(values, counts)
    # The origin lies below the least value, so that neither units nor a zero matter.
    logs = np.log1p((values - low) / (lower - low) / 2)
    return 2 * min(_emptiest_window(values, counts), _emptiest_window(logs, counts))


def _emptiest_window(values: FloatVector, counts: FloatVector) -> float:
    """A p-value for the emptiest window between two fuller ones, over a few widths of window."""
    below, least = _rows_below(values, counts), 1.0
    side = _MIN_SIDE * counts.sum()
    for width in (3, 6, 12):
        inside = below[width:] - below[:-width]
        left = np.maximum.accumulate(inside)[: -2 * width]
        right = np.maximum.accumulate(inside[::-1])[::-1][2 * width :]
        middle, peak = inside[width:-width], np.minimum(left, right)
        sides = np.minimum(below[width : -2 * width], below[-1] - below[2 * width : -width])
        # Without a dip, the middle holds at least this share of its own and the peak's rows.
        p_values = special.betainc(np.maximum(peak, 1e-9), middle + 1, 1 / (1 + _DEPTH))
        least = min(least, p_values[sides >= side].min(initial=1) * (_N_CELLS / width - 2))
    return float(least)


def _rows_below(values: FloatVector, counts: FloatVector) -> FloatVector:
    """The rows below each of some even steps.

    A value counts no more than its neighbours typically do, which takes away spikes and heaps at
    round numbers. It is spread over the steps to them, unless a step is far wider than the other.
    """
    counts = np.minimum(counts, np.median(sliding_window_view(np.pad(counts, 2, "reflect"), 5), 1))
    values = (values / 2 - values[0] / 2) / (values[-1] / 2 - values[0] / 2)
    steps = np.pad(np.diff(values), 1, "edge")
    before, after = steps[:-1], steps[1:]
    ends = values - np.minimum(before / 2, after), values + np.minimum(after / 2, before)
    edges, rows = np.column_stack(ends).ravel(), np.append(0, np.cumsum(counts)).repeat(2)[1:-1]
    low, high = np.interp(np.array([0.005, 0.995]) * rows[-1], rows, edges)
    return np.asarray(np.interp(np.linspace(low, high, _N_CELLS + 1), edges, rows))
