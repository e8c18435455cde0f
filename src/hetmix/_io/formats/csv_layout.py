"""Work out, from the two ends of delimited text, how its rows are to be read."""

import csv
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from hetmix._io.formats.dialect import ONE_COLUMN, Dialect, find_dialect
from hetmix._io.formats.header_footer import (
    N_EDGE_LINES,
    Outline,
    Record,
    find_footer,
    find_outline,
)
from hetmix._io.options import Options
from hetmix._utils import LONGEST_CELL, HetmixError, check_width

# Two carriage returns before a line feed are what Python's csv module leaves on Windows.
_LINE = re.compile(rb"[^\r\n]*(?:\r\r\n|\r\n|\r|\n)|[^\r\n]+")
# The bytes at each end of a text from which its header and footer are detected.
EDGE_BYTES = 1 << 18


@dataclass(frozen=True)
class Plan:
    """How to read the rows of a file, which lie in its bytes from `start` to `stop`.

    `footer` holds the kind of each line after them.
    """

    source: str
    dialect: Dialect
    outline: Outline
    start: int
    stop: int
    footer: Sequence[str]


def plan_text(content: bytes, source: str, options: Options, expected: Collection[str]) -> Plan:
    """Work out the dialect and the table's bounds from the two ends of the text."""
    stop = end_of_text(content)
    if options.last_line is not None:
        stop = min(stop, line_start(content, options.last_line + 1))
    head = head_of_text(content, stop, options)
    if not any(map(str.strip, head)):
        raise HetmixError(f"{source} is empty.")
    dialect = find_dialect(head, options.separator)
    records = list(dialect.records(head))
    if not records:
        raise too_long(source, 1)
    check_width(max(len(record.cells) for record in records), source)
    outline = find_outline(records, options, expected, source)
    ends = [*(record.line for record in records[1:]), len(head) + 1]
    for (line, cells), after in zip(records, ends, strict=True):
        if line < outline.first_line and "\n" in "".join(cells):
            check_quotes(head[line - 1 : after - 1], dialect, 0, source, line)
    outline = _with_header_width(outline, records, dialect, head)
    if dialect.separator == ONE_COLUMN and any(re.search("[,;|]", line) for line in head):
        note = "The text is read as one column. If it has several, pass --separator."
        outline = replace(outline, notes=[*outline.notes, note])
    start = min(line_start(content, outline.first_line), stop)
    footer: list[str] = []
    if options.last_line is None:
        stop, footer = cut_footer(content, start, stop, dialect, outline)
    return Plan(source, dialect, outline, start, stop, footer)


def _decoded(line: bytes) -> str:
    return line.rstrip(b"\r\n").decode("utf-8", "replace") + "\n"


def end_of_text(content: bytes) -> int:
    stop = len(content)
    while stop and content[stop - 1] in b"\r\n\x1a":
        stop -= 1
    return stop


def head_of_text(content: bytes, stop: int, options: Options) -> list[str]:
    """The first lines, from which the dialect and the header are detected."""
    n_skipped = max(options.header or 0, options.first_line or 0)
    lines: list[str] = []
    n_data_lines = size = 0
    for match in _LINE.finditer(content, 0, stop):
        lines.append(_decoded(match[0]))
        if len(lines) > n_skipped and not lines[-1].startswith(("#", "\n")):
            n_data_lines = n_data_lines + 1
            size = size + len(lines[-1])
        if n_data_lines >= N_EDGE_LINES or (size > EDGE_BYTES and n_data_lines >= 20):
            break
    return lines


def count_lines(content: bytes) -> int:
    """The number of line ends."""
    n_ends = content.count(b"\n")
    if b"\r" in content:
        n_ends += content.count(b"\r") - content.count(b"\r\n") - content.count(b"\r\r\n")
    return n_ends


def line_start(content: bytes, line: int) -> int:
    match = next(islice(_LINE.finditer(content), min(line - 1, len(content)), None), None)
    return len(content) if match is None else match.start()


def _with_header_width(
    outline: Outline, records: Sequence[Record], dialect: Dialect, head: Sequence[str]
) -> Outline:
    """The outline, with the widths of the header and the rows reconciled.

    Trailing separators and R's unnamed row names are allowed for. Otherwise the header's width
    wins.
    """
    header = outline.header
    width = outline.width
    if header is None or len(header) == width:
        return outline
    rows = [r for r in records if r.line >= outline.first_line and len(r.cells) == width]
    if not any(header[width:]) and not any(any(r.cells[len(header) :]) for r in rows):
        return replace(outline, header=[*header, *[""] * width][:width])  # trailing separators
    # R writes no name over its row names. A cell split at a comma or a space looks the same.
    has_row_names = len(header) == width - 1 and len({r.cells[0] for r in rows}) == len(rows) > 0
    if has_row_names and (
        head[rows[0].line - 1][0] == dialect.quote
        or dialect.separator in "\t;"
        or (dialect.separator != "," and all(r.cells[0].isdigit() for r in rows))
    ):
        note = "The header has no name for the first column, which is taken as row names."
        return replace(outline, header=["", *header], notes=[*outline.notes, note])
    return replace(outline, width=len(header))


def cut_footer(
    content: bytes, start: int, stop: int, dialect: Dialect, outline: Outline
) -> tuple[int, list[str]]:
    """The offset at which the data end, and the kind of each line after it."""
    # The first line is data or, in a long file, only the end of a line.
    lines = list(_LINE.finditer(content, max(start, stop - EDGE_BYTES), stop))[1:][-N_EDGE_LINES:]
    tail: list[Record] = []
    for match in reversed(lines):
        text = _decoded(match[0])
        closes = f"{dialect.quote}{dialect.separator}" in text or text[-2:-1] == dialect.quote
        if text.count(dialect.quote) % 2 and (closes or not text.startswith("#")):
            # This may end a cell of several lines, of which those before it are part.
            break
        tail.insert(0, next(dialect.records([text]), Record(1, [text])))
    footer = [kind for _, kind in reversed(find_footer(tail, outline))]
    if outline.width == 1:
        not_empty = (index for index, kind in enumerate(footer) if kind != "empty")
        footer = footer[next(not_empty, len(footer)) :]
    return (lines[-len(footer)].start() if footer else stop), footer


def check_quotes(
    lines: Sequence[str], dialect: Dialect, width: int, source: str, line: int
) -> None:
    """Raise if a record of several lines is really rows that a stray quote has joined."""
    try:
        list(dialect.reader(lines, strict=True))
    except csv.Error:
        raise unclosed(source, line) from None
    if width > 3 and all(text.count(dialect.separator) == width - 1 for text in lines):
        raise unclosed(source, line)


def unclosed(source: str, line: int) -> HetmixError:
    return HetmixError(
        f"{source}, line {line:,}: a quote is not closed. Close it, or double it if it is text."
    )


def too_long(source: str, line: int) -> HetmixError:
    return HetmixError(
        f"{source}, line {line:,}: a cell is longer than the limit of {LONGEST_CELL:,} characters."
    )
