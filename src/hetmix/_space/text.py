"""Texts and images as scores on a few axes: by default, principal components."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from hetmix._pretrained import Pretrained
from hetmix._space.axes import AxesBlock, principal_axes
from hetmix._space.sampled import Sampled
from hetmix._space.words import TermCounts, Vocabulary, folded, gram_counts, spaced, unit_rows
from hetmix._stream import Whole
from hetmix._table import Table
from hetmix._utils import MISSING, FloatMatrix, FloatVector, IntVector, spans

N_BUCKETS = 2**15
NGRAM_RANGE = (3, 4)
_TEXTS_AT_ONCE = 1024
# A column with more words per cell than this is prose, and is encoded by words rather than by
# character n-grams: a few misspelt words no longer hide its topic.
_PROSE = 15


class Reader(ABC):
    """The map from a text, or an image's path, to its scores."""

    @property
    @abstractmethod
    def n_axes(self) -> int: ...

    @abstractmethod
    def project(self, cells: Sequence[Any]) -> FloatMatrix:
        """The scores of one or more cells."""

    def scores(self, table: Table, name: str) -> FloatMatrix:
        """The scores of a column, of shape (n_rows, n_axes), with NaN for missing values."""
        cells, rows = distinct_cells(table, name)
        projected = [self.project(cells)] if cells else []
        return np.vstack([*projected, np.full(self.n_axes, np.nan)])[rows]


@dataclass(frozen=True)
class TextAxes(Reader):
    """Principal axes of the TF-IDF of hashed character n-grams. No text is stored.

    `rarities` are the inverse document frequencies. With `adds_spaces`, the n-grams of a script
    without spaces are its characters and their pairs.
    """

    ngram_range: tuple[int, int]
    rarities: FloatVector
    axes: FloatMatrix
    centre: FloatVector
    adds_spaces: bool = False

    @classmethod
    def fit(
        cls, name: str, data: Sampled, most: int, ngram_range: tuple[int, int] = NGRAM_RANGE
    ) -> "TextAxes":
        sample = data.present((name,))
        texts, rows = distinct_cells(sample, name)
        weights = np.bincount(rows, sample.row_weights(), len(texts))
        empty = sparse.csr_array((0, N_BUCKETS))
        adds_spaces = ngram_range == NGRAM_RANGE
        parts = _counts(texts, ngram_range, N_BUCKETS, adds_spaces)
        counts = sparse.vstack([empty, *parts], format="csr")
        frequencies = np.bincount(counts.indices, weights.repeat(np.diff(counts.indptr)), N_BUCKETS)
        # Unseen n-grams get an IDF of 0, so that they do not count in a row's norm.
        rarities = (1 + np.log((1 + weights.sum()) / (1 + frequencies))) * (frequencies > 0)
        used = np.flatnonzero(frequencies)
        mean, used_axes = principal_axes(_weighted(counts, rarities)[:, used], weights, most)
        axes = np.zeros((N_BUCKETS, used_axes.shape[1]))
        axes[used] = used_axes
        return cls(ngram_range, rarities, axes, mean @ used_axes, adds_spaces)

    @property
    def n_axes(self) -> int:
        return len(self.centre)

    def project(self, cells: Sequence[Any]) -> FloatMatrix:
        counts = _counts(cells, self.ngram_range, len(self.rarities), self.adds_spaces)
        return (
            np.vstack([_weighted(part, self.rarities) @ self.axes for part in counts]) - self.centre
        )


@dataclass(frozen=True)
class WordAxes(Reader):
    """Linear scores of a vocabulary's TF-IDF features: its first `len(axes)` features.

    The only text stored is the few `words` that matter most to a target. Word i occurs in the
    fraction `shares[i]` of the rows, and adds `effects[i]` to their scores on average.
    """

    vocabulary: Vocabulary
    axes: FloatMatrix
    centre: FloatVector
    words: tuple[str, ...] = ()
    effects: FloatMatrix | None = None
    shares: FloatVector | None = None

    @classmethod
    def fit(cls, cells: Sequence[Any], weights: FloatVector, most: int) -> "WordAxes":
        """The principal axes of the commonest terms, as in latent semantic analysis."""
        terms = TermCounts.of(cells)
        vocabulary = Vocabulary.fit(terms, weights, N_BUCKETS)
        texts, features = vocabulary.factors(terms)
        matrix = texts @ features[:, : len(vocabulary.keys)].astype(np.float64)
        mean, axes = principal_axes(matrix, weights, most)
        return cls(vocabulary, axes, mean @ axes)

    @property
    def n_axes(self) -> int:
        return len(self.centre)

    def project(self, cells: Sequence[Any]) -> FloatMatrix:
        parts = []
        for some in spans(len(cells), 16 * _TEXTS_AT_ONCE):
            texts, terms = self.vocabulary.factors(TermCounts.of(cells[some]))
            # Double precision keeps a text's scores from depending on the texts around it.
            parts.append(texts @ (terms[:, : len(self.axes)].astype(np.float64) @ self.axes))
        return np.vstack(parts) - self.centre


@dataclass(frozen=True)
class EmbeddingAxes(Reader):
    """Linear scores of a pretrained model's embedding, or the raw embedding if `axes` is None."""

    model: Pretrained
    axes: FloatMatrix | None
    centre: FloatVector

    @classmethod
    def fit(cls, name: str, data: Sampled, most: int | None, model: Pretrained) -> "EmbeddingAxes":
        sample = data.present((name,))
        cells, rows = distinct_cells(sample, name)
        if not cells:
            return cls(model, np.zeros((0, 1)), np.zeros(1))
        tables = data.rows.tables
        if isinstance(tables, Whole) and sample.n_rows < tables.value.n_rows:
            # All rows are needed next, so cache them now in one run, with one progress bar.
            model.embed(list(map(str, distinct_cells(tables.value, name)[0])))
        vectors = model.embed(list(map(str, cells))).astype(np.float64)
        weights = np.bincount(rows, sample.row_weights())
        if most is None:
            return cls(model, None, np.average(vectors, 0, weights))
        mean, axes = principal_axes(vectors, weights, most)
        return cls(model, axes, mean @ axes)

    @property
    def n_axes(self) -> int:
        return len(self.centre)

    def project(self, cells: Sequence[Any]) -> FloatMatrix:
        if self.axes is not None and not self.axes.any():
            return np.zeros((len(cells), self.n_axes))
        vectors = self.model.embed(list(map(str, cells))).astype(np.float64)
        return np.asarray(vectors if self.axes is None else vectors @ self.axes - self.centre)


@dataclass(frozen=True)
class TextBlock(AxesBlock):
    reader: Reader

    difference: ClassVar[str] = "differs in its wording"

    def values(self, table: Table) -> FloatMatrix:
        return self.reader.scores(table, self.column)

    def restore(self, coordinates: FloatMatrix, *, allow_missing: bool) -> dict[str, Any]:
        return {self.column: np.full(len(coordinates), MISSING)}


@dataclass(frozen=True)
class ImageBlock(TextBlock):
    difference: ClassVar[str] = "differs in what it shows"


def pretrained_for(name: str, data: Sampled) -> Pretrained | None:
    """The model that the schema names for a column."""
    schema = data.rows.layout.schema
    if name not in schema.models:
        return None
    return Pretrained.named(schema.models[name], name, "image" if name in schema.image else "text")


def principal_reader(name: str, data: Sampled, most: int) -> Reader:
    """A reader of a column's principal components.

    The inputs are the embedding if the schema names a model, words for prose, and character
    n-grams for short labels.
    """
    if (model := pretrained_for(name, data)) is not None:
        return EmbeddingAxes.fit(name, data, most, model)
    sample = data.present((name,))
    cells, rows = distinct_cells(sample, name)
    weights = np.bincount(rows, sample.row_weights(), len(cells))
    lengths = [len(text.split()) for text in spaced(list(map(str, cells)))]
    if weights @ lengths > _PROSE * weights.sum():
        return WordAxes.fit(cells, weights, most)
    return TextAxes.fit(name, data, most)


def distinct_cells(table: Table, name: str) -> tuple[list[Any], IntVector]:
    """A column's distinct cells, and each row's index among them, or -1 for a missing value."""
    cells = table.labels[name]
    used = np.unique(cells.codes[cells.codes != MISSING])
    rows = np.where(cells.codes == MISSING, MISSING, np.searchsorted(used, cells.codes))
    return [cells.values[code] for code in used.tolist()], rows


def _counts(
    cells: Sequence[Any], ngram_range: tuple[int, int], n_buckets: int, adds_spaces: bool
) -> Iterator[sparse.csr_array]:
    """N-gram counts of texts by buckets, in chunks. Case and whitespace are normalised."""
    for some in spans(len(cells), _TEXTS_AT_ONCE):
        texts = [folded(str(cell)) for cell in cells[some]]
        yield gram_counts(spaced(texts) if adds_spaces else texts, ngram_range, n_buckets)


def _weighted(counts: sparse.csr_array, rarities: FloatVector) -> sparse.csr_array:
    """Turn counts, in place, into TF-IDF rows: (1 + log count) × IDF, with unit norm."""
    counts.data = (1 + np.log(counts.data)) * rarities[counts.indices]
    return unit_rows(counts)
