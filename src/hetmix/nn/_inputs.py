"""What a network reads from each feature. All of it is fitted before training, without torch."""

from dataclasses import dataclass, replace

import numpy as np

from hetmix._space import Block, Sampled, Space, level_block, occurrence_space
from hetmix._table import TrainingData
from hetmix._utils import BoolArray, FloatMatrix, HetmixError, check_choice, check_int, check_real
from hetmix.nn._scores import Score, is_varied, normal_score, score_block

# The most levels of a column that a network tells apart.
MAX_LEVELS = 256
# The least mean occurrence in inverse probability weighting, which bounds the weights.
FLOOR = 0.001
# The quantiles of a number at which its Fourier features' mean occurrence is measured.
_N_QUANTILES = 64


@dataclass(frozen=True)
class Inputs:
    """Fixed coordinates for each feature, and the numbers that are left to the network.

    `occurrences` has a block for each feature, already weighted, and possibly of no width.
    `numbers` has a coordinate for each number that is not in bins. With `n_frequencies`, those
    become Fourier features, whose mean occurrence is measured at the rows of `quantiles`.
    """

    occurrences: Space
    numbers: Space
    quantiles: FloatMatrix
    n_frequencies: int = 0
    power: float = 0.0
    floor: float = FLOOR

    @property
    def space(self) -> Space:
        return Space(self.occurrences.blocks + self.numbers.blocks)


def fit_inputs(
    rows: TrainingData,
    *,
    numeric: str = "piecewise_linear",
    ordinal: str = "rank_hot",
    n_bins: int = 8,
    n_frequencies: int = 16,
    power: float = 0.0,
    floor: float = FLOOR,
    score: Score = normal_score,
) -> Inputs:
    """Fit the encoding of each feature for a network.

    `ordinal` is "rank_hot", "one_hot" or "rank".
    """
    check_choice("numeric", numeric, ("piecewise_linear", "fourier", "linear"))
    check_int("n_bins", n_bins, 1)
    check_int("n_frequencies", n_frequencies, 1)
    check_real("power", power, 0)
    check_real("floor", floor, 0, 1, above=True)
    data = Sampled(rows)
    columns = {column.name: column for column in rows.layout.columns}
    fixed = []
    numbers = []
    quantiles = []
    for block in varied_blocks(data, n_bins):
        column = columns.get(block.column)
        distribution = rows.distributions.get(block.column)
        if column is None or distribution is None:  # a vector
            pass
        elif column.has_ranks and ordinal == "one_hot":
            block = level_block(replace(column, scale="nominal"), distribution, MAX_LEVELS)
        elif column.has_ranks and ordinal == "rank" and is_varied(distribution):
            block = _as_rank(block)
        elif block.has_knots and numeric != "piecewise_linear" and is_varied(distribution):
            block = _keeping(block, ~steps_of(block))
            numbers.append(score_block(column, distribution, score))
            grid = distribution.quantiles((np.arange(_N_QUANTILES) + 0.5) / _N_QUANTILES)
            quantiles.append(numbers[-1].support_at(grid, np.ones(_N_QUANTILES), 0)[0][:-1, 0])
        points, shares = data.support(block)
        mean_occurrences = np.maximum(shares @ points, floor)
        fixed.append(block.with_codebook(block.codebook / mean_occurrences**power))
    return Inputs(
        Space(tuple(fixed)),
        Space(tuple(numbers)),
        np.reshape(quantiles, (len(numbers), _N_QUANTILES)).T.copy(),
        int(n_frequencies) if numeric == "fourier" else 0,
        float(power),
        float(floor),
    )


def varied_blocks(data: Sampled, n_bins: int) -> list[Block]:
    """The occurrence blocks of the features in which rows differ."""
    blocks = []
    for block in occurrence_space(data.rows, n_bins=n_bins, max_levels=MAX_LEVELS).blocks:
        points, shares = data.support(block)
        if np.ptp(points[shares > 0], axis=0).any():
            blocks.append(block)
    if not blocks:
        problem = "1 sample" if data.rows.count.n_rows == 1 else "the same values in every row"
        raise HetmixError(f"A network needs rows that differ, but the table has {problem}.")
    return blocks


def steps_of(block: Block) -> BoolArray:
    """A mask of the block's cumulative (thermometer) coordinates.

    A missing indicator and a date's cycles are not among them.
    """
    is_step = (block.parts() == 0) & block.is_ordered
    is_step[block.width - block.has_missing :] = False
    return np.asarray(is_step)


def _keeping(block: Block, kept: BoolArray) -> Block:
    suffixes = [suffix for suffix, is_kept in zip(block.suffixes, kept, strict=True) if is_kept]
    return block.with_codebook(block.codebook[:, kept], suffixes)


def _as_rank(block: Block) -> Block:
    """Rank-hot coordinates as one, from 0 to 1. The first is 1 at every rank, so it is left out."""
    is_step = steps_of(block)
    ranks = block.codebook[:, is_step][:, 1:].mean(1, keepdims=True)
    rest = _keeping(block, ~is_step)
    return block.with_codebook(np.hstack([ranks, rest.codebook]), ("", *rest.suffixes))
