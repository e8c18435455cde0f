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

from hetmix.table import _hints as hints
from hetmix.table._dates import ISO
from hetmix.table._errors import count, warn
from hetmix.table._limits import MOST_LEVELS
from hetmix.table._numbers import PLAIN
from hetmix.table._ordered import find_order
from hetmix.table._raw import Labels, RawColumn
from hetmix.table._sentinels import date_sentinel_warning, sentinel_warning
from hetmix.table._spelled import ambiguous, what_is_spelled
from hetmix.table._types import FloatVector, Level
from hetmix.table._written import Written

_CLINICAL = "named like a clinical code, which is not a quantity"
_EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.[a-zA-Z]+")


@dataclass(frozen=True)
class Guess:
    """A scale, "ignore" or "id", with the reason for it, and the format of text that has one."""

    scale: str
    reason: str
    levels: Sequence[Level] | None = None
    format: str | None = None


@dataclass(frozen=True)
class Extent:
    """What is known of a whole column, of which the rows at hand are a digest.

    `counts` are its distinct values and the rows that have one. Unless it `is_exact`, they are
    estimates or absent. It `is_running` if it numbers the rows.
    """

    counts: tuple[int, int] | None
    is_exact: bool
    is_running: bool


def guess_scale(
    raw: RawColumn,
    missing: Sequence[Level],
    spelling: str | None,
    declared: str | None = None,
    whole: Extent | None = None,
) -> Guess:
    """`declared` is "numeric" or "nominal" if the file's format says so."""
    guess = _guess(raw, missing, spelling, whole)
    if guess.scale == "datetime" and not missing:
        seconds = raw.dates((), guess.format)
        if doubt := date_sentinel_warning(raw.name, seconds, whole is not None):
            warn(doubt)
    elif whole and not whole.is_exact and raw.kind in ("number", "label"):
        guess = replace(guess, reason=f"{guess.reason} (from a sample)")
    if declared == "numeric" and raw.kind == "number" and guess.scale in ("nominal", "ordinal"):
        return replace(_quantity(raw.numbers(missing)), reason="declared numeric in the file")
    if declared == "nominal" and raw.kind == "label" and guess.scale not in ("id", "nominal"):
        return Guess("nominal", "declared as labels in the file")
    return guess


def _guess(
    raw: RawColumn, missing: Sequence[Level], spelling: str | None, whole: Extent | None
) -> Guess:
    if raw.kind == "other":
        return Guess("ignore", "its cells are lists or records, not single values")
    if raw.kind == "date":
        return Guess("datetime", "every value is a date")
    if raw.kind == "number":
        numbers = raw.numbers(missing)
        guess = _long_identifier(raw, numbers, whole)
        return guess or _guess_numbers(raw.name, numbers, missing, whole)
    labels = raw.labels(missing)
    if raw.kind == "ordered":
        return Guess("ordinal", "its type is an ordered category", labels.values)
    labels = labels.without(labels.counts()[:-1] == 0)
    if not labels.values:
        return Guess("ignore", "every cell is empty")
    if not all(isinstance(value, str) for value in labels.values):
        return Guess("nominal", "its type is a category or a truth value")
    guess = _guess_written(Written(raw, missing), spelling, whole) if raw.is_text else None
    return guess or _guess_labels(raw.name, labels, whole)


def _counts(n_distinct: int, n_present: int, whole: Extent | None) -> tuple[int, int]:
    return (whole and whole.counts) or (n_distinct, n_present)


def _identifier(name: str, n_distinct: int, n_present: int) -> Guess | None:
    """The guess for a column whose name says that it identifies something."""
    are_distinct = n_distinct == n_present
    if not hints.names_identifier(name, are_distinct):
        return None
    if are_distinct:
        return Guess("id", "named like an identifier, and different in every row")
    if (
        n_distinct > 20
        or 2 * n_distinct > n_present
        or (n_distinct > 2 and hints.names_person(name))
    ):
        return Guess("ignore", "named like an identifier; if its rows belong together, set group")
    return Guess("nominal", f"named like an identifier, but with only {count(n_distinct, 'value')}")


def _long_identifier(raw: RawColumn, numbers: FloatVector, whole: Extent | None) -> Guess | None:
    """The same for whole numbers that differ in more digits than a float holds."""
    if pa.types.is_floating(raw.array.type) or not (np.abs(numbers) >= 2**53).any():
        return None
    present = raw.array.filter(~np.isnan(numbers))
    return _identifier(raw.name, *_counts(len(pc.unique(present)), len(present), whole))


def _guess_numbers(
    name: str, numbers: FloatVector, missing: Sequence[Level], whole: Extent | None
) -> Guess:
    present = numbers[~np.isnan(numbers)]
    if len(present) == 0:
        return Guess("ignore", "every cell is empty")
    is_whole = (present == np.round(present)).all()
    guess = (is_whole and _guess_codes(name, present, whole)) or _quantity(present)
    is_open = not missing and guess.scale not in ("id", "ignore")
    if is_open and (doubt := sentinel_warning(name, present, whole is not None)):
        warn(doubt)
    return guess


def _guess_codes(name: str, present: FloatVector, whole: Extent | None) -> Guess | None:
    """The guess for whole numbers that are not plain quantities."""
    distinct = np.sort(pd.unique(present))
    n_distinct, n_present = _counts(len(distinct), len(present), whole)
    if hints.names_clinical_code(name):
        return Guess("nominal", _CLINICAL)
    if guess := _identifier(name, n_distinct, n_present):
        return guess
    is_nameless = name in ("column_1", "Unnamed: 0") and n_present >= 3
    is_running = present[0] in (0, 1) and (np.diff(present) == 1).all()
    if (whole.is_running if whole else is_running) and (n_present >= 20 or is_nameless):
        return Guess("id", "a running row number")
    if name == "Unnamed: 0" and n_distinct == n_present:
        return Guess("id", "a saved index, different in every row")
    if hints.names_postcode(name):
        return Guess("nominal", "named like a postcode, which is not a quantity")
    if hints.names_phone(name) and distinct[-1] > 1e5:
        return Guess("ignore", "named like a telephone number")
    if n_distinct == 2 and n_present > 4:
        return Guess("nominal", "only two values")
    if hints.names_year(name) and distinct[0] > 1000:
        return Guess("interval", "calendar years")
    if 4 * n_distinct <= n_present:
        if hints.names_category(name) and n_distinct <= 60:
            return Guess("nominal", "whole numbers under a name that suggests codes")
        if 2 < n_distinct <= 10 and (np.diff(distinct) == 1).all():
            levels = [int(value) for value in distinct]
            return Guess("ordinal", f"{n_distinct} consecutive whole numbers", levels)
    return None


def _quantity(numbers: FloatVector) -> Guess:
    distinct = pd.unique(numbers[~np.isnan(numbers)])
    values = count(len(distinct), "distinct number")
    if distinct.min() < 0:
        return Guess("interval", f"{values}, some negative")
    return Guess("ratio", f"{values}, none negative")


def _guess_written(column: Written, given: str | None, whole: Extent | None) -> Guess | None:
    """The guess for text that spells numbers or dates."""
    found = what_is_spelled(column, given)
    if found.kind not in ("number", "date"):
        return None
    spelling = found.formats[0]
    if len(found.formats) > 1 and spelling != PLAIN:
        raise ambiguous(column, found)
    if found.kind == "date":
        guess = Guess("datetime", "every value is a date")
    else:
        numbers = column.raw.numbers(column.missing, spelling)
        if whole and column.is_gap_word.any():
            whole = replace(whole, counts=None)  # they take such words for values
        guess = _guess_numbers(column.name, numbers, column.missing, whole)
        if guess.scale == "ordinal" and (spelling != PLAIN or column.is_gap_word.any()):
            guess = _quantity(numbers)  # as levels, the cells would have to match as written
    return guess if spelling in (PLAIN, ISO) else replace(guess, format=spelling)


def _guess_labels(name: str, labels: Labels, whole: Extent | None) -> Guess:
    texts, counts = [str(value) for value in labels.values], labels.counts()[:-1]
    n_distinct, n_present = _counts(len(texts), int(counts.sum()), whole)
    has_gaps = counts.sum() < len(labels.codes)
    described = count(n_distinct, "distinct label")
    if hints.names_clinical_code(name) and all(re.search(r"^\S*\d\S*$", t) for t in texts):
        return Guess("nominal", _CLINICAL)
    if guess := _identifier(name, n_distinct, n_present):
        return guess
    if hints.names_persons_name(name):
        return Guess("ignore", "named like a person's name")
    if 2 * sum(_EMAIL.fullmatch(text) is not None for text in texts[:100]) > min(len(texts), 100):
        return Guess("id" if n_distinct == n_present else "ignore", "e-mail addresses")
    if hints.names_postcode(name):
        return Guess("nominal", "named like a postcode")
    are_codes = all(text.isdigit() for text in texts)
    if 3 <= n_distinct <= 30 and not are_codes and (order := find_order(labels.values)):
        return Guess("ordinal", f"{described} that form a known order", order)
    if hints.names_personal_detail(name) and (n_distinct > 20 or 2 * n_distinct > n_present):
        return Guess("ignore", "named like a personal detail, with many different values")
    n_words = np.average([len(text.split()) for text in texts], weights=counts)
    is_varied = n_distinct >= 10 and 2 * n_distinct > n_present
    if (n_words >= 3 and is_varied) or (n_words >= 6 and n_distinct > 50):
        return Guess("text", f"free text: {n_words:.0f} words a cell, and few repeats")
    if n_distinct == n_present >= 10 and not has_gaps:
        return Guess("id", "a different label in every row")
    if (is_varied and n_distinct > 50) or n_distinct > MOST_LEVELS:
        return Guess("ignore", f"{described} in {count(n_present, 'row')}, like an identifier")
    if are_codes and any(len(text) > 1 and text[0] == "0" for text in texts):
        return Guess("nominal", f"{count(n_distinct, 'code')} with leading zeros")
    return Guess("nominal", described)
