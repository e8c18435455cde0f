"""Exact nearest-neighbour search, which skips the tiles of rows that are certainly too far."""

from dataclasses import dataclass

import numpy as np

from hetmix._utils import FloatMatrix, FloatVector, IntMatrix, IntVector, in_threads, spans, track
from hetmix.metrics._kernels import TILE, keep_nearest
from hetmix.metrics._mixed_metric import BLOCK_ROWS, MixedMetric, TiledRows

# The column that splits some rows is chosen on about this many of them.
_SAMPLE_ROWS = 128


@dataclass(frozen=True)
class Index:
    """Rows in tiles of similar ones, with their `positions` in the table.

    `lows[column, tile]` and `highs` bound a tile's values. With a missing value, they are infinite.
    """

    mixed_metric: MixedMetric
    others: TiledRows
    positions: IntVector
    lows: FloatMatrix
    highs: FloatMatrix

    @classmethod
    def of(cls, mixed_metric: MixedMetric, values: FloatMatrix) -> "Index":
        order = _kd_order(values, mixed_metric.caps)
        values = values[order]
        starts = np.arange(0, len(values), TILE)
        lows = np.minimum.reduceat(values, starts)
        highs = np.maximum.reduceat(values, starts)
        lows[np.isnan(lows)] = -np.inf
        highs[np.isnan(highs)] = np.inf
        return cls(mixed_metric, TiledRows.of(values), order, lows.T.copy(), highs.T.copy())

    def nearest(
        self, values: FloatMatrix, n: int, *, exclude_self: bool
    ) -> tuple[FloatMatrix, IntMatrix]:
        """The distances and positions of each row's `n` nearest neighbours.

        With `exclude_self`, `values` are the indexed rows, and none is its own neighbour.
        """
        mixed_metric = self.mixed_metric
        others = self.others
        distances = np.empty((len(values), n))
        indices = np.empty((len(values), n), np.int64)
        # Similar rows need the same tiles, and so share them in the cache.
        order = self.positions if exclude_self else _kd_order(values, mixed_metric.caps)
        tiles = (others.tiles, others.has_missing, self.lows, self.highs, self.positions)
        metric = (mixed_metric.caps, mixed_metric.weights, mixed_metric.metric == "heom")

        def search(piece: slice) -> None:
            rows = order[piece]
            near_distances = np.full((len(rows), n), np.inf)
            neighbours = np.zeros((len(rows), n), np.int64)
            excluded = rows if exclude_self else np.full(len(rows), -1)
            keep_nearest(values[rows], excluded, *tiles, *metric, near_distances, neighbours)
            ranks = np.lexsort((neighbours, near_distances))
            distances[rows] = np.take_along_axis(near_distances, ranks, 1)
            indices[rows] = np.take_along_axis(neighbours, ranks, 1)

        pieces = spans(len(values), BLOCK_ROWS)
        searches = in_threads(search, pieces, worth=others.n_rows > 1000)
        list(track(searches, "Finding neighbours", len(pieces)))
        return distances, indices


def _kd_order(values: FloatMatrix, caps: FloatVector) -> IntVector:
    """The order of a k-d tree whose leaves are tiles."""
    order = np.arange(len(values))
    waiting = [(0, len(values))]
    while waiting:
        start, stop = waiting.pop()
        if stop - start <= TILE:
            continue
        rows = order[start:stop]
        half = -(-(stop - start) // TILE) // 2 * TILE
        sample = np.sort(values[rows[:: len(rows) // _SAMPLE_ROWS]], axis=0)
        # The best cut leaves the rows, on average, farthest from the other side.
        apart = np.minimum(np.abs(sample - sample[len(sample) * half // len(rows)]), caps)
        column = np.nan_to_num(apart).sum(0).argmax()
        rows[:] = rows[np.argpartition(values[rows, column], half)]
        waiting += [(start, start + half), (start + half, stop)]
    return order
