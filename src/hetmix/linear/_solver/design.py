"""A table's coordinates as a matrix X, with a first column of ones, that is never formed.

A level or a number touches one or two rows of its block's codebook, so a product with X costs
the same for any number of bins. Narrow blocks are cheaper as plain columns, and are kept so.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from hetmix._space import Block, Space, cells_of, change_basis
from hetmix._table import Table
from hetmix._utils import FloatMatrix, FloatVector, IntMatrix, IntVector, run_in_threads, spans
from hetmix.linear._solver.design_kernels import add_pairs, gather, scatter

# A block is stored sparsely ("coded") if it has more than this many coordinates for each entry.
_WIDTH_PER_ENTRY = 3
# The Gram matrix is summed over chunks of about this many cells: 16 MiB.
_CELLS_AT_ONCE = 2**21
# From this many Gram matrices, it pays to form the column products that they share.
_MIN_TOGETHER = 10


def _n_entries(block: Block) -> int:
    """The codebook rows that one cell mixes, or 0 for a block that is kept as plain columns."""
    return block.n_entries if block.width > _WIDTH_PER_ENTRY * block.n_entries else 0


def is_plain(space: Space) -> bool:
    return not any(map(_n_entries, space.blocks))


def bytes_per_row(space: Space) -> int:
    return 8 + sum(12 * _n_entries(block) or 8 * block.width for block in space.blocks)


@dataclass(frozen=True)
class Design:
    """The design matrix, as dense narrow blocks and a sparse matrix B for the wide ones.

    `plain` has a row for the ones and for each narrow coordinate. B is stored as `places` and
    `shares` (see `design_kernels`), of which each block has `n_entries` columns. B has a column for
    each row of the wide blocks' codebooks.
    """

    space: Space
    n_entries: IntVector
    plain: FloatMatrix
    places: IntMatrix
    shares: FloatMatrix
    offset: FloatMatrix | None = None

    @classmethod
    def of(cls, space: Space, table: Table) -> "Design":
        n_entries = np.array([_n_entries(block) for block in space.blocks], dtype=np.intp)
        narrow = [block for block, n in zip(space.blocks, n_entries, strict=True) if n == 0]
        starts = np.cumsum([1, *(block.width for block in narrow)]).tolist()
        plain = np.empty((starts[-1], table.n_rows))
        plain[0] = 1

        def fill(part: slice) -> None:
            for block, start in zip(narrow[part], starts[part], strict=False):
                if block.width == 1:
                    plain[start] = 0
                    block.add_to(plain[start].reshape(-1, 1), 0, table)
                else:
                    plain[start : start + block.width] = cells_of(block, table).T

        n_at_once = max(_CELLS_AT_ONCE // max(table.n_rows, 1), 1)
        run_in_threads(fill, spans(len(narrow), n_at_once))
        shape = (int(n_entries.sum()), table.n_rows)
        places = np.zeros(shape, np.uint32)
        shares = np.ones(shape)
        for block, n, stop in zip(space.blocks, n_entries, np.cumsum(n_entries), strict=True):
            if n:
                block.locate(table[block.column], places[stop - n : stop], shares[stop - n : stop])
        places += _offsets(space, n_entries)[:, None]
        return cls(space, n_entries, plain, places.T.copy(), shares.T.copy())

    def select(self, blocks: IntVector) -> "Design":
        """The design of some blocks, given by their rising positions."""
        if len(blocks) == len(self.space.blocks):
            return self
        is_kept = np.bincount(blocks, None, len(self.space.blocks)) > 0
        rows = np.append(True, is_kept[self.space.owners])[~self._is_coded]
        entries = np.repeat(is_kept, self.n_entries)
        space = Space(tuple(self.space.blocks[index] for index in blocks))
        n_entries = self.n_entries[blocks]
        places = self.places.compress(entries, 1)
        places -= _offsets(self.space, self.n_entries)[entries] - _offsets(space, n_entries)
        return Design(space, n_entries, self.plain[rows], places, self.shares.compress(entries, 1))

    def times(self, theta: FloatMatrix) -> FloatMatrix:
        """X θ, plus any `offset`."""
        out = np.ascontiguousarray((theta[~self._is_coded].T @ self.plain).T)
        if self._codebooks:
            gather(out, self.places, self.shares, self._change @ theta[self._is_coded])
        return out if self.offset is None else out + self.offset

    def transposed_times(self, rows: FloatMatrix) -> FloatMatrix:
        """Xᵀ rows"""
        out = np.empty((len(self._is_coded), rows.shape[1]))
        out[~self._is_coded] = self.plain @ rows
        if self._codebooks:
            sums = np.zeros((self._change.shape[0], rows.shape[1]))
            scatter(sums, self.places, self.shares, np.ascontiguousarray(rows))
            out[self._is_coded] = self._change_back @ sums
        return out

    def gram(self, weights: FloatVector | None) -> FloatMatrix:
        """Xᵀ diag(weights) X, for weights of at least 0."""
        basic = self._basic_gram(weights)
        return change_basis(basic, self._maps) if self._codebooks else basic

    def grams(self, weights: FloatMatrix) -> np.ndarray:
        """The `gram` of each row of `weights`."""
        size = len(self.plain)
        if self._codebooks or len(weights) < _MIN_TOGETHER:
            basic = np.array(list(map(self._basic_gram, weights)))
            return change_basis(basic, self._maps) if self._codebooks else basic
        grams = np.empty((len(weights), size, size))
        for a in range(size):
            grams[:, a, a:] = grams[:, a:, a] = weights @ (self.plain[a:] * self.plain[a]).T
        return grams

    def _basic_gram(self, weights: FloatVector | None) -> FloatMatrix:
        """The Gram matrix of [B, plain columns]. If B has columns, only its lower triangle."""
        n_plain, n_rows = self.plain.shape
        n_basis = sum(map(len, self._codebooks))
        corner = np.zeros((n_plain, n_plain))
        side = np.zeros((n_basis, n_plain))
        for rows in spans(n_rows, max(_CELLS_AT_ONCE // n_plain, 2 * n_plain)):
            piece = self.plain[:, rows]
            # BLAS does half the work for the product of one array with its own transpose.
            rooted = piece if weights is None else piece * np.sqrt(weights[rows])
            corner += rooted @ rooted.T
            if n_basis:
                weighted = piece if weights is None else piece * weights[rows]
                scatter(side, self.places[rows], self.shares[rows], weighted.T.copy())
        if not n_basis:
            return corner
        lower = np.zeros((n_basis + n_plain, n_basis + n_plain))
        add_pairs(lower, self.places, self.shares, np.ones(n_rows) if weights is None else weights)
        lower[n_basis:, :n_basis] = side.T
        lower[n_basis:, n_basis:] = np.tril(corner)
        return lower

    @cached_property
    def _maps(self) -> list[tuple[int, FloatMatrix]]:
        """The change of basis from [B, plain columns] to X, as (first column, matrix) pairs."""
        coded = 0
        plain = sum(map(len, self._codebooks)) + 1
        maps: list[tuple[int, FloatMatrix]] = [(plain - 1, np.eye(1))]
        for block, n in zip(self.space.blocks, self.n_entries, strict=True):
            if n:
                maps.append((coded, block.codebook))
                coded += len(block.codebook)
            else:
                maps.append((plain, np.eye(block.width)))
                plain += block.width
        return maps

    @cached_property
    def _is_coded(self) -> Any:
        return np.append(False, self.n_entries[self.space.owners] > 0)

    @cached_property
    def _codebooks(self) -> list[FloatMatrix]:
        return [self.space.blocks[index].codebook for index in np.flatnonzero(self.n_entries)]

    @cached_property
    def _change(self) -> sparse.csr_array:
        """The block-diagonal matrix of the codebooks, which maps B to the coded coordinates."""
        return sparse.csr_array(sparse.block_diag(self._codebooks, format="csr"))

    @cached_property
    def _change_back(self) -> sparse.csr_array:
        return sparse.csr_array(self._change.T)


def _offsets(space: Space, n_entries: IntVector) -> IntVector:
    """For each entry, the column of B at which its block starts."""
    sizes = np.array([len(block.codebook) for block in space.blocks]) * (n_entries > 0)
    return np.repeat(np.cumsum(sizes) - sizes, n_entries).astype(np.uint32)
