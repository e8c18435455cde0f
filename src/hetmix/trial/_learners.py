"""Fit a trial's outcome with any classifier or regressor, from hetmix or another library."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier, is_regressor

from hetmix._table import (
    BinaryOutcome,
    Column,
    Layout,
    NumericOutcome,
    Outcome,
    Table,
    TableEstimator,
    rows_of,
    to_pandas,
)
from hetmix._utils import FloatVector, HetmixError, IntVector, has_open_seed, track, unique_names
from hetmix.linear import OccurrenceClassifier, OccurrenceRegressor
from hetmix.trial._endpoints import Endpoint, Event


@dataclass(frozen=True)
class Mean:
    """A constant prediction, for a table without columns or an outcome that does not vary."""

    value: float


def task_of(estimator: Any) -> str:
    if hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type):
        if is_regressor(estimator):
            return "regression"
        if is_classifier(estimator) and hasattr(estimator, "predict_proba"):
            return "classification"
    raise HetmixError(
        f"Expected a regressor, or a classifier with predict_proba, not {estimator!r}."
    )


def learner_for(endpoint: Endpoint, given: Any) -> tuple[Any, Outcome]:
    """The `given` estimator or a default one, and the outcome that it is to be fitted to."""
    default: Any = OccurrenceRegressor(interactions=0)
    outcome: Outcome = NumericOutcome(endpoint.values)
    if isinstance(endpoint, Event):
        default = OccurrenceClassifier(interactions=0)
        outcome = BinaryOutcome(endpoint.values.astype(np.int64), np.arange(2))
    return default if given is None else given, outcome


def fit_learner(estimator: Any, layout: Layout, table: Table, y: Any, seed: int) -> Any:
    """A fitted copy, seeded where the user left its seed open. `y` is numbers, or 0 and 1."""
    if not table.columns or np.min(y) == np.max(y):
        return Mean(float(np.mean(y)))
    model = clone(estimator)
    for part in filter(has_open_seed, [model, *model.get_params().values()]):
        part.random_state = seed
    if not isinstance(model, TableEstimator):
        return _fit_foreign(model, table, y)
    outcome = BinaryOutcome(y, np.arange(2)) if is_classifier(model) else NumericOutcome(y)
    names = tuple(column.name for column in table.columns)
    return model.fit(rows_of(replace(layout, names=names), table), outcome)  # type: ignore[attr-defined]


def _fit_foreign(model: Any, table: Table, y: Any) -> Any:
    try:
        return model.fit(_as_pandas(table), y)
    except HetmixError:
        raise
    except (TypeError, ValueError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise HetmixError(
            f"{type(model).__name__} failed on the pre-treatment columns: {cause}. If it takes "
            "only complete numbers, pass make_pipeline(OccurrenceEncoder(), estimator)."
        ) from error


def expected(model: Any, table: Table) -> FloatVector:
    """The predicted number, or the probability of 1."""
    if isinstance(model, Mean):
        return np.full(table.n_rows, model.value)
    data = table if isinstance(model, TableEstimator) else _as_pandas(table)
    values = (
        np.asarray(model.predict_proba(data))[:, 1] if is_classifier(model) else model.predict(data)
    )
    return np.asarray(values, dtype=np.float64)


def expected_held_out(
    estimator: Any, layout: Layout, table: Table, outcome: Outcome, folds: IntVector, seed: int
) -> FloatVector:
    """Each row's out-of-fold prediction of the outcome."""
    predictions = np.zeros(table.n_rows)
    n_folds = folds.max() + 1 if table.columns else 0
    for fold in track(range(n_folds), "Predicting the outcome", n_folds):
        train = np.flatnonzero(folds != fold)
        test = np.flatnonzero(folds == fold)
        if len(train) == 0 or (outcome.is_binary and np.ptp(outcome.values[train]) == 0):
            raise HetmixError("There are too few events, or groups, to hold any rows out.")
        model = fit_learner(estimator, layout, table.take(train), outcome.values[train], seed)
        predictions[test] = expected(model, table.take(test))
    return predictions


def with_expected(table: Table, outcomes: FloatVector) -> Table:
    """The table plus the expected outcome as a column, since an effect often grows with it."""
    name = unique_names([*table.data, "expected_outcome"])[-1]
    columns = (*table.columns, Column(name, "interval"))
    return replace(table, columns=columns, data={**table.data, name: outcomes})


def _as_pandas(table: Table) -> pd.DataFrame:
    frame = to_pandas([column for column in table.columns if not column.has_items], table.data)
    for column in (column for column in table.columns if column.has_items):
        cells = table.labels[column.name]
        frame[column.name] = cells.spread(np.array(cells.values, dtype=object), None)
    return frame[[column.name for column in table.columns]]
