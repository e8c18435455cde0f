"""A column's values in its own units."""

from collections.abc import Iterable

import numpy as np

from hetmix._table import Column

# From this size, a number could be somebody's identifier, and is rounded to three figures.
_LONG_NUMBER = 1e8


def format_values(column: Column, values: Iterable[float]) -> list[str]:
    """Values to be read side by side: with equal decimals, about three figures of the spread."""
    values = list(values)
    if column.is_time_of_day or is_duration(column):
        return [_on_a_clock(value, column.is_time_of_day) for value in values]
    if column.is_date:
        return [str(np.datetime64(round(v), "s").astype("datetime64[D]")) for v in values]
    values = [float(f"{value:.3g}") if abs(value) >= _LONG_NUMBER else value for value in values]
    least = min((abs(value) for value in values if value), default=np.inf)
    size = max(min(column.sd or np.inf, least), column.sd / 100)
    digits = int(max(1 - np.floor(np.log10(size)) + (size >= 10), 0)) if size < np.inf else 0
    if digits > 6 or max(map(abs, values)) >= 1e15:
        return [f"{value:.3g}" for value in values]
    while digits and all(round(v, digits) == round(v, digits - 1) for v in values):
        digits -= 1
    is_year = column.low > 1000 and column.high < 2300
    return [f"{value:z{'' if is_year else ','}.{digits}f}".replace("-", "−") for value in values]


def is_duration(column: Column) -> bool:
    return column.dtype.startswith("timedelta")


def format_exactly(column: Column | None, value: float) -> str:
    """A round value or a common one, such as a cut, with all its digits."""
    if column is not None and (column.is_date or is_duration(column)):
        return format_values(column, [value])[0]
    is_year = column is not None and column.low > 1000 and column.high < 2300
    digits = 3 if abs(value) >= _LONG_NUMBER else 7  # single precision has no more
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:z{'' if is_year else ','}.12g}".replace("-", "−")


def _on_a_clock(seconds: float, is_time_of_day: bool) -> str:
    if is_time_of_day:
        return "{:02}:{:02}".format(*divmod(round(seconds / 60) % 1440, 60))
    minutes, rest = divmod(round(abs(seconds), 1), 60)
    clock = f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{rest:04.1f}".removesuffix(".0")
    return f"−{clock}" if seconds < 0 else clock
