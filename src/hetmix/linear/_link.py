"""Choose between adding and multiplying effects, by the errors of held-out rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hetmix._space import Space
from hetmix._stream import Whole
from hetmix._table import Study, unit_deviances
from hetmix._utils import FloatMatrix, FloatVector, HetmixError, IntVector, sampled_positions
from hetmix.linear._path import Path, Validation
from hetmix.linear._solver.log_link import LOG_LINKS
from hetmix.linear._training import Training

LOSSES = ("auto", "squared", *LOG_LINKS)
# The losses are compared on at most this many held-out rows.
_MAX_ROWS = 50_000
# With fewer, neither the range of the target nor the shape of its errors is known.
MIN_ROWS_FOR_RANGE = 30
# A log link is tried if the target bends upwards against the predictions by this many standard
# errors, and is taken if it lowers the held-out deviance by as many.
_MIN_STANDARD_ERRORS = 1.0
# It is also tried if the variance grows with this power of the mean: nearer a count's than none.
_MIN_POWER = 0.5
# Effects in the target's own unit are easier to read, so it must remove this share of the deviance.
_MIN_GAIN = 0.03
# A fit that leaves less than this share of the deviance is exact, but for the penalty's shrinkage.
_EXACT = 1e-4
# If this share of a skewed target is 0, it is the squared error that must be better by as much.
_OFTEN = 0.05
# In that deviance, a prediction is at least this share of the mean.
_LEAST_SHARE = 0.02
# The variance is compared with the mean in this many groups of rows.
_N_GROUPS = 8


class Search(NamedTuple):
    """A path whose strengths were cross-validated."""

    space: Space
    path: Path
    validation: Validation

    def held_out_scores(self, rows: IntVector) -> FloatMatrix:
        """The rows' scores at the best strength, each from the fold that held it out, or NaN."""
        table = self.path.training.rows.tables.whole().take(rows)
        scores = np.full((len(rows), self.path.solver.point.theta.shape[1]), np.nan)
        thetas = self.path.in_folds.get(self.validation.best(), ())
        for theta, (_, test) in zip(thetas, self.path.sides, strict=False):
            tested = np.flatnonzero(test[rows])
            scores[tested] = self.space.project(table.take(tested), theta[1:]) + theta[0]
        return scores


def searched(
    loss: str,
    squared: Training,
    search: Callable[[Training], Search],
    *,
    is_free: bool,
) -> Search:
    """The `search` under the given loss, or under the one that "auto" stands for.

    `is_free` says that the user gave no strength, which would be meant for the squared error.
    """
    outcome = squared.outcome
    assert outcome is not None
    if loss != "auto":
        return search(squared if loss == "squared" else _checked(squared, loss))
    if not isinstance(squared.rows.tables, Whole) or squared.lowest < 0 or squared.centre <= 0:
        return search(squared)
    if outcome.task == "count":
        return search(squared.with_loss("poisson"))
    if not is_free:
        return search(squared.with_loss("tweedie") if outcome.is_nonnegative else squared)

    additive = search(squared)
    errors = _Errors.of(additive)
    if outcome.is_nonnegative:
        return search(squared.with_loss(errors.likeliest_loss(squared.lowest > 0)))
    if len(errors.rows) < MIN_ROWS_FOR_RANGE:
        return additive
    is_presumed = errors.are_piled_at_zero()
    if not (is_presumed or errors.power >= _MIN_POWER or errors.bend_upwards()):
        return additive
    multiplicative = search(squared.with_loss(errors.likeliest_loss(squared.lowest > 0)))
    deviances = errors.deviances()
    gains = deviances - _Errors.of(multiplicative).deviances()
    if is_presumed:
        return additive if errors.is_clearly_positive(-gains) else multiplicative
    total = errors.weights @ unit_deviances(errors.y, 1.0, 1)
    left = max(errors.weights @ deviances, _EXACT * total)
    is_worth_it = errors.weights @ gains >= _MIN_GAIN * left
    return multiplicative if is_worth_it and errors.is_clearly_positive(gains) else additive


def _checked(squared: Training, loss: str) -> Training:
    """The training data under a loss that the user has named."""
    rule = "above 0" if loss == "gamma" else "at least 0, and not always 0"
    if squared.lowest < 0 or squared.centre <= 0 or (loss == "gamma" and squared.lowest == 0):
        other = "tweedie" if squared.lowest == 0 < squared.centre else "squared"
        raise HetmixError(
            f'With loss="{loss}", y must be {rule}, but its least value is {squared.lowest:g}. '
            f'Use loss="{other}".'
        )
    return squared.with_loss(loss)


@dataclass(frozen=True)
class _Errors:
    """The targets `y` of held-out `rows` and their predictions, both as multiples of the mean."""

    rows: IntVector
    y: FloatVector
    predicted: FloatVector
    weights: FloatVector
    units: IntVector

    @classmethod
    def of(cls, search: Search) -> "_Errors":
        training = search.path.training
        table = training.rows.tables.whole()
        rows = np.flatnonzero(sum((test for _, test in search.path.sides), np.zeros(table.n_rows)))
        rows = rows[sampled_positions(len(rows), _MAX_ROWS, 0)]
        predicted = training.means(search.held_out_scores(rows))
        mean = training.means(search.path.solver.objective.start()[:1])[0]
        table = table.select([]).take(rows)
        weights = table.row_weights() / (table.row_weights().sum() or 1)
        return cls(rows, table.outcome / mean, predicted / mean, weights, Study(table).units)

    def deviances(self) -> FloatVector:
        """Poisson's, which is least at the true mean whatever the target's distribution."""
        return unit_deviances(self.y, np.maximum(self.predicted, _LEAST_SHARE), 1)

    def are_piled_at_zero(self) -> bool:
        """Whether the target is often 0 and skewed to the right, as counts and amounts are."""
        is_often_zero = self.weights @ (self.y == 0) >= _OFTEN
        is_skewed = self.weights @ (self.y < 1) > 0.5
        return bool(is_often_zero and is_skewed and len(np.unique(self.y)) > 2)

    def bend_upwards(self) -> bool:
        """Tukey's (1949) test of additivity: do the errors rise with the prediction squared?"""
        centred = self.predicted - self.weights @ self.predicted
        variance = self.weights @ centred**2
        if variance < 1e-12:
            return False

        def without_line(values: FloatVector) -> FloatVector:
            slope = self.weights @ (values * centred) / variance
            return np.asarray(values - self.weights @ values - slope * centred)

        return self.is_clearly_positive(without_line(centred**2) * without_line(self.y))

    def is_clearly_positive(self, values: FloatVector) -> bool:
        mean = self.weights @ values
        error = np.linalg.norm(np.bincount(self.units, self.weights * (values - mean)))
        return bool(mean > _MIN_STANDARD_ERRORS * error + 1e-12)

    def likeliest_loss(self, is_positive: bool) -> str:
        """The loss whose power is nearest to `power`, and Tweedie's if that is not known."""
        if np.isnan(self.power):
            return "tweedie"
        names = [name for name in LOG_LINKS if is_positive or name != "gamma"]
        return min(names, key=lambda name: abs(LOG_LINKS[name].power - self.power))

    @cached_property
    def power(self) -> float:
        """The slope of the log of the variance on the log of the mean (Park 1966), or NaN."""
        if len(self.rows) < MIN_ROWS_FOR_RANGE:
            return np.nan
        points = []
        for rows in np.array_split(np.argsort(self.predicted, kind="stable"), _N_GROUPS):
            mean = np.average(self.y[rows], weights=self.weights[rows])
            variance = np.average((self.y[rows] - mean) ** 2, weights=self.weights[rows])
            if mean > 0 and variance > 0:
                points.append(np.log([mean, variance]))
        if len(points) < 2 or not np.ptp(points, axis=0)[0]:
            return np.nan
        covariance = np.cov(points, rowvar=False)
        return float(covariance[0, 1] / covariance[0, 0])
