"""The arms of a trial: which is the control, and whether they look randomised."""

import re

import numpy as np
from scipy import stats

from hetmix._parse import match_levels
from hetmix._stats import quantile_cells
from hetmix._table import Column, Table
from hetmix._utils import (
    UNSEEN,
    FloatVector,
    HetmixError,
    IntVector,
    Level,
    count,
    listing,
    quote,
    warn,
)

_CONTROLS = {"0", "false", "no", "none", "control", "placebo", "sham", "untreated"}
_CONTROLS |= {"standard", "standard care", "standard of care", "usual care", "obs"}
_CONTROLS |= {"observation", "no treatment", "waitlist", "ctrl", "pbo", "tau", "soc"}
_MAX_ARMS = 20
_MIN_PER_ARM = 10
# How often a properly randomised table gets the warning of imbalance.
_FALSE_ALARMS = 0.001
_N_BINS = 4


def arm_codes(column: Column, codes: IntVector, control: Level | None) -> list[int]:
    """The codes of the treatment's levels that occur, with the control first."""
    sizes = np.bincount(codes[codes >= 0], minlength=len(column.levels))
    found = np.flatnonzero(sizes).tolist()
    arms = [column.levels[code] for code in found]
    if not 2 <= len(arms) <= _MAX_ARMS:
        raise HetmixError(
            f"The treatment {quote(column.name)} has {count(len(arms), 'value')}, but a trial "
            f"needs from 2 to {_MAX_ARMS} arms."
        )
    for arm, size in zip(arms, sizes[found], strict=True):
        if size < _MIN_PER_ARM:
            raise HetmixError(
                f"The arm {quote(arm) if size >= 5 else 'with the fewest rows'} of "
                f"{quote(column.name)} has {count(size, 'row')}, and each needs "
                f"{_MIN_PER_ARM}. Leave it out, or merge it with another."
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
    if (likely := likely_control(arms)) is not None:
        return likely
    warn(
        f"The arm {quote(arms[0])} is taken as the control, because it comes first. "
        "Name the right one with --control (in a schema: control)."
    )
    return 0


def likely_control(arms: list[Level]) -> int | None:
    """The position of the one arm that is named like a control, if there is one."""
    names = [" ".join(re.findall(r"[^\W_]+", str(arm).casefold())) for arm in arms]
    # The whole name; the name after a code, as in "0_placebo"; a word, as in "placebo pill".
    for is_control in (
        _CONTROLS.__contains__,
        lambda name: re.sub(r"^\w ", "", name) in _CONTROLS,
        lambda name: not {"placebo", "control", "sham"}.isdisjoint(name.split()),
    ):
        if len(likely := [index for index, name in enumerate(names) if is_control(name)]) == 1:
            return likely[0]
    return None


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


# With fewer rows off the commonest outcome, or more levels, a column may match it by chance.
_MIN_ROWS = 5
_MAX_LEVELS = 20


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
