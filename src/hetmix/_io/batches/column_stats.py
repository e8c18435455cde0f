"""One-pass statistics of a column of any length, in bounded memory."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetmix._io.batches.distinct import Distinct
from hetmix._io.batches.text_patterns import TextPatterns
from hetmix._parse import RawColumn, distinct_cells, floats, is_text
from hetmix._utils import FloatVector, IntVector


class ColumnStats:
    """A column's value counts, and its witnesses: rare cells that a row sample might miss.

    `values`, their `counts` and their first `places` are exact up to `most` distinct values. Beyond
    that, the `distinct` sketch estimates them, for text and whole numbers.

    The witnesses are the first `few` values, the first missing value, the extremes, the greatest
    negative number, the first fraction, and the cells that `TextPatterns` picks from text. The
    choice does not depend on where blocks begin and end.
    """

    def __init__(self, kind: pa.DataType, few: int, most: int) -> None:
        self.kind = kind.value_type if pa.types.is_dictionary(kind) else kind
        self._few = few
        self._most = most if is_text(self.kind) else few
        self.values = pa.nulls(0, self.kind)
        self.counts = self.places = np.zeros(0, np.int64)
        self.is_complete = True
        tests = (is_text, pa.types.is_integer, pa.types.is_float32, pa.types.is_float64)
        self.distinct = Distinct(most) if any(test(self.kind) for test in tests) else None
        self._shapes = TextPatterns(few // 2) if is_text(self.kind) else None
        self._marks: dict[str, tuple[float, int]] = {}
        self._cells = self.values
        self._held = self.places

    @property
    def is_shown(self) -> bool:
        """Whether every distinct value is among the witnesses."""
        return self.is_complete and len(self.values) <= self._few

    def witnesses(self) -> tuple[pa.Array, IntVector]:
        """The witness cells and their places, in the table's order."""
        return self._cells, self._held

    def add(self, column: pa.ChunkedArray, places: IntVector) -> None:
        if column.null_count and "missing" not in self._marks:
            self._mark("missing", 0, places[pc.index(column.is_null(), True).as_py()])
        if column.null_count < len(column):
            # The first rows often show that the values are too many to count.
            n_first = 4 * self._most if self.is_complete and not len(self.values) else 0
            for rows in (slice(n_first), slice(n_first, None)):
                self._add_values(column[rows], places[rows])
        self._hold(column, places)

    def _add_values(self, column: pa.ChunkedArray, places: IntVector) -> None:
        if not len(places):
            return
        if self.is_complete:
            # Only new values can become witnesses.
            cells, places = self._count(column, places)
        else:
            cells = plain(column)
            if self.distinct is not None:
                self.distinct.add(cells)
        if self._shapes is not None:
            self._shapes.add(cells, places)
        elif len(cells) and (numbers := _as_numbers(cells)) is not None:
            self._mark_numbers(numbers, places)

    def _count(
        self, column: pa.ChunkedArray, places: IntVector
    ) -> tuple[pa.ChunkedArray, IntVector]:
        """Update the value counts, and return the new values with their first places."""
        try:
            distinct, encoded = distinct_cells(column)
            known = np.asarray(pc.index_in(distinct, self.values).fill_null(-1))
        except (pa.ArrowNotImplementedError, pa.ArrowTypeError):  # lists and records
            self.is_complete = False
            return column, places
        codes = np.asarray(encoded.fill_null(-1))
        is_new = known < 0
        counts = np.bincount(codes + 1, minlength=len(distinct) + 1)[1:]
        self.counts[known[~is_new]] += counts[~is_new]
        new = distinct.filter(is_new)
        firsts = places[:0]
        if len(new):
            # Codes are given in the order in which the values first stand.
            is_first = np.diff(np.maximum.accumulate(codes), prepend=-1) > 0
            firsts = places[is_first][is_new]
            self.is_complete = len(self.values) + len(new) <= self._most
            if not self.is_complete and self.distinct is not None:
                repeats = np.append(self.counts, counts[is_new])
                self.distinct.add(pa.chunked_array([self.values, new]), repeats)
            kept = slice(None if self.is_complete else self._few)
            self.values = pa.concat_arrays([self.values[kept], new[kept]])
            self.counts = np.append(self.counts[kept], counts[is_new][kept])
            self.places = np.append(self.places[kept], firsts[kept])
        return pa.chunked_array([new]), firsts

    def _mark_numbers(self, numbers: FloatVector, places: IntVector) -> None:
        for name, sign, find in (("least", 1, np.fmin), ("greatest", -1, np.fmax)):
            end = find.reduce(numbers)
            if not np.isnan(end):
                self._mark(name, sign * end, places[np.argmax(numbers == end)])
        # The least value may be a missing code, and hide that others are negative too.
        negative = np.flatnonzero(numbers < 0)
        if len(negative):
            row = negative[numbers[negative].argmax()]
            self._mark("negative", -numbers[row], places[row])
        if "fraction" in self._marks:
            return
        has_fraction = numbers > np.floor(numbers)
        if has_fraction.any():
            self._mark("fraction", 0, places[has_fraction.argmax()])
            self.distinct = None

    def _mark(self, name: str, score: float, place: int) -> None:
        """Record a witness of this name. The lowest score wins, and then the earliest place."""
        self._marks[name] = min(self._marks.get(name, (score, place)), (score, place))

    def _hold(self, column: pa.ChunkedArray, places: IntVector) -> None:
        """Store the cells of the current witnesses, taking any new ones from this block."""
        marked = np.array([place for _, place in self._marks.values()], np.int64)
        shaped = marked if self._shapes is None else self._shapes.places
        wanted = np.concatenate([marked, shaped, self.places[: self._few]])
        if len(wanted) and wanted.max() >= places[0]:
            wanted = np.unique(wanted)
            old, new = np.split(wanted, [np.searchsorted(wanted, places[0])])
            kept = self._cells.take(np.searchsorted(self._held, old))
            added = plain(column.take(np.searchsorted(places, new)))
            self._cells = pa.concat_arrays([kept, *added.chunks])
            self._held = wanted


def plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column without dictionary encoding."""
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


def _as_numbers(cells: pa.ChunkedArray) -> FloatVector | None:
    return floats(cells) if RawColumn("", cells, str).kind in ("number", "date") else None
