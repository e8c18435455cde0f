"""Unordered classes as the outcome, two or more."""

from typing import Any

import numpy as np

from hetmix._table.outcomes.base import Outcome
from hetmix._utils import FloatMatrix, FloatVector, IntVector


class ClassOutcome(Outcome):
    """`values` are codes into `classes`."""

    task = "multiclass"
    metric = "ROC-AUC"
    metric_key = "roc_auc"
    chance = 0.5
    has_classes = True

    @staticmethod
    def of(values: Any, classes: Any, positive: int = 1) -> "ClassOutcome":
        return (BinaryOutcome if len(classes) == 2 else ClassOutcome)(values, classes, positive)

    def with_classes(self, codes: IntVector) -> "ClassOutcome":
        """The outcome with only these classes, in this order. No row may have another."""
        renumbered = np.ones(max(len(self.classes), 2), np.int64)  # a lost event is the second
        renumbered[codes] = np.arange(len(codes))
        positive = int(renumbered[self.positive])
        return ClassOutcome.of(renumbered[self.values], self.classes[codes], positive)

    @property
    def n_outputs(self) -> int:
        return 1 if self.is_binary else len(self.classes)

    @property
    def strata(self) -> IntVector:
        return np.asarray(self.values)

    def average(self, weights: FloatVector) -> FloatVector:
        return np.asarray(np.bincount(self.values, weights, len(self.classes)) / weights.sum())

    def score(self, predicted: FloatMatrix, weights: FloatVector) -> float:
        """The mean ROC-AUC of each class against the rest."""
        if len(present := np.unique(self.values)) < 2:
            return np.nan
        present = present[1:] if self.is_binary else present
        areas = [roc_auc(self.values == code, predicted[:, code], weights) for code in present]
        return float(np.mean(areas))


class BinaryOutcome(ClassOutcome):
    """`positive` is the code of the event: the schema's `positive_class`, or 1."""

    task = "binary"
    is_binary = True


def roc_auc(is_event: Any, predicted: FloatVector, weights: FloatVector) -> float:
    """As scikit-learn's `roc_auc_score`, whose checks cost too much for hundreds of calls."""
    place = np.unique(predicted, return_inverse=True)[1]
    events, others = (np.bincount(place, weights * side) for side in (is_event, ~is_event))
    return float(events @ (others.cumsum() - others / 2) / events.sum() / others.sum())
