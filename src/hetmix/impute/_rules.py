"""What one column settles about others: their values, or that they do not apply.

All of it works on a matrix with a column for each modelled one, which holds numbers or the codes of
levels, and NaN for what is not known.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hetmix._utils import BoolArray, FloatMatrix, FloatVector, IntVector
from hetmix.impute._possible import PossibleValues, nearest


@dataclass(frozen=True)
class Function:
    """`results` has the `child`'s value at each of its family's keys, or NaN if none was seen.

    Between two keys, a child that `is_curve` is interpolated. `line` is its slope and intercept,
    if it is straight.
    """

    child: int
    results: FloatVector
    is_curve: bool
    line: FloatVector


@dataclass(frozen=True)
class Skip:
    """The `child` is blank at the keys that `are_skipped` and, if it `is_exact`, nowhere else."""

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
        at = nearest(self.keys, values)
        found = np.where(self.keys[at] == values, rule.results[at], np.nan)
        if len(rule.line):
            between = _tidied(values * rule.line[0] + rule.line[1], possible)
        elif rule.is_curve:
            is_seen = ~np.isnan(rule.results)
            keys = self.keys[is_seen]
            results = rule.results[is_seen]
            if len(possible.listed):
                between = np.where(np.isnan(values), np.nan, results[nearest(keys, values)])
            else:
                between = possible.nearest(np.interp(values, keys, results))
        else:
            return found
        return np.where(np.isnan(found), between, found)

    def cause(self, rule: Function, values: FloatVector, possible: PossibleValues) -> FloatVector:
        """The parent's value for each of the child's, where only one can be meant, or NaN."""
        if len(rule.line):
            return _tidied((values - rule.line[1]) / rule.line[0], possible)
        is_seen = ~np.isnan(rule.results)
        results, first, counts = np.unique(rule.results[is_seen], True, return_counts=True)
        keys = self.keys[is_seen][first]
        at = nearest(results, values)
        found = np.where((results[at] == values) & (counts[at] == 1), keys[at], np.nan)
        if rule.is_curve and 2 * len(results) > is_seen.sum():
            between = possible.nearest(np.interp(values, results, keys))
            return np.where(results[at] == values, found, between)
        # Where some key's result was never seen, that key might be the cause.
        return found if is_seen.all() or rule.is_curve else np.full(len(values), np.nan)

    def skipped(self, rule: Skip, values: FloatVector) -> BoolArray:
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
        self, values: FloatVector, settled: FloatMatrix, random: np.random.Generator | None
    ) -> FloatVector:
        """The parent's values, moved where they contradict what is `settled`.

        That has a column for each function, and then one for each skip, which is 1 if the child
        must be skipped and 0 if it must not. NaN leaves the choice open.
        """
        table = np.column_stack(
            [*(f.results for f in self.functions), *(s.are_skipped for s in self.skips)]
        )
        values = values.copy()
        wrong = np.flatnonzero(_unmet(table[nearest(self.keys, values)], settled))
        cases = np.nan_to_num(settled[wrong], nan=np.inf)
        _, first, case_of = np.unique(cases, True, True, axis=0)
        for case, row in enumerate(wrong[first]):
            fits = ~_unmet(table, settled[row])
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
        for place, at in enumerate(self.columns):
            own = possible[at]
            needed = self.solved(values, place)
            rows = is_open[:, at] & ~np.isnan(needed + values[:, at])
            values[rows, at] = _tidied(needed[rows].clip(own.low, own.high), own)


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
            for place, at in enumerate(total.columns):
                rows = np.isnan(values[:, at])
                values[rows, at] = _tidied(total.solved(values[rows], place), self.possible[at])
        for family in self.families:
            parent = values[:, family.parent]
            own = self.possible[family.parent]
            for rule in family.functions:
                rows = np.isnan(parent)
                parent[rows] = family.cause(rule, values[rows, rule.child], own)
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
        is_settled = is_fixed.copy()
        for total in self.totals:
            total.balance(values, ~is_settled, self.possible)
            is_settled[:, total.columns] |= ~np.isnan(values[:, total.columns]).any(
                1, keepdims=True
            )
        for family in self.families:
            parent = values[:, family.parent]
            rows = np.flatnonzero(~is_settled[:, family.parent] & ~np.isnan(parent))
            settled = [
                np.where(is_settled[rows, f.child], values[rows, f.child], np.nan)
                for f in family.functions
            ]
            for skip in family.skips:
                must = np.where(is_blank[rows, skip.child] & skip.is_exact, 1.0, np.nan)
                settled.append(np.where((is_fixed & ~is_blank)[rows, skip.child], 0.0, must))
            moved = family.on_keys(parent[rows], min_count)
            parent[rows] = family.agreeing(moved, np.column_stack(settled), random)
            is_settled[rows, family.parent] = True
            for rule in family.functions:
                found = family.result(rule, parent, self.possible[rule.child])
                is_open = ~is_settled[:, rule.child] & ~np.isnan(found + values[:, rule.child])
                values[is_open, rule.child] = found[is_open]
                is_settled[is_open, rule.child] = True
        values[self.not_applicable(values) & (is_blank | ~is_fixed)] = np.nan
        return values

    def not_applicable(self, values: FloatMatrix) -> BoolArray:
        found = np.zeros(values.shape, bool)
        for family in self.families:
            for rule in family.skips:
                found[:, rule.child] |= family.skipped(rule, values[:, family.parent])
        return found

    def unanswered(self, values: FloatMatrix) -> BoolArray:
        """The blank cells of columns that are only ever blank where they do not apply."""
        found = np.zeros(values.shape, bool)
        for family in self.families:
            for rule in family.skips:
                found[:, rule.child] |= rule.is_exact & ~np.isnan(values[:, family.parent])
        return found & np.isnan(values) & ~self.not_applicable(values)


def _unmet(results: FloatMatrix, settled: FloatMatrix) -> BoolArray:
    """Whether each row of results fails to give some value that is settled."""
    return np.asarray(((results != settled) & ~np.isnan(settled)).any(-1))


def _tidied(values: FloatVector, possible: PossibleValues) -> FloatVector:
    """Without the errors of floating point, which would show as a tail of digits."""
    rounded = possible.nearest(values)
    is_close = np.abs(rounded - values) <= 1e-9 * (possible.high - possible.low)
    return np.where(is_close, rounded, values)
