"""Warn of columns that differ between the arms, or that give the outcome away."""

import numpy as np
from scipy import stats

from hetmix._stats import quantile_cells
from hetmix._table import Column, Table
from hetmix._utils import FloatVector, IntVector, listing, warn

# How often a properly randomised table gets the warning of imbalance.
_FALSE_ALARMS = 0.001
_N_BINS = 4
# With fewer rows off the commonest outcome, or more levels, a column may match it by chance.
_MIN_ROWS, _MAX_LEVELS = 5, 20


def uneven_columns(table: Table, arms: IntVector) -> list[str]:
    """The columns that differ between the arms more than random assignment allows."""
    if table.groups is not None:  # one row of each, since a group's rows are not independent
        order = np.random.default_rng(0).permutation(table.n_rows)
        drawn = order[np.unique(table.groups[order], return_index=True)[1]]
        table, arms = table.take(drawn), arms[drawn]
    columns = [column for column in table.columns if not column.has_items]
    limit = _FALSE_ALARMS / max(len(columns), 1)
    return [column.name for column in columns if _p_of_balance(table, column, arms) < limit]


def warn_of_imbalance(table: Table, arms: IntVector) -> None:
    if uneven := uneven_columns(table, arms):
        warn(
            f"The arms differ in {listing(uneven)} more than random assignment would give. "
            "List a column that was measured after the treatment under post_treatment. If the "
            "treatment was not random, with the same chances for all, the effects are not causal."
        )


def _p_of_balance(table: Table, column: Column, arms: IntVector) -> float:
    """The lesser of two tests, doubled: of any difference, and of a shift in a number."""
    p_value = _p_of_independence(quantile_cells(table, column, _N_BINS), arms)
    known = ~table.is_missing(column.name)
    values, arms = table[column.name][known], arms[known]
    if not column.has_numbers or len(np.unique(values)) <= _N_BINS or np.ptp(arms) == 0:
        return p_value
    shift = stats.kruskal(*(values[arms == arm] for arm in np.unique(arms))).pvalue
    return float(2 * min(p_value, shift))


def _p_of_independence(cells: IntVector, arms: IntVector) -> float:
    counts = stats.contingency.crosstab(cells, arms).count
    # The chi-squared tail does not hold for cells that expect few rows.
    counts = counts[counts.sum(1) * counts.sum(0).min() >= 10 * counts.sum()]
    counts = counts[:, counts.any(0)]
    return float(stats.chi2_contingency(counts).pvalue) if min(counts.shape) > 1 else 1.0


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
    if column.has_items:
        return False
    present = ~table.is_missing(column.name)
    values, outcome = table[column.name][present], outcome[present]
    order = np.argsort(values, kind="stable")
    is_new, steps = np.diff(values[order]) != 0, np.diff(outcome[order])
    if steps[~is_new].any() or 2 * len(outcome) < table.n_rows:
        return False
    is_monotone = (steps >= 0).all() or (steps <= 0).all()
    if not is_monotone and is_new.sum() >= min(_MAX_LEVELS, len(outcome) / _MIN_ROWS):
        return False
    return bool(len(outcome) - np.unique(outcome, return_counts=True)[1].max() >= _MIN_ROWS)
