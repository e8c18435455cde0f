"""Clustering quality

hetmix's default, which is `analyze`, beside `MixtureClustering` and `EmbeddingClustering` alone
and four peers, on six public tables of at most 5,000 rows (`DataFrame.sample(random_state=0)`). k
is the number of classes. The score is the normalised mutual information (NMI) with the held-out
target, as a mean of seeds 0 to 2. The peers get z-scored numbers and ordinal ranks, medians in
missing values, and a level for a missing label. FAMD keeps eight components.

hetmix uses one setting for all tables and sees no label. The embedding's constants were chosen on
these six tables among others (see the [method](../methods/graphs.md)), so they are not a held-out
test. The constants of the test for clusters and of the mixture were chosen without them.
"""

from collections.abc import Callable, Iterator
from functools import partial

import gower
import kmedoids
import numpy as np
import pandas as pd
import prince
from kmodes.kprototypes import KPrototypes
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from benchmarks._data import CLUSTERING, Public, for_peers, load, with_shuffled_copies
from benchmarks._page import table
from hetmix import analyze
from hetmix.cluster import EmbeddingClustering, MixtureClustering

PEERS = ("prince", "gower", "kmedoids", "kmodes")
SEEDS = range(3)

# A method prepares a table once, and then gives the labels for a number of clusters and a seed.
Method = Callable[[Public], Callable[[int, int], np.ndarray]]


def analysed(data: Public) -> Callable[[int, int], np.ndarray]:
    def labels(k: int, seed: int) -> np.ndarray:
        return analyze(data.X, schema=data.schema, n_clusters=k, random_state=seed).model.labels_

    return labels


def clusterer(kind: type, data: Public) -> Callable[[int, int], np.ndarray]:
    return lambda k, seed: kind(k, schema=data.schema, random_state=seed).fit_predict(data.X)


def one_hot(data: Public) -> Callable[[int, int], np.ndarray]:
    numbers, labels = for_peers(data)
    points = numbers.join(pd.get_dummies(labels, dtype=float))
    return lambda k, seed: KMeans(k, n_init=10, random_state=seed).fit_predict(points)


def famd(data: Public) -> Callable[[int, int], np.ndarray]:
    points = prince.FAMD(n_components=8, random_state=0).fit_transform(
        pd.concat(for_peers(data), axis=1)
    )
    return lambda k, seed: KMeans(k, n_init=10, random_state=seed).fit_predict(points)


def gower_pam(data: Public) -> Callable[[int, int], np.ndarray]:
    distances = gower.gower_matrix(pd.concat(for_peers(data), axis=1))
    return lambda k, seed: kmedoids.fasterpam(distances, k, random_state=seed).labels


def prototypes(data: Public) -> Callable[[int, int], np.ndarray]:
    numbers, labels = for_peers(data)
    cells, nominal = labels.join(numbers).to_numpy(), list(range(labels.shape[1]))

    def fit(k: int, seed: int) -> np.ndarray:
        return KPrototypes(k, n_init=3, random_state=seed).fit(cells, categorical=nominal).labels_

    return fit


METHODS: dict[str, Method] = {
    "hetmix": analysed,
    "mixture": partial(clusterer, MixtureClustering),
    "embedding": partial(clusterer, EmbeddingClustering),
    "one-hot + k-means": one_hot,
    "FAMD + k-means": famd,
    "Gower + PAM": gower_pam,
    "k-prototypes": prototypes,
}


def nmi(method: Method, data: Public) -> float:
    labels, k = method(data), data.y.nunique()
    return float(np.mean([normalized_mutual_info_score(data.y, labels(k, s)) for s in SEEDS]))


def agreement_under_noise(method: Method, data: Public) -> float:
    clean, k = method(data), data.y.nunique()
    pairs = ((clean(k, s), method(with_shuffled_copies(data, s))(k, s)) for s in SEEDS)
    return float(np.mean([adjusted_rand_score(*pair) for pair in pairs]))


def with_mean(scores: pd.DataFrame) -> str:
    rows = pd.concat([scores, scores.mean().to_frame("**mean**").T])
    return table(["table", *rows], rows.itertuples())


def run() -> Iterator[str]:
    tables = {name: load(name, 5000) for name in CLUSTERING}

    def scores(measure: Callable[[Method, Public], float], names: list[str]) -> pd.DataFrame:
        return pd.DataFrame(
            {n: {name: measure(METHODS[n], data) for name, data in tables.items()} for n in names}
        )

    yield with_mean(scores(nmi, list(METHODS)))
    yield (
        "## With columns of noise\n\n"
        "Three shuffled copies of every column are added. The score is the adjusted Rand index "
        "between the clusters with and without them."
    )
    yield with_mean(scores(agreement_under_noise, list(METHODS)[2:5]))
