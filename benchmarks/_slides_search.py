"""The slides' protocol: try graphs, dimensions and clusterers, and let the labels choose."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import normalized_mutual_info_score, rand_score

from benchmarks._data import Public
from benchmarks._slides_published import ALGORITHMS
from hetmix.cluster import EmbeddingClustering
from hetmix.cluster._embedding.algorithms import SEARCHES
from hetmix.cluster._embedding.kmeans import WeightedPoints
from hetmix.embed import GraphSpectralEmbedding
from hetmix.graph import FactorizedGraph, MarkovGraph, WassersteinGraph

GRAPHS = {
    "Markov": MarkovGraph(),
    "Wasserstein": WassersteinGraph(),
    "factorized": FactorizedGraph(),
    "factorized, absolute": FactorizedGraph(similarity="absolute"),
}
METHODS = ("adjacency", "laplacian")
_DIMENSIONS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
_N_FINALISTS = 2


def agreement(table: Public, labels: np.ndarray) -> tuple[float, float]:
    """The Rand index and the NMI."""
    classes = pd.factorize(table.y)[0]
    return rand_score(classes, labels), normalized_mutual_info_score(classes, labels)


def mean_agreement(table: Public, model: Any) -> tuple[float, float]:
    """The same, as means over seeds 0 to 2."""
    model = clone(model).set_params(schema=table.schema)
    fits = (model.set_params(random_state=seed).fit(table.X) for seed in range(3))
    rand, nmi = np.mean([agreement(table, fit.labels_) for fit in fits], axis=0)
    return rand, nmi


def coordinates(table: Public, graph: str, method: str) -> np.ndarray:
    """All components. Any smaller embedding is the first few of them."""
    model = GraphSpectralEmbedding(None, graph=GRAPHS[graph], method=method, schema=table.schema)
    return model.fit_transform(table.X)


def screen(table: Public, published: Iterable[int]) -> pd.DataFrame:
    """Every setting's scores from three starts at seed 0, on embeddings that are fitted once."""
    lines, k, wanted = [], table.y.nunique(), {*_DIMENSIONS, *published}
    for graph, method in ((graph, method) for graph in GRAPHS for method in METHODS):
        full = coordinates(table, graph, method)
        for dimension in sorted({d for d in wanted if d < full.shape[1]} | {full.shape[1]}):
            points = WeightedPoints(full[:, :dimension].copy(), np.ones(len(full)))
            for name, algorithm in ALGORITHMS.items():
                labels = SEARCHES[algorithm](points).run(k, 3, 0).anchors.labels(points.coordinates)
                lines.append((graph, method, dimension, name, *agreement(table, labels)))
    return pd.DataFrame(lines, columns=["graph", "method", "dimension", "name", "rand", "nmi"])


def confirm(table: Public, screened: pd.DataFrame) -> pd.DataFrame:
    """Each clusterer's best setting, of the few highest, as `EmbeddingClustering` scores them."""
    ranked = screened.sort_values("nmi", ascending=False, kind="stable")
    finalists = ranked.groupby("name").head(_N_FINALISTS).copy()
    for line in list(finalists.itertuples()):
        embedding = GraphSpectralEmbedding(
            line.dimension, graph=GRAPHS[line.graph], method=line.method
        )
        model = EmbeddingClustering(
            table.y.nunique(), algorithm=ALGORITHMS[line.name], embedding=embedding
        )
        finalists.loc[line.Index, ["rand", "nmi"]] = mean_agreement(table, model)
    return finalists.loc[finalists.groupby("name")["nmi"].idxmax()].set_index("name")
