"""An arm's hazard ratio from Cox's unpenalised model, and whether it holds over time."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special, stats

from hetmix._stats import NORMAL, Contrast, are_grouped, fewest_units
from hetmix._table import RiskSets
from hetmix._utils import BoolArray, FloatMatrix, FloatVector, IntVector
from hetmix.linear import Cox

# Up to this many groups the variance is a jackknife, as the sandwich one is too small for so few.
_MAX_JACKKNIFE = 50
# A ridge that keeps the weight of a level without events finite, and moves no other figure.
_RIDGE = 1e-7
# The most Newton steps in one fit.
_MAX_STEPS = 60


@dataclass(frozen=True)
class _UnpenalisedCox:
    """Cox's model of the follow-up `values`. The first column of X is the treatment indicator."""

    values: Any
    X: FloatMatrix

    @cached_property
    def loss(self) -> Cox:
        return Cox(RiskSets.of(self.values), np.ones(len(self.X)))

    def evaluate(self, beta: FloatVector) -> tuple[float, FloatVector, FloatMatrix]:
        """The log of the partial likelihood, the score, and the information."""
        eta = self.X @ beta
        losses, slopes = self.loss.evaluate(eta[:, None])
        means = self.loss.risk_set_means(eta, self.X)[1]
        information = self.X.T * self.loss.curvature(slopes) @ self.X - means.T @ means
        return -float(losses.sum()), -slopes[:, 0] @ self.X, information

    def fit(self, start: FloatVector, tol: float = 1e-13) -> tuple[FloatVector, FloatMatrix]:
        """The weights and their covariance, by Newton's method."""
        beta = start
        likelihood, score, information = self.evaluate(start)
        for _ in range(_MAX_STEPS):
            covariance = np.linalg.inv(information + _RIDGE * np.eye(len(beta)))
            gradient = score - _RIDGE * beta
            step = covariance @ gradient
            if step @ gradient < tol:
                return beta + step, covariance
            # Move no weight by more than 3, and halve the step while the likelihood falls.
            step /= max(np.abs(step).max() / 3, 1)
            lowest = likelihood - 1e-6 * (1 + abs(likelihood))
            likelihood, score, information = self.evaluate(beta + step)
            while likelihood < lowest:
                step /= 2
                likelihood, score, information = self.evaluate(beta + step)
            beta = beta + step
        return beta, covariance

    def unit_scores(self, beta: FloatVector, direction: FloatVector, units: IntVector) -> Any:
        """Each unit's part of the score, along a direction of the weights."""
        return np.bincount(units, self.loss.score_residuals(self.X @ beta, self.X @ direction))


@dataclass(frozen=True)
class HazardRatio:
    """A hazard ratio, and the p-value of the test of proportional hazards."""

    contrast: Contrast
    p_proportional: float = np.nan


def hazard_ratio(
    values: Any, treated: BoolArray, units: IntVector, covariates: FloatMatrix | None = None
) -> HazardRatio:
    """The hazard ratio of the treated rows to the rest, with a Wald interval.

    If the estimate is 0 or infinite, the interval inverts the score test, without the covariates.
    """
    n_units = fewest_units(treated, units)
    sets = RiskSets.of(values)
    if n_units == 0:
        return HazardRatio(Contrast(len(values), np.nan, is_ratio=True))
    df = n_units - 1.0 if are_grouped(units) else NORMAL
    # An event says which arm is worse only while the other arm is at risk too.
    n_control, n_arm = (
        sets.events(side) @ (sets.at_risk(~side) > 0) for side in (~treated, treated)
    )
    if not (n_control and n_arm):
        value = np.nan
        if n_arm:
            value = np.inf
        elif n_control:
            value = -np.inf
        test = (
            _score_test(_UnpenalisedCox(values, treated[:, None] * 1.0), units)
            if n_units > 1
            else None
        )
        return HazardRatio(Contrast(len(values), value, test, df, is_ratio=True))
    X = np.column_stack([treated * 1.0, *(() if covariates is None else _standardised(covariates))])
    model = _UnpenalisedCox(values, X)
    beta, covariance = model.fit(np.zeros(X.shape[1]))
    if n_units == 1:
        return HazardRatio(Contrast(len(values), float(beta[0]), is_ratio=True))
    variance = _group_variance(model, beta, covariance, units) if df < NORMAL else covariance[0, 0]
    contrast = Contrast.wald(len(X), float(beta[0]), float(np.sqrt(variance)), df, is_ratio=True)
    trend = _trend(model, beta, covariance[0]) / max(variance, covariance[0, 0])
    return HazardRatio(contrast, float(special.chdtrc(1, trend)))


def _standardised(covariates: FloatMatrix) -> FloatMatrix:
    """The covariates that vary, standardised and transposed to one row each."""
    varying = covariates.T[np.ptp(covariates, axis=0) > 0]
    scaled = (varying - varying.mean(1, keepdims=True)) / np.ptp(varying, axis=1)[:, None]
    return np.asarray(scaled / scaled.std(1, keepdims=True))


def _score_test(model: _UnpenalisedCox, units: IntVector) -> Any:
    """A function from a log hazard ratio to its score statistic, allowing for any groups."""
    inflation = 1.0
    if are_grouped(units):
        null_information = model.evaluate(np.zeros(1))[2][0, 0]
        if null_information > 0:
            unit_scores = model.unit_scores(np.zeros(1), np.ones(1), units)
            inflation = max((unit_scores**2).sum() / null_information, 1)

    def statistic(value: float) -> float:
        _, score, information = model.evaluate(np.array([value]))
        return float(score[0] / np.sqrt(inflation * max(information[0, 0], 1e-12)))

    return statistic


def _group_variance(
    model: _UnpenalisedCox, beta: FloatVector, covariance: FloatMatrix, units: IntVector
) -> float:
    """The cluster-robust variance of the log hazard ratio: sandwich, or jackknife if few groups."""
    names = np.unique(units)
    if len(names) > _MAX_JACKKNIFE:
        changes = model.unit_scores(beta, covariance[0], units)
        return float(changes @ changes * len(names) / (len(names) - 1))
    others = (
        _UnpenalisedCox(model.values[units != name], model.X[units != name]) for name in names
    )
    changes = np.array([other.fit(beta, 1e-2)[0][0] - beta[0] for other in others])
    return float(max(changes @ changes * (1 - 1 / len(names)), covariance[0, 0]))


def _trend(model: _UnpenalisedCox, beta: FloatVector, scale: FloatVector) -> float:
    """The squared trend of the arm's scaled Schoenfeld residuals in the ranks of their times.

    Over the variance of the arm's weight, it is χ² (Grambsch and Therneau 1994).
    """
    rows, means = model.loss.risk_set_means(model.X @ beta, model.X)
    ranks = stats.rankdata(model.values["time"][rows]) - (len(rows) + 1) / 2
    if not ranks.any():
        return np.nan
    return float(len(rows) * (ranks @ (model.X[rows] - means) @ scale) ** 2 / (ranks @ ranks))
