"""What a score on later rows is compared with: a naive forecast, and the same period's."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from hetmix._analysis.cross_validation import CrossValidation, refitted_predictions
from hetmix._table import Column, Layout, Study, to_pandas
from hetmix._utils import FloatMatrix, IntVector

# The score within the period is only a point of comparison, so few folds do.
_SAME_PERIOD_FOLDS = 3


@dataclass(frozen=True)
class LaterRows:
    """The scores of a split in `time`, which the user may have named (`is_given`).

    `periods` has a line for each tested one, from the earliest: its `first` and `last` time,
    `n_rows`, `score` and `naive_score`. `same_period_score` comes from folds drawn at random.
    For a number, `naive_error` is the naive forecast's mean absolute error over all periods.
    """

    time: str
    is_given: bool
    periods: pd.DataFrame
    same_period_score: float
    n_undated: int
    naive_error: float

    @property
    def naive_score(self) -> float:
        return float(self.periods["naive_score"].mean())


def ordered_by(study: Study, name: str) -> Study:
    """The study in the order of one of its dates."""
    return replace(study, table=replace(study.table, times=study.table[name]))


def later_rows(
    study: Study, layout: Layout, validation: CrossValidation, model: Any, is_given: bool, seed: int
) -> LaterRows:
    """Compare `validation`, a split in time. `model` is None if no column was selected."""
    name = str(layout.schema.time)
    times = study.table.times
    assert times is not None
    column = next((column for column in layout.columns if column.name == name), None)
    naive_scores, naive_error = _naive_figures(study, validation)
    periods = pd.DataFrame(
        {
            "first": _as_written([times[test].min() for test in validation.tests], column),
            "last": _as_written([times[test].max() for test in validation.tests], column),
            "n_rows": list(map(len, validation.tests)),
            "score": validation.scores[:, -1],
            "naive_score": naive_scores,
        }
    )
    same_period = study.outcome.chance
    if model is not None:
        same_period = _same_period_score(study.without_times(), layout, model, seed)
    earliest_first = periods[::-1].reset_index(drop=True)
    n_undated = int(np.isnan(times).sum())
    return LaterRows(name, is_given, earliest_first, same_period, n_undated, naive_error)


def _as_written(times: list[float], column: Column | None) -> pd.Series:
    if column is None or not (column.has_numbers or column.has_ranks):
        return pd.Series(times)
    values = np.array(times, np.float64 if column.has_numbers else np.int32)
    return to_pandas([column], {column.name: values})[column.name]


def _naive_figures(study: Study, validation: CrossValidation) -> tuple[list[float], float]:
    """The naive forecast's score in each period, and its mean error. For classes, it is chance."""
    if not study.outcome.is_numeric:
        return [study.outcome.chance] * len(validation.tests), np.nan
    forecasts = [_naive_forecast(study, test) for test in validation.tests]
    scores = list(map(Study.score, map(study.take, validation.tests), forecasts))
    rows = np.concatenate(validation.tests)
    errors = np.abs(study.outcome.values[rows] - np.vstack(forecasts)[:, 0])
    return scores, float(np.average(errors, weights=study.weights[rows]))


def _naive_forecast(study: Study, test: IntVector) -> FloatMatrix:
    """The mean of the period before, for each row of a period."""
    times = study.table.times
    assert times is not None
    earlier = np.flatnonzero(times < times[test].min())
    start = np.sort(times[earlier])[-min(len(test), len(earlier))]
    recent = study.take(earlier[times[earlier] >= start])
    exposure = study.outcome.exposure
    exposure = np.ones(len(test)) if exposure is None else exposure[test]
    return np.asarray(exposure[:, None] * recent.outcome.average(recent.weights))


def _same_period_score(study: Study, layout: Layout, model: Any, seed: int) -> float:
    scores = []
    for train, test in study.splits(_SAME_PERIOD_FOLDS, seed):
        tested = study.take(test)
        predictions = refitted_predictions(model, layout, study.take(train), tested.table)
        scores.append(tested.score(predictions))
    return float(np.nanmean(scores))
