"""Divide the difference between a row's prediction and a typical row's among the columns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hetmix._parse import Labels
from hetmix._table import Table, TrainingData
from hetmix._utils import MISSING, FloatMatrix, spans

# About this many cells of mixed rows are held at once.
_CELLS_AT_ONCE = 2**21


def typical_row(rows: TrainingData) -> dict[str, float]:
    """Each column's median, or its commonest level. A text or a list of tags is blank."""
    typical: dict[str, float] = {}
    for column in rows.layout.columns:
        distribution = rows.distributions[column.name]
        if column.has_items or distribution.total <= 0:
            typical[column.name] = np.nan if column.has_numbers else MISSING
        elif column.is_nominal:
            typical[column.name] = float(distribution.values[distribution.weights.argmax()])
        else:
            typical[column.name] = float(distribution.quantiles(np.array([0.5]))[0])
    return typical


def contributions(
    predict: Callable[[Table], FloatMatrix],
    table: Table,
    typical: Mapping[str, float],
    features: Sequence[Sequence[str]],
) -> Any:
    """Each feature's part of each row's prediction, and last the typical row's prediction.

    The typical row is turned into the row one feature at a time, and a feature gets the change that
    it makes. That is done in the given order and in reverse, and averaged. The result is the
    Shapley value wherever no more than two features interact at once (Mitchell, Cooper, Frank and
    Holmes 2022). A feature is a list of columns, and the shape is (n_rows, n_features + 1,
    n_outputs).
    """
    n_features = len(features)
    forward = np.tri(n_features + 1, n_features, k=-1, dtype=bool)
    # The features that each mixed row takes from the real one: the first few, then all but those.
    is_from_row = np.vstack([forward, ~forward[1:-1]])
    n_at_once = max(_CELLS_AT_ONCE // (len(is_from_row) * max(len(table.columns), 1)), 1)
    parts = []
    for span in spans(table.n_rows, n_at_once) or [slice(0, 0)]:
        rows = np.arange(span.start, span.stop)
        mixed = table.take(rows.repeat(len(is_from_row)))
        data = dict(mixed.data)
        labels = dict(mixed.labels)
        for names, keeps in zip(features, is_from_row.T, strict=True):
            for name in names:
                usual = data[name].dtype.type(typical[name])
                data[name] = np.where(np.tile(keeps, len(rows)), data[name], usual)
                if table.column(name).has_items:
                    labels[name] = Labels(data[name], labels[name].values)
        predictions = predict(replace(mixed, data=data, labels=labels))
        predictions = predictions.reshape(len(rows), len(is_from_row), predictions.shape[1])
        rising = predictions[:, : n_features + 1]
        falling = np.hstack([rising[:, -1:], predictions[:, n_features + 1 :], rising[:, :1]])
        changes = (np.diff(rising, axis=1) - np.diff(falling, axis=1)[:, :n_features]) / 2
        parts.append(np.hstack([changes, rising[:, :1]]))
    return np.concatenate(parts)
