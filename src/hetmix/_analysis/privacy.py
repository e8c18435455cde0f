"""Say values as a shared report may: in the user's units, and with rare levels pooled."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hetmix._parse import label_key, separator_of, split_tags
from hetmix._schema import may_be_personal, personal_labels
from hetmix._table import MIN_PEOPLE, Column, Table, may_be_counted, n_people
from hetmix._utils import MISSING, BoolArray, FloatVector, IntVector

_LONGEST_LABEL = 80
# From this size, a number could be somebody's own, and is rounded to three figures.
_LONG_NUMBER = 1e8


def has_enough_people(table: Table, *rows: Any) -> bool:
    """Whether each mask, or each set of weights, covers enough people to be described."""
    return all(n_people(table, mask) >= MIN_PEOPLE for mask in rows)


def is_shared_flag(table: Table, holders: BoolArray, known: BoolArray) -> bool:
    """Whether enough people have a trait, and either enough lack it or none do."""
    n_without = n_people(table, known & ~holders)
    return has_enough_people(table, known & holders) and not 0 < n_without < MIN_PEOPLE


def tags_may_be_shown(table: Table, name: str, tags: Sequence[str]) -> BoolArray:
    """For each of some tags, whether enough people share it and it names none of them."""
    if not tags or personal_labels(name, tags):
        return np.zeros(len(tags), bool)
    cells, counts = table.labels[name], table.row_weights() > 0
    separator = separator_of(texts := list(map(str, cells.values)))
    keys = [set(map(label_key, split_tags(text, separator))) for text in texts] + [set()]
    holders = (np.array([label_key(tag) in own for own in keys])[cells.codes] for tag in tags)
    are_shared = np.array(
        [is_shared_flag(table, rows, counts & (cells.codes >= 0)) for rows in holders]
    )
    return np.asarray(are_shared & [not may_be_personal(tag) for tag in tags])


@dataclass(frozen=True)
class Pooled:
    """A column of levels with its rare ones in one pool, and its missing values last."""

    codes: IntVector
    names: list[str]
    n_named: int

    @classmethod
    def of(cls, table: Table, column: Column, most: int | None = None) -> "Pooled":
        codes = table[column.name]
        sizes = np.bincount(codes[codes >= 0], minlength=len(column.levels))
        named = np.flatnonzero(may_be_counted(table, column))
        named = np.sort(named[np.argsort(-sizes[named], kind="stable")[:most]])
        slots = np.full(len(column.levels) + 2, len(named))
        slots[named], slots[MISSING] = np.arange(len(named)), len(named) + 1
        names = [str(column.levels[code]) for code in named]
        names = [n if len(n) <= _LONGEST_LABEL else n[: _LONGEST_LABEL - 1] + "…" for n in names]
        others = "(other levels)" if names else "(not shown)"
        return cls(slots[codes], [*names, others, "(missing)"], len(named))

    def shares(self, weights: FloatVector) -> FloatVector:
        return np.bincount(self.codes, weights, len(self.names)) / max(weights.sum(), 1e-300)


def shown_numbers(column: Column, values: Iterable[float]) -> list[str]:
    """Values to be read side by side: with equal decimals, about three figures of the spread."""
    values = list(values)
    if column.is_time_of_day or column.dtype.startswith("timedelta"):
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


def _on_a_clock(seconds: float, is_time_of_day: bool) -> str:
    if is_time_of_day:
        return "{:02}:{:02}".format(*divmod(round(seconds / 60) % 1440, 60))
    minutes, rest = divmod(round(abs(seconds), 1), 60)
    clock = f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{rest:04.1f}".removesuffix(".0")
    return f"−{clock}" if seconds < 0 else clock
