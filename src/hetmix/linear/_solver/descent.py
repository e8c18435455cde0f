"""Minimise a quadratic plus a norm: the inner problem of each proximal Newton step.

A descent starts from some values and the quadratic's gradient there. The Hessian is either shared
by all outputs, or covers all the values flattened into one column.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy import linalg

from hetmix._utils import FloatMatrix, FloatVector, IntVector
from hetmix.linear._solver.norm_kernels import sweep_groups

# (values, gradient, alpha, precision) to better values.
Descent: TypeAlias = Callable[[FloatMatrix, FloatMatrix, float, float], FloatMatrix]

# How many steps an extrapolation combines.
MEMORY = 5
# The most rounds of block descent in one Newton step. The outer solver checks convergence.
_MAX_EXTRAPOLATIONS = 200
# The most proximal gradient steps in one Newton step.
_MAX_GRADIENT_STEPS = 3000


def anderson_mix(steps: FloatMatrix) -> FloatVector:
    """The weights of Anderson (1965) extrapolation, which add up to 1.

    They minimise the norm of the combined `steps`. The same combination of the iterates is close to
    the limit.
    """
    flat = steps.reshape(len(steps), -1)
    products = flat @ flat.T
    products.flat[:: len(flat) + 1] += 1e-11 * products.diagonal() + 1e-290
    mix = np.linalg.solve(products / products.max(), np.ones(len(flat)))
    return np.asarray(mix / mix.sum())


class BlockDescent:
    """Exact block coordinate descent for disjoint groups, with Anderson extrapolation."""

    def __init__(
        self, hessian: FloatMatrix, starts: IntVector, weights: FloatVector, ridge: float
    ) -> None:
        self.hessian = hessian
        self.starts = starts
        self.weights = weights
        self.ridge = ridge
        sizes = np.diff(starts)
        self.spectra = np.empty(len(hessian))
        self.axes = np.zeros((len(hessian), sizes.max()))
        for size in set(sizes.tolist()):
            rows = starts[:-1][sizes == size, None] + np.arange(size)
            values, vectors = np.linalg.eigh(hessian[rows[:, :, None], rows[:, None, :]])
            # A floor only shortens steps along directions in which no row varies.
            self.spectra[rows] = np.maximum(values, 1e-9 * values[:, -1:] + 1e-14)
            self.axes[rows, :size] = vectors.transpose(0, 2, 1)

    def __call__(
        self, values: FloatMatrix, gradient: FloatMatrix, alpha: float, precision: float
    ) -> FloatMatrix:
        thresholds = alpha * self.weights
        ridge = float(alpha * self.ridge)
        state = np.array([part.reshape(len(self.hessian), -1).T for part in (values, gradient)])
        history = np.empty((MEMORY + 1, *state.shape))
        work = np.empty((2 + 2 * state.shape[1], self.axes.shape[1]))
        blocks = (self.hessian, self.starts, self.spectra, self.axes, ridge, thresholds, work)
        for _ in range(_MAX_EXTRAPOLATIONS):
            history[0] = state
            for sweep in range(MEMORY):
                if sweep_groups(*blocks, state[0], state[1]) <= precision:
                    return state[0].T.reshape(values.shape)
                history[sweep + 1] = state
            # The gradient is linear in the values, so it mixes in the same shares.
            mix = anderson_mix(history[1:, 0] - history[:-1, 0])
            mixed = (mix @ history[1:].reshape(MEMORY, -1)).reshape(state.shape)
            both = mixed + state
            rise = np.vdot(mixed[0] - state[0], both[1] + ridge * both[0]) / 2
            if rise + thresholds @ (self._norms(mixed[0]) - self._norms(state[0])) < 0:
                state = mixed
        return state[0].T.reshape(values.shape)

    def _norms(self, values: FloatMatrix) -> FloatVector:
        return np.asarray(np.sqrt(np.add.reduceat((values**2).sum(0), self.starts[:-1])))


class ProximalDescent:
    """Accelerated proximal gradient steps, with O'Donoghue and Candès's (2015) restart."""

    def __init__(
        self, hessian: FloatMatrix, prox: Callable[[FloatMatrix, float, float], FloatMatrix]
    ) -> None:
        self.hessian = hessian
        self.prox = prox
        last = len(hessian) - 1
        self.step = 1 / max(linalg.eigvalsh(hessian, subset_by_index=[last, last])[0], 1e-14)

    def __call__(
        self, values: FloatMatrix, gradient: FloatMatrix, alpha: float, precision: float
    ) -> FloatMatrix:
        def times(point: FloatMatrix) -> FloatMatrix:
            return (self.hessian @ point.reshape(len(self.hessian), -1)).reshape(point.shape)

        at_zero = gradient - times(values)
        ahead = values
        n_steps = 0
        precision *= self.step
        for _ in range(_MAX_GRADIENT_STEPS):
            moved = ahead - self.step * (at_zero + times(ahead))
            new = self.prox(moved, self.step * alpha, precision / 100)
            back = ahead - new
            change = new - values
            if np.vdot(back, back) <= precision**2:
                break
            n_steps = 0 if np.vdot(back, change) > 0 else n_steps + 1
            values = new
            ahead = new + n_steps / (n_steps + 3) * change
        return new
