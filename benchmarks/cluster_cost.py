"""k-prototypes and k-medoids: the cost reached

Each public table is cut to at most 2,000 rows and prepared as the peers need it: z-scored numbers
and ranks, medians in missing values, and a level for a missing label. Both tools get that same
table. A ratio is hetmix's cost over the peer's, so below 1 is better.

k-prototypes starts from the same k random rows in both, with gamma = 0.5, for k = 2, 4 and 6 and
two seeds.
k-medoids compares hetmix's default with the best of ten starts of the `kmedoids` package's
FasterPAM on the same Gower distances, for the same k.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

from benchmarks._data import CLUSTERING, for_peers, load
from benchmarks._page import table
from hetmix.cluster import KMedoids, KPrototypes
from hetmix.metrics import pairwise_distances

PEERS = ("kmodes", "kmedoids")
COUNTS = (2, 4, 6)


def run() -> Iterator[str]:
    tables = {name: for_peers(load(name, 2000)) for name in CLUSTERING}
    for peer, ratios in (("kmodes", _prototype_ratios), ("kmedoids", _medoid_ratios)):
        yield table(
            [f"against {peer}", "lower", "equal", "higher", "least ratio", "greatest ratio"],
            [[name, *_tally(np.array(list(ratios(*parts))))] for name, parts in tables.items()],
        )


def _tally(ratios: np.ndarray) -> list[object]:
    signs = np.sign(np.round(ratios - 1, 9))
    counts = [int((signs == sign).sum()) for sign in (-1, 0, 1)]
    return [*counts, f"{ratios.min():.5f}", f"{ratios.max():.5f}"]


def _prototype_ratios(numbers: pd.DataFrame, labels: pd.DataFrame) -> Iterator[float]:
    from kmodes import kprototypes

    codes = labels.apply(lambda column: pd.factorize(column, sort=True)[0])
    X, cells = numbers.join(labels), np.hstack([numbers, codes])
    nominal = list(range(numbers.shape[1], X.shape[1]))
    for k, seed in product(COUNTS, (0, 1)):
        start = X.drop_duplicates().sample(k, random_state=seed).index
        init = [numbers.loc[start].to_numpy(copy=True), codes.loc[start].to_numpy(copy=True)]
        peer = kprototypes.KPrototypes(k, init=init, n_init=1, gamma=0.5, random_state=0)
        peer.fit(cells, categorical=nominal)
        yield KPrototypes(init=X.loc[start]).fit(X).inertia_ / peer.cost_


def _medoid_ratios(numbers: pd.DataFrame, labels: pd.DataFrame) -> Iterator[float]:
    from kmedoids import fasterpam

    X = numbers.join(labels)
    X = X.loc[:, X.nunique() > 1]
    distances = pairwise_distances(X)
    for k in COUNTS:
        theirs = min(fasterpam(distances, k, random_state=seed, n_cpu=1).loss for seed in range(10))
        yield KMedoids(k, random_state=0).fit(X).inertia_ / theirs
