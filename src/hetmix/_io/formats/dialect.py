"""Work out how delimited text is written, and split it into records."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from hetmix._io.formats.header_footer import N_EDGE_LINES, Record, usual_width
from hetmix._io.formats.line_kinds import Sample
from hetmix._io.options import SPACES
from hetmix._parse import PADDING, is_value

_SEPARATORS = ",\t;|"
# No table uses this character, so it splits nothing.
ONE_COLUMN = "\x1f"
# Aligned columns, whose cells may hold single spaces.
_WIDE_SPACES = "  "
_SEP_LINE = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
_COMMENT_LINE = re.compile(r"#[\s#]|//|```")


@dataclass(frozen=True)
class Dialect:
    """How delimited text is written.

    `is_padded` if spaces may stand before a quote. `escape` is a backslash or None.
    """

    separator: str
    quote: str = '"'
    escape: str | None = None
    is_padded: bool = False

    def with_escapes_in(self, text: bytes | memoryview) -> "Dialect":
        """The dialect, with backslash escapes if the text uses them.

        A backslash before a closing quote does not count: it more likely ends a Windows path.
        """
        escaped = rf'\\"(?!["\r\n]|{re.escape(self.separator)}|\Z)'.encode()
        has_escapes = self.separator != "\\" and self.quote == '"' and re.search(escaped, text)
        return replace(self, escape="\\") if has_escapes else self

    def reader(self, lines: Iterable[str], *, strict: bool = False) -> Iterator[list[str]]:
        if self.separator == SPACES:
            lines = (line.replace("\t", " ").strip(" \n") + "\n" for line in lines)
        if self.separator == _WIDE_SPACES:
            lines = (re.sub(r"\s\s+|\t", "\t", line.strip()) + "\n" for line in lines)
        return csv.reader(
            lines,
            delimiter="\t" if self.separator == _WIDE_SPACES else self.separator,
            quotechar=self.quote,
            escapechar=self.escape,
            skipinitialspace=True,
            strict=strict,
        )

    def records(self, lines: Sequence[str]) -> Iterator[Record]:
        """Yield trimmed records, with lines counted from 1, until the text cannot be split."""
        line = 1
        # A quote in a comment opens nothing. A line inside a cell is no comment.
        reader = self.reader(
            text.replace('"', "") if number == line and _COMMENT_LINE.match(text) else text
            for number, text in enumerate(lines, 1)
        )
        try:
            for cells in reader:
                is_sep_line = line == 1 and _SEP_LINE.fullmatch(lines[0])
                yield Record(line, ["sep="] if is_sep_line else [c.strip(PADDING) for c in cells])
                line = reader.line_num + 1  # type: ignore[attr-defined]
        except csv.Error:
            return


def find_dialect(lines: Sequence[str], separator: str | None) -> Dialect:
    """The dialect under which the first lines make the most regular table."""
    text = "".join(lines)
    if separator is None and (declared := _SEP_LINE.fullmatch(lines[0])):
        separator = declared[1] if declared[1].isascii() and declared[1] != '"' else None
    if separator is not None:
        return _with_quoting(separator, text)
    dialects = [_with_quoting(mark, text) for mark in _SEPARATORS if mark in text]
    fits = {dialect: _fit(dialect, lines) for dialect in dialects}
    best = max(fits, key=fits.__getitem__, default=None)
    if best is not None and fits[best][0] > 0:
        # Decimal commas, and tabs that only align, can split lines evenly too.
        is_aligned = best.separator == "\t" and _is_aligned(lines)
        if not (best.separator == "," or is_aligned or fits[best][0] < 0.6):
            return best
        spaced = _spaced(lines, text)
        return spaced if spaced and _fit(spaced, lines) > fits[best] else best
    if spaced := _spaced(lines, text):
        return spaced
    # Rows that are all shorter than their header are ragged, not one column.
    in_header = (d for d in dialects if d.separator in lines[0] and '"' not in lines[0])
    return next(in_header, _with_quoting(ONE_COLUMN, text))


def _with_quoting(separator: str, text: str) -> Dialect:
    mark = re.escape(separator)
    dialect = Dialect(separator, is_padded=separator.startswith(SPACES) or f'{separator} "' in text)
    if '"' not in text and separator != "'":
        n_quoted = len(re.findall(rf"(?m)(?:^|{mark}) ?'[^'\n]*' ?(?={mark}|$)", text))
        if n_quoted > 1 and 2 * n_quoted >= 0.9 * text.count("'"):
            return replace(dialect, quote="'", is_padded=True)
    return dialect.with_escapes_in(text.encode())


def _table(dialect: Dialect, lines: Sequence[str]) -> tuple[list[Record], int]:
    """The first records that are neither empty nor comments, and their usual width."""
    records = islice(dialect.records(lines), N_EDGE_LINES)
    rows = [record for record in records if any(record.cells) and not record.is_comment()]
    several = [record for record in rows if len(record.cells) > 1]
    # Titles above a short table may outnumber its lines.
    ends_wide = len(several) >= 2 and several[-2:] == rows[-2:]
    return rows, usual_width(several if ends_wide else rows)


def _fit(dialect: Dialect, lines: Sequence[str]) -> tuple[float, float, int]:
    """A dialect's score: (share of lines of the usual width, cleanness of cells, width)."""
    rows, width = _table(dialect, lines)
    usual = [record.cells for record in rows if len(record.cells) == width]
    if width == 1 or _is_one_column(rows, width, f"{dialect.separator} " in lines[-1]):
        return 0, 0, 1
    cells = [cell for row in usual[:20] for cell in row[:100]]
    n_clean = sum(2 * is_value(cell) or not re.search(r'[,;\t|"]', cell) for cell in cells)
    return len(usual) / len(rows), n_clean / len(cells), width


def _is_one_column(rows: Sequence[Record], width: int, is_padded: bool) -> bool:
    """Whether the text is one column whose cells hold the separator, as `1,5` or `Li, Wei`."""
    if len(rows) < 2 or len(rows[0].cells) > 1 or rows[1].line > rows[0].line + 1:
        return False
    top = next(index for index, record in enumerate(rows) if len(record.cells) == width)
    if Sample([record.cells for record in rows[top + 1 :]], width).score(rows[top].cells) < 0:
        return False
    are_numbers = all(is_value(",".join(record.cells)) for record in rows[1:])
    is_uneven = any(len(record.cells) == 1 for record in rows[top:-1])
    has_values = any(is_value(cell) for record in rows[1:] for cell in record.cells)
    are_phrases = width == 2 and is_padded and not has_values
    return (are_numbers and width <= 3) or is_uneven or are_phrases


def _is_aligned(lines: Sequence[str]) -> bool:
    return 2 * sum("  " in line.strip() for line in lines) >= len(lines)


def _spaced(lines: Sequence[str], text: str) -> Dialect | None:
    """The dialect in which spaces separate the columns, if they do."""
    marks = (SPACES, _WIDE_SPACES) if _is_aligned(lines) else (SPACES,)
    dialects = [_with_quoting(mark, text) for mark in marks]
    fitting = [dialect for dialect in dialects if _is_spaced(dialect, lines)]
    return max(fitting, key=lambda dialect: _fit(dialect, lines), default=None)


def _is_spaced(dialect: Dialect, lines: Sequence[str]) -> bool:
    """Whether spaces separate columns, rather than the words of one."""
    rows, width = _table(dialect, lines)
    usual = [record.cells for record in rows if len(record.cells) == width]
    if width == 1 or len(usual) < 0.6 * len(rows) or (width == 2 and len(rows[0].cells) == 1):
        return False
    if any(re.search(r"[;|]|,(?!\d)", cell) for row in usual[:20] for cell in row[:3]):
        return any(dialect.quote in line for line in lines) and len(usual) >= len(rows) - 1
    if len(rows[0].cells) == 1 and rows[1].line == rows[0].line + 1:
        return False
    has_numbers = any(re.fullmatch(r"[-+]?[\d.,]+(?:[eE][-+]?\d+)?", cell) for cell in usual[-1])
    return _is_aligned(lines) or has_numbers or (width > 2 and len(usual) == len(rows) > 2)
