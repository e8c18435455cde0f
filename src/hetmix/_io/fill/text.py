"""Fill cells of delimited text. Every other character stays where it is."""

import codecs
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice

from hetmix._io.decoding import encoding_of
from hetmix._io.fill.fill import Fill
from hetmix._io.formats.dialect import Dialect
from hetmix._io.options import SPACES
from hetmix._utils import IntVector

Span = tuple[int, int]

_LINE_END = re.compile(r"\r\r\n|\r\n|\r|\n")
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}


def filled_text(
    data: bytes, encoding: str | None, dialect: Dialect, lines: IntVector, fills: Mapping[int, Fill]
) -> bytes:
    """The file's bytes with the `fills` at their columns. Each row starts on one of the `lines`."""
    # These codecs keep the byte-order mark as a character, so it is written back.
    marked = (codec for mark, codec in _MARKS.items() if data.startswith(mark))
    encoding = next(marked, None) or encoding_of(data, encoding).removesuffix("-sig")
    text = data.decode(encoding)
    if "\\" in text:
        dialect = dialect.with_escapes_in(text.encode())
    cell_pattern, gap_pattern = _patterns(dialect)
    starts = [int(text.startswith("\ufeff")), *(end.end() for end in _LINE_END.finditer(text))]

    def spans(row: int) -> Iterator[Span]:
        position: int | None = starts[lines[row] - 1]
        while position is not None and (cell := cell_pattern.match(text, position)):
            yield cell.span(1)
            gap = gap_pattern.match(text, cell.end())
            position = gap.end() if gap else None

    new_cells: dict[int, dict[int, str]] = defaultdict(dict)
    for place, fill in fills.items():
        donors = fill.donors.tolist()
        copies = {row: text[slice(*next(islice(spans(row), place, None)))] for row in set(donors)}
        formatted = None if fill.is_copy.all() else fill.as_texts()
        for index, (row, is_copy) in enumerate(zip(fill.rows.tolist(), fill.is_copy, strict=True)):
            cell = copies[donors[index]]
            if formatted and not is_copy:
                cell = _quoted(formatted[index], dialect, like=cell)
            new_cells[row][place] = cell

    pieces = []
    position = 0
    for row, cells in sorted(new_cells.items()):
        old = list(islice(spans(row), max(cells) + 1))
        for place in range(min(*cells, len(old)), max(cells) + 1):
            if place >= len(old):  # the line lacks the empty cells at its end
                pieces += [text[position : old[-1][1]], dialect.separator, cells.get(place, "")]
                position = old[-1][1]
            elif place in cells:
                pieces += [text[position : old[place][0]], cells[place]]
                position = old[place][1]
    return "".join([*pieces, text[position:]]).encode(encoding)


def _patterns(dialect: Dialect) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Patterns for a cell (group 1 is without padding) and for the gap between two cells."""
    quote = re.escape(dialect.quote)
    separator = re.escape(dialect.separator)
    escaped = r"\\.|" if dialect.escape else ""
    quoted = rf"(?:{quote}(?:{escaped}{quote}{quote}|[^{quote}])*+{quote})?"
    if dialect.separator == SPACES:
        return re.compile(rf"(?s)[ \t]*({quoted}[^ \t\r\n]*)"), re.compile(r"[ \t]+")
    if dialect.separator.startswith(SPACES):
        return re.compile(rf"(?s)[ \t]*({quoted}(?: ?\S)*)"), re.compile(r"[ \t]+")
    cell = rf"(?s) *({quoted}(?: *+(?:{escaped}[^{separator}\r\n]))*) *"
    return re.compile(cell), re.compile(separator)


def _quoted(cell: str, dialect: Dialect, like: str) -> str:
    quote = dialect.quote
    if like.startswith(quote) or dialect.separator in cell or cell.startswith(quote):
        return quote + cell.replace(quote, 2 * quote) + quote
    return cell
