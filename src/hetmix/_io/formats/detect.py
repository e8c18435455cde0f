"""Tell a file's format from its content, and read its cells."""

import re
from collections.abc import Collection
from dataclasses import replace

from hetmix._io.cells import Cells
from hetmix._io.compression import is_tar
from hetmix._io.content import Content
from hetmix._io.decoding import encoding_of, whole_as_utf8
from hetmix._io.formats.arff import is_arff, read_arff
from hetmix._io.formats.columnar import columnar_kind, read_columnar
from hetmix._io.formats.delimited import read_text
from hetmix._io.formats.json_records import is_json, read_json
from hetmix._io.formats.r_data import is_r, read_r
from hetmix._io.formats.readstat import package_of, read_package
from hetmix._io.options import BOUNDS, Options
from hetmix._utils import HetmixError

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1e]")
_UNSUPPORTED = {
    rb"\0{12}\xc2\xea\x81\x63": "a SAS catalogue of value labels, not the table beside it",
    rb"(?:\*\*COMPRESSED\*\* ){2}": "a SAS CPORT file, which only SAS reads",
    rb"\x80[\x02-\x05][\x95c(\]}]": "a Python pickle",
    rb"SQLite format 3\0": "an SQLite database",
    rb"%PDF-": "a PDF document",
    rb"(?i)(?:\xef\xbb\xbf)?\s*<(?:!doctype|html|\?xml|table[ >])": "an HTML or XML document",
}


def is_other_format(head: bytes) -> bool:
    """Whether a file that starts so is known not to be text."""
    is_table = head.startswith(_WORKBOOKS) or columnar_kind(head) or package_of(head) or is_r(head)
    return bool(is_table or is_tar(head) or any(re.match(magic, head) for magic in _UNSUPPORTED))


def read_by_format(content: Content, options: Options, expected: Collection[str]) -> Cells:
    data, source = content.data, content.name
    if data.startswith(_WORKBOOKS):
        from hetmix._io.formats.excel import read_workbook

        options.refuse(("separator", "encoding"), source, "a workbook")
        return read_workbook(content, options, expected)
    if is_r(data) or package_of(data):
        options.refuse(("separator", *BOUNDS), source, "a binary table")
        return (read_r if is_r(data) else read_package)(content, options)
    options.refuse(("sheet",), source, "not a workbook")
    if columnar_kind(data):
        options.refuse(("separator", "encoding", *BOUNDS), source, "a binary table")
        return read_columnar(content)
    for magic, what in _UNSUPPORTED.items():
        if re.match(magic, data):
            raise HetmixError(f"{source} is {what}. Export the table as CSV, Excel or Parquet.")
    encoding = encoding_of(data, options.encoding)
    check_is_text(data, encoding, source)
    content = replace(content, data=whole_as_utf8(data, encoding, source))
    if options.separator is None and is_arff(content.data):
        options.refuse(BOUNDS, source, "an ARFF file")
        return read_arff(content)
    if options.separator is None and is_json(content.data):
        options.refuse(BOUNDS, source, "a JSON file")
        return read_json(content, options.verbatim)
    return read_text(content, options, expected)


def check_is_text(content: bytes, encoding: str, source: str) -> None:
    head = content[:65536].decode(encoding, "replace")
    # Any bytes pass for UTF-16, but a table's text has line ends.
    is_one_line = "\n" not in head and "\r" not in head and b"\n" in content[:65536]
    if is_one_line or len(_CONTROLS.findall(head)) > len(head) / 25:
        raise HetmixError(
            f"{source} is a binary file of no known kind. Save the table as CSV, Excel or "
            "Parquet, or give the encoding of its text with --encoding."
        )
