"""Weighted k-means on points in memory or in batches."""

from dataclasses import dataclass

import numpy as np

from hetmix._space import fixed
from hetmix._stream import PASSES_UNKEPT, Stream, Whole, merge_all
from hetmix._utils import FloatMatrix, FloatVector, IntVector, in_threads, spans
from hetmix.cluster._embedding.kmeans_kernels import assign, fill_squares, spread_starts
from hetmix.cluster._starts import first_least, start_draws

# Points assigned by one thread at a time.
_CHUNK = 32768


@dataclass(frozen=True)
class WeightedPoints:
    """Embedded rows with their weights."""

    coordinates: FloatMatrix
    weights: FloatVector

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, rows: slice | IntVector) -> "WeightedPoints":
        return WeightedPoints(self.coordinates[rows], self.weights[rows])

    def including(self, distinct: FloatMatrix) -> "WeightedPoints":
        """These points, with `distinct` appended if they hold fewer different points than it."""
        if len(DistinctPoints.of(self, len(distinct)).coordinates) == len(distinct):
            return self
        weights = np.append(self.weights, np.full(len(distinct), self.weights.min()))
        return WeightedPoints(np.vstack([self.coordinates, distinct]), weights)


def squared_distances(points: FloatMatrix, centres: FloatMatrix) -> FloatMatrix:
    """The matrix of shape (n_points, n_centres).

    It is stored centre by centre, which makes NumPy's sums and minima over the centres fast.
    """
    out = np.empty((len(centres), len(points)))
    fill_squares(fixed(points), fixed(centres), out)
    return out.T


def distance_matrix(points: FloatMatrix) -> FloatMatrix:
    """The Euclidean distances between all pairs of points."""
    squares = squared_distances(points, points).T
    return np.asarray(np.sqrt(squares, out=squares))


def nearest(
    points: WeightedPoints, centres: FloatMatrix
) -> tuple[IntVector, FloatVector, FloatMatrix]:
    """Each point's nearest centre and squared distance, and each centre's sums."""
    labels = np.empty(len(points), np.int64)
    squares = np.empty(len(points))
    sums = np.zeros((len(centres), centres.shape[1] + 1))
    assign(points.coordinates, points.weights, centres, labels, squares, sums)
    return labels, squares, sums


@dataclass(frozen=True)
class ClusterSums:
    """The sums from one step of Lloyd's algorithm.

    `farthest` is the point farthest from its centre, which reseeds an empty cluster.
    """

    sums: FloatMatrix
    inertia: float
    farthest: FloatVector
    farthest_square: float

    @classmethod
    def of(cls, points: WeightedPoints, centres: FloatMatrix) -> "ClusterSums":
        if len(points) > _CHUNK:
            pieces = (points.take(rows) for rows in spans(len(points), _CHUNK))
            return merge_all(in_threads(lambda piece: cls.of(piece, centres), pieces))
        _, squares, sums = nearest(points, centres)
        inertia = float(squares @ points.weights)
        if sums[:, -1].all() or len(points) == 0:
            return cls(sums, inertia, centres[0], 0.0)
        squares *= points.weights > 0
        return cls(sums, inertia, points.coordinates[squares.argmax()], float(squares.max()))

    def merge(self, other: "ClusterSums") -> "ClusterSums":
        far = other if other.farthest_square > self.farthest_square else self
        sums = self.sums + other.sums
        inertia = self.inertia + other.inertia
        return ClusterSums(sums, inertia, far.farthest, far.farthest_square)


@dataclass(frozen=True)
class KMeansResult:
    """Centres, with the weight and the inertia of the points nearest to them."""

    centres: FloatMatrix
    sizes: FloatVector
    inertia: float
    n_iter: int
    converged: bool


def lloyd(
    points: Stream[WeightedPoints], centres: FloatMatrix, max_iter: int, tol: float
) -> KMeansResult:
    """The result of Lloyd's algorithm from the starting `centres`.

    It stops when no squared shift of a centre exceeds `tol` times the mean squared distance.
    """
    n_iter = 0
    while True:
        n_iter += 1
        points = points.kept() if n_iter == PASSES_UNKEPT + 1 else points
        step = points.reduce(lambda batch, current=centres: ClusterSums.of(batch, current))  # type: ignore[misc]
        sizes = step.sums[:, -1]
        is_empty = sizes == 0
        moved = step.sums[:, :-1] / np.where(is_empty, 1, sizes)[:, None]
        moved[is_empty] = centres[is_empty]
        # An empty cluster cannot be reseeded if every point lies on a centre.
        is_filled = not is_empty.any() or step.farthest_square == 0
        if not is_filled:
            moved[is_empty.argmax()] = step.farthest
        shift = ((moved - centres) ** 2).sum(1).max()
        converged = is_filled and shift <= tol * step.inertia / sizes.sum() + 1e-28
        if converged or n_iter >= max_iter:
            return KMeansResult(centres, sizes, step.inertia, n_iter, bool(converged))
        centres = moved


def best_of_starts(
    points: WeightedPoints,
    n_clusters: int,
    n_init: int,
    seed: int,
    max_iter: int = 100,
    tol: float = 1e-4,
) -> KMeansResult:
    """The lowest inertia from `n_init` k-means++ starts."""

    def run(draw: FloatMatrix) -> KMeansResult:
        chosen = np.zeros(n_clusters, np.int64)
        spread_starts(points.coordinates, points.weights, draw, chosen)
        return lloyd(Whole(points), points.coordinates[chosen], max_iter, tol)

    draws = start_draws(n_init, n_clusters, seed)
    solutions = list(in_threads(run, draws, worth=len(points) >= 4000))
    return solutions[first_least([solution.inertia for solution in solutions])]


@dataclass(frozen=True)
class DistinctPoints:
    """Up to `most` different points of positive weight."""

    coordinates: FloatMatrix
    most: int

    @classmethod
    def of(cls, points: WeightedPoints, most: int) -> "DistinctPoints":
        counted = points.coordinates[points.weights > 0]
        for rows in (counted[: 4 * most], counted):  # the first few are usually enough
            first = np.unique(np.round(rows, 12) + 0.0, axis=0, return_index=True)[1]
            if len(first) >= most:
                break
        return cls(rows[np.sort(first)[:most]], most)

    def merge(self, other: "DistinctPoints") -> "DistinctPoints":
        both = np.vstack([self.coordinates, other.coordinates])
        return DistinctPoints.of(WeightedPoints(both, np.ones(len(both))), self.most)
