"""The measures of a predicted count or amount."""

from functools import partial

import numpy as np

from hetmix._evaluation import numbers
from hetmix._evaluation.measure import Measure, Range
from hetmix._evaluation.ranking import Ranking, top_measures
from hetmix._evaluation.reading import ScoredRows
from hetmix._evaluation.recalibration import glm_calibration, poisson
from hetmix._table import AmountOutcome
from hetmix._utils import FloatVector


def headline(rows: ScoredRows) -> list[Measure]:
    """The share of the deviance that is explained, the total, the lift, R² and the mean error."""
    outcome = _outcome(rows)
    predicted = rows.predicted[:, 0]
    explained = partial(outcome.deviance_explained, rows.predicted)
    ranking = Ranking.of(_rates(rows), outcome.values, outcome.exposures)

    def total_ratio(weights: FloatVector) -> float:
        return float(weights @ predicted / (weights @ outcome.values))

    return [
        Measure("deviance_explained", explained, Range.UP_TO_ONE),
        Measure("total_ratio", total_ratio, Range.POSITIVE),
        *top_measures(ranking, rows, has_precision=False),
        *numbers.headline(rows),
    ]


def details(rows: ScoredRows) -> list[Measure]:
    """The errors, the calibration on the scale of logs, and how the model's intervals do."""
    outcome = _outcome(rows)

    def deviance_of_mean(weights: FloatVector) -> float:
        return outcome.deviance(outcome.exposures[:, None] * outcome.average(weights), weights)

    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log(_rates(rows))
    offsets = np.log(outcome.exposures)
    return [
        *numbers.squared_errors(rows),
        Measure("deviance", partial(outcome.deviance, rows.predicted), Range.MEAN_LOSS),
        Measure("deviance_of_mean", deviance_of_mean, Range.MEAN_LOSS),
        *glm_calibration(poisson, logs, outcome.values, rows.study.weights, offsets),
        *numbers.interval_measures(rows),
    ]


def _outcome(rows: ScoredRows) -> AmountOutcome:
    assert isinstance(rows.study.outcome, AmountOutcome)
    return rows.study.outcome


def _rates(rows: ScoredRows) -> FloatVector:
    """The predictions for one unit of exposure. Single precision keeps equal rates tied."""
    rates = rows.predicted[:, 0] / _outcome(rows).exposures
    mantissas, exponents = np.frexp(rates)
    return np.asarray(np.ldexp(mantissas.astype(np.float32).astype(np.float64), exponents))
