"""Read a Parquet file of any length, by row groups or by parts of them."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hetmix._io.batches.blocks import PLACES_PER_FILE, RowBlock, batch_rows
from hetmix._io.batches.files import File
from hetmix._io.content import SAVE_PLAINLY, check_expansion, damage_named
from hetmix._io.formats.columnar import (
    OLD_TIMESTAMPS,
    as_noted,
    coded_columns,
    decoded_bytes,
    lost_orders,
    stated_bytes,
    text_categories,
    unwrapped,
)
from hetmix._io.options import BOUNDS, Options
from hetmix._parse import is_text
from hetmix._utils import HetmixError, check_width

# Memory bound: the uncompressed size of a batch.
_BLOCK_BYTES = 48 << 20
# Plain-encoded text takes at least this many bytes a cell, for its length.
_PLAIN_BYTES = 4
# The rows that are read to measure the size of dictionary-encoded text.
_PROBED_ROWS = 500
# Memory bound on a row's dictionary-encoded text, since the sampled rows are decoded.
_LONGEST_CODED_ROW = 50_000


@lru_cache(maxsize=2)
def _metadata(file: File) -> pq.FileMetaData:
    """The footer, which is long where the row groups are many."""
    with file.opened() as stream, damage_named(file.name, "Parquet"):
        return pq.read_metadata(stream)


def _opened(file: File, encoded: Collection[str]) -> pq.ParquetFile:
    # Unless it is buffered, each column of a row group is loaded whole.
    metadata = _metadata(file)
    buffer_size = min(1 << 16, max(1 << 12, (1 << 24) // max(metadata.num_columns, 1)))
    options = {"read_dictionary": list(encoded), "buffer_size": buffer_size, "pre_buffer": False}
    return pq.ParquetFile(file.path, metadata=metadata, **options, **OLD_TIMESTAMPS)


@dataclass(frozen=True)
class ParquetPiece:
    """Row groups, whose rows begin at `start`. The `encoded` columns are read as dictionaries."""

    file: File
    groups: range
    start: int
    n_rows: int
    n_bytes: int
    batch_rows: int
    encoded: Collection[str] = ()

    def blocks(
        self, checks: bool = False, only: Collection[str] | None = None
    ) -> Iterator[RowBlock]:
        """Yield the rows in blocks. If `only` is given, the other columns are null."""
        metadata = _metadata(self.file)
        start = self.start

        def as_block(table: pa.Table) -> RowBlock:
            nonlocal start
            self.file.check()
            table.validate(full=checks)
            rows = np.arange(start, start + table.num_rows)
            n_read = table.num_rows
            table = as_noted(unwrapped(table, metadata), start, metadata.num_rows)
            start += n_read
            return RowBlock(table, self.file.number * PLACES_PER_FILE + rows)

        with (
            self.file.opened(),
            damage_named(self.file.name, "Parquet"),
            _opened(self.file, self.encoded) as file,
        ):
            stored = file.schema_arrow
            if only is None or len(set(stored.names)) < len(stored):
                yield from map(as_block, self._tables(file, None))
            else:
                tables = self._tables(file, [name for name in stored.names if name in only])
                yield from (as_block(_padded(table, stored)) for table in tables)

    def _tables(self, file: pq.ParquetFile, columns: list[str] | None) -> Iterator[pa.Table]:
        # Each of Arrow's threads would keep the memory that it frees: 500 MB on 16 cores.
        groups = list(self.groups)
        n_batches = max(1, round(self.n_rows / self.batch_rows + 0.3))
        size = math.ceil(self.n_rows / n_batches)
        if size == self.n_rows:
            yield file.read_row_groups(groups, columns, use_threads=False)
        else:
            yield from map(pa.table, file.iter_batches(size, groups, columns, use_threads=False))


def _padded(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """The table with a column of nulls for each field of `schema` that it lacks."""
    read = dict(zip(table.column_names, table.columns, strict=True))
    columns = [read[f.name] if f.name in read else pa.nulls(len(table), f.type) for f in schema]
    return pa.table(columns, schema.names, metadata=schema.metadata)


class ParquetFile:
    """A Parquet file, with its batches planned from the footer.

    `repetitive` names the text columns that it stores as dictionary codes.
    """

    separator = None
    labels: Sequence[str] = ()

    def __init__(self, file: File, options: Options) -> None:
        options.refuse(("sheet",), file.name, "not a workbook")
        options.refuse(("separator", "encoding", *BOUNDS), file.name, "a binary table")
        self.file = file
        metadata = _metadata(file)
        check_width(metadata.num_columns, file.name)
        with damage_named(file.name, "Parquet"):
            with _opened(file, ()) as opened:
                self._coded = coded_columns(metadata, opened.schema_arrow)
                self._categories = text_categories(metadata, opened.schema_arrow)
            with _opened(file, self._categories) as opened:
                stored = opened.schema_arrow
            check_expansion(stated_bytes(metadata), file.stamp[0], file.name, SAVE_PLAINLY)
            self.schema = as_noted(stored.empty_table(), 0, metadata.num_rows).schema
            self.notes = lost_orders(stored, self.schema)
            groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
            self.header = self.schema.names
            self.n_rows = metadata.num_rows
            texts = {field.name for field in stored if is_text(field.type)}
            paths = [metadata.schema.column(index).path for index in range(metadata.num_columns)]
            self.repetitive = {
                name
                for index, name in enumerate(paths)
                if name in texts
                and sum(group.column(index).total_uncompressed_size for group in groups)
                <= _PLAIN_BYTES * self.n_rows
            }
            self._sizes = [
                (g.num_rows, max(g.total_byte_size, 8 * g.num_rows * g.num_columns)) for g in groups
            ]
        self._stored_bytes = sum(n_bytes for _, n_bytes in self._sizes) / max(self.n_rows, 1)
        self.batch_rows = batch_rows(metadata.num_columns, self._stored_bytes, _BLOCK_BYTES)
        self.encoded: Collection[str] = ()

    @property
    def row_bytes(self) -> float:
        """A row's size in memory. Dictionary-encoded text is measured on the first rows."""
        if not (self._coded and self.n_rows):
            return self._stored_bytes
        with damage_named(self.file.name, "Parquet"), _opened(self.file, self._coded) as file:
            head = pa.table(next(file.iter_batches(_PROBED_ROWS, columns=self._coded)))
            text_bytes = sum(map(decoded_bytes, head.columns)) / len(head)
        if text_bytes > _LONGEST_CODED_ROW:
            raise HetmixError(
                f"{self.file.name} repeats {text_bytes:,.0f} bytes of text in a row, and the limit "
                f"for reading in batches is {_LONGEST_CODED_ROW:,}. Pass the file by itself."
            )
        return float(self._stored_bytes + text_bytes)

    @cached_property
    def empty(self) -> set[str]:
        """The columns that hold only missing values, as far as the footer tells."""
        metadata = _metadata(self.file)
        groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]

        def is_empty(group: pq.RowGroupMetaData, index: int) -> bool:
            statistics = group.column(index).statistics
            return not group.num_rows or (
                statistics is not None and statistics.null_count == group.num_rows
            )

        empty = (
            index
            for index in range(metadata.num_columns)
            if all(is_empty(g, index) for g in groups)
        )
        return {metadata.schema.column(index).path for index in empty}

    @property
    def pieces(self) -> list[ParquetPiece]:
        """The row groups, with small neighbours joined up to the size of a batch."""
        pieces: list[ParquetPiece] = []
        start = 0
        for index, (n_rows, n_bytes) in enumerate(self._sizes):
            size = batch_rows(len(self.header), n_bytes / max(n_rows, 1), _BLOCK_BYTES)
            new = ParquetPiece(self.file, range(index, index + 1), start, n_rows, n_bytes, size)
            start += n_rows
            if pieces and pieces[-1].n_rows + n_rows <= min(size, pieces[-1].batch_rows):
                old = pieces.pop()
                n_rows = old.n_rows + n_rows
                n_bytes = old.n_bytes + n_bytes
                groups = range(old.groups.start, index + 1)
                new = replace(old, groups=groups, n_rows=n_rows, n_bytes=n_bytes)
            pieces.append(new)
        encoded = (*self.encoded, *self._categories)
        return [replace(piece, encoded=encoded) for piece in pieces if piece.n_rows]

    def scan(self, only: Collection[str] | None = None) -> Iterator[RowBlock]:
        for piece in self.pieces:
            yield from piece.blocks(checks=True, only=only)
