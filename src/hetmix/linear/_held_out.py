"""A model's cross-validated scores, from which pairs and intervals are fitted."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hetmix._space import Block, Space
from hetmix._stream import Whole
from hetmix._table import Study, Table
from hetmix._utils import FloatMatrix, FloatVector, IntVector, sampled_positions
from hetmix.linear._curves import node_shares
from hetmix.linear._pairs import can_pair, directions
from hetmix.linear._path import Path, Validation
from hetmix.linear._solver.losses import Huber, Loss, Squared
from hetmix.linear._solver.objectives import Point
from hetmix.linear._solver.ordinal import CumulativeLogit, OrdinalPoint
from hetmix.linear._training import Training

# Larger tables are sampled, which bounds the time of the search for pairs.
_MAX_ROWS = 50_000
# The threshold of the Huber loss, in units of the root mean square held-out error.
_HUBER_THRESHOLD = 2.0


@dataclass(frozen=True)
class FittedScores:
    """One model's scores for all rows, in the loss's units, and its train and test weights."""

    scores: FloatMatrix
    weights: FloatVector
    test_weights: Any = None


@dataclass(frozen=True)
class HeldOut:
    """The scores of the full model (`whole`) and of each fold's model, on all or sampled `rows`.

    `directions` has a low-rank block for each column of levels or numbers. `importances` are the
    standard deviations of those columns' effects.
    """

    training: Training
    loss: Loss
    whole: FittedScores
    folds: list[FittedScores]
    directions: list[Block]
    importances: FloatVector
    rows: IntVector
    validation: Validation
    seed: int

    @classmethod
    def of(
        cls, path: Path, fitted: Point, space: Space, validation: Validation, seed: int
    ) -> "HeldOut":
        """Collect the scores of a validated path's folds, and of the `fitted` full model."""
        training = path.training
        theta = fitted.theta
        table = training.rows.tables.whole()
        rows = np.flatnonzero(table.row_weights())
        if len(rows) > _MAX_ROWS:
            rows = rows[sampled_positions(len(rows), _MAX_ROWS, seed)]
        if len(rows) < table.n_rows:
            table = table.take(rows)
            training = replace(training, rows=replace(training.rows, tables=Whole(table)))
        thetas = np.hstack([theta, *path.in_folds.get(validation.best(), ())])
        all_scores = space.project(table, thetas[1:]) + thetas[0]
        whole, *scores = np.hsplit(all_scores, 1 + len(path.sides))
        folds = [
            FittedScores(fold_scores.copy(), train[rows], test[rows])
            for fold_scores, (train, test) in zip(scores, path.sides, strict=True)
            if train[rows].any() and test[rows].any()
        ]
        blocks = []
        sizes = []
        for block, part in space:
            if can_pair(block):
                distribution = training.rows.distributions[block.column]
                weights = theta[1:][part]
                reduced = directions(block, distribution, weights)
                if reduced.width:
                    effects = block.codebook[[*range(len(reduced.codebook) - 1), -1]] @ weights
                    blocks.append(reduced)
                    sizes.append(np.sqrt(node_shares(reduced, distribution) @ (effects**2).sum(1)))
        fit = FittedScores(whole.copy(), table.row_weights())
        loss = training.loss
        if isinstance(loss, CumulativeLogit) and isinstance(fitted, OrdinalPoint):
            loss = replace(loss, thresholds=fitted.thresholds)
        if isinstance(loss, Squared) and folds:
            errors = [
                np.average((f.scores - loss.targets)[:, 0] ** 2, weights=f.test_weights)
                for f in folds
            ]
            loss = Huber(loss.targets, _HUBER_THRESHOLD * float(np.sqrt(np.mean(errors))) + 1e-12)
        return cls(training, loss, fit, folds, blocks, np.array(sizes), rows, validation, seed)

    @property
    def table(self) -> Table:
        return self.training.rows.tables.whole()

    def predicted(self) -> FloatMatrix:
        """Each row's scores from the fold that held it out, or NaN."""
        predictions = np.full_like(self.whole.scores, np.nan)
        for fit in self.folds:
            predictions = np.where(fit.test_weights[:, None] > 0, fit.scores, predictions)
        return predictions

    def scores(self) -> FloatMatrix:
        """The out-of-fold scores in y's units, or as each class's logit."""
        return self.training.in_units(self.predicted()) + self.training.centre

    def slopes(self, fit: FittedScores) -> FloatMatrix:
        """The derivative of each row's loss with respect to its scores."""
        return self.loss.evaluate(fit.scores)[1]

    @property
    def units(self) -> IntVector:
        """Each row's group number, from 0. Without groups, every row has its own."""
        return Study(self.table).units
