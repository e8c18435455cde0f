"""The days between two dates, as a feature of its own."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

import numpy as np

from hetmix._parse import DAY
from hetmix._stream import Distribution
from hetmix._table.layout import Layout
from hetmix._table.sample import sample_rows
from hetmix._table.table import Column, Table
from hetmix._table.training_data import TrainingData, with_range
from hetmix._utils import FloatVector

# Each gap costs a model as much as a column, and their number grows with the square of the dates'.
_MAX_GAPS = 6
_SAMPLE_ROWS = 5000


@dataclass(frozen=True)
class DateGap:
    """`column` holds the days from the date `start` to the date `end`."""

    column: Column
    start: str
    end: str

    @property
    def dates(self) -> tuple[str, str]:
        return self.start, self.end

    def days(self, table: Table) -> FloatVector:
        return np.asarray((table[self.end] - table[self.start]) / DAY)


def varying_gaps(table: Table, taken: Collection[str] = ()) -> list[DateGap]:
    """The gaps that vary, the steadiest first. One whose name is `taken` is left out."""
    dates = [c.name for c in table.columns if c.is_date and not c.is_time_of_day]
    spreads = {}
    for pair in combinations(dates, 2):
        seconds = table[pair[1]] - table[pair[0]]
        seconds = seconds[~np.isnan(seconds)]
        if len(seconds) and seconds.min() < seconds.max():
            spreads[pair if np.median(seconds) >= 0 else pair[::-1]] = seconds.std()
    pairs = sorted(spreads, key=spreads.__getitem__)[:_MAX_GAPS]
    gaps = [DateGap(Column(f"days from {a} to {b}", "interval"), a, b) for a, b in pairs]
    return [gap for gap in gaps if gap.column.name not in taken]


def with_gaps(table: Table, gaps: Sequence[DateGap]) -> Table:
    """The table with a column for each of the gaps whose dates it has."""
    gaps = [gap for gap in gaps if gap.start in table.data and gap.end in table.data]
    gaps = [gap for gap in gaps if gap.column.name not in table.data]
    if not gaps:
        return table
    data = {**table.data, **{gap.column.name: gap.days(table) for gap in gaps}}
    return replace(table, columns=(*table.columns, *(gap.column for gap in gaps)), data=data)


def with_date_gaps(rows: TrainingData) -> tuple[TrainingData, tuple[DateGap, ...]]:
    """The training rows with the gaps between their dates as further features, and those gaps."""
    dates = [column.name for column in rows.layout.columns if column.is_date]
    if len(dates) < 2:
        return rows, ()
    sample = sample_rows(rows.select(dates).tables, _SAMPLE_ROWS, 0)
    distributions = dict(rows.distributions)
    gaps = []
    for gap in varying_gaps(sample, rows.layout.names):
        days = rows.tables.reduce(partial(_distribution_of_days, gap))
        column = replace(gap.column, missing_share=days.missing / (days.missing + days.total))
        gaps.append(replace(gap, column=with_range(column, days)))
        distributions[column.name] = days
    layout = with_gap_columns(rows.layout, gaps)
    tables = rows.tables.map(lambda table: with_gaps(table, gaps))
    extended = replace(rows, layout=layout, distributions=distributions, tables=tables, whole=None)
    return extended, tuple(gaps)


def with_gap_columns(layout: Layout, gaps: Sequence[DateGap]) -> Layout:
    """The layout with the gaps after the input columns."""
    columns = [gap.column for gap in gaps]
    names = (*layout.names, *(column.name for column in columns))
    return replace(layout, names=names, columns=(*layout.columns, *columns))


def _distribution_of_days(gap: DateGap, table: Table) -> Distribution:
    return Distribution.of(gap.days(table), table.weights)
