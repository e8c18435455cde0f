"""Ordered classes as the outcome, such as a rating."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hetmix._table.outcomes.classes import ClassOutcome, roc_auc
from hetmix._utils import FloatMatrix, FloatVector, IntVector


@dataclass(frozen=True)
class OrdinalOutcome(ClassOutcome):
    """Three or more classes, each with one of the `ranks`, from 0 for the lowest.

    `classes` are sorted as for any classifier, `values` are codes into them, and a prediction is a
    probability for each. So a method that knows of no order can take it as plain classes.
    """

    ranks: IntVector = field(default_factory=lambda: np.zeros(0, np.int64))

    task = "ordinal"
    metric = "concordance"
    metric_key = "concordance"
    is_ordinal = True

    @staticmethod
    def in_order(values: Any, classes: Any, places: Any, positive: int = 1) -> ClassOutcome:
        """The outcome whose classes rise with their `places`. Two classes are a binary outcome."""
        if len(classes) <= 2:
            return ClassOutcome.of(values, classes, positive)
        return OrdinalOutcome(values, classes, positive, ranks=np.argsort(np.argsort(places)))

    def with_classes(self, codes: IntVector) -> ClassOutcome:
        kept = super().with_classes(codes)
        return self.in_order(kept.values, kept.classes, self.ranks[codes], kept.positive)

    @property
    def row_ranks(self) -> IntVector:
        """The rank of each row's class."""
        return np.asarray(self.ranks[self.values])

    def score(self, predicted: FloatMatrix, weights: FloatVector) -> float:
        """How often, of two rows in different classes, the higher has the higher expected rank."""
        expected = predicted @ self.ranks
        ranks = self.row_ranks
        totals = np.bincount(ranks, weights)
        n_pairs = totals * (totals.cumsum() - totals)
        if not n_pairs.any():
            return np.nan
        concordant = 0.0
        for rank in np.flatnonzero(n_pairs):
            concordant += n_pairs[rank] * roc_auc(
                ranks == rank, expected, weights * (ranks <= rank)
            )
        return float(concordant / n_pairs.sum())
