"""Deterministic rules between columns: functional dependencies, skip patterns and the rest.

The rules work on a matrix with a column for each modelled one, which holds numbers or the codes of
levels, and NaN for what is not known.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np

from hetmix._utils import BoolArray, FloatMatrix, FloatVector, IntVector
from hetmix.impute._possible import PossibleValues, nearest
from hetmix.impute._rules.constraints import LinearSum, OneOf, Order, Product


@dataclass(frozen=True)
class Function:
    """A functional dependency of a child column on its parent.

    `results` has the `child`'s value at each of its family's keys, or NaN if none was seen.

    Between two keys, a child that `is_curve` is interpolated. `line` is its slope and intercept, if
    it is straight.
    """

    child: int
    results: FloatVector
    is_curve: bool
    line: FloatVector


@dataclass(frozen=True)
class Skip:
    """A skip pattern: a column that does not apply for some of its parent's values.

    The `child` is blank at the keys that `are_skipped` and, if it `is_exact`, nowhere else. Unless
    it `is_strict`, a few real rows have a value there all the same.
    """

    child: int
    are_skipped: BoolArray
    is_exact: bool
    is_strict: bool = True


@dataclass(frozen=True)
class Family:
    """A `parent` column's distinct values, their counts, and what follows from them."""

    parent: int
    is_ordered: bool
    keys: FloatVector
    counts: IntVector
    functions: tuple[Function, ...]
    skips: tuple[Skip, ...]

    def result(self, rule: Function, values: FloatVector, possible: PossibleValues) -> FloatVector:
        """The child's value for each of the parent's, or NaN."""
        closest = nearest(self.keys, values)
        looked_up = np.where(self.keys[closest] == values, rule.results[closest], np.nan)
        if len(rule.line):
            between = possible.tidied(values * rule.line[0] + rule.line[1])
        elif rule.is_curve:
            is_observed = ~np.isnan(rule.results)
            keys = self.keys[is_observed]
            results = rule.results[is_observed]
            if len(possible.listed):
                between = np.where(np.isnan(values), np.nan, results[nearest(keys, values)])
            else:
                between = possible.nearest(np.interp(values, keys, results))
        else:
            return looked_up
        return np.where(np.isnan(looked_up), between, looked_up)

    def cause(self, rule: Function, values: FloatVector, possible: PossibleValues) -> FloatVector:
        """The parent's value for each of the child's, where only one can be meant, or NaN."""
        if len(rule.line):
            return possible.tidied((values - rule.line[1]) / rule.line[0])
        is_observed = ~np.isnan(rule.results)
        results, first, counts = np.unique(
            rule.results[is_observed], return_index=True, return_counts=True
        )
        keys = self.keys[is_observed][first]
        closest = nearest(results, values)
        looked_up = np.where(
            (results[closest] == values) & (counts[closest] == 1), keys[closest], np.nan
        )
        if rule.is_curve and 2 * len(results) > is_observed.sum():
            between = possible.nearest(np.interp(values, results, keys))
            return np.where(results[closest] == values, looked_up, between)
        # Where some key's result was never seen, that key might be the cause.
        return looked_up if is_observed.all() or rule.is_curve else np.full(len(values), np.nan)

    def skipped(self, rule: Skip, values: FloatVector) -> BoolArray:
        """Whether the child does not apply, for each of the parent's values."""
        return np.asarray(rule.are_skipped[nearest(self.keys, values)] & ~np.isnan(values))

    def on_keys(self, values: FloatVector, min_count: int) -> FloatVector:
        """Move values to the nearest key wherever a child's value would otherwise be in doubt.

        A key that fewer than `min_count` people have is no place to move to.
        """
        above = np.searchsorted(self.keys, values).clip(1, len(self.keys) - 1)
        in_doubt = np.zeros(len(values), bool)
        for rule in self.functions:
            if not len(rule.line):
                in_doubt |= (rule.results[above] != rule.results[above - 1]) | (not rule.is_curve)
        closest = nearest(self.keys, values)
        return np.where(in_doubt & (self.counts[closest] >= min_count), self.keys[closest], values)

    def agreeing(
        self, values: FloatVector, required: FloatMatrix, random: np.random.Generator | None
    ) -> FloatVector:
        """The parent's values, moved where they contradict what is `required`.

        That has a column for each function, and then one for each skip, which is 1 if the child
        must be skipped and 0 if it must not. NaN leaves the choice open.
        """
        table = np.column_stack(
            [*(f.results for f in self.functions), *(s.are_skipped for s in self.skips)]
        )
        values = values.copy()
        wrong = np.flatnonzero(_unmet(table[nearest(self.keys, values)], required))
        cases = np.nan_to_num(required[wrong], nan=np.inf)
        _, first, case_of = np.unique(cases, return_index=True, return_inverse=True, axis=0)
        for case, row in enumerate(wrong[first]):
            fits = ~_unmet(table, required[row])
            rows = wrong[case_of == case]
            if not fits.any():
                continue
            keys = self.keys[fits]
            counts = self.counts[fits]
            if random is not None:
                values[rows] = random.choice(keys, len(rows), p=counts / counts.sum())
            elif self.is_ordered:
                values[rows] = keys[nearest(keys, values[rows])]
            else:
                values[rows] = keys[counts.argmax()]
        return values


@dataclass(frozen=True)
class Rules:
    """Each column's possible values, and the rules between the columns.

    The `families` have the finest parent first. Each of `shared_blanks` lists columns that are
    blank in the same rows. Formulas and orders read a column of ranks as its `amounts`: the number
    that each code stands for.
    """

    possible: Sequence[PossibleValues]
    families: Sequence[Family]
    totals: Sequence[LinearSum]
    products: Sequence[Product] = ()
    orders: Sequence[Order] = ()
    dummies: Sequence[OneOf] = ()
    shared_blanks: Sequence[IntVector] = ()
    amounts: Mapping[int, FloatVector] = field(default_factory=dict)

    @property
    def skipped_columns(self) -> list[int]:
        return sorted({rule.child for family in self.families for rule in family.skips})

    @property
    def formulas(self) -> list[LinearSum | Product]:
        """The totals and products. A product comes first, unless one of its terms is a total."""
        sums = [total.columns[0] for total in self.totals]
        first = [p for p in self.products if not np.isin(p.columns, sums).any()]
        last = [p for p in self.products if np.isin(p.columns, sums).any()]
        return [*first, *self.totals, *last]

    def among(self, is_used: BoolArray) -> "Rules":
        """The rules for a table whose other columns are blank throughout."""
        shared = [columns[is_used[columns]] for columns in self.shared_blanks]
        return replace(self, shared_blanks=[columns for columns in shared if len(columns) > 1])

    def known_from(self, values: FloatMatrix) -> "Rules":
        """The rules without the lookups that these rows do not show."""
        families = []
        for family in self.families:
            functions = []
            for rule in family.functions:
                keys = values[~np.isnan(values[:, rule.child]), family.parent]
                results = np.where(np.isin(family.keys, keys), rule.results, np.nan)
                functions.append(replace(rule, results=results))
            families.append(replace(family, functions=tuple(functions)))
        return replace(self, families=families)

    def deduced(self, values: FloatMatrix) -> FloatMatrix:
        """A copy with the values that follow from the known ones."""
        values = values.copy()
        with self._as_amounts(values) as possible:
            for formula in self.formulas:
                formula.deduce(values, possible)
        for dummies in self.dummies:
            dummies.deduce(values)
        for family in self.families:
            parent = values[:, family.parent]
            parent_possible = self.possible[family.parent]
            for rule in family.functions:
                rows = np.isnan(parent)
                parent[rows] = family.cause(rule, values[rows, rule.child], parent_possible)
            for rule in family.functions:
                rows = np.isnan(values[:, rule.child])
                values[rows, rule.child] = family.result(
                    rule, parent[rows], self.possible[rule.child]
                )
        with self._as_amounts(values):
            for order in self.orders:
                order.deduce(values)
        return values

    def enforced(
        self,
        values: FloatMatrix,
        is_fixed: BoolArray,
        is_blank: BoolArray,
        random: np.random.Generator | None = None,
        min_count: int = 0,
        hidden_keys: Mapping[int, IntVector] | None = None,
    ) -> FloatMatrix:
        """A copy in which the cells that are not fixed keep every rule.

        Those that do not apply become NaN. `is_blank` marks the cells that came empty. No cell is
        moved to a value that fewer than `min_count` people have, if it can be helped. Nothing is
        looked up at a column's `hidden_keys`, nor moved to agree with one: that
        would give the key away.
        """
        values = values.copy()
        is_final = is_fixed.copy()
        hidden_keys = hidden_keys or {}
        with self._as_amounts(values) as possible:
            self._enforce_orders(values, ~is_final, possible)
            for formula in self.formulas:
                formula.enforce(values, ~is_final, possible)
                is_complete = ~np.isnan(values[:, formula.columns]).any(1, keepdims=True)
                is_final[:, formula.columns] |= is_complete
            if self.formulas:  # they may have moved one end of an order
                self._enforce_orders(values, ~is_final, possible)
        for dummies in self.dummies:
            dummies.enforce(values, ~is_final, random, min_count)
            is_final[:, dummies.columns] |= ~np.isnan(values[:, dummies.columns])
        for family in self.families:
            parent = values[:, family.parent]
            rows = np.flatnonzero(~is_final[:, family.parent] & ~np.isnan(parent))
            required = []
            for rule in family.functions:
                child = values[rows, rule.child]
                is_hidden = np.isin(child, hidden_keys.get(rule.child, ()))
                required.append(np.where(is_final[rows, rule.child] & ~is_hidden, child, np.nan))
            for skip in family.skips:
                must = np.where(is_blank[rows, skip.child] & skip.is_exact, 1.0, np.nan)
                is_answered = is_fixed[rows, skip.child] & ~is_blank[rows, skip.child]
                required.append(np.where(is_answered & skip.is_strict, 0.0, must))
            moved = family.on_keys(parent[rows], min_count)
            parent[rows] = family.agreeing(moved, np.column_stack(required), random)
            is_final[rows, family.parent] = True
            parent = np.where(np.isin(parent, hidden_keys.get(family.parent, ())), np.nan, parent)
            for rule in family.functions:
                implied = family.result(rule, parent, self.possible[rule.child])
                is_open = ~is_final[:, rule.child] & ~np.isnan(implied + values[:, rule.child])
                values[is_open, rule.child] = implied[is_open]
                is_final[is_open, rule.child] = True
        if self.skipped_columns:
            values[self.not_applicable(values) & is_blank] = np.nan
            values[self.not_applicable(values, only_strict=True) & ~is_fixed] = np.nan
        return values

    def _enforce_orders(
        self, values: FloatMatrix, is_open: BoolArray, possible: Sequence[PossibleValues]
    ) -> None:
        for order in self.orders:
            order.place_second(values, is_open, possible)
        for order in reversed(self.orders):
            order.place_first(values, is_open, possible)
        for order in self.orders:
            order.leave_range(values, is_open)

    def with_shared_blanks(self, values: FloatMatrix, is_fixed: BoolArray) -> FloatMatrix:
        """A copy in which each set of columns is blank where its first fixed, or first, cell is."""
        values = values.copy()
        for columns in self.shared_blanks:
            cells = values[:, columns]
            leads = cells[np.arange(len(cells)), is_fixed[:, columns].argmax(1)]
            is_emptied = np.isnan(leads)[:, None] & ~is_fixed[:, columns]
            values[:, columns] = np.where(is_emptied, np.nan, cells)
        return values

    def not_applicable(self, values: FloatMatrix, *, only_strict: bool = False) -> BoolArray:
        """A mask of the cells that some skip pattern leaves blank."""
        is_skipped = np.zeros(values.shape, bool)
        for family in self.families:
            for rule in family.skips:
                if rule.is_strict or not only_strict:
                    is_skipped[:, rule.child] |= family.skipped(rule, values[:, family.parent])
        return is_skipped

    def unanswered(self, values: FloatMatrix) -> BoolArray:
        """The blank cells that a real row with these other values would not have."""
        is_required = np.zeros(values.shape, bool)
        for family in self.families:
            for rule in family.skips:
                is_required[:, rule.child] |= rule.is_exact & ~np.isnan(values[:, family.parent])
        for columns in self.shared_blanks:
            is_required[:, columns] |= ~np.isnan(values[:, columns]).all(1, keepdims=True)
        for order in self.orders:
            if order.gap_column is not None:
                has_both = ~np.isnan(values[:, [order.first, order.second]]).any(1)
                is_required[:, order.gap_column] = has_both
        return is_required & np.isnan(values) & ~self.not_applicable(values, only_strict=True)

    def out_of_order(self, values: FloatMatrix, is_open: BoolArray) -> BoolArray:
        """The rows that break an order even with their gaps in place, and could only be clipped."""
        numbers = self.in_amounts(values)
        for order in self.orders:
            if order.gap_column is not None:
                placed = numbers[:, order.first] + numbers[:, order.gap_column]
                rows = is_open[:, order.second] & ~np.isnan(placed + numbers[:, order.second])
                numbers[rows, order.second] = placed[rows]
        is_broken = np.zeros(len(values), bool)
        for order in self.orders:
            if order.gap_column is None:
                is_broken |= order.is_broken(numbers)
        return is_broken

    def in_amounts(self, values: FloatMatrix) -> FloatMatrix:
        """A copy with the numbers that ranks stand for, in place of their codes."""
        numbers = values.copy("K")
        for column, amounts in self.amounts.items():
            is_known = ~np.isnan(values[:, column])
            numbers[is_known, column] = amounts[values[is_known, column].astype(int)]
        return numbers

    @contextmanager
    def _as_amounts(self, values: FloatMatrix) -> Iterator[list[PossibleValues]]:
        """Put amounts in place of the codes for a while, and give their possible values."""
        possible = list(self.possible)
        if self.amounts:
            values[:] = self.in_amounts(values)
        for column, amounts in self.amounts.items():
            possible[column] = PossibleValues(amounts[0], amounts[-1], amounts)
        yield possible
        for column, amounts in self.amounts.items():
            is_known = ~np.isnan(values[:, column])
            values[is_known, column] = nearest(amounts, values[is_known, column])


def _unmet(results: FloatMatrix, required: FloatMatrix) -> BoolArray:
    """Whether each row of results fails to give some value that is required."""
    return np.asarray(((results != required) & ~np.isnan(required)).any(-1))
