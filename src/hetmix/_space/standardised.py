"""Mixed features as one standardised matrix, for the methods that were made for numbers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from hetmix._space.blocks import Block, NumberBlock
from hetmix._space.factory import Resolution, feature_blocks, linear_block
from hetmix._space.sampled import Sampled
from hetmix._space.space import Space
from hetmix._stream import Distribution
from hetmix._table import Column, Table, TrainingData
from hetmix._utils import FloatMatrix, FloatVector, IntVector, check_memory

_MAX_LEVELS = 32
_N_AXES = 16
# This share is winsorised at each end, or one wild value would be all of a column's variance.
_TAIL_SHARE = 0.005
# A variance up to this is rounding error, and the feature counts as constant.
_CONSTANT = 1e-12
# A block in [0, 1] is scaled as if it had at least this variance, or the rows with a rare flag
# would lie so far out that they formed a cluster. About that of a one-hot label with a 5% share.
_MIN_LEVEL_VARIANCE = 0.1
# The same floor for numbers: about the variance of a winsorised normal, rescaled to [0, 1].
_MIN_NUMBER_VARIANCE = 0.035


@dataclass(frozen=True)
class Coordinates:
    """A centred `matrix`, in which columns `starts[f]` to `starts[f + 1]` are feature f's.

    A number is one coordinate, a nominal column one-hot and an ordinal one rank-hot. A text or a
    vector is its principal axes, and missing values have an indicator. Each feature has a total
    variance of 1, however many coordinates it has, or less if few rows carry it.
    """

    matrix: FloatMatrix
    starts: IntVector

    @property
    def slices(self) -> list[slice]:
        return [slice(start, stop) for start, stop in pairwise(self.starts.tolist())]

    @property
    def owners(self) -> IntVector:
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def sum_by_feature(self, values: FloatVector) -> FloatVector:
        return np.add.reduceat(values, self.starts[:-1])

    def take(self, features: IntVector) -> "Coordinates":
        """The coordinates of these features, whose indices must be in increasing order."""
        starts = np.append(0, np.cumsum(np.diff(self.starts)[features]))
        return Coordinates(self.matrix[:, np.isin(self.owners, features)], starts)


def coordinates(rows: TrainingData, table: Table, features: Sequence[str]) -> Coordinates:
    """The standardised coordinates of `table`, in blocks that are fitted on `rows`."""
    space = Space(tuple(plain_blocks(rows, features, _N_AXES)))
    check_memory(
        4 * 8 * table.n_rows * space.width,
        f"Selecting among {space.width:,} numbers and levels on {table.n_rows:,} rows",
        "Lower max_samples.",
    )
    matrix = space.transform(table)
    matrix -= matrix.mean(0)
    variances = space.sum_by_column(matrix.var(0))
    floors = [_variance_floor(block) for block in space.blocks]
    scales = (variances > _CONSTANT) / np.sqrt(np.maximum(variances, floors))
    matrix *= scales[space.owners]
    return Coordinates(matrix, space.starts)


def _variance_floor(block: Block) -> float:
    if block.has_levels:
        return _MIN_LEVEL_VARIANCE
    return _MIN_NUMBER_VARIANCE if block.has_knots else _CONSTANT


def plain_blocks(rows: TrainingData, features: Sequence[str], n_axes: int) -> Iterator[Block]:
    """Blocks in which a number is one coordinate, and a text or a vector up to `n_axes`."""
    return feature_blocks(Sampled(rows), Resolution(_MAX_LEVELS, n_axes, _one_bin), features)


def _one_bin(column: Column, distribution: Distribution) -> NumberBlock:
    return linear_block(column, distribution, np.unique(distribution.central_range(_TAIL_SHARE)))
