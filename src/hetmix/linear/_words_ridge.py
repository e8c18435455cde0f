"""Ridge regression on very many features, given a few other columns, in all folds at once.

Arrays have the shape (rows or features, fits, outputs). Fit f leaves out fold f, and the last
leaves out nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hetmix._utils import FloatMatrix, FloatVector, IntVector, spans

N_FOLDS = 5
# The ridge strengths that are tried, for features whose rows have a norm of about 1.
_STRENGTHS = 30 / 3.0 ** np.arange(9)
# The ridge strengths that are tried for the covariates.
_STRENGTHS_OF_OTHERS = 10.0 ** np.arange(-2, 4.1, 0.5)
# The search ends when a weaker penalty takes less than this share off the held-out loss.
_MIN_GAIN = 0.004
# Conjugate gradients stop when the residual has fallen to this share of its start.
_TOLERANCE = 0.1
# The most conjugate gradient steps at one strength.
_MAX_STEPS = 40
# The share of the prior variance that the second search still spreads evenly.
_EVEN_SHARE = 0.1
# A constant this large gives an intercept that is almost unpenalised.
_INTERCEPT = 1e3


class Covariates:
    """Partials out the table's other columns, by a cross-validated ridge regression per fold."""

    def __init__(
        self, columns: FloatMatrix, targets: FloatMatrix, weights: FloatVector, folds: IntVector
    ) -> None:
        self.weights = weights
        self.folds = folds
        fitted = weights[:, None] * (folds[:, None] != np.arange(N_FOLDS + 1))
        self.fitted = fitted[:, :, None].astype(np.float32)
        self.targets = targets[:, None, :].astype(np.float32)
        self._columns = np.empty((len(folds), 1 + columns.shape[1]), np.float32)
        self._columns[:, 0] = _INTERCEPT
        self._columns[:, 1:] = columns
        width = self._columns.shape[1]
        sums = np.array(
            [_gram(columns, targets, weights, np.flatnonzero(folds == f)) for f in range(N_FOLDS)]
        )
        held_out = sums[:, :width, :width]
        held_out_cross = sums[:, :width, width:]
        cross = held_out_cross.sum(0) - held_out_cross
        variances, axes = np.linalg.eigh([*(held_out.sum(0) - held_out), held_out.sum(0)])

        def inverses(strength: float) -> Any:
            return (axes / (variances[:, None] + strength)) @ axes.transpose(0, 2, 1)

        def loss(strength: float) -> float:
            """The held-out sum of squares, less that of the targets."""
            slopes = inverses(strength)[:-1] @ cross
            return float((slopes * (held_out @ slopes - 2 * held_out_cross)).sum())

        self._inverses = inverses(min(_STRENGTHS_OF_OTHERS, key=loss))

    def residuals(self, values: Any) -> Any:
        """The residuals of `values` on the covariates, for every row under every fit."""
        cross_products = _times(self._columns.T, values * self.fitted).transpose(1, 0, 2)
        slopes = (self._inverses @ cross_products).transpose(1, 0, 2).astype(np.float32)
        return values - _times(self._columns, slopes)

    def held_out(self, values: Any) -> FloatMatrix:
        """Each row's out-of-fold value."""
        return np.asarray(values[np.arange(len(values)), self.folds], np.float64)

    def loss(self, values: Any) -> float:
        return float(self.weights @ (self.held_out(self.residuals(values)) ** 2).sum(1))

    def z_statistic(self, scores: Any, units: IntVector) -> float:
        """The z statistic of the scores' held-out covariance with the target, given the others.

        Each pair of rows enters it twice, once with either held out, which doubles its variance.
        """
        score_residuals, target_residuals = (
            self.held_out(self.residuals(values)) for values in (scores, self.targets)
        )
        products = (score_residuals * target_residuals).sum(1)
        deviations = products - np.average(products, weights=self.weights)
        spread = np.sqrt(2 * (np.bincount(units, self.weights * deviations) ** 2).sum())
        return float(self.weights @ products / spread) if spread > 0 else 0.0


@dataclass(frozen=True)
class Features:
    """A column's features as a product of matrices, the first of which has the table's rows."""

    factors: Sequence[Any]

    def sizes(self, weights: FloatVector) -> Any:
        """Each feature's approximate sum of squares, in all rows and in rows that repeat a cell."""
        by_cell = self._transposed[0] @ weights
        sizes = np.column_stack([by_cell, np.maximum(by_cell - 1, 0)])
        for factor in self._transposed[1:]:
            sizes = factor**2 @ sizes
        return sizes.astype(np.float32)

    def entry_squares(self) -> Any:
        """For each feature, the mean square of its entries in the last factor, zeros aside."""
        last = self.factors[-1]
        means = (last**2).sum(0) / np.maximum((last != 0).sum(0), 1)
        return np.maximum(means, 1e-12).astype(np.float32)

    def times(self, values: Any) -> Any:
        for factor in reversed(self.factors):
            values = _times(factor, values)
        return values

    def transposed_times(self, values: Any) -> Any:
        for factor in self._transposed:
            values = _times(factor, values)
        return values

    @cached_property
    def _transposed(self) -> list[Any]:
        return [factor.T for factor in self.factors]


def ridge(columns: Sequence[Features], covariates: Covariates) -> list[Any]:
    """Each column's weights, under the penalty with the least held-out loss.

    A second search penalises each feature less the more weight it got in the first (the adaptive
    ridge of Grandvalet 1998). That wins where a few words decide, and is given up at once if not.
    """
    joint = _Joint(columns)
    both = np.concatenate([column.sizes(covariates.weights) for column in columns])
    sizes, repeats = both.T[:, :, None, None]
    even = _search(joint, repeats, 1.0, covariates, _STRENGTHS, np.inf)
    # Dividing by the typical entry keeps a word's many small n-grams in step with the word.
    entries = np.concatenate([column.entry_squares() for column in columns])[:, None, None]
    squares = (even.slopes**2).sum(2, keepdims=True) / entries
    mean = (sizes * squares).sum(0) / sizes.sum()
    gains = _EVEN_SHARE + (1 - _EVEN_SHARE) * squares / np.maximum(mean, 1e-20)
    strengths = _STRENGTHS[10 * even.strength > _STRENGTHS]
    adapted = _search(joint, repeats, gains, covariates, strengths, even.loss)
    return joint.parts(min(even, adapted, key=lambda fit: fit.loss).slopes)


class _Joint:
    """Several columns' features side by side."""

    def __init__(self, columns: Sequence[Features]) -> None:
        self._columns = columns
        self._bounds = np.cumsum([column.factors[-1].shape[1] for column in columns])[:-1]

    def parts(self, slopes: Any) -> list[Any]:
        return np.split(slopes, self._bounds)

    def times(self, slopes: Any) -> Any:
        return sum(map(Features.times, self._columns, self.parts(slopes)))

    def transposed_times(self, values: Any) -> Any:
        return np.concatenate([column.transposed_times(values) for column in self._columns])


class _RidgeFit(NamedTuple):
    slopes: Any
    strength: float
    loss: float


def _search(
    joint: _Joint,
    repeats: Any,
    gains: Any,
    covariates: Covariates,
    strengths: FloatVector,
    to_beat: float,
) -> _RidgeFit:
    """The ridge fit with the least held-out loss, where a feature's penalty is strength / gain.

    Conjugate gradients are warm-started along the falling strengths. Repeated cells make the
    problem ill-conditioned, so their counts are the preconditioner. Word frequencies are left out
    of it, or a rough solution would fit the rare words first.
    """

    def correlate(values: Any) -> Any:
        return joint.transposed_times(covariates.fitted * covariates.residuals(values))

    descent = correlate(covariates.targets)
    slopes = np.zeros_like(descent)
    scores = np.float32(0)
    best = _RidgeFit(slopes, strengths[0], np.inf)
    for strength in strengths.tolist():
        penalties = strength / gains
        scaling = 1 / (repeats + penalties)
        error = descent - penalties * slopes
        step = scaling * error
        size = _inner(error, step)
        enough = _TOLERANCE**2 * size.sum(1)
        for _ in range(_MAX_STEPS):
            moved = joint.times(step)
            change = correlate(moved) + penalties * step
            length = _ratio(size, _inner(step, change))
            slopes = slopes + length * step
            scores = scores + length * moved
            error -= length * change
            scaled = scaling * error
            before = size
            size = _inner(error, scaled)
            if (size.sum(1) <= enough).all():
                break
            step = scaled + _ratio(size, before) * step
        descent = error + penalties * slopes
        loss = covariates.loss(covariates.targets - scores)
        goes_on = loss < min((1 - _MIN_GAIN) * best.loss, to_beat)
        best = _RidgeFit(slopes, strength, loss) if loss < best.loss else best
        if not goes_on:
            break
    return best


def _gram(
    columns: FloatMatrix, targets: FloatMatrix, weights: FloatVector, rows: IntVector
) -> FloatMatrix:
    """ZᵀWZ over some rows, where Z holds the intercept, the columns and the targets."""
    width = 1 + columns.shape[1] + targets.shape[1]
    gram = np.zeros((width, width))
    for span in spans(len(rows), 2048):  # so that the copies stay in the cache
        some = rows[span]
        part = np.column_stack([np.full(len(some), _INTERCEPT), columns[some], targets[some]])
        part *= np.sqrt(weights[some])[:, None]
        gram += part.T @ part
    return gram


def _times(matrix: Any, values: Any) -> Any:
    flat = matrix @ values.reshape(len(values), values.shape[1] * values.shape[2])
    return flat.reshape(matrix.shape[0], *values.shape[1:])


def _inner(first: Any, second: Any) -> Any:
    return np.einsum("ifk,ifk->fk", first, second)


def _ratio(above: Any, below: Any) -> Any:
    return np.divide(above, below, out=np.zeros_like(above), where=below > 1e-12)
