"""The sweep operator: a column's gain given those already chosen, and its p-value."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import special

from hetmix._utils import FloatMatrix, FloatVector, IntVector
from hetmix.linear import Sums

# Directions of a block with less variance than this are already explained.
_TINY = 1e-9


class Sweep:
    """The covariances of some blocks and the targets, given the blocks `taken` so far.

    `cross` holds the covariances of coordinates with targets, and `errors` those among the targets.
    Covariances between two blocks are formed only once one is taken, as in a Cholesky
    factorisation, so a step does not cost the square of the width. A `penalty` is added to the
    blocks' covariance.
    """

    def __init__(self, sums: Sums, blocks: list[IntVector], penalty: Any = None) -> None:
        self._sums = sums
        self.penalty = penalty
        self._rows = np.concatenate(blocks) + 1
        self._means = sums.gram[0, self._rows] / sums.weight
        centre = sums.cross[0] / sums.weight
        self.cross = sums.cross[self._rows] / sums.weight - np.outer(self._means, centre)
        self.errors = sums.squares / sums.weight - np.outer(centre, centre)
        sizes = np.array(list(map(len, blocks)))
        bounds = np.append(0, np.cumsum(sizes))
        self.parts = [slice(start, stop) for start, stop in pairwise(bounds.tolist())]
        self.taken = list[int]()
        self.rank = 0
        self.total = self.residual
        # A row for each direction that is taken: its covariances with coordinates, then targets.
        self._factors = np.zeros((0, bounds[-1] + len(self.errors)))
        # Blocks of one size are worked on together: their places, coordinates and covariances.
        self.stacks = []
        for size in np.unique(sizes):
            indices = bounds[:-1][sizes == size, None] + np.arange(size)
            covariances = self._initial_covariance(indices[:, :, None], indices[:, None, :])
            self.stacks.append((np.flatnonzero(sizes == size), indices, covariances))

    @property
    def residual(self) -> float:
        return max(float(self.errors.trace()), 0.0)

    def take(self, place: int) -> None:
        """Condition all covariances on the block at `place`."""
        every = np.arange(len(self._rows))
        part = self.parts[place]
        between = self._initial_covariance(every[part, None], every)
        between -= self._factors[:, part].T @ self._factors[:, : len(every)]
        values, axes = np.linalg.eigh(between[:, part])
        whitening = (axes[:, values > _TINY] / np.sqrt(values[values > _TINY])).T
        factor = whitening @ np.hstack([between, self.cross[part]])
        self._factors = np.vstack([self._factors, factor])
        self.taken = [*self.taken, place]
        self._explain(factor, 1)

    def each_dropped(
        self, asked: Callable[[int], Any], first: int = 0
    ) -> Iterator[tuple[int, "Sweep", Callable[[], "Sweep"]]]:
        """Yield each taken block from the `first` on, with the sweep of the other taken ones.

        That sweep is updated only for the blocks `asked(place)`. The third item is a function that
        returns the complete one.
        """
        if not self.taken:
            return
        parts = [self.parts[place] for place in self.taken]
        left, values, right = np.linalg.svd(np.hstack([self._factors[:, p] for p in parts]), False)
        left = (left / np.maximum(values, 1e-300))[:, : self.rank]
        right = right[: self.rank]
        ends = np.cumsum([part.stop - part.start for part in parts])
        singular_parts = np.split(right, ends[:-1], axis=1)
        for place, singular_part in zip(self.taken[first:], singular_parts[first:], strict=True):
            # A direction with a leverage of 1 is one that no other block can stand in for.
            leverages, axes = np.linalg.eigh(singular_part.T @ singular_part)
            unique = np.linalg.qr(left @ (singular_part @ axes[:, leverages > 1 - 1e-6]))[0]
            view = copy.copy(self)
            is_asked = np.zeros(len(self.parts), bool)
            is_asked[asked(place)] = True
            view.stacks = []
            for places, indices, covariances in self.stacks:
                kept = is_asked[places]
                if kept.any():
                    view.stacks.append((places[kept], indices[kept], covariances[kept]))
            view._explain(unique.T @ self._factors, -1)
            yield place, view, partial(self._without, place, unique)

    def _without(self, place: int, unique: FloatMatrix) -> "Sweep":
        other = copy.copy(self)
        factor = unique.T @ self._factors
        other._factors = self._factors - unique @ factor
        other.taken = [block for block in self.taken if block != place]
        other._explain(factor, -1)
        return other

    def gains(self, n_rows: float) -> FloatVector:
        """Each block's gain under the penalty, less what noise would gain."""
        gains = np.full(len(self.parts), np.nan)
        for places, indices, covariances in self.stacks:
            size = indices.shape[1]
            cross = self.cross[indices]
            penalties = (
                0 if self.penalty is None else self.penalty[indices[:, :, None], indices[:, None]]
            )
            inverse = np.linalg.inv(covariances + _TINY * np.eye(size))
            chance = (size - (inverse * penalties).sum((1, 2))) * self.residual / n_rows
            gains[places] = (cross * (inverse @ cross)).sum((1, 2)) - chance
        return gains

    def _explain(self, factor: FloatMatrix, sign: int) -> None:
        """Take these directions out or, with a sign of -1, put them back. No array is changed."""
        cells, targets = np.hsplit(factor, [len(self._rows)])
        self.rank += sign * len(factor)
        self.cross = self.cross - sign * cells.T @ targets
        self.errors = self.errors - sign * targets.T @ targets
        stacks = []
        for places, indices, covariances in self.stacks:
            piece = cells.T[indices]
            stacks.append((places, indices, covariances - sign * piece @ piece.transpose(0, 2, 1)))
        self.stacks = stacks

    def _initial_covariance(self, left: IntVector, right: IntVector) -> FloatMatrix:
        """The covariances of coordinates before any block was taken."""
        products = self._sums.gram[self._rows[left], self._rows[right]] / self._sums.weight
        plain = products - self._means[left] * self._means[right]
        return np.asarray(plain if self.penalty is None else plain + self.penalty[left, right])


@dataclass(frozen=True)
class Gains:
    """Each block's test statistic: the drop in the residual under a prior, times the residual df.

    Under the null it is a weighted sum of χ² variables, with the three `cumulants`. `costs` is the
    log determinant in the Bayes factor, and `variances` is the block's own residual variance.
    """

    observed: FloatVector
    cumulants: FloatMatrix
    costs: FloatVector
    variances: FloatVector

    @classmethod
    def of(cls, sweep: Sweep, precision: FloatMatrix, n_rows: float) -> "Gains":
        """The gains of a sweep's blocks. Only the diagonal blocks of `precision` are used."""
        error_traces = _traces(sweep.errors[None])
        statistics = np.zeros((6, len(sweep.parts)))
        n_free = max(n_rows - sweep.rank - 1, 0)
        for places, indices, covariances in sweep.stacks:
            inverse = np.linalg.inv(covariances + precision[indices[:, :, None], indices[:, None]])
            cross = sweep.cross[indices]
            shrunk = inverse @ covariances
            statistics[0, places] = n_free * (cross * (inverse @ cross)).sum((1, 2))
            statistics[1:4, places] = _traces(shrunk) * error_traces
            statistics[4, places] = -np.linalg.slogdet(np.eye(indices.shape[1]) - shrunk)[1]
            statistics[5, places] = np.einsum("bii->b", covariances)
        statistics[0] *= (statistics[5] > _TINY) & (sweep.residual > _TINY)
        return cls(statistics[0], statistics[1:4], statistics[4], statistics[5])

    def p_values(self, inflation: FloatVector | float = 1.0) -> FloatVector:
        """The tail of the χ² law that matches the cumulants (Pearson 1959)."""
        first, second, third = np.maximum(self.cumulants, 1e-100)
        freedom = second**3 / third**2
        matched = np.maximum(freedom + (self.observed / inflation - first) * second / third, 0)
        return np.asarray(
            special.chdtrc(freedom, matched, out=np.ones(len(first)), where=self.observed > 0)
        )


def _traces(stack: FloatMatrix) -> FloatMatrix:
    """The traces of each matrix, of its square and of its cube."""
    square = stack @ stack
    cube = np.einsum("bij,bji->b", square, stack)
    return np.stack([np.einsum("bii->b", stack), np.einsum("bii->b", square), cube])
