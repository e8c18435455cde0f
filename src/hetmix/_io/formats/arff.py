"""Read Weka's ARFF files, dense or sparse.

SciPy's reader takes neither strings, sparse rows nor labels outside ASCII.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetmix._io.cells import Cells, named
from hetmix._parse import ISO, PLAIN, StringColumn, is_date_format
from hetmix._utils import HetmixError, check_memory, check_width, count, listing, quote

_START = re.compile(rb"(?:\s|%[^\r\n]*+)*+@(?:relation|attribute)\s", re.IGNORECASE)
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
_VALUE = re.compile(rf"""[ \t]*+((?:\d+[ \t]+)?(?:{_QUOTED})|(?!['"])[^,\t]*+) *+([,\t]|%.*|$)""")
_JAVA_FIELDS = {"yyyy": "%Y", "yy": "%y", "MMM": "%b", "MM": "%m", "dd": "%d", "HH": "%H"}
_JAVA_FIELDS |= {"mm": "%M", "ss": "%S", "SSS": "%f", "'": ""}


@dataclass(frozen=True)
class _Attribute:
    name: str
    kind: str
    levels: Sequence[str] = ()
    pattern: str = ISO


def is_arff(content: bytes) -> bool:
    return _START.match(content) is not None


def read_arff(content: bytes, source: str) -> Cells:
    attributes: list[_Attribute] = []
    rows: list[list[str | None]] = []
    lines, is_data, texts = [], False, content.splitlines()
    for line, text in enumerate((text.decode().strip() for text in texts), 1):
        try:
            if not text or text.startswith("%"):
                continue
            if is_data:
                rows.append(_row(text, attributes))
                lines.append(line)
            elif text.casefold().startswith("@data"):
                is_data = True
                check_width(len(attributes), "it")
                check_memory(16 * len(texts) * len(attributes), "its cells", "Keep fewer rows.")
            elif not text.casefold().startswith("@relation"):
                attributes.append(_attribute(text))
        except HetmixError as error:
            raise HetmixError(f"{source}, line {line:,}: {error}") from None
    if not rows:
        raise HetmixError(f"{source} has a header but no rows.")
    names = [attribute.name for attribute in attributes]
    table = pa.table([pa.array(cells, pa.string()) for cells in zip(*rows, strict=True)], names)
    cells = named(Cells(source, table, np.array(lines), is_typed=True), names, verbatim=True)
    names = cells.table.column_names
    columns = [
        _typed(StringColumn(cells.column(at, names[at])), a) for at, a in enumerate(attributes)
    ]
    kinds = {name: a.kind for name, a in zip(names, attributes, strict=True)}
    scales = {name: kind for name, kind in kinds.items() if kind in ("numeric", "nominal")}
    return replace(cells, table=pa.table(columns, names), scales=scales)


def _attribute(text: str) -> _Attribute:
    if not (found := _ATTRIBUTE.fullmatch(text)):
        raise HetmixError("expected @attribute with a name and a type, or @data.")
    name, declared = _unquoted(found[1]), found[2]
    if declared.startswith("{") and "}" in declared:
        levels = map(_unquoted, filter(None, _values(declared[1 : declared.rindex("}")])))
        return _Attribute(name, "nominal", list(dict.fromkeys(levels)))
    kind, *rest = declared.split(maxsplit=1)
    if kind.casefold().startswith(("numeric", "real", "integer")):
        return _Attribute(name, "numeric")
    if kind.casefold() == "string":
        return _Attribute(name, "string")
    if kind.casefold() == "date":
        java = _unquoted(rest[0]) if rest else "yyyy-MM-dd"
        pattern = re.sub("|".join(_JAVA_FIELDS), lambda field: _JAVA_FIELDS[field[0]], java)
        return _Attribute(name, "date", pattern=pattern if is_date_format(pattern) else ISO)
    raise HetmixError(f"the type {quote(kind)} is not numeric, nominal, string or date.")


def _values(text: str) -> list[str]:
    if not re.search("""['"\t]""", text):
        return [value.strip() for value in text.split(",")]
    values, at = [], 0
    while found := _VALUE.match(text, at):
        values.append(found[1].strip())
        if found[2] not in (",", "\t"):
            return values
        at = found.end()
    raise HetmixError("a quote is not closed.")


def _unquoted(value: str) -> str:
    if len(value) < 2 or value[0] not in "'\"":
        return value
    escapes = {"n": "\n", "t": "\t", "r": "\r"}
    return re.sub(r"\\(.)", lambda found: escapes.get(found[1], found[1]), value[1:-1])


def _row(text: str, attributes: Sequence[_Attribute]) -> list[str | None]:
    if text.startswith("{") and text.endswith("}"):
        # What a sparse row leaves out is zero, which for labels means the first.
        row: list[str | None] = [a.levels[0] if a.levels else "0" for a in attributes]
        for entry in filter(None, _values(text[1:-1])):
            found = re.fullmatch(r"([0-9]{1,9})\s+(.*)", entry)
            if not found or int(found[1]) >= len(row):
                raise HetmixError(f"{quote(entry)} is not an attribute's position and a value.")
            row[int(found[1])] = None if found[2] == "?" else _unquoted(found[2])
        return row
    values = _values(text)
    if len(values) == len(attributes) + 1 and not values[-1]:
        values.pop()
    if len(values) != len(attributes):
        declared = count(len(attributes), "attribute")
        raise HetmixError(f"{count(len(values), 'value')}, but the header has {declared}.")
    return [None if value in ("?", "") else _unquoted(value) for value in values]


def _typed(column: StringColumn, attribute: _Attribute) -> pa.ChunkedArray:
    if attribute.kind == "numeric":
        return column.numbers(PLAIN)
    if attribute.kind == "date":
        return column.dates(attribute.pattern)
    if attribute.kind == "string":
        return column.cells
    levels = list(dict.fromkeys(level.strip() for level in attribute.levels))
    if not (is_level := column.is_among(levels)).all():
        raise column.error(~is_level, f"is not among its declared labels ({listing(levels)}).")
    codes = column.spread(pc.index_in(column.texts, pa.array(levels, pa.string())))
    labels = pa.DictionaryArray.from_arrays(codes.combine_chunks(), pa.array(levels, pa.string()))
    return pa.chunked_array([labels])
