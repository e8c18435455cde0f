"""Weigh the members by their held-out scores (stacking, Wolpert 1992; Breiman 1996)."""

from collections.abc import Sequence

import numpy as np
from scipy import optimize

from hetmix._utils import FloatMatrix, FloatVector
from hetmix.ensemble._members import SharedFolds

# In units of log-likelihood: the penalty on the weights' squared distance from their mean, and on
# that of their sum from 1. The sum is otherwise free, which calibrates the probabilities.
_EQUALITY_PENALTY = 10.0
_SUM_PENALTY = 10.0
# A member with less weight is not worth its time and its room in the model file.
_MIN_WEIGHT = 0.01


def member_weights(folds: SharedFolds, held_out: Sequence[FloatMatrix]) -> FloatVector:
    """The weights w ≥ 0 that give baseline + Σ w (scores - baseline) the least penalised loss.

    Under a time they are equal: a few periods cannot tell which member will do best in the next
    (Smith and Wallis 2009). For a number they then add up to 1, or a drift in its level would pass
    for too small a scale.
    """
    if folds.study.table.times is None:
        return _least_loss(folds, held_out)
    has_classes = folds.study.outcome.has_classes
    total = _least_loss(folds, [np.mean(held_out, axis=0)])[0] if has_classes else 1.0
    return np.full(len(held_out), max(total, _MIN_WEIGHT) / len(held_out))


def _least_loss(folds: SharedFolds, held_out: Sequence[FloatMatrix]) -> FloatVector:
    link = folds.link
    targets = folds.targets[folds.tested]
    offsets = np.array(held_out) - folds.baseline
    weights = folds.weights[folds.tested]
    weights = weights * weights.sum() / (weights @ weights)  # they add up to Kish's sample size
    if not folds.study.outcome.has_classes:
        means = link.means(folds.baseline + offsets.mean(0))
        squares = weights @ (targets - means)[:, 0] ** 2
        weights = weights / (squares / (weights @ link.variances(means)) + 1e-12)

    def cost(shares: FloatVector) -> tuple[float, FloatVector]:
        scores = folds.baseline + np.tensordot(shares, offsets, 1)
        slopes = (link.means(scores) - targets) * weights[:, None]
        spread = shares - shares.mean()
        excess = shares.sum() - 1
        penalty = _EQUALITY_PENALTY * spread @ spread + _SUM_PENALTY * excess**2
        of_penalty = 2 * (_EQUALITY_PENALTY * spread + _SUM_PENALTY * excess)
        loss = weights @ link.losses(scores, targets)
        return loss + penalty, np.tensordot(offsets, slopes, 2) + of_penalty

    equal = np.full(len(offsets), 1 / len(offsets))
    bounds = [(0, None)] * len(offsets)
    options = {"ftol": 1e-13}
    shares = optimize.minimize(cost, equal, jac=True, bounds=bounds, options=options).x
    kept = shares * (shares >= _MIN_WEIGHT)
    return np.asarray(kept * shares.sum() / (kept.sum() or 1))
