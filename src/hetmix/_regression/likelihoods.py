"""Negative log-likelihoods of the parameters: the coefficients of X, and then any intercepts."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from scipy import special

from hetmix._table import RiskSets
from hetmix._utils import BoolArray, FloatMatrix, FloatVector, IntVector
from hetmix.linear import LOG_LINKS, Cox, CumulativeLogit, Logistic, Loss, Squared

Family: TypeAlias = Literal["linear", "logistic", "poisson", "gamma", "ordinal", "cox"]


@dataclass(frozen=True)
class Likelihood(ABC):
    """A weighted sum of losses of the linear predictor η = Xβ + offset."""

    family: Family
    X: FloatMatrix
    y: Any
    weights: FloatVector
    offset: FloatVector

    @abstractmethod
    def intercepts(self) -> FloatVector:
        """Starting values of the intercepts, for coefficients of 0."""

    @abstractmethod
    def evaluate(self, parameters: FloatVector) -> tuple[float, FloatVector, FloatMatrix]:
        """The negative log-likelihood, the score and the observed information."""

    @abstractmethod
    def scores(self, parameters: FloatVector) -> FloatMatrix:
        """Each row's part of the score, before it is weighted."""

    @abstractmethod
    def curvatures(self, parameters: FloatVector) -> FloatVector:
        """Each row's information about its η, before it is weighted."""

    def eta(self, parameters: FloatVector) -> FloatVector:
        """The linear predictor without the intercepts."""
        return np.asarray(self.X @ parameters[: self.X.shape[1]] + self.offset)

    def take(self, rows: IntVector | BoolArray) -> Self:
        weights = self.weights[rows]
        offset = self.offset[rows]
        return replace(self, X=self.X[rows], y=self.y[rows], weights=weights, offset=offset)

    def without(
        self, rows: IntVector, parameters: FloatVector, information: FloatMatrix
    ) -> tuple[FloatVector, FloatMatrix]:
        """The score and the information of the other rows, at the estimate from all rows."""
        _, score, part = self.take(rows).evaluate(parameters)
        return -score, information - part


class GeneralisedLinear(Likelihood):
    """Least squares, logistic regression, or a Poisson or gamma model with a log link."""

    @cached_property
    def loss(self) -> Loss:
        if self.family == "linear":
            return Squared(self.y[:, None])
        if self.family == "logistic":
            return Logistic(self.y.astype(np.intp))
        return LOG_LINKS[self.family](self.y)

    def intercepts(self) -> FloatVector:
        if self.family in ("poisson", "gamma"):
            return np.log([self.weights @ self.y / (self.weights @ np.exp(self.offset))])
        return self.loss.best_constant(self.weights)

    def evaluate(self, parameters: FloatVector) -> tuple[float, FloatVector, FloatMatrix]:
        losses, slopes = self._losses(parameters)
        design = self._design
        information = design.T * (self.weights * self.loss.curvature(slopes)) @ design
        return float(self.weights @ losses), -(self.weights * slopes[:, 0]) @ design, information

    def scores(self, parameters: FloatVector) -> FloatMatrix:
        return np.asarray(-self._losses(parameters)[1] * self._design)

    def curvatures(self, parameters: FloatVector) -> FloatVector:
        return self.loss.curvature(self._losses(parameters)[1])

    def _losses(self, parameters: FloatVector) -> tuple[FloatVector, FloatMatrix]:
        return self.loss.evaluate((self.eta(parameters) + parameters[-1])[:, None])

    @cached_property
    def _design(self) -> FloatMatrix:
        return np.column_stack([self.X, np.ones(len(self.X))])


class ProportionalOdds(Likelihood):
    """logit P(y > k) = a_k + η, for the codes y = 0, 1, ..., K - 1 (McCullagh 1980)."""

    def intercepts(self) -> FloatVector:
        shares = np.bincount(self.y, self.weights) / self.weights.sum()
        return np.asarray(special.logit(1 - shares.cumsum()[:-1]))

    def evaluate(self, parameters: FloatVector) -> tuple[float, FloatVector, FloatMatrix]:
        n_columns = self.X.shape[1]
        n_cuts = len(parameters) - n_columns
        if (np.diff(parameters[n_columns:]) >= 0).any():
            return np.inf, np.zeros(len(parameters)), np.eye(len(parameters))
        losses, higher, lower = self._terms(parameters)
        reached, missed = self._cut_indicators(n_cuts)
        information = np.zeros((len(parameters), len(parameters)))
        for cuts, tail in ((reached, lower), (missed, higher)):
            design = np.column_stack([self.X, cuts])
            information += design.T * (self.weights * tail * (1 - tail)) @ design
        odds = self._gap_odds(parameters)
        gaps = reached - missed
        information[n_columns:, n_columns:] += gaps.T * (self.weights * odds * (1 + odds)) @ gaps
        return float(self.weights @ losses), self.weights @ self.scores(parameters), information

    def scores(self, parameters: FloatVector) -> FloatMatrix:
        _, higher, lower = self._terms(parameters)
        odds = self._gap_odds(parameters)
        reached, missed = self._cut_indicators(len(parameters) - self.X.shape[1])
        of_cuts = reached * (lower + odds)[:, None] - missed * (higher + odds)[:, None]
        return np.column_stack([self.X * (lower - higher)[:, None], of_cuts])

    def curvatures(self, parameters: FloatVector) -> FloatVector:
        _, higher, lower = self._terms(parameters)
        return np.asarray(higher * (1 - higher) + lower * (1 - lower))

    def _terms(self, parameters: FloatVector) -> tuple[FloatVector, FloatVector, FloatVector]:
        """Each row's loss, and its probabilities of a higher and of a lower level than its own."""
        loss = CumulativeLogit(self.y, -parameters[self.X.shape[1] :])
        losses, slopes = loss.evaluate(self.eta(parameters)[:, None])
        return losses, *loss.tails(slopes)

    def _gap_odds(self, parameters: FloatVector) -> FloatVector:
        """1 / (exp(gap) - 1), for the gap between the two intercepts around each row's level."""
        gaps = -np.diff(parameters[self.X.shape[1] :], prepend=np.inf, append=-np.inf)
        return np.asarray(np.exp(-gaps) / -np.expm1(-gaps))[self.y]

    def _cut_indicators(self, n_cuts: int) -> tuple[FloatMatrix, FloatMatrix]:
        """One-hot codes of the last cut that each row reached, and of the first that it missed."""
        cuts = np.arange(n_cuts)
        return (self.y[:, None] - 1 == cuts) * 1.0, (self.y[:, None] == cuts) * 1.0


class CoxLikelihood(Likelihood):
    """Cox's partial likelihood with Efron's rule for ties. `y` are `censored_times`."""

    @cached_property
    def loss(self) -> Cox:
        return Cox(RiskSets.of(self.y), self.weights)

    def intercepts(self) -> FloatVector:
        return np.zeros(0)

    def evaluate(self, parameters: FloatVector) -> tuple[float, FloatVector, FloatMatrix]:
        eta = self.eta(parameters)
        losses, slopes = self.loss.evaluate(eta[:, None])
        means = self.loss.risk_set_means(eta, self.X)[1]
        squares = self.X.T * (self.weights * self.loss.curvature(slopes)) @ self.X
        information = squares - means.T * self.loss.event_weights @ means
        return float(self.weights @ losses), -(self.weights * slopes[:, 0]) @ self.X, information

    def scores(self, parameters: FloatVector) -> FloatMatrix:
        eta = self.eta(parameters)
        return np.column_stack([self.loss.score_residuals(eta, column) for column in self.X.T])

    def curvatures(self, parameters: FloatVector) -> FloatVector:
        return self.loss.curvature(self.loss.evaluate(self.eta(parameters)[:, None])[1])

    def without(
        self, rows: IntVector, parameters: FloatVector, information: FloatMatrix
    ) -> tuple[FloatVector, FloatMatrix]:
        """The risk sets change with the rows, so the other rows are evaluated anew."""
        others = np.delete(np.arange(len(self.X)), rows)
        return self.take(others).evaluate(parameters)[1:]
