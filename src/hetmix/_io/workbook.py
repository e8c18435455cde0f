"""Write tables as a workbook in which text stays text."""

import datetime
import io
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from decimal import Decimal
from numbers import Real
from pathlib import Path
from typing import Any

import pandas as pd

from hetmix._utils import HetmixError

# The widest column, in characters.
_MAX_WIDTH = 50
# Excel's limits: the rows under a header, the columns, and the characters in a cell.
_MAX_ROWS = 1_048_575
_MAX_COLUMNS = 16_384
_MAX_CHARACTERS = 32_767


def write_workbook(sheets: Mapping[str, Sequence[pd.DataFrame | str]], path: Path) -> None:
    """Write a workbook in which each sheet holds its tables and lines of text, top down.

    `path` is a draft from `Outputs`.
    """
    with _new_workbook(path) as book:
        # A cell of the format "@" stays text when it is edited, too.
        text = book.add_format({"num_format": "@"})
        heading = book.add_format({"num_format": "@", "bold": True, "bottom": 1})
        for name, parts in sheets.items():
            sheet = book.add_worksheet(name)
            row = 0
            widths = dict[int, int]()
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


def write_sheet(frame: pd.DataFrame, path: Path) -> None:
    """Write one table as a workbook, with numbers and dates in their own types."""
    if len(frame) > _MAX_ROWS or frame.shape[1] > _MAX_COLUMNS:
        raise HetmixError("The table is too large for a workbook. Write .csv or .parquet.")
    with _new_workbook(path) as book:
        sheet = book.add_worksheet()
        text = book.add_format({"num_format": "@"})
        patterns = {
            datetime.datetime: "yyyy-mm-dd hh:mm:ss",
            datetime.date: "yyyy-mm-dd",
            datetime.time: "hh:mm:ss",
            datetime.timedelta: "[h]:mm:ss",
        }
        looks = {kind: book.add_format({"num_format": shown}) for kind, shown in patterns.items()}
        for place, (name, values) in enumerate(frame.items()):
            if values.dtype.kind == "M":
                is_days = (values.dropna() == values.dropna().dt.normalize()).all()
                values = values.dt.date if is_days else values
                sheet.set_column(place, place, 12 if is_days else 20)
            _write(sheet, 0, place, str(name), text)
            for row, cell in values.reset_index(drop=True).dropna().astype(object).items():
                look = next((look for kind, look in looks.items() if isinstance(cell, kind)), None)
                if look is not None:
                    sheet.write_datetime(row + 1, place, cell, look)
                elif isinstance(cell, bool):
                    sheet.write_boolean(row + 1, place, cell)
                else:
                    # A spreadsheet keeps 15 digits.
                    is_number = isinstance(cell, Real | Decimal) and abs(float(cell)) < 1e15
                    _write(sheet, row + 1, place, float(cell) if is_number else str(cell), text)


@contextmanager
def _new_workbook(path: Path) -> Iterator[Any]:
    """Yield a workbook that is built in memory, so that a full disk is a plain OSError."""
    import xlsxwriter  # slow to import

    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True, "remove_timezone": True}) as book:
        # With a fixed date, the same tables make the same file.
        book.set_properties({"created": datetime.datetime(2000, 1, 1)})
        yield book
    path.write_bytes(content.getvalue())


def _write(sheet: Any, row: int, place: int, cell: Any, look: Any) -> None:
    if not isinstance(cell, str):
        if math.isfinite(cell):
            sheet.write_number(row, place, cell)
    elif len(cell) > _MAX_CHARACTERS:
        raise HetmixError("A text is too long for a workbook's cell. Write .csv or .parquet.")
    elif cell:
        # XlsxWriter would take text between these tags for its own markup.
        is_markup = cell.startswith("<r>") and cell.endswith("</r>")
        sheet.write_string(row, place, cell + " " * is_markup, look)
