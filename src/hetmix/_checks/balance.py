"""Find the columns that differ between the arms more than random assignment allows."""

import numpy as np
from scipy import stats

from hetmix._stats import chi_square_test, quantile_cells
from hetmix._table import Column, Study, Table
from hetmix._utils import IntVector

# How often a properly randomised table has any column flagged.
_FALSE_ALARMS = 0.001
_N_BINS = 4
# The χ² approximation needs this many rows expected in each cell.
_MIN_EXPECTED = 10


def unbalanced_columns(study: Study, false_alarms: float = _FALSE_ALARMS) -> list[str]:
    """The columns whose test of balance fails, under Bonferroni's correction."""
    assert study.arms is not None
    study = study.take(np.flatnonzero(study.arms.codes >= 0)).one_row_per_unit(seed=0)
    assert study.arms is not None
    columns = [column for column in study.table.columns if not column.has_items]
    limit = false_alarms / max(len(columns), 1)
    return [c.name for c in columns if _p_of_balance(study.table, c, study.arms.codes) < limit]


def _p_of_balance(table: Table, column: Column, arms: IntVector) -> float:
    """The p-value of a χ² test or, for a number, twice the lesser of that and a rank test's."""
    p_value = _p_of_independence(quantile_cells(table, column, _N_BINS), arms)
    is_known = ~table.is_missing(column.name)
    values = table[column.name][is_known]
    arms = arms[is_known]
    if not column.has_numbers or len(np.unique(values)) <= _N_BINS or np.ptp(arms) == 0:
        return p_value
    p_of_shift = stats.kruskal(*(values[arms == arm] for arm in np.unique(arms))).pvalue
    return float(2 * min(p_value, p_of_shift))


def _p_of_independence(cells: IntVector, arms: IntVector) -> float:
    counts = stats.contingency.crosstab(cells, arms).count
    counts = counts[counts.sum(1) * counts.sum(0).min() >= _MIN_EXPECTED * counts.sum()]
    counts = counts[:, counts.any(0)]
    return chi_square_test(counts).p_value if min(counts.shape) > 1 else 1.0
