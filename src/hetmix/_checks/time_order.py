"""Find the date by which a table's rows are ordered in time, if the user has named none."""

from collections.abc import Collection

import numpy as np

from hetmix._parse import DAY, name_heuristics
from hetmix._table import Column, Table

_YEAR = 365.25 * DAY
# A table counts as sorted if at most this share of its steps go the other way.
_UNSORTED_SHARE = 0.01
# With fewer dates or rows, the later periods are too few or too small to be scored.
_MIN_DATES = 10
_MIN_ROWS = 100
_MAX_BLANK_SHARE = 0.05
# Unsorted dates over a longer stretch are those of births or buildings, and not of the records.
_MAX_YEARS = 30
# Numbers in this range are calendar years, if their name agrees.
_FIRST_YEAR = 1700
_LAST_YEAR = 2100


def likely_time(table: Table, used: Collection[str] = ()) -> str | None:
    """The date that the rows are sorted by or, failing that, the first of the `used` dates.

    A number that stands for a date, such as 1978.083, counts only if it sorts the rows.
    """
    dates = [c.name for c in table.columns if c.is_date and _may_be_time(table, c)]
    numbers = [c.name for c in table.columns if _numbers_time(table, c) and _may_be_time(table, c)]
    for name in dates + numbers:
        steps = np.diff(table[name][~table.is_missing(name)])
        n_rises, n_falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
        if min(n_rises, n_falls) <= _UNSORTED_SHARE * (n_rises + n_falls):
            return name
    for name in used:
        if name in dates and np.nanmax(table[name]) - np.nanmin(table[name]) <= _MAX_YEARS * _YEAR:
            return name
    return None


def may_name_time(name: str) -> bool:
    """Whether numbers under this name may stand for dates."""
    rules = (name_heuristics.names_date, name_heuristics.names_year, name_heuristics.names_period)
    return name_heuristics.words_in(name) == {"time"} or any(rule(name) for rule in rules)


def _numbers_time(table: Table, column: Column) -> bool:
    """Whether a number is a calendar year, or else plainly counts the periods of one series."""
    if not column.has_numbers or column.is_date or not may_name_time(column.name):
        return False
    values = table[column.name][~table.is_missing(column.name)]
    if ((values >= _FIRST_YEAR) & (values <= _LAST_YEAR)).all():
        return True
    # Any other "time" is a duration, as "age_month" is. A person's months are visits.
    words = name_heuristics.words_in(column.name)
    is_plain = len(words) == 1 and words != {"time"} and not (values % 1).any()
    return name_heuristics.names_date(column.name) or (is_plain and table.groups is None)


def _may_be_time(table: Table, column: Column) -> bool:
    if column.is_time_of_day or name_heuristics.names_birth(column.name):
        return False
    is_missing = table.is_missing(column.name)
    if table.n_rows < _MIN_ROWS or is_missing.mean() > _MAX_BLANK_SHARE:
        return False
    return len(np.unique(table[column.name][~is_missing])) >= _MIN_DATES
