"""Columns that pass for pre-treatment ones, but would explain the treatment's effect away."""

import numpy as np

from hetmix.table._errors import listing, warn
from hetmix.table._table import Column, Table
from hetmix.table._types import FloatVector

# With fewer rows off the commonest outcome, or more levels, a column may match it by chance.
_LEAST_ROWS = 5
_MOST_LEVELS = 20


def warn_of_leaks(table: Table, outcome: FloatVector) -> None:
    """Name the columns that give the outcome away."""
    if copies := [c.name for c in table.columns if _determines(table, c, outcome)]:
        warn(
            f"The outcome follows exactly from {listing(copies)}, which leaves nothing for the "
            "treatment to explain. Drop the outcome from X, or list what was measured after the "
            "treatment under post_treatment."
        )


def _determines(table: Table, column: Column, outcome: FloatVector) -> bool:
    """Whether each value has one outcome, and those of many values only rise or only fall."""
    if column.scale == "text":
        return False
    present = ~table.is_missing(column.name)
    values, outcome = table[column.name][present], outcome[present]
    order = np.argsort(values, kind="stable")
    is_new, steps = np.diff(values[order]) != 0, np.diff(outcome[order])
    if steps[~is_new].any() or 2 * len(outcome) < table.n_rows:
        return False
    is_monotone = (steps >= 0).all() or (steps <= 0).all()
    if not is_monotone and is_new.sum() >= min(_MOST_LEVELS, len(outcome) / _LEAST_ROWS):
        return False
    return bool(len(outcome) - np.unique(outcome, return_counts=True)[1].max() >= _LEAST_ROWS)
