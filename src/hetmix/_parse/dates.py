"""Dates that are written as text.

A date format is a `strptime` pattern, or "excel" for a spreadsheet's count of days. ISO 8601 is
read under every format, and a time of day may follow a pattern that has none.
"""

import re
from collections.abc import Sequence
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hetmix._parse.name_heuristics import names_birth
from hetmix._parse.numbers import matches, read_numbers
from hetmix._utils import FloatVector, Level

ISO = "%Y-%m-%d"
SERIAL = "excel"
_SERIAL_OF_1970 = 25_569
_LAST_SERIAL = 2_958_465
# From any day of 1901 to 1999 to the same day a hundred years on.
_CENTURY = np.timedelta64(36_525, "D")

_ZONE = r"(?: ?(?:Z|UTC|[+-]\d\d(?::?\d\d)?))?"
_ISO_DAY, _ISO_TIME = r"\d{4}-\d\d-\d\d", r"[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?"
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


def is_date_format(text_format: str | None) -> bool:
    """Whether this is "excel", or a pattern that `strptime` takes."""
    if text_format is None or not re.search("%[a-zA-Z]", text_format):
        return text_format == SERIAL
    try:
        pd.to_datetime(["?"], format=text_format, errors="coerce")
    except (ValueError, re.error):
        return False
    return True


def patterns_for(text: str) -> list[str]:
    """The patterns that a text in the shape of a date might follow."""
    found = re.match(_DAY, text, re.ASCII)
    longest = re.fullmatch(rf"({_DAY}){_TIME}", text, re.ASCII)
    if not found or re.fullmatch(_ISO, text):
        return [ISO]
    day = longest[1] if longest else found[0]
    fields, frame = re.findall(r"\d+|[a-zA-Z]+", day), re.sub(r"\d+|[a-zA-Z]+", "{}", day)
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
    return [frame.format(*order) for order in orders]


def read_dates(texts: pa.Array, pattern: str | None, name: str = "") -> np.ndarray:
    """Each trimmed text as a moment (in UTC, where it has a zone), or NaT where it is none.

    In a column whose `name` speaks of birth, a year of two digits is never a future one.
    """
    moments = np.full(len(texts), np.datetime64("NaT", "us"))
    is_local = matches(texts, _LOCAL_ISO)
    is_iso = is_local if is_local.all() else matches(texts, _ISO)
    # Apart, since pandas 2 gives a moment without a zone that of the one before it.
    for rows in filter(np.any, (is_local, is_iso & ~is_local)):
        moments[rows] = _parsed(pc.replace_substring(texts.filter(rows), "UTC", "Z"), "ISO8601")
    if is_iso.all() or (pattern is not None and not is_date_format(pattern)):
        return moments
    pattern = pattern or ISO
    if pattern == SERIAL:
        own = _from_serials(read_numbers(texts, None))
    elif re.search("%[HIX]", pattern):
        own = _parsed(texts, pattern)
    else:
        own = _with_time(texts, pattern)
    if "%y" in pattern and names_birth(name):
        is_future = own.astype("datetime64[Y]") > np.datetime64("now", "Y")
        own = np.where(is_future, own - _CENTURY, own)
    return np.where(np.isnat(own), moments, own)


def _parsed(texts: pa.Array, pattern: str) -> np.ndarray:
    # Without a digit, pandas would read "now" and "today" off the clock.
    encoded = pc.if_else(matches(texts, ".*[0-9].*"), texts, "").dictionary_encode()
    distinct = pd.Series(encoded.dictionary.to_pylist(), dtype=object)
    moments = pd.to_datetime(distinct, format=pattern, errors="coerce", utc=True)
    naive = moments.dt.tz_localize(None).to_numpy("datetime64[us]", copy=True)
    if moments.dt.unit == "ns":  # as always in pandas 2, which then knows only 1677 to 2262
        for at in np.flatnonzero(np.isnat(naive)):
            naive[at] = _far_off(distinct[at], pattern)
    return np.asarray(naive[np.asarray(encoded.indices)])


def _far_off(text: str, pattern: str) -> np.datetime64:
    try:
        is_iso = pattern == "ISO8601"
        moment = datetime.fromisoformat(text) if is_iso else datetime.strptime(text, pattern)
    except ValueError:
        return np.datetime64("NaT", "us")
    offset = np.timedelta64(moment.utcoffset() or 0, "us")
    return np.datetime64(moment.replace(tzinfo=None), "us") - offset


def _from_serials(days: FloatVector) -> np.ndarray:
    days = np.where((days > 0) & (days <= _LAST_SERIAL), days - _SERIAL_OF_1970, np.nan)
    return np.datetime64(0, "us") + np.round(days * 86_400).astype("timedelta64[s]")


def _with_time(texts: pa.Array, pattern: str) -> np.ndarray:
    parts = pc.extract_regex(texts, rf"(?s)^(?P<day>.*?){_TIME}$").flatten()
    hour, minute, second = (
        np.asarray(pc.if_else(pc.equal(part, ""), "0", part).cast(pa.float64()))
        for part in parts[1:4]
    )
    is_morning, is_afternoon = matches(parts[4], "(?i)am"), matches(parts[4], "(?i)pm")
    has_half = is_morning | is_afternoon
    hour = np.where(hour > np.where(has_half, 12, 23), np.nan, hour)
    hour = np.where(has_half, hour % 12 + 12 * is_afternoon, hour)
    time = np.round((hour * 3600 + minute * 60 + second) * 1e6).astype("timedelta64[us]")
    days = parts[0]
    if "%b" in pattern:  # Sep, Sept and September alike
        days = pc.replace_substring_regex(days, f"({_SHORT_MONTH})[a-zA-Z]+", r"\1")
    return np.asarray(_parsed(days, pattern) + time)


def parse_dates(values: Sequence[Level], pattern: str | None, name: str = "") -> FloatVector:
    """Each value as seconds since 1970, or NaN where it does not fit the format."""
    texts = pa.array([str(value).strip() for value in values], pa.large_string())
    moments = read_dates(texts, pattern, name)
    return np.asarray((moments - np.datetime64(0, "us")) / np.timedelta64(1, "s"))
