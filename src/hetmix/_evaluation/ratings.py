"""The measures of predicted classes that have an order."""

from functools import partial

import numpy as np

from hetmix._evaluation import classes
from hetmix._evaluation.measure import Measure, Range, mean_of
from hetmix._evaluation.reading import ScoredRows
from hetmix._table import OrdinalOutcome


def headline(rows: ScoredRows) -> list[Measure]:
    """The concordance, and by how many steps the predicted median misses, beside one for all."""
    outcome = rows.study.outcome
    assert isinstance(outcome, OrdinalOutcome)
    by_rank = np.argsort(outcome.ranks)
    medians = (rows.predicted[:, by_rank].cumsum(1) < 0.5).sum(1)
    shares = outcome.average(rows.study.weights)
    median_of_all = (shares[by_rank].cumsum() < 0.5).sum()
    n_outside_commonest = rows.n_trials(outcome.values != shares.argmax())
    concordance = partial(outcome.score, rows.predicted)
    return [
        Measure("concordance", concordance, Range.SHARE, n_outside_commonest),
        mean_of("mae", np.abs(outcome.row_ranks - medians) * 1.0, Range.POSITIVE),
        mean_of("mae_of_mean", np.abs(outcome.row_ranks - median_of_all) * 1.0, Range.POSITIVE),
    ]


def details(rows: ScoredRows) -> list[Measure]:
    """The measures that take no notice of the order."""
    return [*classes.accuracies(rows), *classes.details(rows)]
