"""Text that stands for a missing label, such as "n/a", or -99 among words."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from hetmix._parse import NUMBER, SPECIAL_MISSING, Frame, is_missing_word, may_be_value
from hetmix._schema.missing_codes import is_conventional, is_strong_code
from hetmix._schema.queries import levels_of, missing_of, scales_of, with_guessed, with_missing
from hetmix._schema.scales import SCALES
from hetmix._utils import Level, in_threads, listing, note, quote

if TYPE_CHECKING:
    from hetmix._schema.schema import Schema

# What programs write for a missing label. "NA", "None" and "-" may be labels of their own.
_MISSING_MARKS = re.compile(
    r"\.|(?i:n/a|n\.a\.|<na>|#n/a|#(div/0|value|ref|num|null)!|#name\?)|NaN|nan|NaT|\\N"
)
_NUMBER = re.compile(NUMBER)
# Above this many distinct cells, only marks are looked for, which bounds the time.
_MAX_LABELS = 1000
# Above this many, a column is not searched at all.
_MAX_TEXTS = 100_000


def marks_among_labels(labels: Sequence[Level]) -> list[str]:
    """The labels that are spelled as missing: blanks, and marks such as ".", "n/a" or ".a"."""
    texts = [label for label in labels if isinstance(label, str)]
    marks = [text for text in texts if _is_mark(text)]
    others = [text for text in texts if not _is_mark(text)] if len(texts) <= _MAX_LABELS else []
    dotted = [text for text in others if text.startswith(".")]
    if len(dotted) < len(others) and all(text.lower() in SPECIAL_MISSING for text in dotted):
        marks += dotted
    return marks


def codes_among_labels(labels: Sequence[Level]) -> list[str]:
    """Numbers such as -99 in a column whose other labels are all words."""
    if len(labels) > _MAX_LABELS:
        return []
    marks = marks_among_labels(labels)
    texts = [label for label in labels if isinstance(label, str) and label not in marks]
    numbers = [text for text in texts if _NUMBER.fullmatch(text.strip())]
    words = [text for text in texts if text not in numbers]
    has_digits = any(character.isdigit() for text in words for character in text)

    def is_code(number: float) -> bool:
        return is_conventional(number) if number < 0 else is_strong_code(number) and not has_digits

    has_words = sum(any(map(str.isalnum, text)) for text in words) > 1
    return numbers if has_words and all(is_code(float(text)) for text in numbers) else []


def with_label_codes(frame: Frame, schema: Schema, unused: Collection[str]) -> Schema:
    """The schema with the marks and codes among each column's labels under `missing`.

    In a feature whose scale is given, only blanks count. Numbers and dates know their own words.
    """
    scales = scales_of(schema)
    outcomes = (schema.treatment, schema.target, schema.event)

    def marks_and_codes(name: str) -> tuple[list[str], list[str]]:
        if frame[name].kind != "label":
            return [], []
        labels = frame[name].labels(missing_of(schema, name)).values
        probed = (str(text).strip() for text in labels[:50] if not is_missing_word(text))
        if len(labels) > _MAX_TEXTS or (name not in scales and all(map(may_be_value, probed))):
            return [], []
        levels = levels_of(schema, name) or ()
        marks = [mark for mark in marks_among_labels(labels) if mark not in levels]
        if name in scales and name not in outcomes:
            return [mark for mark in marks if not mark.strip()], []
        return marks, [code for code in codes_among_labels(labels) if code not in levels]

    closed = {*unused, *schema.keep, *(n for n in scales if not SCALES[scales[n]].has_levels)}
    names = [] if frame.origin.get("verbatim") else [n for n in frame.names if n not in closed]
    marks = {}
    codes = {}
    for name, both in zip(
        names, in_threads(marks_and_codes, names, worth=frame.is_large), strict=True
    ):
        marks[name], codes[name] = both
        shown = [text for text in (*marks[name], *codes[name]) if text.strip()]
        if shown:
            note(note_on_label_codes(name, shown))
    return with_guessed(with_missing(schema, marks, frame.names), codes, frame.names)


def note_on_label_codes(name: str, codes: Sequence[Level]) -> str:
    return (
        f"Among the labels of {quote(name)}, {listing(codes)} {'is' if len(codes) == 1 else 'are'} "
        f"taken as missing. --keep {quote(name)} (in a schema: keep) takes them as they are."
    )


def _is_mark(text: str) -> bool:
    return not text.strip() or (len(text) < 12 and bool(_MISSING_MARKS.fullmatch(text.strip())))
