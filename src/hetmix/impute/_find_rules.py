"""Find the columns that are functions of others, totals, and the answers that do not apply."""

from collections.abc import Collection, Sequence

import numpy as np
from scipy.special import entr

from hetmix._table import MIN_PEOPLE, Column
from hetmix._utils import BoolArray, FloatMatrix, FloatVector, IntVector
from hetmix.impute._rules import Family, Function, Skip, Total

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
# A time bound: totals are not sought in a table of more numeric columns than this.
_MAX_NUMBERS = 100
# A time bound: the rows in which totals are sought.
_TOTAL_ROWS = 2000
# The most parts in a total.
_MAX_PARTS = 12
# Forward selection stops when a part explains less than this share of the residual sum of squares.
_MIN_GAIN = 0.03
# A total needs this many more distinct rows than it has parts, or it could fit by chance.
_SPARE_ROWS = 15


def find_families(
    columns: Sequence[Column],
    values: FloatMatrix,
    people: IntVector,
    unruled: Collection[str],
    never_skipped: Collection[str],
) -> list[Family]:
    """The functional dependencies and skip patterns, grouped by their parent column.

    `people` numbers the person of each row. `unruled` columns are neither parent nor child.
    """
    is_open = np.array([column.name not in unruled for column in columns], bool)
    may_skip = is_open & [column.name not in never_skipped for column in columns]
    # The rows of one person, and repeated rows, are not fresh evidence.
    people_per_row = (people.max() + 1) / len(people)
    log_n_pairs = np.log(len(columns) ** 2 or 1)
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
        for child in np.flatnonzero(is_other & ~(least < most).any(0)).tolist():
            results = least[:, child].copy()
            is_curve = columns[parent].has_numbers and _is_monotone(results, columns[child])
            n_keys = np.count_nonzero(n_observed[:, child])
            checks = is_curve * n_keys + is_list * (n_observed[:, child].sum() - n_keys)
            evidence = people_per_row * checks * _entropy(results, n_observed[:, child])
            if evidence >= _FUNCTION_EVIDENCE + log_n_pairs:
                is_number = is_curve and columns[child].has_numbers
                line = _line(keys, results) if is_number else np.empty(0)
                functions.append(Function(child, results, bool(is_curve), line))
        for child in np.flatnonzero(is_other & may_skip & (n_observed == 0).any(0)).tolist():
            evidence = (_SKIP_EVIDENCE + log_n_pairs) / people_per_row
            skipped = _skipped(
                columns[parent], keys, counts, n_observed[:, child], is_list, evidence
            )
            n_blank = len(rows) - n_observed[:, child].sum()
            if counts[skipped].sum() >= _MIN_EXPLAINED * n_blank:
                is_exact = (n_observed[:, child] == counts)[~skipped].all()
                skips.append(Skip(child, skipped, bool(is_exact)))
        if functions or skips:
            is_ordered = columns[parent].kind.is_ordered
            families.append(
                Family(parent, is_ordered, keys, counts, tuple(functions), tuple(skips))
            )
    return sorted(families, key=lambda family: (not family.functions, -len(family.keys)))


def find_totals(
    columns: Sequence[Column], values: FloatMatrix, unruled: Collection[str]
) -> list[Total]:
    """Exact linear relations between three or more columns of numbers.

    Each column is regressed on the few that best predict it, over the rows that have them all.
    """
    numbers = np.array(
        [
            index
            for index, c in enumerate(columns)
            if c.has_numbers and c.name not in unruled and c.sd > 0
        ],
        int,
    )
    if not 3 <= len(numbers) <= _MAX_NUMBERS:
        return []
    means, sds = np.array([(columns[index].mean, columns[index].sd) for index in numbers]).T
    scores = values[:_TOTAL_ROWS, numbers] / sds - means / sds
    totals: list[Total] = []
    is_free = np.ones(len(numbers), bool)
    for child in np.argsort(-sds, kind="stable").tolist():
        is_free[child] = False
        parents = _exact_parents(scores, child, is_free)
        is_free[child] = len(parents) < 2
        if is_free[child]:
            continue
        terms = values[:, numbers[[child, *parents]]]
        terms = terms[~np.isnan(terms).any(1)]
        slopes = np.linalg.lstsq(terms[:, 1:] - terms[0, 1:], terms[:, 0] - terms[0, 0])[0]
        weights = np.append(1.0, [-float(f"{slope:.10g}") for slope in slopes])
        sums = terms @ weights
        if np.ptp(sums) <= 1e-7 * sds[child]:
            totals.append(Total(numbers[[child, *parents]], weights, float(np.median(sums))))
    # A total that is part of another must be worked out first.
    return totals[::-1]


def _exact_parents(scores: FloatMatrix, child: int, is_free: BoolArray) -> list[int]:
    """The columns of which `child` is an exact linear function, by forward selection, or []."""
    parents: list[int] = []
    while len(parents) <= _MAX_PARTS:
        complete = scores[~np.isnan(scores[:, [child, *parents]]).any(1)]
        if len(np.unique(complete[:, [child, *parents]], axis=0)) < len(parents) + _SPARE_ROWS:
            break
        design = np.column_stack([complete[:, parents], np.ones(len(complete))])
        is_observed = ~np.isnan(complete)
        filled = np.nan_to_num(complete)
        slopes = np.linalg.lstsq(design, filled)[0]
        residuals = (filled - design @ slopes) * is_observed
        if np.abs(residuals[:, child]).max() < 1e-8:
            return [
                parent
                for parent, slope in zip(parents, slopes[:, child], strict=False)
                if abs(slope) > 1e-7
            ]
        gains = (residuals[:, child] @ residuals) ** 2 / ((residuals**2).sum(0) + 1e-9) * is_free
        parents.append(int(gains.argmax()))
        if gains.max() < _MIN_GAIN * (residuals[:, child] ** 2).sum():
            break
    return []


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


def _skipped(
    parent: Column,
    keys: FloatVector,
    counts: IntVector,
    n_observed: IntVector,
    is_list: bool,
    evidence: float,
) -> BoolArray:
    """The keys at which a column is always blank, and too often for chance.

    On an ordered parent they lie at one end, and the blanks must stop short at their edge: where
    they only thin out, the values are missing at random.
    """
    is_empty = n_observed == 0
    is_skipped = np.zeros(len(keys), bool)

    def is_beyond_chance(inside: BoolArray, outside: BoolArray) -> bool:
        size = counts[inside].sum()
        n_outside = counts[outside].sum()
        rate = (n_outside - n_observed[outside].sum() + 1) / (n_outside + 2)
        is_sharp = rate <= _MAX_OTHER_BLANKS and -size * np.log(rate) >= evidence
        return bool(size >= MIN_PEOPLE and is_sharp)

    if not parent.kind.is_ordered:
        for key in np.flatnonzero(is_empty & (counts >= MIN_PEOPLE)):
            is_skipped[key] = is_beyond_chance(np.arange(len(keys)) == key, ~is_empty)
        # Small levels that are blank throughout join the large ones.
        return is_empty & (is_skipped | (is_skipped.any() & (counts >= 2)))
    for direction in (slice(None), slice(None, None, -1)):
        inside = np.logical_and.accumulate(is_empty[direction])[direction]
        if not is_list:  # of a measurement, only a zero can stand for "none"
            inside = inside & (keys == 0)
        before = (np.cumsum((counts * ~inside)[direction])[direction] - counts) < max(
            counts[inside].sum(), 20
        )
        if is_beyond_chance(inside, ~inside) and is_beyond_chance(inside, before & ~inside):
            is_skipped |= inside
    return is_skipped
