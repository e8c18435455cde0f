"""Proportional hazards with a curve for each number and a value for each level."""

from typing import Any, Self

from hetmix._utils import FloatVector
from hetmix.linear import AdditiveModel


class OccurrenceCox(AdditiveModel):
    """Cox's model."""

    _task = "survival"
    _result_name = "risk"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        rows = self._fit_rows(X, sample_weight, self.column_weights, y=y)
        super().fit(rows, y)
        return self

    def predict(self, X: Any) -> FloatVector:
        return self._scores(X)[:, 0]
