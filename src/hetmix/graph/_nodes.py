"""Centre and scale occurrence blocks, which makes them the nodes of a graph."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from hetmix._space import Block, Moments, Sampled, Space, Support, features_of, occurrence_space
from hetmix._table import TrainingData
from hetmix._utils import (
    MISSING,
    BoolArray,
    FloatMatrix,
    FloatVector,
    IntVector,
    check_memory,
    spans,
)

# MarkovGraph's default, which other graphs share so that any of them can carry an embedding.
NODE_BINS = 3
# A column's rarest levels beyond this many share a node.
MAX_LEVELS = 64
# The most nodes of a text or a vector.
_MAX_COMPONENTS = 16
# Whitening leaves alone the directions with less than this share of a block's largest variance.
_WHITENING_FLOOR = 0.003
# Something that occurs in less than this share of the rows is not scaled up to full variance.
# Otherwise a few rows with a rare flag would lie so far out that they took a cluster.
_RARE = 0.05
# A node with less variance than this is constant.
_CONSTANT = 1e-14
# The part number of a missing value's indicator.
_INDICATOR = -1
# The chance that a date keeps a cycle on which nothing depends.
_CYCLE_LEVEL = 0.01
# In `node_space`, a date's cycles are tested within a batch of this many columns.
_COLUMNS_AT_ONCE = 32


@dataclass(frozen=True)
class Nodes:
    """Centred and scaled blocks, and what a graph or an embedding needs to know of them.

    `shapes[j]` is block j's covariance before scaling, with its largest eigenvalue at 1. It
    covers the block's main part only, so a date's cycles count through edges alone.
    `trend` gives, for each ordered column, the combination of its nodes that rises with it.
    `spikiness[j]` is large if rare rows carry the block's variance: about 1/√p for a flag of
    frequency p. `keys` tell nodes apart without using spelling or column order.
    """

    space: Space
    covariance: FloatMatrix
    shapes: list[FloatMatrix]
    trend: FloatVector
    spikiness: FloatVector
    keys: FloatVector

    @property
    def is_indicator(self) -> BoolArray:
        """The nodes that say whether a value is missing, and nothing about the value."""
        marks = np.zeros(self.space.width, bool)
        lasts = [part.stop - 1 for block, part in self.space if block.has_missing and block.width]
        marks[lasts] = True
        return marks

    def presence(self) -> FloatMatrix:
        """The share of the rows in which both of two columns have a value."""
        indicators = np.flatnonzero(self.is_indicator)
        owners = self.space.owners[self.is_indicator]
        # Each indicator's value where its column is present, and where it is missing.
        indicator_values = [self.space.blocks[j].codebook[[0, MISSING], -1] for j in owners]
        ends = np.array(indicator_values).reshape(-1, 2)
        steps = ends[:, 1] - ends[:, 0]
        shares = np.ones(len(self.space.blocks))
        shares[owners] = ends[:, 1] / steps
        both = np.outer(shares, shares)
        both[np.ix_(owners, owners)] += self.covariance[np.ix_(indicators, indicators)] / np.outer(
            steps, steps
        )
        return both


def fit_nodes(rows: TrainingData, n_bins: int) -> Nodes:
    """The nodes of a table, each block scaled by its own distribution, with their covariance."""
    occurrences = _occurrences(rows, n_bins)
    check_memory(
        8 * 8 * occurrences.width**2,
        f"A graph of {len(occurrences.blocks):,} columns ({occurrences.width:,} levels and bins)",
        "Leave out or select columns first.",
    )
    data = Sampled(rows)
    scaled = [_scaled(block, data.support(block)) for block in occurrences.blocks]
    nodes = _nodes(scaled, rows)
    unused = _unused_cycles(nodes, [block.parts for block in scaled], rows)
    for index, parts in unused.items():
        block = occurrences.blocks[index]
        scaled[index] = _scaled(block, data.support(block), parts)
    return _nodes(scaled, rows) if unused else nodes


def node_space(rows: TrainingData) -> Space:
    """The nodes, without their covariance, and centred only as exactly as the columns' summaries.

    That takes no pass over the rows, except to test a date's cycles against the columns around it.
    """
    features = features_of(rows.layout)
    blocks: dict[str, Block] = {}
    plain: list[str] = []
    for part in spans(len(features), _COLUMNS_AT_ONCE):
        columns = [c for _, f in features[part] for c in (f if isinstance(f, tuple) else (f,))]
        names = [column.name for column in columns]
        if any(column.is_date for column in columns):
            blocks |= {b.column: b for b in fit_nodes(rows.select(names), NODE_BINS).space.blocks}
        else:
            plain += names
    if plain:
        data = Sampled(rows.select(plain))
        for block in _occurrences(data.rows, NODE_BINS).blocks:
            blocks[block.column] = _scaled(block, data.support(block)).block
    return Space(tuple(blocks[name] for name, _ in features))


def _occurrences(rows: TrainingData, n_bins: int) -> Space:
    return occurrence_space(
        rows, n_bins=n_bins, max_levels=MAX_LEVELS, natural=True, n_components=_MAX_COMPONENTS
    )


class _ScaledBlock(NamedTuple):
    """One block's entries of `Nodes`, and the part of the block that each node is from."""

    block: Block
    shape: FloatMatrix
    trend: FloatVector
    spikiness: float
    keys: FloatVector
    parts: IntVector


def _nodes(scaled: list[_ScaledBlock], rows: TrainingData) -> Nodes:
    space = Space(tuple(one.block for one in scaled))
    moments = rows.tables.reduce(lambda table: Moments.of(space, table))
    centred = tuple(block.with_codebook(block.codebook - moments.mean[s]) for block, s in space)
    return Nodes(
        Space(centred),
        moments.covariance,
        [one.shape for one in scaled],
        np.concatenate([[], *(one.trend for one in scaled)]),
        np.array([one.spikiness for one in scaled]),
        np.concatenate([[], *(one.keys for one in scaled)]),
    )


def _unused_cycles(
    nodes: Nodes, parts: list[IntVector], rows: TrainingData
) -> dict[int, list[int]]:
    """By block, the cycles of a date on which no feature depends, other than a date.

    The weekday of a birth is noise that would dilute the age. The seasons of an admission and of
    a discharge agree, yet tell nothing. The test is that of a weighted sum of χ² variables,
    matched on two moments.
    """
    covariance = nodes.covariance
    unused = dict[int, list[int]]()
    dates = {column.name for column in rows.layout.columns if column.is_date}
    others = [s for block, s in nodes.space if block.width and block.column not in dates]
    for index, (block, span) in enumerate(nodes.space):
        for part in np.unique(parts[index][parts[index] > 0]) if block.column in dates else ():
            cycle_rows = covariance[span][parts[index] == part]
            inner = cycle_rows[:, span][:, parts[index] == part]
            p_values = [1.0]
            for other in others:
                mean = np.trace(inner) * np.trace(covariance[other, other])
                half_variance = (inner**2).sum() * (covariance[other, other] ** 2).sum()
                observed = rows.count.effective * (cycle_rows[:, other] ** 2).sum()
                scale = mean / max(half_variance, 1e-300)
                p_values.append(special.chdtrc(max(mean * scale, 1), observed * scale))
            if min(p_values) * len(p_values) > _CYCLE_LEVEL:
                unused.setdefault(index, []).append(int(part))
    return unused


def _scaled(block: Block, support: Support, without: Sequence[int] = ()) -> _ScaledBlock:
    """The block with a largest variance of at most 1, and `without` some of its parts.

    A missing value lies at the mean of the others, so only its indicator tells of it.
    """
    points, shares = support
    all_parts = block.parts().copy()
    present = shares
    if block.has_missing and shares[:-1].any():
        points = points.copy()
        codebook = block.codebook.copy()
        present = np.append(shares[:-1], 0)
        present /= present.sum()
        points[-1, :-1] = codebook[MISSING, :-1] = present @ points[:, :-1]
        block = block.with_codebook(codebook)
        all_parts[-1] = _INDICATOR
    mean = shares @ points
    varies = shares @ (points - mean) ** 2 > _CONSTANT
    for part in without:
        varies &= all_parts != part
    suffixes = [suffix for suffix, kept in zip(block.suffixes, varies, strict=True) if kept]
    codebook = (block.codebook - mean)[:, varies]
    points = (points - mean)[:, varies]
    if not suffixes:
        none = np.zeros(0)
        return _ScaledBlock(
            block.with_codebook(codebook, ()), np.zeros((0, 0)), none, 0.0, none, none
        )
    # Values are scaled among the rows that have one, so a column with few counts little.
    parts = all_parts[varies]
    covariance = (points.T * shares) @ points
    is_value = parts != _INDICATOR
    covariance[np.ix_(is_value, is_value)] = (points[:, is_value].T * present) @ points[:, is_value]
    scaling = np.zeros_like(covariance)
    shape = np.zeros_like(covariance)
    for part in np.unique(parts):
        inside = points[:, parts == part]
        cells = np.ix_(parts == part, parts == part)
        variances, axes = np.linalg.eigh(covariance[cells])
        if part == 0:
            shape[cells] = covariance[cells] / variances[-1]
        if part == 0 and (block.is_ordered or block.has_axes):
            gains = _gains(
                variances, present @ ((inside @ axes) ** 2) ** 2, whiten=block.is_ordered
            )
            scaling[cells] = (axes * np.sqrt(gains)) @ axes.T
        else:  # whitened, the rarest levels would count as much as the commonest
            scaling[cells] = np.eye(len(axes)) / np.sqrt(max(variances[-1], 2 * _RARE))
    if (parts > 0).any():  # parts can overlap, as the months of a single year do with the trend
        scaling /= np.sqrt(max(np.linalg.eigvalsh(scaling @ covariance @ scaling)[-1], 1))
    points = points @ scaling
    points = points[:, is_value] if is_value.any() else points
    squares = (points**2).sum(1)
    spread = shares @ (squares - shares @ squares) ** 2
    spikiness = np.sqrt(spread / (((points.T * shares) @ points) ** 2).sum())
    trend = np.linalg.solve(scaling, (block.is_ordered & (parts == 0)) * 1.0)
    scaled = block.with_codebook(codebook @ scaling, suffixes)
    return _ScaledBlock(scaled, shape, trend, spikiness, mean[varies], parts)


def _gains(variances: FloatVector, fourth_moments: FloatVector, *, whiten: bool) -> FloatVector:
    """The factor on each axis's variance, held back where a few rows carry that variance.

    Ordered blocks are whitened, so that a curve counts as much as a straight line. The components
    of a text or a vector keep their proportions.
    """
    largest = variances[-1]
    variances = np.maximum(variances, _CONSTANT * largest)
    gains = (1 + _WHITENING_FLOOR) / (variances + _WHITENING_FLOOR * largest)
    damping = np.maximum(_RARE * fourth_moments / variances**2, 1)
    return np.asarray((gains if whiten else 1 / largest) / damping)
