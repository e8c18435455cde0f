"""Notice values such as -99, 999 and 9999-12-31 that probably stand for a gap."""

import re
from typing import Any

import numpy as np

from hetmix.table._errors import count, quote
from hetmix.table._types import FloatVector

_CODES = re.compile(r"-(1|7|8|9|9+[789](\.9+)?|77+|88+)|9+[789](\.9+)?|777+|888+")
_LEAST_ROWS = 5
# What spreadsheets and databases write for "no date" or "not yet".
_NO_DATES = ["0001-01-01", "1753-01-01", "1800-01-01", "1899-12-30", "1899-12-31", "1900-01-01"]
_NO_DATES += ["1970-01-01", "2099-12-31", "2999-12-31", "9999-01-01", "9999-09-09", "9999-12-31"]
_DAY = 86_400


def sentinel_warning(name: str, numbers: Any, is_part: bool = False) -> str | None:
    """A warning if the least or the greatest value is such a code, far from all the others."""
    found, rest = list[float](), np.asarray(numbers)
    while len(rest) >= _LEAST_ROWS:
        ends = [end for end in (np.fmin.reduce(rest), np.fmax.reduce(rest)) if _is_code(end)]
        if not ends or len(found) > 6:
            break
        found += ends
        rest = rest[~np.isnan(rest) & ~np.isin(rest, ends)]
        # A 98 below the 999 may be a real value, so each depth is tried.
        if codes := [code for code in dict.fromkeys(found) if _is_far(code, rest)]:
            rows = _rows(np.isin(numbers, codes).sum(), is_part)
            shown = ", ".join(f"{code:.15g}" for code in sorted(codes))
            return (
                f"Column {quote(name)} holds {shown} in {rows}, far from its other "
                "values. This is kept as a number. If it stands for a gap, list it under the "
                f'schema\'s missing key, or pass --missing "{name}={codes[0]:.15g}".'
            )
    return None


def date_sentinel_warning(name: str, seconds: FloatVector, is_part: bool = False) -> str | None:
    """A warning if such a day lies at least ten years from all the other dates."""
    codes, days = np.array(_NO_DATES, "datetime64[D]").astype(float), seconds // _DAY
    is_code = np.isin(days, codes)
    rest = days[~is_code & ~np.isnan(days)]
    if not is_code.any() or len(rest) < _LEAST_ROWS - 1:
        return None
    far = days[is_code & (np.maximum(rest.min() - days, days - rest.max()) > 3652)]
    if len(far) == 0:
        return None
    shown = [text for text, code in zip(_NO_DATES, codes, strict=True) if code in far]
    return (
        f"Column {quote(name)} holds {', '.join(shown)} in {_rows(len(far), is_part)}, far from "
        "its other dates. This is kept as a date. If it stands for a gap, list it under the "
        f'schema\'s missing key, or pass --missing "{name}={shown[0]}".'
    )


def _rows(n_rows: int, is_part: bool) -> str:
    """`is_part` if only some of the column's rows were counted."""
    return "at least " * is_part + count(n_rows, "row")


def _is_code(value: float) -> bool:
    return _CODES.fullmatch(f"{value:.15g}") is not None


def _is_far(code: float, rest: FloatVector) -> bool:
    if len(rest) < _LEAST_ROWS - 1:
        return False
    low, high = rest.min(), rest.max()
    distance = max(low - code, code - high)
    # In a column that is otherwise never negative, -99 is out of place at any distance.
    return bool((code <= -77 and low >= 0) or (distance > high - low and distance > 2))
