"""Fill cells of SPSS and Stata files. Codes, labels, formats and missing values stay."""

import io
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from hetmix._io.fill.fill import Fill
from hetmix._io.formats.stata_records import LONG_STRING, stata_records
from hetmix._utils import quote, warn


def write_filled_spss(
    data: bytes, encoding: str | None, fills: Mapping[int, Fill], path: Path
) -> None:
    import pyreadstat

    metadata: Any
    frame, metadata = pyreadstat.read_sav(
        io.BytesIO(data), user_missing=True, disable_datetime_conversion=True, encoding=encoding
    )
    for place, fill in fills.items():
        cells = frame.iloc[:, place].to_numpy(copy=True)
        cells[fill.rows] = _new_cells(cells, fill)
        frame.isetitem(place, cells)
    # pyreadstat reads a single code as a range, of which SPSS allows only one.
    missing = {
        name: [span["lo"] if span["lo"] == span["hi"] else span for span in spans]
        for name, spans in metadata.missing_ranges.items()
    }
    pyreadstat.write_sav(
        frame,
        str(path),
        file_label=metadata.file_label or "",
        column_labels=metadata.column_labels,
        note=metadata.notes or None,
        variable_value_labels=metadata.variable_value_labels,
        missing_ranges=missing,
        variable_display_width=metadata.variable_display_width,
        variable_measure=metadata.variable_measure,
        variable_format={
            name: shown
            for name, shown in metadata.original_variable_types.items()
            if not re.fullmatch(r"A\d+", shown)
        },
        compress=data.startswith(b"$FL3"),
    )


def filled_stata(data: bytes, fills: Mapping[int, Fill]) -> bytes:
    """The file's bytes with the `fills`. Records have a fixed width, so no other byte moves."""
    copy = bytearray(data)
    records = stata_records(copy)
    for place, fill in fills.items():
        cells = records[f"f{place}"]
        if cells.dtype == LONG_STRING:
            warn(f"Column {quote(fill.column.name)} is a strL, which only a .csv output fills in.")
        else:
            cells[fill.rows] = _new_cells(cells, fill)
    return bytes(copy)


def _new_cells(cells: np.ndarray, fill: Fill) -> np.ndarray:
    copies = cells[fill.donors]
    if fill.is_copy.all():
        return copies
    if cells.dtype.kind in "iuf":
        numbers = fill.as_numbers(cells.astype(float))
        return np.where(
            fill.is_copy, copies, numbers if cells.dtype.kind == "f" else numbers.round()
        )
    texts = np.array(fill.as_texts(), object)
    if cells.dtype.kind != "S":
        return np.where(fill.is_copy, copies, texts)
    encoded = np.char.encode(texts.astype(str), "utf-8")
    return np.where(fill.is_copy | (np.char.str_len(encoded) > cells.itemsize), copies, encoded)
