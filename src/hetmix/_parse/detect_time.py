"""Judge whether a column holds durations, times of day or months."""

import numpy as np
import pyarrow as pa

from hetmix._parse.dates import MONTH_LIKE, month_pattern, read_dates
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
from hetmix._utils import BoolArray, FloatVector

# Values that reach 18:00, in seconds, are taken for times of day.
_EVENING = 18 * 3600
# Among more distinct values than this, a few that do not fit are typing errors, not labels.
_MANY = 12


def are_times_of_day(seconds: FloatVector, name: str) -> bool:
    """Whether values such as 14:50 are times of day, rather than durations.

    Values that all end before the evening need no cycle, so they count only if the `name` suggests
    a clock.
    """
    low, high = (end.reduce(seconds, initial=np.nan) for end in (np.fmin, np.fmax))
    is_late = high >= _EVENING and not names_duration(name)
    return bool(0 <= low <= high < DAY and (is_late or names_clock(name)))


def time_format(column: StringColumn, kind: str | None) -> str | None:
    """The format of durations, times of day or months, as far as the `kind` allows them."""
    present = ~column.is_missing
    texts = column.texts.filter(present)
    counts = column.counts[present]
    if not len(texts) or (column.is_named_as_code and not kind):
        return None
    is_month = matches(texts, MONTH_LIKE)
    may_be_months = kind != "number" and is_month.any()
    pattern = month_pattern(texts.filter(is_month)) if may_be_months else None
    if pattern:
        fits = ~np.isnat(read_dates(column.texts, pattern))
        if fits[present].all():
            return pattern
        # Digits alone may be codes, of which only some look like months.
        if ("%b" in pattern or "%q" in pattern) and _has_slips(column, fits):
            raise column.stray(fits, "a date", pattern)
    is_like = matches(texts, TIME_LIKE)
    if counts[is_like].sum() < 0.8 * counts[~matches(texts, "0")].sum() or not is_like.any():
        return None
    unit = common_unit(texts, counts)
    is_one_unit = (
        unit and not np.isnan(read_numbers(texts.filter(is_like), f"1,234.5 {unit}")).any()
    )
    if is_one_unit or (kind is None and _are_labels(texts)):
        return None
    text_format = TIME_OF_DAY
    seconds = read_times(column.texts)
    is_clock = matches(texts, r"(?i).*\d ?[ap]\.?m\.?").any() or (
        not np.isnan(seconds[present][is_like]).any() and are_times_of_day(seconds, column.name)
    )
    if kind == "number" or not (is_clock or kind == "date"):
        is_brief = matches(texts, r".*:.*:.*|\d+:\d\d[.,]\d+").any() or names_brief(column.name)
        text_format = MINUTES if is_brief and matches(texts, r"-?\d+:[\d.,]+").any() else HOURS
        seconds = read_durations(column.texts, text_format)
    fits = ~np.isnan(seconds)
    if fits[present].all():
        return text_format
    if _has_slips(column, fits):
        raise column.stray(fits, "a duration", text_format)
    return None


def _are_labels(texts: pa.Array) -> bool:
    """Whether time-like texts are labels: titres, ratios (60:40), codes (2D) or visits (2w, 3m)."""
    if matches(texts, r"\d+:\d\d").all():
        are_shares = len(texts) <= _MANY and all(
            sum(map(int, t.split(":"))) == 100 for t in texts.to_pylist()
        )
        return are_shares or bool(matches(texts, "1:.*").all())
    may_be_months = matches(texts, r"\d+ ?m").any() and not matches(texts, r".*\d ?[hs].*").any()
    return bool(
        matches(texts, r"\d+[A-Z]").all() or (may_be_months and matches(texts, r".*[dw].*").any())
    )


def _has_slips(column: StringColumn, fits: BoolArray) -> bool:
    """Whether the misfits are typing errors: many distinct values, and 80% of the rows fit."""
    counts = column.counts * ~column.is_missing
    return bool(np.count_nonzero(counts) > _MANY and counts[fits].sum() >= 0.8 * counts.sum())
