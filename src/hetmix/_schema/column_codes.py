"""Which of the codes in `missing_codes` count in a column, given its scale and its role."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

from hetmix._parse import Frame, RawColumn, is_missing_word, may_be_value
from hetmix._schema.by_values import Guess
from hetmix._schema.missing_codes import (
    codes_among,
    codes_among_labels,
    codes_in_target,
    note_on_label_codes,
)
from hetmix._schema.queries import format_of, levels_of, missing_of, scales_of
from hetmix._schema.scales import SCALES
from hetmix._schema.scales.base import Numbers
from hetmix._utils import Level, in_threads, note

if TYPE_CHECKING:
    from hetmix._schema.schema import Schema

# More distinct cells than this are text or identifiers.
_MANY = 100_000


def codes_in_file(frame: Frame, schema: Schema) -> dict[str, list[Level]]:
    """Those that `read_table` took out, which later rows may hold again."""
    found = frame.origin.get("missing", {})
    return {name: found[name] for name in found if name in frame and name not in schema.keep}


def label_codes(frame: Frame, schema: Schema, unused: Collection[str]) -> dict[str, list[Level]]:
    """The text that stands for a missing label in each column, beyond what the schema lists.

    In a feature whose scale is given, only blanks do. Numbers and dates know their own words.
    """
    scales, outcomes = scales_of(schema), (schema.treatment, schema.target, schema.event)

    def codes_of(name: str) -> list[Level]:
        if frame[name].kind != "label":
            return []
        labels = frame[name].labels(missing_of(schema, name)).values
        some = (str(text).strip() for text in labels[:50] if not is_missing_word(text))
        if len(labels) > _MANY or (name not in scales and all(map(may_be_value, some))):
            return []
        codes = [c for c in codes_among_labels(labels) if c not in (levels_of(schema, name) or ())]
        is_given = name in scales and name not in outcomes
        return [code for code in codes if not (is_given and str(code).strip())]

    closed = {*unused, *schema.keep, *(n for n in scales if not SCALES[scales[n]].has_levels)}
    names = [] if frame.origin.get("verbatim") else [n for n in frame.names if n not in closed]
    found = dict(zip(names, in_threads(codes_of, names, worth=frame.is_large), strict=True))
    for said in filter(None, map(note_on_label_codes, names, found.values())):
        note(said)
    return found


def codes_for(raw: RawColumn, schema: Schema, guess: Guess, *, is_declared: bool) -> list[Level]:
    """The codes in a column that has this scale, beyond those that the schema lists."""
    name = raw.name
    if name in (*schema.keep, schema.treatment, schema.group, schema.weight):
        return []
    missing, text_format = missing_of(schema, name), guess.format or format_of(schema, name)
    if (scale := SCALES.get(guess.scale)) is None:
        return []
    if isinstance(scale, Numbers):
        codes = codes_among(scale.read(raw, missing, text_format), are_dates=scale.is_date)
        return codes_in_target(codes) if name == schema.target else codes
    if raw.kind != "number" or not scale.has_levels:
        return []
    codes, listed = codes_among(raw.numbers(missing)), levels_of(schema, name)
    if listed or scale.is_ordered:
        return [code for code in codes if code not in (listed or ())]
    # Among labels, 99 is as good a number as any.
    return [] if is_declared else [code for code in codes if float(code) < 0]
