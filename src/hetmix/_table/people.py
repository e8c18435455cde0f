"""Count the people behind a figure, and say which figures may be passed on."""

from dataclasses import replace

import numpy as np
import pandas as pd

from hetmix._parse import name_heuristics
from hetmix._schema import may_be_personal, personal_labels
from hetmix._table.copies import copy_numbers
from hetmix._table.table import Column, Table
from hetmix._utils import BoolArray, FloatVector, IntVector

# No level, cluster or statistic of fewer people than this is shown.
MIN_PEOPLE = 5
# For speed, these rows are looked at first, as they often settle a question about all.
_HEAD_ROWS = 1000


def with_people(table: Table, group: str | None) -> Table:
    """The table with its `people`. A row's copies are one, and so is a `group` that is no place."""
    is_person = table.groups is not None and not name_heuristics.names_place(group or "")
    people = copy_numbers(table)
    if is_person:
        people = table.groups if people is None else _linked(people, np.asarray(table.groups))
    return replace(table, people=np.arange(table.n_rows) if people is None else people)


def _linked(first: IntVector, second: IntVector) -> IntVector:
    """A number that rows share if a chain of equal `first` or `second` numbers joins them."""
    from scipy.sparse import coo_array, csgraph  # slow to import

    n_rows = len(first)
    ends = (pd.factorize(first)[0], n_rows + pd.factorize(second)[0])
    graph = coo_array((np.ones(n_rows, bool), ends), shape=(2 * n_rows, 2 * n_rows))
    return np.asarray(csgraph.connected_components(graph, directed=False)[1][ends[0]])


def n_people(table: Table, rows: np.ndarray) -> int:
    """The people among some rows, which are given as a mask or as weights."""
    people = table.shared_people
    return int(np.count_nonzero(rows) if people is None else len(pd.unique(people[rows != 0])))


def people_by_code(table: Table, codes: IntVector, n_codes: int) -> IntVector:
    """How many people have each of the codes from 0."""
    people = table.shared_people
    if people is None:
        return np.bincount(np.maximum(codes + 1, 0), minlength=n_codes + 1)[1:]
    known = codes >= 0
    pairs = pd.unique(pd.factorize(people)[0][known] * n_codes + codes[known])
    return np.bincount(pairs % n_codes, minlength=n_codes)


def may_be_shown(table: Table, column: Column) -> BoolArray:
    """For each level, whether enough people share it and it names none of them."""
    is_shared = people_by_code(table, table[column.name], len(column.levels)) >= MIN_PEOPLE
    if not is_shared.any() or personal_labels(column.name, list(map(str, column.levels))):
        return np.zeros_like(is_shared)
    shared = np.flatnonzero(is_shared)
    is_shared[shared] = [not may_be_personal(str(column.levels[code])) for code in shared]
    return is_shared


def may_be_counted(table: Table, column: Column) -> BoolArray:
    """The levels whose counts may be shown beside their total."""
    return safe_parts(table, table[column.name], may_be_shown(table, column))


def safe_parts(table: Table, codes: IntVector, is_wanted: BoolArray) -> BoolArray:
    """Which of the wanted parts of a total may have a figure shown. A negative code is no part.

    Each needs enough people. So do the hidden ones together, since subtraction gives their figure:
    if they have too few, the smallest other part is hidden too (secondary suppression).
    """
    sizes = people_by_code(table, codes, len(is_wanted))
    is_shown = is_wanted & (sizes >= MIN_PEOPLE)
    is_hidden_row = (codes >= 0) & ~is_shown[np.maximum(codes, 0)] if len(sizes) else codes >= 0
    if is_shown.any() and 0 < n_people(table, is_hidden_row) < MIN_PEOPLE:
        is_shown[np.flatnonzero(is_shown)[sizes[is_shown].argmin()]] = False
    return np.asarray(is_shown)


def may_be_summarised(table: Table, values: FloatVector, rows: np.ndarray) -> bool:
    """Whether a mean of some rows tells no few people's values, as one of 0, 0, 0, 0, 870 does."""
    if _has_varied_people(table, values, rows):
        return True
    rows = (rows != 0) & ~np.isnan(values)
    if n_people(table, rows) < MIN_PEOPLE:
        return False
    is_other = rows & (values != np.median(values[rows]))
    return not 0 < n_people(table, is_other) < min(MIN_PEOPLE, n_people(table, rows) / 2)


def _has_varied_people(table: Table, values: FloatVector, rows: np.ndarray) -> bool:
    """Whether the first rows already hold enough people, besides any one, with distinct values."""
    head = np.flatnonzero((rows[:_HEAD_ROWS] != 0) & ~np.isnan(values[:_HEAD_ROWS]))
    people = table.shared_people
    if people is not None:
        head = head[np.unique(people[head], return_index=True)[1]]
    return len(np.unique(values[head])) > MIN_PEOPLE


def inner_range(table: Table, values: FloatVector, depth: int = MIN_PEOPLE) -> tuple[float, float]:
    """The values that `depth` people reach from either end. With too few people, the median."""
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    people = table.shared_people

    def reached(rows: IntVector) -> float:
        firsts = rows if people is None else rows[~pd.Series(people[rows]).duplicated()]
        return float(values[firsts[min(depth, len(firsts)) - 1]])

    low, high = reached(order), reached(order[::-1])
    return (low, high) if low <= high else (float(values[order[len(order) // 2]]),) * 2
