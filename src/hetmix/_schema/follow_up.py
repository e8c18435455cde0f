"""A censored time: read its two columns, and notice a target that is one."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import numpy as np

from hetmix._parse import Frame, RawColumn, is_missing_word, match_levels, name_heuristics
from hetmix._schema.queries import format_of, missing_of, roles_of
from hetmix._utils import UNSEEN, FloatVector, HetmixError, Level, listing, note, quote, warn

if TYPE_CHECKING:
    from hetmix._schema.schema import Schema

_MEANINGS = {"1": 1, "true": 1, "yes": 1, "y": 1, "0": 0, "false": 0, "no": 0, "n": 0}
_WORDS = name_heuristics.WORD_LISTS["survival"]
_TIMES = _WORDS["time"] | _WORDS["follow_up"] | (_WORDS["time_unit"] - {"year"})
_CLINICAL_EVENTS = _WORDS["clinical_event"] | _WORDS["status"]
# Events whose name says that 1 means that they happened.
_PLAIN_EVENTS = _WORDS["clinical_event"] | _WORDS["other_event"]
_EVENTS = _PLAIN_EVENTS | _WORDS["status"] | (_WORDS["reversed"] - {"free"})
_KNOWN = _TIMES | _EVENTS | _WORDS["time_unit"] | _WORDS["endpoint"] | _WORDS["filler"]
# A study ended at the greatest time if at least this many rows, and this share of rows, have it.
_MIN_AT_END = 10
_MIN_SHARE_AT_END = 0.05
_NAME_IT = "with --positive-class (in a schema: positive_class)"


def read_times(raw: RawColumn, schema: Schema) -> FloatVector:
    """The times of follow-up, with NaN for a missing one. Time spans count in days."""
    if raw.kind == "date":
        raise HetmixError(
            f"Column {quote(raw.name)} holds dates, but a censored time is a length of follow-up. "
            "Subtract the date of entry."
        )
    times = raw.numbers(missing_of(schema, raw.name), format_of(schema, raw.name))
    times = times / 86400 if raw.dtype.startswith(("timedelta", "duration")) else times
    for row in np.flatnonzero(times < 0):
        raise raw.error(
            int(row),
            f"the time {times[row]:g} is negative, but follow-up starts at 0. Correct the cell, "
            "or leave it empty.",
        )
    return times


def read_events(raw: RawColumn, schema: Schema) -> FloatVector:
    """1 where follow-up ended in the event, 0 where it was censored, and else NaN."""
    cells = raw.labels(missing_of(schema, raw.name))
    name = quote(raw.name)
    is_blank = [
        is_missing_word(value) and str(value).casefold() != "none" for value in cells.values
    ]
    cells = cells.without(is_blank | (cells.counts()[:-1] == 0))
    values = list(cells.values)
    if schema.positive_class is not None and raw.dtype != "bool":
        is_event = match_levels(values, [schema.positive_class]) != UNSEEN
        if len(values) > 2 and is_event.any():
            others = listing(
                value for value, event in zip(values, is_event, strict=True) if not event
            )
            warn(f"In {name}, all of {others} count as censored.")
    elif len(values) > 2:
        rarest = int(cells.counts()[:-1].argmin())
        raise raw.error(
            int((cells.codes == rarest).argmax()),
            f"{quote(values[rarest])} is a third value ({listing(values)}), but an event either "
            f"happened or did not. Correct the column or, if all but one value mean censored, "
            f"name that one {_NAME_IT}.",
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
    return np.asarray(cells.spread(np.array(is_event, float), np.nan))


def _plainly_events(raw: RawColumn, values: list[Level], positive: Level | None) -> list[bool]:
    """Which of at most two values mark the event. An error asks if that is not clear."""
    if positive is not None and match_levels([positive], [False, True])[0] != UNSEEN:
        return [bool(code != UNSEEN) for code in match_levels(values, [positive])]
    meanings = [_MEANINGS.get(str(value).strip().casefold().removesuffix(".0")) for value in values]
    if None in meanings or (positive is None and _words(raw.name) & _WORDS["reversed"]):
        raise HetmixError(
            f"Column {quote(raw.name)} holds {listing(sorted(values, key=str))}. Which of them "
            f"marks the event, and not a censored time? Name it {_NAME_IT}."
        )
    return [meaning == 1 for meaning in meanings]


def event_reading(raw: RawColumn, schema: Schema) -> str | None:
    """How an event's column is read, unless the schema or the column's name plainly says so."""
    words = _words(raw.name)
    if schema.positive_class is not None or (
        words & _PLAIN_EVENTS and not words & _WORDS["negation"]
    ):
        return None
    values = raw.labels().values
    event = next((v for v in values if _MEANINGS.get(str(v).strip().casefold()) == 1), 1)
    return (
        f"In {quote(raw.name)}, {quote(event)} is taken as the event, and the other value as a "
        f"censored time. If it is the other way round, name the event's value {_NAME_IT}."
    )


def check_follow_up(frame: Frame, schema: Schema) -> None:
    """Check the event and its time. Without an event, ask about a target that seems to have one."""
    if schema.event is None:
        if schema.task == "survival":
            raise HetmixError("The task is survival, so name the event's column with --event.")
        if schema.target is not None and schema.task is None:
            _check_uncensored(frame, schema, schema.target)
    elif schema.task != "survival":
        raise HetmixError(f"The schema has an event, so its task is survival, not {schema.task}.")
    elif schema.target is None:
        raise HetmixError(f"The event {quote(schema.event)} needs a time. Name it with --target.")
    else:
        read_times(frame[schema.target], schema)
        read_events(frame[schema.event], schema)


def _check_uncensored(frame: Frame, schema: Schema, target: str) -> None:
    """Raise if the names show the target to be censored, and warn if they or the values hint so."""
    target_words = _words(target)
    if not target_words & _TIMES or not _has_times(frame[target]):
        return
    assigned = {*roles_of(schema), *schema.keep, *schema.baseline}
    names = [name for name in frame.names if name not in assigned and _has_few(frame[name])]
    times = frame[target].numbers(missing_of(schema, target))
    for name in sorted(
        names, key=lambda n: (len(_words(n) - _KNOWN), -len(_words(n) & target_words))
    ):
        event_words = _words(name)
        message = (
            f"The target {quote(target)} looks like a time of follow-up, and {quote(name)} like "
            "whether it ended in the event. A mean of censored times is too short. Pass --event "
            f"{quote(name)} or, if no time is censored, --keep {quote(name)} (in a schema: event, "
            "keep)."
        )
        if event_words & _EVENTS and event_words | target_words <= _KNOWN:
            raise HetmixError(message)
        # "delivery_time" beside "marital_status" is neither.
        is_named = event_words & _EVENTS and event_words - _KNOWN <= target_words
        is_named = is_named or (
            target_words & (_WORDS["follow_up"] | {"to"}) and event_words & (_EVENTS | {"outcome"})
        )
        if (is_named and "marital" not in event_words) or _marks_the_end(frame[name], times):
            return warn(message)


def _marks_the_end(raw: RawColumn, times: FloatVector) -> bool:
    """Whether all who reach the greatest time have one value, and few of the others do."""
    at_end = times == np.nanmax(times, initial=0)
    codes = raw.labels().codes
    if at_end.all() or at_end.sum() < max(_MIN_AT_END, _MIN_SHARE_AT_END * len(times)):
        return False
    is_same = codes == np.median(codes[at_end])
    return bool(is_same[at_end].mean() >= 0.98 and is_same[~at_end].mean() <= 0.3)


def follow_up_times(frame: Frame, schema: Schema) -> list[str]:
    """If the target is whether an event happened, the columns that say how long that took."""
    words = _words(schema.target or "")
    if schema.task != "binary" or not words & _CLINICAL_EVENTS or not words <= _KNOWN:
        return []

    def names_time(name: str) -> bool:
        column_words = _words(name)
        is_bare_time = column_words - _WORDS["time_unit"] == {"time"}
        is_time_to_target = "to" in column_words and bool(column_words & words)
        is_time = bool(column_words & _WORDS["follow_up"]) or is_bare_time or is_time_to_target
        return is_time and column_words <= _KNOWN

    return [name for name in frame.names if names_time(name) and _has_times(frame[name])]


def _has_times(raw: RawColumn) -> bool:
    return raw.kind == "number" and len(raw.labels().values) > 3


def _has_few(raw: RawColumn) -> bool:
    return raw.kind != "other" and 2 <= len(raw.labels().values) <= 3


def _words(name: str) -> set[str]:
    return set(re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).casefold()))
