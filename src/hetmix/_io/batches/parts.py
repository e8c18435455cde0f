"""The parts of a large table, which can be read independently, in any process and order."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from hetmix._io.batches.alignment import CategoryLevels
from hetmix._io.batches.blocks import Locator, RowBlock, Sources, regrouped
from hetmix._io.batches.files import changed
from hetmix._io.batches.multi_file import MultiFile, Piece
from hetmix._parse import Frame, RawColumn, StringColumn, locator
from hetmix._schema import Converter
from hetmix._utils import ROWS_WORTH_THREADS, Level, in_threads

# Memory bound: small pieces are joined into one part up to this size.
_JOINED_BYTES = 1 << 24


@dataclass(frozen=True)
class Recipe:
    """How to convert the column at `position` of each block to the Arrow type `kind`."""

    name: str
    position: int
    converter: Converter
    missing: Sequence[Level]
    kind: pa.DataType
    levels: CategoryLevels | None

    def read(self, raw: RawColumn) -> pa.ChunkedArray:
        if self.levels is not None:
            return self.levels.encode(raw.array)
        column = StringColumn(raw, self.missing, is_sample=True)
        if self.converter.kind == "label" and pa.types.is_dictionary(self.kind):
            values = self.converter.read_encoded(column)
        else:
            values = self.converter.read(column)
        if values.type == self.kind:
            return values
        try:
            return values.cast(self.kind, safe=not pa.types.is_floating(self.kind))
        except pa.ArrowInvalid:
            raise raw.error(
                pc.index(pc.not_equal(values, pc.floor(values)), True).as_py(),
                "the other numbers are whole, and this one is not. Write one of the column's "
                "first cells with a decimal mark, such as 1.0.",
            ) from None


def read_columns(
    table: pa.Table, recipes: Sequence[Recipe], origin: Mapping[str, Any], offset: int = 0
) -> pa.Table:
    def read(recipe: Recipe) -> pa.ChunkedArray:
        locate = locator(origin, offset, recipe.name)
        return recipe.read(RawColumn(recipe.name, table.column(recipe.position), locate))

    columns = list(in_threads(read, recipes, worth=table.num_rows >= ROWS_WORTH_THREADS))
    return pa.table(columns, [recipe.name for recipe in recipes])


@dataclass(frozen=True)
class TablePart:
    """The pieces of files that hold rows `start` to `stop`. Calling it yields their frames."""

    pieces: Sequence[Piece]
    recipes: Sequence[Recipe]
    origin: Mapping[str, Any]
    sources: Sources
    batch_rows: int
    start: int
    stop: int

    def __call__(self) -> Iterator[Frame]:
        blocks = regrouped(chain.from_iterable(map(_blocks, self.pieces)), self.batch_rows)
        offset = self.start
        while offset < self.stop:
            # Nothing here holds on to a batch that has been given out.
            frames = [self._frame(next(blocks, None), offset)]
            offset += frames[0].n_rows
            yield frames.pop()

    def _frame(self, block: RowBlock | None, offset: int) -> Frame:
        if block is None:
            raise changed(self.pieces[0][0].file.name)
        origin = {**self.origin, "locate": Locator(self.sources, block.places, offset)}
        # The table's very last row may have been left out as a sum.
        table = read_columns(block.table[: self.stop - offset], self.recipes, origin, offset)
        names = tuple(table.column_names)
        return Frame(names, table.num_rows, table.column, origin=origin, offset=offset)


def _blocks(piece: Piece) -> Iterator[RowBlock]:
    return map(piece[1].apply, piece[0].blocks())


def parts_of(
    stack: MultiFile, n_rows: int, recipes: Sequence[Recipe], origin: Mapping[str, Any]
) -> Iterator[TablePart]:
    start = 0
    for group in _grouped(stack.pieces, stack.batch_rows):
        stop = min(start + sum(piece.n_rows for piece, _ in group), n_rows)
        names = {piece.file.number: piece.file.name for piece, _ in group}
        if stop > start:
            sources = replace(stack.sources, names=names)
            yield TablePart(group, recipes, origin, sources, stack.batch_rows, start, stop)
        start = stop


def _grouped(pieces: Sequence[Piece], batch_rows: int) -> Iterator[list[Piece]]:
    """Yield groups of pieces: one large piece, or several small ones that make a batch."""
    group: list[Piece] = []
    n_rows = n_bytes = 0
    for piece, alignment in pieces:
        if group and (2 * n_rows >= batch_rows or n_bytes + piece.n_bytes > _JOINED_BYTES):
            yield group
            group = []
            n_rows = 0
            n_bytes = 0
        group.append((piece, alignment))
        n_rows = n_rows + piece.n_rows
        n_bytes = n_bytes + piece.n_bytes
    yield group
