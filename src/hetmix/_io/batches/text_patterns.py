"""Group text cells by shape, and find the first, the least and the greatest cell of each.

Two cells have the same shape if they differ only in digits, and agree in what type inference looks
at: the length of each run of digits, a leading zero, and whether the run can be a month or a day.
"""

from typing import Any

import numpy as np
import pyarrow as pa

from hetmix._io.cells import bytes_and_ends
from hetmix._utils import IntVector, kernel

# Cells of up to this many bytes may be missing values, such as "?" and "NA".
_SHORT = 2
# The shapes reserved for short cells, so that they are kept even if every cell has a new shape.
_ROOM_FOR_SHORT = 32


class TextPatterns:
    """The first `most` shapes of a column, whose cells are added in their order."""

    def __init__(self, most: int) -> None:
        size = most + _ROOM_FOR_SHORT
        self._most = most
        self._n_shapes = 0
        self._slots = np.full(1 << (4 * size).bit_length(), -1, np.int32)
        self._hashes = np.zeros(size, np.uint64)
        self._sizes = np.zeros((size, 2))
        self._places = np.zeros((size, 3), np.int64)

    @property
    def places(self) -> IntVector:
        return self._places[: self._n_shapes].ravel()

    def add(self, cells: pa.ChunkedArray, places: IntVector) -> None:
        state = self._slots, self._hashes, self._sizes, self._places
        for chunk in cells.chunks:
            if len(chunk):
                chunk_places = np.array(places[: len(chunk)], np.int64)
                self._n_shapes = _sort_cells(
                    *bytes_and_ends(chunk), chunk_places, *state, self._n_shapes, self._most
                )
            places = places[len(chunk) :]


@kernel
def _sort_cells(
    text: Any,
    ends: Any,
    places: Any,
    slots: Any,
    hashes: Any,
    sizes: Any,
    example_places: Any,
    n_shapes: int,
    most: int,
) -> int:
    """Add cells to an open-addressing hash table of shapes, and return the number of shapes.

    For each shape, `sizes` has the least and the greatest sort key, and `example_places` has the
    places of the first, the least and the greatest cell.
    """
    mask = len(slots) - 1
    for row in range(len(places)):
        start, stop = ends[row], ends[row + 1]
        shape, size = _shape(text, start, stop)
        slot = np.int64(shape >> np.uint64(40)) & mask
        while slots[slot] >= 0 and hashes[slots[slot]] != shape:
            slot = (slot + 1) & mask
        index = slots[slot]
        if index >= 0:
            if size < sizes[index, 0]:
                sizes[index, 0] = size
                example_places[index, 1] = places[row]
            if size > sizes[index, 1]:
                sizes[index, 1] = size
                example_places[index, 2] = places[row]
        elif n_shapes < (len(hashes) if stop - start <= _SHORT else most):
            slots[slot] = n_shapes
            hashes[n_shapes] = shape
            sizes[n_shapes, 0] = sizes[n_shapes, 1] = size
            example_places[n_shapes, 0] = example_places[n_shapes, 1] = example_places[
                n_shapes, 2
            ] = places[row]
            n_shapes += 1
    return n_shapes


@kernel
def _shape(text: Any, start: int, stop: int) -> tuple[Any, float]:
    """A hash of the cell's shape, and a sort key among the cells of that shape."""
    shape = np.uint64(1)
    digits = 0
    n_digits = 0
    n_leading = 0
    n_runs = 0
    position = start
    while position < stop:
        mark = int(text[position])
        first = position + 0
        value = 0
        while position < stop and 48 <= text[position] <= 57:
            value = min(10 * value + text[position] - 48, 100)
            if n_digits < 14:
                digits = 10 * digits + text[position] - 48
                n_digits = n_digits + 1
            position += 1
        length = position - first
        if length > 0:
            n_runs += 1
            n_leading = length if n_runs == 1 else n_leading
            mark = 256 + (min(length, 5) if length < 16 else 6)
            if n_runs == 1 and text[first] == 48:
                mark += 8
            if n_runs <= 3:
                mark += 16 * (value > 0) + 32 * (length == 2 and value > 12)
        else:
            position += 1
        shape = (shape ^ np.uint64(mark)) * np.uint64(0x9E3779B97F4A7C15)
        shape ^= shape >> np.uint64(29)
    for _ in range(14 - n_digits):
        digits *= 10
    return shape, n_leading * 1e14 + digits
