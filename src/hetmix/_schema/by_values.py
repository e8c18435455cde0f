"""A column's scale by its values alone. Every model reads so; `guess` adds the rules on names."""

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
    if guess := recognised(labels, text_format):
        return guess
    if found := spelled_as(StringColumn(raw, missing, is_named=False), labels, text_format):
        if found[1] == TIME_OF_DAY:
            return of_times(raw, missing, text_format)
        scale = "datetime" if found[0] == "date" else "interval"
        return Guess(scale, "its text spells values", format=unless_usual(found[1]))
    counts = labels.counts()[:-1]
    if not counts.any() or not isinstance(labels.values[0], str):
        return Guess("nominal", "its type is a category or a truth value")
    n_distinct = int(np.count_nonzero(counts))
    n_present = int(counts.sum())
    return free_text(labels, n_distinct, n_present) or Guess("nominal", "labels")


def known_order(levels: Sequence[Level]) -> list[Level] | None:
    """The order of labels that is sure enough to take them as ordinal unasked."""
    are_words = all(isinstance(level, str) for level in levels)
    is_open = 3 <= len(levels) <= 30 and are_words and not all(map(str.isdigit, map(str, levels)))
    return find_order(levels) if is_open else None


def recognised(labels: Labels, text_format: str | None = None) -> Guess | None:
    probed = (str(value).strip(PADDING) for value in labels.values[:_N_PROBED])
    texts = list(dict.fromkeys(text for text in probed if not is_missing_word(text)))
    is_spelled = text_format is not None and all(map(is_value, texts))
    if texts and isinstance(labels.values[0], str) and not is_spelled:
        for name, scale in SCALES.items():
            if reason := scale.recognise(texts):
                return Guess(name, reason)
    return None


def of_lists(raw: RawColumn) -> Guess | None:
    joined = raw.joined_lists()
    return None if joined is raw else recognised(joined.labels())


def of_times(raw: RawColumn, missing: Sequence[Level], given: str | None) -> Guess:
    if day_start(given) is None:
        given = quietest_format(raw.dates(missing, TIME_OF_DAY))
    return Guess("datetime", "every value is a time of day", format=given)


def spelled_as(column: StringColumn, labels: Labels, given: str | None) -> tuple[str, str] | None:
    """For text that spells a "number" or a "date" in every cell: which, and in what format."""
    if not column.raw.is_text:
        return None
    # Most columns are plain labels, and are spared a second pass over their rows.
    firsts = (str(text).strip(PADDING) for text in labels.values[:_N_PROBED])
    if given is None and not any(map(may_be_value, firsts)):
        return None
    found = detect_text_format(column, given)
    if found.kind not in ("number", "date"):
        return None
    if len(found.formats) > 1 and found.formats[0] != PLAIN:
        raise ambiguous(column, found)
    return found.kind, found.formats[0]


def unless_usual(text_format: str) -> str | None:
    return None if text_format in (PLAIN, ISO) else text_format


def free_text(labels: Labels, n_distinct: int, n_present: int) -> Guess | None:
    is_varied = n_distinct >= 10 and 2 * n_distinct > n_present
    if not is_varied and n_distinct <= 50:
        return None
    counts = labels.counts()[:-1]
    some = np.flatnonzero(counts)[:_N_PROBED]
    n_words = np.average([len(str(labels.values[at]).split()) for at in some], weights=counts[some])
    if n_words < (3 if is_varied else 6):
        return None
    return Guess("text", f"free text: {n_words:.0f} words a cell, and few repeats")
