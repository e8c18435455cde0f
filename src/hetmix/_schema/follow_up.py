"""Read the columns of a censored time: its end, its event, its entry and a competing event."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from hetmix._parse import DAY, Labels, RawColumn, is_missing_word, match_levels, name_heuristics
from hetmix._schema.queries import format_of, missing_of
from hetmix._utils import (
    MISSING,
    UNSEEN,
    BoolArray,
    FloatVector,
    HetmixError,
    Level,
    listing,
    note,
    quote,
    warn,
)

if TYPE_CHECKING:
    from hetmix._schema.schema import Schema

_MEANINGS = {"1": 1, "true": 1, "yes": 1, "y": 1, "0": 0, "false": 0, "no": 0, "n": 0}
_WORDS = name_heuristics.WORD_LISTS["survival"]
# Events whose name says that 1 means that they happened.
PLAIN_EVENTS = _WORDS["clinical_event"] | _WORDS["other_event"]
_NAME_IT = "with --positive-class (in a schema: positive_class)"
_IF_COMPETING = "If one rules the event out, name it with --competing (in a schema: competing)."


def read_times(raw: RawColumn, schema: Schema) -> FloatVector:
    """The times of follow-up, with NaN for a missing one. Time spans count in days."""
    if raw.kind == "date":
        raise HetmixError(
            f"Column {quote(raw.name)} holds dates, but a censored time is a length of follow-up. "
            "Subtract the date of entry."
        )
    times = as_times(raw, schema)
    for row in np.flatnonzero(times < 0):
        raise raw.error(
            int(row),
            f"the time {times[row]:g} is negative, but follow-up starts at 0. Correct the cell, "
            "or leave it empty.",
        )
    return times


def as_times(raw: RawColumn, schema: Schema) -> FloatVector:
    """A column's numbers, unchecked. Time spans count in days."""
    times = raw.numbers(missing_of(schema, raw.name), format_of(schema, raw.name))
    return times / DAY if raw.dtype.startswith(("timedelta", "duration")) else times


def read_events(raw: RawColumn, schema: Schema) -> FloatVector:
    """1 where follow-up ended in the event, 0 where it was censored, and else NaN."""
    cells = _written_labels(raw, schema)
    name = quote(raw.name)
    is_known = cells.codes != MISSING
    cells = cells.without(_is_competing_label(cells, schema))
    values = list(cells.values)
    if schema.positive_class is not None and raw.dtype != "bool":
        is_event = match_levels(values, [schema.positive_class]) != UNSEEN
        if len(values) > 2 and is_event.any():
            others = listing(
                value for value, event in zip(values, is_event, strict=True) if not event
            )
            hint = "" if schema.competing is not None else f" {_IF_COMPETING}"
            warn(f"In {name}, all of {others} count as censored.{hint}")
    elif len(values) > 2:
        rarest = int(cells.counts()[:-1].argmin())
        raise raw.error(
            int((cells.codes == rarest).argmax()),
            f"{quote(values[rarest])} is a third value ({listing(values)}), but an event either "
            f"happened or did not. Correct the column or, if all but one value mean censored, "
            f"name that one {_NAME_IT}. {_IF_COMPETING}",
        )
    else:
        is_event = _plainly_events(raw, values, schema.positive_class)
        reading = event_reading(raw, schema)
        if reading:
            note(reading)
    if not np.any(is_event):
        raise HetmixError(
            f"Column {name} has no events: it holds {listing(values) or 'nothing'}, so every time "
            f"is censored and there is nothing to estimate. Name the event's value {_NAME_IT}."
        )
    return np.where(is_known, cells.spread(np.array(is_event, float), 0.0), np.nan)


def _written_labels(raw: RawColumn, schema: Schema) -> Labels:
    """The labels that occur in a column of events, in which "none" is one."""
    cells = raw.labels(missing_of(schema, raw.name))
    is_blank = [
        is_missing_word(value) and str(value).casefold() != "none" for value in cells.values
    ]
    return cells.without(is_blank | (cells.counts()[:-1] == 0))


def _is_competing_label(cells: Labels, schema: Schema) -> BoolArray:
    if schema.competing is None:
        return np.zeros(len(cells.values), bool)
    return np.asarray(match_levels(list(cells.values), [schema.competing]) != UNSEEN)


def read_competing(
    events: RawColumn, column: RawColumn | None, is_event: BoolArray, schema: Schema
) -> BoolArray:
    """Which rows ended in the competing event: a label of `events`, or else a yes in `column`.

    A row that has both had the event of interest first.
    """
    cells = _written_labels(events, schema)
    is_label = _is_competing_label(cells, schema)
    if is_label.any():
        return np.asarray(cells.spread(is_label, False))
    if column is None:
        raise HetmixError(
            f"The competing event, {quote(schema.competing)}, is neither a column nor a label of "
            f"{quote(events.name)}, which holds {listing(cells.values)}."
        )
    flags = yes_or_no(column, schema)
    for row in np.flatnonzero(np.isnan(flags) & ~is_event & (cells.codes != MISSING)):
        raise column.error(
            int(row),
            "the competing event either happened or did not, so it takes 1 or 0, true or false, "
            "or yes or no. Correct the cell.",
        )
    return np.asarray((flags == 1) & ~is_event)


def has_competing_label(events: RawColumn, schema: Schema) -> bool:
    """Whether any row of a column of events holds the schema's competing event."""
    return bool(_is_competing_label(_written_labels(events, schema), schema).any())


def yes_or_no(raw: RawColumn, schema: Schema) -> FloatVector:
    """1 for yes, 0 for no, and NaN for any other cell."""
    cells = raw.labels(missing_of(schema, raw.name))
    meanings = np.array([meaning_of(value) for value in cells.values], float)
    return np.asarray(cells.spread(meanings, np.nan))


def meaning_of(value: Level) -> int | None:
    """1 for a label that says yes, 0 for one that says no, and else None."""
    return _MEANINGS.get(str(value).strip().casefold().removesuffix(".0"))


def read_entries(
    raw: RawColumn, times: FloatVector, is_event: BoolArray, schema: Schema
) -> FloatVector:
    """When each row's follow-up starts, which is before its event and no later than its end."""
    entries = read_times(raw, schema)
    for row in np.flatnonzero((entries > times) | ((entries == times) & is_event)):
        raise raw.error(
            int(row),
            f"follow-up starts at {entries[row]:g} and ends at {times[row]:g}, but it must start "
            "earlier. Give the start and the end on one clock, and correct or empty the cell.",
        )
    return entries


def _plainly_events(raw: RawColumn, values: list[Level], positive: Level | None) -> list[bool]:
    """Which of at most two values mark the event. An error asks if that is not clear."""
    if positive is not None and match_levels([positive], [False, True])[0] != UNSEEN:
        return [bool(code != UNSEEN) for code in match_levels(values, [positive])]
    meanings = [meaning_of(value) for value in values]
    if None in meanings or (
        positive is None and name_heuristics.words_in(raw.name) & _WORDS["reversed"]
    ):
        raise HetmixError(
            f"Column {quote(raw.name)} holds {listing(sorted(values, key=str))}. Which of them "
            f"marks the event, and not a censored time? Name it {_NAME_IT}."
        )
    return [meaning == 1 for meaning in meanings]


def event_reading(raw: RawColumn, schema: Schema) -> str | None:
    """How an event's column is read, unless the schema or the column's name plainly says so."""
    words = name_heuristics.words_in(raw.name)
    if schema.positive_class is not None or (
        words & PLAIN_EVENTS and not words & _WORDS["negation"]
    ):
        return None
    values = raw.labels().values
    event = next((v for v in values if _MEANINGS.get(str(v).strip().casefold()) == 1), 1)
    return (
        f"In {quote(raw.name)}, {quote(event)} is taken as the event, and the other value as a "
        f"censored time. If it is the other way round, name the event's value {_NAME_IT}."
    )
