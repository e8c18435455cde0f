"""The kinds of outcome. Each supplies its strata and its score."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from hetmix._utils import FloatMatrix, FloatVector, IntVector


@dataclass(frozen=True)
class Outcome(ABC):
    """`values` are None unless all rows are in memory. Only some outcomes have `classes`.

    `task` is its name in a schema. `score` is called `metric`, or `metric_key` in a summary, and
    is `chance` for a model that knows nothing.
    """

    values: Any
    classes: Any = field(default_factory=lambda: np.zeros(0))
    positive: int = 1

    task: ClassVar[str]
    metric: ClassVar[str]
    metric_key: ClassVar[str]
    chance: ClassVar[float]
    is_numeric: ClassVar[bool] = False
    has_classes: ClassVar[bool] = False
    is_binary: ClassVar[bool] = False
    is_censored: ClassVar[bool] = False

    @property
    def n_outputs(self) -> int:
        """The scores that a model gives each row."""
        return 1

    @property
    def strata(self) -> IntVector:
        """A code for each row. Folds keep each code in proportion."""
        return np.zeros(len(self.values), np.int64)

    def take(self, rows: IntVector) -> Self:
        """The outcome of some rows."""
        return self if self.values is None else replace(self, values=self.values[rows])

    @abstractmethod
    def average(self, weights: FloatVector) -> FloatVector:
        """What is predicted from no columns: a number, or a probability for each class."""

    @abstractmethod
    def score(self, predicted: FloatMatrix, weights: FloatVector) -> float:
        """Higher is better. It is NaN if these rows do not define it."""

    @abstractmethod
    def effect_scale(self, name: str) -> str:
        """What a column's effect adds to, for a target of this name."""


@dataclass(frozen=True)
class NoOutcome(Outcome):
    """The outcome of a study without a target."""

    values: None = None

    def average(self, weights: FloatVector) -> FloatVector:
        return np.zeros(0)

    def score(self, predicted: FloatMatrix, weights: FloatVector) -> float:
        return np.nan

    def effect_scale(self, name: str) -> str:
        return name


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
        size = np.abs(self.values).max() or 1  # squares of huge numbers would overflow
        y = self.values / size
        fitted = predicted[:, 0] / size
        total = weights @ (y - np.average(y, weights=weights)) ** 2
        return float(1 - weights @ (y - fitted) ** 2 / total) if total else np.nan

    def effect_scale(self, name: str) -> str:
        return f"the predicted {name}"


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
        renumbered = np.ones(len(self.classes), np.int64)  # a lost event gives way to the second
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
        return float(np.mean([_auc(self.values == c, predicted[:, c], weights) for c in present]))

    def effect_scale(self, name: str) -> str:
        return "each class's log-odds"


class BinaryOutcome(ClassOutcome):
    """`positive` is the code of the event: the schema's `positive_class`, or 1."""

    task = "binary"
    is_binary = True

    def effect_scale(self, name: str) -> str:
        return f"the log-odds that {name} is {self.classes[self.positive]}"


def _auc(is_event: Any, predicted: FloatVector, weights: FloatVector) -> float:
    """As scikit-learn's `roc_auc_score`, whose checks cost too much for hundreds of calls."""
    place = np.unique(predicted, return_inverse=True)[1]
    events, others = (np.bincount(place, weights * side) for side in (is_event, ~is_event))
    return float(events @ (others.cumsum() - others / 2) / events.sum() / others.sum())
