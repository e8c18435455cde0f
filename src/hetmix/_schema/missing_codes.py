"""Judge numbers such as -99 and 999, and dates such as 9999-12-31, that may mean "missing".

A suspect is a conventional code at one end of its column that stands apart from the other values.
It is certain to be a code if the column's sign rules it out, or if it stands far out in several
columns. Any other suspect is doubtful, and stays a number. `benchmarks/missing_codes.py` lists what
the rule touches in 2,300 public tables.
"""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import product, takewhile

import numpy as np
import pyarrow as pa

from hetmix._parse import DAY, RawColumn, floats
from hetmix._stream import Distribution
from hetmix._utils import FloatVector, Level

# Spellings that chance seldom gives, so one row is evidence enough.
_STRONG_CODES = re.compile(r"-?99+(\.9+)?|-9\.9+|-(999\.25|32768)|-?99+[78]")
# Spellings that are common among true values too, so they must repeat.
_WEAK_CODES = re.compile(r"-[1-9]|-(11+|66+|10{2,5}|200)|9|-?(9[78]|77+|88+)")
# Small steps down, total losses in per cent and round refunds are never beyond doubt.
_EVERYDAY_CODES = re.compile(r"-[1-6]|-100+")
# What spreadsheets and databases write for "no date" or "not yet".
_PLACEHOLDER_DATES = [
    *("0001-01-01", "1753-01-01", "1800-01-01", "1899-12-30", "1899-12-31", "1900-01-01"),
    *("1970-01-01", "2099-12-31", "2999-12-31", "9999-01-01", "9999-09-09", "9999-12-31"),
]
_PLACEHOLDER_DAYS = np.array(_PLACEHOLDER_DATES, "datetime64[D]").astype(float)
TEN_YEARS = 3652 * DAY

# Two columns often measure one thing twice, and then share their true extremes.
_SEVERAL_COLUMNS = 3
# Nearer to a long tail than this, a code may be a cap, such as the top of an assay.
_MAX_TAIL_RANGES = 10
_MAX_CODES_AT_AN_END = 6
_MIN_OTHER_ROWS = 4
# A heap is a spike in the histogram. It has at least this many rows.
_HEAP_ROWS = 5
# A heap also has this multiple of the rows of each neighbouring value.
_HEAP_RATIO = 3
# How many of the next values count as neighbours.
_N_NEIGHBOURS = 5
# With fewer distinct values a column is a scale, any step of which may be a heap.
_MIN_VALUES_BESIDE_HEAP = 20


@dataclass(frozen=True)
class Codes:
    """One column's codes: the `certain` ones are missing, and the `doubtful` ones stay numbers."""

    certain: tuple[Level, ...] = ()
    doubtful: tuple[Level, ...] = ()


@dataclass(frozen=True)
class _Suspect:
    """A code that stands apart. It `is_far` if no tail of the other values could reach it."""

    value: float
    is_ruled_out_by_sign: bool
    is_far: bool


def judge_codes(
    columns: Mapping[str, Distribution],
    *,
    scales: Mapping[str, str] | None = None,
    times: Collection[str | None] = (),
    unit: float = 1.0,
) -> dict[str, Codes]:
    """The codes of each numeric column that has any. One row weighs `unit`.

    Declared `scales` are believed: only "ratio" says that a value is impossible, by its sign.
    In `times` of follow-up, a heap far out may be the day on which the study ended.
    """
    scales = scales or {}
    suspects = {name: _suspects(values, unit) for name, values in columns.items()}
    n_far = Counter(s.value for listed in suspects.values() for s in listed if s.is_far)

    def is_certain(name: str, suspect: _Suspect) -> bool:
        if _matches(_EVERYDAY_CODES, suspect.value):
            return False
        if suspect.is_ruled_out_by_sign:
            return scales.get(name, "ratio") == "ratio"
        is_open = name not in scales and name not in times
        return is_open and suspect.is_far and n_far[suspect.value] >= _SEVERAL_COLUMNS

    return {
        name: Codes(
            certain=tuple(_as_level(s.value) for s in listed if is_certain(name, s)),
            doubtful=tuple(_as_level(s.value) for s in listed if not is_certain(name, s)),
        )
        for name, listed in suspects.items()
        if listed
    }


def placeholder_dates(seconds: Distribution) -> tuple[Level, ...]:
    """The placeholder dates beyond the others by over ten years and twice their widest gap."""
    values = seconds.values
    is_placeholder = is_placeholder_date(values)
    others = values[~is_placeholder]
    if len(others) < 2:
        return ()
    reach = max(TEN_YEARS, 2 * np.diff(others).max())
    is_apart = (values < others[0] - reach) | (values > others[-1] + reach)
    return tuple(map(as_date_level, values[is_placeholder & is_apart].tolist()))


def may_hold_codes(cells: FloatVector, *, are_dates: bool = False) -> bool:
    """Whether the least or the greatest cell is spelled like a code. This check avoids a sort."""
    ends = _ends(cells)
    if np.isinf(ends).any():
        return False
    return bool(is_placeholder_date(ends).any() if are_dates else any(map(is_conventional, ends)))


def ends_of(raw: RawColumn) -> FloatVector:
    """The least and the greatest of typed numbers or dates, without a copy of the column."""
    return _ends(np.ravel([_ends(floats(pa.chunked_array([chunk]))) for chunk in raw.array.chunks]))


def is_conventional(value: float) -> bool:
    """Whether a number is spelled like a code."""
    return is_strong_code(value) or _matches(_WEAK_CODES, value)


def is_strong_code(value: float) -> bool:
    """Whether a number is spelled like a code that chance seldom gives."""
    return _matches(_STRONG_CODES, value)


def is_placeholder_date(seconds: FloatVector) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.isin(seconds // DAY, _PLACEHOLDER_DAYS)


def as_date_level(seconds: float) -> str:
    moment = np.datetime64(round(seconds * 1000) * 1000, "us")
    return str(moment.item()).removesuffix(" 00:00:00")


def _as_level(code: float) -> Level:
    return int(code) if code.is_integer() else code


def _ends(cells: FloatVector) -> FloatVector:
    return np.array([end.reduce(cells, initial=np.nan) for end in (np.fmin, np.fmax)])


def _matches(pattern: re.Pattern[str], value: float) -> bool:
    # Seven digits undo the rounding of a 32-bit float, such as -999.9000244.
    digits = 15 if float(value).is_integer() else 7
    return pattern.fullmatch(f"{value:.{digits}g}") is not None


def _suspects(column: Distribution, unit: float) -> list[_Suspect]:
    """The most codes at both ends that stand apart from the values between them.

    The ends are judged together, since a code at one widens the range by which the other is judged.
    """
    values = column.values
    counts = column.weights / unit
    most_low = _n_leading_codes(values[values < 0])
    most_high = _n_leading_codes(values[values > 0][::-1])
    depths = product(range(most_low + 1), range(most_high + 1))
    for n_low, n_high in sorted(depths, key=sum, reverse=True)[:-1]:
        stop = len(values) - n_high
        if stop - n_low < 2 or counts[n_low:stop].sum() < _MIN_OTHER_ROWS:
            continue
        low = _apart_below(values[:stop], counts[:stop], n_low)
        high = _apart_above(values[n_low:], counts[n_low:], n_high)
        if len(low) == n_low and len(high) == n_high:
            return low + high
    return []


def _n_leading_codes(values: FloatVector) -> int:
    return len(list(takewhile(is_conventional, values[:_MAX_CODES_AT_AN_END].tolist())))


def _apart_below(values: FloatVector, counts: FloatVector, n_codes: int) -> list[_Suspect]:
    """The lowest `n_codes` values as suspects, or none if they run on from the others."""
    codes = values[:n_codes]
    others = values[n_codes:]
    if not _has_evidence(codes, counts[:n_codes]):
        return []
    gap = others[0] - codes[-1]
    spread = others[-1] - others[0]
    n_rows = counts[:n_codes].max()
    is_ruled_out = bool(others[0] >= 0)
    if not is_ruled_out:
        is_apart = _is_beyond_tail(gap, spread, n_rows)
    else:
        usual_step = np.median(np.diff(others[: _N_NEIGHBOURS + 1]))
        is_heap = _is_heap(n_rows, counts[n_codes:])
        least_gap = max(2, min(2 * usual_step, 9))
        # One skipped step may be chance, if a thin tail of small negative numbers follows it.
        n_small = sum(_matches(_EVERYDAY_CODES, code) for code in codes.tolist())
        may_run_on = n_small > 0 and gap <= least_gap and not is_heap
        is_apart = (gap >= least_gap or is_heap) and not (may_run_on and n_small > 1)
        is_ruled_out = not may_run_on
    if not is_apart:
        return []
    return [_Suspect(code, is_ruled_out, _is_far(-code, -others[::-1])) for code in codes.tolist()]


def _apart_above(values: FloatVector, counts: FloatVector, n_codes: int) -> list[_Suspect]:
    """The highest `n_codes` values as suspects, or none if they run on from the others."""
    stop = len(values) - n_codes
    codes = values[stop:]
    others = values[:stop]
    if not _has_evidence(codes, counts[stop:]):
        return []
    spread = others[-1] - others[0]
    if not _is_beyond_tail(codes[0] - others[-1], spread, counts[stop:].max()):
        return []
    return [_Suspect(code, False, _is_far(code, others)) for code in codes.tolist()]


def _has_evidence(codes: FloatVector, counts: FloatVector) -> bool:
    return any(map(is_strong_code, codes.tolist())) or bool(counts.max(initial=0) >= 2)


def _is_beyond_tail(gap: float, spread: float, n_rows: float) -> bool:
    """Whether the gap to a code is as wide as the others' range, or half that for a heap."""
    return bool(gap > 2 and gap >= (spread / 2 if n_rows >= _HEAP_ROWS else spread))


def _is_far(code: float, others: FloatVector) -> bool:
    """Whether a code lies a range above the others, or up to ten if their upper tail is long."""
    middle = np.median(others)
    skew = (others[-1] - middle) / (middle - others[0])
    n_ranges = np.clip(skew, 1, _MAX_TAIL_RANGES)
    return bool(code - others[-1] >= n_ranges * (others[-1] - others[0]))


def _is_heap(n_rows: float, other_counts: FloatVector) -> bool:
    """Whether a value has far more rows than the next ones of a column with many values."""
    least = max(_HEAP_ROWS, _HEAP_RATIO * other_counts[:_N_NEIGHBOURS].max())
    return bool(len(other_counts) > _MIN_VALUES_BESIDE_HEAP and n_rows >= least)
