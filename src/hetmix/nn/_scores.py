"""An ordered column as one standardised number."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.special import ndtri

from hetmix._space import Block, LevelBlock, NumberBlock, padded, quantile_knots
from hetmix._stream import Distribution
from hetmix._table import Column
from hetmix._utils import FloatVector

# An increasing function of a column's values, evaluated at some of them.
Score: TypeAlias = Callable[[Distribution, FloatVector], FloatVector]

# A score is interpolated linearly between about this many quantiles.
_N_KNOTS = 128


def normal_score(distribution: Distribution, values: FloatVector) -> FloatVector:
    """The normal quantile of the mid-rank, which takes the skew out of any column."""
    weights = distribution.weights
    ranks = np.interp(values, distribution.values, np.cumsum(weights) - weights / 2)
    return np.asarray(ndtri(np.clip(ranks / distribution.total, 1e-4, 1 - 1e-4)))


def clipped_score(distribution: Distribution, values: FloatVector) -> FloatVector:
    """Standard deviations from the median, bent to stay within 3. It keeps the column's shape."""
    sd = distribution.mean_and_sd()[1]
    z = values / sd - distribution.quantiles(np.array([0.5])) / sd
    return np.asarray(z / np.hypot(1, z / 3))


def is_varied(distribution: Distribution) -> bool:
    return bool(np.count_nonzero(distribution.weights) > 1)


def score_block(column: Column, distribution: Distribution, score: Score) -> Block:
    """One coordinate of mean 0 and variance 1, for a varied column. A missing value is 0."""
    block: Block
    if column.has_levels:
        codes = np.arange(len(column.levels), dtype=np.int32)
        codebook = padded(score(distribution, distribution.values)[:, None])
        block = LevelBlock(column.name, ("",), codebook, True, False, codes, codes)
    else:
        knots = _knots(distribution)
        codebook = padded(score(distribution, knots)[:, None])
        block = NumberBlock(column.name, ("",), codebook, True, False, knots)
    points, weights = (part[:-1] for part in block.support(distribution))
    mean = np.average(points[:, 0], weights=weights)
    sd = np.sqrt(np.average((points[:, 0] - mean) ** 2, weights=weights))
    return block.with_codebook(padded((codebook[:-2] - mean) / sd))


def _knots(distribution: Distribution) -> FloatVector:
    """Quantiles, and the outermost values, between which a long tail bends."""
    values = distribution.values
    return np.unique([*values[:8], *quantile_knots(distribution, _N_KNOTS), *values[-8:]])
