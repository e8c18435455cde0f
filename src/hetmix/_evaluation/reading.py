"""Read the rows that a model is scored on, and what it predicts for them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from hetmix._parse import Frame, match_variants
from hetmix._schema import Schema, format_of, missing_of
from hetmix._table import (
    MIN_PEOPLE,
    ClassOutcome,
    Drift,
    Outcome,
    Study,
    Table,
    TableEstimator,
    layout_of,
    observed_outcome,
    read_outcome,
    training_table,
    with_people,
    with_weights,
)
from hetmix._utils import (
    BoolArray,
    FloatMatrix,
    FloatVector,
    HetmixError,
    IntVector,
    check_real,
    count,
    listing,
    note,
    quote,
    warn,
)

# The share of rows that a model's intervals are asked to hold.
COVERAGE = 0.9


@dataclass(frozen=True)
class ScoredRows:
    """Rows with an outcome and a weight above 0, and what was predicted for them.

    `predicted` has a column for each of the outcome's classes, or one of numbers or log hazards. Of
    two classes, the event has the code 1. `bounds` are the model's own intervals, and `risks` the
    chances of a censored event by the `horizon`.
    """

    study: Study
    predicted: FloatMatrix
    weights_are_counts: bool = False
    bounds: FloatMatrix | None = None
    horizon: float | None = None
    risks: FloatVector | None = None

    def n_trials(self, rows: BoolArray | None = None) -> float:
        """The number of independent rows that some rows are worth at least, by Kish's formula."""
        study = self.study
        weights = study.weights if rows is None else study.weights * rows
        if study.table.groups is not None:
            weights = np.asarray(np.bincount(study.units, weights))
        elif self.weights_are_counts:
            return float(weights.sum())
        return float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0.0


def predicts_target(model: Any) -> bool:
    """Whether the model predicts one class, number or censored time for each row."""
    if not isinstance(model, TableEstimator):
        return False
    return is_classifier(model) or is_regressor(model) or hasattr(model, "predict_survival")


def positive_index(model: Any) -> int:
    """The position of the event among a model's two classes."""
    return _classes_of(model).positive


def check_threshold(model: Any, threshold: float | None) -> None:
    """Raise unless the threshold is None, or a probability for a model of two classes."""
    if threshold is None:
        return
    if not (is_classifier(model) and len(model.classes_) == 2):
        raise HetmixError(
            "A threshold takes a model of two classes, and this one predicts something else. "
            "Leave the threshold out."
        )
    if isinstance(threshold, int | float) and 1 < threshold <= 100:
        raise HetmixError(
            f"The threshold is a probability: for {threshold:g}%, give {threshold / 100:g}."
        )
    check_real("threshold", threshold, 0, 1)


def labelled_rows(
    model: Any, frame: Frame, y: Any, schema: Schema, sample_weight: Any = None
) -> tuple[Study, IntVector, Drift]:
    """The study of the rows that can be scored, their positions, and the drift of all rows."""
    layout = layout_of(model)
    frame = layout.align(frame, type(model).__name__)
    features = layout.read(frame)
    if sample_weight is not None or schema.weight in frame:
        frame = with_weights(frame, schema, sample_weight)
    elif schema.weight is not None:
        note(f"The weight {quote(schema.weight)} is not in this table, so rows count equally.")
    if schema.group is not None and schema.group not in frame:
        note(f"The group {quote(schema.group)} is not in this table, so rows count as independent.")
    roles = training_table(replace(layout.select([]), schema=schema), frame)
    table = replace(features, weights=roles.weights, groups=roles.groups, times=roles.times)

    outcome, rows = _outcome(model, y, table, schema)
    has_weight = np.flatnonzero(table.row_weights()[rows] > 0)
    rows = rows[has_weight]
    table = table if len(rows) == table.n_rows else table.take(rows)
    study = Study(table, outcome.take(has_weight))
    if schema.weight_kind != "frequency":  # equal lines of such a table count different people
        study = study.with_copies_as_units()
    return study, rows, Drift.of(features)


def scored_rows(model: Any, study: Study, predicted: FloatMatrix, schema: Schema) -> ScoredRows:
    """The study with its predictions, if it has enough people to be reported."""
    weights_are_counts = schema.weight_kind == "frequency"
    study = replace(study, table=with_people(study.table, schema.group))
    if study.n_people() < MIN_PEOPLE:
        raise HetmixError(
            f"A score needs at least {MIN_PEOPLE} people with a value of the target, and this "
            f"table has {study.n_people()}."
        )
    return ScoredRows(study, predicted, weights_are_counts)


def predictions(model: Any, X: Any, classes: Any) -> FloatMatrix:
    """A probability for each of the `classes`, or one column of numbers or log hazards."""
    if not is_classifier(model):
        return np.asarray(model.predict(X), float)[:, None]
    known = model.predict_proba(X)
    probabilities = np.zeros((len(known), len(classes)))
    probabilities[:, match_variants(model.classes_.tolist(), classes.tolist())] = known
    return probabilities


def _outcome(model: Any, y: Any, table: Table, schema: Schema) -> tuple[Outcome, IntVector]:
    """The outcome under the model's own classes, and the positions of the rows that have one."""
    if not is_classifier(model):
        task = "regression" if is_regressor(model) else "survival"
        outcome, is_known = observed_outcome(y, table.n_rows, schema, task, exposure=table.exposure)
        return outcome, np.flatnonzero(is_known)
    # Without the schema's levels and event, since these rows may lack a class or add one.
    name = schema.target or "y"
    spelling = format_of(schema, name)
    plain = Schema(target=name, missing=missing_of(schema, name), formats=spelling)
    given, is_known = observed_outcome(y, table.n_rows, plain, "classification")
    fitted = _classes_of(model)
    if fitted.is_binary and fitted.positive == 0:
        fitted = fitted.with_classes(np.array([1, 0]))
    classes = fitted.classes
    code_of = match_variants(given.classes.tolist(), classes.tolist())
    codes = code_of[given.values].astype(np.int64)
    is_unknown = codes < 0
    if is_unknown.any():
        problem = (
            f"The target is {listing(given.classes[code_of < 0])} in "
            f"{count(is_unknown.sum(), 'row')}, and the model knows only {listing(classes)}."
        )
        if len(np.unique(codes[~is_unknown])) < 2:
            raise HetmixError(f"{problem} Write the classes as they were in training.")
        warn(f"{problem} Those rows are not scored.")
    return replace(fitted, values=codes[~is_unknown]), np.flatnonzero(is_known)[~is_unknown]


def _classes_of(model: Any) -> ClassOutcome:
    """A classifier's classes, with the event or the order that its schema gives them."""
    outcome = read_outcome(model.classes_, len(model.classes_), model.schema_, "classification")
    assert isinstance(outcome, ClassOutcome)
    return outcome
