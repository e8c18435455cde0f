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
# Under a time, the tested rows count as at most this many, since a few periods say little about
# which member will do best in the next (Smith and Wallis 2009). See docs/methods/ensemble.md.
_MAX_FORWARD_ROWS = 300
# A member with less weight is not worth its time and its room in the model file.
_MIN_WEIGHT = 0.01


def member_weights(folds: SharedFolds, held_out: Sequence[FloatMatrix]) -> FloatVector:
    """The weights w ≥ 0 that give baseline + Σ w (scores - baseline) the least penalised loss.

    Under a time, the members' shares are learned from the differences within each period. For a
    number they then add up to 1, or a drift in its level would pass for too small a scale.
    """
    if not folds.is_forward:
        return _least_loss(folds, held_out)
    levelled = [_levelled_by_period(folds, scores) for scores in held_out]
    shares = _least_loss(folds, levelled, _MAX_FORWARD_ROWS)
    shares = shares / shares.sum() if shares.any() else np.full(len(shares), 1 / len(shares))
    if not folds.study.outcome.has_classes:
        return shares
    total = _least_loss(folds, [np.tensordot(shares, held_out, 1)])[0]
    return np.asarray(shares * max(total, _MIN_WEIGHT))


def _levelled_by_period(folds: SharedFolds, held_out: FloatMatrix) -> FloatMatrix:
    periods = [test for _, test in folds.splits]
    ends = np.cumsum([len(period) for period in periods])
    return np.vstack(list(map(folds.levelled, np.split(held_out, ends[:-1]), periods)))


def _least_loss(
    folds: SharedFolds, held_out: Sequence[FloatMatrix], max_rows: float = np.inf
) -> FloatVector:
    link = folds.link
    targets = folds.targets[folds.tested]
    offsets = np.array(held_out) - folds.baseline
    weights = folds.weights[folds.tested]
    weights = weights * weights.sum() / (weights @ weights)  # they add up to Kish's sample size
    weights = weights * min(max_rows / weights.sum(), 1)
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
