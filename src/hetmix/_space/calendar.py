"""Read the calendar from seconds since 1970."""

import re

import numpy as np
import pandas as pd

from hetmix._parse import DAY
from hetmix._table import Column
from hetmix._utils import FloatVector

# The day on which the count of seconds starts was a Thursday.
_FIRST_WEEKDAY = 3


def zone_of(column: Column) -> str:
    """The time zone of a column's type, or "" if it has none."""
    match = re.search(r"\[\w+, (?:tz=)?([^\]]+)\]", column.dtype)
    if match is None:
        return ""
    # pandas prints a dateutil zone as the path of its file.
    zone = re.sub(r"^tzfile\('(?:.*zoneinfo/)?(.*)'\)$", r"\1", match[1])
    try:
        pd.Timestamp(0, tz=zone)
    except (KeyError, ValueError):
        return ""
    return zone


def on_the_clock(seconds: FloatVector, zone: str) -> FloatVector:
    """UTC seconds converted to local time in `zone`. A missing value is read as 0."""
    seconds = np.nan_to_num(seconds)
    if not zone:
        return seconds
    moments = pd.DatetimeIndex(_moments(seconds), tz="UTC")
    return np.asarray(seconds + moments.tz_convert(zone).tz_localize(None).asi8 - moments.asi8)


def year(seconds: FloatVector) -> FloatVector:
    return _moments(seconds).astype("datetime64[Y]").astype(np.float64) + 1970


def month(seconds: FloatVector) -> FloatVector:
    """The month, from 0 for January to 11."""
    return _moments(seconds).astype("datetime64[M]").astype(np.int64) % 12 * 1.0


def days_into_month(seconds: FloatVector) -> tuple[FloatVector, FloatVector]:
    """The whole days since the month began, and the month's length."""
    moments = _moments(seconds)
    months = moments.astype("datetime64[M]")
    first, following, today = (
        part.astype("datetime64[D]").astype(np.float64) for part in (months, months + 1, moments)
    )
    return today - first, following - first


def weekday(seconds: FloatVector) -> FloatVector:
    """The day of the week, from 0 for Monday to 6."""
    return np.asarray((np.floor(seconds / DAY) + _FIRST_WEEKDAY) % 7)


def hour(seconds: FloatVector) -> FloatVector:
    """The hours since midnight, with their fraction."""
    return np.asarray(seconds % DAY / 3600)


def shows_cycle(seconds: FloatVector, period: float) -> bool:
    """Whether the times span 90% of `period`, and some are closer together than that.

    A shorter span would only duplicate the trend, and the weekdays of monthly dates mean nothing.
    """
    steps = np.diff(np.unique(seconds))
    return len(steps) > 0 and bool(steps.min() < 0.9 * period <= steps.sum())


def _moments(seconds: FloatVector) -> np.ndarray:
    return np.floor(seconds).astype(np.int64).view("datetime64[s]")
