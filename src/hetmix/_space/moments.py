"""The mean and covariance of a space's coordinates, in one pass over the rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import cast

import numpy as np

from hetmix._space.blocks import LevelBlock
from hetmix._space.code import rows_in_cache
from hetmix._space.kernels import add_level_products
from hetmix._space.space import Space
from hetmix._stream import merge_all
from hetmix._table import Table
from hetmix._utils import FloatMatrix, FloatVector, in_threads, spans

# Up to this width, a block of levels is cheaper in a dense product than by co-occurrence counts.
_NARROW = 3
# Up to this many rows every block is dense, since converting counts to coordinates has a cost.
_SHORT = 500
# Rows of a square matrix updated at a time, to stay in the cache and avoid a full copy.
_BAND = 64


@dataclass(frozen=True)
class Moments:
    """XᵀWX, where X is a column of ones followed by the coordinates."""

    gram: FloatMatrix

    @classmethod
    def of(cls, space: Space, table: Table) -> "Moments":
        for block in space.blocks:
            block.prepare(table)
        layout = _GramLayout(space, _NARROW if table.n_rows > _SHORT else space.width)
        # A wide table has one large product, which BLAS spreads over the cores by itself.
        pieces = spans(table.n_rows, 65536 if layout.size <= 1024 else max(table.n_rows, 1))
        sums = in_threads(lambda rows: cls(layout.gram(table.take(rows))), pieces or [slice(0, 0)])
        return cls(layout.to_coordinates(merge_all(sums).gram))

    def merge(self, other: "Moments") -> "Moments":
        return Moments(self.gram + other.gram)

    @property
    def mean(self) -> FloatVector:
        return np.asarray(self.gram[0, 1:] / self.gram[0, 0])

    @property
    def covariance(self) -> FloatMatrix:
        covariance = self.gram[1:, 1:] / self.gram[0, 0]
        mean = self.mean
        for band in spans(len(mean), _BAND):
            covariance[band] -= np.outer(mean[band], mean)
        return np.asarray(covariance)


class _GramLayout:
    """The columns in which XᵀWX is accumulated: ones, dense blocks, then one-hot wide blocks."""

    def __init__(self, space: Space, narrow: int) -> None:
        self.space = space
        self.coded = [
            cast(LevelBlock, b) for b in space.blocks if b.has_levels and b.width > narrow
        ]
        counted = {block.column for block in self.coded}
        self.dense = [block for block in space.blocks if block.column not in counted]
        sizes = [1, *(b.width for b in self.dense), *(len(b.codebook) for b in self.coded)]
        names = [block.column for block in (*self.dense, *self.coded)]
        self.starts = dict(zip(names, np.cumsum(sizes).tolist(), strict=False))
        self.n_dense = 1 + sum(block.width for block in self.dense)
        self.size = sum(sizes)

    def gram(self, table: Table) -> FloatMatrix:
        gram = np.zeros((self.size, self.size))
        for rows in spans(table.n_rows, max(rows_in_cache(self.n_dense), self.n_dense)):
            piece = table.take(rows)
            dense = np.zeros((piece.n_rows, self.n_dense))
            weights = piece.row_weights().copy()
            dense[:, 0] = 1
            for block in self.dense:
                block.add_to(dense, self.starts[block.column], piece)
            if self.coded:
                places = [b.rows(piece[b.column]) + self.starts[b.column] for b in self.coded]
                add_level_products(gram, np.stack(places).view(np.uint32), dense, weights)
            if piece.weights is not None:
                dense *= np.sqrt(weights)[:, None]
            gram[: self.n_dense, : self.n_dense] += dense.T @ dense
        return gram

    def to_coordinates(self, gram: FloatMatrix) -> FloatMatrix:
        """The Gram matrix converted from this layout to the space's coordinates."""
        if not self.coded:
            return gram
        counted = {block.column for block in self.coded}
        maps = [
            (self.starts[b.column], b.codebook if b.column in counted else np.eye(b.width))
            for b in self.space.blocks
        ]
        gram[: self.n_dense, : self.n_dense] *= np.tri(self.n_dense)
        return change_basis(gram, [(0, np.eye(1)), *maps])


def change_basis(lower: FloatMatrix, maps: Sequence[tuple[int, FloatMatrix]]) -> FloatMatrix:
    """CᵀSC, from the lower triangle of a symmetric S, which it overwrites. S may be a stack.

    C is block-sparse. Each of the `maps` gives its next few columns, as (first nonzero row, the
    entries from that row on).
    """
    *stack, size, _ = lower.shape
    diagonal = np.arange(size)
    lower[..., diagonal, diagonal] /= 2
    bounds = np.cumsum([0, *(entries.shape[1] for _, entries in maps)]).tolist()
    half = np.zeros((*stack, bounds[-1], size))
    out = np.empty((*stack, bounds[-1], bounds[-1]))
    for (start, entries), (low, high) in zip(maps, pairwise(bounds), strict=True):
        stop = start + len(entries)
        np.matmul(entries.T, lower[..., start:stop, :stop], out=half[..., low:high, :stop])
    transposed = half.swapaxes(-1, -2)
    for (start, entries), (low, high) in zip(maps, pairwise(bounds), strict=True):
        np.matmul(
            entries.T, transposed[..., start : start + len(entries), :], out=out[..., low:high, :]
        )
    return add_transpose(out)


def add_transpose(matrix: FloatMatrix) -> FloatMatrix:
    """M + Mᵀ, computed in place."""
    transposed = matrix.swapaxes(-1, -2)
    for band in spans(matrix.shape[-1], _BAND):
        part = ..., band, slice(band.stop)
        matrix[part] = transposed[part] = matrix[part] + transposed[part]
    return matrix
