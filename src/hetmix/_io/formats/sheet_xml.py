"""Read sizes, formulas and merged cells from a workbook's XML, before the parser allocates it."""

import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from hetmix._io.content import Content
from hetmix._utils import MAX_SHEET_CELLS, HetmixError

Place = tuple[int, int]

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^<>]*?\br="([A-Z]{1,3})(\d+)"[^<>]*(?<!/)><(?!/)')
_DIMENSION = re.compile(rb'<(?:\w+:)?dimension ref="(?:[A-Z]+\d+:)([A-Z]{1,3})(\d+)"')
_FORMULA = re.compile(
    rb'<(?:\w+:)?c (?![^<>]*t="str")[^<>]*?\br="([A-Z]{1,3})(\d+)"[^<>]*>'
    rb"<(?:\w+:)?f\b[^<>]*(?:/>|>[^<>]*</(?:\w+:)?f>)(?:<(?:\w+:)?v>([^<>]*))?"
)
_SHARED = re.compile(rb't="s"[^<>]*><(?:\w+:)?v>(\d+)<')
_ODS_TAG = re.compile(rb"<table:(table|table-row|(?:covered-)?table-cell)(?=[\s/>])([^<>]*)>")
_ODS_COUNT = re.compile(rb'table:number-(rows|columns)-(repeated|spanned)="(\d{1,12})"')
# Memory bound: a sheet may span this many cells, however few it fills.
_SMALL = 3_000_000
# A larger sheet may span this many times the cells that it fills.
_SPARSEST = 100
# Time bound: a larger sheet with a plausible stated extent is not searched cell by cell.
_LARGE_XML = 1 << 25


@dataclass
class SheetDetails:
    """A sheet's merged cells, and its formulas that have no stored value.

    `part` is the sheet's name in the archive of an .xlsx file.
    """

    merged: list[tuple[Place, Place]] = field(default_factory=list)
    is_open_document: bool = False  # the parser finds merged cells in the other formats only
    formulas: list[Place] = field(default_factory=list)
    part: str = ""


def inspect(content: Content) -> dict[int, SheetDetails]:
    """Each sheet's details by its position. Raises if a sheet would expand too far."""
    if not content.data.startswith(b"PK"):
        return {}
    with zipfile.ZipFile(io.BytesIO(content.data)) as archive:
        parts = {name.replace("\\", "/").lower(): name for name in archive.namelist()}

        def find(ending: str) -> str:
            names = (parts[key] for key in parts if f"/{key}".endswith(f"/{ending.lower()}"))
            return next(names, "")

        def read(ending: str) -> bytes:
            return archive.read(part) if (part := find(ending)) else b""

        if "content.xml" in parts:
            return dict(enumerate(_open_document(archive.read(parts["content.xml"]), content)))
        book = read("workbook.xml")
        links = re.findall(rb"<[^<>]*Target=[^<>]*>", read("workbook.xml.rels"))
        targets = {_attribute(link, "Id"): _attribute(link, "Target") for link in links}
        lengths = [
            len(text) for text in re.split(rb"<(?:\w+:)?si\b", read("sharedStrings.xml"))[1:]
        ]
        is_stale = b'fullCalcOnLoad="1"' in book
        sheets = {}
        for index, sheet in enumerate(re.findall(rb"<(?:\w+:)?sheet\s[^<>]*>", book)):
            target = targets.get(_attribute(sheet, ":id"), "?").lstrip("/")
            xml = read(target)
            _check_sheet(xml, lengths, content)
            sheets[index] = SheetDetails(formulas=_without_values(xml, is_stale), part=find(target))
        return sheets


def _attribute(tag: bytes, name: str) -> str:
    match = re.search(rf"""{name}=["']([^"']*)""", tag.decode("utf-8", "replace"))
    return match[1] if match else ""


def place_of(letters: bytes, row: bytes) -> Place:
    """The row and the column, from 0, of a cell reference such as B7."""
    column = sum((c - 64) * 26**power for power, c in enumerate(reversed(letters)))
    return int(row) - 1, column - 1


def _check_sheet(xml: bytes, lengths: list[int], content: Content) -> None:
    stated = [place_of(*end) for end in _DIMENSION.findall(xml[:4096])]
    # The stated extent also counts cells that have only a colour, and it may be false.
    is_plausible = stated and 20 * (stated[0][0] + 1) * (stated[0][1] + 1) < len(xml)
    if not (is_plausible and len(xml) > _LARGE_XML) and (cells := _FILLED_CELL.findall(xml)):
        last = max({letters for letters, _ in cells}, key=lambda letters: (len(letters), letters))
        end = place_of(last, max((row for _, row in cells), key=int))
        check_span(end, len(cells), content.name)
    if max(lengths, default=0) > 1000:
        uses = Counter(map(int, _SHARED.findall(xml)))
        content.check_size(
            2 * sum(n * lengths[index] for index, n in uses.items() if index < len(lengths))
        )


def check_span(end: Place, n_filled: int, source: str) -> None:
    """Raise if a sheet spans too many cells.

    The parser allocates every cell up to the last row and the last column that have a value.
    """
    n_rows = end[0] + 1
    n_columns = end[1] + 1
    limit = min(MAX_SHEET_CELLS, max(_SMALL, _SPARSEST * n_filled))
    if n_rows * n_columns > limit:
        raise HetmixError(
            f"A sheet of {source} spans {n_rows:,} rows and {n_columns:,} columns, and the limit "
            f"is {limit:,} cells for one that fills {n_filled:,}. Delete stray cells far from the "
            "table, or save as CSV."
        )


def _without_values(xml: bytes, is_stale: bool) -> list[Place]:
    """The places of formulas without a stored result.

    Programs that cannot calculate write no value, or a zero for every formula.
    """
    formulas = _FORMULA.findall(xml) if b"<f" in xml or b":f>" in xml else []
    are_zeros = is_stale and all(value == b"0" for *_, value in formulas)
    return [place_of(letters, row) for letters, row, value in formulas if are_zeros or not value]


def _open_document(xml: bytes, content: Content) -> Iterator[SheetDetails]:
    """Yield the details of each OpenDocument sheet.

    Rows and cells are run-length encoded, so their places have to be counted.
    """
    sheet = None
    row = 0
    column = 0
    n_rows = 0
    n_cells = 0
    end = (0, 0)
    n_filled = 0
    for tag, attributes in _ODS_TAG.findall(xml):
        counts = {(axis, how): int(n) for axis, how, n in _ODS_COUNT.findall(attributes)}
        if tag == b"table":
            yield from [sheet] if sheet else ()
            sheet = SheetDetails(is_open_document=True)
            row = 0
            n_rows = 0
            end = (0, 0)
            n_filled = 0
        elif tag == b"table-row":
            row = row + n_rows
            column = 0
            n_rows = counts.get((b"rows", b"repeated"), 1)
        elif sheet is not None:
            n_columns = counts.get((b"columns", b"repeated"), 1)
            if b"office:value" in attributes:
                end = max(end[0], row + n_rows - 1), max(end[1], column + n_columns - 1)
                n_filled = n_filled + 1
                n_cells = n_cells + n_rows * n_columns
                check_span(end, max(n_filled, len(xml) // 1000), content.name)
            elif b"table:formula" in attributes:
                sheet.formulas.append((row, column))
            n_spanned = counts.get((b"rows", b"spanned"), 1)
            if n_spanned > 1:
                sheet.merged.append(((row, column), (row + n_spanned - 1, column)))
            column += n_columns
    content.check_size(100 * n_cells)
    yield from [sheet] if sheet else ()
