"""A censored time: read its two columns, and notice a target that is one."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import numpy as np

from hetmix._parse import Frame, RawColumn, is_missing_word, match_levels
from hetmix._schema.queries import format_of, missing_of, roles_of
from hetmix._utils import UNSEEN, FloatVector, HetmixError, Level, listing, note, quote, warn

if TYPE_CHECKING:
    from hetmix._schema.schema import Schema

_MEANINGS = {"1": 1, "true": 1, "yes": 1, "y": 1, "0": 0, "false": 0, "no": 0, "n": 0}
# In a column with such a name, 1 may well mean that nothing happened.
_REVERSED = {"censor", "censored", "censoring", "cnsr", "alive", "living", "survived", "free"}
_ENDPOINTS = {"os", "pfs", "dfs", "rfs", "efs", "dss", "surv", "survival", "overall", "fu"}
_ENDPOINTS |= {"death", "event", "relapse", "recurrence", "progression", "failure"}
# A length of follow-up, whatever else its name says; words that may mean one; and units.
_FOLLOW_UP = {"futime", "survtime", "stime", "rfstime", "tte", "followup", "follow", "lenfol"}
_FOLLOW_UP |= {"survival", "surv", "os", "pfs", "dfs", "rfs", "efs", "fu"}
_UNITS = {"day", "days", "week", "weeks", "month", "months", "year", "years", "yrs"}
_TIMES = {"time", "duration", "tenure", "lifetime", "aval", *_FOLLOW_UP, *_UNITS} - {"year"}
_DEATHS = {"status", "event", "death", "died", "dead", "deceased", "cens", "fustat", "fstat"}
_DEATHS |= {"relapse", "relapsed", "recurrence", "recurred", "progression", "progressed"}
_EVENTS = {"failed", "failure", "churn", "churned", "mortality", *_DEATHS, *_REVERSED} - {"free"}
_PLAIN_EVENTS = _EVENTS - _REVERSED - {"status", "cens", "fustat", "fstat"}
_NEGATIONS = {"no", "not", "non", "without", "never"}
_FILLERS = {"to", "of", "in", "up", "is", "last", "vital", "observed", "indicator", "flag"}
_FILLERS |= {"patient", "until", "till", "occurred", "mortality", "censoring"}
_KNOWN = _TIMES | _UNITS | _EVENTS | _ENDPOINTS | _FILLERS
# So many rows at the greatest time are where a study ended.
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
            others = listing(value for value, own in zip(values, is_event, strict=True) if not own)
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
        if reading := event_reading(raw, schema):
            note(reading)
    if not np.any(is_event):
        raise HetmixError(
            f"Column {name} has no events: it holds {listing(values) or 'nothing'}, so every time "
            f"is censored and there is nothing to estimate. Name the event's value {_NAME_IT}."
        )
    return np.asarray(cells.spread(np.array(is_event, float), np.nan))


def _plainly_events(raw: RawColumn, values: list[Level], positive: Level | None) -> list[bool]:
    if positive is not None and match_levels([positive], [False, True])[0] != UNSEEN:
        return [bool(code != UNSEEN) for code in match_levels(values, [positive])]
    meanings = [_MEANINGS.get(str(value).strip().casefold().removesuffix(".0")) for value in values]
    if None in meanings or (positive is None and _words(raw.name) & _REVERSED):
        raise HetmixError(
            f"Column {quote(raw.name)} holds {listing(sorted(values, key=str))}. Which of them "
            f"marks the event, and not a censored time? Name it {_NAME_IT}."
        )
    return [meaning == 1 for meaning in meanings]


def event_reading(raw: RawColumn, schema: Schema) -> str | None:
    """How an event's column is read, unless the schema or the column's name plainly says so."""
    words = _words(raw.name)
    if schema.positive_class is not None or (words & _PLAIN_EVENTS and not words & _NEGATIONS):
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
    """Refuse where the names leave no doubt, and warn where they or the values suggest it."""
    words = _words(target)
    if not words & _TIMES or not _has_times(frame[target]):
        return
    settled = {*roles_of(schema), *schema.keep, *schema.baseline}
    names = [name for name in frame.names if name not in settled and _has_few(frame[name])]
    times = frame[target].numbers(missing_of(schema, target))
    for name in sorted(names, key=lambda n: (len(_words(n) - _KNOWN), -len(_words(n) & words))):
        own = _words(name)
        message = (
            f"The target {quote(target)} looks like a time of follow-up, and {quote(name)} like "
            "whether it ended in the event. A mean of censored times is too short. Pass --event "
            f"{quote(name)} or, if no time is censored, --keep {quote(name)} (in a schema: event, "
            "keep)."
        )
        if own & _EVENTS and own | words <= _KNOWN:
            raise HetmixError(message)
        # "delivery_time" beside "marital_status" is neither.
        is_named = own & _EVENTS and own - _KNOWN <= words
        is_named = is_named or (words & (_FOLLOW_UP | {"to"}) and own & (_EVENTS | {"outcome"}))
        if (is_named and "marital" not in own) or _marks_the_end(frame[name], times):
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
    if schema.task != "binary" or not words & _DEATHS or not words <= _KNOWN:
        return []
    return [
        name
        for name in frame.names
        if (own := _words(name)) <= _KNOWN
        and (own & _FOLLOW_UP or own - _UNITS == {"time"} or ("to" in own and own & words))
        and _has_times(frame[name])
    ]


def _has_times(raw: RawColumn) -> bool:
    return raw.kind == "number" and len(raw.labels().values) > 3


def _has_few(raw: RawColumn) -> bool:
    return raw.kind != "other" and 2 <= len(raw.labels().values) <= 3


def _words(name: str) -> set[str]:
    return set(re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).casefold()))
