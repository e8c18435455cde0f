"""Group rows by their unit, and reduce a column within each group."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetmix._utils import FloatVector, IntVector


@dataclass(frozen=True)
class Grouping:
    """Row i belongs to the unit `labels[codes[i]]`. Rows without a unit share a null label."""

    codes: IntVector
    labels: pa.Array

    @classmethod
    def of(cls, cells: pa.ChunkedArray) -> Self:
        if not pa.types.is_dictionary(cells.type):
            # Encoding gives all chunks one dictionary, so they are joined without a second hashing.
            chunks = pc.dictionary_encode(cells, null_encoding="encode").chunks
            indices = [chunk.indices.to_numpy() for chunk in chunks]
            codes = np.concatenate([np.empty(0, np.intp), *indices])
            return cls(codes, chunks[-1].dictionary if chunks else pa.array([], cells.type))
        encoded = cells.combine_chunks()
        labels = encoded.dictionary
        indices = encoded.indices.cast(pa.int64()).fill_null(len(labels))
        return cls(indices.to_numpy(), pa.concat_arrays([labels, pa.nulls(1, labels.type)]))

    @property
    def n_units(self) -> int:
        return len(self.labels)

    @cached_property
    def sizes(self) -> IntVector:
        return np.bincount(self.codes, minlength=self.n_units)

    def sum(self, values: Any) -> FloatVector:
        return np.asarray(np.bincount(self.codes, np.asarray(values), self.n_units))

    def min(self, values: Any) -> FloatVector:
        """Each unit's least value, or infinity if all are NaN."""
        return self._extreme(np.minimum, np.asarray(values), np.inf)

    def max(self, values: Any) -> FloatVector:
        """Each unit's greatest value, or minus infinity if all are NaN."""
        return self._extreme(np.maximum, np.asarray(values), -np.inf)

    def _extreme(self, choose: np.ufunc, values: FloatVector, start: float) -> FloatVector:
        is_missing = np.isnan(values)
        if is_missing.any():
            values = np.where(is_missing, start, values)
        extremes = np.full(self.n_units, start)
        choose.at(extremes, self.codes, values)
        return extremes

    def level_counts(self, levels: Any, n_levels: int) -> np.ndarray:
        """How often each unit has each level from 0, in shape (n_levels, n_units)."""
        places = self.codes * n_levels
        places += np.asarray(levels)
        counts = np.bincount(places, minlength=self.n_units * n_levels)
        return counts.reshape(self.n_units, n_levels).T

    def last(self, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        """Each unit's last cell that is not null."""
        rows = np.flatnonzero(np.asarray(cells.is_valid()))
        last_rows = np.full(self.n_units, -1)
        np.maximum.at(last_rows, self.codes[rows], rows)
        return cells.take(pa.array(last_rows, mask=last_rows < 0))

    def differs(self, cells: pa.ChunkedArray, by_unit: pa.ChunkedArray) -> FloatVector:
        """How many of each unit's cells are neither null nor equal to its entry in `by_unit`."""
        if cells.null_count == len(cells):
            return np.zeros(self.n_units)
        return self.sum(pc.not_equal(cells, by_unit.take(self.codes)).fill_null(False))
