"""Set the model of the selected columns against one of all columns, and against boosted trees."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hetmix._analysis.cross_validation import CrossValidation, is_large, refitted_predictions
from hetmix._space import features_of
from hetmix._table import Layout, Study, TrainingData
from hetmix._utils import FloatMatrix, FloatVector, HetmixError, stage, track
from hetmix.ensemble import boosted_predictions

# A table with more features times classes gets neither comparison, which keeps the main job quick.
_MAX_SCORES = 400
# A model with this share of the columns has little to gain from the rest.
_NEARLY_ALL = 0.9
# A model of few columns is easier to apply, so more must remove this share of what its score lacks.
_MIN_ERROR_SHARE = 0.01
# That gain must be this many standard errors, as must that of a model's pairs.
_ERRORS_FOR_COLUMNS = 0.5
# In a smaller table, the noise in the folds' scores hides whatever trees could add.
_MIN_BOOSTED_UNITS = 200
# A large table's folds are so precise that one fewer does.
_MAX_BOOSTED_FOLDS = 3
# Trees are clearly better if they gain this much score, and this many standard errors.
_MIN_GAIN = 0.01
_ERRORS_FOR_TREES = 2.0


@dataclass(frozen=True)
class BoostedCheck:
    """The `score` with boosted trees and the `additive_score` without, on the same folds."""

    score: float
    additive_score: float
    is_clearly_better: bool


def is_quick_to_compare(study: Study, layout: Layout) -> bool:
    return len(features_of(layout)) * study.outcome.n_outputs <= _MAX_SCORES


def may_be_bettered(study: Study, model: Any, boosted: BoostedCheck | None) -> bool:
    """Whether to try a model of all columns, which doubles the time of a large table's analysis.

    There it takes a sign that the selected columns' `model` misses something: columns that it
    leaves out, a pair, or trees that do clearly better.
    """
    if not is_large(study) or boosted is None:
        return True
    leaves_many_out = len(model.features_) < _NEARLY_ALL * len(study.table.columns)
    return leaves_many_out or bool(model.interactions_) or boosted.is_clearly_better


def validated_if_better(
    study: Study, layout: Layout, validation: CrossValidation, model: Any
) -> CrossValidation | None:
    """The validation with this model as its last entry, or None unless it is the better one."""
    predicted = np.zeros_like(validation.predictions[-1])
    scores = validation.scores.copy()
    splits = track(validation.splits, "Scoring a model of all columns", len(scores))
    for fold, (train, test) in enumerate(splits):
        tested = study.take(test)
        predicted[test] = refitted_predictions(model, layout, study.take(train), tested.table)
        scores[fold, -1] = tested.score(predicted[test])
    before = validation.scores[:, -1]
    least = _MIN_ERROR_SHARE * (1 - before.mean())
    if not _is_gain(scores[:, -1] - before, least, _ERRORS_FOR_COLUMNS):
        return None
    better = replace(
        validation, scores=scores, predictions=[*validation.predictions[:-1], predicted]
    )
    # Noise columns often raise a ROC-AUC by chance, but seldom lower the log loss.
    if study.outcome.has_classes and _log_loss(study, better) > _log_loss(study, validation):
        return None
    return better


def _log_loss(study: Study, validation: CrossValidation) -> float:
    rows = validation.tested
    chances = validation.predictions[-1][rows, study.outcome.values[rows]]
    return float(-study.weights[rows] @ np.log(chances.clip(1e-15)))


def boosted_trees(
    study: Study, rows: TrainingData, validation: CrossValidation, seed: int
) -> list[FloatMatrix]:
    """The trees' predictions for the first few folds, or for none if they can't be compared."""
    if study.outcome.is_censored or study.n_units() < _MIN_BOOSTED_UNITS:
        return []
    splits = validation.splits[: _MAX_BOOSTED_FOLDS - is_large(study)]
    try:
        with stage("Checking against boosted trees"):
            return boosted_predictions(rows, study.outcome, splits, seed)
    except HetmixError:  # LightGBM does not load, and the report does without it
        return []


def boosted_check(
    study: Study, validation: CrossValidation, by_split: list[FloatMatrix]
) -> BoostedCheck | None:
    """Score trees, alone and averaged with the predictor, and take the better of the two."""
    if not by_split:
        return None
    splits = validation.splits[: len(by_split)]
    scores = []
    for trees, (_, test) in zip(by_split, splits, strict=True):
        averaged = (trees + validation.predictions[-1][test]) / 2
        scores.append(list(map(study.take(test).score, (trees, averaged))))
    best = np.array(scores)[:, np.mean(scores, axis=0).argmax()]
    additive = validation.scores[: len(splits), -1]
    is_better = _is_gain(best - additive, _MIN_GAIN, _ERRORS_FOR_TREES)
    return BoostedCheck(float(best.mean()), float(additive.mean()), is_better)


def _is_gain(gains: FloatVector, least: float, n_errors: float) -> bool:
    """Whether the folds' mean gain exceeds both `least` and some of its standard errors."""
    error = gains.std(ddof=1) / np.sqrt(len(gains))
    return bool(gains.mean() > max(least, n_errors * error))
