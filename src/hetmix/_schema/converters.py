"""Convert one column's text to values. A converter applies to any batch of the file's rows."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetmix._parse import (
    GUARDED,
    PLAIN,
    StringColumn,
    are_one_label,
    is_code,
    label_key,
    parse_dates,
    with_non_ascii,
)

# Columns with more labels than this, most of which stand once, are names, codes or prose.
_MANY = 50


def label_texts(column: StringColumn) -> pa.Array:
    """The distinct cells, with accents joined to their letters and formula guards removed."""
    texts = column.texts
    if pc.starts_with(texts, '="').true_count:  # how exports keep Excel from dropping zeros
        texts = pc.replace_substring_regex(texts, '^="([^"]*)"$', r"\1")
    if pc.starts_with(texts, "'").true_count:
        texts = pc.replace_substring_regex(texts, GUARDED, r"\1")
    return with_non_ascii(texts, lambda t: unicodedata.normalize("NFC", t).replace("\u00a0", " "))


def stray_variants(column: StringColumn, levels: Sequence[str]) -> dict[str, str]:
    """Each stray spelling, with the label that it stands for. `levels` are declared labels."""
    if not levels and len(column.texts) > max(_MANY, column.n_rows / 2):
        return {}
    texts = label_texts(column).to_pylist()
    spellings = {*texts, *levels}
    if len(set(map(label_key, spellings))) == len(spellings):
        return {}
    totals: dict[str, int] = dict.fromkeys(levels, 0)
    for text, n in zip(texts, column.counts.tolist(), strict=True):
        totals[text] = totals.get(text, 0) + n
    groups: dict[str, dict[str, int]] = {}
    for text, n in totals.items():
        groups.setdefault(label_key(text), {})[text] = n
    declared = set(levels)
    merged = dict[str, str]()
    for key, group in groups.items():
        standing = [text for text in group if text in declared] or [
            max(group, key=group.__getitem__)
        ]
        if len(group) > 1 and len(standing) == 1 and are_one_label(key, group, groups):
            merged |= {text: standing[0] for text in group if text != standing[0]}
    return merged


@dataclass(frozen=True)
class Converter:
    """The conversion of one column's cells to values.

    `kind` is "number", "date", "label", or "typed" for a column that is not text.
    Labels have `blanks`, and `merged` maps each stray spelling to its label.
    """

    kind: str
    format: str = PLAIN
    blanks: tuple[str, ...] = ("",)
    merged: Mapping[str, str] = field(default_factory=dict)

    def read(self, column: StringColumn) -> pa.ChunkedArray:
        if self.kind == "date":
            return self._dates(column)
        if self.kind == "label":
            return column.spread(self._labels(column))
        values = column.raw.array if self.kind == "typed" else column.numbers(self.format)
        if not column.missing or not is_numeric(values):
            return values
        return pc.if_else(is_code(np.asarray(values), column.missing), None, values)

    def read_encoded(self, column: StringColumn) -> pa.ChunkedArray:
        """Labels as a dictionary of those that the rows use, which spares spelling out each."""
        labels = self._labels(column).dictionary_encode()
        is_one_to_one = len(labels.dictionary) == len(labels)
        codes = (column.codes if is_one_to_one else column.spread(labels.indices)).combine_chunks()
        return pa.chunked_array(
            [pa.DictionaryArray.from_arrays(codes, labels.dictionary, safe=False)]
        )

    def _dates(self, column: StringColumn) -> pa.ChunkedArray:
        """A missing code stands for its moment, however the cell spells that."""
        dates = column.dates(self.format)
        if not column.missing or pa.types.is_time(dates.type):
            return dates
        seconds = (np.asarray(dates) - np.datetime64(0, "us")) / np.timedelta64(1, "s")
        return pc.if_else(np.isin(seconds, parse_dates(column.missing, None)), None, dates)

    def _labels(self, column: StringColumn) -> pa.Array:
        texts = label_texts(column)
        if self.merged:
            strays, labels = (
                pa.array(part, texts.type) for part in zip(*self.merged.items(), strict=True)
            )
            texts = pc.coalesce(labels.take(pc.index_in(texts, strays)), texts)
        is_missing = column.is_among(self.blanks) | column.is_missing_code
        return pc.if_else(is_missing, None, texts) if is_missing.any() else texts


def is_numeric(values: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_integer(values.type) or pa.types.is_floating(values.type))
