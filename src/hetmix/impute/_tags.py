"""A column of tags as a yes-or-no column for each common tag, and the way back to its cells."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from hetmix._parse import RawColumn, label_key, separator_of, split_tags
from hetmix._schema import may_be_personal, personal_labels
from hetmix._space import common_tags
from hetmix._table import MIN_PEOPLE, Column, Table, n_people
from hetmix._utils import MISSING, FloatMatrix, FloatVector, IntVector, spans
from hetmix.impute._notation import Notation

# What a synthetic table has in place of a level or a tag that too few people share.
OTHER = "(other)"
# A time bound: the most tags that get a column of their own.
_MAX_TAGS = 32
# A time bound: a filled cell is one of this many commonest sets of tags.
_MAX_SETS = 2000


@dataclass(frozen=True)
class TagSet:
    """The modelled `tags` of one column, whose indicators are the columns from `start` on.

    If the last tag is `OTHER`, it stands for all the rest. `sets` has the indicators of the
    commonest real cells, and the `notation` writes a row of it as the table does. `separator`
    splits a cell, and `joint` joins the tags of a new one; "" joins them as a printed list.
    """

    notation: Notation
    tags: tuple[str, ...]
    separator: str
    joint: str
    sets: FloatMatrix
    start: int

    @classmethod
    def of(cls, column: Column, table: Table, raw: RawColumn, start: int) -> "TagSet | None":
        """None for cells that are not text, or if no tag may be shown."""
        if column.scale != "tags" or not raw.is_text or table.is_missing(column.name).all():
            return None
        tags, ticks = common_tags(table, column.name, _MAX_TAGS)
        tags = [
            tag
            for tag, rows in zip(tags, ticks.T, strict=True)
            if n_people(table, rows) >= MIN_PEOPLE and not may_be_personal(tag) and tag != OTHER
        ]
        if not tags or personal_labels(column.name, tags):
            return None
        cells = table.labels[column.name]
        texts = [str(value) for value in cells.values]
        separator = separator_of(texts)
        tags = _in_written_order(tags, texts, separator)
        indicators = _indicators(texts, [*tags, OTHER], separator)
        if n_people(table, cells.spread(indicators[:, -1], 0)) >= MIN_PEOPLE:
            tags.append(OTHER)
        counts = cells.counts()[:-1]
        commonest = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        indicators = indicators[:, : len(tags)]
        examples = commonest[~pd.Series(_keys(indicators[commonest])).duplicated()][:_MAX_SETS]
        dtype = column.dtype or str(raw.array.slice(0, 0).to_pandas().dtype)
        written = tuple(texts[code] for code in examples)
        as_levels = replace(column, scale="nominal", levels=written, dtype=dtype)
        notation = Notation(as_levels, np.arange(len(examples)) * 1.0, written)
        return cls(
            notation, tuple(tags), separator, _joint(texts, separator), indicators[examples], start
        )

    @property
    def name(self) -> str:
        return self.notation.column.name

    @property
    def part(self) -> slice:
        return slice(self.start, self.start + len(self.tags))

    def columns(self) -> list[Column]:
        """The indicators. A NUL keeps their names apart from the user's."""
        return [Column(f"\0tag {self.name} {tag}", "nominal", (False, True)) for tag in self.tags]

    def read(self, table: Table) -> FloatMatrix:
        """The indicators of a table's rows, with NaN for an empty cell."""
        unknown = np.full((1, len(self.tags)), np.nan)
        if self.name not in table.labels:
            return unknown.repeat(table.n_rows, 0)
        cells = table.labels[self.name]
        indicators = _indicators([str(value) for value in cells.values], self.tags, self.separator)
        return np.vstack([indicators, unknown])[cells.codes]

    def codes(self, indicators: FloatMatrix, *, is_exact: bool = False) -> FloatVector:
        """For each row, the commonest of the `sets` that differ from it in the fewest tags."""
        codes = pd.Index(_keys(self.sets)).get_indexer(_keys(indicators))
        is_known = ~np.isnan(indicators).any(1)
        unmatched = np.flatnonzero((codes == MISSING) & is_known & (not is_exact))
        for rows in (unmatched[span] for span in spans(len(unmatched), _MAX_SETS)):
            codes[rows] = (self.sets.sum(1) - 2 * indicators[rows] @ self.sets.T).argmin(1)
        return np.where(is_known & (codes >= 0), codes, np.nan)

    def written(self, indicators: FloatMatrix) -> pd.Series:
        """New cells that list exactly these tags. A row without any is empty."""
        lists = ([self.tags[index] for index in np.flatnonzero(row == 1)] for row in indicators)
        cells = [self.joint.join(tags) if self.joint else str(tags) for tags in lists]
        is_empty = ~(indicators == 1).any(1)
        return pd.Series(cells, dtype=object).mask(is_empty).astype(self.notation.column.dtype)


def _indicators(texts: list[str], tags: list[str] | tuple[str, ...], separator: str) -> FloatMatrix:
    places = {label_key(tag): place for place, tag in enumerate(tags)}
    other = tags.index(OTHER) if OTHER in tags else len(tags)
    indicators = np.zeros((len(texts), len(tags) + 1))
    for row, text in zip(indicators, texts, strict=True):
        row[[places.get(label_key(tag), other) for tag in split_tags(text, separator)]] = 1
    return indicators[:, :-1]


def _keys(indicators: FloatMatrix) -> IntVector:
    """A number for each row of indicators, which equal rows share."""
    return np.asarray((indicators == 1) @ 2 ** np.arange(indicators.shape[1], dtype=np.int64))


def _in_written_order(tags: list[str], texts: list[str], separator: str) -> list[str]:
    """The tags in the order in which cells list them: by how many of the others come before."""
    earlier: dict[object, set[object]] = {label_key(tag): set() for tag in tags}
    for text in texts[:_MAX_SETS]:
        keys = [key for key in map(label_key, split_tags(text, separator)) if key in earlier]
        for place, key in enumerate(keys):
            earlier[key].update(keys[:place])
    return sorted(tags, key=lambda tag: (len(earlier[label_key(tag)]), tag))


def _joint(texts: list[str], separator: str) -> str:
    if all(text.startswith("[") and text.endswith("]") for text in texts):
        return ""
    n_joined = sum(separator in text for text in texts)
    for spaced in (f" {separator} ", f"{separator} "):
        if 2 * sum(spaced in text for text in texts) > n_joined:
            return spaced
    return separator
