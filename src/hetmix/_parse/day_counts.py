"""Dates that are written as a count of days or seconds since some origin."""

from typing import NamedTuple

import numpy as np

from hetmix._parse.durations import DAY
from hetmix._parse.name_heuristics import names_date, names_period
from hetmix._utils import FloatVector

SERIAL = "excel"
COMPACT = "%Y%m%d"
COMPACT_MONTH = "%Y%m"


class _StepCount(NamedTuple):
    """A date format that counts steps of `unit` seconds since `origin`.

    The format is inferred only for numbers from `low` to `high`, and by default never.
    """

    origin: str
    unit: float
    low: float = np.inf
    high: float = -np.inf


# The inferred ranges are 1927 to 2050 for Excel's days, 1900 to 2035 for other days, and 1980 to
# 2050 for Unix time.
COUNTS = {
    SERIAL: _StepCount("1899-12-30", DAY, 10_000, 55_000),
    "stata": _StepCount("1960-01-01", DAY, -21_914, 27_394),
    "sas": _StepCount("1960-01-01", DAY),
    "unix-days": _StepCount("1970-01-01", DAY, -25_567, 23_741),
    "unix": _StepCount("1970-01-01", 1, 3.2e8, 2.5e9),
    "unix-ms": _StepCount("1970-01-01", 1e-3, 3.2e11, 2.5e12),
    "unix-us": _StepCount("1970-01-01", 1e-6, 3.2e14, 2.5e15),
    "unix-ns": _StepCount("1970-01-01", 1e-9, 3.2e17, 2.5e18),
    "spss": _StepCount("1582-10-14", 1, 1e10, 1.48e10),
    "sas-seconds": _StepCount("1960-01-01", 1),
    "stata-ms": _StepCount("1960-01-01", 1e-3),
}
_FIRST, _LAST = (np.datetime64(day, "s").astype(float) for day in ("0001-01-01", "10000-01-01"))


def from_counts(numbers: FloatVector, text_format: str) -> np.ndarray:
    """Convert counts to datetimes, with NaT if missing or outside the years 1 to 9999."""
    origin, unit, *_ = COUNTS[text_format]
    with np.errstate(over="ignore"):
        seconds = numbers * unit + np.datetime64(origin, "s").astype(float)
    fits = (seconds >= _FIRST) & (seconds < _LAST) & ((numbers > 0) | (text_format != SERIAL))
    # Remove floating-point error: round days to seconds, and finer units to milliseconds.
    step = 1 if unit == DAY else 1000
    ticks = np.round(np.where(fits, seconds, np.nan) * step)
    return np.asarray(
        np.datetime64(0, "us") + ticks.astype(f"timedelta64[{'s' if step == 1 else 'ms'}]")
    )


def plausible_counts(numbers: FloatVector, name: str, *, are_dates: bool) -> list[str]:
    """The formats under which the numbers are plausible dates.

    Counts of days are considered only if the column is known to hold dates (`are_dates`).
    """
    low, high = (end.reduce(numbers, initial=np.nan) for end in (np.fmin, np.fmax))
    if are_dates and 19_000_101 <= low <= high <= 21_001_231:
        return [COMPACT]
    if (are_dates or names_period(name)) and 190_001 <= low <= high <= 210_012:
        return [COMPACT_MONTH]
    in_range = [key for key, count in COUNTS.items() if count.low <= low <= high <= count.high]
    if not in_range and names_date(name) and 3.2e8 < high < 2.5e12 and abs(low) < 2.3e12:
        # Dates of birth lie on both sides of 1970.
        for key in ("unix", "unix-ms"):
            if high < COUNTS[key].high and are_midnights(numbers, key):
                return [key]
    return [key for key in in_range if COUNTS[key].unit < DAY or (are_dates and high >= 10_000)]


def are_midnights(numbers: FloatVector, text_format: str) -> bool:
    """Whether every count is a whole number of days."""
    present = numbers[~np.isnan(numbers)]
    return not (present % round(DAY / COUNTS[text_format].unit)).any()


def are_recent(numbers: FloatVector, text_format: str) -> bool:
    """Whether 10 or more distinct Unix times lie in 2001 to 2030 and span over 11 days."""
    seconds = np.unique(numbers[~np.isnan(numbers)]) * COUNTS[text_format].unit
    return bool(len(seconds) >= 10 and 1e9 < seconds[0] < seconds[-1] - 1e6 < 1.9e9)
