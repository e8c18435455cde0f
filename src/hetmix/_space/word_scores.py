"""Texts and images as what they predict. `hetmix.linear` fits the weights."""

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

# New rows' scores may go this much beyond the training rows', which were held out.
_REACH = 1.5


class HeldOutCell(NamedTuple):
    """A training row's cell, with its scores from a fit that has not seen the row.

    They are for the `Scores` that have this `key`. To any other reader it is a plain text.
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
        if new := list(compress(cells, ~is_held)):
            scores[~is_held] = np.hstack([part.project(new) for part in self.fitted])
        return np.hstack([scores, self.components.project(cells)]) if self.components else scores


@dataclass(frozen=True)
class ScoredData(TrainingData):
    """Rows whose cells are held out in each column that has `scores`."""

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
