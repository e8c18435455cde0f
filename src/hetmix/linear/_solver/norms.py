"""The group, tree and fused norms, from which every penalty is built.

A norm acts on variables, one row each with a column per output. `coordinates` says which weight
each variable adds to. That lets a norm keep each group contiguous, and lets groups overlap.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from hetmix._utils import BoolArray, FloatMatrix, FloatVector, IntMatrix, IntVector
from hetmix.linear._solver.descent import BlockDescent, Descent, ProximalDescent
from hetmix.linear._solver.norm_kernels import fuse, shrink_ranges

# A working set also takes the variables that would enter at this share of the strength.
_AHEAD = 0.7


def row_norms(values: FloatMatrix) -> FloatVector:
    return np.asarray(np.sqrt(np.einsum("ik,ik->i", values, values)))


@dataclass(frozen=True)
class Norm(ABC):
    """The non-smooth part of a penalty, with its proximal operator.

    `skips_zeros` says that its descent spends almost no time on variables that stay at zero.
    `ridge` is the weight of any ‖values‖² / 2 that it includes.
    """

    coordinates: IntVector
    skips_zeros = False
    ridge = 0.0

    @abstractmethod
    def value(self, values: FloatMatrix) -> float: ...

    @abstractmethod
    def prox(self, values: FloatMatrix, strength: float, precision: float) -> FloatMatrix:
        """argmin ‖x - values‖² / 2 + strength · norm(x), to about `precision` if not exactly."""

    @abstractmethod
    def restricted(self, kept: BoolArray) -> "Norm":
        """The norm of the kept variables while the others are zero."""

    def descent(self, hessian: FloatMatrix) -> Descent:
        return ProximalDescent(hessian, self.prox)

    def dual(self, gradient: FloatMatrix) -> float:
        """The dual norm of the gradient at zero: the least strength at which zero is optimal."""
        size = float(np.abs(gradient).max(initial=0))
        if size == 0:
            return 0.0
        low, high = 0.0, size
        while self.prox(gradient, high, 1e-9 * size).any():
            low, high = high, 2 * high
        while high - low > 1e-3 * high:
            middle = (low + high) / 2
            is_zero = not self.prox(gradient, middle, 1e-9 * size).any()
            low, high = (low, middle) if is_zero else (middle, high)
        return high

    def likely(self, values: FloatMatrix, gradient: FloatMatrix, alpha: float, n: int) -> BoolArray:
        """A working set: the variables in use, and about `n` of those likeliest to join them."""
        ahead = self.prox(values - gradient, _AHEAD * alpha, 1e-6 * alpha).any(1)
        sizes = row_norms(gradient)
        # The structure may let some enter only together, so none of those is held back.
        needed = self.prox(values - gradient, alpha, 1e-9 * alpha).any(1) | values.any(1)
        return np.asarray(needed | ahead | (sizes >= np.sort(sizes)[-min(n, len(sizes))]))


@dataclass(frozen=True)
class GroupNorm(Norm):
    """Σ weight·‖group‖ + ridge·‖all‖² / 2. Group g runs from starts[g] to starts[g + 1]."""

    starts: IntVector
    weights: FloatVector
    ridge: float = 0.0
    skips_zeros = True

    def norms(self, values: FloatMatrix) -> FloatVector:
        squares = np.einsum("ik,ik->i", values, values)
        return np.asarray(np.sqrt(np.add.reduceat(squares, self.starts[:-1])))

    def value(self, values: FloatMatrix) -> float:
        return float(self.weights @ self.norms(values) + self.ridge * np.vdot(values, values) / 2)

    def prox(self, values: FloatMatrix, strength: float, precision: float) -> FloatMatrix:
        norms = self.norms(values)
        factors = np.maximum(norms - strength * self.weights, 0) / np.maximum(norms, 1e-300)
        factors /= 1 + strength * self.ridge
        return np.asarray(values * factors.repeat(self.starts[1:] - self.starts[:-1])[:, None])

    def restricted(self, kept: BoolArray) -> "GroupNorm":
        groups = kept[self.starts[:-1]]
        starts = np.append(0, np.cumsum(np.diff(self.starts)[groups]))
        return GroupNorm(self.coordinates[kept], starts, self.weights[groups], self.ridge)

    def descent(self, hessian: FloatMatrix) -> Descent:
        starts = self.starts * (len(hessian) // self.starts[-1])
        return BlockDescent(hessian, starts, self.weights, self.ridge)

    def dual(self, gradient: FloatMatrix) -> float:
        return float((self.norms(gradient) / self.weights).max(initial=0))

    def likely(self, values: FloatMatrix, gradient: FloatMatrix, alpha: float, n: int) -> BoolArray:
        is_used = self.norms(values) > 0
        sizes = np.diff(self.starts)
        order = np.argsort(-self.norms(gradient) / self.weights, kind="stable")
        order = order[~is_used[order]]
        is_used[order[np.cumsum(sizes[order]) - sizes[order] < n]] = True
        return is_used.repeat(sizes)


@dataclass(frozen=True)
class TreeNorm(Norm):
    """Σ weight·‖range of variables‖, for ranges that nest, each after all those inside it.

    Shrinking them once in that order is the exact proximal operator (Jenatton et al. 2011).
    """

    ranges: IntMatrix
    weights: FloatVector

    def value(self, values: FloatMatrix) -> float:
        # Separate sums keep a small range exact beside large ones, unlike a running sum.
        squares = np.append(np.einsum("ik,ik->i", values, values), 0)
        return float(self.weights @ np.sqrt(np.add.reduceat(squares, self.ranges.ravel())[::2]))

    def prox(self, values: FloatMatrix, strength: float, precision: float) -> FloatMatrix:
        values = values.copy()
        shrink_ranges(values, self.ranges, strength * self.weights)
        return values

    def restricted(self, kept: BoolArray) -> "TreeNorm":
        ranges = np.append(0, np.cumsum(kept))[self.ranges]
        nodes = ranges[:, 1] > ranges[:, 0]
        return TreeNorm(self.coordinates[kept], ranges[nodes], self.weights[nodes])


@dataclass(frozen=True)
class FusedNorm(Norm):
    """Σ weight·‖v_i - sign·v_j‖ over the pairs `ends`. A sign of 0 makes it weight·‖v_i‖."""

    ends: IntMatrix
    signs: FloatVector
    weights: FloatVector

    def value(self, values: FloatMatrix) -> float:
        differences = values[self.ends[:, 0]] - self.signs[:, None] * values[self.ends[:, 1]]
        return float(self.weights @ row_norms(differences))

    def prox(
        self,
        values: FloatMatrix,
        strength: float,
        precision: float,
        duals: FloatMatrix | None = None,
    ) -> FloatMatrix:
        values = values.copy()
        if strength > 0:
            duals = np.zeros((len(self.signs), values.shape[1])) if duals is None else duals
            precision = max(precision, 1e-15 * strength)
            fuse(values, self.ends, self.signs, strength * self.weights, duals, precision)
            values[row_norms(values) <= 10 * precision] = 0
        return values

    def descent(self, hessian: FloatMatrix) -> Descent:
        duals: dict[int, FloatMatrix] = {}

        def warm_prox(values: FloatMatrix, strength: float, precision: float) -> FloatMatrix:
            width = values.shape[1]
            if width not in duals:
                duals[width] = np.zeros((len(self.signs), width))
            return self.prox(values, strength, precision, duals[width])

        return ProximalDescent(hessian, warm_prox)

    def restricted(self, kept: BoolArray) -> "FusedNorm":
        """The norm of the kept variables. An edge to a dropped one penalises its other end."""
        is_kept = kept[self.ends]
        ends = np.where(is_kept, self.ends, self.ends[:, ::-1])
        terms = is_kept.any(1)
        signs = self.signs * is_kept.all(1)
        ends = (np.cumsum(kept) - 1)[ends[terms]]
        return FusedNorm(self.coordinates[kept], ends, signs[terms], self.weights[terms])
