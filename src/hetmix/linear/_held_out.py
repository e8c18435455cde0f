"""What the folds of a fit say of their rows, on which pairs and intervals are built."""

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
from hetmix.linear._training import Training

_MAX_ROWS = 50_000
# Errors beyond this many times their root mean square count in proportion, and not squared.
_HUBER = 2.0


@dataclass(frozen=True)
class Fit:
    """A model's scores of all rows, in the loss's units. It learned from those with `weights`."""

    scores: FloatMatrix
    weights: FloatVector
    test_weights: Any = None


@dataclass(frozen=True)
class HeldOut:
    """The `rows`, all or a sample, with the fit to all of them and that of each fold.

    `directions` has a block for each column of levels or numbers, whose effects have the standard
    deviations `importances`.
    """

    training: Training
    loss: Loss
    whole: Fit
    folds: list[Fit]
    directions: list[Block]
    importances: FloatVector
    rows: IntVector
    validation: Validation
    seed: int

    @classmethod
    def of(cls, path: Path, space: Space, validation: Validation, seed: int) -> "HeldOut":
        """After the path has been validated, and has been fitted at the best strength."""
        training = path.training
        theta = path.solver.point.theta
        table = training.rows.tables.whole()
        rows = np.flatnonzero(table.row_weights())
        if len(rows) > _MAX_ROWS:
            rows = rows[sampled_positions(len(rows), _MAX_ROWS, seed)]
        if len(rows) < table.n_rows:
            table = table.take(rows)
            training = replace(training, rows=replace(training.rows, tables=Whole(table)))
        thetas = np.hstack([theta, *path.in_folds.get(validation.best(), ())])
        whole, *scores = np.hsplit(
            space.project(table, thetas[1:]) + thetas[0], 1 + len(path.sides)
        )
        folds = [
            Fit(own.copy(), train[rows], test[rows])
            for own, (train, test) in zip(scores, path.sides, strict=True)
            if train[rows].any() and test[rows].any()
        ]
        blocks = []
        sizes = []
        for block, part in space:
            if can_pair(block):
                seen = training.rows.distributions[block.column]
                weights = theta[1:][part]
                if (found := directions(block, seen, weights)).width:
                    effects = block.codebook[[*range(len(found.codebook) - 1), -1]] @ weights
                    blocks.append(found)
                    sizes.append(np.sqrt(node_shares(found, seen) @ (effects**2).sum(1)))
        fit = Fit(whole.copy(), table.row_weights())
        loss = training.loss
        if isinstance(loss, Squared) and folds:
            errors = [
                np.average((f.scores - loss.targets)[:, 0] ** 2, weights=f.test_weights)
                for f in folds
            ]
            loss = Huber(loss.targets, _HUBER * float(np.sqrt(np.mean(errors))) + 1e-12)
        return cls(training, loss, fit, folds, blocks, np.array(sizes), rows, validation, seed)

    @property
    def table(self) -> Table:
        return self.training.rows.tables.whole()

    def predicted(self) -> FloatMatrix:
        """Each row's scores from the fold that held it out, or NaN."""
        found = np.full_like(self.whole.scores, np.nan)
        for fit in self.folds:
            found = np.where(fit.test_weights[:, None] > 0, fit.scores, found)
        return found

    def scores(self) -> FloatMatrix:
        """The same in y's units, or as each class's logit."""
        return self.training.in_units(self.predicted()) + self.training.centre

    def slopes(self, fit: Fit) -> FloatMatrix:
        return self.loss.evaluate(fit.scores)[1]

    @property
    def units(self) -> IntVector:
        """A number from 0 for each row, which the rows of a group share."""
        return Study(self.table).units
