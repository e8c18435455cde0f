"""The effect within the levels of named columns, and whether it differs between them."""

from typing import Any

import numpy as np

from hetmix._space import edge_names
from hetmix._stats import holm, p_of_interaction
from hetmix._table import NO_VALUE, OTHER_LEVELS, Column, Table, commonest_levels
from hetmix._utils import MISSING, HetmixError, IntVector, Level, quote
from hetmix.trial._endpoints import Endpoint

# The most levels that are shown. Rarer ones are pooled, and a longer ordinal scale is cut in two.
_MAX_LEVELS = 12
# A level of fewer people is pooled, a subgroup of fewer rows is left out, and a number with at most
# this many values is not cut.
_FEW = 5


def subgroup_lines(
    endpoint: Endpoint, table: Table, arms: list[Level], significance: float
) -> list[dict[str, Any]]:
    """A line for each arm, column and level. Rows without a value are shown, but not tested."""
    blocks = list[list[dict[str, Any]]]()
    p_values = []
    levels = {
        column.name: subgroup_levels(table, column, endpoint.units) for column in table.columns
    }
    for index, arm in enumerate(arms[1:], 1):
        in_pair = np.isin(endpoint.arms, (0, index))
        for name, (codes, labels) in levels.items():
            parts = {
                labels[code]: endpoint.take(in_pair & (codes == code))
                for code in sorted(np.unique(codes[in_pair]), key=lambda code: code == MISSING)
                if np.count_nonzero(in_pair & (codes == code)) >= _FEW
            }
            contrasts = {label: part.in_subgroup() for label, part in parts.items()}
            tested = [contrast for label, contrast in contrasts.items() if label != NO_VALUE]
            p_values.append(p_of_interaction(tested))
            blocks.append([])
            for label, part in parts.items():
                estimate = contrasts[label].estimate(significance)
                line = {"arm": arm, "column": name, "level": label, **part.tallies()}
                line |= {"measure": endpoint.subgroup_measure, "estimate": estimate.effect}
                blocks[-1].append(line | {"low": estimate.low, "high": estimate.high})
    tests = zip(blocks, p_values, holm(np.array(p_values)), strict=True)
    return [
        line | {"p_interaction": raw, "p_corrected": corrected}
        for block, raw, corrected in tests
        for line in block
    ]


def subgroup_levels(table: Table, column: Column, units: IntVector) -> tuple[IntVector, list[str]]:
    """Each row's subgroup code, and the subgroups' labels. The last label is for MISSING."""
    if not (column.has_levels or column.has_numbers):
        raise HetmixError(
            f"The subgroups name {quote(column.name)}, which is {column.scale}. Name columns of "
            "labels or numbers."
        )
    known = ~table.is_missing(column.name)
    codes = np.full(table.n_rows, MISSING)
    values = table[column.name][known]
    distinct, places, sizes = np.unique(values, return_inverse=True, return_counts=True)
    is_long_scale = column.has_ranks and len(distinct) > _MAX_LEVELS
    if is_long_scale or (column.has_numbers and len(distinct) > _FEW):
        # The cut is as near to the median as ties allow.
        cut = np.abs(sizes.cumsum()[:-1] - len(values) / 2).argmin()
        codes[known] = places > cut
        name = _names(column, distinct[[cut]])[0]
        return codes, [f"≤ {name}", f"> {name}", NO_VALUE]
    n_units = int(units.max()) + 1
    # A level's size is its number of distinct units, not of rows.
    sizes = np.bincount(np.unique(places * n_units + units[known]) // n_units)
    named = commonest_levels(sizes, sizes >= _FEW, _MAX_LEVELS)
    slots = np.full(len(distinct), len(named))
    slots[named] = np.arange(len(named))
    codes[known] = slots[places]
    return codes, [*_names(column, distinct[named]), OTHER_LEVELS, NO_VALUE]


def _names(column: Column, values: Any) -> list[str]:
    if column.has_levels:
        return [str(column.levels[code]) for code in values]
    return list(edge_names(column, values))
