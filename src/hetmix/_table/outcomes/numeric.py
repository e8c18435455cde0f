"""A number of either sign as the outcome."""

import numpy as np

from hetmix._table.outcomes.base import Outcome
from hetmix._utils import FloatMatrix, FloatVector


class NumericOutcome(Outcome):
    """`values` are floats."""

    task = "regression"
    metric = "R²"
    metric_key = "r2"
    chance = 0.0
    is_numeric = True

    def average(self, weights: FloatVector) -> FloatVector:
        return np.array([weights @ self.values]) / weights.sum()

    def score(self, predicted: FloatMatrix, weights: FloatVector) -> float:
        """R². With an exposure, it is against one rate for all rows."""
        size = np.abs(self.values).max() or 1  # squares of huge numbers would overflow
        y = self.values / size
        fitted = predicted[:, 0] / size
        exposure = np.ones(len(y)) if self.exposure is None else self.exposure
        baseline = exposure * (weights @ y) / (weights @ exposure)
        total = weights @ (y - baseline) ** 2
        return float(1 - weights @ (y - fitted) ** 2 / total) if total else np.nan
