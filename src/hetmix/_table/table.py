"""The typed table that every method works on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from hetmix._parse import DAY, Labels
from hetmix._schema import SCALES, Scale
from hetmix._utils import MISSING, ROWS_WORTH_THREADS, BoolArray, FloatVector, IntVector, Level


@dataclass(frozen=True)
class Column:
    """A feature column as fitting saw it.

    `dtype` is its pandas type, if it had one, for giving results back. `low`, `high`, `mean`
    and `sd` describe numbers and dates, for noticing new data that has moved. `doubtful` numbers
    may be codes for a missing value, so each gets a coordinate of its own.
    """

    name: str
    scale: str
    levels: tuple[Level, ...] = ()
    dtype: str = ""
    missing_share: float = 0.0
    low: float = np.nan
    high: float = np.nan
    mean: float = np.nan
    sd: float = np.nan
    doubtful: tuple[float, ...] = ()

    @property
    def kind(self) -> Scale:
        return SCALES[self.scale]

    @property
    def has_levels(self) -> bool:
        return self.kind.has_levels

    @property
    def has_numbers(self) -> bool:
        return self.kind.has_numbers

    @property
    def has_items(self) -> bool:
        return self.kind.has_items

    @property
    def has_ranks(self) -> bool:
        return self.kind.has_levels and self.kind.is_ordered

    @property
    def is_nominal(self) -> bool:
        return self.kind.has_levels and not self.kind.is_ordered

    @property
    def is_date(self) -> bool:
        return self.kind.is_date

    def ordinary(self, cells: Any) -> Any:
        """Its cells, with NaN for the `doubtful` numbers."""
        return np.where(np.isin(cells, self.doubtful), np.nan, cells) if self.doubtful else cells

    @property
    def is_time_of_day(self) -> bool:
        """Such a column holds seconds since midnight. Its day may end after the next one."""
        return self.is_date and 0 <= self.low < self.high < min(self.low, DAY) + DAY


@dataclass(frozen=True)
class Table:
    """Rows under a fitted layout.

    `data` holds one array per feature column: int32 codes for levels (MISSING for a missing value,
    UNSEEN for a level that fitting did not see), and floats with NaN for numbers and dates.
    `labels` keeps the cells of level and text columns as they were written; a text column's `data`
    are the codes into those. `groups` is equal for rows of one patient or customer, and `offset`
    counts the rows in earlier batches. `outcome` is y, where a fit has put it beside the rows.
    `people` is equal for one person's rows and their copies, once `with_people` has found them.
    `exposure` is the schema's, unchecked, if the rows came with that column.
    `times` orders training rows by the schema's `time`, with NaN where that is blank.
    """

    columns: tuple[Column, ...]
    data: Mapping[str, Any]
    n_rows: int
    labels: Mapping[str, Labels] = field(default_factory=dict)
    weights: FloatVector | None = None
    groups: IntVector | None = None
    offset: int = 0
    outcome: Any = None
    people: IntVector | None = None
    exposure: FloatVector | None = field(default=None, kw_only=True)
    times: FloatVector | None = None

    def __getitem__(self, name: str) -> Any:
        return self.data[name]

    def column(self, name: str) -> Column:
        return next(column for column in self.columns if column.name == name)

    @property
    def is_large(self) -> bool:
        return self.n_rows >= ROWS_WORTH_THREADS

    @cached_property
    def shared_people(self) -> IntVector | None:
        """A number that one person's rows share, or None if each row is a person."""
        people = self.groups if self.people is None else self.people
        is_plain = people is None or np.array_equal(people, np.arange(self.n_rows))
        return None if is_plain else people

    def is_missing(self, name: str) -> BoolArray:
        values = self.data[name]
        return np.asarray(np.isnan(values) if values.dtype.kind == "f" else values == MISSING)

    def all_missing(self, names: Sequence[str]) -> BoolArray:
        """The rows that have a value in none of these columns, such as a vector's members."""
        return np.asarray(np.logical_and.reduce([self.is_missing(name) for name in names]))

    def ordinary_cells(self, column: Column) -> Any:
        """A column's cells, with NaN for the numbers that may be codes for a missing value."""
        return column.ordinary(self[column.name])

    def without_doubtful(self) -> "Table":
        """The table of each column's `ordinary_cells`."""
        blanked = {c.name: self.ordinary_cells(c) for c in self.columns if c.doubtful}
        return replace(self, data={**self.data, **blanked}) if blanked else self

    def row_weights(self) -> FloatVector:
        return np.ones(self.n_rows) if self.weights is None else self.weights

    def take(self, rows: slice | IntVector) -> "Table":
        """Some rows, by position. A slice copies nothing."""
        span = range(self.n_rows)[rows] if isinstance(rows, slice) else None
        return Table(
            self.columns,
            {name: values[rows] for name, values in self.data.items()},
            len(rows if span is None else span),  # type: ignore[arg-type]
            {name: cells.take(rows) for name, cells in self.labels.items()},
            None if self.weights is None else self.weights[rows],
            None if self.groups is None else self.groups[rows],
            0 if span is None else self.offset + span.start,
            None if self.outcome is None else self.outcome[rows],
            None if self.people is None else self.people[rows],
            None if self.times is None else self.times[rows],
            exposure=None if self.exposure is None else self.exposure[rows],
        )

    def trimmed(self) -> "Table":
        """Without the labels that none of its rows has, as after `take`."""
        labels = {name: _trimmed(cells) for name, cells in self.labels.items()}
        texts = {c.name: labels[c.name].codes for c in self.columns if c.has_items}
        return replace(self, data={**self.data, **texts}, labels=labels)

    def select(self, names: Sequence[str]) -> "Table":
        """Some columns, in the table's own order."""
        wanted = set(names)
        return replace(
            self,
            columns=tuple(column for column in self.columns if column.name in wanted),
            data={name: values for name, values in self.data.items() if name in wanted},
            labels={name: cells for name, cells in self.labels.items() if name in wanted},
        )

    def append(self, other: "Table") -> "Table":
        """These rows, then the other's."""

        def join(first: Any, second: Any) -> Any:
            return None if first is None else np.concatenate([first, second])

        labels = {name: _join(cells, other.labels[name]) for name, cells in self.labels.items()}
        data = {
            c.name: labels[c.name].codes if c.has_items else join(self[c.name], other[c.name])
            for c in self.columns
        }
        weights = join(self.weights, other.weights)
        groups = join(self.groups, other.groups)
        n_rows = self.n_rows + other.n_rows
        outcome = join(self.outcome, other.outcome)
        times = None if other.times is None else join(self.times, other.times)
        table = Table(self.columns, data, n_rows, labels, weights, groups, 0, outcome, times=times)
        return replace(table, exposure=join(self.exposure, other.exposure))


def _trimmed(cells: Labels) -> Labels:
    return cells.without(cells.counts()[:-1] == 0)


def _join(first: Labels, second: Labels) -> Labels:
    """Two columns end to end, over one dictionary of the values that they use."""
    position: dict[Level, int] = {}
    parts = []
    for part in (first, second):
        used = _trimmed(part)
        codes = [position.setdefault(value, len(position)) for value in used.values]
        parts.append(used.spread(np.array(codes, dtype=np.int32), MISSING))
    return Labels(np.concatenate(parts), list(position))
