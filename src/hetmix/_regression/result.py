"""A fitted regression: its coefficients, predictions and variances."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
from scipy import special

from hetmix._regression.likelihoods import Likelihood
from hetmix._regression.serial import serial_inflation
from hetmix._stats import NORMAL, Contrast
from hetmix._utils import BoolArray, FloatMatrix, FloatVector, IntVector

Variance: TypeAlias = Literal["model", "sandwich", "jackknife", "robust", "copies", "serial"]

# The sandwich is too small with up to this many units (Cameron and Miller 2015, section VI).
FEW_UNITS = 50
# For a mean of fewer units, the sandwich's 95% interval covers less than 93%.
_FEW_EFFECTIVE_UNITS = 25
# Under a smaller design effect, an interval is less than 5% too short, and still covers 93.8%.
_MIN_DESIGN_EFFECT = 1.1


@dataclass(frozen=True)
class Regression:
    """The result of `fit_regression`. Its parameters are the coefficients, then the intercepts.

    The `likelihood`, `estimate` and `information` are on the standardised columns that `is_kept`
    marks, and `unscale` maps from there to X. `units` numbers the units of the likelihood's rows.

    A variance is one of:

    - "model": the inverse information, times Pearson's dispersion for "linear" and "gamma".
    - "sandwich": HC0 over the G units, times G / (G - 1).
    - "jackknife": one Newton step without each unit. For rows that is HC3, and for groups it is
      the estimator of Mancl and DeRouen (2001).
    - "robust": the jackknife for a coefficient that rests on few units, and else the sandwich.

    Two more are for `errors` alone:

    - "copies": for units of equal rows, "model" times the coefficient's `design_effects`.
    - "serial": for units that are successive times, "robust" times Newey and West's factor.
    """

    likelihood: Likelihood
    estimate: FloatVector
    information: FloatMatrix
    unscale: FloatMatrix
    units: IntVector
    are_frequencies: bool
    is_kept: BoolArray
    is_infinite: BoolArray

    @cached_property
    def parameters(self) -> FloatVector:
        return np.asarray(self.unscale @ self.estimate)

    @property
    def coefficients(self) -> FloatVector:
        return self.parameters[: len(self.is_kept)]

    @property
    def intercepts(self) -> FloatVector:
        """One intercept, or none for "cox", or the log-odds of exceeding each ordered level."""
        return self.parameters[len(self.is_kept) :]

    @cached_property
    def n_units(self) -> float:
        return float(self._copies.sum())

    def predict(self, X: FloatMatrix, offset: FloatVector | None = None) -> Any:
        """Each row's mean, or its chance of each ordered level, or its relative hazard."""
        family = self.likelihood.family
        eta = X @ self.coefficients + (0 if offset is None else offset)
        if family == "ordinal":
            exceeding = special.expit(eta[:, None] + self.intercepts)
            return -np.diff(exceeding, prepend=1, append=0)
        eta = eta + self.intercepts.sum()
        if family == "linear":
            return eta
        return special.expit(eta) if family == "logistic" else np.exp(eta)

    def covariance(self, variance: Variance) -> FloatMatrix:
        """The covariance of the parameters. "robust" here depends only on the number of units."""
        if variance == "model":
            return np.asarray(self._dispersion * self.unscale @ self._inverse @ self.unscale.T)
        if variance == "robust":
            variance = "jackknife" if self.n_units <= FEW_UNITS else "sandwich"
        influence = self.influence(variance)
        return np.asarray(influence.T @ influence)

    def influence(self, variance: Variance) -> FloatMatrix:
        """What each unit adds to the parameters, with the units in the order of their codes.

        For the result M, MᵀM is the "sandwich" or the "jackknife" covariance.
        """
        if variance == "jackknife":
            changes = self._jackknife_changes
        else:
            changes = self._changes * np.sqrt(self.n_units / max(self.n_units - 1, 1))
        return np.asarray(changes * np.sqrt(self._copies)[:, None] @ self.unscale.T)

    def errors(self, variance: Variance) -> tuple[FloatVector, FloatVector]:
        """Each coefficient's standard error, and the degrees of freedom of its t statistic.

        The error is NaN if the coefficient is dropped or infinite, or its variance is unknown.
        """
        if variance == "copies":
            return self._errors_of_copies()
        if variance == "serial":
            return self._serial_errors()
        n_columns = len(self.is_kept)
        is_known = self.is_kept & ~self.is_infinite
        squares = np.diag(self.covariance("sandwich" if variance == "robust" else variance))
        squares = squares[:n_columns]
        if variance == "model":
            has_dispersion = self.likelihood.family in ("linear", "gamma")
            df = np.full(n_columns, self._residual_df if has_dispersion else NORMAL)
        else:
            df = np.full(n_columns, self.n_units - 1)
            effective = self.effective_units
            is_few = (effective < _FEW_EFFECTIVE_UNITS) | (self.n_units <= FEW_UNITS)
            is_few = is_few & is_known if variance == "robust" else is_known
            if variance != "sandwich" and is_few.any():
                jackknife = np.diag(self.covariance("jackknife"))[:n_columns]
                squares = np.where(is_few, jackknife, squares)
                df = np.where(is_few, np.maximum(effective - 1, 1), df)
                is_known = is_known & ~self._rests_on_one_unit
        return np.where(is_known & (df >= 1), np.sqrt(np.abs(squares)), np.nan), df

    def _errors_of_copies(self) -> tuple[FloatVector, FloatVector]:
        errors, df = self.errors("model")
        factors = self.design_effects
        is_widened = factors > 1
        if self.likelihood.family in ("linear", "gamma"):
            # A row's copies have one residual between them.
            n_residuals = self.n_units - len(self.estimate)
            factors = factors * df / len(self.units) * self.n_units / max(n_residuals, 1e-9)
            df = np.where(is_widened, n_residuals, df)
        return np.where(df >= 1, errors * np.sqrt(np.where(is_widened, factors, 1)), np.nan), df

    def _serial_errors(self) -> tuple[FloatVector, FloatVector]:
        errors, df = self.errors("robust")
        series = self.influence("sandwich").T[: len(errors)]
        factors, n_windows = np.transpose([serial_inflation(terms) for terms in series])
        return errors * np.sqrt(factors), np.minimum(df, n_windows)

    @cached_property
    def design_effects(self) -> FloatVector:
        """The factor on each coefficient's variance if a unit's rows are copies. Near 1, it is 1.

        It is Σ(ma)² / Σma² over the units, where m is the number of rows and a the weight of each
        in the coefficient. For equal a, that is the design effect of Kish (1965).
        """
        design, inverse = self._weighted_design
        parts = design @ inverse[:, : self.likelihood.X.shape[1]]
        factors = np.ones(len(self.is_kept))
        factors[self.is_kept] = (self._unit_sums(parts) ** 2).sum(0) / (parts**2).sum(0)
        return np.where(factors >= _MIN_DESIGN_EFFECT, factors, 1.0)

    def contrast(self, column: int, variance: Variance = "robust") -> Contrast:
        """A coefficient with its Wald test. It is a log ratio unless the family is "linear"."""
        errors, df = self.errors(variance)
        value = float(self.coefficients[column]) if self.is_kept[column] else np.nan
        value = value * np.inf if self.is_infinite[column] else value
        n_rows = len(self.units)
        is_ratio = self.likelihood.family != "linear"
        if np.isnan(errors[column]):
            return Contrast(n_rows, value, is_ratio=is_ratio)
        return Contrast.wald(n_rows, value, errors[column], df[column], is_ratio=is_ratio)

    @cached_property
    def effective_units(self) -> FloatVector:
        """How many units of equal influence each coefficient rests on.

        It is (Σv)² / Σv², where v is a unit's part of the variance under the model (Carter,
        Schnepel and Steigerwald 2017).
        """
        design, inverse = self._weighted_design
        n_kept = self.likelihood.X.shape[1]
        parts = self._unit_sums((design @ inverse[:, :n_kept]) ** 2 * self._row_weights[:, None])
        effective = np.full(len(self.is_kept), np.nan)
        parts = parts / np.maximum(self._copies @ parts, 1e-300)
        effective[self.is_kept] = 1 / np.maximum(self._copies @ parts**2, 1 / self.n_units)
        return effective

    @cached_property
    def _rests_on_one_unit(self) -> BoolArray:
        """Which coefficients cannot be estimated without some unit, whose residual is then 0."""
        design = self._weighted_design[0]
        whole = design.T * self._copies[self.units] @ design
        is_lost = np.zeros(len(whole), bool)
        for unit in np.flatnonzero(self._leverages > 1 - 1e-6):
            part = design[self.units == unit]
            others = whole - part.T @ part
            # A parameter is estimable if the projection onto the row space leaves it whole.
            is_lost |= np.diag(others @ _pseudo_inverse(others, 1e-10)) < 1 - 1e-6
        rests_on_one = np.zeros(len(self.is_kept), bool)
        rests_on_one[self.is_kept] = is_lost[:-1]
        return rests_on_one

    @cached_property
    def _is_grouped(self) -> bool:
        return bool(self.units.max() + 1 < len(self.units))

    @cached_property
    def _copies(self) -> FloatVector:
        """How many independent units each code in `units` stands for."""
        if self.are_frequencies and not self._is_grouped:
            return np.bincount(self.units, self.likelihood.weights)
        return np.ones(self.units.max() + 1)

    @cached_property
    def _row_weights(self) -> FloatVector:
        """Each row's weight within one copy of its unit."""
        return np.asarray(self.likelihood.weights / self._copies[self.units])

    @cached_property
    def _inverse(self) -> FloatMatrix:
        return _pseudo_inverse(self.information)

    @property
    def _residual_df(self) -> float:
        return float(self.likelihood.weights.sum() - len(self.estimate))

    @property
    def _dispersion(self) -> float:
        if self.likelihood.family not in ("linear", "gamma"):
            return 1.0
        # In both families the intercept's score is Pearson's residual.
        residuals = self.likelihood.scores(self.estimate)[:, -1]
        return float(self.likelihood.weights @ residuals**2 / max(self._residual_df, 1e-9))

    def _unit_sums(self, values: FloatMatrix) -> FloatMatrix:
        sums = np.zeros((len(self._copies), values.shape[1]))
        np.add.at(sums, self.units, values)
        return sums

    @cached_property
    def _changes(self) -> FloatMatrix:
        """Each unit's first-order influence on the `estimate`."""
        scores = self.likelihood.scores(self.estimate) * self._row_weights[:, None]
        return np.asarray(self._unit_sums(scores) @ self._inverse)

    @cached_property
    def _weighted_design(self) -> tuple[FloatMatrix, FloatMatrix]:
        """The design Z of the equivalent least squares, for one copy of each row, and (ZᵀZ)⁻¹."""
        likelihood = self.likelihood
        roots = np.sqrt(self._row_weights * likelihood.curvatures(self.estimate))
        design = np.column_stack([likelihood.X, np.ones(len(roots))]) * roots[:, None]
        return design, _pseudo_inverse(design.T * self._copies[self.units] @ design)

    @cached_property
    def _leverages(self) -> FloatVector:
        """The sum of the hat values of each unit's rows."""
        design, inverse = self._weighted_design
        return np.bincount(self.units, (design @ inverse * design).sum(1))

    @cached_property
    def _jackknife_changes(self) -> FloatMatrix:
        """How far one Newton step without each unit moves the `estimate`, with the sign turned."""
        leverages = self._leverages
        changes = self._changes / np.where(leverages < 1 - 1e-6, 1 - leverages, np.inf)[:, None]
        if self._is_grouped:
            # That formula is for single rows. It also serves a group of little leverage.
            for unit in np.flatnonzero(leverages > 1 / FEW_UNITS):
                rows = np.flatnonzero(self.units == unit)
                score, information = self.likelihood.without(rows, self.estimate, self.information)
                changes[unit] = -_pseudo_inverse(information, 1e-10) @ score
        return np.asarray(changes)


def _pseudo_inverse(matrix: FloatMatrix, smallest: float = 1e-15) -> FloatMatrix:
    return np.linalg.pinv(matrix, smallest, hermitian=True)
