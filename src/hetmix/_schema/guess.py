"""Guess one column's scale from its name and its values.

Reasons go into reports that are shared, so they never quote a cell.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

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
    spelled_as,
    unless_usual,
)
from hetmix._schema.personal import NAMES, are_personal_numbers, personal_labels
from hetmix._utils import MAX_LEVELS, FloatVector, Level, count

_CLINICAL = "named like a clinical code, which is not a quantity"


@dataclass(frozen=True)
class Extent:
    """What is known of a whole column, of which the rows at hand are a sample.

    `counts` are its distinct values and the rows that have one. Unless it `is_exact`, they are
    estimates or absent. It `is_running` if it numbers the rows.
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
    """A file has `declared` it "numeric", "nominal", "ordinal", "labels" or "stored text"."""
    is_stored = declared == "stored text"
    guess = _guess(raw, missing, text_format, whole, is_stored)
    is_estimated = whole and not whole.is_exact and guess.scale != "datetime"
    if is_estimated and raw.kind in ("number", "label"):
        guess = replace(guess, reason=f"{guess.reason} (from a sample)")
    return guess if declared is None or is_stored else _as_declared(guess, raw, missing, declared)


def _as_declared(guess: Guess, raw: RawColumn, missing: Sequence[Level], declared: str) -> Guess:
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


def _identifier(name: str, n_distinct: int, n_present: int) -> Guess | None:
    """The guess for a column whose name says that it identifies something."""
    are_distinct = n_distinct == n_present
    if not heuristics.names_identifier(name, are_distinct):
        return None
    if are_distinct:
        return Guess("id", "named like an identifier, and different in every row")
    if n_distinct > 2 and heuristics.names_person(name):
        return Guess("ignore", "named like a person's identifier", identifies="person")
    return _numbered("named like an identifier", n_distinct, n_present)


def _numbered(reason: str, n_distinct: int, n_present: int) -> Guess:
    """The guess for the numbers or codes of things, such as stores or products."""
    if n_distinct == n_present >= 10:
        return Guess("id", f"{reason}, and different in every row")
    if (2 * n_distinct > n_present and n_distinct > 20) or n_distinct > MAX_LEVELS:
        return Guess("ignore", f"{reason}, and few rows share a value", identifies="thing")
    return Guess("nominal", f"{reason}, with {count(n_distinct, 'value')}", identifies="thing")


def _personal(what: str, n_distinct: int, n_present: int) -> Guess:
    if n_distinct == n_present and what != NAMES:
        return Guess("id" if what.startswith("e-mail") else "ignore", what)
    # A few shared numbers are those of households. Namesakes are not one person.
    is_key = what != NAMES and 1.2 * n_distinct <= n_present <= 50 * n_distinct
    return Guess("ignore", what, identifies="person" if is_key else "name")


def _long_identifier(raw: RawColumn, numbers: FloatVector, whole: Extent | None) -> Guess | None:
    """The same for whole numbers that differ in more digits than a float holds."""
    if pa.types.is_floating(raw.array.type) or not (np.abs(numbers) >= 2**53).any():
        return None
    present = raw.array.filter(~np.isnan(numbers))
    return _identifier(raw.name, *_counts(len(pc.unique(present)), len(present), whole))


def _guess_numbers(name: str, numbers: FloatVector, whole: Extent | None) -> Guess:
    present = numbers[~np.isnan(numbers)]
    if len(present) == 0:
        return Guess("ignore", "every cell is empty")
    is_whole = (present == np.round(present)).all()
    return (is_whole and _guess_codes(name, present, whole)) or _quantity(present)


def _guess_codes(name: str, present: FloatVector, whole: Extent | None) -> Guess | None:
    """The guess for whole numbers that are not plain quantities."""
    distinct = np.sort(pd.unique(present))
    n_distinct, n_present = _counts(len(distinct), len(present), whole)
    if heuristics.names_clinical_code(name):
        return Guess("nominal", _CLINICAL)
    if guess := _identifier(name, n_distinct, n_present):
        return guess
    is_nameless = name in ("column_1", "Unnamed: 0") and n_present >= 3
    is_running = present[0] in (0, 1) and (np.diff(present) == 1).all()
    if (whole.is_running if whole else is_running) and (n_present >= 20 or is_nameless):
        return Guess("id", "a running row number")
    if name == "Unnamed: 0" and n_distinct == n_present:
        return Guess("id", "a saved index, different in every row")
    if heuristics.names_postcode(name):
        return Guess("nominal", "named like a postcode, which is not a quantity")
    if heuristics.names_phone(name) and distinct[-1] > 1e5:
        return _personal("named like a telephone number", n_distinct, n_present)
    if heuristics.names_numbered(name):
        return _numbered("named like a code", n_distinct, n_present)
    if are_personal_numbers(name, distinct):
        return _personal("telephone or personal numbers", n_distinct, n_present)
    is_flag = distinct[-1] == 1 and not heuristics.names_number_of(name)  # "children": 0 or 1
    if heuristics.names_count(name) and distinct[0] >= 0 and not is_flag:
        return Guess("ratio", "named like a count")
    if n_distinct == 2 and n_present > 4:
        return Guess("nominal", "only two values")
    if heuristics.names_year(name) and distinct[0] > 1000:
        return Guess("interval", "calendar years")
    if heuristics.names_category(name) and 2 * n_distinct <= n_present and n_distinct <= 60:
        return Guess("nominal", "whole numbers under a name that suggests codes")
    is_run = 2 < n_distinct <= 10 and (np.diff(distinct) == 1).all()
    if is_run and 4 * n_distinct <= n_present:
        levels = [int(value) for value in distinct]
        return Guess("ordinal", f"{n_distinct} consecutive whole numbers", levels)
    return None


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
    if (found := spelled_as(column, labels, given)) is None:
        return None
    kind, text_format = found
    if text_format == TIME_OF_DAY:
        return of_times(column.raw, column.missing, given)
    if kind == "date":
        guess = Guess("datetime", "every value is a date")
    elif text_format in DURATIONS:
        guess = _durations(column.raw.numbers(column.missing, text_format))
    else:
        numbers = column.raw.numbers(column.missing, text_format)
        if whole and column.is_missing_word.any():
            whole = replace(whole, counts=None)  # they take such words for values
        guess = _guess_numbers(column.name, numbers, whole)
        if guess.scale == "ordinal" and (text_format != PLAIN or column.is_missing_word.any()):
            guess = _quantity(numbers)  # as levels, the cells would have to match as written
    return replace(guess, format=unless_usual(text_format))


def _guess_labels(name: str, labels: Labels, whole: Extent | None) -> Guess:
    texts = [str(value) for value in labels.values]
    counts = labels.counts()[:-1]
    n_distinct, n_present = _counts(len(texts), int(counts.sum()), whole)
    has_missing = counts.sum() < len(labels.codes)
    described = count(n_distinct, "distinct label")
    if heuristics.names_clinical_code(name) and all(re.search(r"^\S*\d\S*$", t) for t in texts):
        return Guess("nominal", _CLINICAL)
    if guess := _identifier(name, n_distinct, n_present):
        return guess
    if heuristics.names_postcode(name):
        return Guess("nominal", "named like a postcode")
    if n_distinct <= 30 and (order := known_order(labels.values)):
        return Guess("ordinal", f"{described} that form a known order", order)
    if heuristics.names_numbered(name):
        return _numbered("named like a code", n_distinct, n_present)
    if what := personal_labels(name, texts):
        return _personal(what, n_distinct, n_present)
    if heuristics.names_personal_detail(name) and (n_distinct > 20 or 2 * n_distinct > n_present):
        reason = "named like a personal detail, with many different values"
        return Guess("ignore", reason, identifies="name")
    if guess := free_text(labels, n_distinct, n_present):
        return guess
    is_varied = n_distinct >= 10 and 2 * n_distinct > n_present
    if is_varied and heuristics.names_title(name):
        return Guess("text", "the names of things, with few repeats")
    if n_distinct == n_present >= 10 and not has_missing:
        return Guess("id", "a different label in every row")
    if (is_varied and n_distinct > 50) or n_distinct > MAX_LEVELS:
        return Guess("ignore", f"{described} in {count(n_present, 'row')}, like an identifier")
    if all(map(str.isdigit, texts)) and any(len(text) > 1 and text[0] == "0" for text in texts):
        return Guess("nominal", f"{count(n_distinct, 'code')} with leading zeros")
    return Guess("nominal", described)
