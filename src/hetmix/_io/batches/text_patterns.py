"""Sort cells of text by their shape, and find the first, the least and the greatest of each.

Cells have one shape if they differ in digits only, and not in what the readings go by: the length
of each run of digits, a leading zero, and whether the run can be a month or a day.
"""

from typing import Any

import numpy as np
import pyarrow as pa

from hetmix._io.cells import bytes_and_ends
from hetmix._utils import IntVector, kernel

# Missing values such as "?" and "NA" find room even in a column whose every cell has a new shape.
_SHORT = 2
_ROOM_FOR_SHORT = 32


class TextPatterns:
    """The first `most` shapes of a column, whose cells are added in their order."""

    def __init__(self, most: int) -> None:
        size = most + _ROOM_FOR_SHORT
        self._most = most
        self._n_found = 0
        self._slots = np.full(1 << (4 * size).bit_length(), -1, np.int32)
        self._hashes = np.zeros(size, np.uint64)
        self._sizes = np.zeros((size, 2))
        self._places = np.zeros((size, 3), np.int64)

    @property
    def places(self) -> IntVector:
        return self._places[: self._n_found].ravel()

    def add(self, cells: pa.ChunkedArray, places: IntVector) -> None:
        state = self._slots, self._hashes, self._sizes, self._places
        for chunk in cells.chunks:
            if len(chunk):
                own = np.array(places[: len(chunk)], np.int64)
                self._n_found = _sort_cells(
                    *bytes_and_ends(chunk), own, *state, self._n_found, self._most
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
    found: Any,
    n_found: int,
    most: int,
) -> int:
    mask = len(slots) - 1
    for row in range(len(places)):
        start, stop = ends[row], ends[row + 1]
        shape, size = _shape(text, start, stop)
        slot = np.int64(shape >> np.uint64(40)) & mask
        while slots[slot] >= 0 and hashes[slots[slot]] != shape:
            slot = (slot + 1) & mask
        at = slots[slot]
        if at >= 0:
            if size < sizes[at, 0]:
                sizes[at, 0] = size
                found[at, 1] = places[row]
            if size > sizes[at, 1]:
                sizes[at, 1] = size
                found[at, 2] = places[row]
        elif n_found < (len(hashes) if stop - start <= _SHORT else most):
            slots[slot] = n_found
            hashes[n_found] = shape
            sizes[n_found, 0] = sizes[n_found, 1] = size
            found[n_found, 0] = found[n_found, 1] = found[n_found, 2] = places[row]
            n_found += 1
    return n_found


@kernel
def _shape(text: Any, start: int, stop: int) -> tuple[Any, float]:
    """A hash of the shape, and a number that rises with the cell's among those of that shape."""
    shape = np.uint64(1)
    digits = 0
    n_digits = 0
    n_leading = 0
    n_runs = 0
    at = start
    while at < stop:
        mark = int(text[at])
        first = at + 0
        value = 0
        while at < stop and 48 <= text[at] <= 57:
            value = min(10 * value + text[at] - 48, 100)
            if n_digits < 14:
                digits = 10 * digits + text[at] - 48
                n_digits = n_digits + 1
            at += 1
        length = at - first
        if length > 0:
            n_runs += 1
            n_leading = length if n_runs == 1 else n_leading
            mark = 256 + (min(length, 5) if length < 16 else 6)
            if n_runs == 1 and text[first] == 48:
                mark += 8
            if n_runs <= 3:
                mark += 16 * (value > 0) + 32 * (length == 2 and value > 12)
        else:
            at += 1
        shape = (shape ^ np.uint64(mark)) * np.uint64(0x9E3779B97F4A7C15)
        shape ^= shape >> np.uint64(29)
    for _ in range(14 - n_digits):
        digits *= 10
    return shape, n_leading * 1e14 + digits
