"""Find columns that give the target away.

A leak is the target in another form, or is filled in for one outcome only. However well an honest
column predicts, it leaves a scatter that these rules see.
"""

import re
from collections import Counter
from itertools import pairwise

import numpy as np
from scipy import stats

from hetmix._analysis.labelled import Labelled
from hetmix._stats import quantile_cells
from hetmix._table import Column, fold_numbers
from hetmix._utils import BoolArray, FloatMatrix, FloatVector, IntVector, listing, quote

# The share of the target that a copy may leave unexplained, through rounding or a few slips. Labels
# that pair off with the classes are unlikely to be anything else, and may have more slips.
_SLIPS, _PAIRED_SLIPS = 0.015, 0.1
_RANK_CORRELATION = 0.998
# Classes this many standard deviations apart are one value each, with a little noise.
_FAR_APART = 9
# How seldom a column of noise may pass for a leak.
_CHANCE = 1e-6
_MAX_CLASSES, _MAX_PARTS = 20, 4
# One column alone seldom scores this much unless it follows from the outcome.
_SUSPECT = {"ROC-AUC": 0.95, "R²": 0.9, "concordance": 0.88}
_N_FOLDS = 5


def find_leaks(data: Labelled, names: list[str]) -> dict[str, str]:
    """Those of the named columns that give the target away, each with the reason."""
    return {name: why for part in data.parts() for name, why in _leaks(part, names).items()}


def _leaks(data: Labelled, names: list[str]) -> dict[str, str]:
    target, found = quote(data.target.name), {}
    columns = [column for column in data.table.columns if column.name in names]
    for column in columns:
        if _is_filled_by_outcome(data, ~data.table.is_missing(column.name)):
            found[column.name] = f"whether it is filled in gives {target} away"
        elif column.has_numbers and _is_zero_otherwise(data, column):
            found[column.name] = f"whether it is above zero gives {target} away"
        elif not column.has_items and _restates(data, column):
            found[column.name] = f"it restates {target}"
    numbers = [c.name for c in columns if c.has_numbers and c.name not in found]
    parts = _parts(data, numbers) if data.is_numeric else []
    for name in parts:
        others = listing(other for other in parts if other != name)
        found[name] = f"together with {others}, it works out to {target} exactly"
    return found


def suspects(data: Labelled, names: list[str], seed: int) -> list[str]:
    """A warning for each column that predicts so well that only the user can vouch for it."""
    found, metric = [], data.outcome.metric
    folds = fold_numbers(_N_FOLDS, data.table.n_rows, seed, data.outcome, data.table.groups)
    n_bins = int(np.clip(np.sqrt(data.table.n_rows), 2, 64))
    for column in (column for column in data.table.columns if column.name in names):
        cells = quantile_cells(data.table, column, n_bins)
        score = data.score(_held_out_means(data.as_numbers(), cells, folds))
        if (
            column.has_items
            and column.scale != "image"
            and _tells_in_words(data.parts()[0], column)
        ):
            found.append(
                f"One word in column {quote(column.name)} tells {quote(data.target.name)}. If the "
                "text was written afterwards, leave it out with --ignore."
            )
        elif score >= _SUSPECT[metric]:
            found.append(
                f"Column {quote(column.name)} alone predicts {quote(data.target.name)} with "
                f"{metric} {score:.2f}. If it is known only afterwards, leave it out with --ignore."
            )
    return found


def _is_filled_by_outcome(data: Labelled, is_filled: BoolArray) -> bool:
    """Whether the rows with a value, or those without, have nearly all one outcome."""
    if is_filled.all() or not is_filled.any():
        return False
    if data.is_numeric and _is_cut(data.y, is_filled * 1):
        return True
    # A question that is blank for those at no risk is honest, so blanks must mark a rarer outcome.
    return _is_pure(data, is_filled, _SLIPS, _PAIRED_SLIPS) or _is_pure(
        data, ~is_filled, None, _PAIRED_SLIPS
    )


def _is_zero_otherwise(data: Labelled, column: Column) -> bool:
    """Whether it is an amount that only one outcome brings, with 0 for "none"."""
    values = data.table[column.name]
    is_amount = np.mean(values == 0) >= 0.5 and not (values < 0).any() and (values > 0).any()
    return bool(is_amount) and _is_pure(data, values > 0, None, _SLIPS)


def _is_pure(data: Labelled, rows: BoolArray, if_usual: float | None, if_rare: float) -> bool:
    """Whether some rows have one outcome, with slips allowed by how common it is."""
    outcomes = np.unique(data.y, return_inverse=True)[1]
    is_other = outcomes != np.bincount(outcomes[rows]).argmax()
    if (slips := if_rare if is_other.mean() >= 0.45 else if_usual) is None:
        return False
    n_units = data.n_units(rows)
    n_others = is_other[rows].mean() * n_units
    chance = stats.binom.cdf(np.ceil(n_others), n_units, is_other.mean())
    return bool(n_others <= slips * n_units * is_other.mean() and chance < _CHANCE)


def _tells_in_words(data: Labelled, column: Column) -> bool:
    """Whether a common word stands in the text of one class, and in no other."""
    if data.is_numeric:
        return False
    cells = data.table.labels[column.name]
    rows = np.flatnonzero(cells.codes >= 0)[:2000]
    texts = [set(re.findall(r"\w+", str(cells.values[c]).casefold())) for c in cells.codes[rows]]
    evidence = data.n_units(cells.codes >= 0) / max(int((cells.codes >= 0).sum()), 1)
    for word, _ in Counter(word for text in texts for word in text).most_common(100):
        has_word = np.array([word in text for text in texts]) * 1
        if 0 < has_word.sum() < len(rows) and _follows(data.y[rows], has_word, evidence):
            return True
    return False


def _restates(data: Labelled, column: Column) -> bool:
    known = ~data.table.is_missing(column.name)
    values, y = data.table[column.name][known], data.y[known]
    if data.n_units(known) < 20 or values.min() == values.max() or y.min() == y.max():
        return False
    distinct, codes = np.unique(values, return_inverse=True)
    is_few = len(distinct) <= _MAX_CLASSES
    if (column.has_levels or is_few) and _follows(y, codes, data.n_units(known) / len(y)):
        return True
    if not data.is_numeric:
        return column.has_numbers and not is_few and _is_cut(values, y, may_be_apart=True)
    if (column.has_levels or is_few) and _is_cut(y, codes):
        return True
    return column.has_numbers and abs(stats.spearmanr(values, y).statistic) >= _RANK_CORRELATION


def _follows(y: FloatVector, codes: IntVector, evidence: float) -> bool:
    """Whether a row's level tells its outcome. Each row is `evidence` of one independent unit."""
    outcomes = np.unique(y, return_inverse=True)[1]
    n_levels, n_outcomes = codes.max() + 1, outcomes.max() + 1
    pairs, sizes = np.unique(codes * n_outcomes + outcomes, return_counts=True)
    n_right = np.zeros(n_levels)
    np.maximum.at(n_right, pairs // n_outcomes, sizes)
    # A level's first row is right by definition, and proves nothing.
    n_tested, usual = len(y) * evidence - n_levels, np.bincount(outcomes).max() / len(y)
    n_wrong = (len(y) - n_right.sum()) * evidence
    slips = _PAIRED_SLIPS if n_levels == n_outcomes else _SLIPS
    if usual == 1 or n_tested < len(y) * evidence / 2 or n_wrong > slips * n_tested * (1 - usual):
        return False
    return bool(stats.binom.cdf(np.ceil(n_wrong), int(n_tested), 1 - usual) < 100 * _CHANCE)


def _is_cut(numbers: FloatVector, codes: IntVector, *, may_be_apart: bool = False) -> bool:
    """Whether the codes are stretches of the numbers, as when one was made from the other.

    Stretches that were cut are crowded at their common ends, or hold one value. Natural groups
    thin out between them.
    """
    codes = np.unique(codes, return_inverse=True)[1]
    sizes, numbers = np.bincount(codes), numbers / (np.abs(numbers).max() or 1)
    if not 2 <= len(sizes) <= min(_MAX_CLASSES, len(codes) / 8) or len(codes) - sizes.max() < 5:
        return False
    ranks = stats.rankdata(numbers)
    order = np.argsort(np.bincount(codes, ranks) / sizes)
    # Ties go against the column.
    sorted_codes = codes[np.lexsort((-np.argsort(order)[codes], numbers))]
    n_wrong = np.count_nonzero(sorted_codes != np.repeat(order, sizes[order]))
    if n_wrong > _SLIPS * (len(codes) - sizes.max()):
        return False
    stretches = np.split(np.sort(numbers), np.cumsum(sizes[order])[:-1])
    n_cut = 0
    for lower, upper in pairwise(stretches):
        spread = np.sqrt((lower.var() + upper.var()) / 2)
        is_apart = may_be_apart and upper.mean() - lower.mean() > _FAR_APART * spread
        is_constant = np.ptp(lower) == 0 or np.ptp(upper) == 0
        # The eighths of the two stretches that meet span little more than their share of the way.
        near, far = (
            np.quantile(upper, share) - np.quantile(lower, 1 - share) for share in (1 / 8, 1 / 2)
        )
        n_cut += is_apart or is_constant or near <= 0.55 * far
    return 2 * n_cut > len(stretches) - 1


def _parts(data: Labelled, names: list[str]) -> list[str]:
    """A few columns of which the target is exactly the sum or the product, with either sign."""
    names = [name for name in names if data.table.is_missing(name).mean() < 0.01]
    if len(names) < 2:
        return []
    cells = np.column_stack([data.y, *(data.table[name] for name in names)])
    cells = cells[~np.isnan(cells).any(1)][:2000]
    is_positive = (cells > 0).all(0)
    found = _terms(cells)
    if not found and is_positive[0] and is_positive.sum() > 2:
        logs = np.log(cells[:, is_positive])
        found = np.flatnonzero(is_positive)[_terms(logs)].tolist()
    return [names[at - 1] for at in sorted(found)]


def _terms(cells: FloatMatrix) -> list[int]:
    """The columns that, added or subtracted, give the first. They are sought one by one."""
    if len(cells) < 20 or cells[:, 0].min() == cells[:, 0].max():
        return []
    size = np.abs(cells[:, 0]).max()
    cells = np.clip(cells, -1e9 * min(size, 1e290), 1e9 * min(size, 1e290)) / size
    cells = cells - cells.mean(0)
    rest, taken, norms = cells.copy(), list[int](), (cells**2).sum(0)
    for _ in range(min(_MAX_PARTS + 2, cells.shape[1] - 1)):
        gains = (rest[:, 0] @ rest) ** 2 / np.maximum((rest**2).sum(0), 1e-9 * norms + 1e-300)
        gains[[0, *taken]] = -1
        taken.append(int(gains.argmax()))
        step = rest[:, taken[-1]].copy()
        rest -= np.outer(step, step @ rest / max(step @ step, 1e-300))
        if rest[:, 0] @ rest[:, 0] < 1e-5 * norms[0]:
            weights = np.linalg.lstsq(cells[:, taken], cells[:, 0])[0]
            terms = [at for at, weight in zip(taken, weights, strict=True) if abs(weight) > 0.01]
            are_whole = np.allclose(np.abs(weights[np.abs(weights) > 0.01]), 1, atol=0.01)
            return terms if are_whole and 2 <= len(terms) <= _MAX_PARTS else []
    return []


def _held_out_means(data: Labelled, cells: IntVector, folds: IntVector) -> FloatMatrix:
    """The mean outcome of each row's cell in the other folds, smoothed by one row."""
    outputs = [data.y] if data.is_numeric else [data.y == c for c in range(data.y.max() + 1)]
    places = cells * _N_FOLDS + folds

    def elsewhere(values: FloatMatrix | None) -> FloatMatrix:
        sums = np.bincount(places, values, (cells.max() + 1) * _N_FOLDS).reshape(-1, _N_FOLDS)
        return np.asarray((sums.sum(1, keepdims=True) - sums).ravel()[places])

    sizes = elsewhere(None) + 1
    return np.column_stack([(elsewhere(y * 1.0) + y.mean()) / sizes for y in outputs])
