"""Weighted k-medoids on a matrix of distances."""

from dataclasses import dataclass

import numpy as np

from hetmix._utils import FloatMatrix, FloatVector, IntVector, check_memory, in_threads
from hetmix.cluster._medoids.kernels import swap_medoids
from hetmix.cluster._starts import first_least, spread_rows, start_draws

# Medoids are sought among this many rows by default. Their distances take 200 MB.
MEDOID_ROWS = 5000


@dataclass(frozen=True)
class Medoids:
    """The rows chosen, and the weighted sum of distances to the nearest of them."""

    rows: IntVector
    cost: float
    n_iter: int
    converged: bool


def best_medoids(
    distances: FloatMatrix,
    weights: FloatVector,
    n_clusters: int,
    n_init: int,
    seed: int,
    max_iter: int = 100,
    candidates: IntVector | None = None,
) -> Medoids:
    """The best result of `n_init` k-means++ starts. Only `candidates` may become medoids."""
    allowed = np.arange(len(weights)) if candidates is None else candidates

    def run(draws: FloatMatrix) -> Medoids:
        start = spread_rows(
            lambda picks: distances[allowed[picks]][:, allowed], weights[allowed], draws
        )
        rows = allowed[start]
        return Medoids(rows, *swap_medoids(distances, weights, allowed, rows, max_iter))

    draws = start_draws(n_init, n_clusters, seed)
    results = list(in_threads(run, draws, worth=len(weights) > 1000))
    return results[first_least([medoids.cost for medoids in results])]


def rows_apart(distances: FloatMatrix, rows: IntVector) -> IntVector:
    """A greedy subset of `rows`, in their order, in which no two are at distance 0."""
    kept: list[int] = []
    is_apart = np.ones(len(distances), bool)
    for row in rows:
        if is_apart[row]:
            kept.append(row)
            is_apart &= distances[row] > 1e-12
    return np.array(kept)


def check_matrix(n_rows: int) -> None:
    check_memory(8 * n_rows**2, f"The distances between {n_rows:,} rows", "Lower max_samples.")
