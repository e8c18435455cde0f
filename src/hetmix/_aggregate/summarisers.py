"""What each kind of column in a log becomes in the table of units.

A summariser reads one value from each row, reduces those to a few statistics for each unit, merges
the statistics of several batches, and turns them into the output columns `names`.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hetmix._aggregate.grouping import Grouping
from hetmix._parse import DAY, Frame, Labels, is_text, match_variants
from hetmix._schema import Schema, missing_of, read_column
from hetmix._utils import FloatVector, Level, quote


@dataclass(frozen=True)
class Summariser(ABC):
    """Summarises the log's column `source`. Statistics are arrays with an entry for each unit."""

    source: str
    names: tuple[str, ...]

    @abstractmethod
    def read(self, frame: Frame, schema: Schema) -> Any:
        """A value for each row."""

    @abstractmethod
    def statistics(self, values: pa.ChunkedArray, grouping: Grouping) -> dict[str, Any]:
        """The statistics of the rows that `read` gave."""

    def merged(self, statistics: pa.Table, grouping: Grouping) -> dict[str, Any]:
        """The statistics of several batches, one below the other, as one. By default they add."""
        return {name: grouping.sum(statistics[name]) for name in statistics.column_names}

    @abstractmethod
    def columns(self, statistics: pa.Table, n_rows: FloatVector) -> list[Any]:
        """The output columns."""

    def descriptions(self) -> list[str]:
        """What each new column holds. They go into reports, so they quote no cell."""
        return []


@dataclass(frozen=True)
class TotalAndMean(Summariser):
    """A number's total and mean. Both are missing for a unit that has no value."""

    def read(self, frame: Frame, schema: Schema) -> Any:
        return read_column(frame, schema, self.source, "interval")

    def statistics(self, values: pa.ChunkedArray, grouping: Grouping) -> dict[str, Any]:
        numbers = np.asarray(values)
        is_present = ~np.isnan(numbers)
        if is_present.all():
            return {"total": grouping.sum(numbers), "count": grouping.sizes.astype(float)}
        total = grouping.sum(np.where(is_present, numbers, 0))
        return {"total": total, "count": grouping.sum(is_present)}

    def columns(self, statistics: pa.Table, n_rows: FloatVector) -> list[Any]:
        counts = np.asarray(statistics["count"])
        totals = np.where(counts > 0, statistics["total"], np.nan)
        return [totals, totals / np.maximum(counts, 1)]

    def descriptions(self) -> list[str]:
        return [f"the {what} of {quote(self.source)}" for what in ("total", "mean")]


@dataclass(frozen=True)
class LevelShares(Summariser):
    """The share of a unit's rows that have each of the `levels`."""

    levels: tuple[Level, ...]

    def read(self, frame: Frame, schema: Schema) -> Any:
        """Each row's level from 1, or 0 for any other."""
        labels = frame[self.source].labels(missing_of(schema, self.source))
        positions = match_variants(labels.values, self.levels)
        return labels.spread(np.maximum(positions + 1, 0).astype(np.int8), 0)

    def statistics(self, values: pa.ChunkedArray, grouping: Grouping) -> dict[str, Any]:
        counts = grouping.level_counts(values, len(self.levels) + 1)[1:]
        return {str(index): row.astype(float) for index, row in enumerate(counts)}

    def columns(self, statistics: pa.Table, n_rows: FloatVector) -> list[Any]:
        return [np.asarray(counts) / n_rows for counts in statistics.columns]

    def descriptions(self) -> list[str]:
        return [f"the share of the rows with this {quote(self.source)}"] * len(self.names)


@dataclass(frozen=True)
class BinaryShare(LevelShares):
    """The share of the second of two `levels`, among the unit's rows that have either."""

    def columns(self, statistics: pa.Table, n_rows: FloatVector) -> list[Any]:
        first, second = map(np.asarray, statistics.columns)
        return [second / np.where(first + second > 0, first + second, np.nan)]


@dataclass(frozen=True)
class RecencyAndTenure(Summariser):
    """The time from a unit's last row, and from its first, to the last row of the whole log.

    It is in days if the column `is_date`, and else in the column's own unit.
    """

    is_date: bool

    def read(self, frame: Frame, schema: Schema) -> Any:
        return read_column(frame, schema, self.source, "datetime" if self.is_date else "interval")

    def statistics(self, values: pa.ChunkedArray, grouping: Grouping) -> dict[str, Any]:
        times = np.asarray(values)
        return {"last": grouping.max(times), "first": grouping.min(times)}

    def merged(self, statistics: pa.Table, grouping: Grouping) -> dict[str, Any]:
        last = grouping.max(statistics["last"])
        return {"last": last, "first": grouping.min(statistics["first"])}

    def columns(self, statistics: pa.Table, n_rows: FloatVector) -> list[Any]:
        times = np.array([statistics["last"], statistics["first"]])
        end = times[0].max()
        times[np.isinf(times)] = np.nan
        return list((end - times) / (DAY if self.is_date else 1))

    def descriptions(self) -> list[str]:
        source = quote(self.source)
        return [f"from the {end} {source} to the end of the log" for end in ("last", "first")]


@dataclass(frozen=True)
class UnitValue(Summariser):
    """A column that is the same in all of a unit's rows, apart from empty cells. It stays as it is.

    `order` lists the levels of an ordered category.
    """

    scale: str
    order: tuple[Level, ...] = ()

    def read(self, frame: Frame, schema: Schema) -> Any:
        values = read_column(frame, schema, self.source, self.scale)
        is_missing = values.codes < 0 if isinstance(values, Labels) else np.isnan(values)
        cells = decoded(frame[self.source].array)
        return pc.if_else(is_missing, None, cells) if is_missing.any() else cells

    def statistics(self, values: pa.ChunkedArray, grouping: Grouping) -> dict[str, Any]:
        last = grouping.last(values)
        return {"value": last, "n_differing": grouping.differs(values, last)}

    def merged(self, statistics: pa.Table, grouping: Grouping) -> dict[str, Any]:
        merged = self.statistics(statistics["value"], grouping)
        merged["n_differing"] += grouping.sum(statistics["n_differing"])
        return merged

    def columns(self, statistics: pa.Table, n_rows: FloatVector) -> list[Any]:
        cells = statistics["value"].to_pandas(date_as_object=False)
        if not self.order:
            return [cells.array]
        new_levels = cells[~cells.isin(self.order)].dropna().unique()
        return [pd.Categorical(cells, [*self.order, *new_levels], ordered=True)]


def decoded(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """The cells without a dictionary, and text in the type that holds any amount of it."""
    kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
    return cells.cast(pa.large_string() if is_text(kind) else kind)
