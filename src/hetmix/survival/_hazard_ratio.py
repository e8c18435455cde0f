"""An arm's hazard ratio from Cox's unpenalised model, and whether it holds over time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special, stats

from hetmix._regression import FEW_UNITS, CoxLikelihood, Regression, fit_regression
from hetmix._stats import NORMAL, Contrast, fewest_units
from hetmix._table import RiskSets, are_independent
from hetmix._utils import BoolArray, FloatMatrix, FloatVector, IntVector


@dataclass(frozen=True)
class HazardRatio:
    """A hazard ratio, and the p-value of the test of proportional hazards."""

    contrast: Contrast
    p_proportional: float = np.nan


def hazard_ratio(
    values: Any,
    treated: BoolArray,
    units: IntVector,
    covariates: FloatMatrix | None = None,
    weights: FloatVector | None = None,
) -> HazardRatio:
    """The hazard ratio of the treated rows to the rest, with a Wald interval.

    The variance is robust if rows share `units` or have sampling `weights`, which are above 0. A
    competing event counts as censoring, so the ratio is then cause-specific. If the estimate is 0
    or infinite, the interval inverts the score test, without the covariates.
    """
    n_rows = len(values)
    n_units = fewest_units(treated, units)
    if n_units == 0:
        return HazardRatio(Contrast(n_rows, np.nan, is_ratio=True))
    is_robust = weights is not None or not are_independent(values, units)
    df = n_units - 1.0 if is_robust else NORMAL
    weights = np.ones(n_rows) if weights is None else weights / weights.mean()
    X = treated[:, None] * 1.0
    # An event says which arm is worse only while the other arm is at risk too.
    sets = RiskSets.of(values)
    n_control, n_arm = (
        sets.events(side) @ (sets.at_risk(~side) > 0) for side in (~treated, treated)
    )
    if not (n_control and n_arm):
        value = np.nan
        if n_arm:
            value = np.inf
        elif n_control:
            value = -np.inf
        likelihood = CoxLikelihood("cox", X, values, weights, np.zeros(n_rows))
        test = _score_test(likelihood, units if is_robust else None) if n_units > 1 else None
        return HazardRatio(Contrast(n_rows, value, test, df, is_ratio=True))

    X = X if covariates is None else np.column_stack([X, covariates])
    model = fit_regression("cox", X, values, weights=weights, units=units, strict=False)
    value = float(model.coefficients[0])
    if n_units == 1:
        return HazardRatio(Contrast(n_rows, value, is_ratio=True))
    by_model = model.covariance("model")[0, 0]
    variance = model.covariance("robust")[0, 0] if is_robust else by_model
    if is_robust and model.n_units <= FEW_UNITS:
        variance = max(variance * (1 - 1 / model.n_units), by_model)
    contrast = Contrast.wald(n_rows, value, float(np.sqrt(variance)), df, is_ratio=True)
    p_value = p_proportional(model, np.array([max(variance, by_model)]))[0]
    return HazardRatio(contrast, float(p_value))


def p_proportional(model: Regression, variances: FloatVector) -> FloatVector:
    """For the first coefficients, whose `variances` are given, the test that each is constant.

    The statistic is the squared trend of the scaled Schoenfeld residuals in the ranks of their
    times, which is χ² (Grambsch and Therneau 1994).
    """
    likelihood = model.likelihood
    assert isinstance(likelihood, CoxLikelihood)
    rows, means = likelihood.loss.risk_set_means(likelihood.eta(model.estimate), likelihood.X)
    weights = likelihood.weights[rows]
    ranks = stats.rankdata(likelihood.y["time"][rows])
    if np.ptp(ranks) == 0:
        return np.full(len(variances), np.nan)
    ranks -= np.average(ranks, weights=weights)
    sums = (weights * ranks) @ (likelihood.X[rows] - means)
    trends = (model.unscale @ np.linalg.pinv(model.information) @ sums)[: len(variances)]
    statistics = weights.sum() * trends**2 / (weights @ ranks**2) / variances
    return np.asarray(special.chdtrc(1, statistics))


def _score_test(likelihood: CoxLikelihood, units: IntVector | None) -> Any:
    """A function from a log hazard ratio to its score statistic, robust if `units` are given."""
    inflation = 1.0
    null_information = likelihood.evaluate(np.zeros(1))[2][0, 0]
    if units is not None and null_information > 0:
        unit_scores = np.bincount(units, likelihood.scores(np.zeros(1))[:, 0] * likelihood.weights)
        inflation = max((unit_scores**2).sum() / null_information, 1)

    def statistic(value: float) -> float:
        _, score, information = likelihood.evaluate(np.array([value]))
        return float(score[0] / np.sqrt(inflation * max(information[0, 0], 1e-12)))

    return statistic
