"""What a column adds to those already chosen, and the chance that noise would add as much."""

from itertools import pairwise

import numpy as np
from scipy import special

from hetmix._utils import FloatMatrix, FloatVector, IntVector
from hetmix.linear import Sums

# Directions of a block with less variance than this are already explained.
_TINY = 1e-9


class Sweep:
    """The covariances of some blocks and the targets, given the blocks taken so far.

    `pulls` are those of coordinates with targets, and `errors` those among the targets. Those
    between two blocks are formed only once one is taken, as in a Cholesky factorisation, so a
    step does not cost the square of the width. A `penalty` is added to the blocks' covariance.
    """

    def __init__(
        self, sums: Sums, blocks: list[IntVector], penalty: FloatMatrix | None = None
    ) -> None:
        self._sums, self._penalty, self._rows = sums, penalty, np.concatenate(blocks) + 1
        self._means, centre = sums.gram[0, self._rows] / sums.weight, sums.cross[0] / sums.weight
        self.pulls = sums.cross[self._rows] / sums.weight - np.outer(self._means, centre)
        self.errors = sums.squares / sums.weight - np.outer(centre, centre)
        sizes = np.array(list(map(len, blocks)))
        bounds = np.append(0, np.cumsum(sizes))
        self.parts = [slice(start, stop) for start, stop in pairwise(bounds.tolist())]
        self._factors = np.zeros((0, bounds[-1]))
        # Blocks of one size are worked on together: their places, coordinates and covariances.
        self._stacks = []
        for size in np.unique(sizes) if penalty is not None else ():
            at = bounds[:-1][sizes == size, None] + np.arange(size)
            cells = at[:, :, None], at[:, None, :]
            self._stacks.append((sizes == size, at, self._at_first(*cells), penalty[cells]))  # type: ignore[index]

    @property
    def rank(self) -> int:
        return len(self._factors)

    @property
    def residual(self) -> float:
        return max(float(self.errors.trace()), 0.0)

    def own(self, place: int) -> FloatMatrix:
        """The covariance within a block."""
        return self._between(self.parts[place], self.parts[place])

    def take(self, place: int) -> None:
        whitening, part = self._whitening(place), self.parts[place]
        factor, pull = whitening @ self._between(part, slice(None)), whitening @ self.pulls[part]
        self.pulls -= factor.T @ pull
        self.errors -= pull.T @ pull
        self._factors = np.vstack([self._factors, factor])
        for _, at, owns, _ in self._stacks:
            pieces = factor.T[at]
            owns -= pieces @ pieces.transpose(0, 2, 1)

    def gain(self, place: int) -> float:
        """How far the residual variance would fall."""
        return float(((self._whitening(place) @ self.pulls[self.parts[place]]) ** 2).sum())

    def gains(self, n_rows: float) -> FloatVector:
        """Each block's gain under the penalty, less what noise would gain."""
        gains = np.full(len(self.parts), np.nan)
        for places, at, owns, penalties in self._stacks:
            size, pulls = at.shape[1], self.pulls[at]
            inverse = np.linalg.inv(owns + _TINY * np.eye(size))
            chance = (size - (inverse * penalties).sum((1, 2))) * self.residual / n_rows
            gains[places] = (pulls * (inverse @ pulls)).sum((1, 2)) - chance
        return gains

    def _between(self, left: slice, right: slice) -> FloatMatrix:
        every = np.arange(len(self._rows))
        first = self._at_first(every[left, None], every[right])
        return np.asarray(first - self._factors[:, left].T @ self._factors[:, right])

    def _at_first(self, left: IntVector, right: IntVector) -> FloatMatrix:
        """The covariances of coordinates before any block was taken."""
        products = self._sums.gram[self._rows[left], self._rows[right]] / self._sums.weight
        plain = products - self._means[left] * self._means[right]
        return np.asarray(plain if self._penalty is None else plain + self._penalty[left, right])

    def _whitening(self, place: int) -> FloatMatrix:
        values, axes = np.linalg.eigh(self.own(place))
        return np.asarray(axes[:, values > _TINY] / np.sqrt(values[values > _TINY])).T


def p_value(
    sweep: Sweep, penalty: FloatMatrix, place: int, n_rows: float, inflation: float
) -> float:
    """The chance that a block of noise would lower the penalised residual as much.

    That gain is a weighted sum of χ² variables, whose tail is matched on three cumulants.
    """
    part, n_free = sweep.parts[place], n_rows - sweep.rank - 1
    own, pull = sweep.own(place), sweep.pulls[part]
    if n_free < 1 or own.trace() < _TINY or sweep.residual < _TINY:
        return 1.0
    inverse = np.linalg.inv(own + penalty[part, part])
    observed = n_free * np.vdot(pull, inverse @ pull) / inflation
    sides = inverse @ own, sweep.errors
    first, second, third = np.prod(
        [(m.trace(), np.vdot(m.T, m), np.vdot(m.T, m @ m)) for m in sides], 0
    )
    freedom = second**3 / third**2
    return float(special.chdtrc(freedom, max(freedom + (observed - first) * second / third, 0)))
