"""Find all the rules that a table's rows keep."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from hetmix._table import Column
from hetmix._utils import (
    BoolArray,
    FloatMatrix,
    FloatVector,
    IntVector,
)
from hetmix.impute._rules.constraints import Order
from hetmix.impute._rules.find_constraints import (
    find_dummies,
    find_orders,
    find_products,
    find_shared_blanks,
    find_sums,
)
from hetmix.impute._rules.find_families import find_families
from hetmix.impute._rules.rules import Family, Rules


def find_rules(
    columns: Sequence[Column],
    values: FloatMatrix,
    people: IntVector,
    unruled: Collection[str],
    never_skipped: Collection[str] = (),
) -> Rules:
    """The rules that the rows keep and chance cannot explain, as yet without possible values.

    `people` numbers the person of each row. The `unruled` columns are in no rule.
    """
    people_per_row = (people.max() + 1) / len(people)
    families = find_families(columns, values, people, unruled, never_skipped)
    amounts = {i: _amounts(c) for i, c in enumerate(columns) if len(_amounts(c))}
    rules = Rules((), families, (), amounts=amounts)
    numbers = rules.in_amounts(values) if amounts else values
    is_ruled = np.array([column.name not in unruled for column in columns])
    low = np.fmin.reduce(values)
    high = np.fmax.reduce(values)
    varies = is_ruled & (low < high)
    is_number = varies & [c.has_numbers or i in amounts for i, c in enumerate(columns)]
    is_date = np.array([column.is_date for column in columns])
    is_binary = varies & ((values == low) | (values == high) | np.isnan(values)).all(0)
    is_implied = _is_implied(families, len(columns))

    totals = find_sums(numbers, np.flatnonzero(is_number))
    derived = [*np.flatnonzero(is_implied), *(total.columns[0] for total in totals)]
    products = find_products(numbers, np.flatnonzero(is_number & ~is_date & ~is_binary), derived)
    rules = replace(rules, totals=totals, products=products)
    is_measured = is_number & ~is_implied & ~is_binary
    orders = [
        order
        for is_alike in (is_date, ~is_date)
        for order in find_orders(numbers, np.flatnonzero(is_measured & is_alike), people_per_row)
        if not _follows_from_formula(order, rules)
    ]
    return replace(
        rules,
        orders=orders,
        dummies=find_dummies(values, np.flatnonzero(is_binary & ~is_implied), people),
        shared_blanks=find_shared_blanks(values, np.flatnonzero(is_ruled), people_per_row),
    )


def _amounts(column: Column) -> FloatVector:
    """The levels of a column of ranks, if they are rising numbers, or else an empty array."""
    if not column.has_ranks or any(isinstance(level, str | bool) for level in column.levels):
        return np.empty(0)
    amounts = np.array(column.levels, float)
    return amounts if (np.diff(amounts) > 0).all() else np.empty(0)


def _is_implied(families: Sequence[Family], n_columns: int) -> BoolArray:
    """Which columns are functions of others. Of two that determine each other, the second is."""
    is_implied = np.zeros(n_columns, bool)
    for family in families:
        if not is_implied[family.parent]:
            is_implied[[rule.child for rule in family.functions]] = True
    return is_implied


def _follows_from_formula(order: Order, rules: Rules) -> bool:
    """Whether it compares a formula's result with one of its terms."""
    pair = {order.first, order.second}
    return any(f.columns[0] in pair and pair <= set(f.columns.tolist()) for f in rules.formulas)
