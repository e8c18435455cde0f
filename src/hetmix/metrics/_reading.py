"""Read the tables of one call under one layout."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hetmix._parse import Frame, as_frame, check_not_empty
from hetmix._table import Column, Table, TableEstimator, TrainingData
from hetmix._utils import UNSEEN, FloatMatrix, HetmixError, check_choice, listing, quote
from hetmix.metrics._mixed_metric import METRICS, MixedMetric, comparable


class Distance(TableEstimator):
    """Turns the arguments that the distance functions share into a metric and its input."""

    def __init__(
        self, metric: str, column_weights: Mapping[str, float] | None, schema: Any
    ) -> None:
        check_choice("metric", metric, METRICS)
        self.metric = metric
        self.column_weights = column_weights
        self.schema = schema

    def within(self, X: Any, sample_weight: Any) -> tuple[MixedMetric, Table]:
        """One table with its row weights, and the metric of its rows that have weight."""
        rows = self._fit_rows(X, sample_weight, self.column_weights)
        return self._mixed_metric(comparable(rows.layout.columns)), rows.tables.whole()

    def between(
        self, X: Any, Y: Any, reference: Any
    ) -> tuple[MixedMetric, FloatMatrix, FloatMatrix | None]:
        """The metric, and the rows of X and of Y as its `values`. The last is None without Y."""
        frames = [as_frame(data) for data in (X, Y) if data is not None]
        for frame in frames:
            check_not_empty(frame)
        # The longer table tells more of each column's type and levels.
        longest = max(frames, key=lambda frame: frame.n_rows)
        rows = self._fit_rows(longest, np.ones(longest.n_rows), self.column_weights)
        tables = [rows.tables.whole() if f is longest else self._other(rows, f) for f in frames]
        spanning = tables if reference is None else [self._other(rows, as_frame(reference))]
        columns = [_spanning(column, spanning) for column in comparable(rows.layout.columns)]
        mixed_metric = self._mixed_metric(columns)
        return (
            mixed_metric,
            mixed_metric.values(tables[0]),
            None if Y is None else mixed_metric.values(tables[1]),
        )

    def _mixed_metric(self, columns: list[Column]) -> MixedMetric:
        return MixedMetric.of(columns, self.metric, self._layout.weights(self.column_weights))

    def _other(self, rows: TrainingData, frame: Frame) -> Table:
        """Another table, read with the layout of `rows`."""
        layout = rows.layout
        absent = [name for name in layout.features if name not in frame]
        if absent and frame.is_named == layout.is_named:
            raise HetmixError(
                f"One of the tables lacks {listing(absent)}. Give all of them the same columns, "
                "or list the others under ignore in the schema."
            )
        table = layout.read(layout.align(frame, "the other table"))
        for column in layout.columns:
            if column.has_ranks and (unseen := table[column.name] == UNSEEN).any():
                cells = table.labels[column.name]
                raise HetmixError(
                    f"Column {quote(column.name)} is ordinal, but "
                    f"{quote(cells.values[cells.codes[unseen.argmax()]])} has no rank among "
                    f"{listing(column.levels, 8)}. List all of its levels in the schema."
                )
        return table


def _spanning(column: Column, tables: list[Table]) -> Column:
    """The column with the range that it has in these tables together."""
    if not column.has_numbers:
        return column
    values = np.concatenate([table[column.name] for table in tables])
    low = np.fmin.reduce(values, initial=np.nan)
    high = np.fmax.reduce(values, initial=np.nan)
    return replace(column, low=float(low), high=float(high))
