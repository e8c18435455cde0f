"""Losses of one row, as functions of its k linear predictors η."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property, singledispatch

import numpy as np
from scipy import linalg

from hetmix._table import BinaryOutcome, ClassOutcome, Outcome
from hetmix._utils import FloatMatrix, FloatVector, IntVector


class Loss(ABC):
    """A loss for each row. `is_quadratic` says that its second derivatives are constant."""

    is_quadratic = False

    @abstractmethod
    def best_constant(self, weights: FloatVector) -> FloatVector:
        """The η, of shape (k,), that fits best without any column."""

    @abstractmethod
    def evaluate(self, eta: FloatMatrix) -> tuple[FloatVector, FloatMatrix]:
        """Each row's loss, and its derivatives."""

    @abstractmethod
    def curvature(self, slopes: FloatMatrix) -> FloatVector:
        """A bound on each row's second derivative in any direction, given its first ones."""


@dataclass(frozen=True)
class Squared(Loss):
    """‖y - η‖² / 2"""

    targets: FloatMatrix
    is_quadratic = True

    def best_constant(self, weights: FloatVector) -> FloatVector:
        return np.asarray(weights @ self.targets / weights.sum())

    def evaluate(self, eta: FloatMatrix) -> tuple[FloatVector, FloatMatrix]:
        errors = eta - self.targets
        return np.einsum("ik,ik->i", errors, errors) / 2, errors

    def curvature(self, slopes: FloatMatrix) -> FloatVector:
        return np.ones(len(slopes))


@dataclass(frozen=True)
class Huber(Loss):
    """(y - η)² / 2 for errors up to `limit`, and a straight line beyond."""

    targets: FloatMatrix
    limit: float

    def best_constant(self, weights: FloatVector) -> FloatVector:
        return Squared(self.targets).best_constant(weights)

    def evaluate(self, eta: FloatMatrix) -> tuple[FloatVector, FloatMatrix]:
        errors = eta - self.targets
        slopes = errors.clip(-self.limit, self.limit)
        return (slopes * (errors - slopes / 2))[:, 0], slopes

    def curvature(self, slopes: FloatMatrix) -> FloatVector:
        return np.where(np.abs(slopes[:, 0]) < self.limit, 1.0, 0.2)


@dataclass(frozen=True)
class Logistic(Loss):
    """log(1 + exp(-sη)), where s is 1 for class 1 and -1 for class 0."""

    codes: IntVector

    def best_constant(self, weights: FloatVector) -> FloatVector:
        return np.diff(_log_shares(self.codes, weights, 2))

    def evaluate(self, eta: FloatMatrix) -> tuple[FloatVector, FloatMatrix]:
        against = eta[:, 0] * self._flips
        # Beyond the cap the loss is linear to within rounding, and exp would overflow.
        capped = np.minimum(against, 500)
        total = 1 + np.exp(capped)
        return np.log(total) + (against - capped), (self._flips * (1 - 1 / total))[:, None]

    def curvature(self, slopes: FloatMatrix) -> FloatVector:
        wrong = np.abs(slopes[:, 0])
        return np.asarray(wrong * (1 - wrong))

    @cached_property
    def _flips(self) -> FloatVector:
        return np.asarray(1.0 - 2 * self.codes)


@dataclass(frozen=True)
class Multinomial(Loss):
    """-log softmax(ηC)_y, where the rows of C are K - 1 orthonormal contrasts of the K classes.

    Every penalty is a sum of Euclidean norms across the classes, so the best K logits add up to
    zero. Contrasts span exactly those, with one output fewer and no singular direction.
    """

    codes: IntVector
    n_classes: int

    @cached_property
    def contrasts(self) -> FloatMatrix:
        return np.asarray(linalg.helmert(self.n_classes))

    def best_constant(self, weights: FloatVector) -> FloatVector:
        return np.asarray(self.contrasts @ _log_shares(self.codes, weights, self.n_classes))

    def evaluate(self, eta: FloatMatrix) -> tuple[FloatVector, FloatMatrix]:
        logits = self.contrasts.T @ eta.T
        logits -= logits.max(0)
        odds = np.exp(logits)
        total = odds.sum(0)
        slopes = (odds / total - self._one_hot).T @ self.contrasts.T
        return np.log(total) - (logits * self._one_hot).sum(0), slopes

    def curvature(self, slopes: FloatMatrix) -> FloatVector:
        """Gershgorin's bound on the eigenvalues of diag(p) - ppᵀ."""
        shares = self._probabilities(slopes)
        return np.asarray(np.minimum(2 * (shares * (1 - shares)).max(0), shares.max(0)))

    def pair_curvatures(self, slopes: FloatMatrix) -> tuple[FloatMatrix, FloatMatrix]:
        """For each pair of classes, a direction d and each row's weight w, which is at least 0.

        A row's matrix of second derivatives is the sum of w ddᵀ.
        """
        shares = self._probabilities(slopes)
        a, b = self._pairs
        return self.contrasts.T[a] - self.contrasts.T[b], shares[a] * shares[b]

    @cached_property
    def _pairs(self) -> tuple[IntVector, ...]:
        return np.triu_indices(self.n_classes, 1)

    def _probabilities(self, slopes: FloatMatrix) -> FloatMatrix:
        return np.asarray(np.clip(self.contrasts.T @ slopes.T + self._one_hot, 0, 1))

    @cached_property
    def _one_hot(self) -> FloatMatrix:
        return np.asarray((self.codes == np.arange(self.n_classes)[:, None]) * 1.0)


def _log_shares(codes: IntVector, weights: FloatVector, n_classes: int) -> FloatVector:
    """The log of each class's share. An absent class gets one too small to move a gradient."""
    return np.log(np.maximum(np.bincount(codes, weights, n_classes) / weights.sum(), 1e-14))


@singledispatch
def loss_of(outcome: Outcome) -> Loss:
    """The loss of an outcome that needs its rows. The squared error needs only their sums."""
    raise NotImplementedError(f"No loss is registered for the task {outcome.task}.")


@loss_of.register
def _(outcome: BinaryOutcome) -> Loss:
    return Logistic(outcome.values)


@loss_of.register
def _(outcome: ClassOutcome) -> Loss:
    return Multinomial(outcome.values, len(outcome.classes))
