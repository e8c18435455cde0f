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
from hetmix._io.content import Content
from hetmix._parse import ISO, LOCAL, PLAIN, TIME_OF_DAY, StringColumn, is_date_format
from hetmix._utils import HetmixError, check_width, count, listing, quote

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
# A line up to its comment. A quote inside a word opens nothing.
_UNCOMMENTED = re.compile(rf"""(?:(?<![^\s,{{])(?:{_QUOTED})|[^%]|(?<=\S)%(?=[,}}]))*+""")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
_VALUE = re.compile(rf"""\s*+((?:\d+\s+)?(?:{_QUOTED})|(?!['"])[^,]*+)\s*+(,|$)""")
_WORD = re.compile(rf"""{_QUOTED}|[^\s,'"][^\s,]*+|(['"])""")
_WEIGHT = re.compile(r"[,\s]\{\s*([-+.\deE]+)\s*\}$")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
# The letters of Java's SimpleDateFormat. Zones are dropped in reading, as from any other date.
_JAVA_FIELD = re.compile(r"'((?:[^']|'')*)'|([a-zA-Z])\2*|%")
_JAVA_FIELDS = {"y": "%Y", "yy": "%y", "Y": "%Y", "M": "%m", "MMM": "%b", "MMMM": "%B", "d": "%d"}
_JAVA_FIELDS |= {"D": "%j", "H": "%H", "k": "%H", "h": "%I", "m": "%M", "s": "%S", "S": "%f"}
_JAVA_FIELDS |= {"a": "%p", "E": "%a", "EEEE": "%A", "z": "", "Z": "", "X": ""}


@dataclass(frozen=True)
class _Attribute:
    name: str
    kind: str
    levels: Sequence[str] = ()
    pattern: str = ISO


def read_arff(content: Content) -> Cells:
    attributes: list[_Attribute] = []
    rows: list[list[str | None]] = []
    lines = []
    weights = {}
    omitted = None
    source = content.name
    n_lines = content.data.count(b"\n") + 1
    content.check_size(100 * n_lines)
    for line, text in enumerate((text.decode() for text in content.data.splitlines()), 1):
        text = (_UNCOMMENTED.match(text)[0] if "%" in text else text).strip()  # type: ignore[index]
        if text.casefold().startswith("@data") and omitted is None:
            check_width(len(attributes), source)
            content.check_size(16 * n_lines * len(attributes))
            omitted = [_omitted(attribute) for attribute in attributes]
            continue
        try:
            if text and omitted is not None:
                if text.endswith("}") and (weight := _WEIGHT.search(text)):
                    text = text[: weight.start()].rstrip(", \t")
                    weights[len(rows)] = weight[1]
                rows.append(_row(text, omitted))
                lines.append(line)
            elif text and not text.casefold().startswith("@relation"):
                attributes.append(_attribute(text))
        except HetmixError as error:
            raise HetmixError(f"{source}, line {line:,}: {error}") from None
    if not rows or not attributes:
        raise HetmixError(f"{source} has a header but no rows.")
    columns = [pa.array(cells, pa.string()) for cells in zip(*rows, strict=True)]
    if weights:
        attributes.append(_Attribute("row_weight", "numeric"))
        columns.append(pa.array([weights.get(row, "1") for row in range(len(rows))]))
    names = [attribute.name for attribute in attributes]
    cells = Cells(source, pa.table(columns, names), np.array(lines), is_typed=True)
    cells = named(cells, names, verbatim=True)
    names = cells.table.column_names
    columns = [
        _typed(StringColumn(cells.column(position, names[position])), a)
        for position, a in enumerate(attributes)
    ]
    kinds = {name: a.kind for name, a in zip(names, attributes, strict=True)}
    scales = {name: kind for name, kind in kinds.items() if kind in ("numeric", "nominal")}
    notes = [f"The rows' weights are the column {quote(names[-1])}."] if weights else []
    scales |= {names[-1]: "weight"} if weights else {}
    return replace(
        cells, table=pa.table(columns, names), scales=scales, notes=[*cells.notes, *notes]
    )


def _attribute(text: str) -> _Attribute:
    match = _ATTRIBUTE.fullmatch(text)
    if not match:
        raise HetmixError("expected @attribute with a name and a type, or @data.")
    name = _unquoted(match[1])
    declared = match[2]
    if declared.startswith("{") and "}" in declared:
        listed = declared[1 : declared.rindex("}")]
        levels = filter(None, _values(listed) if "," in listed else _words(listed))
        return _Attribute(name, "nominal", list(dict.fromkeys(map(_unquoted, levels))))
    kind, *rest = declared.split(maxsplit=1)
    if kind.casefold().startswith(("numeric", "real", "integer")):
        return _Attribute(name, "numeric")
    if kind.casefold() == "string":
        return _Attribute(name, "string")
    if kind.casefold() == "date":
        return _Attribute(name, "date", pattern=_pattern(_unquoted(rest[0])) if rest else LOCAL)
    raise HetmixError(f"the type {quote(kind)} is not numeric, nominal, string or date.")


def _pattern(java: str) -> str:
    """The date format that corresponds to a pattern of Java's SimpleDateFormat."""

    def field(match: re.Match[str]) -> str:
        if match[2] is None:
            if match[1] is None:
                return "%%"
            literal = match[1].replace("''", "'").replace("%", "%%")
            return literal or "'"
        return _JAVA_FIELDS.get(match[0], _JAVA_FIELDS.get(match[2], "%?"))

    pattern = " ".join(_JAVA_FIELD.sub(field, java).split())
    if "%?" in pattern or not is_date_format(pattern):
        raise HetmixError(f"the date pattern {quote(java)} has a field that cannot be read.")
    if re.fullmatch("yyyy-MM-dd(?:'T'| )HH:mm.*[zZX]", java):
        return LOCAL
    return pattern if re.search("%[YymbBdj]", pattern) or ":" not in pattern else TIME_OF_DAY


def _values(text: str) -> list[str]:
    """The values between commas. Many files leave labels with spaces unquoted."""
    if "'" not in text and '"' not in text:
        return [value.strip() for value in text.split(",")]
    values = []
    position = 0
    while match := _VALUE.match(text, position):
        values.append(match[1].strip())
        if not match[2]:
            return values
        position = match.end()
    return _words(text)


def _words(text: str) -> list[str]:
    """The values between any runs of commas, tabs and spaces, as Weka parts them."""
    matches = list(_WORD.finditer(text))
    if any(word[1] for word in matches):
        raise HetmixError("a quote is not closed.")
    return [word[0] for word in matches]


def _unquoted(value: str) -> str:
    if len(value) < 2 or value[0] not in "'\"":
        return value
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), value[1:-1])


def _omitted(attribute: _Attribute) -> str | None:
    """The value of a cell that a sparse row omits: zero, the first level, or None for strings."""
    zeros = {"numeric": "0", "date": "1970-01-01" if attribute.pattern != TIME_OF_DAY else "0:00"}
    return attribute.levels[0] if attribute.levels else zeros.get(attribute.kind)


def _row(text: str, omitted: Sequence[str | None]) -> list[str | None]:
    if text.startswith("{") and text.endswith("}"):
        row = list(omitted)
        for entry in filter(None, _values(text[1:-1])):
            match = re.fullmatch(r"([0-9]{1,9})\s+(.*)", entry)
            if not match or int(match[1]) >= len(row):
                raise HetmixError(f"{quote(entry)} is not an attribute's position and a value.")
            row[int(match[1])] = None if match[2] == "?" else _unquoted(match[2])
        return row
    values = _values(text)
    if len(values) == len(omitted) + 1 and not values[-1]:
        values.pop()
    if len(values) != len(omitted):
        parted = (_words(text), [value.strip() for value in re.split("[,\t]+", text)])
        values = next((other for other in parted if len(other) == len(omitted)), values)
    if len(values) != len(omitted):
        declared = count(len(omitted), "attribute")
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
    is_level = column.is_among(levels)
    if not is_level.all():
        raise column.error(~is_level, f"is not among its declared labels ({listing(levels)}).")
    codes = column.spread(pc.index_in(column.texts, pa.array(levels, pa.string())))
    labels = pa.DictionaryArray.from_arrays(codes.combine_chunks(), pa.array(levels, pa.string()))
    return pa.chunked_array([labels])
