"""Read a Parquet file of any length, by row groups or by parts of them."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hetmix._io.batches.blocks import PLACES_PER_FILE, Block, batch_rows
from hetmix._io.batches.files import File
from hetmix._io.content import SAVE_PLAINLY, check_expansion, damage_named
from hetmix._io.formats.columnar import (
    OLD_TIMESTAMPS,
    as_noted,
    coded_columns,
    lost_orders,
    spelled_bytes,
    stated_bytes,
    text_categories,
    unwrapped,
)
from hetmix._io.options import BOUNDS, Options
from hetmix._parse import is_text
from hetmix._utils import HetmixError, check_width

_BLOCK_BYTES = 48 << 20
# Text that is stored cell by cell takes at least this for each length.
_PLAIN_BYTES = 4
_PROBED_ROWS = 500
# A sample of rows is spelled out, however long the text behind its codes is.
_LONGEST_CODED_ROW = 50_000


@lru_cache(maxsize=2)
def _metadata(file: File) -> pq.FileMetaData:
    """The footer, which is long where the row groups are many."""
    with file.opened() as stream, damage_named(file.name, "Parquet"):
        return pq.read_metadata(stream)


def _opened(file: File, encoded: Collection[str]) -> pq.ParquetFile:
    # Unless it is buffered, each column of a row group is loaded whole.
    about = _metadata(file)
    buffer_size = min(1 << 16, max(1 << 12, (1 << 24) // max(about.num_columns, 1)))
    options = {"read_dictionary": list(encoded), "buffer_size": buffer_size, "pre_buffer": False}
    return pq.ParquetFile(file.path, metadata=about, **options, **OLD_TIMESTAMPS)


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

    def blocks(self, checks: bool = False, only: Collection[str] | None = None) -> Iterator[Block]:
        """The rows, with missing values for all but `only` some columns."""
        about = _metadata(self.file)
        start = self.start

        def as_block(table: pa.Table) -> Block:
            nonlocal start
            self.file.check()
            table.validate(full=checks)
            rows = np.arange(start, start + table.num_rows)
            table, start = (
                as_noted(unwrapped(table, about), start, about.num_rows),
                start + table.num_rows,
            )
            return Block(table, self.file.number * PLACES_PER_FILE + rows)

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
        size = math.ceil(self.n_rows / max(1, round(self.n_rows / self.batch_rows + 0.3)))
        if size == self.n_rows:
            yield file.read_row_groups(groups, columns, use_threads=False)
        else:
            yield from map(pa.table, file.iter_batches(size, groups, columns, use_threads=False))


def _padded(table: pa.Table, schema: pa.Schema) -> pa.Table:
    read = dict(zip(table.column_names, table.columns, strict=True))
    columns = [read[f.name] if f.name in read else pa.nulls(len(table), f.type) for f in schema]
    return pa.table(columns, schema.names, metadata=schema.metadata)


class ParquetFile:
    """Planned from its footer. `repetitive` are the columns of text that it stores as codes."""

    separator = None
    labels: Sequence[str] = ()

    def __init__(self, file: File, options: Options) -> None:
        options.refuse(("sheet",), file.name, "not a workbook")
        options.refuse(("separator", "encoding", *BOUNDS), file.name, "a binary table")
        self.file = file
        about = _metadata(file)
        check_width(about.num_columns, file.name)
        with damage_named(file.name, "Parquet"):
            with _opened(file, ()) as opened:
                self._coded = coded_columns(about, opened.schema_arrow)
                self._categories = text_categories(about, opened.schema_arrow)
            with _opened(file, self._categories) as opened:
                stored = opened.schema_arrow
            check_expansion(stated_bytes(about), file.stamp[0], file.name, SAVE_PLAINLY)
            self.schema = as_noted(stored.empty_table(), 0, about.num_rows).schema
            self.notes = lost_orders(stored, self.schema)
            groups = [about.row_group(at) for at in range(about.num_row_groups)]
            self.header = self.schema.names
            self.n_rows = about.num_rows
            texts = {field.name for field in stored if is_text(field.type)}
            paths = [about.schema.column(at).path for at in range(about.num_columns)]
            self.repetitive = {
                name
                for at, name in enumerate(paths)
                if name in texts
                and sum(group.column(at).total_uncompressed_size for group in groups)
                <= _PLAIN_BYTES * self.n_rows
            }
            self._sizes = [
                (g.num_rows, max(g.total_byte_size, 8 * g.num_rows * g.num_columns)) for g in groups
            ]
        self._stored_bytes = sum(n_bytes for _, n_bytes in self._sizes) / max(self.n_rows, 1)
        self.batch_rows = batch_rows(about.num_columns, self._stored_bytes, _BLOCK_BYTES)
        self.encoded: Collection[str] = ()

    @property
    def row_bytes(self) -> float:
        """A row's size in memory. The footer does not tell how long the text behind codes is."""
        if not (self._coded and self.n_rows):
            return self._stored_bytes
        with damage_named(self.file.name, "Parquet"), _opened(self.file, self._coded) as file:
            head = pa.table(next(file.iter_batches(_PROBED_ROWS, columns=self._coded)))
            spelled = sum(map(spelled_bytes, head.columns)) / len(head)
        if spelled > _LONGEST_CODED_ROW:
            raise HetmixError(
                f"{self.file.name} repeats {spelled:,.0f} bytes of text in a row, and the limit "
                f"for reading in batches is {_LONGEST_CODED_ROW:,}. Pass the file by itself."
            )
        return float(self._stored_bytes + spelled)

    @cached_property
    def empty(self) -> set[str]:
        """The columns that hold only missing values, as far as the footer tells."""
        about = _metadata(self.file)
        groups = [about.row_group(at) for at in range(about.num_row_groups)]

        def is_empty(group: pq.RowGroupMetaData, at: int) -> bool:
            found = group.column(at).statistics
            return not group.num_rows or (found is not None and found.null_count == group.num_rows)

        empty = (at for at in range(about.num_columns) if all(is_empty(g, at) for g in groups))
        return {about.schema.column(at).path for at in empty}

    @property
    def pieces(self) -> list[ParquetPiece]:
        pieces: list[ParquetPiece] = []
        start = 0
        for at, (n_rows, n_bytes) in enumerate(self._sizes):
            size = batch_rows(len(self.header), n_bytes / max(n_rows, 1), _BLOCK_BYTES)
            new = ParquetPiece(self.file, range(at, at + 1), start, n_rows, n_bytes, size)
            start += n_rows
            if pieces and pieces[-1].n_rows + n_rows <= min(size, pieces[-1].batch_rows):
                old = pieces.pop()
                n_rows = old.n_rows + n_rows
                n_bytes = old.n_bytes + n_bytes
                groups = range(old.groups.start, at + 1)
                new = replace(old, groups=groups, n_rows=n_rows, n_bytes=n_bytes)
            pieces.append(new)
        encoded = (*self.encoded, *self._categories)
        return [replace(piece, encoded=encoded) for piece in pieces if piece.n_rows]

    def scan(self, only: Collection[str] | None = None) -> Iterator[Block]:
        for piece in self.pieces:
            yield from piece.blocks(checks=True, only=only)
