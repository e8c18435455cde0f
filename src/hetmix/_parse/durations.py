"""Durations and times of day that are written as text, as seconds."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetmix._utils import FloatVector

# The formats of a duration, which differ in what two fields such as 5:40 are.
HOURS = "h:mm:ss"
MINUTES = "m:ss"
TIME_OF_DAY = "time"
DAY = 86_400

_AMOUNT = r"\d+(?:[.,]\d+)?"
_CLOCK = (
    r"(?P<sign>-?)(?:(?P<days>\d+)(?: ?d(?:ays?)?,? \+?|[. ]))?"
    r"(?P<first>\d+):(?P<second>[0-5]\d)(?::(?P<third>[0-5]\d))?(?P<fraction>[.,]\d+)?"
)
_UNITS = {
    "w(?:ks?|eeks?)?": 7 * DAY,
    "d(?:ays?)?": DAY,
    "h(?:rs?|ours?)?": 3600,
    "m(?:ins?|inutes?)?": 60,
    "s(?:ecs?|econds?)?": 1,
    "ms": 1e-3,
}
# ISO 8601's PT1H30M is these words between a P and a T.
_WORDS = "(?P<sign>-?)P?" + "".join(
    rf"{'T?' * (size == 3600)}(?:(?P<n{index}>{_AMOUNT}) ?{unit}\.?,? ?(?:and )?)?"
    for index, (unit, size) in enumerate(_UNITS.items())
)
_TIME = (
    r"(?P<hour>\d\d?)(?:[:.](?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d+)?))?)?"
    r" ?(?:(?P<half>[ap])\.?m\.?)?"
)
# A quick first test for text that may be a duration or a time of day.
TIME_LIKE = r"(?i:-?(?:PT?)?\d[\d.,]*(?::\d\d| ?[wdhms]| \d+:| ?[ap]\.?m).*)"


def read_durations(texts: pa.Array, text_format: str) -> FloatVector:
    """Each trimmed text in seconds, or NaN where it is no duration."""
    sign, days, first, second, third, fraction = _fields(texts, _CLOCK)
    is_short = _is_empty(third) & _is_empty(days) & (text_format == MINUTES)
    hours = 3600 * _amount(first) + 60 * _amount(second) + _amount(third)
    clock = np.where(is_short, hours / 60, hours) + _amount(fraction)
    # Python and pandas write minus one hour as "-1 day, 23:00:00".
    counts_back = _fits(texts, r"-\d+ days?(?:, | \+).*")
    whole = DAY * _amount(days)
    seconds = np.where(counts_back, clock - whole, _signs(sign) * (whole + clock))
    rest = np.isnan(seconds)
    if not rest.any():
        return seconds
    words = pc.replace_substring_regex(texts.filter(rest), r"(?i)(\d ?h ?[0-5]\d)$", r"\1m")
    words = pc.replace_substring_regex(words, "^0$", "0s")
    sign, *amounts = _fields(words, _WORDS)
    total = sum(_amount(part) * size for part, size in zip(amounts, _UNITS.values(), strict=True))
    # Without a T before it, ISO's M is for months.
    is_duration = _fits(words, r".*\d.*") & ~_fits(words, "-?P[^T]*M.*")
    seconds[rest] = np.where(is_duration, _signs(sign) * total, np.nan)
    return seconds


def read_times(texts: pa.Array) -> FloatVector:
    """Each trimmed text in seconds since midnight, or NaN where it is no time of day."""
    hour, minute, second, half = _fields(texts, _TIME)
    hours = _amount(hour)
    has_half = ~_is_empty(half)
    on_the_day = np.where(has_half, hours % 12 + 12 * _fits(half, "p"), hours)
    seconds = 3600 * on_the_day + 60 * _amount(minute) + _amount(second)
    fits = np.where(has_half, hours <= 12, _fits(texts, ".*:.*") & (seconds <= DAY))
    return np.where(fits, seconds % DAY, np.nan)


def day_start(text_format: str | None) -> int | None:
    """The start of the day in seconds, for "time" (0) or "time from 12:00". Otherwise None."""
    match = re.fullmatch(rf"{TIME_OF_DAY}(?: from ([01]?\d|2[0-3]):00)?", text_format or "")
    return None if match is None else 3600 * int(match[1] or 0)


def quietest_format(seconds: FloatVector) -> str:
    """The time format that cuts the 24-hour circle at the hour of lowest density.

    Bedtimes of 23:50 and 00:10 are then close, even to a method that knows no cycles. The cut stays
    at midnight unless that more than halves the density.
    """
    counts = np.bincount((seconds[~np.isnan(seconds)] // 3600).astype(int) % 24, minlength=24)
    distances = np.abs((np.arange(24) + 0.5 - np.arange(24)[:, None] + 12) % 24 - 12)
    density = np.exp(-distances) @ counts
    hour = int(density.argmin())
    splits_times = counts[:hour].any() and counts[hour:].any()
    return (
        f"{TIME_OF_DAY} from {hour}:00"
        if splits_times and 2 * density[hour] < density[0]
        else TIME_OF_DAY
    )


def _fields(texts: pa.Array, pattern: str) -> list[pa.Array]:
    return list(pc.extract_regex(texts, f"(?i)^{pattern}$").flatten())


def _fits(texts: pa.Array, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(texts, f"(?i)^{pattern}$").fill_null(False))


def _is_empty(field: pa.Array) -> np.ndarray:
    return np.asarray(pc.equal(field, "").fill_null(True))


def _signs(field: pa.Array) -> np.ndarray:
    return np.where(_is_empty(field), 1, -1)


def _amount(field: pa.Array) -> FloatVector:
    """A captured field as numbers: 0 if it is empty, and NaN if the text did not match."""
    written = pc.replace_substring(pc.if_else(pc.equal(field, ""), "0", field), ",", ".")
    return np.asarray(written.cast(pa.float64()))
