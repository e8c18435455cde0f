"""Variance inflation of a column's test statistic, due to groups, outliers and rare events."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from hetmix._space import Space, cells_of
from hetmix._table import Table, joined, row_numbers, time_blocks, units_of
from hetmix._utils import FloatMatrix, FloatVector, IntVector, random_keys
from hetmix.linear import Training
from hetmix.select._structure.problem import RIDGE

# The sample has about this many rows, unless it needs more to have enough groups.
_SAMPLE_ROWS = 20_000
# A memory bound: a larger sample is thinned within its groups.
_MAX_ROWS = 500_000
# The fewest groups in the sample, if the table has so many.
_MIN_GROUPS = 200
# The grid steps to which values are rounded for Chernoff's bound (twice that for several targets).
_N_ATOMS = 48
# Where Chernoff's bound is tried, as multiples of the best place for a normal law.
_TILTS = 1.2 ** np.arange(-14, 3)


@dataclass(frozen=True)
class Inflation:
    """How much more a block's covariance with the errors varies than it would under i.i.d. errors.

    Rows of one group repeat each other, and a rare level that meets an outlier is one event, not
    many. Both show in a sandwich estimate of the variance (Liang and Zeger 1986). It is taken
    for the targets and for the residuals, since a fit can hide either. Skewed
    targets also make large gains likelier than their variance says.

    `spreads` are the rows' sampling weights as multiples of their mean. Where large errors come
    with small weights, as rates over short exposures do, the variance is less than it seems.
    """

    space: Space
    table: Table
    errors: list[FloatMatrix]
    members: sparse.csr_array | None
    thinning: float
    spreads: FloatVector | None

    @classmethod
    def of(cls, training: Training, space: Space, theta: FloatMatrix) -> "Inflation":
        """From a sample of whole groups or, if those are huge, a share `thinning` of their rows."""
        tables = training.rows.tables
        n_rows = training.rows.count.n_rows
        share = max(_SAMPLE_ROWS / n_rows, tables.reduce(_LowestKeys.of).share)
        thinning = min(_MAX_ROWS / (min(share, 1) * n_rows), 1)

        def drawn(table: Table) -> Table:
            is_drawn = (_uniform_keys(units_of(table), 0) <= share) & (table.row_weights() > 0)
            if thinning < 1:
                is_drawn &= _uniform_keys(row_numbers(table), 1) <= thinning
            return table.take(np.flatnonzero(is_drawn)).trimmed()

        table = joined(tables, drawn)
        assert training.targets is not None
        targets = training.targets(table)
        members = None
        errors = [targets, targets - space.project(table, theta[1:]) - theta[0]]
        groups = table.groups
        if table.times is not None:  # neighbours in time repeat each other too
            groups = time_blocks(table.times, round(table.n_rows**0.5), groups)
        if groups is not None:
            places = (pd.factorize(groups)[0], np.arange(table.n_rows))
            members = sparse.csr_array((table.row_weights(), places))
        weights = None if training.rows.count.are_frequencies else table.weights
        spreads = None if weights is None else weights * weights.sum() / (weights @ weights)
        return cls(space, table, errors, members, thinning, spreads)

    @cached_property
    def baseline(self) -> float:
        """The factor that the weights give every block. A block's own factor comes on top."""
        if self.spreads is None:
            return 1.0
        noises = [self.table.row_weights() * (errors**2).sum(1) for errors in self.errors]
        return max(
            (self.spreads @ noise / noise.sum() for noise in noises if noise.any()), default=1.0
        )

    def __call__(self, block: int) -> float:
        cells = cells_of(self.space.blocks[block], self.table)
        weights = self.table.row_weights()
        shares = weights / weights.sum()
        sizes = (cells**2).sum(1)
        if self.spreads is None:
            skew = _skew(cells, self.errors[0], weights)
        else:
            skew = _skew(cells, self.errors[0] * self.spreads[:, None], np.ones(len(weights)))
        weighted = shares if self.spreads is None else shares * self.spreads
        factors = []
        for errors in self.errors:
            noise = (errors**2).sum(1)
            sandwich = weighted @ (sizes * noise)
            if sandwich > 0:
                heteroscedasticity = sandwich / (shares @ sizes) / (shares @ noise)
                design_effect = self._design_effect(cells, errors, shares)
                factors.append(max(heteroscedasticity / self.baseline, skew, 1) * design_effect)
        return max(factors, default=1.0)

    def _design_effect(self, cells: FloatMatrix, errors: FloatMatrix, shares: FloatVector) -> float:
        """The ratio of the scores' cluster-robust variance to that of independent rows."""
        if self.members is None:
            return 1.0
        by_group = by_row = 0.0
        for column in errors.T:
            scores = cells * column[:, None]
            scores -= shares @ scores
            by_group += ((self.members @ scores) ** 2).sum()
            by_row += self.table.row_weights() ** 2 @ (scores**2).sum(1)
        return 1 + max(by_group / by_row - 1, 0) / self.thinning if by_row > 0 else 1.0


def _skew(cells: FloatMatrix, targets: FloatMatrix, weights: FloatVector) -> float:
    """How far the normal law overstates the evidence for the block's own fit.

    That is the ratio of two large-deviation rates: the normal one, and Chernoff's for targets that
    are drawn at random from these. For an event it turns Pearson's χ² into the likelihood ratio.
    """
    shares = weights / weights.sum()
    cells = cells - shares @ cells
    targets = targets - shares @ targets
    covariance = cells.T @ (cells * shares[:, None]) + np.eye(cells.shape[1]) * RIDGE / len(cells)
    fitted = cells @ np.linalg.solve(covariance, cells.T @ (targets * shares[:, None]))
    observed = np.vdot(fitted * shares[:, None], targets)
    fits, fit_shares = _atoms(fitted, shares)
    draws, chances = _atoms(targets, shares)
    products = fits @ draws.T
    if observed <= 0:
        return 1.0
    variance = fit_shares @ products**2 @ chances
    if variance <= 0:
        return 1.0

    tilts = _TILTS * observed / variance
    exponents = tilts[:, None, None] * products
    tops = exponents.max(2)
    logs = np.log(np.exp(exponents - tops[..., None]) @ chances) + tops
    rate = (tilts * observed - logs @ fit_shares).max()
    return float(observed**2 / (2 * variance) / max(rate, 1e-300))


def _atoms(values: FloatMatrix, shares: FloatVector) -> tuple[FloatMatrix, FloatVector]:
    """The rows as the means of a few cells of a grid, and each cell's share."""
    mixed = values @ np.cos(np.arange(values.shape[1]))
    steps = _N_ATOMS * (1 if values.shape[1] == 1 else 2) / (np.ptp(mixed) or 1)
    cells = np.unique(np.round((mixed - mixed.min()) * steps), return_inverse=True)[1]
    totals = np.bincount(cells, shares)
    sums = np.column_stack([np.bincount(cells, shares * column) for column in values.T])
    return sums / totals[:, None], totals


def _uniform_keys(numbers: IntVector, seed: int) -> FloatVector:
    """A reproducible uniform number from 0 to 1 for each integer."""
    return np.asarray(random_keys(numbers, seed) / 2.0**64)


@dataclass(frozen=True)
class _LowestKeys:
    """The lowest random keys of the groups with weight. Sampling `share` draws enough groups."""

    keys: FloatVector

    @classmethod
    def of(cls, table: Table) -> "_LowestKeys":
        units = units_of(table)[table.row_weights() > 0]
        return cls(np.unique(_uniform_keys(units, 0))[:_MIN_GROUPS])

    def merge(self, other: "_LowestKeys") -> "_LowestKeys":
        return _LowestKeys(np.union1d(self.keys, other.keys)[:_MIN_GROUPS])

    @property
    def share(self) -> float:
        return float(self.keys[-1]) if len(self.keys) == _MIN_GROUPS else 1.0
