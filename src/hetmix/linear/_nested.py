"""Fit nested subsets of the columns at one strength, with shared bins and warm starts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from hetmix._table import (
    OrdinalOutcome,
    Table,
    TrainingData,
    has_exposure,
    new_exposures,
    with_outcome,
)
from hetmix._utils import FloatMatrix, seed_from
from hetmix.linear._additive import DEFAULT_PENALTY, AdditiveModel
from hetmix.linear._curves import smooth_space
from hetmix.linear._models import OccurrenceRegressor
from hetmix.linear._solver.design import Design
from hetmix.linear._solver.newton import Solver
from hetmix.linear._solver.objectives import Objective, RowObjective
from hetmix.linear._solver.ordinal import OrdinalObjective, class_probabilities
from hetmix.linear._structure import Structure
from hetmix.linear._training import Training
from hetmix.linear._words import with_word_scores

# The solver's tolerance, which need only be enough to score held-out rows.
_TOLERANCE = 0.03


def nested_predictions(
    model: AdditiveModel, rows: TrainingData, y: Any, test: Table, subsets: Sequence[Sequence[str]]
) -> list[FloatMatrix]:
    """Predictions for `test` from each of the nested `subsets` of columns, without pairs.

    The unfitted `model` gives the settings, with a loss that is not "auto". Each result has one
    column of numbers or risks, or a column of probabilities for each class.
    """
    rows, outcome = with_outcome(rows, y, model._task)
    rows = with_word_scores(rows, outcome, seed_from(model.random_state))
    training = Training.of(rows, outcome)
    training = (
        training.with_loss(model.loss) if isinstance(model, OccurrenceRegressor) else training
    )
    space = smooth_space(rows, int(model.n_bins), has_log_link=training.log_link is not None)
    objective = training.objectives(space)[0]
    predictions = []
    theta = objective.start()
    design = Design.of(space, test)
    terms = DEFAULT_PENALTY._terms(Structure(rows, space)) if space.width else None
    for names in subsets:
        is_used = np.array([block.inputs[0] in names for block in space.blocks], bool)[space.owners]
        if terms is not None and is_used.any():
            solver = Solver(
                objective,
                replace(terms, norm=terms.norm.restricted(is_used)),
                _TOLERANCE,
                model.max_iter,
            )
            solver.start_from(theta[np.append(True, is_used)])
            theta = solver.solve(model.alpha / training.scale).theta
        scores = design.times(training.in_units(theta, has_intercept=True))
        if isinstance(outcome, OrdinalOutcome) and isinstance(objective, OrdinalObjective):
            thresholds = objective.at(theta).thresholds
            predictions.append(class_probabilities(scores[:, 0], thresholds)[:, outcome.ranks])
        elif outcome.has_classes:
            logits = (
                np.column_stack([np.zeros(len(scores)), scores]) if outcome.is_binary else scores
            )
            predictions.append(special.softmax(logits, axis=1))
        elif outcome.is_numeric:
            predictions.append(_numbers(scores, training, objective, theta, test))
        else:
            predictions.append(scores)
    return predictions


def _numbers(
    scores: FloatMatrix, training: Training, objective: Objective, theta: FloatMatrix, test: Table
) -> FloatMatrix:
    """The numbers that `OccurrenceRegressor` would predict from these scores."""
    if training.log_link is not None:
        assert isinstance(objective, RowObjective)
        logs = objective.design.times(theta)[:, 0] + training.centre
        scores = np.exp(scores + training.shift_to_total(logs))
    elif training.lowest >= 0:
        scores = np.maximum(scores, 0)
    if not has_exposure(training.rows):
        return scores
    return scores * new_exposures(test, training.rows.layout.schema)[:, None]
