"""How well predictions put the rows with an event, or with the largest amounts, first."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from hetmix._evaluation.measure import Measure, Range
from hetmix._evaluation.reading import ScoredRows
from hetmix._table import MIN_PEOPLE
from hetmix._utils import FloatVector, IntVector

TOP_PERCENTS = (1, 5, 10)


@dataclass(frozen=True)
class Ranking:
    """Each row's rank, from 0 for the highest prediction, and its outcome. Ties share a rank.

    A row takes up as much of the ranking as its exposure.
    """

    ranks: IntVector
    y: FloatVector
    exposures: FloatVector | float

    @classmethod
    def of(cls, predicted: FloatVector, y: Any, exposures: FloatVector | float = 1.0) -> "Ranking":
        return cls(np.unique(-predicted, return_inverse=True)[1], y * 1.0, exposures)

    def by_rank(self, weights: FloatVector) -> tuple[Any, Any]:
        """The total outcome and the total exposure at each rank."""
        events = np.bincount(self.ranks, weights * self.y)
        return events, np.bincount(self.ranks, weights * self.exposures)

    def roc_auc(self, weights: FloatVector) -> float:
        """The chance that a row with the event ranks above one without."""
        events, totals = self.by_rank(weights)
        others = totals - events
        return float(others @ (events.cumsum() - events / 2) / events.sum() / others.sum())

    def average_precision(self, weights: FloatVector) -> float:
        """The area under the precision-recall curve, as a sum of steps."""
        events, totals = self.by_rank(weights)
        precisions = events.cumsum() / np.maximum(totals.cumsum(), 1e-300)
        return float(events @ precisions / events.sum())

    def recall(self, share: float, weights: FloatVector) -> float:
        """The part of the total outcome in the top `share` of rows. Ties count in proportion."""
        events, totals = (np.append(0, sums.cumsum()) for sums in self.by_rank(weights))
        return float(np.interp(share * totals[-1], totals, events) / events[-1])

    def precision(self, share: float, weights: FloatVector) -> float:
        """The share of the top `share` of the rows that have the event."""
        mean = weights @ self.y / weights.sum()
        return self.recall(share, weights) * mean / share if mean else 0.0


def top_measures(ranking: Ranking, rows: ScoredRows, *, has_precision: bool) -> list[Measure]:
    """Lift and precision in each top share of the rows that holds enough people."""
    totals = ranking.by_rank(rows.study.weights)[1]
    share_above = ((totals.cumsum() - totals) / totals.sum())[ranking.ranks]
    n_events = rows.n_trials(ranking.y > 0)
    measures = []
    for percent in TOP_PERCENTS:
        share = percent / 100
        is_top = share_above < share - 1e-12
        # Under very unequal weights, five people may be worth one, whose share says nothing.
        if min(rows.study.n_people(is_top), round(rows.n_trials(is_top))) < MIN_PEOPLE:
            continue
        if has_precision:
            precision = partial(ranking.precision, share)
            name = f"precision_top_{percent}"
            measures.append(Measure(name, precision, Range.SHARE, rows.n_trials(is_top)))
        recall = partial(ranking.recall, share)
        measures.append(Measure(f"lift_top_{percent}", recall, Range.SHARE, n_events, 1 / share))
    return measures
