"""Find the columns that are functions of others, totals, and the answers that do not apply."""

from collections.abc import Collection, Sequence

import numpy as np
from scipy.special import entr

from hetmix._table import MIN_PEOPLE, Column
from hetmix._utils import BoolArray, FloatMatrix, FloatVector, IntVector
from hetmix.impute._rules import Family, Function, Skip, Total

# A rule needs rows that would keep it by chance with at most these negative log probabilities,
# to which the number of pairs of columns is added.
_FUNCTION_EVIDENCE = 15.0
_SKIP_EVIDENCE = 8.0
# A parent's values are a list to look things up in if most rows share theirs with other people.
_SHARED_BY = 3
_MOST_ROWS = 0.8
# A skipped column has at most this share of blanks where it does apply.
_MAX_OTHER_BLANKS = 0.5
# The rule explains this share of its blanks. One family's unknown ages make no rule.
_MIN_EXPLAINED = 0.2
# Totals are sought among at most this many numbers, in this many rows, with this many parts.
_MAX_NUMBERS = 100
_TOTAL_ROWS = 2000
_MAX_PARTS = 12
# Each part explains this share of what is left, and this many more distinct rows confirm a total.
_MIN_GAIN = 0.03
_SPARE_ROWS = 15


def find_families(
    columns: Sequence[Column],
    values: FloatMatrix,
    people: IntVector,
    unruled: Collection[str],
    never_skipped: Collection[str],
) -> list[Family]:
    """`people` numbers the person of each row. `unruled` columns are neither parent nor child."""
    is_open = np.array([column.name not in unruled for column in columns], bool)
    may_skip = is_open & [column.name not in never_skipped for column in columns]
    # The rows of one person, and repeated rows, are not fresh evidence.
    worth = (people.max() + 1) / len(people)
    n_pairs = np.log(len(columns) ** 2 or 1)
    families = []
    for at in np.flatnonzero(is_open).tolist():
        rows = np.argsort(values[:, at], kind="stable")[: (~np.isnan(values[:, at])).sum()]
        keys, starts, key_of, counts = np.unique(values[rows, at], True, True, True)
        if len(keys) < 2:
            continue
        owners = np.unique(key_of * len(people) + people[rows]) // len(people)
        is_list = counts[np.bincount(owners) >= _SHARED_BY].sum() >= _MOST_ROWS * len(rows)
        own = values[rows]
        is_other = is_open & (np.arange(len(columns)) != at)
        least, most = np.fmin.reduceat(own, starts), np.fmax.reduceat(own, starts)
        n_seen = np.add.reduceat(~np.isnan(own), starts, dtype=np.int64)
        functions = []
        skips = []
        for child in np.flatnonzero(is_other & ~(least < most).any(0)).tolist():
            results = least[:, child].copy()
            is_curve = columns[at].has_numbers and _is_monotone(results, columns[child])
            n_keys = np.count_nonzero(n_seen[:, child])
            checks = is_curve * n_keys + is_list * (n_seen[:, child].sum() - n_keys)
            evidence = worth * checks * _entropy(results, n_seen[:, child])
            if evidence >= _FUNCTION_EVIDENCE + n_pairs:
                is_number = is_curve and columns[child].has_numbers
                line = _line(keys, results) if is_number else np.empty(0)
                functions.append(Function(child, results, bool(is_curve), line))
        for child in np.flatnonzero(is_other & may_skip & (n_seen == 0).any(0)).tolist():
            evidence = (_SKIP_EVIDENCE + n_pairs) / worth
            skipped = _skipped(columns[at], keys, counts, n_seen[:, child], is_list, evidence)
            n_blank = len(rows) - n_seen[:, child].sum()
            if counts[skipped].sum() >= _MIN_EXPLAINED * n_blank:
                is_exact = (n_seen[:, child] == counts)[~skipped].all()
                skips.append(Skip(child, skipped, bool(is_exact)))
        if functions or skips:
            is_ordered = columns[at].kind.is_ordered
            families.append(Family(at, is_ordered, keys, counts, tuple(functions), tuple(skips)))
    return sorted(families, key=lambda family: (not family.functions, -len(family.keys)))


def find_totals(
    columns: Sequence[Column], values: FloatMatrix, unruled: Collection[str]
) -> list[Total]:
    """Exact linear relations between three or more columns of numbers.

    Each column is regressed on the few that best predict it, over the rows that have them all.
    """
    numbers = np.array(
        [
            at
            for at, c in enumerate(columns)
            if c.has_numbers and c.name not in unruled and c.sd > 0
        ],
        int,
    )
    if not 3 <= len(numbers) <= _MAX_NUMBERS:
        return []
    means, sds = np.array([(columns[at].mean, columns[at].sd) for at in numbers]).T
    scores = values[:_TOTAL_ROWS, numbers] / sds - means / sds
    totals: list[Total] = []
    is_free = np.ones(len(numbers), bool)
    for child in np.argsort(-sds, kind="stable").tolist():
        is_free[child] = False
        parents = _exact_parents(scores, child, is_free)
        is_free[child] = len(parents) < 2
        if is_free[child]:
            continue
        own = values[:, numbers[[child, *parents]]]
        own = own[~np.isnan(own).any(1)]
        slopes = np.linalg.lstsq(own[:, 1:] - own[0, 1:], own[:, 0] - own[0, 0])[0]
        weights = np.append(1.0, [-float(f"{slope:.10g}") for slope in slopes])
        sums = own @ weights
        if np.ptp(sums) <= 1e-7 * sds[child]:
            totals.append(Total(numbers[[child, *parents]], weights, float(np.median(sums))))
    # A total that is part of another must be worked out first.
    return totals[::-1]


def _exact_parents(scores: FloatMatrix, child: int, is_free: BoolArray) -> list[int]:
    """By forward selection. The list is empty unless they leave no residual."""
    parents: list[int] = []
    while len(parents) <= _MAX_PARTS:
        own = scores[~np.isnan(scores[:, [child, *parents]]).any(1)]
        if len(np.unique(own[:, [child, *parents]], axis=0)) < len(parents) + _SPARE_ROWS:
            break
        design = np.column_stack([own[:, parents], np.ones(len(own))])
        is_seen = ~np.isnan(own)
        filled = np.nan_to_num(own)
        slopes = np.linalg.lstsq(design, filled)[0]
        residuals = (filled - design @ slopes) * is_seen
        if np.abs(residuals[:, child]).max() < 1e-8:
            return [
                at
                for at, slope in zip(parents, slopes[:, child], strict=False)
                if abs(slope) > 1e-7
            ]
        gains = (residuals[:, child] @ residuals) ** 2 / ((residuals**2).sum(0) + 1e-9) * is_free
        parents.append(int(gains.argmax()))
        if gains.max() < _MIN_GAIN * (residuals[:, child] ** 2).sum():
            break
    return []


def _is_monotone(results: FloatVector, child: Column) -> bool:
    """Labels without an order are so if each of them takes one unbroken run."""
    results = results[~np.isnan(results)]
    changes = np.sign(np.diff(results))
    if child.is_nominal:
        return bool(np.count_nonzero(changes) == len(np.unique(results)) - 1)
    return bool((changes >= 0).all() or (changes <= 0).all())


def _entropy(results: FloatVector, counts: IntVector) -> float:
    totals = np.bincount(np.unique(results[counts > 0], return_inverse=True)[1], counts[counts > 0])
    return float(entr(totals / max(totals.sum(), 1)).sum())


def _line(keys: FloatVector, results: FloatVector) -> FloatVector:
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
    n_seen: IntVector,
    is_list: bool,
    evidence: float,
) -> BoolArray:
    """The keys at which a column is always blank, and too often for chance.

    On an ordered parent they lie at one end, and the blanks must stop short at their edge: where
    they only thin out, the values are missing at random.
    """
    is_empty = n_seen == 0
    found = np.zeros(len(keys), bool)

    def is_beyond_chance(inside: BoolArray, outside: BoolArray) -> bool:
        size = counts[inside].sum()
        n_outside = counts[outside].sum()
        rate = (n_outside - n_seen[outside].sum() + 1) / (n_outside + 2)
        is_sharp = rate <= _MAX_OTHER_BLANKS and -size * np.log(rate) >= evidence
        return bool(size >= MIN_PEOPLE and is_sharp)

    if not parent.kind.is_ordered:
        for key in np.flatnonzero(is_empty & (counts >= MIN_PEOPLE)):
            found[key] = is_beyond_chance(np.arange(len(keys)) == key, ~is_empty)
        # Small levels that are blank throughout join the large ones.
        return is_empty & (found | (found.any() & (counts >= 2)))
    for way in (slice(None), slice(None, None, -1)):
        inside = np.logical_and.accumulate(is_empty[way])[way]
        if not is_list:  # of a measurement, only a zero can stand for "none"
            inside = inside & (keys == 0)
        before = (np.cumsum((counts * ~inside)[way])[way] - counts) < max(counts[inside].sum(), 20)
        if is_beyond_chance(inside, ~inside) and is_beyond_chance(inside, before & ~inside):
            found |= inside
    return found
