"""Format frames as CSV in compiled code, a span of rows in each thread."""

import csv
import io
import operator
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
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
_TEXT = pa.large_string()


def write_csv(frames: Iterable[pd.DataFrame], path: Path) -> int:
    """Write the batches under one header, and count their rows.

    While one piece is written, the next are formatted, and the batch after them is made.
    """
    n_rows = 0
    with path.open("wb") as file:

        def pieces() -> Iterator[Callable[[], pa.Buffer]]:
            nonlocal n_rows
            for index, frame in enumerate(frames):
                if index == 0:
                    file.write(_header(frame))
                n_rows += len(frame)
                yield from _pieces(frame)

        file.writelines(in_threads(operator.call, pieces()))
    return n_rows


def _header(frame: pd.DataFrame) -> bytes:
    names = _guarded(pa.array(map(str, frame.columns), pa.string()))
    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow(names.to_pylist())
    return line.getvalue().encode()


def _pieces(frame: pd.DataFrame) -> Iterator[Callable[[], pa.Buffer]]:
    """Calls that give the text of successive rows. If any label needs quotes, all get them."""
    parts = list(_parts(frame))
    labels = [part.dictionary for part in parts if isinstance(part, pa.DictionaryArray)]
    if labels and matches(pa.concat_arrays(labels), '(?s).*[",;\t\n].*').any():
        parts = list(map(_quoted, parts))
    size = max(_MIN_ROWS_PER_PIECE, _CELLS_PER_PIECE // max(frame.shape[1], 1))
    for rows in spans(len(frame) if parts else 0, size):
        yield partial(_lines, parts, rows)


def _parts(frame: pd.DataFrame) -> Iterator[Any]:
    """Each run of columns with one NumPy type of number as a matrix, and the others' `_cells`."""
    start = 0
    for dtype, run in groupby(frame.dtypes):
        stop = start + len(list(run))
        columns = frame.iloc[:, start:stop]
        if isinstance(dtype, np.dtype) and dtype.kind in "iuf":
            yield columns.to_numpy()
        else:
            yield from (_cells(values) for _, values in columns.items())
        start = stop


def _lines(parts: list[Any], rows: slice) -> pa.Buffer:
    fields: list[pa.Array] = []
    for part in parts:
        cells = part[rows]
        fields += _number_fields(cells) if isinstance(cells, np.ndarray) else [_as_texts(cells)]
    fields[-1] = _joined([fields[-1], "\n"], "")
    lines = _joined(fields, ",")
    _, offsets, text = lines.buffers()
    return text[: np.frombuffer(offsets, np.int64)[len(lines)]]


def _number_fields(numbers: np.ndarray) -> Iterator[pa.Array]:
    """The text of each column, but of one for a run of single digits, as in a one-hot code."""
    with np.errstate(invalid="ignore"):
        digits = numbers.astype(np.uint8)
    are_digits = ((digits <= 9) & (digits == numbers)).all(axis=0)
    start = 0
    for is_digits, run in groupby(are_digits.tolist()):
        stop = start + len(list(run))
        if is_digits:
            yield _joined_digits(digits[:, start:stop])
        else:
            for column in np.ascontiguousarray(numbers[:, start:stop].T):
                yield _without_exponents(pa.array(column, from_pandas=True)).cast(_TEXT)
        start = stop


def _cells(values: pd.Series) -> Any:
    """A column as Arrow's numbers, or as a dictionary of safe texts."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        codes = values.cat.codes.to_numpy()
        categories = _cells(values.cat.categories.to_series())
        return categories.take(pa.array(codes, mask=codes < 0))
    if values.dtype.kind in "iuf" and not isinstance(values.dtype, pd.SparseDtype):
        return _without_exponents(_as_array(values))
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


def _joined_digits(digits: np.ndarray) -> pa.Array:
    """Each row's digits, with commas between them."""
    n_rows, n_columns = digits.shape
    width = 2 * n_columns - 1
    characters = np.full((n_rows, width), ord(","), np.uint8)
    np.add(digits, ord("0"), out=characters[:, ::2])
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
