"""Deterministic rules between columns: functional dependencies, skip patterns and totals.

The rules work on a matrix with a column for each modelled one, which holds numbers or the codes of
levels, and NaN for what is not known.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hetmix._utils import BoolArray, FloatMatrix, FloatVector, IntVector
from hetmix.impute._possible import PossibleValues, nearest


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

    The `child` is blank at the keys that `are_skipped` and, if it `is_exact`, nowhere else.
    """

    child: int
    are_skipped: BoolArray
    is_exact: bool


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
            between = _tidied(values * rule.line[0] + rule.line[1], possible)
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
            return _tidied((values - rule.line[1]) / rule.line[0], possible)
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
class Total:
    """Columns whose weighted sum is a `constant`, such as a total and its parts.

    The first is the one to solve for, and the others follow in that order of preference.
    """

    columns: IntVector
    weights: FloatVector
    constant: float

    def solved(self, values: FloatMatrix, place: int) -> FloatVector:
        """What the column at this place must be, given the others."""
        others = np.delete(values[:, self.columns], place, 1) @ np.delete(self.weights, place)
        return np.asarray((self.constant - others) / self.weights[place])

    def balance(
        self, values: FloatMatrix, is_open: BoolArray, possible: Sequence[PossibleValues]
    ) -> None:
        """Move open cells until each row adds up. What one's range cannot take goes to the next."""
        for place, column in enumerate(self.columns):
            allowed = possible[column]
            needed = self.solved(values, place)
            rows = is_open[:, column] & ~np.isnan(needed + values[:, column])
            values[rows, column] = _tidied(needed[rows].clip(allowed.low, allowed.high), allowed)


@dataclass(frozen=True)
class Rules:
    """Each column's possible values, the families with the finest parent first, and the totals."""

    possible: Sequence[PossibleValues]
    families: Sequence[Family]
    totals: Sequence[Total]

    @property
    def skipped_columns(self) -> list[int]:
        return sorted({rule.child for family in self.families for rule in family.skips})

    def deduced(self, values: FloatMatrix) -> FloatMatrix:
        """A copy with the values that follow from the known ones."""
        values = values.copy()
        for total in self.totals:
            for place, column in enumerate(total.columns):
                rows = np.isnan(values[:, column])
                values[rows, column] = _tidied(
                    total.solved(values[rows], place), self.possible[column]
                )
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
        return values

    def enforced(
        self,
        values: FloatMatrix,
        is_fixed: BoolArray,
        is_blank: BoolArray,
        random: np.random.Generator | None = None,
        min_count: int = 0,
    ) -> FloatMatrix:
        """A copy in which the cells that are not fixed keep every rule.

        Those that do not apply become NaN. `is_blank` marks the cells that came empty. No cell is
        moved to a value that fewer than `min_count` people have, if it can be helped.
        """
        values = values.copy()
        is_final = is_fixed.copy()
        for total in self.totals:
            total.balance(values, ~is_final, self.possible)
            is_complete = ~np.isnan(values[:, total.columns]).any(1, keepdims=True)
            is_final[:, total.columns] |= is_complete
        for family in self.families:
            parent = values[:, family.parent]
            rows = np.flatnonzero(~is_final[:, family.parent] & ~np.isnan(parent))
            required = [
                np.where(is_final[rows, f.child], values[rows, f.child], np.nan)
                for f in family.functions
            ]
            for skip in family.skips:
                must = np.where(is_blank[rows, skip.child] & skip.is_exact, 1.0, np.nan)
                required.append(np.where((is_fixed & ~is_blank)[rows, skip.child], 0.0, must))
            moved = family.on_keys(parent[rows], min_count)
            parent[rows] = family.agreeing(moved, np.column_stack(required), random)
            is_final[rows, family.parent] = True
            for rule in family.functions:
                implied = family.result(rule, parent, self.possible[rule.child])
                is_open = ~is_final[:, rule.child] & ~np.isnan(implied + values[:, rule.child])
                values[is_open, rule.child] = implied[is_open]
                is_final[is_open, rule.child] = True
        values[self.not_applicable(values) & (is_blank | ~is_fixed)] = np.nan
        return values

    def not_applicable(self, values: FloatMatrix) -> BoolArray:
        """A mask of the cells that some skip pattern leaves blank."""
        is_skipped = np.zeros(values.shape, bool)
        for family in self.families:
            for rule in family.skips:
                is_skipped[:, rule.child] |= family.skipped(rule, values[:, family.parent])
        return is_skipped

    def unanswered(self, values: FloatMatrix) -> BoolArray:
        """The blank cells of columns that are only ever blank where they do not apply."""
        is_required = np.zeros(values.shape, bool)
        for family in self.families:
            for rule in family.skips:
                is_required[:, rule.child] |= rule.is_exact & ~np.isnan(values[:, family.parent])
        return is_required & np.isnan(values) & ~self.not_applicable(values)


def _unmet(results: FloatMatrix, required: FloatMatrix) -> BoolArray:
    """Whether each row of results fails to give some value that is required."""
    return np.asarray(((results != required) & ~np.isnan(required)).any(-1))


def _tidied(values: FloatVector, possible: PossibleValues) -> FloatVector:
    """The values with floating-point error removed, by snapping to a very close possible value."""
    rounded = possible.nearest(values)
    is_close = np.abs(rounded - values) <= 1e-9 * (possible.high - possible.low)
    return np.where(is_close, rounded, values)
