"""The last pass of a fit: label every row, with the clusters numbered from the largest."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol, Self, TypeVar

import numpy as np

from hetmix._stream import Stream, Whole, merge_all
from hetmix._table import Table
from hetmix._utils import FloatVector, IntVector, in_threads, spans
from hetmix.cluster._tally import Tally

_CHUNK = 16_384
_MAX_ROUNDS = 5


class _Rows(Protocol):
    @property
    def n_rows(self) -> int: ...

    def take(self, rows: slice) -> Self: ...


Batch = TypeVar("Batch", bound=_Rows)


@dataclass(frozen=True)
class Placed:
    """Rows' labels and confidences if they are in memory, and what they add up to."""

    labels: tuple[IntVector, ...]
    confidences: tuple[FloatVector, ...]
    cost: float
    tally: Tally

    @classmethod
    def of(
        cls, table: Table, labels: IntVector, costs: FloatVector, k: int, *confidences: FloatVector
    ) -> "Placed":
        cost = float(costs @ table.row_weights())
        return cls((labels,), confidences, cost, Tally.of(table, labels, k))

    @property
    def sizes(self) -> FloatVector:
        return self.tally.sizes

    def merge(self, other: "Placed") -> "Placed":
        return Placed(
            self.labels + other.labels,
            self.confidences + other.confidences,
            self.cost + other.cost,
            self.tally.merge(other.tally),
        )


def largest_first(
    batches: Stream[Batch], place: Callable[[Batch, IntVector], Placed], likely_sizes: FloatVector
) -> tuple[IntVector, Placed]:
    """The order of the clusters by size, and the rows as `place(batch, order)` puts them.

    A row at equal distances goes to the earlier cluster, so a new order can change the sizes.
    """
    is_whole = isinstance(batches, Whole)

    def in_chunks(batch: Batch, order: IntVector) -> Placed:
        chunks = spans(batch.n_rows, _CHUNK) or [slice(0, 0)]
        placed = merge_all(in_threads(lambda rows: place(batch.take(rows), order), chunks))
        return placed if is_whole else replace(placed, labels=(), confidences=())

    better = by_size(likely_sizes)
    for _ in range(_MAX_ROUNDS):
        order = better
        placed = batches.reduce(partial(in_chunks, order=order))
        if ((better := order[by_size(placed.sizes)]) == order).all():
            break
    return order, placed


def by_size(sizes: FloatVector) -> IntVector:
    """Positions from the largest size down. Equal ones keep their order."""
    return np.argsort(-np.round(sizes / sizes.sum(), 12), kind="stable")
