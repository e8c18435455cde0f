"""Codes that look each row up in a sparse codebook, whose size is linear in the levels."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import murmurhash3_32

from hetmix._space import MISSING_SUFFIX, Code, add_rows, edges_reached, fixed
from hetmix._table import Table
from hetmix._utils import MISSING, UNSEEN, FloatMatrix, FloatVector, IntVector, Level, spans
from hetmix.encode._lookup_kernels import add_entries

# With more indicators than this, an imputed mean or NaN goes in the commonest level's column only.
# In all columns, it would make every such row of a sparse output dense.
_WIDE = 256
# Up to this width, adding a whole row is quicker than looking for its entries.
_NARROW = 8


@dataclass(frozen=True)
class LookupCode(Code):
    """A code that copies rows of a sparse `codebook`. The last two are unseen and missing."""

    codebook: Any

    @abstractmethod
    def rows(self, table: Table) -> IntVector:
        """The index into the codebook for each row of the table, non-negative and as int32."""

    def add_to(self, out: FloatMatrix, start: int, table: Table) -> None:
        rows = self.rows(table)
        book = self.codebook
        if self.width <= _NARROW:
            add_rows(out, start, fixed(rows), self._dense)
        else:
            add_entries(out, start, rows, book.indptr, book.indices, book.data)

    @cached_property
    def _dense(self) -> FloatMatrix:
        return np.asarray(self.codebook.toarray())

    def nearest(self, coordinates: Any) -> IntVector:
        """The nearest row of the codebook, or MISSING for a missing value or an unseen level."""
        coordinates = sparse.csr_array(coordinates)
        book = self.codebook
        n_levels = book.shape[0] - 2
        # Exact codewords are matched by a random projection. Only the others need distances.
        probe = np.random.default_rng(0).random(self.width)
        fingerprints, examples, rows = np.unique(coordinates @ probe, True, True)
        known, firsts = np.unique(book @ probe, return_index=True)
        places = np.minimum(np.searchsorted(known, fingerprints), len(known) - 1)
        nearest = firsts[places]
        others = np.flatnonzero(known[places] != fingerprints)

        has_indicator = (self.suffixes[-1] == MISSING_SUFFIX and book[-1, -1] == 1) or n_levels == 0
        options = np.append(np.arange(n_levels), np.full(int(has_indicator), n_levels + 1))
        codewords = book[options]
        squared_norms = codewords.multiply(codewords).sum(1)
        for chunk in spans(len(others), max(2**22 // len(options), 1)):
            products = (coordinates[examples[others[chunk]]] @ codewords.T).toarray()
            nearest[others[chunk]] = options[(squared_norms - 2 * products).argmin(1)]
        return np.where(nearest < n_levels, nearest, MISSING)[rows]


@dataclass(frozen=True)
class LevelCode(LookupCode):
    """The lookup code of a column of levels.

    `slots[code]` is a level's codebook row; the last two are for unseen and missing values.

    `typical[row]` is the row's most frequent level. It is None if codes do not tell levels apart.
    """

    slots: IntVector
    typical: IntVector | None

    def rows(self, table: Table) -> IntVector:
        return self.slots.take(table[self.column])

    def restore(self, coordinates: FloatMatrix, *, allow_missing: bool) -> dict[str, Any]:
        if self.typical is None:
            return {}
        return {self.column: np.append(self.typical, MISSING)[self.nearest(coordinates)]}


@dataclass(frozen=True)
class HashCode(LevelCode):
    """A level code in which unseen levels are hashed to buckets like any other."""

    def rows(self, table: Table) -> IntVector:
        rows = super().rows(table)
        is_new = table[self.column] == UNSEEN
        if is_new.any():
            cells = table.labels[self.column]
            new, places = np.unique(cells.codes[is_new], return_inverse=True)
            levels = [cells.values[code] for code in new.tolist()]
            rows[is_new] = buckets(levels, self.codebook.shape[0] - 2)[places]
        return rows


def buckets(levels: Sequence[Level], n_buckets: int) -> IntVector:
    """|MurmurHash3| of each level's spelling in UTF-8, modulo the number of buckets."""
    hashes = np.array([murmurhash3_32(str(level)) for level in levels], dtype=np.int64)
    return (np.abs(hashes) % n_buckets).astype(np.int32)


@dataclass(frozen=True)
class BinCode(LookupCode):
    """Bin b holds the numbers from `edges[b]` up to the next edge. The outer bins have no end."""

    edges: FloatVector

    def rows(self, table: Table) -> IntVector:
        values = table[self.column]
        bins = edges_reached(fixed(values), self.edges[1:-1].copy())
        return np.where(np.isnan(values), self.codebook.shape[0] - 1, bins).astype(np.int32)

    def restore(self, coordinates: FloatMatrix, *, allow_missing: bool) -> dict[str, Any]:
        middles = np.append(self.edges[:-1] / 2 + self.edges[1:] / 2, np.nan)
        return {self.column: middles[self.nearest(coordinates)]}


def completed(
    codebook: Any,
    suffixes: Sequence[str],
    sizes: FloatVector,
    *,
    has_missing: bool,
    handle_missing: str,
    unseen_is_zero: bool = False,
) -> tuple[tuple[str, ...], sparse.csr_array]:
    """The suffixes and the codebook, with rows added for an unseen level and a missing value.

    `sizes` are the weights of the codebook's rows. A sparse codebook is one of indicators, among
    which a missing value is simply one more level.
    """
    are_indicators = sparse.issparse(codebook)
    book = sparse.csr_array(codebook, dtype=np.float64)
    flagged = has_missing and handle_missing != "nan"
    if not suffixes and not flagged:  # a constant column keeps one output, which stays zero
        suffixes = [""]
        book = sparse.csr_array((len(sizes), 1))
    mean = sizes @ book / (sizes.sum() or 1)
    zeros = np.zeros(len(suffixes))
    is_filled = np.full(len(mean), True)
    if are_indicators and len(mean) > _WIDE:
        is_filled = np.arange(len(mean)) == mean.argmax()
    fill = mean if flagged or handle_missing == "impute" else np.nan
    if_missing = np.where(is_filled, fill, 0)
    unseen = zeros if unseen_is_zero else mean * is_filled
    last = sparse.csr_array(np.array([unseen, zeros if flagged and are_indicators else if_missing]))
    book = sparse.vstack([book, last], format="csr")
    if flagged:
        flag = sparse.csr_array(([1.0], ([len(sizes) + 1], [0])), shape=(len(sizes) + 2, 1))
        suffixes = [*suffixes, MISSING_SUFFIX]
        book = sparse.hstack([book, flag], format="csr")
    return tuple(suffixes), compact(book)


def compact(matrix: Any) -> sparse.csr_array:
    """The matrix with 32-bit indices, so that each kernel is compiled once."""
    matrix = sparse.csr_array(matrix)
    indices, pointers = (part.astype(np.int32) for part in (matrix.indices, matrix.indptr))
    return sparse.csr_array((matrix.data, indices, pointers), shape=matrix.shape)


def with_special_rows(slots: IntVector, n_slots: int, other: int | None = None) -> IntVector:
    """`slots`, then the rows for an unseen level, which may be `other`, and a missing value."""
    return np.append(slots, [n_slots if other is None else other, n_slots + 1]).astype(np.int32)
