"""Features that the graph of the columns' dependence proposes.

If two columns depend on each other, what one says beyond the other is a thin direction of the
table. Trees, which cut along single columns, need many cuts to follow it, and a distance hardly
sees it. So each strong edge gives one feature that runs along that direction.
"""

from collections.abc import Mapping

import numpy as np

from hetmix._space import features_of
from hetmix._table import Column, Table, TrainingData
from hetmix._utils import UNSEEN
from hetmix.ensemble._features import NumberFormula
from hetmix.graph import MarkovGraph

_MAX_PROPOSALS = 10
# The graph joins only this many columns, the most important ones, which bounds its time.
_MAX_COLUMNS = 60
# A number with no more distinct values is a rating or a code, of which a ratio says nothing new.
_FEW_VALUES = 8
# Added to each column's relative importance, so that one without an effect alone can be proposed.
_IMPORTANCE_FLOOR = 0.05
# A level's mean is shrunk towards the overall mean as if by this many rows.
_PRIOR_ROWS = 2.0


def proposed_features(rows: TrainingData, importances: Mapping[str, float]) -> list[NumberFormula]:
    """A ratio, a difference or a deviation from a level's mean, for each of the best edges.

    An edge is better the stronger it is, and the more its columns matter to the target.
    """
    columns = [
        column
        for _, column in features_of(rows.layout)
        if isinstance(column, Column) and not column.has_items and not column.is_date
    ]
    columns.sort(key=lambda column: -importances.get(column.name, 0))
    columns = columns[:_MAX_COLUMNS]
    numbers = {
        column.name
        for column in columns
        if column.has_numbers and len(rows.distributions[column.name].values) > _FEW_VALUES
    }
    if not numbers or len(columns) < 2:
        return []
    edges = MarkovGraph().fit(rows.select([column.name for column in columns])).graph_.edges()
    largest = max(importances.values()) or 1
    table = rows.tables.whole()
    ranked = []
    for source, target, weight, sign in edges.itertuples(index=False):
        first, second = sorted((source, target), key=lambda name: name not in numbers)
        if first in numbers and (second in numbers or table.column(second).has_levels):
            sizes = [
                importances.get(name, 0) / largest + _IMPORTANCE_FLOOR for name in (first, second)
            ]
            ranked.append((weight * np.sqrt(np.prod(sizes)), first, second, sign))
    ranked.sort(key=lambda edge: -edge[0])
    return [
        _formula(table, table.column(first), table.column(second), sign)
        for _, first, second, sign in ranked[:_MAX_PROPOSALS]
    ]


def _formula(table: Table, number: Column, other: Column, sign: int) -> NumberFormula:
    inputs = (number.name, other.name)
    if other.has_levels:
        is_known = ~table.is_missing(number.name)
        n_codes = len(other.levels) - UNSEEN
        codes = table[other.name][is_known] % n_codes
        sums = np.bincount(codes, table[number.name][is_known] - number.mean, n_codes)
        means = number.mean + sums / (np.bincount(codes, minlength=n_codes) + _PRIOR_ROWS)
        return NumberFormula("deviation", inputs, means)
    if sign >= 0 and min(number.low, other.low) >= 0:
        return NumberFormula("share", inputs)
    return NumberFormula("difference", inputs, np.array([number.sd, (sign or 1) * other.sd]))
