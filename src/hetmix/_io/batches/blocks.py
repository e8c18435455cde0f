"""Blocks of rows from the files of a large table: their size, and where each row came from."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from hetmix._utils import HetmixError, IntVector, quote

# A row's place is its file's number times this, plus its line or its row in the file.
PLACES_PER_FILE = 1 << 40
_SETTING = "HETMIX_BATCH_ROWS"
# Memory bounds on a batch: its rows, and its cells (24 MB as float64).
_MAX_ROWS = 250_000
_MAX_CELLS = 3_000_000


class RowBlock(NamedTuple):
    """Some rows, and the place (file and line, see `PLACES_PER_FILE`) that each came from."""

    table: pa.Table
    places: IntVector

    def take(self, rows: IntVector) -> "RowBlock":
        return RowBlock(self.table.take(rows), self.places[rows])


def forced_rows() -> int | None:
    """The rows in a batch, if the user has set them. 0 turns batches off."""
    text = os.environ.get(_SETTING, "").strip()
    if text and not (text.isascii() and text.isdigit()):
        raise HetmixError(
            f"{_SETTING} is {quote(text)}, but must be a number of rows, such as 100000, or 0 to "
            "read every table whole."
        )
    return int(text) if text else None


def batch_rows(n_columns: int, row_bytes: float, most_bytes: int) -> int:
    """The number of rows in a batch: the user's setting, or as many as the limits allow."""
    fitting = min(_MAX_ROWS, _MAX_CELLS // max(n_columns, 1), most_bytes / max(row_bytes, 1))
    return forced_rows() or max(1, int(fitting))


def concatenated(blocks: Sequence[RowBlock]) -> RowBlock:
    if len(blocks) == 1:
        return blocks[0]
    tables, places = zip(*blocks, strict=True)
    return RowBlock(pa.concat_tables(tables), np.concatenate(places))


def regrouped(blocks: Iterable[RowBlock], n_rows: int) -> Iterator[RowBlock]:
    """Yield non-empty blocks, joining small ones until they have half of `n_rows`."""
    waiting: list[RowBlock] = []
    n_waiting = n_bytes = 0
    for block in blocks:
        if len(block.places):
            waiting.append(block)
            n_waiting += len(block.places)
            n_bytes += block.table.get_total_buffer_size()
        del block
        if 2 * n_waiting >= n_rows or n_bytes > 1 << 23:
            waiting = [concatenated(waiting)]
            n_waiting = 0
            n_bytes = 0
            yield waiting.pop()
    if waiting:
        yield concatenated(waiting)


@dataclass(frozen=True)
class Sources:
    """The files' names, by their numbers."""

    names: Mapping[int, str]
    have_lines: bool

    def describe(self, place: int) -> str:
        file, number = divmod(int(place), PLACES_PER_FILE)
        where = f"line {number:,}" if self.have_lines else f"row {number:,} (counted from 0)"
        return f"{self.names[file]}, {where}"


class Locator:
    """Maps a row's number to its file and line, for error messages.

    `places` belong to the rows from `offset` on. In a sample, further rows follow whose places
    differ by column, and `tails` has those.
    """

    def __init__(
        self,
        sources: Sources,
        places: IntVector,
        offset: int = 0,
        tails: Mapping[str, IntVector] | None = None,
    ) -> None:
        self._sources = sources
        self._tails = tails or {}
        self._stop = offset + len(places)
        jumps = np.flatnonzero(np.diff(places, prepend=-2) != 1)
        self._rows = offset + jumps
        self._places = places[jumps]

    def __call__(self, row: int, column: str = "") -> str:
        if row >= self._stop:
            return self._sources.describe(self._tails[column][row - self._stop])
        run = np.searchsorted(self._rows, row, "right") - 1
        return self._sources.describe(self._places[run] + row - self._rows[run])

    def __deepcopy__(self, memo: Any) -> "Locator":
        return self  # pandas copies a frame's attrs at every step
