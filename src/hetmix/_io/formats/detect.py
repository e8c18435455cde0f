"""Tell a file's format from its content, and read its cells."""

import re
from collections.abc import Collection
from dataclasses import replace

from hetmix._io.cells import Cells
from hetmix._io.content import Content
from hetmix._io.decoding import encoding_of, whole_as_utf8
from hetmix._io.formats.delimited import read_text
from hetmix._io.formats.signatures import (
    columnar_kind,
    is_arff,
    is_json,
    is_r,
    is_workbook,
    package_of,
    unsupported_kind,
)
from hetmix._io.options import BOUNDS, Options
from hetmix._utils import HetmixError

_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1e]")


def read_by_format(content: Content, options: Options, expected: Collection[str]) -> Cells:
    """The cells of a file in any supported format. Only the needed reader is imported."""
    data = content.data
    source = content.name
    if is_workbook(data):
        from hetmix._io.formats.excel import read_workbook

        options.refuse(("separator", "encoding"), source, "a workbook")
        return read_workbook(content, options, expected)
    if is_r(data):
        from hetmix._io.formats.r_data import read_r

        options.refuse(("separator", *BOUNDS), source, "a binary table")
        return read_r(content, options)
    if package_of(data):
        from hetmix._io.formats.readstat import read_package

        options.refuse(("separator", *BOUNDS), source, "a binary table")
        return read_package(content, options)
    options.refuse(("sheet",), source, "not a workbook")
    if columnar_kind(data):
        from hetmix._io.formats.columnar import read_columnar

        options.refuse(("separator", "encoding", *BOUNDS), source, "a binary table")
        return read_columnar(content)
    if what := unsupported_kind(data):
        raise HetmixError(f"{source} is {what}. Export the table as CSV, Excel or Parquet.")
    encoding = encoding_of(data, options.encoding)
    check_is_text(data, encoding, source)
    content = replace(content, data=whole_as_utf8(data, encoding, source))
    if options.separator is None and is_arff(content.data):
        from hetmix._io.formats.arff import read_arff

        options.refuse(BOUNDS, source, "an ARFF file")
        return read_arff(content)
    if options.separator is None and is_json(content.data):
        from hetmix._io.formats.json_records import read_json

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
