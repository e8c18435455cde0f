"""Regressions of the outcome on the prediction, whose coefficients measure calibration."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import special

from hetmix._evaluation.measure import Measure
from hetmix._table import RiskSets
from hetmix._utils import FloatMatrix, FloatVector

_MAX_STEPS = 50
# Newton's method doubles the correct digits, so after a step this small the error is near 1e-8.
_LAST_STEP = 1e-4
# Predictions that differ by less than this, on the scale of the link, have no slope.
_MIN_SPREAD = 1e-9

# The gradient of a log-likelihood and the information, given the row weights and the coefficients.
Derivatives = Callable[[FloatVector, FloatVector], tuple[FloatVector, FloatMatrix]]
# The mean and the variance at each value of a linear predictor.
Family = Callable[[FloatVector], tuple[FloatVector, FloatVector]]


def logistic(scores: FloatVector) -> tuple[FloatVector, FloatVector]:
    means = special.expit(scores)
    return means, means * (1 - means)


def poisson(scores: FloatVector) -> tuple[FloatVector, FloatVector]:
    means = np.exp(scores)
    return means, means


def glm_calibration(
    family: Family, scores: FloatVector, y: FloatVector, weights: FloatVector, offsets: FloatVector
) -> list[Measure]:
    """The slope of y on the scores, and the intercept if the slope is held at 1 (Cox 1958)."""

    def derivatives(
        design: FloatMatrix, weights: FloatVector, coefficients: FloatVector
    ) -> tuple[FloatVector, FloatMatrix]:
        means, variances = family(offsets + scores + coefficients @ design)
        return design @ (weights * (y - means)), (design * (weights * variances)) @ design.T

    design = np.stack([np.ones(len(y)), scores - scores.mean()])
    slope = _coefficient(partial(derivatives, design), 2, weights)
    intercept = _coefficient(partial(derivatives, design[:1]), 1, weights)
    return [_slope(slope, scores), Measure("calibration_intercept", intercept)]


def cox_calibration(sets: RiskSets, risks: FloatVector, weights: FloatVector) -> Measure:
    """The coefficient of the risks in Cox's model, with Breslow's rule for ties."""
    risks = risks - risks.mean()

    def derivatives(weights: FloatVector, excess: FloatVector) -> tuple[FloatVector, FloatMatrix]:
        hazards = weights * np.exp((1 + excess[0]) * risks)
        totals = np.maximum(sets.at_risk(hazards), 1e-300)
        means = sets.at_risk(hazards * risks) / totals
        variances = sets.at_risk(hazards * risks**2) / totals - means**2
        events = sets.events(weights)
        gradient = sets.events(weights * risks).sum() - events @ means
        return np.array([gradient]), np.array([[events @ variances]])

    return _slope(_coefficient(derivatives, 1, weights), risks)


def _slope(excess: Callable[[FloatVector], float], scores: FloatVector) -> Measure:
    does_vary = np.ptp(scores) > _MIN_SPREAD
    return Measure(
        "calibration_slope", lambda weights: 1 + excess(weights) if does_vary else np.nan
    )


def _coefficient(
    derivatives: Derivatives, n_coefficients: int, weights: FloatVector
) -> Callable[[FloatVector], float]:
    """The last coefficient as a function of the row weights. Each fit starts from the full one."""
    start = _maximised(derivatives, weights, np.zeros(n_coefficients))
    return lambda kept: float(_maximised(derivatives, kept, start)[-1])


def _maximised(derivatives: Derivatives, weights: FloatVector, start: FloatVector) -> FloatVector:
    """The maximum by Newton's method, or NaN if there is none, as under separation."""
    coefficients = start
    reach = 1.0
    last_step = np.zeros(len(start))
    with np.errstate(all="ignore"):
        for _ in range(_MAX_STEPS):
            gradient, information = derivatives(weights, coefficients)
            if not np.linalg.det(information) > 0:
                break
            step = np.linalg.solve(information, gradient)
            size = np.abs(step).max()
            if size < _LAST_STEP:
                return np.asarray(coefficients + step)
            if gradient @ last_step < 0:  # the last step went too far
                reach /= 2
            last_step = step * min(reach / size, 1)
            coefficients = coefficients + last_step
    return np.full(len(start), np.nan)
