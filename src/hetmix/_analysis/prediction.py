"""Select columns for a target, and score selection and model together on held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from sklearn.metrics import average_precision_score

from hetmix._analysis.labelled import Labelled
from hetmix._space import bins_for, features_of, vector_owners
from hetmix._table import splits
from hetmix._utils import FloatMatrix, HetmixError, track
from hetmix.linear import OccurrenceClassifier, OccurrenceRegressor
from hetmix.select import StructureSelector

_COUNTS = (1, 2, 3, 5, 8, 12, 20, 30, 50)
# Above this many cells, three folds are as precise as five need be.
_LARGE = 100_000
# A fit's time grows with the cube of its weights, so many classes or columns get fewer bins.
_MAX_WEIGHTS = 600
# In standard errors. It is high because the best of several counts is taken.
_CLEARLY = 3.5


@dataclass(frozen=True)
class HeldOut:
    """What each fold's best `counts` columns predict. The first count is 0.

    `scores` and `precisions` have a line for each fold and a column for each count.
    """

    counts: Sequence[int]
    scores: FloatMatrix
    precisions: FloatMatrix
    predicted: Sequence[FloatMatrix]


def fit_model(data: Labelled, names: Sequence[str], seed: int, alpha: Any = "auto") -> Any:
    kind = OccurrenceRegressor if data.is_numeric else OccurrenceClassifier
    rows = data.rows(names)
    n_curves = data.outcome.n_outputs * sum(column.has_numbers for column in rows.layout.columns)
    n_bins = min(bins_for("auto", rows, 1), max(_MAX_WEIGHTS // max(n_curves, 1), 1))
    return kind(alpha=alpha, n_bins=n_bins, random_state=seed).fit(rows, data.y)


def held_out(data: Labelled, n_selected: int, seed: int) -> HeldOut:
    """Cross-validate. Each fold ranks the columns anew, and never sees its test rows."""
    table = data.table
    n_folds = 3 if table.n_rows * len(table.columns) > _LARGE else 5
    most = min(len(features_of(data.layout)), max(2 * n_selected, 8))
    counts = sorted({count for count in (0, *_COUNTS, n_selected) if count <= most})
    predicted = np.zeros((len(counts), table.n_rows, max(len(data.outcome.classes), 1)))
    scores, precisions = [], []
    pairs = splits(n_folds, table.n_rows, seed, data.outcome, table.groups)
    for train_rows, test_rows in track(pairs, "Scoring on held-out rows", len(pairs)):
        train, test = data.take(train_rows), data.take(test_rows)
        selector = StructureSelector(n_resamples=0, random_state=seed).fit(train.rows(), train.y)
        ranked, tuned = _ranked(selector, data.layout.names), n_selected or counts[-1]
        first, alpha = _predict(train, test, ranked[:tuned], seed, "auto")
        found = [
            first if n == tuned else _predict(train, test, ranked[:n], seed, alpha)[0]
            for n in counts
        ]
        predicted[:, test_rows] = found
        if not np.isnan(line := list(map(test.score, found))).any():
            scores.append(line)
            precisions.append([_precision(test, values) for values in found])
    if len(scores) < 2:
        raise HetmixError("Too few groups hold more than one of its values.")
    return HeldOut(counts, np.array(scores), np.array(precisions), list(predicted))


def supported_count(data: Labelled, found: HeldOut, n_selected: int) -> int:
    """`n_selected`, unless more columns, each too weak to pass, clearly predict better together."""
    n_units = data.n_units(np.ones(data.table.n_rows, bool))
    error = 1 / np.sqrt(n_units)
    if not data.is_numeric:  # that of the ROC-AUC of noise
        n_fewest = min(data.n_units(data.y == code) for code in np.unique(data.y))
        error = np.sqrt((1 / n_fewest + 1 / max(n_units - n_fewest, n_fewest)) / 12)
    means, counts = found.scores.mean(0), np.array(found.counts)
    is_better = (counts > n_selected) & (means > means[counts == n_selected] + _CLEARLY * error)
    if not is_better.any():
        return n_selected
    return int(counts[is_better & (means >= means[is_better].max() - error)][0])


def _precision(test: Labelled, predicted: FloatMatrix) -> float:
    if not test.outcome.is_binary:
        return np.nan
    return float(average_precision_score(test.y, predicted[:, 1], sample_weight=test.table.weights))


def _ranked(selector: StructureSelector, names: Sequence[str]) -> list[list[str]]:
    """The chosen features and then the runners-up, each as its columns."""
    places, features = selector.ranking_, set(selector._layout.features)
    rest = [i for i in np.argsort(places, kind="stable") if places[i] > 1]
    owners, ranked = vector_owners(selector._layout), dict[str, list[str]]()
    for name in (*selector.order_, *(names[i] for i in rest if names[i] in features)):
        ranked.setdefault(owners.get(name, name), []).append(name)
    return list(ranked.values())


def _predict(
    train: Labelled, test: Labelled, features: Sequence[list[str]], seed: int, alpha: Any
) -> tuple[FloatMatrix, Any]:
    """A column for each class, or one of numbers; and the strength that was used."""
    weights, n_classes = train.table.row_weights(), len(train.outcome.classes)
    if not features:
        return np.tile(train.outcome.average(weights), (test.table.n_rows, 1)), alpha
    model = fit_model(train, list(chain(*features)), seed, alpha)
    if train.is_numeric:
        return model.predict(test.table)[:, None], model.alpha_
    predicted = np.zeros((test.table.n_rows, n_classes))
    predicted[:, model.classes_] = model.predict_proba(test.table)
    return predicted, model.alpha_
