"""A table's coordinates as a matrix X, with a first column of ones, that is never formed.

A level or a number touches one or two rows of its block's codebook, so a product with X costs
the same for any number of bins. Narrow blocks are cheaper as plain columns, and are kept so.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
from scipy import sparse

from hetmix._space import Block, Space, cells_of, change_basis
from hetmix._table import Table
from hetmix._utils import (
    FloatMatrix,
    FloatVector,
    IntMatrix,
    IntVector,
    in_threads,
    run_in_threads,
    spans,
)
from hetmix.linear._solver.design_kernels import add_pairs, gather, scatter

# A block is stored sparsely ("coded") if it has more than this many coordinates for each entry.
_WIDTH_PER_ENTRY = 3
# The Gram matrix is summed over chunks of about this many cells: 16 MiB.
_CELLS_AT_ONCE = 2**21
# From this many Gram matrices, it pays to form the column products that they share.
_MIN_TOGETHER = 10
# Rows are located this many at a time, so that they are transposed in the CPU cache.
_ROWS_LOCATED = 2**14
# Threads share a taller design in pieces of at most this many rows.
_ROWS_PER_THREAD = 2**17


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
    each row of the wide blocks' codebooks. With `n_sketched`, the first Hessian is estimated from
    so many rows, which suits only coordinates that most rows share.
    """

    space: Space
    n_entries: IntVector
    plain: FloatMatrix
    places: IntMatrix
    shares: FloatMatrix
    offset: FloatMatrix | None = None
    n_sketched: int | None = None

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
        return cls(space, n_entries, plain, *_located(space, n_entries, table))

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

    def take(self, rows: IntVector) -> "Design":
        """The design of some rows, without an offset."""
        plain = self.plain.take(rows, 1)
        return Design(self.space, self.n_entries, plain, self.places[rows], self.shares[rows])

    def times(self, theta: FloatMatrix) -> FloatMatrix:
        """X θ, plus any `offset`."""
        out = np.ascontiguousarray((theta[~self._is_coded].T @ self.plain).T)
        if self._codebooks:
            table = self._change @ theta[self._is_coded]

            def add(rows: slice) -> None:
                gather(out[rows], self.places[rows], self.shares[rows], table)

            run_in_threads(add, self._pieces)
        return out if self.offset is None else out + self.offset

    def transposed_times(self, values: FloatMatrix) -> FloatMatrix:
        """Xᵀ values"""

        def coded_sums(rows: slice) -> FloatMatrix:
            sums = np.zeros((self._change.shape[0], values.shape[1]))
            scatter(sums, self.places[rows], self.shares[rows], np.ascontiguousarray(values[rows]))
            return sums

        out = np.empty((len(self._is_coded), values.shape[1]))
        out[~self._is_coded] = self.plain @ values
        if self._codebooks:
            out[self._is_coded] = self._change_back @ self._summed(coded_sums)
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

    def _summed(self, part: Callable[[slice], FloatMatrix]) -> FloatMatrix:
        """The sum of `part` over the pieces of the rows, in their order."""
        return reduce(operator.iadd, in_threads(part, self._pieces))

    def _basic_gram(self, weights: FloatVector | None) -> FloatMatrix:
        """The Gram matrix of [B, plain columns]. If B has columns, only its lower triangle."""

        def of_piece(rows: slice) -> FloatMatrix:
            piece = self.plain[:, rows], self.places[rows], self.shares[rows]
            return _lower_gram(*piece, n_basis, None if weights is None else weights[rows])

        n_basis = sum(map(len, self._codebooks))
        return self._summed(of_piece)

    @cached_property
    def _pieces(self) -> list[slice]:
        n_rows = len(self.places)
        n_pieces = -(-n_rows // _ROWS_PER_THREAD)
        return spans(n_rows, -(-n_rows // n_pieces)) if n_rows else [slice(0, 0)]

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


def _located(space: Space, n_entries: IntVector, table: Table) -> tuple[IntMatrix, FloatMatrix]:
    """The `places` and `shares` of the blocks that have entries."""
    width = int(n_entries.sum())
    places = np.empty((table.n_rows, width), np.uint32)
    shares = np.empty((table.n_rows, width))
    offsets = _offsets(space, n_entries)[:, None]

    def locate(rows: slice) -> None:
        by_entry = np.zeros((width, rows.stop - rows.start), np.uint32)
        entry_shares = np.ones(by_entry.shape)
        for block, n, stop in zip(space.blocks, n_entries, np.cumsum(n_entries), strict=True):
            if n:
                entries = slice(stop - n, stop)
                block.locate(table[block.column][rows], by_entry[entries], entry_shares[entries])
        by_entry += offsets
        places[rows] = by_entry.T
        shares[rows] = entry_shares.T

    run_in_threads(locate, spans(table.n_rows, _ROWS_LOCATED) if width else ())
    return places, shares


def _lower_gram(
    plain: FloatMatrix, places: IntMatrix, shares: FloatMatrix, n_basis: int, weights: Any
) -> FloatMatrix:
    """`Design._basic_gram` of some rows, where B has `n_basis` columns."""
    n_plain, n_rows = plain.shape
    corner = np.zeros((n_plain, n_plain))
    side = np.zeros((n_basis, n_plain))
    for rows in spans(n_rows, max(_CELLS_AT_ONCE // n_plain, 2 * n_plain)):
        piece = plain[:, rows]
        # BLAS does half the work for the product of one array with its own transpose.
        rooted = piece if weights is None else piece * np.sqrt(weights[rows])
        corner += rooted @ rooted.T
        if n_basis:
            weighted = piece if weights is None else piece * weights[rows]
            scatter(side, places[rows], shares[rows], weighted.T.copy())
    if not n_basis:
        return corner
    lower = np.zeros((n_basis + n_plain, n_basis + n_plain))
    add_pairs(lower, places, shares, np.ones(n_rows) if weights is None else weights)
    lower[n_basis:, :n_basis] = side.T
    lower[n_basis:, n_basis:] = np.tril(corner)
    return lower


def _offsets(space: Space, n_entries: IntVector) -> IntVector:
    """For each entry, the column of B at which its block starts."""
    sizes = np.array([len(block.codebook) for block in space.blocks]) * (n_entries > 0)
    return np.repeat(np.cumsum(sizes) - sizes, n_entries).astype(np.uint32)
