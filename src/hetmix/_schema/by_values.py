"""Guess a scale from values alone, as a model without a schema does. `guess` also uses names."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from hetmix._parse import (
    ISO,
    PADDING,
    PLAIN,
    TIME_OF_DAY,
    Labels,
    RawColumn,
    StringColumn,
    ambiguous,
    day_start,
    detect_text_format,
    find_order,
    is_missing_word,
    is_value,
    may_be_value,
    quietest_format,
)
from hetmix._schema.scales import SCALES
from hetmix._utils import Level

# Enough distinct labels to tell what they spell, or how many words they have.
_N_PROBED = 2000


@dataclass(frozen=True)
class Guess:
    """A scale, "ignore" or "id", with the reason for it, and the format of text that has one.

    A column `identifies` a "person", a "thing", or people by a "name" that others may share.
    """

    scale: str
    reason: str
    levels: Sequence[Level] | None = None
    format: str | None = None
    identifies: str | None = None


def scale_of_type(raw: RawColumn) -> str:
    """The scale that the column's type says, whatever its text may spell."""
    return {"number": "interval", "ordered": "ordinal", "date": "datetime"}.get(raw.kind, "nominal")


def read_scale(raw: RawColumn, missing: Sequence[Level], text_format: str | None) -> Guess:
    """The scale by the values alone: no rule about names applies, and no column is left out."""
    if pa.types.is_time(raw.array.type):
        return of_times(raw, missing, text_format)
    if raw.kind != "label":
        return of_lists(raw) or Guess(scale_of_type(raw), "its type says so")
    labels = raw.labels(missing)
    guess = recognised(labels, text_format)
    if guess:
        return guess
    detected = written_format(StringColumn(raw, missing, is_named=False), labels, text_format)
    if detected:
        kind, detected_format = detected
        if detected_format == TIME_OF_DAY:
            return of_times(raw, missing, text_format)
        scale = "datetime" if kind == "date" else "interval"
        return Guess(scale, "its text spells values", format=unless_usual(detected_format))
    counts = labels.counts()[:-1]
    if not counts.any() or not isinstance(labels.values[0], str):
        return Guess("nominal", "its type is a category or a truth value")
    n_distinct = int(np.count_nonzero(counts))
    n_present = int(counts.sum())
    return free_text(labels, n_distinct, n_present) or Guess("nominal", "labels")


def known_order(levels: Sequence[Level]) -> list[Level] | None:
    """The labels from low to high, if their order is sure enough to infer an ordinal scale."""
    are_words = all(isinstance(level, str) for level in levels)
    is_open = 3 <= len(levels) <= 30 and are_words and not all(map(str.isdigit, map(str, levels)))
    return find_order(levels) if is_open else None


def recognised(labels: Labels, text_format: str | None = None) -> Guess | None:
    """The guess of the first scale that recognises the labels itself, such as images or tags."""
    probed = (str(value).strip(PADDING) for value in labels.values[:_N_PROBED])
    texts = list(dict.fromkeys(text for text in probed if not is_missing_word(text)))
    are_formatted_values = text_format is not None and all(map(is_value, texts))
    if texts and isinstance(labels.values[0], str) and not are_formatted_values:
        for name, scale in SCALES.items():
            if reason := scale.recognise(texts):
                return Guess(name, reason)
    return None


def of_lists(raw: RawColumn) -> Guess | None:
    """The guess for a column whose cells are lists of labels."""
    joined = raw.joined_lists()
    return None if joined is raw else recognised(joined.labels())


def of_times(raw: RawColumn, missing: Sequence[Level], given: str | None) -> Guess:
    """The guess for times of day. Unless given, their day starts at its quietest hour."""
    if day_start(given) is None:
        given = quietest_format(raw.dates(missing, TIME_OF_DAY))
    return Guess("datetime", "every value is a time of day", format=given)


def written_format(
    column: StringColumn, labels: Labels, given: str | None
) -> tuple[str, str] | None:
    """The kind ("number" or "date") and the format of text that spells one in every cell."""
    if not column.raw.is_text:
        return None
    # Most columns are plain labels, and are spared a second pass over their rows.
    firsts = (str(text).strip(PADDING) for text in labels.values[:_N_PROBED])
    if given is None and not any(map(may_be_value, firsts)):
        return None
    detected = detect_text_format(column, given)
    if detected.kind not in ("number", "date"):
        return None
    if len(detected.formats) > 1 and detected.formats[0] != PLAIN:
        raise ambiguous(column, detected)
    return detected.kind, detected.formats[0]


def unless_usual(text_format: str) -> str | None:
    """The format, or None for a default one, which a schema need not record."""
    return None if text_format in (PLAIN, ISO) else text_format


def free_text(labels: Labels, n_distinct: int, n_present: int) -> Guess | None:
    """The guess for text with many different cells of several words each."""
    is_varied = n_distinct >= 10 and 2 * n_distinct > n_present
    if not is_varied and n_distinct <= 50:
        return None
    counts = labels.counts()[:-1]
    codes = np.flatnonzero(counts)[:_N_PROBED]
    n_words = np.average(
        [len(str(labels.values[code]).split()) for code in codes], weights=counts[codes]
    )
    if n_words < (3 if is_varied else 6):
        return None
    return Guess("text", f"free text: {n_words:.0f} words a cell, and few repeats")
