"""Judge whether a column holds durations, times of day or months."""

import numpy as np

from hetmix._parse.dates import month_pattern, read_dates
from hetmix._parse.durations import (
    DAY,
    HOURS,
    MINUTES,
    TIME_LIKE,
    TIME_OF_DAY,
    read_durations,
    read_times,
)
from hetmix._parse.name_heuristics import names_brief, names_clock, names_duration
from hetmix._parse.numbers import common_unit, matches, read_numbers
from hetmix._parse.string_column import StringColumn
from hetmix._utils import FloatVector

_EVENING = 18 * 3600
# Among more distinct values than this, a few that do not fit are slips, not labels.
_MANY = 12


def are_times_of_day(seconds: FloatVector, name: str) -> bool:
    """For values such as 14:50. Short of the evening they lie on a line, whatever they are."""
    low, high = (end.reduce(seconds, initial=np.nan) for end in (np.fmin, np.fmax))
    is_late = high >= _EVENING and not names_duration(name)
    return bool(0 <= low <= high < DAY and (is_late or names_clock(name)))


def time_format(column: StringColumn, kind: str | None) -> str | None:
    """The format of durations, times of day or months, as far as the `kind` allows them."""
    present = ~column.is_missing
    texts, counts = column.texts.filter(present), column.counts[present]
    if not len(texts) or (column.is_named_as_code and not kind):
        return None
    if kind != "number" and (pattern := month_pattern(texts)):
        return None if np.isnat(read_dates(texts, pattern)).any() else pattern
    is_like = matches(texts, TIME_LIKE)
    if counts[is_like].sum() < 0.8 * counts[~matches(texts, "0")].sum() or not is_like.any():
        return None
    unit = common_unit(texts, counts)
    is_one_unit = (
        unit and not np.isnan(read_numbers(texts.filter(is_like), f"1,234.5 {unit}")).any()
    )
    if is_one_unit or (kind is None and matches(texts, r"1:\d+").all()):  # titres are ratios
        return None
    found, seconds = TIME_OF_DAY, read_times(column.texts)
    is_clock = matches(texts, r"(?i).*\d ?[ap]\.?m\.?").any() or (
        not np.isnan(seconds[present][is_like]).any() and are_times_of_day(seconds, column.name)
    )
    if kind == "number" or not (is_clock or kind == "date"):
        is_brief = matches(texts, r".*:.*:.*|\d+:\d\d[.,]\d+").any() or names_brief(column.name)
        found = MINUTES if is_brief and matches(texts, r"-?\d+:[\d.,]+").any() else HOURS
        seconds = read_durations(column.texts, found)
    fits = ~np.isnan(seconds)
    if fits[present].all():
        return found
    if len(texts) > _MANY and counts[fits[present]].sum() >= 0.8 * counts.sum():
        raise column.stray(fits, "a duration", found)
    return None
