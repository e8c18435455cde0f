"""Minimise loss + α·penalty, by proximal Newton steps on a working set."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import TypeAlias

import numpy as np
from scipy import sparse

from hetmix._utils import BoolArray, FloatMatrix
from hetmix.linear._solver.descent import MEMORY, Descent, anderson_mix
from hetmix.linear._solver.norms import Norm
from hetmix.linear._solver.objectives import Objective, Point

# The Hessian is computed anew when a step leaves more than this share of the violation.
_SLOW_PROGRESS = 0.5
# The tolerance is proportional to α, down to this share of the largest α.
_SMALLEST_SCALE = 1e-4

# A change of the solution, and the solution after it.
_Step: TypeAlias = tuple[FloatMatrix, FloatMatrix]


@dataclass(frozen=True)
class Terms:
    """α·norm(w) + wᵀQw / 2, where Q = α·`quadratic` if `is_scaled`, and else `quadratic`.

    α·`unit` is about the gradient that moves a weight off zero.
    """

    norm: Norm
    quadratic: sparse.csr_array | None = None
    is_scaled: bool = True
    unit: float = 1.0


@dataclass(frozen=True)
class _State:
    """An iterate: the norm's variables, the loss there, and the penalty's two terms."""

    variables: FloatMatrix
    point: Point
    quadratic_gradient: FloatMatrix | float
    norm: float
    quadratic: float


class _Model:
    """The loss near one point as a quadratic in the working set, with the intercept solved out."""

    def __init__(self, objective: Objective, terms: Terms, point: Point, kept: BoolArray) -> None:
        self.kept = kept
        self.norm = terms.norm.restricted(kept)
        coordinates = self.norm.coordinates
        hessian = objective.hessian(point, np.append(0, coordinates + 1))
        self.stride = m = len(hessian) // (len(coordinates) + 1)
        self.is_exact = m == point.theta.shape[1] or objective.is_quadratic
        self._inverse = np.linalg.inv(hessian[:m, :m] + 1e-13 * np.eye(m))
        self._slope = self._inverse @ hessian[:m, m:]
        explained = np.dot(hessian[m:, :m], self._slope)
        self._hessian = np.subtract(hessian[m:, m:], explained, out=explained)
        self._quadratic = None
        if terms.quadratic is not None:
            part = terms.quadratic[coordinates][:, coordinates]
            self._quadratic = sparse.kron(part, sparse.eye_array(m), "csr") if m > 1 else part
        self._descent: tuple[float, Descent] | None = None

    def step(
        self, state: _State, gradient: FloatMatrix, alpha: float, factor: float, precision: float
    ) -> FloatMatrix:
        """The change of the intercept, above those of the variables, that minimises the model."""
        if self._quadratic is None:
            self._descent = self._descent or (factor, self.norm.descent(self._hessian))
        elif self._descent is None or self._descent[0] != factor:
            self._descent = factor, self.norm.descent(self._hessian + factor * self._quadratic)
        intercept_gradient = state.point.gradient[0].reshape(self.stride, -1)
        values = state.variables[self.kept]
        gradient = gradient[self.kept] - (self._slope.T @ intercept_gradient).reshape(values.shape)
        change = np.zeros((1 + len(state.variables), values.shape[1]))
        descend = self._descent[1]
        moved = descend(values, gradient, alpha, precision) - values
        change[1:][self.kept] = moved
        shift = self._inverse @ intercept_gradient + self._slope @ moved.reshape(
            len(self._hessian), -1
        )
        change[0] = -shift.ravel()
        return change


class Solver:
    """A proximal Newton solver that warm-starts each strength from the last solution.

    It stops when the optimality conditions hold for every variable, in the working set or not:
    one proximal gradient step would move none by more than `tol`·α·`unit`.
    """

    def __init__(self, objective: Objective, terms: Terms, tol: float, max_iter: int) -> None:
        self.objective = objective
        self.terms = terms
        self.tol = tol
        self.max_iter = max_iter
        start = objective.start()
        self._n_weights = len(start) - 1
        self._state = self._at(np.zeros((len(terms.norm.coordinates), start.shape[1])), start[0])
        self.alpha_max = terms.norm.dual(self._gradient(0.0))
        self.n_iter = 0
        self.has_converged = True
        self._model: _Model | None = None

    @property
    def point(self) -> Point:
        return self._state.point

    @property
    def solution(self) -> FloatMatrix:
        """The intercept above the norm's variables."""
        return np.concatenate([self.point.theta[:1], self._state.variables])

    def start_from(self, solution: FloatMatrix) -> None:
        self._state = self._at(solution[1:], solution[0])

    def solve(self, alpha: float, tol: float | None = None) -> Point:
        """Move to the solution at `alpha`. `has_converged` turns False if any call fails."""
        scale = self.terms.unit * max(alpha, _SMALLEST_SCALE * self.alpha_max)
        allowed = (tol or self.tol) * scale + 1e-14
        # A strong ridge shortens the proximal step, which must not pass for convergence.
        stiffness = 1 + alpha * self.terms.norm.ridge * (1 - self.terms.unit)
        factor = alpha if self.terms.is_scaled else 1.0
        last = np.inf
        steps: list[_Step] = []
        for iteration in range(self.max_iter + 1):
            values = self._state.variables
            gradient = self._gradient(factor)
            stepped = self.terms.norm.prox(values - gradient, alpha, allowed / 1000)
            excess = stiffness * np.abs(stepped - values).max(1, initial=0)
            violation = max(excess.max(initial=0), np.abs(self.point.gradient[0]).max())
            if violation <= allowed or iteration == self.max_iter:
                break
            model = self._model
            is_slow = violation > _SLOW_PROGRESS * last
            if model is None or self._needs_new_model(model, excess > allowed, is_slow, len(steps)):
                model = self._new_model(gradient, alpha)
                steps = []
            share = 0 if self.objective.is_quadratic else 0.03 if model.is_exact else 0.1
            precision = max(allowed / 3, share * violation)
            self._advance(model.step(self._state, gradient, alpha, factor, precision), alpha, steps)
            last = violation
            self.n_iter += 1
        self.has_converged &= bool(violation <= allowed)
        # A shortened or extrapolated step can leave a tiny value where the solution is zero.
        is_leftover = values.any(1) & ~stepped.any(1) & (excess <= allowed)
        if is_leftover.any():
            self._state = self._at(np.where(is_leftover[:, None], 0, values), self.point.theta[0])
        return self.point

    def _needs_new_model(
        self, model: _Model, is_violated: BoolArray, is_slow: bool, n_steps: int
    ) -> bool:
        """Whether the model's working set lacks a variable, or its Hessian is out of date."""
        # A bound on the Hessian is slow even when fresh, and extrapolation needs several steps.
        is_stale = is_slow and (model.is_exact or n_steps >= 2 * MEMORY)
        return bool(is_violated[~model.kept].any()) or (
            is_stale and not self.objective.is_quadratic
        )

    def _new_model(self, gradient: FloatMatrix, alpha: float) -> _Model:
        values = self._state.variables
        if self.objective.has_gram and self.terms.norm.skips_zeros:
            kept = np.ones(len(values), dtype=bool)
        else:
            n_new = max(self.objective.fewest_new, int(values.any(1).sum()) // 2)
            kept = self.terms.norm.likely(values, gradient, alpha, n_new)
        self._model = _Model(self.objective, self.terms, self.point, kept)
        return self._model

    def _advance(self, change: FloatMatrix, alpha: float, steps: list[_Step]) -> None:
        """Take the step, by extrapolation or backtracking, so that the objective does not rise."""
        here = self.solution
        before = self.total(alpha)
        steps.append((change, here + change))
        trials: Iterator[FloatMatrix] = (here + 0.5**halvings * change for halvings in range(40))
        if len(steps) > 1 and not self.objective.is_quadratic:
            recent: FloatMatrix = np.array(steps[-MEMORY:])
            mixed = np.dot(anderson_mix(recent[:, 0])[None], recent[:, 1].reshape(len(recent), -1))
            trials = chain([mixed.reshape(here.shape)], trials)
        for trial in trials:
            state = self._at(trial[1:], trial[0])
            if self._total(state, alpha) <= before + 1e-13 * (1 + before):
                self._state = state
                return

    def _at(self, variables: FloatMatrix, intercept: FloatMatrix) -> _State:
        theta = np.empty((self._n_weights + 1, len(intercept)))
        rows = self.terms.norm.coordinates
        theta[0] = intercept
        for k in range(len(intercept)):
            theta[1:, k] = np.bincount(rows, variables[:, k], self._n_weights)
        quadratic_gradient = 0.0
        quadratic = 0.0
        if self.terms.quadratic is not None:
            quadratic_gradient = self.terms.quadratic @ theta[1:]
            quadratic = float((theta[1:] * quadratic_gradient).sum()) / 2
        norm = self.terms.norm.value(variables)
        return _State(variables, self.objective.at(theta), quadratic_gradient, norm, quadratic)

    def _gradient(self, factor: float) -> FloatMatrix:
        """The gradient of the loss plus the quadratic term, in the norm's variables."""
        gradient = self.point.gradient[1:] + factor * self._state.quadratic_gradient
        return np.asarray(gradient[self.terms.norm.coordinates])

    def _total(self, state: _State, alpha: float) -> float:
        factor = alpha if self.terms.is_scaled else 1
        return state.point.value + factor * state.quadratic + alpha * state.norm

    def total(self, alpha: float) -> float:
        """The objective at the present solution."""
        return self._total(self._state, alpha)
