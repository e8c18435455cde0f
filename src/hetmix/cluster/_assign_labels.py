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

# Rows labelled by one thread at a time.
LABELLED_AT_ONCE = 16_384
# The most passes spent renumbering the clusters, since ties can change their sizes.
_MAX_ROUNDS = 5


class _Sliceable(Protocol):
    @property
    def n_rows(self) -> int: ...

    def take(self, rows: slice) -> Self: ...


Batch = TypeVar("Batch", bound=_Sliceable)


@dataclass(frozen=True)
class Placed:
    """The labels and confidences of rows in memory, and the cost and cluster sums of all rows."""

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
    """The clusters in order of decreasing size, and the rows labelled in that order.

    `place(batch, order)` labels one batch. A tied row goes to the earlier cluster, so a new order
    can change the sizes, and the pass is repeated until the order holds.
    """
    is_whole = isinstance(batches, Whole)

    def in_chunks(batch: Batch, order: IntVector) -> Placed:
        chunks = spans(batch.n_rows, LABELLED_AT_ONCE) or [slice(0, 0)]
        placed = merge_all(in_threads(lambda rows: place(batch.take(rows), order), chunks))
        return placed if is_whole else replace(placed, labels=(), confidences=())

    next_order = by_size(likely_sizes)
    for _ in range(_MAX_ROUNDS):
        order = next_order
        placed = batches.reduce(partial(in_chunks, order=order))
        next_order = order[by_size(placed.sizes)]
        if (next_order == order).all():
            break
    return order, placed


def by_size(sizes: FloatVector) -> IntVector:
    """The indices that sort `sizes` in decreasing order, with ties left in place."""
    return np.argsort(-np.round(sizes / sizes.sum(), 12), kind="stable")
