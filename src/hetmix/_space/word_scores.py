"""Texts and images as supervised scores for a target. `hetmix.linear` fits the weights."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from hetmix._space.axes import unit_range
from hetmix._space.sampled import Sampled
from hetmix._space.text import (
    EmbeddingAxes,
    ImageBlock,
    Reader,
    TextBlock,
    WordAxes,
    principal_reader,
)
from hetmix._table import Column, TrainingData
from hetmix._utils import FloatMatrix

# Scores are clipped to this multiple of the range of the training rows' out-of-fold scores.
_REACH = 1.5


class HeldOutCell(NamedTuple):
    """A training row's cell, with its out-of-fold scores.

    Only the `Scores` with the same `key` uses them. Any other reader sees the plain text.
    """

    text: str
    key: int
    scores: tuple[float, ...]

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Scores(Reader):
    """The scores of the `fitted` readers side by side, and then those of any `components`."""

    fitted: tuple[WordAxes | EmbeddingAxes, ...]
    components: Reader | None = None

    @property
    def key(self) -> int:
        return hash(tuple(mean for part in self.fitted for mean in part.centre.tolist()))

    @property
    def n_axes(self) -> int:
        return sum(part.n_axes for part in (*self.fitted, self.components) if part)

    def project(self, cells: Sequence[Any]) -> FloatMatrix:
        key = self.key
        scores = np.empty((len(cells), sum(part.n_axes for part in self.fitted)))
        is_held = np.array([isinstance(cell, HeldOutCell) and cell.key == key for cell in cells])
        if is_held.any():
            scores[is_held] = [cell.scores for cell in compress(cells, is_held)]
        new = list(compress(cells, ~is_held))
        if new:
            scores[~is_held] = np.hstack([part.project(new) for part in self.fitted])
        return np.hstack([scores, self.components.project(cells)]) if self.components else scores


@dataclass(frozen=True)
class ScoredData(TrainingData):
    """Training rows in which each column named in `scores` holds `HeldOutCell`s."""

    scores: Mapping[str, Scores]
    keeps_axes: bool


def item_block(column: Column, data: Sampled, most: int) -> TextBlock:
    """A text's or an image's supervised scores if the rows have any, or its principal axes."""
    name = column.name
    rows = data.rows
    reach = 1.0
    if isinstance(rows, ScoredData) and name in rows.scores:
        components = principal_reader(name, data, most) if rows.keeps_axes else None
        reader: Reader = replace(rows.scores[name], components=components)
        reach = _REACH
    else:
        reader = principal_reader(name, data, most)
    fields = unit_range(reach * reader.scores(data.present((name,)), name))
    kind = ImageBlock if column.scale == "image" else TextBlock
    return data.with_missing_values(kind(name, **fields, reader=reader))
