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
from hetmix._io.formats.sheet_xml import Hidden, Place, inspect
from hetmix._io.formats.typed_cells import ALL_TEXT, as_text, column_of
from hetmix._io.options import Options
from hetmix._parse import PADDING
from hetmix._utils import HetmixError, count


def read_workbook(content: Content, options: Options, expected: Collection[str]) -> Cells:
    source = content.name
    try:
        unseen = inspect(content)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content.data))
        is_excel = not any(hidden.is_open_document for hidden in unseen.values())
        at, sheet, notes = _chosen_sheet(book, options, source, with_merged=is_excel)
        content.check_size(
            16 * sheet.height * sheet.width, "Delete stray cells far from the table."
        )
        hidden = unseen.get(at, Hidden())
        rows = sheet.to_python()
        merged = sheet.merged_cell_ranges if is_excel else hidden.merged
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
    if not options.verbatim:
        notes += _on_formulas(hidden.formulas, range(top + start, top + stop), source)
    body = rows[start:stop]
    columns = [column_of([row[at] for row in body]) for at in range(outline.width)]
    lines = np.arange(start, start + len(body)) + top + 1
    table = pa.table(columns, [""] * len(columns))
    cells = Cells(source, table, lines, notes, may_end_in_sums=options.last_line is None)
    if hidden.part:
        cells = replace(cells, write_back=WriteBack("workbook", (hidden.part, left)))
    cells = named(cells, outline.header, options.verbatim, outline.labels)
    return replace(cells, texts={f.name for f in cells.table.schema if f.type == ALL_TEXT})


def _on_formulas(formulas: Sequence[Place], rows: range, source: str) -> list[str]:
    """A note on formulas without values among the rows, or an error if they fill a column."""
    found = [place for place in formulas if place[0] in rows or not rows]
    if not found:
        return []
    cause = (
        "have no stored values, as when a program wrote the file. Open it in a spreadsheet and "
        "save it again"
    )
    column, n_rows = Counter(column for _, column in found).most_common(1)[0]
    if 2 * n_rows > len(rows):
        raise HetmixError(
            f"{source}, line {found[0][0] + 1:,}: the formulas in column {column + 1} {cause}, or "
            "pass --verbatim to read those cells as they are."
        )
    return [f"{count(len(found), 'formula')} from line {found[0][0] + 1:,} on {cause}."]


def _chosen_sheet(
    book: Any, options: Options, source: str, with_merged: bool
) -> tuple[int, Any, list[str]]:
    load = partial(book.get_sheet_by_index, load_merged_cells=with_merged)
    if options.sheet is not None:
        at = options.chosen(book.sheet_names, source, "sheet")
        return at, load(at), []
    sheets = {
        at: load(at)
        for at, about in enumerate(book.sheets_metadata)
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible
    }
    sizes = {
        at: (s.height > 1 or 1e-9) * s.height * (s.width - 0.9)
        for at, s in sheets.items()
        if s.height
    }
    if not sizes:
        raise HetmixError(f"{source} is empty: no visible sheet has a value.")
    # A cover or a page of notes is much smaller than the table, and seldom has several columns.
    chosen = next(at for at, size in sizes.items() if 4 * size >= max(sizes.values()))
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
