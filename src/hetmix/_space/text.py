"""Free text as principal components of its hashed character n-grams."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from hetmix._space.axes import AxesBlock, principal_axes, unit_range
from hetmix._space.ngram_kernels import count_grams
from hetmix._space.sampled import Sampled
from hetmix._table import Table
from hetmix._utils import MISSING, FloatMatrix, FloatVector, IntVector, spans

N_BUCKETS = 2**15
NGRAM_RANGE = (3, 4)
_TEXTS_AT_ONCE = 1024


@dataclass(frozen=True)
class TextAxes:
    """The map from a text to its scores. It holds statistics of hashes, and no text."""

    ngram_range: tuple[int, int]
    rarities: FloatVector
    axes: FloatMatrix
    centre: FloatVector

    @classmethod
    def fit(
        cls, name: str, data: Sampled, most: int, ngram_range: tuple[int, int] = NGRAM_RANGE
    ) -> "TextAxes":
        sample = data.present((name,))
        texts, rows = _distinct(sample, name)
        weights = np.bincount(rows, sample.row_weights(), len(texts))
        empty = sparse.csr_array((0, N_BUCKETS))
        counts = sparse.vstack([empty, *gram_counts(texts, ngram_range, N_BUCKETS)], format="csr")
        holders = np.bincount(counts.indices, weights.repeat(np.diff(counts.indptr)), N_BUCKETS)
        # An n-gram that fitting did not see says nothing, and so must not dilute the others.
        rarities = (1 + np.log((1 + weights.sum()) / (1 + holders))) * (holders > 0)
        used = np.flatnonzero(holders)
        mean, found = principal_axes(_weighted(counts, rarities)[:, used], weights, most)
        axes = np.zeros((N_BUCKETS, found.shape[1]))
        axes[used] = found
        return cls(ngram_range, rarities, axes, mean @ found)

    def scores(self, table: Table, name: str) -> FloatMatrix:
        """Of shape (n_rows, n_axes), with NaN for missing values."""
        texts, rows = _distinct(table, name)
        counts = gram_counts(texts, self.ngram_range, len(self.rarities))
        parts = [_weighted(part, self.rarities) @ self.axes - self.centre for part in counts]
        return np.vstack([*parts, np.full(len(self.centre), np.nan)])[rows]


@dataclass(frozen=True)
class TextBlock(AxesBlock):
    reader: TextAxes

    difference: ClassVar[str] = "differs in its wording"

    def values(self, table: Table) -> FloatMatrix:
        return self.reader.scores(table, self.column)

    def restore(self, coordinates: FloatMatrix, *, allow_missing: bool) -> dict[str, Any]:
        return {self.column: np.full(len(coordinates), MISSING)}


def text_block(name: str, data: Sampled, most: int) -> TextBlock:
    reader = TextAxes.fit(name, data, most)
    scores = reader.scores(data.present((name,)), name)
    return data.with_missing_values(TextBlock(name, **unit_range(scores), reader=reader))


def gram_counts(
    texts: Sequence[str], ngram_range: tuple[int, int], n_buckets: int
) -> Iterator[sparse.csr_array]:
    """Counts of texts by buckets, some texts at a time. Case and kinds of space do not matter."""
    for some in spans(len(texts), _TEXTS_AT_ONCE):
        folded = (unicodedata.normalize("NFKC", text).casefold() for text in texts[some])
        # The outer spaces let n-grams mark the start of the first word and the end of the last.
        spaced = [f" {' '.join(text.split())} " for text in folded]
        characters = np.frombuffer("".join(spaced).encode("utf-32-le"), "<u4")
        bounds = np.cumsum([0, *map(len, spaced)])
        parts = count_grams(characters, bounds, *ngram_range, n_buckets)
        yield sparse.csr_array(parts, shape=(len(spaced), n_buckets))


def _distinct(table: Table, name: str) -> tuple[list[str], IntVector]:
    """The texts that occur, and each row's place among them, or -1 for a missing value."""
    cells = table.labels[name]
    used = np.unique(cells.codes[cells.codes != MISSING])
    rows = np.where(cells.codes == MISSING, MISSING, np.searchsorted(used, cells.codes))
    return [str(cells.values[code]) for code in used.tolist()], rows


def _weighted(counts: sparse.csr_array, rarities: FloatVector) -> sparse.csr_array:
    """Turn counts, in place, into rows of (1 + log count) × rarity that have length 1."""
    counts.data = (1 + np.log(counts.data)) * rarities[counts.indices]
    squares = sparse.csr_array((counts.data**2, counts.indices, counts.indptr), counts.shape)
    lengths = np.sqrt(squares @ np.ones(len(rarities)))
    counts.data /= np.where(lengths > 0, lengths, 1).repeat(np.diff(counts.indptr))
    return counts
