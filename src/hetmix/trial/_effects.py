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
    """`slope` is the share of the predicted variation that held-out rows bore out, if any did.

    `average` is adjusted for any baseline columns. Early model files have no `unadjusted`.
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
        """For each row, a value whose expectation is its own effect less the average one."""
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
    """`predict(train, scores, test)` fits the scores of some rows and predicts those of others.

    Each fold is predicted from the folds before it only. Folds that also learn from later ones
    have correlated errors, and their test finds variation that is not there too often.
    """
    scores = data.scores()
    n_folds = int(data.folds.max()) + 1
    predicted = np.zeros(len(scores))
    third = np.full(len(scores), -1)
    # squares may overflow
    z = np.zeros(n_folds)
    size = np.abs(scores).max() or 1.0
    scaled = scores / size
    for fold in range(1, n_folds):
        train, test = np.flatnonzero(data.folds < fold), np.flatnonzero(data.folds == fold)
        if len(train) < 20 or len(test) < 2 or len(np.unique(data.units[train])) < 5:
            continue
        guess = predict(train, scores[train], test) / size
        if np.ptp(guess) <= 1e-9 * scaled.std():
            continue
        predicted[test] = guess - guess.mean()
        third[test] = 3 * (stats.rankdata(guess) - 0.5) // len(test)
        sums = np.bincount(data.units[test], predicted[test] * scaled[test])
        z[fold] = sums.sum() / (np.linalg.norm(sums) or 1)
    # Later folds have better models. The weights are fixed beforehand, as the test requires.
    weights = np.sqrt(np.arange(n_folds))
    p_varies = float(stats.norm.sf(weights @ z / np.linalg.norm(weights))) if z.any() else 1.0
    p_varies = min(n_tests * p_varies, 1.0)
    found = Comparison(difference(data, significance, n_tests), p_varies, 0.0, ())
    if (third >= 0).any():
        parts = (difference(data.take(third == index), significance) for index in range(3))
        found = replace(found, thirds=tuple(parts))
    if p_varies >= significance:
        return found
    return replace(found, slope=float(np.clip(predicted @ scaled / (predicted @ predicted), 0, 1)))
