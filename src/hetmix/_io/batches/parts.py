"""The parts of a large table, each of which can be read by itself, anywhere and at any time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from hetmix._io.batches.alignment import Levels
from hetmix._io.batches.blocks import Block, Locator, Sources, regrouped
from hetmix._io.batches.files import changed
from hetmix._io.batches.multi_file import MultiFile, Piece
from hetmix._parse import Frame, RawColumn, StringColumn, locator
from hetmix._schema import Converter
from hetmix._utils import ROWS_WORTH_THREADS, Level, in_threads

_JOINED_BYTES = 1 << 24


@dataclass(frozen=True)
class Recipe:
    """How a block's column at some position becomes values of one `kind`."""

    name: str
    position: int
    converter: Converter
    missing: Sequence[Level]
    kind: pa.DataType
    levels: Levels | None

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
class Part:
    """Pieces of files, which hold the rows from `start` to `stop`. A call yields their frames."""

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

    def _frame(self, block: Block | None, offset: int) -> Frame:
        if block is None:
            raise changed(self.pieces[0][0].file.name)
        origin = {**self.origin, "locate": Locator(self.sources, block.places, offset)}
        # The table's very last row may have been left out as a sum.
        table = read_columns(block.table[: self.stop - offset], self.recipes, origin, offset)
        names = tuple(table.column_names)
        return Frame(names, table.num_rows, table.column, origin=origin, offset=offset)


def _blocks(piece: Piece) -> Iterator[Block]:
    return map(piece[1].apply, piece[0].blocks())


def parts_of(
    stack: MultiFile, n_rows: int, recipes: Sequence[Recipe], origin: Mapping[str, Any]
) -> Iterator[Part]:
    start = 0
    for group in _grouped(stack.pieces, stack.batch_rows):
        stop = min(start + sum(piece.n_rows for piece, _ in group), n_rows)
        names = {piece.file.number: piece.file.name for piece, _ in group}
        if stop > start:
            sources = replace(stack.sources, names=names)
            yield Part(group, recipes, origin, sources, stack.batch_rows, start, stop)
        start = stop


def _grouped(pieces: Sequence[Piece], batch_rows: int) -> Iterator[list[Piece]]:
    """Each piece by itself, or several small ones that together make a batch."""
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
