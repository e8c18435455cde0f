"""Texts and images as what they predict. `hetmix.linear` fits the weights."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from hetmix._space.axes import unit_range
from hetmix._space.sampled import Sampled
from hetmix._space.text import ImageBlock, Reader, TextBlock, principal_reader
from hetmix._space.words import Terms, Vocabulary
from hetmix._table import Column, TrainingData
from hetmix._utils import FloatMatrix, FloatVector, spans

_TEXTS_AT_ONCE = 16384
# New rows' scores may go this much beyond the training rows', which were held out.
_REACH = 1.5


class HeldOutCell(NamedTuple):
    """A training row's cell, with its scores from a fit that has not seen the row."""

    text: str
    scores: tuple[float, ...]

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class WordAxes(Reader):
    """Weights on a vocabulary's features.

    Of all texts it keeps only the few `words` that matter most. Each adds its row of `effects`, on
    average, to the scores of the `shares` of the rows that hold it.
    """

    vocabulary: Vocabulary
    axes: FloatMatrix
    centre: FloatVector
    words: tuple[str, ...] = ()
    effects: FloatMatrix | None = None
    shares: FloatVector | None = None

    @property
    def n_axes(self) -> int:
        return len(self.centre)

    def project(self, cells: Sequence[Any]) -> FloatMatrix:
        parts = []
        for some in spans(len(cells), _TEXTS_AT_ONCE):
            texts, terms = self.vocabulary.factors(Terms.of(list(map(str, cells[some]))))
            # Double precision keeps a text's scores from depending on the texts around it.
            parts.append(texts @ (terms.astype(np.float64) @ self.axes))
        return np.vstack(parts) - self.centre


@dataclass(frozen=True)
class Scores(Reader):
    """The scores of the `fitted` readers side by side, and then those of any `components`."""

    fitted: tuple[Reader, ...]
    components: Reader | None = None

    @property
    def n_axes(self) -> int:
        return sum(part.n_axes for part in (*self.fitted, self.components) if part)

    def project(self, cells: Sequence[Any]) -> FloatMatrix:
        if isinstance(cells[0], HeldOutCell):
            parts = [np.array([cell.scores for cell in cells])]
        else:
            parts = [part.project(cells) for part in self.fitted]
        return np.hstack([*parts, self.components.project(cells)] if self.components else parts)


@dataclass(frozen=True)
class ScoredData(TrainingData):
    """Rows whose cells are held out in each column that has `scores`."""

    scores: Mapping[str, Scores]
    keeps_axes: bool


def item_block(column: Column, data: Sampled, most: int) -> TextBlock:
    """A text's or an image's supervised scores if the rows have any, or its principal axes."""
    name, rows, reach = column.name, data.rows, 1.0
    if isinstance(rows, ScoredData) and name in rows.scores:
        components = principal_reader(name, data, most) if rows.keeps_axes else None
        reader: Reader = replace(rows.scores[name], components=components)
        reach = _REACH
    else:
        reader = principal_reader(name, data, most)
    fields = unit_range(reach * reader.scores(data.present((name,)), name))
    kind = ImageBlock if column.scale == "image" else TextBlock
    return data.with_missing_values(kind(name, **fields, reader=reader))
