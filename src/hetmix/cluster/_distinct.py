"""Which columns vary, and whether enough rows differ to fill the clusters."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hetmix._table import Column, Table, TrainingData


def varying_weights(
    rows: TrainingData, columns: list[Column], given: Mapping[str, float] | None
) -> dict[str, float]:
    """The weight of each of the columns that is not constant."""
    names = [c.name for c in columns if np.count_nonzero(rows.distributions[c.name].weights) > 1]
    weights = rows.layout.weights(given)
    return {name: float(weights.get(name, 1)) for name in names}


@dataclass(frozen=True)
class DistinctRows:
    """The first rows of positive weight that differ in the columns `names`, up to `most`."""

    table: Table
    names: tuple[str, ...]
    most: int

    @classmethod
    def of(cls, table: Table, names: tuple[str, ...], most: int) -> "DistinctRows":
        counted = np.flatnonzero(table.row_weights())
        for rows in (counted[: 8 * most], counted):  # the first few are usually enough
            values = np.array([table[name][rows] for name in names], np.float64) + 0.0
            values[np.isnan(values)] = np.inf
            hashes = pd.util.hash_array(values.ravel()).reshape(len(names), len(rows))
            keys = np.arange(1, 2 * len(names), 2, dtype=np.uint64) @ hashes
            first = np.unique(keys, return_index=True)[1]
            if len(first) >= most:
                break
        return cls(table.take(rows[np.sort(first)[:most]]).trimmed(), names, most)

    def merge(self, other: "DistinctRows") -> "DistinctRows":
        if self.table.n_rows == self.most:
            return self
        return DistinctRows.of(self.table.append(other.table), self.names, self.most)
