"""The cumulative logit for ordered classes (McCullagh 1980), with its thresholds profiled out."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from hetmix._table import OrdinalOutcome
from hetmix._utils import FloatMatrix, FloatVector, IntVector
from hetmix.linear._solver.design import Design
from hetmix.linear._solver.losses import Loss, loss_of
from hetmix.linear._solver.objectives import Point, RowObjective

# A class without rows counts as this share of them, which keeps the thresholds apart and finite.
_LEAST_SHARE = 1e-9
# Newton's method for the thresholds stops when a step would lower the mean loss by less than this.
_LEAST_GAIN = 1e-17
# It takes at most this many steps, each halved at most this many times.
_MAX_STEPS = 40


def class_probabilities(scores: FloatVector, thresholds: FloatVector) -> FloatMatrix:
    """Each row's probability of each rank."""
    bounds = np.concatenate([[-np.inf], thresholds, [np.inf]])
    below = special.expit(bounds[1:] - scores[:, None])
    above = special.expit(scores[:, None] - bounds[:-1])
    return np.asarray(below * above * -np.expm1(-np.diff(bounds)))


@dataclass(frozen=True)
class CumulativeLogit(Loss):
    """-log P(rank = code), where P(rank ≤ j) = expit(`thresholds`[j] - η).

    Between thresholds a < b, that is softplus(η - b) + softplus(a - η) - log(1 - exp(a - b)).
    The middle threshold is 0, so that η has an intercept.
    """

    codes: IntVector
    thresholds: FloatVector

    @classmethod
    def of(cls, codes: IntVector, n_classes: int, weights: Any = None) -> "CumulativeLogit":
        """The loss whose thresholds fit best without any column."""
        logits = _cumulative_logits(codes, n_classes, weights)
        return cls(codes, logits - logits[len(logits) // 2])

    def best_constant(self, weights: FloatVector) -> FloatVector:
        logits = _cumulative_logits(self.codes, len(self.thresholds) + 1, weights)
        return -logits[[len(logits) // 2]]

    def evaluate(self, eta: FloatMatrix) -> tuple[FloatVector, FloatMatrix]:
        losses, above, below = self._terms(eta[:, 0])
        return losses, (above - below)[:, None]

    def curvature(self, slopes: FloatMatrix) -> FloatVector:
        above, below = self.tails(slopes)
        return np.asarray(above * (1 - above) + below * (1 - below))

    def tails(self, slopes: FloatMatrix) -> tuple[FloatVector, FloatVector]:
        """Each row's probability of a higher class and of a lower one, from their difference."""
        ratio = np.exp(-self._gaps)[self.codes]  # the product of their odds
        root = np.sqrt(ratio + ((1 - ratio) * slopes[:, 0] / 2) ** 2)
        both = 2 * (root - ratio) / (1 - ratio)
        return ((both + slopes[:, 0]) / 2).clip(0, 1), ((both - slopes[:, 0]) / 2).clip(0, 1)

    def fitted(self, eta: FloatVector, shares: FloatVector) -> "CumulativeLogit":
        """The loss with the best thresholds for these scores, for row weights that add up to 1."""
        loss = self
        value, above, below = loss._mean(eta, shares)
        for _ in range(_MAX_STEPS):
            gradient, hessian = loss.in_thresholds(above, below, shares)
            step = np.linalg.solve(hessian, gradient)
            if gradient @ step < _LEAST_GAIN:
                break
            for halvings in range(_MAX_STEPS):
                trial = replace(loss, thresholds=loss.thresholds - 0.5**halvings * step)
                if trial._gaps.min() > 0:
                    trial_value, above, below = trial._mean(eta, shares)
                    if trial_value <= value + 1e-13:
                        break
            else:
                break
            loss = trial
            value = trial_value
        return loss

    def in_thresholds(
        self, above: FloatVector, below: FloatVector, shares: FloatVector
    ) -> tuple[FloatVector, FloatMatrix]:
        """The mean loss's gradient and Hessian in the thresholds, with the middle one fixed."""

        def by_class(values: Any) -> FloatVector:
            return np.bincount(self.codes, shares * values, len(self._gaps)) * 1.0

        odds = np.exp(-self._gaps) / -np.expm1(-self._gaps)
        pushes = (by_class(1) + _LEAST_SHARE) * odds
        stiffness = pushes * (1 + odds)
        gradient = (by_class(below) + pushes)[1:] - (by_class(above) + pushes)[:-1]
        gradient += _LEAST_SHARE * self.thresholds
        as_upper = by_class(above * (1 - above)) + stiffness
        as_lower = by_class(below * (1 - below)) + stiffness
        hessian = np.diag(as_upper[:-1] + as_lower[1:] + _LEAST_SHARE)
        hessian -= np.diag(stiffness[1:-1], 1) + np.diag(stiffness[1:-1], -1)
        middle = len(gradient) // 2
        gradient[middle] = hessian[middle] = hessian[:, middle] = 0
        hessian[middle, middle] = 1
        return gradient, hessian

    def _mean(self, eta: FloatVector, shares: FloatVector) -> tuple[float, Any, Any]:
        """The mean loss with the slight prior on the thresholds, and the rows' tails."""
        losses, above, below = self._terms(eta)
        prior = self.thresholds @ self.thresholds / 2 - np.log(-np.expm1(-self._gaps)).sum()
        return float(shares @ losses + _LEAST_SHARE * prior), above, below

    def _terms(self, eta: FloatVector) -> tuple[FloatVector, FloatVector, FloatVector]:
        """Each row's loss, and its probabilities of a higher and of a lower class."""
        over = np.logaddexp(0, eta - self._bounds[1:][self.codes])
        under = np.logaddexp(0, self._bounds[:-1][self.codes] - eta)
        widths = np.log(-np.expm1(-self._gaps))
        return over + under - widths[self.codes], -np.expm1(-over), -np.expm1(-under)

    @cached_property
    def _bounds(self) -> FloatVector:
        return np.concatenate([[-np.inf], self.thresholds, [np.inf]])

    @cached_property
    def _gaps(self) -> FloatVector:
        return np.diff(self._bounds)


def _cumulative_logits(codes: IntVector, n_classes: int, weights: Any) -> FloatVector:
    totals = np.bincount(codes, weights, n_classes)
    shares = totals / totals.sum() + _LEAST_SHARE
    return np.asarray(special.logit(shares.cumsum()[:-1] / shares.sum()))


@loss_of.register
def _(outcome: OrdinalOutcome) -> Loss:
    return CumulativeLogit.of(outcome.row_ranks, len(outcome.classes))


@dataclass(frozen=True)
class OrdinalPoint(Point):
    """A point with the `thresholds` that are best at its θ."""

    thresholds: FloatVector = field(kw_only=True)


class OrdinalObjective(RowObjective):
    """The least mean loss over the thresholds, as a function of θ."""

    def __init__(
        self, design: Design, loss: CumulativeLogit, weights: FloatVector, test_weights: Any = None
    ) -> None:
        super().__init__(design, loss, weights, test_weights)
        # The thresholds of the latest point, from which the next search starts.
        self._latest = loss
        if design.offset is None:
            self._latest = CumulativeLogit.of(loss.codes, len(loss.thresholds) + 1, weights)

    def at(self, theta: FloatMatrix) -> OrdinalPoint:
        eta = self.design.times(theta)
        self._latest = loss = self._latest.fitted(eta[:, 0], self.weights)
        losses, slopes = loss.evaluate(eta)
        gradient = self.design.transposed_times(slopes * self.weights[:, None])
        held_out = 0.0 if self._test_shares is None else float(self._test_shares @ losses)
        value = float(self.weights @ losses)
        return OrdinalPoint(theta, value, gradient, held_out, slopes, thresholds=loss.thresholds)

    def loss_at(self, point: Point) -> CumulativeLogit:
        assert isinstance(point, OrdinalPoint)
        return replace(self._latest, thresholds=point.thresholds)

    def hessian(self, point: Point, rows: IntVector) -> FloatMatrix:
        """The Hessian at fixed thresholds, less what moving them takes up: a Schur complement."""
        loss = self.loss_at(point)
        above, below = loss.tails(point.slopes)
        n_rows = len(above)
        mixed = np.zeros((n_rows, len(loss.thresholds) + 2))
        mixed[np.arange(n_rows), loss.codes + 1] = self.weights * above * (1 - above)
        mixed[np.arange(n_rows), loss.codes] = self.weights * below * (1 - below)
        cross = self.design.transposed_times(mixed[:, 1:-1])[rows]
        cross[:, len(loss.thresholds) // 2] = 0
        inner = loss.in_thresholds(above, below, self.weights)[1]
        return np.asarray(super().hessian(point, rows) - cross @ np.linalg.solve(inner, cross.T))
