"""Boost smooth surfaces over pairs of columns, for the full fit and all folds at once.

Each step smooths every pair's gradient by two Gaussian process priors, a rough and a smooth one.
A pair moves in proportion to how far its score statistic exceeds chance. The step's length comes
from Newton's method along that direction and the last step, as in conjugate gradients.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hetmix._utils import FloatMatrix, FloatVector, IntMatrix
from hetmix.linear._solver.design_kernels import gather, scatter
from hetmix.linear._solver.losses import Loss

# The constants were chosen as docs/methods/linear.md describes. Under the two priors, a wave's
# variance falls with these powers of its frequency.
_DECAYS = np.array([1.0, 3.0])
# The share of its size that a pair's prior keeps from one step to the next.
_MEMORY = 0.8
# The share of Newton's step that is taken.
_RATE = 0.2
_MAX_STEPS = 50
# Boosting stops after this many steps that lower the held-out loss by less than this share.
_PATIENCE = 3
_MIN_STEP_GAIN = 3e-4


@dataclass(frozen=True)
class Waves:
    """Centred functions of one column, as `values` at its codebook's rows, one a column."""

    values: FloatMatrix
    frequencies: FloatVector
    variances: FloatVector


# A column's own curve is a surface whose second side has this one wave.
CONSTANT = Waves(np.ones((1, 1)), np.zeros(1), np.ones(1))


@dataclass(frozen=True)
class Surfaces:
    """The full fit's `grids`, one pair's below another's, and every fit's new `scores`.

    `gain` is the share of the held-out loss that they remove.
    """

    grids: FloatMatrix
    scores: Any
    gain: float


class _PairSmoother:
    """One pair's smoother in every fit. `priors` is 0 for a fit that has not chosen the pair."""

    def __init__(
        self, first: Waves, second: Waves, priors: FloatVector, noise: FloatMatrix, n_outputs: int
    ) -> None:
        self._first = first.values
        self._second = second.values
        self._priors = priors[:, None]
        frequencies = np.hypot.outer(first.frequencies, second.frequencies).ravel()
        variances = np.outer(first.variances, second.variances).ravel()
        spectra = frequencies ** -_DECAYS[:, None]
        self._spectra = spectra / np.maximum(spectra @ variances, 1e-12)[:, None]
        self._freedom = n_outputs / np.maximum(self._spectra**2 @ variances**2, 1e-12)
        by_wave = (self._first**2).T @ self._as_grids(noise) @ self._second**2
        self._chance = by_wave.reshape(len(priors), -1) @ self._spectra.T + 1e-300
        self._sizes = np.zeros_like(self._chance)

    def _as_grids(self, cells: FloatMatrix) -> Any:
        return cells.T.reshape(-1, len(self._first), len(self._second))

    def direction(self, gradient: FloatMatrix) -> FloatMatrix:
        """The smoothed gradient. Both have a row for each cell of the grid."""
        by_wave = self._first.T @ self._as_grids(gradient) @ self._second
        by_fit = by_wave.reshape(len(self._priors), -1, self._spectra.shape[1])
        statistics = (by_fit**2).sum(1) @ self._spectra.T
        z = (statistics / self._chance - 1) * np.sqrt(self._freedom / 2)
        self._sizes = _MEMORY * self._sizes + np.maximum(z, 0) * self._priors
        smoothed = (by_fit * (self._sizes @ self._spectra)[:, None]).reshape(by_wave.shape)
        return np.asarray((self._first @ smoothed @ self._second.T).reshape(len(by_wave), -1).T)


def boost_surfaces(
    loss: Loss,
    scores: Any,
    weights: FloatMatrix,
    test_weights: FloatMatrix,
    cells: tuple[IntMatrix, FloatMatrix],
    pairs: Sequence[tuple[Waves, Waves]],
    priors: FloatMatrix,
) -> Surfaces:
    """The surfaces at the step where the folds' held-out loss is least.

    `scores` has the shape (n_rows, n_fits, n_outputs), where the full fit is first. `weights` has a
    column for each fit, `test_weights` one for each fold, and `priors` a row for each pair. `cells`
    are the rows' places in the stacked grids, and their shares.
    """
    n_rows, n_fits, n_outputs = scores.shape
    stops = np.cumsum([len(first.values) * len(second.values) for first, second in pairs])

    def by_pair(values: Any) -> list[FloatMatrix]:
        sums = np.zeros((stops[-1], values[0].size))
        scatter(sums, *cells, np.ascontiguousarray(values.reshape(n_rows, -1)))
        return np.split(sums, stops[:-1])

    def evaluated(scores: Any) -> tuple[float, Any]:
        losses, slopes = zip(*map(loss.evaluate, scores.swapaxes(0, 1)), strict=True)
        return float((np.array(losses[1:]).T * test_weights).sum()), np.stack(slopes, axis=1)

    first_loss, slopes = evaluated(scores)
    squares = (slopes**2).sum(2)
    noise = by_pair(weights**2 * (squares + squares.mean(0)) / 2)
    smoothers = [
        _PairSmoother(*pair, pair_priors, pair_noise, n_outputs)
        for pair, pair_priors, pair_noise in zip(pairs, priors, noise, strict=True)
    ]
    grids = np.zeros((stops[-1], n_outputs))
    grid_step = np.zeros_like(grids)
    score_step = np.zeros_like(scores)
    best = Surfaces(grids, scores, 0.0)
    best_step = -1
    for step in range(_MAX_STEPS):
        gradients = slopes * weights[:, :, None]
        direction = np.vstack(list(map(_PairSmoother.direction, smoothers, by_pair(gradients))))
        change = np.zeros_like(scores, order="C")
        gather(change.reshape(n_rows, -1), *cells, np.ascontiguousarray(direction))
        lengths = np.zeros((n_fits, 2))
        for fit in range(n_fits):
            curvatures = loss.curvature(slopes[:, fit]) * weights[:, fit]
            moves = np.stack([change[:, fit], score_step[:, fit]])
            lengths[fit] = _RATE * _newton_lengths(moves, gradients[:, fit], curvatures)
        score_step = change * lengths[:, :1] + score_step * lengths[:, 1:]
        grid_step = direction[:, :n_outputs] * lengths[0, 0] + grid_step * lengths[0, 1]
        scores = scores + score_step
        grids = grids + grid_step
        held_out, slopes = evaluated(scores)
        gain = (first_loss - held_out) / (abs(first_loss) or 1)
        if gain > best.gain + _MIN_STEP_GAIN:
            best = Surfaces(grids, scores, gain)
            best_step = step
        if step - best_step >= _PATIENCE:
            break
    return best


def _newton_lengths(moves: Any, gradients: FloatMatrix, curvatures: FloatVector) -> FloatVector:
    """The multiples of the `moves` of the scores that minimise the loss's quadratic bound."""
    flat = moves.reshape(len(moves), -1)
    hessian = (moves * curvatures[:, None]).reshape(flat.shape) @ flat.T
    hessian += np.diag(1e-6 * hessian.diagonal() + 1e-100)
    return np.asarray(-np.linalg.solve(hessian, flat @ gradients.ravel()))
