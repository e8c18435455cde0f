"""The effect of one arm against the control: its average, and whether it varies."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import stats

from hetmix._stats import Estimate, mean_difference
from hetmix._utils import BoolArray, FloatVector, IntVector

THIRDS = ("lowest", "middle", "highest")


@dataclass(frozen=True)
class Comparison:
    """One arm against the control: the average effect, and the test of whether it varies.

    `slope` is the calibration slope of the predicted effects in held-out rows, or 0 if the
    variation is not significant. `average` is adjusted for any baseline columns. Early model files
    have no `unadjusted`.
    """

    average: Estimate
    p_varies: float
    slope: float
    thirds: tuple[Estimate, ...]
    unadjusted: Estimate | None = None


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
        """Each row's pseudo-outcome, whose expectation is its effect less the average one."""
        share = self.treated.mean()
        arm = self.treated.astype(int)
        means = np.bincount(arm, self.residuals) / np.bincount(arm)
        return np.asarray((self.residuals - means[arm]) / np.where(arm, share, share - 1))


def difference(data: TwoArms, significance: float, n_tests: int = 1) -> Estimate:
    """The difference of mean residuals, with a t interval that is robust to groups."""
    contrast = mean_difference(data.residuals, data.treated, data.units)
    return contrast.estimate(significance, n_tests)


def compare(
    data: TwoArms,
    predict: Callable[[IntVector, FloatVector, IntVector], FloatVector],
    significance: float,
    n_tests: int = 1,
) -> Comparison:
    """Estimate the average effect, and test by sequential cross-validation whether it varies.

    `predict(train, scores, test)` fits the scores of some rows and predicts those of others. Each
    fold is predicted from the earlier folds only. Folds that also learn from later ones have
    correlated errors, which inflates the false positive rate.
    """
    scores = data.scores()
    n_folds = int(data.folds.max()) + 1
    predicted = np.zeros(len(scores))
    third = np.full(len(scores), -1)
    z = np.zeros(n_folds)
    # Scale the scores, whose squares could overflow.
    size = np.abs(scores).max() or 1.0
    scaled = scores / size
    for fold in range(1, n_folds):
        train = np.flatnonzero(data.folds < fold)
        test = np.flatnonzero(data.folds == fold)
        if len(train) < 20 or len(test) < 2 or len(np.unique(data.units[train])) < 5:
            continue
        fold_predictions = predict(train, scores[train], test) / size
        if np.ptp(fold_predictions) <= 1e-9 * scaled.std():
            continue
        predicted[test] = fold_predictions - fold_predictions.mean()
        third[test] = 3 * (stats.rankdata(fold_predictions) - 0.5) // len(test)
        sums = np.bincount(data.units[test], predicted[test] * scaled[test])
        z[fold] = sums.sum() / (np.linalg.norm(sums) or 1)
    # Later folds have better models. The weights are fixed beforehand, as the test requires.
    weights = np.sqrt(np.arange(n_folds))
    p_varies = float(stats.norm.sf(weights @ z / np.linalg.norm(weights))) if z.any() else 1.0
    p_varies = min(n_tests * p_varies, 1.0)
    comparison = Comparison(difference(data, significance, n_tests), p_varies, 0.0, ())
    if (third >= 0).any():
        parts = (difference(data.take(third == index), significance) for index in range(3))
        comparison = replace(comparison, thirds=tuple(parts))
    if p_varies >= significance:
        return comparison
    slope = predicted @ scaled / (predicted @ predicted)
    return replace(comparison, slope=float(np.clip(slope, 0, 1)))
