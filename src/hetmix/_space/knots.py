"""Where to cut a numeric column."""

import numpy as np

from hetmix._stream import Distribution
from hetmix._table import Column
from hetmix._utils import FloatVector


def quantile_knots(distribution: Distribution, n_bins: int) -> FloatVector:
    """Edges of up to `n_bins` bins of equal weight, from the least value to the greatest."""
    values = distribution.values
    weights = distribution.weights
    if len(values) <= n_bins + 1:
        return values.copy()
    if n_bins == 1:
        return values[[0, -1]]
    cap = _bin_weight(weights, n_bins)
    capped = Distribution(values, np.minimum(weights, cap), 0.0)
    shares = np.arange(1, n_bins) / n_bins
    if weights[0] >= cap:  # the least value is an edge already, so its bin would have no width
        capped = Distribution(values[1:], capped.weights[1:], 0.0)
    return np.unique(np.concatenate([values[[0, -1]], capped.quantiles(shares)]))


def inner_knots(distribution: Distribution, n_bins: int) -> FloatVector:
    """Edges of up to `n_bins` bins of equal weight over the central 99% of the values."""
    return np.unique(distribution.quantiles(np.linspace(0.005, 0.995, n_bins + 1)))


def split_doubtful(column: Column, distribution: Distribution) -> tuple[Distribution, FloatVector]:
    """The distribution without suspected sentinels (such as -999), and the sentinels present.

    A knot at a sentinel, beyond the last ordinary value's knot, gives it a separate coordinate.
    """
    ordinary = distribution.without(column.doubtful)
    if ordinary is distribution or len(ordinary.values) < 2:
        return distribution, np.empty(0)
    return ordinary, np.intersect1d(distribution.values, column.doubtful)


def quantile_cuts(distribution: Distribution, n_bins: int) -> FloatVector:
    """The inner edges of up to `n_bins` bins of equal weight, each closed below.

    Unlike knots, cuts separate values. With at most `n_bins` distinct values, each gets a bin.
    """
    values = distribution.values
    weights = distribution.weights
    if len(values) <= n_bins:
        return between(values[:-1], values[1:])
    below = np.cumsum(np.minimum(weights, _bin_weight(weights, n_bins)))
    marks = np.arange(1, n_bins) / n_bins * below[-1]
    under, over = (np.searchsorted(below, marks * (1 + slack)) for slack in (-1e-12, 1e-12))
    cuts = np.unique(between(values[under], values[over]))
    return cuts[cuts > values[0]]


def between(low: FloatVector, high: FloatVector) -> FloatVector:
    """The middle of each pair, or its higher value if no float lies between them."""
    middles = low / 2 + high / 2
    return np.where(middles > low, middles, high)


def _bin_weight(weights: FloatVector, n_bins: int) -> float:
    """The weight per bin when each value's weight is capped at one bin's.

    A value that fills more than a bin, such as the zeros of an income, would make several
    edges coincide. Capping it leaves the other bins to the rest of the column.
    """
    heaviest = np.sort(weights)[::-1][:n_bins]
    lighter = weights.sum() - np.append(0, np.cumsum(heaviest[:-1]))
    return float((lighter / (n_bins - np.arange(n_bins))).min())


def natural_knots(distribution: Distribution, n_knots: int) -> FloatVector:
    """The centres of the best one-dimensional k-means (Fisher 1958), by dynamic programming.

    Knots at the column's modes put the bins across its gaps, where quantiles would cut through its
    clusters. Each tail is winsorised at 1% first, so that outliers get no knot.
    """
    if len(distribution.values) <= n_knots:
        return distribution.values.copy()
    low, high = distribution.central_range(0.01)
    values = (np.clip(distribution.values, low, high) - low) / (high - low)
    weights = distribution.weights / distribution.total

    # Group the values by 64ths of the weight and of the range: at most 130 groups, which keeps
    # the quadratic table small.
    mid_ranks = np.cumsum(weights) - weights / 2
    cells = np.floor(np.round(np.stack([mid_ranks, values]) * 64, 9))
    is_new = (np.diff(values) > 0) & (np.diff(cells).any(0) | (len(values) <= 128))
    ends = np.concatenate([[0], np.flatnonzero(is_new) + 1, [len(values)]])
    mass, moment = (np.append(0, np.cumsum(part))[ends] for part in (weights, weights * values))

    # gain[j, i] is (weighted sum)² / weight of groups i to j. K-means maximises its total.
    spans = mass[:, None] - mass
    gain = moment[:, None] - moment
    with np.errstate(divide="ignore", invalid="ignore"):
        gain *= gain / spans
    gain[spans <= 0] = -np.inf
    best = gain[:, 0]
    choices = []
    every = np.arange(len(mass))
    for _ in range(min(n_knots, int(np.count_nonzero(np.diff(mass)))) - 1):
        # Rounding breaks ties by position, the same in any units.
        options = np.rint((best + gain) * 1e11)
        choices.append(options.argmax(1))
        best = options[every, choices[-1]] / 1e11
    cuts = [len(mass) - 1]
    for choice in reversed(choices):
        cuts.append(choice[cuts[-1]])
    cuts = [0, *reversed(cuts)]
    centres = np.round(np.diff(moment[cuts]) / np.diff(mass[cuts]), 13)
    return np.unique(np.clip(low * (1 - centres) + high * centres, low, high))
