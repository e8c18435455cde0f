"""Find columns that give the target away."""

import numpy as np

from hetmix.analysis._labelled import Labelled
from hetmix.table._errors import quote
from hetmix.table._folds import fold_numbers
from hetmix.table._quantile_cells import quantile_cells
from hetmix.table._table import Column
from hetmix.table._types import FloatMatrix, IntVector

# One column alone seldom scores this much, as ROC-AUC or R², unless it follows from the outcome.
_TOO_GOOD = {"ROC-AUC": 0.95, "R²": 0.9}
_N_FOLDS = 5


def leak_warnings(data: Labelled, seed: int) -> list[str]:
    found, target = [], quote(data.target.name)
    metric = "R²" if data.is_numeric else "ROC-AUC"
    folds = fold_numbers(_N_FOLDS, data.table.n_rows, seed, data.outcome, data.table.groups)
    n_bins = int(np.clip(np.sqrt(data.table.n_rows), 2, 64))
    for column in data.table.columns:
        score = data.score(_held_out_means(data, quantile_cells(data.table, column, n_bins), folds))
        if score >= _TOO_GOOD[metric]:
            cause = f"alone it predicts it with {metric} {score:.2f}"
        elif (code := _only_class_with_values(data, column)) is not None:
            cause = f"it has a value only where that is {quote(data.outcome.classes[code])}"
        else:
            continue
        found.append(
            f"Column {quote(column.name)} may give {target} away: {cause}. If it is known only "
            "after the outcome, leave it out with --ignore or the schema's post_treatment."
        )
    return found


def _held_out_means(data: Labelled, cells: IntVector, folds: IntVector) -> FloatMatrix:
    """The mean outcome of each row's cell in the other folds, smoothed by one row."""
    outputs = [data.y] if data.is_numeric else [data.y == c for c in range(data.y.max() + 1)]
    places = cells * _N_FOLDS + folds

    def elsewhere(values: FloatMatrix | None) -> FloatMatrix:
        sums = np.bincount(places, values, (cells.max() + 1) * _N_FOLDS).reshape(-1, _N_FOLDS)
        return np.asarray((sums.sum(1, keepdims=True) - sums).ravel()[places])

    sizes = elsewhere(None) + 1
    return np.column_stack([(elsewhere(y * 1.0) + y.mean()) / sizes for y in outputs])


def _only_class_with_values(data: Labelled, column: Column) -> int | None:
    """The class of all rows that have a value, if chance cannot explain that."""
    classes = data.y[~data.table.is_missing(column.name)]
    if data.is_numeric or len(classes) == 0 or np.ptp(classes) > 0:
        return None
    return int(classes[0]) if len(classes) * np.log10(np.mean(data.y == classes[0])) < -6 else None
