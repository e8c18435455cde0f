"""Guess one column's scale from its name and its values.

Whole numbers and labels each go through an ordered list of rules, and the first rule that returns
a guess decides. `benchmarks/inference.py` scores each rule. Reasons go into reports that are
shared, so they never quote a cell.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hetmix._parse import DURATIONS, PLAIN, TIME_OF_DAY, Labels, RawColumn, StringColumn
from hetmix._parse import name_heuristics as heuristics
from hetmix._schema.by_values import (
    Guess,
    free_text,
    known_order,
    of_lists,
    of_times,
    recognised,
    unless_usual,
    written_format,
)
from hetmix._schema.personal import PersonalData, are_personal_numbers, personal_labels
from hetmix._utils import MAX_LEVELS, FloatVector, Level, count

_CLINICAL = "named like a clinical code, which is not a quantity"
# What pandas and `read_table` call a first column that has no heading.
_PANDAS_INDEX = "Unnamed: 0"
_NO_HEADING = (_PANDAS_INDEX, "column_1")


@dataclass(frozen=True)
class Extent:
    """Facts about a whole column, of which the rows at hand are a sample.

    `counts` are the numbers of distinct values and of filled rows. Unless `is_exact`, they are
    estimates or absent. `is_running` says that the column numbers the rows.
    """

    counts: tuple[int, int] | None
    is_exact: bool
    is_running: bool


def guess_scale(
    raw: RawColumn,
    missing: Sequence[Level],
    text_format: str | None,
    declared: str | None = None,
    whole: Extent | None = None,
) -> Guess:
    """The likeliest scale of a column, with the reason.

    `declared` is the file's own type for it: "numeric", "nominal", "ordinal", "labels" or
    "stored text".
    """
    is_stored = declared == "stored text"
    guess = _guess(raw, missing, text_format, whole, is_stored)
    is_estimated = whole and not whole.is_exact and guess.scale != "datetime"
    if is_estimated and raw.kind in ("number", "label"):
        guess = replace(guess, reason=f"{guess.reason} (from a sample)")
    return guess if declared is None or is_stored else _as_declared(guess, raw, missing, declared)


def _as_declared(guess: Guess, raw: RawColumn, missing: Sequence[Level], declared: str) -> Guess:
    """The guess, corrected by the type that the file declares."""
    if raw.kind == "number" and guess.scale not in ("id", "ignore"):
        if declared == "numeric" and guess.scale in ("nominal", "ordinal"):
            return replace(_quantity(raw.numbers(missing)), reason="declared numeric in the file")
        if declared == "ordinal":
            ranks = sorted(raw.labels(missing).values, key=float)
            return Guess("ordinal", "declared ordinal in the file", ranks)
        if declared == "nominal":
            return replace(
                guess, scale="nominal", reason="declared nominal in the file", levels=None
            )
    if raw.kind != "label" or declared == "numeric" or guess.scale in ("id", "nominal"):
        return guess
    if declared == "labels" and guess.scale == "ordinal":
        stored = [label for label in raw.labels(missing).values if label in (guess.levels or ())]
        return replace(guess, levels=stored) if stored[::-1] == guess.levels else guess
    return Guess("nominal", "declared as labels in the file")


def _guess(
    raw: RawColumn,
    missing: Sequence[Level],
    text_format: str | None,
    whole: Extent | None,
    is_stored: bool,
) -> Guess:
    if raw.kind == "other":
        return of_lists(raw) or Guess("ignore", "its cells are lists or records, not single values")
    if raw.kind == "date":
        return Guess("datetime", "every value is a date")
    if pa.types.is_time(raw.array.type) and raw.array.null_count < len(raw.array):
        return of_times(raw, missing, text_format)
    if pa.types.is_duration(raw.array.type) and raw.array.null_count < len(raw.array):
        return _durations(raw.numbers(missing))
    if raw.kind == "number":
        numbers = raw.numbers(missing)
        guess = _long_identifier(raw, numbers, whole)
        return guess or _guess_numbers(raw.name, numbers, whole)
    labels = raw.labels(missing)
    if raw.kind == "ordered":
        return Guess("ordinal", "its type is an ordered category", labels.values)
    labels = labels.without(labels.counts()[:-1] == 0)
    if not labels.values:
        return Guess("ignore", "every cell is empty")
    if not all(isinstance(value, str) for value in labels.values):
        return Guess("nominal", "its type is a category or a truth value")
    guess = recognised(labels, text_format) or _guess_written(
        StringColumn(raw, missing, is_stored=is_stored), labels, text_format, whole
    )
    return guess or _guess_labels(raw.name, labels, whole)


def _counts(n_distinct: int, n_present: int, whole: Extent | None) -> tuple[int, int]:
    return (whole and whole.counts) or (n_distinct, n_present)


def _long_identifier(raw: RawColumn, numbers: FloatVector, whole: Extent | None) -> Guess | None:
    """The guess for an identifier whose values differ in more digits than a float holds."""
    if pa.types.is_floating(raw.array.type) or not (np.abs(numbers) >= 2**53).any():
        return None
    present = raw.array.filter(~np.isnan(numbers))
    n_distinct, n_present = _counts(len(pc.unique(present)), len(present), whole)
    return _identifier_name(_ColumnCounts(raw.name, n_distinct, n_present))


def _guess_numbers(name: str, numbers: FloatVector, whole: Extent | None) -> Guess:
    present = numbers[~np.isnan(numbers)]
    if len(present) == 0:
        return Guess("ignore", "every cell is empty")
    if (present != np.round(present)).any():
        return _quantity(present)
    distinct = np.sort(pd.unique(present))
    n_distinct, n_present = _counts(len(distinct), len(present), whole)
    if whole:
        is_running = whole.is_running
    else:
        is_running = present[0] in (0, 1) and bool((np.diff(present) == 1).all())
    column = _WholeNumbers(name, n_distinct, n_present, distinct, is_running)
    return _first_guess(WHOLE_NUMBER_RULES, column) or _quantity(present)


def _quantity(numbers: FloatVector) -> Guess:
    distinct = pd.unique(numbers[~np.isnan(numbers)])
    values = count(len(distinct), "distinct number")
    if distinct.min() < 0:
        return Guess("interval", f"{values}, some negative")
    return Guess("ratio", f"{values}, none negative")


def _durations(seconds: FloatVector) -> Guess:
    return replace(_quantity(seconds), reason="durations, in seconds")


def _guess_written(
    column: StringColumn, labels: Labels, given: str | None, whole: Extent | None
) -> Guess | None:
    """The guess for text that spells numbers or dates."""
    detected = written_format(column, labels, given)
    if detected is None:
        return None
    kind, text_format = detected
    if text_format == TIME_OF_DAY:
        return of_times(column.raw, column.missing, given)
    if kind == "date":
        guess = Guess("datetime", "every value is a date")
    elif text_format in DURATIONS:
        guess = _durations(column.raw.numbers(column.missing, text_format))
    else:
        numbers = column.raw.numbers(column.missing, text_format)
        if whole and column.is_missing_word.any():
            whole = replace(whole, counts=None)  # those counts take such words for values
        guess = _guess_numbers(column.name, numbers, whole)
        if guess.scale == "ordinal" and (text_format != PLAIN or column.is_missing_word.any()):
            guess = _quantity(numbers)  # as levels, the cells would have to match as written
    return replace(guess, format=unless_usual(text_format))


def _guess_labels(name: str, labels: Labels, whole: Extent | None) -> Guess:
    texts = [str(value) for value in labels.values]
    n_filled = int(labels.counts()[:-1].sum())
    n_distinct, n_present = _counts(len(texts), n_filled, whole)
    has_missing = n_filled < len(labels.codes)
    column = _TextLabels(name, n_distinct, n_present, labels, texts, has_missing)
    return _first_guess(LABEL_RULES, column) or Guess("nominal", column.description)


@dataclass(frozen=True)
class _ColumnCounts:
    """What every rule knows of a column: its name, and its counts of values and of filled rows."""

    name: str
    n_distinct: int
    n_present: int

    @property
    def all_differ(self) -> bool:
        return self.n_distinct == self.n_present

    @property
    def seldom_repeats(self) -> bool:
        """Whether a value has fewer than two rows on average."""
        return 2 * self.n_distinct > self.n_present


@dataclass(frozen=True)
class _WholeNumbers(_ColumnCounts):
    """A column of whole numbers. `distinct` is sorted; `is_running` means 1, 2, 3... or from 0."""

    distinct: FloatVector
    is_running: bool


@dataclass(frozen=True)
class _TextLabels(_ColumnCounts):
    """A column of text that spells neither numbers nor dates. `texts` are its distinct labels."""

    labels: Labels
    texts: list[str]
    has_missing: bool

    @property
    def description(self) -> str:
        return count(self.n_distinct, "distinct label")


_S = TypeVar("_S", bound=_ColumnCounts)


def _first_guess(rules: Iterable[Callable[[_S], Guess | None]], column: _S) -> Guess | None:
    """The guess of the first rule that applies."""
    guesses = (rule(column) for rule in rules)
    return next((guess for guess in guesses if guess is not None), None)


def _codes_of_things(column: _ColumnCounts, reason: str) -> Guess:
    """The guess for the numbers or codes of things, such as stores or products."""
    n_distinct = column.n_distinct
    if column.all_differ and n_distinct >= 10:
        return Guess("id", f"{reason}, and different in every row")
    if (column.seldom_repeats and n_distinct > 20) or n_distinct > MAX_LEVELS:
        return Guess("ignore", f"{reason}, and few rows share a value", identifies="thing")
    return Guess("nominal", f"{reason}, with {count(n_distinct, 'value')}", identifies="thing")


def _personal(column: _ColumnCounts, kind: PersonalData, reason: str | None = None) -> Guess:
    """The guess for personal data, which is never a feature but may be the id or the group."""
    reason = reason or kind.value
    if kind is PersonalData.NAMES:  # namesakes are not one person
        return Guess("ignore", reason, identifies="name")
    if column.all_differ:
        return Guess("id" if kind is PersonalData.EMAILS else "ignore", reason)
    # A few shared numbers are those of households.
    is_key = 1.2 * column.n_distinct <= column.n_present <= 50 * column.n_distinct
    return Guess("ignore", reason, identifies="person" if is_key else "name")


# Rules for whole numbers and for labels.


def _identifier_name(column: _ColumnCounts) -> Guess | None:
    if not heuristics.names_identifier(column.name, column.all_differ):
        return None
    if column.all_differ:
        return Guess("id", "named like an identifier, and different in every row")
    if column.n_distinct > 2 and heuristics.names_person(column.name):
        return Guess("ignore", "named like a person's identifier", identifies="person")
    return _codes_of_things(column, "named like an identifier")


def _code_name(column: _ColumnCounts) -> Guess | None:
    if heuristics.names_numbered(column.name):
        return _codes_of_things(column, "named like a code")
    return None


# Rules for whole numbers.


def _clinical_number(column: _WholeNumbers) -> Guess | None:
    return Guess("nominal", _CLINICAL) if heuristics.names_clinical_code(column.name) else None


def _row_number(column: _WholeNumbers) -> Guess | None:
    min_rows = 3 if column.name in _NO_HEADING else 20
    if column.is_running and column.n_present >= min_rows:
        return Guess("id", "a running row number")
    return None


def _saved_index(column: _WholeNumbers) -> Guess | None:
    if column.name == _PANDAS_INDEX and column.all_differ:
        return Guess("id", "a saved index, different in every row")
    return None


def _postcode_name(column: _WholeNumbers) -> Guess | None:
    if heuristics.names_postcode(column.name):
        return Guess("nominal", "named like a postcode, which is not a quantity")
    return None


def _telephone_name(column: _WholeNumbers) -> Guess | None:
    if heuristics.names_phone(column.name) and column.distinct[-1] > 1e5:
        return _personal(column, PersonalData.NUMBERS, "named like a telephone number")
    return None


def _personal_number(column: _WholeNumbers) -> Guess | None:
    if are_personal_numbers(column.name, column.distinct):
        return _personal(column, PersonalData.NUMBERS)
    return None


def _two_values(column: _WholeNumbers) -> Guess | None:
    if column.n_distinct == 2 and column.n_present > 4:
        return Guess("nominal", "only two values")
    return None


def _calendar_year(column: _WholeNumbers) -> Guess | None:
    if heuristics.names_year(column.name) and column.distinct[0] > 1000:
        return Guess("interval", "calendar years")
    return None


def _category_name(column: _WholeNumbers) -> Guess | None:
    has_few_values = not column.seldom_repeats and column.n_distinct <= 60
    if has_few_values and heuristics.names_category(column.name):
        return Guess("nominal", "whole numbers under a name that suggests codes")
    return None


def _consecutive_ranks(column: _WholeNumbers) -> Guess | None:
    is_run = 2 < column.n_distinct <= 10 and (np.diff(column.distinct) == 1).all()
    if is_run and 4 * column.n_distinct <= column.n_present:
        levels = [int(value) for value in column.distinct]
        return Guess("ordinal", f"{column.n_distinct} consecutive whole numbers", levels)
    return None


# Whole numbers that no rule takes are a quantity.
WHOLE_NUMBER_RULES: tuple[Callable[[_WholeNumbers], Guess | None], ...] = (
    _clinical_number,
    _identifier_name,
    _row_number,
    _saved_index,
    _postcode_name,
    _telephone_name,
    _code_name,
    _personal_number,
    _two_values,
    _calendar_year,
    _category_name,
    _consecutive_ranks,
)


# Rules for labels.


def _clinical_label(column: _TextLabels) -> Guess | None:
    if not heuristics.names_clinical_code(column.name):
        return None
    are_codes = all(re.search(r"^\S*\d\S*$", text) for text in column.texts)
    return Guess("nominal", _CLINICAL) if are_codes else None


def _ordered_labels(column: _TextLabels) -> Guess | None:
    order = known_order(column.labels.values) if column.n_distinct <= 30 else None
    if order:
        return Guess("ordinal", f"{column.description} that form a known order", order)
    return None


def _personal_label(column: _TextLabels) -> Guess | None:
    kind = personal_labels(column.name, column.texts)
    return _personal(column, kind) if kind else None


def _contact_name(column: _TextLabels) -> Guess | None:
    has_many_values = column.n_distinct > 20 or column.seldom_repeats
    if has_many_values and heuristics.names_personal_detail(column.name):
        reason = "named like a personal detail, with many different values"
        return Guess("ignore", reason, identifies="name")
    return None


def _free_text(column: _TextLabels) -> Guess | None:
    return free_text(column.labels, column.n_distinct, column.n_present)


def _title_name(column: _TextLabels) -> Guess | None:
    if column.n_distinct >= 10 and column.seldom_repeats and heuristics.names_title(column.name):
        return Guess("text", "the names of things, with few repeats")
    return None


def _unique_labels(column: _TextLabels) -> Guess | None:
    if column.all_differ and column.n_distinct >= 10 and not column.has_missing:
        return Guess("id", "a different label in every row")
    return None


def _too_many_labels(column: _TextLabels) -> Guess | None:
    if (column.seldom_repeats and column.n_distinct > 50) or column.n_distinct > MAX_LEVELS:
        rows = count(column.n_present, "row")
        return Guess("ignore", f"{column.description} in {rows}, like an identifier")
    return None


# Labels that no rule takes are nominal.
LABEL_RULES: tuple[Callable[[_TextLabels], Guess | None], ...] = (
    _clinical_label,
    _identifier_name,
    _ordered_labels,
    _code_name,
    _personal_label,
    _contact_name,
    _free_text,
    _title_name,
    _unique_labels,
    _too_many_labels,
)
