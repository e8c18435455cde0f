"""How far groups and outliers widen the chance gain of a column."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from hetmix.encode._blocks import cells_of
from hetmix.encode._space import Space
from hetmix.linear._training import Training
from hetmix.table._sample import joined, random_keys, row_numbers, units_of
from hetmix.table._table import Table
from hetmix.table._types import FloatMatrix, FloatVector, IntVector

_SAMPLE_ROWS, _MOST_ROWS = 20_000, 500_000
_FEWEST_GROUPS = 200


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
