"""Conformal intervals from the errors of held-out rows, scaled by a model of their size."""

from dataclasses import dataclass, replace

import numpy as np

from hetmix._space import NumberBlock, Space, filled, inner_knots, padded
from hetmix._stream import Distribution, Whole
from hetmix._table import Study, Table
from hetmix._utils import FloatMatrix, FloatVector, sampled_positions
from hetmix.linear._effects import effect_space
from hetmix.linear._held_out import HeldOut
from hetmix.linear._pairs import directions
from hetmix.linear._path import Path
from hetmix.linear._penalties import GroupPenalty
from hetmix.linear._training import Training

# The prediction's name among the columns, which no column has.
_PREDICTION = "\0prediction"
# The errors come from a sample of at most this many rows, which bounds time and file size.
_MAX_ROWS = 10_000
# The number of bins in the curve of the error's size against the prediction.
_N_BINS = 8
# This share of the mean error is added before taking logs, whose lower tail is all noise.
_FLOOR = 0.25
# The exponents that are tried on the predicted sizes, to undo their shrinkage.
_POWERS = np.linspace(1, 2.5, 16)
# The prediction's column weight: it is likelier than a feature to tell the size of the error.
_PREDICTION_WEIGHT = 3.0


@dataclass(frozen=True)
class Spread:
    """Normalised conformal intervals (Papadopoulos, Gammerman and Vovk 2008).

    The sum of `effects` predicts the log of a row's absolute error. `errors` are the held-out
    errors over their predicted sizes, in rising order, and `shares` their cumulative shares of the
    rows. `n_units` counts the independent rows or groups behind them.
    """

    effects: Space
    centre: float
    scale: float
    errors: FloatVector
    shares: FloatVector
    n_units: float

    @classmethod
    def of(cls, held: HeldOut, floor: float) -> "Spread | None":
        """Calibrate on the out-of-fold errors. Returns None if no row was held out.

        No prediction is below the `floor`.
        """
        training = held.training
        predicted = np.maximum(training.means(held.predicted()), floor)
        rows = np.flatnonzero(~np.isnan(predicted))
        if len(rows) == 0:
            return None
        rows = rows[sampled_positions(len(rows), _MAX_ROWS, held.seed)]
        table = held.table.take(rows)
        predicted = predicted[rows]
        y = table.outcome
        centre = training.centre if training.log_link is None else 0.0
        scale = training.scale if training.log_link is None else float(np.exp(training.centre))
        if table.exposure is not None:  # an interval is for a row's count, not for its rate
            y = y * table.exposure
            predicted = predicted * table.exposure
            scale *= float(table.exposure.mean())
            table = replace(
                table, weights=table.row_weights() / table.exposure * table.exposure.mean()
            )
        errors = np.abs(y / scale - predicted / scale)
        predicted = (predicted - centre) / scale
        weights = table.row_weights()
        logs = np.log(errors + _FLOOR * np.average(errors, weights=weights) + 1e-12)
        table = replace(_with_prediction(table, predicted), outcome=logs)
        count = training.rows.count.like(table.n_rows, table.weights)
        blocks = [*held.directions, *_curve(predicted, weights)]
        effects = Space(())
        sizes = np.zeros(table.n_rows)
        if blocks and Study(table).n_units() > 1:
            sample = replace(training.rows, tables=Whole(table), count=count)
            effects, sizes = _fit_sizes(
                Training(sample, None, _logs), Space(tuple(blocks)), held.seed
            )
        # Shrinkage and the floor flatten the sizes. The maximum-likelihood power undoes that.
        scaled = _POWERS[:, None] * (sizes - np.average(sizes, weights=weights))
        power = _POWERS[np.argmin((errors * np.exp(-scaled)) @ weights)]
        blocks = [block.with_codebook(power * block.codebook) for block in effects.blocks]
        effects = Space(tuple(blocks))
        sizes = power * sizes
        distribution = Distribution.of(errors / np.exp(sizes), weights)
        shares = np.cumsum(distribution.weights) / distribution.total
        n_units = float(count.effective if table.groups is None else Study(table).n_units())
        return cls(effects, centre, scale, distribution.values, shares, n_units)

    def intervals(self, table: Table, predicted: FloatVector, coverage: float) -> FloatMatrix:
        """Each row's lower and upper bound: infinite if too few rows were held out."""
        place = np.searchsorted(self.shares, coverage * (1 + 1 / self.n_units) - 1e-9)
        table = _with_prediction(table, (predicted - self.centre) / self.scale)
        blocks = self.effects.blocks
        sizes = np.exp(filled(table, blocks, [0] * len(blocks), 1)) * self.scale
        quantile = np.append(self.errors, np.inf)[place]
        return predicted[:, None] + quantile * sizes * [-1, 1]


def _logs(table: Table) -> FloatMatrix:
    return np.asarray(table.outcome[:, None])


def _with_prediction(table: Table, predicted: FloatVector) -> Table:
    return replace(table, data={**table.data, _PREDICTION: predicted})


def _curve(predicted: FloatVector, weights: FloatVector) -> list[NumberBlock]:
    """A block for a curve over the prediction, or no block if the prediction is constant."""
    distribution = Distribution.of(predicted, weights)
    knots = np.unique(inner_knots(distribution, _N_BINS).round(9))
    if len(knots) < 2:
        return []
    steps = padded(np.tri(len(knots), k=-1)[:, :-1] * np.sqrt(np.diff(knots)))
    block = directions(NumberBlock(_PREDICTION, (), steps, True, False, knots), distribution)
    return [block.with_codebook(block.codebook * _PREDICTION_WEIGHT)]  # type: ignore[list-item]


def _fit_sizes(training: Training, space: Space, seed: int) -> tuple[Space, FloatVector]:
    """The columns' effects on the log error, and each row's out-of-fold sum of them."""
    table = training.rows.tables.whole()
    path = Path(training, space, GroupPenalty(), training.splits(3, seed), 1e-4, 50)
    alpha = path.validate(path.strengths(0.5), may_stop=True).best()
    sizes = np.zeros(table.n_rows)
    for theta, (_, test) in zip(path.in_folds[alpha], path.sides, strict=True):
        sizes[test > 0] = space.project(table, theta[1:])[test > 0, 0]
    effects = effect_space(space, next(path.fits([alpha]))[1:])
    return Space(tuple(block for block in effects.blocks if block.codebook.any())), sizes
