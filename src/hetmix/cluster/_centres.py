"""Describe clusters' centres in the user's own columns."""

from dataclasses import dataclass

import numpy as np

from hetmix._table import Column, Table
from hetmix._utils import MISSING, IntVector


@dataclass(frozen=True)
class CentreSums:
    """By column and cluster: the weight of each level, or of a number and its weighted sum."""

    sums: dict[str, np.ndarray]

    @classmethod
    def of(cls, table: Table, labels: IntVector, n_clusters: int) -> "CentreSums":
        sums = {}
        for column in table.columns:
            values, are_missing = table[column.name], table.is_missing(column.name)
            weights = table.row_weights() * ~are_missing
            if column.has_numbers:
                offsets = np.where(are_missing, 0, values - column.mean)
                parts = [np.bincount(labels, w, n_clusters) for w in (weights, weights * offsets)]
                sums[column.name] = np.array(parts)
            elif column.has_levels:
                n_levels = max(len(column.levels), 1)
                cells = labels * n_levels + np.maximum(values, 0)
                counts = np.bincount(cells, weights * (values >= 0), n_clusters * n_levels)
                sums[column.name] = counts.reshape(n_clusters, n_levels)
        return cls(sums)

    def merge(self, other: "CentreSums") -> "CentreSums":
        return CentreSums({name: part + other.sums[name] for name, part in self.sums.items()})

    def centres(self, columns: tuple[Column, ...]) -> dict[str, np.ndarray]:
        """Means of numbers, medians of ranks and modes of nominal levels; missing where all are."""
        return {c.name: _centre(c, self.sums[c.name]) for c in columns if c.name in self.sums}


def _centre(column: Column, sums: np.ndarray) -> np.ndarray:
    if column.has_numbers:
        return np.asarray(column.mean + sums[1] / np.where(sums[0] > 0, sums[0], np.nan))
    totals = sums.sum(1, keepdims=True)
    scores = np.cumsum(sums, axis=1) >= totals / 2 if column.has_ranks else sums
    return np.where(totals[:, 0] > 0, scores.argmax(1), MISSING)
