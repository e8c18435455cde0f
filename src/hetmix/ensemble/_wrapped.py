"""The members that are estimators of their own: the additive model, and HetMLP."""

import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special
from sklearn.base import clone

from hetmix._stream import Whole
from hetmix._table import Outcome, Splits, Table, TrainingData, rows_of
from hetmix._utils import FloatMatrix, IntVector, silenced, track
from hetmix.ensemble._links import ScoreLink
from hetmix.ensemble._members import Candidate, EnsembleMember, SharedFolds
from hetmix.linear import HeldOut


def unit_predictions(model: Any, table: Table) -> FloatMatrix:
    """A model's probabilities, or its prediction for one unit of exposure as one column."""
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(table))
    return np.asarray(model.predict(replace(table, exposure=np.ones(table.n_rows))))[:, None]


def additive_by_split(
    model: Any, held: HeldOut | None, rows: TrainingData, outcome: Outcome, splits: Splits
) -> list[FloatMatrix]:
    """The additive model's predictions for all rows, when fitted to each split's training rows.

    Its own cross-validation, `held`, has those, unless it sampled the rows or lacks a step of the
    prediction: the forecast of the time's effect, or an ordered outcome's thresholds.
    """
    table = rows.tables.whole()
    is_complete = table.times is None and not outcome.is_ordinal
    if held and is_complete and (len(held.rows), len(held.folds)) == (table.n_rows, len(splits)):
        if outcome.is_numeric:
            return [held.training.means(fold.scores)[:, None] for fold in held.folds]
        logits = [held.training.in_units(fold.scores) for fold in held.folds]
        if outcome.is_binary:
            logits = [np.hstack([np.zeros_like(scores), scores]) for scores in logits]
        return [special.softmax(scores, axis=1) for scores in logits]
    n_pairs = "auto" if model.interactions_ else 0
    settings = {"alpha": model.alpha_, "cv": "auto", "interactions": n_pairs}
    if outcome.is_numeric:
        settings |= {"loss": model.loss_, "intervals": False}
    unfitted = clone(model).set_params(**settings)
    return [
        unit_predictions(_fitted(unfitted, rows, outcome, train), table)
        for train, _ in track(splits, "Fitting the additive model to each fold", len(splits))
    ]


def _fitted(model: Any, rows: TrainingData, outcome: Outcome, train: IntVector) -> Any:
    """A clone of the model, fitted to some rows. Their own ranges set its knots."""
    table = rows.tables.whole().take(train)
    part = rows_of(rows.layout, table)
    part = replace(rows, layout=part.layout, distributions=part.distributions, count=part.count)
    with silenced():
        return clone(model).fit(replace(part, tables=Whole(table), whole=None), outcome.take(train))


@dataclass(frozen=True)
class AdditiveScores(EnsembleMember):
    """The additive model alone."""

    def scores(self, table: Table, features: FloatMatrix, additive: FloatMatrix) -> FloatMatrix:
        return additive


@dataclass(frozen=True)
class NetworkScores(EnsembleMember):
    """The mean prediction of some networks."""

    models: tuple[Any, ...]
    link: ScoreLink

    def scores(self, table: Table, features: FloatMatrix, additive: FloatMatrix) -> FloatMatrix:
        predictions = np.mean([unit_predictions(model, table) for model in self.models], axis=0)
        return self.link.scores(predictions)


def networks(folds: SharedFolds, rows: TrainingData, outcome: Outcome) -> Candidate | None:
    """HetMLP, without its own additive part, on each split. None if the time runs out."""
    from hetmix.nn import HetMLPClassifier, HetMLPRegressor  # torch is optional

    kind = HetMLPClassifier if outcome.has_classes else HetMLPRegressor
    trainings = [train for train, _ in folds.splits]
    if folds.is_forward:
        trainings.append(np.arange(len(folds.targets)))
    models: list[Any] = []
    for train in track(trainings, "Training a network on each fold", len(trainings)):
        if folds.is_late:
            return None
        seconds = (folds.deadline - time.monotonic()) / (len(trainings) - len(models))
        limit = max(seconds, 1e-3) if np.isfinite(seconds) else None
        network = kind(blend=False, time_limit=limit, random_state=folds.seed)
        models.append(_fitted(network, rows, outcome, train))
    held_out = [
        folds.link.scores(unit_predictions(model, folds.study.table.take(test)))
        for model, (_, test) in zip(models, folds.splits, strict=False)
    ]
    kept = models[-1:] if folds.is_forward else models
    return Candidate(NetworkScores(tuple(kept), folds.link), np.vstack(held_out))
