"""Find values such as -99, 999 and 9999-12-31 that stand for a missing value.

A code has a telling spelling, and lies far from all other values of its column.
"""

import re
from collections.abc import Sequence
from itertools import takewhile

import numpy as np
import pyarrow as pa

from hetmix._parse import NUMBER, SPECIAL_MISSING, RawColumn, floats
from hetmix._stream import Distribution
from hetmix._utils import BoolArray, FloatVector, Level, listing, quote, warn

# One row is enough for these. The others may well be true values, so they must repeat.
_PLAIN_CODES = re.compile(r"-?99+(\.9+)?|-9\.9+|-9+[78]|-(77+|88+|100+|999\.25|32768)|99+[78]")
_OTHER_CODES = re.compile(r"-[1-9]|-(11+|66+|200)|9[78]?|77+|88+")
# What spreadsheets and databases write for "no date" or "not yet".
_NO_DATES = ["0001-01-01", "1753-01-01", "1800-01-01", "1899-12-30", "1899-12-31", "1900-01-01"]
_NO_DATES += ["1970-01-01", "2099-12-31", "2999-12-31", "9999-01-01", "9999-09-09", "9999-12-31"]
# What programs write for a missing label. "NA", "None" and "-" may be labels of their own.
_NO_LABELS = re.compile(
    r"\.|(?i:n/a|n\.a\.|<na>|#n/a|#(div/0|value|ref|num|null)!|#name\?)|NaN|nan|NaT|\\N"
)
_NUMBER = re.compile(NUMBER)
_MAX_LABELS = 1000
_DAY = 86_400
_NO_DAYS = np.array(_NO_DATES, "datetime64[D]").astype(float)
_TEN_YEARS = 3652 * _DAY
_MIN_OTHER_ROWS = 4
_MAX_CODES = 6
# Beyond a long tail, a code must lie up to this many ranges away. Nearer, it may be a cap.
_MAX_RANGES = 4


def may_hold_codes(raw: RawColumn) -> bool:
    """A quick look at the ends of a column of typed numbers or dates."""
    by_chunk = [_ends(floats(pa.chunked_array([chunk]))) for chunk in raw.array.chunks]
    ends = _ends(np.ravel(by_chunk))
    return not np.isinf(ends).any() and _has_code(ends, raw.kind == "date")


def codes_among(cells: FloatVector, *, are_dates: bool = False) -> list[Level]:
    """The codes in a column of numbers, or of seconds since 1970."""
    if not _has_code(_ends(cells), are_dates):
        return []
    return codes_in(Distribution.of(cells), are_dates=are_dates)


def codes_in(seen: Distribution, *, are_dates: bool = False, unit: float = 1.0) -> list[Level]:
    """The same from a column's distribution, in which one row weighs `unit`."""
    if len(seen.values) <= 2 or not _has_code(seen.values[[0, -1]].tolist(), are_dates):
        return []
    values, counts, found = seen.values, seen.weights / unit, list[float]()
    # A code at one end widens the range by which the other end is judged, so both are set aside.
    while len(values) > 2:
        n_low, n_high = (_n_like_codes(side, are_dates) for side in (values, values[::-1]))
        n_low = n_low if are_dates else min(n_low, int((values < 0).sum()))
        depths = [(low, high) for low in range(n_low + 1) for high in range(n_high + 1)]
        for low, high in sorted(depths[1:], key=sum):
            is_code = np.ones(len(values), bool)
            is_code[low : max(len(values) - high, 0)] = False
            if _are_codes(values, counts, is_code, are_dates):
                found += values[is_code].tolist()
                values, counts = values[~is_code], counts[~is_code]
                break
        else:
            break
    return [_as_level(code, are_dates) for code in sorted(found)]


def codes_among_labels(labels: Sequence[Level]) -> list[Level]:
    """Blanks, marks such as "." and "n/a", and numbers such as -99 where all else is words."""
    texts = [label for label in labels if isinstance(label, str)]
    blanks = [text for text in texts if not text.strip()]
    marks = [text for text in texts if len(text) < 12 and _NO_LABELS.fullmatch(text.strip())]
    if len(texts) > _MAX_LABELS:
        return [*blanks, *marks]
    rest = [text for text in texts if text not in blanks and text not in marks]
    dotted = [text for text in rest if text.startswith(".")]
    if len(dotted) < len(rest) and all(text.lower() in SPECIAL_MISSING for text in dotted):
        marks += dotted
    if not (numbers := [text for text in rest if _NUMBER.fullmatch(text.strip())]):
        return [*blanks, *marks]
    words = [text for text in rest if text not in (*numbers, *marks)]
    are_words = sum(any(map(str.isalnum, text)) for text in words) > 1
    has_digits = any(character.isdigit() for text in words for character in text)
    are_codes = (
        _fits(_PLAIN_CODES, value) if value > 0 and not has_digits else _is_negative_code(value)
        for value in map(float, numbers)
    )
    return [*blanks, *marks, *(numbers if are_words and all(are_codes) else ())]


def _is_negative_code(value: float) -> bool:
    return value < 0 and _looks_like_code(value, False)


def note_on_label_codes(name: str, codes: Sequence[Level]) -> str | None:
    """None if they are only blanks, which need no note."""
    if not (shown := [code for code in codes if str(code).strip()]):
        return None
    return (
        f"Among the labels of {quote(name)}, {listing(shown)} {'is' if len(shown) == 1 else 'are'} "
        f"taken as missing. --keep {quote(name)} (in a schema: keep) takes them as they are."
    )


def codes_in_target(codes: list[Level]) -> list[Level]:
    """Outcomes use a lone -1 for the worst of them, as days free of support do for a death."""
    return [] if codes == [-1] else codes


def without_new_codes(
    cells: FloatVector, name: str, low: float, mean: float, high: float, *, are_dates: bool = False
) -> FloatVector:
    """New cells, with NaN for codes. Each is judged by the fitted range, whatever its company."""
    if not high > low:
        return cells
    reach = _TEN_YEARS if are_dates else max(high - low, 2)
    if not are_dates and high - mean > 2 * (mean - low):
        reach *= _MAX_RANGES
    floor = low - reach if low < 0 or are_dates else -76
    far = np.unique(cells[(cells < floor) | (cells > high + reach)])
    codes = [
        value
        for value in far[np.isin(far // _DAY, _NO_DAYS) if are_dates else abs(far) < 1e15].tolist()
        if are_dates or (_fits(_PLAIN_CODES, value) and not 0 < value < 997)
    ]
    if codes:
        shown = ", ".join(str(_as_level(code, are_dates)) for code in codes)
        warn(
            f"Column {quote(name)} has {shown}, far outside the fitted range and so taken "
            "as missing."
        )
    return np.where(np.isin(cells, codes), np.nan, cells) if codes else cells


def note_on_codes(name: str, codes: Sequence[Level]) -> str:
    shown, verb = ", ".join(map(str, codes)), "is" if len(codes) == 1 else "are"
    return (
        f"In {quote(name)}, {shown} {verb} taken as missing, being far from its other values. "
        f"--keep {quote(name)} (in a schema: keep) takes them as they are."
    )


def _ends(cells: FloatVector) -> list[float]:
    return [end.reduce(cells, initial=np.nan) for end in (np.fmin, np.fmax)]


def _has_code(values: Sequence[float], are_dates: bool) -> bool:
    return any(_looks_like_code(value, are_dates) for value in values)


def _fits(pattern: re.Pattern[str], value: float) -> bool:
    # Seven digits undo the rounding of a 32-bit float, such as -999.9000244.
    return pattern.fullmatch(f"{value:.{15 if value.is_integer() else 7}g}") is not None


def _looks_like_code(value: float, is_date: bool) -> bool:
    if is_date:
        return bool(not np.isnan(value) and value // _DAY in _NO_DAYS)
    return _fits(_PLAIN_CODES, float(value)) or _fits(_OTHER_CODES, float(value))


def _n_like_codes(values: FloatVector, are_dates: bool) -> int:
    """How many values at the start look like codes."""
    firsts = values[:_MAX_CODES].tolist()
    return len(list(takewhile(lambda value: _looks_like_code(value, are_dates), firsts)))


def _are_codes(values: FloatVector, counts: FloatVector, is_code: BoolArray, dates: bool) -> bool:
    rest, sizes = values[~is_code], counts[~is_code]
    if len(rest) < 2 or sizes.sum() < _MIN_OTHER_ROWS:
        return False
    codes = values[is_code]
    if dates:
        return bool((np.maximum(rest[0] - codes, codes - rest[-1]) > _TEN_YEARS).all())
    has_plain = any(_fits(_PLAIN_CODES, code) for code in codes.tolist())
    if not has_plain and counts[is_code].max() < 2:
        return False
    if any(-7 < code < -1 for code in codes.tolist()) and -1 not in codes:
        return False
    n_negative = counts[is_code & (values < 0)].max(initial=0)
    return all(
        _is_out_of_place(code, n_negative, rest, sizes)
        if code < 0 <= rest[0]
        else _is_far(code, counts[values == code][0], rest, sizes)
        for code in codes.tolist()
    )


def _is_out_of_place(code: float, n_rows: float, rest: FloatVector, sizes: FloatVector) -> bool:
    """For a negative code in a column that is otherwise never negative."""
    if code <= -77:
        return n_rows >= 2 or "99" in str(code) or -code > rest[-1] - rest[0]
    if rest[0] - code > 2:
        return n_rows >= 2
    # -1 may be the lowest step of a scale, but not if it is a heap beside many small steps.
    return len(rest) > 20 and n_rows >= max(5, 3 * sizes[rest < rest[0] + 1].max())


def _is_far(code: float, n_rows: float, rest: FloatVector, sizes: FloatVector) -> bool:
    if code == -100 and rest[0] < -10:
        return False  # a total loss, in per cent
    if 0 < code < 997 and len(rest) < 8 and np.diff(rest).min() > 2:
        return False  # one of a few tiers
    if code < rest[0]:
        code, rest, sizes = -code, -rest[::-1], sizes[::-1]
    elif np.mean([f"{value:.15g}".endswith("9") for value in rest[-20:].tolist()]) > 0.6:
        return False  # prices
    median = rest[np.searchsorted(sizes.cumsum(), sizes.sum() / 2)]
    above, below = rest[-1] - median, median - rest[0]
    # Many rows at the highest value mark the end of a scale, beyond which there is no tail.
    is_bounded = sizes[-1] >= max(3, sizes.sum() / 50)
    n_ranges = 1 if is_bounded else min(above / below, _MAX_RANGES) if below else _MAX_RANGES
    distance = code - rest[-1]
    # Values lead up to a cap. Amounts that are mostly zero are too few to show that.
    if code >= 997 and n_rows >= 5 and below > 0 and distance >= (above + below) / 2:
        return True
    return bool(distance > 2 and distance >= max(n_ranges, 1) * (above + below))


def _as_level(code: float, is_date: bool) -> Level:
    if is_date:
        return str(np.datetime64(round(code * 1000) * 1000, "us").item()).removesuffix(" 00:00:00")
    return int(code) if code.is_integer() else code
