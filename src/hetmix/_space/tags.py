"""Multi-hot encoding of tags: one 0/1 coordinate for each tag."""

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
    """A multi-hot block: axis j indicates `tags[j]`, and an extra last axis any other tag."""

    tags: tuple[str, ...]
    separator: str

    difference: ClassVar[str] = "differs in its tags"

    def values(self, table: Table) -> FloatMatrix:
        return _multi_hot(_used(table, self.column), self.tags, self.separator)[:, : len(self.low)]

    def restore(self, coordinates: FloatMatrix, *, allow_missing: bool) -> dict[str, Any]:
        return {self.column: np.full(len(coordinates), MISSING)}


@column_block.register
def _(scale: Tags, column: Column, data: Sampled, resolution: Resolution) -> Block:
    return tags_block(column.name, data, resolution.max_levels)


def tags_block(name: str, data: Sampled, most: int) -> TagsBlock:
    """The block of a column of tags. Beyond `most` tags, the rarest share one coordinate."""
    sample = data.present((name,))
    most = min(most, _MAX_TAGS)
    cells = _used(sample, name)
    texts = [str(value) for value in cells.values]
    separator = separator_of(texts)
    weights = _tag_weights(texts, cells.counts(sample.row_weights()).tolist(), separator)
    least = sorted(weights.values())[-most] if len(weights) > most else 0
    tags = sorted((tag for tag in weights if weights[tag] > least), key=lambda t: (len(t), t))
    tags = tags if all(map(str.isdigit, tags)) else sorted(tags)
    suffixes = [f"={tag}" for tag in tags]
    if len(tags) < max(len(weights), 1):
        suffixes.append("=(other)")
    n_axes = len(suffixes)
    codebook = padded(np.eye(n_axes + 1, n_axes, k=-1))
    ends = (np.zeros(n_axes), np.ones(n_axes))
    return data.with_missing_values(
        TagsBlock(name, tuple(suffixes), codebook, False, False, *ends, tuple(tags), separator)
    )


def common_tags(table: Table, name: str, most: int) -> tuple[list[str], FloatMatrix]:
    """The `most` commonest tags, and their indicator matrix of shape (n_rows, n_tags)."""
    cells = _used(table, name)
    texts = [str(value) for value in cells.values]
    separator = separator_of(texts)
    weights = _tag_weights(texts, cells.counts(table.weights).tolist(), separator)
    tags = sorted(weights, key=weights.__getitem__, reverse=True)[:most]
    return tags, np.nan_to_num(_multi_hot(cells, tags, separator)[:, :-1])


def _multi_hot(cells: Labels, tags: Sequence[str], separator: str) -> FloatMatrix:
    """An indicator column for each tag and one for all others, with NaN in missing rows."""
    axes = {label_key(tag): axis for axis, tag in enumerate(tags)}
    indicators = np.zeros((len(cells.values) + 1, len(tags) + 1))
    for row, text in zip(indicators, cells.values, strict=False):
        row[[axes.get(label_key(tag), -1) for tag in split_tags(str(text), separator)]] = 1
    indicators[MISSING] = np.nan
    return np.asarray(indicators[cells.codes])


def _tag_weights(
    texts: Sequence[str], weights: Sequence[float], separator: str
) -> dict[str, float]:
    """The weight of the rows with each tag, under its commonest spelling."""
    spellings: dict[str, Any] = {}
    for text, weight in sorted(zip(texts, weights, strict=False)):
        for tag in split_tags(text, separator):
            spellings.setdefault(label_key(tag), Counter())[tag] += weight
    return {counts.most_common(1)[0][0]: counts.total() for counts in spellings.values()}


def _used(table: Table, name: str) -> Labels:
    """The column's labels, reduced to the values that occur in these rows."""
    cells = table.labels[name]
    used, codes = np.unique(np.append(MISSING, cells.codes), return_inverse=True)
    return Labels(codes[1:] - 1, [cells.values[code] for code in used[1:].tolist()])
