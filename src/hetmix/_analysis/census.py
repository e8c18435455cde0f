"""The one pass that the report needs of all rows: exact counts, and a sample for the rest."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from hetmix._io import OpenTable
from hetmix._parse import Frame, Labels, as_frame
from hetmix._schema import Schema, missing_of, read_column, scales_of
from hetmix._stream import Whole
from hetmix._table import for_workers, result_rows, with_weights
from hetmix._utils import MISSING, FloatVector, IntVector, sampled_positions
from hetmix.cluster import EmbeddingClustering

# The sample of a file in batches has about this many cells, within these limits on its rows.
_MAX_CELLS = 4_000_000
_MIN_ROWS = 2000
_MAX_ROWS = 100_000
_N_UNUSUAL = 5


@dataclass(frozen=True)
class Census:
    """Counts over all rows, and the rows that were sampled.

    By cluster, `sizes` counts the rows, `weights` sums their weights, and `confidences` their
    weighted confidences. `n_missing` is by column. `unusual` holds the typicality of the least
    typical rows, by position. `labels` are the sampled rows' clusters. `results` are the model's
    for all rows, if those are in memory.
    """

    sizes: IntVector
    weights: FloatVector
    confidences: FloatVector
    n_missing: pd.Series
    unusual: pd.Series
    labels: IntVector
    sampled: tuple[pa.Table, ...] = ()
    results: pd.DataFrame | None = None

    @classmethod
    def of(
        cls, frame: Frame, model: EmbeddingClustering, schema: Schema, positions: IntVector | None
    ) -> "Census":
        """The census of one batch. `positions` are those of the sample, in the whole table."""
        results = pd.concat(result_rows(model, Whole(frame)).each(), ignore_index=True)
        labels = results["cluster"].to_numpy()
        sizes = np.bincount(labels, minlength=model.n_clusters_)
        row_weights = (
            with_weights(frame, schema, None).weights if schema.weight in frame.names else None
        )
        row_weights = np.ones(frame.n_rows) if row_weights is None else row_weights
        weights = np.bincount(labels, row_weights, model.n_clusters_)
        confidences = np.bincount(labels, row_weights * results["confidence"], model.n_clusters_)
        scales = scales_of(schema)
        n_missing = {
            name: _n_missing(frame, schema, name, scales.get(name)) for name in frame.names
        }
        unusual = results["typicality"].nsmallest(_N_UNUSUAL)
        unusual.index += frame.offset
        census = cls(sizes, weights, confidences, pd.Series(n_missing), unusual, labels)
        if positions is None:
            return replace(census, results=results)
        start, stop = np.searchsorted(positions, [frame.offset, frame.offset + frame.n_rows])
        rows = positions[start:stop] - frame.offset
        return replace(census, labels=labels[rows], sampled=(_as_arrow(frame.take(rows)),))

    def merge(self, other: "Census") -> "Census":
        return Census(
            self.sizes + other.sizes,
            self.weights + other.weights,
            self.confidences + other.confidences,
            self.n_missing + other.n_missing,
            pd.concat([self.unusual, other.unusual]).nsmallest(_N_UNUSUAL),
            np.append(self.labels, other.labels),
            self.sampled + other.sampled,
        )


def take_census(
    table: OpenTable, model: EmbeddingClustering, schema: Schema, seed: int
) -> tuple[Census, Frame]:
    """The counts, and the rows to describe: all that are in memory, or else a uniform sample."""
    census_of = partial(Census.of, model=for_workers(model), schema=schema)
    if not table.is_batched:
        return census_of(table.sample, positions=None), table.sample
    size = int(np.clip(_MAX_CELLS // len(table.sample.names), _MIN_ROWS, _MAX_ROWS))
    positions = sampled_positions(table.n_rows, size, seed)
    census = table.frames.reduce(partial(census_of, positions=positions))
    return replace(census, sampled=()), as_frame(pa.concat_tables(census.sampled))


def _as_arrow(frame: Frame) -> pa.Table:
    columns = [frame[name].array for name in frame.names]
    # A dictionary would keep the values of the whole batch.
    plain = [c.cast(c.type.value_type) if pa.types.is_dictionary(c.type) else c for c in columns]
    return pa.table(plain, list(frame.names))


def _n_missing(frame: Frame, schema: Schema, name: str, scale: str | None) -> int:
    raw = frame[name]
    is_plain = (raw.is_text or pa.types.is_integer(raw.array.type)) and scale is None
    if raw.kind == "other" or (is_plain and not missing_of(schema, name)):
        return int(raw.array.null_count)
    cells = read_column(frame, schema, name, scale or "nominal")
    return int((cells.codes == MISSING if isinstance(cells, Labels) else np.isnan(cells)).sum())
