"""The mean loss as a function of θ, whose first row is the intercept and the rest the weights.

It is computed from the rows or, for the squared loss, from sums that merge across batches.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from hetmix._space import Space
from hetmix._stream import merge_all
from hetmix._table import Table
from hetmix._utils import FloatMatrix, FloatVector, IntVector, check_memory, in_threads, spans
from hetmix.linear._solver.design import Design, bytes_per_row
from hetmix.linear._solver.losses import Loss, Multinomial

# Up to this many weights, the multinomial loss has its whole Hessian. Beyond, it has a bound.
MAX_COUPLED = 700
# A solver asks for another Hessian when progress is slow, so each sketch takes more rows.
_SKETCH_GROWTH = 1.6
# Sums are gathered over chunks of rows whose design takes about this much memory: 64 MiB.
_BYTES_AT_ONCE = 2**26


@dataclass(frozen=True)
class Point:
    """The loss at `theta`, its gradient, the mean loss of held-out rows, and the rows' slopes."""

    theta: FloatMatrix
    value: float
    gradient: FloatMatrix
    held_out: float
    slopes: Any = None


class Objective(ABC):
    """A mean loss, with its gradient and Hessian.

    `has_gram` says that the whole Hessian is precomputed. `test_weight` is the total weight of the
    held-out rows. `fewest_new` is how many variables it pays to add to a working set at once.
    """

    is_quadratic: bool
    has_gram: bool
    test_weight: float
    fewest_new = 300

    @abstractmethod
    def start(self) -> FloatMatrix:
        """The best θ with all weights at zero."""

    @abstractmethod
    def at(self, theta: FloatMatrix) -> Point: ...

    @abstractmethod
    def hessian(self, point: Point, rows: IntVector) -> FloatMatrix:
        """The Hessian in these rows of θ: shared by all outputs, or of `theta[rows].flat`."""

    def error_size(self, point: Point) -> float:
        """The root mean square of the rows' errors in one output."""
        return float(np.sqrt(2 * max(point.value, 0) / point.theta.shape[1]))


class RowObjective(Objective):
    """The loss computed from the rows. Folds share the design, and differ in their weights."""

    has_gram = False

    def __init__(
        self, design: Design, loss: Loss, weights: FloatVector, test_weights: Any = None
    ) -> None:
        self.design = design
        self.loss = loss
        self.is_quadratic = loss.is_quadratic
        self.weights = weights / weights.sum()
        self._owners = design.space.owners
        self._n_sketched = design.n_sketched
        self.test_weight = 0.0 if test_weights is None else float(test_weights.sum())
        self._test_shares = test_weights / self.test_weight if self.test_weight else None

    def start(self) -> FloatMatrix:
        constant = self.loss.best_constant(self.weights) * (self.design.offset is None)
        return np.vstack([constant, np.zeros((len(self._owners), len(constant)))])

    def at(self, theta: FloatMatrix) -> Point:
        losses, slopes = self.loss.evaluate(self.design.times(theta))
        gradient = self.design.transposed_times(slopes * self.weights[:, None])
        held_out = 0.0 if self._test_shares is None else float(self._test_shares @ losses)
        return Point(theta, float(self.weights @ losses), gradient, held_out, slopes)

    def loss_at(self, point: Point) -> Loss:
        """The loss of the rows, with any parameters of its own as they are at this point."""
        return self.loss

    def error_size(self, point: Point) -> float:
        return float(np.sqrt(self.weights @ (point.slopes**2).mean(1)))

    def hessian(self, point: Point, rows: IntVector) -> FloatMatrix:
        is_used = np.bincount(self._owners[rows[1:] - 1], None, len(self.design.n_entries)) > 0
        places = np.append(0, is_used[self._owners].cumsum())[rows]
        check_memory(
            48 * int(is_used[self._owners].sum()) ** 2,
            f"A model with {is_used[self._owners].sum():,} levels and bins in use",
            "Raise alpha, lower n_bins, or select columns first.",
        )
        k = point.theta.shape[1]
        curvature = self.weights * self.loss_at(point).curvature(point.slopes)
        design = self.design
        drawn: Any = slice(None)
        factors: Any = 1.0
        if self._n_sketched is not None and self._n_sketched < np.count_nonzero(curvature):
            drawn, factors = _drawn_by_size(curvature, self._n_sketched)
            self._n_sketched = int(_SKETCH_GROWTH * self._n_sketched)
            design = design.take(drawn)
        design = design.select(np.flatnonzero(is_used))
        if not isinstance(self.loss, Multinomial) or len(rows) * k > MAX_COUPLED:
            return _submatrix(design.gram(curvature[drawn] * factors), places)
        directions, curvatures = self.loss.pair_curvatures(point.slopes)
        grams = _submatrix(design.grams((self.weights * curvatures)[:, drawn] * factors), places)
        whole = np.tensordot(grams, directions[:, :, None] * directions[:, None, :], (0, 0))
        return whole.transpose(0, 2, 1, 3).reshape(len(rows) * k, -1)


def _drawn_by_size(sizes: FloatVector, n_draws: int) -> tuple[IntVector, FloatVector]:
    """A systematic sample with chances in proportion to `sizes`, and factors that undo them."""
    bounds = np.cumsum(sizes)
    step = bounds[-1] / n_draws
    counts = np.diff(np.floor(bounds / step + 0.5), prepend=0)
    drawn = np.flatnonzero(counts)
    return drawn, counts[drawn] * step / sizes[drawn]


def _submatrix(matrix: FloatMatrix, rows: IntVector) -> FloatMatrix:
    """Some rows and the same columns, also of a stack of matrices. No copy if those are all."""
    is_all = np.array_equal(rows, np.arange(matrix.shape[-1]))
    return matrix if is_all else matrix.take(rows, -2).take(rows, -1)


@dataclass(frozen=True)
class Sums:
    """XᵀWX, XᵀWY and YᵀWY: all that the squared loss needs of some rows."""

    gram: FloatMatrix
    cross: FloatMatrix
    squares: FloatMatrix

    @classmethod
    def of(cls, space: Space, table: Table, targets: FloatMatrix) -> "Sums":
        def summarize(rows: slice) -> Sums:
            piece = table.take(rows)
            values = targets[rows]
            design = Design.of(space, piece)
            weighted = values * piece.row_weights()[:, None]
            cross = design.transposed_times(weighted)
            return cls(design.gram(piece.weights), cross, weighted.T @ values)

        size = int(np.clip(_BYTES_AT_ONCE // bytes_per_row(space), 1024, 65536))
        return merge_all(in_threads(summarize, spans(table.n_rows, size) or [slice(0, 0)]))

    def merge(self, other: "Sums") -> "Sums":
        return Sums(self.gram + other.gram, self.cross + other.cross, self.squares + other.squares)

    def without(self, part: "Sums") -> "Sums":
        return Sums(self.gram - part.gram, self.cross - part.cross, self.squares - part.squares)

    @property
    def weight(self) -> float:
        return float(self.gram[0, 0])

    def mean_loss(self, theta: FloatMatrix) -> tuple[float, FloatMatrix]:
        gradient = (self.gram @ theta - self.cross) / self.weight
        rest = (self.squares.trace() - np.vdot(theta, self.cross)) / self.weight
        return float(np.vdot(theta, gradient) + rest) / 2, gradient


class GramObjective(Objective):
    """The squared loss computed from `Sums`, at a cost that is independent of the rows."""

    is_quadratic = has_gram = True

    def __init__(self, sums: Sums, test: Sums | None = None) -> None:
        self.sums = sums
        self.test = test
        self.test_weight = 0.0 if test is None else test.weight

    def start(self) -> FloatMatrix:
        theta = np.zeros_like(self.sums.cross)
        theta[0] = self.sums.cross[0] / self.sums.weight
        return theta

    def at(self, theta: FloatMatrix) -> Point:
        held_out = self.test.mean_loss(theta)[0] if self.test and self.test_weight else 0.0
        return Point(theta, *self.sums.mean_loss(theta), held_out)

    def hessian(self, point: Point, rows: IntVector) -> FloatMatrix:
        return np.asarray(_submatrix(self.sums.gram, rows) / self.sums.weight)


class PartialGramObjective(Objective):
    """The squared loss on plain columns, with only those rows of XᵀWX that a fit comes to need.

    They give the exact gradient of every weight, so a sparse path never pays for the rest.
    The array `plain` is reordered in place.
    """

    is_quadratic = True
    has_gram = False
    test_weight = 0.0
    fewest_new = 50

    def __init__(self, plain: FloatMatrix, targets: FloatMatrix, weights: FloatVector) -> None:
        self._plain = plain
        self._weights = weights
        self._unknown = np.arange(len(plain))
        weighted = targets * weights[:, None]
        gram = np.zeros((len(plain), len(plain)))
        self._partial = GramObjective(Sums(gram, plain @ weighted, weighted.T @ targets))
        gram[0, 0] = weights.sum()

    def start(self) -> FloatMatrix:
        return self._partial.start()

    def at(self, theta: FloatMatrix) -> Point:
        self._compute_rows(np.append(0, np.flatnonzero(theta[1:].any(1)) + 1))
        return self._partial.at(theta)

    def hessian(self, point: Point, rows: IntVector) -> FloatMatrix:
        self._compute_rows(rows)
        return self._partial.hessian(point, rows)

    def _compute_rows(self, rows: IntVector) -> None:
        """Compute these rows of the Gram matrix, unless they are known already."""
        is_new = np.isin(self._unknown, rows)
        n_new = np.count_nonzero(is_new)
        if not n_new:
            return
        # New rows move to the front of `_plain`, which then drops them. The rest stay contiguous.
        early = np.flatnonzero(~is_new[:n_new])
        late = n_new + np.flatnonzero(is_new[n_new:])
        for array in (self._plain, self._unknown):
            array[early], array[late] = array[late], array[early]
        products = self._plain @ (self._plain[:n_new] * self._weights).T
        gram = self._partial.sums.gram
        new = self._unknown[:n_new]
        gram[np.ix_(self._unknown, new)] = products
        gram[np.ix_(new, self._unknown)] = products.T
        self._plain = self._plain[n_new:]
        self._unknown = self._unknown[n_new:]
