"""The cost of a row in each cluster, and the cluster sums from which prototypes are updated."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hetmix._stream import merge_all
from hetmix._utils import FloatMatrix, FloatVector, IntVector, in_threads, spans
from hetmix.cluster._prototypes.coding import PrototypeRows
from hetmix.cluster._prototypes.kernels import add_rows, fill_costs, take_least

# Rows taken by one thread at a time.
_CHUNK = 65_536
# A chunk is processed in tiles of this many rows, which fit the cache.
_TILE = 4096


@dataclass(frozen=True)
class Prototypes:
    """All prototype methods in one form. The cost of a row in cluster c is

        offsets[c] + Σ_j factors[c, j] (x_j - means[c, j])² + Σ_j slot_costs[c, slot_j]

    with `missing_costs[c, j]` in place of a missing number's term. If `soft_share` is positive,
    the sum s_c over the numbers is replaced by soft_share · (1 - softmax(-s / 2)_c). `penalty` is
    the part of the objective that belongs to no row.
    """

    means: FloatMatrix
    factors: FloatMatrix
    missing_costs: FloatMatrix
    slot_costs: FloatMatrix
    offsets: FloatVector
    soft_share: float = 0.0
    penalty: float = 0.0

    def __len__(self) -> int:
        return len(self.offsets)

    def is_close(self, other: "Prototypes") -> bool:
        pairs = zip(self._arrays, other._arrays, strict=True)
        return all((np.abs(first - second) <= 1e-13).all() for first, second in pairs)

    def costs(self, rows: PrototypeRows) -> FloatMatrix:
        """The cost of each row in each cluster, of shape (n_clusters, n_rows)."""
        out = np.empty((len(self), len(rows)))
        for span in spans(len(rows), _TILE):
            out[:, span] = self._tile(rows, span)
        return out

    def labels(self, rows: PrototypeRows) -> IntVector:
        def label(chunk: slice) -> list[IntVector]:
            return [labels for _, labels, _ in self.assign(rows, chunk)]

        chunks = in_threads(label, spans(len(rows), _CHUNK))
        return np.concatenate([np.empty(0, np.int64), *(tile for part in chunks for tile in part)])

    def assign(
        self, rows: PrototypeRows, chunk: slice
    ) -> Iterator[tuple[slice, IntVector, FloatVector]]:
        """Each tile of the chunk, with its rows' clusters and their costs there."""
        for start in range(chunk.start, chunk.stop, _TILE):
            span = slice(start, min(start + _TILE, chunk.stop))
            labels = np.empty(span.stop - start, np.int64)
            least = np.empty(span.stop - start)
            take_least(self._tile(rows, span), labels, least)
            yield span, labels, least

    @property
    def _arrays(self) -> tuple[FloatMatrix, FloatMatrix, FloatMatrix, FloatMatrix, FloatVector]:
        return self.means, self.factors, self.missing_costs, self.slot_costs, self.offsets

    def _tile(self, rows: PrototypeRows, span: slice) -> FloatMatrix:
        out = np.empty((len(self), span.stop - span.start))
        fill_costs(rows.numbers, rows.cells, span.start, *self._arrays, self.soft_share, out)
        return out


@dataclass(frozen=True)
class PrototypeSums:
    """Each cluster's total weight, moments of the numbers (see `add_rows`) and slot counts.

    `cost` is the weighted cost of all the rows.
    """

    sizes: FloatVector
    moments: np.ndarray
    counts: FloatMatrix
    cost: float = 0.0

    @classmethod
    def of(cls, rows: PrototypeRows, prototypes: Prototypes) -> "PrototypeSums":
        """The sums after assigning each row to its cheapest cluster."""

        def summarize(chunk: slice) -> PrototypeSums:
            sums = cls._zero(rows, *prototypes.slot_costs.shape)
            cost = 0.0
            for span, labels, least in prototypes.assign(rows, chunk):
                sums._add(rows, span, labels)
                cost += float(least @ rows.weights[span])
            return cls(sums.sizes, sums.moments, sums.counts, cost)

        return merge_all(in_threads(summarize, spans(len(rows), _CHUNK) or [slice(0, 0)]))

    @classmethod
    def of_all(cls, rows: PrototypeRows, n_slots: int) -> "PrototypeSums":
        """The sums of all rows as one cluster."""
        return cls.of_labels(rows, np.zeros(len(rows), np.int64), 1, n_slots)

    @classmethod
    def of_labels(
        cls, rows: PrototypeRows, labels: IntVector, n_clusters: int, n_slots: int
    ) -> "PrototypeSums":
        sums = cls._zero(rows, n_clusters, n_slots)
        sums._add(rows, slice(0, len(rows)), labels)
        return sums

    def merge(self, other: "PrototypeSums") -> "PrototypeSums":
        return PrototypeSums(
            self.sizes + other.sizes,
            self.moments + other.moments,
            self.counts + other.counts,
            self.cost + other.cost,
        )

    def take(self, clusters: IntVector) -> "PrototypeSums":
        return PrototypeSums(
            self.sizes[clusters], self.moments[clusters], self.counts[clusters], self.cost
        )

    @classmethod
    def _zero(cls, rows: PrototypeRows, n_clusters: int, n_slots: int) -> "PrototypeSums":
        moments = np.zeros((n_clusters, len(rows.numbers), 3))
        return cls(np.zeros(n_clusters), moments, np.zeros((n_clusters, n_slots)))

    def _add(self, rows: PrototypeRows, span: slice, labels: IntVector) -> None:
        weights = rows.weights[span]
        self.sizes[:] += np.bincount(labels, weights, len(self.sizes))
        add_rows(rows.numbers, rows.cells, span.start, weights, labels, self.moments, self.counts)
