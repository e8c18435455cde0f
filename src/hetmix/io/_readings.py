"""How one column's text is read. A reading applies to any batch of the file's rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetmix.io._labels import label_texts
from hetmix.table._dates import parse_dates
from hetmix.table._numbers import PLAIN, parse_numbers
from hetmix.table._written import Written


@dataclass(frozen=True)
class Reading:
    """`kind` is "number", "date", "label", or "typed" for a column that is not text.

    Labels have `gaps`, and `merged` maps each stray spelling to its label.
    """

    kind: str
    format: str = PLAIN
    gaps: tuple[str, ...] = ("",)
    merged: Mapping[str, str] = field(default_factory=dict)

    def read(self, column: Written) -> pa.ChunkedArray:
        if self.kind == "date":
            return self._dates(column)
        if self.kind == "label":
            return column.spread(self._labels(column))
        values = column.raw.array if self.kind == "typed" else column.numbers(self.format)
        if not column.missing or not is_numeric(values):
            return values
        codes = parse_numbers(column.missing, None)
        return pc.if_else(np.isin(np.asarray(values), codes), None, values)

    def read_encoded(self, column: Written) -> pa.ChunkedArray:
        """Labels as a dictionary of those that the rows use, which spares spelling out each."""
        labels = self._labels(column).dictionary_encode()
        codes = column.spread(labels.indices).combine_chunks()
        return pa.chunked_array(
            [pa.DictionaryArray.from_arrays(codes, labels.dictionary, safe=False)]
        )

    def _dates(self, column: Written) -> pa.ChunkedArray:
        """A missing code stands for its moment, however the cell spells that."""
        dates = column.dates(self.format)
        if not column.missing:
            return dates
        seconds = (np.asarray(dates) - np.datetime64(0, "us")) / np.timedelta64(1, "s")
        return pc.if_else(np.isin(seconds, parse_dates(column.missing, None)), None, dates)

    def _labels(self, column: Written) -> pa.Array:
        texts = label_texts(column)
        if self.merged:
            strays, labels = (
                pa.array(part, texts.type) for part in zip(*self.merged.items(), strict=True)
            )
            texts = pc.coalesce(labels.take(pc.index_in(texts, strays)), texts)
        is_gap = column.is_among(self.gaps) | column.is_missing_code
        return pc.if_else(is_gap, None, texts) if is_gap.any() else texts


def is_numeric(values: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_integer(values.type) or pa.types.is_floating(values.type))
