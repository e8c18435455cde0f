"""Tags as a coordinate for each, which is 1 in the rows that have it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from hetmix._parse import Labels, label_key, separator_of, split_tags
from hetmix._schema import Tags
from hetmix._space.axes import AxesBlock
from hetmix._space.blocks import Block, padded
from hetmix._space.factory import Resolution, column_block
from hetmix._space.sampled import Sampled
from hetmix._table import Column, Table
from hetmix._utils import MISSING, FloatMatrix

_MAX_TAGS = 256


@dataclass(frozen=True)
class TagsBlock(AxesBlock):
    """Axis j is whether a row has `tags[j]`. If there is one more, it is for any other tag."""

    tags: tuple[str, ...]
    separator: str

    difference: ClassVar[str] = "differs in its tags"

    def values(self, table: Table) -> FloatMatrix:
        return _ticks(_used(table, self.column), self.tags, self.separator)[:, : len(self.low)]

    def restore(self, coordinates: FloatMatrix, *, allow_missing: bool) -> dict[str, Any]:
        return {self.column: np.full(len(coordinates), MISSING)}


@column_block.register
def _(scale: Tags, column: Column, data: Sampled, resolution: Resolution) -> Block:
    return tags_block(column.name, data, resolution.max_levels)


def tags_block(name: str, data: Sampled, most: int) -> TagsBlock:
    """Beyond `most` tags, the rarest share one coordinate."""
    sample = data.present((name,))
    most = min(most, _MAX_TAGS)
    cells = _used(sample, name)
    texts = [str(value) for value in cells.values]
    separator = separator_of(texts)
    weights = _tag_weights(texts, cells.counts(sample.row_weights()).tolist(), separator)
    least = sorted(weights.values())[-most] if len(weights) > most else 0
    tags = sorted((tag for tag in weights if weights[tag] > least), key=lambda t: (len(t), t))
    tags = tags if all(map(str.isdigit, tags)) else sorted(tags)
    suffixes = [f"={tag}" for tag in tags] + ["=(other)"] * (len(tags) < max(len(weights), 1))
    n_axes = len(suffixes)
    codebook = padded(np.eye(n_axes + 1, n_axes, k=-1))
    ends = (np.zeros(n_axes), np.ones(n_axes))
    return data.with_missing_values(
        TagsBlock(name, tuple(suffixes), codebook, False, False, *ends, tuple(tags), separator)
    )


def common_tags(table: Table, name: str, most: int) -> tuple[list[str], FloatMatrix]:
    """The commonest tags, and a 1 for each in the rows that have it."""
    cells = _used(table, name)
    texts = [str(value) for value in cells.values]
    separator = separator_of(texts)
    weights = _tag_weights(texts, cells.counts(table.weights).tolist(), separator)
    tags = sorted(weights, key=weights.__getitem__, reverse=True)[:most]
    return tags, np.nan_to_num(_ticks(cells, tags, separator)[:, :-1])


def _ticks(cells: Labels, tags: Sequence[str], separator: str) -> FloatMatrix:
    """A column for each tag and one for all others, with NaN in the rows that are missing."""
    axes = {label_key(tag): axis for axis, tag in enumerate(tags)}
    ticks = np.zeros((len(cells.values) + 1, len(tags) + 1))
    for row, text in zip(ticks, cells.values, strict=False):
        row[[axes.get(label_key(tag), -1) for tag in split_tags(str(text), separator)]] = 1
    ticks[MISSING] = np.nan
    return np.asarray(ticks[cells.codes])


def _tag_weights(
    texts: Sequence[str], weights: Sequence[float], separator: str
) -> dict[str, float]:
    """The weight of the rows with each tag, under its commonest spelling."""
    spellings: dict[str, Any] = {}
    for text, weight in sorted(zip(texts, weights, strict=False)):
        for tag in split_tags(text, separator):
            spellings.setdefault(label_key(tag), Counter())[tag] += weight
    return {found.most_common(1)[0][0]: found.total() for found in spellings.values()}


def _used(table: Table, name: str) -> Labels:
    """Only the cells that these rows have, which may be few of the column's."""
    cells = table.labels[name]
    used, codes = np.unique(np.append(MISSING, cells.codes), return_inverse=True)
    return Labels(codes[1:] - 1, [cells.values[code] for code in used[1:].tolist()])
