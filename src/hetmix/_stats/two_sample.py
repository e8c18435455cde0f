"""The difference between two means, with an interval that is robust to groups."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import stats

from hetmix._utils import BoolArray, FloatVector, IntVector


@dataclass(frozen=True)
class Estimate:
    """A difference between two arms, with its interval and two-sided p-value."""

    n_rows: int
    effect: float
    low: float
    high: float
    p_value: float


@dataclass(frozen=True)
class TwoArms:
    """The rows of an arm and of the control. `units` numbers their groups, or the rows."""

    residuals: FloatVector
    treated: BoolArray
    units: IntVector
    folds: IntVector

    def take(self, rows: BoolArray) -> "TwoArms":
        return TwoArms(self.residuals[rows], self.treated[rows], self.units[rows], self.folds[rows])

    def scores(self) -> FloatVector:
        """For each row, a value whose expectation is its own effect less the average one."""
        share, arm = self.treated.mean(), self.treated.astype(int)
        means = np.bincount(arm, self.residuals) / np.bincount(arm)
        return np.asarray((self.residuals - means[arm]) / np.where(arm, share, share - 1))


def difference(data: TwoArms, significance: float, n_tests: int = 1) -> Estimate:
    """The difference of mean residuals, with a t interval that is robust to groups."""
    sides, n_rows = (data.treated, ~data.treated), len(data.treated)
    n_units = min(len(np.unique(data.units[side])) for side in sides)
    if n_units == 0:
        return Estimate(n_rows, np.nan, np.nan, np.nan, np.nan)
    effect = float(data.residuals[sides[0]].mean() - data.residuals[sides[1]].mean())
    if n_units == 1:
        return Estimate(n_rows, effect, np.nan, np.nan, np.nan)
    size = float(np.abs(data.residuals).max()) or 1.0  # squares of huge numbers would overflow
    error = size * float(np.sqrt(_variance(replace(data, residuals=data.residuals / size))))
    t = stats.t(n_units - 1)
    reach = float(t.isf(significance / 2 / n_tests)) * error
    p_value = float(2 * t.sf(abs(effect) / error)) if error > 0 else float(effect == 0)
    return Estimate(n_rows, effect, effect - reach, effect + reach, min(n_tests * p_value, 1.0))


def _variance(data: TwoArms) -> float:
    """The variance of the difference of means: Welch's, if rows are their own groups.

    It is a jackknife over groups, because a large group pulls the mean to itself and so has
    residuals that are too small. A small arm often lacks the rare events or long tail that it
    could have had, and then looks both different and precise. So whatever the pooled variance
    of the rows has beyond Welch's is added, which is nothing if the arms are of equal size.
    """
    n_units = int(data.units.max()) + 1
    moves, sizes, variances = np.zeros(n_units), np.zeros(2), np.zeros(2)
    for arm, side in enumerate((~data.treated, data.treated)):
        errors = data.residuals[side] - data.residuals[side].mean()
        counts = np.bincount(data.units[side], minlength=n_units)
        means = np.bincount(data.units[side], errors, n_units) / (len(errors) - counts)
        moves += (2 * arm - 1) * means * np.sqrt(1 - 1 / np.count_nonzero(counts))
        sizes[arm], variances[arm] = len(errors), errors.var(ddof=1)
    pooled = np.average(variances, weights=sizes - 1)
    return float(moves @ moves + max(((pooled - variances) / sizes).sum(), 0))
