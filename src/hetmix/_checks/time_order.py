"""Find the date by which a table's rows are ordered in time, if the user has named none."""

from collections.abc import Collection

import numpy as np

from hetmix._parse import name_heuristics
from hetmix._table import Column, Table

_YEAR = 365.25 * 86_400
# A table counts as sorted if at most this share of its steps go the other way.
_UNSORTED_SHARE = 0.01
# With fewer dates or rows, the later periods are too few or too small to be scored.
_MIN_DATES = 10
_MIN_ROWS = 100
_MAX_BLANK_SHARE = 0.05
# Unsorted dates over a longer stretch are those of births or buildings, and not of the records.
_MAX_YEARS = 30


def likely_time(table: Table, used: Collection[str] = ()) -> str | None:
    """The date that the rows are sorted by or, failing that, the first of the `used` dates."""
    dates = [column.name for column in table.columns if _may_be_time(table, column)]
    for name in dates:
        steps = np.diff(table[name][~table.is_missing(name)])
        n_rises, n_falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
        if min(n_rises, n_falls) <= _UNSORTED_SHARE * (n_rises + n_falls):
            return name
    for name in used:
        if name in dates and np.nanmax(table[name]) - np.nanmin(table[name]) <= _MAX_YEARS * _YEAR:
            return name
    return None


def _may_be_time(table: Table, column: Column) -> bool:
    if not column.is_date or column.is_time_of_day or name_heuristics.names_birth(column.name):
        return False
    is_missing = table.is_missing(column.name)
    if table.n_rows < _MIN_ROWS or is_missing.mean() > _MAX_BLANK_SHARE:
        return False
    return len(np.unique(table[column.name][~is_missing])) >= _MIN_DATES
