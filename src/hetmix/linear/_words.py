"""Supervised scores for text and image columns, from their words or embeddings.

A ridge regression on all words, beside the other columns, gives each text a score for each output.
The model then takes that score as the text's block (stacking, Wolpert 1992). A training row's
score is an out-of-fold one, so the model learns how far a new row's can be trusted.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from itertools import islice, repeat
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from hetmix._parse import Labels
from hetmix._space import (
    Block,
    EmbeddingAxes,
    HeldOutCell,
    Sampled,
    ScoredData,
    Scores,
    Space,
    TermCounts,
    Vocabulary,
    WordAxes,
    cells_of,
    distinct_cells,
    model_space,
    pretrained_for,
)
from hetmix._stream import Distribution, Whole
from hetmix._table import (
    CensoredOutcome,
    Folds,
    Outcome,
    Table,
    TrainingData,
    sample_rows,
    units_of,
)
from hetmix._utils import MISSING, FloatMatrix, FloatVector, IntVector, stage
from hetmix.linear._words_ridge import N_FOLDS, Covariates, Features, ridge

# The words are fitted on a sample of at most this many rows, to bound time and memory.
_MAX_ROWS = 200_000
# The sample also has at most this many rows times outputs.
_MAX_CELLS = 2_000_000
# With fewer independent rows or groups, no scores are fitted.
_MIN_UNITS = 20
# The other columns only keep words from standing in for them, so a number gets few bins.
_OTHER_BINS = 6
# The most levels of each other column.
_OTHER_LEVELS = 64
# The most coordinates of the other columns together.
_OTHER_WIDTH = 300
# The z statistic that held-out rows must reach. Noise reaches it in about one table in 500.
_MIN_Z = 3.0
# The most words that `effects_` lists for a text.
_N_NAMED = 50
# A word is listed only if this many people used it, since a model file keeps it.
_MIN_PEOPLE = 5


def with_word_scores(
    rows: TrainingData, outcome: Outcome, seed: int, *, keep_axes: bool = False
) -> TrainingData:
    """The rows with supervised scores attached, which become the blocks of texts and images.

    A column whose scores do not predict held-out rows keeps its principal components. With
    `keep_axes`, the others have both.
    """
    names = [column.name for column in rows.layout.columns if column.scale in ("text", "image")]
    if not names or isinstance(rows, ScoredData):
        return rows
    tables = rows.tables.map(lambda table: replace(table, groups=units_of(table)))
    if isinstance(tables, Whole) and tables.value.outcome is None:
        tables = Whole(replace(tables.value, outcome=outcome.values))
    sample = sample_rows(tables, min(_MAX_ROWS, _MAX_CELLS // outcome.n_outputs), seed)
    assert sample.groups is not None
    units = np.unique(sample.groups, return_inverse=True)[1]
    if units.max() + 1 < _MIN_UNITS:
        return rows
    cross_fitting = _cross_fitting(rows, seed)
    with stage("Weighing the words"):
        pretrained = {name: pretrained_for(name, Sampled(rows)) for name in names}
        models = {name: model for name, model in pretrained.items() if model}
        present = [name for name in names if not sample.is_missing(name).all()]
        weights = sample.row_weights() / sample.row_weights().mean()
        targets = _targets(sample, outcome, weights)
        folds = cross_fitting.numbers(sample).astype(np.intp)
        given = _other_columns(rows, names, sample, targets * weights[:, None])
        fitted: dict[str, list[_ScoreReaders]] = {}
        # An embedding comes second, so it is kept only for what it adds to the words.
        for columns in (
            [
                _WordFeatures.of(sample, name)
                for name in present
                if name not in rows.layout.schema.image
            ],
            [
                _EmbeddingFeatures.of(sample, name, models[name])
                for name in present
                if name in models
            ],
        ):
            if not columns:
                continue
            covariates = Covariates(given, targets, weights, folds)
            for column, slopes in zip(columns, ridge(columns, covariates), strict=True):
                scores = column.times(slopes)
                if covariates.z_statistic(scores, units) > _MIN_Z:
                    centres = column.means(scores, covariates.fitted)
                    fitted.setdefault(column.name, []).append(column.fit(slopes, centres, units))
                    held_out = covariates.held_out(scores - centres) * column.is_present[:, None]
                    given = np.hstack([given, held_out * (3 / (held_out.std() or 1))])
    if not fitted:
        return rows
    readers = {name: Scores(tuple(fit.whole for fit in fits)) for name, fits in fitted.items()}
    by_fold = {name: (readers[name].key, [fit.by_fold for fit in fitted[name]]) for name in fitted}
    rows = replace(rows, tables=rows.tables.map(partial(_held_out, by_fold, cross_fitting)))
    inherited = {field.name: getattr(rows, field.name) for field in fields(rows)}
    return ScoredData(**inherited, scores=readers, keeps_axes=keep_axes)


def word_frames(blocks: Sequence[Block], names: Sequence[str]) -> dict[str, pd.DataFrame]:
    """For each text among the blocks of effects, the words that matter most."""
    frames = {}
    for block in blocks:
        reader = getattr(block, "reader", None)
        words = reader.fitted[0] if isinstance(reader, Scores) else None
        if isinstance(words, WordAxes):
            steps = block.codebook[1 : 1 + words.n_axes] - block.codebook[0]
            effects = dict(zip(names, (words.effects @ steps).T + 0.0, strict=True))
            frames[block.column] = pd.DataFrame(
                {"value": list(words.words), **effects, "share": words.shares}
            )
    return frames


@dataclass(frozen=True)
class _ScoreReaders:
    """Two maps from a cell to scores: the fit to all rows, and the folds' fits side by side."""

    whole: Any
    by_fold: Any


@dataclass(frozen=True)
class _ColumnFeatures(Features):
    """The features of one text or image column, as the ridge regression takes them."""

    name: str

    @property
    def is_present(self) -> Any:
        return np.diff(self.factors[0].indptr) > 0

    def fit(self, slopes: Any, centres: Any, units: IntVector) -> _ScoreReaders:
        raise NotImplementedError

    def means(self, scores: Any, fitted: Any) -> Any:
        """Each fit's mean score over its training rows, without the missing values."""
        weights = fitted * self.is_present[:, None, None]
        return (scores * weights).sum(0) / np.maximum(weights.sum(0), 1e-30)


@dataclass(frozen=True)
class _WordFeatures(_ColumnFeatures):
    """A text's term features. `used` lists those of the vocabulary that occur."""

    terms: TermCounts
    vocabulary: Vocabulary
    used: IntVector

    @classmethod
    def of(cls, table: Table, name: str) -> "_WordFeatures":
        cells, rows = distinct_cells(table, name)
        terms = TermCounts.of(cells)
        vocabulary = Vocabulary.fit(terms, np.bincount(rows[rows != MISSING]) * 1.0)
        texts, features = vocabulary.factors(terms)
        used = np.flatnonzero(np.bincount(features.indices))
        return cls([_indicators(rows), texts, features[:, used]], name, terms, vocabulary, used)

    def fit(self, slopes: Any, centres: Any, units: IntVector) -> _ScoreReaders:
        rows, texts, terms = self.factors
        n_rows = np.asarray(rows.sum(0), np.float64)
        holders = self.terms.holders(n_rows)
        effects = (terms @ slopes[:, -1]) * (n_rows @ texts / holders)[:, None]
        # Rank the terms by the variance they add, which is small if nearly every row has them.
        sizes = (effects**2).sum(1) * holders * (len(units) - holders) * (holders >= _MIN_PEOPLE)
        likely = np.argsort(-sizes, kind="stable")[: min(8 * _N_NAMED, np.count_nonzero(sizes))]
        n_people = np.diff((_indicators(units).T @ rows @ texts[:, likely]).tocsc().indptr)
        written = ((term, self.terms.written(term)) for term in likely[n_people >= _MIN_PEOPLE])
        named = dict(islice(((term, word) for term, word in written if word), _N_NAMED))
        shown = tuple(named.values()), effects[list(named)], holders[list(named)] / len(units)
        every = np.zeros((self.vocabulary.width, *slopes.shape[1:]), np.float32)
        every[self.used] = slopes
        axes, centre = _of_whole(every, centres)
        return _ScoreReaders(
            WordAxes(self.vocabulary, axes, centre, *shown),
            WordAxes(self.vocabulary, *_of_folds(every, centres)),
        )


@dataclass(frozen=True)
class _EmbeddingFeatures(_ColumnFeatures):
    """The embedding less its `mean`, times the `gain` that gives the rows a length of about 1."""

    model: Any
    mean: FloatVector
    gain: float

    @classmethod
    def of(cls, table: Table, name: str, model: Any) -> "_EmbeddingFeatures":
        cells, rows = distinct_cells(table, name)
        vectors = model.embed(list(map(str, cells)))
        n_rows = np.bincount(rows[rows != MISSING])
        mean = np.average(vectors, 0, n_rows).astype(np.float32)
        gain = float(1 / np.sqrt(np.average(((vectors - mean) ** 2).sum(1), 0, n_rows) + 1e-8))
        return cls([_indicators(rows), (vectors - mean) * gain], name, model, mean, gain)

    def fit(self, slopes: Any, centres: Any, units: IntVector) -> _ScoreReaders:
        slopes = slopes * self.gain
        centres = centres + np.tensordot(self.mean, slopes, 1)
        return _ScoreReaders(
            *(EmbeddingAxes(self.model, *of(slopes, centres)) for of in (_of_whole, _of_folds))
        )


def _of_whole(slopes: Any, centres: Any) -> tuple[FloatMatrix, FloatVector]:
    return slopes[:, -1].copy(), centres[-1].astype(np.float64)


def _of_folds(slopes: Any, centres: Any) -> tuple[FloatMatrix, FloatVector]:
    return slopes[:, :-1].reshape(len(slopes), -1), centres[:-1].ravel().astype(np.float64)


def _indicators(codes: IntVector) -> sparse.csr_array:
    """A sparse one-hot matrix of the codes. A missing value has an empty row."""
    rows = np.flatnonzero(codes != MISSING)
    entries = np.ones(len(rows), np.float32), (rows, codes[rows])
    return sparse.csr_array(entries, (len(codes), codes.max() + 1))


def _cross_fitting(rows: TrainingData, seed: int) -> Folds:
    """With a time, blocks of it, so that a word gains nothing by naming a period."""
    times = rows.times()
    # One unit's texts are more alike than one period's, so a group comes first.
    if times is None or rows.layout.schema.group in rows.layout.names:
        return Folds.by_lot(N_FOLDS, seed + 1)
    return Folds.in_blocks(times, N_FOLDS)


def _targets(table: Table, outcome: Outcome, weights: FloatVector) -> FloatMatrix:
    """The least-squares targets for any outcome: centred, with a total variance of 1."""
    if outcome.has_classes:
        targets = np.eye(len(outcome.classes))[table.outcome][:, int(outcome.is_binary) :]
    elif isinstance(outcome, CensoredOutcome):
        targets = replace(outcome, values=table.outcome).residuals(weights).values[:, None]
    else:
        values = table.outcome / (np.abs(table.outcome).max() or 1)
        # Clip, or one outlier would set the weight of every word in its row.
        low, high = Distribution.of(values, weights).central_range(0.01)
        reach = 2 * (high - low)
        targets = np.clip(values, low - reach, high + reach)[:, None]
    targets = targets - np.average(targets, 0, weights)
    return np.asarray(targets / (np.sqrt(np.average((targets**2).sum(1), 0, weights)) or 1))


def _other_columns(
    rows: TrainingData, names: Sequence[str], sample: Table, weighted_targets: FloatMatrix
) -> FloatMatrix:
    """The other features' coordinates. If too many, those that covary most with the target."""
    rest = rows.select([name for name in rows.layout.features if name not in names])
    blocks = model_space(rest, _OTHER_BINS, max_levels=_OTHER_LEVELS).blocks
    if sum(block.width for block in blocks) > _OTHER_WIDTH:
        ranked = sorted(
            blocks, key=lambda b: -np.linalg.norm(cells_of(b, sample).T @ weighted_targets)
        )
        widths = np.cumsum([block.width for block in ranked])
        blocks = tuple(ranked[: int((widths <= _OTHER_WIDTH).sum()) or 1])
    return Space(blocks).transform(sample)


def _held_out(
    readers: Mapping[str, tuple[int, list[Any]]], cross_fitting: Folds, table: Table
) -> Table:
    """The table with each text replaced by a cell that carries its out-of-fold scores."""
    folds = cross_fitting.numbers(table).astype(np.intp)
    labels = {}
    for name, (key, parts) in readers.items():
        texts, rows = distinct_cells(table, name)
        is_present = rows != MISSING
        codes = np.full(table.n_rows, MISSING, np.int32)
        pairs, codes[is_present] = np.unique(
            (rows * N_FOLDS + folds)[is_present], return_inverse=True
        )
        cells: list[Any] = []
        if texts:
            projections = [
                part.project(texts).reshape(len(texts) * N_FOLDS, -1)[pairs] for part in parts
            ]
            written = (str(texts[index]) for index in (pairs // N_FOLDS).tolist())
            scores = map(tuple, np.hstack(projections).tolist())
            cells = list(map(HeldOutCell, written, repeat(key), scores))
        labels[name] = Labels(codes, cells)
    data = {name: cells.codes for name, cells in labels.items()}
    return replace(table, data={**table.data, **data}, labels={**table.labels, **labels})
