"""Blocks side by side: the coordinates of a whole row, and the map back to its columns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, cast

import numpy as np
from scipy import sparse

from hetmix._parse import is_dask
from hetmix._space.axes import AxesBlock
from hetmix._space.blocks import Block, cells_of
from hetmix._space.code import filled, rows_in_cache
from hetmix._table import Table
from hetmix._utils import (
    FloatMatrix,
    FloatVector,
    HetmixError,
    IntVector,
    check_memory,
    in_threads,
    spans,
)


@dataclass(frozen=True)
class Space:
    """The blocks of a table's features, whose coordinates are concatenated in order."""

    blocks: tuple[Block, ...]

    @property
    def columns(self) -> list[str]:
        """The features' names. A vector's name is not a column of the table."""
        return [block.column for block in self.blocks]

    @property
    def composed(self) -> list[AxesBlock]:
        """The blocks of principal axes, which stand for texts and vectors."""
        return [cast(AxesBlock, block) for block in self.blocks if block.has_axes]

    @property
    def width(self) -> int:
        return sum(block.width for block in self.blocks)

    @property
    def starts(self) -> IntVector:
        """Where each block's coordinates start, and where the last one's end."""
        return np.cumsum([0, *(block.width for block in self.blocks)])

    @property
    def slices(self) -> list[slice]:
        """Where each block's coordinates lie."""
        return [slice(start, stop) for start, stop in pairwise(self.starts.tolist())]

    @property
    def owners(self) -> IntVector:
        """For each coordinate, the position of its block."""
        return np.repeat(np.arange(len(self.blocks)), [block.width for block in self.blocks])

    def __iter__(self) -> Iterator[tuple[Block, slice]]:
        return zip(self.blocks, self.slices, strict=True)

    def names(self, rename: Mapping[str, str] | None = None) -> list[str]:
        rename = rename or {}
        return [rename.get(b.column, b.column) + s for b in self.blocks for s in b.suffixes]

    def sum_by_column(self, values: Any) -> Any:
        """Sum the rows of an array, one per coordinate, into one per column."""
        ones = np.ones(self.width)
        shape = (len(self.blocks), self.width)
        return sparse.csr_array((ones, (self.owners, np.arange(self.width))), shape) @ values

    def transform(self, table: Table) -> FloatMatrix:
        """The dense matrix of coordinates, of shape (n_rows, width)."""
        check_memory(
            8 * table.n_rows * self.width,
            f"A dense output of {table.n_rows:,} rows by {self.width:,} columns",
            "Pass sparse_output=True, lower max_categories, or transform the rows in parts.",
        )
        return filled(table, self.blocks, [part.start for part in self.slices], self.width)

    def transform_sparse(self, table: Table) -> sparse.csr_array:
        """The coordinates as a sparse matrix, built from a few rows at a time."""
        pieces = [table.take(rows) for rows in spans(table.n_rows, rows_in_cache(self.width))]
        parts = in_threads(lambda piece: sparse.csr_array(self.transform(piece)), pieces or [table])
        return sparse.vstack(list(parts), format="csr")

    def sums(self, table: Table) -> FloatVector:
        """The weighted sum of the rows' coordinates, a block and a few rows at a time."""

        def add(rows: slice) -> FloatVector:
            piece = table.take(rows)
            sums = np.empty(self.width)
            weights = piece.row_weights()
            for block, part in self:
                sums[part] = weights @ cells_of(block, piece)
            return sums

        return sum(in_threads(add, spans(table.n_rows, 16384)), np.zeros(self.width))

    def project(self, table: Table, matrix: FloatMatrix) -> FloatMatrix:
        """`transform(table) @ matrix`, without forming the matrix of coordinates."""
        n_outputs = matrix.shape[1]
        check_memory(
            8 * table.n_rows * n_outputs,
            f"An output of {table.n_rows:,} rows by {n_outputs:,} columns",
            "Ask for fewer components, or transform the rows in parts.",
        )
        blocks = [block.with_codebook(block.codebook @ matrix[part]) for block, part in self]
        return filled(table, blocks, [0] * len(blocks), n_outputs)

    def decode(self, coordinates: FloatMatrix, *, allow_missing: bool) -> dict[str, Any]:
        """Each column's nearest valid codes or numbers."""
        restored = (
            block.restore(coordinates[:, part], allow_missing=allow_missing) for block, part in self
        )
        return {name: values for inputs in restored for name, values in inputs.items()}


def as_coordinates(values: Any, width: int, *, as_given: bool = False) -> Any:
    """The input of `inverse_transform` as a validated float matrix.

    With `as_given`, sparse input stays sparse and NaN is allowed.
    """
    if is_dask(values):
        raise HetmixError("inverse_transform takes rows in memory. Call compute() on them.")
    try:
        if sparse.issparse(values):
            matrix = sparse.csr_array(values, dtype=np.float64, copy=True)
            matrix = matrix if as_given else matrix.toarray()
        else:
            matrix = np.asarray(values, np.float64)
    except (TypeError, ValueError):
        raise HetmixError("inverse_transform takes the numbers that transform gives.") from None
    if matrix.ndim != 2 or matrix.shape[1] != width:
        raise HetmixError(f"inverse_transform takes {width} columns, but got shape {matrix.shape}.")
    entries = matrix.data if sparse.issparse(matrix) else matrix
    if (np.isinf(entries) if as_given else ~np.isfinite(entries)).any():
        raise HetmixError("inverse_transform takes finite numbers, as transform gives.")
    return matrix
