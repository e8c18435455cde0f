"""Find a table's rules, and among them its functional dependencies and skip patterns."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import entr, rel_entr

from hetmix._table import MIN_PEOPLE, Column
from hetmix._utils import BoolArray, FloatMatrix, FloatVector, IntVector
from hetmix.impute._constraints import Order
from hetmix.impute._find_constraints import (
    find_dummies,
    find_orders,
    find_products,
    find_shared_blanks,
    find_sums,
)
from hetmix.impute._rules import Family, Function, Rules, Skip

# The least -log P(the rows obey a functional dependency by chance). The log of the number of pairs
# of columns is added, as a Bonferroni correction.
_FUNCTION_EVIDENCE = 15.0
# The same threshold for a skip pattern.
_SKIP_EVIDENCE = 8.0
# A parent's value counts as shared if this many people have it.
_SHARED_BY = 3
# A parent is a lookup key if this share of its rows have shared values.
_MOST_ROWS = 0.8
# A skipped column has at most this share of blanks where it does apply.
_MAX_OTHER_BLANKS = 0.5
# A skip must explain this share of the column's blanks, so that one household's unknown ages make
# no rule.
_MIN_EXPLAINED = 0.2
# A column does not apply where at most this share of the rows have a value all the same.
_MAX_EXCEPTIONS = 0.05
# Along an ordered parent, a skip ends where more than this share of the rows have a value.
_EDGE_SHARE = 0.1
# The fewest rows in which the blanks beyond that edge are counted.
_EDGE_ROWS = 20
# Besides zero, a measurement's least or greatest value can stand for "none" if this share have it.
_HEAP_SHARE = 0.2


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
    families = _find_families(columns, values, people, unruled, never_skipped)
    amounts = {i: _amounts(c) for i, c in enumerate(columns) if len(_amounts(c))}
    rules = Rules((), families, (), amounts=amounts)
    numbers = rules.in_amounts(values)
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


def _find_families(
    columns: Sequence[Column],
    values: FloatMatrix,
    people: IntVector,
    unruled: Collection[str],
    never_skipped: Collection[str],
) -> list[Family]:
    """The functional dependencies and skip patterns, grouped by their parent column."""
    is_open = np.array([column.name not in unruled for column in columns], bool)
    may_skip = is_open & [column.name not in never_skipped for column in columns]
    # The rows of one person, and repeated rows, are not fresh evidence.
    people_per_row = (people.max() + 1) / len(people)
    log_n_pairs = np.log(len(columns) ** 2 or 1)
    may_skip &= np.isnan(values).sum(0) >= MIN_PEOPLE
    n_labels = np.array([len(column.levels) * column.is_nominal for column in columns])
    families = []
    for parent in np.flatnonzero(is_open).tolist():
        rows = np.argsort(values[:, parent], kind="stable")[: (~np.isnan(values[:, parent])).sum()]
        keys, starts, key_of, counts = np.unique(
            values[rows, parent], return_index=True, return_inverse=True, return_counts=True
        )
        if len(keys) < 2:
            continue
        owners = np.unique(key_of * len(people) + people[rows]) // len(people)
        is_list = counts[np.bincount(owners) >= _SHARED_BY].sum() >= _MOST_ROWS * len(rows)
        sorted_values = values[rows]
        is_other = is_open & (np.arange(len(columns)) != parent)
        least = np.fmin.reduceat(sorted_values, starts)
        most = np.fmax.reduceat(sorted_values, starts)
        n_observed = np.add.reduceat(~np.isnan(sorted_values), starts, dtype=np.int64)
        functions = []
        skips = []
        is_function = is_other & ~(least < most).any(0)
        if not is_list:  # then only a monotone child has any evidence
            is_function &= columns[parent].has_numbers and _may_be_monotone(least, n_labels)
        for child in np.flatnonzero(is_function).tolist():
            results = least[:, child].copy()
            is_curve = columns[parent].has_numbers and _is_monotone(results, columns[child])
            n_keys = np.count_nonzero(n_observed[:, child])
            checks = is_curve * n_keys + is_list * (n_observed[:, child].sum() - n_keys)
            evidence = people_per_row * checks * _entropy(results, n_observed[:, child])
            if evidence >= _FUNCTION_EVIDENCE + log_n_pairs:
                is_number = is_curve and columns[child].has_numbers
                line = _line(keys, results) if is_number else np.empty(0)
                functions.append(Function(child, results, bool(is_curve), line))
        is_empty = n_observed <= _EDGE_SHARE * counts[:, None]
        if columns[parent].kind.is_ordered:
            is_empty = is_empty[[0, -1]] & _may_mean_none(keys, counts, is_list)[[0, -1], None]
        for child in np.flatnonzero(is_other & may_skip & is_empty.any(0)).tolist():
            evidence = (_SKIP_EVIDENCE + log_n_pairs) / people_per_row
            n_answers = n_observed[:, child]
            skipped = _skipped(columns[parent], keys, counts, n_answers, is_list, evidence)
            n_blank = counts - n_answers
            if skipped.any() and n_blank[skipped].sum() >= _MIN_EXPLAINED * n_blank.sum():
                is_exact = not n_blank[~skipped].any()
                is_strict = not n_answers[skipped].any()
                skips.append(Skip(child, skipped, is_exact, is_strict))
        if functions or skips:
            is_ordered = columns[parent].kind.is_ordered
            families.append(
                Family(parent, is_ordered, keys, counts, tuple(functions), tuple(skips))
            )
    return sorted(families, key=lambda family: (not family.functions, -len(family.keys)))


def _may_be_monotone(results: FloatMatrix, n_labels: IntVector) -> BoolArray:
    """A quick test of all columns at once, which every monotone one passes.

    `n_labels` has the number of levels of a nominal column, and otherwise 0.
    """
    changes = np.diff(results, axis=0)
    turns = (changes > 0).any(0) & (changes < 0).any(0)
    return np.where(n_labels > 0, (np.abs(changes) > 0).sum(0) < n_labels, ~turns)


def _is_monotone(results: FloatVector, child: Column) -> bool:
    """Whether the child is monotone in its parent.

    A nominal child counts as monotone if each label takes one unbroken run.
    """
    results = results[~np.isnan(results)]
    changes = np.sign(np.diff(results))
    if child.is_nominal:
        return bool(np.count_nonzero(changes) == len(np.unique(results)) - 1)
    return bool((changes >= 0).all() or (changes <= 0).all())


def _entropy(results: FloatVector, counts: IntVector) -> float:
    """The entropy of the child's values, in nats."""
    totals = np.bincount(np.unique(results[counts > 0], return_inverse=True)[1], counts[counts > 0])
    return float(entr(totals / max(totals.sum(), 1)).sum())


def _line(keys: FloatVector, results: FloatVector) -> FloatVector:
    """The slope and intercept if the points lie on a line, or else an empty array."""
    keys = keys[~np.isnan(results)]
    results = results[~np.isnan(results)]
    with np.errstate(all="ignore"):
        slope = (results[-1] - results[0]) / (keys[-1] - keys[0])
        intercept = results[0] - slope * keys[0]
        error = np.abs(keys * slope + intercept - results).max()
    is_straight = len(keys) > 2 and error <= 1e-10 * np.ptp(results)
    return np.array([slope, intercept]) if is_straight else np.empty(0)


def _may_mean_none(keys: FloatVector, counts: IntVector, is_list: bool) -> BoolArray:
    """The keys that can make a column not apply. Of a measurement, only zero or a heap can."""
    return np.asarray(is_list | (keys == 0) | (counts >= _HEAP_SHARE * counts.sum()))


def _skipped(
    parent: Column,
    keys: FloatVector,
    counts: IntVector,
    n_observed: IntVector,
    is_list: bool,
    evidence: float,
) -> BoolArray:
    """The keys at which a column is nearly always blank, and too often for chance.

    On an ordered parent they lie at one end, and the blanks must stop short at their edge: where
    they only thin out, the values are missing at random.
    """
    is_skipped = np.zeros(len(keys), bool)

    def blank_rate(outside: BoolArray) -> float:
        n_outside = counts[outside].sum()
        return float((n_outside - n_observed[outside].sum() + 1) / (n_outside + 2))

    def is_beyond_chance(inside: BoolArray, outside: BoolArray) -> bool:
        size = counts[inside].sum()
        rate = blank_rate(outside)
        if min(size, n_observed[outside].sum()) < MIN_PEOPLE or rate > _MAX_OTHER_BLANKS:
            return False
        exceptions = n_observed[inside].sum() / size
        # Chernoff's bound on the binomial tail.
        surprise = size * (rel_entr(1 - exceptions, rate) + rel_entr(exceptions, 1 - rate))
        return bool(exceptions <= _MAX_EXCEPTIONS and surprise >= evidence)

    if not parent.kind.is_ordered:
        is_empty = n_observed <= _MAX_EXCEPTIONS * counts
        for key in np.flatnonzero(is_empty & (counts >= MIN_PEOPLE)):
            is_skipped[key] = is_beyond_chance(np.arange(len(keys)) == key, ~is_empty)
        # Small levels that are blank throughout join the large ones.
        return is_empty & (is_skipped | (is_skipped.any() & (counts >= 2)))
    may_mean_none = _may_mean_none(keys, counts, is_list)
    for direction in (slice(None), slice(None, None, -1)):
        support = np.cumsum((_EDGE_SHARE * counts - n_observed)[direction])
        inside = (np.arange(len(keys)) <= support.argmax())[direction] & may_mean_none
        n_rows_before = np.cumsum((counts * ~inside)[direction])[direction] - counts
        beside = ~inside & (n_rows_before < max(counts[inside].sum(), _EDGE_ROWS))
        edge = ~inside & (n_rows_before < _EDGE_ROWS)
        is_sharp = not n_observed[inside].any() or blank_rate(edge) <= _MAX_OTHER_BLANKS
        if is_sharp and is_beyond_chance(inside, ~inside) and is_beyond_chance(inside, beside):
            is_skipped |= inside
    return is_skipped
