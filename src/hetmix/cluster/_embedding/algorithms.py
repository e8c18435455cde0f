"""k-means, k-medoids and Ward's linkage on embedded rows, behind one interface."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from hetmix._utils import FloatMatrix, FloatVector, IntMatrix, IntVector, run_in_threads, spans
from hetmix.cluster._embedding.confidence import memberships
from hetmix.cluster._embedding.kmeans import (
    WeightedPoints,
    best_of_starts,
    distance_matrix,
    squared_distances,
)
from hetmix.cluster._embedding.ward_kernels import join_pairs, least_squares
from hetmix.cluster._medoids.pam import MEDOID_ROWS, best_medoids, check_matrix


@dataclass(frozen=True)
class Anchors:
    """Labelled reference points. A row takes the cluster of the nearest one.

    `owners` gives each point's cluster. `centres` has one row per cluster: its mean or medoid.
    """

    coordinates: FloatMatrix
    owners: IntVector
    centres: FloatMatrix

    @classmethod
    def of_centres(cls, centres: FloatMatrix) -> "Anchors":
        return cls(centres, np.arange(len(centres)), centres)

    def squares(self, points: FloatMatrix) -> FloatMatrix:
        """Each point's squared distance to each cluster's nearest anchor."""
        if len(self.centres) == len(self.owners):
            return squared_distances(points, self.centres)
        order = np.argsort(self.owners, kind="stable")
        bounds = np.append(0, np.cumsum(np.bincount(self.owners)))
        columns = self.coordinates[order].T.copy()
        points = np.ascontiguousarray(points)
        out = np.empty((len(points), len(self.centres)))
        run_in_threads(
            lambda rows: least_squares(points[rows], columns, bounds, out[rows]),
            spans(len(points), 1024),
        )
        return out

    def labels(self, points: FloatMatrix) -> IntVector:
        return np.asarray(self.squares(points).argmin(1))

    def placing(self, points: FloatMatrix, variance: float) -> tuple[IntVector, FloatVector]:
        """Each point's cluster, with ties as `transform` rounds them, and its membership of it."""
        squares = self.squares(points)
        return np.sqrt(squares).argmin(1), memberships(squares, variance).max(1)

    def reordered(self, order: IntVector) -> "Anchors":
        """The anchors renumbered so that cluster `order[c]` becomes cluster c."""
        return Anchors(self.coordinates, np.argsort(order)[self.owners], self.centres[order])


@dataclass(frozen=True)
class SearchResult:
    """The result of one search."""

    anchors: Anchors
    n_iter: int = 1
    converged: bool = True


class ClusterSearch:
    """An algorithm bound to one set of points, which it clusters for any k and row weights.

    `sample_rows` is the default number of rows sampled from a table. Choosing k uses `trial_rows`
    of them (None for all), and each bootstrap refit for stability uses `refit_rows`.
    """

    sample_rows = 10_000
    trial_rows: int | None = None
    refit_rows = 2000

    def __init__(self, points: WeightedPoints, max_iter: int = 100, tol: float = 1e-4) -> None:
        self.points = points
        self.max_iter = max_iter
        self.tol = tol

    def run(
        self, k: int, n_init: int, seed: int, weights: FloatVector | None = None
    ) -> SearchResult:
        raise NotImplementedError


class MeanSearch(ClusterSearch):
    trial_rows = 4000
    refit_rows = 4000

    def run(
        self, k: int, n_init: int, seed: int, weights: FloatVector | None = None
    ) -> SearchResult:
        points = (
            self.points if weights is None else WeightedPoints(self.points.coordinates, weights)
        )
        result = best_of_starts(points, k, n_init, seed, self.max_iter, self.tol)
        return SearchResult(Anchors.of_centres(result.centres), result.n_iter, result.converged)


class MedoidSearch(ClusterSearch):
    sample_rows = MEDOID_ROWS
    trial_rows = refit_rows = 1000

    @cached_property
    def _distances(self) -> FloatMatrix:
        check_matrix(len(self.points))
        return distance_matrix(self.points.coordinates)

    def run(
        self, k: int, n_init: int, seed: int, weights: FloatVector | None = None
    ) -> SearchResult:
        weights = self.points.weights if weights is None else weights
        medoids = best_medoids(self._distances, weights, k, n_init, seed, self.max_iter)
        anchors = Anchors.of_centres(self.points.coordinates[medoids.rows])
        return SearchResult(anchors, medoids.n_iter, medoids.converged)


class WardSearch(ClusterSearch):
    @cached_property
    def _joins(self) -> IntMatrix:
        return ward_joins(self.points.coordinates, self.points.weights)[0]

    def run(
        self, k: int, n_init: int, seed: int, weights: FloatVector | None = None
    ) -> SearchResult:
        coordinates = self.points.coordinates
        n_points = len(self.points)
        joins = self._joins if weights is None else ward_joins(coordinates, weights)[0]
        weights = self.points.weights if weights is None else weights
        joins = joins[: max(n_points - k, 0)]
        links = sparse.coo_matrix((np.ones(len(joins)), tuple(joins.T)), (n_points, n_points))
        owners = connected_components(links, directed=False)[1]
        sums = np.column_stack([np.bincount(owners, weights * axis) for axis in coordinates.T])
        means = sums / np.bincount(owners, weights)[:, None]
        return SearchResult(Anchors(coordinates, owners, means))


def ward_joins(coordinates: FloatMatrix, weights: FloatVector) -> tuple[IntMatrix, FloatVector]:
    """Ward's merges in order of cost, and the increase in the sum of squares from each.

    A merge is given as two points, one from each of its clusters.
    """
    pairs = np.empty((len(weights) - 1, 2), np.int64)
    costs = np.empty(len(weights) - 1)
    join_pairs(coordinates.T.copy(), weights.copy(), pairs, costs)
    order = np.argsort(costs, kind="stable")
    return pairs[order], costs[order]


SEARCHES = {"kmeans": MeanSearch, "kmedoids": MedoidSearch, "agglomerative": WardSearch}
