"""Build the occurrence space: a block of coordinates in [0, 1] for each feature."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from hetmix._space.blocks import Block, LevelBlock, NumberBlock, padded
from hetmix._space.dates import with_cycles
from hetmix._space.knots import natural_knots, quantile_knots
from hetmix._space.pooling import Pooling
from hetmix._space.sampled import Sampled
from hetmix._space.space import Space
from hetmix._space.text import text_block
from hetmix._space.vectors import features_of, vector_block
from hetmix._stream import Distribution
from hetmix._table import Column, Rows
from hetmix._utils import UNSEEN, FloatMatrix, FloatVector, check_memory, quote

# The share of an outer natural bin that goes to the values beyond its knot. It keeps them in
# order, and so recoverable, while no outlier can pull its row far.
_TAIL = 0.05


def occurrence_space(
    rows: Rows, *, n_bins: int, max_levels: int, natural: bool = False, n_components: int = 32
) -> Space:
    """A block for each feature, with knots at quantiles or at `natural` breaks.

    A text or a vector has up to `n_components` coordinates. `Sampled(rows).support(block)` gives
    the distribution of any block.
    """
    data, blocks = Sampled(rows), list[Block]()
    for name, column in features_of(rows.layout):
        if not isinstance(column, Column):
            blocks.append(vector_block(name, column, data, n_components))
        elif column.scale == "text":
            blocks.append(text_block(name, data, n_components))
        elif column.has_levels:
            blocks.append(level_block(column, rows.distributions[name], max_levels))
        else:
            blocks.append(_numeric_block(column, data, n_bins, natural))
    return Space(tuple(blocks))


def _numeric_block(column: Column, data: Sampled, n_bins: int, natural: bool) -> NumberBlock:
    distribution = data.rows.distributions[column.name]
    if natural:
        block = natural_block(column, distribution, n_bins)
    else:
        block = linear_block(column, distribution, quantile_knots(distribution, n_bins))
    return with_cycles(block, column, data, coarse=natural) if column.scale == "datetime" else block


def level_block(column: Column, distribution: Distribution, max_levels: int) -> LevelBlock:
    """One-hot for a nominal column, rank-hot for an ordinal one."""
    is_ordered = column.scale == "ordinal"
    pooling = Pooling.of(column, distribution.weights, max_levels)
    n_slots = len(pooling.typical)
    check_memory(16 * n_slots**2, f"Encoding {quote(column.name)}", "Lower max_categories.")
    if is_ordered:
        suffixes = tuple(f">={name}" for name in pooling.thresholds(column))
    else:
        suffixes = tuple(f"={name}" for name in pooling.names(column))
    codebook = padded(np.tri(n_slots) if is_ordered else np.eye(n_slots))
    block = LevelBlock(
        column.name, suffixes, codebook, is_ordered, False, pooling.slots, pooling.typical
    )
    support = block.support(distribution)
    block = block.with_gaps(support, seen=distribution.missing > 0, as_level=not is_ordered)
    # An unseen level is none of the known ones. Among ranks, where zeros would mean "lowest",
    # it keeps the mean and lacks only the first coordinate, which every known rank has.
    if n_slots:
        block.codebook[UNSEEN, : 1 if is_ordered else None] = 0
    return block


def linear_block(column: Column, distribution: Distribution, knots: FloatVector) -> NumberBlock:
    """Piecewise-linear: coordinate b rises from 0 to 1 across bin b (Gorishniy et al. 2022)."""
    return _number_block(column, distribution, knots, knots, np.tri(len(knots), k=-1)[:, :-1])


def natural_block(column: Column, distribution: Distribution, n_bins: int) -> NumberBlock:
    """Piecewise-linear between natural knots, with the tails folded into the outer bins.

    Each coordinate rises in proportion to its bin's width, so their sum follows the value.
    """
    edges = natural_knots(distribution, n_bins + 1)
    if len(edges) < 2:
        return linear_block(column, distribution, edges)
    knots, widths = edges, np.diff(edges)
    codebook = np.tri(len(edges), k=-1)[:, :-1]
    least, greatest = distribution.values[[0, -1]]
    if (reach := min((edges[0] - least) / widths[0], 1)) > 1e-9:
        knots, codebook = np.append(least, knots), np.vstack([codebook[0], codebook])
        codebook[1, 0] = _TAIL * reach
    if (reach := min((greatest - edges[-1]) / widths[-1], 1)) > 1e-9:
        knots, codebook = np.append(knots, greatest), np.vstack([codebook, codebook[-1]])
        codebook[-2, -1] = 1 - _TAIL * reach
    return _number_block(column, distribution, edges, knots, codebook * widths / widths.max())


def _number_block(
    column: Column,
    distribution: Distribution,
    edges: FloatVector,
    knots: FloatVector,
    codebook: FloatMatrix,
) -> NumberBlock:
    suffixes = [f"[{low}, {high}]" for low, high in pairwise(edge_names(column, edges))]
    if len(knots) < 2:
        codebook, suffixes = np.zeros((1, 0)), []
    block = NumberBlock(column.name, tuple(suffixes), padded(codebook), True, False, knots)
    return block.with_gaps(block.support(distribution), seen=distribution.missing > 0)


def edge_names(column: Column, edges: FloatVector) -> Sequence[str]:
    """The shortest spellings that tell the edges apart."""
    if column.scale == "datetime":
        moments = np.round(edges).astype(np.int64).view("datetime64[s]")
        spellings = (np.datetime_as_string(moments, unit).tolist() for unit in ("D", "m", "s"))  # type: ignore[arg-type]
    else:
        spellings = ([f"{edge:.{digits}g}" for edge in edges] for digits in (6, 9, 12, 17))
    for names in spellings:
        if len(set(names)) == len(names):
            break
    return list(names)
