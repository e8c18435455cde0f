"""A column as the few bins that a diffusion model predicts, and the way back to its values."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import median_filter
from scipy.special import ndtri

from hetmix._stream import Distribution
from hetmix._table import MIN_PEOPLE, Column, Table, inner_range, may_be_shown, people_by_code
from hetmix._utils import FloatMatrix, FloatVector, IntVector
from hetmix.impute import PossibleValues, nearest
from hetmix.nn._inputs import MAX_LEVELS

# The width of a bin in normal scores, so that bins in the tails hold fewer rows.
_BIN_WIDTH = 0.18
# Normal scores are clipped to plus or minus this.
_MAX_SCORE = 2.8
# A "heavy" value is a point mass, which gets a separate bin and logit. It needs this share of the
# rows.
_HEAVY_SHARE = 0.0004
# A heavy value also needs this many rows.
_HEAVY_ROWS = 10
# A heavy value also needs this multiple of the count that the density around it predicts.
_HEAVY_RATIO = 2.5
# The most heavy values in a column.
_MAX_HEAVY = 48
# A column has no heavy values unless together they hold this share of the rows.
_ALL_HEAVY = 0.04
# For the normal scores, the mode's count is capped at this share of all other rows, or at the
# second largest count.
_MAX_SHARE = 0.25
# The height of the basis functions that let a conditional distribution depart from a Gaussian.
_BUMP = 0.7


@dataclass(frozen=True)
class Bins:
    """A column's distinct `values` in increasing order, their `weights`, and the bin of each.

    `n_people` counts the people with each value, and is 0 for a level that may not be released.
    `scores` are the bins' normal scores, or zeros if they have no order. `shapes` has a column for
    each basis function of the logits, besides the Gaussian terms. `tails` are the values of the 5th
    and 10th person from the bottom, and of the 10th and 5th from the top. Early model files have
    none.
    """

    has_levels: bool
    values: FloatVector
    weights: FloatVector
    n_people: IntVector
    bin_of: IntVector
    scores: FloatVector
    shapes: FloatMatrix
    missing_share: float
    tails: tuple[float, ...] = ()

    @classmethod
    def of(cls, table: Table, column: Column, cells: FloatVector) -> "Bins":
        distribution = Distribution.of(cells, table.weights)
        values = distribution.values
        weights = distribution.weights
        positions = nearest(values, cells)
        n_people = people_by_code(
            table, np.where(values[positions] == cells, positions, -1), len(values)
        )
        if column.has_levels:
            n_people *= may_be_shown(table, column)[values.astype(int)]
        if column.is_nominal or len(values) <= 2:
            bin_of = np.argsort(np.argsort(-weights, kind="stable")).clip(max=MAX_LEVELS - 1)
            scores = np.zeros(bin_of.max() + 1)
            shapes = np.eye(bin_of.max() + 1)
        else:
            bin_of, scores, shapes = _ordered_bins(
                values, weights * table.n_rows / table.row_weights().sum()
            )
        missing_share = distribution.missing / (distribution.missing + distribution.total)
        tails: tuple[float, ...] = ()
        if column.has_numbers:
            low, high = inner_range(table, cells)
            tails = (low, *inner_range(table, cells, 2 * MIN_PEOPLE), high)
        return cls(
            column.has_levels,
            values,
            weights,
            n_people,
            bin_of,
            scores,
            shapes,
            missing_share,
            tails,
        )

    @property
    def shares(self) -> FloatVector:
        return np.bincount(self.bin_of, self.weights) / self.weights.sum()

    @property
    def n_outputs(self) -> int:
        """The number of network outputs for this column.

        They are a mean, a precision, a weight for each shape, and any logit of being missing.
        """
        return 2 + int(self.shapes.shape[1]) + (self.missing_share > 0)

    @property
    def centres(self) -> FloatVector:
        """Each bin's mean, or its commonest level."""
        if self.has_levels:
            order = np.lexsort((-self.weights, self.bin_of))
            return self.values[order[np.unique(self.bin_of[order], return_index=True)[1]]]
        within = self.weights / np.bincount(self.bin_of, self.weights)[self.bin_of]
        return np.bincount(self.bin_of, within * self.values).astype(np.float64)

    def codes(self, cells: FloatVector) -> IntVector:
        """Each cell's bin, or -1 for NaN."""
        return np.where(np.isnan(cells), -1, self.bin_of[nearest(self.values, cells)])

    def best_guesses(
        self, chances: FloatMatrix, possible: PossibleValues, doubtful: Sequence[float]
    ) -> FloatVector:
        """A point prediction for each row of bin probabilities: the mode, or the mean of numbers.

        `doubtful` values may be missing-value codes, so their bins are left out of the mean.
        """
        if self.has_levels:
            # A bin may pool levels, of which the commonest has only a part of its chance.
            mode_shares = self.weights[nearest(self.values, self.centres)] / self.weights.sum()
            return np.asarray(self.centres[(chances * mode_shares / self.shares).argmax(1)])
        if len(doubtful):
            is_ordinary = ~np.isin(np.arange(chances.shape[1]), self.codes(np.array(doubtful)))
            chances = (chances + 1e-30) * (is_ordinary | ~is_ordinary.any())
            chances /= chances.sum(1, keepdims=True)
        return possible.best_guess(chances @ self.centres, chances[:, self.codes(np.zeros(1))[0]])

    def drawn(
        self, chances: FloatMatrix, random: np.random.Generator, *, only_shared: bool
    ) -> IntVector:
        """Draw an index into `values` for each row of bin probabilities.

        With `only_shared`, rare levels are never drawn.
        """
        weights = self.weights * ((self.n_people > 0) | (not (only_shared and self.has_levels)))
        totals = np.bincount(self.bin_of, weights)
        cumulative = np.cumsum((chances + 1e-30) * totals / self.shares, axis=1)
        bins = (cumulative < (1 - random.random((len(cumulative), 1))) * cumulative[:, -1:]).sum(1)
        order = np.argsort(self.bin_of, kind="stable")
        order = order[weights[order] > 0]
        cumulative_draws = np.cumsum(totals)[bins] - totals[bins] * random.uniform(
            1e-9, 1 - 1e-9, len(bins)
        )
        positions = np.searchsorted(np.cumsum(weights[order]), cumulative_draws)
        return np.asarray(order[positions.clip(max=len(order) - 1)])


def _ordered_bins(
    values: FloatVector, counts: FloatVector
) -> tuple[IntVector, FloatVector, FloatMatrix]:
    """Each value's bin, the bins' normal scores, and bumps along them and on heavy values."""
    n_rows = counts.sum()
    steps = median_filter(np.gradient(values), 9, mode="mirror") / np.diff(values).min()
    around = median_filter(counts, 9, mode="mirror") / steps
    is_heavy = counts >= np.maximum(max(_HEAVY_SHARE * n_rows, _HEAVY_ROWS), _HEAVY_RATIO * around)
    is_heavy[np.argsort(-counts * is_heavy, kind="stable")[_MAX_HEAVY:]] = False
    is_heavy &= counts[is_heavy].sum() >= _ALL_HEAVY * n_rows
    capped = np.minimum(counts, max(_MAX_SHARE * (n_rows - counts.max()), np.sort(counts)[-2]))
    normal = ndtri((np.cumsum(capped) - capped / 2) / capped.sum()).clip(-_MAX_SCORE, _MAX_SCORE)
    cell = np.floor(normal / _BIN_WIDTH + 0.4321)  # no round share falls on an edge
    is_first = (np.diff(cell) > 0) | is_heavy[1:] | is_heavy[:-1]
    bin_of = np.append(0, np.cumsum(is_first))
    scores = np.bincount(bin_of, capped * normal) / np.bincount(bin_of, capped)
    n_bumps = int(np.clip(2 * np.log10(n_rows), 3, 10))
    if len(counts) <= 2 * n_bumps:
        return bin_of, scores, _BUMP * np.eye(len(scores))
    centres, width = np.linspace(-1.8, 1.8, n_bumps, retstep=True)
    bumps = np.exp(-(((scores[:, None] - centres) / width) ** 2))
    return bin_of, scores, _BUMP * np.hstack([bumps, np.eye(len(scores))[:, bin_of[is_heavy]]])
