"""Read a sheet of an Excel or OpenDocument workbook."""

import io
import re
import zipfile
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from hetmix._io.cells import Cells, named
from hetmix._io.formats.header_footer import (
    N_EDGE_LINES,
    Record,
    find_footer,
    find_outline,
    footer_notes,
)
from hetmix._io.formats.typed_cells import as_text, column_of
from hetmix._io.options import Options
from hetmix._parse import PADDING
from hetmix._utils import MAX_SHEET_CELLS, HetmixError, count, quote, suggest

_DIMENSION = re.compile(rb'<(?:\w+:)?dimension ref="(?:[A-Z]+\d+:)([A-Z]{1,3})(\d+)"')
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,3})(\d+)"[^>]*(?<!/)><(?!/)')


def read_workbook(
    content: bytes, source: str, options: Options, expected: Collection[str]
) -> Cells:
    try:
        _check_extent(content, source)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheet, notes = _chosen_sheet(book, options.sheet, source)
        rows, merged = sheet.to_python(), sheet.merged_cell_ranges or []
    except (HetmixError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException:  # the parser's panics are not Exceptions
        raise HetmixError(
            f"{source} cannot be opened as a workbook: it is damaged, locked with a password, or "
            "another kind of document. Save the sheet as CSV."
        ) from None
    top, left = sheet.start or (0, 0)
    filled = [] if options.verbatim else _fill_merged(rows, merged, top, left)

    def records(start: int, stop: int) -> list[Record]:
        return [
            Record(top + at + 1, [as_text(cell).strip(PADDING) for cell in rows[at]])
            for at in range(start, min(stop, len(rows)))
        ]

    n_skipped = max(options.header or 0, options.first_line or 0)
    outline = find_outline(records(0, n_skipped + N_EDGE_LINES), options, expected, source)
    start, stop = max(outline.first_line - top - 1, 0), len(rows)
    notes += outline.notes
    if options.last_line is not None:
        stop = max(min(stop, options.last_line - top), 0)
    else:
        tail = records(max(start + 1, stop - N_EDGE_LINES), stop)
        footer = [(tail[at].line, kind) for at, kind in find_footer(tail, outline)]
        stop -= len(footer)
        notes += footer_notes(footer)
    if n_filled := sum(start < row < stop for row in filled):
        notes.append(
            f"Filled {count(n_filled, 'cell')} from the merged cells that cover them. --verbatim "
            "leaves them empty."
        )
    body = rows[start:stop]
    columns = [column_of([row[at] for row in body]) for at in range(outline.width)]
    lines = np.arange(start, start + len(body)) + top + 1
    table = pa.table(columns, [""] * len(columns))
    cells = Cells(source, table, lines, notes, may_end_in_sums=options.last_line is None)
    return named(cells, outline.header, options.verbatim)


def _check_extent(content: bytes, source: str) -> None:
    """Refuse a value in a far corner, for which the parser would allocate the whole sheet."""
    if not content.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for name in archive.namelist():
            if not re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                continue
            with archive.open(name) as sheet:
                stated = _DIMENSION.findall(sheet.read(4096))
            # The stated extent also counts cells that have only a colour or a border.
            if stated and _area(stated) <= MAX_SHEET_CELLS:
                continue
            if (area := _area(_FILLED_CELL.findall(archive.read(name)))) > MAX_SHEET_CELLS:
                raise HetmixError(
                    f"A sheet of {source} spans {area:,} cells, and the limit is "
                    f"{MAX_SHEET_CELLS:,}. Delete stray cells far from the table, or save as CSV."
                )


def _area(places: Sequence[tuple[bytes, bytes]]) -> int:
    if not places:
        return 0
    last = max({letters for letters, _ in places}, key=lambda letters: (len(letters), letters))
    width = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(last)))
    return width * max(int(row) for _, row in places)


def _chosen_sheet(book: Any, wanted: str | int | None, source: str) -> tuple[Any, list[str]]:
    names = book.sheet_names
    if wanted is not None:
        folded = [name.strip().casefold() for name in names]
        if isinstance(wanted, str) and wanted.strip().casefold() in folded:
            return book.get_sheet_by_index(folded.index(wanted.strip().casefold())), []
        if str(wanted).isdecimal() and 1 <= int(wanted) <= len(names):
            return book.get_sheet_by_index(int(wanted) - 1), []
        raise HetmixError(
            f"{source} has no sheet {quote(wanted)}. Sheets count from 1. "
            f"{suggest(str(wanted), names)}"
        )
    sheets = {
        at: book.get_sheet_by_index(at)
        for at, about in enumerate(book.sheets_metadata)
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible
    }
    sizes = {at: s.height * (s.width - 0.9) for at, s in sheets.items() if s.height}
    if not sizes:
        raise HetmixError(f"{source} is empty: no visible sheet has a value.")
    # A cover or a page of notes is much smaller than the table, and seldom has several columns.
    chosen = next(at for at, size in sizes.items() if 4 * size >= max(sizes.values()))
    note = (
        f"Sheet {chosen + 1} is read, and {count(len(sizes) - 1, 'other sheet')} with content "
        "left out. --sheet takes a sheet's name or number."
    )
    return sheets[chosen], [note] * (len(sizes) > 1)


def _fill_merged(rows: list[list[Any]], merged: Any, top: int, left: int) -> list[int]:
    """Copy each merged cell's value down the rows that it covers, and list those rows."""
    filled = []
    for (first, column), (last, _) in merged:
        first, column = first - top, column - left
        if 0 <= first < len(rows) and 0 <= column < len(rows[0]) and rows[first][column] != "":
            for row in range(first + 1, min(last - top + 1, len(rows))):
                rows[row][column] = rows[first][column]
                filled.append(row)
    return filled
