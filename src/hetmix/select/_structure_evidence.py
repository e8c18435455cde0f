"""What a column adds to those already chosen, and whether chance could explain it."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import sparse, special

from hetmix.encode._space import Space
from hetmix.linear._design import cells_of
from hetmix.linear._objectives import Sums
from hetmix.linear._training import Training
from hetmix.table._sample import joined, random_keys, row_numbers, units_of
from hetmix.table._table import Table
from hetmix.table._types import FloatMatrix, FloatVector, IntVector

_SAMPLE_ROWS, _MOST_ROWS = 20_000, 500_000
_FEWEST_GROUPS = 200
# Directions of a block with less variance than this are already explained.
_TINY = 1e-9


@dataclass
class Sweep:
    """The covariance of some blocks and then the targets, given the blocks taken so far."""

    matrix: FloatMatrix
    parts: list[slice]
    rank: int = 0

    @classmethod
    def of(cls, sums: Sums, blocks: list[IntVector]) -> "Sweep":
        rows = np.concatenate([[0], *(block + 1 for block in blocks)])
        cross = sums.cross[rows]
        raw = np.block([[sums.gram[rows][:, rows], cross], [cross.T, sums.squares]]) / sums.weight
        bounds = np.cumsum([0, *map(len, blocks)]).tolist()
        parts = [slice(start, stop) for start, stop in pairwise(bounds)]
        return cls(raw[1:, 1:] - np.outer(raw[0, 1:], raw[0, 1:]), parts)

    @property
    def targets(self) -> slice:
        return slice(self.parts[-1].stop, None)

    @property
    def residual(self) -> float:
        return max(float(self.matrix[self.targets, self.targets].trace()), 0.0)

    def plus(self, penalty: FloatMatrix) -> "Sweep":
        matrix = self.matrix.copy()
        matrix[: len(penalty), : len(penalty)] += penalty
        return replace(self, matrix=matrix)

    def take(self, place: int) -> None:
        factor = self.matrix[:, self.parts[place]] @ self._whitening(place)
        self.matrix -= factor @ factor.T
        self.rank += factor.shape[1]

    def gain(self, place: int) -> float:
        """How far the residual variance would fall."""
        pull = self.matrix[self.targets, self.parts[place]]
        return float(((pull @ self._whitening(place)) ** 2).sum())

    def gains(self, penalty: FloatMatrix, n_rows: float) -> FloatVector:
        """Each block's gain under the penalty that was added, less what noise would gain."""
        starts, sizes = np.array([(part.start, part.stop - part.start) for part in self.parts]).T
        gains = np.empty(len(sizes))
        for size in np.unique(sizes):
            rows = starts[sizes == size, None] + np.arange(size)
            own = rows[:, :, None], rows[:, None, :]
            inverse = np.linalg.inv(self.matrix[own] + _TINY * np.eye(size))
            pull = self.matrix[:, self.targets][rows]
            freedom = size - (inverse * penalty[own]).sum((1, 2))
            chance = freedom * self.residual / n_rows
            gains[sizes == size] = (pull * (inverse @ pull)).sum((1, 2)) - chance
        return gains

    def _whitening(self, place: int) -> FloatMatrix:
        values, axes = np.linalg.eigh(self.matrix[self.parts[place], self.parts[place]])
        return np.asarray(axes[:, values > _TINY] / np.sqrt(values[values > _TINY]))


def p_value(
    sweep: Sweep, penalty: FloatMatrix, place: int, n_rows: float, inflation: float
) -> float:
    """The chance that a block of noise would lower the penalised residual as much.

    That gain is a weighted sum of χ² variables, whose tail is matched on three cumulants.
    """
    part, n_free = sweep.parts[place], n_rows - sweep.rank - 1
    own, pull = sweep.matrix[part, part], sweep.matrix[part, sweep.targets]
    if n_free < 1 or own.trace() < _TINY or sweep.residual < _TINY:
        return 1.0
    inverse = np.linalg.inv(own + penalty[part, part])
    observed = n_free * np.vdot(pull, inverse @ pull) / inflation
    sides = inverse @ own, sweep.matrix[sweep.targets, sweep.targets]
    first, second, third = np.prod(
        [(m.trace(), np.vdot(m.T, m), np.vdot(m.T, m @ m)) for m in sides], 0
    )
    freedom = second**3 / third**2
    return float(special.chdtrc(freedom, max(freedom + (observed - first) * second / third, 0)))


@dataclass(frozen=True)
class Inflation:
    """How much more a block's covariance with the errors varies than plain theory says.

    Rows of one group repeat each other, and a rare level that meets an outlier is one event, not
    many. Both show in a sandwich estimate of the variance (Liang and Zeger 1986). It is taken
    for the targets and for the residuals, since a fit can hide either.
    """

    space: Space
    table: Table
    errors: list[FloatMatrix]
    members: sparse.csr_array | None
    thinning: float

    @classmethod
    def of(cls, training: Training, space: Space, theta: FloatMatrix) -> "Inflation":
        """From a sample of whole groups or, if those are huge, a share `thinning` of their rows."""
        tables, n_rows = training.rows.tables, training.rows.count.n_rows
        share = max(_SAMPLE_ROWS / n_rows, tables.reduce(_LowestLots.of).share)
        thinning = min(_MOST_ROWS / (min(share, 1) * n_rows), 1)

        def drawn(table: Table) -> Table:
            is_drawn = (_lots(units_of(table), 0) <= share) & (table.row_weights() > 0)
            is_drawn &= _lots(row_numbers(table), 1) <= thinning
            return table.take(np.flatnonzero(is_drawn)).trimmed()

        table = joined(tables, drawn)
        assert training.targets is not None
        targets, members = training.targets(table), None
        errors = [targets, targets - space.project(table, theta[1:]) - theta[0]]
        if table.groups is not None:
            places = (pd.factorize(table.groups)[0], np.arange(table.n_rows))
            members = sparse.csr_array((table.row_weights(), places))
        return cls(space, table, errors, members, thinning)

    def __call__(self, block: int) -> float:
        cells, weights = (
            cells_of(self.space.blocks[block], self.table),
            self.table.row_weights(),
        )
        shares, sizes = weights / weights.sum(), (cells**2).sum(1)
        found = [1.0]
        for errors in self.errors:
            noise = (errors**2).sum(1)
            if (together := shares @ (sizes * noise)) > 0:
                uneven = together / (shares @ sizes) / (shares @ noise)
                found.append(uneven * self._repetition(cells, errors, shares))
        return max(found)

    def _repetition(self, cells: FloatMatrix, errors: FloatMatrix, shares: FloatVector) -> float:
        if self.members is None:
            return 1.0
        by_group = by_row = 0.0
        for column in errors.T:
            scores = cells * column[:, None]
            scores -= shares @ scores
            by_group += ((self.members @ scores) ** 2).sum()
            by_row += self.table.row_weights() ** 2 @ (scores**2).sum(1)
        return 1 + max(by_group / by_row - 1, 0) / self.thinning if by_row > 0 else 1.0


def _lots(numbers: IntVector, seed: int) -> FloatVector:
    return np.asarray(random_keys(numbers, seed) / 2.0**64)


@dataclass(frozen=True)
class _LowestLots:
    """Those of the groups that count, for finding the `share` that draws enough of them."""

    lots: FloatVector

    @classmethod
    def of(cls, table: Table) -> "_LowestLots":
        units = units_of(table)[table.row_weights() > 0]
        return cls(np.unique(_lots(units, 0))[:_FEWEST_GROUPS])

    def merge(self, other: "_LowestLots") -> "_LowestLots":
        return _LowestLots(np.union1d(self.lots, other.lots)[:_FEWEST_GROUPS])

    @property
    def share(self) -> float:
        return float(self.lots[-1]) if len(self.lots) == _FEWEST_GROUPS else 1.0
