"""Encode a table for the prototype methods' kernels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hetmix._table import Column, Table
from hetmix._utils import MISSING, FloatMatrix, FloatVector, IntMatrix, IntVector

# Each nominal column's slots start with one for an unseen level and one for a missing value.
_EXTRA_SLOTS = 2


@dataclass(frozen=True)
class PrototypeRows:
    """Encoded rows. `numbers` and the slots in `cells` have one matrix column per table row."""

    numbers: FloatMatrix
    cells: IntMatrix
    weights: FloatVector

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, rows: IntVector) -> "PrototypeRows":
        return PrototypeRows(
            self.numbers.take(rows, 1), self.cells.take(rows, 1), self.weights[rows]
        )


@dataclass(frozen=True)
class Coding:
    """The encoding of a table: standardised numbers and ordinal ranks, then nominal slots.

    The real levels of nominal column j have the slots from `levels[j, 0]` up to `levels[j, 1]`.
    """

    numeric: tuple[Column, ...]
    nominal: tuple[Column, ...]
    levels: IntMatrix

    @classmethod
    def of(cls, columns: Sequence[Column]) -> "Coding":
        nominal = tuple(column for column in columns if column.is_nominal)
        sizes = np.array([max(len(column.levels), 1) for column in nominal], dtype=np.int64)
        ends = np.cumsum(sizes + _EXTRA_SLOTS)
        numeric = tuple(column for column in columns if not column.is_nominal)
        return cls(numeric, nominal, np.column_stack([ends - sizes, ends]))

    @property
    def names(self) -> list[str]:
        return [column.name for column in (*self.numeric, *self.nominal)]

    @property
    def n_slots(self) -> int:
        return int(self.levels.max(initial=0))

    @property
    def missing_slots(self) -> IntVector:
        return self.levels[:, 0] + MISSING

    def by_slot(self, by_column: FloatMatrix) -> FloatMatrix:
        """Repeat each nominal column's entry, along the last axis, for each of its slots."""
        return np.repeat(by_column, np.diff(self.levels[:, 1], prepend=0), axis=-1)

    def by_column(self, by_slot: FloatMatrix) -> FloatMatrix:
        """Sum over each nominal column's real levels, along the last axis."""
        starts = self.levels.ravel()[:-1]
        return np.add.reduceat(by_slot, starts, axis=-1)[..., ::2]

    def modes(self, counts: FloatMatrix) -> IntMatrix:
        """The slot of the most frequent level, by cluster and nominal column."""
        modes = np.empty((len(counts), len(self.nominal)), np.int64)
        for j, (first, end) in enumerate(self.levels.tolist()):
            modes[:, j] = counts[:, first:end].argmax(1) + first
        return modes

    def code(self, table: Table) -> PrototypeRows:
        numbers = np.empty((len(self.numeric), table.n_rows))
        for column, out in zip(self.numeric, numbers, strict=True):
            values = table[column.name]
            if column.has_levels:  # an unseen level has no rank
                out[:] = np.where(values < 0, np.nan, values)
            else:
                origin, unit = _origin_and_unit(column)
                np.divide(np.subtract(values, origin, out=out), unit, out=out)
        cells = np.empty((len(self.nominal), table.n_rows), np.int32)
        for j, column in enumerate(self.nominal):
            np.add(table[column.name], int(self.levels[j, 0]), out=cells[j])
        return PrototypeRows(numbers, cells.view(np.uint32), np.array(table.row_weights()))

    def decode(self, moments: np.ndarray, counts: FloatMatrix) -> dict[str, np.ndarray]:
        """Clusters' means and modes in the table's own codes and units; missing where all are."""
        centres = {}
        means = moments[..., 1] / np.where(moments[..., 0] > 0, moments[..., 0], np.nan)
        for column, mean in zip(self.numeric, means.T, strict=True):
            if column.has_levels:
                centres[column.name] = np.nan_to_num(np.round(mean), nan=MISSING).astype(np.int64)
            else:
                origin, unit = _origin_and_unit(column)
                centres[column.name] = np.clip(origin + unit * mean, column.low, column.high)
        codes = self.modes(counts) - self.levels[:, 0]
        codes[self.by_column(counts) == 0] = MISSING
        return centres | {column.name: codes[:, j] for j, column in enumerate(self.nominal)}


def _origin_and_unit(column: Column) -> tuple[float, float]:
    return column.mean, column.sd if column.high > column.low else 1.0
