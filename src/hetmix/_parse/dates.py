"""Dates that are written as text.

A date format is a `strptime` pattern, the name of a count of days or seconds, "local", or
"time" for a time of day. In a pattern, "Q%q" is a quarter. ISO 8601 is read under every format,
and a time of day may follow a pattern that has none.
"""

import re
from collections.abc import Sequence
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hetmix._parse.day_counts import COUNTS, from_counts
from hetmix._parse.durations import day_start, read_times
from hetmix._parse.name_heuristics import names_birth
from hetmix._parse.numbers import matches, read_numbers
from hetmix._utils import FloatVector, Level

ISO = "%Y-%m-%d"
# ISO 8601 as the clock showed it: an offset is dropped, where other formats move to UTC.
LOCAL = "local"
# From any day of 1901 to 1999 to the same day a hundred years on.
_CENTURY = np.timedelta64(36_525, "D")

_ZONE = r"(?: ?(?:Z|UTC|[+-]\d\d(?::?\d\d)?))?"
_ISO_DAY = r"\d{4}-\d\d-\d\d"
_ISO_TIME = r"[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?"
_LOCAL_ISO = rf"{_ISO_DAY}(?:{_ISO_TIME})?"
_ISO = rf"{_ISO_DAY}(?:{_ISO_TIME}{_ZONE})?"
_TIME = (
    r"(?:(?:,? +|[T:])(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d+)?))?"
    r" ?(?P<half>[AaPp][Mm])?)?"
)
_SHORT_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_MONTH = f"{_SHORT_MONTH}[a-zA-Z]*"
_DAY = (
    rf"\d\d?[/-]\d\d?[/-]\d\d|\d\d\.\d\d\.\d\d|\d\d?[/.-]\d\d?[/.-]\d{{4}}"
    rf"|\d{{4}}[/.-]\d\d?[/.-]\d\d?|\d\d?\.?[ /-]?{_MONTH},?[ /-]?\d\d(?:\d\d)?"
    rf"|{_MONTH}[ /-]\d\d?,?[ /-]\d{{4}}"
)
# Text in the shape of a date, whether or not the day exists.
DATE_LIKE = rf"{_ISO}|(?:{_DAY}){_TIME}"
HAS_OFFSET = r".*:\d\d(?:\.\d+)? ?(?:GMT|UTC)?[+-]\d\d?(?::?\d\d)?\b.*"

_YEAR = r"(?:1[89]|20)\d\d"
_MONTH_NUMBER = "(?:0?[1-9]|1[0-2])"
_MONTHS = {
    **{f"%b{mark}%Y": f"{_MONTH}{mark}{_YEAR}" for mark in ("-", " ", "/", ", ", "")},
    **{f"%Y{mark}%b": f"{_YEAR}{mark}{_MONTH}" for mark in "- /"},
    **{f"%Y{mark}%m": f"{_YEAR}{mark}(?:0[1-9]|1[0-2])" for mark in "-/"},
    **{f"%m{mark}%Y": f"{_MONTH_NUMBER}{mark}{_YEAR}" for mark in "-/"},
    "%YM%m": f"{_YEAR}[Mm]{_MONTH_NUMBER}",
    "%b-%y": rf"{_SHORT_MONTH}-\d\d",
    # A quarter stands for its first month.
    **{f"%Y{mark}Q%q": f"{_YEAR}{mark}[Qq][1-4]" for mark in ("", " ", "-", "/", ":")},
    **{f"Q%q{mark}%Y": f"[Qq][1-4]{mark}{_YEAR}" for mark in " -/"},
}
MONTH_LIKE = "|".join(_MONTHS.values())

_WEEKDAY = r"^(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +"
_ANY_ZONE = (
    r"(?: ?(?:GMT|UTC)?[+-]\d\d?(?::?\d\d)?| ?Z| (?:UTC|[A-Z]{1,4}T))"
    r"(?: [A-Z]{3,5}| \([^()]*\)|\[[^\]]*\])?"
)
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?"
# A quick first test for timestamps with a weekday, zone or late year, which `DATE_LIKE` rejects.
STAMP_LIKE = rf"{_WEEKDAY[1:]}.*\d.*|.*\d.*[ T:]{_CLOCK}(?:{_ANY_ZONE}|(?:{_ANY_ZONE})? \d{{4}})"


def without_zones(texts: pa.Array) -> pa.Array:
    """Dates without their weekday and zone, and with the year before the time."""
    texts = _zoneless(pc.replace_substring_regex(texts, _WEEKDAY, ""))
    return pc.replace_substring_regex(
        texts, rf"^({_MONTH}) +(\d\d?) ({_CLOCK}) (\d{{4}})$", r"\1 \2 \4 \3"
    )


def _zoneless(texts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(texts, rf"({_CLOCK}){_ANY_ZONE}( \d{{4}})?$", r"\1\2")


def month_pattern(texts: pa.Array) -> str | None:
    """The `strptime` pattern of texts that are all months, or None.

    Seasons such as 2010-11 and 2011-12 are not months.
    """
    first = texts[0].as_py()
    for pattern, shape in _MONTHS.items():
        if re.fullmatch(shape, first) and matches(texts, shape).all():
            is_season = pattern in ("%Y-%m", "%Y/%m")
            if is_season and all(t[5:] == str(int(t[:4]) + 1)[2:] for t in texts.to_pylist()):
                return None
            return pattern
    return None


def is_date_format(text_format: str | None) -> bool:
    """Whether `text_format` is a named date format, or a valid `strptime` pattern."""
    if text_format is None or not re.search("%[a-zA-Z]", text_format):
        return text_format in (*COUNTS, LOCAL) or day_start(text_format) is not None
    try:
        pd.to_datetime(["?"], format=text_format.replace("Q%q", "Q%m"), errors="coerce")
    except (ValueError, re.error):
        return False
    return True


def patterns_for(text: str) -> list[str]:
    """The patterns that a text in the shape of a date might follow."""
    prefix = re.match(_DAY, text, re.ASCII)
    whole = re.fullmatch(rf"({_DAY}){_TIME}", text, re.ASCII)
    if not prefix or re.fullmatch(_ISO, text):
        return [ISO]
    day = whole[1] if whole else prefix[0]
    fields = re.findall(r"\d+|[a-zA-Z]+", day)
    template = re.sub(r"\d+|[a-zA-Z]+", "{}", day)
    year = "%Y" if len(fields[2]) == 4 else "%y"
    if fields[0].isalpha():
        orders = [("%b", "%d", year)]
    elif fields[1].isalpha():
        orders = [("%d", "%b", year)]
    elif len(fields[0]) == 4:
        orders = [("%Y", "%m", "%d")]
    else:
        orders = [("%d", "%m", year), ("%m", "%d", year)]
        if year == "%y" and "-" in day:
            orders.append(("%y", "%m", "%d"))
    return [template.format(*order) for order in orders]


def read_dates(texts: pa.Array, pattern: str | None, name: str = "") -> np.ndarray:
    """Parse trimmed texts as datetimes, with NaT for those that do not fit.

    A time of day falls on 1970-01-01. If the column's `name` suggests a date of birth, a two-digit
    year is never in the future.
    """
    if day_start(pattern) is not None:
        return np.datetime64(0, "us") + np.round(read_times(texts) * 1e6).astype("timedelta64[us]")
    pattern = pattern if pattern is not None and is_date_format(pattern) else ISO
    if "Q%q" in pattern:
        texts = _with_first_months(texts)
        pattern = pattern.replace("Q%q", "Q%m")
    if pattern == LOCAL:
        texts = without_zones(texts)
        pattern = ISO
    by_iso = np.full(len(texts), np.datetime64("NaT", "us"))
    if not contradicts_iso(pattern):
        is_local = matches(texts, _LOCAL_ISO)
        is_iso = is_local if is_local.all() else matches(texts, _ISO)
        # Parsed separately, since pandas 2 gives a naive time the zone of the previous one.
        for rows in filter(np.any, (is_local, is_iso & ~is_local)):
            by_iso[rows] = _parsed(pc.replace_substring(texts.filter(rows), "UTC", "Z"), "ISO8601")
        if is_iso.all():
            return by_iso
    if pattern in COUNTS:
        by_pattern = from_counts(read_numbers(texts, None), pattern)
    elif re.search("%[HIXaA]", pattern):
        by_pattern = _parsed(texts, pattern)
        if np.isnat(by_pattern).any():
            by_pattern = np.where(
                np.isnat(by_pattern), _parsed(_zoneless(texts), pattern), by_pattern
            )
    else:
        by_pattern = _with_time(without_zones(texts), pattern)
        by_pattern = np.where(np.isnat(by_iso) | (pattern != ISO), by_pattern, by_iso)
    if "%y" in pattern and names_birth(name):
        is_future = by_pattern.astype("datetime64[Y]") > np.datetime64("now", "Y")
        by_pattern = np.where(is_future, by_pattern - _CENTURY, by_pattern)
    return np.where(np.isnat(by_pattern), by_iso, by_pattern)


def _with_first_months(texts: pa.Array) -> pa.Array:
    """The texts with each quarter's first month after its Q, and no month after any other Q."""
    texts = pc.replace_substring_regex(texts, r"[Qq](?:[05-9]|\d\d)", "Q?")
    for quarter in range(1, 5):
        texts = pc.replace_substring_regex(texts, f"[Qq]{quarter}", f"Q{3 * quarter - 2:02}")
    return texts


def contradicts_iso(pattern: str) -> bool:
    """Whether the pattern is year-day-month, so that ISO 8601 would swap day and month."""
    return pattern.startswith("%Y-%d")


def _parsed(texts: pa.Array, pattern: str) -> np.ndarray:
    """Parse each distinct text once with pandas, and return naive UTC datetimes or NaT."""
    # Without a digit, pandas would read "now" and "today" off the clock.
    encoded = pc.if_else(matches(texts, ".*[0-9].*"), texts, "").dictionary_encode()
    distinct = pd.Series(encoded.dictionary.to_pylist(), dtype=object)
    moments = pd.to_datetime(distinct, format=pattern, errors="coerce", utc=True)
    naive = moments.dt.tz_localize(None).to_numpy("datetime64[us]", copy=True)
    if moments.dt.unit == "ns":  # as always in pandas 2, which then knows only 1677 to 2262
        for index in np.flatnonzero(np.isnat(naive)):
            naive[index] = _far_off(distinct[index], pattern)
    return np.asarray(naive[np.asarray(encoded.indices)])


def _far_off(text: str, pattern: str) -> np.datetime64:
    """Parse a date outside the range of nanosecond timestamps, or return NaT."""
    try:
        is_iso = pattern == "ISO8601"
        moment = datetime.fromisoformat(text) if is_iso else datetime.strptime(text, pattern)
    except ValueError:
        return np.datetime64("NaT", "us")
    offset = np.timedelta64(moment.utcoffset() or 0, "us")
    return np.datetime64(moment.replace(tzinfo=None), "us") - offset


def _with_time(texts: pa.Array, pattern: str) -> np.ndarray:
    """Parse dates in a pattern without a time, and add any time of day that follows."""
    parts = pc.extract_regex(texts, rf"(?s)^(?P<day>.*?){_TIME}$").flatten()
    hour, minute, second = (
        np.asarray(pc.if_else(pc.equal(part, ""), "0", part).cast(pa.float64()))
        for part in parts[1:4]
    )
    is_morning = matches(parts[4], "(?i)am")
    is_afternoon = matches(parts[4], "(?i)pm")
    has_half = is_morning | is_afternoon
    hour = np.where(hour > np.where(has_half, 12, 23), np.nan, hour)
    hour = np.where(has_half, hour % 12 + 12 * is_afternoon, hour)
    time = np.round((hour * 3600 + minute * 60 + second) * 1e6).astype("timedelta64[us]")
    days = parts[0]
    if "%B" in pattern:
        pattern = pattern.replace("%B", "%b")
    if "%b" in pattern:  # Sep, Sept and September alike
        days = pc.replace_substring_regex(days, f"({_SHORT_MONTH})[a-zA-Z]+", r"\1")
    return np.asarray(_parsed(days, pattern) + time)


def parse_dates(values: Sequence[Level], pattern: str | None, name: str = "") -> FloatVector:
    """Each value as seconds since 1970, or NaN where it does not fit the format."""
    texts = pa.array([str(value).strip() for value in values], pa.large_string())
    moments = read_dates(texts, pattern, name)
    return np.asarray((moments - np.datetime64(0, "us")) / np.timedelta64(1, "s"))
