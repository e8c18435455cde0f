"""Check a censored time, and notice those of its columns that the schema does not name."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from hetmix._parse import Frame, RawColumn, name_heuristics
from hetmix._schema.follow_up import (
    PLAIN_EVENTS,
    as_times,
    meaning_of,
    read_competing,
    read_entries,
    read_events,
    read_times,
    yes_or_no,
)
from hetmix._schema.queries import missing_of, roles_of, scales_of, with_scales
from hetmix._utils import FloatVector, HetmixError, quote, warn

if TYPE_CHECKING:
    from hetmix._schema.schema import Schema

_words = name_heuristics.words_in
_WORDS = name_heuristics.WORD_LISTS["survival"]
_TIMES = _WORDS["time"] | _WORDS["follow_up"] | (_WORDS["time_unit"] - {"year"})
_CLINICAL_EVENTS = _WORDS["clinical_event"] | _WORDS["status"]
_EVENTS = PLAIN_EVENTS | _WORDS["status"] | (_WORDS["reversed"] - {"free"})
_KNOWN = _TIMES | _EVENTS | _WORDS["time_unit"] | _WORDS["endpoint"] | _WORDS["filler"]
# A study ended at the greatest time if at least this many rows, and this share of rows, have it.
_MIN_AT_END = 10
_MIN_SHARE_AT_END = 0.05
_DEATHS = {"dead", "death", "deceased", "died", "mortality"}
_STARTS = {"ageentry", "begin", "enter", "entry", "start", "starttime", "tstart"}
# A layout is recognised by at least this many rows: the fewest of which a figure is shown.
_MIN_TELLING_ROWS = 5
# The share of rows that must fit a layout. It leaves room for slips, as in R's `channing`.
_MIN_FITTING_SHARE = 0.95
# Two independent columns share no row with a chance of e^-15, if they are expected to share 15.
_MIN_EXPECTED_OVERLAP = 15


def check_follow_up(frame: Frame, schema: Schema) -> None:
    """Check the event and its time. Without an event, ask about a target that seems to have one."""
    if schema.event is None:
        if schema.task == "survival":
            raise HetmixError("The task is survival, so name the event's column with --event.")
        for key in ("entry", "competing"):
            if schema.target is not None and getattr(schema, key) is not None:
                raise HetmixError(
                    f"--{key} belongs to a censored time. Name its event with --event."
                )
        if schema.target is not None and schema.task is None:
            _check_uncensored(frame, schema, schema.target)
    elif schema.task != "survival":
        raise HetmixError(f"The schema has an event, so its task is survival, not {schema.task}.")
    elif schema.target is None:
        raise HetmixError(f"The event {quote(schema.event)} needs a time. Name it with --target.")
    else:
        _check_censored(frame, schema, schema.target, schema.event)


def with_competing_left_out(frame: Frame, schema: Schema) -> Schema:
    """The schema with the competing event under `ignore`, if it is a column."""
    name = schema.competing
    if not isinstance(name, str) or name not in frame:
        return schema
    role = roles_of(schema).get(name, "ignore")
    if role not in ("ignore", "post_treatment", "describe"):
        raise HetmixError(f"Column {quote(name)} is given as both {role} and competing. Keep one.")
    reasons = {**schema.reasons, name: "given as the competing event"}
    return with_scales(schema, {name: "ignore"}, reasons=reasons)


def _check_censored(frame: Frame, schema: Schema, target: str, event: str) -> None:
    """Read every column of a censored time, and ask about those that seem to lack their role."""
    times = read_times(frame[target], schema)
    events = read_events(frame[event], schema)
    settled = {*roles_of(schema), *schema.keep, *schema.baseline, *schema.subgroups}
    others = [frame[name] for name in frame.names if name not in settled]
    n_rows = frame.n_whole_rows
    if schema.entry is not None:
        read_entries(frame[schema.entry], times, events == 1, schema)
    else:
        units = np.zeros(n_rows) if schema.group is None else frame[schema.group].labels().codes
        for raw in others:
            if _is_start(raw, target, times[:n_rows], units[:n_rows], schema):
                raise HetmixError(
                    f"{quote(raw.name)} looks like the start of each row's follow-up, and "
                    f"{quote(target)} like its end. Counting from 0 would add time in which nobody "
                    f"could have had the event. Pass --entry {quote(raw.name)} or, if all rows are "
                    f"followed from 0, --keep {quote(raw.name)} (in a schema: entry, keep)."
                )
    if schema.competing is not None:
        column = frame[str(schema.competing)] if schema.competing in frame else None
        read_competing(frame[event], column, events == 1, schema)
    else:
        for raw in others:
            if _is_competing(raw, event, events[:n_rows], schema):
                raise HetmixError(
                    f"{quote(raw.name)} looks like an event that rules out {quote(event)}. Taking "
                    f"it as censoring would overstate the risk. Pass --competing {quote(raw.name)} "
                    f"or, if it is none, --ignore or --keep {quote(raw.name)} (in a schema: "
                    "competing, ignore, keep)."
                )


def _is_start(
    raw: RawColumn, target: str, times: FloatVector, units: FloatVector, schema: Schema
) -> bool:
    """Whether a column precedes the times, and is named as a start or continues earlier rows."""
    if raw.kind != "number":
        return False
    starts = as_times(raw, schema)[: len(times)]
    is_known = ~np.isnan(starts + times)
    is_late = is_known & (starts > 0)
    is_before = ((starts >= 0) & (starts <= times))[is_known]
    if is_late.sum() < _MIN_TELLING_ROWS or is_before.mean() < _MIN_FITTING_SHARE:
        return False
    words = _words(raw.name)
    # "age_at_entry" is a start only for a time that is an age too.
    if words & _STARTS and words <= _STARTS | _TIMES | _words(target) | {"at", "of", "t"}:
        return True
    order = np.lexsort((times, units)) if schema.group is not None else np.arange(len(times))
    continues = (starts[order][1:] == times[order][:-1]) & (np.diff(units[order]) == 0)
    return bool(continues[is_late[order][1:]].mean() >= _MIN_FITTING_SHARE)


def _is_competing(raw: RawColumn, event: str, events: FloatVector, schema: Schema) -> bool:
    """Whether a yes-or-no column is a death without the event, or never goes with the event."""
    if not _has_few(raw):
        return False
    flags = yes_or_no(raw, schema)[: len(events)]
    is_instead = (flags == 1) & (events == 0)
    if is_instead.sum() < _MIN_TELLING_ROWS or not (flags == 0).any():
        return False
    words = _words(raw.name)
    if words & _DEATHS and words <= _KNOWN:
        return True
    # A column that marks every censored row only restates the event.
    has_neither = ((flags == 0) & (events == 0)).any()
    expected = (flags == 1).mean() * (events == 1).sum()
    is_apart = not ((flags == 1) & (events == 1)).any() and expected >= _MIN_EXPECTED_OVERLAP
    return bool(is_apart and has_neither and not words & _WORDS["reversed"])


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
    """The columns, other than the target, that say how long its follow-up took."""
    if schema.event is not None and schema.target is not None:
        return _other_endpoint_times(frame, schema, schema.target)
    words = _words(schema.target or "")
    if schema.task != "binary" or not words & _CLINICAL_EVENTS or not words <= _KNOWN:
        return []
    if not words & _WORDS["clinical_event"] and not _may_mark_events(frame[str(schema.target)]):
        return []

    def names_time(name: str) -> bool:
        column_words = _words(name)
        is_bare_time = column_words - _WORDS["time_unit"] == {"time"}
        is_time_to_target = "to" in column_words and bool(column_words & words)
        is_time = bool(column_words & _WORDS["follow_up"]) or is_bare_time or is_time_to_target
        return is_time and column_words <= _KNOWN

    return [name for name in frame.names if names_time(name) and _has_times(frame[name])]


def _other_endpoint_times(frame: Frame, schema: Schema, target: str) -> list[str]:
    """The columns that in most rows equal a censored time, or its distance from the entry."""
    times = as_times(frame[target], schema)
    lengths = times if schema.entry is None else times - as_times(frame[schema.entry], schema)

    def restates(name: str) -> bool:
        numbers = as_times(frame[name], schema)
        is_equal = np.isclose(numbers, times) | np.isclose(numbers, lengths)
        return bool(is_equal.mean() > 0.5)

    names = [name for name in scales_of(schema) if name not in (target, schema.entry)]
    return [name for name in names if _has_times(frame[name]) and restates(name)]


def _may_mark_events(raw: RawColumn) -> bool:
    """A "status" may be a loan's. It is follow-up's if it is coded, or a label says so."""
    labels = raw.labels().values
    is_coded = raw.kind == "number" or any(meaning_of(label) is not None for label in labels)
    return is_coded or any(len(str(label)) == 1 or _words(str(label)) & _EVENTS for label in labels)


def _has_times(raw: RawColumn) -> bool:
    return raw.kind == "number" and len(raw.labels().values) > 3


def _has_few(raw: RawColumn) -> bool:
    return raw.kind != "other" and 2 <= len(raw.labels().values) <= 3
