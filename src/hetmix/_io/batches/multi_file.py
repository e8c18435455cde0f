"""One or more files as one table, in blocks of cells that are not yet read as values."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import pyarrow as pa

from hetmix._io.batches.alignment import (
    Alignment,
    Categories,
    CategoryLevels,
    common_type,
    keys_of,
    positions,
)
from hetmix._io.batches.blocks import (
    PLACES_PER_FILE,
    Locator,
    RowBlock,
    Sources,
    concatenated,
    regrouped,
)
from hetmix._io.batches.files import File, find_files
from hetmix._io.batches.parquet_file import ParquetFile, ParquetPiece
from hetmix._io.batches.text_file import TextFile, TextPiece
from hetmix._io.cells import Cells, check_size, labels_by_name, name_columns
from hetmix._io.compression import source_name
from hetmix._io.content import TOO_LARGE
from hetmix._io.options import Options
from hetmix._parse import as_level
from hetmix._utils import HetmixError, check_memory, count, listing

Piece: TypeAlias = tuple[TextPiece | ParquetPiece, Alignment]
# Notes on single files' lines beyond this many are only counted.
_MAX_NOTES = 20
# The size of the first block of text, from which the columns are named.
_HEAD_BYTES = 1 << 18
_INDEX_NOTE = (
    "The first column is left out, as a saved index: it has no name, and starts at 0 in every "
    "file. --verbatim keeps it."
)


class MultiFile:
    """Several files, or one, read as a single table.

    `schema` has the columns' stored types. `pieces`, `levels` and `notes` are set by `scan`.
    """

    def __init__(self, path: Any, options: Options, expected: Collection[str]) -> None:
        self.title = source_name(path)
        self._options = options
        self.files, self._notes_on_files = find_files(path)
        self.is_typed = _common_kind(self.files, options) == "Parquet"
        self.sources = Sources({file.number: file.name for file in self.files}, not self.is_typed)
        self._parquet = [ParquetFile(file, options) for file in self.files if self.is_typed]
        # An empty file may have been written without types, or without columns.
        self._parquet = [file for file in self._parquet if file.n_rows] or self._parquet[:1]
        first = self._parquet[0] if self.is_typed else TextFile(self.files[0], options, expected)
        self._first: TextFile | ParquetFile = first
        self._keys = keys_of(first.header, len(first.schema))
        self._folder_keys = [key for key in first.file.keys if key not in self._keys]
        self.schema = self._common_schema()
        self._encoded = set.intersection(*[file.repetitive for file in self._parquet] or [set()])
        self.separator = first.separator
        self.batch_rows = first.batch_rows
        self.row_bytes = first.row_bytes
        self.labels = first.labels
        self.pieces: list[Piece] = []
        self.levels: dict[int, CategoryLevels] = {}
        self.notes: list[str] = []
        self._is_restarted = False

    @property
    def expected_rows(self) -> int | None:
        """Exact for Parquet, and a guess for text unless it is compressed."""
        if self.is_typed:
            return sum(file.n_rows for file in self._parquet)
        n_bytes = sum(file.stamp[0] for file in self.files)
        return None if self.files[0].is_compressed else int(n_bytes / self.row_bytes)

    def _common_schema(self) -> pa.Schema:
        holders: list[dict[pa.DataType, list[Any]]] = [{} for _ in self._keys]
        for member in [self._first, *self._parquet[1:]]:
            types = member.schema.types
            for by_type, position in zip(holders, self._positions(member), strict=True):
                by_type.setdefault(types[position], []).append((member, position))
        pairs = zip(self._keys, holders, strict=True)
        fields = [(key, common_type(key, _examples(by_type))) for key, by_type in pairs]
        for key in self._folder_keys:
            values = [as_level(value) for file in self.files if (value := file.keys[key])]
            are_whole = self.is_typed and all(isinstance(value, int) for value in values)
            fields.append((key, pa.int64() if are_whole else pa.string()))
        return pa.schema(fields)

    def _positions(self, member: TextFile | ParquetFile) -> Sequence[int]:
        keys = keys_of(member.header, len(member.schema))
        return positions(keys, member.file.name, self._keys, self._first.file.name)

    def _members(self) -> Iterator[TextFile | ParquetFile]:
        for member in self._parquet:
            member.encoded = tuple(sorted(self._encoded))
            yield member
        if self.is_typed:
            return
        yield self._first
        # A short file is too little to detect a dialect from, so all use the first file's.
        options = self._options
        header = self._first.header
        separator = str(self.separator)
        options = replace(options, separator=separator) if len(separator) == 1 else options
        options = replace(options, header=0) if header is None else options
        yield from (TextFile(file, options, self._keys) for file in self.files[1:])

    def _stored_schema(self) -> pa.Schema:
        """The types in blocks, where repetitive text stays in a dictionary."""
        names = [*(self._first.header or self._keys), *self._folder_keys]
        return pa.schema(
            (f.name, pa.dictionary(pa.int32(), f.type) if name in self._encoded else f.type)
            for name, f in zip(names, self.schema, strict=True)
        )

    def _alignment(self, member: TextFile | ParquetFile, schema: pa.Schema) -> Alignment:
        constants: list[Any] = []
        for key in self._folder_keys:
            value = member.file.keys[key]
            is_whole = value and pa.types.is_integer(schema.field(key).type)
            constants.append(int(str(value)) if is_whole else value)
        return Alignment(member.file.name, schema, self._positions(member), constants)

    def head(self) -> pa.Table:
        """The first few rows, which are needed to name the columns of text files."""
        schema = self._stored_schema()
        if isinstance(self._first, TextFile):
            for block in self._first.scan(_HEAD_BYTES):
                if len(block.places):
                    return self._alignment(self._first, schema).apply(block).table
        return schema.empty_table()

    def name_columns(self, table: pa.Table) -> tuple[list[int], list[str], list[str]]:
        """The positions of the columns to keep, their names, and notes.

        `table` may be a sample, if it has a value of each column that is not empty.
        """
        header = self._first.header
        width = len(self._keys)
        tidies = not (self._options.verbatim or self.is_typed)
        # pandas and Dask write an index without a name, which may start anew in each file.
        start = int(bool(tidies and header and not header[0] and self._is_restarted))
        file_columns = table.select(range(start, width))
        keep, names, notes = name_columns(file_columns, header and header[start:], tidies)
        keep = [*(start + position for position in keep), *range(width, len(self.schema))]
        return keep, [*names, *self._folder_keys], [*[_INDEX_NOTE] * start, *notes]

    def scan(self, only: Collection[int] | None = None) -> Iterator[RowBlock]:
        """Yield all rows in blocks. From Parquet, columns that are not in `only` are null."""
        categories = {
            position: Categories(kind)
            for position, kind in enumerate(self.schema.types)
            if pa.types.is_dictionary(kind)
        }

        def checked(block: RowBlock) -> RowBlock:
            check_size(Cells(self.title, block.table, locate=Locator(self.sources, block.places)))
            for position, collector in categories.items():
                collector.add(block.table.column(position))
            return block

        yield from map(checked, regrouped(self._blocks(only), self.batch_rows))
        if not self.pieces or not len(self.schema):
            raise HetmixError(f"{self.title} has a header but no rows.")
        self.levels = {position: collector.merged() for position, collector in categories.items()}
        lost = [
            self.schema.names[position]
            for position, levels in self.levels.items()
            if self.schema.types[position].ordered and not levels.is_ordered
        ]
        if lost:
            self.notes.append(
                f"The parts of the table do not agree on one order of the categories of "
                f"{listing(lost)}, so none is used. --ordinal gives one."
            )

    def _blocks(self, only: Collection[int] | None) -> Iterator[RowBlock]:
        schema = self._stored_schema()
        notes = list[str]()
        self.pieces = []
        first_cells: dict[int, str] = {}

        def noted(block: RowBlock) -> RowBlock:
            if len(block.places) and not self.is_typed:
                first_cells.setdefault(
                    block.places[0] // PLACES_PER_FILE, block.table[0][0].as_py()
                )
            return block

        for member in self._members():
            alignment = self._alignment(member, schema)
            if only is not None and isinstance(member, ParquetFile):
                order = alignment.order
                blocks = member.scan(
                    {member.header[order[position]] for position in only if position < len(order)}
                )
            else:
                blocks = member.scan()
            yield from map(noted, map(alignment.apply, blocks))
            self.pieces += [(piece, alignment) for piece in member.pieces]
            is_alone = member.file.name == self.title
            notes += [note if is_alone else f"{member.file.name}: {note}" for note in member.notes]
        self._is_restarted = len(first_cells) > 1 and all(c == "0" for c in first_cells.values())
        n_more = len(notes) - _MAX_NOTES
        if n_more > 0:
            notes[_MAX_NOTES:] = [f"Later files have {count(n_more, 'more note')} on their lines."]
        self.notes = [*self._notes_on_files, *notes]

    def as_stored(self, position: int, column: pa.ChunkedArray) -> pa.ChunkedArray:
        """A block's column, cast to the type that it would have if the table were read whole."""
        if position in self.levels:
            return self.levels[position].encode(column)
        kind = self.schema.field(position).type
        return column if column.type == kind else column.cast(kind)


def _examples(holders: Mapping[pa.DataType, Sequence[Any]]) -> dict[pa.DataType, str]:
    """A file's name for each type of a column.

    Files in which the column is empty are ignored, since pandas writes such a column as floats.
    """
    examples = {}
    for kind, columns in holders.items():
        with_values = (
            m for m, position in columns if len(holders) == 1 or m.header[position] not in m.empty
        )
        member = next(with_values, None)
        if member is not None:
            examples[kind] = member.file.name
    return examples


def _common_kind(files: Sequence[File], options: Options) -> str:
    examples: dict[str, str] = {}
    for file in files:
        kind = file.kind(options)
        if kind is None:
            raise HetmixError(
                f"{file.name} is neither delimited text nor plain Parquet, and only those can be "
                "read from a folder or in batches. Convert it, or move it away."
            )
        examples.setdefault(kind, file.name)
    if len(examples) > 1:
        raise HetmixError(
            f"{examples['Parquet']} is Parquet, but {examples['text']} is text. All files in a "
            "folder need the same format: move the others away."
        )
    return next(iter(examples))


def read_folder(path: Any, options: Options, expected: Collection[str]) -> Cells:
    """The files of a folder, concatenated in memory."""
    stack = MultiFile(path, options, expected)
    blocks = []
    n_bytes = 0
    for block in stack.scan():
        n_bytes += max(block.table.nbytes, 8 * block.table.num_rows * block.table.num_columns)
        check_memory(3 * n_bytes, f"Reading {stack.title}", TOO_LARGE)
        blocks.append(block)
    table, places = concatenated(blocks)
    keep, names, notes = stack.name_columns(table)
    return Cells(
        stack.title,
        pa.table([stack.as_stored(position, table.column(position)) for position in keep], names),
        notes=[*stack.notes, *notes],
        separator=stack.separator,
        is_typed=stack.is_typed,
        locate=Locator(stack.sources, places),
        labels=labels_by_name(stack.labels, keep, names),
    )
