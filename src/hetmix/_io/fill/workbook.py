"""Fill cells of an .xlsx file. Its other cells, sheets, formulas and looks stay as they are."""

import io
import re
import zipfile
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from xml.sax.saxutils import escape

import numpy as np

from hetmix._io.fill.fill import Fill
from hetmix._io.formats.sheet_xml import place_of
from hetmix._utils import IntVector, count, quote, warn

_ROW = re.compile(
    rb"(?s)<(?P<prefix>(?:\w+:)?)row\b(?P<attributes>[^<>]*?)"
    rb"(?:/>|>(?P<cells>.*?)</(?P=prefix)row>)"
)
_CELL = re.compile(rb"(?s)<((?:\w+:)?)c\b([^<>]*?)(?:/>|>(.*?)</\1c>)")
_FORMULA = re.compile(rb"(?s)<((?:\w+:)?)f\b[^<>]*?(?:/>|>.*?</\1f>)")
_VALUE = re.compile(rb"v>([^<]+)<")


@dataclass(frozen=True)
class _Cell:
    """A cell's XML. `style` and `kind` are its attributes s and t, and `body` is inside it."""

    style: bytes = b""
    kind: bytes = b""
    body: bytes = b""

    @property
    def number(self) -> float:
        value = _VALUE.search(self.body)
        return float(value[1]) if value and self.kind in (b"", b"n") else np.nan


def filled_workbook(data: bytes, part: str, lines: IntVector, fills: Mapping[int, Fill]) -> bytes:
    """The archive with the `fills` at their columns of the sheet `part`."""
    copy = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(copy, "w") as target:
        for member in source.infolist():
            content = source.read(member)
            if member.filename == part:
                content = _filled_sheet(content, lines.tolist(), fills)
            target.writestr(member, content)
    return copy.getvalue()


def _filled_sheet(xml: bytes, lines: list[int], fills: Mapping[int, Fill]) -> bytes:
    rows = dict(_numbered_rows(xml))
    prefix = next(iter(rows.values()))["prefix"]
    cells = {line: _parsed_cells(row, fills.keys()) for line, row in rows.items()}
    changes: dict[int, dict[int, _Cell]] = {}
    for place, fill in fills.items():
        column = [cells.get(line, {}).get(place, _Cell()) for line in lines]
        n_kept = 0
        for row, cell in zip(fill.rows, _new_cells(fill, column, prefix), strict=True):
            if _FORMULA.search(column[row].body) or lines[row] not in rows:
                n_kept += 1
            else:
                changes.setdefault(lines[row], {})[place] = cell
        if n_kept:
            warn(
                f"Column {quote(fill.column.name)} keeps {count(n_kept, 'formula')} or empty row "
                "without a value. To fill those in too, write a .csv file."
            )
    pieces = []
    position = 0
    for line in sorted(changes):
        pieces += [xml[position : rows[line].start()], _new_row(rows[line], line, changes[line])]
        position = rows[line].end()
    return b"".join([*pieces, xml[position:]])


def _new_cells(fill: Fill, column: list[_Cell], prefix: bytes) -> Iterator[_Cell]:
    """Yield the new cells, each in its donor's style: a copy, a number or text."""
    numbers = np.array([cell.number for cell in column])
    is_number = ~np.isnan(numbers[fill.donors])
    new_numbers = fill.as_numbers(numbers).tolist() if (is_number & ~fill.is_copy).any() else []
    new_texts = fill.as_texts() if (~is_number & ~fill.is_copy).any() else []
    for index, (row, is_copy) in enumerate(zip(fill.donors, fill.is_copy, strict=True)):
        donor = column[row]
        if is_copy:
            yield _Cell(donor.style, donor.kind, _FORMULA.sub(b"", donor.body))
        elif is_number[index]:
            yield _Cell(donor.style, b"", _tag(prefix, b"v", b"%r" % new_numbers[index]))
        else:
            text = _tag(prefix, b"t", escape(new_texts[index]).encode())
            yield _Cell(donor.style, b"inlineStr", _tag(prefix, b"is", text))


def _new_row(row: re.Match[bytes], line: int, changes: Mapping[int, _Cell]) -> bytes:
    prefix = row["prefix"]
    cells = {}
    for place, old in _placed_cells(row):
        # A cell without a reference stands after the one before it, which may now be another.
        reference = b"" if _attribute(old[2], b"r") else _reference(place, line)
        cells[place] = old[0].replace(b"<%sc" % prefix, b"<%sc%s" % (prefix, reference), 1)
    for place, cell in changes.items():
        pairs = ((b"s", cell.style), (b"t", cell.kind))
        attributes = b"".join(b' %s="%s"' % pair for pair in pairs if pair[1])
        cells[place] = _tag(prefix, b"c", cell.body, _reference(place, line) + attributes)
    attributes = re.sub(rb'\sspans="[^"]*"', b"", row["attributes"])
    return _tag(prefix, b"row", b"".join(cells[place] for place in sorted(cells)), attributes)


def _numbered_rows(xml: bytes) -> Iterator[tuple[int, re.Match[bytes]]]:
    line = 0
    for row in _ROW.finditer(xml):
        line = int(_attribute(row["attributes"], b"r") or line + 1)
        yield line, row


def _placed_cells(row: re.Match[bytes]) -> Iterator[tuple[int, re.Match[bytes]]]:
    place = -1
    for cell in _CELL.finditer(row["cells"] or b""):
        letters = _attribute(cell[2], b"r").rstrip(b"0123456789")
        place = place_of(letters, b"1")[1] if letters else place + 1
        yield place, cell


def _parsed_cells(row: re.Match[bytes], places: Collection[int]) -> dict[int, _Cell]:
    return {
        place: _Cell(_attribute(cell[2], b"s"), _attribute(cell[2], b"t"), cell[3] or b"")
        for place, cell in _placed_cells(row)
        if place in places
    }


def _attribute(attributes: bytes, name: bytes) -> bytes:
    value = re.search(rb"""\s%s=["']([^"']*)""" % name, attributes)
    return value[1] if value else b""


def _reference(place: int, line: int) -> bytes:
    from xlsxwriter.utility import xl_rowcol_to_cell

    return b' r="%s"' % xl_rowcol_to_cell(line - 1, place).encode()


def _tag(prefix: bytes, name: bytes, body: bytes, attributes: bytes = b"") -> bytes:
    return b"<%s%s%s>%s</%s%s>" % (prefix, name, attributes, body, prefix, name)
