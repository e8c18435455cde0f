"""Say how new rows differ from those that a model was fitted on."""

from dataclasses import dataclass

import numpy as np

from hetmix._table.table import Column, Table
from hetmix._utils import MISSING, UNSEEN, Level, count, listing, quote

# A value is far out when it lies beyond the fitted range by this share of that range.
_MARGIN = 0.25
# Below this many rows, a mean or a share of missing values says little about a population.
_ENOUGH_ROWS = 30
_MAX_LEVELS = 1000


@dataclass(frozen=True)
class _Change:
    """`n_odd` counts unseen levels or far values. `shift` sums the others less the fitted mean."""

    n_missing: int
    n_odd: int = 0
    shift: float = 0.0
    unseen: tuple[Level, ...] = ()

    @classmethod
    def of(cls, table: Table, column: Column) -> "_Change":
        values = table[column.name]
        if column.has_levels:
            n_missing = int(np.count_nonzero(values == MISSING))
            if values.min(initial=0) != UNSEEN:
                return cls(n_missing)
            cells = table.labels[column.name]
            rows = values == UNSEEN
            levels = (cells.values[code] for code in np.unique(cells.codes[rows])[:_MAX_LEVELS])
            return cls(n_missing, int(rows.sum()), unseen=tuple(levels))
        is_missing = table.is_missing(column.name)
        n_missing = int(np.count_nonzero(is_missing))
        if not (column.has_numbers and column.high > column.low):
            return cls(n_missing)
        values = values[~is_missing] if n_missing else values
        span = column.high - column.low
        # A small count may well be one or two larger than any so far.
        is_count = span <= 8 and column.low in (0, 1) and span == round(span) > 1
        margin = 2 if is_count else _MARGIN * span
        # A long tail goes on beyond whatever was seen of it.
        is_skewed = column.high - column.mean > 3 * (column.mean - column.low) and not is_count
        low, high = column.low - margin, column.high + (2 * span if is_skewed else margin)
        n_present = len(values)
        if n_present and (values.min() < low or values.max() > high):
            values = values[(low <= values) & (values <= high)]
        with np.errstate(over="ignore", invalid="ignore"):
            shift = float(values.sum() - len(values) * np.float64(column.mean))
        return cls(n_missing, n_present - len(values), shift if np.isfinite(shift) else 0.0)

    def merge(self, other: "_Change") -> "_Change":
        unseen = tuple(dict.fromkeys(self.unseen + other.unseen))[:_MAX_LEVELS]
        n_missing = self.n_missing + other.n_missing
        n_odd = self.n_odd + other.n_odd
        return _Change(n_missing, n_odd, self.shift + other.shift, unseen)


@dataclass(frozen=True)
class Drift:
    columns: tuple[Column, ...]
    n_rows: int
    changes: tuple[_Change, ...]

    @classmethod
    def of(cls, table: Table) -> "Drift":
        return cls(table.columns, table.n_rows, tuple(_Change.of(table, c) for c in table.columns))

    def merge(self, other: "Drift") -> "Drift":
        changes = tuple(map(_Change.merge, self.changes, other.changes))
        return Drift(self.columns, self.n_rows + other.n_rows, changes)

    def warnings(self) -> list[str]:
        """One sentence for each way in which a column has changed."""
        return [
            f"Column {quote(column.name)} {problem}"
            for column, change in zip(self.columns, self.changes, strict=True)
            for check in (_unseen if column.has_levels else _moved, _emptied)
            if (problem := check(column, change, self.n_rows))
        ]


def _unseen(column: Column, change: _Change, n_rows: int) -> str | None:
    if not change.n_odd:
        return None
    levels = listing(change.unseen) + " or more" * (len(change.unseen) == _MAX_LEVELS)
    return (
        f"has unseen levels in {count(change.n_odd, 'row')}: {levels}. They count as none of the "
        "fitted levels."
    )


def _moved(column: Column, change: _Change, n_rows: int) -> str | None:
    if change.n_odd:
        low, high = _shown(column, column.low), _shown(column, column.high)
        return (
            f"has {count(change.n_odd, 'value')} far outside the fitted range, {low} to {high}. "
            "Check its units, or fit again."
        )
    n_values = n_rows - change.n_missing
    is_later = column.is_date and not column.is_time_of_day and change.shift > 0  # as expected
    if n_values >= _ENOUGH_ROWS and abs(change.shift) / n_values > column.sd and not is_later:
        return (
            f"has moved: its mean is {_shown(column, column.mean + change.shift / n_values)}, more "
            f"than a standard deviation from the fitted {_shown(column, column.mean)}."
        )
    return None


def _emptied(column: Column, change: _Change, n_rows: int) -> str | None:
    if n_rows < _ENOUGH_ROWS or (share := change.n_missing / n_rows) < column.missing_share + 0.3:
        return None
    return f"is missing in {share:.0%} of the rows, against {column.missing_share:.0%} in fitting."


def _shown(column: Column, value: float) -> str:
    if column.is_date:
        return str(np.datetime64(round(value), "s").astype("datetime64[D]"))
    return f"{value:,.6g}"
