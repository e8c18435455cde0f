"""Find another good way to divide the rows, such as by sex beside the clusters' species."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from sklearn.base import clone

from hetmix._table import Table, TrainingData
from hetmix._utils import FloatMatrix, FloatVector, IntVector, silenced
from hetmix.cluster._embedding.algorithms import MeanSearch
from hetmix.cluster._embedding.clusterer import EmbeddingClustering
from hetmix.cluster._embedding.kmeans import WeightedPoints
from hetmix.cluster._embedding.mixture_search import standardised
from hetmix.cluster._mixture.coding import MixtureCoding
from hetmix.cluster._verdict.structure import MIN_ROWS, VALLEY_LEVEL
from hetmix.cluster._verdict.valley_test import valley_p_value

# A label divides the rows only if it has at most this many levels. That many fit on a slide.
_MAX_PARTS = 5
# "Nearly as well supported" is this share of the clusters' support and of one column's variance.
# It has no outside source. The refit in `_confirmed` guards against a division that is not there.
_MIN_SUPPORT = 0.5
# Adjusted Rand indices. Steinley (2004) calls 0.8 a good recovery, and 0.1 is near chance.
_SAME = 0.8
_UNLIKE = 0.1
# The column weights that are tried, in turn: enough to lead, and enough to decide alone.
_WEIGHTS = (3, 10)


@dataclass(frozen=True)
class SecondDivision:
    """A division that follows `column`, and the settings of the clusterer that give it."""

    column: str
    weight: int
    n_clusters: int


def second_division(model: EmbeddingClustering, rows: TrainingData) -> SecondDivision | None:
    """The best supported division of `rows` that is unlike the model's, if it is nearly as good.

    A candidate is a label with few levels, or a number with two modes. Its support is the sum of
    the shares that it explains of the other columns' variance within the clusters. It is returned
    only if a refit with a higher weight on its column does give it.
    """
    rows = rows.without_doubtful()
    table = rows.tables.whole()
    if model.n_clusters_ == 1 or model.column_weights or rows.count.effective < MIN_ROWS:
        return None
    labels = model.predict(table)
    coding = MixtureCoding.of(model._echoes.without(rows), table, winsorise=True)
    names = [*coding.rulers, *coding.pools]
    if len(names) < 2:
        return None
    weights = table.row_weights() / rows.count.unit
    points, owners = standardised(coding, coding.code(model._echoes(table)), table)
    explained, residuals = _explained(points, owners, labels, weights)
    best_support = _MIN_SUPPORT * max(explained.sum() - explained.max(), 1)
    best = None
    for name, parts in _candidates(table, coding):
        shares = _explained(residuals, owners, parts, weights)[0]
        support = shares.sum() - shares[names.index(name)]
        if support >= best_support and _adjusted_rand(labels, parts) < _UNLIKE:
            best_support = support
            best = name, parts
    return None if best is None else _confirmed(model, rows, *best)


def _candidates(table: Table, coding: MixtureCoding) -> Iterator[tuple[str, IntVector]]:
    """Yield each column that divides the rows by itself, with each row's part, or -1 if blank."""
    for name in coding.pools:
        if table[name].max() < _MAX_PARTS:
            yield name, np.maximum(table[name], -1)
    for name, scores in zip(coding.rulers, coding.code(table).numbers, strict=True):
        if valley_p_value(table[name]) * len(coding.rulers) < VALLEY_LEVEL:
            points = WeightedPoints(np.nan_to_num(scores)[:, None], table.row_weights().copy())
            halves = MeanSearch(points).run(2, 1, 0).anchors.labels(points.coordinates)
            yield name, np.where(np.isnan(scores), -1, halves)


def _explained(
    points: FloatMatrix, owners: IntVector, parts: IntVector, weights: FloatVector
) -> tuple[FloatVector, FloatMatrix]:
    """The share of each column's variance that the parts explain beyond chance, and the rest."""
    codes = np.unique(parts, return_inverse=True)[1]
    members = np.eye(codes.max() + 1)[codes].T * weights
    means = members @ points / np.maximum(members.sum(1, keepdims=True), 1e-300)
    residuals = points - means[codes]
    within = np.bincount(owners, weights @ residuals**2)
    total = np.bincount(owners, weights @ points**2)
    shares = (total - within) / np.maximum(total, 1e-9)
    return shares - codes.max() / weights.sum(), residuals


def _confirmed(
    model: EmbeddingClustering, rows: TrainingData, name: str, parts: IntVector
) -> SecondDivision | None:
    is_known = parts >= 0
    k = len(np.unique(parts[is_known]))
    for weight in _WEIGHTS if k > 1 else ():
        refit = clone(model).set_params(n_clusters=k, min_clusters=2, column_weights={name: weight})
        with silenced():
            labels = refit.fit(rows).labels_
        if _adjusted_rand(parts[is_known], labels[is_known]) >= _SAME:
            return SecondDivision(name, weight, k)
    return None


def _adjusted_rand(first: IntVector, second: IntVector) -> float:
    from sklearn.metrics import adjusted_rand_score  # slow to import, and seldom needed

    return float(adjusted_rand_score(first, second))
