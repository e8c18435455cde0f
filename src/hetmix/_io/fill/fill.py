"""Imputed values for some cells of a column, and their form in the file."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetmix._parse import DAY, Spelling, is_text
from hetmix._table import Column
from hetmix._utils import BoolArray, FloatVector, IntVector


@dataclass(frozen=True)
class Fill:
    """Imputed `values` for some `rows` of a column.

    `observed` has each row's code or number, or NaN where it is missing. `stored` is the column as
    the file's reader gave it, and `text_format` is the format of its text.
    """

    column: Column
    rows: IntVector
    values: FloatVector
    observed: FloatVector
    stored: pa.ChunkedArray
    text_format: str | None = None

    @cached_property
    def examples(self) -> IntVector:
        """For each observed value in rising order, a row that has its commonest spelling."""
        rows = np.flatnonzero(~np.isnan(self.observed))
        if not is_text(self.stored.type):
            return rows[np.unique(self.observed[rows], return_index=True)[1]]
        texts = self.stored.combine_chunks().fill_null("").dictionary_encode()
        codes = texts.indices.to_numpy()[rows]
        counts = np.bincount(codes, minlength=len(texts.dictionary))
        firsts = np.zeros(len(counts), np.int64)
        firsts[codes[::-1]] = rows[::-1]
        # Under --fill-down, an empty cell has a value.
        is_written = np.asarray(pc.not_equal(pc.utf8_trim_whitespace(texts.dictionary), ""))
        is_used = is_written & (counts > 0)
        firsts = firsts[is_used]
        commonest_first = firsts[np.lexsort((firsts, -counts[is_used]))]
        return commonest_first[np.unique(self.observed[commonest_first], return_index=True)[1]]

    @cached_property
    def donors(self) -> IntVector:
        """For each new value, the row with the nearest observed one."""
        values = self.observed[self.examples]
        return self.examples[np.searchsorted(values[:-1] / 2 + values[1:] / 2, self.values)]

    @cached_property
    def is_copy(self) -> BoolArray:
        """Whether each new value equals its donor's, so that the donor's cell can be copied."""
        return np.asarray(self.observed[self.donors] == self.values)

    def as_texts(self, chosen: BoolArray | slice = slice(None)) -> list[str]:
        """The `chosen` new numbers or dates, formatted like the column's other cells."""
        texts = self.stored.take(self.examples).cast(pa.large_string()).to_pylist()
        values = self.observed[self.examples]
        spelling = Spelling.of(texts, values, self.text_format, is_date=self.column.is_date)
        return spelling.write(self.values[chosen])

    def as_numbers(self, stored: FloatVector) -> FloatVector:
        """The new values in the file's units, given each row's `stored` number.

        Formats differ in the origin and unit of dates, so these are interpolated from the observed
        cells.
        """
        rows = self.examples[~np.isnan(stored[self.examples])]
        observed = self.observed[rows]
        values = self.values
        if np.allclose(stored[rows], observed, rtol=1e-7, atol=0):
            return values
        if self.column.is_time_of_day:
            observed = observed % DAY
            values = values % DAY
        order = np.argsort(observed)
        numbers = np.interp(values, observed[order], stored[rows][order])
        return numbers.round() if (stored[rows] % 1 == 0).all() else numbers
