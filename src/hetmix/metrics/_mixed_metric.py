"""Measure the distance between typed rows, in blocks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hetmix._table import Column, Table
from hetmix._utils import (
    MISSING,
    UNSEEN,
    BoolArray,
    FloatMatrix,
    FloatVector,
    HetmixError,
    IntVector,
    listing,
    run_in_threads,
    spans,
    warn,
)
from hetmix.metrics._kernels import TILE, fill_distances

METRICS = ("gower", "heom")
# The rows in a block of distances.
BLOCK_ROWS = 64
# The tiles in a block of distances, which then takes 1 MB.
_BLOCK_TILES = 8


@dataclass(frozen=True)
class TiledRows:
    """The rows to be compared with, laid out for the kernel."""

    tiles: np.ndarray
    has_missing: BoolArray
    n_rows: int

    @classmethod
    def of(cls, values: FloatMatrix) -> "TiledRows":
        n_tiles = -(-len(values) // TILE)
        padded = np.pad(values, ((0, n_tiles * TILE - len(values)), (0, 0)))
        tiles = padded.reshape(n_tiles, TILE, values.shape[1]).transpose(0, 2, 1).copy()
        return cls(tiles, np.asarray(np.isnan(values).any(0)), len(values))


@dataclass(frozen=True)
class MixedMetric:
    """A metric over some columns. A column's `width` is its range, and 0 if it is nominal."""

    metric: str
    names: tuple[str, ...]
    lows: FloatVector
    widths: FloatVector
    weights: FloatVector

    @classmethod
    def of(
        cls, columns: Sequence[Column], metric: str, column_weights: Mapping[str, float] | None
    ) -> "MixedMetric":
        lows, widths = np.array([_span(column) for column in columns]).reshape(-1, 2).T
        weights = np.array([float((column_weights or {}).get(c.name, 1)) for c in columns])
        return cls(metric, tuple(c.name for c in columns), lows.copy(), widths.copy(), weights)

    @property
    def caps(self) -> FloatVector:
        """The most that each column's difference can be, before any squaring."""
        return np.sqrt(self.weights) if self.metric == "heom" else self.weights

    def values(self, table: Table) -> FloatMatrix:
        """The rows as floats whose differences, cut off at the caps, are the columns' terms."""
        values = np.empty((table.n_rows, len(self.names)))
        for index, name in enumerate(self.names):
            cells = table[name]
            low = self.lows[index]
            width = self.widths[index]
            if cells.dtype.kind != "f":
                # An unseen level has no rank, so it is put far from all that have.
                ranks = np.where(cells == UNSEEN, -2 - width, cells)
                cells = np.where(cells == MISSING, np.nan, ranks)
            elif width == 0:  # stretched so far that any difference is beyond the cap
                cells = np.clip(cells, -1e200, 1e200) * 1e100
            # Steps of 1 are doubled, which takes them safely beyond the cap.
            values[:, index] = (cells - low) / (width or 0.5)
        values *= self.caps
        return values

    def matrix(self, values: FloatMatrix, other_values: FloatMatrix | None = None) -> FloatMatrix:
        """All distances between two sets of `values`, or within one."""
        others = TiledRows.of(values if other_values is None else other_values)
        out = np.empty((len(values), others.n_rows))
        run_in_threads(
            lambda rows: self._fill(values[rows], others, slice(None), out[rows]),
            spans(len(values), BLOCK_ROWS * max(1, _BLOCK_TILES // max(len(others.tiles), 1))),
            worth=out.size > 500_000,
        )
        if other_values is None:
            np.fill_diagonal(out, 0)
        return out

    def blocks(
        self, values: FloatMatrix, others: TiledRows, positions: IntVector
    ) -> Iterator[tuple[slice, FloatMatrix]]:
        """Yield each span of `others`, with the distances to it from the rows `values`.

        Those rows are themselves among `others`, at `positions`.
        """
        for span in spans(others.n_rows, _BLOCK_TILES * TILE):
            block = np.empty((len(values), span.stop - span.start))
            first = span.start // TILE
            self._fill(values, others, slice(first, first + _BLOCK_TILES), block)
            inside = np.flatnonzero((span.start <= positions) & (positions < span.stop))
            block[inside, positions[inside] - span.start] = 0
            yield span, block

    def _fill(self, values: FloatMatrix, others: TiledRows, tiles: slice, out: FloatMatrix) -> None:
        squared = self.metric == "heom"
        are_missing = others.has_missing
        fill_distances(
            values, others.tiles[tiles], are_missing, self.caps, self.weights, squared, out
        )
        if squared:
            np.sqrt(out * self.weights.sum(), out=out)


def _span(column: Column) -> tuple[float, float]:
    """A column's least value and its range. Without a range, any difference counts in full."""
    if column.has_ranks:
        return 0.0, max(len(column.levels) - 1.0, 0.0)
    return (column.low, column.high - column.low) if column.high > column.low else (0.0, 0.0)


def comparable(columns: Sequence[Column]) -> list[Column]:
    """The columns in which two rows can be compared, which are all but text, tags and images."""
    texts = [column.name for column in columns if column.has_items]
    if len(texts) == len(columns):
        raise HetmixError(
            f"The table has only free text ({listing(texts)}), which has no distance here. "
            "Embed it with hetmix.encode.TextEncoder first, or list it as nominal."
        )
    if texts:
        warn(
            f"Free text has no distance here, nor have tags or images, so it is left out: "
            f"{listing(texts)}. Use EmbeddingClustering, encode it first, or list it under ignore."
        )
    return [column for column in columns if not column.has_items]
