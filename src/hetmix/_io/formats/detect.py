"""Tell a file's format from its content, and read its cells."""

import re
from collections.abc import Collection

from hetmix._io.cells import Cells
from hetmix._io.decoding import as_utf8, encoding_of
from hetmix._io.formats.arff import is_arff, read_arff
from hetmix._io.formats.columnar import columnar_kind, read_columnar
from hetmix._io.formats.delimited import read_text
from hetmix._io.formats.json_records import is_json, read_json
from hetmix._io.options import BOUNDS, Options
from hetmix._utils import HetmixError

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1e]")
_UNSUPPORTED = {
    rb"\$FL[23]@": "an SPSS file",
    rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}": "a SAS file",
    rb"RD[AX][23]\n|X\n\0\0\0[\x02\x03]": "an R file",
    rb"\x80[\x02-\x05][\x95c(\]}]": "a Python pickle",
    rb"SQLite format 3\0": "an SQLite database",
    rb"%PDF-": "a PDF document",
    rb"(?i)(?:\xef\xbb\xbf)?\s*<(?:!doctype|html|\?xml|table[ >])": "an HTML or XML document",
}


def is_other_format(head: bytes) -> bool:
    """Whether a file that starts so is known not to be text."""
    is_unsupported = any(re.match(magic, head) for magic in _UNSUPPORTED)
    return is_unsupported or head.startswith(_WORKBOOKS) or columnar_kind(head) is not None


def read_by_format(
    content: bytes, source: str, options: Options, expected: Collection[str]
) -> Cells:
    if content.startswith(_WORKBOOKS):
        from hetmix._io.formats.excel import read_workbook

        options.refuse(("separator", "encoding"), source, "a workbook")
        return read_workbook(content, source, options, expected)
    options.refuse(("sheet",), source, "not a workbook")
    if (cells := read_columnar(content, source)) is not None:
        options.refuse(("separator", "encoding", *BOUNDS), source, "a binary table")
        return cells
    for magic, what in _UNSUPPORTED.items():
        if re.match(magic, content):
            raise HetmixError(f"{source} is {what}. Export the table as CSV, Excel or Parquet.")
    encoding = encoding_of(content, options.encoding)
    check_is_text(content, encoding, source)
    content = b"".join(as_utf8([content], encoding, source))
    if options.separator is None and is_arff(content):
        options.refuse(BOUNDS, source, "an ARFF file")
        return read_arff(content, source)
    if options.separator is None and is_json(content):
        options.refuse(BOUNDS, source, "a JSON file")
        return read_json(content, source, options.verbatim)
    return read_text(content, source, options, expected)


def check_is_text(content: bytes, encoding: str, source: str) -> None:
    head = content[:65536].decode(encoding, "replace")
    # Any bytes pass for UTF-16, but a table's text has line ends.
    is_one_line = "\n" not in head and "\r" not in head and b"\n" in content[:65536]
    if is_one_line or len(_CONTROLS.findall(head)) > len(head) / 25:
        raise HetmixError(
            f"{source} is a binary file of no known kind. Save the table as CSV, Excel or "
            "Parquet, or give the encoding of its text with --encoding."
        )
