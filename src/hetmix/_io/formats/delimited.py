"""Read the cells of delimited text. `read_rows` takes any block of whole records."""

import csv
import io
import re
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from hetmix._io.cells import Cells, Lines, WriteBack, named
from hetmix._io.content import Content, check_expansion
from hetmix._io.formats.csv_layout import (
    EDGE_BYTES,
    Plan,
    check_quotes,
    count_lines,
    plan_text,
    too_long,
    unclosed,
)
from hetmix._io.formats.header_footer import Record, footer_notes
from hetmix._io.options import SPACES, Options
from hetmix._utils import (
    LONGEST_CELL,
    ROWS_WORTH_THREADS,
    HetmixError,
    IntVector,
    count,
    in_threads,
    n_threads,
)

# Up to this width, empty lines cannot exceed the expansion limit: 50 * 16 bytes = 800.
_NARROW = 50
# Memory bound: the cells held as Python strings before they are converted to Arrow.
_CELLS_PER_CHUNK = 1 << 17
_readers: list[int] = []
_readers_lock = threading.Lock()


class ParsedRows(NamedTuple):
    """Records as columns of text, the line numbers of comments, and the next line to read.

    `is_open` means that a record starts on `next_line`, and the text ended inside it.
    """

    cells: Cells
    comments: Sequence[int]
    next_line: int
    is_open: bool = False


def read_text(content: Content, options: Options, expected: Collection[str]) -> Cells:
    """The table in UTF-8 text."""
    with long_cells():
        plan = plan_text(content.data, content.name, options, expected)
    if content.n_stored < len(content.data) / 8:
        content.check_size(16 * count_lines(content.data) * plan.outline.width)
    rows = read_rows(
        memoryview(content.data)[plan.start : plan.stop], plan, plan.outline.first_line
    )
    comments = Lines()
    comments.add(np.array(rows.comments, np.int64))
    notes = notes_on_lines(plan, comments, rows.next_line)
    cells = replace(rows.cells, notes=notes, may_end_in_sums=options.last_line is None)
    cells = replace(cells, write_back=WriteBack("text", plan.dialect))
    return named(cells, plan.outline.header, options.verbatim, plan.outline.labels)


def notes_on_lines(plan: Plan, comments: Lines, next_line: int) -> list[str]:
    """Notes on the lines left out above, among and below the rows, which end at `next_line`."""
    among = [f"{comments.are()} left out, as comments."] if comments else []
    return [*plan.outline.notes, *among, *footer_notes(list(enumerate(plan.footer, next_line)))]


@contextmanager
def long_cells() -> Iterator[None]:
    """Raise the csv module's limit, which all threads share, until the last reader is done."""
    with _readers_lock:
        _readers.append(csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL)))
    try:
        yield
    finally:
        with _readers_lock:
            csv.field_size_limit(_readers.pop())


def read_rows(
    rows: memoryview, plan: Plan, first_line: int, *, goes_on: bool = False
) -> ParsedRows:
    """Read whole lines. If the text `goes_on`, a record that they leave open is left unread."""
    if plan.outline.width > _NARROW:  # an empty line takes one byte, and fills a row
        n_cells = count_lines(bytes(rows)) * plan.outline.width
        check_expansion(16 * n_cells, len(rows), plan.source, "Delete its empty lines.")
    if b"\\" in rows.obj:  # type: ignore[operator]
        plan = replace(plan, dialect=plan.dialect.with_escapes_in(rows))
    parsed = _read_quickly(rows, plan)
    if parsed is None:
        with long_cells():
            return _read_carefully(rows, plan, first_line, goes_on)
    table, starts = parsed
    cells = Cells(plan.source, table, first_line + starts[:-1], separator=plan.dialect.separator)
    return ParsedRows(cells, (), first_line + int(starts[-1]))


def _read_quickly(rows: memoryview, plan: Plan) -> tuple[pa.Table, IntVector] | None:
    """The table from Arrow's parser, or None unless each record is plainly one complete row.

    With it come the lines, counted from 0, on which each row starts and then the next would.
    """
    dialect = plan.dialect
    if dialect.is_padded or re.search(rb"\r\r\n", rows[:EDGE_BYTES]):
        return None
    # Arrow accepts a quote that is still open where the text ends.
    last = bytes(rows[-EDGE_BYTES:]).rstrip(b"\r\n").splitlines()[-1:]
    if last and last[0].count(b'"') % 2:
        return None
    table = _parsed_by_arrow(rows, plan, has_breaks=False)
    may_break = dialect.escape or b'"' in rows.obj  # type: ignore[operator]
    if table is not None:
        is_large = table.num_rows >= ROWS_WORTH_THREADS
        if not (may_break and any(in_threads(_breaks_lines, table.columns, worth=is_large))):
            return table, np.arange(table.num_rows + 1)
    return _with_line_breaks(rows, plan) if may_break and not dialect.escape else None


def _parsed_by_arrow(rows: memoryview, plan: Plan, *, has_breaks: bool) -> pa.Table | None:
    width = plan.outline.width
    keys = [str(index) for index in range(width)]
    try:
        return arrow_csv.read_csv(
            pa.BufferReader(pa.py_buffer(rows)),
            # Each block makes a chunk of every column, so wide tables need large blocks.
            arrow_csv.ReadOptions(
                use_threads=n_threads() > 1, column_names=keys, block_size=max(1 << 22, width << 13)
            ),
            arrow_csv.ParseOptions(
                delimiter=plan.dialect.separator,
                escape_char=plan.dialect.escape or False,
                newlines_in_values=has_breaks,
                ignore_empty_lines=False,
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(keys, pa.string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None


def _with_line_breaks(rows: memoryview, plan: Plan) -> tuple[pa.Table, IntVector] | None:
    """`_read_quickly` for text in which some quoted cells have several lines."""
    text = bytes(rows).replace(b"\r\n", b"\n")
    table = None if b"\r" in text else _parsed_by_arrow(memoryview(text), plan, has_breaks=True)
    if table is None:
        return None
    n_lines = np.ones(table.num_rows, np.int64)
    for column in filter(_breaks_lines, table.columns):
        n_lines += pc.count_substring(column, "\n").to_numpy()
    starts = np.append(0, n_lines.cumsum())
    ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n")) + 1
    offsets = np.concatenate([[0], ends, [len(text)]])
    if starts[-1] != len(ends) + (not text.endswith(b"\n")):
        return None
    # A stray quote looks the same to Arrow. The careful reader names its line.
    with long_cells(), suppress(HetmixError):
        for row in np.flatnonzero(n_lines > 1):
            record = text[offsets[starts[row]] : offsets[starts[row + 1]]]
            lines = io.StringIO(record.decode()).readlines()
            check_quotes(lines, plan.dialect, plan.outline.width, plan.source, 0)
        return table, starts
    return None


def _breaks_lines(column: pa.ChunkedArray) -> bool:
    for chunk in column.chunks:
        text = np.frombuffer(chunk.buffers()[2] or b"", np.uint8)
        if text.min(initial=255) <= ord("\r") and np.isin(text, (10, 13)).any():
            return True
    return False


def _read_carefully(rows: memoryview, plan: Plan, first_line: int, goes_on: bool) -> ParsedRows:
    """Parse with the csv module, which takes what Arrow does not and can name a bad line."""
    width = plan.outline.width
    pending = list[str]()
    is_spent = False

    def lines() -> Iterator[str]:
        nonlocal is_spent
        text = bytes(rows).replace(b"\r\r\n", b"\n").rstrip(b" \t")
        ending = b"" if not text or text.endswith((b"\r", b"\n")) else b"\n"
        for text_line in io.TextIOWrapper(io.BytesIO(text + ending), "utf-8"):
            pending.append(text_line)
            yield text_line
        is_spent = True

    tables = []
    chunk = []
    numbers = []
    comments = []
    line = first_line
    try:
        for cells in plan.dialect.reader(lines()):
            if is_spent and goes_on:
                break
            if len(pending) > 1 or (cells and cells[-1].endswith("\n")):
                check_quotes(pending, plan.dialect, width, plan.source, line)
            if len(cells) != width and Record(line, cells).is_comment(width):
                comments.append(line)
            else:
                chunk.append(cells if len(cells) == width else _squared(cells, plan, line))
                numbers.append(line)
            line += len(pending)
            pending.clear()
            if len(chunk) * width >= _CELLS_PER_CHUNK:
                tables.append(_as_table(chunk, width))
                chunk = []
    except csv.Error:
        raise (unclosed if len(pending) > 1 else too_long)(plan.source, line) from None
    table = pa.concat_tables([*tables, _as_table(chunk, width)])
    parsed = Cells(
        plan.source, table, np.array(numbers, np.int64), separator=plan.dialect.separator
    )
    return ParsedRows(parsed, comments, line, bool(pending))


def _as_table(rows: Sequence[Sequence[str]], width: int) -> pa.Table:
    columns = zip(*rows, strict=True) if rows else [()] * width
    return pa.table([pa.array(cells, pa.string()) for cells in columns], [""] * width)


def _squared(cells: list[str], plan: Plan, line: int) -> list[str]:
    """The row, padded or cut to the table's width. Raises unless only empty cells differ."""
    width = plan.outline.width
    header = plan.outline.header
    lacks_nameless = header is not None and not any(header[len(cells) :])
    if not "".join(cells[width:]).strip() and (
        len(cells) > width or lacks_nameless or not "".join(cells).strip()
    ):
        return [*cells, *[""] * width][:width]
    others = "the other lines have" if header is None else "the header has"
    cure = "Put quotes around a cell that holds the separator"
    if len(cells) < width:
        spaced = plan.dialect.separator.startswith(SPACES)
        cure = "Write NA in its empty cells" if spaced else "Complete the line"
    raise HetmixError(
        f"{plan.source}, line {line:,}: {count(len(cells), 'cell')}, but {others} {width}.\n"
        f"{cure}, or check --separator, --header and --last-line."
    )
