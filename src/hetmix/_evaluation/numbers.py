"""The measures of a predicted number."""

from functools import partial

import numpy as np

from hetmix._evaluation.measure import Measure, Range, mean_of
from hetmix._evaluation.reading import ScoredRows
from hetmix._utils import FloatVector


def headline(rows: ScoredRows) -> list[Measure]:
    """R², and the mean absolute error beside that of the mean."""
    y = rows.study.outcome.values

    def mae_of_mean(weights: FloatVector) -> float:
        return float(weights @ np.abs(y - mean_prediction(rows, weights)) / weights.sum())

    return [
        Measure("r2", partial(rows.study.outcome.score, rows.predicted), Range.UP_TO_ONE),
        mean_of("mae", np.abs(y - rows.predicted[:, 0]), Range.MEAN_LOSS),
        Measure("mae_of_mean", mae_of_mean, Range.MEAN_LOSS),
    ]


def details(rows: ScoredRows) -> list[Measure]:
    """The root mean square error, the calibration, and how the model's intervals do."""
    calibration = _linear_calibration(rows.study.outcome.values, rows.predicted[:, 0])
    return [*squared_errors(rows), *calibration, *interval_measures(rows)]


def squared_errors(rows: ScoredRows) -> list[Measure]:
    """The root mean square error, beside that of the mean."""
    y = rows.study.outcome.values

    def rmse_of_mean(weights: FloatVector) -> float:
        return _root_mean_square(y - mean_prediction(rows, weights), weights)

    rmse = partial(_root_mean_square, y - rows.predicted[:, 0])
    return [
        Measure("rmse", rmse, Range.ROOT_MEAN_LOSS),
        Measure("rmse_of_mean", rmse_of_mean, Range.ROOT_MEAN_LOSS),
    ]


def interval_measures(rows: ScoredRows) -> list[Measure]:
    """The coverage and the mean width of the model's own intervals, if it gives any."""
    if rows.bounds is None:
        return []
    y = rows.study.outcome.values
    low, high = rows.bounds.T
    is_covered = (low <= y) & (y <= high)
    return [
        mean_of("interval_coverage", is_covered * 1.0, Range.SHARE, rows.n_trials()),
        mean_of("interval_width", high - low, Range.POSITIVE),
    ]


def mean_prediction(rows: ScoredRows, weights: FloatVector) -> FloatVector:
    """What is predicted without any column: the mean, or the mean rate times each exposure."""
    outcome = rows.study.outcome
    mean = outcome.average(weights)
    return mean if outcome.exposure is None else mean * outcome.exposure


def _root_mean_square(errors: FloatVector, weights: FloatVector) -> float:
    size = np.abs(errors).max() or 1  # squares of huge numbers would overflow
    return float(size * np.sqrt(weights @ (errors / size) ** 2 / weights.sum()))


def _linear_calibration(y: FloatVector, predicted: FloatVector) -> list[Measure]:
    spread = np.ptp(predicted)

    def slope(weights: FloatVector) -> float:
        scaled = (predicted - np.average(predicted, weights=weights)) / spread
        centred = y - np.average(y, weights=weights)
        return float((weights * scaled) @ centred / (weights @ scaled**2) / spread)

    return [
        Measure("calibration_slope", slope),
        mean_of("calibration_intercept", y - predicted, Range.ANY),
    ]
