"""Draw the sample for type inference, in one pass over a large table."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from hetmix._io.batches.blocks import RowBlock, concatenated
from hetmix._io.batches.column_stats import ColumnStats, plain
from hetmix._io.batches.multi_file import MultiFile
from hetmix._io.batches.sample import TableSample
from hetmix._utils import BoolArray, IntVector, run_in_threads

# The most rows in the sample.
_SAMPLE_ROWS = 100_000
# The most distinct values of a column that are kept as witnesses.
_FEW_VALUES = 1000
# Memory bounds on the sample, which shorten it for wide tables and long rows.
_SAMPLE_CELLS = 2_000_000
_SAMPLE_BYTES = 1 << 24
# The fewest rows and witness values, however wide the table is.
_MIN_ROWS = 500
_MIN_VALUES = 64


class Scan:
    """A reservoir sample (the rows with the lowest hashed keys), and each column's statistics."""

    def __init__(self, stack: MultiFile) -> None:
        self._stack = stack
        schema = stack.schema
        row_bytes = stack.row_bytes
        fitting = min(_SAMPLE_CELLS / max(len(schema), 1), _SAMPLE_BYTES / max(row_bytes, 1))
        self._n_sampled = min(_SAMPLE_ROWS, max(_MIN_ROWS, int(fitting)))
        few = min(_FEW_VALUES, max(_MIN_VALUES, self._n_sampled // 20))
        self.column_stats = [
            ColumnStats(kind, few, max(few, self._n_sampled // 2)) for kind in schema.types
        ]
        # Spare rows fill up the columns that have fewer witnesses than others.
        self._n_kept = self._n_sampled + 3 * few + 100
        self._blocks: list[RowBlock] = []
        self._rows: list[IntVector] = []
        self._highest_key = np.uint64(2**64 - 1)
        self.n_rows = self._n_held = 0

    def add(self, block: RowBlock) -> None:
        table, places = block
        pairs = zip(self.column_stats, table.columns, strict=True)
        run_in_threads(lambda p: p[0].add(p[1], places), pairs, worth=len(places) >= 5000)
        self.last = _picked(block, np.array([len(places) - 1]))
        rows = np.arange(self.n_rows, self.n_rows + len(places))
        self.n_rows += len(places)
        chosen = _lowest(rows, self._n_kept, self._highest_key)
        self._blocks.append(_picked(block, chosen))
        self._rows.append(rows[chosen])
        self._n_held += len(chosen)
        if self._n_held > 1.5 * self._n_kept or len(self._blocks) > 50:
            self._compact()

    def _compact(self) -> None:
        rows = np.concatenate(self._rows)
        chosen = _lowest(rows, self._n_kept, self._highest_key)
        self._blocks = [concatenated(self._blocks).take(chosen)]
        self._rows = [rows[chosen]]
        self._n_held = len(chosen)
        if self._n_held == self._n_kept:
            self._highest_key = _keys(rows[chosen]).max()

    def sample(self) -> TableSample:
        """The sampled rows with each column's witnesses, or all rows if the table is short."""
        self._compact()
        (table, places) = self._blocks[0]
        rows = self._rows[0]
        tails = [places[:0]] * table.num_columns
        whole = TableSample(self._stack, table, places, rows, tails, self.column_stats, self.n_rows)
        if whole.is_whole:
            return whole
        order = np.argsort(_keys(rows))
        sample = np.sort(order[: self._n_sampled])
        spare = order[self._n_sampled :]
        sampled = places[sample]
        witnesses = [stats.witnesses() for stats in self.column_stats]
        are_lacking = [~_are_among(witness_places, sampled) for _, witness_places in witnesses]
        n_extra_rows = max(map(np.count_nonzero, are_lacking))
        columns = []
        tails = []
        for column, (cells, witness_places), lacks in zip(
            table.columns, witnesses, are_lacking, strict=True
        ):
            unused = spare[~_are_among(places[spare], witness_places)]
            filling = unused[: n_extra_rows - np.count_nonzero(lacks)]
            chunks = [*column.take(np.r_[sample, filling]).chunks, cells.filter(lacks)]
            columns.append(pa.concat_arrays(chunks))
            tails.append(np.r_[places[filling], witness_places[lacks]])
        table = pa.table(columns, table.column_names)
        return replace(whole, table=table, places=sampled, rows=rows[sample], tails=tails)


def _are_among(places: IntVector, rising: IntVector) -> BoolArray:
    return np.searchsorted(rising, places, "right") > np.searchsorted(rising, places)


def _keys(rows: IntVector) -> np.ndarray:
    """A pseudo-random key for each row number."""
    return np.asarray(pd.util.hash_array(rows + 1))


def _lowest(rows: IntVector, size: int, highest: np.uint64) -> IntVector:
    """The positions of the rows with the lowest keys, in their order."""
    keys = _keys(rows)
    chosen = np.flatnonzero(keys <= highest)
    if len(chosen) > size:
        chosen = np.sort(chosen[np.argpartition(keys[chosen], size)[:size]])
    return chosen


def _picked(block: RowBlock, rows: IntVector) -> RowBlock:
    table, places = block.take(rows)
    return RowBlock(pa.table(list(map(plain, table.columns)), table.column_names), places)
