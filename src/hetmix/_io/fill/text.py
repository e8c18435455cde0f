"""Fill cells of delimited text. Every other character stays where it is."""

import codecs
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from hetmix._io.cells import bytes_and_ends
from hetmix._io.decoding import encoding_of
from hetmix._io.fill.fill import Fill
from hetmix._io.formats.dialect import Dialect
from hetmix._io.options import SPACES
from hetmix._utils import (
    ROWS_WORTH_THREADS,
    BoolArray,
    HetmixError,
    IntMatrix,
    IntVector,
    in_threads,
)

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}


def filled_text(
    data: bytes, encoding: str | None, dialect: Dialect, lines: IntVector, fills: Mapping[int, Fill]
) -> bytes:
    """The file's bytes with the `fills` at their columns. Each row starts on one of the `lines`."""
    if not fills:
        return data
    # These codecs keep the byte-order mark as a character, so it is written back.
    marked = (codec for mark, codec in _MARKS.items() if data.startswith(mark))
    encoding = next(marked, None) or encoding_of(data, encoding).removesuffix("-sig")
    if encoding == "utf-8":
        return _filled_utf8(data, dialect, lines, fills)
    filled = _filled_utf8(data.decode(encoding).encode(), dialect, lines, fills)
    return filled.decode().encode(encoding)


def _filled_utf8(
    data: bytes, dialect: Dialect, lines: IntVector, fills: Mapping[int, Fill]
) -> bytes:
    """Cut the text at each cell that is filled or copied, and join the pieces anew."""
    if b"\\" in data:
        dialect = dialect.with_escapes_in(data)
    is_large = len(lines) >= ROWS_WORTH_THREADS
    donors = list(in_threads(lambda fill: fill.donors, fills.values(), worth=is_large))
    rows = np.concatenate([*(fill.rows for fill in fills.values()), *donors])
    sizes = [len(fill.rows) for fill in fills.values()]
    width = max(fills) + 1
    keys = rows * width + np.tile(np.repeat(list(fills), sizes), 2)
    keys, cell_numbers = np.unique(keys, return_inverse=True)
    holes, sources = np.split(cell_numbers, 2)
    cell_lines = lines[keys // width]
    bounds = _cell_bounds(data, dialect, cell_lines, keys % width)
    _check_bounds(bounds, sources, cell_lines)

    # Piece 2i + 1 is cell i, and piece 2i is the text before it. New texts are added at the end.
    cuts = np.concatenate([[0], bounds[:, :2].ravel(), [len(data)]])
    buffers = [None, pa.py_buffer(cuts), pa.py_buffer(data)]
    pieces = [pa.Array.from_buffers(pa.large_string(), len(cuts) - 1, buffers)]
    order = np.arange(len(cuts) - 1)
    n_pieces = len(order)
    for fill, stop in zip(fills.values(), np.cumsum(sizes), strict=True):
        part = slice(stop - len(fill.rows), stop)
        n_lacking = bounds[holes[part], 2]
        is_new = ~fill.is_copy | (n_lacking > 0)
        copies = 2 * sources[part] + 1
        cells = _new_cells(fill, is_new, pieces[0].take(copies[is_new]).to_pylist(), dialect)
        if n_lacking.any():
            pairs = zip(n_lacking[is_new].tolist(), cells, strict=True)
            cells = [n * dialect.separator + cell for n, cell in pairs]
        copies[is_new] = n_pieces + np.arange(len(cells))
        order[2 * holes[part] + 1] = copies
        pieces.append(pa.array(cells, pa.large_string()))
        n_pieces += len(cells)
    joined, ends = bytes_and_ends(pa.concat_arrays(pieces).take(order))
    return joined[: ends[-1]].tobytes()


def _cell_bounds(data: bytes, dialect: Dialect, lines: IntVector, places: IntVector) -> IntMatrix:
    """For cells in file order: the start, the stop, and the separators that must be added."""
    from hetmix._io.fill.text_kernels import find_cells  # numba is slow to import

    text = np.frombuffer(data, np.uint8)
    bounds = np.empty((len(places), 3), np.int64)
    joins_words = dialect.separator != SPACES
    marks = (ord(dialect.separator[0]), ord(dialect.quote), bool(dialect.escape), joins_words)
    find_cells(text, _line_starts(data)[lines - 1], places, *marks, bounds)
    return bounds


def _line_starts(data: bytes) -> IntVector:
    """Where each line begins. One ends in LF, CR, CR LF or CR CR LF."""
    text = np.frombuffer(data, np.uint8)
    is_end = text == ord("\n")
    if b"\r" in data:
        returns = np.flatnonzero(text == ord("\r"))
        second, third = (text.take(returns + step, mode="clip") for step in (1, 2))
        leads_to_feed = (second == ord("\n")) | ((second == ord("\r")) & (third == ord("\n")))
        is_end[returns[~leads_to_feed]] = True
    first = len(codecs.BOM_UTF8) if data.startswith(codecs.BOM_UTF8) else 0
    return np.append(first, np.flatnonzero(is_end) + 1)


def _check_bounds(bounds: IntMatrix, sources: IntVector, lines: IntVector) -> None:
    """Refuse if a cell that the reader saw is not there, or one runs into the next."""
    is_wrong = np.append(bounds[:-1, 1] > bounds[1:, 0], False)
    is_wrong[sources] |= bounds[sources, 2] > 0
    if is_wrong.any():
        raise HetmixError(
            f"The cells of line {lines[is_wrong.argmax()]:,} have unusual spaces or quotes between "
            "them, so a copy of the file cannot be filled in. Write a .parquet file instead."
        )


def _new_cells(fill: Fill, is_new: BoolArray, donors: list[str], dialect: Dialect) -> list[str]:
    """The cells that are `is_new`: copies of their `donors`, or text that is quoted like those."""
    cells = list(donors)
    formatted = np.flatnonzero(~fill.is_copy[is_new]).tolist()
    texts = fill.as_texts(~fill.is_copy) if formatted else []
    quote = dialect.quote
    for index, text in zip(formatted, texts, strict=True):
        if donors[index].startswith(quote) or dialect.separator in text or text.startswith(quote):
            text = quote + text.replace(quote, 2 * quote) + quote
        cells[index] = text
    return cells
