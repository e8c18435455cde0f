"""Clustering: speed and memory

k-prototypes runs with k = 4 and one start on the planted table, which has ten numeric columns
and ten of strings. hetmix is timed from the pandas frame to the labels, with compiled kernels.
The peers get arrays that are already prepared, and each tool may use all cores. kmodes and
hetmix take five turns, since the machine's pace drifts, and each one's least time counts.

An iteration gives every row to its nearest centre and updates the centres. For FasterKModes it
is the difference between fits of seven iterations and of one, divided by six.

Memory is the peak of the whole process, on all 48,842 rows of Adult, with k left open.
"""

import contextlib
import io
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd

from benchmarks._data import load, planted
from benchmarks._measure import megabytes, seconds
from benchmarks._page import table
from hetmix import HetmixWarning, cluster
from hetmix._stream.stream import Whole
from hetmix.cluster._prototypes.costs import PrototypeSums
from hetmix.cluster._prototypes.dissimilarity import Basis

PEERS = ("kmodes", "FasterKModes")
NOMINAL = list(range(10, 20))
ON_ADULT = {
    **{
        f'EmbeddingClustering(algorithm="{name}")': cluster.EmbeddingClustering(algorithm=name)
        for name in ("kmeans", "kmedoids", "agglomerative")
    },
    **{
        f"{name}()": getattr(cluster, name)()
        for name in ("KMedoids", "KPrototypes", "WeightedKMeans", "EntropyWeightedKMeans", "OCIL")
    },
}


def run() -> Iterator[str]:
    lines = [_against_kmodes(), *_against_faster_kmodes()]
    yield table(
        ["work", "peer", "peer's seconds", "hetmix's seconds", "times as fast"],
        [[*names, f"{a:.3g}", f"{b:.3g}", f"{a / b:.3g}"] for *names, a, b in lines],
    )
    yield table(
        ["clusterer on Adult", "seconds", "peak MB"],
        [
            [
                f"`{name}`",
                f"{seconds(_on_adult(name), 1):.1f}",
                round(megabytes(_on_adult, name)[1]),
            ]
            for name in ON_ADULT
        ],
    )


def _against_kmodes() -> tuple[str, str, float, float]:
    from kmodes.kprototypes import KPrototypes

    X = planted(10_000)[0]
    cells, peer = X.to_numpy(object), KPrototypes(4, n_init=1, random_state=0)
    model = cluster.KPrototypes(4, n_init=1, random_state=0)
    turns = [
        (
            seconds(lambda: peer.fit(cells, categorical=NOMINAL), 1),
            seconds(lambda: model.fit(X), 20),
        )
        for _ in range(5)
    ]
    theirs, ours = np.min(turns, axis=0)
    work = f"10,000 rows, a fit ({peer.n_iter_} iterations; hetmix {model.n_iter_})"
    return work, "kmodes", theirs, ours


def _against_faster_kmodes() -> Iterator[tuple[str, str, float, float]]:
    from FasterKModes.FasterKPrototypes import FasterKPrototypes

    X = planted()[0]
    columns = [X[c] if c.startswith("number") else pd.factorize(X[c])[0] for c in X]
    cells = np.column_stack(columns).astype(np.float32)

    def peer(max_iter: int) -> None:
        with contextlib.redirect_stdout(io.StringIO()) as log:
            FasterKPrototypes(4, max_iter, init="random", random_state=0).fit(cells, NOMINAL)
        if max_iter < 100 and log.getvalue().count("N_MOVES") != max_iter:
            raise RuntimeError("FasterKModes stopped early, so its iterations cannot be timed.")

    model = cluster.KPrototypes(4, n_init=1, random_state=0)
    whole_fit = seconds(lambda: model.fit(X), 2)
    batches = Whole(model._coding.code(model._read(X)))
    basis = Basis.of(model._coding, batches, dict.fromkeys(X, 1), model.gamma)
    ours = seconds(lambda: basis.around(PrototypeSums.of(batches.value, model._prototypes)), 10)
    theirs = (seconds(partial(peer, 7), 2) - seconds(partial(peer, 1), 2)) / 6
    yield "1,000,000 rows, one iteration", "FasterKModes", theirs, ours
    yield "1,000,000 rows, a fit", "FasterKModes", seconds(partial(peer, 100), 1), whole_fit


def _on_adult(name: str) -> Callable[[], object]:
    warnings.simplefilter("ignore", HetmixWarning)
    adult = load("adult")
    model = ON_ADULT[name].set_params(schema=adult.schema, random_state=0)
    model.fit(adult.X.head(200))
    return lambda: model.fit(adult.X)
