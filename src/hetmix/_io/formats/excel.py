"""Read a sheet of an Excel or OpenDocument workbook."""

import io
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from hetmix._io.cells import Cells, WriteBack, named
from hetmix._io.content import Content
from hetmix._io.formats.header_footer import (
    N_EDGE_LINES,
    Record,
    find_footer,
    find_outline,
    footer_notes,
)
from hetmix._io.formats.sheet_xml import Place, SheetDetails, inspect
from hetmix._io.formats.typed_cells import ALL_TEXT, as_text, column_of
from hetmix._io.options import Options
from hetmix._parse import PADDING
from hetmix._utils import HetmixError, count


def read_workbook(content: Content, options: Options, expected: Collection[str]) -> Cells:
    source = content.name
    try:
        details_by_sheet = inspect(content)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content.data))
        is_excel = not any(details.is_open_document for details in details_by_sheet.values())
        index, sheet, notes = _chosen_sheet(book, options, source, with_merged=is_excel)
        content.check_size(
            16 * sheet.height * sheet.width, "Delete stray cells far from the table."
        )
        details = details_by_sheet.get(index, SheetDetails())
        rows = sheet.to_python()
        merged = sheet.merged_cell_ranges if is_excel else details.merged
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
            Record(top + index + 1, [as_text(cell).strip(PADDING) for cell in rows[index]])
            for index in range(start, min(stop, len(rows)))
        ]

    n_skipped = max(options.header or 0, options.first_line or 0)
    outline = find_outline(records(0, n_skipped + N_EDGE_LINES), options, expected, source)
    start = max(outline.first_line - top - 1, 0)
    stop = len(rows)
    notes += outline.notes
    if options.last_line is not None:
        stop = max(min(stop, options.last_line - top), 0)
    else:
        tail = records(max(start + 1, stop - N_EDGE_LINES), stop)
        footer = [(tail[index].line, kind) for index, kind in find_footer(tail, outline)]
        stop -= len(footer)
        notes += footer_notes(footer)
    if n_filled := sum(start < row < stop for row in filled):
        notes.append(
            f"Filled {count(n_filled, 'cell')} from the merged cells that cover them. --verbatim "
            "leaves them empty."
        )
    if not options.verbatim:
        notes += _on_formulas(details.formulas, range(top + start, top + stop), source)
    body = rows[start:stop]
    columns = [column_of([row[index] for row in body]) for index in range(outline.width)]
    lines = np.arange(start, start + len(body)) + top + 1
    table = pa.table(columns, [""] * len(columns))
    cells = Cells(source, table, lines, notes, may_end_in_sums=options.last_line is None)
    if details.part:
        cells = replace(cells, write_back=WriteBack("workbook", (details.part, left)))
    cells = named(cells, outline.header, options.verbatim, outline.labels)
    return replace(cells, texts={f.name for f in cells.table.schema if f.type == ALL_TEXT})


def _on_formulas(formulas: Sequence[Place], rows: range, source: str) -> list[str]:
    """A note on formulas without values among the rows, or an error if they fill a column."""
    in_table = [place for place in formulas if place[0] in rows or not rows]
    if not in_table:
        return []
    cause = (
        "have no stored values, as when a program wrote the file. Open it in a spreadsheet and "
        "save it again"
    )
    first_line = in_table[0][0] + 1
    column, n_rows = Counter(column for _, column in in_table).most_common(1)[0]
    if 2 * n_rows > len(rows):
        raise HetmixError(
            f"{source}, line {first_line:,}: the formulas in column {column + 1} {cause}, or "
            "pass --verbatim to read those cells as they are."
        )
    return [f"{count(len(in_table), 'formula')} from line {first_line:,} on {cause}."]


def _chosen_sheet(
    book: Any, options: Options, source: str, with_merged: bool
) -> tuple[int, Any, list[str]]:
    """The position of the sheet to read, the sheet, and a note if others are left out."""
    load = partial(book.get_sheet_by_index, load_merged_cells=with_merged)
    if options.sheet is not None:
        index = options.chosen(book.sheet_names, source, "sheet")
        return index, load(index), []
    sheets = {
        index: load(index)
        for index, metadata in enumerate(book.sheets_metadata)
        if metadata.typ == SheetTypeEnum.WorkSheet and metadata.visible == SheetVisibleEnum.Visible
    }
    sizes = {
        index: (s.height > 1 or 1e-9) * s.height * (s.width - 0.9)
        for index, s in sheets.items()
        if s.height
    }
    if not sizes:
        raise HetmixError(f"{source} is empty: no visible sheet has a value.")
    # A cover or a page of notes is much smaller than the table, and seldom has several columns.
    chosen = next(index for index, size in sizes.items() if 4 * size >= max(sizes.values()))
    note = (
        f"Sheet {chosen + 1} is read, and {count(len(sizes) - 1, 'other sheet')} with content "
        "left out. --sheet takes a sheet's name or number."
    )
    return chosen, sheets[chosen], [note] * (len(sizes) > 1)


def _fill_merged(rows: list[list[Any]], merged: Any, top: int, left: int) -> list[int]:
    """Copy each merged cell's value down the rows that it covers, and list those rows."""
    filled = []
    for (first, column), (last, _) in merged:
        first = first - top
        column = column - left
        if 0 <= first < len(rows) and 0 <= column < len(rows[0]) and rows[first][column] != "":
            for row in range(first + 1, min(last - top + 1, len(rows))):
                rows[row][column] = rows[first][column]
                filled.append(row)
    return filled
