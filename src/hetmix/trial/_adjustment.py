"""Compare two arms by a regression on the arm and the baseline columns, with a robust variance."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from hetmix._regression import Regression, fit_regression
from hetmix._stats import Contrast, are_grouped, fewest_units, pooled_excess
from hetmix._table import Column, Table
from hetmix._utils import BoolArray, FloatMatrix, FloatVector, IntVector

# Only this many of a covariate's commonest levels are told apart.
_MAX_DUMMIES = 50
# A regression's intervals hold from this many rows or events for each coefficient (Vittinghoff and
# McCulloch 2007).
MIN_PER_COEFFICIENT = 5
# In a cohort, each arm gets slopes of its own if it has this many for each (Peduzzi et al. 1996).
_MIN_PER_SLOPE = 10
# A difference of this share of the outcome's size is rounding, as after a perfect fit.
_ROUNDING = 1e-11


@dataclass(frozen=True)
class Adjustment:
    """The covariates X of some rows and, in a cohort, each row's chance of the arm that it has."""

    X: FloatMatrix
    chances: FloatVector | None = None

    @property
    def n_coefficients(self) -> int:
        """Those of the covariates and of the arm."""
        return self.X.shape[1] + 1

    def with_average_rows(self, n_rows: int) -> "Adjustment":
        return Adjustment(np.vstack([self.X, np.tile(self.X.mean(0), (n_rows, 1))]))

    def weighted(self, weights: FloatVector | None) -> FloatVector | None:
        """The row weights, in a cohort divided by the chances."""
        if self.chances is None:
            return weights
        return np.asarray((1 if weights is None else weights) / self.chances)


@dataclass(frozen=True)
class ArmMeans:
    """The means of the control and of the arm, and their covariance, both in units of `scale`.

    `df` is 0 if an arm has too few units for a test.
    """

    n_rows: int
    means: FloatVector
    covariance: FloatMatrix
    df: float
    scale: float = 1.0

    def difference(self) -> Contrast:
        value = float(self.means[1] - self.means[0])
        value = value if abs(value) > _ROUNDING else 0.0
        if not self.df:
            return Contrast(self.n_rows, self.scale * value)
        error = max(self._error(np.array([-1, 1])), _ROUNDING)
        return Contrast.wald(self.n_rows, self.scale * value, self.scale * error, self.df)

    def ratio(self) -> Contrast:
        """The log ratio of two positive means."""
        value = float(np.log(self.means[1] / self.means[0]))
        if not self.df:
            return Contrast(self.n_rows, value, is_ratio=True)
        error = max(self._error(np.array([-1, 1]) / self.means), _ROUNDING)
        return Contrast.wald(self.n_rows, value, error, self.df, is_ratio=True)

    def _error(self, gradient: FloatVector) -> float:
        return float(np.sqrt(max(gradient @ self.covariance @ gradient, 0)))


@dataclass(frozen=True)
class TwoArmRegression:
    """The rows of an arm and of the control, as a regression takes them."""

    treated: BoolArray
    units: IntVector
    weights: FloatVector | None
    adjustment: Adjustment

    def standardised(self, family: Literal["linear", "logistic", "poisson"], y: Any) -> ArmMeans:
        """The regression's predictions under each arm, averaged over the rows of both.

        For a linear one, the difference is ANCOVA's. In a cohort the fit is weighted by the inverse
        chances, so its residuals add nothing to the augmented estimator, and the two are the same.
        """
        scale = 1.0 if family == "logistic" else float(np.abs(y).max()) or 1.0
        n_informative = np.bincount(self.treated, minlength=2)
        if family == "logistic":
            n_events = np.bincount(self.treated, y, 2)
            n_informative = np.minimum(n_events, n_informative - n_events)
        has_slopes = n_informative.min() >= _MIN_PER_SLOPE * self.adjustment.n_coefficients
        has_slopes = has_slopes and self.adjustment.chances is not None
        X = self._design(self.treated, has_slopes)
        fit = self._fit(family, X, y / scale)

        shares = np.ones(len(y)) if self.weights is None else self.weights
        shares = shares / shares.sum()
        means = np.zeros(2)
        gradients = np.zeros((len(fit.parameters), 2))
        sampling = np.zeros((int(fit.n_units), 2))
        for arm in (0, 1):
            under_arm = self._design(np.full(len(y), arm), has_slopes)
            predicted = fit.predict(under_arm)
            slopes = {"linear": 1, "logistic": predicted * (1 - predicted), "poisson": predicted}
            parts = shares * slopes[family]
            means[arm] = shares @ predicted
            gradients[:, arm] = np.append(parts @ under_arm, parts.sum())
            sampling[:, arm] = np.bincount(fit.units, shares * (predicted - means[arm]))
        covariance = self._covariance(fit, gradients, sampling)
        df = self._df(fit)
        if family == "linear" and df and self._is_plain:
            covariance += np.eye(2) * pooled_excess(y / scale - fit.predict(X), self.treated) / 2
        return ArmMeans(len(y), means, covariance, df, scale)

    def common_odds_ratio(self, ranks: FloatVector) -> Contrast:
        """The log odds ratio of a higher level, from the proportional-odds model."""
        if np.ptp(ranks) == 0 or fewest_units(self.treated, self.units) == 0:
            return Contrast(len(ranks), np.nan, is_ratio=True)
        fit = self._fit("ordinal", self._design(self.treated, has_slopes=False), ranks)
        value = float(fit.coefficients[0])
        df = self._df(fit)
        if fit.is_infinite[0] or not df:
            return Contrast(len(ranks), value * np.inf if df else value, is_ratio=True)
        variance = self._covariance(fit, np.eye(len(fit.parameters), 1), 0)[0, 0]
        return Contrast.wald(len(ranks), value, float(np.sqrt(variance)), df, is_ratio=True)

    @property
    def _fit_weights(self) -> FloatVector | None:
        return self.adjustment.weighted(self.weights)

    @property
    def _is_plain(self) -> bool:
        return self._fit_weights is None and not are_grouped(self.units)

    def _design(self, treated: Any, has_slopes: bool) -> FloatMatrix:
        X = self.adjustment.X
        return np.column_stack([treated * 1.0, X, *[X * treated[:, None]] * int(has_slopes)])

    def _fit(self, family: Any, X: FloatMatrix, y: FloatVector) -> Regression:
        return fit_regression(
            family, X, y, weights=self._fit_weights, units=self.units, strict=False
        )

    def _covariance(self, fit: Regression, gradients: FloatMatrix, sampling: Any) -> FloatMatrix:
        """The covariance of some functions of the parameters, by the delta method.

        `sampling` is each unit's direct influence on them. Independent, unweighted rows get HC2,
        which is the product of the plain and the leverage-corrected influence. Others get the
        jackknife, since one unit may then carry much of an arm.
        """
        shrinkage = 1 - 1 / fit.n_units
        corrected = fit.influence("jackknife") @ gradients + sampling
        if not self._is_plain:
            return np.asarray(shrinkage * corrected.T @ corrected)
        plain = np.sqrt(shrinkage) * fit.influence("sandwich") @ gradients + sampling
        return np.asarray((plain.T @ corrected + corrected.T @ plain) / 2)

    def _df(self, fit: Regression) -> float:
        """The residual degrees of freedom, shrunk as far as arms or weights are uneven.

        That is Satterthwaite's rule for equal variances. With groups, it is at most one fewer than
        the smaller arm has groups.
        """
        n_units = fewest_units(self.treated, self.units)
        if n_units < 2:
            return 0.0
        weights = np.ones(len(self.units)) if self._fit_weights is None else self._fit_weights
        parts = (weights / np.bincount(self.treated, weights)[self.treated * 1]) ** 2
        n_effective = parts.sum() ** 2 / (parts @ parts)
        df = max(n_effective * (1 - len(fit.estimate) / len(parts)), 1)
        return float(min(df, n_units - 1) if are_grouped(self.units) else df)


def covariates_of(table: Table) -> FloatMatrix:
    """Numbers as they are, and an indicator for each level but the commonest.

    A missing number gets the mean and an indicator, which is valid in a randomised trial (White and
    Thompson 2005).
    """
    terms = []
    for column in table.columns:
        is_missing = table.is_missing(column.name)
        numbers = as_quantity(table, column)
        if numbers is None:
            codes, sizes = np.unique(table[column.name], return_counts=True)
            commonest = codes[np.argsort(-sizes, kind="stable")]
            terms += [table[column.name] == code for code in commonest[1:_MAX_DUMMIES]]
        elif not is_missing.all():
            terms += [np.where(is_missing, numbers[~is_missing].mean(), numbers), is_missing]
    varying = [term for term in terms if term.min() < term.max()]
    return np.array(varying, float).reshape(-1, table.n_rows).T


def as_quantity(table: Table, column: Column) -> FloatVector | None:
    """A column's numbers, or those that label its ordered levels. None for other levels."""
    if column.has_numbers:
        return np.asarray(table[column.name])
    if not column.has_ranks or any(isinstance(level, str) for level in column.levels):
        return None
    return np.asarray(np.array([*column.levels, np.nan, np.nan], float)[table[column.name]])
