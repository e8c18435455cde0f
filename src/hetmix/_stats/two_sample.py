"""The difference between two means, with an interval that is robust to groups."""

import numpy as np

from hetmix._stats.contrast import Contrast
from hetmix._utils import BoolArray, FloatMatrix, FloatVector, IntVector


def mean_difference(
    values: FloatVector, treated: BoolArray, units: IntVector, added_error: float = 0.0
) -> Contrast:
    """The treated mean minus the control mean. For independent rows, the test is Welch's.

    `added_error` is a standard error from an independent source. Any `pooled_excess` is added too.
    """
    n_units = fewest_units(treated, units)
    if n_units == 0:
        return Contrast(len(values), np.nan)
    effect = float(values[treated].mean() - values[~treated].mean())
    if n_units == 1:
        return Contrast(len(values), effect)
    scale = float(np.abs(values).max()) or 1.0  # squares of huge numbers would overflow
    sizes, variances = _sizes_and_variances(values / scale, treated)
    mean_variances = variances / sizes
    influence = jackknife_moves(values / scale, treated, units) @ [-1, 1]
    variance = influence @ influence + pooled_excess(values / scale, treated)
    variance += (added_error / scale) ** 2
    df = n_units - 1.0
    if not are_grouped(units) and mean_variances.any():
        df = 1 / ((mean_variances / mean_variances.sum()) ** 2 / (sizes - 1)).sum()
    return Contrast.wald(len(values), effect, scale * float(np.sqrt(variance)), df)


def pooled_excess(values: FloatVector, treated: BoolArray) -> float:
    """How far the pooled variance of a difference in means exceeds Welch's, or 0.

    A small arm often misses the long tail of its population, and then looks both different and
    precise. Adding the excess guards against that. It is 0 for arms of equal size.
    """
    sizes, variances = _sizes_and_variances(values, treated)
    pooled = np.average(variances, weights=sizes - 1)
    return float(max(((pooled - variances) / sizes).sum(), 0))


def _sizes_and_variances(values: FloatVector, treated: BoolArray) -> FloatMatrix:
    sides = values[~treated], values[treated]
    return np.array([(len(side), side.var(ddof=1)) for side in sides]).T


def jackknife_moves(values: FloatVector, treated: BoolArray, units: IntVector) -> FloatMatrix:
    """Each unit's jackknife influence on the control and treated means, shape (n_units, 2).

    For the result M, MᵀM is the covariance of the two means. Units are left out in turn, because a
    large group has high leverage and so has residuals that are too small.
    """
    influence = np.zeros((int(units.max()) + 1, 2))
    for arm, side in enumerate((~treated, treated)):
        residuals = values[side] - values[side].mean()
        counts = np.bincount(units[side], minlength=len(influence))
        means = np.bincount(units[side], residuals, len(influence)) / (len(residuals) - counts)
        influence[:, arm] = means * np.sqrt(1 - 1 / np.count_nonzero(counts))
    return influence


def fewest_units(treated: BoolArray, units: IntVector) -> int:
    """The number of groups, or rows, in the arm that has fewer."""
    return min(int(np.count_nonzero(np.bincount(units[side]))) for side in (treated, ~treated))


def are_grouped(units: IntVector) -> bool:
    return bool(np.bincount(units).max(initial=0) > 1)
