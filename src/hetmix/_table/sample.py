"""A uniform sample of rows that is the same however the table is cut into batches."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np

from hetmix._stream import Stream, collect
from hetmix._table.table import Table
from hetmix._utils import IntVector, random_keys


@dataclass(frozen=True)
class _Lowest:
    """The rows with the lowest random keys so far, in their own order."""

    table: Table
    keys: IntVector
    size: int

    @classmethod
    def of(cls, table: Table, keys: IntVector, size: int) -> "_Lowest":
        is_open = np.ones(table.n_rows, bool) if table.weights is None else table.weights > 0
        if table.n_rows > 4 * size:  # the keys are uniform, so most need no sorting
            is_low = is_open & (keys < np.uint64(2**64 * 2 * size // table.n_rows))
            is_open = is_low if np.count_nonzero(is_low) >= size else is_open
        if len(rows := np.flatnonzero(is_open)) > size:
            rows = np.sort(rows[np.argpartition(keys[rows], size)[:size]])
        return cls(table.take(rows).trimmed(), keys[rows], size)

    def merge(self, other: "_Lowest") -> "_Lowest":
        keys = np.concatenate([self.keys, other.keys])
        return _Lowest.of(self.table.append(other.table), keys, self.size)


def joined(tables: Stream[Table], part: Callable[[Table], Table]) -> Table:
    """`part` of each batch, end to end in memory."""
    return reduce(Table.append, collect(tables, part))


def row_numbers(table: Table) -> IntVector:
    return table.offset + np.arange(table.n_rows, dtype=np.int64)


def units_of(table: Table) -> IntVector:
    """A number that the rows of one group share, and no other row in any batch."""
    return row_numbers(table) if table.groups is None else table.groups


def sample_rows(tables: Stream[Table], size: int, seed: int) -> Table:
    """At most `size` rows of positive weight, drawn without replacement, with their weights."""

    def summarize(table: Table) -> _Lowest:
        return _Lowest.of(table, random_keys(row_numbers(table), seed), size)

    return tables.reduce(summarize).table
