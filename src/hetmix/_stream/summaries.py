"""Small values that describe one column's rows, and that merge across batches."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from hetmix._parse import Labels
from hetmix._utils import FloatVector, IntVector, Level

# A sketch is exact up to this many distinct values. Above, it keeps about half as many points.
EXACT_POINTS = 8192
_SHARES = np.linspace(0, 1, EXACT_POINTS // 4 + 1)


@dataclass(frozen=True)
class LevelCounts:
    """The weight of each level that occurs, and of the missing values."""

    counts: dict[Level, float]
    missing: float

    @classmethod
    def of(cls, labels: Labels, weights: FloatVector | None) -> "LevelCounts":
        *counts, missing = labels.counts(weights).tolist()
        return cls({v: n for v, n in zip(labels.values, counts, strict=True) if n > 0}, missing)

    def merge(self, other: "LevelCounts") -> "LevelCounts":
        counts = dict(self.counts)
        for level, weight in other.counts.items():
            counts[level] = counts.get(level, 0.0) + weight
        return LevelCounts(counts, self.missing + other.missing)


@dataclass(frozen=True)
class Distribution:
    """Increasing `values` with their `weights`, and the weight of the missing values.

    For a column of levels the values are the codes 0, 1, ... For numbers it is a quantile
    sketch: neighbouring values are replaced by their mean, in groups of about 1/2048 of the
    weight. The least and greatest value, and any value heavier than that, stay exact. `blur`
    is the standard deviation within the groups, which in a heavy tail is much of the total.
    """

    values: FloatVector
    weights: FloatVector
    missing: float
    blur: float = 0.0

    @classmethod
    def of(cls, numbers: FloatVector, weights: FloatVector | None = None) -> "Distribution":
        if weights is None:
            values = np.sort(numbers)
        else:
            order = np.flatnonzero(weights > 0)
            order = order[np.argsort(numbers[order])]
            values = numbers[order]
            weights = weights[order]
        n_present = int(np.searchsorted(values, np.nan))
        missing = len(values) - n_present if weights is None else weights[n_present:].sum()
        if n_present == 0:
            return cls(np.empty(0), np.empty(0), float(missing))
        values = values[:n_present]
        weights = None if weights is None else weights[:n_present]
        starts, ends = _groups(values, weights)
        sizes = ends - starts
        totals = sizes * 1.0 if weights is None else np.add.reduceat(weights, starts)
        sums = np.add.reduceat(values if weights is None else values * weights, starts)
        # Clipping undoes rounding, so a group of one value keeps exactly that value.
        lows = values[starts]
        points = np.clip(sums / totals, lows, values[ends - 1])
        blur = 0.0
        if (points != lows).any():
            errors = np.repeat(points, sizes)
            blur = _root_mean_square(np.subtract(errors, values, out=errors), weights)
        return cls(points, totals, float(missing), blur)

    def merge(self, other: "Distribution") -> "Distribution":
        merged = Distribution.of(
            np.concatenate([self.values, other.values, [np.nan]]),
            np.concatenate([self.weights, other.weights, [self.missing + other.missing]]),
        )
        blurs, totals = np.array([[self.blur, other.blur], [self.total, other.total]])
        return replace(merged, blur=float(np.hypot(merged.blur, _root_mean_square(blurs, totals))))

    @property
    def total(self) -> float:
        """The weight of the rows that are not missing."""
        return float(self.weights.sum())

    def without(self, values: Sequence[float]) -> "Distribution":
        """The distribution of the rows that hold none of these values."""
        if not len(values):
            return self
        is_kept = ~np.isin(self.values, values)
        return replace(self, values=self.values[is_kept], weights=self.weights[is_kept])

    def quantiles(self, shares: FloatVector) -> FloatVector:
        """For each share, the least value with at least that share of the weight at or below it."""
        cumulative = np.cumsum(self.weights)
        positions = np.searchsorted(cumulative, np.asarray(shares) * cumulative[-1] * (1 - 1e-12))
        return self.values[np.minimum(positions, len(cumulative) - 1)]

    def central_range(self, tail_share: float) -> tuple[float, float]:
        """The limits for winsorising that share at each end; the whole range if they coincide."""
        low, high = self.quantiles(np.array([tail_share, 1 - tail_share]))
        if low == high:
            low, high = self.values[[0, -1]]
        return float(low), float(high)

    def spike(self, min_ratio: float, min_weight: float) -> int | None:
        """The index of a point mass, or None.

        Its weight is at least 10% of the total, `min_ratio` times the next largest, and
        `min_weight`.
        """
        if len(self.values) < 2:
            return None
        second, top = np.partition(self.weights, -2)[-2:]
        is_spike = top >= max(self.total / 10, min_ratio * second, min_weight)
        return int(self.weights.argmax()) if is_spike else None

    def mean_and_sd(self) -> tuple[float, float]:
        size = float(np.abs(self.values).max()) or 1.0  # squares of huge numbers would overflow
        values = self.values / size
        total = self.total
        mean = (values * self.weights).sum() / total
        variance = ((values - mean) ** 2 * self.weights).sum() / total
        return float(mean * size), float(np.hypot(np.sqrt(variance) * size, self.blur))


def _root_mean_square(values: FloatVector, weights: FloatVector | None) -> float:
    """The weighted root mean square. Overwrites `values`, scaling them to avoid overflow."""
    size = max(values.max(), -values.min())
    if size == 0:
        return 0.0
    values /= size
    squares = np.square(values, out=values)
    mean = squares.sum() / len(squares) if weights is None else np.average(squares, weights=weights)
    return float(size * np.sqrt(mean))


def _groups(values: FloatVector, weights: FloatVector | None) -> tuple[IntVector, IntVector]:
    """Bounds of the runs of sorted values that a sketch keeps as one point each."""
    changes = values[1:] != values[:-1]
    n_changes = np.count_nonzero(changes)
    if n_changes < EXACT_POINTS:
        starts = np.append(0, np.flatnonzero(changes) + 1)
        return starts, np.append(starts[1:], len(values))
    has_ties = n_changes < len(changes)
    if weights is None and not has_ties:
        return _even_groups(len(values))
    if weights is None:
        marks = _even_marks(len(values))
    else:
        below = np.cumsum(weights)
        marks = np.minimum(np.searchsorted(below, _SHARES * below[-1]), len(values) - 1)
    sides = [marks, marks + 1]
    if has_ties:  # a mark in a run of ties takes the whole run
        sides = [np.searchsorted(values, values[marks], side) for side in ("left", "right")]
    return _between(sides, len(values))


def _even_marks(n_values: int) -> IntVector:
    return (_SHARES * (n_values - 1)).astype(np.intp)


@lru_cache(maxsize=8)
def _even_groups(n_values: int) -> tuple[IntVector, IntVector]:
    """The groups of unweighted values without ties, which depend only on their number."""
    marks = _even_marks(n_values)
    return _between([marks, marks + 1], n_values)


def _between(sides: list[IntVector], n_values: int) -> tuple[IntVector, IntVector]:
    edges = np.sort(np.concatenate(sides), kind="stable")
    starts = edges[:-1][edges[1:] != edges[:-1]]
    return starts, np.append(starts[1:], n_values)


@dataclass(frozen=True)
class RowCount:
    """The number of rows, and the sums of their weights that give the effective sample size.

    `least` is the smallest weight above 0. Weights that `are_frequencies` count equal rows.
    """

    n_rows: int
    total: float
    squares: float
    least: float
    are_frequencies: bool

    @classmethod
    def of(
        cls, n_rows: int, weights: FloatVector | None, are_frequencies: bool = False
    ) -> "RowCount":
        if weights is None:
            return cls(n_rows, n_rows, n_rows, 1.0, are_frequencies)
        least = float(weights[weights > 0].min(initial=np.inf))
        return cls(n_rows, float(weights.sum()), float(weights @ weights), least, are_frequencies)

    def like(self, n_rows: int, weights: FloatVector | None) -> "RowCount":
        """The count of other rows, whose weights are of the same kind."""
        return RowCount.of(n_rows, weights, self.are_frequencies)

    def merge(self, other: "RowCount") -> "RowCount":
        return RowCount(
            self.n_rows + other.n_rows,
            self.total + other.total,
            self.squares + other.squares,
            min(self.least, other.least),
            self.are_frequencies,
        )

    @property
    def effective(self) -> float:
        """The sum of frequencies or, for sampling weights, Kish's (1965) effective sample size."""
        return self.total if self.are_frequencies else self.total**2 / self.squares

    @property
    def unit(self) -> float:
        """The weight that counts as one row."""
        return self.total / self.effective if self.total else 1.0
