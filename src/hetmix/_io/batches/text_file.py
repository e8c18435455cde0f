"""Read delimited text of any length, in blocks of whole records."""

import codecs
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from hetmix._io.batches.blocks import PLACES_PER_FILE, RowBlock, batch_rows
from hetmix._io.batches.files import File
from hetmix._io.cells import Cells, Filler, Lines
from hetmix._io.decoding import as_utf8, encoding_of
from hetmix._io.formats.csv_layout import (
    EDGE_BYTES,
    Plan,
    count_lines,
    cut_footer,
    end_of_text,
    head_of_text,
    line_start,
    plan_text,
)
from hetmix._io.formats.delimited import long_cells, notes_on_lines, read_rows
from hetmix._io.formats.detect import check_is_text
from hetmix._io.formats.line_kinds import Sample
from hetmix._io.options import Options
from hetmix._utils import HetmixError

# Text takes several times its size while it is parsed and converted.
_BLOCK_BYTES = 1 << 24
# Memory bound: a longer line is refused.
_LONGEST_LINE = 1 << 28
# The lines after the header that are kept for detection when `first_line` skips many.
_TOP_LINES = 2000
_LINE_END = re.compile(rb"\r+\n?|\n")


class _Window:
    """A sliding buffer over a stream of bytes, which begins at the offset `start`."""

    def __init__(self, chunks: Iterable[bytes], source: str) -> None:
        self._chunks = iter(chunks)
        self._source = source
        self.text = bytearray()
        self.start = 0
        self.is_last = False

    def fill(self, n_bytes: int) -> None:
        while len(self.text) < n_bytes and not self.is_last:
            chunk = next(self._chunks, None)
            self.text += chunk or b""
            self.is_last = chunk is None

    def peek(self, n_bytes: int) -> bytes:
        self.fill(n_bytes)
        return bytes(memoryview(self.text)[:n_bytes])

    def drop(self, n_bytes: int) -> None:
        self.fill(n_bytes)
        del self.text[:n_bytes]
        self.start += n_bytes

    def line_end(self, n_bytes: int) -> int:
        """The offset just after the first line end that gives at least `n_bytes` bytes."""
        start = n_bytes - 1
        for extra in range(EDGE_BYTES, _LONGEST_LINE, 1 << 23):
            self.fill(n_bytes + extra)
            match = _LINE_END.search(self.text, start)
            if self.is_last or (match and match.end() < len(self.text)):
                return match.end() if match else len(self.text)
            start = match.start() if match else len(self.text)
        raise HetmixError(
            f"{self._source} has a line of more than {_LONGEST_LINE >> 20} MB, so it is no table."
        )

    def drop_lines(self, n_lines: int) -> None:
        while n_lines > 0 and (text := self.peek(self.line_end(EDGE_BYTES))):
            n_here = count_lines(text)
            self.drop(len(text) if n_here < n_lines else line_start(text, n_lines + 1))
            n_lines -= n_here


@dataclass(frozen=True)
class TextPiece:
    """Blocks of a text file. Each of the `spans` is (byte offset, length, first line).

    Offsets refer to the file itself if it `is_direct`, and else to its decoded text in UTF-8.
    """

    file: File
    plan: Plan
    spans: Sequence[tuple[int, int, int]]
    n_rows: int
    verbatim: bool
    encoding: str
    is_direct: bool

    @property
    def n_bytes(self) -> int:
        return sum(n_bytes for _, n_bytes, _ in self.spans)

    def blocks(self) -> Iterator[RowBlock]:
        filler = None if self.verbatim else Filler(self.plan.outline.header)
        texts = self._texts()
        for _, _, line in self.spans:
            yield _block(self.file, self._cells(texts, line), filler)

    def _cells(self, texts: Iterator[bytes], line: int) -> Cells:
        text = next(texts)
        self.file.check()
        return read_rows(memoryview(text), self.plan, line).cells

    def _texts(self) -> Iterator[bytes]:
        if self.is_direct:
            with self.file.opened() as stream:
                for start, n_bytes, _ in self.spans:
                    stream.seek(start)
                    yield stream.read(n_bytes)
            return
        name = self.file.name
        window = _Window(as_utf8(self.file.chunks(), self.encoding, name), name)
        for start, n_bytes, _ in self.spans:
            while window.start < start:
                window.drop(min(start - window.start, _BLOCK_BYTES))
            yield window.peek(n_bytes)


class TextFile:
    """A delimited text file, with its layout detected from the first lines.

    `pieces` and `notes` are complete after a `scan`.
    """

    def __init__(self, file: File, options: Options, expected: Collection[str]) -> None:
        options.refuse(("sheet",), file.name, "not a workbook")
        self.file = file
        self._options = options
        start = file.head()
        self._encoding = encoding_of(start, options.encoding)
        self._n_skipped = len(codecs.BOM_UTF8) * start.startswith(codecs.BOM_UTF8)
        check_is_text(start, self._encoding, file.name)
        head, n_elided = self._head()
        with long_cells():
            plan = plan_text(head, file.name, _shifted(options, n_elided), expected)
        outline = replace(plan.outline, first_line=plan.outline.first_line + n_elided)
        self._plan = replace(plan, outline=outline, footer=())
        self.header = outline.header
        self.separator = plan.dialect.separator
        self.labels = outline.labels
        self.row_bytes = max(_row_bytes(head[plan.start : plan.stop], plan), outline.width)
        self.batch_rows = batch_rows(outline.width, self.row_bytes, _BLOCK_BYTES)
        self.schema = pa.schema([("", pa.string())] * outline.width)
        self.pieces: list[TextPiece] = []
        self.notes: list[str] = []

    def _head(self) -> tuple[bytes, int]:
        """The text from which to detect the layout, and the number of lines cut out of it.

        Most of the lines that the option `first_line` skips are cut out.
        """
        window = self._window()
        options = self._options
        top = b""
        n_top = (options.header or 0) + _TOP_LINES
        if n_elided := max(0, (options.first_line or 0) - 1 - n_top):
            above = self._window()
            above.drop_lines(n_top)
            top = window.peek(above.start)
            window.drop_lines(n_top + n_elided)
        n_bytes = 2 * EDGE_BYTES
        while True:
            stop = window.line_end(n_bytes)
            head = top + window.peek(stop)
            n_lines = len(head_of_text(head, end_of_text(head), _shifted(options, n_elided)))
            if stop == len(window.text) or line_start(head, n_lines + 1) < end_of_text(head):
                return head, n_elided
            n_bytes *= 2

    def _window(self) -> _Window:
        return _Window(as_utf8(self.file.chunks(), self._encoding, self.file.name), self.file.name)

    def scan(self, most_bytes: int = _LONGEST_LINE) -> Iterator[RowBlock]:
        """Yield the rows in blocks. The last bytes are held back until the footer is known."""
        window = self._window()
        plan = self._plan
        last_line = self._options.last_line
        line = plan.outline.first_line
        comments = Lines()
        spans = []
        sizes = []
        filler = None if self._options.verbatim else Filler(self.header)
        window.drop_lines(line - 1)
        n_bytes = usual = min(int(self.batch_rows * self.row_bytes), most_bytes)
        is_cut = False
        while last_line is None or line <= last_line:
            window.fill(window.line_end(n_bytes) + 2 * EDGE_BYTES)
            if window.is_last and not is_cut:
                plan = self._without_footer(window)
                is_cut = True
            text = window.peek(window.line_end(n_bytes))
            if not text:
                break
            goes_on = len(text) < len(window.text)
            if last_line is not None and count_lines(text) > last_line - line:
                text = text[: line_start(text, last_line - line + 2)]
                goes_on = False
            rows = read_rows(memoryview(text), plan, line, goes_on=goes_on)
            n_read = line_start(text, rows.next_line - line + 1) if rows.is_open else len(text)
            n_bytes = usual if n_read else 2 * len(text)
            comments.add(np.array(rows.comments, np.int64))
            block = _block(self.file, rows.cells, filler)
            if len(block.places):
                spans.append((window.start, n_read, line))
                sizes.append(len(block.places))
            window.drop(n_read)
            line = rows.next_line
            del text, rows
            yield block
        self.notes = notes_on_lines(plan, comments, line)
        self.notes += filler.notes() if filler else ()
        self.pieces = self._pieces(spans, sizes)

    def _without_footer(self, window: _Window) -> Plan:
        plan = self._plan
        start = max(0, len(window.text) - 4 * EDGE_BYTES)
        tail = bytes(window.text[start:])
        footer = list[str]()
        stop = end_of_text(tail)
        if self._options.last_line is None:
            with long_cells():
                stop, footer = cut_footer(tail, 0, stop, plan.dialect, plan.outline)
        del window.text[start + stop :]
        return replace(plan, footer=footer)

    def _pieces(self, spans: list[tuple[int, int, int]], sizes: list[int]) -> list[TextPiece]:
        verbatim = self._options.verbatim
        outline = replace(self._plan.outline, sample=Sample([], 0), notes=(), labels=())
        plan = replace(self._plan, outline=outline)
        whole = TextPiece(self.file, plan, spans, sum(sizes), verbatim, self._encoding, False)
        if self.file.is_compressed or not self._encoding.startswith("utf-8"):
            return [whole] if spans else []
        direct = replace(whole, is_direct=True)
        return [
            replace(direct, spans=[(start + self._n_skipped, n_bytes, line)], n_rows=n)
            for (start, n_bytes, line), n in zip(spans, sizes, strict=True)
        ]


def _row_bytes(rows: bytes, plan: Plan) -> float:
    """The mean size of the first records, which may have several lines each."""
    lines = head_of_text(rows, len(rows), Options())
    with long_cells():
        n_records = sum(1 for _ in plan.dialect.records(lines))
    return len(rows) / (count_lines(rows) + 1) * len(lines) / max(n_records, 1)


def _shifted(options: Options, n_lines: int) -> Options:
    """The options for a text from which `n_lines` lines above the data were cut out."""
    first, last = (line and line - n_lines for line in (options.first_line, options.last_line))
    return replace(options, first_line=first, last_line=last)


def _block(file: File, cells: Cells, filler: Filler | None) -> RowBlock:
    cells = filler.removed_from(cells) if filler else cells
    assert cells.lines is not None
    return RowBlock(cells.table, file.number * PLACES_PER_FILE + cells.lines)
