"""Find columns that give the target away.

A leak is the target in another form, or is filled in for one outcome only. However well an honest
column predicts, it leaves a scatter that these rules see. `benchmarks/default_errors.py` measures
how often they flag an honest column.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import special

from hetmix._checks.finding import Finding
from hetmix._checks.formulas import formula_terms
from hetmix._stats import quantile_cells
from hetmix._table import (
    BinaryOutcome,
    CensoredOutcome,
    Column,
    NumericOutcome,
    Splits,
    Study,
    varying_gaps,
    with_gaps,
)
from hetmix._utils import BoolArray, FloatMatrix, FloatVector, IntVector, n_exceptions

# The share of the target that a copy may leave unexplained, through rounding or a few typos.
_ERROR_SHARE = 0.015
# Labels that match the classes one to one are unlikely to be anything else, so they may err more.
_PAIRED_ERROR_SHARE = 0.1
# Spearman's correlation from which a number is a monotone function of the target.
_RANK_CORRELATION = 0.998
# Classes this many standard deviations apart are one value each, with a little noise.
_FAR_APART = 9
# The p-value below which a pattern is not put down to chance.
_SIGNIFICANCE = 1e-6
# Blanks that settle less than this share of the rows outside the commonest outcome get only a
# warning, since leaving the column out would cost its values in all other rows.
_DECISIVE_BLANKS = 0.2
_MAX_CLASSES = 20
_MIN_UNITS = 20
# One column alone seldom scores this much unless it follows from the outcome.
_SUSPECT_SCORES = {"roc_auc": 0.95, "r2": 0.9, "concordance": 0.88}
_N_FOLDS = 5


def find_leaks(study: Study) -> list[Finding]:
    """A finding for each column that gives the outcome away, with that column first."""
    leaks = {leak.columns[0]: leak for part in _uncensored(study) for leak in _leaks(part)}
    return list(leaks.values())


def suspiciously_strong(study: Study, seed: int) -> list[Finding]:
    """The columns that alone predict so well that only the user can say if they are honest."""
    findings = []
    splits = study.splits(_N_FOLDS, seed)
    n_bins = int(np.clip(np.sqrt(study.n_rows), 2, 64))
    outcome = study.outcome
    if isinstance(outcome, CensoredOutcome):
        outcome = outcome.residuals(study.weights)
    targets = (
        np.eye(len(outcome.classes))[outcome.values]
        if outcome.has_classes
        else outcome.values[:, None]
    )
    for column in study.table.columns:
        cells = quantile_cells(study.table, column, n_bins)
        score = study.score(_held_out_means(targets, cells, splits))
        is_text = column.has_items and column.scale != "image"
        if is_text and _has_telling_word(_uncensored(study)[0], column):
            findings.append(Finding("telling word", (column.name,)))
        elif _blanks_tell(_uncensored(study)[0], ~study.table.is_missing(column.name)):
            findings.append(Finding("telling blanks", (column.name,)))
        elif score >= _SUSPECT_SCORES[study.outcome.metric_key]:
            figures = {"metric": study.outcome.metric, "score": score}
            findings.append(Finding("strong alone", (column.name,), figures))
    return findings


def _uncensored(study: Study) -> list[Study]:
    """For a censored time, a study of its event and one of its time. Otherwise the study itself."""
    if not study.outcome.is_censored:
        return [study]
    events = BinaryOutcome(study.outcome.strata, np.arange(2))
    times = NumericOutcome(study.outcome.values["time"])
    outcomes = [events, times] if np.ptp(events.values) else [times]
    return [replace(study, outcome=outcome) for outcome in outcomes]


def _leaks(study: Study) -> list[Finding]:
    leaks = []
    honest_numbers = []
    for column in study.table.columns:
        if _is_filled_by_outcome(study, ~study.table.is_missing(column.name)):
            leaks.append(Finding("filled by outcome", (column.name,)))
        elif column.has_numbers and _is_zero_otherwise(study, column):
            leaks.append(Finding("zero by outcome", (column.name,)))
        elif not column.has_items and _restates_outcome(study, column):
            leaks.append(Finding("restates outcome", (column.name,)))
        elif column.has_numbers:
            honest_numbers.append(column.name)
    terms = formula_terms(study, honest_numbers) if study.outcome.is_numeric else []
    for name in terms:
        others = (other for other in terms if other != name)
        leaks.append(Finding("term of outcome", (name, *others)))
    return leaks + _later_written_dates(study, honest_numbers)


def _later_written_dates(study: Study, names: Sequence[str]) -> list[Finding]:
    """Of each two dates whose difference gives the outcome away, the one that was written later.

    That is the one that always follows or, if neither does, the one that moves with the outcome.
    """
    leaks = []
    for gap in varying_gaps(study.table.select(names), study.table.data.keys()):
        table = with_gaps(study.table, [gap])
        if not _restates_outcome(replace(study, table=table), gap.column):
            continue
        dates = [gap.end, gap.start]
        if (gap.days(table) < 0).mean() > _ERROR_SHARE:
            dates.sort(key=lambda name: -_association(study, name))
        leaks.append(Finding("dated by outcome", tuple(dates)))
    return leaks


def _association(study: Study, name: str) -> float:
    is_known = ~study.table.is_missing(name)
    return abs(_rank_correlation(study.table[name][is_known], study.outcome.values[is_known]))


def _ranks(values: FloatVector) -> FloatVector:
    return pd.Series(values).rank().to_numpy()


def _rank_correlation(first: FloatVector, second: FloatVector) -> float:
    """Spearman's correlation. scipy.stats has it too, but takes half a second to import."""
    return float(np.corrcoef(_ranks(first), _ranks(second))[0, 1])


def _is_filled_by_outcome(study: Study, is_filled: BoolArray) -> bool:
    """Whether the rows with a value, or those without, have nearly all one outcome."""
    if is_filled.all() or not is_filled.any():
        return False
    if study.outcome.is_numeric and _are_bands(study.outcome.values, is_filled * 1):
        return True
    if _share_one_outcome(study, is_filled, _ERROR_SHARE, _PAIRED_ERROR_SHARE):
        return True
    n_unusual = study.n_rows - np.unique(study.outcome.values, return_counts=True)[1].max()
    is_decisive = np.count_nonzero(~is_filled) >= _DECISIVE_BLANKS * n_unusual
    return bool(is_decisive) and _blanks_tell(study, is_filled)


def _blanks_tell(study: Study, is_filled: BoolArray) -> bool:
    """A blank for those at no risk is honest, so blanks must mark a rare outcome."""
    return not is_filled.all() and _share_one_outcome(study, ~is_filled, None, _PAIRED_ERROR_SHARE)


def _is_zero_otherwise(study: Study, column: Column) -> bool:
    """Whether the column is an amount that only one outcome brings, with 0 for "none"."""
    values = study.table[column.name]
    is_amount = np.mean(values == 0) >= 0.5 and not (values < 0).any() and (values > 0).any()
    return bool(is_amount) and _share_one_outcome(study, values > 0, None, _ERROR_SHARE)


def _share_one_outcome(
    study: Study, rows: BoolArray, errors_if_usual: float | None, errors_if_rare: float
) -> bool:
    """Whether some rows have one outcome, but for a share of the errors that chance would give.

    The share depends on whether that outcome is the table's usual one, where None allows nothing.
    """
    outcomes = np.unique(study.outcome.values, return_inverse=True)[1]
    is_other = outcomes != np.bincount(outcomes[rows]).argmax()
    error_share = errors_if_rare if is_other.mean() >= 0.45 else errors_if_usual
    if error_share is None:
        return False
    n_units = study.n_units(rows)
    n_others = is_other[rows].mean() * n_units
    p_value = special.bdtr(min(np.ceil(n_others), n_units), n_units, is_other.mean())
    return bool(n_others <= error_share * n_units * is_other.mean() and p_value < _SIGNIFICANCE)


def _has_telling_word(study: Study, column: Column) -> bool:
    """Whether a common word stands in the text of one class, and in no other."""
    if study.outcome.is_numeric:
        return False
    cells = study.table.labels[column.name]
    has_text = cells.codes >= 0
    rows = np.flatnonzero(has_text)[:2000]
    texts = [set(re.findall(r"\w+", str(cells.values[c]).casefold())) for c in cells.codes[rows]]
    units_per_row = study.n_units(has_text) / max(int(has_text.sum()), 1)
    outcomes = study.outcome.values[rows]
    for word, _ in Counter(word for text in texts for word in text).most_common(100):
        has_word = np.array([word in text for text in texts]) * 1
        if 0 < has_word.sum() < len(rows) and _determines(has_word, outcomes, units_per_row):
            return True
    return False


def _restates_outcome(study: Study, column: Column) -> bool:
    """Whether the column is the outcome relabelled, rescaled or cut into bands, or the reverse."""
    is_known = ~study.table.is_missing(column.name)
    values = study.table[column.name][is_known]
    y = study.outcome.values[is_known]
    n_units = study.n_units(is_known)
    if n_units < _MIN_UNITS or values.min() == values.max() or y.min() == y.max():
        return False
    distinct, codes = np.unique(values, return_inverse=True)
    is_discrete = column.has_levels or len(distinct) <= _MAX_CLASSES
    if is_discrete and _determines(codes, y, n_units / len(y)):
        return True
    if not study.outcome.is_numeric:
        return not is_discrete and _are_bands(values, y, may_be_apart=True)
    if is_discrete and _are_bands(y, codes):
        return True
    return column.has_numbers and abs(_rank_correlation(values, y)) >= _RANK_CORRELATION


def _determines(codes: IntVector, y: FloatVector, units_per_row: float) -> bool:
    """Whether a row's level tells its outcome nearly always, and more often than chance would."""
    outcomes = np.unique(y, return_inverse=True)[1]
    n_levels = codes.max() + 1
    n_units = len(y) * units_per_row
    # A level's first row is right by definition, and proves nothing.
    n_tested = n_units - n_levels
    blind_error = 1 - np.bincount(outcomes).max() / len(y)
    n_wrong = n_exceptions(codes, outcomes) * units_per_row
    error_share = _PAIRED_ERROR_SHARE if n_levels == outcomes.max() + 1 else _ERROR_SHARE
    if blind_error == 0 or n_tested < n_units / 2 or n_wrong > error_share * n_tested * blind_error:
        return False
    return bool(special.bdtr(np.ceil(n_wrong), int(n_tested), blind_error) < 100 * _SIGNIFICANCE)


def _are_bands(numbers: FloatVector, codes: IntVector, *, may_be_apart: bool = False) -> bool:
    """Whether the codes are intervals of the numbers, as when one was made from the other.

    Bands that were cut are crowded at their common ends, or hold one value. Natural groups thin
    out between them.
    """
    codes = np.unique(codes, return_inverse=True)[1]
    sizes = np.bincount(codes)
    numbers = numbers / (np.abs(numbers).max() or 1)
    n_outside_largest = len(codes) - sizes.max()
    if not 2 <= len(sizes) <= min(_MAX_CLASSES, len(codes) / 8) or n_outside_largest < 5:
        return False
    order = np.argsort(np.bincount(codes, _ranks(numbers)) / sizes)
    # Tied numbers are sorted so that they count as errors.
    sorted_codes = codes[np.lexsort((-np.argsort(order)[codes], numbers))]
    n_wrong = np.count_nonzero(sorted_codes != np.repeat(order, sizes[order]))
    if n_wrong > _ERROR_SHARE * n_outside_largest:
        return False
    bands = np.split(np.sort(numbers), np.cumsum(sizes[order])[:-1])
    n_cuts = sum(_is_cut(lower, upper, may_be_apart) for lower, upper in pairwise(bands))
    return 2 * n_cuts > len(bands) - 1


def _is_cut(lower: FloatVector, upper: FloatVector, may_be_apart: bool) -> bool:
    """Whether two neighbouring bands meet as the two sides of a threshold do."""
    spread = np.sqrt((lower.var() + upper.var()) / 2)
    is_apart = may_be_apart and upper.mean() - lower.mean() > _FAR_APART * spread
    is_constant = np.ptp(lower) == 0 or np.ptp(upper) == 0
    # The eighths that meet span little more than their share of the way between the medians.
    between_eighths = np.quantile(upper, 1 / 8) - np.quantile(lower, 7 / 8)
    between_medians = np.quantile(upper, 1 / 2) - np.quantile(lower, 1 / 2)
    return bool(is_apart or is_constant or between_eighths <= 0.55 * between_medians)


def _held_out_means(targets: FloatMatrix, cells: IntVector, splits: Splits) -> FloatMatrix:
    """For each test row, the training rows' mean target in its cell, smoothed by one row."""
    n_cells = cells.max() + 1
    means = np.tile(targets.mean(0), (len(cells), 1))
    for train, test in splits:
        sums = np.column_stack([np.bincount(cells[train], y, n_cells) for y in targets[train].T])
        sizes = np.bincount(cells[train], minlength=n_cells)
        means[test] = ((sums + targets.mean(0)) / (sizes[:, None] + 1))[cells[test]]
    return means
