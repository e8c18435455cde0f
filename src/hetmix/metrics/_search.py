"""Find each row's nearest, passing over the tiles of rows that are certainly too far."""

from dataclasses import dataclass

import numpy as np

from hetmix._utils import FloatMatrix, FloatVector, IntMatrix, IntVector, in_threads, spans, track
from hetmix.metrics._kernels import TILE, keep_nearest
from hetmix.metrics._mixed_metric import BLOCK_ROWS, MixedMetric, Others

# The column that splits some rows is chosen on about this many of them.
_SAMPLE_ROWS = 128


@dataclass(frozen=True)
class Index:
    """Rows in tiles of similar ones, with their `positions` in the table.

    `lows[column, tile]` and `highs` bound a tile's values. With a missing value, they are infinite.
    """

    mixed_metric: MixedMetric
    others: Others
    positions: IntVector
    lows: FloatMatrix
    highs: FloatMatrix

    @classmethod
    def of(cls, mixed_metric: MixedMetric, values: FloatMatrix) -> "Index":
        order = _alike_together(values, mixed_metric.caps)
        values, starts = values[order], np.arange(0, len(values), TILE)
        lows = np.minimum.reduceat(values, starts)
        highs = np.maximum.reduceat(values, starts)
        lows[np.isnan(lows)] = -np.inf
        highs[np.isnan(highs)] = np.inf
        return cls(mixed_metric, Others.of(values), order, lows.T.copy(), highs.T.copy())

    def nearest(
        self, values: FloatMatrix, n: int, *, are_own: bool
    ) -> tuple[FloatMatrix, IntMatrix]:
        """The distances and positions of each row's `n` nearest. `are_own`: apart from itself."""
        mixed_metric = self.mixed_metric
        others = self.others
        distances = np.empty((len(values), n))
        indices = np.empty((len(values), n), np.int64)
        # Similar rows need the same tiles, and so share them in the cache.
        order = self.positions if are_own else _alike_together(values, mixed_metric.caps)
        tiles = (others.tiles, others.has_missing, self.lows, self.highs, self.positions)
        metric = (mixed_metric.caps, mixed_metric.weights, mixed_metric.metric == "heom")

        def search(piece: slice) -> None:
            rows = order[piece]
            least = np.full((len(rows), n), np.inf)
            found = np.zeros((len(rows), n), np.int64)
            own = rows if are_own else np.full(len(rows), -1)
            keep_nearest(values[rows], own, *tiles, *metric, least, found)
            ranks = np.lexsort((found, least))
            distances[rows], indices[rows] = (
                np.take_along_axis(a, ranks, 1) for a in (least, found)
            )

        pieces = spans(len(values), BLOCK_ROWS)
        searches = in_threads(search, pieces, worth=others.n_rows > 1000)
        list(track(searches, "Finding neighbours", len(pieces)))
        return distances, indices


def _alike_together(values: FloatMatrix, caps: FloatVector) -> IntVector:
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
