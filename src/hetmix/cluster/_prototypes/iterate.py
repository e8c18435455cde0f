"""Alternate between giving rows to clusters and updating the clusters, by merged sums."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from hetmix._stream import PASSES_UNKEPT, Stream
from hetmix.cluster._assign_labels import by_size
from hetmix.cluster._prototypes.coding import Coded
from hetmix.cluster._prototypes.costs import Prototypes, Sums
from hetmix.cluster._prototypes.dissimilarity import Basis


@dataclass(frozen=True)
class Settled:
    """Prototypes from the largest, with the sums of the rows that they take."""

    prototypes: Prototypes
    sums: Sums
    n_iter: int
    converged: bool

    @property
    def objective(self) -> float:
        return self.sums.cost + self.prototypes.penalty


def settle(
    batches: Stream[Coded],
    prototypes: Prototypes,
    basis: Basis,
    update: Callable[[Sums], Prototypes],
    max_iter: int,
    tol: float,
) -> Settled:
    """Iterate until the prototypes stay, or the objective changes by at most `tol` of itself.

    A cluster stays empty only if every row coincides with the centre of another.
    """
    before = np.inf
    for n_iter in range(1, max_iter + 1):
        batches = batches.kept() if n_iter == PASSES_UNKEPT + 1 else batches
        sums = batches.reduce(partial(Sums.of, prototypes=prototypes))
        found = Settled(prototypes, sums, n_iter, converged=True)
        # Ties go to the earlier cluster, so the order has to settle along with the rest.
        order = by_size(sums.sizes)
        is_ordered = (np.diff(order) > 0).all()
        ordered = sums.take(order)
        is_refilled = not sums.sizes.all() and _refill(batches, ordered, basis)
        moved = update(ordered)
        is_level = abs(before - found.objective) <= tol * found.objective
        if is_ordered and not is_refilled and (is_level or moved.is_close(prototypes)):
            return found
        before = found.objective
        prototypes = moved
    return Settled(found.prototypes, found.sums, max_iter, converged=False)


@dataclass(frozen=True)
class _Farthest:
    """The row that is farthest from every centre, unless all lie on one."""

    row: Coded | None
    cost: float

    @classmethod
    def of(cls, rows: Coded, centres: Prototypes) -> "_Farthest":
        found = cls(None, 1e-24)
        for span, _, least in centres.assign(rows, slice(0, len(rows))):
            least *= rows.weights[span] > 0
            row = rows.take(np.array([span.start + least.argmax()]))
            found = found.merge(cls(row, float(least.max())))
        return found

    def merge(self, other: "_Farthest") -> "_Farthest":
        return other if other.cost > self.cost else self


def _refill(batches: Stream[Coded], sums: Sums, basis: Basis) -> bool:
    """Put the farthest row in the sums of the first empty cluster, if there is such a row."""
    centres = basis.around(sums.take(np.flatnonzero(sums.sizes)))
    row = batches.reduce(partial(_Farthest.of, centres=centres)).row
    if row is not None:
        empty = sums.sizes.argmin()
        own = Sums.of_all(row, basis.coding.n_slots)
        sums.sizes[empty] = own.sizes[0]
        sums.moments[empty] = own.moments[0]
        sums.counts[empty] = own.counts[0]
    return row is not None
