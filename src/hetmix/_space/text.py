"""Texts and images as scores on a few axes: by default, principal components."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import sparse

from hetmix._parse import Labels
from hetmix._pretrained import Pretrained
from hetmix._space.axes import AxesBlock, principal_axes
from hetmix._space.sampled import Sampled
from hetmix._space.words import TermCounts, Vocabulary, folded, gram_counts, spaced, unit_rows
from hetmix._stream import Whole
from hetmix._table import Table
from hetmix._utils import MISSING, BoolArray, FloatMatrix, FloatVector, IntVector, in_threads, spans

N_BUCKETS = 2**15
NGRAM_RANGE = (3, 4)
_TEXTS_AT_ONCE = 1024
_TEXTS_PER_TASK = 16_384
# A column with more words per cell than this is prose, and is encoded by words rather than by
# character n-grams: a few misspelt words no longer hide its topic.
_PROSE = 15
# A fit passes over the rows several times, so a column caches its texts' scores: up to this many
# (256 MB) for each of its last two readers.
_MAX_CACHED = 2**25
_N_CACHED_READERS = 2


class _CachedScores(NamedTuple):
    """The `scores` of those `values` that are known so far. The last is a missing value's."""

    reader: "Reader"
    values: Sequence[Any]
    scores: FloatMatrix
    is_known: BoolArray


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
        cells = table.labels[name]
        if not self._may_cache(cells):
            values, codes = distinct_cells(table, name)
            cells = Labels(codes, values)
        return self._scores_by_value(cells).take(cells.codes, axis=0)

    def prepare(self, table: Table, name: str) -> None:
        """Cache a column's scores, so that its pieces need only look them up."""
        if self._may_cache(table.labels[name]):
            self._scores_by_value(table.labels[name])

    def _may_cache(self, cells: Labels) -> bool:
        return len(cells.values) * self.n_axes <= _MAX_CACHED

    def _scores_by_value(self, cells: Labels) -> FloatMatrix:
        """A row for each value and then for a missing one. Unused values' rows may be unset."""
        cached = cells.cache.get(id(self))
        if cached is None or cached.values is not cells.values:
            size = len(cells.values) + 1
            scores = np.empty((size, self.n_axes))
            scores[MISSING] = np.nan
            cached = _CachedScores(self, cells.values, scores, np.arange(size) == size - 1)
            cells.cache[id(self)] = cached
            for key in list(cells.cache)[:-_N_CACHED_READERS]:
                cells.cache.pop(key, None)
        new = np.unique(cells.codes[~cached.is_known[cells.codes]])
        if len(new):
            cached.scores[new] = self.project([cells.values[code] for code in new.tolist()])
            cached.is_known[new] = True
        return cached.scores  # type: ignore[no-any-return]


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
        def scores_of(some: slice) -> FloatMatrix:
            counts = _counts(cells[some], self.ngram_range, len(self.rarities), self.adds_spaces)
            return np.vstack([_weighted(part, self.rarities) @ self.axes for part in counts])

        parts = in_threads(scores_of, spans(len(cells), _TEXTS_PER_TASK))
        return np.vstack(list(parts)) - self.centre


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
        def scores_of(some: slice) -> FloatMatrix:
            texts, terms = self.vocabulary.factors(TermCounts.of(cells[some]))
            # Double precision keeps a text's scores from depending on the texts around it.
            return np.asarray(texts @ (terms[:, : len(self.axes)].astype(np.float64) @ self.axes))

        parts = in_threads(scores_of, spans(len(cells), _TEXTS_PER_TASK))
        return np.vstack(list(parts)) - self.centre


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

    def prepare(self, table: Table) -> None:
        self.reader.prepare(table, self.column)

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
