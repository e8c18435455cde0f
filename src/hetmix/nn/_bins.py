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

# Bins are this wide in normal scores, so the tails get narrow shares. None lies beyond the second.
_BIN_WIDTH = 0.18
_REACH = 2.8
# A value is heavy, with a bin and a logit of its own, from this share of the rows, this many rows,
# and this multiple of what the density around it gives one step of its column.
_HEAVY_SHARE = 0.0004
_HEAVY_ROWS = 10
_HEAVY_RATIO = 2.5
# A column has at most this many, and none unless together they hold this share.
_MAX_HEAVY = 48
_ALL_HEAVY = 0.04
# In the normal scores no value counts for more than this share of the others.
_MAX_SHARE = 0.25
# The size of the departures from a bell shape, beside a shift of its mean.
_BUMP = 0.7


@dataclass(frozen=True)
class Bins:
    """A column's increasing `values`, their `weights`, and the bin of each.

    `n_people` have each value; it is 0 for a level that may not be passed on. `scores` are the
    bins' normal scores, or zeros if they have no order. `shapes` has a column for each further way
    in which their logits move. `tails` are the least values that five and ten people reach, and the
    greatest that ten and five do. Early model files have none.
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
        seen = Distribution.of(cells, table.weights)
        values = seen.values
        weights = seen.weights
        at = nearest(values, cells)
        n_people = people_by_code(table, np.where(values[at] == cells, at, -1), len(values))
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
        missing_share = seen.missing / (seen.missing + seen.total)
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
        """A mean, a precision, a weight for each shape, and any logit of being missing."""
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
        """An ordinary value is a fair guess whether or not a `doubtful` one is a code."""
        if self.has_levels:
            # A bin may pool levels, of which the commonest has only a part of its chance.
            own = self.weights[nearest(self.values, self.centres)] / self.weights.sum()
            return np.asarray(self.centres[(chances * own / self.shares).argmax(1)])
        if len(doubtful):
            is_ordinary = ~np.isin(np.arange(chances.shape[1]), self.codes(np.array(doubtful)))
            chances = (chances + 1e-30) * (is_ordinary | ~is_ordinary.any())
            chances /= chances.sum(1, keepdims=True)
        return possible.best_guess(chances @ self.centres, chances[:, self.codes(np.zeros(1))[0]])

    def drawn(
        self, chances: FloatMatrix, random: np.random.Generator, *, only_shared: bool
    ) -> IntVector:
        """The position of a value for each row of chances; of no rare level if `only_shared`."""
        weights = self.weights * ((self.n_people > 0) | (not (only_shared and self.has_levels)))
        totals = np.bincount(self.bin_of, weights)
        below = np.cumsum((chances + 1e-30) * totals / self.shares, axis=1)
        bins = (below < (1 - random.random((len(below), 1))) * below[:, -1:]).sum(1)
        order = np.argsort(self.bin_of, kind="stable")
        order = order[weights[order] > 0]
        places = np.cumsum(totals)[bins] - totals[bins] * random.uniform(1e-9, 1 - 1e-9, len(bins))
        at = np.searchsorted(np.cumsum(weights[order]), places)
        return np.asarray(order[at.clip(max=len(order) - 1)])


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
    normal = ndtri((np.cumsum(capped) - capped / 2) / capped.sum()).clip(-_REACH, _REACH)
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
