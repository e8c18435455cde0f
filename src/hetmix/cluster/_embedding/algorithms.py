"""The three ways to cluster embedded rows. Each gives anchors, by which any row is labelled."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from hetmix._utils import FloatMatrix, FloatVector, IntMatrix, IntVector, run_in_threads, spans
from hetmix.cluster._embedding.kmeans import Points, best_of_starts
from hetmix.cluster._embedding.ward_kernels import join_pairs, least_squares
from hetmix.cluster._medoids.pam import MEDOID_ROWS, best_medoids, check_matrix


@dataclass(frozen=True)
class Anchors:
    """Points with their clusters. A row belongs to the cluster of the nearest one.

    `centres` has one line for each cluster: its mean or its medoid.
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
            return np.asarray(cdist(points, self.centres, "sqeuclidean"))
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

    def reordered(self, order: IntVector) -> "Anchors":
        """Cluster `order[c]` becomes cluster c."""
        return Anchors(self.coordinates, np.argsort(order)[self.owners], self.centres[order])


@dataclass(frozen=True)
class Found:
    """The result of one search."""

    anchors: Anchors
    n_iter: int = 1
    converged: bool = True


class Search:
    """Clusters one set of points for any k, under their own weights or under others.

    By default it takes `sample_rows` of a table's rows. The choice of k takes `trial_rows` of
    those, or all if that is None, and the refits that measure stability take `refit_rows`.
    """

    sample_rows = 10_000
    trial_rows: int | None = None
    refit_rows = 2000

    def __init__(self, points: Points, max_iter: int = 100, tol: float = 1e-4) -> None:
        self.points = points
        self.max_iter = max_iter
        self.tol = tol

    def run(self, k: int, n_init: int, seed: int, weights: FloatVector | None = None) -> Found:
        raise NotImplementedError


class MeanSearch(Search):
    trial_rows = 4000
    refit_rows = 4000

    def run(self, k: int, n_init: int, seed: int, weights: FloatVector | None = None) -> Found:
        points = self.points if weights is None else Points(self.points.coordinates, weights)
        found = best_of_starts(points, k, n_init, seed, self.max_iter, self.tol)
        return Found(Anchors.of_centres(found.centres), found.n_iter, found.converged)


class MedoidSearch(Search):
    sample_rows = MEDOID_ROWS
    trial_rows = refit_rows = 1000

    @cached_property
    def _distances(self) -> FloatMatrix:
        check_matrix(len(self.points))
        return np.asarray(cdist(self.points.coordinates, self.points.coordinates))

    def run(self, k: int, n_init: int, seed: int, weights: FloatVector | None = None) -> Found:
        weights = self.points.weights if weights is None else weights
        found = best_medoids(self._distances, weights, k, n_init, seed, self.max_iter)
        anchors = Anchors.of_centres(self.points.coordinates[found.rows])
        return Found(anchors, found.n_iter, found.converged)


class WardSearch(Search):
    @cached_property
    def _joins(self) -> IntMatrix:
        return ward_joins(self.points.coordinates, self.points.weights)[0]

    def run(self, k: int, n_init: int, seed: int, weights: FloatVector | None = None) -> Found:
        coordinates = self.points.coordinates
        n_points = len(self.points)
        joins = self._joins if weights is None else ward_joins(coordinates, weights)[0]
        weights = self.points.weights if weights is None else weights
        joins = joins[: max(n_points - k, 0)]
        links = sparse.coo_matrix((np.ones(len(joins)), tuple(joins.T)), (n_points, n_points))
        owners = connected_components(links, directed=False)[1]
        sums = np.column_stack([np.bincount(owners, weights * axis) for axis in coordinates.T])
        return Found(Anchors(coordinates, owners, sums / np.bincount(owners, weights)[:, None]))


def ward_joins(coordinates: FloatMatrix, weights: FloatVector) -> tuple[IntMatrix, FloatVector]:
    """Ward's joins from the cheapest, as a point of each side, and the rise in squares of each."""
    pairs = np.empty((len(weights) - 1, 2), np.int64)
    costs = np.empty(len(weights) - 1)
    join_pairs(coordinates.T.copy(), weights.copy(), pairs, costs)
    order = np.argsort(costs, kind="stable")
    return pairs[order], costs[order]


SEARCHES = {"kmeans": MeanSearch, "kmedoids": MedoidSearch, "agglomerative": WardSearch}
