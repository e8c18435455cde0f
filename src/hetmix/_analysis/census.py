"""The one pass that the report needs of all rows: exact counts, and a sample for the rest."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from hetmix._io import OpenTable
from hetmix._parse import Frame, Labels, as_frame
from hetmix._schema import Schema, missing_of, read_column, scales_of
from hetmix._utils import MISSING, FloatVector, IntVector, sampled_positions
from hetmix.cluster import EmbeddingClustering

_MAX_ROWS, _MIN_ROWS, _MAX_CELLS = 100_000, 2000, 4_000_000
_N_UNUSUAL = 5


@dataclass(frozen=True)
class Census:
    """By cluster, the rows and the sum of their confidences. By column, the missing values.

    `unusual` holds the typicality of the least typical rows, by their positions.
    """

    sizes: IntVector
    confidences: FloatVector
    n_missing: IntVector
    unusual: pd.Series
    drawn: tuple[pa.Table, ...]

    @classmethod
    def of(
        cls, frame: Frame, model: EmbeddingClustering, schema: Schema, sampled: IntVector | None
    ) -> "Census":
        results, k = model._results(model._read(frame)), model.n_clusters_
        sizes = np.bincount(results["cluster"], minlength=k)
        confidences = np.bincount(results["cluster"], results["confidence"], k)
        scales = scales_of(schema)
        n_missing = np.array([_n_missing(frame, schema, n, scales.get(n)) for n in frame.names])
        unusual = results["typicality"].nsmallest(_N_UNUSUAL)
        unusual.index += frame.offset
        drawn = () if sampled is None else _drawn(frame, sampled)
        return cls(sizes, confidences, n_missing, unusual, drawn)

    def merge(self, other: "Census") -> "Census":
        return Census(
            self.sizes + other.sizes,
            self.confidences + other.confidences,
            self.n_missing + other.n_missing,
            pd.concat([self.unusual, other.unusual]).nsmallest(_N_UNUSUAL),
            self.drawn + other.drawn,
        )


def take_census(
    table: OpenTable, model: EmbeddingClustering, schema: Schema, seed: int
) -> tuple[Census, Frame]:
    """The counts, and the rows to describe: all that are in memory, or else a uniform sample."""
    counted = partial(Census.of, model=model._without_rows(), schema=schema)
    if not table.is_batched:
        return counted(table.sample, sampled=None), table.sample
    size = int(np.clip(_MAX_CELLS // len(table.sample.names), _MIN_ROWS, _MAX_ROWS))
    sampled = sampled_positions(table.n_rows, size, seed)
    census = table.frames.reduce(partial(counted, sampled=sampled))
    return replace(census, drawn=()), as_frame(pa.concat_tables(census.drawn))


def _drawn(frame: Frame, sampled: IntVector) -> tuple[pa.Table]:
    start, stop = np.searchsorted(sampled, [frame.offset, frame.offset + frame.n_rows])
    some = frame.take(sampled[start:stop] - frame.offset)
    columns = [some[name].array for name in frame.names]
    # A dictionary would keep the values of the whole batch.
    plain = [c.cast(c.type.value_type) if pa.types.is_dictionary(c.type) else c for c in columns]
    return (pa.table(plain, list(frame.names)),)


def _n_missing(frame: Frame, schema: Schema, name: str, scale: str | None) -> int:
    raw = frame[name]
    is_plain = (raw.is_text or pa.types.is_integer(raw.array.type)) and scale is None
    if raw.kind == "other" or (is_plain and not missing_of(schema, name)):
        return int(raw.array.null_count)
    cells = read_column(frame, schema, name, scale or "nominal")
    return int((cells.codes == MISSING if isinstance(cells, Labels) else np.isnan(cells)).sum())
