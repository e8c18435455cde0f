"""Score the whole of selecting columns and fitting a model, on rows that neither step has seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
from sklearn.base import clone

from hetmix._space import features_of, vector_owners
from hetmix._table import ClassOutcome, Layout, Outcome, Study, Table, TrainingData, rows_of
from hetmix._utils import FloatMatrix, HetmixError, IntVector, track
from hetmix.linear import (
    AdditiveModel,
    OccurrenceClassifier,
    OccurrenceRegressor,
    nested_predictions,
    smooth_bins,
)
from hetmix.select import StructureSelector
from hetmix.survival import OccurrenceCox

# The numbers of columns whose scores the report draws.
_COUNTS = (1, 2, 3, 5, 8, 12, 20, 30, 50)
# Above this many cells, three folds are as precise as five need be.
_LARGE = 100_000
# A fit's time grows with the cube of its weights, so many classes or columns get fewer bins.
_MAX_WEIGHTS = 400
_MAX_BINS = 32
_MAX_PAIRS = 8
_TOLERANCE = 1e-3
# Each period is an eighth of the rows, about as far ahead as a model is commonly used.
_N_PERIODS = 4
# Pairs must add this share to what the columns gain alone, to be worth a reader's attention.
_MIN_PAIR_GAIN = 0.02
# More columns must win by this many standard errors. It is high, as the best of several is taken.
_CLEAR_LEAD = 3.5


@dataclass(frozen=True)
class CrossValidation:
    """Out-of-fold predictions from the top k columns, for each k of `counts`, without pairs.

    The first count is 0. One more entry follows, which is the full model's. `scores` has a line for
    each fold that could be scored, whose rows are in `splits`. A split in time tests only some.
    """

    counts: Sequence[int]
    splits: Sequence[tuple[IntVector, IntVector]]
    scores: FloatMatrix
    predictions: Sequence[FloatMatrix]

    @property
    def tests(self) -> list[IntVector]:
        return [test for _, test in self.splits]

    @property
    def tested(self) -> IntVector:
        """The rows that were scored."""
        return np.sort(np.concatenate(self.tests))

    def with_count(self, count: int) -> "CrossValidation":
        """The same, where the full model has that many columns and no pairs."""
        order = [*range(len(self.counts)), self.counts.index(count)]
        predictions = [self.predictions[index] for index in order]
        return replace(self, scores=self.scores[:, order], predictions=predictions)


def is_large(study: Study) -> bool:
    return study.n_rows * len(study.table.columns) > _LARGE


def ranked_features(selector: StructureSelector, layout: Layout) -> list[list[str]]:
    """The chosen features and then the runners-up, each as the list of its columns."""
    ranks = selector.evidence_["rank"].sort_values(kind="stable")
    is_feature = ranks.index.isin(selector.features_)
    owners = vector_owners(layout)
    ranked: dict[str, list[str]] = {}
    for name in (*selector.order_, *ranks.index[is_feature & (ranks > 1)]):
        ranked.setdefault(owners.get(name, name), []).append(name)
    return list(ranked.values())


def new_model(outcome: Outcome, rows: TrainingData, seed: int, **settings: Any) -> Any:
    """The report's unfitted additive model for these rows."""
    kind: type[AdditiveModel] = OccurrenceRegressor if outcome.is_numeric else OccurrenceClassifier
    if outcome.is_censored:
        kind = OccurrenceCox
    n_scores = 1 if outcome.is_ordinal else outcome.n_outputs
    n_curves = n_scores * sum(column.has_numbers for column in rows.layout.columns)
    n_bins = min(smooth_bins("auto", rows, 1), _MAX_BINS, max(_MAX_WEIGHTS // max(n_curves, 1), 1))
    settings = {
        "n_bins": n_bins,
        "interactions": _MAX_PAIRS,
        "min_pair_gain": _MIN_PAIR_GAIN,
    } | settings
    return kind(random_state=seed, tol=_TOLERANCE, **settings)


def counts_to_try(outcome: Outcome, layout: Layout, n_selected: int) -> list[int]:
    most = min(
        len(features_of(layout)),
        max(2 * n_selected, 8),
        max(_MAX_WEIGHTS // outcome.n_outputs, n_selected),
    )
    return sorted({count for count in (0, *_COUNTS, n_selected) if count <= most})


def cross_validate(
    study: Study, rows: TrainingData, selector: StructureSelector, model: Any, seed: int
) -> CrossValidation:
    """Each fold ranks the columns and finds pairs anew, without its test rows.

    `rows` are the study's. The folds share the bins, the graph and the model's penalty.
    """
    layout = rows.layout
    is_in_time = study.table.times is not None
    n_selected = len(features_of(layout.select(list(selector.order_))))
    counts = counts_to_try(study.outcome, layout, n_selected)
    # A graph of the likely columns alone would carry what all rows say of the target.
    is_whole_graph = len(selector.graph_.columns) == len(features_of(layout))
    ranker = StructureSelector(
        counts[-1],
        graph=selector.graph_,
        graph_weight=selector.graph_weight * is_whole_graph,
        n_resamples=0,
        tests=any(selector.evidence_["together_with"]),
        random_state=seed,
    )

    def predict(split: tuple[IntVector, IntVector]) -> list[FloatMatrix]:
        train, test = map(study.take, split)
        outcome, classes = _with_present_classes(train.outcome)
        fold = rows.fold(train.table)
        ranked = ranked_features(ranker.fit(fold, outcome), layout)
        subsets = [list(chain(*ranked[:count])) for count in counts]
        fold = fold.select(subsets[-1])
        fold_model = new_model(outcome, fold, seed, alpha=model.alpha_, cv=3, n_bins=model.n_bins)
        if outcome.is_numeric:
            fold_model.set_params(loss=model.loss_, intervals=False)
        predictions = nested_predictions(fold_model, fold, outcome, test.table, subsets)
        full = predictions[counts.index(n_selected)]
        if n_selected and (model.interactions_ or is_in_time):
            fold = fold.select(subsets[counts.index(n_selected)])
            if is_in_time:  # a forecast must start from the last date of the training rows
                fold = rows_of(layout, fold.tables.whole())
            fold_model.fit(fold, outcome)
            full = _in_range(predictions_of(fold_model, test.table), outcome)
        return [_for_all_classes(values, classes, study.outcome) for values in (*predictions, full)]

    n_folds = 3 if is_large(study) else 5
    splits = study.splits(_N_PERIODS if is_in_time else n_folds, seed)
    predictions = np.zeros((len(counts) + 1, study.n_rows, max(len(study.outcome.classes), 1)))
    scored = []
    scores = []
    by_fold = track(map(predict, splits), "Scoring on held-out rows", len(splits))
    for (train, test), predicted in zip(splits, by_fold, strict=True):
        predictions[:, test] = predicted
        fold_scores = list(map(study.take(test).score, predicted))
        if not np.isnan(fold_scores).any():
            scored.append((train, test))
            scores.append(fold_scores)
    if len(scores) < 2:
        parts = "later periods" if is_in_time else "groups"
        raise HetmixError(f"Too few {parts} hold more than one of its values.")
    return CrossValidation(counts, scored, np.array(scores), list(predictions))


def refitted_predictions(model: Any, layout: Layout, train: Study, test: Table) -> FloatMatrix:
    """The predictions for `test` of a fitted model's columns and penalty, fitted anew."""
    outcome, classes = _with_present_classes(train.outcome)
    rows = rows_of(layout, train.table.select(model.features_))
    pairs = model.interactions if model.interactions_ else 0
    refitted = clone(model).set_params(alpha=model.alpha_, interactions=pairs, cv=3)
    if outcome.is_numeric:
        refitted.set_params(loss=model.loss_, intervals=False)
    predictions = _in_range(predictions_of(refitted.fit(rows, outcome), test), outcome)
    return _for_all_classes(predictions, classes, train.outcome)


def _in_range(predictions: FloatMatrix, outcome: Outcome) -> FloatMatrix:
    """A fold is told its loss, and so lacks the floor at 0 that comes with the default's choice."""
    has_floor = outcome.is_numeric and outcome.values.min() >= 0
    return np.maximum(predictions, 0) if has_floor else predictions


def predictions_of(model: Any, X: Any) -> FloatMatrix:
    """A probability for each class, or one column of numbers or risks."""
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(X))
    return np.asarray(model.predict(X))[:, None]


def _with_present_classes(outcome: Outcome) -> tuple[Outcome, IntVector | None]:
    """A fold's outcome without the classes that it lacks, and the codes of the others."""
    if not isinstance(outcome, ClassOutcome):
        return outcome, None
    present = np.unique(outcome.values)
    return replace(outcome.with_classes(present), positive=1), present


def _for_all_classes(
    values: FloatMatrix, present: IntVector | None, outcome: Outcome
) -> FloatMatrix:
    if present is None:
        return values
    probabilities = np.zeros((len(values), len(outcome.classes)))
    probabilities[:, present] = values
    return probabilities


def supported_count(study: Study, validation: CrossValidation, n_selected: int) -> int:
    """`n_selected`, unless more columns, each too weak to pass, clearly predict better together."""
    n_units = study.n_units()
    error = 1 / np.sqrt(n_units)
    if not study.outcome.is_numeric:  # the standard error of the ROC-AUC of noise
        strata = study.outcome.strata
        n_fewest = min(study.n_units(strata == code) for code in np.unique(strata))
        error = np.sqrt((1 / n_fewest + 1 / max(n_units - n_fewest, n_fewest)) / 12)
    if study.table.times is not None:  # periods differ by far more than their rows' number says
        gains = validation.scores[:, 1:] - validation.scores[:, -1:]
        error = max(error, gains.std(0, ddof=1).max() / np.sqrt(len(gains)))
    means = validation.scores.mean(0)
    by_count = means[:-1]
    counts = np.array(validation.counts)
    is_better = (counts > n_selected) & (by_count > means[-1] + _CLEAR_LEAD * error)
    if not is_better.any():
        return n_selected
    return int(counts[is_better & (by_count >= by_count[is_better].max() - error)][0])
