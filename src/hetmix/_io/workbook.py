"""Write tables as a workbook in which text stays text."""

import datetime
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

_MAX_WIDTH = 50


def write_workbook(sheets: Mapping[str, Sequence[pd.DataFrame | str]], path: Path) -> None:
    """Each sheet holds its tables and lines of text, from the top down.

    Callers give it a draft from `Outputs`.
    """
    import xlsxwriter  # slow to import

    with xlsxwriter.Workbook(path, {"in_memory": True}) as book:
        # With a fixed date, the same tables make the same file.
        book.set_properties({"created": datetime.datetime(2000, 1, 1)})
        # A cell of the format "@" stays text when it is edited, too.
        text = book.add_format({"num_format": "@"})
        heading = book.add_format({"num_format": "@", "bold": True, "bottom": 1})
        for name, parts in sheets.items():
            sheet, row, widths = book.add_worksheet(name), 0, dict[int, int]()
            sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
            for part in parts:
                if isinstance(part, str):
                    _write(sheet, row, 0, part, None)
                    row += 1
                    continue
                for index, line in enumerate([part.columns, *part.to_numpy(object)]):
                    for place, cell in enumerate(line):
                        _write(sheet, row + index, place, cell, text if index else heading)
                        widths[place] = max(widths.get(place, 0), len(str(cell)))
                row += len(part) + 2
            for place, width in widths.items():
                sheet.set_column(place, place, min(width + 2, _MAX_WIDTH))


def _write(sheet: Any, row: int, place: int, cell: Any, look: Any) -> None:
    if not isinstance(cell, str):
        if math.isfinite(cell):
            sheet.write_number(row, place, cell)
    elif cell:
        # XlsxWriter would take text between these tags for its own markup.
        is_markup = cell.startswith("<r>") and cell.endswith("</r>")
        sheet.write_string(row, place, cell + " " * is_markup, look)
