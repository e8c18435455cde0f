"""What every kind of outcome supplies: its strata and its score."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from hetmix._utils import FloatMatrix, FloatVector, IntVector


@dataclass(frozen=True)
class Outcome(ABC):
    """`values` are None unless all rows are in memory. Only some outcomes have `classes`.

    `task` is its name in a schema. `score` is called `metric`, or `metric_key` in a summary, and
    is `chance` for a model that knows nothing. A count or an amount `is_nonnegative`, and may have
    an `exposure` for each row.
    """

    values: Any
    classes: Any = field(default_factory=lambda: np.zeros(0))
    positive: int = 1
    exposure: FloatVector | None = None

    task: ClassVar[str]
    metric: ClassVar[str]
    metric_key: ClassVar[str]
    chance: ClassVar[float]
    is_numeric: ClassVar[bool] = False
    has_classes: ClassVar[bool] = False
    is_nonnegative: ClassVar[bool] = False
    is_binary: ClassVar[bool] = False
    is_ordinal: ClassVar[bool] = False
    is_censored: ClassVar[bool] = False

    @property
    def n_outputs(self) -> int:
        """The scores that a model gives each row."""
        return 1

    @property
    def n_curves(self) -> int:
        """The curves that an additive model fits for each column."""
        return 1 if self.is_ordinal else max(len(self.classes) - 1, 1)

    @property
    def strata(self) -> IntVector:
        """A code for each row. Folds keep each code in proportion."""
        return np.zeros(len(self.values), np.int64)

    def take(self, rows: IntVector) -> Self:
        """The outcome of some rows."""
        if self.values is None:
            return self
        exposure = None if self.exposure is None else self.exposure[rows]
        return replace(self, values=self.values[rows], exposure=exposure)

    @abstractmethod
    def average(self, weights: FloatVector) -> FloatVector:
        """What is predicted from no columns: a number, or a probability for each class."""

    @abstractmethod
    def score(self, predicted: FloatMatrix, weights: FloatVector) -> float:
        """Higher is better. It is NaN if these rows do not define it."""


@dataclass(frozen=True)
class NoOutcome(Outcome):
    """The outcome of a study without a target."""

    values: None = None

    def average(self, weights: FloatVector) -> FloatVector:
        return np.zeros(0)

    def score(self, predicted: FloatMatrix, weights: FloatVector) -> float:
        return np.nan
