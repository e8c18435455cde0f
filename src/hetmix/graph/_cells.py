"""Discretise each column into a few cells (bins or levels), with distances between them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, singledispatch
from typing import Any, NamedTuple, cast

import numpy as np

from hetmix._space import AxesBlock, Block, LevelBlock, Space, edges_reached, fixed
from hetmix._stream import Distribution, Stream
from hetmix._table import Table, TrainingData
from hetmix._utils import (
    MISSING,
    UNSEEN,
    FloatMatrix,
    FloatVector,
    IntMatrix,
    IntVector,
    in_threads,
    run_in_threads,
    spans,
)
from hetmix.graph._table_kernels import add_by_cell

# A cell is stored in a byte, and one is for missing values.
MAX_BINS = 255


class CellTrees(NamedTuple):
    """The cells of all columns, end to end. Column j has those from `starts[j]` on.

    A column's cells form a tree, along which mass is moved. Levels and the missing value hang from
    the root by an edge of length 1/2. Bins form a chain, as far apart as their mean ranks, with the
    median bin at the root. `parents` and `order` (children first) count within the column, and -1
    is the root. `below` is the share of the rows in a cell and under it.

    `ranks` are the bins' standardised mean ranks, and `means` a cell's mean of the centred nodes.
    `cell_overlap` and `branch_overlap` are, for each column, how much the correlation between
    its cells, or between its branches, inflates the variance of a sum over them.
    """

    starts: IntVector
    shares: FloatVector
    parents: IntVector
    order: IntVector
    lengths: FloatVector
    below: FloatVector
    ranks: FloatVector
    cell_overlap: FloatVector
    branch_overlap: FloatVector
    means: FloatMatrix


@dataclass(frozen=True)
class CellCodes:
    """A batch as cells: `codes[j, i]` is the cell of row i in column j."""

    codes: IntMatrix
    weights: FloatVector | None


@dataclass(frozen=True)
class _Cutter:
    """Maps a block's values to one of `size` cells. The first `n_ranked` are ordered bins."""

    block: Block
    size: int
    cell_of: Callable[[Any], IntVector]
    n_ranked: int = 0

    def __call__(self, values: Any) -> IntVector:
        """Each value's cell. A missing one, coded as -1 or beyond the end, gets the last."""
        return np.minimum(self.cell_of(values).astype(np.uint8), self.size - 1)


@dataclass(frozen=True)
class _CellSums:
    """For each cell, the weight of its rows and then their weighted nodes."""

    values: FloatMatrix

    def merge(self, other: "_CellSums") -> "_CellSums":
        return _CellSums(self.values + other.values)


def fit_cells(rows: TrainingData, space: Space, n_bins: int) -> tuple[CellTrees, Stream[CellCodes]]:
    """The cells of each block of `space`, and the rows in terms of them."""
    cutters = [_cutter(block, rows, n_bins) for block in space.blocks]
    starts = np.cumsum([0, *(cutter.size for cutter in cutters)])
    both = rows.tables.map(lambda table: (table, _code(table, cutters)))
    sums = both.reduce(lambda pair: _sum_cells(*pair, cutters, starts)).values
    masses = sums[:, 0]
    shares = masses / masses[: starts[1]].sum()
    trees = [
        _tree(shares[start : start + cutter.size], cutter.n_ranked)
        for start, cutter in zip(starts, cutters, strict=False)
    ]
    means = sums[:, 1:] / np.where(masses > 0, masses, 1)[:, None]
    column_means = np.add.reduceat(means * shares[:, None], starts[:-1])
    means -= column_means.repeat(np.diff(starts), axis=0)
    cells = CellTrees(starts, shares, *map(np.hstack, zip(*trees, strict=True)), means)  # type: ignore[call-arg]
    return cells, both.map(lambda pair: pair[1])


@singledispatch
def _cutter(block: Block, rows: TrainingData, n_bins: int) -> _Cutter:
    """The discretisation of a block. By default, bins of similar weight."""
    cuts = rank_cuts(rows.distributions[block.column], n_bins)
    return _Cutter(block, len(cuts) + 1 + block.has_missing, partial(_bins, cuts), len(cuts) + 1)


@_cutter.register
def _(block: LevelBlock, rows: TrainingData, n_bins: int) -> _Cutter:
    if block.is_ordered:
        return _cutter.dispatch(Block)(block, rows, n_bins)
    return _Cutter(block, max(len(block.typical) + block.has_missing, 1), block.rows)


@_cutter.register
def _(block: AxesBlock, rows: TrainingData, n_bins: int) -> _Cutter:
    n_axes = min(len(block.low), n_bins.bit_length() - 1)
    return _Cutter(block, 2**n_axes + block.has_missing, partial(_orthants, n_axes))


def _orthants(n_axes: int, scores: FloatMatrix) -> IntVector:
    """A text's or a vector's cell: the side of the mean that it is on, along its leading axes."""
    sides = (scores[:, :n_axes] > 1e-9) @ 2 ** np.arange(n_axes)
    return np.where(np.isnan(scores[:, 0]), MISSING, sides)


def _bins(cuts: FloatVector, values: Any) -> IntVector:
    is_missing = np.isnan(values) if values.dtype.kind == "f" else values == MISSING
    # A value on a cut is in the lower bin.
    bins = edges_reached(fixed(np.asarray(values, np.float64)), np.nextafter(cuts, np.inf))
    return np.where(is_missing, MISSING, bins)


def rank_cuts(distribution: Distribution, n_bins: int) -> FloatVector:
    """Cuts between up to `n_bins` bins of similar weight. A value goes by its mean rank."""
    occurs = distribution.weights > 0
    values = distribution.values[occurs]
    weights = distribution.weights[occurs]
    bins = np.arange(len(values))
    if len(values) > n_bins:
        bins = np.floor(np.round((np.cumsum(weights) - weights / 2) / weights.sum() * n_bins, 9))
    last = np.flatnonzero(np.diff(np.minimum(bins, n_bins - 1)))
    middles = values[last] / 2 + values[last + 1] / 2
    return np.where(middles < values[last + 1], middles, values[last])


def _code(table: Table, cutters: list[_Cutter]) -> CellCodes:
    codes = np.empty((len(cutters), table.n_rows), np.uint8)

    def fill(index: int) -> None:
        cutter = cutters[index]
        codes[index] = cutter(cutter.block.values(table))

    run_in_threads(fill, range(len(cutters)), worth=table.is_large)
    return CellCodes(codes, None if table.weights is None else table.weights.copy())


def _sum_cells(
    table: Table, coded: CellCodes, cutters: list[_Cutter], starts: IntVector
) -> _CellSums:
    """Each cell's total row weight and weighted sum of nodes, over one batch."""
    sums = np.zeros((starts[-1], 1 + max(cutter.block.width for cutter in cutters)))
    pieces = [(span, table.take(span)) for span in spans(table.n_rows, 16384)]

    def column_sums(index: int) -> FloatMatrix:
        block = cutters[index].block
        size = cutters[index].size
        total = np.zeros((size, 1 + block.width))
        if block.has_levels:  # the rows of one level share their cell and their nodes
            weights = np.bincount(table[block.column] - UNSEEN, table.weights) * 1.0
            levels = np.arange(len(weights), dtype=np.int32) + UNSEEN
            nodes = np.ones((len(levels), 1 + block.width))
            nodes[:, 1:] = block.codebook[cast(LevelBlock, block).rows(levels)]
            add_by_cell(total, cutters[index](levels), nodes, weights)
            return total
        for span, piece in pieces:
            nodes = np.zeros((piece.n_rows, 1 + block.width))
            nodes[:, 0] = 1
            block.add_to(nodes, 1, piece)
            add_by_cell(total, coded.codes[index, span], nodes, piece.row_weights().copy())
        return total

    parts = in_threads(column_sums, range(len(cutters)), worth=table.is_large)
    for start, part in zip(starts, parts, strict=False):
        sums[start : start + len(part), : part.shape[1]] = part
    return _CellSums(sums)


def _tree(shares: FloatVector, n_ranked: int) -> tuple[FloatVector | float, ...]:
    """One column's part of `CellTrees`, from `parents` to `branch_overlap`."""
    size = len(shares)
    place = np.arange(n_ranked)
    parents = np.full(size, -1)
    lengths = np.full(size, 0.5)
    ranks = np.zeros(size)
    inside = np.eye(size)
    depths = np.zeros(size)
    present = shares[:n_ranked].sum()
    if present > 0:
        ranked = shares[:n_ranked] / present
        middles = np.cumsum(ranked) - ranked / 2
        median = int(np.searchsorted(np.cumsum(ranked), 0.5 - 1e-9))
        side = np.sign(place - median)
        lengths[:n_ranked] = np.abs(middles - middles[place - side])
        parents[:n_ranked] = np.where(side, place - side, -1)
        depths[:n_ranked] = np.abs(place - median)
        inside[:n_ranked, :n_ranked] = side[:, None] * (place - place[:, None]) >= 0
        ranks[:n_ranked] = middles - 0.5
        ranks /= np.sqrt(shares @ ranks**2) or 1
    order = np.argsort(-depths, kind="stable")
    overlaps = _overlap(np.eye(size), shares, np.ones(size)), _overlap(inside, shares, lengths)
    return parents, order, lengths, inside @ shares, ranks, *overlaps


def _overlap(inside: FloatMatrix, shares: FloatVector, lengths: FloatVector) -> float:
    """Var Σ l_e |Z_e| over Σ Var l_e |Z_e|, for Gaussians that covary as these sets of cells do.

    The correlation of |Z| and |Z'| is taken as the square of theirs, which is an upper bound.
    """
    below = inside @ shares
    covariance = (inside * shares) @ inside.T - np.outer(below, below)
    variances = np.maximum(covariance.diagonal(), 0) * (lengths > 0)
    scaled = np.where(variances > 1e-14, lengths / np.sqrt(variances + 1e-300), 0)
    return max(float(scaled @ covariance**2 @ scaled / (lengths**2 @ variances + 1e-300)), 1)
