"""Distances: speed and memory

The rows are those of the planted table, which has ten numeric columns and ten of strings. Times
run from the pandas frame to the result, with compiled kernels, on all cores. Memory is the peak
of the whole process.
"""

from collections.abc import Callable, Iterator

import numpy as np

from benchmarks._data import planted
from benchmarks._measure import megabytes, seconds
from benchmarks._page import table
from hetmix.metrics import nearest_neighbors, pairwise_distances, silhouette_score

PEERS = ("gower",)


def run() -> Iterator[str]:
    from gower import gower_matrix

    X = planted(5000)[0]
    objects = X.astype({name: object for name in X if name.startswith("label")})
    theirs = seconds(lambda: gower_matrix(objects), 1)
    with_missing_values = X.mask(np.random.default_rng(0).random(X.shape) < 0.05)
    ours = seconds(lambda: pairwise_distances(X), 5)
    yield table(
        ["all Gower distances between 5,000 rows", "seconds", "times as fast"],
        [
            ["gower", f"{theirs:.3g}", ""],
            ["hetmix", f"{ours:.3g}", f"{theirs / ours:.0f}"],
            [
                "hetmix, with 5% missing values",
                f"{seconds(lambda: pairwise_distances(with_missing_values)):.3g}",
                "",
            ],
        ],
    )
    lines = []
    for name, prepare in {
        "`nearest_neighbors`, 5 for each row": _neighbours,
        "`silhouette_score(sample_size=10_000)`": _silhouette,
    }.items():
        lines.append([name, f"{seconds(prepare(), 1):.1f}", round(megabytes(prepare)[1])])
    yield table(["100,000 rows", "seconds", "peak MB"], lines)


def _neighbours() -> Callable[[], object]:
    X = planted(100_000)[0]
    nearest_neighbors(X.head(100))
    return lambda: nearest_neighbors(X)


def _silhouette() -> Callable[[], object]:
    X, groups = planted(100_000)
    silhouette_score(X.head(100), groups[:100])
    return lambda: silhouette_score(X, groups, sample_size=10_000, random_state=0)
