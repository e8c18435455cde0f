"""The parts of a large table, each of which can be read by itself, anywhere and at any time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from hetmix.io._blocks import Block, Locator, Sources, regrouped
from hetmix.io._columns import Levels
from hetmix.io._files import changed
from hetmix.io._readings import Reading
from hetmix.io._stack import Piece
from hetmix.table._frame import Frame, locator
from hetmix.table._raw import RawColumn
from hetmix.table._threads import in_threads
from hetmix.table._types import Level
from hetmix.table._written import Written

_JOINED_BYTES = 1 << 24


@dataclass(frozen=True)
class Recipe:
    """How a block's column at some position becomes values of one `kind`."""

    name: str
    position: int
    reading: Reading
    missing: Sequence[Level]
    kind: pa.DataType
    levels: Levels | None

    def read(self, raw: RawColumn) -> pa.ChunkedArray:
        if self.levels is not None:
            return self.levels.encode(raw.array)
        column = Written(raw, self.missing)
        if self.reading.kind == "label" and pa.types.is_dictionary(self.kind):
            values = self.reading.read_encoded(column)
        else:
            values = self.reading.read(column)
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


@dataclass(frozen=True)
class Part:
    """Pieces of files, with `offset` rows before them. Calling it yields their frames."""

    pieces: Sequence[Piece]
    recipes: Sequence[Recipe]
    origin: Mapping[str, Any]
    have_lines: bool
    offset: int
    n_rows: int
    batch_rows: int

    def __call__(self) -> Iterator[Frame]:
        files = (piece.file for piece, _ in self.pieces)
        sources = Sources({file.number: file.name for file in files}, self.have_lines)
        offset = self.offset

        def read(block: Block) -> Frame:
            nonlocal offset
            block = Block(block.table.slice(0, self.offset + self.n_rows - offset), block.places)
            origin = {**self.origin, "locate": Locator(sources, block.places, offset)}
            table = read_block(block.table, self.recipes, locator(origin, offset))
            frame = Frame(
                tuple(table.column_names), len(table), table.column, origin=origin, offset=offset
            )
            offset += len(table)
            return frame

        for block in regrouped(self._blocks(), self.batch_rows):
            # The table's very last row may have been left out as a sum.
            if offset < self.offset + self.n_rows:
                yield read(block)
        if offset < self.offset + self.n_rows:
            raise changed(self.pieces[0][0].file.name)

    def _blocks(self) -> Iterator[Block]:
        for piece, alignment in self.pieces:
            yield from map(alignment.apply, piece.blocks())


def read_block(table: pa.Table, recipes: Sequence[Recipe], locate: Any) -> pa.Table:
    def read(recipe: Recipe) -> pa.ChunkedArray:
        return recipe.read(RawColumn(recipe.name, table.column(recipe.position), locate))

    columns = list(in_threads(read, recipes, worth=table.num_rows >= 20_000))
    return pa.table(columns, [recipe.name for recipe in recipes])


def grouped(pieces: Sequence[Piece], batch_rows: int) -> Iterator[list[Piece]]:
    """Each piece by itself, or several small ones that together make a batch."""
    group: list[Piece] = []
    n_rows = n_bytes = 0
    for pair in pieces:
        n_rows, n_bytes = n_rows + pair[0].n_rows, n_bytes + pair[0].n_bytes
        if group and (2 * (n_rows - pair[0].n_rows) >= batch_rows or n_bytes > _JOINED_BYTES):
            yield group
            group, n_rows, n_bytes = [], pair[0].n_rows, pair[0].n_bytes
        group.append(pair)
    yield group
