"""Ridge regression on very many features, given a few other columns, in all folds at once.

Arrays have the shape (rows or features, fits, outputs). Fit f leaves out fold f, and the last
leaves out nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hetmix._utils import FloatMatrix, FloatVector, IntVector

N_FOLDS = 5
# For features whose rows have a length of about 1.
_STRENGTHS = 30 / 3.0 ** np.arange(9)
_STRENGTHS_OF_OTHERS = 10.0 ** np.arange(-2, 4.1, 0.5)
# The search ends when a weaker penalty takes less than this share off the held-out loss.
_MIN_GAIN = 0.004
_TOLERANCE, _MAX_STEPS = 0.1, 30


class Others:
    """The other columns under a ridge penalty of their own, which are fitted to any residual."""

    def __init__(
        self, columns: FloatMatrix, targets: FloatMatrix, weights: FloatVector, folds: IntVector
    ) -> None:
        self.weights, self.folds = weights, folds
        fitted = weights[:, None] * (folds[:, None] != np.arange(N_FOLDS + 1))
        self.fitted = fitted[:, :, None].astype(np.float32)
        self.targets = targets[:, None, :].astype(np.float32)
        # So large a constant is all but free of the penalty.
        columns = np.column_stack([np.full(len(folds), 1e3), columns])
        parts = [(columns[folds == fold], weights[folds == fold]) for fold in range(N_FOLDS)]
        grams = np.array([(part.T * own) @ part for part, own in parts])
        variances, axes = np.linalg.eigh([*(grams.sum(0) - grams), grams.sum(0)])
        self._columns = columns.astype(np.float32)

        def loss(strength: float) -> float:
            self._inverses = (axes / (variances[:, None] + strength)) @ axes.transpose(0, 2, 1)
            return self.loss(self.targets)

        loss(min(_STRENGTHS_OF_OTHERS, key=loss))

    def residuals(self, values: Any) -> Any:
        """What each fit of the other columns leaves of the values, in every row."""
        pulls = _times(self._columns.T, values * self.fitted).transpose(1, 0, 2)
        slopes = (self._inverses @ pulls).transpose(1, 0, 2).astype(np.float32)
        return values - _times(self._columns, slopes)

    def held_out(self, values: Any) -> FloatMatrix:
        """Each row's value in the fit that has not seen it."""
        return np.asarray(values[np.arange(len(values)), self.folds], np.float64)

    def loss(self, values: Any) -> float:
        return float(self.weights @ (self.held_out(self.residuals(values)) ** 2).sum(1))

    def evidence(self, scores: Any, units: IntVector) -> float:
        """The z statistic of the scores' held-out covariance with the target, given the others.

        Each pair of rows enters it twice, once with either held out, which doubles its variance.
        """
        found, wanted = (self.held_out(self.residuals(values)) for values in (scores, self.targets))
        products = (found * wanted).sum(1)
        deviations = products - np.average(products, weights=self.weights)
        spread = np.sqrt(2 * (np.bincount(units, self.weights * deviations) ** 2).sum())
        return float(self.weights @ products / spread) if spread > 0 else 0.0


@dataclass(frozen=True)
class Features:
    """A column's features as a product of matrices, the first of which has the table's rows."""

    factors: Sequence[Any]

    @property
    def width(self) -> int:
        return int(self.factors[-1].shape[1])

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


def ridge(columns: Sequence[Features], others: Others) -> list[Any]:
    """Each column's weights, at the strength with the least held-out loss.

    The strengths fall, and conjugate gradients start at each from the last one's answer. They
    work on the dual, so that their vectors have an entry for each row and none for a feature.
    """

    def pulled(values: Any) -> Any:
        return others.fitted * others.residuals(values)

    def kernel(values: Any) -> Any:
        return sum(column.times(column.transposed_times(values)) for column in columns)

    # With K the kernel and P the map `pulled`, the dual is a = P u, where (K P + strength) u = y.
    # K P is symmetric in the inner product that P gives.
    solution = np.zeros((*others.fitted.shape[:2], others.targets.shape[2]), np.float32)
    scores, best, least = solution, solution, np.inf
    for strength in _STRENGTHS.tolist():
        error = others.targets - scores - strength * solution
        pull = pulled(error)
        size = _inner(error, pull)
        step, step_pull, enough = error, pull, _TOLERANCE**2 * size.sum(1)
        for _ in range(_MAX_STEPS):
            moved = kernel(step_pull)
            change = moved + strength * step
            length = _ratio(size, _inner(step_pull, change))
            solution, scores = solution + length * step, scores + length * moved
            error = error - length * change
            pull = pulled(error)
            size, before = _inner(error, pull), size
            if (size.sum(1) <= enough).all():
                break
            turn = _ratio(size, before)
            step, step_pull = error + turn * step, pull + turn * step_pull
        loss = others.loss(others.targets - scores)
        if loss < least:
            best = solution
        if not loss < (1 - _MIN_GAIN) * least:
            break
        least = loss
    return [column.transposed_times(pulled(best)) for column in columns]


def _times(matrix: Any, values: Any) -> Any:
    flat = matrix @ values.reshape(len(values), values.shape[1] * values.shape[2])
    return flat.reshape(matrix.shape[0], *values.shape[1:])


def _inner(first: Any, second: Any) -> Any:
    return np.einsum("ifk,ifk->fk", first, second)


def _ratio(above: Any, below: Any) -> Any:
    return np.divide(above, below, out=np.zeros_like(above), where=below > 1e-12)
