"""Fit nested subsets of the columns at one strength, with shared bins and warm starts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from hetmix._table import Table, TrainingData, with_outcome
from hetmix._utils import FloatMatrix, seed_from
from hetmix.linear._additive import DEFAULT_PENALTY, AdditiveModel
from hetmix.linear._curves import smooth_space
from hetmix.linear._solver.design import Design
from hetmix.linear._solver.newton import Solver
from hetmix.linear._structure import Structure
from hetmix.linear._training import Training
from hetmix.linear._words import with_word_scores

# The solver's tolerance, which need only be enough to score held-out rows.
_TOLERANCE = 0.03


def nested_predictions(
    model: AdditiveModel, rows: TrainingData, y: Any, test: Table, subsets: Sequence[Sequence[str]]
) -> list[FloatMatrix]:
    """Predictions for `test` from each of the nested `subsets` of columns, without pairs.

    The unfitted `model` gives the settings. Each result has one column of numbers or risks, or a
    column of probabilities for each class.
    """
    rows, outcome = with_outcome(rows, y, model._task)
    rows = with_word_scores(rows, outcome, seed_from(model.random_state))
    space = smooth_space(rows, int(model.n_bins))
    training = Training.of(rows, outcome)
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
        if outcome.is_binary:
            scores = np.column_stack([np.zeros(len(scores)), scores])
        predictions.append(special.softmax(scores, axis=1) if outcome.has_classes else scores)
    return predictions
