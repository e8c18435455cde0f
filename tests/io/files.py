"""A clean table, and ways to write and read it."""

import csv
import io

import numpy as np
import pandas as pd

import hetmix

CLEAN = pd.DataFrame(
    {
        "patient": ["P01", "P02", "P03", "P04", "P05", "P06"],
        "city": ["Zürich", "São Paulo", "Oslo", "Zürich", "Oslo", "Oslo"],
        "cost": [1234.5, 80.25, np.nan, 15000.0, 7.5, 990.0],
        "visits": [3, 12, 0, 7, -2, 5],
        "seen": pd.to_datetime(
            ["2024-01-31", "2024-02-01", "2023-12-25", "2024-03-05", "2024-07-04", "2022-11-13"]
        ),
    }
)
TEXT = CLEAN.to_csv(index=False, lineterminator="\n")
HEADER, *LINES = TEXT.splitlines()
CELLS = list(csv.reader([HEADER, *LINES]))


def written(rows=CELLS, separator=",", **dialect):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n", **dialect).writerows(rows)
    return text.getvalue()


def read(content, **options):
    content = "\n".join(content) + "\n" if isinstance(content, list) else content
    content = content.encode() if isinstance(content, str) else content
    return hetmix.read_table(io.BytesIO(content), **options)


def column(cells, name="x", separator=",", **options):
    """Read some cells as the second of two columns."""
    rows = [["key", name], *([f"k{index}", cell] for index, cell in enumerate(cells))]
    return read(written(rows, separator), **options)[name]


def values(series):
    return [None if pd.isna(value) else value for value in series]


def notes(table):
    return "\n".join(table.attrs["hetmix"]["notes"])


def assert_same(table, expected=CLEAN):
    """The same names, kinds of column and cells."""
    assert list(table.columns) == list(expected.columns)
    assert table.index.equals(pd.RangeIndex(len(expected)))
    for name in expected:
        assert values(table[name]) == values(expected[name]), name
        assert table[name].dtype.kind == expected[name].dtype.kind, name


def workbook(*sheets, merged=(), hidden=()):
    import openpyxl

    book = openpyxl.Workbook()
    book.remove(book.active)
    for number, rows in enumerate(sheets, 1):
        sheet = book.create_sheet(f"Part {number}")
        sheet.sheet_state = "hidden" if number in hidden else "visible"
        for row in rows:
            sheet.append(row)
    for cells in merged:
        book.worksheets[0].merge_cells(cells)
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def typed_rows(table=CLEAN):
    return [list(table.columns), *(values(row) for row in table.itertuples(index=False))]
