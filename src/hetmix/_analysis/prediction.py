"""Fit a predictor on the selected columns, and score selection and model on held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from hetmix._analysis.labelled import Labelled
from hetmix._space import Space, features_of, vector_owners
from hetmix._stream import RowCount, Whole
from hetmix._table import Layout, TrainingData, rows_of, splits
from hetmix._utils import FloatMatrix, HetmixError, IntVector, track
from hetmix.linear import OccurrenceClassifier, OccurrenceRegressor, nested_predictions, smooth_bins
from hetmix.select import StructureSelector, selection_space
from hetmix.survival import OccurrenceCox

_COUNTS = (1, 2, 3, 5, 8, 12, 20, 30, 50)
# Above this many cells, three folds are as precise as five need be.
_LARGE = 100_000
# A fit's time grows with the cube of its weights, so many classes or columns get fewer bins.
_MAX_WEIGHTS, _MAX_BINS, _MAX_PAIRS = 400, 32, 8
_TOLERANCE = 1e-3
# Pairs must add this share to what the columns gain alone, to be worth a reader's attention.
_MIN_PAIR_GAIN = 0.02
# In standard errors. It is high because the best of several counts is taken.
_CLEARLY = 3.5


@dataclass(frozen=True)
class HeldOut:
    """What each fold's best `counts` columns predict without pairs, and last its predictor.

    The first count is 0. `scores` has a line for each of the `folds`, which are rows' positions.
    """

    counts: Sequence[int]
    folds: Sequence[IntVector]
    scores: FloatMatrix
    predicted: Sequence[FloatMatrix]

    def with_count(self, count: int) -> "HeldOut":
        """For a predictor of so many columns, and no pairs."""
        order = [*range(len(self.counts)), self.counts.index(count)]
        predicted = [self.predicted[at] for at in order]
        return replace(self, scores=self.scores[:, order], predicted=predicted)


def ranked_features(selector: StructureSelector) -> list[list[str]]:
    """The chosen features and then the runners-up, each as its columns."""
    layout, places = selector._layout, selector.ranking_
    rest = [layout.names[i] for i in np.argsort(places, kind="stable") if places[i] > 1]
    owners, features, ranked = vector_owners(layout), set(layout.features), dict[str, list[str]]()
    for name in (*selector.order_, *(name for name in rest if name in features)):
        ranked.setdefault(owners.get(name, name), []).append(name)
    return list(ranked.values())


def new_model(data: Labelled, rows: TrainingData, seed: int, **settings: Any) -> Any:
    kind: Any = OccurrenceRegressor if data.is_numeric else OccurrenceClassifier
    kind = OccurrenceCox if data.outcome.is_censored else kind
    n_curves = data.outcome.n_outputs * sum(column.has_numbers for column in rows.layout.columns)
    n_bins = min(smooth_bins("auto", rows, 1), _MAX_BINS, max(_MAX_WEIGHTS // max(n_curves, 1), 1))
    settings = {"n_bins": n_bins, "interactions": _MAX_PAIRS, "tol": _TOLERANCE} | settings
    model = kind(random_state=seed, **settings)
    model._min_pair_gain = _MIN_PAIR_GAIN
    return model


def fit_predictor(
    layout: Layout, data: Labelled, names: Sequence[str], seed: int, **settings: Any
) -> Any:
    """A model that reads new rows as the `layout` does, and answers in the target's own labels."""
    y, classes, schema = data.y, data.outcome.classes, layout.schema
    if data.outcome.has_classes:
        y = pd.Series(classes).infer_objects().to_numpy()[y]
        schema = replace(schema, positive_class=classes[1] if data.outcome.is_binary else None)
    schema = replace(schema, task=data.outcome.task)
    rows = rows_of(replace(layout, schema=schema), data.table.select(names))
    return new_model(data, rows, seed, **settings).fit(rows, y)


def counts_to_try(data: Labelled, n_selected: int) -> list[int]:
    most = min(
        len(features_of(data.layout)),
        max(2 * n_selected, 8),
        max(_MAX_WEIGHTS // data.outcome.n_outputs, n_selected),
    )
    return sorted({count for count in (0, *_COUNTS, n_selected) if count <= most})


@dataclass(frozen=True)
class Shared:
    """The columns' summaries and bins. They know no target, so every fold may use them."""

    rows: TrainingData
    space: Space | None

    @classmethod
    def of(cls, data: Labelled) -> "Shared":
        rows = data.rows()
        has_words = any(column.has_items for column in rows.layout.columns)
        return cls(rows, None if has_words else selection_space(rows))

    def of_part(self, part: Labelled) -> TrainingData:
        count = RowCount.of(part.table.n_rows, part.table.weights)
        return replace(self.rows, tables=Whole(part.table), count=count)

    def selector(self, *count: int, **settings: Any) -> StructureSelector:
        selector = StructureSelector(*count, n_resamples=0, **settings)
        selector._space = self.space
        return selector


def held_out(
    data: Labelled, shared: Shared, selector: StructureSelector, model: Any, seed: int
) -> HeldOut:
    """Cross-validate. Each fold ranks the columns and finds pairs anew, without its test rows.

    The folds share the bins, the graph and the strength of the model's penalty.
    """
    table, n_selected = data.table, len(features_of(data.layout.select(list(selector.order_))))
    n_folds = 3 if table.n_rows * len(table.columns) > _LARGE else 5
    counts = counts_to_try(data, n_selected)
    pairs = splits(n_folds, table.n_rows, seed, data.outcome, table.groups)
    # A graph of the likely columns alone would carry what all rows say of the target.
    graph_weight = selector.graph_weight * (
        len(selector.graph_.columns) == len(features_of(data.layout))
    )
    settings = {"graph": selector.graph_, "graph_weight": graph_weight}

    def predict(split: tuple[IntVector, IntVector]) -> list[FloatMatrix]:
        train, test = map(data.take, split)
        rows = shared.of_part(train)
        ranker = shared.selector(counts[-1], random_state=seed, **settings)
        ranker._has_tests = bool(selector._partners)
        ranked = ranked_features(ranker.fit(rows, train.y))
        chosen = [list(chain(*ranked[:count])) for count in counts]
        rows = rows.select(chosen[-1])
        own = new_model(train, rows, seed, alpha=model.alpha_, cv=3, n_bins=model.n_bins)
        found = nested_predictions(own, rows, train.y, test.table, chosen)
        found.append(found[counts.index(n_selected)])
        if n_selected and model.interactions_:
            own._gives_intervals = False
            own.fit(rows.select(chosen[counts.index(n_selected)]), train.y)
            has_classes = data.outcome.has_classes
            found[-1] = (
                own.predict_proba(test.table) if has_classes else own.predict(test.table)[:, None]
            )
        return [_by_class(train, values) for values in found]

    predicted = np.zeros((len(counts) + 1, table.n_rows, max(len(data.outcome.classes), 1)))
    folds, scores = [], []
    for (_, rows), found in zip(
        pairs, track(map(predict, pairs), "Scoring on held-out rows", len(pairs)), strict=True
    ):
        predicted[:, rows] = found
        if not np.isnan(line := list(map(data.take(rows).score, found))).any():
            folds.append(rows)
            scores.append(line)
    if len(scores) < 2:
        raise HetmixError("Too few groups hold more than one of its values.")
    return HeldOut(counts, folds, np.array(scores), list(predicted))


def _by_class(train: Labelled, values: FloatMatrix) -> FloatMatrix:
    """With a probability of 0 for each class that the fold lacks."""
    if not train.outcome.has_classes:
        return values
    every = np.zeros((len(values), len(train.outcome.classes)))
    every[:, np.unique(train.y)] = values
    return every


def supported_count(data: Labelled, found: HeldOut, n_selected: int) -> int:
    """`n_selected`, unless more columns, each too weak to pass, clearly predict better together."""
    n_units, strata = data.n_units(np.ones(data.table.n_rows, bool)), data.outcome.strata
    error = 1 / np.sqrt(n_units)
    if not data.is_numeric:  # that of the ROC-AUC of noise
        n_fewest = min(data.n_units(strata == code) for code in np.unique(strata))
        error = np.sqrt((1 / n_fewest + 1 / max(n_units - n_fewest, n_fewest)) / 12)
    (*others, own), counts = found.scores.mean(0), np.array(found.counts)
    means = np.array(others)
    is_better = (counts > n_selected) & (means > own + _CLEARLY * error)
    if not is_better.any():
        return n_selected
    return int(counts[is_better & (means >= means[is_better].max() - error)][0])
