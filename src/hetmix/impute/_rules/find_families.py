"""Find the functional dependencies and the skip patterns that a table's rows keep."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd
from scipy.special import entr, rel_entr

from hetmix._table import MIN_PEOPLE, Column
from hetmix._utils import (
    ROWS_WORTH_THREADS,
    BoolArray,
    FloatMatrix,
    FloatVector,
    IntVector,
    in_threads,
)
from hetmix.impute._rules.rules import Family, Function, Skip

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
# A time bound: so many rows in turn rule out nearly all dependencies. The rest are checked on all.
_SCREENED_ROWS = (64, 2000)


def find_families(
    columns: Sequence[Column],
    values: FloatMatrix,
    people: IntVector,
    unruled: Collection[str],
    never_skipped: Collection[str],
) -> list[Family]:
    """The functional dependencies and skip patterns, grouped by their parent column."""
    is_ruled = np.array([column.name not in unruled for column in columns], bool)
    blank_rows = [np.flatnonzero(np.isnan(cells)) for cells in values.T]
    may_skip = is_ruled & [column.name not in never_skipped for column in columns]
    may_skip &= np.array([len(rows) for rows in blank_rows]) >= MIN_PEOPLE
    search = _FamilySearch(
        columns,
        values,
        people,
        is_ruled,
        np.array([len(column.levels) * column.is_nominal for column in columns]),
        {index: blank_rows[index] for index in np.flatnonzero(may_skip).tolist()},
    )
    parents = np.flatnonzero(is_ruled).tolist()
    families = in_threads(search.family, parents, worth=len(values) >= ROWS_WORTH_THREADS)
    return sorted(filter(None, families), key=lambda f: (not f.functions, -len(f.keys)))


@dataclass(frozen=True)
class _Parent:
    """A column's distinct values, their counts, and each row's position among them.

    A blank row has the position after the last. The column `is_list` if most values are shared.
    """

    index: int
    keys: FloatVector
    counts: IntVector
    key_of: IntVector
    is_list: bool

    @classmethod
    def of(cls, index: int, cells: FloatVector, people: IntVector) -> "_Parent":
        key_of, keys = pd.factorize(cells, sort=True)
        rows = np.flatnonzero(key_of >= 0)
        counts = n_people = np.bincount(key_of[rows], minlength=len(keys))
        if people.max() + 1 < len(people):
            pairs = pd.unique(key_of[rows] * len(people) + people[rows])
            n_people = np.bincount(pairs // len(people), minlength=len(keys))
        is_list = counts[n_people >= _SHARED_BY].sum() >= _MOST_ROWS * len(rows)
        return cls(index, keys, counts, np.where(key_of < 0, len(keys), key_of), bool(is_list))


@dataclass(frozen=True)
class _FamilySearch:
    """Finds one parent's family at a time.

    `n_labels` has the number of levels of a nominal column, and otherwise 0. `blank_rows` has those
    of each column that may be skipped.
    """

    columns: Sequence[Column]
    values: FloatMatrix
    people: IntVector
    is_ruled: BoolArray
    n_labels: IntVector
    blank_rows: Mapping[int, IntVector]

    def family(self, index: int) -> Family | None:
        parent = _Parent.of(index, self.values[:, index], self.people)
        if len(parent.keys) < 2:
            return None
        functions = tuple(self._functions(parent))
        skips = tuple(self._skips(parent))
        if not (functions or skips):
            return None
        is_ordered = self.columns[index].kind.is_ordered
        return Family(index, is_ordered, parent.keys, parent.counts, functions, skips)

    def _needed(self, evidence: float) -> float:
        """The evidence that the rows must give. Those of one person are not fresh evidence."""
        people_per_row = (self.people.max() + 1) / len(self.people)
        return float((evidence + np.log(len(self.columns) ** 2)) / people_per_row)

    def _functions(self, parent: _Parent) -> Iterator[Function]:
        has_numbers = self.columns[parent.index].has_numbers
        if not (parent.is_list or has_numbers):
            return
        children = np.flatnonzero(self.is_ruled & (np.arange(len(self.columns)) != parent.index))
        known = np.flatnonzero(parent.key_of < len(parent.keys))
        for n_rows in [*(n for n in _SCREENED_ROWS if n < len(known)), len(known)]:
            rows = known[np.argsort(parent.key_of[known[:n_rows]], kind="stable")]
            starts = np.flatnonzero(np.diff(parent.key_of[rows], prepend=-1))
            cells = self.values[np.ix_(rows, children)]
            least = np.fmin.reduceat(cells, starts)
            is_function = ~(least < np.fmax.reduceat(cells, starts)).any(0)
            if not parent.is_list:  # then only a monotone child has any evidence
                is_function &= _may_be_monotone(least, self.n_labels[children])
            children = children[is_function]
            if not len(children):
                return
        counts = np.add.reduceat(~np.isnan(cells[:, is_function]), starts, dtype=np.int64)
        by_child = zip(children.tolist(), least[:, is_function].T, counts.T, strict=True)
        for child, results, n_observed in by_child:
            is_curve = has_numbers and _is_monotone(results, self.columns[child])
            n_keys = np.count_nonzero(n_observed)
            checks = is_curve * n_keys + parent.is_list * (n_observed.sum() - n_keys)
            if checks * _entropy(results, n_observed) >= self._needed(_FUNCTION_EVIDENCE):
                is_number = is_curve and self.columns[child].has_numbers
                line = _line(parent.keys, results) if is_number else np.empty(0)
                yield Function(child, results.copy(), bool(is_curve), line)

    def _skips(self, parent: _Parent) -> Iterator[Skip]:
        column = self.columns[parent.index]
        counts = parent.counts
        for child in self._often_blank(parent):
            n_blank = self._n_blank(parent, child)
            n_answers = counts - n_blank
            evidence = self._needed(_SKIP_EVIDENCE)
            skipped = _skipped(column, parent.keys, counts, n_answers, parent.is_list, evidence)
            if skipped.any() and n_blank[skipped].sum() >= _MIN_EXPLAINED * n_blank.sum():
                is_exact = not n_blank[~skipped].any()
                yield Skip(child, skipped, is_exact, is_strict=not n_answers[skipped].any())

    def _often_blank(self, parent: _Parent) -> list[int]:
        """The columns that are nearly always blank at some key: at an end, if those are ordered."""
        children = [child for child in self.blank_rows if child != parent.index]
        counts = parent.counts
        if not self.columns[parent.index].kind.is_ordered:
            answers = ((child, counts - self._n_blank(parent, child)) for child in children)
            return [child for child, n in answers if (n <= _EDGE_SHARE * counts).any()]
        is_empty = np.zeros(len(children), bool)
        may_mean_none = _may_mean_none(parent.keys, counts, parent.is_list)
        for end in (0, len(counts) - 1):
            if may_mean_none[end]:
                cells = self.values[np.flatnonzero(parent.key_of == end)[:, None], children]
                is_empty |= (~np.isnan(cells)).sum(0) <= _EDGE_SHARE * counts[end]
        return list(compress(children, is_empty))

    def _n_blank(self, parent: _Parent, child: int) -> IntVector:
        """The child's blanks at each key."""
        keys = parent.key_of[self.blank_rows[child]]
        return np.bincount(keys, minlength=len(parent.keys) + 1)[:-1]


def _may_be_monotone(results: FloatMatrix, n_labels: IntVector) -> BoolArray:
    """A quick test of all columns at once, which every monotone one passes."""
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
