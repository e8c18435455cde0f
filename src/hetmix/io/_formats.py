"""Tell a file's format from its content, and read its cells."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from hetmix.io._arff import is_arff, read_arff
from hetmix.io._cells import Cells, check_size
from hetmix.io._columnar import columnar_kind, read_columnar
from hetmix.io._content import is_folder, read_content, source_name
from hetmix.io._encoding import to_utf8
from hetmix.io._json import is_json, read_json
from hetmix.io._options import BOUNDS, Options
from hetmix.io._text import read_text
from hetmix.table._errors import HetmixError

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_UNSUPPORTED = {
    rb"\$FL[23]@": "an SPSS file",
    rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}": "a SAS file",
    rb"RD[AX][23]\n|X\n\0\0\0[\x02\x03]": "an R file",
    rb"\x80[\x02-\x05][\x95c(\]}]": "a Python pickle",
    rb"SQLite format 3\0": "an SQLite database",
    rb"%PDF-": "a PDF document",
    rb"(?i)(?:\xef\xbb\xbf)?\s*<(?:!doctype|html|\?xml|table[ >])": "an HTML or XML document",
}


def read_cells(path: Any, options: Options, expected: Collection[str]) -> Cells:
    """The table in a file. `expected` are column names that help to find its header."""
    if is_folder(path):
        from hetmix.io._stack import read_folder

        return read_folder(path, options, expected)
    cells = _by_format(read_content(path), source_name(path), options, expected)
    if cells.table.num_rows == 0 or cells.table.num_columns == 0:
        raise HetmixError(f"{cells.source} has a header but no rows.")
    check_size(cells)
    return cells


def is_other_format(head: bytes) -> bool:
    """Whether a file that starts so is known not to be text."""
    is_unsupported = any(re.match(magic, head) for magic in _UNSUPPORTED)
    return is_unsupported or head.startswith(_WORKBOOKS) or columnar_kind(head) is not None


def _by_format(content: bytes, source: str, options: Options, expected: Collection[str]) -> Cells:
    if content.startswith(_WORKBOOKS):
        from hetmix.io._excel import read_workbook

        options.refuse(("separator", "encoding"), source, "a workbook")
        return read_workbook(content, source, options, expected)
    options.refuse(("sheet",), source, "not a workbook")
    if (cells := read_columnar(content, source)) is not None:
        options.refuse(("separator", "encoding", *BOUNDS), source, "a binary table")
        return cells
    for magic, what in _UNSUPPORTED.items():
        if re.match(magic, content):
            raise HetmixError(f"{source} is {what}. Export the table as CSV, Excel or Parquet.")
    content, notes = to_utf8(content, options.encoding, source)
    if options.separator is None and is_arff(content):
        options.refuse(BOUNDS, source, "an ARFF file")
        cells = read_arff(content, source)
    elif options.separator is None and is_json(content):
        options.refuse(BOUNDS, source, "a JSON file")
        cells = read_json(content, source, options.verbatim)
    else:
        cells = read_text(content, source, options, expected)
    return replace(cells, notes=[*notes, *cells.notes])
