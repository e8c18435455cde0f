"""The rules that give whole numbers and labels a scale, by their name and their values.

The first rule that returns a guess decides, and `benchmarks/inference.py` scores each. Reasons go
into reports that are shared, so they never quote a cell.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from hetmix._parse import Labels
from hetmix._parse import name_heuristics as heuristics
from hetmix._schema.by_values import Guess, free_text, known_order
from hetmix._schema.personal import PersonalData, are_personal_numbers, personal_labels
from hetmix._utils import MAX_LEVELS, FloatVector, count

_CLINICAL = "named like a clinical code, which is not a quantity"
# What pandas and `read_table` call a first column that has no heading.
_PANDAS_INDEX = "Unnamed: 0"
_NO_HEADING = (_PANDAS_INDEX, "column_1")


@dataclass(frozen=True)
class ColumnCounts:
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
class WholeNumbers(ColumnCounts):
    """A column of whole numbers. `distinct` is sorted; `is_running` means 1, 2, 3... or from 0."""

    distinct: FloatVector
    is_running: bool


@dataclass(frozen=True)
class TextLabels(ColumnCounts):
    """A column of text that spells neither numbers nor dates. `texts` are its distinct labels."""

    labels: Labels
    texts: list[str]
    has_missing: bool

    @property
    def description(self) -> str:
        return count(self.n_distinct, "distinct label")


_S = TypeVar("_S", bound=ColumnCounts)


def guess_whole_numbers(column: WholeNumbers) -> Guess | None:
    """The guess for whole numbers, or None if they are a quantity."""
    return _first_guess(WHOLE_NUMBER_RULES, column)


def guess_text_labels(column: TextLabels) -> Guess:
    return _first_guess(LABEL_RULES, column) or Guess("nominal", column.description)


def _first_guess(rules: Iterable[Callable[[_S], Guess | None]], column: _S) -> Guess | None:
    """The guess of the first rule that applies."""
    guesses = (rule(column) for rule in rules)
    return next((guess for guess in guesses if guess is not None), None)


def _codes_of_things(column: ColumnCounts, reason: str) -> Guess:
    """The guess for the numbers or codes of things, such as stores or products."""
    n_distinct = column.n_distinct
    if column.all_differ and n_distinct >= 10:
        return Guess("id", f"{reason}, and different in every row")
    if (column.seldom_repeats and n_distinct > 20) or n_distinct > MAX_LEVELS:
        return Guess("ignore", f"{reason}, and few rows share a value", identifies="thing")
    return Guess("nominal", f"{reason}, with {count(n_distinct, 'value')}", identifies="thing")


def _personal(column: ColumnCounts, kind: PersonalData, reason: str | None = None) -> Guess:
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


def identifier_name(column: ColumnCounts) -> Guess | None:
    if not heuristics.names_identifier(column.name, column.all_differ):
        return None
    if column.all_differ:
        return Guess("id", "named like an identifier, and different in every row")
    if column.n_distinct > 2 and heuristics.names_person(column.name):
        return Guess("ignore", "named like a person's identifier", identifies="person")
    return _codes_of_things(column, "named like an identifier")


def _code_name(column: ColumnCounts) -> Guess | None:
    if heuristics.names_numbered(column.name):
        return _codes_of_things(column, "named like a code")
    return None


# Rules for whole numbers.


def _clinical_number(column: WholeNumbers) -> Guess | None:
    return Guess("nominal", _CLINICAL) if heuristics.names_clinical_code(column.name) else None


def _row_number(column: WholeNumbers) -> Guess | None:
    min_rows = 3 if column.name in _NO_HEADING else 20
    if column.is_running and column.n_present >= min_rows:
        return Guess("id", "a running row number")
    return None


def _saved_index(column: WholeNumbers) -> Guess | None:
    if column.name == _PANDAS_INDEX and column.all_differ:
        return Guess("id", "a saved index, different in every row")
    return None


def _postcode_name(column: WholeNumbers) -> Guess | None:
    if heuristics.names_postcode(column.name):
        return Guess("nominal", "named like a postcode, which is not a quantity")
    return None


def _telephone_name(column: WholeNumbers) -> Guess | None:
    if heuristics.names_phone(column.name) and column.distinct[-1] > 1e5:
        return _personal(column, PersonalData.NUMBERS, "named like a telephone number")
    return None


def _personal_number(column: WholeNumbers) -> Guess | None:
    if are_personal_numbers(column.name, column.distinct):
        return _personal(column, PersonalData.NUMBERS)
    return None


def _two_values(column: WholeNumbers) -> Guess | None:
    if column.n_distinct == 2 and column.n_present > 4:
        return Guess("nominal", "only two values")
    return None


def _calendar_year(column: WholeNumbers) -> Guess | None:
    if heuristics.names_year(column.name) and column.distinct[0] > 1000:
        return Guess("interval", "calendar years")
    return None


def _category_name(column: WholeNumbers) -> Guess | None:
    has_few_values = not column.seldom_repeats and column.n_distinct <= 60
    if has_few_values and heuristics.names_category(column.name):
        return Guess("nominal", "whole numbers under a name that suggests codes")
    return None


def _consecutive_ranks(column: WholeNumbers) -> Guess | None:
    is_run = 2 < column.n_distinct <= 10 and (np.diff(column.distinct) == 1).all()
    if is_run and 4 * column.n_distinct <= column.n_present:
        levels = [int(value) for value in column.distinct]
        return Guess("ordinal", f"{column.n_distinct} consecutive whole numbers", levels)
    return None


# Whole numbers that no rule takes are a quantity.
WHOLE_NUMBER_RULES: tuple[Callable[[WholeNumbers], Guess | None], ...] = (
    _clinical_number,
    identifier_name,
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


def _clinical_label(column: TextLabels) -> Guess | None:
    if not heuristics.names_clinical_code(column.name):
        return None
    are_codes = all(re.search(r"^\S*\d\S*$", text) for text in column.texts)
    return Guess("nominal", _CLINICAL) if are_codes else None


def _ordered_labels(column: TextLabels) -> Guess | None:
    order = known_order(column.labels.values) if column.n_distinct <= 30 else None
    if order:
        return Guess("ordinal", f"{column.description} that form a known order", order)
    return None


def _personal_label(column: TextLabels) -> Guess | None:
    kind = personal_labels(column.name, column.texts)
    return _personal(column, kind) if kind else None


def _contact_name(column: TextLabels) -> Guess | None:
    has_many_values = column.n_distinct > 20 or column.seldom_repeats
    if has_many_values and heuristics.names_personal_detail(column.name):
        reason = "named like a personal detail, with many different values"
        return Guess("ignore", reason, identifies="name")
    return None


def _free_text(column: TextLabels) -> Guess | None:
    return free_text(column.labels, column.n_distinct, column.n_present)


def _title_name(column: TextLabels) -> Guess | None:
    if column.n_distinct >= 10 and column.seldom_repeats and heuristics.names_title(column.name):
        return Guess("text", "the names of things, with few repeats")
    return None


def _unique_labels(column: TextLabels) -> Guess | None:
    if column.all_differ and column.n_distinct >= 10 and not column.has_missing:
        return Guess("id", "a different label in every row")
    return None


def _too_many_labels(column: TextLabels) -> Guess | None:
    if (column.seldom_repeats and column.n_distinct > 50) or column.n_distinct > MAX_LEVELS:
        rows = count(column.n_present, "row")
        return Guess("ignore", f"{column.description} in {rows}, like an identifier")
    return None


# Labels that no rule takes are nominal.
LABEL_RULES: tuple[Callable[[TextLabels], Guess | None], ...] = (
    _clinical_label,
    identifier_name,
    _ordered_labels,
    _code_name,
    _personal_label,
    _contact_name,
    _free_text,
    _title_name,
    _unique_labels,
    _too_many_labels,
)
