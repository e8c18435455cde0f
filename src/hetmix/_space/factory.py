"""The one factory of blocks, each with coordinates in [0, 1], and the space that they make."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import singledispatch
from itertools import islice, pairwise

import numpy as np

from hetmix._schema import Items, Levels, Numbers, Scale
from hetmix._space.blocks import Block, LevelBlock, NumberBlock, padded
from hetmix._space.dates import with_cycles
from hetmix._space.knots import natural_knots, quantile_knots, split_doubtful
from hetmix._space.pooling import Pooling
from hetmix._space.sampled import Sampled
from hetmix._space.space import Space
from hetmix._space.vectors import features_of, vector_block
from hetmix._space.word_scores import item_block
from hetmix._stream import Distribution
from hetmix._table import Column, TrainingData
from hetmix._utils import UNSEEN, FloatMatrix, FloatVector, check_memory, quote

# The share of an outer natural bin's range that is kept for the values beyond its knot. They stay
# ordered, and so can be decoded, while an outlier's influence is bounded.
_TAIL = 0.05


@dataclass(frozen=True)
class Resolution:
    """The settings of blocks: limits on levels and principal axes, and how numbers are binned.

    A date has no cycles if `cycles` is None, and otherwise "fine" or "coarse" ones.
    """

    max_levels: int
    n_axes: int
    number_block: Callable[[Column, Distribution], NumberBlock]
    cycles: str | None = None


def feature_blocks(
    data: Sampled, resolution: Resolution, names: Sequence[str] | None = None
) -> Iterator[Block]:
    """The block of each feature, or of those named. `data.support` gives its distribution."""
    features = dict(features_of(data.rows.layout))
    for name in features if names is None else names:
        column = features[name]
        if isinstance(column, Column):
            yield column_block(column.kind, column, data, resolution)
        else:
            yield vector_block(name, column, data, resolution.n_axes)


@singledispatch
def column_block(scale: Scale, column: Column, data: Sampled, resolution: Resolution) -> Block:
    """The block of one column, dispatched on the class of its scale."""
    raise NotImplementedError(f"No block is registered for the scale {scale.name}.")


@column_block.register
def _(scale: Levels, column: Column, data: Sampled, resolution: Resolution) -> Block:
    return level_block(column, data.rows.distributions[column.name], resolution.max_levels)


@column_block.register
def _(scale: Numbers, column: Column, data: Sampled, resolution: Resolution) -> Block:
    block = resolution.number_block(column, data.rows.distributions[column.name])
    if scale.is_date and resolution.cycles:
        return with_cycles(block, column, data, coarse=resolution.cycles == "coarse")
    return block


@column_block.register
def _(scale: Items, column: Column, data: Sampled, resolution: Resolution) -> Block:
    return item_block(column, data, resolution.n_axes)


def occurrence_space(
    rows: TrainingData,
    *,
    n_bins: int,
    max_levels: int,
    natural: bool = False,
    n_components: int = 32,
) -> Space:
    """A block for each feature, with knots at quantiles or at `natural` breaks."""

    def number_block(column: Column, distribution: Distribution) -> NumberBlock:
        if natural:
            return natural_block(column, distribution, n_bins)
        ordinary, codes = split_doubtful(column, distribution)
        knots = quantile_knots(ordinary, max(n_bins - len(codes), 1))
        return linear_block(column, distribution, np.union1d(knots, codes))

    resolution = Resolution(max_levels, n_components, number_block, "coarse" if natural else "fine")
    return Space(tuple(feature_blocks(Sampled(rows), resolution)))


def level_block(column: Column, distribution: Distribution, max_levels: int) -> LevelBlock:
    """One-hot for a nominal column, rank-hot for an ordinal one."""
    is_ordered = column.has_ranks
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
    block = block.with_missing_values(
        support, has_missing=distribution.missing > 0, as_level=not is_ordered
    )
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
    ordinary, codes = split_doubtful(column, distribution)
    edges = natural_knots(ordinary, max(n_bins - len(codes), 1) + 1)
    if len(edges) < 2:
        return linear_block(column, distribution, edges)
    knots = edges
    widths = np.diff(edges)
    codebook = np.tri(len(edges), k=-1)[:, :-1]
    least, greatest = ordinary.values[[0, -1]]
    # Each tail's length, in widths of the bin next to it, and at most 1.
    low_tail = min((edges[0] - least) / widths[0], 1)
    high_tail = min((greatest - edges[-1]) / widths[-1], 1)
    if low_tail > 1e-9:
        knots = np.append(least, knots)
        codebook = np.vstack([codebook[0], codebook])
        codebook[1, 0] = _TAIL * low_tail
    if high_tail > 1e-9:
        knots = np.append(knots, greatest)
        codebook = np.vstack([codebook, codebook[-1]])
        codebook[-2, -1] = 1 - _TAIL * high_tail
    codebook = codebook * widths / widths.max()
    if len(codes):
        codebook = _with_outer_steps(codebook, int((codes < knots[0]).sum()), len(codes))
        edges = np.union1d(edges, codes)
        knots = np.union1d(knots, codes)
    return _number_block(column, distribution, edges, knots, codebook)


def _with_outer_steps(codebook: FloatMatrix, n_below: int, n_steps: int) -> FloatMatrix:
    """The codebook with a knot and a unit step for each sentinel, `n_below` at the low end."""
    n_above = n_steps - n_below
    inner = np.pad(codebook, ((n_below, n_above), (0, 0)), mode="edge")
    steps = np.tri(len(inner), k=-1)[:, :-1]
    return np.hstack([steps[:, :n_below], inner, steps[:, steps.shape[1] - n_above :]])


def _number_block(
    column: Column,
    distribution: Distribution,
    edges: FloatVector,
    knots: FloatVector,
    codebook: FloatMatrix,
) -> NumberBlock:
    suffixes = [f"[{low}, {high}]" for low, high in pairwise(edge_names(column, edges))]
    if len(knots) < 2:
        codebook = np.zeros((1, 0))
        suffixes = []
    block = NumberBlock(column.name, tuple(suffixes), padded(codebook), True, False, knots)
    return block.with_missing_values(
        block.support(distribution), has_missing=distribution.missing > 0
    )


def edge_names(column: Column, edges: FloatVector) -> Sequence[str]:
    """The edges formatted at the lowest precision that keeps them distinct."""
    if column.is_date:
        moments = np.round(edges).astype(np.int64).view("datetime64[s]")
        candidates = (np.datetime_as_string(moments, unit).tolist() for unit in ("D", "m", "s"))  # type: ignore[arg-type]
        if column.is_time_of_day:
            candidates = ([name[11:] for name in names] for names in islice(candidates, 1, None))
    else:
        candidates = ([f"{edge:.{digits}g}" for edge in edges] for digits in (6, 9, 12, 17))
    for names in candidates:
        if len(set(names)) == len(names):
            break
    return list(names)
