"""A censored time: read its two columns, and notice a target that is one."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import numpy as np

from hetmix._parse import Frame, RawColumn, is_missing_word, match_levels
from hetmix._schema.queries import format_of, missing_of, roles_of
from hetmix._utils import UNSEEN, FloatVector, HetmixError, Level, listing, quote, warn

if TYPE_CHECKING:
    from hetmix._schema.schema import Schema

_MEANINGS = {"1": 1, "true": 1, "yes": 1, "y": 1, "0": 0, "false": 0, "no": 0, "n": 0}
# In a column with such a name, 1 may well mean that nothing happened.
_REVERSED = {"censor", "censored", "censoring", "cnsr", "alive", "living", "survived", "free"}
_ENDPOINTS = {"os", "pfs", "dfs", "rfs", "efs", "dss", "surv", "survival", "overall", "fu"}
_ENDPOINTS |= {"death", "event", "relapse", "recurrence", "progression", "failure"}
_TIMES = {"time", "futime", "survtime", "stime", "rfstime", "tte", "followup", "follow", "lenfol"}
_TIMES |= {"duration", "tenure", "day", "days", "week", "weeks", "month", "months", "years", "aval"}
_EVENTS = {"status", "event", "death", "died", "dead", "deceased", "cens", "fustat", "fstat"}
_EVENTS |= {"relapse", "recurrence", "failed", "failure", "churn", "churned", *_REVERSED} - {"free"}
_FILLERS = {"to", "of", "in", "up", "is", "last", "vital", "observed", "indicator", "flag"}
_NAME_IT = "with --positive-class (in a schema: positive_class)"


def read_times(raw: RawColumn, schema: Schema) -> FloatVector:
    """The times of follow-up, with NaN for a missing one."""
    if raw.kind == "date":
        raise HetmixError(
            f"Column {quote(raw.name)} holds dates, but a censored time is a length of follow-up. "
            "Subtract the date of entry."
        )
    times = raw.numbers(missing_of(schema, raw.name), format_of(schema, raw.name))
    for row in np.flatnonzero(times < 0):
        raise raw.error(
            int(row),
            f"the time {times[row]:g} is negative, but follow-up starts at 0. Correct the cell, "
            "or leave it empty.",
        )
    return times


def read_events(raw: RawColumn, schema: Schema) -> FloatVector:
    """1 where follow-up ended in the event, 0 where it was censored, and else NaN."""
    cells, name = raw.labels(missing_of(schema, raw.name)), quote(raw.name)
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
    words = _words(target)
    if not words & (_TIMES | {"survival", "os", "pfs"}) or frame[target].kind != "number":
        return
    if len(frame[target].labels().values) <= 3:
        return
    settled = {*roles_of(schema), *schema.keep, *schema.baseline}
    names = [name for name in frame.names if name not in settled and _words(name) & _EVENTS]
    names = [
        n for n in names if frame[n].kind != "other" and 2 <= len(frame[n].labels().values) <= 3
    ]
    known = _TIMES | _EVENTS | _ENDPOINTS | _FILLERS
    for name in sorted(
        names, key=lambda name: (len(_words(name) - known), -len(_words(name) & words))
    ):
        message = (
            f"The target {quote(target)} looks like a time of follow-up, and {quote(name)} like "
            "whether it ended in the event. A mean of censored times is too short. Pass --event "
            f"{quote(name)} or, if no time is censored, --keep {quote(name)} (in a schema: event, keep)."
        )
        if _words(name) | words <= known:
            raise HetmixError(message)
        # "delivery_time" beside "marital_status" is neither.
        if (_words(name) - known) <= words:
            return warn(message)


def _words(name: str) -> set[str]:
    return set(re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).casefold()))
