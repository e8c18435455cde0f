"""A target as numbers to average, and its sums over the cells of a column."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hetmix._space import fixed
from hetmix._stream import Distribution, RowCount
from hetmix._table import Outcome, Table, TrainingData, as_rates, with_outcome
from hetmix._utils import FloatMatrix, FloatVector, HetmixError, IntVector, listing
from hetmix.encode._target_kernels import add_targets

TARGET_TYPES = {
    "auto": None,
    "binary": "classification",
    "multiclass": "classification",
    "continuous": "regression",
}


@dataclass(frozen=True)
class TargetRule:
    """The conversion of an outcome to `TargetValues`. Classes become indicators.

    A number is kept as (y - `origin`) / `unit`, so that squares neither lose digits nor overflow.
    """

    outcome: Outcome
    n_outputs: int
    origin: float = 0.0
    unit: float = 1.0

    @classmethod
    def read(
        cls, y: Any, rows: TrainingData, target_type: str
    ) -> tuple[TrainingData, "TargetRule"]:
        """The rows with their outcomes, and the rule."""
        rows, outcome = with_outcome(rows, y, TARGET_TYPES[target_type], keeps_rows=True)
        if outcome.is_numeric:
            rows = as_rates(rows)
            distribution = rows.tables.reduce(lambda table: Distribution.of(table.outcome))
            low, high = distribution.values[[0, -1]].tolist()
            origin = float(distribution.quantiles(np.array([0.5]))[0])
            return rows, cls(outcome, 1, origin, (high / 2 - low / 2) or 1.0)
        if outcome.is_binary and target_type != "multiclass":
            return rows, cls(outcome, 1)
        if target_type == "binary":
            raise HetmixError(
                f"target_type is binary, but y has the classes {listing(outcome.classes)}."
            )
        return rows, cls(outcome, len(outcome.classes))

    def of(self, table: Table) -> "TargetValues":
        y = table.outcome
        weights = table.row_weights()
        if self.n_outputs > 1:
            return TargetValues(self.n_outputs, y.astype(np.int32), np.ones(len(y)), weights)
        is_number = self.outcome.is_numeric
        values = (y - self.origin) / self.unit if is_number else (y == self.outcome.positive) * 1.0
        return TargetValues(1, np.zeros(len(y), np.int32), values, weights)


@dataclass(frozen=True)
class TargetValues:
    """Row i has `values[i]` in the output `outputs[i]`, and 0 in any others."""

    n_outputs: int
    outputs: IntVector
    values: FloatVector
    weights: FloatVector

    def take(self, rows: slice | IntVector) -> "TargetValues":
        outputs, values, weights = (a[rows] for a in (self.outputs, self.values, self.weights))
        return replace(self, outputs=outputs, values=values, weights=weights)

    @property
    def arrays(self) -> tuple[IntVector, FloatVector, FloatVector]:
        return fixed(self.outputs), fixed(self.values), fixed(self.weights)

    def sums(self, cells: IntVector, n_cells: int) -> FloatMatrix:
        """For each cell, its weight and then its weighted sum of each output."""
        sums = np.zeros((n_cells, 1 + self.n_outputs))
        add_targets(sums, fixed(cells.astype(np.int32, copy=False)), *self.arrays)
        return sums

    def squares(self) -> FloatVector:
        """Each row's weighted square."""
        return np.asarray(self.weights * self.values**2)


@dataclass(frozen=True)
class TargetSums:
    """`TargetValues.sums` for each column, and the sum of squares, in total or by fold."""

    columns: tuple[FloatMatrix, ...]
    squares: Any

    def merge(self, other: "TargetSums") -> "TargetSums":
        columns = tuple(a + b for a, b in zip(self.columns, other.columns, strict=True))
        return TargetSums(columns, self.squares + other.squares)


@dataclass(frozen=True)
class Smoother:
    """Shrinks each cell's mean to the overall one. `smooth` is a weight, or None to estimate it."""

    smooth: float | None
    count: RowCount

    @property
    def least(self) -> float:
        """The least weight of a non-empty cell: half the lightest row's. Less is rounding."""
        return self.count.least / 2

    def prior(self, sums: FloatMatrix) -> FloatVector:
        totals = sums.sum(0)
        return np.asarray(totals[1:] / max(totals[0], self.least))

    def strength(self, sums: FloatMatrix, squares: float) -> float:
        """The variance within cells over that between them, by one-way analysis of variance.

        Smoothing by that ratio gives the best linear predictor of a cell's true mean. It is kept
        between the weight of one row and that of all.
        """
        if self.smooth is not None:
            return self.smooth
        row_weight = self.count.unit
        sums = sums[sums[:, 0] >= self.least] / row_weight
        sizes = sums[:, 0]
        n_cells = len(sums)
        n = float(sizes.sum())
        if n_cells < 2 or n - n_cells < 1:
            return max(n, 1) * row_weight
        explained = float((sums[:, 1:] ** 2 / sizes[:, None]).sum())
        within = max(squares / row_weight - explained, 0) / (n - n_cells)
        between_mean_square = (explained - float((sums[:, 1:].sum(0) ** 2).sum()) / n) / (
            n_cells - 1
        )
        between = (between_mean_square - within) * (n_cells - 1) / (n - sizes @ sizes / n)
        return float(np.clip(within / between, 1, n) if between > 0 else n) * row_weight

    def means(self, sums: FloatMatrix, squares: float) -> FloatMatrix:
        """(sum + a × prior) / (weight + a) for each cell, and the prior for an empty one."""
        prior = self.prior(sums)
        smooth = self.strength(sums, squares)
        means = (sums[:, 1:] + smooth * prior) / np.maximum(sums[:, :1] + smooth, self.least)
        return np.where(sums[:, :1] >= self.least, means, prior)
