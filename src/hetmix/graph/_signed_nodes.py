"""The nodes of Sahoo and Chakraborty's model: levels as ±1, and numbers scaled to [-1, 1]."""

from dataclasses import dataclass

import numpy as np

from hetmix._space import (
    Block,
    Moments,
    NumberBlock,
    Resolution,
    Sampled,
    Space,
    Support,
    feature_blocks,
    linear_block,
)
from hetmix._stream import Distribution
from hetmix._table import Column, TrainingData
from hetmix._utils import BoolArray, FloatVector, check_memory
from hetmix.graph._nodes import MAX_LEVELS, Nodes

# A text or a vector enters as this many numbers: its leading principal components.
_N_AXES = 8


@dataclass(frozen=True)
class SignedNodes:
    """`nodes` are centred, and adding `mean` puts them back in [-1, 1].

    `is_number` marks the numbers among them. `is_measured` marks numbers and ranks, which a
    missing value leaves unknown; a nominal column's nodes and a missing value's indicator are
    always known.
    """

    nodes: Nodes
    mean: FloatVector
    is_number: BoolArray
    is_measured: BoolArray


def fit_signed_nodes(rows: TrainingData) -> SignedNodes:
    data = Sampled(rows)
    blocks = list(feature_blocks(data, Resolution(MAX_LEVELS, _N_AXES, _whole_range)))
    space = Space(tuple(_signed(block, data.support(block)) for block in blocks))
    check_memory(
        8 * 8 * space.width**2,
        f"A factorisation of {len(blocks):,} columns ({space.width:,} levels and numbers)",
        "Leave out or select columns first.",
    )
    moments = rows.tables.reduce(lambda table: Moments.of(space, table))
    mean = moments.mean
    covariance = moments.covariance
    is_number, is_ranked = np.zeros((2, space.width), bool)
    centred = []
    shapes = []
    for block, part in space:
        values = slice(part.start, max(part.stop - block.has_missing, part.start))
        is_number[values] = not block.has_levels
        is_ranked[values] = block.is_ordered
        centred.append(block.with_codebook(block.codebook - mean[part]))
        block_covariance = covariance[part, part]
        shapes.append(block_covariance / np.linalg.eigvalsh(block_covariance).max(initial=1e-300))
    spikiness = np.ones(len(blocks))
    keys = (1 + mean) / 2
    nodes = Nodes(Space(tuple(centred)), covariance, shapes, is_ranked * 1.0, spikiness, keys)
    return SignedNodes(nodes, mean, is_number, is_number | is_ranked)


def _whole_range(column: Column, distribution: Distribution) -> NumberBlock:
    """A number or a date as one coordinate."""
    ends = np.concatenate([distribution.values[:1], distribution.values[-1:]])
    return linear_block(column, distribution, np.unique(ends))


def _signed(block: Block, support: Support) -> Block:
    """The block moved to [-1, 1], without the coordinates that never vary."""
    points, shares = support
    varies = np.ptp(points[shares > 0], axis=0) > 1e-9
    suffixes = [suffix for suffix, kept in zip(block.suffixes, varies, strict=True) if kept]
    return block.with_codebook(2 * block.codebook[:, varies] - 1, suffixes)
