"""Per-cluster sums of the table's original columns."""

from dataclasses import dataclass

import numpy as np

from hetmix._stream import merge_all
from hetmix._table import Column, Table
from hetmix._utils import MISSING, UNSEEN, FloatMatrix, FloatVector, IntVector, in_threads, spans

# Rows summed by one thread at a time.
_CHUNK = 65_536


@dataclass(frozen=True)
class Tally:
    """The clusters' weights and, for each column, a matrix with a line for each cluster.

    For levels it holds the weight of each level. For a number it holds the weight of the rows
    that have one, and the weighted sum of their z-scores.
    """

    sizes: FloatVector
    sums: dict[str, FloatMatrix]

    @classmethod
    def of(cls, table: Table, labels: IntVector, k: int) -> "Tally":
        if table.n_rows > _CHUNK:
            pieces = spans(table.n_rows, _CHUNK)
            return merge_all(
                in_threads(lambda rows: cls.of(table.take(rows), labels[rows], k), pieces)
            )
        sizes = np.bincount(labels, table.weights, k) * 1.0
        sums = {}
        for column in table.columns:
            values = table[column.name]
            if column.has_numbers:
                scores = (values - column.mean) / (column.sd or 1)
                present: FloatVector = sizes
                are_missing = np.isnan(scores)
                if are_missing.any():
                    scores[are_missing] = 0
                    present = np.bincount(labels, table.row_weights() * ~are_missing, k)
                scores = scores if table.weights is None else scores * table.weights
                sums[column.name] = np.array([present, np.bincount(labels, scores, k)]).T
            elif column.has_levels:
                n_slots = max(len(column.levels), 1) - UNSEEN
                counts = np.bincount(
                    labels * n_slots + (values - UNSEEN), table.weights, k * n_slots
                )
                sums[column.name] = counts.reshape(k, n_slots)[:, -UNSEEN:] * 1.0
        return cls(sizes, sums)

    def merge(self, other: "Tally") -> "Tally":
        sums = {name: part + other.sums[name] for name, part in self.sums.items()}
        return Tally(self.sizes + other.sizes, sums)

    def centres(self, columns: tuple[Column, ...]) -> dict[str, np.ndarray]:
        return {c.name: typical(c, self.sums[c.name]) for c in columns if c.name in self.sums}


def typical(column: Column, sums: FloatMatrix) -> np.ndarray:
    """Means of numbers, medians of ranks and modes of nominal levels; missing where all are."""
    if column.has_numbers:
        scores = sums[:, 1] / np.where(sums[:, 0] > 0, sums[:, 0], np.nan)
        return np.asarray(column.mean + (column.sd or 1) * scores)
    totals = sums.sum(1, keepdims=True)
    scores = np.cumsum(sums, axis=1) >= totals / 2 if column.has_ranks else sums
    return np.where(totals[:, 0] > 0, scores.argmax(1), MISSING)
