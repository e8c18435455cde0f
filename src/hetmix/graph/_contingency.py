"""Contingency tables of many pairs of columns, a bounded number at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from hetmix._stream import RowCount, Stream
from hetmix._utils import FloatVector, IntVector, in_threads, run_in_threads, spans, track
from hetmix.graph._cells import CellCodes, CellTrees
from hetmix.graph._table_kernels import count_pairs, pearson_scores

# One pass over the rows fills up to about this many counts.
_COUNTS_AT_ONCE = 2**23
# The pairs are split into about this many tasks for the threads.
_N_PIECES = 16


@dataclass(frozen=True)
class PairTables:
    """The tables of columns `first[k]` and `second[k]`, each from `offsets[k]` in `counts`."""

    counts: FloatVector
    offsets: IntVector
    first: IntVector
    second: IntVector

    @classmethod
    def of(
        cls, batch: CellCodes, starts: IntVector, first: IntVector, second: IntVector
    ) -> "PairTables":
        sizes = np.diff(starts)
        bounds = np.append(0, np.cumsum(sizes[first] * sizes[second]))
        tables = cls(np.zeros(bounds[-1]), bounds[:-1], first, second)
        run_in_threads(
            lambda part: count_pairs(*part.arrays, starts, batch.codes, batch.weights),
            tables._pieces(),
        )
        return tables

    def merge(self, other: "PairTables") -> "PairTables":
        return replace(self, counts=self.counts + other.counts)

    @property
    def arrays(self) -> tuple[FloatVector, IntVector, IntVector, IntVector]:
        """The first four arguments of a kernel."""
        return self.counts, self.offsets, self.first, self.second

    def take(self, pairs: Any) -> "PairTables":
        return PairTables(self.counts, self.offsets[pairs], self.first[pairs], self.second[pairs])

    def apply(self, work: Callable[..., Any], *arguments: Any) -> Any:
        """A kernel's results for all pairs, end to end."""
        parts = in_threads(lambda part: work(*part.arrays, *arguments), self._pieces())
        return np.concatenate(list(parts))

    def _pieces(self) -> list["PairTables"]:
        n_pairs = len(self.first)
        return list(map(self.take, spans(n_pairs, max(n_pairs // _N_PIECES, 64)))) or [self]


@dataclass(frozen=True)
class Tabulator:
    """Counts pairs of columns over the rows."""

    batches: Stream[CellCodes]
    cells: CellTrees
    count: RowCount

    def shares(self, first: IntVector, second: IntVector) -> Iterator[PairTables]:
        """The pairs' tables, each adding up to 1, in as few passes as the memory bound allows."""
        sizes = np.diff(self.cells.starts)
        parts = self._parts(sizes[first] * sizes[second])
        for part in track(parts, "Comparing pairs of columns", len(parts)):
            yield self._shares(first[part], second[part])

    def likeliest_pairs(self, n_each: int) -> tuple[IntVector, IntVector]:
        """The pairs in which one column is among the other's `n_each` highest by Pearson's χ²."""
        starts = self.cells.starts
        shares = self.cells.shares
        n_columns = len(starts) - 1
        inverse = np.divide(1, shares, out=np.zeros_like(shares), where=shares > 0)
        scores = np.full((n_columns, n_columns), -np.inf, np.float32)
        bands = self._parts(np.diff(starts) * starts[:-1])
        for band in track(bands, "Screening pairs of columns", len(bands)):
            is_pair = np.tri(band.stop - band.start, n_columns, band.start - 1, bool)
            first, second = map(np.ascontiguousarray, np.nonzero(is_pair))
            tables = self._shares(first + band.start, second)
            pair_scores = tables.apply(pearson_scores, starts, inverse, self.count.effective * 1.0)
            scores[band][is_pair] = scores.T[band][is_pair] = pair_scores
        is_chosen = np.zeros(scores.shape, bool)
        for row, chosen in zip(scores, is_chosen, strict=True):
            chosen[np.argpartition(row, -n_each)[-n_each:]] = True
        first, second = np.nonzero(np.triu(is_chosen | is_chosen.T, 1))
        return first.copy(), second.copy()

    def _shares(self, first: IntVector, second: IntVector) -> PairTables:
        starts = self.cells.starts
        tables = self.batches.reduce(lambda batch: PairTables.of(batch, starts, first, second))
        tables.counts[:] *= 1 / self.count.total
        return tables

    def _parts(self, sizes: IntVector) -> list[slice]:
        """Slices of the items, each small enough for one pass over the rows.

        With few rows the slices are smaller, because a pass then costs less than the memory does.
        """
        most = min(_COUNTS_AT_ONCE, 1024 * max(self.count.n_rows, 1024))
        changes = np.flatnonzero(np.diff(np.cumsum(sizes) // most)) + 1
        return [slice(*ends) for ends in pairwise([0, *changes.tolist(), len(sizes)])]
