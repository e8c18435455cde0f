"""Guess one column's scale from its type, its name and its values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hetmix._parse import DURATIONS, PLAIN, TIME_OF_DAY, Labels, RawColumn, StringColumn
from hetmix._schema.by_values import (
    Guess,
    of_lists,
    of_times,
    recognised,
    unless_usual,
    written_format,
)
from hetmix._schema.column_rules import (
    ColumnCounts,
    TextLabels,
    WholeNumbers,
    guess_text_labels,
    guess_whole_numbers,
    identifier_name,
)
from hetmix._utils import FloatVector, Level, count

# For speed, a longer column is not counted to its end if these rows have many distinct numbers.
_HEAD_ROWS = 20_000
_MANY_NUMBERS = 1000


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
    return identifier_name(ColumnCounts(raw.name, n_distinct, n_present))


def _guess_numbers(name: str, numbers: FloatVector, whole: Extent | None) -> Guess:
    if (numbers[:_HEAD_ROWS] % 1 > 0).any():
        return _quantity(numbers)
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
    column = WholeNumbers(name, n_distinct, n_present, distinct, is_running)
    return guess_whole_numbers(column) or _quantity(distinct)


def _quantity(numbers: FloatVector) -> Guess:
    if len(numbers) > _HEAD_ROWS and _n_distinct(numbers[:_HEAD_ROWS]) > _MANY_NUMBERS:
        values = f"over {_MANY_NUMBERS:,} distinct numbers"
    else:
        values = count(_n_distinct(numbers), "distinct number")
    if np.nanmin(numbers) < 0:
        return Guess("interval", f"{values}, some negative")
    return Guess("ratio", f"{values}, none negative")


def _n_distinct(numbers: FloatVector) -> int:
    return int(np.count_nonzero(~np.isnan(pd.unique(numbers))))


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
    column = TextLabels(name, n_distinct, n_present, labels, texts, has_missing)
    return guess_text_labels(column)
