"""What every member of the ensemble learns from, and what it gives back."""

import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hetmix._table import Splits, Study, Table
from hetmix._utils import FloatMatrix, FloatVector, IntVector
from hetmix.ensemble._links import ScoreLink

# One step of iterative scaling finds a number's level exactly. A probability's takes a few.
_N_LEVELLING_STEPS = 8


class EnsembleMember(ABC):
    """A fitted member."""

    @property
    def n_stored_rows(self) -> int:
        """The training rows that it holds."""
        return 0

    @abstractmethod
    def scores(self, table: Table, features: FloatMatrix, additive: FloatMatrix) -> FloatMatrix:
        """The rows' scores, given their features and the additive model's scores."""


@dataclass(frozen=True)
class Candidate:
    """A member, and its scores for the tested rows, each from a fit that had not seen the row."""

    member: EnsembleMember
    held_out: FloatMatrix


@dataclass(frozen=True)
class SharedFolds:
    """The rows and the splits that all members share.

    `targets` are on the link's scale of means. `n_levels` and `importances` have a value for each
    of the `features`. `additive` holds the additive model's scores for all rows, from its fit to
    all rows, and `additive_by_split` those from its fit to each split's training rows. `deadline`
    is a reading of `time.monotonic`.
    """

    study: Study
    splits: Splits
    link: ScoreLink
    targets: FloatMatrix
    features: FloatMatrix
    n_levels: IntVector
    importances: FloatVector
    additive: FloatMatrix
    additive_by_split: Sequence[FloatMatrix]
    seed: int
    deadline: float = np.inf

    @cached_property
    def weights(self) -> FloatVector:
        """The row weights, with a mean of 1."""
        return np.asarray(self.study.weights / self.study.weights.mean())

    @cached_property
    def tested(self) -> IntVector:
        """The test rows of one split after another."""
        return np.concatenate([test for _, test in self.splits])

    @cached_property
    def mean(self) -> FloatVector:
        return np.asarray(np.average(self.targets, 0, self.weights))

    @cached_property
    def baseline(self) -> FloatVector:
        """The scores that are predicted from no columns."""
        return np.asarray(self.link.scores_of_means(self.mean[None])[0])

    @cached_property
    def additive_held_out(self) -> FloatMatrix:
        pairs = zip(self.additive_by_split, self.splits, strict=True)
        return np.vstack([scores[test] for scores, (_, test) in pairs])

    def levelled(self, scores: FloatMatrix, period: IntVector) -> FloatMatrix:
        """The scores of a period's rows, shifted so that their mean prediction is right.

        Those rows share the error in the period's level. However many they are, it is one
        observation, and it would drown what they say about the columns' effects.
        """
        link = self.link
        shares = self.weights[None, period] / (self.weights[period].sum() or 1)
        wanted = link.scores_of_means(shares @ self.targets[period])
        for _ in range(_N_LEVELLING_STEPS):
            scores = scores + wanted - link.scores_of_means(shares @ link.means(scores))
        return scores

    @property
    def is_forward(self) -> bool:
        """Whether the splits test on later periods. None has then trained on the latest rows."""
        return self.study.table.times is not None

    @property
    def is_late(self) -> bool:
        return time.monotonic() > self.deadline
