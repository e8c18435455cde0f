"""Random starts that lie far apart, and the best of several."""

from collections.abc import Callable, Sequence

import numpy as np

from hetmix._utils import FloatMatrix, FloatVector, IntVector


def start_draws(n_init: int, n_clusters: int, seed: int) -> np.ndarray:
    """Uniform numbers, by start, by cluster, and by candidate for that cluster's centre."""
    n_candidates = 2 + int(np.log(n_clusters))
    return np.random.default_rng(seed).random((n_init, n_clusters, n_candidates))


def spread_rows(
    costs_from: Callable[[IntVector], FloatMatrix], weights: FloatVector, draws: FloatMatrix
) -> IntVector:
    """Greedy k-means++ (Arthur and Vassilvitskii 2007) under any cost.

    `costs_from(rows)` has a line for each of `rows`: every row's cost with that one as centre.
    """
    chosen: list[int] = []
    least = np.ones(len(weights))
    for draw in draws:
        cumulative = np.cumsum(weights * least)
        picks = np.searchsorted(
            cumulative, (draw if chosen else draw[:1]) * cumulative[-1], "right"
        )
        picks = np.minimum(picks, len(weights) - 1)
        trials = np.minimum(costs_from(picks), least if chosen else np.inf)
        best = first_least((trials @ weights).tolist())
        chosen.append(picks[best])
        least = trials[best]
    return np.array(chosen)


def first_least(costs: Sequence[float]) -> int:
    """The index of the first cost within rounding error of the minimum."""
    bound = min(costs) + 1e-9 * abs(min(costs))
    return next(index for index, cost in enumerate(costs) if cost <= bound)
