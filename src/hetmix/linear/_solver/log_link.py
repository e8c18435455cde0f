"""The losses of counts and amounts: half a Tweedie deviance from the mean μ = exp(η)."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from hetmix._table import AmountOutcome, CountOutcome, unit_deviances
from hetmix._utils import FloatMatrix, FloatVector
from hetmix.linear._solver.losses import Loss, loss_of

# A trial step may overshoot. Within this bound on η, neither μ nor its square overflows.
_MAX_LOG = 300.0


@dataclass(frozen=True)
class LogLink(Loss):
    """The quasi-likelihood of `targets` whose variance is proportional to μ to the `power`."""

    targets: FloatVector
    power: ClassVar[float]

    def best_constant(self, weights: FloatVector) -> FloatVector:
        return np.log([max(weights @ self.targets / weights.sum(), 1e-14)])

    def evaluate(self, eta: FloatMatrix) -> tuple[FloatVector, FloatMatrix]:
        losses, slopes = self._terms(eta[:, 0].clip(-_MAX_LOG, _MAX_LOG))
        return losses + self._constants, slopes[:, None]

    def _terms(self, eta: FloatVector) -> tuple[FloatVector, FloatVector]:
        """Each row's loss without the part that depends on y alone, and its derivative."""
        raise NotImplementedError

    @cached_property
    def _constants(self) -> FloatVector:
        at_one = self._terms(np.zeros(len(self.targets)))[0]
        return unit_deviances(self.targets, 1.0, self.power) / 2 - at_one


class Poisson(LogLink):
    """μ - y η"""

    power = 1.0

    def _terms(self, eta: FloatVector) -> tuple[FloatVector, FloatVector]:
        means = np.exp(eta)
        return means - self.targets * eta, means - self.targets

    def curvature(self, slopes: FloatMatrix) -> FloatVector:
        return np.maximum(slopes[:, 0] + self.targets, 0)


class Tweedie(LogLink):
    """2 √μ + 2 y / √μ"""

    power = 1.5

    def _terms(self, eta: FloatVector) -> tuple[FloatVector, FloatVector]:
        roots = np.exp(eta / 2)
        ratios = self.targets / roots
        return 2 * (roots + ratios), roots - ratios

    def curvature(self, slopes: FloatMatrix) -> FloatVector:
        return np.asarray(np.sqrt(slopes[:, 0] ** 2 + 4 * self.targets) / 2)


class Gamma(LogLink):
    """η + y / μ, for targets above 0."""

    power = 2.0

    def _terms(self, eta: FloatVector) -> tuple[FloatVector, FloatVector]:
        ratios = self.targets * np.exp(-eta)
        return eta + ratios, 1 - ratios

    def curvature(self, slopes: FloatMatrix) -> FloatVector:
        return np.maximum(1 - slopes[:, 0], 0)


LOG_LINKS: dict[str, type[LogLink]] = {"poisson": Poisson, "tweedie": Tweedie, "gamma": Gamma}


@loss_of.register
def _(outcome: CountOutcome) -> Loss:
    return Poisson(outcome.values)


@loss_of.register
def _(outcome: AmountOutcome) -> Loss:
    return Tweedie(outcome.values)
