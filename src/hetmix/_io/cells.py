"""A file's table before its text is read as numbers, dates or labels."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetmix._parse import GUARDED, PADDING, RawColumn, is_text, locator
from hetmix._utils import (
    LONGEST_CELL,
    ROWS_WORTH_THREADS,
    IntVector,
    check_width,
    count,
    in_threads,
    listing,
    unique_names,
)

# With more gaps than this in its line numbers, a frame's origin does not record lines.
_MAX_JUMPS = 100
# The most ranges of lines that a note lists.
_MAX_RUNS = 20


@dataclass(frozen=True)
class WriteBack:
    """What is needed to write a filled-in copy: the file's `format` and its reader's `details`."""

    format: str
    details: Any = None


@dataclass(frozen=True)
class Cells:
    """A file's columns: as text, or in the types that the format gives them.

    Attributes
    ----------
    lines
        Each row's line in the file.
    is_typed
        Whether the format has types, so that text always means labels.
    may_end_in_sums
        Whether the last row may be a totals row, as the user has not said that it is data.
    scales
        The scales that the format declares.
    locate
        Names a row's file and line, for rows from several files.
    labels
        The columns' full descriptions.
    texts
        The columns that could have stored numbers, and hold only text.
    places
        The columns' positions in the file.
    write_back
        How to write a filled-in copy, if the format allows one.
    """

    source: str
    table: pa.Table
    lines: IntVector | None = None
    notes: Sequence[str] = ()
    separator: str | None = None
    is_typed: bool = False
    may_end_in_sums: bool = False
    scales: Mapping[str, str] = field(default_factory=dict)
    locate: Callable[[int], str] | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    texts: Collection[str] = ()
    value_labels: Mapping[str, list[list[Any]]] = field(default_factory=dict)
    places: Sequence[int] = ()
    write_back: WriteBack | None = None

    def column(self, position: int, name: str) -> RawColumn:
        source = self.source
        lines = self.lines

        def locate(row: int) -> str:
            if lines is None:
                return locator({"source": source}, 0)(row)
            return f"{source}, line {lines[row]:,}"

        return RawColumn(name, self.table.column(position), self.locate or locate)

    def without_rows(self, rows: IntVector, *notes: str) -> "Cells":
        keep = np.ones(self.table.num_rows, dtype=bool)
        keep[rows] = False
        lines = None if self.lines is None else self.lines[keep]
        table = self.table.filter(keep)
        return replace(self, table=table, lines=lines, notes=[*self.notes, *notes])

    def origin(self) -> dict[str, Any]:
        """Where the rows came from, in the form that `Frame` documents."""
        origin: dict[str, Any] = {"source": self.source, "n_rows": self.table.num_rows}
        if self.lines is not None:
            jumps = np.flatnonzero(np.diff(self.lines) != 1) + 1
            if len(jumps) <= _MAX_JUMPS:
                origin["first_line"] = int(self.lines[0])
                origin["jumps"] = [[int(row), int(self.lines[row])] for row in jumps]
        return origin


class Lines:
    """Line numbers for a note, added in rising order. Only those that it shows are kept."""

    def __init__(self) -> None:
        self._runs: list[list[int]] = []
        self._n_more = 0

    def __bool__(self) -> bool:
        return bool(self._runs)

    def add(self, lines: IntVector) -> None:
        starts = np.flatnonzero(np.diff(lines, prepend=-1) > 1)
        for start, stop in pairwise([*starts[: _MAX_RUNS + 2], len(lines)]):
            if self._runs and self._runs[-1][1] + 1 == lines[start]:
                self._runs[-1][1] = lines[stop - 1]
            elif len(self._runs) < _MAX_RUNS:
                self._runs.append([lines[start], lines[stop - 1]])
            else:
                self._n_more += stop - start

    def are(self) -> str:
        """The start of a note, such as `Line 3 is` or `Lines 1-3, 7 are`."""
        runs = ", ".join(f"{a}" if a == b else f"{a}-{b}" for a, b in self._runs)
        rest = f" and {self._n_more:,} more" if self._n_more else ""
        return f"Line {runs} is" if runs.isdigit() else f"Lines {runs}{rest} are"


def lines_are(lines: Iterable[int]) -> str:
    numbers = Lines()
    numbers.add(np.unique(np.fromiter(lines, np.int64)))
    return numbers.are()


def tidy_name(name: str) -> str:
    """A header cell on one line, without padding."""
    name = re.sub(r"\s*[\r\n]\s*|\u00a0", " ", name.strip(PADDING))
    return unicodedata.normalize("NFC", re.sub(GUARDED, r"\1", name))


def named(
    cells: Cells, header: Sequence[str] | None, verbatim: bool, labels: Sequence[str] = ()
) -> Cells:
    """Give unique names, and leave out empty rows, repeated headers and nameless empty columns."""
    tidies = not verbatim and not cells.is_typed
    keep, names, notes = name_columns(cells.table, header, tidies)
    if tidies:
        filler = Filler(header)
        cells = filler.removed_from(cells)
        notes = [*filler.notes(), *notes]
    table = cells.table.select(keep).rename_columns(names)
    column_labels = labels_by_name(labels, keep, names)
    return replace(
        cells, table=table, notes=[*cells.notes, *notes], labels=column_labels, places=keep
    )


def labels_by_name(
    labels: Sequence[str], keep: Sequence[int], names: Sequence[str]
) -> dict[str, str]:
    """The kept columns' labels by name, without those that are empty or equal the name."""
    pairs = (
        (name, labels[position])
        for position, name in zip(keep, names, strict=True)
        if position < len(labels)
    )
    return {name: text for name, label in pairs if (text := tidy_name(label)) not in ("", name)}


def name_columns(
    table: pa.Table, header: Sequence[str] | None, drops_empty: bool
) -> tuple[list[int], list[str], list[str]]:
    """The positions of the columns to keep, their names, and notes."""
    written = [tidy_name(name) for name in header or [""] * table.num_columns]
    nameless = [position for position, name in enumerate(written) if not name and drops_empty]
    empty = {position for position in nameless if _is_blank(table.column(position)).all()}
    notes = []
    keep = [position for position in range(table.num_columns) if position not in empty]
    if empty:
        places = ", ".join(str(position + 1) for position in sorted(empty)[:20])
        notes.append(
            f"Left out {count(len(empty), 'column')} with no name and no values, at position "
            f"{places}. --verbatim keeps such columns."
        )
    names = unique_names(
        written[position] or f"column_{rank + 1}" for rank, position in enumerate(keep)
    )
    changed = [new for position, new in zip(keep, names, strict=True) if written[position] != new]
    if header is not None and changed:
        notes.append(f"Columns whose names are empty or taken are called {listing(changed)}.")
    return keep, names, notes


class Filler:
    """Removes a file's empty rows and repeated headers, block by block, and notes their lines."""

    def __init__(self, header: Sequence[str] | None) -> None:
        self._header = header
        self._removed = {"empty": Lines(), "repeating the header": Lines()}

    def removed_from(self, cells: Cells) -> Cells:
        if cells.table.num_columns < 2 or cells.lines is None:
            return cells
        kinds = {"empty": [""] * cells.table.num_columns}
        if self._header is not None and any(self._header):
            kinds["repeating the header"] = [name.strip(PADDING) for name in self._header]
        for kind, texts in kinds.items():
            rows = _rows_of(cells.table, texts)
            if len(rows):
                assert cells.lines is not None
                self._removed[kind].add(cells.lines[rows])
                cells = cells.without_rows(rows)
        return cells

    def notes(self) -> Iterator[str]:
        for kind, lines in self._removed.items():
            if lines:
                yield f"{lines.are()} left out, as {kind}. --verbatim keeps such lines."


def _rows_of(table: pa.Table, texts: Sequence[str]) -> IntVector:
    """The rows that hold exactly these texts. The first column usually rules out all."""
    rows = _may_start(table.column(0), texts[0])
    for position, text in enumerate(texts):
        if len(rows) == 0:
            break
        column = table.column(position).take(rows)
        if not text:
            is_match = _is_blank(column)
        elif is_text(column.type):
            is_match = np.asarray(pc.equal(pc.utf8_trim(column, PADDING), text).fill_null(False))
        else:
            is_match = np.zeros(len(column), dtype=bool)
        rows = rows[is_match]
    return rows


def _may_start(column: pa.ChunkedArray, text: str) -> IntVector:
    """The rows whose first byte is that of this text, or may be padding."""
    if not is_text(column.type) or column.null_count:
        return np.arange(len(column))
    firsts = [np.zeros(0, np.uint8)]
    for content, ends in map(bytes_and_ends, filter(len, column.chunks)):
        first_bytes = (
            content.take(ends[:-1], mode="clip") if len(content) else np.zeros(len(ends) - 1)
        )
        firsts.append(np.where(ends[1:] > ends[:-1], first_bytes, 0).astype(np.uint8))
    first = np.concatenate(firsts)
    return np.flatnonzero((first <= 32) | (first >= 128) | (first == (text.encode() or b" ")[0]))


def bytes_and_ends(cells: pa.Array) -> tuple[np.ndarray, IntVector]:
    """The bytes and the offsets of Arrow text, in fixed dtypes so that a kernel compiles once."""
    _, bounds, text = cells.buffers()
    kind = np.int64 if pa.types.is_large_string(cells.type) else np.int32
    ends = np.frombuffer(bounds, kind)[cells.offset : cells.offset + len(cells) + 1]
    content = np.frombuffer(text or b"", np.uint8)
    content.flags.writeable = False
    return content, ends.astype(np.int64)


def _is_blank(column: pa.ChunkedArray) -> np.ndarray:
    if not is_text(column.type):
        return np.asarray(column.is_null())
    is_empty = pc.equal(pc.binary_length(column), 0)
    return np.asarray(pc.or_(is_empty, pc.utf8_is_space(column)).fill_null(True))


def check_size(cells: Cells) -> None:
    check_width(cells.table.num_columns, cells.source)
    is_large = cells.table.num_rows >= ROWS_WORTH_THREADS
    for position, row in enumerate(in_threads(_too_long, cells.table.columns, worth=is_large)):
        if row >= 0:
            raise cells.column(position, cells.table.field(position).name).error(
                row, f"the cell is longer than the limit of {LONGEST_CELL:,} characters."
            )


def _too_long(column: pa.ChunkedArray) -> int:
    """The first row whose cell is longer than `LONGEST_CELL`, or -1."""
    if not is_text(column.type) or all(chunk.nbytes <= LONGEST_CELL for chunk in column.chunks):
        return -1
    if (pc.max(pc.binary_length(column)).as_py() or 0) <= LONGEST_CELL:
        return -1
    return int(pc.index(pc.greater(pc.utf8_length(column), LONGEST_CELL), True).as_py())
