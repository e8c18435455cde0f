"""Fitting any network to a target."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from hetmix._parse import as_frame, check_not_empty, match_levels
from hetmix._schema import Schema
from hetmix._table import (
    Outcome,
    Table,
    TrainingData,
    as_observations,
    read_outcome,
    with_weights,
)
from hetmix._utils import UNSEEN, FloatMatrix, FloatVector, HetmixError, quote
from hetmix.linear import with_word_scores
from hetmix.nn._base import NetworkEstimator
from hetmix.nn._examples import N_FOLDS, SET_ASIDE, Examples, in_folds
from hetmix.nn._loop import Schedule
from hetmix.nn._trained import Design


class SupervisedNetwork(NetworkEstimator):
    """The base of the networks that predict a target.

    An architecture implements `_design`, and a task implements `_learn`.
    """

    _task: ClassVar[str]

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Train until the validation loss stops falling, and keep the best epoch.

        Without `X_val` and `y_val`, each network is validated on a tenth of the rows, from which
        it does not learn. That split keeps the schema's groups together, and classes in proportion.

        Parameters
        ----------
        X : table
            The training rows, with columns of any scale.
        y : array of shape (n_rows,)
            Each row's target: a class or a number.
        sample_weight : array of shape (n_rows,), optional
            How much each row counts. By default the schema's `weight` column, if it names one.
        X_val : table, optional
            Rows to validate on, with the columns of `X`.
        y_val : array of shape (n_validation_rows,), optional
            The target of each row of `X_val`.
        sample_weight_val : array of shape (n_validation_rows,), optional
            How much each row of `X_val` counts.
        """
        schedule = self._schedule()
        if (X_val is None) != (y_val is None) or (X_val is None and sample_weight_val is not None):
            raise HetmixError("Validation data needs both X_val and y_val.")
        rows = self._fit_rows(X, sample_weight)
        exposure = rows.tables.whole().exposure
        outcome = read_outcome(
            y, rows.count.n_rows, rows.layout.schema, self._task, exposure=exposure
        )
        rows, outcome = as_observations(rows, outcome)
        rows = with_word_scores(rows, outcome, schedule.seed, keep_axes=True)
        design = self._design(rows, 1 if outcome.is_ordinal else outcome.n_outputs)
        table, values, weights = _weighted_rows(
            rows.tables.whole(), outcome.values, outcome.exposure
        )
        if X_val is None:
            folds = in_folds(table, replace(outcome, values=values), schedule.seed)
        else:
            validation, validation_values, validation_weights = self._validation(
                X_val, y_val, sample_weight_val, outcome
            )
            folds = np.repeat([N_FOLDS, SET_ASIDE], [table.n_rows, validation.n_rows])
            table = replace(table, weights=None, groups=None).append(validation)
            values = np.append(values, validation_values)
            weights = np.append(weights, validation_weights)
        self._learn(design, Examples(table, values, weights, folds), outcome, schedule)
        return self

    def _validation(
        self, X: Any, y: Any, sample_weight: Any, outcome: Outcome
    ) -> tuple[Table, Any, FloatVector]:
        """The user's validation rows, with their coded targets and weights."""
        schema = self._layout.schema
        try:
            frame = as_frame(X)
            check_not_empty(frame)
            frame = self._layout.align(frame, type(self).__name__)
            table = self._layout.read(with_weights(frame, schema, sample_weight))
            if not table.row_weights().any():
                raise HetmixError("all row weights are zero.")
            if not outcome.is_numeric:
                return _weighted_rows(table, _codes_like(outcome, y, table.n_rows, schema), None)
            numbers = read_outcome(y, table.n_rows, schema, "regression", exposure=table.exposure)
            return _weighted_rows(table, numbers.values, numbers.exposure)
        except HetmixError as error:
            raise HetmixError(f"In the validation data: {error}") from None

    def _design(self, rows: TrainingData, d_out: int) -> Design:
        raise NotImplementedError

    def _learn(
        self, design: Design, examples: Examples, outcome: Outcome, schedule: Schedule
    ) -> None:
        raise NotImplementedError

    def _outputs(self, X: Any) -> FloatMatrix:
        table = self._read(X)
        return self._trained.results(table, self.device)


def _weighted_rows(
    table: Table, values: Any, exposure: FloatVector | None
) -> tuple[Table, Any, FloatVector]:
    """The rows of positive weight, their targets, and their weights with a mean of 1.

    With an exposure, the targets are rates, and the weights are multiplied by it.
    """
    weights = table.row_weights()
    if exposure is not None:
        values = values / exposure
        weights = weights * exposure
    kept = np.flatnonzero(weights)
    table = replace(table, exposure=None).take(kept)
    return table, values[kept], weights[kept] / weights[kept].mean()


def _codes_like(outcome: Outcome, y: Any, n_rows: int, schema: Schema) -> Any:
    """The validation targets `y`, with the same class codes as the training `outcome`."""
    cells = np.asarray(y, dtype=object).reshape(-1)
    if len(cells) != n_rows:  # for its error
        return read_outcome(y, n_rows, schema, "classification").values
    # These rows may hold a single class, which alone would be refused.
    cells = np.append(cells, outcome.classes.astype(object))
    validation_outcome = read_outcome(cells, len(cells), schema, "classification")
    codes = match_levels(validation_outcome.classes.tolist(), outcome.classes.tolist())
    for unknown_class in validation_outcome.classes[codes == UNSEEN]:
        raise HetmixError(f"y_val has the class {quote(unknown_class)}, which y lacks.")
    return codes[validation_outcome.values[:n_rows]]
