"""The difference between two means, with an interval that is robust to groups."""

import numpy as np

from hetmix._stats.contrast import Contrast
from hetmix._utils import BoolArray, FloatMatrix, FloatVector, IntVector


def mean_difference(
    values: FloatVector, treated: BoolArray, units: IntVector, added_error: float = 0.0
) -> Contrast:
    """Welch's, if rows are their own groups. `added_error` is that of an independent source.

    A small arm often lacks the long tail that it could have had, and then looks both different and
    precise. So whatever the pooled variance of the rows has beyond Welch's is added, which is
    nothing if the arms are of equal size.
    """
    if (n_units := fewest_units(treated, units)) == 0:
        return Contrast(len(values), np.nan)
    effect = float(values[treated].mean() - values[~treated].mean())
    if n_units == 1:
        return Contrast(len(values), effect)
    size = float(np.abs(values).max()) or 1.0  # squares of huge numbers would overflow
    sides = values[~treated] / size, values[treated] / size
    sizes, variances = np.array([(len(side), side.var(ddof=1)) for side in sides]).T
    pooled = np.average(variances, weights=sizes - 1)
    parts = variances / sizes
    moves = jackknife_moves(values / size, treated, units) @ [-1, 1]
    variance = moves @ moves + max((pooled / sizes - parts).sum(), 0) + (added_error / size) ** 2
    df = n_units - 1.0
    if not are_grouped(units) and parts.any():
        df = 1 / ((parts / parts.sum()) ** 2 / (sizes - 1)).sum()
    return Contrast.wald(len(values), effect, size * float(np.sqrt(variance)), df)


def jackknife_moves(values: FloatVector, treated: BoolArray, units: IntVector) -> FloatMatrix:
    """How each unit moves the control's mean and the arm's. Their products are the covariance.

    Each unit is left out in turn, because a large group pulls the mean to itself and so has
    residuals that are too small.
    """
    moves = np.zeros((int(units.max()) + 1, 2))
    for arm, side in enumerate((~treated, treated)):
        errors = values[side] - values[side].mean()
        counts = np.bincount(units[side], minlength=len(moves))
        means = np.bincount(units[side], errors, len(moves)) / (len(errors) - counts)
        moves[:, arm] = means * np.sqrt(1 - 1 / np.count_nonzero(counts))
    return moves


def fewest_units(treated: BoolArray, units: IntVector) -> int:
    """The number of groups, or rows, in the arm that has fewer."""
    return min(int(np.count_nonzero(np.bincount(units[side]))) for side in (treated, ~treated))


def are_grouped(units: IntVector) -> bool:
    return bool(np.bincount(units).max(initial=0) > 1)
