"""Find the sums, products, orders, dummies and shared blanks that every row of a table keeps.

The functions take a matrix of numbers with NaN for what is not known, and the `candidates` among
its columns. `people_per_row` discounts the evidence of one person's rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from hetmix._table import MIN_PEOPLE
from hetmix._utils import BoolArray, FloatMatrix, FloatVector, IntVector
from hetmix.impute._matrix import standard_scores
from hetmix.impute._rules.constraints import LinearSum, OneOf, Order, Product, differences

# The least -log P(the rows keep an order, or share their blanks, by chance). The log of the number
# of pairs of columns is added, as a Bonferroni correction.
_PAIR_EVIDENCE = 8.0
# The same for a set of dummies, to which the log of the number of such sets is added.
_DUMMY_EVIDENCE = 15.0
# A time bound: formulas and orders are not sought among more columns than this.
_MAX_NUMBERS = 100
# A time bound: the rows in which formulas are sought. They are then checked on all.
_SEARCHED_ROWS = 2000
# The most parts in a total.
_MAX_PARTS = 12
# The most steps in the search for a product, some of which may take a wrong column.
_MAX_FACTORS = 6
# The highest power in a product: a volume's.
_MAX_POWER = 3
# Forward selection stops when a column explains less than this share of the remaining variance.
_MIN_GAIN = 0.03
# A formula needs this many more distinct rows than it has terms, or it could fit by chance.
_SPARE_ROWS = 15
# A product needs this many distinct results, or rounding alone could make it fit.
_MIN_RESULTS = 10
# The most decimal places to which a product is taken to be rounded.
_MAX_DECIMALS = 8


def find_sums(values: FloatMatrix, candidates: IntVector) -> list[LinearSum]:
    """Exact linear relations between three or more columns."""
    if not 3 <= len(candidates) <= _MAX_NUMBERS:
        return []
    scores, sds = _standardised(values, candidates)
    sums: list[LinearSum] = []
    is_free = np.ones(len(candidates), bool)
    for child in np.argsort(-sds, kind="stable").tolist():
        is_free[child] = False
        parents = _exact_parents(scores, child, is_free)
        is_free[child] = len(parents) < 2
        if is_free[child]:
            continue
        terms = values[:, candidates[[child, *parents]]]
        terms = terms[~np.isnan(terms).any(1)]
        slopes = np.linalg.lstsq(terms[:, 1:] - terms[0, 1:], terms[:, 0] - terms[0, 0])[0]
        weights = np.append(1.0, [-float(f"{slope:.10g}") for slope in slopes])
        totals = terms @ weights
        if np.ptp(totals) <= 1e-7 * sds[child]:
            sums.append(LinearSum(candidates[[child, *parents]], weights, float(np.median(totals))))
    # A total that is part of another must be worked out first.
    return sums[::-1]


def find_products(
    values: FloatMatrix, candidates: IntVector, derived: Sequence[int]
) -> list[Product]:
    """Products and ratios that hold to the rounding of their result, which is not yet `derived`.

    The powers come from a regression of logarithms. A formula may hold when solved for any of its
    columns, so the column with the most distinct values is tried first as the result.
    """
    if not 3 <= len(candidates) <= _MAX_NUMBERS:
        return []
    sizes = np.abs(values[:_SEARCHED_ROWS, candidates])
    logs = np.log(np.where(sizes > 0, sizes, np.nan))
    n_distinct = np.array([len(np.unique(cells[~np.isnan(cells)])) for cells in logs.T])
    products = []
    is_free = n_distinct > 1
    for child in np.argsort(-n_distinct, kind="stable").tolist():
        if n_distinct[child] < _MIN_RESULTS or candidates[child] in derived:
            continue
        is_free[child] = False
        for parents, slopes, _ in _forward_steps(logs, child, is_free, _MAX_FACTORS):
            powers = np.round(2 * slopes) / 2
            columns = candidates[[child, *np.array(parents, int)[powers != 0]]]
            if len(columns) > 2 and np.abs(powers).max() <= _MAX_POWER:
                product = _product(values, columns, powers[powers != 0])
                if product is not None:
                    products.append(product)
                    break
        else:
            is_free[child] = True
    return products[::-1]


def find_orders(values: FloatMatrix, candidates: IntVector, people_per_row: float) -> list[Order]:
    """The pairs in which one column is never below the other, although their ranges overlap.

    Orders that follow from others are left out, and each comes after those that lead up to it.
    """
    if not 2 <= len(candidates) <= _MAX_NUMBERS:
        return []
    cells = values.T[candidates].T  # each column's cells stay together
    evidence = _PAIR_EVIDENCE + np.log(len(candidates) ** 2)
    overlaps = np.fmax.reduce(cells)[:, None] > np.fmin.reduce(cells)
    is_order = np.zeros(overlaps.shape, bool)
    head = cells[:200]  # these rows rule out nearly all pairs
    for first in range(len(candidates)):
        is_candidate = overlaps[first] & ~(head < head[:, [first]]).any(0)
        for second in np.flatnonzero(is_candidate).tolist():
            lower = cells[:, first]
            upper = cells[:, second]
            if not (lower > upper).any() and (lower < upper).any():
                is_complete = lower <= upper
                # The rows that would break the order if the two columns were paired at random.
                n_expected = np.searchsorted(
                    *np.sort([upper[is_complete], lower[is_complete]])
                ).mean()
                is_order[first, second] = people_per_row * n_expected >= evidence
    n_below = is_order.sum(0)
    is_order &= ~(is_order @ is_order)
    orders = []
    for first, second in sorted(np.argwhere(is_order).tolist(), key=lambda pair: n_below[pair[1]]):
        least_gap = float(np.nanmin(differences(cells[:, first], cells[:, second])))
        orders.append(Order(int(candidates[first]), int(candidates[second]), least_gap))
    return orders


def find_dummies(values: FloatMatrix, candidates: IntVector, people: IntVector) -> list[OneOf]:
    """Sets of two-valued columns in which no row has the higher value twice."""
    if len(candidates) < 2:
        return []
    cells = values[:, candidates]
    off = np.nanmin(cells, 0)
    on = np.nanmax(cells, 0)
    is_on = cells == on
    are_exclusive = is_on.T.astype(np.float32) @ is_on.astype(np.float32) == 0
    counts = np.array([np.count_nonzero(np.bincount(people[rows])) for rows in is_on.T], np.int64)
    people_per_row = (people.max() + 1) / len(people)
    left = np.argsort(-counts, kind="stable")
    sets = []
    while len(left) > 1:
        members = [left[0]]
        for column in left[are_exclusive[left[0], left]]:
            if are_exclusive[column, members].all():
                members.append(column)
        evidence = people_per_row * _exclusion_evidence(cells[:, members], on[members])
        if evidence < _DUMMY_EVIDENCE + len(members) * np.log(len(candidates)):
            left = left[1:]
            continue
        is_complete = ~np.isnan(cells[:, members]).any(1)
        # Without the rule, at least a third of the rows would have none on: (1 - 1/k)^k.
        is_exact = is_on[is_complete][:, members].any(1).all() and is_complete.sum() >= 30
        sets.append(
            OneOf(candidates[members], off[members], on[members], counts[members], bool(is_exact))
        )
        left = left[~np.isin(left, members)]
    return sets


def find_shared_blanks(
    values: FloatMatrix, candidates: IntVector, people_per_row: float
) -> list[IntVector]:
    """Sets of columns that are blank in exactly the same rows."""
    by_pattern: dict[bytes, list[int]] = {}
    evidence = _PAIR_EVIDENCE + np.log(len(candidates) ** 2 or 1)
    for column in candidates.tolist():
        is_blank = np.isnan(values[:, column])
        n_rarer = min(is_blank.sum(), (~is_blank).sum())
        n_people = people_per_row * n_rarer
        if n_people >= MIN_PEOPLE and -n_people * np.log(n_rarer / len(values)) >= evidence:
            by_pattern.setdefault(np.packbits(is_blank).tobytes(), []).append(column)
    return [np.array(columns) for columns in by_pattern.values() if len(columns) > 1]


def _exclusion_evidence(cells: FloatMatrix, on: FloatVector) -> float:
    """-log P(no two of these columns are on together), if they were independent."""
    evidence = 0.0
    is_taken = cells[:, 0] == on[0]
    for column, value in zip(cells.T[1:], on[1:], strict=True):
        is_known = ~np.isnan(column)
        share = is_taken[is_known].sum() / (is_known.sum() + 1)
        evidence -= (column == value).sum() * np.log1p(-share)
        is_taken |= column == value
    return float(evidence)


def _standardised(values: FloatMatrix, candidates: IntVector) -> tuple[FloatMatrix, FloatVector]:
    """The z-scores of the searched rows, and the standard deviations of all."""
    columns = (values[:, index] for index in candidates)
    means, sds = np.array([standard_scores(c[~np.isnan(c)])[1:] for c in columns]).T
    return values[:_SEARCHED_ROWS, candidates] / sds - means / sds, sds


def _exact_parents(scores: FloatMatrix, child: int, is_free: BoolArray) -> list[int]:
    """The columns of which `child` is an exact linear function, or []."""
    for parents, slopes, error in _forward_steps(scores, child, is_free, _MAX_PARTS):
        if error < 1e-8:
            terms = np.array(parents, int)[np.abs(slopes) > 1e-7].tolist()
            return terms if _has_spare_rows(scores[:, [child, *terms]]) else []
    return []


def _has_spare_rows(cells: FloatMatrix) -> bool:
    complete = cells[~np.isnan(cells).any(1)]
    return len(np.unique(complete, axis=0)) >= cells.shape[1] - 1 + _SPARE_ROWS


def _forward_steps(
    cells: FloatMatrix, child: int, is_free: BoolArray, max_steps: int
) -> Iterator[tuple[list[int], FloatVector, float]]:
    """Regress `child` on ever more of the free columns, over the rows that have them all.

    Each step gives the chosen columns, their slopes, and the largest residual.
    """
    parents: list[int] = []
    while len(parents) <= max_steps:
        complete = cells[~np.isnan(cells[:, [child, *parents]]).any(1)]
        if len(complete) < len(parents) + _SPARE_ROWS:
            return
        design = np.column_stack([complete[:, parents], np.ones(len(complete))])
        is_observed = ~np.isnan(complete)
        means = np.nansum(complete, 0) / is_observed.sum(0).clip(1)
        filled = np.where(is_observed, complete, means)
        slopes = np.linalg.lstsq(design, filled)[0]
        residuals = (filled - design @ slopes) * is_observed
        yield parents, slopes[:-1, child], float(np.abs(residuals[:, child]).max())
        gains = (residuals[:, child] @ residuals) ** 2 / ((residuals**2).sum(0) + 1e-9) * is_free
        if gains.max() <= _MIN_GAIN * (residuals[:, child] ** 2).sum():
            return
        parents = [*parents, int(gains.argmax())]


def _product(values: FloatMatrix, columns: IntVector, powers: FloatVector) -> Product | None:
    """The product of these powers, if some constant factor makes it hold in every complete row."""
    complete = values[:, columns]
    complete = complete[~np.isnan(complete).any(1)]
    results = complete[:, 0]
    plain = Product(np.arange(len(columns)), powers, 1.0, _decimals(results))
    exact = plain.exact(complete)
    is_telling = np.abs(exact) > 0
    if not is_telling.any():
        return None
    with np.errstate(all="ignore"):
        factors = results[is_telling] / exact[is_telling]
        margins = plain.tolerance(results[is_telling]) / np.abs(exact[is_telling])
    low = (factors - margins).max()
    high = (factors + margins).min()
    if not low <= high or low <= 0 <= high or not _has_spare_rows(complete[:_SEARCHED_ROWS]):
        return None
    product = replace(plain, factor=_simplest(low, high))
    return None if product.is_broken(complete).any() else replace(product, columns=columns)


def _decimals(values: FloatVector) -> int | None:
    """The fewest decimal places that hold all the values, to single precision, or None."""
    for decimals in range(_MAX_DECIMALS + 1):
        error = np.abs(values - values.round(decimals))
        if (error <= np.minimum(2e-7 * np.abs(values), 0.01 / 10**decimals)).all():
            return decimals
    return None


def _simplest(low: float, high: float) -> float:
    """The number of the fewest digits in a range, as it stands or as a reciprocal."""
    middle = (low + high) / 2
    for digits in range(1, 16):
        for number in (float(f"{middle:.{digits}g}"), 1 / float(f"{1 / middle:.{digits}g}")):
            if low <= number <= high:
                return number
    return float(middle)
