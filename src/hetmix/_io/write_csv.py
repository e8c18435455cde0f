"""Format frames as CSV in compiled code, a span of rows in each thread."""

import csv
import io
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hetmix._parse import NUMBER, matches
from hetmix._utils import in_threads, spans

# The cells that one thread formats at a time, and the fewest rows.
_CELLS_PER_PIECE = 1 << 18
_MIN_ROWS_PER_PIECE = 1024
# Apostrophes count too, so that removing one on reading gives back exactly what was written.
_FORMULA = r"(?s)'*\s*[-=+@].*"
_HARMLESS = rf"{NUMBER}|[-+/]+"
# The leading values that are checked before a whole column is tried as digits.
_N_PROBED = 16
_TEXT = pa.large_string()


def write_csv(frames: Iterable[pd.DataFrame], path: Path) -> int:
    """Write the batches under one header, and count their rows."""
    n_rows = 0
    with path.open("wb") as file:
        for frame in frames:
            if not file.tell():
                file.write(_header(frame))
            file.writelines(_lines(frame))
            n_rows += len(frame)
    return n_rows


def _header(frame: pd.DataFrame) -> bytes:
    names = _guarded(pa.array(map(str, frame.columns), pa.string()))
    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow(names.to_pylist())
    return line.getvalue().encode()


def _lines(frame: pd.DataFrame) -> Iterator[pa.Buffer]:
    """The text of successive rows. If any label needs quotes, all labels get them."""
    columns = [_cells(values) for _, values in frame.items()]
    labels = [cells.dictionary for cells in columns if isinstance(cells, pa.DictionaryArray)]
    if any(matches(texts, '(?s).*[",;\t\n].*').any() for texts in labels):
        columns = list(map(_quoted, columns))

    def as_csv(rows: slice) -> pa.Buffer:
        fields: list[pa.Array] = []
        for are_digits, run in groupby(columns, lambda cells: isinstance(cells, np.ndarray)):
            pieces = [cells[rows] for cells in run]
            fields += [_joined_digits(pieces)] if are_digits else map(_as_texts, pieces)
        fields[-1] = _joined([fields[-1], "\n"], "")
        lines = _joined(fields, ",")
        _, offsets, text = lines.buffers()
        return text[: np.frombuffer(offsets, np.int64)[len(lines)]]

    size = max(_MIN_ROWS_PER_PIECE, _CELLS_PER_PIECE // max(len(columns), 1))
    return in_threads(as_csv, spans(len(frame) if columns else 0, size))


def _cells(values: pd.Series) -> Any:
    """A column as a NumPy array of digits, as Arrow's numbers, or as a dictionary of safe texts."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        codes = values.cat.codes.to_numpy()
        categories = _cells(values.cat.categories.to_series())
        categories = pa.array(categories) if isinstance(categories, np.ndarray) else categories
        return categories.take(pa.array(codes, mask=codes < 0))
    if values.dtype.kind in "iuf" and not isinstance(values.dtype, pd.SparseDtype):
        digits = _as_digits(values.to_numpy()) if isinstance(values.dtype, np.dtype) else None
        return _without_exponents(_as_array(values)) if digits is None else digits
    if values.dtype == object and pd.api.types.infer_dtype(values) != "string":
        values = values.map(_as_text, na_action="ignore").astype(object)
    if values.dtype == object or isinstance(values.dtype, pd.StringDtype):
        encoded = _as_array(values, _TEXT).dictionary_encode()
        return pa.DictionaryArray.from_arrays(encoded.indices, _guarded(encoded.dictionary))
    if values.dtype.kind in "bmM":
        codes, distinct = pd.factorize(values)
        texts = pd.Series(distinct).astype(str).to_numpy(object)
    else:
        codes = np.where(values.isna(), -1, np.arange(len(values)))
        texts = values.astype(str).fillna("").to_numpy(object)
    indices = pa.array(codes, mask=codes < 0)
    return pa.DictionaryArray.from_arrays(indices, _guarded(pa.array(texts, _TEXT)))


def _as_array(values: pd.Series, kind: pa.DataType | None = None) -> pa.Array:
    array = pa.array(values, kind, from_pandas=True)
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _as_digits(numbers: Any) -> Any:
    """The numbers as bytes if all are whole and from 0 to 9, as in a one-hot code; or else None."""
    for checked in (numbers[:_N_PROBED], numbers):
        checked = np.ascontiguousarray(checked)
        with np.errstate(invalid="ignore"):
            digits = checked.astype(np.uint8)
        if digits.max(initial=0) > 9 or (digits != checked).any():
            return None
    return digits


def _joined_digits(columns: list[Any]) -> pa.Array:
    """Each row's digits, with commas between them."""
    n_rows = len(columns[0])
    width = 2 * len(columns) - 1
    characters = np.full((n_rows, width), ord(","), np.uint8)
    characters[:, ::2] = (np.stack(columns) + np.uint8(ord("0"))).T
    offsets = np.arange(n_rows + 1, dtype=np.int64) * width
    return pa.Array.from_buffers(_TEXT, n_rows, [None, *map(pa.py_buffer, (offsets, characters))])


def _as_texts(cells: pa.Array) -> pa.Array:
    is_encoded = isinstance(cells, pa.DictionaryArray)
    return cells.dictionary.take(cells.indices) if is_encoded else cells.cast(_TEXT)


def _joined(fields: list[Any], separator: str) -> pa.Array:
    """Each row's fields as one text, in which a missing one is empty."""
    parts = (pa.scalar(p, _TEXT) if isinstance(p, str) else p for p in (*fields, separator))
    return pc.binary_join_element_wise(*parts, null_handling="replace")


def _quoted(cells: Any) -> Any:
    if not isinstance(cells, pa.DictionaryArray):
        return cells
    texts = _joined(['"', pc.replace_substring(cells.dictionary, '"', '""'), '"'], "")
    return pa.DictionaryArray.from_arrays(cells.indices, texts)


def _without_exponents(numbers: pa.Array) -> pa.Array:
    """Large whole floats as integers, so that identifiers are written without an exponent.

    pandas holds such a column as floats if one value is missing.
    """
    if pa.types.is_float64(numbers.type) and (pc.max(pc.abs(numbers)).as_py() or 0) >= 1e9:
        with suppress(pa.ArrowInvalid):
            return numbers.cast(pa.int64())
    return numbers


def _as_text(cell: object) -> str:
    """A cell as text. Bytes that are not printable UTF-8 are written in hexadecimal."""
    if not isinstance(cell, bytes):
        return str(cell)
    with suppress(UnicodeError):
        text = cell.decode()
        if text.isprintable():
            return text
    return cell.hex()


def _guarded(texts: pa.Array) -> pa.Array:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    texts = pc.replace_substring_regex(texts, "\r\n?", "\n")
    is_formula = matches(texts, _FORMULA) & ~matches(texts, _HARMLESS)
    return pc.if_else(is_formula, pc.utf8_replace_slice(texts, 0, 0, "'"), texts)
