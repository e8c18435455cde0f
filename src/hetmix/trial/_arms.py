"""The arms of a trial: which is the control, and whether they look randomised."""

import numpy as np
from scipy import stats

from hetmix.table._errors import HetmixError, count, listing, quote, warn
from hetmix.table._quantile_cells import quantile_cells
from hetmix.table._spelling import match_levels
from hetmix.table._table import Column, Table
from hetmix.table._types import UNSEEN, IntVector, Level

_CONTROLS = {"0", "false", "no", "none", "control", "placebo", "sham", "untreated"}
_CONTROLS |= {"standard", "standard care", "standard of care", "usual care"}
_MOST_ARMS = 20
_LEAST_PER_ARM = 10
# How often a properly randomised table gets the warning of imbalance.
_FALSE_ALARMS = 0.001
_N_BINS = 4


def arm_codes(column: Column, codes: IntVector, control: Level | None) -> list[int]:
    """The codes of the treatment's levels that occur, with the control first."""
    sizes = np.bincount(codes[codes >= 0], minlength=len(column.levels))
    found = np.flatnonzero(sizes).tolist()
    arms = [column.levels[code] for code in found]
    if not 2 <= len(arms) <= _MOST_ARMS:
        raise HetmixError(
            f"The treatment {quote(column.name)} has {count(len(arms), 'value')}, but a trial "
            f"needs from 2 to {_MOST_ARMS} arms."
        )
    for arm, size in zip(arms, sizes[found], strict=True):
        if size < _LEAST_PER_ARM:
            raise HetmixError(
                f"The arm {quote(arm) if size >= 5 else 'with the fewest rows'} of "
                f"{quote(column.name)} has {count(size, 'row')}, and each needs "
                f"{_LEAST_PER_ARM}. Leave it out, or merge it with another."
            )
    return [found.pop(_control(column, arms, control)), *found]


def _control(column: Column, arms: list[Level], control: Level | None) -> int:
    if control is not None:
        if (index := int(match_levels([control], arms)[0])) == UNSEEN:
            raise HetmixError(
                f"The schema's control, {quote(control)}, is not an arm of "
                f"{quote(column.name)}. Choose from {listing(arms)}."
            )
        return index
    words = [str(arm).casefold().replace("_", " ") for arm in arms]
    likely = [index for index, word in enumerate(words) if word in _CONTROLS]
    if len(likely) == 1:
        return likely[0]
    warn(
        f"The arm {quote(arms[0])} is taken as the control, because it comes first. "
        "Name the right one under the schema's control key."
    )
    return 0


def warn_of_imbalance(table: Table, arms: IntVector) -> None:
    """Name the columns that differ between the arms more than random assignment allows."""
    if table.groups is not None:  # one row of each, since a group's rows are not independent
        first = np.unique(table.groups, return_index=True)[1]
        table, arms = table.take(first), arms[first]
    columns = [column for column in table.columns if column.scale != "text"]
    limit = _FALSE_ALARMS / max(len(columns), 1)
    p_values = (_p_of_independence(quantile_cells(table, c, _N_BINS), arms) for c in columns)
    uneven = [column.name for column, p in zip(columns, p_values, strict=True) if p < limit]
    if uneven:
        warn(
            f"The arms differ in {listing(uneven)} more than random assignment would give. "
            "List a column that was measured after the treatment under post_treatment. If the "
            "treatment was not random, with the same chances for all, the effects are not causal."
        )


def _p_of_independence(cells: IntVector, arms: IntVector) -> float:
    counts = stats.contingency.crosstab(cells, arms).count
    # The chi-squared tail does not hold for cells that expect few rows.
    counts = counts[counts.sum(1) * counts.sum(0).min() >= 10 * counts.sum()]
    counts = counts[:, counts.any(0)]
    return float(stats.chi2_contingency(counts).pvalue) if min(counts.shape) > 1 else 1.0
