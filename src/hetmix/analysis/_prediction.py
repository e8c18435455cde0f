"""Select columns for a target, and score selection and model together on held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import average_precision_score

from hetmix.analysis._labelled import Labelled
from hetmix.linear import OccurrenceClassifier, OccurrenceRegressor
from hetmix.linear._basis import bins_for
from hetmix.select import StructureSelector
from hetmix.table._folds import splits
from hetmix.table._progress import track
from hetmix.table._types import FloatMatrix, FloatVector

_COUNTS = (1, 2, 3, 5, 8, 12, 20, 30, 50)
# Above this many cells, three folds are as precise as five need be.
_LARGE = 100_000
# A fit's time grows with the cube of its weights, so many classes or columns get fewer bins.
_MOST_WEIGHTS = 600


@dataclass(frozen=True)
class HeldOut:
    """`by_count` has a line for each fold, and a column for each of `counts`."""

    scores: FloatVector
    counts: Sequence[int]
    by_count: FloatMatrix
    predicted: FloatMatrix
    precision: float | None


def fit_model(data: Labelled, names: Sequence[str], seed: int, alpha: Any = "auto") -> Any:
    kind = OccurrenceRegressor if data.is_numeric else OccurrenceClassifier
    rows = data.rows(names)
    n_curves = _n_outputs(data) * sum(column.has_numbers for column in rows.layout.columns)
    n_bins = min(bins_for("auto", rows, 1), max(_MOST_WEIGHTS // max(n_curves, 1), 1))
    return kind(alpha=alpha, n_bins=n_bins, random_state=seed).fit(rows, data.y)


def _n_outputs(data: Labelled) -> int:
    return len(data.outcome.classes) if data.outcome.task == "multiclass" else 1


def held_out(data: Labelled, n_selected: int, seed: int) -> HeldOut:
    """Cross-validate. Each fold selects its own columns, and never sees its test rows."""
    table = data.table
    n_folds = 3 if table.n_rows * len(table.columns) > _LARGE else 5
    most = min(len(table.columns), max(2 * n_selected, 8))
    counts = sorted({count for count in (*_COUNTS, n_selected) if 0 < count <= most})
    predicted = np.zeros((table.n_rows, max(len(data.outcome.classes), 1)))
    scores, by_count, precisions = [], [], []
    pairs = splits(n_folds, table.n_rows, seed, data.outcome, table.groups)
    for train_rows, test_rows in track(pairs, "Scoring on held-out rows", len(pairs)):
        train, test = data.take(train_rows), data.take(test_rows)
        selector = StructureSelector(n_resamples=0, random_state=seed).fit(train.rows(), train.y)
        predicted[test_rows], alpha = _predict(train, test, list(selector.order_), seed, "auto")
        scores.append(test.score(predicted[test_rows]))
        ranked = _ranked(selector, data.layout.names)
        by_count.append(
            [test.score(_predict(train, test, ranked[:n], seed, alpha)[0]) for n in counts]
        )
        if data.outcome.task == "binary" and np.ptp(test.y):
            weights = test.table.weights
            precisions.append(
                average_precision_score(test.y, predicted[test_rows, 1], sample_weight=weights)
            )
    known = ~np.isnan(scores)
    precision = float(np.mean(precisions)) if precisions else None
    return HeldOut(np.array(scores)[known], counts, np.array(by_count)[known], predicted, precision)


def _ranked(selector: StructureSelector, names: Sequence[str]) -> list[str]:
    """The chosen columns, and then the runners-up."""
    places, features = selector.ranking_, set(selector._layout.features)
    rest = [i for i in np.argsort(places, kind="stable") if places[i] > 1]
    return [*selector.order_, *(names[i] for i in rest if names[i] in features)]


def _predict(
    train: Labelled, test: Labelled, names: Sequence[str], seed: int, alpha: Any
) -> tuple[FloatMatrix, Any]:
    """A column for each class, or one of numbers; and the strength that was used."""
    weights, n_classes = train.table.row_weights(), len(train.outcome.classes)
    if not names:
        shares = np.bincount(train.y, weights, n_classes) if n_classes else [weights @ train.y]
        return np.tile(shares / weights.sum(), (test.table.n_rows, 1)), alpha
    model = fit_model(train, names, seed, alpha)
    if train.is_numeric:
        return model.predict(test.table)[:, None], model.alpha_
    predicted = np.zeros((test.table.n_rows, n_classes))
    predicted[:, model.classes_] = model.predict_proba(test.table)
    return predicted, model.alpha_
