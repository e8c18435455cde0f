"""Alternate between assigning rows and updating prototypes, using sums that merge."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from hetmix._stream import PASSES_UNKEPT, Stream
from hetmix.cluster._assign_labels import by_size
from hetmix.cluster._prototypes.coding import PrototypeRows
from hetmix.cluster._prototypes.costs import Prototypes, PrototypeSums
from hetmix.cluster._prototypes.dissimilarity import Basis


@dataclass(frozen=True)
class PrototypeFit:
    """Prototypes in order of decreasing cluster size, with the sums of their rows."""

    prototypes: Prototypes
    sums: PrototypeSums
    n_iter: int
    converged: bool

    @property
    def objective(self) -> float:
        return self.sums.cost + self.prototypes.penalty


def converge(
    batches: Stream[PrototypeRows],
    prototypes: Prototypes,
    basis: Basis,
    update: Callable[[PrototypeSums], Prototypes],
    max_iter: int,
    tol: float,
) -> PrototypeFit:
    """Iterate until the prototypes stay, or the objective changes by at most `tol` of itself.

    A cluster stays empty only if every row coincides with the centre of another.
    """
    previous = np.inf
    for n_iter in range(1, max_iter + 1):
        batches = batches.kept() if n_iter == PASSES_UNKEPT + 1 else batches
        sums = batches.reduce(partial(PrototypeSums.of, prototypes=prototypes))
        fit = PrototypeFit(prototypes, sums, n_iter, converged=True)
        # Ties go to the earlier cluster, so the order must converge along with the rest.
        order = by_size(sums.sizes)
        is_ordered = (np.diff(order) > 0).all()
        ordered = sums.take(order)
        is_refilled = not sums.sizes.all() and _refill(batches, ordered, basis)
        moved = update(ordered)
        has_plateaued = abs(previous - fit.objective) <= tol * fit.objective
        if is_ordered and not is_refilled and (has_plateaued or moved.is_close(prototypes)):
            return fit
        previous = fit.objective
        prototypes = moved
    return PrototypeFit(fit.prototypes, fit.sums, max_iter, converged=False)


@dataclass(frozen=True)
class _Farthest:
    """The row that is farthest from every centre, unless all lie on one."""

    row: PrototypeRows | None
    cost: float

    @classmethod
    def of(cls, rows: PrototypeRows, centres: Prototypes) -> "_Farthest":
        farthest = cls(None, 1e-24)
        for span, _, least in centres.assign(rows, slice(0, len(rows))):
            least *= rows.weights[span] > 0
            row = rows.take(np.array([span.start + least.argmax()]))
            farthest = farthest.merge(cls(row, float(least.max())))
        return farthest

    def merge(self, other: "_Farthest") -> "_Farthest":
        return other if other.cost > self.cost else self


def _refill(batches: Stream[PrototypeRows], sums: PrototypeSums, basis: Basis) -> bool:
    """Reseed the first empty cluster in `sums` with the farthest row. Return whether one exists."""
    centres = basis.around(sums.take(np.flatnonzero(sums.sizes)))
    row = batches.reduce(partial(_Farthest.of, centres=centres)).row
    if row is not None:
        empty = sums.sizes.argmin()
        row_sums = PrototypeSums.of_all(row, basis.coding.n_slots)
        sums.sizes[empty] = row_sums.sizes[0]
        sums.moments[empty] = row_sums.moments[0]
        sums.counts[empty] = row_sums.counts[0]
    return row is not None
